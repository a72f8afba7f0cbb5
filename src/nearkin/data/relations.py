"""The ways in which a table's rows may give each other away, found together."""

from dataclasses import replace

from nearkin.data.dataset import Dataset
from nearkin.data.near_copies import near_copies
from nearkin.data.oversampling import oversampled_from
from nearkin.data.splits import merged_groups
from nearkin.runtime.arrays import Ints


def with_relations(shuffled_data: Dataset, columns: Ints | None = None) -> tuple[Dataset, Ints | None]:
    """The data with oversampled rows' parents marked and near-copies grouped; and the sets of near-copies, if any.

    `columns` is their `column_order`, unless they are in it already.
    """
    examined = shuffled_data
    if columns is not None:
        examined = replace(shuffled_data, features=shuffled_data.features.select(columns.tolist()))
    parents = oversampled_from(examined)
    related = near_copies(replace(examined, parents=parents))
    groups = shuffled_data.groups if related is None else merged_groups(related, shuffled_data.groups)
    return replace(shuffled_data, parents=parents, groups=groups), related
