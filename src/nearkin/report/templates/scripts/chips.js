// The chips above the list: the shortcuts, and one for each filter that is set.
function showChips() {
  const hadFocus = byId("chips").contains(document.activeElement);
  const shown = shortcuts.has(address.get("show")) ? address.get("show") : null;
  const chip = (key, title, count) => {
    const attributes = { class: "chip", "aria-pressed": String(key === shown), onclick: () => go({ show: key }) };
    return count > 0 && html("button", attributes, html("span", {}, title), html("small", {}, grouped(count)));
  };
  const filterChip = (column) => {
    const text = describeFilter(column, filterOf(column));
    const remove = {
      class: "icon-close",
      "aria-label": `Remove the filter on ${column.name}`,
      onclick: () => go(patchClearing(column)),
    };
    return html(
      "span",
      { class: "chip filter" },
      html("button", { onclick: () => openFilter(column) }, text),
      html("button", remove),
    );
  };
  setChildren(
    byId("chips"),
    chip(null, "All", allRows.length),
    [...shortcuts].map(([key, { title, test }]) => chip(key, title, allRows.filter(test).length)),
    listedColumns.filter(filterOf).map(filterChip),
  );
  if (hadFocus) byId("chips").querySelector("[aria-pressed=true]")?.focus();
}
