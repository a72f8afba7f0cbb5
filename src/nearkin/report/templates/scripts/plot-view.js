// Where things are in the plot. A point is two fractions of the axes, from 0 to 1, until `toPixels` places it.
const MOST_POINTS = 20_000; // more would hide each other, and make dragging slow
const FEW_UNLABELED = 200; // more would hide the other rows, so they go underneath
const NEAR = 16; // pixels from a point within which a pointer is on it
const SAME_SPOT = 4;

const axisColumns = [...cellColumns, ...columnsOf("axis", "label", "answer")].filter((column) => column.axis);
const hiddenSeries = new Set();
const plot = {
  columns: [], // across and up
  rows: [], // those that are drawn, from the bottom layer to the top
  zoom: 1,
  center: [0.5, 0.5],
  frame: null, // the edges of the axes, in pixels
  lengths: null, // of the whole axes before any zoom, in pixels
};

function columnsInAddress() {
  const chosen = (key, fallback) =>
    axisColumns.find((column) => column.key === address.get(key)) ?? columnByKey.get(fallback);
  return [chosen("x", data.plot.across), chosen("y", data.plot.up)];
}

// The listed rows. Rare classes lie on top, and the bands of a number are mixed.
function rowsToDraw() {
  const { codes, series } = data.plot;
  const sizes = series.map(() => 0);
  for (const code of codes) sizes[code] += 1;
  const unlabeledDepth = sizes.at(-1) <= FEW_UNLABELED ? 0 : allRows.length;
  const labeledDepth = (row) => (data.isNumber ? 1 : sizes[codes[row]]);
  const depth = (row) => (hasNoLabel(row) ? unlabeledDepth : labeledDepth(row));
  const rows = list.rows.filter((row) => !hiddenSeries.has(codes[row]));
  const share = MOST_POINTS / rows.length;
  return rows
    .filter((row) => scatter(row, 2) < share)
    .sort((a, b) => depth(b) - depth(a) || scatter(a, 2) - scatter(b, 2));
}

// Multiples of these irrationals fill a cube evenly, and give a row the same number from 0 to 1 every time.
const scatter = (row, dimension) => (row * [0.8191725134, 0.6710436067, 0.5497004779][dimension] + 0.5) % 1;

const toFraction = ({ start, end }, value) => (value - start) / (end - start);

// Equal values are spread over their step, and blanks over their lane.
function pointAt(values, row = 0) {
  return plot.columns.map(({ axis }, at) => {
    const offset = 0.7 * (scatter(row, at) - 0.5);
    const value = values[at] === null ? axis.start + axis.lane * (0.5 + offset) : values[at] + axis.step * offset;
    return toFraction(axis, value);
  });
}

const pointOf = (row) =>
  pointAt(
    plot.columns.map((column) => valueOf(column, row)),
    row,
  );

function toPixels([x, y]) {
  const { left, right, top, bottom } = plot.frame;
  return [
    (left + right) / 2 + (x - plot.center[0]) * plot.zoom * plot.lengths[0],
    (top + bottom) / 2 - (y - plot.center[1]) * plot.zoom * plot.lengths[1],
  ];
}

const spotOf = (row) => toPixels(pointOf(row));
const gap = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function isInFrame([x, y]) {
  const { left, right, top, bottom } = plot.frame;
  return x >= left && x <= right && y >= top && y <= bottom;
}

// The rows at the point that is nearest to a spot, from the top down.
function rowsAt(spot) {
  const near = plot.rows
    .map((row) => ({ row, at: spotOf(row) }))
    .filter(({ at }) => gap(at, spot) < NEAR && isInFrame(at));
  near.reverse().sort((a, b) => gap(a.at, spot) - gap(b.at, spot));
  return near.filter(({ at }) => gap(at, near[0].at) < SAME_SPOT / 2).map(({ row }) => row);
}

// The next row from a spot in a direction such as [1, 0]. One that is off to the side counts as farther.
function rowToward(spot, [dx, dy]) {
  let best = { cost: Infinity };
  for (const row of plot.rows) {
    const [x, y] = spotOf(row);
    const ahead = (x - spot[0]) * dx + (y - spot[1]) * dy;
    const aside = Math.abs((x - spot[0]) * dy - (y - spot[1]) * dx);
    if (ahead > 0 && ahead + 2 * aside < best.cost) best = { row, cost: ahead + 2 * aside };
  }
  return best.row;
}

function setView(center, zoom = plot.zoom) {
  const { left, right, top, bottom } = plot.frame;
  plot.zoom = clamp(zoom, 1, data.plot.mostZoom);
  const margins = [right - left, bottom - top].map((room, at) => Math.min(room / plot.lengths[at] / plot.zoom, 1) / 2);
  plot.center = center.map((fraction, at) => clamp(fraction, margins[at], 1 - margins[at]));
}

// The center, moved by some pixels.
const shiftedCenter = (dx, dy) => [
  plot.center[0] + dx / plot.zoom / plot.lengths[0],
  plot.center[1] - dy / plot.zoom / plot.lengths[1],
];

// What is at the spot stays there.
function zoomAt([x, y], factor) {
  const { left, right, top, bottom } = plot.frame;
  const zoom = clamp(plot.zoom * factor, 1, data.plot.mostZoom);
  const moved = 1 - plot.zoom / zoom;
  setView(shiftedCenter(moved * (x - (left + right) / 2), moved * (y - (top + bottom) / 2)), zoom);
}

// The middle of the points in view. That of the axes may well be empty.
function middleOfPoints() {
  const points = plot.rows.map(pointOf).filter((point) => isInFrame(toPixels(point)));
  const median = (at) => points.map((point) => point[at]).sort((a, b) => a - b)[points.length >> 1];
  return points.length ? [median(0), median(1)] : plot.center;
}
