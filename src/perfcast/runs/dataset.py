"""From a table to a schema and the runs that fit it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from perfcast.runs.calltree import REGION
from perfcast.runs.cut_short import with_steps_done
from perfcast.runs.derived import as_in_runs, with_relations
from perfcast.runs.direction import checked_metric, mixed_measurements, target_unit
from perfcast.runs.evidence import Column, columns_of
from perfcast.runs.failures import outcome_of, results_in, with_failures_marked, without_interruptions
from perfcast.runs.frames import plain_runs
from perfcast.runs.metric import Metric, MetricKind
from perfcast.runs.options import INFERRED, ColumnOptions
from perfcast.runs.parameters import is_code, left_out
from perfcast.runs.phases import as_regions, phases_of, with_phases
from perfcast.runs.regions import is_profile, one_row_per_run
from perfcast.runs.repeats import Repeats
from perfcast.runs.roles import (
    LEFT_OUT_ROLES,
    MEMORY_ROLES,
    RESULT_ROLES,
    ColumnKind,
    ColumnRole,
    Reason,
    Role,
)
from perfcast.runs.schema import LARGEST_VALUE, Parameter, Points, Schema, label, labels, listed
from perfcast.runs.selection import as_list, find_column, find_columns, is_numeric, match_name
from perfcast.runs.setting_roles import obstacle_to, roles_of, stated_roles
from perfcast.runs.table import Runs, lower_bound_column, origin_of, qualifying_columns, startup_column
from perfcast.runs.target import TargetChoice, choose_target, doubts
from perfcast.runs.vocabulary import unit_in
from perfcast.runs.wide import laid_out
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError, located
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.text import listing, pluralise

FEWEST_CONFIGURATIONS = 3  # two always lie on a line, which leaves nothing to check it with
MOST_PARAMETERS = 64
MOST_LEVELS = 500


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    runs: pd.DataFrame  # the parameters, the constants, the target and its lower bounds; failed runs included
    notes: list[Note] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)  # the files that were read
    format: str = ""

    @property
    def origin(self) -> str:
        return origin_of(self.sources)

    def described(self, table: pd.DataFrame) -> Runs:
        """Rows such as its own, with what the schema says of their columns."""
        schema, settings = self.schema, self.schema.settings
        units = {name: own.unit for name, own in settings.items()}
        units |= {own.name: own.unit for own in (schema.metric, *schema.results)}
        stated = {name: unit for name, unit in units.items() if unit and unit != unit_in(name)}
        kinds = {
            name: ColumnKind.CATEGORY if own.is_category else ColumnKind.PARAMETER for name, own in settings.items()
        }
        kinds |= dict.fromkeys(schema.measured_columns, ColumnKind.METRIC)
        kinds |= dict.fromkeys([*schema.resources, *qualifying_columns(schema.target)], ColumnKind.BOOKKEEPING)
        kinds |= {REGION: ColumnKind.REGION} if schema.region else {}
        roles = {name: own.role for name, own in schema.roles.items() if name in settings and own.is_stated}
        roles |= {name: own.role for name, own in schema.roles.items() if own.role in MEMORY_ROLES}
        roles |= dict.fromkeys(phases_of(schema), Role.PHASE)
        return Runs(table, self.sources, self.format, stated, kinds, roles, schema.target).narrowed_to(table)

    @cached_property
    def successes(self) -> pd.DataFrame:
        measured = ~np.isnan(self.runs[self.schema.target].to_numpy(float))
        return self.runs if measured.all() else self.runs[measured]

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The failed runs that the schema can encode: a category that never finished has no code."""
        runs = self.runs[self.runs[self.schema.target].isna()]
        for parameter in self.schema.parameters:
            column = runs[parameter.name]
            runs = runs[labels(column).isin(parameter.levels) if parameter.is_category else column.notna()]
        return runs

    @cached_property
    def repeats(self) -> Repeats:
        return Repeats.of(self.schema.encode(self.successes), self.successes[self.schema.target].to_numpy(float))

    @cached_property
    def startup_shares(self) -> Floats:
        """Of each successful run; NaN unless its log timed its steps."""
        name = startup_column(self.schema.target)
        shares = pd.to_numeric(self.successes.reindex(columns=[name])[name], errors="coerce").to_numpy(float)
        return np.where(shares < 1, shares, np.nan)

    @property
    def moment_columns(self) -> list[str]:
        return [name for name in self.schema.moments if name in self.runs]

    @property
    def is_one_configuration(self) -> bool:
        """Text that differs in every run may name what was compared, and then the runs are no repeats."""
        return not self.schema.parameters and (len(self.successes) == 1 or not self.schema.unique_labels)

    @property
    def is_one_repeated_configuration(self) -> bool:
        return self.is_one_configuration and len(self.successes) > 1

    def completed(self, points: Points) -> pd.DataFrame:
        """As `Schema.table`. What the given parameters determine in the runs is as it was there."""
        return self.schema.table(points, lambda table: as_in_runs(self.schema, self.repeats.points, table))

    def check_left_out(self, given: Mapping[str, Any]) -> None:
        """Whoever gives a value for a supposed result may have chosen it. No answer may ignore that."""
        schema, runs = self.schema, self.successes
        values = {name: set(map(label, listed(own))) for name, own in given.items()}
        doubtful = set(schema.kept_with(Role.RESULT) + schema.unique_labels) - {own.name for own in schema.lookups}
        if doubtful.isdisjoint(values):
            return
        for name in values.keys() & schema.names:
            runs = runs[labels(runs[name]).isin(values[name])]
        for name in [name for name in values if name in doubtful]:
            follows = runs.empty and schema.roles[name].reason is Reason.FOLLOWS
            if not (follows or (name in runs and values[name] <= set(labels(runs[name])))):
                raise PerfcastError(
                    f"The fit left {name} out ({schema.ignored[name]}), so its effect is unknown. Leave it out too, "
                    f"or if you chose it, fit the runs with {option('roles', f'{name}=setting')}."
                )

    def check_fittable(self, fewest: int = FEWEST_CONFIGURATIONS) -> None:
        if not self.schema.parameters:
            ignored = listing(f"{name} ({reason})" for name, reason in self.schema.ignored.items())
            remedy = f", or name one with {option('params')}. Left out: {ignored}" if ignored else ""
            raise PerfcastError(
                f"{self.origin}: no parameter varies across its {pluralise(len(self.successes), 'successful run')}. "
                f"Measure at least {fewest} different configurations{remedy}."
            )
        if len(self.repeats.values) < fewest:
            raise PerfcastError(
                f"{self.origin}: only {pluralise(len(self.repeats.values), 'configuration')} succeeded. "
                f"Measure at least {fewest}."
            )


def understand(runs: Runs, options: ColumnOptions = INFERRED, by: str | None = None) -> Dataset:
    """Decide what each column is. `by` is kept, but as no parameter."""
    conditions = as_list(options.where)
    runs, phases = as_profile(runs, options) if options.region else (runs, {})
    if phases:
        options = replace(
            options, target=next(iter(phases.values())).details[0], roles=_roles_left(options, runs), where=None
        )
    with located(runs.origin):
        measured = measured_runs(runs, options, by)
        runs, table = measured.runs, measured.runs.table
        schema, notes = _infer_schema(runs, measured.choice, options, by)
    schema = replace(schema, roles=schema.roles | phases) if measured.scope else with_phases(schema, runs)
    schema = replace(schema, region=measured.scope, region_globs=as_list(options.region), conditions=conditions)
    is_accounting = runs.kinds.get("user") is ColumnKind.BOOKKEEPING
    if is_accounting and "user" in schema.ignored and by != "user" and table["user"].nunique() > 1:
        pick = option("where", "user=NAME")
        notes.append(Caution(f"The jobs are several users', whose work may differ. {pick} picks one's."))
    kept = dict.fromkeys([*schema.kept_columns, *(n for n in schema.ignored if n in (by, *schema.unique_labels))])
    table = table.assign(**results_in(table, {result.name: result for result in schema.results}))
    table = table[[name for name in kept if name in table]].reset_index(drop=True)
    return Dataset(schema, table, [*runs.notes, *notes], list(runs.sources), runs.format)


def as_profile(runs: Runs, options: ColumnOptions) -> tuple[Runs, dict[str, ColumnRole]]:
    """Runs that have phases in place of regions get a row for each. Also gives those columns' roles."""
    if REGION in runs.table:
        return runs, {}
    schema = understand(runs, replace(options, region=None)).schema
    phases = {name: schema.roles[name] for name in phases_of(schema)}
    return as_regions(laid_out(plain_runs(runs), options).where(options.where), schema) if phases else runs, phases


def _roles_left(options: ColumnOptions, runs: Runs) -> dict[str, str]:
    return {name: role for name, role in options.given_roles.items() if match_name(name, runs.table.columns)}


class MeasuredRuns(NamedTuple):
    runs: Runs  # a row per chosen run, empty in the target if it failed
    choice: TargetChoice
    scope: str  # what the target covers of a profile


def measured_runs(runs: Runs, options: ColumnOptions, by: str | None = None) -> MeasuredRuns:
    runs, target, region = laid_out(plain_runs(runs), options, by).where(options.where), options.target, options.region
    barred = [name for name, role in _given_roles(runs, options).items() if role not in RESULT_ROLES]
    if target is None:
        choice = choose_target(runs, barred)
    else:
        choice = TargetChoice(find_column(target, runs.table), ColumnRole(Role.RESULT, Reason.AS_GIVEN), [])
    if (target := choice.name) in barred:
        raise PerfcastError(
            f"{target} is the target, so its role is result. Drop its role, or change {option('target')}."
        )
    runs, scope = one_row_per_run(runs, target, region) if region or is_profile(runs) else (runs, "")
    runs = with_failures_marked(without_interruptions(runs), target, may_be_zero=bool(region))
    return MeasuredRuns(with_steps_done(runs, target), choice, scope)


def _given_roles(runs: Runs, options: ColumnOptions) -> dict[str, Role]:
    return {find_column(name, runs.table): role for name, role in options.given_roles.items()}


def _infer_schema(
    runs: Runs, choice: TargetChoice, options: ColumnOptions, by: str | None
) -> tuple[Schema, list[Note]]:
    target = choice.name
    successes = runs.table[runs.table[target].notna()]
    columns = columns_of(runs.with_table(successes))
    unit = target_unit(columns[target], columns, options.unit)
    if successes.empty:
        remedy = f"name a column with {option('target')}"
        if (bound := lower_bound_column(target)) in runs.table and runs.table[bound].notna().any():
            remedy = f"if they were meant to stop there, give {option('target', bound)}"
        raise PerfcastError(f"Every run failed: {target} has no value. Fix the runs, or {remedy}.")
    if successes[target].abs().max() > LARGEST_VALUE:
        raise PerfcastError(f"{target} has values above {LARGEST_VALUE:g}. Leave a failed run's cell empty.")
    categories = [] if options.categorical is None else find_columns(options.categorical, successes)
    given = {name: ColumnRole(role, Reason.AS_GIVEN) for name, role in _given_roles(runs, options).items()}
    memories = {name: own for name, own in (stated_roles(runs) | given).items() if own.role in MEMORY_ROLES}
    given.pop(target, None)
    for name, own in given.items():
        if obstacle := obstacle_to(own.role, columns[name]):
            raise PerfcastError(f"{name} cannot have the role {own.role}: {obstacle.value}. Give it the role setting.")
    chosen, ignored, notes = _split_columns(runs, columns, target, options, categories, given)
    if by:
        chosen, ignored[by] = [name for name in chosen if name != by], ColumnRole(Role.LABEL, Reason.GROUPS)
    if target in chosen or target in categories:
        raise PerfcastError(
            f"{target} is the target, so it cannot also be a parameter. Drop it, or change {option('target')}."
        )
    categories += runs.having(ColumnKind.CATEGORY)
    settings = [
        _parameter(_having(successes, name, by), name, name in categories, columns[name].unit) for name in chosen
    ]
    parameters = [setting for setting in settings if setting.count > 1]
    if len(parameters) > MOST_PARAMETERS:
        raise PerfcastError(
            f"{len(parameters)} columns vary; the limit is {MOST_PARAMETERS}. Choose with {option('params')}."
        )
    codes = {p.name: ColumnRole(Role.SETTING, Reason.CHOICES) for p in parameters if p.is_category}
    columns[target] = Column(successes[target], unit, columns[target].place)
    roles = roles_of([columns[name] for name in chosen], columns[target], stated_roles(runs) | codes | given)
    unused = [columns[name] for name in ignored if name in columns and name not in given]
    by_column = {columns[name]: own.role for name, own in roles.items()}
    metric, of_direction = checked_metric(columns[target], by_column, unused, is_guess=not choice.role.is_stated)
    notes = doubts(choice, columns[target], unused) + notes + of_direction + mixed_measurements(target, parameters)
    constants = [setting for setting in settings if setting.count == 1]
    schema = Schema(metric, parameters, constants, {target: choice.role} | roles | ignored)
    schema = _with_memories(replace(schema, results=_results(columns, ignored)), memories)
    may_leave_out = options.params is None and all(columns[name].is_number for name in given if name in chosen)
    return with_relations(schema, successes, may_leave_out=may_leave_out), notes


def _results(columns: dict[str, Column], ignored: dict[str, ColumnRole]) -> list[Metric]:
    bounds = set(map(lower_bound_column, columns))
    found = [columns[name] for name, own in ignored.items() if own.role in RESULT_ROLES and name not in bounds]
    numbers = [column for column in found if column.is_number and outcome_of(column.series) is None]
    return [Metric.of(column.name, target_unit(column, columns, None)) for column in numbers]


def _with_memories(schema: Schema, stated: dict[str, ColumnRole]) -> Schema:
    """A result with a role of memory is one, whatever its name."""
    metrics, roles = [], dict(schema.roles)
    for metric in (schema.metric, *schema.results):
        if own := stated.get(metric.name):
            if metric.unit and not metric.bytes_per_unit:
                raise PerfcastError(f"{metric.name} cannot have the role {own.role}: it is in {metric.unit}. Drop it.")
            roles[metric.name] = own
        metrics.append(replace(metric, kind=MetricKind.MEMORY) if own else metric)
    return replace(schema, metric=metrics[0], results=metrics[1:], roles=roles)


def _split_columns(
    runs: Runs,
    columns: dict[str, Column],
    target: str,
    options: ColumnOptions,
    categories: list[str],
    given: dict[str, ColumnRole],
) -> tuple[list[str], dict[str, ColumnRole], list[Note]]:
    """The settings, the roles of the other columns, and the close calls."""
    dropped = {name: own for name, own in given.items() if own.role in LEFT_OUT_ROLES}
    added = [name for name in given if name not in dropped]
    open_columns = {name: column for name, column in columns.items() if name not in dropped}
    named = [] if options.params is None else find_columns(options.params, runs.table)
    inferred, close = left_out(open_columns, columns[target], runs.kinds, [*categories, *added, *named])
    if options.params is None:
        return [name for name in open_columns if name != target and name not in inferred], inferred | dropped, close
    chosen = [name for name in dict.fromkeys(named + added) if name not in dropped]
    unused = {
        name: ColumnRole(inferred[name].role if name in inferred else Role.LABEL, Reason.NOT_CHOSEN, [option("params")])
        for name in open_columns
        if name not in [*chosen, target]
    }
    return chosen, unused | dropped, []


def _having(runs: pd.DataFrame, name: str, by: str | None) -> pd.DataFrame:
    """The runs of the groups that have this setting at all."""
    return runs[runs[name].notna().groupby(runs[by], dropna=False).transform("any")] if by else runs


def _parameter(runs: pd.DataFrame, name: str, categorical: bool, unit: str | None) -> Parameter:
    column = runs[name]
    categorical = categorical or is_code(column)
    if is_numeric(column) and not categorical:
        unusable = runs.index[~(np.abs(column.to_numpy(float, na_value=np.nan)) <= LARGEST_VALUE)]
        if len(unusable):
            kinds = (other for other in runs.columns if not is_numeric(runs[other]) and runs[other].nunique() > 1)
            if kind := next((k for k in kinds if column.isna().groupby(runs[k]).nunique().max() == 1), None):
                raise PerfcastError(
                    f"Only some values of {kind} have the parameter {name}. "
                    f"Fit them apart with {option('by', kind)}, or pick "
                    f"one with {option('where', kind + '=NAME')}: {listing(runs[kind].dropna().unique())}."
                )
            kept = f"{name} >= {column.min():g}"
            raise PerfcastError(
                f"The parameter {name} has no usable value in run {listing(unusable[:5] + 1)}. Fill it in, leave those "
                f"runs out with {option('where', kept)}, or leave the column out with {option('params')}."
            )
    parameter = Parameter.of(column, categorical=categorical, unit=unit)
    if len(parameter.levels) > MOST_LEVELS:
        raise PerfcastError(
            f"{name} has {parameter.count} different labels; the limit is {MOST_LEVELS}. "
            f"Leave it out with {option('params')}, or keep fewer with {option('where')}."
        )
    return parameter
