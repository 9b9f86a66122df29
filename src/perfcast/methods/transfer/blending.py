"""Weighing what each source says against a model of the new runs alone."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from perfcast.methods.auto.form import Forecast
from perfcast.methods.auto.trees import fit_forest
from perfcast.methods.common.calibration import calibrate, student_quantiles
from perfcast.methods.common.features import Axis, Features, stack
from perfcast.methods.common.forecaster import Forecaster
from perfcast.methods.common.sample import Sample
from perfcast.methods.common.scale import TargetScale
from perfcast.methods.transfer.adapter import Differences
from perfcast.methods.transfer.adapting import ALIKE, LOOSELY_RELATED, fit_adapter
from perfcast.methods.transfer.bridge import Bridge
from perfcast.methods.transfer.form import SourceModel, Transferred
from perfcast.runs.repeats import Repeats
from perfcast.support.arrays import Floats

TRUST_PRIORS = (ALIKE, LOOSELY_RELATED)
# Dirichlet priors below one favour blends in which a single member leads.
GUIDE_PRIOR = np.array([[0.4, 0.2], [0.2, 0.1]])  # by process or forest, and by trust_prior
ALONE_PRIOR = 0.2
BLEND_DRAWS = 4000
SHARPNESS = 2  # of the weights' likelihood; Laplace errors would give 1, which was slower to drop a poor source
UNAVOIDABLE_ERROR = 0.003  # keeps a lucky exact fit from deciding everything
SMALLEST_SKILL = 0.02
MOST_RUNS = 600  # configurations; with more, the model without a source leads anyway
SMALLEST_SPREAD = 0.05  # of a source's log predictions, as a yardstick
EXPECTED_SCALE = 0.9  # of held-out errors, in their deviations


@dataclass(frozen=True)
class BridgedSource:
    """A source, ready to be followed."""

    bridge: Bridge
    points: Floats  # some that it measured, in the new machine's columns
    skill: float  # the share of its own runs' variation that it predicts


@dataclass(frozen=True)
class TransferFit:
    form: Transferred
    held_out: Floats  # by configuration; NaN where it was not checked
    error: float
    error_without: float
    errors: list[float]  # with each source as the only one
    shares: list[float]


def blend(
    repeats: Repeats,
    scale: TargetScale,
    categorical: tuple[int, ...],
    sources: list[BridgedSource],
    alone: Forecaster,
    alone_held_out: Floats,
    rng: np.random.Generator,
) -> TransferFit:
    run_variance = (repeats.noise or 0.0) ** 2
    whole = Sample(repeats.points, scale.forward(repeats.values), run_variance / repeats.counts)
    rows = np.flatnonzero(np.isfinite(alone_held_out))
    rows = rows[whole[rows].thinned(MOST_RUNS, rng)]
    sample, without = whole[rows], scale.forward(alone_held_out[rows])
    features = Features.of(np.vstack([whole.x, *(source.points for source in sources)]), categorical)
    guides, held_outs, variances = zip(*(_fit_guide(source, features, sample, rng) for source in sources), strict=True)

    # A source that cannot predict its own runs has little but noise to pass on.
    priors = [GUIDE_PRIOR * np.clip(2 * source.skill, SMALLEST_SKILL, 1) for source in sources]
    weights, held_out = _weigh(np.hstack(held_outs), np.hstack(priors) / len(sources), without, sample.y, rng)
    singly = [held_out]
    if len(sources) > 1:
        singly = [_weigh(*guide, without, sample.y, rng)[1] for guide in zip(held_outs, priors, strict=True)]
    guided = weights[:-1].reshape(2, -1) + 1e-9
    shares = guided.reshape(2, len(sources), -1).sum(axis=(0, 2))
    guided /= guided.sum()

    deviations = np.sqrt(guided.sum(axis=0) @ np.vstack(variances) + run_variance)
    by_configuration = np.full((2, len(whole)), np.nan)
    by_configuration[:, rows] = held_out, deviations
    predicted, deviation = by_configuration[:, repeats.owner]
    errors = (whole.y[repeats.owner] + np.nan_to_num(repeats.scatter) - predicted) / deviation
    errors = errors[np.isfinite(errors)]
    inside = calibrate(np.r_[errors, -errors], len(rows), expected=EXPECTED_SCALE)  # few runs show no reliable skew
    own = Features.of(whole.x, categorical)
    form = Transferred(
        scale, own, alone, list(guides), float(weights[-1]), guided, run_variance, inside, student_quantiles(1)
    )
    error, error_without, *by_source = np.abs(np.array([held_out, without, *singly]) - sample.y).mean(axis=1).tolist()
    return TransferFit(form, scale.backward(by_configuration[0]), error, error_without, by_source, shares.tolist())


def _fit_guide(
    source: BridgedSource, features: Features, sample: Sample, rng: np.random.Generator
) -> tuple[SourceModel, Floats, Floats]:
    """The guide; its held-out predictions, by process or forest and by trust_prior; and the processes' variances."""
    everywhere = np.vstack([source.points, sample.x])
    guesses = source.bridge(everywhere)[0]
    differences = _differences(source.bridge, features, everywhere, guesses)
    runs = differences.guide(sample.x)
    kernels = differences.between(runs, runs)
    fits = [fit_adapter(trust_prior, kernels, runs, sample, rng) for trust_prior in TRUST_PRIORS]

    with_guess = Features([*features.axes, Axis.of(guesses, linear=True)])
    forests, by_trees = [], []
    for trust_prior in TRUST_PRIORS:
        trusted = trust_prior.offset * runs.guess
        left = replace(sample, x=np.c_[sample.x, runs.guess], y=sample.y - trusted)
        forest, held_out = fit_forest(with_guess, left, rng, on_trend=False)
        forests.append(forest)
        by_trees.append(held_out + trusted)
    guide = SourceModel(differences, list(runs), [fit.adapter for fit in fits], forests)
    return guide, np.array([[fit.held_out for fit in fits], by_trees]), np.array([f.held_out_variance for f in fits])


def _differences(bridge: Bridge, features: Features, x: Floats, guesses: Floats) -> Differences:
    kernel, kernel_variance = None, 1.0
    if isinstance(bridge.form, Forecast):
        kernel = bridge.form.process.kernel
        there = kernel.features.clip(bridge.nearest(x))
        covariance = kernel(there, there)
        kernel_variance = max(float(np.diag(covariance).mean() - covariance.mean()), 1e-4 * float(covariance.mean()))
    trend_variance = float(stack(features.coordinates(x)).var(axis=0).sum())
    spread = max(float(guesses.std()), SMALLEST_SPREAD)
    return Differences(bridge, features, float(guesses.mean()), spread, trend_variance, kernel, kernel_variance)


def _weigh(guided: Floats, prior: Floats, alone: Floats, y: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The posterior mean weights, `alone` last; and each run's prediction by weights that did not see it."""
    draws = rng.dirichlet(np.append(prior, ALONE_PRIOR), BLEND_DRAWS)
    blends = draws @ np.vstack([guided.reshape(-1, len(y)), alone])
    errors = np.abs(blends - y) + UNAVOIDABLE_ERROR
    total = errors.sum(axis=1, keepdims=True)
    weights = softmax(-SHARPNESS * len(y) * np.log(total[:, 0])) @ draws
    unseen = softmax(-SHARPNESS * (len(y) - 1) * np.log(total - errors), axis=0)
    return weights, (unseen * blends).sum(axis=0)
