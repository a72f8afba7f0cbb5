// The chips above the list: the shortcuts, and one for each filter that is set.
function showChips() {
  const hadFocus = byId("chips").contains(document.activeElement);
  const chip = (title, count, isPressed, patch) => {
    const attributes = { class: "chip", "aria-pressed": String(isPressed), onclick: () => go(patch()) };
    return count > 0 && html("button", attributes, html("span", {}, title), html("small", {}, grouped(count)));
  };
  const shortcutChip = ([key, { title, test }]) => {
    const isPressed = address.get("show") === key;
    return chip(title, allRows.filter(test).length, isPressed, () => ({ show: isPressed ? null : key }));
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
    chip("All", allRows.length, list.rows.length === allRows.length, patchShowingAll),
    [...shortcuts].map(shortcutChip),
    listedColumns.filter(filterOf).map(filterChip),
  );
  if (hadFocus) (byId("chips").querySelector("[aria-pressed=true]") ?? byId("chips").firstChild).focus();
}
