import numpy as np
import pytest
from matrices import mixed, place, tune
from scipy.spatial.distance import pdist
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, RobustScaler, StandardScaler

from nearkin.encode import Features, Space

SCALERS = {"standard": StandardScaler, "min-max": MinMaxScaler, "robust": RobustScaler, "none": FunctionTransformer}


def category_space(codes, metric="euclidean"):
    features = Features(np.array(codes, float)[:, None], ("category",))
    return Space.fit(features, features.category_counts(), "standard", metric)


@pytest.mark.parametrize("scale", SCALERS)
def test_plain_numbers_are_filled_and_scaled_as_scikit_learn_does(scale):
    features, _, labels = mixed(101)
    space = tune(features, np.zeros(5, bool), labels, plain=True, scale=scale).space
    expected = SCALERS[scale]().fit_transform(SimpleImputer(strategy="median").fit_transform(features))
    np.testing.assert_allclose(place(space, features), expected, atol=1e-12)


def test_robust_scaling_copes_with_a_column_that_is_mostly_one_value():
    features = np.append(np.zeros(18), [4e6, 5e6])[:, None]
    space = tune(features, np.array([False]), np.arange(20) % 2, plain=True, scale="robust").space
    assert place(space, features).std() == pytest.approx(1)


def test_plain_categories_are_one_hot_and_an_unseen_one_is_equally_far_from_all():
    new = np.array([[0], [1], [np.nan], [-1], [7]])
    assert place(category_space([0, 1, np.nan]), new).tolist() == [*np.eye(3).tolist(), [0, 0, 0], [0, 0, 0]]
    assert place(category_space([0, 1]), new).tolist() == [[1, 0], [0, 1], [0, 0], [0, 0], [0, 0]]


@pytest.mark.parametrize(("metric", "one_hot"), [("euclidean", 2**0.5), ("cityblock", 2), ("chebyshev", 1)])
def test_many_categories_stay_apart_in_few_coordinates(metric, one_hot):
    places = place(category_space(range(50_000), metric=metric), np.arange(0, 50_000, 100.0)[:, None])
    assert places.shape == (500, 32)
    distances = pdist(places, metric)
    assert distances.min() > 0
    assert distances.mean() == pytest.approx(one_hot, rel=0.02)


def test_each_coordinate_depends_on_its_source_alone():
    features, categorical, labels = mixed(300)
    space = tune(features, categorical, labels).space
    assert space.column_weights.mean() == pytest.approx(1)
    for column in range(5):
        changed = features.copy()
        changed[:, column] = features[::-1, column]
        moved = (place(space, changed) != place(space, features)).any(axis=0)
        assert (moved == (space.sources == column)).all()


def test_a_row_has_the_same_place_in_any_batch():
    space = tune(*mixed(300)).space
    new = mixed(20_000, seed=1)[0]
    places = place(space, new)
    for row in (0, 8191, 8192, 19_999):
        assert (place(space, new[row : row + 1]) == places[row]).all()
    assert place(space, new[:0]).shape == (0, len(space.sources))


def test_a_value_far_outside_the_data_stays_far_in_a_learned_space():
    settings = tune(*mixed(300))
    assert settings.scale == "learned"
    near, far = place(settings.space, np.array([[10.0, 1, 0, 0, 0], [1000.0, 1, 0, 0, 0]]))
    assert abs(far - near).sum() > 100
