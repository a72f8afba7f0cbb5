"""Files and frames in, numbers out, and results back to files.

Reading has three steps. A source becomes a `Table`, whose cells are still as written (`read`, with one module for
each kind of source). Training learns a `Plan`, which says how each column is compared (`survey`). The plan then
turns any table with those columns into a matrix of features (`plan`, `cells`).

    training = read_training("penguins.csv", "species")
    for batch in read_batches("new-penguins.csv", training.plan):
        features = training.plan.features(batch)

Whatever is wrong with a table or an option is a ValueError that names the cause and the place.
"""

from nearkin.tables.files.output import atomic_write, check_output
from nearkin.tables.files.write import check_table_name, write_table
from nearkin.tables.names import find_column, suggest
from nearkin.tables.parsing.spellings import UNSEEN
from nearkin.tables.read import read_batches, read_table
from nearkin.tables.schema.labels import UNLABELED, Labels, match_labels
from nearkin.tables.schema.plan import Column, Plan
from nearkin.tables.table import Table
from nearkin.tables.training import Training, read_training

__all__ = [
    "UNLABELED",
    "UNSEEN",
    "Column",
    "Labels",
    "Plan",
    "Table",
    "Training",
    "atomic_write",
    "check_output",
    "check_table_name",
    "find_column",
    "match_labels",
    "read_batches",
    "read_table",
    "read_training",
    "suggest",
    "write_table",
]
