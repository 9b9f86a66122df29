"""Weighing the scaling hypotheses along one parameter.

No trend is exact. What is left of the data is modelled as any function of the other parameters, plus noise, plus a
drift that grows with the distance from the largest run: that is what makes the largest runs count most.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from perfcast.methods.auto.extrapolation.form import OWN_INPUTS, TrendInputs, Trends
from perfcast.methods.auto.extrapolation.hypotheses import HYPOTHESES
from perfcast.methods.auto.extrapolation.solver import solve
from perfcast.methods.auto.process.form import GaussianProcess, matern
from perfcast.methods.common.sample import Sample
from perfcast.support.arrays import Floats

# The sizes that are tried, each with its log prior odds.
NOISES = {0.004: -1.5, 0.012: -0.8, 0.035: 0.6, 0.1: -0.2, 0.25: -1.8}
DRIFTS = {0.003: 1.4, 0.03: -0.2, 0.1: -0.3, 0.3: -1.0}
QUICK_DRIFTS = (0.003, 0.1)
OWN_DRIFTS = (0.003, 0.01, 0.025, 0.06, 0.15, 0.3)  # of one curve in a table against its neighbours
OUTLIER_VARIANCE, OUTLIER_LOG_ODDS = 0.25, -2.4
MOST_FOR_ALL_NOISES = 24  # more points than this settle the noise by themselves

LEVEL_VARIANCE = 9.0
TILT = 0.05  # the prior change of slope per unit of another parameter
CATEGORY_WIDTH = 1.2
SIMILAR_WITHIN = 0.6  # curves this close in the other parameters' ranges drift alike
# Evidence counts less for each further point. In full it would be sure of a trend that merely fits least badly.
EFFECTIVE_POINTS, SHARP_GAIN = 3.6, 6.0
SLOWEST_GROWTH = 0.5  # in the logarithm, for each unit of the parameter
QUIET_NOISE = 0.012
MOST_TRENDS = 96


@dataclass(frozen=True)
class ResidualModel:
    noise: float
    drift: float
    own_drift: float = 0.0
    outlier: int | None = None

    @property
    def log_odds(self) -> float:
        return NOISES[self.noise] + DRIFTS[self.drift] + OUTLIER_LOG_ODDS * (self.outlier is not None)


def weigh_trends(
    process: GaussianProcess, sample: Sample, column: int, sign: float, *, of_processes: bool, quick: bool
) -> tuple[Trends, Floats, float]:
    """The likeliest trends, their weights under sharper evidence, and the chance that one of them is exact."""
    problem = _TrendProblem(process, sample, column, sign)
    residual_models, start = problem.residual_models(quick)
    covariances = [*map(problem.covariance, residual_models)]
    solutions = solve(covariances, problem.inputs, problem.y, problem.prior_width, 14 if start is None else 5, start)
    odds = [h.odds_for_processes if of_processes else h.odds_otherwise for h in HYPOTHESES]
    prior = np.add.outer([residuals_model.log_odds for residuals_model in residual_models], np.log(odds))
    # Slowed down, exponential growth would mimic a power within the data, and run away beyond it.
    is_exponential = np.array([hypothesis.terms[0].growth > 0 for hypothesis in HYPOTHESES])
    prior[
        is_exponential & (of_processes | (solutions.coefficients[:, :, 0, OWN_INPUTS - 1] < SLOWEST_GROWTH))
    ] = -np.inf
    costs = solutions.costs / (1 + len(sample) / EFFECTIVE_POINTS)
    weights = np.array([softmax(prior - gain * costs).ravel() for gain in (1, SHARP_GAIN)])
    is_quiet = [model.noise <= QUIET_NOISE and model.drift == min(DRIFTS) for model in residual_models]
    # A few runs can lie on a trend by luck.
    shown = np.clip((len(np.unique(sample.x[:, column])) - 4) / 3, 0, 1)
    quiet = weights[1].reshape(prior.shape)[is_quiet].sum()
    exactness = float(shown * quiet**2 / (quiet**2 + (1 - quiet) ** 2))  # nearly a yes or a no
    weights[0] += exactness * (weights[1] - weights[0])
    kept = np.argsort(-weights.sum(axis=0), kind="stable")[:MOST_TRENDS]
    weights, dual_weights = weights[:, kept], solutions.dual_weights.reshape(prior.size, -1)[kept]
    trends = Trends(
        problem.trend_inputs,
        sign,
        solutions.coefficients.reshape(prior.size, *solutions.coefficients.shape[2:])[kept],
        np.resize([hypothesis.sharpness for hypothesis in HYPOTHESES], prior.size)[kept],
        dual_weights @ problem.tilt_inputs * problem.tilt_variance,
        LEVEL_VARIANCE * dual_weights.sum(axis=1) + sign * sample.y.mean(),
        weights[0] / weights[0].sum(),
    )
    return trends, weights[1] / weights[1].sum(), exactness


class _TrendProblem:
    def __init__(self, process: GaussianProcess, sample: Sample, column: int, sign: float) -> None:
        features = process.kernel.features
        self.trend_inputs = TrendInputs.of(features, column, sample.x)
        self.inputs, self.y = self.trend_inputs(sample.x), sign * (sample.y - sample.y.mean())
        self._along, others = self.inputs[:, 1], self.inputs[:, OWN_INPUTS:]
        self._is_table, self._process_noise = sample.x.shape[1] > 1, process.noise

        widths = [block.columns.shape[1] for block in features.coordinates(sample.x[:1])]
        owner = np.repeat(np.arange(len(widths)), widths)
        used = np.isin(owner, self.trend_inputs.others)
        axes = [features.axes[place] for place in owner[used]]
        self.prior_width = np.array([CATEGORY_WIDTH if a.is_category else max(0.6 * a.span, 0.5) for a in axes])
        self.tilt_inputs, self.tilt_variance = (
            others * self._along[:, None],
            (TILT * self.prior_width / CATEGORY_WIDTH) ** 2,
        )

        self._fixed = (
            LEVEL_VARIANCE + self.tilt_inputs * self.tilt_variance @ self.tilt_inputs.T + np.diag(sample.variance)
        )
        similarity = np.ones_like(self._fixed)
        if self._is_table:
            at_edge = sample.x.copy()
            at_edge[:, column] = features.axes[column].high
            self._fixed += process.kernel(at_edge, at_edge)
        if used.any():
            stretch = process.kernel.stretches[0][used]
            stretched = others * stretch * np.sqrt(3 / np.mean(stretch**2)) / SIMILAR_WITHIN
            similarity = matern(stretched, stretched)[0]
        # A random walk of the level and of the slope, both starting at the largest run.
        near, far = np.minimum.outer(-self._along, -self._along), np.maximum.outer(-self._along, -self._along)
        bend = near**2 * (3 * far - near) / 6
        self._drift, self._own_drift = 0.1 * near + bend, (0.2 * near + bend) * similarity

    def covariance(self, residuals_model: ResidualModel) -> Floats:
        noise = residuals_model.noise**2 + OUTLIER_VARIANCE * (np.arange(len(self.y)) == residuals_model.outlier)
        return np.asarray(
            self._fixed
            + np.diag(noise)
            + residuals_model.drift**2 * self._drift
            + residuals_model.own_drift**2 * self._own_drift
        )

    def residual_models(self, quick: bool) -> tuple[list[ResidualModel], Floats | None]:
        """Those to try, and the coefficients of a first fit, if one was made."""
        if self._is_table or len(self.y) > MOST_FOR_ALL_NOISES:
            best, start = self._best_residual_model()
            return [replace(best, drift=drift) for drift in (QUICK_DRIFTS if quick else DRIFTS)], start
        # A few points cannot show an outlier by themselves, but a trend through the others can.
        quiet = product(list(NOISES)[1:3], list(DRIFTS)[:2], self._suspects())
        spoilt = [ResidualModel(noise, drift, outlier=suspect) for noise, drift, suspect in quiet]
        return [ResidualModel(noise, drift) for noise, drift in product(NOISES, DRIFTS)] + spoilt, None

    def _suspects(self) -> list[int]:
        """The point that lies highest above its neighbours, and the last one."""
        if len(self.y) < 4:
            return []
        order = np.argsort(self._along)
        x, y = self._along[order], self.y[order]
        between = y[:-2] + (y[2:] - y[:-2]) * (x[1:-1] - x[:-2]) / np.maximum(x[2:] - x[:-2], 1e-12)
        return [int(order[1 + np.argmax(y[1:-1] - between)]), int(order[-1])]

    def _best_residual_model(self) -> tuple[ResidualModel, Floats]:
        """The noise and own drift that suit the residuals of a quick first fit."""
        noise = min(NOISES, key=lambda noise: abs(np.log(noise**2 / self._process_noise / 1.7)))
        best = ResidualModel(noise, 0.03, 0.05 * self._is_table)
        pilot = solve([self.covariance(best)], self.inputs, self.y, self.prior_width, steps=8)
        residuals = pilot.residuals[0, np.argsort(pilot.costs[0])[:3]].T

        def cost(residuals_model: ResidualModel) -> float:
            factor = np.linalg.cholesky(self.covariance(residuals_model))
            whitened = solve_triangular(factor, residuals, lower=True)
            return float((whitened**2).sum(axis=0).min() / 2 + np.log(np.diag(factor)).sum())

        for _ in range(2):
            if self._is_table:
                best = min((replace(best, own_drift=drift) for drift in OWN_DRIFTS), key=cost)
            best = min((replace(best, noise=noise) for noise in NOISES), key=cost)
        return best, pilot.coefficients[0]
