// Making elements. Users' text enters the page only as text nodes and attribute values.
const byId = (id) => document.getElementById(id);
const grouped = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

// Whether the list and the answer stand side by side, as in layout.css. Narrow paper must not close the open row.
const wideScreen = matchMedia("(min-width: 60rem), print");

// An attribute or a child that is null, undefined or false is left out, and "onclick" and its like take a function.
function fill(node, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (isPresent(value)) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter(isPresent));
  return node;
}

function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}

const classNames = (...names) => names.filter(Boolean).join(" ");

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS(byId("drawing").namespaceURI, tag), attributes, children);
}

function setChildren(node, ...children) {
  node.replaceChildren();
  fill(node, {}, children);
}

// A link's click handler. With a modifier key, the browser opens the link in its own way.
function onPlainClick(action) {
  return (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    action();
  };
}

// Returns a function that calls `action` only if `describe` gives something else than it did the last time.
function whenChanged(describe, action) {
  let last;
  return () => {
    const current = JSON.stringify(describe());
    if (current === last) return;
    last = current;
    action();
  };
}
