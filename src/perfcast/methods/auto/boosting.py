"""Boosted trees, for runs that are too many for the Gaussian process."""

import numpy as np

from perfcast.methods.common.features import Features, TreeFeatures
from perfcast.methods.common.forest import Forest, Tree
from perfcast.methods.common.forms import Chain, Form, in_chunks
from perfcast.methods.common.sample import Sample

MOST_ROUNDS, PATIENCE = 400, 20  # boosting stops after so many rounds without a gain
LARGE_TABLE = 12_000  # configurations
ROWS_PER_TREE, LEAST_ROW_SHARE = 40_000, 0.2  # the first bounds a round's time; with the second, more runs still help


def boost_residuals(features: Features, training: Sample, stopping: Sample, seed: int) -> Form:
    """Boosted extra trees on samples whose `y` is what another model left unexplained."""
    from sklearn.tree import ExtraTreeRegressor

    inputs, state = TreeFeatures(features), np.random.RandomState(seed)
    x, stopping_x = (
        np.ascontiguousarray(in_chunks(lambda chunk: inputs(chunk).astype(np.float32), part.x, 2**15), np.float32)
        for part in (training, stopping)
    )
    # A larger table supports deeper trees, and needs cheaper rounds.
    depth, leaf, rate, input_share = (9, 5, 0.1, 0.7) if len(x) <= LARGE_TABLE else (12, 20, 0.15, 0.5)
    row_share = np.clip(ROWS_PER_TREE / len(x), LEAST_ROW_SHARE, 0.8)
    scale = max(float(np.quantile(np.abs(training.y), 0.9)), 1e-6)
    grower = ExtraTreeRegressor(max_depth=depth, min_samples_leaf=leaf, max_features=input_share, random_state=state)
    left, stopping_left = training.y, stopping.y
    trees: list[Tree] = []
    errors: list[float] = []
    while len(trees) < MOST_ROUNDS and not (errors and np.argmin(errors) < len(errors) - PATIENCE):
        rows = state.random(len(x)) < row_share
        residual = left[rows].round(6)
        weights = 1 / np.hypot(1, residual / scale)  # those of the pseudo-Huber loss, which an outlier cannot lead
        grown = grower.fit(x[rows], residual, weights, check_input=False)
        trees.append(Tree.of_scikit(grown))
        left = left - rate * grown.predict(x, check_input=False)
        stopping_left = stopping_left - rate * grown.predict(stopping_x, check_input=False)
        errors.append(float(np.abs(stopping_left).mean()))
    kept = int(np.argmin(errors)) + 1
    return Chain([inputs, Forest.of(trees[:kept], gain=rate * kept)])
