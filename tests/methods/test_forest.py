from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from perfcast.methods.auto.extra_trees import grow
from perfcast.methods.common.forest import Forest, Tree


def test_agrees_with_scikit_learn():
    x = np.random.default_rng(0).normal(size=(300, 4))
    theirs = ExtraTreesRegressor(10, random_state=0).fit(x[:100], x[:100, 0] * x[:100, 1])
    np.testing.assert_allclose(Forest.of(map(Tree.of_scikit, theirs.estimators_))(x), theirs.predict(x))


def test_grown_trees_pass_through_their_points_and_ignore_those_left_out():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 6, (80, 3)).astype(float)  # with equal rows, which no split can part
    y = rng.normal(size=80)
    means = np.array([y[:60][(x[:60] == row).all(axis=1)].mean() for row in x[:60]])
    forest = grow(x, np.tile(np.where(np.arange(80) < 60, y, np.nan), (5, 1)), rng)
    np.testing.assert_allclose(forest(x[:60]), means)


def test_grown_trees_predict_as_scikit_learns_extra_trees_do():
    from sklearn.ensemble import ExtraTreesRegressor

    rng = np.random.default_rng(0)
    x, unseen = rng.random((2, 200, 6))
    y = np.sin(5 * x[:, 0]) + 2 * x[:, 1] * x[:, 2]
    theirs = ExtraTreesRegressor(200, max_features=0.7, random_state=0).fit(x, y).predict(unseen)
    assert np.std(grow(x, np.tile(y, (200, 1)), rng)(unseen) - theirs) < 0.06 * y.std()


@pytest.mark.parametrize("trimmed", [0, 2])
def test_a_weighted_sum_of_forests_trims_each_on_its_own(trimmed):
    rng = np.random.default_rng(0)
    x, unseen = rng.random((2, 50, 3))
    a, b = (grow(x, np.tile(y, (8, 1)), rng) for y in (x[:, 0], 5 + x[:, 1]))
    both = Forest.weighted_sum([a, b], np.array([0.2, 0.7]))
    a, b, both = (replace(forest, trimmed=trimmed)(unseen) for forest in (a, b, both))
    np.testing.assert_allclose(both, 0.2 * a + 0.7 * b)


@pytest.mark.parametrize(("right", "from_leaf"), [(0, 0), (3, 0), (2, 2)])
def test_links_that_lead_back_or_nowhere_or_from_a_leaf_are_refused_at_once(right, from_leaf):
    with pytest.raises(ValueError, match="do not lead down"):
        Forest(np.array([0]), np.array([0, -1, -1]), np.ones(3), np.array([[1, right], [from_leaf, 0], [0, 0]]))


def test_a_split_on_a_missing_column_is_refused():
    forest = Forest(np.array([0]), np.array([1, -1, -1]), np.ones(3), np.array([[1, 2], [0, 0], [0, 0]]))
    with pytest.raises(ValueError, match="column that does not exist"):
        forest(np.zeros((2, 1)))
