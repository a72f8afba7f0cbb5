"""One verdict: the subject, a line to each of its voters, and the tally."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle

from nearkin.display.messages import counted
from nearkin.display.numbers import short_number
from nearkin.display.pages import percent
from nearkin.model import Explanation
from nearkin.plot.adapters import Case, Result
from nearkin.plot.canvas import LONGEST, shown
from nearkin.plot.data import drawable
from nearkin.plot.palette import INK, SUBJECT
from nearkin.plot.plane import FEW_POINTS, Plane
from nearkin.plot.series import draw_markers, marker_width
from nearkin.predict.verdict import Verdict
from nearkin.runtime.arrays import Floats

# Ties can give thousands a vote. Lines to more than this many would be one blot.
_MOST_LINES = 200
# The view closes in on voters that span less than this share of it.
_ZOOM_BELOW = 0.06
# Among more points than this the voters would be lost, so the others are faded.
_VEIL_FROM = 500
_CLASSES_TALLIED = 5


def locate(plane: Plane, case: Case) -> Floats:
    """Where the subject stands, and then each voter that gets a line."""
    subject, voters = np.zeros(2), case.result.neighbors
    # Where the target is an axis, the subject stands at its voters' mean, or in the class that leads.
    if plane.dataset.bands:
        target = np.average([voter.label for voter in voters], weights=[voter.weight for voter in voters])
    else:
        target = plane.dataset.classes.index(next(iter(_shares(case.result))))
    for at, (axis, column) in enumerate(zip(plane.axes, plane.columns, strict=True)):
        value = target if column is None else case.subject[column]
        [subject[at]] = axis.centers(drawable(np.array([value])))
    return np.vstack([subject, plane.points[case.voters[:_MOST_LINES]]])


def needs_zoom(plane: Plane, points: Floats) -> bool:
    spans = np.ptp(points, axis=0) / [np.ptp(axis.limits) for axis in plane.axes]
    return len(plane.points) > FEW_POINTS and bool(0 < spans.max() < _ZOOM_BELOW)


def draw_vote(ax: Axes, plane: Plane, case: Case, points: Floats) -> list[str]:
    """Draw the subject and its voters at the `points` that `locate` gave. Returns notes for the reader."""
    subject, voters = points[0], points[1:]
    votes = np.array([voter.weight for voter in case.result.neighbors[:_MOST_LINES]])
    widths = (0.4 + 0.8 * votes / votes.max()) * (1 if len(voters) <= FEW_POINTS else 0.6)
    if plane.in_view.sum() > _VEIL_FROM:
        ax.add_artist(Rectangle((0, 0), 1, 1, transform=ax.transAxes, facecolor=(1, 1, 1, 0.55), zorder=2.6))
    lines = LineCollection([[subject, voter] for voter in voters], colors=INK, linewidths=widths, zorder=3)
    ax.add_collection(lines, autolim=False)
    codes = plane.dataset.codes[case.voters[:_MOST_LINES]]
    width = max(7.5 if len(voters) <= FEW_POINTS else 6, marker_width(int(plane.in_view.sum())))
    for code in np.unique(codes):
        style = plane.styles[code]
        edge, face = (style.color, "white") if style.hollow else (INK, style.color)
        draw_markers(
            ax, voters[codes == code], style, width, edgecolors=edge, facecolors=face, linewidths=0.9, zorder=4
        )
    ax.plot(*subject, **SUBJECT, zorder=5)

    note = "Lines join the subject to its voters"
    if len(case.voters) > len(voters):
        note = f"Lines join the subject to the nearest {len(voters)} of its {len(case.voters):,} voters"
    if plane.dataset.column_count > 2:
        note += f", which are nearest in all {plane.dataset.column_count:,} columns, not just these two"
    return [f"{note}."]


def outcome(result: Result, label: str | None) -> list[str]:
    """The answer, and the tally."""
    if isinstance(result, Explanation):
        answer = shown(result.view.headline, 3 * LONGEST)
    elif isinstance(result, Verdict):
        answer = f"{shown(result.label)}, with {percent(result.confidence)} of the vote"
        if result.tied:
            answer += " (tied)"
    else:
        answer = f"{short_number(result.value)}, the weighted mean of its voters"
    if label is not None and not isinstance(result, Explanation):
        answer = f"{shown(label)}: {answer}"
    labels = [voter.label for voter in result.neighbors]
    if not isinstance(result, Verdict):
        low, high = short_number(min(labels)), short_number(max(labels))
        return [answer, f"{counted(len(labels), 'voter')}, from {low} to {high}"]
    voters = Counter(labels)
    shares = list(_shares(result).items())
    tally = [
        f"{counted(voters[name], 'voter')} for {shown(name)} ({percent(share)})"
        for name, share in shares[:_CLASSES_TALLIED]
    ]
    if len(shares) > len(tally):
        tally.append(f"and {len(shares) - len(tally):,} more")
    return [answer, ", ".join(tally)]


def _shares(result: Result) -> dict[Any, float]:
    """Each class's share of the vote, largest first. A table model's probabilities hold base rates too."""
    votes: dict[Any, float] = defaultdict(float)
    for voter in result.neighbors:
        votes[voter.label] += voter.weight
    total = sum(votes.values())
    return {name: vote / total for name, vote in sorted(votes.items(), key=lambda pair: -pair[1])}
