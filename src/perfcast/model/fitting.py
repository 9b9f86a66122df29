"""`perfcast.fit`."""

import logging

import numpy as np

from perfcast.errors import PerfcastError, unknown
from perfcast.model.methods import METHODS
from perfcast.model.model import Model
from perfcast.model.summary import describe_choices
from perfcast.model.validation import Validation, importance
from perfcast.readers import Data, read
from perfcast.runs.dataset import Dataset, understand
from perfcast.runs.selection import Names

log = logging.getLogger("perfcast")


def fit(
    runs: Data,
    target: str | None = None,
    *,
    params: Names | None = None,
    categorical: Names | None = None,
    unit: str | None = None,
    where: Names | None = None,
    method: str = "auto",
    seed: int = 0,
) -> Model:
    """Fit a model to measured runs. `print(model)` says what was chosen and how far to trust it.

    Args:
        runs: A table with a row per run, or anything that `read` takes.
        target: The measured column to predict. By default the time, else a rate.
        params: The columns to predict it from. By default every setting that varies.
        categorical: Numeric columns whose values name choices, not amounts.
        unit: The target's unit, where the data gives none.
        where: Conditions that a run must meet, such as "ranks <= 128".
        method: The name of a prediction method.
        seed: The same data and seed give the same model.
    """
    dataset = understand(read(runs), target=target, params=params, categorical=categorical, unit=unit, where=where)
    return fit_dataset(dataset, method=method, seed=seed)


def fit_dataset(dataset: Dataset, *, method: str = "auto", seed: int = 0) -> Model:
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    check_seed(seed)
    dataset.check_fittable()
    for heading, text in describe_choices(dataset):
        log.info("%s: %s", heading, text)
    schema, runs = dataset.schema, dataset.successes
    form, held_out = METHODS[method](schema, schema.encode(runs), runs[schema.target].to_numpy(float), seed)
    shares = dict(zip(schema.names, importance(form, dataset.repeats, seed).tolist(), strict=True))
    return Model(dataset, method, int(seed), form, Validation.of(dataset.repeats, held_out), shares)


def check_seed(seed: int) -> None:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**31:
        raise PerfcastError(f"The seed must be a whole number from 0 to {2**31 - 1}, not {seed!r}.")
