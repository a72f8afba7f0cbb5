"""Results as JSON. The keys are listed here, so that no renaming or new field can change them by accident."""

import math
from collections.abc import Mapping
from typing import Any

from nearkin.display.pages import FIRST_ROW
from nearkin.fitted import Settings
from nearkin.model.analysis.scores import ClassEvaluation, ClassScore, NumberEvaluation
from nearkin.model.explanation import Bar, Case, Caution, ClassExplanation, NumberExplanation, View, Voter, WhatIf
from nearkin.model.reasons import Change, Reason

_EVALUATION = "method rows settings column_weights column_effects notes"
_EXPLANATION = "neighbors voter_count subject column_shares far reach reason unseen label_column baseline reasons "
_EXPLANATION += "what_if unknown view"

# Each key is also a public attribute of its class.
JSON_KEYS: dict[type, str] = {
    ClassEvaluation: f"{_EVALUATION} accuracy interval baseline baseline_label balanced_accuracy auc log_loss classes "
    "confusions unseen_labels toward caught",
    NumberEvaluation: f"{_EVALUATION} mae rmse r2 coverage baseline_mae baseline_rmse",
    ClassScore: "label rows precision recall",
    Settings: "k metric weights scale",
    ClassExplanation: f"label confidence probabilities tied {_EXPLANATION} vote_shares base_rates base_weight likeness "
    "toward class_weights",
    NumberExplanation: f"{_EXPLANATION} prediction low high adjusted_for",
    Reason: "column value effect words",
    Change: "column value prediction confidence cells probability",
    Voter: "row label distance weight id cells share adjusted kilometers",
    View: "headline answer certainty decision cautions reasons_heading reasons unknown what_if vote case_header cases "
    "differences_heading about_cases arithmetic",
    Bar: "column text effect size",
    WhatIf: "cells text outcome",
    Case: "row id figures differs differences",
    Caution: "column text",
}


def as_json(value: Any) -> Any:
    """Plain data that `json` can write. Rows count from 1, and dates and the like become text."""
    if keys := JSON_KEYS.get(type(value)):
        fields = {key: getattr(value, key) for key in keys.split()}
        if isinstance(value, Voter | Case):
            fields["row"] += FIRST_ROW
        if isinstance(value, ClassEvaluation):
            pairs = value.confusions.items()
            fields["confusions"] = [{"label": label, "prediction": guess, "rows": n} for (label, guess), n in pairs]
        return as_json(fields)
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
