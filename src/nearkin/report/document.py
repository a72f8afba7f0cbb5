"""Gather the rows, their answers and the scores, and fill in the template."""

from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nearkin import __version__
from nearkin.display.messages import counted, errors_for_caller
from nearkin.display.pages import percent, percent_or_dash, printable
from nearkin.model import ClassAudit, ClassEvaluation, Model, Question, changeable
from nearkin.plot.scores import ConfusionTable
from nearkin.report.answers import AnswerWriter
from nearkin.report.conclusion import conclusion_of, for_reader
from nearkin.report.listing import MOST_COLUMNS, Listing
from nearkin.report.packing import as_json, embedded
from nearkin.report.quality import column_uses, figures_of
from nearkin.report.rows import Rows
from nearkin.report.topic import Topic
from nearkin.runtime.arrays import Ints
from nearkin.runtime.threads import limit_threads
from nearkin.tables import ReadOptions, read_labeled
from nearkin.tables.table import Columns

# Rows in a file, each with its reasons, and their cells. Then it takes a few megabytes, and can be sent by mail.
_FILE_ROWS, _FILE_CELLS = 12_000, 1_200_000
# Cells in the list of a live page, which a browser still opens and sorts in seconds.
_LIVE_CELLS = 10_000_000
# What-ifs cost more than all the rest, and more for each column. A file has them for so many rows times columns.
_WHAT_IF_CELLS = 10_000

_TEMPLATES = Path(__file__).parent / "templates"


def render(
    model: Model,
    test: Any = None,
    *,
    table: Any = None,
    toward: Any = None,
    change: Columns = None,
    **reading: Unpack[ReadOptions],
) -> str:
    """Make the report: one web page, which needs no other file.

    Parameters
    ----------
    model : Model
    test : table, optional
        A labeled one to score on, as for `Model.evaluate`.
    table : table, optional
        The one that the model was fitted on. Its rows with no label are then listed and answered too.
    toward : class, optional
        The class whose chance the page leads with. By default, a rare one of two.
    change : column or list of columns, optional
        Those that a what-if may change. Every row then has its what-ifs, and otherwise only some hundreds.
    **reading
        How to read the file of `table`, as for `fit`.

    Returns
    -------
    str

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/homes.csv", target="price", id="listing")
    >>> "H1005" in render(model, table="examples/homes.csv")
    True
    """
    with limit_threads(model.threads), errors_for_caller():
        if unknown := reading.keys() - ReadOptions.__annotations__.keys():
            raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
        if table is not None:
            table = read_labeled(table, model.state.plan.label, **reading)
        return Document(model, test, table, toward, change, is_live=False).html()


class Document:
    """A live one holds no answers but those in its list, and asks a server for the rest."""

    def __init__(self, model: Model, test: Any, table: Any, toward: Any, change: Columns, *, is_live: bool) -> None:
        self.model, self.is_live = model, is_live
        state = model.state
        question = Question.of(state, toward=toward, change=change)
        self.rows = Rows(state, table)
        self.evaluation = model.evaluate(test, toward=toward)
        self.audit = model.audit()
        self.topic = Topic.of(state, question, self.evaluation)
        self._suspects = state.positions(self.audit.listed["row"])

        most_rows = _FILE_ROWS
        if is_live:
            most_rows = max(most_rows, _LIVE_CELLS // min(len(state.plan.own_names), MOST_COLUMNS))
        held = self.rows.held(most_rows, self._suspects)
        most_columns = MOST_COLUMNS if is_live else min(MOST_COLUMNS, _FILE_CELLS // len(held))
        self.listing = Listing(self.topic, self.rows, held, self.evaluation.column_effects, most_columns)
        self.writer = AnswerWriter(self.listing, self._suspects)

    @cached_property
    def fingerprint(self) -> str:
        """Differs between pages whose rows or answers differ."""
        return sha256((self._data + repr(self.topic.question)).encode()).hexdigest()

    def html(self) -> str:
        state, evaluation = self.topic.state, self.evaluation
        blocks = [embedded("data", self._data)]
        if not self.is_live:
            blocks.append(embedded("answers", self._answers()))
        template = _environment().get_template("page.html")
        return template.render(
            topic=self.topic,
            state=state,
            title=self._title(),
            is_live=self.is_live,
            fingerprint=self.fingerprint,
            rows=self.rows,
            listing=self.listing,
            evaluation=evaluation,
            conclusion=conclusion_of(self.topic, evaluation),
            cautions=for_reader(evaluation.notes),
            reading_notes=for_reader(state.stored_notes),
            confusion=ConfusionTable.of(evaluation) if isinstance(evaluation, ClassEvaluation) else None,
            suspect_count=len(self._suspects),
            conflict_count=len(self.audit.conflicting) if isinstance(self.audit, ClassAudit) else 0,
            figures=figures_of(self.model, evaluation),
            column_uses=column_uses(state),
            blocks=blocks,
            version=__version__,
        )

    def _title(self) -> str:
        what = f"{self.topic.name} {'estimates' if self.topic.is_number else 'predictions'}"
        source, dot, _ = Path(self.topic.state.table.name).name.partition(".")
        title = (
            f"{source.replace('_', ' ')}: {what}" if dot and source else what
        )  # a table in memory has no name of its own
        return printable(title[0].upper() + title[1:])

    @cached_property
    def _data(self) -> str:
        state, held = self.topic.state, self.listing.held
        data = {
            "isLive": self.is_live,
            "isNumber": self.topic.is_number,
            "isWhole": len(held) == len(self.rows),
            # A training row's embedding is not kept as it was written, so such a row cannot be read again.
            "canChange": self.is_live and all(column.kind != "embedding" for column in state.plan.columns),
            "hasFewWhatIfs": not self.is_live and len(self._with_what_ifs) < len(held),
            "suspects": np.flatnonzero(np.isin(held, self._suspects)).tolist(),
        }
        return as_json(data | self.listing.as_data())

    @cached_property
    def _with_what_ifs(self) -> Ints:
        """The rows that a reader is likeliest to open: some with no label, and those at the top of the list."""
        held, question = self.listing.held, self.topic.question
        if question.change is not None or not changeable(self.topic.state):
            return held
        ranked = held[self.listing.first_order()]
        most = _WHAT_IF_CELLS // len(self.listing.parts)
        unlabeled = ranked[ranked >= self.rows.labeled_count][: most // 2]
        return np.concatenate([unlabeled, ranked[~np.isin(ranked, unlabeled)]])[:most]

    def _answers(self) -> str:
        """A list with an answer for each listed row."""
        held, question = self.listing.held, self.topic.question
        others = np.setdiff1d(held, self._with_what_ifs)
        written = {}
        for indices, asked in ((self._with_what_ifs, question), (others, replace(question, change=()))):
            for index, explanation in self.rows.explained(indices, asked):
                written[index] = as_json(self.writer.write(explanation, index))
        return f"[{','.join(written[index] for index in held.tolist())}]"


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("nearkin.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "text": printable,
        "counted": counted,
        "grouped": "{:,}".format,
        "percent": percent,
        "exact_percent": percent_or_dash,
    }
    environment.globals["verbatim"] = lambda name: Markup((_TEMPLATES / name).read_text(encoding="utf-8"))
    return environment
