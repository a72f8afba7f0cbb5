// What explorer.py computed, and the making of elements. Users' text enters the page only as text nodes.
// A row is an index into data.rows. The first are the points; the others are voters, or came from the server.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const rowNumbered = new Map(data.rows.map((number, row) => [number, row]));
const listedColumns = data.columns.filter((column) => column.texts);
const isPoint = (row) => row !== undefined && row < data.pointCount;
const cell = (column, row) => column.texts[column.cells[row]];
const rowName = (row) => `Row ${data.rows[row]}${data.ids?.[row] ? ` (${data.ids[row]})` : ""}`;
const grouped = (count) => count.toLocaleString("en");

function fill(node, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS(byId("plot").namespaceURI, tag), attributes, children);
const paragraph = (...children) => html("p", {}, ...children);

function marker(row, [x, y], width) {
  const { path, color, hollow } = data.series[data.codes[row]];
  const paint = hollow ? { fill: "#fff", stroke: color } : { class: "filled", fill: color, stroke: "#fff", "stroke-width": 0.4 };
  return svg("path", { d: path, transform: `translate(${x} ${y}) scale(${width})`, ...paint });
}

function labelOf(row) {
  const swatch = svg("svg", { class: "swatch", viewBox: "-6 -6 12 12" }, marker(row, [0, 0], 10));
  return html("span", { class: "label" }, swatch, cell(data.label, row));
}

// A live page asks the server, and keeps the rows that come with each reply.
async function ask(path, question) {
  const response = await fetch(path, { method: "POST", body: JSON.stringify(question) });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  reply.rows.forEach((number, at) => {
    if (rowNumbered.has(number)) return;
    rowNumbered.set(number, data.rows.push(number) - 1);
    data.codes.push(reply.codes[at]);
    data.ids?.push(reply.ids[at]);
    for (const [column, sent] of [[data.label, reply.label], ...data.columns.map((each, index) => [each, reply.columns[index]])]) {
      column.cells.push((column.texts ?? column.centers).length);
      for (const part of ["texts", "centers"]) column[part]?.push(sent[part][sent.cells[at]]);
    }
  });
  return reply;
}

// explorer.js follows every link that has a row.
const rowLink = (row, text = data.rows[row]) => html("a", { href: `#row=${data.rows[row]}`, "data-row": data.rows[row] }, text);
