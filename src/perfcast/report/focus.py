"""Which few slices of a many-parameter model to show, and how far beyond the runs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.efficiency import scales_weakly
from perfcast.advice.rules import Rule, implied_rules
from perfcast.model.model import FittedModel
from perfcast.model.payoff import Payoff, payoff_at
from perfcast.model.query import Query
from perfcast.model.validation import POOR_MEDAPE
from perfcast.report.chart import format_settings
from perfcast.runs.dataset import Dataset
from perfcast.runs.derived import departures
from perfcast.runs.grid import grid
from perfcast.runs.layout import Layout
from perfcast.runs.schema import Schema, label, listed
from perfcast.runs.selection import match_name
from perfcast.runs.series import ScalingSeries
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats, Mask
from perfcast.support.errors import PerfcastError, unknown

USUAL_REACH = 4  # times the largest run: about as far as a backtest can check
FEWEST_FOR_A_CURVE = 3  # measured values
LARGE, WIDE = 600, 16  # configurations or parameters, from which a prediction takes so long that a page holds fewer


def is_large(model: FittedModel) -> bool:
    return len(model.dataset.repeats.values) > LARGE or len(model.params) > WIDE


@dataclass(frozen=True)
class Focus:
    model: FittedModel
    dataset: Dataset
    given: dict[int, float]  # the user's values, by column
    free: list[int]  # the columns that are not tied to another, the most suitable for an axis first
    growing: list[int]  # counts of processes and problem sizes, whose curves go on beyond the runs
    sizes: list[int]
    rules: list[Rule]
    given_steps: dict[str, float]  # the user's values of steps that never varied
    given_work: dict[str, Any]  # those, or an amount in another unit
    series: ScalingSeries | None  # along what is charged
    weak: bool | None  # what the user said of the scaling
    _payoffs: dict[tuple[float, ...], Payoff | None] = field(default_factory=dict)

    @classmethod
    def of(
        cls, model: FittedModel, values: Mapping[str, Any], dataset: Dataset | None = None, *, weak: bool | None = None
    ) -> "Focus":
        """For a group, `dataset` has all its runs, and `model` is one of its models."""
        dataset = dataset or model.dataset
        schema, rules = dataset.schema, implied_rules(dataset)
        axis = Layout(schema).axis({})
        series = ScalingSeries.along(dataset, axis, weak=bool(weak)) if axis else None
        following = _following(schema, series)
        work = Work.of(dataset, values)
        stated, values = (
            {name: values[name] for name in work.stated},
            {n: v for n, v in values.items() if n not in work.stated},
        )
        if stated and schema.steps:
            point = schema.decode(dataset.repeats.points[-1:]).drop(columns=schema.steps[0], errors="ignore")
            values[schema.steps[0]] = work.completed(point.assign(**grid(stated)[:1]))[schema.steps[0]].tolist()
        rules = [rule for rule in rules if following.isdisjoint(rule.names)]
        bound = {name for rule in rules for name in rule.names}
        pinned = {name for rule in rules if rule.pins for name in rule.names}
        sizes = [schema.names.index(name) for name in schema.amounts]
        growing = [c for c in [*schema.process_columns, *sizes] if schema.names[c] not in bound]
        growing = [column for column in growing if schema.parameters[column].low > 0]
        fixed = [name for name in schema.steps if name not in schema.names]
        steps = {name: _one_value(schema, name, values[key]) for key in values if (name := match_name(key, fixed))}
        given = _given(schema, {key: value for key, value in values.items() if not match_name(key, fixed)})

        def axis_rank(column: int) -> tuple[Any, ...]:
            p = schema.parameters[column]
            asked = column in given and given[column] > p.high
            is_charged = axis is not None and p.name in schema.determined_by([axis])
            few, weight = p.count < FEWEST_FOR_A_CURVE, model.importance[p.name]
            return (
                p.is_category,
                not asked,
                few,
                p.name in pinned,
                not is_charged,
                column not in schema.process_columns,
                -weight,
            )

        free = [column for column, name in enumerate(schema.names) if name not in following]
        free.sort(key=axis_rank)
        focus = cls(model, dataset, given, free, growing, sizes, rules, steps, stated or steps, series, weak)
        Query.of(dataset, schema.decode(focus.target[None]).assign(**steps))  # refuses impossible values
        return focus

    @property
    def schema(self) -> Schema:
        return self.dataset.schema

    @property
    def axes(self) -> list[int]:
        return [column for column in self.free if not self.schema.parameters[column].is_category]

    @cached_property
    def is_weak(self) -> bool:
        """Whether the work grows with the processes, so that the ideal time is constant."""
        work = Work(self.schema)
        if self.series and work.grows_with_size:
            with suppress(PerfcastError):  # the scaling table gives the reason
                return scales_weakly(self.series, work) if self.weak is None else self.weak
        return False

    @cached_property
    def best_series(self) -> pd.DataFrame:
        """The keys of those that `scaling` shows for the user's values; the best measured first."""
        if self.series is None:
            return pd.DataFrame()
        given = [(self.schema.parameters[column], np.array([value])) for column, value in self.given.items()]
        keys = self.series.chosen(
            {p.name: p.decode(value).tolist() for p, value in given if p.name in self.series.held}
        )
        return keys.iloc[np.argsort([-len(counts) for counts in self.series.counts_of(keys)], kind="stable")]

    @cached_property
    def start(self) -> Floats:
        """The largest run of the best-measured series, or else the largest measured problem, with the user's values."""
        points = self.dataset.repeats.points
        if self.series:
            key = self.best_series[:1]
            largest = key.assign(**{self.series.axis: self.series.counts_of(key)[0][-1]})
            point = self.schema.encode(self.series.at(largest))[0]
        else:
            leading = dict.fromkeys([*self.given, *self.axes[:1], *self.sizes])
            keys = [-np.abs(points[:, c] - self.given[c]) if c in self.given else points[:, c] for c in leading]
            point = points[np.lexsort(keys[::-1])[-1]] if keys else points[0]
        return self._with(point, self.given)

    @cached_property
    def target(self) -> Floats:
        """What the curves and the next runs aim at: the user's point, or else the reach of the first axis."""
        return self.start if self.given else self._with(self.start, {c: self.reach(c) for c in self.axes[:1]})

    def _with(self, point: Floats, values: dict[int, float]) -> Floats:
        if values:
            point = point.copy()
            point[list(values)] = list(values.values())
            point = self.completed(point[None])[0]
            point[list(values)] = list(values.values())
        return point

    def reach(self, column: int) -> float:
        high = self.schema.parameters[column].high
        if column in self.given:
            return max(high, self.given[column])
        return USUAL_REACH * high if column in self.growing else high

    def ticks(self, column: int, steps: int, *, beyond: bool, evenly: bool = False) -> Floats:
        """The values to predict at. A parameter in a rule keeps its measured ones, as others may be invalid."""
        p, measured = self.schema.parameters[column], np.unique(self.dataset.repeats.points[:, column])
        space = np.geomspace if p.low > 0 and not evenly else np.linspace
        if self.binds(column):
            inside = thin_out(measured, 2 * steps)
        else:
            inside = np.r_[measured if len(measured) <= 2 * steps else [], space(p.low, p.high, steps)]
        edges = [end for jump in self.model.cliffs if jump.parameter == p.name for end in (jump.below, jump.above)]
        ends = [min(p.low, self.given.get(column, p.low)), self.reach(column)] if beyond else []
        ticks = np.concatenate([[p.low, p.high], inside, edges, *map(space, [p.low, p.high], ends, [steps // 2] * 2)])
        return np.unique(ticks.round() if p.kind == "integer" else [float(f"{tick:.12g}") for tick in ticks])

    def completed(self, points: Floats) -> Floats:
        """With each tied parameter computed from the one that it follows, and ranks as in the best-measured series."""
        if len(self.free) == len(self.schema.names):
            return points
        table = self.schema.decode(points).iloc[:, self.free]
        if self.series and self.series.moving:
            return self.schema.encode(self.series.like_best(self.schema.decode(points)))
        return self.schema.encode(self.schema.table(table))

    @cached_property
    def is_on_curve(self) -> Mask:
        """For each of the model's configurations, whether it fills its nodes as the curves do."""
        points = self.model.dataset.repeats.points
        if not (self.series and self.series.proportional) or self.model.schema.names != self.schema.names:
            return np.ones(len(points), dtype=bool)
        columns = [self.schema.names.index(name) for name in self.series.proportional]
        return np.asarray((self.completed(points) == points)[:, columns].all(axis=1))

    def valid(self, points: Floats) -> Mask:
        if not self.rules:
            return np.ones(len(points), dtype=bool)
        table = self.schema.decode(points)
        return np.asarray(np.all([rule.holds(table) for rule in self.rules], axis=0))

    def binds(self, *columns: int) -> bool:
        """Whether one rule names them all."""
        return any({self.schema.names[c] for c in columns} <= set(rule.names) for rule in self.rules)

    def broken_rules(self, points: Floats) -> str:
        table = self.schema.decode(points)
        return "; ".join(rule.text for rule in self.rules if not rule.holds(table).all())

    def slices(self, drawn: list[int], most: int) -> list[Floats]:
        """A point for each view: measured settings of the other columns, first covering each value once."""
        held, points = self.held(drawn), self.dataset.repeats.points
        if not held:
            return [self.target]
        _, first, counts = np.unique(points[:, held], axis=0, return_index=True, return_counts=True)
        differences = (points[first][:, held] != self.target[held]).sum(axis=1)
        fullness = np.where(
            differences == 0, 2 * counts, counts
        )  # double, so that the target's slice tends to be first
        settings = points[first[np.lexsort((differences, -fullness))]]
        if any(column in self.given for column in held):
            settings = np.vstack([self.target, settings])
        nearest = settings[np.argsort((settings[:, held] != settings[0, held]).sum(axis=1), kind="stable")]
        each = [np.unique(nearest[:, column], return_index=True)[1] for column in held]
        turns = sorted((turn, row) for rows in each for turn, row in enumerate(np.sort(rows)))
        ordered = np.vstack([nearest[[row for _, row in turns]], settings[:most]])
        return list(ordered[~pd.DataFrame(ordered[:, held]).duplicated().to_numpy()][:most])

    def cases(self, columns: list[int], most: int) -> list[Floats]:
        """The target with measured values in these columns; the nearest to it first. The important ones vary most."""
        parameters, lists = self.schema.parameters, {}
        for column in sorted(
            columns, key=lambda c: (not parameters[c].is_category, -self.model.importance[parameters[c].name])
        ):
            own, measured = self.target[column], np.unique(self.dataset.repeats.points[:, column])
            own = own if column in self.given or own in measured else measured[-1]
            lists[column] = [own, *thin_out(measured[measured != own], most - 1)]
            most //= len(lists[column])
        points = np.tile(self.target, (len(rows := list(product(*lists.values()))), 1))
        points[:, list(lists)] = rows
        points = self.completed(points)
        bound = [rule for rule in self.rules if {self.schema.names.index(name) for name in rule.names} <= set(columns)]
        kept = np.all([np.ones(len(points)), *(rule.holds(self.schema.decode(points)) for rule in bound)], axis=0)
        return list(points[kept | (np.arange(len(points)) == 0)])

    def payoff(self, point: Floats, column: int) -> Payoff | None:
        """Along a count of processes, where more should be faster and the model is good enough to say."""
        is_count = column in self.schema.process_columns and column in self.growing and not self.is_weak
        is_count &= self.schema.parameters[column].count >= FEWEST_FOR_A_CURVE
        if not (is_count and self.model.formula and self.model.validation.medape <= POOR_MEDAPE):
            return None
        if (key := (column, *point[self.held([column])])) not in self._payoffs:
            self._payoffs[key] = payoff_at(self.model, point, column)
        return self._payoffs[key]

    def limit(self, point: Floats, column: int) -> int | None:
        """The count from which more processes stop paying, if they ever paid."""
        payoff = self.payoff(point, column)
        return payoff.stops_at if payoff and payoff.stops_at != self.schema.parameters[column].low else None

    @property
    def basis(self) -> str:
        """What the model's runs are."""
        return "moved" if self.model.move else "measured"

    def held(self, drawn: list[int]) -> list[int]:
        return [column for column in sorted(self.free) if column not in drawn]

    def settings(self, point: Floats, columns: list[int]) -> dict[str, str]:
        return {self.schema.names[c]: label(self.schema.parameters[c].decode(point[[c]])[0]) for c in columns}

    def describe(self, point: Floats, columns: list[int] | None = None) -> str:
        """With the series' count go the counts that move with it, without which nobody could start the run."""
        columns, names = sorted(self.free) if columns is None else columns, self.schema.names
        if self.series and any(names[column] in self.schema.determined_by([self.series.axis]) for column in columns):
            columns = sorted({*columns, *map(names.index, self.series.moving)})
        return format_settings(self.settings(point, columns))


def thin_out(values: Any, most: int) -> Any:
    """At most `most` of the values, evenly spaced from the first to the last."""
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)]


def rows_matching(points: Floats, point: Floats, columns: list[int]) -> Mask:
    return np.asarray((points[:, columns] == point[columns]).all(axis=1))


def _following(schema: Schema, series: ScalingSeries | None) -> set[str]:
    """A count that follows from others, as nodes that are rounded up do, leads where those move with it."""
    if series is None:
        return set(schema.dependents)
    if series.axis in schema.determined_by(series.held + series.moving) and series.moving:
        return set(schema.names) - {series.axis, *series.held}
    return {*schema.dependents, *series.moving}


def _one_value(schema: Schema, name: str, value: Any) -> float:
    if (count := len(listed(value))) != 1:
        raise PerfcastError(f"A report aims at one point, so give {name} one value, not {count}.")
    return float(schema.settings[name].encode(pd.Series(listed(value)))[0])


def _given(schema: Schema, values: Mapping[str, Any]) -> dict[int, float]:
    given = {}
    for name, value in values.items():
        if (found := match_name(name, schema.names)) is None:
            raise unknown("parameter that varies", name, schema.names)
        given[schema.names.index(found)] = _one_value(schema, found, value)
    if asked := [column for column in given if schema.names[column] in schema.dependents]:
        # The charts move the free parameters, so a follower's value is turned into theirs.
        chosen = {schema.names[c]: schema.parameters[c].decode(np.array([given[c]])) for c in given}
        for name in [name for name in schema.names if name not in schema.dependents]:
            if name not in schema.determined_by(chosen):
                chosen[name] = schema.settings[name].decode(np.array([schema.settings[name].high]))
        point = schema.encode(schema.table(chosen))
        if any(factors[0] > 1 for _, factors in departures(schema, point)):
            raise PerfcastError(f"{schema.names[asked[0]]} only changed together with others. Give one of them.")
        moved = schema.determined_by(schema.names[column] for column in given) - set(schema.dependents)
        moved |= {name for r in schema.relations if r.follower in chosen for name in r.leaders}
        return {column: float(point[0, column]) for column, name in enumerate(schema.names) if name in moved}
    return given
