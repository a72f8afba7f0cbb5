// What the user's actions do. The chosen row is kept in the address, so Back, Forward and bookmarks work.
const SAME_SPOT = 4; // pixels that a pointer may move, and still have clicked or clicked again
const box = byId("find");
let shown = null; // the number of the row whose verdict is shown
let pile = { spot: null, rows: [] }; // what the last click was on
let followed = null; // the link that led to the verdict
let drag = null;

const numberInAddress = () => Number(/^#row=(\d+)$/.exec(location.hash)?.[1]) || null;
const gap = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

function show(number) {
  const row = rowNumbered.get(number);
  shown = number;
  view.chosen = isPoint(row) ? row : null;
  if (!pile.rows.includes(row)) pile = { spot: null, rows: [] };
  if (view.chosen !== null && !inFrame(pixels(pointOf(row)))) look(pointOf(row));
  drawVote();
  showVerdict(number, pile.rows);
  showMatches("");
}

function choose(number) {
  show(number);
  // A bare # would scroll to the top.
  if (number !== numberInAddress()) location.hash = `row=${number ?? ""}`;
}

// Bring the plot and the verdict's heading into view, and the keyboard with them.
function reveal() {
  const heading = document.querySelector("#verdict h3");
  byId("controls").scrollIntoView({ block: "start" });
  heading.nextElementSibling.scrollIntoView({ block: "nearest" });
  heading.focus({ preventScroll: true });
}

const step = () => choose(data.rows[pile.rows[(pile.rows.indexOf(rowNumbered.get(shown)) + 1) % pile.rows.length]]);

function click(spot) {
  showTip([]); // it would cover the voters
  if (pile.spot && gap(spot, pile.spot) <= SAME_SPOT) return step();
  pile = { spot, rows: rowsAt(spot) };
  choose(data.rows[pile.rows[0]] ?? null);
}

// After the points have moved, the same spot holds other rows.
const moving = (action) => (event) => {
  pile.spot = null;
  showTip([]);
  action(event);
};

plot.onpointerdown = (event) => {
  drag = { start: pointer(event), last: pointer(event), moved: false };
  plot.setPointerCapture(event.pointerId);
};
plot.onpointermove = (event) => {
  const spot = pointer(event);
  if (!drag || !event.buttons) return showTip(rowsAt(spot));
  drag.moved ||= gap(spot, drag.start) > SAME_SPOT;
  if (!drag.moved) return;
  moving(() => look(shifted(drag.last[0] - spot[0], drag.last[1] - spot[1])))();
  drag.last = spot;
};
plot.onpointerup = (event) => {
  if (drag && !drag.moved && !event.button) click(pointer(event));
  drag = null;
};
plot.onpointerleave = () => showTip([]);
// A pinch on a trackpad arrives as Ctrl and the wheel. The wheel alone still scrolls the page.
plot.onwheel = moving((event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomAt(pointer(event), 2 ** Math.min(Math.max(-event.deltaY / 50, -0.5), 0.5));
});

const resetView = moving(() => look([0.5, 0.5], 1));
byId("zoom-in").onclick = moving(() => zoomBy(2));
byId("zoom-out").onclick = moving(() => zoomBy(0.5));
byId("zoom-reset").onclick = resetView;
["across", "up"].forEach((id, axis) => {
  byId(id).append(...axisColumns.map(({ name }, at) => html("option", { value: at }, name)));
  byId(id).value = axis;
  byId(id).onchange = resetView;
});

byId("legend").onchange = moving(({ target }) => {
  const switches = [...byId("legend").querySelectorAll("input:not(#all)")];
  if (target.id === "all") switches.forEach((each) => (each.checked = target.checked));
  switches.forEach((each, code) => hiddenSeries[each.checked ? "delete" : "add"](code));
  byId("all").checked = !hiddenSeries.size;
  draw();
});

box.oninput = () => showMatches(box.value);
box.onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  const [best] = search(box.value);
  if (best === undefined) return showMatches(box.value);
  choose(best);
  reveal();
};

document.onkeydown = ({ key }) => {
  if (key !== "Escape") return;
  if (byId("verdict").contains(document.activeElement)) box.focus({ preventScroll: true });
  box.value = "";
  showTip([]);
  choose(null);
};

document.onclick = (event) => {
  const link = event.target.closest("a[data-row]");
  if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    followed = { link, from: shown };
    choose(Number(link.dataset.row));
    reveal();
  } else if (event.target.id === "next") {
    step();
    byId("next").focus({ preventScroll: true });
  } else if (event.target.id === "more") {
    showVerdict(shown, pile.rows, true);
    document.querySelectorAll("#verdict tbody a")[data.votersAtFirst].focus({ preventScroll: true });
  }
};

window.onhashchange = () => {
  if (numberInAddress() === shown) return;
  show(numberInAddress());
  if (followed?.from === shown) followed.link.focus();
};

for (const table of document.querySelectorAll("#suspects table")) {
  if (table.querySelector("th").textContent !== "row") continue;
  for (const number of table.querySelectorAll("td:first-child")) number.replaceChildren(rowLink(rowNumbered.get(Number(number.textContent))));
}

let pageWidth = plot.getBoundingClientRect().width;
// The verdict's tables are split to suit the width.
new ResizeObserver(() => {
  if (pageWidth === (pageWidth = plot.getBoundingClientRect().width)) return;
  moving(draw)();
  showVerdict(shown, pile.rows);
}).observe(plot);
draw();
show(numberInAddress());
if (shown !== null) reveal();
