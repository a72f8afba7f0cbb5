"""Why a row got its answer. Nothing here runs until it is asked for.

`shapley` shares an answer out among the columns, `what_if` finds the cells that would change it, and `cases` compares
the row with its voters. An `Inquiry` holds one row, and puts those questions to the model.
"""

from nearkin.model.reasons.inquiry import Inquiry, Reason, column_effects, reason_columns
from nearkin.model.reasons.what_if import Change
