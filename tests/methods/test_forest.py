import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from perfcast.methods.common.forest import Forest, Tree


def test_agrees_with_scikit_learn():
    x = np.random.default_rng(0).normal(size=(300, 4))
    theirs = ExtraTreesRegressor(10, random_state=0).fit(x[:100], x[:100, 0] * x[:100, 1])
    np.testing.assert_allclose(Forest.of(map(Tree.of_scikit, theirs.estimators_))(x), theirs.predict(x))
