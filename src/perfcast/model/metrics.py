"""Measures of error."""

import numpy as np

from perfcast.support.arrays import Floats


def medape(measured: Floats, predicted: Floats) -> float:
    """The median absolute percentage error, over the values that are not zero."""
    usable = measured != 0
    return float(100 * np.median(np.abs(predicted[usable] / measured[usable] - 1))) if usable.any() else np.nan


def r2(measured: Floats, predicted: Floats) -> float:
    """The coefficient of determination; NaN for a constant measurement."""
    if not len(measured) or not 0 < np.ptp(measured) < np.inf:
        return np.nan
    unit = np.abs(measured).max()
    with np.errstate(over="ignore"):
        return float(1 - np.mean(((measured - predicted) / unit) ** 2) / np.var(measured / unit))


def log_error(measured: Floats, predicted: Floats) -> float:
    """The mean of |ln(predicted / measured)|, where both are positive: 0.10 is about 10%."""
    usable = (measured > 0) & (predicted > 0)
    return float(np.abs(np.log(predicted[usable]) - np.log(measured[usable])).mean()) if usable.any() else np.nan
