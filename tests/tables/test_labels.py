import datetime
import decimal

import numpy as np
import polars as pl
import pytest

from nearkin.tables import UNLABELED, UNSEEN, match_labels, read_training


def train(labels, **options):
    return read_training({"x": np.sin(np.arange(len(labels))), "y": labels}, "y", **options)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["Sea Bass", " sea bass", "Sea Bass ", "SEABASS", "cod"], ["cod", "Sea Bass"]),
        (["a", "A", " a"], ["A", "a"]),
        (["10", "9", "9.0", "9", "01", "1"], ["01", "1", "9", "10"]),
        (["1,000", "1"], ["1", "1,000"]),
        (["+", "-", "None", "?", ""], ["+", "-", "None"]),
        (["oak", "-", "elm"], ["elm", "oak"]),
        (["+", "-", "0"], ["0", "+", "-"]),
        (["x", "-"], ["-", "x"]),
        (["ZA", "NA", "BW"], ["BW", "NA", "ZA"]),
        (["EMEA", "NA"], ["EMEA", "NA"]),
        (["Europe", "NA", "?"], ["Europe", "NA"]),
        (["male", "NA", "female"], ["female", "male"]),
        (["M", "NA", "F"], ["F", "M"]),
        (["YES", "NA", "NO"], ["NO", "YES"]),
        ([10, -2, None, 9], [-2, 9, 10]),
        ([1e-9, -0.0, 0.0, np.nan, -1e30], [-1e30, 0.0, 1e-9]),
        ([True, False], [False, True]),
        ([decimal.Decimal(10), decimal.Decimal(9)], [decimal.Decimal(9), decimal.Decimal(10)]),
        ([datetime.date(2024, 1, 1)], [datetime.date(2024, 1, 1)]),
    ],
)
def test_classes_are_as_written_in_any_row_order(labels, classes):
    for ordered in (labels, labels[::-1]):
        found = train(ordered).labels.classes.to_list()
        assert found == classes
        assert list(map(type, found)) == list(map(type, classes))


def test_rows_without_a_label_are_counted_and_the_rest_keep_their_positions():
    training = train(["cat", None, "Cat", "NA", "cat", "dog"])
    assert training.table.rows.tolist() == [0, 2, 4, 5]
    assert training.labels.codes.tolist() == [0, 0, 0, 1]
    assert training.notes[0] == "Set aside 2 rows with no label."
    assert "'Cat' as 'cat'" in training.notes[1]


def test_na_is_a_class_when_the_user_says_so():
    assert train(["Asia", "Europe", "NA"], categories="y").labels.classes.to_list() == ["Asia", "Europe", "NA"]
    apart = read_training([[1], [2], [4]], labels=["Asia", "Europe", "NA"])
    assert apart.labels.classes.to_list() == ["Asia", "Europe", "NA"]


def test_test_labels_are_matched_to_the_classes():
    codes = match_labels(pl.Series(["YES", "no.", "", "NA", " no"]), pl.Series(["no", "yes"]))
    assert codes.tolist() == [1, UNSEEN, UNLABELED, UNLABELED, 0]
    assert match_labels(pl.Series(["2.0", "1"]), pl.Series([1, 2])).tolist() == [1, 0]
    assert match_labels(pl.Series(["NA"]), pl.Series(["NA", "ZA"])).tolist() == [0]


def test_labels_must_be_there_and_fit_the_rows():
    with pytest.raises(ValueError, match=r"no row .* has a label"):
        train([None, "?"])
    with pytest.raises(ValueError, match="2 rows but 1 label"):
        read_training([[1], [2]], labels=["a"])
