// The open row's cells as facts, to read or to print, and how the form writes and folds them too.
const FIRST_FIELDS = cellColumns.length <= 8 ? 8 : 6; // the others are folded away
const LONG_FACT = 120; // characters from which a cell is printed across the whole sheet
const BARE_NUMBER = /^[-+]?[\d.,\s]*$/;

let isFoldOpen = false; // kept from row to row

// The fold is not a <details>, whose content no style could print while it is closed.
function withFold(items) {
  const rest = items.slice(FIRST_FIELDS);
  const onclick = ({ currentTarget }) => {
    isFoldOpen = currentTarget.getAttribute("aria-expanded") !== "true";
    currentTarget.setAttribute("aria-expanded", isFoldOpen);
  };
  const toggle = { type: "button", class: "link fold icon-right", "aria-expanded": String(isFoldOpen), onclick };
  const fold = [html("button", toggle, counted(rest.length, "more column")), html("div", { class: "folded" }, rest)];
  return [items.slice(0, FIRST_FIELDS), rest.length > 0 && fold];
}

function showFacts(ownCells, changes, messages, isNew) {
  const fact = (column) => {
    const own = ownCells.get(column.name);
    const text = changes.has(column.name) ? withUnit(column, changes.get(column.name)) : own;
    const warning = messages.find((each) => each.column === column.name);
    const isChanged = changes.has(column.name) && !isNew;
    const was = isChanged && html("small", {}, ` (was ${shortened(own).slice(0, LONG_FACT) || "blank"})`);
    const states = [text.length > LONG_FACT && "long", isChanged && "changed", warning && "warned", !text && "unknown"];
    return html(
      "p",
      { class: classNames("fact", column.kind, ...states) },
      html("span", {}, column.name),
      html("b", {}, shortened(text) || "Not known", was),
      warning && html("small", { class: "flag" }, warning.flag),
    );
  };
  setChildren(byId("facts"), withFold(cellColumns.map(fact)));
}

// An amount's box holds only the number, since the unit is written beside it.
function withoutUnit({ field }, text) {
  if (!field.isAmount || !text.startsWith(field.prefix) || !text.endsWith(field.suffix)) return text;
  const number = text.slice(field.prefix.length, text.length - field.suffix.length).trim();
  return number && BARE_NUMBER.test(number) ? number : text;
}

function withUnit({ field }, text) {
  if (!field.isAmount || !text.trim() || !BARE_NUMBER.test(text)) return text;
  return `${field.prefix}${text}${field.suffix.length > 1 ? " " : ""}${field.suffix}`;
}
