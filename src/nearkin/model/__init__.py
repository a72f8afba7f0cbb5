"""The table model. The layers above use only the names imported here.

`model` is the facade, and `state` is what it holds: a `predictor`, which works on numbers, and the table's names and
cells. `fitting` and `update` make a state. `answers`, `similar_rows` and the `analysis` package query one, and
`storage` saves it.
"""

from nearkin.model.analysis.audit import ROWS_SHOWN, Audit, ClassAudit, NumberAudit
from nearkin.model.analysis.scores import ClassEvaluation, ClassScore, Evaluation, NumberEvaluation
from nearkin.model.answers import Abstention, Batches
from nearkin.model.explanation import ClassExplanation, Explanation, NumberExplanation, Voter
from nearkin.model.explanation.build import explain_changed, explain_training_rows, training_answers
from nearkin.model.model import Model, TableWarning, columns, fit, load, similar
from nearkin.model.reasons import Change, Reason
from nearkin.model.similar_rows import SimilarRows
from nearkin.model.state import State
from nearkin.model.storage.archive import is_model_file
from nearkin.model.storage.json_keys import as_json
from nearkin.model.update import update as update_state
from nearkin.model.warming import warm_up
