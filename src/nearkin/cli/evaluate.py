"""nearkin evaluate"""

from dataclasses import asdict
from typing import Any

from nearkin.cli.screen import show, show_json, working
from nearkin.cli.source import AsJson, Source, Test, takes_source
from nearkin.model import ClassEvaluation, Evaluation

_BY_ROW = ("truth", "probabilities", "estimates", "low", "high")


@takes_source
def evaluate(source: Source, test: Test = None, as_json: AsJson = False) -> None:
    """Show how good the model is, and what it chose.

    Scored rows take no part in the tuning. Without --test, they are held out of SOURCE in turn.

    nearkin evaluate penguins.csv --label species
    nearkin evaluate penguins.nkin --test next-year.csv --json
    """
    source.check_files(other=test)
    model = source.model()
    with working("Scoring"):
        evaluation = model.evaluate(None if test is None else source.read(test, model))
    if as_json:
        show_json(_as_data(evaluation))
    else:
        show(evaluation.page())


def _as_data(evaluation: Evaluation) -> dict[str, Any]:
    """Its fields, but for those with a value for each row."""
    data = {name: value for name, value in vars(evaluation).items() if name not in _BY_ROW}
    data["settings"] = {name: getattr(evaluation.settings, name) for name in ("k", "metric", "weights", "scale")}
    if isinstance(evaluation, ClassEvaluation):
        data["classes"] = [asdict(score) for score in evaluation.classes]
        data["confusions"] = [
            {"label": label, "prediction": prediction, "rows": rows}
            for (label, prediction), rows in evaluation.confusions.items()
        ]
    return data
