"""From "a model, a file or runs" to a model."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import pandas as pd

from perfcast.advice.efficiency import check_counts
from perfcast.api.frames import Data, runs_in
from perfcast.api.handles import Handle, unwrapped
from perfcast.api.legend import announce_model
from perfcast.api.machines import Described, for_machine, keeping_labels, machine_among
from perfcast.history.forecast import FittedHistory
from perfcast.machines.machine import Machine
from perfcast.machines.sites import Sites
from perfcast.methods.transfer.sources import SourceMachine, with_settings_of
from perfcast.model.group import FittedGroup
from perfcast.model.model import FitOptions, FittedModel
from perfcast.model.summary import describe_choices
from perfcast.model.trials import are_trials
from perfcast.runs.dataset import Dataset, understand
from perfcast.runs.extending import retargeted, retargeted_regions
from perfcast.runs.grid import Values, is_work, names_in, values_for
from perfcast.runs.groups import Groups, split_groups, understand_groups
from perfcast.runs.memory import is_peak_of_memory
from perfcast.runs.metric import Metric
from perfcast.runs.options import INFERRED, ColumnOptions
from perfcast.runs.schema import label, labels, listed
from perfcast.runs.selection import match_name
from perfcast.runs.table import Runs
from perfcast.storage.file import Stored, load
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.files import is_saved_model
from perfcast.support.notes import Progress, announce
from perfcast.support.options import option, parse_assignments
from perfcast.support.text import listing

Modelled = Handle[FittedModel | FittedGroup] | FittedModel | FittedGroup | Data | Runs
Sources = Modelled | Sequence[Modelled] | None
Fitted = TypeVar("Fitted", FittedModel, FittedGroup)

log = logging.getLogger("perfcast")


def is_fitted(given: object) -> bool:
    return isinstance(unwrapped(given), FittedModel | FittedGroup | FittedHistory) or is_saved_model(given)


def resolve(
    given: Modelled,
    columns: ColumnOptions = INFERRED,
    options: FitOptions | None = None,
    source: Sources = None,
    by: str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> FittedModel | FittedGroup:
    """Runs are fitted. A model, loaded if need be, can only take a target, machines or a unit, or be narrowed."""
    options = options or FitOptions()
    if not is_fitted(given):
        if by and source is not None:
            pick = f"{option('region')} or {option('where')}, in place of {option('by')}"
            raise PerfcastError(f"{option('source')} transfers one model. Pick a group with {pick}.")
        runs, options = runs_in(given), replace(options, default_machine=Machine.default())
        columns = keeping_labels(runs, columns, options.machines)
        if by:
            return fitted(understand_groups(runs, by, columns), options, jobs, progress)
        dataset = understand(runs, columns)
        sources = resolve_sources(source, dataset.schema.target, options.seed)
        return fitted(with_settings_of(sources, dataset, runs, columns), replace(options, sources=sources))
    model: Stored = load(given) if is_saved_model(given) else unwrapped(given)
    if isinstance(model, FittedHistory):
        remedy = f"Give it to walltime as {option('history')}"
        raise PerfcastError(f"{_name_of(given)} is a history of jobs, not a model of runs. {remedy}.")
    if isinstance(model, FittedGroup) and columns.region:
        model, columns = model.select(columns.region), replace(columns, region=None)
    usual = vars(ColumnOptions(columns.target, unit=columns.unit)) | vars(FitOptions(machines=options.machines))
    usual |= {"by": None, "source": None}
    for name, value in (vars(columns) | vars(options) | {"by": by, "source": source}).items():
        if value is not usual[name] and not (isinstance(value, str | int | list | dict) and value == usual[name]):
            raise PerfcastError(
                f"{_name_of(given)} is already fitted, so {option(name)} cannot change it. Give the runs."
            )
    if options.machines:
        keeping_labels(model.all_runs, INFERRED, options.machines)
        model = replace(model, options=replace(model.options, machines=options.machines))
    if columns.target is not None and not match_name(columns.target, [model.schema.target]):
        model = _refitted(model, _result_of(model, _name_of(given), columns), jobs, progress)
    elif options.machines:
        model = _refitted(model, model.schema.metric, jobs, progress)
    return _with_unit(model, columns.unit) if columns.unit else model  # type: ignore[type-var]


def resolve_model(given: Modelled, unit: str | None = None) -> FittedModel:
    """Where one model is needed. Of a profile's, that is the whole program's unless a region was picked."""
    model = resolve(resolve(given), ColumnOptions(unit=unit))
    if isinstance(model, FittedModel):
        return model
    if len(model) == 1:
        return next(iter(model.values()))
    if model.whole is None or model.schema.region_globs:
        raise PerfcastError(
            f"{_name_of(given)} holds a model for each {model.by}. Pick one with {model.by}=NAME: {listing(model)}."
        )
    return model.whole


def picked(given: Modelled, values: Values | None) -> tuple[Modelled, Values | None]:
    """A value such as `benchmark=lbm` picks among a model for each benchmark. Also gives the other values."""
    group = resolve(given) if is_fitted(given) and values else None
    if not isinstance(group, FittedGroup) or values is None:
        return group if isinstance(group, FittedModel) else given, values
    texts = (
        values
        if isinstance(values, Mapping)
        else parse_assignments(values.split() if isinstance(values, str) else values)
    )
    if (name := match_name(group.by, texts)) is None:
        return given, values
    others = {other: own for other, own in texts.items() if other != name}
    if isinstance(values, Mapping):
        return group.select([label(own) for own in listed(values[name])]), others
    wanted = [texts[name]] if texts[name] in group else texts[name].split(",")
    return group.select(wanted), [f"{other}={text}" for other, text in others.items()]


def asked_of(
    given: Modelled, values: Values | None, unit: str | None = None, on: Described | None = None
) -> tuple[FittedModel, dict[str, Any]]:
    """One model, and the values for it."""
    chosen, values = picked(given, values)
    values, on = machine_among(model := resolve_model(chosen, unit), values, on)
    model = for_machine(model, on)
    announce_model(model)
    check_counts(model.schema, names_in(values))
    return model, settings_among(values, model.dataset)


def models_of(
    given: Modelled, plan: Runs, unit: str | None = None, on: Described | None = None
) -> dict[FittedModel, Runs]:
    """A plan's rows by the model that predicts them. A column such as `benchmark` picks each row's."""
    model, table = resolve(resolve(given), ColumnOptions(unit=unit)), plan.table.reset_index(drop=True)
    if not isinstance(model, FittedGroup) or (name := match_name(model.by, table.columns)) is None or table.empty:
        rows = {resolve_model(model if isinstance(model, FittedModel) else given, unit): table}
    else:
        names = labels(table[name])
        rows = {resolve_model(model.select([own])): table[names == own] for own in names.unique()}
    models = {for_machine(member, on): plan.with_table(own) for member, own in rows.items()}
    announce_model(model if len(models) > 1 else next(iter(models)))
    return models


def resolve_sources(source: Sources, target: str | None, seed: int) -> list[SourceMachine]:
    """Other machines' models. Their runs are fitted on the column `target`, if they have one."""
    given: list[Any] = list(source) if isinstance(source, list | tuple) else [] if source is None else [source]
    machines = []
    for place, item in enumerate(given, start=1):
        from perfcast.model.fitting import as_source

        known: FittedModel | Runs = resolve_model(item) if is_fitted(item) else runs_in(item)
        name = f"source {place}" if len(given) > 1 else "The source"
        if isinstance(known, FittedModel) and known.dataset.sources:
            name = known.dataset.origin
        machines.append(as_source(known, os.fspath(item) if is_saved_model(item) else name, target, seed))
    return machines


def fitted(
    data: Dataset | Groups, options: FitOptions, jobs: int | None = None, progress: Progress | None = None
) -> FittedModel | FittedGroup:
    """Fit, and say what was chosen on the way."""
    dataset = data.overall if isinstance(data, Groups) else data
    announce(dataset.notes)
    is_enough = is_peak_of_memory(dataset) and (dataset.schema.parameters or len(dataset.successes) == 1)
    is_enough = is_enough or are_trials(dataset)
    needs_trend = data is dataset and not (options.sources or dataset.is_one_repeated_configuration or is_enough)
    if needs_trend and not Sites.of(dataset, options.machines, options.default_machine).knows_a_processor:
        dataset.check_fittable()  # before the wait for SciPy
    for heading, text in describe_choices(dataset) if data is dataset else []:
        log.info("%s: %s", heading, text)
    from perfcast.model.complete import fit_model

    model: FittedModel | FittedGroup
    if isinstance(data, Groups):
        from perfcast.model.group_fitting import fit_groups

        model = fit_groups(data, options, jobs, progress)
    else:
        model = fit_model(data, options)
    announce(model.notes)
    return model


def _result_of(model: FittedModel | FittedGroup, name: str, columns: ColumnOptions) -> Metric:
    schema = next(iter(model.values())).schema if isinstance(model, FittedGroup) else model.schema
    results = {result.name: result for result in schema.results}
    if found := match_name(columns.target, results):
        return Metric.of(found, results[found].unit or columns.unit)
    if results:
        raise PerfcastError(f"{name}: {unknown('result', columns.target, [schema.target, *results])}")
    raise PerfcastError(
        f"{name} keeps no result but its target, {schema.target}. Fit the runs with {option('target', columns.target)}."
    )


def _refitted(
    model: FittedModel | FittedGroup, metric: Metric, jobs: int | None, progress: Progress | None
) -> FittedModel | FittedGroup:
    """Fitted anew to the stored runs, with the same choices. So is each source."""
    options = replace(model.options, device="auto")
    if isinstance(model, FittedModel):
        check_sources_kept(model)
        if metric.name == model.target:
            return fitted(replace(model.given, notes=[]), options)
        sources = [_source_for(source, metric.name, options.seed) for source in options.sources]
        return fitted(retargeted(model.given, metric), replace(options, sources=sources))
    if model.whole:
        groups = retargeted_regions(model.dataset, model.all_runs, metric)
    else:
        groups = split_groups(retargeted(model.dataset, metric, model.by), model.by)
    chosen = {name: own for name, own in groups.members.items() if name in model.models or name in model.skipped}
    return fitted(replace(groups, members=chosen), options, jobs, progress)


def check_sources_kept(model: FittedModel) -> None:
    if model.transfer and not model.options.sources:
        raise PerfcastError(f"This model's file does not hold its sources. Fit its runs anew, with {option('source')}.")


def _source_for(source: SourceMachine, target: str, seed: int) -> SourceMachine:
    from perfcast.model.fitting import as_source, fit_dataset

    results = {result.name: result for result in source.dataset.schema.results}
    if (found := match_name(target, results)) is None:
        raise PerfcastError(f"{source.name} has no {target} to transfer. Fit the new runs without {option('source')}.")
    model = fit_dataset(retargeted(source.dataset, results[found]), FitOptions(seed=seed))
    return as_source(replace(model, sites=source.sites), source.name, None, seed)


def _name_of(given: object) -> str:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else "The model"


def _with_unit(model: Fitted, unit: str) -> Fitted:
    schema, metric = model.schema, Metric.of(model.schema.target, unit)
    if unit == schema.unit:
        return model
    if schema.unit or metric.sign != schema.metric.sign:
        raise PerfcastError(
            f"{schema.target} was fitted as a {schema.metric.noun}, and is not in {unit}. Drop {option('unit')}."
        )
    model = replace(model, dataset=replace(model.dataset, schema=replace(schema, metric=metric)))
    if isinstance(model, FittedModel):
        return model
    members = {name: _with_unit(member, unit) for name, member in model.items()}
    return replace(model, models=members, whole=model.whole and _with_unit(model.whole, unit))


def settings_among(values: Values | None, dataset: Dataset) -> dict[str, Any]:
    """The values that have an effect. A size's label stands for its size."""
    parsed = values_for(values, schema := dataset.schema)
    stated = {name: own for name, own in parsed.items() if is_work(name, schema)}
    given = {match_name(name, schema.ignored) or name: own for name, own in parsed.items() if name not in stated}
    dataset.check_left_out({match_name(name, schema.ignored) or name: own for name, own in parsed.items()})
    announce(schema.without_effect(given))
    for lookup in schema.lookups:
        if lookup.name in schema.ignored and lookup.name in given and not match_name(lookup.number, given):
            given[lookup.number] = schema.numbers_of(lookup, pd.Series(listed(given[lookup.name]))).tolist()
    return {name: own for name, own in given.items() if name not in schema.ignored} | stated
