// Fitting the open row on one sheet. This is the room inside the margins of print.css, on both A4 and Letter.
const SHEET_WIDTH = "182mm";
const SHEET_HEIGHT = 940; // in pixels, with a little to spare

// A browser lays the page out for paper only when it is too late to measure. So the styles change places for a moment.
function printedHeight() {
  const rules = [...document.styleSheets[0].cssRules].filter((rule) => /^(screen|print)/.test(rule.media?.mediaText));
  const media = rules.map((rule) => rule.media.mediaText);
  const scrolled = [pane, byId("list-scroller"), document.scrollingElement].map((node) => [node, node.scrollTop]);
  rules.forEach((rule, at) => (rule.media.mediaText = media[at] === "print" ? "all" : "not all"));
  document.body.style.width = SHEET_WIDTH;
  const height = document.body.offsetHeight;
  document.body.style.width = "";
  rules.forEach((rule, at) => (rule.media.mediaText = media[at]));
  for (const [node, top] of scrolled) node.scrollTop = top;
  return height;
}

function fitToSheet() {
  const { style } = document.documentElement;
  style.removeProperty("--print-scale");
  if (detail.name !== undefined) style.setProperty("--print-scale", Math.min(SHEET_HEIGHT / printedHeight(), 1));
}

function setUpPrinting() {
  byId("print").onclick = () => print();
  addEventListener("beforeprint", fitToSheet);
}
