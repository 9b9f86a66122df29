"""Trees, for what is too rough for the Gaussian process or too plentiful."""

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from perfcast.methods.common.features import Features, TreeFeatures, stack
from perfcast.methods.common.forest import Forest, Tree
from perfcast.methods.common.forms import Chain, Form, Linear, WeightedSum, in_chunks
from perfcast.methods.common.sample import Sample, folds
from perfcast.support.arrays import Floats

FOLDS = 8
TREES_PER_FOLD = 12
MOST_FOR_ALL_TREES = 300  # with more points the process leaves the trees little, and they cost more
TRIMMED_SHARE = 4  # a quarter of the trees at each end, since one outlier spoils every tree that reaches it
TREND_RIDGE = 0.01
MOST_ROUNDS, PATIENCE = 400, 20  # boosting stops after so many rounds without a gain
BOOSTING_RATE = 0.1
MOST_ROWS_PER_TREE = 12_000  # bounds a round's time; larger tables also take steps twice as long


def fit_forest(features: Features, sample: Sample, rng: np.random.Generator, *, on_trend: bool) -> tuple[Form, Floats]:
    """Extra trees, and their held-out predictions. The folds' trees are the forest, so validation is free."""
    inputs = TreeFeatures(features)(sample.x)
    plain = stack(features.coordinates(sample.x)).shape[1] if on_trend else 0
    single = np.ascontiguousarray(inputs, dtype=np.float32)
    state = np.random.RandomState(rng.integers(2**31))
    trees, trends, held_out = [], [], np.empty(len(sample))
    trees_per_fold = TREES_PER_FOLD if len(sample) <= MOST_FOR_ALL_TREES else TREES_PER_FOLD // 3
    for hidden in folds(len(sample), FOLDS, rng):
        trend = _fit_trend(inputs[~hidden], sample.y[~hidden], plain)
        known, residual = single[~hidden], (sample.y - trend(inputs))[~hidden]
        grower = ExtraTreeRegressor(max_features=0.7, random_state=state)
        # Rounded, so that round-off from a change of unit cannot decide between equally good splits.
        grown = [Tree.of_scikit(_grow(grower, known, residual.round(6))) for _ in range(trees_per_fold)]
        held_out[hidden] = trend(inputs[hidden]) + _trimmed_forest(grown)(inputs[hidden])
        trees += grown
        trends.append(trend)
    trend = Linear(np.mean([t.weights for t in trends], axis=0), float(np.mean([t.intercept for t in trends])))
    return Chain([TreeFeatures(features), WeightedSum([trend, _trimmed_forest(trees)], np.ones(2))]), held_out


def boost_residuals(features: Features, training: Sample, stopping: Sample, seed: int) -> Form:
    """Boosted extra trees on samples whose `y` is what another model left unexplained."""
    inputs, state = TreeFeatures(features), np.random.RandomState(seed)
    x, stopping_x = (
        np.ascontiguousarray(in_chunks(lambda chunk: inputs(chunk).astype(np.float32), part.x, 2**15), np.float32)
        for part in (training, stopping)
    )
    rate = BOOSTING_RATE if len(x) <= MOST_ROWS_PER_TREE else 2 * BOOSTING_RATE
    scale = max(float(np.quantile(np.abs(training.y), 0.9)), 1e-6)
    grower = ExtraTreeRegressor(max_depth=9, min_samples_leaf=5, max_features=0.7, random_state=state)
    left, stopping_left = training.y, stopping.y
    trees: list[Tree] = []
    errors: list[float] = []
    while len(trees) < MOST_ROUNDS and not (errors and np.argmin(errors) < len(errors) - PATIENCE):
        rows = state.random(len(x)) < min(0.8, MOST_ROWS_PER_TREE / len(x))
        residual = left[rows].round(6)
        weights = 1 / np.hypot(1, residual / scale)  # those of the pseudo-Huber loss, which an outlier cannot lead
        grown = _grow(grower, x[rows], residual, weights)
        trees.append(Tree.of_scikit(grown))
        left = left - rate * grown.predict(x, check_input=False)
        stopping_left = stopping_left - rate * grown.predict(stopping_x, check_input=False)
        errors.append(float(np.abs(stopping_left).mean()))
    kept = int(np.argmin(errors)) + 1
    return Chain([inputs, Forest.of(trees[:kept], gain=rate * kept)])


def _grow(
    grower: ExtraTreeRegressor, x: NDArray[np.float32], y: Floats, weights: Floats | None = None
) -> ExtraTreeRegressor:
    # The public `fit` checks its settings each time, which takes longer than growing a small tree.
    with config_context(skip_parameter_validation=True):
        return grower.fit(x, y, weights, check_input=False)


def _fit_trend(inputs: Floats, y: Floats, columns: int) -> Linear:
    """A power law in the first `columns` inputs."""
    centre = inputs.mean(axis=0)
    used = (inputs - centre)[:, :columns]
    weights = np.zeros(inputs.shape[1])
    weights[:columns] = np.linalg.solve(used.T @ used + TREND_RIDGE * np.eye(columns), used.T @ (y - y.mean()))
    return Linear(weights, float(y.mean() - centre @ weights))


def _trimmed_forest(trees: list[Tree]) -> Forest:
    return Forest.of(trees, trimmed=len(trees) // TRIMMED_SHARE)
