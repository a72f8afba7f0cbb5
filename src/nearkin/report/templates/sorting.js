// The table of classes sorts by any column: upward at the first click, and downward at the next.
for (const [column, header] of [...document.querySelectorAll("#classes th")].entries()) {
  header.replaceChildren(html("button", {}, header.textContent));
  header.onclick = () => {
    const body = byId("classes").tBodies[0];
    const direction = header.ariaSort === "ascending" ? -1 : 1;
    const text = (row) => row.cells[column].textContent;
    const figure = (row) => parseFloat(text(row).replaceAll(",", "")) || 0;
    const compare = (a, b) => (column ? figure(a) - figure(b) : text(a).localeCompare(text(b), undefined, { numeric: true }));
    body.append(...[...body.rows].sort((a, b) => direction * compare(a, b)));
    for (const other of header.parentNode.cells) other.ariaSort = null;
    header.ariaSort = direction > 0 ? "ascending" : "descending";
  };
}
