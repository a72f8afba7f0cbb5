// All that a reader chooses is kept in the address, so that Back, a reload and a link lose nothing:
//
//   view=plot   x=area   y=price             the view, and the plot's axes
//   id=H1009   row=12   row=new              the open row
//   set.area=120                             a change to it
//   q=harbor   show=suspects   sort=price    the list; filters.js has its filters
const CHANGE = "set.";

let address = new URLSearchParams(location.hash.slice(1));

// In `patch`, null removes a key, and a list gives it several values. With `replace`, Back skips the present address.
function go(patch, { replace = false } = {}) {
  const next = new URLSearchParams(address);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null || Array.isArray(value)) next.delete(key);
    if (Array.isArray(value)) value.forEach((each) => next.append(key, each));
    else if (value !== null) next.set(key, value);
  }
  if (String(next) === String(address)) return;
  address = next;
  try {
    history[replace ? "replaceState" : "pushState"](null, "", `#${next}`);
  } catch {
    // A sandboxed frame, as in a notebook, has no history. The page works without it.
  }
  render();
}

// The pairs whose keys start with a prefix, without it.
function entriesUnder(prefix) {
  return [...address]
    .filter(([key]) => key.startsWith(prefix))
    .map(([key, value]) => [key.slice(prefix.length), value]);
}

function patchRemoving(...prefixes) {
  const keys = [...address.keys()].filter((key) => prefixes.some((prefix) => key.startsWith(prefix)));
  return Object.fromEntries(keys.map((key) => [key, null]));
}

function currentView() {
  return ["plot", "quality"].includes(address.get("view")) ? address.get("view") : "rows";
}

// The name of the row that is asked for: null for a new row, and undefined if there is none.
function nameInAddress() {
  if (address.has("id")) return address.get("id");
  if (!address.get("row")) return undefined;
  return address.get("row") === "new" ? null : Math.trunc(Number(address.get("row"))) || 0;
}

function patchNaming(name) {
  return typeof name === "string" ? { id: name, row: null } : { id: null, row: name ?? "new" };
}

const currentChanges = () => new Map(entriesUnder(CHANGE));

function openRow(name, options) {
  go({ ...patchRemoving(CHANGE), ...patchNaming(name) }, options);
}

function rowLink(identity, text = titleOf(identity)) {
  const name = nameOf(identity);
  const href = `#${new URLSearchParams(typeof name === "string" ? { id: name } : { row: name })}`;
  return html("a", { href, onclick: onPlainClick(() => openRow(name)) }, text);
}
