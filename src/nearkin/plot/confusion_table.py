"""The confusion matrix, shaded and cut to a size that can be read, for a figure or a web page."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from matplotlib.colors import LinearSegmentedColormap, to_hex

from nearkin.model.evaluation import ClassEvaluation
from nearkin.plot.palette import COLORS, INK
from nearkin.plot.text import shown

# More rows could not be read on one page.
_MOST_CLASSES = 30
_SHADES = LinearSegmentedColormap.from_list("shares", ["white", COLORS[0], "#003a5c"])


class ShadedCount(NamedTuple):
    rows: int
    fill: str
    ink: str


@dataclass(frozen=True)
class ConfusionTable:
    labels: list[str]
    predictions: list[str]
    cells: list[list[ShadedCount]]
    """By label, then prediction."""
    notes: list[str]

    @classmethod
    def of(cls, evaluation: ClassEvaluation) -> Self:
        kept, notes = _classes_to_show(evaluation)
        scores = [evaluation.classes[at] for at in kept]
        names, cut = [shown(score.label, 24) for score in scores], len(kept) < len(evaluation.classes)
        cells = []
        for score in scores:
            counts = [evaluation.confusions.get((score.label, guess.label), 0) for guess in scores]
            cells.append([_shaded(count, score.rows) for count in counts + [score.rows - sum(counts)] * cut])
        return cls(names, names + ["others"] * cut, cells, ["Darker cells hold more of their label's rows.", *notes])


def _shaded(count: int, total: int) -> ShadedCount:
    share = count / max(total, 1)
    # The power brings out the small shares, where the mistakes are.
    return ShadedCount(count, to_hex(_SHADES(share**0.7)), "white" if share > 0.27 else INK)


def _classes_to_show(evaluation: ClassEvaluation) -> tuple[list[int], list[str]]:
    scores = evaluation.classes
    if len(scores) <= _MOST_CLASSES:
        return list(range(len(scores))), []
    # One that is large and never mistaken would tell nothing.
    mistakes = dict.fromkeys((score.label for score in scores), 0)
    for (label, guess), count in evaluation.confusions.items():
        mistakes[label] += count * (label != guess)
        mistakes[guess] += count * (label != guess)
    ranked = sorted(range(len(scores)), key=lambda at: (-mistakes[scores[at].label], -scores[at].rows))
    return sorted(ranked[:_MOST_CLASSES]), [f"These are the {_MOST_CLASSES} most confused of {len(scores):,} classes."]
