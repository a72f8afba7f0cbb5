"""Work out all that explains a batch of rows, and put each row's part in the user's terms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.data import Classes
from nearkin.encode import Features
from nearkin.model.explanation.evidence import Comparer, Evidence
from nearkin.model.explanation.record import GUIDE, ClassExplanation, Explanation, NumberExplanation, Voter
from nearkin.model.explanation.view import View
from nearkin.model.explanation.voters import as_voters, cells_of
from nearkin.model.explanation.wording import view_of
from nearkin.model.predictor import Answers, Explained
from nearkin.model.question import Question
from nearkin.model.reasons import Change, Effects, Reason, effects_of, reasons_of, what_ifs
from nearkin.model.reasons.columns import owners_of, table_columns
from nearkin.model.reasons.effects import attribution_of, spoken_of
from nearkin.model.reasons.what_if import changeable
from nearkin.model.state import State
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.process import collection_paused
from nearkin.runtime.threads import spans
from nearkin.tables import Table

CASES_SHOWN = 5
# Rows that are explained at a time, which bounds the memory that their voters take.
_BATCH_ROWS = 1000
# Each time needs a search of its own. So in bulk, as in a report, rows are explained from before one of this many.
_MOST_TIMES = 50
# Where every voter is of one class, the closest row of another is sought among so many, and then so many.
_RIVAL_SEARCHES = (64, 2000)
# The heaviest voters whose adjustments are traced to the columns. A column needs this share of the largest part.
_TRACED_VOTERS, _TRACED_SHARE, _TRACED_COLUMNS = 10, 0.3, 3
# An unknown cell is worth knowing if its effect varies by this much: in probability, or as a share of the range.
_WORTH_KNOWING = 0.02
_BLANK = "the row has no value to compare"


def explain_new(state: State, table: Table, question: Question) -> list[Explanation]:
    features = Features.read(state.plan, table)
    with state.locating_faults(table, features):
        return list(_explain(state, table, features, question))


def explain_training_rows(state: State, positions: Ints, question: Question) -> list[Explanation]:
    """Explain training rows, each left out of its own vote."""
    table, features = state.table.take(positions), state.data.features.take(positions)
    exclusions = _Exclusions(positions, _times_of(state, positions), is_unchanged=True)
    return list(_explain(state, table, features, question, exclusions))


def explain_in_bulk(state: State, positions: Ints, question: Question) -> Iterator[tuple[int, Explanation]]:
    """Many training rows' positions and explanations, in any order, with only a batch in memory at a time.

    Each lists just the voters that its view shows.
    """
    if state.data.times is not None:  # so that a batch has few times
        positions = positions[np.argsort(state.data.times[positions], kind="stable")]
    table, features = state.table.take(positions), state.data.features.take(positions)
    exclusions = _Exclusions(positions, _times_in_bulk(state, positions), is_unchanged=True)
    return zip(positions.tolist(), _explain(state, table, features, question, exclusions, CASES_SHOWN), strict=True)


def answer_in_bulk(state: State, positions: Ints) -> Answers:
    """The answers that `explain_in_bulk` explains, with their probabilities."""
    return state.predictor.answer(positions, probabilities=True, before=_times_in_bulk(state, positions))


def explain_changed(state: State, positions: Ints, typed: Table, question: Question) -> list[Explanation]:
    """Training rows, left out of their votes, with the `typed` cells in place of their own."""
    explanations: list[Explanation] = []
    for position in positions[:, None]:
        table = state.plan.with_cells(state.table.take(position), typed)
        features = Features.read(state.plan, table)
        with state.locating_faults(table, features):
            explanations += _explain(
                state, table, features, question, _Exclusions(position, _times_of(state, position))
            )
    return explanations


def _times_of(state: State, positions: Ints) -> Floats | None:
    return None if state.data.times is None else np.nan_to_num(state.data.times[positions], nan=np.inf)


def _times_in_bulk(state: State, positions: Ints) -> Floats | None:
    """Each row's time, rounded down to one of a few. Those are the same whichever rows are asked about."""
    everyone = _times_of(state, np.arange(len(state.data)))
    if everyone is None:
        return None
    starts = np.unique(everyone)
    starts = starts[:: 1 + (len(starts) - 1) // _MOST_TIMES]
    return starts[np.searchsorted(starts, everyone[positions], "right") - 1]


@dataclass(frozen=True)
class _Exclusions:
    """For each subject, as `Predictor` takes them."""

    without: Ints | None = None
    before: Floats | None = None
    is_unchanged: bool = False

    def take(self, rows: Ints) -> "_Exclusions":
        without, before = (None if part is None else part[rows] for part in (self.without, self.before))
        return _Exclusions(without, before, self.is_unchanged)  # type: ignore[arg-type]

    @property
    def keywords(self) -> dict[str, Any]:
        return {"without": self.without, "before": self.before}


def _explain(
    state: State,
    table: Table,
    features: Features,
    question: Question,
    exclusions: _Exclusions | None = None,
    most: int | None = None,
) -> Iterator[Explanation]:
    exclusions, comparer = exclusions or _Exclusions(), Comparer(state)
    for span in spans(len(features), _BATCH_ROWS):
        rows, explanations = np.arange(span.start, span.stop), list[Explanation]()
        with collection_paused():
            cells = cells_of(state, table.take(rows), features.take(rows))
            is_asked = exclusions.is_unchanged | ~state.nothing_to_compare(features.take(rows))
            asked = rows[is_asked]
            own_cells = [own for own, kept in zip(cells, is_asked, strict=True) if kept]
            answered = iter(_Batch(comparer, features.take(asked), own_cells, question, exclusions.take(asked), most))
            for row, own, kept in zip(rows.tolist(), cells, is_asked, strict=True):
                explanations.append(next(answered) if kept else _unanswered(state, features.take([row]), own, _BLANK))  # type: ignore[arg-type]
        yield from explanations


def _about_subject(state: State, features: Features, cells: dict[str, Any]) -> dict[str, Any]:
    """The fields that need no vote. The view comes last, since it is made from the record."""
    names = state.plan.names
    unseen = dict.fromkeys(state.plan.companions.get(names[at], names[at]) for at in np.flatnonzero(features.unseen))
    fields = {"subject": cells, "_features": features, "unseen": tuple(unseen), "view": View(headline="")}
    fields |= {"label_column": state.plan.label, "reach": state.predictor.reach}
    if isinstance(target := state.data.target, Classes):
        rates = np.zeros(target.count) if state.settings.base_rates is None else state.settings.base_rates
        fields["base_rates"] = _by_class(state, rates)
        fields["class_weights"] = None if target.weights is None else _by_class(state, target.weights)
    return fields


def _by_class(state: State, values: Floats) -> dict[Any, float]:
    return dict(zip(state.class_list, values.tolist(), strict=True))


def _unanswered(state: State, features: Features, cells: dict[str, Any], reason: str) -> Explanation:
    """For a row that nothing votes on."""
    fields: dict[str, Any] = _about_subject(state, features, cells)
    fields |= dict.fromkeys(("reasons", "what_if", "unknown", "neighbors"), ())
    fields |= {"baseline": None, "voter_count": 0, "column_shares": {}, "far": False, "reason": reason}
    record: Explanation
    if state.classes is None:
        record = NumberExplanation(prediction=None, low=None, high=None, adjusted_for=(), **fields)
    else:
        fields |= {"toward": None, "vote_shares": {}, "likeness": 0.0, "base_weight": state.settings.base_weight}
        record = ClassExplanation(None, 0.0, dict.fromkeys(state.class_list, 0.0), False, **fields)
    return replace(record, view=view_of(record, None))


@dataclass(frozen=True, eq=False)
class _Batch:
    """Each property is worked out for all the subjects at once. Iterating gives their explanations."""

    comparer: Comparer
    features: Features
    cells: list[dict[str, Any]]
    question: Question
    exclusions: _Exclusions
    most: int | None

    def __iter__(self) -> Iterator[Explanation]:
        for row in range(len(self.features)):
            features, nearest = self.features.take(slice(row, row + 1)), self.explained.answers.nearest[row]
            if nearest == np.inf:
                yield _unanswered(self.state, features, self.cells[row], self.question.withheld(0, nearest) or "")
            else:
                record = self._record(row, _about_subject(self.state, features, self.cells[row]))
                yield replace(record, view=view_of(record, self._evidence(row, record)))

    @property
    def state(self) -> State:
        return self.comparer.state

    @cached_property
    def explained(self) -> Explained:
        exclusions, predictor = self.exclusions, self.state.predictor
        if exclusions.is_unchanged and exclusions.without is not None:
            return predictor.explain(exclusions.without, before=exclusions.before)
        return predictor.explain(self.features, **exclusions.keywords)

    @cached_property
    def outputs(self) -> Ints:
        return spoken_of(self.explained.answers, self.question.toward)[0]

    @cached_property
    def effects(self) -> Effects:
        outputs, answers = spoken_of(self.explained.answers, self.question.toward)
        return effects_of(self.state, self.features, outputs, answers, self.exclusions.without)

    @cached_property
    def reasons(self) -> list[tuple[Reason, ...]]:
        return reasons_of(self.state, self.features, self.cells, self.outputs, self.effects)

    @cached_property
    def is_varied(self) -> bool:
        return bool(changeable(self.state) if self.question.change is None else self.question.change)

    @cached_property
    def changes(self) -> list[tuple[Change, ...]]:
        if not self.is_varied:
            return [()] * len(self.features)
        toward, change, answers = self.question.toward, self.question.change, self.explained.answers
        return what_ifs(self.state, self.features, answers, toward=toward, change=change, **self.exclusions.keywords)

    @cached_property
    def shares(self) -> Floats:
        """Each voter's."""
        voters = self.explained.voters
        return voters.weights / voters.totals[voters.queries]

    @cached_property
    def neighbors(self) -> list[tuple[Voter, ...]]:
        voters = self.explained.voters
        ranks = np.arange(len(voters.rows)) - voters.starts[voters.queries]
        listed = self._listed(np.flatnonzero(ranks < (self.most or len(ranks))))
        return [tuple(listed.get(row, ())) for row in range(len(self.features))]

    @cached_property
    def rivals(self) -> dict[int, tuple[Voter, int]]:
        """For a subject of classes, the closest row that does not have its answer's, and that row's position."""
        if self.state.classes is None:
            return {}
        voters, labels, chosen = self.explained.voters, self.state.data.target.values, self.explained.answers.prediction
        others = np.flatnonzero(labels[voters.rows] != chosen[voters.queries])
        firsts = others[np.unique(voters.queries[others], return_index=True)[1]]
        listed = self._listed(firsts)
        found = {
            row: (listed[row][0], position) for row, position in zip(listed, voters.rows[firsts].tolist(), strict=True)
        }
        for count in _RIVAL_SEARCHES:
            rows = np.array([row for row in range(len(self.features)) if row not in found], np.intp)
            found |= self._rivals_without_a_vote(rows, count) if len(rows) else {}
        return found

    @cached_property
    def is_adjusted(self) -> Flags:
        voters, adjusted = self.explained.voters, self.explained.adjusted
        moved = (
            np.zeros(len(voters.rows)) if adjusted is None else adjusted != self.state.data.target.values[voters.rows]
        )
        return np.bincount(voters.queries, moved, len(self.features)) > 0

    @cached_property
    def adjusted_for(self) -> list[tuple[str, ...]]:
        """The columns whose effects differ most between a subject and its heaviest voters."""
        voters, attribution, names = self.explained.voters, attribution_of(self.state), list(self.comparer.columns)
        order = np.lexsort([-self.shares, voters.queries])
        heaviest = order[np.arange(len(order)) - voters.starts[voters.queries] < _TRACED_VOTERS]
        positions, which = np.unique(voters.rows[heaviest], return_inverse=True)
        subjects = self.state.predictor.projected(self.features, self.exclusions.without)
        own, theirs = (
            attribution.shapley_values(rows, np.zeros(len(rows), np.intp))
            for rows in (subjects, self.state.data.features.take(positions))
        )
        parts = np.zeros(own.shape)
        np.add.at(parts, voters.queries[heaviest], np.abs(own[voters.queries[heaviest]] - theirs[which]))
        parts[self.effects.unknown | ~self.is_adjusted[:, None]] = 0
        largest = np.argsort(-parts, axis=1, kind="stable")[:, :_TRACED_COLUMNS]
        return [
            tuple(names[at] for at in columns if part[at] > _TRACED_SHARE * part.max())
            for part, columns in zip(parts, largest.tolist(), strict=True)
        ]

    def _listed(self, picks: Ints) -> dict[int, list[Voter]]:
        """Some of the voters, by subject."""
        voters, adjusted = self.explained.voters, self.explained.adjusted
        figures = voters.distances[picks], voters.weights[picks], self.shares[picks]
        asked, listed = voters.queries[picks], dict[int, list[Voter]]()
        made = as_voters(
            self.state, self.features, asked, voters.rows[picks], figures, None if adjusted is None else adjusted[picks]
        )
        for row, voter in zip(asked.tolist(), made, strict=True):
            listed.setdefault(row, []).append(voter)
        return listed

    def _rivals_without_a_vote(self, rows: Ints, count: int) -> dict[int, tuple[Voter, int]]:
        predictor, chosen = self.state.predictor, self.explained.answers.prediction[rows, None]
        count = min(count, len(predictor.data))
        distances, near = predictor.neighbors(self.features.take(rows), count, **self.exclusions.take(rows).keywords)
        is_rival = (predictor.data.target.values[near] != chosen) & (distances < np.inf)
        found = np.flatnonzero(is_rival.any(axis=1))
        slots, no_vote = is_rival[found].argmax(axis=1), np.zeros(len(found))
        positions = near[found, slots]
        made = as_voters(
            self.state, self.features, rows[found], positions, (distances[found, slots], no_vote, no_vote), None
        )
        return dict(zip(rows[found].tolist(), zip(made, positions.tolist(), strict=True), strict=True))

    def _record(self, row: int, fields: dict[str, Any]) -> Explanation:
        state, explained, answers = self.state, self.explained, self.explained.answers
        nearest, confidence = (
            float(answers.nearest[row]),
            1.0 if answers.confidence is None else float(answers.confidence[row]),
        )
        reason = self.question.withheld(confidence, nearest)
        names, unknown = list(self.comparer.columns), np.flatnonzero(self.effects.unknown[row])
        fields |= {
            "baseline": float(self.effects.baselines[row]),
            "reasons": self.reasons[row],
            "what_if": self.changes[row],
            "unknown": tuple(
                names[at] for at in unknown[np.argsort(-self.effects.doubts[row, unknown], kind="stable")]
            ),
            "neighbors": self.neighbors[row],
            "voter_count": int(explained.voters.counts[row]),
            "column_shares": self._column_shares(row),
            "far": nearest > state.predictor.reach,
            "reason": reason,
        }
        if answers.probabilities is None:
            fields |= {
                name: None if reason else float(getattr(answers, name)[row]) for name in ("prediction", "low", "high")
            }
            return NumberExplanation(adjusted_for=self.adjusted_for[row], **fields)
        tied, shares, base_weight, likeness = (
            getattr(explained, name)[row] for name in ("tied", "shares", "base_weights", "likeness")
        )
        voted = np.flatnonzero(shares)
        return ClassExplanation(
            label=None if reason else state.class_list[answers.prediction[row]],
            confidence=confidence,
            probabilities=_by_class(state, answers.probabilities[row]),
            tied=bool(tied),
            toward=state.class_list[self.outputs[row]],
            vote_shares={state.class_list[code]: float(shares[code]) for code in voted[np.argsort(-shares[voted])]},
            base_weight=float(base_weight),
            likeness=float(likeness),
            **fields,
        )

    def _column_shares(self, row: int) -> dict[str, float]:
        shares = dict(
            zip(
                self.comparer.columns,
                np.bincount(self._owners, self.explained.column_shares[row, :-1]).tolist(),
                strict=True,
            )
        )
        if self.state.settings.guide_coordinates:
            shares[GUIDE] = float(self.explained.column_shares[row, -1])
        return dict(sorted(shares.items(), key=lambda pair: -pair[1]))

    @cached_property
    def _owners(self) -> Ints:
        return owners_of(table_columns(self.state.plan))

    def _evidence(self, row: int, record: Explanation) -> Evidence:
        state, comparer, answers = self.state, self.comparer, self.explained.answers
        own = slice(*self.explained.voters.starts[row : row + 2])
        positions, subject = self.explained.voters.rows[own], self.features.values[row]
        ranked = [reason.column for reason in record.reasons]
        shown = list(zip(record.neighbors[:CASES_SHOWN], positions.tolist(), strict=False))
        if row in self.rivals and self.rivals[row][1] not in positions[: len(shown)]:
            shown.append(self.rivals[row])
        scale = 1.0 if answers.high is None or answers.low is None else answers.high[row] - answers.low[row]
        evidence = Evidence(
            comparables=tuple(comparer.differences(subject, ranked, *pair) for pair in shown),
            traits=comparer.traits(subject, self.cells[row], ranked, positions),
            only_column=ranked[0] if len(comparer.columns) == 1 and ranked else None,
            was_varied=self.is_varied,
            narrowing=record.unknown[0] if self.effects.doubts[row].max() > _WORTH_KNOWING * scale else None,
            likeliest=answers.prediction[row].item(),
        )
        targets = state.data.target.values[positions]
        if state.classes is None:
            return replace(evidence, own_mean=float(self.shares[own] @ targets) if self.is_adjusted[row] else None)
        supporters = int(np.count_nonzero(targets == answers.prediction[row]))
        return replace(evidence, likeliest=state.class_list[answers.prediction[row]], supporter_count=supporters)
