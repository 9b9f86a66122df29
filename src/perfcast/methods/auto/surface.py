"""The model within the measured ranges: a Gaussian process, and trees where they help."""

from dataclasses import dataclass, replace

import numpy as np

from perfcast.methods.auto.boosting import boost_residuals
from perfcast.methods.auto.cliffs import ProcessColumns, find_cliffs, measured_cliffs, powers_of_two_differ
from perfcast.methods.auto.extra_trees import blended, fit_forest
from perfcast.methods.auto.process.fitting import (
    ProcessFit,
    condition_robustly,
    refine_hyperparameters,
    tune,
    with_nested_validation,
)
from perfcast.methods.common.features import Features
from perfcast.methods.common.forms import Form, WeightedSum
from perfcast.methods.common.sample import Sample
from perfcast.support.arrays import Floats, Indices

MOST_PROCESS_POINTS = 1200  # the model file holds their square
MOST_TUNING_POINTS = 450  # hyperparameters barely move beyond this, and each step costs its cube
FEWEST_FOR_TREES = 12
BLEND_PRIOR = (2.0, 0.4, 0.4)  # Dirichlet: the process is usually the better part
BLEND_DRAWS = 1000
SMALLEST_WEIGHT = 0.03  # less is not worth a forest's time and space
CHECKED_SHARE, MOST_CHECKED = 0.1, 3000  # of a large table, for stopping the boosting and again for validation


@dataclass(frozen=True)
class Surface:
    process_fit: ProcessFit
    process_weight: float
    trees: Form
    held_out: Floats  # NaN for the configurations of a large table that served only for training
    held_out_variance: Floats

    def __call__(self, x: Floats) -> Floats:
        return self.process_weight * self.process_fit.process(x) + self.trees(x)


def fit_surface(
    features: Features, sample: Sample, slow_sign: float, process_columns: ProcessColumns, rng: np.random.Generator
) -> Surface:
    large = len(sample) > 1.25 * MOST_PROCESS_POINTS
    steady = np.random.default_rng(0)  # the estimator's seed moves only the trees
    subset = sample.thinned(MOST_PROCESS_POINTS if large else len(sample), steady)
    process_fit = _fit_process(features, sample[subset], slow_sign, process_columns, steady)
    if large:
        return _boosted(process_fit, sample, subset, rng)
    features = process_fit.process.kernel.features
    trends = (False, True) if len(sample) >= FEWEST_FOR_TREES else ()
    forests = [fit_forest(features, sample, rng, on_trend=on_trend) for on_trend in trends]
    predictions = np.array([process_fit.held_out, *(held_out for _, held_out in forests)])
    weights = _blend_weights(predictions, sample.y, rng)
    kept = np.flatnonzero(weights[1:])
    trees = blended(features, [forests[place][0] for place in kept], weights[1:][kept])
    return Surface(process_fit, float(weights[0]), trees, weights @ predictions, process_fit.held_out_variance)


def _fit_process(
    features: Features, sample: Sample, slow_sign: float, process_columns: ProcessColumns, rng: np.random.Generator
) -> ProcessFit:
    tuning = sample[sample.thinned(MOST_TUNING_POINTS, rng)]
    smooth = condition_robustly(*tune(features, tuning, slow_sign), tuning, slow_sign)
    tuned = find_cliffs(smooth, tuning, slow_sign, process_columns)
    if marked := [column for column in process_columns if features.axes[column].marks_powers]:
        unmarked = tuned.process.kernel.features.unmarking(marked)
        plain = condition_robustly(*tune(unmarked, tuning, slow_sign), tuning, slow_sign)
        tuned = tuned if any(powers_of_two_differ(plain, column) for column in marked) else plain
    tuned = refine_hyperparameters(tuned)
    features = tuned.process.kernel.features
    features = replace(features, cliffs=measured_cliffs(tuned, process_columns))
    fit = condition_robustly(replace(tuned.process.kernel, features=features), tuned.process.noise, sample, slow_sign)
    return with_nested_validation(fit, sample, slow_sign, rng)


def _blend_weights(predictions: Floats, y: Floats, rng: np.random.Generator) -> Floats:
    """The posterior mean under Laplace errors. Unlike the best weights, it does not chase a few lucky points."""
    draws = rng.dirichlet(BLEND_PRIOR[: len(predictions)], BLEND_DRAWS)
    draws = np.vstack([draws, np.eye(len(predictions))[0]])
    errors = np.abs(draws @ predictions - y).mean(axis=1) + 1e-9
    weights = np.average(draws, axis=0, weights=(errors.min() / errors) ** len(y))
    weights[weights < SMALLEST_WEIGHT] = 0
    return np.asarray(weights / weights.sum())


def _boosted(process_fit: ProcessFit, sample: Sample, subset: Indices, rng: np.random.Generator) -> Surface:
    """The process took a subset, and boosted trees learn from the rest what it missed."""
    process, features = process_fit.process, process_fit.process.kernel.features
    rest = rng.permutation(np.delete(np.arange(len(sample)), subset))
    size = min(int(CHECKED_SHARE * len(sample)), MOST_CHECKED, len(rest) // 3)
    checked, stopping = rest[:size], rest[size : 2 * size]

    predicted = np.empty(len(sample))
    predicted[subset], predicted[rest] = process_fit.held_out, process(sample.x[rest])
    left = replace(sample, y=(sample.y - predicted).round(6))
    trees = boost_residuals(features, left[np.r_[subset, rest[2 * size :]]], left[stopping], int(rng.integers(2**31)))

    held_out, variance = np.full(len(sample), np.nan), np.full(len(sample), np.nan)
    held_out[checked] = predicted[checked] + trees(sample.x[checked])
    variance[checked] = process.variance(sample.x[checked]) + process.noise
    return Surface(process_fit, 1.0, WeightedSum([trees], np.ones(1)), held_out, variance)
