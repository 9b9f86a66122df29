"""The model of a single configuration: the median of its repeats, within their scatter."""

import numpy as np

from perfcast.methods.common.band import Banded
from perfcast.methods.common.calibration import calibrate, student_quantiles
from perfcast.methods.common.features import Features
from perfcast.methods.common.forecaster import MethodFit, Quantiles
from perfcast.methods.common.forms import Linear
from perfcast.methods.common.scale import TargetScale
from perfcast.runs.repeats import MEDIAN_INEFFICIENCY, QUIETEST
from perfcast.support.arrays import Floats

FEW_RUNS = 10  # up to here no run can be told for an outlier, and all of them give the deviation
USUAL_NOISE = 0.04  # between repeats, where one run cannot show it


def fit_constant(y: Floats) -> MethodFit:
    scale, median, count = TargetScale.of(y), float(np.median(y)), len(y)
    errors = (scale.forward(y) - scale.forward(np.array(median))) * np.sqrt(1 + MEDIAN_INEFFICIENCY / count)
    if count == 1:
        usual = student_quantiles(USUAL_NOISE, 3)
        return MethodFit(
            Banded(Linear(np.empty(0), median), Features([]), scale, usual, usual, True, 0.0, []), y * np.nan, []
        )
    seen = calibrate(errors, count)
    # A few runs understate their own scatter, which Student's t allows for.
    deviation = max(float(errors.std(ddof=1)) if count <= FEW_RUNS else 0.0, QUIETEST)
    least = student_quantiles(deviation, count - 1).errors
    inside = Quantiles(seen.normal_scores, np.where(np.abs(least) > np.abs(seen.errors), least, seen.errors))
    form = Banded(Linear(np.empty(0), median), Features([]), scale, inside, inside, bool(y.min() >= 0), 0.0, [])
    return MethodFit(form, np.full(count, np.nan), [])
