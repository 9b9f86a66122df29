"""Fitting a peak of memory."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from perfcast.machines.limits import AFTER_KILL
from perfcast.methods.common.features import Features
from perfcast.methods.common.sample import Sample
from perfcast.methods.common.scale import TargetScale
from perfcast.methods.memory.categories import with_effects
from perfcast.methods.memory.floors import Floors, ranges_of
from perfcast.methods.memory.form import MemoryForecast, MemorySpace, columns_of
from perfcast.methods.memory.priors import laws_of
from perfcast.methods.memory.solver import Solution, solve
from perfcast.runs.repeats import MEDIAN_INEFFICIENCY, Repeats
from perfcast.runs.roles import PROCESS_ROLES, Role
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats, Mask, row_places

MOST_POINTS = 120  # configurations; the others are still answered as they were measured
SHOWN = 3.0  # the log evidence that it takes to believe in an effect of the steps, or in levels of refinement
DEEPEST_LEVEL, SLOWEST_REFINEMENT = 64, 1.2  # the latter is a factor on the memory for each level
MISSED_RATIO, MISSED_DEVIATIONS = 4.0, 3.0  # the lowest figures have missed the peak if this far below the trend
MOST_ROUNDS = 3  # of setting such figures aside, since one may hide another
SURPRISING = 0.95  # a job that ran out above this quantile gave no sign of how much more it needed
RUN_NOISE = 0.01  # expected among repeats, with the weight of one of them


class MemoryFit(NamedTuple):
    form: MemoryForecast
    held_out: Floats  # by run: its prediction without its configuration
    missed: Mask  # by run: it seems to have missed the peak, and is left out of the trend


def fit_memory(x: Floats, y: Floats, schema: Schema, killed: Floats, held: Floats) -> MemoryFit:
    """Jobs ran out of memory at `killed`, when they held `held`.

    Points have all of `columns_of`, and may go on with a number for the machine, which is 0 for the one to answer for.
    """
    repeats = Repeats.of(x, y)
    runs = Sample(repeats.points, np.log(repeats.values), np.zeros(len(repeats.values)))
    rows, missed = runs.thinned(MOST_POINTS, np.random.default_rng(0)), np.zeros(len(runs), dtype=bool)
    with threadpool_limits(1):
        for remaining in reversed(range(MOST_ROUNDS)):
            space, solution = _best(schema, runs[~missed], runs[rows])
            low = -solution.errors > np.maximum(np.log(MISSED_RATIO), MISSED_DEVIATIONS * solution.deviations)
            low &= runs.y[rows] < np.min(runs.y[rows[~low]], initial=np.inf)
            if not remaining or not low.any() or missed.sum() + low.sum() > len(runs) / 3:
                break
            missed[rows[low]], rows = True, rows[~low]
        believed = (~missed | (repeats.counts > 1))[repeats.owner]
        form = _forecast(space, solution, x[believed], y[believed])
        held_out = np.empty(len(runs))
        held_out[rows] = np.exp(runs.y[rows] - solution.errors) if len(runs) > 1 else np.nan
        if len(others := np.delete(np.arange(len(runs)), rows)):
            held_out[others] = form.smoothed()(runs.x[others])
        if len(killed):
            # A bound that the fit falls short of counts as a run. The others tell it nothing new.
            expected, most = form.quantiles(killed, np.array([0.5, SURPRISING])).T
            if len(new := np.flatnonzero((held > expected) & (row_places(killed, x[believed]) < 0))[:MOST_POINTS]):
                bounds = Sample(killed[new], np.log(held[new]), np.zeros(len(new)))
                refit = _best(schema, runs[~missed], _joined(runs[rows], bounds))
                form = _forecast(*refit, x[believed], y[believed])
            roles = [None if schema.settings[name].is_category else schema.role(name) for name in columns_of(schema)]
            roles += [None] * (x.shape[1] - len(roles))
            ranges = ranges_of(form.smoothed(), roles, killed, held, runs.x[~missed], repeats.values[~missed])
            form = replace(form, floors=Floors(*ranges, held, held * np.where(held > most, AFTER_KILL, 1)))
    return MemoryFit(form, held_out[repeats.owner], missed[repeats.owner])


def _joined(a: Sample, b: Sample) -> Sample:
    return Sample(np.vstack([a.x, b.x]), np.r_[a.y, b.y], np.r_[a.variance, b.variance])


def _best(schema: Schema, runs: Sample, fitted: Sample) -> tuple[MemorySpace, Solution]:
    """Steps have no effect, and a setting acts by a power, unless the runs speak for something else."""
    names, columns = columns_of(schema), range(runs.x.shape[1])
    axes = Features.of(runs.x, [*schema.category_columns, *columns[len(names) :]]).axes
    steps = [column for column, name in enumerate(names) if name in schema.having(Role.STEPS)]
    used = [column for column in columns if column not in steps]
    space, unseen = with_effects(MemorySpace(axes, used, [], [np.empty(0)] * len(axes)), runs, fitted.x)

    def solved(space: MemorySpace) -> Solution:
        inputs = space.inputs(fitted.x)
        for column, effects in unseen.items():
            inputs[:, space.owners.index(column)] = effects
        return solve(space, laws_of(space, schema, inputs, fitted.y), inputs, fitted.y)

    best = solved(space)
    for column in _levels(schema, fitted) + [column for column in steps if np.ptp(fitted.x[:, column])]:
        if column in steps:
            other = replace(space, used=[*space.used, column])
        else:
            other = replace(space, levels=[*space.levels, column])
        if (rival := solved(other)).evidence > best.evidence + SHOWN:
            space, best = other, rival
    return space, best


def _levels(schema: Schema, runs: Sample) -> list[int]:
    """The two columns of small whole numbers that most look as if each one more multiplied the memory."""
    barred, growth = [*schema.followers, *schema.having(*PROCESS_ROLES, Role.STEPS)], {}
    for column, own in enumerate(schema.parameters):
        values = runs.x[:, column]
        if own.kind == "integer" and own.high <= DEEPEST_LEVEL and own.name not in barred and len(set(values)) > 2:
            growth[column] = np.cov(values, runs.y, bias=True)[0, 1] / values.var()
    return sorted((c for c in growth if growth[c] > np.log(SLOWEST_REFINEMENT)), key=lambda c: -growth[c])[:2]


def _forecast(space: MemorySpace, solution: Solution, x: Floats, y: Floats) -> MemoryForecast:
    """Runs that differ only in steps without effect are repeats."""
    repeats = Repeats.of(x[:, space.used], y)
    known = repeats.deviations[np.isfinite(repeats.deviations)]
    variance = (known @ known + RUN_NOISE**2) / (len(known) + 1) * (1 + MEDIAN_INEFFICIENCY / repeats.counts.mean())
    noise = float(np.sqrt(variance)) if len(known) else None
    floors = Floors(x[:0], x[:0], y[:0], y[:0])
    return MemoryForecast(TargetScale.of(y), space, solution.candidates, repeats.points, repeats.values, noise, floors)
