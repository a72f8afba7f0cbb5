"""Why rows got their answers, and what would change them. Everything here works on a batch of rows.

A reason speaks of one of the table's `columns`. `effects` shares an answer out among them, by the Shapley values of a
`surrogate` of the model. `what_if` tries other cells, and `links` keeps each changed row one that could exist.
"""

from nearkin.model.reasons.columns import table_columns
from nearkin.model.reasons.effects import Effects, column_effects, effects_of, training_effects
from nearkin.model.reasons.reason import Reason, reasons_of
from nearkin.model.reasons.what_if import Change, what_ifs
