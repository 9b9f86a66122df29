"""From a dataset to a model."""

from dataclasses import replace
from functools import partial

import numpy as np

from perfcast.machines.sites import Sites
from perfcast.methods.auto.fitting import fit_auto
from perfcast.methods.common.calibration import with_band
from perfcast.methods.common.constant import fit_constant
from perfcast.methods.common.devices import check_device
from perfcast.methods.common.forecaster import MethodFit
from perfcast.methods.common.scale import TargetScale
from perfcast.methods.formula.form import UserFormula
from perfcast.methods.law.form import Law
from perfcast.methods.law.search import find_law
from perfcast.methods.memory.form import MemoryForecast
from perfcast.methods.memory.law import law_of_memory
from perfcast.methods.steps.per_step import Method, fit_per_step
from perfcast.methods.transfer.fitting import fit_transfer
from perfcast.methods.transfer.sources import SourceMachine, united
from perfcast.model import metrics
from perfcast.model.memory import is_same_memory, memory_fit, memory_transfer, unheeded, without_unsampled
from perfcast.model.model import FitOptions, FittedModel
from perfcast.model.validation import Validation, importance
from perfcast.runs.dataset import FEWEST_CONFIGURATIONS, Dataset, understand
from perfcast.runs.memory import MemoryUse, is_peak_of_memory
from perfcast.runs.options import ColumnOptions
from perfcast.runs.repeats import Repeats
from perfcast.runs.schema import Schema
from perfcast.runs.selection import match_name
from perfcast.runs.table import Runs
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.options import check_seed, option


def fit_dataset(dataset: Dataset, options: FitOptions, fewest: int = FEWEST_CONFIGURATIONS) -> FittedModel:
    """Only the default method can do with `fewest` configurations."""
    check_device(options.device)  # a wrong one is an error even where the method would not use it
    check_seed(options.seed)
    given = {"method": options.method != "auto", "formula": options.formula is not None, "source": options.sources}
    if len(rivals := [option(name) for name, used in given.items() if used]) > 1:
        raise PerfcastError(f"{' and '.join(rivals)} each decide how to fit. Keep one of them.")
    if not rivals and is_peak_of_memory(dataset):
        return _fit_memory(dataset, options)
    if options.sources:
        return _fit_from_sources(united(dataset, options.sources), options)
    schema, runs = dataset.schema, dataset.successes
    if dataset.is_one_configuration and not rivals and (fewest == 1 or len(runs) > 1):
        fit = fit_constant(runs[schema.target].to_numpy(float))
        return FittedModel(dataset, options, fit.form, Validation.of(dataset.repeats, fit.held_out), {}, fit.notes)
    dataset.check_fittable(FEWEST_CONFIGURATIONS if rivals else fewest)
    x, y = schema.encode(runs), runs[schema.target].to_numpy(float)
    order = np.lexsort((y, *x.T[::-1]))  # the order of the rows must not change a random method's result
    fit = _method(options, schema, dataset.startup_shares[order])(x[order], y[order], schema)
    model = _assemble(dataset, options, replace(fit, held_out=fit.held_out[np.argsort(order)]))
    return _with_law(model) if model.method == "auto" else model


def _fit_memory(dataset: Dataset, options: FitOptions) -> FittedModel:
    """Memory's parts say what one configuration cannot, so one is enough."""
    dataset = without_unsampled(dataset)
    return _with_law(_assemble(dataset, options, memory_fit(dataset)))


def fit_memories(dataset: Dataset, sites: Sites) -> list[FittedModel]:
    """Of the memory that runs of a time or a rate also give: the hosts', and the GPUs'."""
    uses = [MemoryUse.of(dataset), MemoryUse.of_gpu(dataset)] if dataset.schema.metric.measures_speed else []
    datasets = [use.dataset for use in uses if use and is_peak_of_memory(use.dataset)]
    return [replace(_assemble(own, FitOptions(), memory_fit(own)), sites=sites) for own in datasets]


def _with_law(model: FittedModel) -> FittedModel:
    """The default method has no formula, so one is found that describes the runs."""
    if len(model.dataset.repeats.values) < FEWEST_CONFIGURATIONS:
        return model
    if isinstance(model.form, MemoryForecast):
        law, held_out = law_of_memory(model.form, model.dataset.repeats, model.schema)
    else:
        law, held_out = _law_of(model.dataset)
    checked, measured = np.isfinite(held_out), model.dataset.repeats.values
    return replace(model, formula=law, formula_medape=metrics.medape(measured[checked], held_out[checked]))


def fit_law_quickly(dataset: Dataset, seed: int) -> FittedModel:
    """For thousands of regions: one search for the terms, where the method `law` searches again in each fold."""
    repeats, schema, options = dataset.repeats, dataset.schema, FitOptions("law", seed=seed)
    law, held_out = _law_of(dataset)
    by_run, y = held_out[repeats.owner], dataset.successes[schema.target].to_numpy(float)
    if not (checked := int(np.isfinite(held_out).sum())):
        return fit_dataset(dataset, options)
    form = with_band(law, repeats.points, y, by_run, checked, schema, is_formula=True)
    return _assemble(dataset, options, MethodFit(form, by_run, [], law))


def as_source(known: FittedModel | Runs, name: str, target: str | None, seed: int) -> SourceMachine:
    """Runs are fitted, on their column `target` if they have one."""
    if isinstance(known, Runs):
        columns = ColumnOptions(match_name(target, known.table.columns) if target else None)
        dataset = understand(replace(known, sources=known.sources or [name]), columns)
        model, name, notes = fit_dataset(dataset, FitOptions(seed=seed)), dataset.origin, dataset.notes
        known = replace(model, sites=Sites.of(dataset, {}))
    elif known.method == "auto":
        model, notes = known, []
    else:  # other methods may predict zero or less, and say nothing of which parameters matter
        model = fit_dataset(known.dataset, FitOptions(seed=seed))
        notes = [f"Its runs were refitted by auto, not {known.method}."]
    if not model.params:  # one configuration has no shape to lend
        model.dataset.check_fittable()
    scaled = TargetScale.of(model.dataset.repeats.values).forward
    measured, predicted = scaled(model.validation.measured), scaled(model.validation.predicted)
    skill = float(1 - np.mean((measured - predicted) ** 2) / (measured.var() + 1e-12))
    return SourceMachine(name, model.dataset, model.form.smoothed(), skill, notes, known.sites)


def _method(options: FitOptions, schema: Schema, shares: Floats) -> Method:
    """A formula has the steps among its variables. Every other method is fitted to the cost of a step."""
    if options.method == "auto" and options.formula is None:
        return partial(fit_per_step, fit_auto, shares=shares)
    # Importing scikit-learn takes longer than the default method's whole fit of a small table.
    from perfcast.methods.formula.regressor import FormulaRegressor
    from perfcast.methods.table import Settings, make_estimator

    if options.formula is not None:
        return partial(FormulaRegressor.of(options.formula, schema).fit_validated, seed=options.seed)

    def fit(x: Floats, y: Floats, own: Schema) -> MethodFit:
        estimator = make_estimator(options.method, Settings.of(own, options.seed, options.device))
        estimator.set_params(**options.hyperparameters)
        return estimator.fit_validated(x, y, own, options.seed)

    is_formula = make_estimator(options.method, Settings()).is_formula
    return fit if is_formula else partial(fit_per_step, fit, shares=shares)


def _fit_from_sources(dataset: Dataset, options: FitOptions) -> FittedModel:
    is_memory = is_peak_of_memory(dataset) and all(is_same_memory(dataset, source) for source in options.sources)
    dataset = without_unsampled(dataset) if is_memory else dataset
    dataset.check_fittable(fewest=2)  # the source has the shape
    sources = options.sources
    result = memory_transfer(dataset, sources) if is_memory else fit_transfer(dataset, sources, options.seed)
    # The new runs alone would rate whatever they held still as unimportant.
    probes = Repeats.of(result.probes, result.fit.form(result.probes))
    return replace(_assemble(dataset, options, result.fit, probes), transfer=result.record)


def _law_of(dataset: Dataset) -> tuple[Law, Floats]:
    repeats, schema = dataset.repeats, dataset.schema
    points = np.where([name in schema.followers for name in schema.names], 1.0, repeats.points)
    return find_law(
        points, repeats.values, schema.category_columns, schema.metric.higher_is_better, schema.step_columns
    )


def _assemble(dataset: Dataset, options: FitOptions, fit: MethodFit, probes: Repeats | None = None) -> FittedModel:
    validation, shares = (
        Validation.of(dataset.repeats, fit.held_out),
        importance(fit.form, probes or dataset.repeats, options.seed),
    )
    by_name, notes = (
        dict(zip(dataset.schema.names, shares.tolist(), strict=True)),
        fit.notes + unheeded(dataset, fit.form),
    )
    model = FittedModel(dataset, options, fit.form, validation, by_name, notes)
    if isinstance(fit.formula, Law | UserFormula):
        return replace(model, formula=fit.formula, formula_medape=validation.medape)
    return model
