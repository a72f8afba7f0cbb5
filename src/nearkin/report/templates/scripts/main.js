// Bringing each part of the page into line with the address.
let scrollBeforeRow = 0;

// On a narrow screen an open row takes the place of the list, which is later found as it was left.
function showView() {
  const wasOpen = document.body.classList.contains("row-open");
  const isOpen = nameInAddress() !== undefined && currentView() !== "quality";
  if (isOpen && !wasOpen) scrollBeforeRow = scrollY;
  document.body.dataset.view = currentView();
  document.body.classList.toggle("row-open", isOpen);
  for (const link of byId("views").children)
    link.setAttribute("aria-current", link.dataset.view === currentView() && "page");
  if (wideScreen.matches || isOpen === wasOpen) return;
  scrollTo(0, isOpen ? 0 : scrollBeforeRow);
  if (!isOpen) byId("list").querySelector("[aria-current=true] a")?.focus({ preventScroll: true });
}

const describeRow = () => [typeof wantedName(), wantedName()];
const updateList = whenChanged(describeSelection, showSelection);
const updates = [
  showView,
  updateList,
  whenChanged(() => [currentView(), ...describeRow()], followOpenRow),
  whenChanged(
    () => [currentView(), address.get("x"), address.get("y"), describeSelection()],
    () => currentView() === "plot" && showPlot(),
  ),
  whenChanged(() => [...describeRow(), ...currentChanges()], showWantedRow),
];

function render() {
  for (const update of updates) update();
}

function setUpNavigation() {
  for (const link of document.querySelectorAll("a[data-view]")) {
    link.onclick = onPlainClick(() => go({ view: link.dataset.view === "rows" ? null : link.dataset.view }));
  }
  const showSuspects = () =>
    go({ ...patchShowingAll(), ...patchRemoving(CHANGE), view: null, id: null, row: null, show: "suspects" });
  if (byId("see-suspects")) byId("see-suspects").onclick = onPlainClick(showSuspects);
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => {
    address = new URLSearchParams(location.hash.slice(1));
    fieldInHistory = null;
    render();
  });
  wideScreen.onchange = render;
}

setUpList();
setUpFilterDialog();
setUpForm();
setUpDetail();
setUpPrinting();
setUpPlot();
setUpNavigation();
if (data.isLive) setUpServer();
byId("save").onclick = saveList;

updateList();
if (list.rows.length) firstName = nameOf(identityOf(list.rows[0]));
render();
