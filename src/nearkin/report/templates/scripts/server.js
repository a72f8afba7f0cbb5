// Asking the server for a row's answer. Only the reply to the latest question is shown, and a failure shows no answer.
const TYPING_PAUSE = 120; // milliseconds, so that a word costs one answer
const PATIENCE = 60_000;
let latestQuestion = new AbortController();

async function askServer(name) {
  latestQuestion.abort();
  const question = (latestQuestion = new AbortController());
  const isSameRow = isShown(name);
  pane.setAttribute("aria-busy", "true");
  if (isSameRow && isEditable()) updateForm(currentChanges(), detail.answer, detail.isNew);
  if (isSameRow) await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE));
  const { status, reply } = await post(
    { page: document.body.dataset.page, row: name, changes: [...currentChanges()] },
    question,
  );
  if (question !== latestQuestion || name !== wantedName()) return;
  // To draw the same again would take the focus, or a click, from a link in it.
  const isNoNews =
    isShown(name) && JSON.stringify(reply?.answer) === JSON.stringify(detail.answer) && !haveChangesMoved();
  if (isNoNews) pane.removeAttribute("aria-busy");
  else if (status === 200) showRow(reply);
  else if (status === 409) showOutdated();
  else if (status === 404 && reply.error) showNoRow("There is no such row", "The link may be for another table.");
  else showFailure(name, status === 422 ? reply.error : undefined);
}

const haveChangesMoved = () => JSON.stringify([...currentChanges()]) !== JSON.stringify([...detail.changes]);

function isShown(name) {
  const isSameHeldRow = rowByName.has(name) && rowByName.get(name) === rowByName.get(detail.name);
  return name === detail.name || isSameHeldRow;
}

// The address is relative, so that it holds under a proxy's prefix.
async function post(body, controller) {
  const timer = setTimeout(() => controller.abort(), PATIENCE);
  try {
    const response = await fetch("row", { method: "POST", body: JSON.stringify(body), signal: controller.signal });
    return { status: response.status, reply: await response.json() };
  } catch {
    return { status: 0 };
  } finally {
    clearTimeout(timer);
  }
}

// With a `refusal`, the server was reached but the address asks for something that it cannot do.
function showFailure(name, refusal) {
  const text = refusal ?? "The server cannot be reached. Nothing that you typed is lost.";
  if (isShown(name) && !refusal)
    return showAnswerInPlace({ messages: [{ text, isError: true, retry: showWantedRow }] });
  const action = refusal ? () => go(patchRemoving(CHANGE)) : showWantedRow;
  showNoRow(
    "No answer",
    text,
    html("button", { class: "button", onclick: action }, refusal ? "Undo the changes" : "Try again"),
  );
}

function showOutdated() {
  showNoRow("This page is out of date", "Reload it to see what the server has now.");
  byId("outdated").hidden = false;
  document.body.classList.add("outdated");
}

function setUpServer() {
  byId("reload").onclick = () => location.reload();
  byId("new-row").onclick = () => openRow(null);
  // While the reader was away, the server may have stopped, or started again on another table.
  addEventListener("focus", showWantedRow);
}
