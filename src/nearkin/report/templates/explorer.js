// Draws what explorer.py computed. A row is an index into data.rows; those with a verdict are the points.
// Users' text enters the page only as text nodes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const plot = byId("plot");
const points = data.verdicts.map((_, row) => row);
const pointNumbered = new Map(points.map((row) => [data.rows[row], row]));
const MARKER = 1.45 * data.markerWidth; // pixels
const REACH = 14; // how far from a point the pointer may be, in pixels
const CHARACTER = 7; // the width of a character in a tick, in pixels
let frame; // the edges of the axes
let chosen = null;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS(plot.namespaceURI, tag), attributes, children);
const line = (x1, y1, x2, y2, attributes = {}) => svg("line", { x1, y1, x2, y2, ...attributes });

function marker(label, [x, y], width) {
  const { path, color, hollow } = data.classes[label];
  const paint = hollow ? { fill: "#fff", stroke: color } : { class: "filled", fill: color, stroke: "#fff", "stroke-width": 0.4 };
  return svg("path", { d: path, transform: `translate(${x} ${y}) scale(${width})`, ...paint });
}

function className(label) {
  const swatch = svg("svg", { class: "swatch", viewBox: "-6 -6 12 12" }, marker(label, [0, 0], 10));
  return html("span", {}, swatch, data.classes[label].name);
}

// The plot

const drawnColumns = () => [data.columns[byId("across").value], data.columns[byId("up").value]];
const cell = (column, row) => column.texts[column.cells[row]];
const across = (share) => frame.left + share * (frame.right - frame.left);
const up = (share) => frame.bottom - share * (frame.bottom - frame.top);

function place(row) {
  const [x, y] = drawnColumns().map((column, axis) => {
    const center = column.places[column.cells[row]];
    // Multiples of these two irrationals fill a square evenly, and give a row the same offset every time.
    const offset = ((row * [0.7548776662, 0.569840291][axis] + 0.5) % 1) - 0.5;
    return center + offset * column.spreads[center < column.lane ? 1 : 0];
  });
  return [across(x), up(y)];
}

function drawAxes() {
  const [x, y] = drawnColumns();
  const { width, height } = plot.getBoundingClientRect();
  const widest = (column) => CHARACTER * Math.max(0, ...column.ticks.map(([, text]) => text.length));
  const left = widest(y) + 40;
  const slanted = widest(x) * x.ticks.length > width - left;
  frame = { left, right: width - 16, top: 10, bottom: height - (slanted ? 40 + 0.7 * widest(x) : 48) };
  const { right, top, bottom } = frame;
  const text = (words, [x, y], anchor, turn, attributes = {}) =>
    svg("text", { transform: `translate(${x} ${y}) rotate(${-turn})`, "text-anchor": anchor, dy: "0.35em", ...attributes }, words);
  byId("axes").replaceChildren(
    line(left, bottom, right, bottom),
    line(left, bottom, left, top),
    text(x.name, [across(0.5), height - 10], "middle", 0, { class: "name" }),
    text(y.name, [10, up(0.5)], "middle", 90, { class: "name" }),
    ...x.ticks.flatMap(([share, words]) => [
      line(across(share), bottom, across(share), bottom + 4),
      text(words, [across(share), bottom + 14], slanted ? "end" : "middle", slanted ? 45 : 0),
    ]),
    ...y.ticks.flatMap(([share, words]) => [line(left - 4, up(share), left, up(share)), text(words, [left - 8, up(share)], "end", 0)]),
    x.lane ? line(across(x.lane), top, across(x.lane), bottom, { class: "lane" }) : "",
    y.lane ? line(left, up(y.lane), right, up(y.lane), { class: "lane" }) : "",
  );
}

const rowMarker = (row, width) => fill(marker(data.labels[row], place(row), width), { "data-row": data.rows[row] }, []);

function draw() {
  drawAxes();
  byId("points").replaceChildren(...points.map((row) => rowMarker(row, MARKER)));
  drawVote();
}

function drawVote() {
  plot.classList.toggle("lit", chosen !== null);
  if (chosen === null) return byId("vote").replaceChildren();
  const { voters } = data.verdicts[chosen];
  const [cx, cy] = place(chosen);
  const width = Math.max(MARKER, 10);
  byId("vote").replaceChildren(
    ...voters.map((voter) => line(cx, cy, ...place(voter))),
    svg("g", { id: "voters" }, ...voters.map((voter) => rowMarker(voter, width))),
    rowMarker(chosen, width),
    svg("circle", { cx, cy, r: width }),
  );
}

// Pointing and choosing

function pointedAt(event) {
  const box = plot.getBoundingClientRect();
  let [found, least] = [null, REACH];
  for (const row of [...(data.verdicts[chosen]?.voters ?? []), ...points]) {
    const [x, y] = place(row);
    const gap = Math.hypot(event.clientX - box.left - x, event.clientY - box.top - y);
    if (gap < least) [found, least] = [row, gap];
  }
  return found;
}

function showTip(row) {
  const tip = byId("tip");
  tip.hidden = row === null;
  byId("pointed").setAttribute("visibility", tip.hidden ? "hidden" : "visible");
  if (tip.hidden) return;
  const facts = [
    ["row", data.rows[row]],
    ...(data.ids ? [["id", data.ids[row]]] : []),
    ["label", className(data.labels[row])],
    ...data.columns.map((column) => [column.name, cell(column, row)]),
  ];
  tip.replaceChildren(html("table", {}, ...facts.map((fact) => tableRow("td", fact))));
  const [cx, cy] = place(row);
  fill(byId("pointed"), { cx, cy }, []);
  tip.style.left = `${Math.max(0, cx < across(0.55) ? cx + 16 : cx - 16 - tip.offsetWidth)}px`;
  tip.style.top = `${Math.max(0, Math.min(cy + 12, frame.bottom - tip.offsetHeight))}px`;
}

const tableRow = (tag, cells, attributes = {}) => html("tr", attributes, ...cells.map((content) => html(tag, {}, content)));

const distance = (value) => (value >= 0.01 && value < 1e6 ? value.toFixed(3) : value);

function rowLink(row) {
  if (!data.verdicts[row]) return data.rows[row];
  const button = html("button", {}, data.rows[row]);
  button.onclick = () => {
    choose(row);
    plot.scrollIntoView({ block: "nearest" });
  };
  return button;
}

function describe(row) {
  const { outcome, remarks, count, voters, distances, votes } = data.verdicts[row];
  const cells = (of, number, gap, vote) => [
    number,
    ...(data.ids ? [data.ids[of]] : []),
    className(data.labels[of]),
    gap,
    vote,
    ...data.columns.map((column) => cell(column, of)),
  ];
  const header = ["row", ...(data.ids ? ["id"] : []), "label", "distance", "vote", ...data.columns.map(({ name }) => name)];
  const table = html(
    "table",
    {},
    html("thead", {}, tableRow("th", header)),
    html("tbody", {}, tableRow("td", cells(row, data.rows[row], "", ""), { class: "subject" }),
      ...voters.map((voter, at) => tableRow("td", cells(voter, rowLink(voter), distance(distances[at]), `${votes[at].toFixed(1)}%`)))),
  );
  return [
    html("h3", {}, `Row ${data.rows[row]} is labelled ${data.classes[data.labels[row]].name}`),
    ...outcome.map((text) => html("p", {}, text)),
    html("div", { class: "scroll" }, table),
    count > voters.length ? html("p", {}, `These are the nearest ${voters.length} of ${count.toLocaleString("en")} voters.`) : "",
    ...remarks.map((text) => html("p", {}, text)),
  ];
}

function choose(row, otherwise = "") {
  chosen = data.verdicts[row] ? row : null;
  byId("verdict").replaceChildren(...(chosen === null ? [html("p", {}, otherwise)] : describe(chosen)));
  if (chosen !== null) byId("find").value = data.rows[chosen];
  drawVote();
}

// Start

["across", "up"].forEach((id, axis) => {
  byId(id).append(...data.columns.map(({ name }, at) => html("option", { value: at }, name)));
  byId(id).value = axis;
  byId(id).onchange = draw;
});
byId("legend").append(...data.classes.map((_, label) => html("li", {}, className(label))));
byId("legend").classList.toggle("many", data.classes.length > 20);
byId("find").onchange = ({ target }) =>
  choose(pointNumbered.get(target.valueAsNumber), target.value && `Row ${target.value} is not among the rows shown.`);
plot.onpointermove = (event) => showTip(pointedAt(event));
plot.onpointerleave = () => showTip(null);
plot.onclick = (event) => {
  const row = pointedAt(event);
  showTip(null); // it would cover the voters
  if (row === null || data.verdicts[row]) choose(row); // a voter from outside the sample has no verdict
};
for (const table of document.querySelectorAll("#suspects table")) {
  if (table.querySelector("th").textContent !== "row") continue;
  for (const number of table.querySelectorAll("td:first-child")) {
    number.replaceChildren(rowLink(pointNumbered.get(Number(number.textContent))));
  }
}
new ResizeObserver(draw).observe(plot);
