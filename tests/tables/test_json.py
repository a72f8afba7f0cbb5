import json

import numpy as np
import pandas as pd
import pytest

from nearkin.tables import read_table
from nearkin.tables.files.json_rows import flattened

NESTED = [{"a": 1.5, "b": {"c": "x"}}, {"a": "ask", "b": {"c": "y"}}, {"b": None}]
FRAME = pd.DataFrame({"n": [np.nan, 1.5, 2.5], "word": ["p", "q", np.nan]})


@pytest.mark.parametrize("text", [json.dumps(NESTED, indent=1), "\ufeff" + "\n".join(map(json.dumps, NESTED))])
def test_nested_rows(save, text):
    assert read_table(save(text)).cells.to_dict(as_series=False) == {"a": ["1.5", "ask", None], "b.c": ["x", "y", None]}
    with pytest.raises(ValueError, match="neither a JSON list"):
        read_table(save(text[:-3]))


@pytest.mark.parametrize(
    "text",
    [
        *(FRAME.to_json(orient=orient) for orient in ("columns", "index", "split", "records", "table", "values")),
        *(FRAME.set_axis([*"xyz"]).to_json(orient=orient) for orient in ("columns", "index")),
        *(json.dumps(FRAME.to_dict(orient)) for orient in ("records", "list", "dict")),
    ],
)
def test_a_table_as_pandas_and_python_write_it(save, text):
    table = read_table(save(text))
    assert table.cells.rows() == [(None, "p"), (1.5, "q"), (2.5, None)]
    assert table.cells.columns == ["n", "word"] or not table.named


@pytest.mark.parametrize("orient", ["columns", "index"])
def test_a_grid_of_numbers_with_named_rows_has_more_rows_than_columns(save, orient):
    frame = pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6]}, index=[*"xyz"])
    assert read_table(save(frame.to_json(orient=orient))).cells.to_dict(as_series=False) == frame.to_dict("list")


@pytest.mark.parametrize("extra", [{}, {"deep": {"er": 1}}])
def test_columns_come_in_the_order_of_their_keys(save, extra):
    row = {f"k{n * 7 % 40}": n for n in range(40)}
    assert read_table(save(json.dumps([row | extra] * 3))).cells.columns[:40] == list(row)


def test_a_key_may_look_like_a_pattern(save):
    rows = [{"^a$": {"*": 1}, "^b$": 2}] * 2
    assert read_table(save(json.dumps(rows))).cells.row(0, named=True) == {"^a$.*": 1, "^b$": 2}


def test_a_key_that_holds_objects_and_values_loses_neither():
    assert flattened([{"a": {"b": 1}}, {"a": 2, "a.b": 3}]) == {"a": [None, 2], "a.b": [1, None], "a.b (2)": [None, 3]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"rows": [{"a": 1}]}', "inside a JSON object"),
        ('[{"a": 1}, 2]', "not every item is a row"),
        ("[[1, 2], [3]]", "differ in length"),
        ('{"a":' * 100_000, "neither a JSON list"),
    ],
    ids=lambda text: text[:20],
)
def test_other_json_is_refused_with_the_cause(save, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(text))
