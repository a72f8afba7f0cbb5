// The words and tables under the plot.
const LONG_CELL = 24; // characters from which a cell wraps

// `pile` holds the rows at the spot that was clicked.
function showVerdict(number, pile, all = false) {
  const row = rowNumbered.get(number);
  const heading = (text) => html("h3", { tabindex: -1 }, text);
  const panel = byId("verdict");
  if (number === null) return panel.replaceChildren();
  panel.replaceChildren(
    heading(row === undefined ? `Row ${number} is not in this page` : `${rowName(row)} ${data.label.verb} ${cell(data.label, row)}`),
    pile.length > 1 ? paragraph(`${pile.indexOf(row) + 1} of ${grouped(pile.length)} rows at this spot. `, html("button", { id: "next" }, "Next")) : "",
  );
  if (!isPoint(row)) {
    const sampled = row !== undefined || (data.sampled && number >= 1 && number <= data.lastRow);
    const advice = ["It is outside the sample. To see its voters, run ", html("code", {}, `nearkin explain SOURCE --row ${number}`), " with the source and options of this report."];
    return panel.append(sampled ? paragraph(...advice) : paragraph("No row that the model learned from has this number."));
  }
  const { outcome, remarks, count, voters } = data.verdicts[row];
  const listed = all ? voters : voters.slice(0, data.votersAtFirst);
  panel.append(paragraph("The other rows say ", html("strong", {}, outcome[0])), ...outcome.slice(1).map((text) => paragraph(text)), ...remarks.map((text) => paragraph(text)));
  if (listed.length) appendTables(panel, voterColumns(row, listed));
  if (listed.length === count) return;
  const more = listed.length < voters.length ? html("button", { id: "more" }, `Show ${voters.length}`) : "";
  panel.append(paragraph(`Of ${grouped(count)} voters, these ${listed.length} have the largest votes. `, more));
}

// Each column is a header, then the subject's cell, then the voters'.
function voterColumns(row, voters) {
  const column = (name, content) => [name, ...[row, ...voters].map(content)];
  return [
    column("row", (each) => (each === row ? data.rows[row] : rowLink(each))),
    ...(data.ids ? [column("id", (each) => data.ids[each])] : []),
    column(data.label.name, labelOf),
    ...data.verdicts[row].figures.map(([name, texts]) => [name, "", ...texts.split(" ").slice(0, voters.length)]),
    ...listedColumns.map((each) => column(each.name, (voter) => cell(each, voter))),
  ];
}

// Columns that the page is too narrow for follow underneath, beside the row numbers again.
function appendTables(panel, [numbers, ...rest]) {
  const content = (item) => item.cloneNode?.(true) ?? item;
  const table = (columns) => {
    // A name such as bill_length_mm may break after each underscore.
    const header = columns.map(([name]) => html("th", {}, ...name.split(/(?<=_)/).flatMap((part) => [part, html("wbr", {})])));
    const lines = numbers.slice(1).map((_, at) => {
      const cells = columns.map((column) => column[at + 1]).map((item) => html("td", item.length > LONG_CELL ? { class: "long" } : {}, content(item)));
      return html("tr", at ? {} : { class: "subject" }, ...cells);
    });
    return html("table", {}, html("thead", {}, html("tr", {}, ...header)), html("tbody", {}, ...lines));
  };
  while (rest.length) {
    const trial = panel.appendChild(table([numbers, ...rest]));
    const edge = panel.getBoundingClientRect().right + 0.5;
    const fitting = [...trial.rows[0].cells].filter((header) => header.getBoundingClientRect().right <= edge).length;
    trial.replaceWith(table([numbers, ...rest.splice(0, Math.max(1, fitting - 1))]));
  }
}
