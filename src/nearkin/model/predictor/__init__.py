"""Training rows placed in their tuned space. The model and each fold of its evaluation answer through a `Predictor`.

`routing` sends each subject to the rows that qualify as its neighbors, and to one of two votes among them. `full_vote`
is the tuned one. `partial_vote` is for a subject with cells that are not known: `known_cells` says how it is compared
on the others, and `partial_tuning` chooses how such a vote is counted. Both take a `Query` and give `results`.
"""

from nearkin.model.predictor.results import Answers, Explained
from nearkin.model.predictor.routing import Predictor, Subjects
