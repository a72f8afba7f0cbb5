// Which rows are listed, and in what order. A column's filter is in the address, under these prefixes and its key:
//
//   is.district=Harbor    one of some values      from.area=80   to.area=120    a range
//   has.notes=balcony     words in a text         blank.area=1                  no value
const FILTER_PREFIXES = ["is.", "from.", "to.", "has.", "blank."];
const DAY = 86_400_000; // in milliseconds
const collator = new Intl.Collator(undefined, { numeric: true, sensitivity: "base" });

const shortcuts = new Map([
  ["unlabeled", { title: `No ${labelColumn.name}`, test: hasNoLabel }],
  ["suspects", { title: "Look wrong", test: (row) => suspects.has(row) }],
]);

// What a distinct cell is called in a list of values. The spellings of one category are one value.
const choiceOf = (column, at) => column.options?.[column.values[at]] ?? column.texts[at];
const isBlank = (column, at) => (column.kind === "text" ? !column.texts[at].trim() : column.values[at] === null);

// A value as the ends of a range are typed: a date's day, and a chance in percent.
function comparable(column, value) {
  if (column.kind === "date") return Math.floor(value);
  return column.isChance ? 100 * value : value;
}

function filterOf(column) {
  const [from, to, has, blank] = ["from.", "to.", "has.", "blank."].map((prefix) => address.get(prefix + column.key));
  const choices = address.getAll(`is.${column.key}`);
  return choices.length || from || to || has || blank ? { choices, from, to, has, blank } : null;
}

const patchClearing = (column) => Object.fromEntries(FILTER_PREFIXES.map((prefix) => [prefix + column.key, null]));

// For each distinct cell, whether it passes.
function passesOf(column, { choices, from, to, has, blank }) {
  const end = (typed) => (column.kind === "date" ? Date.parse(typed) / DAY : Number(typed));
  const words = folded(has ?? "")
    .split(" ")
    .filter(Boolean);
  return column.texts.map((text, at) => {
    if (blank) return isBlank(column, at);
    if (choices.length) return choices.includes(choiceOf(column, at));
    if (has || !column.values) return words.every((word) => hasWordStarting(folded(text), word));
    if (isBlank(column, at)) return false;
    const value = comparable(column, column.values[at]);
    return (!from || value >= end(from)) && (!to || value <= end(to));
  });
}

function describeFilter(column, { choices, from, to, has, blank }) {
  const unit = column.unit ?? "";
  if (blank) return `${column.name} is blank`;
  if (choices.length) return `${column.name}: ${choices.map((choice) => choice || "blank").join(", ")}`;
  if (has) return `${column.name} has “${has}”`;
  if (from && to) return `${column.name} ${from} to ${to}${unit}`;
  return from ? `${column.name} from ${from}${unit}` : `${column.name} up to ${to}${unit}`;
}

function currentSort() {
  const column = columnByKey.get(address.get("sort"));
  if (column) return { column, isDescending: address.get("order") === "down" };
  const first = data.columns.find((each) => each.sortsFirst);
  return first ? { column: first, isDescending: true } : null;
}

// Blanks come last in either direction.
function sorted(rows, { column, isDescending }) {
  const isAlphabetical = ["text", "category"].includes(column.kind);
  const compare = isAlphabetical
    ? (a, b) => collator.compare(choiceOf(column, a), choiceOf(column, b))
    : (a, b) => column.values[a] - column.values[b];
  const filled = [...column.texts.keys()].filter((at) => !isBlank(column, at));
  filled.sort(isDescending ? (a, b) => compare(b, a) : compare);
  const ranks = new Int32Array(column.texts.length).fill(filled.length);
  filled.forEach((at, rank) => (ranks[at] = rank));
  return [...rows].sort((a, b) => ranks[column.cells[a]] - ranks[column.cells[b]]);
}

// The listed rows, and the columns in which the search found them.
function selectRows() {
  const found = search(address.get("q") ?? "");
  let rows = found.rows;
  const shortcut = shortcuts.get(address.get("show"));
  if (shortcut) rows = rows.filter(shortcut.test);
  for (const column of data.columns.filter(filterOf)) {
    const passes = passesOf(column, filterOf(column));
    rows = rows.filter((row) => passes[column.cells[row]]);
  }
  return { rows: currentSort() ? sorted(rows, currentSort()) : rows, foundIn: found.columns };
}

// All of the address that `selectRows` reads.
const describeSelection = () => [
  ...["q", "show", "sort", "order"].map((key) => address.get(key)),
  ...FILTER_PREFIXES.map(entriesUnder),
];

const patchShowingAll = () => ({ ...patchRemoving(...FILTER_PREFIXES), q: null, show: null });
