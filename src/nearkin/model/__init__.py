"""The table model. `model` is the facade, `core` what it holds, and each module between them has one of its jobs."""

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
