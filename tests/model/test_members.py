import json

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_series_equal
from polars.testing.parametric import series

from nearkin.model.storage.members import read_columns, write_columns


def there_and_back(column):
    data, types = write_columns(np.arange(len(column)), [column])
    numbers, [back] = read_columns(data, json.loads(json.dumps(types)))
    assert numbers.tolist() == list(range(len(column)))
    return back


@settings(max_examples=300)
@given(series(name="", min_size=1, excluded_dtypes=[pl.List, pl.Array, pl.Struct, pl.Binary, pl.Object, pl.Extension]))
def test_a_column_of_any_plain_type_comes_back_exactly(column):
    assert_series_equal(there_and_back(column), column, check_exact=True)


@given(st.lists(st.none() | st.text(' ,"\r\n\0#\ufeffa'), min_size=1))
def test_awkward_text_comes_back_exactly(cells):
    assert there_and_back(pl.Series(cells, dtype=pl.String)).to_list() == cells


def test_any_other_type_comes_back_as_text():
    assert there_and_back(pl.Series([[1, 2], None])).to_list() == ["[1, 2]", None]
