// Saving the list as it is filtered and sorted: the table's own columns, and then the answers as plain numbers.
const FORMULA = /^\s*[=+@-]|^[\t\r]/;
const SIGNED_NUMBER = /^\s*[+-]\p{Sc}?\d[\d.,]*(e[+-]?\d+)? ?(%|\p{Sc})?\s*$/iu;
const BYTE_ORDER_MARK = "\uFEFF"; // by which Excel knows UTF-8

// An apostrophe keeps a spreadsheet from running a text as a formula.
function csvField(text) {
  const harmless = FORMULA.test(text) && !SIGNED_NUMBER.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(harmless) ? `"${harmless.replaceAll('"', '""')}"` : harmless;
}

function savedColumns() {
  const own = [...cellColumns]
    .sort((a, b) => a.place - b.place)
    .filter((column) => column.name !== nameColumn.name || !nameColumn.isId);
  const answers = data.columns.filter((column) => column.saved && column !== labelColumn);
  const prediction = answers.find((column) => column.saved === "prediction");
  const saved = [...new Set([nameColumn, ...own, labelColumn, prediction, ...answers])].map((column) => ({
    name: column.saved ?? column.name,
    cell: (row) =>
      column.saved && column.kind === "number" ? String(valueOf(column, row) ?? "") : textOf(column, row),
  }));
  if (suspects.size) saved.push({ name: "looks_wrong", cell: (row) => (suspects.has(row) ? "yes" : "") });
  return saved;
}

function saveList() {
  const columns = savedColumns();
  const records = [columns.map(({ name }) => name), ...list.rows.map((row) => columns.map(({ cell }) => cell(row)))];
  const lines = records.map((record) => `${record.map(csvField).join(",")}\r\n`);
  const href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, ...lines], { type: "text/csv" }));
  html("a", { href, download: `${document.title.replace(/[^\p{L}\p{N}]+/gu, "-").toLowerCase()}.csv` }).click();
  URL.revokeObjectURL(href);
}
