"""Where logs time their steps, a second model has the runs without their start-up. It prices other steps."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from perfcast.methods.steps.form import ENOUGH_TIMED
from perfcast.model.model import FittedModel
from perfcast.runs.dataset import Dataset
from perfcast.runs.table import startup_column


def without_startup(dataset: Dataset) -> Dataset | None:
    """The timed runs, as if every step had its lasting cost. None unless they can stand for all the runs."""
    schema, shares = dataset.schema, dataset.startup_shares
    if (
        (is_timed := np.isfinite(shares)).mean() < ENOUGH_TIMED
        or len(schema.steps) != 1
        or dataset.successes[schema.target].min() <= 0
    ):
        return None
    runs = dataset.successes[is_timed]
    for parameter in schema.parameters:
        everywhere = dataset.successes[parameter.name].nunique()
        if runs[parameter.name].nunique() < (everywhere if parameter.is_category else min(everywhere, 2)):
            return None
    times = runs[schema.target].to_numpy(float) * (1 - shares[is_timed])
    return replace(dataset, runs=runs.assign(**{schema.target: times, startup_column(schema.target): 0 * times}))


def with_steady(model: FittedModel, dataset: Dataset, fit: Callable[[Dataset], FittedModel]) -> FittedModel:
    """`fit` made the model from the dataset. Runs whose time follows another law of the steps overrule their logs."""
    if model.method != "auto" or not model.proportional or (steady := without_startup(dataset)) is None:
        return model
    found = fit(steady)
    return replace(model, steady=found.form) if found.params == model.params else model
