from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import nearkin

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
FRAME = pd.read_csv(PENGUINS)
X, y = FRAME.drop(columns="species"), FRAME["species"]


@pytest.mark.parametrize("settings", [{}, {"k": 3, "plain": True, "ignore": ["island"]}])
def test_it_answers_as_the_model_does(settings):
    estimator, model = nearkin.TableClassifier(**settings).fit(X, y), nearkin.fit(FRAME, "species", **settings)
    answers = model.predict(X)
    assert estimator.predict(X).tolist() == answers["prediction"].to_list()
    assert_allclose(estimator.predict_proba(X).max(axis=1), answers["confidence"])
    assert estimator.model_.classes.to_list() == estimator.classes_.tolist()


@pytest.mark.parametrize("rows", [X, X.to_numpy(), X.to_numpy().tolist(), pl.read_csv(PENGUINS).drop("species")])
def test_text_and_gaps_pass_through_cross_validation_and_pipelines(rows):
    pipeline = make_pipeline(FunctionTransformer(), nearkin.TableClassifier(plain=True))
    assert cross_val_score(pipeline, rows, y, cv=3, error_score="raise").mean() > 0.95


@pytest.mark.parametrize(
    "names", [("Yes", "yes"), ("", "NA"), ("10", "9"), ("Zebra", "ant"), (False, True), (-1.0, 7.0)]
)
def test_labels_are_taken_literally(names):
    rows, labels = np.r_[0:5, 20:25][:, None] / 3, np.repeat(names, 5)
    estimator = nearkin.TableClassifier(k=1).fit(rows, labels)
    assert_array_equal(estimator.classes_, names, strict=True)
    assert_array_equal(estimator.predict(rows), labels, strict=True)
    assert_array_equal(estimator.predict_proba(rows).round(), np.repeat(np.eye(2), 5, axis=0))


def test_a_row_with_no_values_still_gets_a_class():
    estimator = nearkin.TableClassifier(plain=True).fit(X, y)
    assert estimator.predict(X[:1].map(lambda _: None))[0] in estimator.classes_


def test_class_weights_go_by_the_labels_as_given():
    rows, labels = np.arange(6)[:, None] / 3, ["yes", "yes", "Yes", "yes", "yes", "yes"]
    for class_weight, winner in ((None, "yes"), ({"Yes": 9}, "Yes"), ("balanced", "Yes")):
        estimator = nearkin.TableClassifier(k=3, plain=True, class_weight=class_weight)
        assert clone(estimator).fit(rows, labels).predict([[0.7]]) == [winner]


def test_the_regressor_answers_as_the_model_does():
    known = FRAME.dropna(subset="body_mass_g")
    rows, masses = known.drop(columns="body_mass_g"), known["body_mass_g"]
    expected = nearkin.fit(known, target="body_mass_g", group="year").predict(rows)["prediction"]
    assert_allclose(nearkin.TableRegressor(group="year").fit(rows, masses).predict(rows), expected)
    assert (
        cross_val_score(nearkin.TableRegressor(), rows, masses, cv=KFold(3, shuffle=True, random_state=0)).min() > 0.8
    )
