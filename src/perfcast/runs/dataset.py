"""From a table to a schema and the runs that fit it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from perfcast.runs.attrs import attrs_of, lower_bound_column
from perfcast.runs.derived import with_relations
from perfcast.runs.failures import with_failures_marked
from perfcast.runs.frames import plain_frame
from perfcast.runs.options import INFERRED, ColumnOptions
from perfcast.runs.parameters import UNIQUE, is_code, reasons_to_ignore
from perfcast.runs.quantities import seconds_per
from perfcast.runs.regions import is_profile, one_row_per_run
from perfcast.runs.repeats import Repeats
from perfcast.runs.roles import ColumnRole
from perfcast.runs.schema import LARGEST_VALUE, Parameter, Schema, labels
from perfcast.runs.selection import as_list, find_column, find_columns, is_numeric, select_rows
from perfcast.runs.setting_roles import setting_roles
from perfcast.runs.target import choose_target, target_kind
from perfcast.runs.wide import with_repeats_stacked
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Note
from perfcast.support.options import option
from perfcast.support.text import listing, pluralise

FEWEST_CONFIGURATIONS = 3  # two always lie on a line, which leaves nothing to check it with
MOST_PARAMETERS = 64
MOST_LEVELS = 500


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    runs: pd.DataFrame  # the parameters, the constants, the target and its lower bounds; failed runs included
    notes: list[Note]

    @property
    def origin(self) -> str:
        return origin(self.runs)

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

    def check_fittable(self) -> None:
        if not self.schema.parameters:
            left_out = listing(f"{name} ({reason})" for name, reason in self.schema.ignored.items())
            remedy = f", or name one with {option('params')}. Left out: {left_out}" if left_out else ""
            raise PerfcastError(
                f"{self.origin}: no parameter varies across its {pluralise(len(self.successes), 'successful run')}. "
                f"Measure at least {FEWEST_CONFIGURATIONS} different configurations{remedy}."
            )
        if len(self.repeats.values) < FEWEST_CONFIGURATIONS:
            raise PerfcastError(
                f"{self.origin}: only {pluralise(len(self.repeats.values), 'configuration')} succeeded. "
                f"Measure at least {FEWEST_CONFIGURATIONS}."
            )


def origin(runs: pd.DataFrame) -> str:
    sources = attrs_of(runs).get("sources") or ["The table"]
    return sources[0] if len(sources) == 1 else f"{sources[0]} and {pluralise(len(sources) - 1, 'more file')}"


def understand(runs: pd.DataFrame, options: ColumnOptions = INFERRED, by: str | None = None) -> Dataset:
    """Decide what each column is. `by` is kept, but as no parameter."""
    try:
        measured = measured_runs(runs, options)
        runs, target = measured.runs, measured.target
        schema = _infer_schema(runs, target, options, by)
    except PerfcastError as error:
        raise PerfcastError(f"{origin(runs)}: {error}") from error
    schema = replace(
        schema, region=measured.scope, region_globs=as_list(options.region), conditions=as_list(options.where)
    )
    kept = [*schema.settings, target, lower_bound_column(target)]
    kept += [name for name, why in schema.ignored.items() if why == UNIQUE or name == by]
    table = runs[[name for name in kept if name in runs]].reset_index(drop=True)
    return Dataset(schema, table, attrs_of(runs).get("notes", []) + measured.notes)


class MeasuredRuns(NamedTuple):
    runs: pd.DataFrame  # a row per chosen run, empty in the target if it failed
    target: str
    scope: str  # what the target covers of a profile
    notes: list[Note]


def measured_runs(runs: pd.DataFrame, options: ColumnOptions) -> MeasuredRuns:
    runs, target, region = select_rows(plain_frame(runs), options.where), options.target, options.region
    runs, repeat_notes = with_repeats_stacked(runs) if target is None or target not in runs else (runs, [])
    target = choose_target(runs) if target is None else find_column(target, runs)
    runs, scope = one_row_per_run(runs, target, region) if region or is_profile(runs) else (runs, "")
    runs, failure_notes = with_failures_marked(runs, target, may_be_zero=bool(region))
    return MeasuredRuns(runs, target, scope, repeat_notes + failure_notes)


def _unit(runs: pd.DataFrame, target: str, given: str | None) -> str | None:
    stated = attrs_of(runs).get("units", {}).get(target)
    if given and stated and given != stated and not (seconds_per(given) and seconds_per(given) == seconds_per(stated)):
        raise PerfcastError(
            f"{target} was read in {stated}, not {given}. Drop {option('unit')}: it only supplies a missing unit."
        )
    return stated or given


def _infer_schema(runs: pd.DataFrame, target: str, options: ColumnOptions, by: str | None) -> Schema:
    params, categorical, unit = options.params, options.categorical, _unit(runs, target, options.unit)
    successes = runs[runs[target].notna()]
    if successes.empty:
        raise PerfcastError(
            f"Every run failed: {target} has no value. Fix the runs, or name a column with {option('target')}."
        )
    if successes[target].abs().max() > LARGEST_VALUE:
        raise PerfcastError(f"{target} has values above {LARGEST_VALUE:g}. Leave a failed run's cell empty.")
    categories = [] if categorical is None else find_columns(categorical, runs)
    if params is None:
        ignored = {name: why for name, why in reasons_to_ignore(successes, target).items() if name not in categories}
        chosen = [name for name in runs.columns if name != target and name not in ignored]
    else:
        chosen = find_columns(params, runs)
        ignored = {name: f"not in {option('params')}" for name in runs.columns if name not in [*chosen, target]}
    if by:
        chosen, ignored = [name for name in chosen if name != by], ignored | {by: "it names the groups"}
    if target in chosen or target in categories:
        raise PerfcastError(
            f"{target} is the target, so it cannot also be a parameter. Drop it, or change {option('target')}."
        )
    settings = [_parameter(_having(successes, name, by), name, name in categories) for name in chosen]
    parameters = [setting for setting in settings if setting.count > 1]
    if len(parameters) > MOST_PARAMETERS:
        raise PerfcastError(
            f"{len(parameters)} columns vary; the limit is {MOST_PARAMETERS}. Choose with {option('params')}."
        )
    constants = [setting for setting in settings if setting.count == 1]
    roles = {target: ColumnRole("result", "the target")} | setting_roles(successes[chosen], successes[target])
    roles |= {name: ColumnRole("label", reason) for name, reason in ignored.items()}
    roles |= {find_column(name, runs): ColumnRole(role, "as given") for name, role in options.given_roles.items()}
    schema = Schema(target, target_kind(target, unit), unit, parameters, constants, ignored, roles)
    return with_relations(schema, successes, may_leave_out=params is None)


def _having(runs: pd.DataFrame, name: str, by: str | None) -> pd.DataFrame:
    """The runs of the groups that have this setting at all."""
    return runs[runs[name].notna().groupby(runs[by], dropna=False).transform("any")] if by else runs


def _parameter(runs: pd.DataFrame, name: str, categorical: bool) -> Parameter:
    column, attrs = runs[name], attrs_of(runs)
    categorical = categorical or attrs.get("roles", {}).get(name) == "category" or is_code(column)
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
    parameter = Parameter.of(column, categorical=categorical, unit=attrs.get("units", {}).get(name))
    if len(parameter.levels) > MOST_LEVELS:
        raise PerfcastError(
            f"{name} has {parameter.count} different labels; the limit is {MOST_LEVELS}. "
            f"Leave it out with {option('params')}, or keep fewer with {option('where')}."
        )
    return parameter
