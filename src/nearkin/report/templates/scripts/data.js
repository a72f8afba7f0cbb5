// The rows that the page holds, as listing.py wrote them. A "row" in these scripts is a position among them.
async function unpack(id) {
  const { type, textContent } = byId(id);
  if (type === "application/json") return JSON.parse(textContent);
  const characters = atob(textContent);
  const bytes = new Uint8Array(characters.length).map((_, at) => characters.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const data = await unpack("data");
const storedAnswers = data.isLive ? null : await unpack("answers");

for (const column of data.columns) {
  column.values = column.values?.map((value, at) => (value === "" ? Number(column.texts[at]) : value));
}

const allRows = [...data.numbers.keys()];
const columnsOf = (...roles) => data.columns.filter((column) => roles.includes(column.role));
const columnByKey = new Map(data.columns.map((column) => [column.key, column]));
const cellColumns = columnsOf("cell"); // those that matter most first
const [nameColumn] = columnsOf("name");
const [labelColumn] = columnsOf("label");
const suspects = new Set(data.suspects);

const textOf = (column, row) => column.texts[column.cells[row]];
const valueOf = (column, row) => column.values[column.cells[row]];
const hasNoLabel = (row) => valueOf(labelColumn, row) === null;

// A computed number such as 6.984126984126984 is hard to read, and means no more than 6.98413.
const shortened = (text) => (/^-?\d+\.\d{7,}$/.test(text) ? String(Number(Number(text).toPrecision(6))) : text);

// A row's identity is its number in the table and any id. The server gives the same for rows that are not held.
const sharedIds = new Set(data.sharedIds);

function identityOf(row) {
  const id = nameColumn.isId ? textOf(nameColumn, row) : "";
  return { number: data.numbers[row], id, isUnique: !sharedIds.has(id) };
}

const titleOf = ({ number, id }) => (id.trim() ? id : `Row ${number}`);

// A row's name is its id, as text, if no other row has that id. Otherwise it is its number.
const nameOf = ({ number, id, isUnique }) => (isUnique ? id : number);

const rowByName = new Map(allRows.map((row) => [data.numbers[row], row]));
for (const row of allRows) rowByName.set(nameOf(identityOf(row)), row);
