"""Fitting scaling laws along one parameter."""

import numpy as np
from scipy.optimize import least_squares

from perfcast.arrays import Floats
from perfcast.estimators.auto.sample import Sample
from perfcast.forms.features import Features
from perfcast.forms.laws import AxisLaws, combine, law_inputs

# The exponents near which each law's terms start: work that divides, a constant, overhead that grows.
EXPONENTS = [(-1, -1, 0), (-1, 0, 0.5), (-1, 0, 1), (-0.5, 0, 0), (0, 0, 0.33), (0, 0.5, 1), (0, 1, 1), (0, 1, 2)]
EXPONENT_WIDTH, OTHER_WIDTH = 0.15, 3.0
TYPICAL_MISFIT = 0.05
MOST_POINTS = 150


def fit_laws(features: Features, column: int, sample: Sample, sign: float, rng: np.random.Generator) -> AxisLaws:
    sample = sample[sample.thinned(MOST_POINTS, rng)]
    inputs = law_inputs(features, column, sample.x)
    y = sign * sample.y
    width = np.full((inputs.shape[1], 3), OTHER_WIDTH)
    width[1] = EXPONENT_WIDTH
    # The largest runs say the most about what lies beyond them.
    misfit = np.sqrt(TYPICAL_MISFIT**2 + sample.variance) * (1 + np.abs(inputs[:, 1]) / 2)

    def fit(exponents: tuple[float, ...]) -> tuple[float, Floats]:
        prior = np.zeros_like(width)
        prior[0], prior[1] = np.mean(y[inputs[:, 1] >= np.quantile(inputs[:, 1], 0.8)]) - 1, exponents

        def residuals(step: Floats) -> Floats:
            return np.append((combine(inputs @ (prior + width * step.reshape(-1, 3)))[0] - y) / misfit, step)

        def jacobian(step: Floats) -> Floats:
            shares = combine(inputs @ (prior + width * step.reshape(-1, 3)))[1]
            slopes = (inputs[:, :, None] * width * shares[:, None, :]).reshape(len(y), -1)
            return np.vstack([slopes / misfit[:, None], np.eye(width.size)])

        best = least_squares(residuals, np.zeros(width.size), jacobian, loss="soft_l1", f_scale=2, max_nfev=25)
        return best.cost, prior + width * best.x.reshape(-1, 3)

    costs, coefficients = map(np.array, zip(*map(fit, EXPONENTS), strict=True))
    weights = np.exp(-(costs - costs.min()) / max(1, costs.min() / 5))
    return AxisLaws(features, column, sign, coefficients, weights / weights.sum())
