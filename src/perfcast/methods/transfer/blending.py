"""Fitting the adapters and forests of `form.py`, and their weights against a model of the new runs alone.

A few runs cannot determine an adapter's ten variances, or the weights, so both are posterior means and not optima.
Shapes use m for the new machine's configurations, and k for the variances.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from perfcast.methods.auto.extra_trees import blended, fit_forest
from perfcast.methods.auto.form import Surfaced
from perfcast.methods.common.calibration import calibrate, student_quantiles
from perfcast.methods.common.features import Axis, Features, stack
from perfcast.methods.common.forecaster import Forecaster
from perfcast.methods.common.sample import Sample
from perfcast.methods.common.scale import TargetScale
from perfcast.methods.transfer.bridge import Bridge
from perfcast.methods.transfer.form import Adapter, Differences, SourceModel, SourcePoints, Transferred
from perfcast.runs.repeats import Repeats
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats

DRAWS, ROUNDS = 300, 3  # of importance sampling; each round's proposal is fitted to the round before
MOST_WEIGHED = 60  # runs; every draw inverts their covariance
FEWEST_EFFECTIVE = 20  # the effective sample size that tempering keeps, so that the proposal does not collapse
WIDTH = 1.8  # of each log variance's prior
JITTER = 1e-6
SMALLEST_VARIANCE = 0.01  # added to that of the new runs' logarithms, which may be zero
UNITLESS = ("slope", "doubt")

# Dirichlet priors below one favour blends in which a single member leads.
SOURCE_PRIOR = np.array([[0.4, 0.2], [0.2, 0.1]])  # rows: the GP, the forest; a column for each of PRIORS
ALONE_PRIOR = 0.2
BLEND_DRAWS = 4000
SHARPNESS = 2  # of the weights' likelihood; Laplace errors would give 1, which was slower to drop a poor source
UNAVOIDABLE_ERROR = 0.003  # keeps a lucky exact fit from deciding everything
SMALLEST_SKILL = 0.02
MOST_RUNS = 600  # configurations; with more, the model without a source leads anyway
SMALLEST_SPREAD = 0.05  # of a source's log predictions, which are divided by it
# A few small runs say little of the large ones, so a source's own shape leads there until many runs speak against it.
SAME_SHAPE_ODDS, SHAPE_TOLERANCE = 100.0, 0.2
FLAT_VARIANCE = 0.1  # of log values that show no trend to speak of
EXPECTED_SCALE = 0.9  # of held-out errors, in their deviations


@dataclass(frozen=True)
class AdapterPrior:
    """log variances[k] ~ N(centres[k], WIDTH²) + a term that all share. Chosen on benchmarks/accuracy."""

    offset: float
    shared_width: float  # of a factor on all variances at once
    relative: bool  # whether the variances are shares of the new runs' own
    centres: dict[str, float]


ALIKE = AdapterPrior(
    offset=1.0,
    shared_width=1.5,
    relative=False,
    centres={"slope": -4, "trend": -4.5, "tilt": -6, "smooth": -5, "local": -5.5, "additive": -5, "rough": -5.5}
    | {"inherited": -4.5, "noise": -7, "doubt": -1.5},
)
LOOSELY_RELATED = AdapterPrior(
    offset=0.3,
    shared_width=0.7,
    relative=True,
    centres={"slope": -1, "trend": -1, "tilt": -7, "smooth": -3, "local": -4, "additive": -3, "rough": -6}
    | {"inherited": -2, "noise": -6, "doubt": -3},
)
PRIORS = (ALIKE, LOOSELY_RELATED)


@dataclass(frozen=True)
class AdapterFit:
    adapter: Adapter
    held_out: Floats
    held_out_variance: Floats


def _fit_adapter(
    prior: AdapterPrior, kernels: dict[str, Floats], runs: SourcePoints, sample: Sample, rng: np.random.Generator
) -> AdapterFit:
    parts = kernels | {"noise": np.eye(len(sample)), "doubt": np.diag(runs.source_variance)}
    stacked = np.array(list(parts.values()))
    unit = np.log(sample.y.var() + SMALLEST_VARIANCE) if prior.relative else 0.0
    centres = np.array([prior.centres[name] + unit * (name not in UNITLESS) for name in parts])
    mixing = np.c_[WIDTH * np.eye(len(parts)), [prior.shared_width * (name != "doubt") for name in parts]]
    residuals = sample.y - prior.offset * runs.guess
    mean, fixed = float(residuals.mean()), Adapter.level_variance + np.diag(sample.variance + JITTER)
    residuals -= mean

    few = sample.thinned(MOST_WEIGHED, rng)
    drawn, log_weights, inverses = _sample_variances(
        centres, mixing, stacked[:, few][:, :, few], fixed[few][:, few], residuals[few], rng
    )
    variances = softmax(log_weights) @ drawn
    factor = np.linalg.cholesky(np.tensordot(variances, stacked, 1) + fixed)
    whitener = np.ascontiguousarray(solve_triangular(factor, np.eye(len(residuals)), lower=True))
    weights = whitener.T @ (whitener @ residuals)
    if len(few) == len(sample):
        errors, spread = _leave_one_out(inverses, log_weights, residuals)
    else:  # one run among so many hardly moves the variances
        spread = 1 / (whitener**2).sum(axis=0)
        errors = weights * spread
    adapter = Adapter(prior.offset, dict(zip(parts, variances.tolist(), strict=True)), mean, weights, whitener)
    return AdapterFit(adapter, sample.y - errors, np.maximum(spread - sample.variance, JITTER))


def _sample_variances(
    centres: Floats, mixing: Floats, parts: Floats, fixed: Floats, y: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """Adaptive importance sampling of variances = exp(centres + mixing·z), z ~ N(0, I), given y ~ N(0, C).

    C = variances·parts + fixed, with parts (k, m, m). Returns the variances (DRAWS, k), log weights, and each C⁻¹.
    """
    middle, width = np.zeros(mixing.shape[1]), np.ones(mixing.shape[1])
    for _ in range(ROUNDS):
        steps = rng.standard_normal((DRAWS, len(middle)))
        scores = middle + width * steps
        variances = np.exp(centres + scores @ mixing.T)
        covariances = np.tensordot(variances, parts, 1) + fixed
        inverses = np.linalg.inv(covariances)
        misfit = inverses @ y @ y + np.linalg.slogdet(covariances)[1]
        log_weights = -(misfit + (scores**2 - steps**2).sum(axis=1)) / 2
        tempered = (softmax(log_weights * 0.7**cooling) for cooling in range(200))
        weights = next(weights for weights in tempered if weights @ weights < 1 / FEWEST_EFFECTIVE)
        middle = weights @ scores
        width = np.sqrt(weights @ (scores - middle) ** 2 + 0.1)
    return variances, log_weights, np.asarray(inverses)


def _leave_one_out(inverses: Floats, log_weights: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Errors (C⁻¹y)ᵢ / C⁻¹ᵢᵢ and variances 1 / C⁻¹ᵢᵢ, each (m,), with run i left out of the draws' weights too."""
    variances = 1 / np.einsum("dii->di", inverses)
    errors = inverses @ y * variances
    weights = softmax(log_weights[:, None] + (errors**2 / variances + np.log(variances)) / 2, axis=0)
    return (weights * errors).sum(axis=0), (weights * variances).sum(axis=0)


@dataclass(frozen=True)
class BridgedSource:
    """A source, in the new machine's columns."""

    bridge: Bridge
    points: Floats  # some that it measured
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
    schema: Schema,
    sources: list[BridgedSource],
    alone: Forecaster,
    alone_held_out: Floats,
    rng: np.random.Generator,
) -> TransferFit:
    categorical, run_variance = schema.category_columns, (repeats.noise or 0.0) ** 2
    whole = Sample(repeats.points, scale.forward(repeats.values), run_variance / repeats.counts)
    rows = np.flatnonzero(np.isfinite(alone_held_out))
    rows = rows[whole[rows].thinned(MOST_RUNS, rng)]
    sample, without = whole[rows], scale.forward(alone_held_out[rows])
    features = Features.of(np.vstack([whole.x, *(source.points for source in sources)]), categorical)
    guides, held_outs, variances = zip(*(_fit_source(source, features, sample, rng) for source in sources), strict=True)

    # A source that predicts its own runs poorly gets a small prior weight.
    priors = [SOURCE_PRIOR * np.clip(2 * source.skill, SMALLEST_SKILL, 1) for source in sources]
    weights, held_out = _blend_weights(np.hstack(held_outs), np.hstack(priors) / len(sources), without, sample.y, rng)
    singly = [held_out]
    if len(sources) > 1:
        singly = [_blend_weights(*guide, without, sample.y, rng)[1] for guide in zip(held_outs, priors, strict=True)]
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
    error, error_without, *by_source = np.abs(np.array([held_out, without, *singly]) - sample.y).mean(axis=1).tolist()
    shape_weights = _shape_weights(np.array([guide.runs[1] for guide in guides]), sample.y, error, shares)
    alone_weight, outside = float(weights[-1]), student_quantiles(1)
    form = Transferred(
        scale,
        own,
        alone,
        list(guides),
        alone_weight,
        guided,
        run_variance,
        inside,
        outside,
        shape_weights,
        list(schema.step_columns),
    )
    return TransferFit(form, scale.backward(by_configuration[0]), error, error_without, by_source, shares.tolist())


def _shape_weights(guesses: Floats, y: Floats, blend_error: float, shares: Floats) -> list[float]:
    """Each source times a constant, against the blend, by held-out error. `guesses` is (sources, m)."""
    ratios = y - guesses
    errors = np.abs(ratios - ratios.mean(axis=1, keepdims=True)).mean(axis=1) * len(y) / max(len(y) - 1, 1)
    evidence = len(y) * np.log((blend_error + SHAPE_TOLERANCE) / (errors + SHAPE_TOLERANCE))
    # Above 1, the runs are flatter without the source than with it, which even two of them can show.
    contradiction = ratios.var(axis=1) / (y.var() + FLAT_VARIANCE)
    log_odds = np.log(SAME_SHAPE_ODDS * shares / shares.sum()) + evidence - contradiction**2
    return [float(weight) for weight in softmax(np.append(log_odds, 0))[:-1]]


def _fit_source(
    source: BridgedSource, features: Features, sample: Sample, rng: np.random.Generator
) -> tuple[SourceModel, Floats, Floats]:
    """The model, the held-out predictions of its GPs and forests (2, priors, m), and the GPs' variances (priors, m)."""
    everywhere = np.vstack([source.points, sample.x])
    guesses = source.bridge(everywhere)[0]
    differences = _differences(source.bridge, features, everywhere, guesses)
    runs = differences.with_source(sample.x)
    kernels = differences.between(runs, runs)
    fits = [_fit_adapter(prior, kernels, runs, sample, rng) for prior in PRIORS]

    with_guess = Features([*features.axes, Axis.of(guesses, linear=True)])
    forests, by_trees = [], []
    for prior in PRIORS:
        trusted = prior.offset * runs.guess
        residuals = replace(sample, x=np.c_[sample.x, runs.guess], y=sample.y - trusted)
        trees, held_out = fit_forest(with_guess, residuals, rng, on_trend=False)
        forests.append(blended(with_guess, [trees], np.ones(1)))
        by_trees.append(held_out + trusted)
    guide = SourceModel(differences, list(runs), [fit.adapter for fit in fits], forests)
    return guide, np.array([[fit.held_out for fit in fits], by_trees]), np.array([f.held_out_variance for f in fits])


def _differences(bridge: Bridge, features: Features, x: Floats, guesses: Floats) -> Differences:
    kernel, kernel_variance = None, 1.0
    if isinstance(bridge.form, Surfaced):
        kernel = bridge.form.process.kernel
        there = kernel.features.clip(bridge.nearest(x))
        covariance = kernel(there, there)
        kernel_variance = max(float(np.diag(covariance).mean() - covariance.mean()), 1e-4 * float(covariance.mean()))
    trend_variance = float(stack(features.coordinates(x)).var(axis=0).sum())
    spread = max(float(guesses.std()), SMALLEST_SPREAD)
    return Differences(bridge, features, float(guesses.mean()), spread, trend_variance, kernel, kernel_variance)


def _blend_weights(
    guided: Floats, prior: Floats, alone: Floats, y: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The posterior mean of w ~ Dirichlet(prior), with likelihood (Σᵢ |w·predictionsᵢ - yᵢ|)^(-SHARPNESS·m).

    `alone` gets the last weight. Also returns each run's prediction (m,) by weights fitted without it.
    """
    draws = rng.dirichlet(np.append(prior, ALONE_PRIOR), BLEND_DRAWS)
    blends = draws @ np.vstack([guided.reshape(-1, len(y)), alone])
    errors = np.abs(blends - y) + UNAVOIDABLE_ERROR
    total = errors.sum(axis=1, keepdims=True)
    weights = softmax(-SHARPNESS * len(y) * np.log(total[:, 0])) @ draws
    unseen = softmax(-SHARPNESS * (len(y) - 1) * np.log(total - errors), axis=0)
    return weights, (unseen * blends).sum(axis=0)
