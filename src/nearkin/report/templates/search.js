// Finding rows by number, id or text, whatever the case and accents.
const MATCHES_LISTED = 8;
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const textsOf = (row) => [data.ids?.[row] ?? "", ...listedColumns.map((column) => cell(column, row)), cell(data.label, row)];
let haystack; // each row's folded texts, made at the first search

// Row numbers as the page shows them. The best match is first: the number itself, a whole id, part of an id, any cell.
function search(query) {
  const phrase = folded(query).trim();
  if (!phrase) return [];
  haystack ??= data.rows.map((_, row) => textsOf(row).map(folded));
  const words = phrase.split(/\s+/);
  const holds = (texts) => words.every((word) => texts.some((text) => text.includes(word)));
  const rank = (row) => (haystack[row][0] === phrase ? 0 : holds(haystack[row].slice(0, 1)) ? 1 : 2) + 3 * !isPoint(row);
  const rows = data.rows.map((_, row) => row).filter((row) => holds(haystack[row]));
  const found = rows.map((row) => [rank(row), data.rows[row]]).sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  const number = Number(/^(?:row\s*)?(\d+|\d{1,3}(?:,\d{3})+)$/.exec(phrase)?.[1].replaceAll(",", ""));
  // A number past the last row may well be an id.
  const numbered = number <= data.lastRow || (number && !found.length) ? [number] : [];
  return [...new Set([...numbered, ...found.map(([, each]) => each)])];
}

function showMatches(query) {
  const numbers = search(query);
  const words = folded(query).trim().split(/\s+/);
  const item = (number) => {
    const row = rowNumbered.get(number);
    if (row === undefined) return html("li", {}, `Row ${number} is not in this page. Press Enter for more.`);
    const [, ...cells] = textsOf(row).filter((_, at) => !at || words.some((word) => haystack[row][at].includes(word)));
    return html("li", {}, rowLink(row, rowName(row)), " ", labelOf(row), html("span", { class: "faint" }, ` ${cells.slice(0, 2).join(", ")}`));
  };
  const advice = data.sampled ? " The page holds a sample: find the row's number in your table, and type that." : "";
  const note = numbers.length > MATCHES_LISTED ? `And ${grouped(numbers.length - MATCHES_LISTED)} more.` : numbers.length || !query.trim() ? "" : `No row matches.${advice}`;
  byId("matches").replaceChildren(...numbers.slice(0, MATCHES_LISTED).map(item), note && html("li", { class: "faint" }, note));
}
