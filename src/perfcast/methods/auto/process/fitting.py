"""Fitting the Gaussian process, with outliers set aside and its errors held out."""

from dataclasses import dataclass, replace
from math import gamma
from statistics import NormalDist

import numpy as np
from scipy.linalg import lapack

from perfcast.methods.auto.process.evidence import Evidence
from perfcast.methods.auto.process.form import GaussianProcess, Kernel
from perfcast.methods.common.features import Features
from perfcast.methods.common.sample import Sample, folds
from perfcast.support.arrays import Floats

MOST_RETUNED_POINTS = 150  # below this, tuning on a point flatters its error, so each fold tunes afresh
FOLDS = 5
PILOT_POINTS = 170

OUTLIER_ROUNDS = 2
OUTLIER_ODDS = {"slow": 0.03, "fast": 0.008}  # interference slows runs down
OUTLIER_SIZE = 0.7  # a typical one, as a log ratio
LIKELY_OUTLIER = 0.4
MEDIAN_SQUARE = NormalDist().inv_cdf(0.75) ** 2  # of a standard normal error


@dataclass(frozen=True)
class ProcessFit:
    process: GaussianProcess
    sample: Sample  # with the outliers' variance raised
    held_out: Floats  # each point predicted without itself
    held_out_variance: Floats  # of the true value there, plus the process's noise


def with_nested_validation(fit: ProcessFit, sample: Sample, slow_sign: float, rng: np.random.Generator) -> ProcessFit:
    """On few points, hold each one out of the tuning too. `slow_sign` is the sign of a slowed-down run's error."""
    if not 2 < len(sample) <= MOST_RETUNED_POINTS:
        return fit
    held_out, variance = np.empty(len(sample)), np.empty(len(sample))
    for hidden in folds(len(sample), FOLDS, rng):
        honest = condition_robustly(*tune(fit.process.kernel.features, sample[~hidden], slow_sign), sample, slow_sign)
        held_out[hidden], variance[hidden] = honest.held_out[hidden], honest.held_out_variance[hidden]
    return replace(fit, held_out=held_out, held_out_variance=variance)


def tune(features: Features, sample: Sample, slow_sign: float) -> tuple[Kernel, float]:
    """A step costs the cube of the points, so a large sample is tuned on a part, and refined afterwards."""
    spread, rounds = float(sample.y.std()), OUTLIER_ROUNDS
    if _is_large(sample):
        sample, rounds = sample[sample.thinned(PILOT_POINTS, np.random.default_rng(0))], 1
    evidence = Evidence(features, sample.x, sample.y, spread)
    theta, downweighted = evidence.optimise(sample.variance, steps=30).theta, sample
    for _ in range(rounds):
        downweighted = downweight_outliers(condition(*evidence.kernel(theta), downweighted), sample, slow_sign)
        theta = evidence.optimise(downweighted.variance, theta, steps=15).theta
    return evidence.kernel(theta)


def refine_hyperparameters(fit: ProcessFit) -> ProcessFit:
    process, sample = fit.process, fit.sample
    if not _is_large(sample):
        return fit
    evidence = Evidence(process.kernel.features, sample.x, sample.y, float(sample.y.std()))
    theta = evidence.optimise(sample.variance, evidence.theta(process.kernel, process.noise), steps=12).theta
    return condition(*evidence.kernel(theta), sample)


def _is_large(sample: Sample) -> bool:
    return len(sample) > 1.5 * PILOT_POINTS


def condition_robustly(kernel: Kernel, noise: float, sample: Sample, slow_sign: float) -> ProcessFit:
    covariance = kernel(sample.x, sample.x)
    fit = condition(kernel, noise, sample, covariance)
    for _ in range(OUTLIER_ROUNDS):
        downweighted = downweight_outliers(fit, sample, slow_sign)
        if np.array_equal(downweighted.variance, fit.sample.variance):
            break
        fit = condition(kernel, noise, downweighted, covariance)
    return fit


def condition(kernel: Kernel, noise: float, sample: Sample, covariance: Floats | None = None) -> ProcessFit:
    if covariance is None:
        covariance = kernel(sample.x, sample.x)
    factor, failed = lapack.dpotrf(covariance + np.diag(noise + sample.variance), lower=1)
    if failed:  # round-off, on data without any noise
        return condition(kernel, 10 * noise, sample, covariance)
    whitener = lapack.dtrtri(factor, lower=1)[0]
    mean = float(sample.y.mean())
    weights = whitener.T @ (whitener @ (sample.y - mean))
    precision = (whitener**2).sum(axis=0)
    process = GaussianProcess(kernel, sample.x, weights, mean, noise, np.ascontiguousarray(whitener))
    return ProcessFit(
        process, sample, sample.y - weights / precision, np.maximum(1 / precision - sample.variance, noise)
    )


def downweight_outliers(fit: ProcessFit, sample: Sample, slow_sign: float) -> Sample:
    """Weigh each point's held-out error under "ordinary" against "outlier", and widen the likely outliers' noise."""
    error = sample.y - fit.held_out
    ordinary = fit.held_out_variance + sample.variance
    # Outliers inflate the fitted noise, and would hide behind it.
    ordinary *= np.clip(np.median(error**2 / ordinary) / MEDIAN_SQUARE, 0.4, 1.0)
    wild = 9 * ordinary + OUTLIER_SIZE**2
    odds = np.where(error * slow_sign > 0, OUTLIER_ODDS["slow"], OUTLIER_ODDS["fast"])
    as_outlier = odds * _student_density(error, 4, wild)
    chance = as_outlier / (as_outlier + _student_density(error, 8, ordinary))
    mixed = 1 / ((1 - chance) / ordinary + chance / np.maximum(wild, error**2))
    return replace(sample, variance=sample.variance + np.where(chance > LIKELY_OUTLIER, mixed - ordinary, 0.0))


def _student_density(error: Floats, degrees: int, squared_scale: Floats) -> Floats:
    """scipy.stats has it too, but takes longer to import than a small table takes to fit."""
    peak = gamma((degrees + 1) / 2) / gamma(degrees / 2) / np.sqrt(np.pi * degrees * squared_scale)
    return np.asarray(peak * (1 + error**2 / squared_scale / degrees) ** (-(degrees + 1) / 2))
