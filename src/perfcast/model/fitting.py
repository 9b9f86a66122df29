"""From a dataset to a model."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from perfcast.estimators import AutoRegressor
from perfcast.methods.auto.form import Forecaster, Narrowed
from perfcast.methods.common.band import Banded
from perfcast.methods.common.banding import banded, fit_banded
from perfcast.methods.common.devices import choose_device
from perfcast.methods.common.regressor import FormRegressor
from perfcast.methods.formula.regressor import FormulaRegressor
from perfcast.methods.law.form import Law, UserFormula
from perfcast.methods.law.search import find_law
from perfcast.methods.table import Settings, make_estimator
from perfcast.model import metrics
from perfcast.model.model import Model
from perfcast.model.summary import describe_choices
from perfcast.model.validation import Validation, importance
from perfcast.readers.batch import Data
from perfcast.runs.dataset import Dataset
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError

Source = Model | Data

log = logging.getLogger("perfcast")


def fit_dataset(
    dataset: Dataset,
    *,
    method: str = "auto",
    formula: str | None = None,
    source: Source | Sequence[Source] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Model:
    choose_device(device)  # a wrong one is an error even where the method would not use it
    check_seed(seed)
    sources = as_sources(source)
    given = {"--method": method != "auto", "--formula": formula is not None, "--source": bool(sources)}
    if len(rivals := [flag for flag, used in given.items() if used]) > 1:
        raise PerfcastError(f"{' and '.join(rivals)} each decide how to fit. Keep one of them.")
    if sources:
        from perfcast.methods.transfer.fitting import fit_transfer

        return fit_transfer(dataset, sources, seed)
    if formula is not None:
        dataset.check_fittable()
        return fit_estimator(dataset, "formula", FormulaRegressor.of(formula, dataset.schema), seed)
    return fit_estimator(dataset, method, make_estimator(method, Settings.of(dataset.schema, seed, device)), seed)


def fit_estimator(dataset: Dataset, method: str, estimator: FormRegressor, seed: int) -> Model:
    check_seed(seed)
    dataset.check_fittable()
    for heading, text in describe_choices(dataset):
        log.info("%s: %s", heading, text)
    schema, runs = dataset.schema, dataset.successes
    x, y = schema.encode(runs), runs[schema.target].to_numpy(float)
    order = np.lexsort((y, *x.T[::-1]))  # the order of the rows must not change a random method's result
    form: Forecaster
    if isinstance(estimator, AutoRegressor):
        # Beyond the data it moves along one parameter at a time, which would leave the line that tied ones lie on.
        free = [place for place, name in enumerate(schema.names) if name not in schema.followers]
        seen = replace(schema, parameters=[schema.parameters[place] for place in free])
        estimator.set_params(categorical=seen.category_columns, process_counts=seen.process_columns)
        form, held_out = cast(Forecaster, estimator.fit(x[order][:, free], y[order]).form_), estimator.held_out_
        form = Narrowed(free, form) if schema.followers else form
    else:
        form, held_out = fit_banded(estimator, x[order], y[order], schema.category_columns, seed)
    return _with_formula(assemble(dataset, method, seed, form, held_out[np.argsort(order)]))


def _with_formula(model: Model) -> Model:
    """The formula that the model predicts with; for the default method, one that describes the runs."""
    if isinstance(model.form, Banded):
        if isinstance(own := model.form.form, Law | UserFormula):
            return replace(model, formula=own, formula_medape=model.validation.medape)
        return model
    (law, held_out), repeats = _law_of(model.dataset), model.dataset.repeats
    checked = np.isfinite(held_out)
    medape = metrics.medape(repeats.values[checked], held_out[checked]) if checked.any() else np.nan
    return replace(model, formula=law, formula_medape=medape)


def _law_of(dataset: Dataset) -> tuple[Law, Floats]:
    repeats, schema = dataset.repeats, dataset.schema
    points = np.where([name in schema.followers for name in schema.names], 1.0, repeats.points)
    return find_law(points, repeats.values, schema.category_columns, schema.target_kind == "rate")


def fit_law_quickly(dataset: Dataset, seed: int) -> Model:
    """For thousands of regions: one search for the terms, where the method `law` searches again in each fold."""
    repeats, schema = dataset.repeats, dataset.schema
    law, held_out = _law_of(dataset)
    by_run, y = held_out[repeats.owner], dataset.successes[schema.target].to_numpy(float)
    if not np.isfinite(held_out).any():
        return fit_dataset(dataset, method="law", seed=seed)
    form = banded(law, repeats.points, y, by_run, int(np.isfinite(held_out).sum()), schema.category_columns)
    return _with_formula(assemble(dataset, "law", seed, form, by_run))


def assemble(dataset: Dataset, method: str, seed: int, form: Forecaster, held_out_by_run: Floats) -> Model:
    validation = Validation.of(dataset.repeats, held_out_by_run)
    shares = dict(zip(dataset.schema.names, importance(form, dataset.repeats, seed).tolist(), strict=True))
    return Model(dataset, method, int(seed), form, validation, shares)


def as_sources(source: Any) -> list[Source]:
    return list(source) if isinstance(source, list | tuple) else [] if source is None else [source]


def check_seed(seed: int) -> None:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**31:
        raise PerfcastError(f"The seed must be a whole number from 0 to {2**31 - 1}, not {seed!r}.")
