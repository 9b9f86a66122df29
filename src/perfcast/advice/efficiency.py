"""Parallel efficiency: each run against the first of its own series."""

from collections.abc import Collection, Mapping, Sized
from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcast.advice.estimates import estimate, has_failed_like
from perfcast.advice.room import Room
from perfcast.model.model import FittedModel
from perfcast.runs.layout import Layout
from perfcast.runs.roles import LOCAL_ROLES, Role
from perfcast.runs.schema import Schema
from perfcast.runs.selection import match_name
from perfcast.runs.series import ScalingSeries
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.text import listing

USUAL_EFFICIENCY = 0.7
NO_FASTER = 1.1  # a speed-up that never passes this may belong to a problem that grew
CLEARLY_FASTER = 2  # and one beyond this cannot
WEAK_POWERS = np.array([1 / 3, 1 / 2, 2 / 3, 1])  # of the count, as which a size or its sides grow in weak scaling
ROUNDED = 0.15  # relative, of such a power: meshes and grids come in whole cells


@dataclass(frozen=True)
class Efficiency:
    values: Floats
    growth: Floats  # of the processes, since the series' first run
    is_kept_up: pd.Series  # whether the series has been efficient enough at every count so far
    notes: list[Note]


def check_efficiency(efficiency: float) -> None:
    if not 0 < efficiency <= 1:
        raise PerfcastError(f"The efficiency must lie between 0 and 1, such as 0.7, not {efficiency!r}.")


def check_counts(schema: Schema, names: Collection[str]) -> None:
    """Many logs give their ranks and not their nodes, and nodes alone then say nothing."""
    counts = [schema.names[column] for column in schema.process_columns]
    has_count = any(match_name(name, names) for name in counts)
    if counts and not has_count and match_name("nodes", names) and not match_name("nodes", schema.settings):
        pattern = option("path_pattern", "run_{nodes}nodes.log")
        raise PerfcastError(
            f"The runs do not state their nodes. Give {counts[0]} in their place, or fit runs that do: "
            f"{pattern} takes them from the files' names."
        )


def series_for(model: FittedModel, given: Mapping[str, Sized], weak: bool | None, subject: str) -> ScalingSeries:
    schema = model.schema
    if schema.metric.measures_speed and (axis := Layout(schema).axis(given)):
        return ScalingSeries.along(model.dataset, axis, given, weak=bool(weak))
    needs = f"{subject} needs a time or a rate, and ranks or nodes that vary."
    if not schema.metric.measures_speed:
        raise PerfcastError(f"{needs} If {schema.target} is one, give its {option('unit')}, such as s or 1/s.")
    if not schema.names:
        raise PerfcastError(f"{needs} All these runs have the same settings. Measure at least 3 counts.")
    stated = option("roles", "NAME=ranks")
    raise PerfcastError(f"{needs} These runs vary in {listing(schema.names)}. If one counts processes, give {stated}.")


def scales_weakly(series: ScalingSeries, work: Work) -> bool:
    """Only a size says so: one that grows with the count, or that of one process where that is held."""
    schema, keys = series.schema, series.ranked[:1]
    ends = series.at(pd.concat([keys, keys]).assign(**{series.axis: series.counts_of(keys)[0][[0, -1]]}))
    layout, sizes = Layout(schema), schema.having(Role.SIZE) or schema.having(Role.EDGE)
    sizes = [name for name in sizes if name in schema.names][: 1 if schema.having(Role.SIZE) else None] or work.batches

    def growth(names: list[str]) -> float:
        return float(np.diff(np.log(layout.product(names, ends)))[0])

    power = growth(sizes) / growth([series.axis])
    if abs(power) < ROUNDED / 3:
        shares = [] if sizes or schema.role(series.axis) is Role.THREADS else schema.having(*LOCAL_ROLES)
        return bool(shares) and growth(shares) > -ROUNDED
    if np.abs(power / WEAK_POWERS - 1).min() > ROUNDED:
        raise PerfcastError(
            f"{listing(sizes)} changed with {series.axis}, but not in proportion, so the scaling is neither strong nor "
            f"weak. Measure one size at several counts, or say which it is: {option('weak', True)} or {_strong()}."
        )
    return True


def efficiency_of(
    model: FittedModel,
    work: Work,
    series: ScalingSeries,
    points: pd.DataFrame,
    answers: Floats,
    weak: bool | None,
    wanted: float,
    level: float,
) -> Efficiency:
    """A series starts at its first measured count, or at a smaller one among the points."""
    layout, axis = Layout(model.schema), series.axis
    _check_one_count(series)
    is_weak = scales_weakly(series, work) if weak is None else weak
    others = [
        name for name in points.columns if name not in model.params
    ]  # stated work, and settings that never varied
    keys = series.keys(points).assign(**{name: points[name] for name in others})
    group = keys.groupby(list(keys), sort=False, dropna=False).ngroup() if len(keys.columns) else points[axis] * 0
    smallest = points.loc[points[axis].groupby(group).idxmin()]
    keys = keys.loc[smallest.index]
    firsts = np.minimum([counts[0] for counts in series.counts_of(keys)], smallest[axis].to_numpy(float))
    base = work.completed(series.at(keys.assign(**{axis: model.schema.settings[axis].decode(firsts)})))
    usable = ~has_failed_like(model, base) & layout.is_possible(base, series.runs) & Room.of(model, level).holds(base)
    base = pd.concat([base[usable], smallest.reset_index(drop=True)[~usable]]).sort_index()
    before = work.durations(estimate(model, work, base, 0.5)["predicted"].to_numpy(), base)[group]
    growing = layout.growing_with(axis)
    growth = layout.product(growing, points) / layout.product(growing, base)[group]
    # Two predictions of one point can differ in their last bits, and a first row must reach an efficiency of 1.
    speedup = np.round(before / work.durations(answers, points), 12)
    values = speedup / (1 if is_weak and work.grows_with_size else growth)
    if weak and work.grows_with_size and speedup.max() > CLEARLY_FASTER:
        raise PerfcastError(
            f"More {axis} make it {speedup.max():.2g} times as fast, so the problem did not grow with them. "
            f"Leave out {option('weak', True)}, or keep only the runs of the weak series with {option('where')}."
        )
    order = points[axis].sort_values(kind="stable").index
    is_kept_up = pd.Series(values >= wanted, points.index)[order].groupby(group).cummin()[points.index]
    notes: list[Note] = ["The scaling is weak, so efficiency is against a constant time."] if is_weak else []
    if weak is None and not is_weak and growth.max() > 1 and speedup.max() < NO_FASTER:
        notes.append(
            Caution(
                f"More {axis} never make it faster. That is taken as one problem that does not scale, since no size "
                f"grows with them. If the problem grew, give {option('weak', True)}."
            )
        )
    return Efficiency(values, growth, is_kept_up, notes)


def _check_one_count(series: ScalingSeries) -> None:
    """The sides of a process grid may take turns to double, and no one side then tells the runs apart."""
    sides = [name for name in series.schema.having(Role.GRID) if name in series.runs]
    grids = series.runs[sides].drop_duplicates()
    if series.axis in sides and grids[series.axis].nunique() < len(grids) == grids.prod(axis=1).nunique():
        raise PerfcastError(f"No column counts the ranks. Add one named ranks, with {' × '.join(sides)}.")


def _strong() -> str:
    return option("strong", in_python="weak=False")
