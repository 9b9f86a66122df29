"""From held-out errors to the quantiles of future ones."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtr, stdtrit

from perfcast.methods.common.band import Banded
from perfcast.methods.common.features import Features
from perfcast.methods.common.forecaster import Quantiles
from perfcast.methods.common.forms import Form
from perfcast.methods.common.scale import TargetScale
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError

NORMAL_SCORES = np.linspace(-5, 5, 101)
PROBABILITIES = ndtr(NORMAL_SCORES)
TAIL_DEGREES = 5  # run times have heavier tails than a normal distribution
TRUSTED_TAIL_COUNT = 6  # with this many errors beyond a quantile, they count as much as the assumed shape
MATCHED_LEVEL = 0.85  # the assumed shape is scaled to the errors here, near where intervals are asked for
BLIND_DRIFT = 0.6  # most methods may miss a proportional trend entirely
FORMULA_DRIFT = 0.25  # gives laws a coverage near 90% on benchmarks/accuracy


def student_quantiles(scale: float, degrees: float = TAIL_DEGREES) -> Quantiles:
    return Quantiles(NORMAL_SCORES, scale * _student(degrees))


@lru_cache
def _student(degrees: float) -> Floats:
    return np.asarray(stdtrit(degrees, PROBABILITIES))


def calibrate(errors: Floats, configurations: int, expected: float | None = None) -> Quantiles:
    """The errors' own quantiles where there are enough of them, and Student's t further out.

    `expected` is the scale that the errors should have, which steadies an estimate from very few.
    """
    places = np.arange(len(errors))  # np.quantile's overhead would show over a thousand regions
    degrees = 1 / (1 / TAIL_DEGREES + 1 / (configurations + 2))  # an unsure scale fattens the tails
    scale = np.interp(MATCHED_LEVEL * (len(errors) - 1), places, np.sort(np.abs(errors))) / stdtrit(
        TAIL_DEGREES, (1 + MATCHED_LEVEL) / 2
    )
    if expected is not None:
        scale = np.sqrt((configurations * scale**2 + 4 * expected**2) / (configurations + 4))
    assumed = student_quantiles(max(float(scale), 1e-9), degrees).errors
    beyond = np.maximum(configurations * np.minimum(PROBABILITIES, 1 - PROBABILITIES) - 1, 0)
    trust = beyond / (beyond + TRUSTED_TAIL_COUNT)
    mixed = trust * np.interp(PROBABILITIES * (len(errors) + 1) - 1, places, np.sort(errors)) + (1 - trust) * assumed
    # An interval holds the prediction, and grows with its level, even where the errors are one-sided.
    middle = len(mixed) // 2
    upper = np.maximum.accumulate(np.maximum(mixed[middle + 1 :], 0)) + 1e-3 * assumed[middle + 1 :]
    lower = np.minimum.accumulate(np.minimum(mixed[middle - 1 :: -1], 0)) + 1e-3 * assumed[middle - 1 :: -1]
    return Quantiles(NORMAL_SCORES, np.r_[lower[::-1], 0.0, upper])


def with_band(
    form: Form, x: Floats, y: Floats, held_out: Floats, checked: int, schema: Schema, *, is_formula: bool
) -> Banded:
    """`held_out` predicts the runs `y`, of `checked` configurations."""
    # Like the logarithm across the measured values, but defined at zero and below.
    scale = TargetScale(TargetScale.of(y).knee or float(y.min()) / (1e4 if is_formula else 2), signed=True)
    errors = (scale.forward(y) - scale.forward(held_out))[np.isfinite(held_out)]
    features, drift = Features.of(x, schema.category_columns), FORMULA_DRIFT if is_formula else BLIND_DRIFT
    steady = [column for column in schema.step_columns if is_formula and _grows_linearly(form, x[-1], column)]
    return Banded(
        form, features, scale, calibrate(errors, checked), student_quantiles(1), bool(y.min() >= 0), drift, steady
    )


def _grows_linearly(form: Form, point: Floats, column: int) -> bool:
    points = np.tile(point, (3, 1))
    points[:, column] *= [1, 2, 3]
    try:
        first, second = np.diff(form(points))
    except PerfcastError:  # the user's formula is not defined there
        return False
    return bool(first > 0 and np.isclose(first, second, atol=0))
