"""Fitting a peak of memory."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from perfcast.methods.common.features import Features
from perfcast.methods.common.sample import Sample
from perfcast.methods.common.scale import TargetScale
from perfcast.methods.memory.floors import Floors, ranges_of
from perfcast.methods.memory.form import MemoryForecast, MemorySpace, columns_of
from perfcast.methods.memory.priors import laws_of
from perfcast.methods.memory.solver import Solution, solve
from perfcast.runs.repeats import MEDIAN_INEFFICIENCY, Repeats
from perfcast.runs.roles import PROCESS_ROLES, Role
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats, row_places

MOST_POINTS = 120  # configurations; the others are still answered as they were measured
SHOWN = 3.0  # the log evidence that it takes to believe in an effect of the steps
MOST_LEVELS = 12  # of refinement
SURPRISING = 0.95  # a job that ran out above this quantile gave no sign of how much more it needed,
AFTER_SURPRISE = 2.0  # so this many times as much is allowed for
RUN_NOISE = 0.01  # expected among repeats, with the weight of one of them


def fit_memory(x: Floats, y: Floats, schema: Schema, killed: Floats, held: Floats) -> tuple[MemoryForecast, Floats]:
    """The form, and each run's prediction without its configuration.

    Points have all of `columns_of`. `killed` has those at which jobs ran out of memory, and `held` what they held.
    """
    repeats, features = Repeats.of(x, y), Features.of(x, schema.category_columns)
    runs = Sample(repeats.points, np.log(repeats.values), np.zeros(len(repeats.values)))
    fitted = runs[runs.thinned(MOST_POINTS, np.random.default_rng(0))]
    with threadpool_limits(1):
        space, solution = _best(schema, features, fitted.x, fitted.y)
        form = _forecast(space, solution, x, y)
        held_out = form.smoothed()(runs.x)
        held_out[row_places(fitted.x, runs.x)] = np.exp(solution.held_out) if len(runs) > 1 else np.nan
        if not len(killed):
            return form, held_out[repeats.owner]
        # A bound that the fit falls short of counts as a run. The others tell it nothing new.
        expected, most = form.quantiles(killed, np.array([0.5, SURPRISING])).T
        if len(new := np.flatnonzero((held > expected) & (row_places(killed, runs.x) < 0))[:MOST_POINTS]):
            points, values = np.vstack([fitted.x, killed[new]]), np.r_[fitted.y, np.log(held[new])]
            form = _forecast(*_best(schema, features, points, values), x, y)
    roles = [None if schema.settings[name].is_category else schema.role(name) for name in columns_of(schema)]
    ranges = ranges_of(form.smoothed(), roles, killed, held, repeats.points, repeats.values)
    floors = Floors(*ranges, held, held * np.where(held > most, AFTER_SURPRISE, 1))
    return replace(form, floors=floors), held_out[repeats.owner]


def _best(schema: Schema, features: Features, x: Floats, y: Floats) -> tuple[MemorySpace, Solution]:
    """Steps have no effect, and a setting acts by a power, unless the runs speak for something else."""

    names = columns_of(schema)

    def solved(space: MemorySpace) -> Solution:
        return solve(space, laws_of(space, schema, names, x, y), space.inputs(x), y)

    steps = [column for column, name in enumerate(names) if name in schema.having(Role.STEPS)]
    space = MemorySpace(features.axes, [column for column in range(len(names)) if column not in steps], [])
    best = solved(space)
    for column, name in enumerate(names):
        if column in steps and np.ptp(x[:, column]):
            other = replace(space, used=[*space.used, column])
        elif _may_be_level(schema, name):
            other = replace(space, levels=[*space.levels, column])
        else:
            continue
        if (rival := solved(other)).evidence > best.evidence + SHOWN * (column in steps):
            space, best = other, rival
    return space, best


def _may_be_level(schema: Schema, name: str) -> bool:
    """Whether it counts up in ones, as a level of refinement does."""
    own = schema.settings[name]
    is_free = schema.role(name) not in PROCESS_ROLES and name not in schema.followers
    return is_free and own.kind == "integer" and 2 < own.count == own.high - own.low + 1 <= MOST_LEVELS


def _forecast(space: MemorySpace, solution: Solution, x: Floats, y: Floats) -> MemoryForecast:
    """Runs that differ only in steps without effect are repeats."""
    repeats = Repeats.of(x[:, space.used], y)
    known = repeats.deviations[np.isfinite(repeats.deviations)]
    variance = (known @ known + RUN_NOISE**2) / (len(known) + 1) * (1 + MEDIAN_INEFFICIENCY / repeats.counts.mean())
    noise = float(np.sqrt(variance)) if len(known) else None
    floors = Floors(x[:0], x[:0], y[:0], y[:0])
    return MemoryForecast(TargetScale.of(y), space, solution.candidates, repeats.points, repeats.values, noise, floors)
