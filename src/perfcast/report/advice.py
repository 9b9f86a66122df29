"""The answers that depend on the reader's point. The page shows the nearest of the cases worked out here."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from perfcast.advice.best import BestOptions, find_best
from perfcast.advice.budget import plan_budget
from perfcast.advice.candidates import candidates_for
from perfcast.advice.efficiency import USUAL_EFFICIENCY
from perfcast.advice.estimates import has_failed_like
from perfcast.advice.scaling import ScalingOptions, ScalingTable, scaling_table
from perfcast.advice.suggest.plan import SuggestOptions, plan
from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.report.chart import format_amount, format_settings, with_unit
from perfcast.report.focus import USUAL_REACH, Focus, is_large, rows_matching
from perfcast.report.page import Answer, Case, PageTable, Section
from perfcast.runs.schema import label
from perfcast.runs.series import COUNTS
from perfcast.runs.table import Runs
from perfcast.runs.vocabulary import WORKLOADS, words
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.text import format_bytes, format_measure, listing, pluralise, under

SUGGESTED = 3
MOST_CASES, MOST_CASES_IF_LARGE = 60, 8
MOST_SEARCHES, MOST_SEARCHED = 18, 10_000  # for the best or the next runs; and their configurations in all
GIB = 2**30
MEMORY_HEADINGS = {
    "memory": "memory (GiB a node)",
    "memory_high": "at most (GiB a node)",
    "gpu_memory": "memory (GiB a GPU)",
    "gpu_memory_high": "at most (GiB a GPU)",
}

Found = TypeVar("Found")


@dataclass
class Advice:
    """Of one model, or of several of a group."""

    limits: dict[str, list[Case]] = field(default_factory=dict)  # by count of processes
    best: list[Case] = field(default_factory=list)
    next_runs: list[Case] = field(default_factory=list)
    tables: list[PageTable] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def add(self, model: FittedModel, focus: Focus, member: dict[str, str], share: float = 1.0) -> None:
        """`member` is the model's place in its group, and `share` its part of the work."""
        most = max(1, int(share * (MOST_CASES_IF_LARGE if is_large(model) else MOST_CASES)))
        searches = min(most, MOST_SEARCHES)

        def own(cases: list[Case]) -> list[Case]:
            return [case.of(member) for case in cases]

        for column in [column for column in model.schema.process_columns if column in focus.growing]:
            if column in focus.free and (cases := own(list(_limits(focus, column, most)))):
                self.limits.setdefault(model.params[column], []).extend(cases)
        self.best += own(self._unless_refused("best configuration", lambda: _best(model, focus, searches)))
        if not model.move:  # any run on that machine would say more
            self.next_runs += own(
                self._unless_refused("runs to measure next", lambda: _next_runs(model, focus, searches))
            )
        self.tables += self._unless_refused("scaling table", lambda: _scaling_tables(model, focus, member, most))

    @property
    def answers(self) -> list[Answer]:
        limits = [Answer("" if place else "Scaling", cases) for place, cases in enumerate(self.limits.values())]
        return [a for a in [*limits, Answer("Best", self.best), Answer("Measure next", self.next_runs)] if a.cases]

    @property
    def section(self) -> Section:
        return Section("Scaling table", "What a proposal asks for, as perfcast scaling gives it.", cases=self.tables)

    def _unless_refused(self, what: str, work: Callable[[], Iterator[Found]]) -> list[Found]:
        """A refusal is for whoever makes the report, who can act on it."""
        found: list[Found] = []
        try:
            found.extend(work())
        except PerfcastError as error:
            self.notes.append(Caution(f"The report lacks the {what}. {error}"))
        return found


def budget_section(models: Mapping[FittedModel, Runs]) -> tuple[Section, list[Note]]:
    (budget, notes), (model, runs) = plan_budget(models, BestOptions()), next(iter(models.items()))
    notes = [*runs.notes, *notes]
    total, low, high = map(format_measure, (budget.total, budget.low, budget.high))
    text = f"{total} {budget.unit} for the whole plan; between {low} and {high} with probability {DEFAULT_LEVEL:.0%}."
    headings = {
        "predicted": with_unit("predicted", "s" if Work(model.schema).pace else model.unit),
        "beyond": "beyond (×)",
        "cost": f"cost ({budget.unit})",
    }
    sizes = {
        name: heading
        for name, heading in MEMORY_HEADINGS.items()
        if f"{name.removesuffix('_high')}_high" in budget.rows
    }
    rows = budget.rows.assign(**{name: budget.rows[name] / GIB for name in sizes})
    rows = rows.rename(columns=headings | sizes | {"cost_low": "lowest cost", "cost_high": "highest cost"})
    table = PageTable("", rows, "Predicted, low and high are for one run, and the cost is for all those of the row.")
    lines = [("Total", text), *under("Notes", notes)]
    return Section("Budget", "What the plan is expected to cost.", lines=lines, tables=[table]), notes


def _limits(focus: Focus, column: int, most: int) -> Iterator[Case]:
    held, name = focus.held([column]), focus.schema.names[column]
    if focus.is_weak:
        yield Case({}, [f"taken as weak scaling: the work grows with {name}, so the ideal time is constant"])
    for point in focus.cases(held, most):
        if payoff := focus.payoff(point, column):
            yield Case(focus.settings(point, held), [payoff.text(focus.schema)])


def _is_workload(focus: Focus, column: int) -> bool:
    return not WORKLOADS.isdisjoint(words(focus.schema.names[column]))


def _problem(model: FittedModel, focus: Focus) -> list[int]:
    """The columns that say what is computed, and not how."""
    schema = model.schema
    fixed = [c for c in focus.free if c in focus.sizes or (c in focus.given and c not in schema.process_columns)]
    fixed += [column for column in focus.held(fixed) if _is_workload(focus, column)]
    if focus.is_weak:
        fixed += [column for column in focus.held(fixed) if column in schema.process_columns]
    return sorted(fixed)


def _affordable(focus: Focus, searched: list[int], most: int) -> int:
    """How many searches through all combinations of these columns."""
    return max(1, min(most, MOST_SEARCHED // prod(focus.schema.parameters[column].count for column in searched)))


def _minor(focus: Focus, searched: list[int]) -> list[int]:
    """The least important of these columns, which are held where one search could not combine them all."""
    parameters, combinations, minor = focus.schema.parameters, 1, []
    for column in sorted(searched, key=lambda column: -focus.model.importance[parameters[column].name]):
        if combinations == 1 or combinations * parameters[column].count <= MOST_SEARCHED:
            combinations *= parameters[column].count
        else:
            minor.append(column)
    return sorted(minor)


def _values_at(focus: Focus, point: Floats, columns: list[int]) -> dict[str, Any]:
    parameters = focus.schema.parameters
    return {parameters[column].name: parameters[column].decode(point[[column]]).tolist() for column in columns}


def _best_run(model: FittedModel, point: Floats, fixed: list[int]) -> Floats:
    """Of the point's problem, if that has run."""
    repeats = model.dataset.repeats
    slowness = model.schema.metric.sign * repeats.values
    return np.asarray(repeats.points[np.lexsort((slowness, ~rows_matching(repeats.points, point, fixed)))[0]])


def _best(model: FittedModel, focus: Focus, most: int) -> Iterator[Case]:
    """Among the measured ranges."""
    schema, fixed = model.schema, _problem(model, focus)
    chosen = focus.held(fixed)
    minor = _minor(focus, chosen)
    for point in focus.cases(fixed, _affordable(focus, chosen, most)) if chosen else []:
        values = _values_at(focus, point, fixed) | _values_at(focus, _best_run(model, point, fixed), minor)
        found = find_best(model, values, BestOptions(), {})
        winner, top, tied = schema.encode(found.points)[0], found.results.iloc[0], int(found.results["tied"].sum()) - 1
        text = f"{focus.describe(winner, chosen)}: {format_amount(top['predicted'], schema)}, {top['basis']}"
        text += f", for {focus.describe(point, fixed)}." if fixed else "."
        text += f" Statistically tied with {pluralise(tied, 'other')}." if tied > 0 else ""
        text += f" It needs about {format_bytes(top['memory'])} on a node." if top.get("memory", 0) > 0 else ""
        if minor:
            text += f" The search kept {listing(schema.names[column] for column in minor)} as in the best run."
        yield Case(focus.settings(point, fixed), [text])


def _next_runs(model: FittedModel, focus: Focus, most: int) -> Iterator[Case]:
    """Towards the report's aim, for each level of the categories."""
    schema, minor = model.schema, _minor(focus, focus.free)
    nearest = np.abs(model.dataset.repeats.points[:, minor] - focus.target[minor]).sum(axis=1).argmin()
    values = _values_at(focus, model.dataset.repeats.points[nearest], minor)
    outside = [c for c in focus.axes if focus.target[c] > schema.parameters[c].high]
    for column in outside:
        parameter, measured = schema.parameters[column], np.unique(model.dataset.repeats.points[:, column])
        failed = schema.encode(model.dataset.failures)[:, column]
        end = failed[failed > parameter.high].min(initial=focus.target[column])
        further = parameter.high + (end - parameter.high) * np.array([1 / 6, 1 / 3, 2 / 3])
        values[parameter.name] = [*measured, *(further.round() if parameter.kind == "integer" else further)]
    offered = candidates_for(model.dataset, values, [], any_combination=False, seed=model.seed).points
    offered = offered[~has_failed_like(model, offered)]
    levels = [
        column for column in focus.free if outside and schema.parameters[column].is_category and column not in minor
    ]
    for case in focus.cases(levels, _affordable(focus, focus.free, most)):
        point: Floats = focus.target.copy()
        point[levels] = case[levels]
        point = focus.completed(point[None])[0]
        aim = schema.decode(point[None]) if outside else None
        same = rows_matching(
            schema.encode(offered), point, [column for column in levels if _is_workload(focus, column)]
        )
        own = offered[same].reset_index(drop=True) if same.any() else offered
        rows = plan(model, Runs(own), SuggestOptions("learn", SUGGESTED, aim=aim, seed=model.seed)).rows
        purpose = f"sharpen the prediction at {focus.describe(point)}" if outside else "improve the model"
        texts = [f"These would {purpose} most for their cost:"]
        if rows.empty:
            texts = ["Every combination has been run, or resembles one that failed. Other ranges would tell more."]
        else:
            texts += map(focus.describe, schema.encode(rows))
        yield Case(focus.settings(point, levels), texts)


def _scaling_tables(model: FittedModel, focus: Focus, member: dict[str, str], most: int) -> Iterator[PageTable]:
    """The best-measured series first. A value that the user gave holds in all."""
    schema = model.schema
    if focus.series is None or not schema.metric.measures_speed:
        return
    series, parameter = focus.series, schema.settings[focus.series.axis]
    axis = schema.names.index(series.axis)
    further = parameter.decode(np.array([2 * parameter.high, USUAL_REACH * parameter.high, focus.target[axis]]))
    given = {
        name: own for name, own in _values_at(focus, focus.target, list(focus.given)).items() if name in series.held
    }
    keys = pd.concat([series.chosen(given), series.ranked.drop(columns=COUNTS)]).drop_duplicates()
    for key in keys[:most].to_dict("records"):
        values = {str(name): [value] for name, value in key.items()} | {series.axis: list(further)}
        try:
            table = scaling_table(model, values | focus.given_work, ScalingOptions())
        except PerfcastError:
            if key == keys[:1].to_dict("records")[0]:
                raise
            continue
        caption = (
            f"{'Weak' if table.is_weak else 'Strong'} scaling. A measured row has the median of its runs, and low and "
            f"high bound the {DEFAULT_LEVEL:.0%} interval."
        )
        if len(model.dataset.failures):
            caption += " Counts that failed, or that resemble failures, are left out."
        caption += "".join(f" {note}" for note in table.unfit)
        at = member | {str(name): label(value) for name, value in key.items()}
        rows = _readable(table).drop(columns=list(key), errors="ignore")
        yield PageTable(
            f"For {format_settings(at)}" if at else "",
            rows,
            caption,
            at={n: v for n, v in at.items() if n not in series.ratio_names.values()},
        )


def _readable(table: ScalingTable) -> pd.DataFrame:
    points, results, cost = table.points, table.results, table.cost
    columns = {
        with_unit(table.metric.name, table.metric.unit) + " ": results[
            "predicted"
        ],  # the spaces avoid a clash with a parameter
        "low ": results["low"],
        "high ": results["high"],
        "speed-up (×)": results["speedup"],
        "efficiency (%)": 100 * results["efficiency"],
        f"cost ({cost.replace(' x ', ' × ')})": results["cost"],
        **{f"{heading} ": results[name] / GIB for name, heading in MEMORY_HEADINGS.items() if name in results},
        "basis ": results["basis"],
        "beyond (×)": results["beyond"],
        " ": results["largest_efficient"].map({True: f"largest above {USUAL_EFFICIENCY:.0%}", False: ""}),
    }
    return points.assign(**columns)
