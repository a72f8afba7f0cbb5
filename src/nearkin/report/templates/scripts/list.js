// The list of rows, a page at a time.
const ROWS_A_PAGE = 50;
const LONGEST_LISTED = 300; // characters of a cell, which is more than fits
const list = { rows: [], foundIn: [], page: 0 };

// Without an id, a row is best known by its text, if it has one.
const leadingText = nameColumn.isId
  ? undefined
  : cellColumns.find((column) => column.kind === "text" && !column.values);
const listedColumns = [...new Set([nameColumn, leadingText, ...columnsOf("answer", "label"), ...cellColumns])].filter(
  Boolean,
);

function showSelection() {
  Object.assign(list, selectRows(), { page: 0 });
  const query = address.get("q") ?? "";
  if (byId("search").value !== query) byId("search").value = query;
  byId("filter-count").textContent = counted(list.rows.length, "row");
  showChips();
  markHeadings();
  showPage();
}

function classOf(column) {
  const isFigure = column.kind === "number" && column !== nameColumn;
  return classNames(column.role, isFigure && "figure", column === leadingText && "long");
}

function heading(column) {
  const sort = () => {
    const current = currentSort();
    const startsHigh = column.kind === "number" && column !== nameColumn;
    const isDescending = current?.column === column ? !current.isDescending : startsHigh;
    go({ sort: column.key, order: isDescending ? "down" : "up" });
  };
  // The arrow keys move along the headings, so that Tab need not pass each one.
  const sorter = html(
    "button",
    { class: "sort", tabindex: column === nameColumn ? 0 : -1, onclick: sort },
    column.name,
  );
  const filter = {
    class: "icon-filter",
    tabindex: -1,
    "aria-label": `Filter by ${column.name}`,
    onclick: () => openFilter(column),
  };
  return html("th", { scope: "col", class: classOf(column) }, html("div", {}, sorter, html("button", filter)));
}

function markHeadings() {
  const sort = currentSort();
  listedColumns.forEach((column, at) => {
    const cell = byId("list").tHead.rows[0].cells[at];
    cell.classList.toggle("filtered", filterOf(column) !== null);
    cell.removeAttribute("aria-sort");
    if (sort?.column === column) cell.setAttribute("aria-sort", sort.isDescending ? "descending" : "ascending");
  });
}

function listCell(column, row) {
  const text = textOf(column, row).slice(0, LONGEST_LISTED);
  if (column === nameColumn) {
    return html("th", { scope: "row", class: "name" }, rowLink(identityOf(row), text.trim() ? text : undefined));
  }
  const warning =
    column === labelColumn &&
    suspects.has(row) &&
    html("span", { class: "icon-warning", role: "img", title: "Looks wrong" });
  const content = text
    ? html("div", { title: text.length > 20 && text }, warning, shortened(text))
    : html("div", { class: "blank" }, "—");
  return html("td", { class: classOf(column) }, content);
}

function showPage() {
  const first = list.page * ROWS_A_PAGE;
  const rows = list.rows.slice(first, first + ROWS_A_PAGE);
  const lines = rows.map((row) =>
    html(
      "tr",
      { "data-row": row },
      listedColumns.map((column) => listCell(column, row)),
    ),
  );
  setChildren(byId("list").tBodies[0], lines);
  byId("list-scroller").scrollTop = 0;
  byId("count").textContent = describePage(first, rows.length);
  byId("previous").disabled = list.page === 0;
  byId("next").disabled = first + rows.length >= list.rows.length;
  byId("save").disabled = !rows.length;
  showNoRows();
  markOpenRow();
}

function describePage(first, count) {
  const span = count < list.rows.length ? `${grouped(first + 1)}–${grouped(first + count)} of ` : "";
  const isFromFewColumns = count > 0 && list.foundIn.length > 0 && list.foundIn.length <= 2;
  const where = isFromFewColumns ? `, by ${list.foundIn.map((column) => column.name).join(" or ")}` : "";
  return `${span}${counted(list.rows.length, "row")}${where}`;
}

function showNoRows() {
  const name = nameOutsideList();
  byId("no-rows").hidden = list.rows.length > 0;
  setChildren(
    byId("no-rows"),
    html("h3", {}, "No row matches"),
    !data.isWhole && html("p", {}, "Only a sample of the table is listed here."),
    name !== undefined && html("button", { class: "button primary", onclick: () => openRow(name) }, `Open ${name}`),
    html("button", { class: "button", onclick: () => go(patchShowingAll()) }, "Show all rows"),
  );
}

// What was searched for, if the server may have a row of that name although the list does not.
function nameOutsideList() {
  const query = (address.get("q") ?? "").trim();
  if (!data.isLive || data.isWhole || !query) return undefined;
  if (nameColumn.isId) return query;
  return /^\d+$/.test(query) ? Number(query) : undefined;
}

// Tab stops at one row, which is the open one if it is on this page.
function markOpenRow() {
  const lines = [...byId("list").tBodies[0].rows];
  const open = lines.find((line) => Number(line.dataset.row) === openRowPosition());
  for (const line of lines) {
    line.setAttribute("aria-current", line === open);
    line.querySelector("a").tabIndex = line === (open ?? lines[0]) ? 0 : -1;
  }
  return open;
}

// Turn to the open row, if it is listed.
function followOpenRow() {
  const page = Math.floor(list.rows.indexOf(openRowPosition()) / ROWS_A_PAGE);
  if (page >= 0 && page !== list.page) {
    list.page = page;
    showPage();
  }
  const line = markOpenRow();
  if (wideScreen.matches) line?.cells[0].scrollIntoView({ block: "nearest" });
}

function turnPage(step) {
  list.page += step;
  showPage();
  if (!wideScreen.matches) byId("browse").scrollIntoView();
}

function onListClick({ target }) {
  const isSelectingText = !getSelection().isCollapsed;
  const line = target.closest("tr");
  if (target.closest("a") || isSelectingText) return;
  line.querySelector("a").focus({ preventScroll: true });
  line.querySelector("a").click();
}

// Up and down move through the rows. Where the answer is beside the list, it follows.
function onListKey(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const row = list.rows[list.rows.indexOf(Number(event.target.closest("tr").dataset.row)) + step];
  if (row === undefined) return;
  if (wideScreen.matches) openRow(nameOf(identityOf(row)), { replace: true });
  byId("list").querySelector(`[data-row="${row}"] a`)?.focus();
}

function onHeadingKey(event) {
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const buttons = [...byId("list").tHead.querySelectorAll("button")];
  buttons[buttons.indexOf(event.target) + step]?.focus();
}

function onSearchKey(event) {
  if (event.key !== "Enter" || event.isComposing) return;
  const name = list.rows.length ? nameOf(identityOf(list.rows[0])) : nameOutsideList();
  // On a phone, Enter is how the keyboard is put away, and the matches are still to be seen.
  if (!wideScreen.matches && list.rows.length > 1) event.target.blur();
  else if (name !== undefined) openRow(name);
}

function setUpList() {
  const { tHead, tBodies } = byId("list");
  fill(tHead, { onkeydown: onHeadingKey }, [html("tr", {}, listedColumns.map(heading))]);
  fill(tBodies[0], { onclick: onListClick, onkeydown: onListKey });
  byId("previous").onclick = () => turnPage(-1);
  byId("next").onclick = () => turnPage(1);
  byId("search").oninput = ({ target }) => go({ q: target.value || null }, { replace: address.has("q") });
  byId("search").onkeydown = onSearchKey;
}
