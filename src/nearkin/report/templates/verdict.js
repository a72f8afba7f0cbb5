// The panel beside the plot. A subject has a row's `number`, or null if it is new, and any `changed` cells.
const DIFFERENCES_SHOWN = 4;

const cellsOf = ({ number, changed }) => listedColumns.map((column) => changed[column.key] ?? (rowNumbered.has(number) ? cell(column, rowNumbered.get(number)) : ""));
const section = (title, open, ...children) => html("details", open ? { open: "" } : {}, html("summary", {}, title), ...children);

// The parts that stay while cells are typed. `pile` holds the rows at the spot that was clicked.
function showSubject(subject, pile) {
  const { number } = subject;
  const row = rowNumbered.get(number);
  const title = number === null ? "A new row" : row === undefined ? `Row ${number} is not in this page` : `${rowName(row)} ${data.label.verb} ${cell(data.label, row)}`;
  const field = (text, at) => {
    const { name, key } = listedColumns[at];
    return html("label", {}, html("span", {}, name), data.live ? html("input", { name: key, value: text, autocomplete: "off" }) : html("span", {}, text));
  };
  byId("verdict").replaceChildren(
    html("h3", { tabindex: -1 }, title),
    pile.length > 1 ? paragraph(`${pile.indexOf(row) + 1} of ${grouped(pile.length)} rows at this spot. `, html("button", { id: "next" }, "Next")) : "",
    html("div", { id: "answer" }),
    number !== null && row === undefined ? "" : section(data.live ? "Its cells, which you can change" : "Its cells", true, html("div", { id: "cells" }, ...cellsOf(subject).map(field))),
    html("div", { id: "cases" }),
  );
}

// For a row that the file has no verdict on.
function showAnswerOnly(number) {
  const answer = data.answers[rowNumbered.get(number) - data.pointCount];
  const exists = answer !== undefined || (data.sampled && number >= 1 && number <= data.lastRow);
  const advice = ["It is outside the sample. To see its voters, run ", html("code", {}, `nearkin explain SOURCE --row ${number}`), " or ", html("code", {}, "nearkin serve SOURCE"), "."];
  byId("answer").replaceChildren(
    answer === undefined ? "" : paragraph("The other rows say ", html("strong", {}, answer)),
    exists ? html("p", { class: "faint" }, ...advice) : paragraph("No row that the model learned from has this number."),
  );
}

function showVerdict(subject, verdict, all = false) {
  const { outcome, remarks, voters, why, vote, rest } = verdict;
  const listed = all ? voters : voters.slice(0, data.votersAtFirst);
  const list = (items) => html("ul", {}, ...items.map((item) => html("li", {}, ...item)));
  byId("answer").replaceChildren(
    paragraph(subject.number === null ? "" : "The other rows say ", html("strong", {}, outcome[0])),
    ...(why ? [html("h4", {}, why.heading), list(why.effects.map(([effect, text]) => [html("b", { class: effect[0] === "-" ? "down" : "up" }, effect), text]))] : []),
    ...(why?.changes.length ? [html("h4", {}, "What would change it"), list(why.changes.map((text) => [text]))] : []),
  );
  if (!voters.length) return byId("cases").replaceChildren();
  byId("cases").replaceChildren(
    html("h4", {}, "The closest rows"),
    paragraph(vote),
    voterTable(cellsOf(subject), listed, verdict.figures),
    paragraph(rest[Number(all)], " ", listed.length < voters.length ? html("button", { id: "more" }, `Show ${voters.length}`) : ""),
    ...[...outcome.slice(1), ...remarks].map((text) => html("p", { class: "faint" }, text)),
    why ? "" : html("p", { class: "faint" }, "This file has reasons for its first rows only. ", html("code", {}, "nearkin serve"), " gives them for every row."),
  );
}

// The style sheet sets each line out as a card.
function voterTable(own, voters, figures) {
  const differences = (voter) => {
    const parts = listedColumns.filter((column, at) => cell(column, voter) !== own[at]).map((column) => `${column.name} ${cell(column, voter) || "missing"}`);
    const more = parts.length > DIFFERENCES_SHOWN ? `, and ${parts.length - DIFFERENCES_SHOWN} more` : "";
    return (parts.slice(0, DIFFERENCES_SHOWN).join(", ") || "nothing") + more;
  };
  const columns = [
    ["row", (voter) => rowLink(voter)],
    ...(data.ids ? [["id", (voter) => data.ids[voter]]] : []),
    [data.label.name, labelOf],
    ...figures.map(([name, texts]) => [name, (_, at) => texts.split(" ")[at]]),
    ["differs in", differences],
  ];
  const card = (voter, at) => html("tr", {}, ...columns.map(([name, content]) => html("td", { "data-name": name }, content(voter, at))));
  return html("table", {}, html("tbody", {}, ...voters.map(card)));
}
