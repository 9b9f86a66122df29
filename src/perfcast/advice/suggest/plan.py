"""`perfcast.suggest`: what to measure next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from perfcast.advice.cost import Cost
from perfcast.advice.inputs import as_model, with_unit
from perfcast.advice.suggest.choosing import Chooser
from perfcast.advice.suggest.filling import spread_out
from perfcast.advice.suggest.space import Space
from perfcast.model.fitting import Source, as_sources, check_seed
from perfcast.model.model import Model
from perfcast.readers.batch import Data, read_runs
from perfcast.runs.grid import grid
from perfcast.runs.schema import Points, as_table
from perfcast.runs.selection import Names
from perfcast.storage.file import is_saved_model
from perfcast.support.arrays import Floats, Indices
from perfcast.support.errors import PerfcastError, unknown, warn

GOALS = ("best", "learn")
USUAL_COUNT, MOST_WITHIN_BUDGET, MOST_SUGGESTED = 4, 200, 1000
LARGEST_POOL = {"best": 12_000, "learn": 3000}  # candidates that are weighed; of more, a seeded sample
FIRST_DESIGN = 8  # configurations, or two more than there are parameters, before a model guides the choice


@dataclass(frozen=True)
class Suggestion:
    rows: pd.DataFrame
    space: Space
    cost: Cost
    chooser: Chooser | None  # None for a first design
    places: Indices  # in the chooser's pool

    def forecast(self) -> tuple[Floats, Floats] | None:
        """The target and the cost that are expected of each row."""
        return self.chooser.forecast(self.places) if self.chooser and len(self.rows) else None


def suggest(
    runs: Data | Model | None,
    candidates: Data | Mapping[str, Any],
    target: str | None = None,
    *,
    goal: str | None = None,
    count: int | None = None,
    budget: float | None = None,
    aim: Points | None = None,
    cost: str | None = None,
    source: Source | Sequence[Source] | None = None,
    categorical: Names | None = None,
    unit: str | None = None,
    where: Names | None = None,
    region: Names | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The rows of `candidates` to run next, the most useful first. None of them has been run.

    Args:
        runs: What has been measured, failed runs too. It may be empty or None.
        candidates: A table with a row per possible run, or lists of values to combine.
        target: The measured column.
        goal: "best", the default, seeks the lowest time or the highest rate.
            "learn", the default with an aim, improves the model most for its cost.
        count: How many rows at most. By default 4, or as many as the budget allows.
        budget: What the rows may be expected to cost together, in core-hours or the unit of `cost`.
        aim: With "learn", the point whose prediction matters.
        cost: A run's cost, such as "nodes * 128 * hours".
        source: Runs or models from other machines.
        categorical, unit, where, region: What the columns mean, as for `fit`.
        seed: The same arguments give the same rows.
    """
    meaning = {"target": target, "categorical": categorical, "unit": unit, "where": where, "region": region}
    known: Model | pd.DataFrame
    if isinstance(runs, Model) or is_saved_model(runs):
        known = with_unit(as_model(runs), unit)
        if target not in (None, known.target) or categorical or where or region:
            raise PerfcastError(
                f"The model of {known.target} has settled what its columns mean. Give the runs instead."
            )
        meaning = meaning_of(known)
    else:
        known = pd.DataFrame() if runs is None or (isinstance(runs, list | tuple) and not runs) else read_runs(runs)
    if isinstance(candidates, Mapping):
        offered = grid({name: list(v) if pd.api.types.is_list_like(v) else [v] for name, v in candidates.items()})
    else:
        offered = read_runs(candidates)
    return plan(known, offered, meaning, goal, count, budget, aim, cost, as_sources(source), seed).rows


def meaning_of(model: Model) -> dict[str, Any]:
    categories = [parameter.name for parameter in model.schema.parameters if parameter.is_category]
    return {"target": model.target, "unit": model.unit, "categorical": categories}


def plan(
    known: pd.DataFrame | Model,
    candidates: pd.DataFrame,
    meaning: dict[str, Any],
    goal: str | None,
    count: int | None,
    budget: float | None,
    aim: Points | None,
    cost: str | None,
    sources: list[Source],
    seed: int,
) -> Suggestion:
    goal = goal or ("best" if aim is None else "learn")
    model, runs = (known, known.runs) if isinstance(known, Model) else (None, known)
    sources = [model, *sources] if model and model.transfer else sources  # it knows more than its own runs
    count = _checked(goal, count, budget, aim)
    check_seed(seed)
    space = Space.of(runs, candidates, None if aim is None else as_table(aim), sources, seed, **meaning)
    rng, price = np.random.default_rng([seed, len(runs)]), Cost(space.schema, cost)
    pool = _pool(space, LARGEST_POOL[goal], goal, rng)
    measured = len(np.unique(space.tried[np.isfinite(space.values)], axis=0))
    enough = len(np.unique(space.tried, axis=0)) >= min(FIRST_DESIGN, len(space.schema.parameters) + 2) and measured > 1
    if not len(pool) or not (enough or sources):
        if budget is not None and len(pool):
            warn("There are too few runs to estimate a cost, so this first design ignores the budget.")
        rows = spread_out(space, pool, min(count, FIRST_DESIGN) if budget else count, rng) if len(pool) else pool
        return Suggestion(candidates.iloc[rows], space, price, None, rows)
    if budget is not None and not price.is_absolute:
        remedy = "--cost" if space.schema.target_kind == "rate" else "--unit or --cost"
        raise PerfcastError(f"A budget needs a time with a unit, or a cost. Give {remedy}.")
    with threadpool_limits(1):
        chooser = Chooser(space, pool, price, model, rng)
        places = np.array((chooser.fastest if goal == "best" else chooser.most_informative)(count, budget), dtype=int)
    chooser.warn_of(places, priced=budget is not None)
    return Suggestion(candidates.iloc[pool[places]], space, price, chooser, places)


def _checked(goal: str, count: int | None, budget: float | None, aim: Points | None) -> int:
    if goal not in GOALS:
        raise unknown("goal", goal, GOALS)
    if aim is not None and goal != "learn":
        raise PerfcastError("An aim goes with the goal learn. Choose that goal, or drop the aim.")
    if budget is not None and not budget >= 0:
        raise PerfcastError(f"The budget must be a number of core-hours, 0 or more, not {budget!r}.")
    if count is None:
        return USUAL_COUNT if budget is None else MOST_WITHIN_BUDGET
    if not isinstance(count, Integral) or not 1 <= count <= MOST_SUGGESTED:
        raise PerfcastError(f"The count must be a whole number from 1 to {MOST_SUGGESTED}, not {count!r}.")
    return count


def _pool(space: Space, size: int, goal: str, rng: np.random.Generator) -> Indices:
    """Of too many candidates: the neighbours of the best run, and a random sample."""
    untried = space.untried
    if len(space.aim):
        untried = untried[~(space.candidates[untried] == space.aim[0]).all(axis=1)]
    if len(untried) <= size:
        return untried
    order = rng.random(len(untried))
    if goal == "best" and np.isfinite(space.values).any():
        changes = (space.candidates[untried] != space.tried[np.nanargmin(space.sign * space.values)]).sum(axis=1)
        order[np.argsort(changes + order)[: size // 3]] = -1
    return np.sort(untried[np.argsort(order)[:size]])
