"""Validation and intervals for the methods that bring neither."""

import warnings

import numpy as np

from perfcast.methods.common.band import Banded
from perfcast.methods.common.calibration import calibrate, student_quantiles
from perfcast.methods.common.features import Features
from perfcast.methods.common.forms import Form
from perfcast.methods.common.regressor import FormRegressor
from perfcast.methods.common.sample import folds
from perfcast.methods.common.scale import TargetScale
from perfcast.methods.law.form import Law, UserFormula
from perfcast.methods.table import fit_encoded
from perfcast.runs.repeats import Repeats
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError, PerfcastWarning

FOLDS = 5
BLIND_DRIFT = 0.6  # most methods may miss a proportional trend entirely
LAW_DRIFT = 0.25  # gives laws a coverage near 90% on benchmarks/accuracy
ENOUGH_CHECKED = 1000  # configurations; further folds would cost time and add nothing


def fit_banded(
    estimator: FormRegressor, x: Floats, y: Floats, categorical: tuple[int, ...], seed: int
) -> tuple[Banded, Floats]:
    """The fitted form with intervals, and each run's held-out prediction (NaN where it was not checked)."""
    form = fit_encoded(estimator, x, y, categorical)
    repeats, held_out, checked = Repeats.of(x, y), np.full(len(y), np.nan), 0
    for configurations in folds(len(repeats.values), FOLDS, np.random.default_rng(seed)):
        hidden = configurations[repeats.owner]
        try:
            with warnings.catch_warnings(action="ignore", category=PerfcastWarning):  # the full fit has given them
                held_out[hidden] = fit_encoded(estimator, x[~hidden], y[~hidden], categorical)(x[hidden])
        except PerfcastError as error:
            raise PerfcastError(f"With a fifth of the runs held out for validation: {error}") from error
        if (checked := checked + int(configurations.sum())) >= ENOUGH_CHECKED:
            break
    return banded(form, x, y, held_out, checked, categorical), held_out


def banded(form: Form, x: Floats, y: Floats, held_out: Floats, checked: int, categorical: tuple[int, ...]) -> Banded:
    """`held_out` predicts the runs `y`, of `checked` configurations."""
    # Like the logarithm across the measured values, but defined at zero and below.
    is_formula = isinstance(form, Law | UserFormula)
    scale = TargetScale(TargetScale.of(y).knee or float(y.min()) / (1e4 if is_formula else 2), signed=True)
    errors = (scale.forward(y) - scale.forward(held_out))[np.isfinite(held_out)]
    features = Features.of(x, categorical)
    drift = LAW_DRIFT if is_formula else BLIND_DRIFT
    return Banded(form, features, scale, calibrate(errors, checked), student_quantiles(1), bool(y.min() >= 0), drift)
