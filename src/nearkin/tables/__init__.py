"""Files and frames in, numbers out, and results back to files.

Reading has three steps. A source becomes a `Table`, whose cells are still as written (`files`). Training learns a
`Plan`, which says how each column is compared (`schema`). The plan then turns any table with those columns into a
matrix of features (`parsing`). `files` and `schema` build on `parsing`, and `read` and `training` join them up.

    training = read_training("penguins.csv", "species")
    for batch in read_batches("new-penguins.csv", training.plan):
        features = training.plan.features(batch)

Whatever is wrong with a table or an option is a ValueError that names the cause and the place.
"""

from nearkin.tables.files.output import atomic_write, check_output
from nearkin.tables.files.write import check_size, check_table_name, checked_batches, write_table
from nearkin.tables.filling import fill_labels
from nearkin.tables.names import find_name, suggest
from nearkin.tables.overview import overview
from nearkin.tables.parsing.spellings import UNSEEN
from nearkin.tables.read import ReadOptions, read_batches, read_table
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.labels import UNLABELED, Labels, match_labels
from nearkin.tables.schema.plan import Plan
from nearkin.tables.table import Table
from nearkin.tables.targets import read_targets
from nearkin.tables.training import ColumnOptions, TableOptions, Training, file_options, read_labeled, read_training
