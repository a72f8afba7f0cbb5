// What the user's actions do. The chosen row is kept in the address, so Back, Forward and bookmarks work.
const SAME_SPOT = 4; // pixels that a pointer may move, and still have clicked or clicked again
const box = byId("find");
let shown = null; // the number of the row whose verdict is shown
let pile = { spot: null, rows: [] }; // what the last click was on
let followed = null; // the link that led to the verdict
let drag = null;
let subject = null; // as in verdict.js
let verdict = null;
let latestQuestion = 0;
const fingers = new Map(); // where each pointer that is down was last

const numberInAddress = () => Number(/^#row=(\d+)$/.exec(location.hash)?.[1]) || null;
const gap = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

// Fetches or looks up the subject's verdict, and shows it.
async function answer() {
  const thisQuestion = ++latestQuestion;
  const row = rowNumbered.get(subject.number);
  let found = data.verdicts[row];
  if (data.live) {
    const reply = await ask("row", subject).catch((error) => ({ error }));
    if (thisQuestion !== latestQuestion) return;
    if (reply.error) return byId("answer").replaceChildren(html("p", { class: "error", role: "alert" }, reply.error.message));
    found = { ...reply.verdict, voters: reply.verdict.voters.map((number) => rowNumbered.get(number)) };
    if (row === undefined && subject.number !== null) showSubject(subject, pile.rows);
  }
  verdict = found;
  view.chosen = Object.keys(subject.changed).length ? null : (rowNumbered.get(subject.number) ?? null);
  view.voters = verdict?.voters ?? [];
  if (view.chosen !== null && !inFrame(pixels(pointOf(view.chosen)))) look(pointOf(view.chosen));
  drawVote();
  if (verdict) showVerdict(subject, verdict);
  else showAnswerOnly(subject.number);
}

function show(number, isNew = false) {
  shown = number;
  subject = { number, changed: {} };
  if (!pile.rows.includes(rowNumbered.get(number))) pile = { spot: null, rows: [] };
  Object.assign(view, { chosen: null, voters: [] });
  latestQuestion++;
  drawVote();
  showMatches("");
  if (number === null && !isNew) return byId("verdict").replaceChildren();
  showSubject(subject, pile.rows);
  byId("verdict").scrollTop = 0;
  if (!isNew) return answer();
}

function choose(number) {
  const done = show(number);
  // A bare # would scroll to the top.
  if (number !== numberInAddress()) location.hash = `row=${number ?? ""}`;
  return done;
}

// Bring the plot and the verdict's heading into view, and the keyboard with them.
function reveal() {
  const heading = document.querySelector("#verdict h3");
  byId("controls").scrollIntoView({ block: "start" });
  byId("answer").firstElementChild?.scrollIntoView({ block: "nearest" });
  heading.scrollIntoView({ block: "nearest" });
  heading.focus({ preventScroll: true });
}

const step = () => choose(data.rows[pile.rows[(pile.rows.indexOf(rowNumbered.get(shown)) + 1) % pile.rows.length]]);

async function click(spot) {
  showTip([]); // it would cover the voters
  if (pile.spot && gap(spot, pile.spot) <= SAME_SPOT) return step();
  pile = { spot, rows: rowsAt(spot) };
  await choose(data.rows[pile.rows[0]] ?? null);
  // On a narrow screen the panel is below the plot.
  byId("answer")?.firstElementChild?.scrollIntoView({ block: "nearest" });
}

// After the points have moved, the same spot holds other rows.
const moving = (action) => (event) => {
  pile.spot = null;
  showTip([]);
  action(event);
};

plot.onpointerdown = (event) => {
  fingers.set(event.pointerId, pointer(event));
  drag = { start: pointer(event), last: pointer(event), moved: fingers.size > 1 };
  plot.setPointerCapture(event.pointerId);
};
plot.onpointermove = (event) => {
  const spot = pointer(event);
  if (!drag || !event.buttons) return showTip(rowsAt(spot));
  if (fingers.size === 2) return moving(pinch)(event);
  drag.moved ||= gap(spot, drag.start) > SAME_SPOT;
  if (!drag.moved) return;
  moving(() => look(shifted(drag.last[0] - spot[0], drag.last[1] - spot[1])))();
  drag.last = spot;
};
function pinch(event) {
  const before = gap(...fingers.values());
  fingers.set(event.pointerId, pointer(event));
  const [a, b] = fingers.values();
  zoomAt([(a[0] + b[0]) / 2, (a[1] + b[1]) / 2], gap(a, b) / before || 1);
}
plot.onpointerup = plot.onpointercancel = (event) => {
  if (event.type === "pointerup" && drag && !drag.moved && !event.button) click(pointer(event));
  fingers.delete(event.pointerId);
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
box.onkeydown = async (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  const [best] = await showMatches(box.value);
  if (best === undefined) return;
  await choose(best);
  reveal();
};
box.parentNode.onkeydown = (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [box, ...byId("matches").querySelectorAll("a, button")];
  if (!step) return;
  event.preventDefault();
  stops.at((stops.indexOf(document.activeElement) + step) % stops.length).focus();
};

byId("verdict").oninput = ({ target }) => {
  subject.changed[target.name] = target.value;
  answer();
};

document.onkeydown = ({ key }) => {
  if (key !== "Escape") return;
  if (byId("verdict").contains(document.activeElement)) box.focus({ preventScroll: true });
  box.value = "";
  showTip([]);
  choose(null);
};

document.onclick = async (event) => {
  const link = event.target.closest("a[data-row]");
  if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    followed = { link, from: shown };
    await choose(Number(link.dataset.row));
    reveal();
  } else if (event.target.id === "next") {
    step();
    byId("next").focus({ preventScroll: true });
  } else if (event.target.id === "more") {
    showVerdict(subject, verdict, true);
    document.querySelectorAll("#verdict tbody a")[data.votersAtFirst].focus({ preventScroll: true });
  } else if (event.target.id === "more-matches") {
    const listed = byId("matches").querySelectorAll("a").length;
    await showMatches(box.value, Number(event.target.dataset.wanted));
    byId("matches").querySelectorAll("a")[listed]?.focus();
  } else if (event.target.id === "new-row") {
    choose(null);
    show(null, true);
    byId("cells").querySelector("input").focus();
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
new ResizeObserver(() => {
  if (pageWidth === (pageWidth = plot.getBoundingClientRect().width)) return;
  moving(draw)();
}).observe(plot);
draw();
await show(numberInAddress());
if (shown !== null) reveal();
