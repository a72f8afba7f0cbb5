// The closest rows, under the open row's own cells. What differs, as the model read it, stands out.
const SHORT_CELL = 14; // characters that are kept on one line

function showSimilar({ similar, recorded, figure }, ownCells) {
  if (!similar) return setChildren(byId("similar"));
  const columns = similar.columns.map((name) => columnByKey.get(name));
  const isAdjusted = similar.rows.some((row) => row.adjusted);
  const hasOthers = similar.rows.some((row) => row.others.length);
  const labelClass = data.isNumber ? "label figure" : "label";

  const cell = (column, text, status) => {
    const size = shortened(text).length > SHORT_CELL ? "long" : "short";
    return html(
      "td",
      { class: `${column.kind} ${size} ${status}`, "data-name": column.name },
      html("div", {}, shortened(text) || "—"),
    );
  };
  const heading = html(
    "tr",
    {},
    html("td"),
    html("th", { class: labelClass }, labelColumn.name),
    isAdjusted && html("th", { class: "figure" }, "adjusted"),
    columns.map((column) => html("th", {}, column.name)),
    hasOthers && html("th", {}, "also differs in"),
  );
  const own = html(
    "tr",
    { class: "own-row" },
    html("th", { scope: "row" }, "This row"),
    html("td", { class: labelClass }, shortened(recorded ?? "—")),
    isAdjusted && html("td", { class: "figure adjusted", "data-name": "estimate" }, figure),
    columns.map((column) => cell(column, ownCells.get(column.name), "differs")),
    hasOthers && html("td", { class: "others" }),
  );
  const line = (each) => {
    const { name, label, cells } = describeSimilar(each, columns);
    return html(
      "tr",
      { class: each.isRival && "rival" },
      html("th", { scope: "row" }, name),
      html("td", { class: labelClass }, shortened(label)),
      isAdjusted && html("td", { class: "figure adjusted", "data-name": "adjusted" }, each.adjusted),
      columns.map((column, at) => cell(column, cells[at], each.differs.includes(at) ? "differs" : "same")),
      hasOthers && html("td", { class: "others", "data-name": "also differs in" }, each.others.join(" and ") || null),
    );
  };

  const notes = [
    columns.some((column) => column.kind !== "text") && "Marked values differ from this row's.",
    isAdjusted &&
      `“Adjusted” is what each row's ${labelColumn.name} suggests for this one, allowing for how they differ.`,
    similar.rows.at(-1).isRival && "The last is the closest row that says otherwise.",
  ];
  setChildren(
    byId("similar"),
    html("h3", {}, "Similar rows"),
    html("p", {}, similar.summary),
    html(
      "div",
      { class: "scroll" },
      html("table", {}, html("thead", {}, heading), html("tbody", {}, own, similar.rows.map(line))),
    ),
    html("p", { class: "note" }, notes.filter(Boolean).join(" ")),
  );
}

// A row that the page does not hold brings its own cells. Only a server can open it.
function describeSimilar(similar, columns) {
  const row = rowByName.get(similar.number);
  if (row === undefined) {
    return { name: data.isLive ? rowLink(similar) : titleOf(similar), label: similar.label, cells: similar.cells };
  }
  return {
    name: rowLink(identityOf(row)),
    label: textOf(labelColumn, row),
    cells: columns.map((column) => textOf(column, row)),
  };
}
