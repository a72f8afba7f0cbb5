// The pane with one row. Its name, cells and answer are always replaced together, so they cannot be of different rows.
const pane = byId("detail");
const COPIED_FOR = 2000; // milliseconds that the button says so

// `name` is the shown row's, as in data.js: null for a new row, and undefined while none is shown.
const detail = { name: undefined, ownCells: new Map(), changes: new Map(), answer: { messages: [] }, isNew: false };
let firstName; // of the row that a wide screen shows until another is chosen

const wantedName = () => (nameInAddress() === undefined && wideScreen.matches ? firstName : nameInAddress());
const openRowPosition = () => rowByName.get(wantedName());
const paneScroller = () => (wideScreen.matches ? pane : document.scrollingElement);

function showWantedRow() {
  const name = wantedName();
  const row = rowByName.get(name);
  if (name === undefined) return showNoRow("No row is open", "Choose one from the list or the plot.");
  if (data.isLive) return askServer(name);
  if (row === undefined) {
    return showNoRow(
      "This row is not in this file",
      data.isWhole ? "The link may be for another table." : "The file holds a sample of the table.",
    );
  }
  const cells = cellColumns.map((column) => [column.name, textOf(column, row)]);
  const messages = [...storedAnswers[row].messages];
  if (currentChanges().size)
    messages.push({
      text: "This link has changes, which a saved file cannot apply. This is the row as it was recorded.",
    });
  showRow({ row: identityOf(row), cells, answer: { ...storedAnswers[row], messages } });
}

function showNoRow(title, explanation, button) {
  Object.assign(detail, { name: undefined, answer: { messages: [] } });
  pane.removeAttribute("aria-busy");
  pane.classList.add("no-row");
  byId("row-name").textContent = "";
  byId("no-row").hidden = false;
  setChildren(byId("no-row"), html("h3", {}, title), html("p", {}, explanation), button);
  showAnswer(detail.answer, false);
  showSimilar(detail.answer);
  drawChosen();
}

// A new row has neither an identity, `row`, nor `cells`.
function showRow({ row, cells, answer }) {
  const name = row ? nameOf(row) : null;
  if (name !== detail.name) startRow(name, row, cells);
  showAnswerInPlace(answer);
}

function startRow(name, identity, cells = cellColumns.map((column) => [column.name, ""])) {
  const hadFocus = pane.contains(document.activeElement);
  Object.assign(detail, { name, isNew: name === null, ownCells: new Map(cells) });
  pane.classList.remove("no-row");
  byId("no-row").hidden = true;
  const idColumn = Boolean(identity?.id.trim()) && html("small", {}, nameColumn.name, " ");
  setChildren(byId("row-name"), idColumn, identity ? titleOf(identity) : "New row");
  if (isEditable()) buildForm(detail.ownCells);
  pane.classList.toggle("editable", isEditable());
  for (const part of heldParts) part.style.minHeight = "";
  paneScroller().scrollTop = 0;
  if (detail.isNew && wideScreen.matches) fields[0]?.box.focus({ preventScroll: true });
  else if (hadFocus || !wideScreen.matches) byId("row-name").focus({ preventScroll: true });
}

const isEditable = () => data.canChange || detail.isNew;

function showAnswerInPlace(answer) {
  const changes = data.isLive ? currentChanges() : new Map();
  const cells = new Map(detail.ownCells);
  for (const column of cellColumns.filter(({ name }) => changes.has(name)))
    cells.set(column.name, withUnit(column, changes.get(column.name)));
  Object.assign(detail, { answer, changes });
  pane.removeAttribute("aria-busy");
  keepingStill(() => {
    showAnswer(answer, detail.isNew);
    showSimilar(answer, cells);
    showFacts(detail.ownCells, changes, answer.messages, detail.isNew);
    if (isEditable()) updateForm(changes, answer, detail.isNew);
  });
  drawChosen();
}

// While a box has the focus, these parts may grow but not shrink, and the pane scrolls to keep the box where it is.
const heldParts = ["answer", "record", "verdict", "detail-body"].map(byId);

function keepingStill(update) {
  const box = byId("form").contains(document.activeElement) ? document.activeElement : null;
  const heights = heldParts.map((part) => part.getBoundingClientRect().height);
  const topBefore = box?.getBoundingClientRect().top;
  const isFirstAnswer = !byId("answer").firstChild;
  heldParts.forEach((part, at) => (part.style.minHeight = box && !isFirstAnswer ? `${heights[at]}px` : ""));
  update();
  if (!box) return;
  const hiddenAbove = wideScreen.matches ? -Infinity : byId("answer").getBoundingClientRect().height;
  paneScroller().scrollTop += box.getBoundingClientRect().top - Math.max(topBefore, hiddenAbove);
}

async function copyLink() {
  go(patchNaming(detail.name), { replace: true }); // the first row is shown before the address names it
  const label = byId("copy-link").firstChild;
  try {
    await navigator.clipboard.writeText(location.href);
  } catch {
    prompt("Copy this link:", location.href); // a page that is not served over HTTPS has no clipboard
    return;
  }
  label.textContent = "Copied";
  byId("copy-link").classList.add("icon-done");
  setTimeout(() => {
    label.textContent = "Copy link";
    byId("copy-link").classList.remove("icon-done");
  }, COPIED_FOR);
}

function setUpDetail() {
  byId("copy-link").onclick = copyLink;
  byId("back").onclick = () => go({ ...patchRemoving(CHANGE), id: null, row: null });
  byId("skip").onclick = () => byId("row-name").focus();
  // Safari slides the whole page up behind its keyboard, and the answer with it.
  visualViewport.onscroll = () =>
    pane.style.setProperty("--hidden-top", `${visualViewport.scale === 1 ? visualViewport.offsetTop : 0}px`);
}
