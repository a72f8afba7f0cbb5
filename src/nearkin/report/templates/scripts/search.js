// The search box. Case, accents, underscores, commas and the shape of an apostrophe do not count.
const searchedColumns = [nameColumn, labelColumn, ...cellColumns];
const CASED_LETTER = /[\p{Ll}\p{Lu}]/u;
const DIGIT = /\d/;

function folded(text) {
  const bare = text
    .normalize("NFKD")
    .replace(/[\p{M},]/gu, "")
    .replace(/[\u2018\u2019]/g, "'");
  return bare
    .toLowerCase()
    .replace(/[\s_]+/g, " ")
    .trim();
}

// So "male" is not found in "female", but "1009" is in "H1009", and Chinese, which has no spaces, anywhere.
function hasWordStarting(text, start) {
  const kind = [CASED_LETTER, DIGIT].find((pattern) => pattern.test(start[0]));
  for (let at = text.indexOf(start); at >= 0; at = text.indexOf(start, at + 1)) {
    if (at === 0 || !kind?.test(text[at - 1])) return true;
  }
  return false;
}

// The rows that pass a test of a folded text in any of some columns, and the columns in which they do.
function rowsWhere(columns, test) {
  const hits = [];
  for (const column of columns) {
    column.foldedTexts ??= column.texts.map(folded);
    const passes = column.foldedTexts.map(test);
    if (passes.includes(true)) hits.push({ column, passes });
  }
  const rows = allRows.filter((row) => hits.some(({ column, passes }) => passes[column.cells[row]]));
  return { rows, columns: hits.map(({ column }) => column) };
}

// A whole value is taken at its word, so "good" does not find "very good". Otherwise every word must start one.
function searchIn(columns, phrase) {
  const exactColumns = columns.filter((column) => column.kind !== "text" || column === nameColumn);
  const exact = rowsWhere(exactColumns, (text) => text === phrase);
  if (exact.rows.length) return exact;
  const results = phrase.split(" ").map((word) => rowsWhere(columns, (text) => hasWordStarting(text, word)));
  const rowSets = results.map(({ rows }) => new Set(rows));
  return {
    rows: results[0].rows.filter((row) => rowSets.every((rows) => rows.has(row))),
    columns: [...new Set(results.flatMap((result) => result.columns))],
  };
}

// A query such as "district harbor" or "row 12" looks in that column first.
function search(query) {
  const phrase = folded(query);
  if (!phrase) return { rows: allRows, columns: [] };
  for (const column of searchedColumns) {
    const name = folded(column.name);
    const value = phrase.startsWith(name) && /^[ :=]+(.+)/.exec(phrase.slice(name.length))?.[1];
    const found = value && searchIn([column], value);
    if (found?.rows?.length) return found;
  }
  return searchIn(searchedColumns, phrase);
}
