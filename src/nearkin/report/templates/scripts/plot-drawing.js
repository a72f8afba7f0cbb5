// Drawing the plot: the points on a canvas, and over them the axes and the open row, in SVG.
const CHARACTER = 6.5; // the width of one in a tick, in pixels
const LINE = 15; // the height of a tick's line
const outlines = data.plot.series.map(({ path }) => new Path2D(path));

const isPlotShown = () => currentView() === "plot" && byId("plot").clientWidth > 0;
const svgLine = ([x1, y1], [x2, y2], attributes = {}) => svg("line", { x1, y1, x2, y2, ...attributes });

function drawPlot() {
  if (!isPlotShown()) return;
  drawAxes();
  drawPoints();
  drawChosen();
  byId("plot").classList.toggle("zoomed", plot.zoom > 1);
  byId("zoom-out").disabled = plot.zoom === 1;
}

// An axis has a set of ticks for each doubling of the zoom.
const ticksOf = ({ ticks }) => ticks[Math.floor(Math.log2(plot.zoom))];
const widthOf = (ticks) => CHARACTER * ticks.reduce((most, [, words]) => Math.max(most, words.length), 0);

function wouldTouch(axis, length) {
  const [ticks] = axis.ticks;
  return ticks.slice(1).some((tick, at) => {
    const room = length * (toFraction(axis, tick[0]) - toFraction(axis, ticks[at][0]));
    return (widthOf([tick]) + widthOf([ticks[at]])) / 2 + CHARACTER > room;
  });
}

// Returns whether the ticks along the bottom must slant.
function layOutFrame(width, height) {
  const [x, y] = plot.columns.map(({ axis }) => axis);
  const left = Math.min(widthOf(y.ticks.flat()) + 34, 0.42 * width);
  const isSlanted = wouldTouch(x, width - left);
  const frame = { left, right: width - 12, top: 8, bottom: height - 44 - (isSlanted ? 0.6 * widthOf(x.ticks[0]) : 0) };
  plot.frame = frame;
  plot.lengths = [frame.right - frame.left, frame.bottom - frame.top];
  const isMap = x !== y && x.degree && x.place === y.place;
  if (isMap) {
    const grounds = [x, y].map(({ start, end, degree }) => (end - start) * degree);
    const scale = Math.min(plot.lengths[0] / grounds[0], plot.lengths[1] / grounds[1]);
    plot.lengths = grounds.map((ground) => ground * scale);
  }
  return isSlanted;
}

// The ticks in view, in pixels, and only so many that their words do not touch.
function visibleTicks(at) {
  const { axis } = plot.columns[at];
  const { left, right, top, bottom } = plot.frame;
  const [least, most] = at === 0 ? [left, right] : [top, bottom];
  const kept = [];
  for (const [value, words] of ticksOf(axis)) {
    const fraction = toFraction(axis, value);
    const pixel = toPixels([fraction, fraction])[at];
    const hasRoom = !kept.length || Math.abs(pixel - kept.at(-1).pixel) >= LINE;
    if (pixel >= least && pixel <= most && hasRoom) kept.push({ pixel, words });
  }
  return kept;
}

function drawAxes() {
  const { clientWidth: width, clientHeight: height } = byId("plot");
  const isSlanted = layOutFrame(width, height);
  const { left, right, top, bottom } = plot.frame;
  const text = (words, [x, y], anchor, turn, name) =>
    svg(
      "text",
      { transform: `translate(${x} ${y}) rotate(${-turn})`, "text-anchor": anchor, dy: "0.35em", class: name },
      words,
    );
  const room = Math.floor((left - 28) / CHARACTER);
  const fitted = (words) => (words.length > room ? `${words.slice(0, room - 1)}…` : words);
  fill(byId("frame"), { x: left, y: top, width: right - left, height: bottom - top });
  setChildren(
    byId("axes"),
    visibleTicks(0).map(({ pixel, words }) => [
      svgLine([pixel, top], [pixel, bottom], { class: "grid" }),
      text(words, [pixel, bottom + 13], isSlanted ? "end" : "middle", isSlanted ? 38 : 0),
    ]),
    visibleTicks(1).map(({ pixel, words }) => [
      svgLine([left, pixel], [right, pixel], { class: "grid" }),
      text(fitted(words), [left - 7, pixel], "end", 0),
    ]),
    svgLine([left, bottom], [right, bottom]),
    text(plot.columns[0].name, [(left + right) / 2, height - 10], "middle", 0, "name"),
    text(plot.columns[1].name, [9, (top + bottom) / 2], "middle", 90, "name"),
  );
}

// Fewer points, and a closer look, make each larger.
const markerWidth = () => clamp(26 * plot.rows.length ** -0.19 * plot.zoom ** 0.3, 3.5, 11);

function drawPoints() {
  const canvas = byId("points");
  const ratio = devicePixelRatio;
  canvas.width = canvas.clientWidth * ratio;
  canvas.height = canvas.clientHeight * ratio;
  const pen = canvas.getContext("2d");
  const width = markerWidth();
  for (const row of plot.rows) {
    const spot = spotOf(row);
    if (!isInFrame(spot)) continue;
    const code = data.plot.codes[row];
    const { color, isHollow } = data.plot.series[code];
    const size = (hasNoLabel(row) ? 1.2 : 1) * width;
    pen.setTransform(ratio * size, 0, 0, ratio * size, ratio * spot[0], ratio * spot[1]);
    pen.globalAlpha = isHollow ? 1 : 0.65;
    pen.fillStyle = isHollow ? "white" : color;
    pen.fill(outlines[code]);
    if (!isHollow) continue;
    pen.lineWidth = 1.3 / size;
    pen.strokeStyle = color;
    pen.stroke(outlines[code]);
  }
}

function marker(code, [x, y], width) {
  const { path, color, isHollow } = data.plot.series[code];
  const paint = isHollow ? { fill: "white", stroke: color } : { fill: color };
  return svg("path", { d: path, transform: `translate(${x} ${y}) scale(${width})`, ...paint });
}

// Where the open row stands. One that is changed or new stands where the server says, if that is on the axes.
function chosenSpot() {
  const row = rowByName.get(detail.name);
  if (row !== undefined && !(data.isLive && currentChanges().size)) return spotOf(row);
  const point = new Map(Object.entries(detail.answer.point ?? {}));
  const values = plot.columns.map(({ key }) => point.get(key));
  const isOnAxis = (value, at) =>
    isPresent(value) && value >= plot.columns[at].axis.start && value <= plot.columns[at].axis.end;
  return values.every(isOnAxis) ? toPixels(pointAt(values, row)) : null;
}

// The open row, ringed, with a line to each similar row.
function drawChosen() {
  if (!isPlotShown() || !plot.frame) return;
  const spot = chosenSpot();
  const similar = (detail.answer.similar?.rows ?? []).map(({ number }) => rowByName.get(number)).filter(isPresent);
  const circle = (name, [cx, cy], r) => svg("circle", { class: name, cx, cy, r });
  setChildren(
    byId("chosen"),
    spot && similar.map((row) => svgLine(spot, spotOf(row))),
    similar.map((row) => [circle("halo", spotOf(row), 5), marker(data.plot.codes[row], spotOf(row), 10)]),
    spot && [circle("halo", spot, 8), circle("ring", spot, 8)],
  );
}

function showPlotNote() {
  const sentences = [
    "Lines join the open row to its similar rows, which are alike in all the columns, not only these two.",
    plot.columns.some(({ axis }) => axis.step) && "Equal values are spread out a little.",
    plot.columns.some((column) => column.isComponent) && "A component places texts that are alike near each other.",
    list.rows.length > MOST_POINTS &&
      `About ${grouped(MOST_POINTS)} of the ${grouped(list.rows.length)} rows are drawn.`,
  ];
  byId("plot-note").textContent = list.rows.length
    ? sentences.filter(Boolean).join(" ")
    : "No row matches the search and the filters.";
}
