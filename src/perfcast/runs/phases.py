"""The columns that time parts of a run. They explain its time, and are never used to predict it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.calltree import REGION, call_path
from perfcast.runs.metric import Metric, MetricKind
from perfcast.runs.roles import ColumnKind, ColumnRole, Reason, Role
from perfcast.runs.schema import Schema
from perfcast.runs.selection import Names
from perfcast.runs.table import STEPS_DONE, Runs, lower_bound_column, startup_column
from perfcast.support.arrays import Floats

MOST_COVERED, LEAST_COVERED = 1.05, 0.7  # of the total: timers overlap a little, and seldom cover all of it
ALL_STARTUP = 1 - 1e-9  # as a share; the steps keep a cost, since models take its logarithm
_NO_PHASE = vocabulary.DISPERSION | vocabulary.REFERENCE | vocabulary.word_set("cpu user sys queue per")


def phase_column(total: str, region: str) -> str:
    return f"{total} in {region}"


def total_of(schema: Schema) -> str:
    """The column that the phases are parts of, which is not the target if that is a rate."""
    return next((own.details[0] for own in schema.roles.values() if own.role is Role.PHASE and own.details), "")


def phases_of(schema: Schema, total: str | None = None) -> dict[str, str]:
    """By column, the region of each part of the target: `time in Force` is Force, and `pair_time` is pair."""
    total = total or schema.target
    names = [name for name, own in schema.roles.items() if own.role is Role.PHASE and own.details == [total]]
    regions = {name: _region_of(name, total) for name in names}
    return regions if len(set(regions.values())) == len(regions) else {name: call_path([name]) for name in names}


def _region_of(name: str, total: str) -> str:
    if name.startswith(prefix := phase_column(total, "")):
        return name.removeprefix(prefix)
    return call_path([name.removesuffix("_time").removeprefix("time_") or name])


def with_phases(schema: Schema, runs: Runs) -> Schema:
    """Those that the format or the user states, or else those that the table shows."""
    stated = [own.name for own in schema.results if Role.PHASE in (runs.roles.get(own.name), schema.role(own.name))]
    total = runs.target if runs.target and Role.PHASE in runs.roles.values() else schema.target
    names = stated or (_shown_by(runs.table, schema) if schema.metric.is_time else [])
    return replace(schema, roles=schema.roles | dict.fromkeys(names, ColumnRole(Role.PHASE, Reason.PART, [total])))


def _shown_by(table: pd.DataFrame, schema: Schema) -> list[str]:
    """Times below the total that add up to most of it, or that are named like phases."""
    like = [own for own in schema.results if own.unit in (None, schema.unit) and _may_be_part(own)]
    times = table[[own.name for own in like]].apply(pd.to_numeric, errors="coerce") if like else table[[]]
    shares = times.div(table[schema.target], axis=0)[table[schema.target] > 0]
    like = [own for own in like if shares[own.name].min() >= 0 and shares[own.name].max() <= MOST_COVERED]
    named = [own for own in like if vocabulary.mentions(own.name, vocabulary.PHASES)]
    parts = [own for own in like if schema.roles[own.name].reason is Reason.PART]
    timers = [own.name for own in like if own.is_time or own in named + parts]
    if (
        len(timers) > 1
        and (sums := shares[timers].sum(axis=1)).median() >= LEAST_COVERED
        and sums.max() <= MOST_COVERED
    ):
        return timers
    return [
        own.name
        for own in like
        if own in parts or own.name.startswith(phase_column(schema.target, "")) or (own.is_time and own in named)
    ]


def _may_be_part(result: Metric) -> bool:
    is_other = vocabulary.mentions(result.name.partition(" in ")[0], _NO_PHASE)
    return (result.is_time or result.kind is MetricKind.QUANTITY) and not is_other


def as_regions(runs: Runs, schema: Schema) -> Runs:
    """A row for each run and phase, without the results of the whole run."""
    table, target = runs.table, schema.target
    phases = {name: region for name, region in phases_of(schema).items() if name in table}
    of_the_whole = [*schema.measured_columns, *phases, *runs.having(ColumnKind.METRIC), STEPS_DONE]
    settings = table.drop(columns=[*of_the_whole, lower_bound_column(target), startup_column(target)], errors="ignore")
    places = np.repeat(np.arange(len(table)), len(phases))
    times = table[list(phases)].apply(pd.to_numeric, errors="coerce").to_numpy(float).ravel()
    rows = settings.iloc[places].assign(**{REGION: np.tile(list(phases.values()), len(table)), target: times})
    if (share := startup_column(target)) in table:
        rows[share] = _startup_shares(table, phases, target).ravel()
    profile = runs.narrowed_to(rows.assign(run=places + 1).reset_index(drop=True))
    return profile.with_kinds({REGION: ColumnKind.REGION, "run": ColumnKind.BOOKKEEPING})


def _startup_shares(table: pd.DataFrame, phases: dict[str, str], target: str) -> Floats:
    """(runs, phases). A phase that is the start-up does not grow with the steps, and the others grow alike."""
    columns = table[[target, startup_column(target), *phases]].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    total, share, times = columns[:, :1], columns[:, 1:2], columns[:, 2:]
    is_startup = np.array([region.lower() in vocabulary.STARTUP for region in phases.values()])
    with np.errstate(all="ignore"):
        of_rest = 1 - (1 - share) * total / (total - np.nansum(times[:, is_startup], axis=1, keepdims=True))
    return np.asarray(np.where(is_startup & np.isfinite(share), ALL_STARTUP, of_rest))


def regions_like(schema: Schema, runs: Runs, where: Names | None) -> Runs:
    """The new runs that meet the conditions, for a model of regions that may have been phases."""
    has_phases = REGION not in runs.table and any(name in runs.table for name in phases_of(schema))
    return as_regions(runs.where(where), schema) if has_phases else runs.where(where)
