"""The table model. The layers above use only the names imported here.

`model` and `functions` are what users call. A `state` is what a model holds: a `predictor`, which works on numbers, and
the table's names and cells. `fitting` and `update` make one. `answers`, `explanation`, `reasons` and `analysis` query
it, and `storage` saves it. `unlabeled` has the jobs that need no label.
"""

from nearkin.model.analysis.scores import ClassEvaluation, ClassScore, Evaluation, NumberEvaluation
from nearkin.model.analysis.suspects import ROWS_SHOWN, Audit, ClassAudit, NumberAudit
from nearkin.model.answers import Extras
from nearkin.model.batches import Batches
from nearkin.model.calls import TableWarning
from nearkin.model.explanation import (
    Case,
    Caution,
    ClassExplanation,
    Explanation,
    NumberExplanation,
    View,
    Voter,
    details,
)
from nearkin.model.explanation.build import (
    answer_in_bulk,
    explain_changed,
    explain_in_bulk,
    explain_new,
    explain_training_rows,
)
from nearkin.model.explanation.wording import format_effect
from nearkin.model.functions import columns, impute, outliers, similar
from nearkin.model.model import Model, fit, load
from nearkin.model.predictor import Answers
from nearkin.model.question import Question
from nearkin.model.reasons import Change, Reason, training_effects
from nearkin.model.reasons.columns import table_columns, written_names
from nearkin.model.reasons.what_if import changeable
from nearkin.model.state import State
from nearkin.model.storage.archive import is_model_file
from nearkin.model.storage.json_keys import as_json
from nearkin.model.unlabeled.imputation import Imputation
from nearkin.model.unlabeled.similar_rows import SimilarRows
from nearkin.model.update import update as update_state
from nearkin.model.warming import warm_up
