"""The table model: it joins a table's column plan, the tuned settings and the classifier."""

from nearkin.model.audit import Audit
from nearkin.model.evaluation import ClassScore, Evaluation
from nearkin.model.explanation import Explanation, Voter
from nearkin.model.file import is_model_file
from nearkin.model.model import Model, fit, load

__all__ = ["Audit", "ClassScore", "Evaluation", "Explanation", "Model", "Voter", "fit", "is_model_file", "load"]
