"""Extremely randomised trees (Geurts et al. 2006), for what is too rough for the Gaussian process.

They are grown here, all at once and level by level, since importing scikit-learn would double a small table's time.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfcast.methods.common.features import Features, TreeFeatures, stack
from perfcast.methods.common.forest import Forest
from perfcast.methods.common.forms import Chain, Form, Linear, WeightedSum
from perfcast.methods.common.sample import Sample, folds
from perfcast.support.arrays import Floats, Indices

FOLDS = 8
TREES_PER_FOLD = 12
MOST_FOR_ALL_TREES = 300  # with more points the process leaves the trees little, and they cost more
TRIMMED_SHARE = 4  # a quarter of the trees at each end, since one outlier spoils every tree that reaches it
TRIED_SHARE = 0.7  # of the inputs, at each split
TREND_RIDGE = 0.01


class Trees(NamedTuple):
    """On `TreeFeatures`: a trend, and a forest of what that leaves."""

    trend: Linear
    forest: Forest


def fit_forest(features: Features, sample: Sample, rng: np.random.Generator, *, on_trend: bool) -> tuple[Trees, Floats]:
    """Extra trees, and their held-out predictions. The folds' trees are the forest, so validation is free."""
    inputs = TreeFeatures(features)(sample.x)
    plain = stack(features.coordinates(sample.x)).shape[1] if on_trend else 0
    per_fold = TREES_PER_FOLD if len(sample) <= MOST_FOR_ALL_TREES else TREES_PER_FOLD // 3
    hidden = folds(len(sample), FOLDS, rng)
    trends = [_fit_trend(inputs[~rows], sample.y[~rows], plain) for rows in hidden]
    # Rounded, so that round-off from a change of unit cannot decide between equally good splits.
    left = np.where(hidden, np.nan, [(sample.y - trend(inputs)).round(6) for trend in trends])
    forest, held_out = grow(inputs, np.repeat(left, per_fold, axis=0), rng), np.empty(len(sample))
    for rows, trend, roots in zip(hidden, trends, forest.roots.reshape(-1, per_fold), strict=True):
        held_out[rows] = trend(inputs[rows]) + _trimmed(replace(forest, roots=roots))(inputs[rows])
    trend = Linear(np.mean([t.weights for t in trends], axis=0), float(np.mean([t.intercept for t in trends])))
    return Trees(trend, forest), held_out


def blended(features: Features, parts: list[Trees], weights: Floats) -> Form:
    if not parts:
        return WeightedSum([], weights)
    trends, forests = zip(*parts, strict=True)
    trend = Linear(weights @ [own.weights for own in trends], float(weights @ [own.intercept for own in trends]))
    forest = _trimmed(Forest.weighted_sum(forests, weights))
    return Chain([TreeFeatures(features), WeightedSum([trend, forest], np.ones(2))])


def grow(inputs: Floats, targets: Floats, rng: np.random.Generator) -> Forest:
    """A full tree for each row of `targets` (trees, points), in which NaN leaves a point out."""
    x, (node, point) = inputs.astype(np.float32), np.nonzero(np.isfinite(targets))
    y, levels, nodes = targets[node, point], [], 0
    while len(y):  # `node` numbers each point's node within this level, and is sorted
        sizes = np.bincount(node)
        number, feature = np.bincount(node, y) / sizes, np.full(len(sizes), -1)
        mixed = np.bincount(node, y != y[np.cumsum(sizes) - sizes][node]) > 0
        kept = mixed[node]
        node, point, y = node[kept], point[kept], y[kept]
        if mixed.any():
            best, thresholds = _best_splits(x[point], y - number[node], sizes[mixed], rng)
            feature[mixed], number[mixed] = best, np.where(best < 0, number[mixed], thresholds)
        splits, nodes = feature >= 0, nodes + len(sizes)
        children = 2 * (np.cumsum(splits) - 1)[:, None] + [0, 1]
        levels.append((feature, number, np.where(splits[:, None], nodes + children, 0)))
        kept = splits[node]
        node, point, y = node[kept], point[kept], y[kept]
        node = children[node, 0] + (x[point, feature[node]] > number[node])
        order = np.argsort(node, kind="stable")
        node, point, y = node[order], point[order], y[order]
    feature, number, children = map(np.concatenate, zip(*levels, strict=True))
    return Forest(np.arange(len(targets), dtype=np.int32), feature.astype(np.int32), number, children.astype(np.int32))


def _best_splits(
    x: NDArray[np.float32], centred: Floats, sizes: Indices, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """Each node's input (-1 if its points are equal) and threshold. A node's `sizes` rows follow each other."""
    starts = np.cumsum(sizes) - sizes
    low, high = np.minimum.reduceat(x, starts), np.maximum.reduceat(x, starts)
    thresholds = low + rng.random(low.shape, np.float32) * (high - low)
    right = x > np.repeat(thresholds, sizes, axis=0)
    count, total = np.add.reduceat(right, starts, dtype=int), np.add.reduceat(right * centred[:, None], starts)
    gain = total**2 / np.maximum(count * (sizes[:, None] - count), 1) + 1e-18
    # The draw picks the inputs that are tried, and breaks ties. The others serve only if none of those can split.
    draw = rng.random(low.shape)
    gain *= (count > 0) * np.where(draw < TRIED_SHARE, 1 + 1e-6 * draw, 1e-30 * draw)
    best = gain.argmax(axis=1)
    return np.where(count.any(axis=1), best, -1), thresholds[np.arange(len(best)), best].astype(float)


def _fit_trend(inputs: Floats, y: Floats, columns: int) -> Linear:
    """A power law in the first `columns` inputs."""
    centre = inputs.mean(axis=0)
    used = (inputs - centre)[:, :columns]
    weights = np.zeros(inputs.shape[1])
    weights[:columns] = np.linalg.solve(used.T @ used + TREND_RIDGE * np.eye(columns), used.T @ (y - y.mean()))
    return Linear(weights, float(y.mean() - centre @ weights))


def _trimmed(forest: Forest) -> Forest:
    return replace(forest, trimmed=forest.roots.shape[-1] // TRIMMED_SHARE)
