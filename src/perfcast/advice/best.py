"""Which configuration to run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.candidates import candidates_for, given_values
from perfcast.advice.cost import Cost
from perfcast.advice.efficiency import USUAL_EFFICIENCY, check_efficiency, efficiency_of, series_for
from perfcast.advice.estimates import estimate, without_failures
from perfcast.advice.room import MEMORY, Room, over_the_limit
from perfcast.advice.walltime import part_timed
from perfcast.model.model import DEFAULT_LEVEL, FittedModel, check_level
from perfcast.runs.durations import as_seconds
from perfcast.runs.expressions import Expression
from perfcast.runs.grid import grid, is_work
from perfcast.runs.layout import Layout
from perfcast.runs.roles import Role
from perfcast.runs.schema import Parameter, label
from perfcast.runs.selection import Names, as_list, match_name, rows_where
from perfcast.runs.series import ScalingSeries
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats, Mask
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.notes import Caution, Detail, Note
from perfcast.support.options import option
from perfcast.support.text import assignments, format_measure, listing

GOALS = ("time", "cost", "ranks")
LARGEST_GROWTH, VALUES_PER_DOUBLING = 1024, 16  # of a parameter to maximise that was given no values
AMOUNTS = 1e-3, 1e12  # of work in its owner's unit, before that growth
TIED_WITHIN = 1.645  # deviations of the difference: one-sided, at 95%
RESULTS = ["predicted", "low", "high", "cost", "efficiency", "basis", "beyond", "tied", "front"]


@dataclass(frozen=True)
class BestOptions:
    """`perfcast.best` describes them."""

    goal: str | None = None
    deadline: float | str | None = None
    efficiency: float | None = None
    cost: str | None = None
    constraints: Names = ()
    any_combination: bool = False
    level: float = DEFAULT_LEVEL
    maximise: str | None = None
    budget: float | None = None
    weak: bool | None = None


@dataclass(frozen=True)
class BestConfigurations:
    """The winner first."""

    points: pd.DataFrame
    results: pd.DataFrame
    is_scaled: Mask  # the row's speed was measured, on a run of another length
    goal: str
    cost: Cost
    notes: list[Note]


def check_goals(options: BestOptions) -> None:
    check_level(options.level)
    if options.goal not in (None, *GOALS):
        raise unknown("goal", options.goal, GOALS)
    if options.efficiency is not None:
        check_efficiency(options.efficiency)
    if options.deadline is not None:
        as_seconds(options.deadline, "The deadline")


def find_best(
    model: FittedModel,
    values: Mapping[str, Any],
    options: BestOptions,
    others: Mapping[str, FittedModel],
    work: Work | None = None,
) -> BestConfigurations:
    """`others` are further models that the constraints can name."""
    check_goals(options)
    goal, deadline, efficiency, level = options.goal, options.deadline, options.efficiency, options.level
    goal = goal or (
        "cost" if deadline is not None or options.maximise else "ranks" if efficiency is not None else "time"
    )
    efficiency = USUAL_EFFICIENCY if efficiency is None and goal == "ranks" else efficiency
    schema, layout, conditions = model.schema, Layout(model.schema), as_list(options.constraints)
    early = [c for c in conditions if all(match_name(name, schema.names) for name in Expression(c).names)]
    largest, values = _to_maximise(model, values, options) if options.maximise else (None, values)
    work = work or Work.of(model.dataset, values, needs_time=deadline is not None or options.budget is not None)
    (settings, stated), price = work.apart(values), Cost.at(model.sites, work, options.cost)
    given, notes = given_values(model.dataset, settings), list[Note]()
    scales = efficiency is not None or (schema.process_columns and schema.metric.measures_speed)
    series = series_for(model, given, options.weak, "Efficiency") if scales else None
    if series and efficiency is not None and not (conditions or options.any_combination):
        given, notes = _with_one_filling(series, given)
    found = candidates_for(
        model.dataset, given, early, any_combination=options.any_combination, seed=model.seed, weak=bool(options.weak)
    )
    room = Room.of(model, level)
    points = work.completed(found.points.merge(grid(stated), how="cross"))
    if (larger := room.further_counts(points)) and schema.determined_by(given).isdisjoint(larger):
        again = find_best(model, {**values, **larger}, options, others, work)
        return replace(again, notes=[*room.among(points)[1], *again.notes])
    points, unfit = room.kept(points)
    points, failed = without_failures(model, points)
    notes += [*room.notes, *unfit, *failed]

    table = estimate(model, work, points, level)
    predicted = table["predicted"].to_numpy()
    table["cost"], table["cores"] = price(points, predicted), layout.product(layout.processes, points)
    table["count"] = points[series.axis] if series else 0
    efficient = None
    try:
        if series:
            efficient = efficiency_of(model, work, series, points, predicted, options.weak, efficiency or 0, level)
            table["efficiency"], notes = efficient.values, notes + efficient.notes
    except PerfcastError:
        if efficiency is not None:
            raise
    pays_for_nodes = not layout.gpus and layout.charged != layout.processes
    if not price.expression and pays_for_nodes and work.is_whole_run and work.seconds_per_unit:
        by_cores = option("cost", " * ".join([*layout.processes, "hours"]))
        said = f"The cost is in {price.unit}, however the nodes are filled. {by_cores} counts what is used."
        notes.append(Detail(said))

    shown = work.shown(points)
    known = _variables(model, work, points, table, others, level)
    if any(name in MEMORY for condition in conditions for name in Expression(condition).names):
        known = known.join(room.memory(points).drop(columns=known.columns, errors="ignore"))
    tests = {repr(condition): rows_where(known, condition) for condition in conditions if condition not in early}
    if deadline is not None:
        limit = as_seconds(deadline, "The deadline") / work.whole_run_seconds("The deadline")
        if part := part_timed(model):
            notes.append(Caution(f"{part}, which leaves out start-up and I/O. Allow for them in the deadline."))
        allowed, fastest = (work.metric.display(time) for time in (limit, table["high"].min()))
        tests[f"the deadline of {allowed} (the fastest may take {fastest})"] = table["high"].to_numpy() <= limit
    if efficient and efficiency is not None:
        tests[f"an efficiency of {efficiency:g}"] = efficient.is_kept_up.to_numpy()
    if options.budget is not None:
        price.check_absolute()
        dearest = np.maximum(*(price(points, table[end].to_numpy()) for end in ("low", "high")))
        tests[f"the budget (the cheapest may cost {format_measure(dearest.min(), 3)} {price.unit})"] = (
            dearest <= options.budget
        )
    table = table[_meeting(tests, len(table))]
    if largest:
        table = table[shown[largest][table.index] == (reached := shown[largest][table.index].max())]
        if reached == shown[largest].max():
            notes.append(Caution(f"{largest}={label(reached)} is the largest that was tried. Give a wider range."))
    # The best rate for each GPU is not the fastest run.
    slowness = work.durations(predicted, points) if work.metric.measures_speed else predicted
    table = _ranked(table.assign(slowness=pd.Series(slowness, points.index)), goal)

    results = table[[name for name in RESULTS + ([work.rate.name] if work.rate else []) if name in table]]
    smallest = _least_work(model, work, points.loc[table.index[0]], points, largest)
    named = {*given, *(name for condition in conditions for name in Expression(condition).names)}
    if unsaid := {
        name: model.schema.settings[name].decode(np.array([points[name].max()], float))[0]
        for name in smallest
        if name not in named
    }:
        # Less work is no better way to do it.
        again = find_best(model, {**values, **unsaid}, options, others, work)
        return replace(again, notes=[f"This is for the largest measured problem, {assignments(unsaid)}.", *again.notes])
    notes = [*found.notes, *notes, *model.medians(points.loc[table.index[:1]])[1], *work.assumptions]
    if smallest:
        notes.append(Caution(f"The smallest {listing(smallest)} won, which may only be less work. Give one value."))
    notes += over_the_limit(model, work, table["high"].iloc[0])
    results = results.join(room.memory(points.loc[table.index]))
    chosen = shown.loc[table.index].reset_index(drop=True)
    is_scaled = table["is_scaled"].to_numpy()
    return BestConfigurations(chosen, results.reset_index(drop=True), is_scaled, goal, price, notes)


def _with_one_filling(series: ScalingSeries, given: dict[str, list[Any]]) -> tuple[dict[str, list[Any]], list[Note]]:
    """That of the scaling table. A slow way to fill a node stays efficient for longer, and would otherwise win."""
    keys = series.chosen(series.counts_among(given)[1])
    names = [name for name in series.filling if name not in given and series.ranked[name].nunique() > 1]
    filling = {name: keys[name].unique().tolist() for name in names}
    said = assignments({name: ",".join(map(label, own)) for name, own in filling.items()})
    return given | filling, [f"Efficiency is that of the scaling table, for {said}."] if filling else []


def _to_maximise(model: FittedModel, values: Mapping[str, Any], options: BestOptions) -> tuple[str, Mapping[str, Any]]:
    """The parameter's name, and the values with a range for it: from the smallest measured to far beyond."""
    schema = model.schema
    numbers = [name for name in [*schema.names, *model.proportional] if schema.settings[name].low > 0]
    is_amount = is_work(str(options.maximise), schema)
    if (name := options.maximise if is_amount else match_name(options.maximise, numbers)) is None:
        if (fixed := match_name(options.maximise, schema.settings)) and fixed not in schema.names:
            measured = schema.settings[fixed].measured
            raise PerfcastError(f"Every run had {fixed}={measured}, so its effect is unknown. Measure other values.")
        raise unknown("parameter to maximise", options.maximise, numbers)
    if options.deadline is None and options.budget is None and not options.constraints:
        raise PerfcastError(f"Nothing bounds {name}. Give {option('deadline')} or {option('budget')}.")
    if match_name(name, values):
        return name, values
    setting = Parameter(name, "number", 1, *AMOUNTS) if is_amount else schema.settings[name]
    highest = setting.high * LARGEST_GROWTH ** (2 if name in model.proportional else 1)
    tried = np.geomspace(setting.low, highest, int(VALUES_PER_DOUBLING * np.log2(highest / setting.low)))
    tried = np.array([float(f"{value:.3g}") for value in tried])
    return name, {**values, name: np.ceil(tried) if setting.kind == "integer" else tried}


def _variables(
    model: FittedModel,
    work: Work,
    points: pd.DataFrame,
    table: pd.DataFrame,
    others: Mapping[str, FittedModel],
    level: float,
) -> pd.DataFrame:
    """What a constraint can name."""
    settings = model.schema.with_constants(points)
    known = table.drop(columns=["count", "is_scaled"]).assign(
        **{model.target: work.as_target(table["predicted"].to_numpy(), points)}
    )
    known = known.assign(**{str(name): column for name, column in work.shown(settings).items()})
    for name, other in others.items():
        if name in known:
            raise PerfcastError(f"The name {name} is taken. Give the second model another.")
        band = other.forecast(settings, level)
        known[name], known[f"{name}_low"], known[f"{name}_high"] = band.predicted, band.low, band.high
    return known


def _meeting(tests: dict[str, Mask], rows: int) -> Mask:
    kept = np.ones(rows, dtype=bool)
    for place, (name, passed) in enumerate(tests.items()):
        if not (kept := kept & passed).any():
            also = " as well as the other conditions" if place and passed.any() else ""
            raise PerfcastError(f"No configuration meets {name}{also}. Loosen it, or give wider ranges.")
    return kept


def _ranked(table: pd.DataFrame, goal: str) -> pd.DataFrame:
    slowness = table["slowness"]
    keys = {"time": [table["cost"], slowness], "cost": [slowness, table["cost"]], "ranks": [slowness, -table["count"]]}
    table = table.assign(front=_on_front(slowness.to_numpy(), table["cost"].to_numpy())).iloc[np.lexsort(keys[goal])]
    measured = table["basis"] == "measured"
    tied = _tied(table, "cost" if goal == "cost" else "slowness", int(measured.argmax()))
    table["tied"] = tied & ((goal != "ranks") | (table["count"] == table["count"].iloc[0]))
    kept = table[table["tied"] | table["front"] | (measured & (measured.cumsum() == 1))]
    return kept.sort_values("tied", ascending=False, kind="stable")


def _tied(table: pd.DataFrame, column: str, best_measured: int) -> Mask:
    """The rows, best first, that are not clearly worse than the winner, nor than the best measured one."""
    figure, uncertainty = table[column].to_numpy(), table["uncertainty"].to_numpy()
    tied = np.ones(len(table), dtype=bool)
    for rival in {0, best_measured}:
        # Beyond the runs, to be little known is not to be as good.
        own = np.where(table["beyond"] > 1, np.minimum(uncertainty, uncertainty[rival]), uncertainty)
        smaller = np.maximum(np.minimum(np.abs(figure), abs(figure[rival])), np.finfo(float).tiny)
        is_near = np.log1p(np.abs(figure - figure[rival]) / smaller) <= TIED_WITHIN * np.hypot(own, uncertainty[rival])
        tied[rival:] &= is_near[rival:]
    return tied


def _on_front(slowness: Floats, costs: Floats) -> Mask:
    """Nothing else is both faster and cheaper."""
    order = np.lexsort((costs, slowness))
    front = np.empty(len(order), dtype=bool)
    front[order] = costs[order] < np.r_[np.inf, np.minimum.accumulate(costs[order])[:-1]]
    return front


def _least_work(
    model: FittedModel, work: Work, winner: pd.Series, points: pd.DataFrame, largest: str | None
) -> list[str]:
    """The sizes and steps of which the smallest won."""
    settled = [largest, *(model.schema.having(Role.STEPS) if work.asked else [])]
    sizes = [name for name in model.schema.amounts if points[name].nunique() > 1 and name not in settled]
    return [name for name in sizes if winner[name] == points[name].min()]
