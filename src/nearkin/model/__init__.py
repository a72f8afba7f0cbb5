"""The table model. `model` is the facade, and `core` what it holds: a `predictor`, and the names to answer in.

Between them, each job has its modules. `fitting`, `dropping` and `update` make a core. `answers`, `abstention` and
`lookalikes` ask it. `explaining`, `auditing` and `scoring` produce an `explanation`, an `audit` and an `evaluation`,
which print through `page` and `digits`. Below `scoring` are `leaks`, `validation`, `scorecard` and `measures`, and
below the model's `file` are `format1`, `records` and `members`.
"""

from nearkin.model.audit import Audit, ClassAudit, NumberAudit
from nearkin.model.evaluation import ClassEvaluation, ClassScore, Evaluation, NumberEvaluation
from nearkin.model.explanation import ClassExplanation, Explanation, NumberExplanation, Voter
from nearkin.model.file import is_model_file
from nearkin.model.model import Model, TableWarning, fit, load, similar

__all__ = [
    "Audit",
    "ClassAudit",
    "ClassEvaluation",
    "ClassExplanation",
    "ClassScore",
    "Evaluation",
    "Explanation",
    "Model",
    "NumberAudit",
    "NumberEvaluation",
    "NumberExplanation",
    "TableWarning",
    "Voter",
    "fit",
    "is_model_file",
    "load",
    "similar",
]
