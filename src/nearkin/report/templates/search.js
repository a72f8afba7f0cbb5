// Finding rows by number, id or any cell. Case, accents, commas and the shape of an apostrophe do not count.
const MATCHES_A_PAGE = 8;
const CONTEXT = 20; // characters that are shown before a match
const folded = (text) => text.normalize("NFKD").replace(/[\p{M},]/gu, "").replace(/[\u2018\u2019]/g, "'").toLowerCase();
const wordsOf = (query) => folded(query).split(/\s+/).filter(Boolean);
const textsOf = (row) => [data.ids?.[row] ?? "", ...listedColumns.map((column) => cell(column, row)), cell(data.label, row)];
const haystack = []; // each row's folded texts, made as they are needed

// Row numbers as the page shows them, best first: a whole id, the number itself, part of an id, any cell.
// `total` counts the matches that the server has not sent too.
async function search(query, wanted) {
  const words = wordsOf(query);
  if (!words.length) return { numbers: [], total: 0 };
  const total = data.live && data.sampled ? (await ask("search", { words, wanted })).total : 0;
  while (haystack.length < data.rows.length) haystack.push(textsOf(haystack.length).map(folded));
  const holds = (texts) => words.every((word) => texts.some((text) => text.includes(word)));
  const rank = (row) => (haystack[row][0] === words.join(" ") ? 0 : holds(haystack[row].slice(0, 1)) ? 2 : 3);
  const found = [...data.rows.keys()].filter((row) => holds(haystack[row])).map((row) => [rank(row), data.rows[row]]);
  const number = Number(/^(?:row ?)?(\d+)$/.exec(words.join(" "))?.[1]);
  if (number <= data.lastRow || (number && !found.length)) found.push([1, number]);
  const numbers = [...new Set(found.sort((a, b) => a[0] - b[0] || a[1] - b[1]).map(([, each]) => each))];
  return { numbers, total: Math.max(total, numbers.length) };
}

// A cell from just before its first match, with every match marked.
function excerpt(text, words) {
  const characters = [...text];
  const owners = characters.flatMap((character, at) => Array(folded(character).length).fill(at));
  const plain = characters.map(folded).join("");
  const spans = words.filter((word) => plain.includes(word)).map((word) => [owners[plain.indexOf(word)], owners[plain.indexOf(word) + word.length - 1] + 1]);
  let at = Math.max(0, Math.min(...spans.map(([start]) => start)) - CONTEXT);
  const parts = [at ? "…" : ""];
  for (const [start, end] of spans.sort((a, b) => a[0] - b[0])) {
    parts.push(characters.slice(at, start).join(""), html("mark", {}, characters.slice(Math.max(at, start), end).join("")));
    at = Math.max(at, end);
  }
  return [...parts, characters.slice(at).join("")];
}

let latestSearch = 0;

// Returns the row numbers that it listed.
async function showMatches(query, wanted = MATCHES_A_PAGE) {
  const thisSearch = ++latestSearch;
  const { numbers, total } = await search(query, wanted);
  const words = wordsOf(query);
  const item = (number) => {
    const row = rowNumbered.get(number);
    if (row === undefined) return html("li", { role: "option" }, html("a", { href: `#row=${number}`, "data-row": number }, `Row ${number}`));
    const matching = textsOf(row).filter((_, at) => at && words.some((word) => haystack[row][at].includes(word)));
    const excerpts = matching.slice(0, 2).flatMap((text) => [" ", ...excerpt(text, words)]);
    return html("li", { role: "option" }, rowLink(row, rowName(row)), " ", labelOf(row), html("span", { class: "faint" }, ...excerpts));
  };
  const advice = data.sampled && !data.live ? " The page holds a sample: find the row's number in your table, and type that." : "";
  const more = total > wanted ? html("button", { id: "more-matches", "data-wanted": 4 * wanted }, `And ${grouped(total - wanted)} more.`) : "";
  const last = more || (numbers.length || !words.length ? "" : `No row matches.${advice}`);
  if (thisSearch === latestSearch) byId("matches").replaceChildren(...numbers.slice(0, wanted).map(item), last && html("li", { class: "faint" }, last));
  return numbers;
}
