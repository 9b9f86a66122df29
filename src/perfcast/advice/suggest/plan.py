"""A first design, or the runs that a model of the earlier ones favours."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Integral

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from perfcast.advice.cost import Cost
from perfcast.advice.room import Room
from perfcast.advice.suggest.choosing import Chooser
from perfcast.advice.suggest.space import SearchSpace
from perfcast.machines.machine import Machine
from perfcast.machines.sites import Sites
from perfcast.methods.transfer.sources import SourceMachine, with_settings_of
from perfcast.model.complete import best_memories, fit_model
from perfcast.model.fitting import as_source
from perfcast.model.footprint import Footprint
from perfcast.model.model import DEFAULT_LEVEL, FitOptions, FittedModel
from perfcast.runs.dataset import Dataset, understand
from perfcast.runs.options import INFERRED, ColumnOptions
from perfcast.runs.schema import Points, as_table
from perfcast.runs.table import Runs
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats, Indices, squared_distances
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.notes import Caution, Note
from perfcast.support.options import check_seed

GOALS = ("best", "learn")
USUAL_COUNT, MOST_WITHIN_BUDGET, MOST_SUGGESTED = 4, 200, 1000
LARGEST_POOL = {"best": 12_000, "learn": 3000}  # candidates that are weighed; of more, a seeded sample
FIRST_DESIGN = 8  # configurations, or two more than there are parameters, before a model guides the choice
HYPERCUBES = 12  # tried for a first design


@dataclass(frozen=True)
class Suggestion:
    rows: pd.DataFrame
    cost: Cost
    chooser: Chooser | None  # None for a first design
    places: Indices  # in the chooser's pool
    notes: list[Note]
    memory: pd.DataFrame  # of the rows; without a column if it is unknown

    def forecast(self) -> tuple[Floats, Floats] | None:
        """The target and the cost that are expected of each row."""
        return self.chooser.forecast(self.places) if self.chooser and len(self.rows) else None


@dataclass(frozen=True)
class SuggestOptions:
    """`perfcast.suggest` describes them."""

    goal: str | None = None
    count: int | None = None
    budget: float | None = None
    aim: Points | None = None
    cost: str | None = None
    seed: int = 0
    sources: Sequence[SourceMachine] = ()
    machines: dict[str, Machine] = field(default_factory=dict)
    default_machine: Machine | None = None


def plan(
    known: Runs | FittedModel, candidates: Runs, options: SuggestOptions, columns: ColumnOptions = INFERRED
) -> Suggestion:
    """A model has settled what its columns mean, so `columns` applies to runs only."""
    goal, budget, seed = options.goal or ("best" if options.aim is None else "learn"), options.budget, options.seed
    model, runs = (known, known.all_runs) if isinstance(known, FittedModel) else (None, known)
    sources, count = list(options.sources), _checked(goal, options.count, budget, options.aim)
    check_seed(seed)
    if model and (model.transfer or model.move):  # it knows more than its own runs
        sources.insert(0, as_source(model, model.dataset.origin, None, seed))
    aim = None if options.aim is None else as_table(options.aim)
    space = SearchSpace.of(runs, candidates, aim, sources, columns_of(model) if model else columns)
    rng = np.random.default_rng([seed, len(runs.table)])
    dataset = model.dataset if model else _understood(runs, columns, space)
    fitting = FitOptions(seed=seed, sources=sources, machines=options.machines, default_machine=options.default_machine)
    room = Room.of(model, DEFAULT_LEVEL) if model else dataset and _room(dataset, fitting)
    schema = (room.sites.applied_to(replace(room.dataset, schema=space.schema)) if room else space).schema
    price = Cost.at(room.sites if room else Sites(), Work(schema), options.cost)
    pool, notes = _pool(space, LARGEST_POOL[goal], goal, rng), list(space.notes)
    if room and len(pool) and room.can_judge(space.settings):
        kept, unfit = room.among(room.dataset.schema.with_followers(space.settings.iloc[pool]).set_axis(pool))
        pool, notes = kept.index.to_numpy(), [*notes, *room.notes, *unfit]
    else:
        room = None
    measured = len(np.unique(space.tried[np.isfinite(space.values)], axis=0))
    enough = len(np.unique(space.tried, axis=0)) >= min(FIRST_DESIGN, len(space.schema.parameters) + 2) and measured > 1
    if not len(pool) or not (enough or sources):
        if budget is not None and len(pool):
            notes.append(Caution("There are too few runs to estimate a cost, so this first design ignores the budget."))
        rows = _spread_out(space, pool, min(count, FIRST_DESIGN) if budget else count, rng) if len(pool) else pool
        return Suggestion(candidates.table.iloc[rows], price, None, rows, notes, _memory(room, space, rows))
    if budget is not None:
        price.check_absolute()
    with threadpool_limits(1):
        chooser = Chooser(space, pool, price, cache(lambda: model or _fitted(dataset, fitting)), rng)
        places = np.array((chooser.fastest if goal == "best" else chooser.most_informative)(count, budget), dtype=int)
    notes += chooser.cautions(places, priced=budget is not None)
    return Suggestion(
        candidates.table.iloc[pool[places]], price, chooser, places, notes, _memory(room, space, pool[places])
    )


def _understood(runs: Runs, columns: ColumnOptions, space: SearchSpace) -> Dataset | None:
    """As `fit` would, but without the parameters that the candidates lack. None without a successful run."""
    try:
        dataset = with_settings_of(space.sources, understand(runs, columns), runs, columns)
        if lacking := set(dataset.schema.names) - set(space.settings):
            return understand(runs, replace(columns, params=[n for n in dataset.schema.settings if n not in lacking]))
        return dataset
    except PerfcastError:
        return None


def _fitted(dataset: Dataset | None, options: FitOptions) -> FittedModel | None:
    """None with too few runs."""
    try:
        return fit_model(dataset, options) if dataset else None
    except PerfcastError:
        return None


def _room(dataset: Dataset, options: FitOptions) -> Room:
    """Memory is known from the first run on, before there is a model of the time."""
    sites = Sites.of(dataset, options.machines, options.default_machine)
    dataset = sites.applied_to(dataset)
    memories, is_borrowed = best_memories(dataset, sites, options.sources)
    footprints = [Footprint(memory, dataset, sites, dataset, is_borrowed) for memory in memories]
    return Room(dataset, sites, footprints, DEFAULT_LEVEL)


def _memory(room: Room | None, space: SearchSpace, rows: Indices) -> pd.DataFrame:
    if room is None or not len(rows):
        return pd.DataFrame()
    return room.memory(room.dataset.schema.with_followers(space.settings.iloc[rows]))


def columns_of(model: FittedModel) -> ColumnOptions:
    categories = [parameter.name for parameter in model.schema.parameters if parameter.is_category]
    return ColumnOptions(model.target, categorical=categories, unit=model.unit)


def _checked(goal: str, count: int | None, budget: float | None, aim: Points | None) -> int:
    if goal not in GOALS:
        raise unknown("goal", goal, GOALS)
    if aim is not None and goal != "learn":
        raise PerfcastError("An aim goes with the goal learn. Choose that goal, or drop the aim.")
    if budget is not None and not budget >= 0:
        raise PerfcastError(f"The budget must be a number, 0 or more, not {budget!r}.")
    if count is None:
        return USUAL_COUNT if budget is None else MOST_WITHIN_BUDGET
    if not isinstance(count, Integral) or not 1 <= count <= MOST_SUGGESTED:
        raise PerfcastError(f"The count must be a whole number from 1 to {MOST_SUGGESTED}, not {count!r}.")
    return count


def _pool(space: SearchSpace, size: int, goal: str, rng: np.random.Generator) -> Indices:
    """Of too many candidates: the neighbours of the best run, and a random sample."""
    untried = space.untried
    if len(space.aim):
        untried = untried[~(space.candidates[untried] == space.aim[0]).all(axis=1)]
    if len(untried) <= size:
        return untried
    order = rng.random(len(untried))
    if goal == "best" and np.isfinite(space.values).any():
        changes = (space.candidates[untried] != space.tried[np.nanargmin(space.schema.metric.sign * space.values)]).sum(
            axis=1
        )
        order[np.argsort(changes + order)[: size // 3]] = -1
    return np.sort(untried[np.argsort(order)[:size]])


def _spread_out(space: SearchSpace, pool: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Of several Latin hypercubes moved to the nearest candidates, the one farthest from itself and earlier runs."""
    from scipy.stats import qmc

    ranks = _ranks(np.vstack([space.candidates[pool], space.tried]))
    offered, tried = ranks[: len(pool)], np.unique(ranks[len(pool) :], axis=0)
    sampler = qmc.LatinHypercube(ranks.shape[1], seed=rng)

    def crowding(design: list[int]) -> float:
        distances = squared_distances(offered[design], np.vstack([offered[design], tried]))
        np.fill_diagonal(distances, np.inf)
        return float((1 / (distances + 1e-9)).sum())

    designs = [_nearest(offered, sampler.random(min(count, len(pool)))) for _ in range(HYPERCUBES)]
    return pool[min(designs, key=crowding)]


def _ranks(x: Floats) -> Floats:
    """Each distinct value gets an equal stretch of 0 … 1, so a list that doubles is covered as evenly as any."""
    places = [np.unique(column, return_inverse=True)[1] for column in x.T]
    return np.column_stack([(place + 0.5) / (place.max() + 1) for place in places])


def _nearest(offered: Floats, wanted: Floats) -> list[int]:
    chosen: list[int] = []
    for point in wanted:
        distances = ((offered - point) ** 2).sum(axis=1)
        distances[chosen] = np.inf
        chosen.append(int(distances.argmin()))
    return chosen
