"""The answers that depend on the reader's point. The page shows the nearest of the cases worked out here."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any, TypeVar

import numpy as np

from perfcast.advice.best import BestOptions, find_best
from perfcast.advice.budget import plan_budget
from perfcast.advice.candidates import candidates_for
from perfcast.advice.estimates import has_failed_like
from perfcast.advice.suggest.plan import SuggestOptions, plan
from perfcast.model.model import FittedModel
from perfcast.report.focus import Focus, is_large, rows_matching
from perfcast.report.page import Answer, Case, PageSeries, PageTable, Section
from perfcast.report.series import MEMORY_HEADINGS, scaling_series
from perfcast.runs.table import Runs
from perfcast.runs.vocabulary import WORKLOADS, words
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats
from perfcast.support.display_unit import BYTES, DisplayUnit
from perfcast.support.errors import PerfcastError
from perfcast.support.legend import Legend
from perfcast.support.notes import Caution, Note, cautions_among
from perfcast.support.text import format_bytes, listing, pluralise, under

SUGGESTED = 3
MOST_CASES, MOST_CASES_IF_LARGE = 60, 8
MOST_SEARCHES, MOST_SEARCHED = 18, 10_000  # for the best or the next runs; and their configurations in all

Found = TypeVar("Found")


@dataclass
class Advice:
    """Of one model, or of several of a group."""

    limits: dict[str, list[Case]] = field(default_factory=dict)  # by count of processes
    best: list[Case] = field(default_factory=list)
    next_runs: list[Case] = field(default_factory=list)
    series: list[PageSeries] = field(default_factory=list)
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
        series = self._unless_refused("scaling table", lambda: scaling_series(model, focus, member, most))
        self.series += series
        self.notes += [note for own in series[:1] for note in cautions_among(own.notes) if note not in self.notes]

    @property
    def answers(self) -> list[Answer]:
        limits = [Answer("" if place else "Scaling", cases) for place, cases in enumerate(self.limits.values())]
        return [a for a in [*limits, Answer("Best", self.best), Answer("Measure next", self.next_runs)] if a.cases]

    def _unless_refused(self, what: str, work: Callable[[], Iterator[Found]]) -> list[Found]:
        """A refusal is for whoever makes the report, who can act on it."""
        found: list[Found] = []
        try:
            found.extend(work())
        except PerfcastError as error:
            self.notes.append(Caution(f"The report lacks the {what}. {error}"))
        return found


def budget_section(models: Mapping[FittedModel, Runs], weak: bool | None) -> tuple[Section, list[Note]]:
    (budget, notes), (model, runs) = plan_budget(models, BestOptions(weak=weak)), next(iter(models.items()))
    notes = [*runs.notes, *notes]
    text = f"{Legend(cost=budget.unit).total_in_words(budget.total, budget.low, budget.high)} for the whole plan."
    amount = DisplayUnit("s", 1.0) if Work(model.schema).pace else model.schema.metric.display
    sizes = {
        name: text for name, text in MEMORY_HEADINGS.items() if f"{name.removesuffix('_high')}_high" in budget.rows
    }
    headings = {"cost": f"cost ({budget.unit})", "cost_low": "lowest cost"}
    table = PageTable(
        "",
        budget.rows.drop(columns="beyond").rename(columns=headings | sizes | {"cost_high": "highest cost"}),
        "Predicted, low and high are for one run, and the cost is for all those of the row.",
        measures=dict.fromkeys(["predicted", "low", "high"], amount) | dict.fromkeys(sizes.values(), BYTES),
        digits=[3] * len(budget.rows),
    )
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
    """Among the measured ranges, for each workload at the size that the page starts with."""
    schema, fixed = model.schema, _problem(model, focus)
    chosen = focus.held(fixed)
    minor = _minor(focus, chosen)
    workloads = [column for column in fixed if _is_workload(focus, column)]
    for case in focus.cases(workloads, _affordable(focus, chosen, most)) if chosen else []:
        point = focus.start.copy()
        point[workloads] = case[workloads]
        values = _values_at(focus, point, fixed) | _values_at(focus, _best_run(model, point, fixed), minor)
        found = find_best(model, values, BestOptions(), {})
        winner, top, tied = schema.encode(found.points)[0], found.results.iloc[0], int(found.results["tied"].sum()) - 1
        predicted = Work.of(model.dataset, values).metric.display(top["predicted"])
        text = f"{focus.describe(winner, chosen)}: {predicted}, {top['basis']}"
        text += f", for {focus.describe(point, fixed)}." if fixed else "."
        text += f" Its lead over {pluralise(tied, 'other')} is within the noise." if tied > 0 else ""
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
