// The scatterplot. Points are in fractions of the axes, from 0 to 1, until `across` and `up` make them pixels.
const plot = byId("plot");
const axisColumns = [...data.columns.filter((column) => column.centers), data.label];
// Larger series are painted first, so that rare ones lie on top.
const points = [...Array(data.pointCount).keys()].sort((a, b) => data.series[data.codes[a]].layer - data.series[data.codes[b]].layer);
const hiddenSeries = new Set();
const view = { zoom: 1, center: [0.5, 0.5], chosen: null, voters: [] };
const TIP_COLUMNS = 20;
const NEAR = 14; // how far from a point the pointer may be, in pixels
const CHARACTER = 7; // the width of a character in a tick, in pixels
let frame; // the edges of the axes, in pixels
let lengths; // of the whole axes before any zoom, in pixels

const drawnColumns = () => [axisColumns[byId("across").value], axisColumns[byId("up").value]];
const across = (fraction) => (frame.left + frame.right) / 2 + (fraction - view.center[0]) * view.zoom * lengths[0];
const up = (fraction) => (frame.top + frame.bottom) / 2 - (fraction - view.center[1]) * view.zoom * lengths[1];
const pixels = ([x, y]) => [across(x), up(y)];
const inFrame = ([x, y]) => x >= frame.left && x <= frame.right && y >= frame.top && y <= frame.bottom;
const line = (x1, y1, x2, y2, attributes = {}) => svg("line", { x1, y1, x2, y2, ...attributes });
const rowMarker = (row, width) => fill(marker(row, pixels(pointOf(row)), width), { "data-row": data.rows[row] });
const pointsInView = () => points.filter((row) => !hiddenSeries.has(data.codes[row]) && inFrame(pixels(pointOf(row))));

function pointOf(row) {
  return drawnColumns().map((column, axis) => {
    const center = column.centers[column.cells[row]];
    // Multiples of these two irrationals fill a square evenly, and give a row the same offset every time.
    const offset = ((row * [0.7548776662, 0.569840291][axis] + 0.5) % 1) - 0.5;
    return center + offset * column.spreads[center < column.lane ? 1 : 0];
  });
}

// A column has a set of ticks for each doubling of the zoom.
const ticksOf = (column) => column.ticks[Math.min(Math.floor(Math.log2(view.zoom)), column.ticks.length - 1)];

function drawAxes() {
  const [x, y] = drawnColumns();
  // In a hidden frame the plot has no size.
  const [width, height] = [plot.clientWidth, plot.clientHeight].map((size) => Math.max(size, 240));
  const widest = (ticks) => CHARACTER * Math.max(0, ...ticks.map(([, words]) => words.length));
  const left = Math.min(widest(y.ticks.flat()) + 34, width / 2);
  const slanted = widest(x.ticks[0]) * x.ticks[0].length > width - left - 16;
  frame = { left, right: width - 16, top: 10, bottom: height - (slanted ? 44 + 0.7 * widest(x.ticks[0]) : 48) };
  const { right, top, bottom } = frame;
  lengths = [right - left, bottom - top];
  if (x !== y && x.degree && x.place === y.place) {
    // A map has one scale for both of its axes.
    const grounds = [x, y].map(({ length, degree }) => length * degree);
    lengths = grounds.map((ground) => ground * Math.min(lengths[0] / grounds[0], lengths[1] / grounds[1]));
  }
  const text = (words, [x, y], anchor, turn, attributes = {}) =>
    svg("text", { transform: `translate(${x} ${y}) rotate(${-turn})`, "text-anchor": anchor, dy: "0.35em", ...attributes }, words);
  const xTicks = ticksOf(x).map(([fraction, words]) => [across(fraction), words]).filter(([at]) => inFrame([at, top]));
  const yTicks = ticksOf(y).map(([fraction, words]) => [up(fraction), words]).filter(([at]) => inFrame([left, at]));
  fill(byId("window"), { x: left, y: top, width: right - left, height: bottom - top });
  byId("axes").replaceChildren(
    line(left, bottom, right, bottom),
    line(left, bottom, left, top),
    text(x.name, [(left + right) / 2, height - 10], "middle", 0, { class: "name" }),
    text(y.name, [10, (top + bottom) / 2], "middle", 90, { class: "name" }),
    ...xTicks.flatMap(([at, words]) => [line(at, bottom, at, bottom + 4), text(words, [at, bottom + 14], slanted ? "end" : "middle", slanted ? 45 : 0)]),
    ...yTicks.flatMap(([at, words]) => [line(left - 4, at, left, at), text(words, [left - 8, at], "end", 0)]),
    x.lane && inFrame([across(x.lane), top]) ? line(across(x.lane), top, across(x.lane), bottom, { class: "lane" }) : "",
    y.lane && inFrame([left, up(y.lane)]) ? line(left, up(y.lane), right, up(y.lane), { class: "lane" }) : "",
  );
}

function draw() {
  drawAxes();
  const width = Math.min(1.45 * data.markerWidth * view.zoom ** 0.25, 13);
  byId("points").replaceChildren(...pointsInView().map((row) => rowMarker(row, width)));
  drawVote();
}

function drawVote() {
  const { chosen, voters } = view;
  const width = Math.max(1.45 * data.markerWidth, 10);
  plot.classList.toggle("lit", chosen !== null || voters.length > 0);
  byId("vote").replaceChildren(svg("g", { id: "voters" }, ...voters.map((voter) => rowMarker(voter, width))));
  if (chosen === null) return;
  const [cx, cy] = pixels(pointOf(chosen));
  byId("vote").prepend(...voters.map((voter) => line(cx, cy, ...pixels(pointOf(voter)))));
  byId("vote").append(rowMarker(chosen, width), svg("circle", { cx, cy, r: width }));
}

// Zooming

function look(center, zoom = view.zoom) {
  view.zoom = Math.min(Math.max(zoom, 1), data.mostZoom);
  const edges = [frame.right - frame.left, frame.bottom - frame.top].map((room, axis) => Math.min(room / lengths[axis] / view.zoom, 1) / 2);
  view.center = center.map((fraction, axis) => Math.min(Math.max(fraction, edges[axis]), 1 - edges[axis]));
  draw();
}

// Toward the chosen row, or else the middle of the points: the middle of the axes may well be empty.
function zoomBy(factor) {
  const targets = (view.chosen === null ? pointsInView() : [view.chosen]).map(pointOf);
  const median = (axis) => targets.map((each) => each[axis]).sort((a, b) => a - b)[targets.length >> 1];
  look(factor > 1 && targets.length ? [median(0), median(1)] : view.center, view.zoom * factor);
}

const shifted = (dx, dy) => [view.center[0] + dx / view.zoom / lengths[0], view.center[1] - dy / view.zoom / lengths[1]];

// What is under the pointer stays there.
function zoomAt([x, y], factor) {
  const zoom = Math.min(view.zoom * factor, data.mostZoom);
  const moved = 1 - view.zoom / zoom;
  look(shifted(moved * (x - (frame.left + frame.right) / 2), moved * (y - (frame.top + frame.bottom) / 2)), zoom);
}

// Pointing

function pointer(event) {
  const { left, top } = plot.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

// The rows whose markers cover a spot, from the top down. If there are none, those at the nearest point.
function rowsAt(spot) {
  const { left, top } = plot.getBoundingClientRect();
  const under = ([x, y]) =>
    document.elementsFromPoint(left + x, top + y).filter((node) => node.matches("path[data-row]")).map((node) => rowNumbered.get(Number(node.dataset.row)));
  let rows = under(spot);
  if (!rows.length) {
    const near = [...pointsInView(), ...view.voters].map((row) => pixels(pointOf(row)));
    const gaps = near.map(([x, y]) => Math.hypot(x - spot[0], y - spot[1]));
    if (Math.min(...gaps) < NEAR) rows = under(near[gaps.indexOf(Math.min(...gaps))]);
  }
  return [...new Set(rows)];
}

function showTip([row, ...covered]) {
  const tip = byId("tip");
  tip.hidden = row === undefined;
  byId("pointed").setAttribute("visibility", tip.hidden ? "hidden" : "visible");
  if (tip.hidden) return;
  const facts = [
    ["row", data.rows[row]],
    ...(data.ids ? [["id", data.ids[row]]] : []),
    [data.label.name, labelOf(row)],
    ...listedColumns.slice(0, TIP_COLUMNS).map((column) => [column.name, cell(column, row)]),
  ];
  tip.replaceChildren(
    html("table", {}, ...facts.map((fact) => html("tr", {}, ...fact.map((content) => html("td", {}, content))))),
    covered.length ? paragraph(`It covers ${grouped(covered.length)} more. Click, then click again for the next.`) : "",
  );
  const [cx, cy] = pixels(pointOf(row));
  fill(byId("pointed"), { cx, cy });
  tip.style.left = `${Math.max(0, cx < (frame.left + frame.right) / 2 ? cx + 16 : cx - 16 - tip.offsetWidth)}px`;
  tip.style.top = `${Math.max(0, Math.min(cy + 12, frame.bottom - tip.offsetHeight))}px`;
}
