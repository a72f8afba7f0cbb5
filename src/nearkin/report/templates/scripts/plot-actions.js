// What a mouse, a finger and the keyboard do in the plot. Nothing here scrolls the page.
const plotArea = byId("plot");
const TIP_CELLS = 3;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const pointers = new Map(); // where each one that is down was last
let pressedAt = null;
let hasDragged = false;
let pile = { spot: null, rows: [], at: 0 }; // what was last clicked
let pointedRow;

function spotOfEvent({ clientX, clientY }) {
  const { left, top } = plotArea.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

// A card on a row. A narrow screen has no room for the answer beside the plot, so there it leads to that.
function pointAtRow(row, pileSize = 1) {
  const tip = byId("tip");
  pointedRow = row;
  tip.hidden = row === undefined;
  byId("pointed").setAttribute("visibility", tip.hidden ? "hidden" : "visible");
  if (tip.hidden) return;
  const shown = new Set([
    ...columnsOf("answer", "label").slice(0, 3),
    ...plot.columns,
    ...cellColumns.slice(0, TIP_CELLS),
  ]);
  const fact = (column) =>
    html("p", {}, html("span", {}, column.name), html("b", {}, shortened(textOf(column, row)) || "—"));
  setChildren(
    tip,
    html("h4", {}, titleOf(identityOf(row))),
    [...shown].filter((column) => column.role !== "axis").map(fact),
    pileSize > 1 && html("small", {}, `${grouped(pileSize)} rows are here. Choose it again for the next.`),
    fill(rowLink(identityOf(row), "See why"), { class: "button primary" }),
    html("button", { class: "icon-close", "aria-label": "Close", onclick: () => pointAtRow(undefined) }),
  );
  placeTip(spotOf(row));
}

function placeTip([x, y]) {
  const tip = byId("tip");
  fill(byId("pointed"), { cx: x, cy: y });
  const left = x < plotArea.clientWidth / 2 ? x + 16 : x - 16 - tip.offsetWidth;
  tip.style.setProperty("--left", `${Math.max(0, left)}px`);
  tip.style.setProperty("--top", `${clamp(y + 12, 0, plotArea.clientHeight - tip.offsetHeight)}px`);
  // On a narrow screen it docks at the end that is away from the finger.
  tip.classList.toggle("at-top", plotArea.getBoundingClientRect().top + y > innerHeight / 2);
}

// Choosing the same spot again takes the next of the rows there.
function chooseAt(spot) {
  const isAgain = pile.spot !== null && gap(spot, pile.spot) <= SAME_SPOT && pile.rows.length > 0;
  pile = isAgain ? { ...pile, at: (pile.at + 1) % pile.rows.length } : { spot, rows: rowsAt(spot), at: 0 };
  const row = pile.rows[pile.at];
  if (row !== undefined && wideScreen.matches) openRow(nameOf(identityOf(row)));
  pointAtRow(row, pile.rows.length);
}

// After the points have moved, the same spot holds other rows.
function redrawPlot() {
  pile.spot = null;
  pointAtRow(undefined);
  drawPlot();
}

function onPointerDown(event) {
  pressedAt = spotOfEvent(event);
  pointers.set(event.pointerId, pressedAt);
  hasDragged = pointers.size > 1;
  plotArea.setPointerCapture(event.pointerId);
}

function onPointerMove(event) {
  const spot = spotOfEvent(event);
  const last = pointers.get(event.pointerId);
  if (!last) return hover(spot);
  hasDragged ||= gap(spot, pressedAt) > (event.pointerType === "mouse" ? SAME_SPOT : NEAR);
  if (!hasDragged) return;
  const [other] = [...pointers].filter(([id]) => id !== event.pointerId).map(([, at]) => at);
  if (other) zoomAt([(spot[0] + other[0]) / 2, (spot[1] + other[1]) / 2], gap(spot, other) / gap(last, other) || 1);
  else setView(shiftedCenter(last[0] - spot[0], last[1] - spot[1]));
  pointers.set(event.pointerId, spot);
  redrawPlot();
}

function hover(spot) {
  if (!wideScreen.matches || (pile.spot && gap(spot, pile.spot) <= SAME_SPOT)) return;
  const rows = rowsAt(spot);
  pointAtRow(rows[0], rows.length);
}

// A pinch on a trackpad arrives as Ctrl and the wheel.
function onWheel(event) {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomAt(spotOfEvent(event), 2 ** clamp(-event.deltaY / 50, -0.5, 0.5));
  redrawPlot();
}

function zoomBy(factor) {
  const row = pointedRow;
  const target = row === undefined ? middleOfPoints() : pointOf(row);
  setView(factor > 1 ? target : plot.center, plot.zoom * factor);
  redrawPlot();
  if (document.activeElement === plotArea) pointAtRow(row);
}

function onPlotKey(event) {
  const { key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key in ARROWS) stepToward(ARROWS[key]);
  else if (key === "Enter" || key === " ") openPointedRow();
  else if (key === "+" || key === "=") zoomBy(2);
  else if (key === "-") zoomBy(0.5);
  else if (key === "Escape") pointAtRow(undefined);
  else return;
  event.preventDefault();
}

// The first step is to the open row, or else to the middle.
function stepToward(direction) {
  let row = openRowPosition();
  if (pointedRow !== undefined) row = rowToward(spotOf(pointedRow), direction) ?? pointedRow;
  else if (!plot.rows.includes(row)) row = rowToward(toPixels(middleOfPoints()), direction) ?? plot.rows[0];
  if (row === undefined) return;
  pile.spot = null;
  if (!isInFrame(spotOf(row))) {
    setView(pointOf(row));
    drawPlot();
  }
  pointAtRow(row, rowsAt(spotOf(row)).length);
}

function openPointedRow() {
  if (pointedRow === undefined) return;
  if (wideScreen.matches) chooseAt(spotOf(pointedRow));
  else openRow(nameOf(identityOf(pointedRow)));
}

function showPlot() {
  const columns = columnsInAddress();
  if (columns.some((column, at) => column !== plot.columns[at]))
    Object.assign(plot, { columns, zoom: 1, center: [0.5, 0.5] });
  [byId("across").value, byId("up").value] = columns.map(({ key }) => key);
  plot.rows = rowsToDraw();
  showPlotNote();
  redrawPlot();
}

function setUpLegend() {
  const used = new Set(data.plot.codes);
  const entry = ({ name }, code) => {
    const onclick = ({ currentTarget }) => {
      if (!hiddenSeries.delete(code)) hiddenSeries.add(code);
      currentTarget.setAttribute("aria-pressed", !hiddenSeries.has(code));
      showPlot();
    };
    const swatch = svg("svg", { viewBox: "-6 -6 12 12" }, marker(code, [0, 0], 10));
    return (
      used.has(code) &&
      html("button", { "aria-pressed": "true", title: "Hide or show these rows", onclick }, swatch, name)
    );
  };
  setChildren(byId("legend"), html("b", {}, labelColumn.name), data.plot.series.map(entry));
}

function setUpPlot() {
  for (const [id, key] of [
    ["across", "x"],
    ["up", "y"],
  ]) {
    setChildren(
      byId(id),
      axisColumns.map((column) => html("option", { value: column.key }, column.key)),
    );
    byId(id).onchange = ({ target }) => go({ [key]: target.value }, { replace: true });
  }
  setUpLegend();
  byId("zoom-in").onclick = () => zoomBy(2);
  byId("zoom-out").onclick = () => zoomBy(0.5);
  const release = (event) => pointers.delete(event.pointerId);
  fill(plotArea, {
    onpointerdown: onPointerDown,
    onpointermove: onPointerMove,
    onpointerup: release,
    onpointercancel: release,
    onpointerleave: (event) => event.pointerType === "mouse" && wideScreen.matches && pointAtRow(undefined),
    // A tap ends in a click. To act any sooner would let that click press whatever had come under the finger.
    onclick: (event) => hasDragged || chooseAt(spotOfEvent(event)),
    onwheel: onWheel,
    onkeydown: onPlotKey,
    onblur: () => wideScreen.matches && pointAtRow(undefined),
  });
  new ResizeObserver(redrawPlot).observe(plotArea);
}
