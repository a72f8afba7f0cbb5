// The open row's cells as boxes to change, on a live page.
const LONGEST_MENU = 300; // a longer list of categories is searched by typing
const CHARACTERS_A_LINE = 36;
const MOST_LINES = 12;

let fields = [];
let fieldInHistory = null; // further typing in this one takes no further step of Back

// A cell as its box has it, which is also how two are told to be the same.
function inBox(column, text) {
  if (column.kind !== "category") return withoutUnit(column, text.replace(/\r\n?/g, "\n"));
  const spelled = (name) => name.trim().toLowerCase();
  return column.options.find((option) => spelled(option) === spelled(text)) ?? text;
}

// A text's box has room for its own text or a usual one, and keeps its size while one types.
function linesFor(column, own) {
  const length = Math.max(own.length, column.texts[column.texts.length >> 1].length);
  return Math.min(1 + Math.ceil(length / CHARACTERS_A_LINE), MOST_LINES);
}

function makeBox(column, own) {
  const placeholder = "Not known";
  if (column.kind === "text" || /[\r\n]/.test(own)) {
    return html("textarea", { placeholder, rows: linesFor(column, own), dir: "auto" });
  }
  if (column.kind !== "category") return html("input", { placeholder, spellcheck: "false" });
  const options = column.options
    .filter(Boolean)
    .sort(collator.compare)
    .map((name) => html("option", { value: name }, name));
  if (options.length <= LONGEST_MENU) return html("select", {}, html("option", { value: "" }, placeholder), options);
  const menu = html("datalist", { id: `options-${column.place}` }, options);
  return [html("input", { placeholder, list: menu.id }), menu];
}

function makeField(column, own) {
  const id = `field-${column.place}`;
  const [box, menu] = [makeBox(column, own)].flat();
  const oninput = () => {
    changeCells([[column.name, box.value]], { replace: fieldInHistory === box });
    fieldInHistory = box;
  };
  fill(box, {
    id,
    name: column.name,
    "aria-describedby": `${id}-flag ${id}-hint ${id}-status`,
    oninput,
    onblur: () => (fieldInHistory = null),
  });
  const status = html("div", { id: `${id}-status`, class: "status" });
  const flag = html("span", { id: `${id}-flag`, class: "flag" });
  const unit = (text) => text !== "" && html("span", { class: "unit" }, text);
  const node = html(
    "div",
    { class: "field" },
    html(
      "div",
      { class: "title" },
      html("label", { for: id }, column.name),
      html("small", { id: `${id}-hint` }, column.field.hint),
    ),
    html("div", { class: "box" }, unit(column.field.prefix), box, menu, unit(column.field.suffix), flag),
    status,
  );
  return { column, own, box, flag, status, node };
}

function buildForm(ownCells) {
  fields = cellColumns.map((column) => makeField(column, ownCells.get(column.name)));
  const advice = html("p", { class: "note" }, "Change anything, and leave blank what you do not know.");
  setChildren(byId("form"), advice, withFold(fields.map(({ node }) => node)));
}

// Bring the boxes into line with the changes, and mark them with what an answer says of each.
function updateForm(changes, { messages, moves }, isNew) {
  const moveOf = new Map(moves);
  for (const field of fields) {
    const { column, own, box, flag, node } = field;
    const isChanged = changes.has(column.name);
    const warning = messages.find((each) => each.column === column.name);
    setBox(field, inBox(column, changes.get(column.name) ?? own));
    node.classList.toggle("changed", isChanged && !isNew);
    node.classList.toggle("warned", Boolean(warning));
    node.classList.toggle("refused", Boolean(warning?.isError));
    node.classList.toggle("has-own-unit", !BARE_NUMBER.test(box.value));
    box.setAttribute("aria-invalid", Boolean(warning?.isError));
    fill(flag, { title: warning?.text ?? "" }).textContent = warning?.flag ?? "";
    showStatus(field, isChanged && !isNew, moveOf.get(column.name));
    if (isChanged || warning) node.closest(".folded")?.previousSibling.setAttribute("aria-expanded", "true");
  }
  byId("undo-all").hidden = changes.size === 0;
  byId("undo-all").textContent = isNew ? "Clear all" : "Undo all";
}

// What is being typed is left as it is.
function setBox({ column, box }, text) {
  if (inBox(column, box.value) === text) return;
  const isUnlisted = box.options && ![...box.options].some((option) => option.value === text);
  if (isUnlisted) box.append(html("option", { value: text }, text));
  box.value = text;
}

// The Undo button stays in place, so that an answer which arrives takes neither a click nor the focus from it.
function showStatus(field, isChanged, move) {
  const { column, own, box, status } = field;
  const undo = () => {
    changeCells([[column.name, own]]);
    if (wideScreen.matches) box.focus(); // which on a phone would bring up the keyboard
  };
  if (!status.firstChild) {
    const was = html("span", { class: "was", title: own }, `was ${shortened(own) || "blank"}`);
    const button = html(
      "button",
      { type: "button", class: "link icon-undo", "aria-label": `Undo the change to ${column.name}`, onclick: undo },
      "Undo",
    );
    status.append(was, button, html("span", { class: "effect" }));
  }
  const [was, button, effect] = status.children;
  was.hidden = button.hidden = !isChanged;
  setChildren(effect, isChanged && Boolean(move) && html("b", { class: `move ${directionOf(move)}` }, move));
}

// A cell that is given its own value again is no longer a change.
function changeCells(pairs, options) {
  const patch = patchNaming(detail.name);
  for (const [name, text] of pairs) {
    const field = fields.find(({ column }) => column.name === name);
    if (field) patch[CHANGE + name] = inBox(field.column, text) === inBox(field.column, field.own) ? null : text;
  }
  go(patch, options);
}

function setUpForm() {
  byId("form").onsubmit = (event) => event.preventDefault();
  byId("undo-all").onclick = () => {
    go(patchRemoving(CHANGE));
    byId("row-name").focus({ preventScroll: true });
  };
}
