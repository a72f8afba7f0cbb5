// An answer, as answers.py worded it: the figure, its warnings, the reasons and the what-ifs.
// One with no `figure` has only `messages`, or an `excuse`.
const asPercent = (share) => `${100 * share}%`;

// Long class names get smaller type, and the same for every row, so that nothing jumps.
const longestAnswer = (labelColumn.options ?? []).reduce((most, name) => Math.max(most, name.length), 0);

function showAnswer(answer, isNew) {
  const caption = answer.after ? labelColumn.name : `${data.isNumber ? "Estimated" : "Predicted"} ${labelColumn.name}`;
  const isEmpty = isNew && answer.excuse && !answer.messages.length && !currentChanges().size;
  const figureClass = answer.figure === undefined ? "none" : !answer.after && longestAnswer > 16 && "long";
  setChildren(
    byId("answer"),
    html(
      "p",
      { class: "caption" },
      html("span", {}, caption),
      answer.moved &&
        html(
          "span",
          { id: "moved" },
          html("b", { class: directionOf(answer.moved) }, answer.moved),
          " from your change",
        ),
    ),
    html(
      "p",
      { class: "result" },
      html("strong", { id: "figure", class: figureClass }, answer.figure ?? (isEmpty ? "Not yet" : "No answer")),
      answer.after && html("span", {}, " ", answer.after),
    ),
    html(
      "p",
      { id: "certainty" },
      isEmpty ? "Fill in what you know. One box is enough to start." : (answer.certainty ?? answer.excuse),
    ),
    answer.messages.map(message),
  );
  showRecord(answer);
  showReasons(answer);
  showWhatIfs(answer);
  byId("arithmetic").hidden = !answer.arithmetic;
  setChildren(
    byId("arithmetic").lastChild,
    answer.arithmetic?.map((text) => html("p", {}, text)),
  );
}

const directionOf = (move) => (move.includes("-") ? "down" : "up");

function message({ text, isError, retry }) {
  const button = retry && html("button", { class: "link", onclick: retry }, "Try again");
  return html("p", { class: isError ? "message error" : "message" }, text, button && " ", button);
}

// The range or the chance as a picture, and what the table itself says.
function showRecord({ range, chance, recorded, figure }) {
  const gauge = html("div", { class: "gauge", "aria-hidden": "true" });
  const part = (name, from, to = from) =>
    html("span", { class: name, style: `left: ${asPercent(from)}; width: ${asPercent(to - from)}` });
  if (range) {
    const [low, estimate, high, own] = range;
    fill(gauge, {}, [part("range", low, high), part("estimate", estimate), own !== undefined && part("own", own)]);
  } else if (chance !== undefined) {
    gauge.append(part("chance", 0, chance));
  }
  let line = null;
  if (recorded === null) line = html("p", {}, `No ${labelColumn.name} is recorded for this row.`);
  if (recorded) {
    const key = range && html("span", { class: "own" });
    line = html(
      "p",
      {},
      key,
      `Recorded ${labelColumn.name}: `,
      html("b", { id: "recorded" }, shortened(recorded)),
      " ",
      html("small", {}, "(not used in the answer)"),
    );
  }
  setChildren(byId("record"), figure !== undefined && gauge, line);
}

// From an average row's figure, by a bar for each reason, to this row's.
function showReasons({ reasons, average, total, toward, unknown }) {
  if (!reasons) return setChildren(byId("why"));
  const lengths = reasons.map(([, , length]) => length);
  const zero = -Math.min(0, ...lengths);
  const whole = zero + Math.max(0, ...lengths) || 1;
  const reason = ([text, size, length]) => {
    const style = `margin-left: ${asPercent((zero + Math.min(length, 0)) / whole)}; width: ${asPercent(Math.abs(length) / whole)}`;
    const direction = directionOf(size);
    return html(
      "tr",
      { class: "reason" },
      html("th", { scope: "row" }, text),
      html("td", { class: "bars" }, html("span", { class: `bar ${direction}`, style })),
      html("td", { class: `figure ${direction}` }, size),
    );
  };
  const sum = (title, figure) =>
    html(
      "tr",
      { class: "sum" },
      html("th", { scope: "row", colspan: 2 }, title),
      html("td", { class: "figure" }, figure),
    );
  setChildren(
    byId("why"),
    html("h3", {}, "Why", toward !== undefined && html("small", {}, `chance of ${toward}, in points`)),
    html("table", {}, html("tbody", {}, sum("An average row", average), reasons.map(reason), sum("This row", total))),
    unknown && html("p", { class: "note" }, unknown),
  );
}

function showWhatIfs({ whatIf, figure }) {
  const section = byId("what-if");
  const title = html("h3", {}, "What would change it");
  const note = (text) => html("p", { class: "note" }, text);
  if (figure === undefined || (!whatIf && !data.hasFewWhatIfs)) return setChildren(section);
  if (!whatIf)
    return setChildren(
      section,
      note("This file has “What would change it” only for some rows, such as the first in its list."),
    );
  if (!whatIf.length) return setChildren(section, title, note("No change that similar rows show would do much."));
  const item = ({ cells, text, outcome }) => {
    const [chosen, linked] = text.split(/, (?=and with it )/);
    const words = html(
      "span",
      {},
      html("span", {}, chosen),
      html("b", {}, outcome),
      linked && html("small", {}, linked),
    );
    if (!data.canChange) return html("li", {}, html("div", {}, words));
    const apply = () => {
      changeCells(cells);
      byId("row-name").focus({ preventScroll: true }); // this button is about to go
    };
    return html("li", {}, html("button", { onclick: apply }, words, html("span", { class: "apply" }, "Apply")));
  };
  setChildren(section, title, html("ul", {}, whatIf.map(item)));
}
