// The dialog in which a column's filter is set. The list follows at once, and Back undoes the whole visit.
const FEW_VALUES = 12; // a column with no more is filtered by ticking them, whatever its kind
const MOST_CHOICES = 200; // that are listed at a time
const filterDialog = byId("filter-dialog");
let hasFiltered = false;

const filteredColumn = () => columnByKey.get(byId("filter-column").value);

function openFilter(column) {
  hasFiltered = false;
  byId("filter-column").value = column.key;
  showFilterControls();
  filterDialog.showModal();
}

function setFilter(column, values) {
  const patch = patchClearing(column);
  for (const [prefix, value] of Object.entries(values)) patch[prefix + column.key] = value || null;
  go(patch, { replace: hasFiltered });
  hasFiltered = true;
}

function showFilterControls() {
  const column = filteredColumn();
  const filter = filterOf(column) ?? { choices: [] };
  const hasFewValues = column.texts.length <= FEW_VALUES && !column.isChance;
  let controls = column.kind === "text" ? wordControls : rangeControls;
  if (column.kind === "category" || hasFewValues) controls = choiceControls;
  setChildren(byId("filter-body"), controls(column, filter));
}

function choiceControls(column, filter) {
  const counts = new Map();
  for (const row of sorted(allRows, { column, isDescending: false })) {
    const choice = choiceOf(column, column.cells[row]);
    counts.set(choice, (counts.get(choice) ?? 0) + 1);
  }
  const ticked = new Set(filter.choices);
  const item = ([choice, count]) => {
    const onchange = ({ target }) => {
      if (target.checked) ticked.add(choice);
      else ticked.delete(choice);
      setFilter(column, { "is.": [...ticked] });
    };
    const box = html("input", { type: "checkbox", checked: ticked.has(choice), onchange });
    return html(
      "label",
      { class: "choice" },
      box,
      html("span", {}, choice || "(blank)"),
      html("small", {}, grouped(count)),
    );
  };
  const list = html("div", { class: "choices" });
  const showChoices = (typed) => {
    const found = [...counts].filter(([choice]) => folded(choice).includes(folded(typed)));
    const rest = found.length - MOST_CHOICES;
    const note = rest > 0 && html("p", { class: "note" }, `And ${grouped(rest)} more. Type to find them.`);
    setChildren(list, found.slice(0, MOST_CHOICES).map(item), note);
  };
  showChoices("");
  const oninput = ({ target }) => showChoices(target.value);
  const finder = html("input", { type: "search", placeholder: "Find a value", "aria-label": "Find a value", oninput });
  return [counts.size > FEW_VALUES && finder, list];
}

function rangeControls(column, filter) {
  const known = column.values.filter(isPresent).sort((a, b) => a - b);
  const box = (value, end) => {
    if (column.kind === "date") return html("input", { type: "date", value });
    const placeholder = known.length ? Number(comparable(column, end).toPrecision(8)) : null;
    return html("input", {
      type: "number",
      step: "any",
      value,
      placeholder: column.unit ? Math.round(placeholder) : placeholder,
    });
  };
  const [from, to] = [box(filter.from, known[0]), box(filter.to, known.at(-1))];
  const unit = column.unit || column.field?.prefix || column.field?.suffix;
  const inUnit = unit ? ` (${unit})` : "";
  const boxes = html(
    "div",
    { class: "ends" },
    html("label", {}, `From${inUnit}`, from),
    html("label", {}, `To${inUnit}`, to),
  );
  return withBlankChoice(column, filter, boxes, () => ({ "from.": from.value, "to.": to.value }));
}

function wordControls(column, filter) {
  const box = html("input", { type: "search", value: filter.has });
  return withBlankChoice(column, filter, html("label", {}, "Has the words", box), () => ({ "has.": box.value }));
}

function withBlankChoice(column, filter, controls, typedValues) {
  const blank = html("input", { type: "checkbox", checked: Boolean(filter.blank) });
  const group = html("fieldset", { disabled: Boolean(filter.blank) }, controls);
  blank.onchange = group.oninput = () => {
    group.disabled = blank.checked;
    setFilter(column, blank.checked ? { "blank.": "1" } : typedValues());
  };
  const hasBlanks = column.texts.some((_, at) => isBlank(column, at));
  return [group, hasBlanks && html("label", { class: "choice" }, blank, html("span", {}, "Only the blanks"))];
}

function setUpFilterDialog() {
  setChildren(
    byId("filter-column"),
    listedColumns.map((column) => html("option", { value: column.key }, column.key)),
  );
  byId("filter-column").onchange = showFilterControls;
  byId("add-filter").onclick = () => openFilter(cellColumns[0] ?? labelColumn);
  byId("filter-clear").onclick = () => {
    setFilter(filteredColumn(), {});
    showFilterControls();
  };
  filterDialog.onclick = ({ target }) => {
    const isOnBackdrop = target === filterDialog;
    if (isOnBackdrop) filterDialog.close();
  };
}
