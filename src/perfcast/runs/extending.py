"""New runs, or another target, in the terms of a fitted model: its names, units and choices."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from perfcast.runs.calltree import REGION
from perfcast.runs.dataset import Dataset, measured_runs, understand
from perfcast.runs.derived import idle_processors
from perfcast.runs.evidence import columns_of
from perfcast.runs.failures import results_in
from perfcast.runs.frames import plain_runs
from perfcast.runs.groups import Groups, region_rows, split_groups
from perfcast.runs.metric import Metric
from perfcast.runs.options import INFERRED, ColumnOptions
from perfcast.runs.parameters import MEASURED
from perfcast.runs.phases import phases_of, regions_like
from perfcast.runs.repeats import LONE_GAP, OUTLIER_DEVIATIONS, SHORTEST_GAP, UNLIKE_GAP, Repeats
from perfcast.runs.roles import MEMORY_ROLES, ColumnRole, Reason, Role
from perfcast.runs.schema import Parameter, Schema, labels
from perfcast.runs.selection import Names, find_column, match_name
from perfcast.runs.table import Runs, lower_bound_column
from perfcast.runs.vocabulary import PROCESSOR_MODELS
from perfcast.support.errors import PerfcastError, located
from perfcast.support.notes import Caution, Note
from perfcast.support.text import assignments, format_measure, listing


def measured_like(schema: Schema, runs: Runs, where: Names | None) -> Runs:
    """The runs with the schema's target, under its name and in its unit."""
    if schema.region_globs and phases_of(schema):
        runs, where = regions_like(schema, plain_runs(runs), where), None
    columns = ColumnOptions(schema.target, where=where, region=schema.region_globs or None)
    found, choice, _ = measured_runs(runs, columns)
    lacking = [name for name in schema.names if match_name(name, found.table.columns) is None]
    was_stacked = len(found.table) > len(runs.table) and not match_name(schema.target, map(str, runs.table.columns))
    if len(lacking) == 1 and was_stacked:  # the user had named a wide table's parameter
        found, choice, _ = measured_runs(runs, replace(columns, wide=lacking[0]))
    return _in_target_unit(schema, found, choice.name)


def _in_target_unit(schema: Schema, runs: Runs, target: str) -> Runs:
    if schema.metric.factor_from(runs.units.get(target)) is None:
        raise PerfcastError(f"{target} is in {runs.units[target]}, but the model's in {schema.unit}. Convert it.")
    return runs.with_table(_converted(runs.table, target, runs.units.get(target), schema.metric))


def _converted(table: pd.DataFrame, name: str, unit: str | None, metric: Metric) -> pd.DataFrame:
    """A column and its lower bounds, in the metric's name and unit. They are empty if the unit does not convert."""
    names = {name: metric.name, lower_bound_column(name): lower_bound_column(metric.name)}
    factor = metric.factor_from(unit) or np.nan
    return table.assign(**{own: table[own] * factor for own in names if own in table}).rename(columns=names)


def extended(dataset: Dataset, more: Runs, by: str | None = None) -> Dataset:
    """The earlier runs and the new ones. A setting that was constant becomes a parameter once it varies."""
    schema = dataset.schema
    with located(more.origin):
        measured = measured_like(schema, more, schema.conditions)
        new = _with_settings(schema, measured, by)
        runs, sources = pd.concat([dataset.runs, new], ignore_index=True), [*dataset.sources, *more.sources]
        schema = _with_new_processors(schema, dataset.runs, runs, by)
        if not dataset.moment_columns:  # with dates, a change of level is modelled
            _check_repeats_agree(schema, runs, len(dataset.runs), by)
    result = _understood_again(replace(dataset, schema=schema, runs=runs, sources=sources), by)
    notes = [*measured.notes, *_assumptions(dataset.schema, measured)]
    return replace(result, schema=replace(result.schema, metric=schema.metric), notes=notes)


def _check_repeats_agree(schema: Schema, runs: pd.DataFrame, earlier: int, by: str | None) -> None:
    """The first `earlier` runs are the model's. It has not kept their logs, so it cannot say how new ones differ."""
    settings = [name for name in (*schema.settings, by) if name in runs]
    values = runs[schema.target].where(runs[schema.target] > 0)
    configuration = runs.groupby(settings or np.zeros(len(runs)), dropna=False).ngroup()
    is_new = np.arange(len(runs)) >= earlier
    before = values.mask(is_new).groupby(configuration).transform("median")
    gaps = np.abs(np.log(values / before))[is_new].dropna()
    if gaps.empty:
        return
    known = values.notna() & ~is_new
    points = np.asarray(configuration[known], dtype=float)[:, None]
    noise = Repeats.of(points, values[known].to_numpy(float)).noise or 0.0
    is_far = gaps > max(np.log(UNLIKE_GAP), OUTLIER_DEVIATIONS * noise)
    is_far &= (values - before).abs()[gaps.index] > (SHORTEST_GAP if schema.unit == "s" else 0)
    if is_far.mean() >= 0.5 and (is_far.sum() > 1 or gaps.max() > np.log(LONE_GAP)):
        row = gaps[is_far].idxmax()
        new, old = (f"{format_measure(own[row])} {schema.unit or ''}".strip() for own in (values, before))
        place = f" at {assignments({name: runs[name][row] for name in schema.names})}" if schema.names else ""
        raise PerfcastError(
            f"These runs are no repeats of the earlier ones: {schema.target} is {new}{place}, where it was {old}. "
            "Fit them alone, or fit all the files anew: logs then show what differs, and a table needs a column for it."
        )


def _with_new_processors(schema: Schema, earlier: pd.DataFrame, runs: pd.DataFrame, by: str | None) -> Schema:
    """Runs on another processor are no repeats, so its name becomes a setting."""
    names = [name for name in PROCESSOR_MODELS if name in schema.resources and name in earlier]
    columns = columns_of(Runs(runs[[name for name in runs.columns if name in (*schema.settings, *names, by)]]))
    idle = idle_processors(list(columns.values()))
    new = [name for name in names if name not in idle and earlier[name].nunique() == 1]
    roles = schema.roles | dict.fromkeys(new, ColumnRole(Role.SETTING, Reason.CHOICES))
    return replace(schema, constants=[*schema.constants, *(Parameter.of(earlier[name]) for name in new)], roles=roles)


def retargeted(dataset: Dataset, metric: Metric, by: str | None = None) -> Dataset:
    """The same runs, settings and roles, with one of the results as the target."""
    schema, given = dataset.schema, {metric.name: ColumnRole(Role.RESULT, Reason.AS_GIVEN)}
    memories = {name: own for name, own in schema.roles.items() if own.role in MEMORY_ROLES}
    roles = given | schema.roles | {schema.target: MEASURED} | given | memories
    results = [other for other in (schema.metric, *schema.results) if other.name != metric.name]
    return _understood_again(replace(dataset, schema=replace(schema, metric=metric, roles=roles, results=results)), by)


def with_runs(dataset: Dataset, runs: pd.DataFrame, names: Mapping[str, str] = {}) -> Dataset:
    """Other rows with the same columns. `names` spells some of the settings anew."""
    schema = dataset.schema
    runs = schema.with_constants(runs)
    runs = runs[[name for name in runs if name in dataset.runs or name in schema.settings]].rename(columns=names)
    if any(old != new for old, new in names.items()):
        settings = [replace(own, name=names.get(name, name)) for name, own in schema.settings.items()]
        roles = {names.get(name, name): own for name, own in schema.roles.items()}
        schema = replace(schema, parameters=settings, constants=[], roles=roles, lookups=[])
    return _understood_again(replace(dataset, schema=schema, runs=runs.reset_index(drop=True)), None)


def without_columns(dataset: Dataset, names: Collection[str]) -> Dataset:
    """None of them may be a parameter."""
    schema, names = dataset.schema, {*names, *map(lower_bound_column, names)}
    schema = replace(
        schema,
        constants=[own for own in schema.constants if own.name not in names],
        results=[own for own in schema.results if own.name not in names],
        roles={name: own for name, own in schema.roles.items() if name not in names},
    )
    return replace(dataset, schema=schema, runs=dataset.runs.drop(columns=list(names), errors="ignore"))


def _understood_again(dataset: Dataset, by: str | None) -> Dataset:
    """The ranges and relations are those of the runs that now have a target. What the columns mean stays."""
    schema, settings = dataset.schema, dataset.schema.settings
    others = [name for name in schema.measured_columns[2:] if name in dataset.runs]
    stated = {name: own.unit for name, own in settings.items()} | {schema.target: schema.unit}
    units = {name: unit for name, unit in stated.items() if unit}
    roles = {name: schema.role(name) for name in [*settings, schema.target]}
    runs = Runs(dataset.runs.drop(columns=others), dataset.sources, dataset.format, units, roles=roles)
    categories = [name for name, setting in settings.items() if setting.is_category]
    companions = {name: schema.role(name) for name in schema.companions if name in dataset.runs}
    found = understand(
        runs, ColumnOptions(schema.target, list(settings), categories, schema.unit, roles=companions), by
    )
    inferred = ("metric", "parameters", "constants", "relations", "confounds")
    fresh = {name: getattr(found.schema, name) for name in inferred}
    lookups = found.schema.lookups + [lookup for lookup in schema.lookups if lookup.name in schema.ignored]
    return replace(found, schema=replace(schema, **fresh, lookups=lookups), runs=found.runs.join(dataset.runs[others]))


def extended_regions(overall: Dataset, regions: pd.DataFrame, more: Runs) -> Groups:
    """`regions` has the earlier runs of each region. Other regions have no earlier runs, and stay without a model."""
    schema, whole = overall.schema, extended(overall, more)
    more = regions_like(schema, plain_runs(more), schema.conditions)
    target = find_column(schema.target, more.table)
    rows = _in_target_unit(schema, region_rows(more, target, INFERRED), target)
    new = _with_settings(schema, rows.with_table(rows.table[rows.table[REGION].isin(regions[REGION])]), REGION)
    return split_groups(whole, REGION, pd.concat([schema.with_constants(regions), new], ignore_index=True))


def retargeted_regions(overall: Dataset, regions: Runs, metric: Metric) -> Groups:
    whole, rows = retargeted(overall, metric), regions.with_table(overall.schema.with_constants(regions.table))
    return split_groups(whole, REGION, region_rows(rows, metric.name, INFERRED).table)


def _with_settings(schema: Schema, runs: Runs, by: str | None) -> pd.DataFrame:
    """Only the model's columns, in its spelling and units."""
    found = _results_among(schema, runs)
    table = runs.table.assign(**results_in(runs.table, found))
    for name, metric in found.items():
        table = _converted(table, name, runs.units.get(name), metric)
    defined = replace(schema, relations=[r for r in schema.relations if r.is_definition])
    table = schema.with_constants(defined.table(runs.with_table(table)))
    for name, setting in schema.settings.items():
        table[name] = labels(table[name]) if setting.is_category else table[name]
    groups = {by: labels(runs.table[find_column(by, runs.table)]).to_numpy()} if by else {}
    return table[[name for name in schema.kept_columns if name in table]].assign(**groups)


def _results_among(schema: Schema, runs: Runs) -> dict[str, Metric]:
    """By the runs' own spelling."""
    return {name: metric for metric in schema.results if (name := match_name(metric.name, runs.table.columns))}


def _assumptions(schema: Schema, runs: Runs) -> list[Note]:
    table, notes = schema.table(runs), []
    if lacking := [f"{c.name}={c.measured}" for c in schema.constants if c.name not in table]:
        notes.append(f"Took the new runs to have {listing(lacking)}, as the earlier ones do.")
    known = {*schema.settings, *schema.ignored, *schema.measured_columns}
    known |= {name for name, role in runs.roles.items() if role is Role.PHASE}  # each run has its own
    if strangers := [name for name in table if name not in known and table[name].nunique() > 1]:
        notes.append(Caution(f"Left out {listing(strangers)}, which the earlier runs lack. Fit anew to use that."))
    for name, metric in _results_among(schema, runs).items():
        if metric.factor_from(runs.units.get(name)) is None:
            notes.append(f"Left out the new runs' {name}, which is in {runs.units[name]} and not in {metric.unit}.")
    return notes
