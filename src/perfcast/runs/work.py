"""An amount of work in its owner's unit, and the time of a whole run of it from any time or rate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from perfcast.runs.conversions import (
    AGREEING,
    RUN,
    Equivalence,
    amounts_in,
    recorded_links,
    route,
    setting_links,
    stated_link,
    unit_of_steps,
)
from perfcast.runs.dataset import Dataset
from perfcast.runs.layout import Layout
from perfcast.runs.metric import Metric, MetricKind
from perfcast.runs.roles import Role
from perfcast.runs.schema import Points, Schema, as_table, listed
from perfcast.runs.selection import match_name
from perfcast.runs.table import Runs
from perfcast.runs.work_units import (
    SAMPLE,
    SIMULATED_TIME,
    STEP,
    Conversion,
    Pace,
    WorkUnit,
    conversion_of,
    pace_of,
    split_amount,
    unit_of_column,
)
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Note
from perfcast.support.options import option
from perfcast.support.text import listing

WHOLE_RUN = Metric("time", "s", MetricKind.TIME)


def hidden(name: str) -> str:
    """The column in which points keep a stated amount, apart from a setting of the same name."""
    return f"stated: {name}"


@dataclass(frozen=True)
class Work:
    """What a question says of the work in a run. Where it says nothing, the answers are in the target's unit."""

    schema: Schema
    asked: dict[str, WorkUnit] = field(default_factory=dict)  # the question's amounts, by column
    conversions: dict[str, Conversion] = field(default_factory=dict)  # the question's own, such as a time step
    dataset: Dataset | None = None  # whose runs complete a point

    @classmethod
    def of(
        cls, dataset: Dataset, columns: Mapping[str, Any], units: Mapping[str, str] = {}, *, needs_time: bool = False
    ) -> "Work":
        """A rate's own parameter `steps` only names the point, unless the question `needs_time` for a whole run."""
        schema, plain = dataset.schema, cls(dataset.schema)
        asked, own_steps, conversions = {}, {}, {}
        for name, cells in columns.items():
            setting = match_name(name, schema.settings)
            if setting is None and (conversion := conversion_of(name, units.get(name))):
                conversions[name] = conversion
            elif (unit := plain.unit_of(name, units.get(name))) and setting and _are_plain(cells):
                own_steps[name] = unit
            elif unit:
                asked[name] = unit
        if plain.pace is None:
            asked |= own_steps if asked else {}
        elif plain.per_unit and not asked:
            is_convertible = {name: unit.counts == plain.per_unit.counts for name, unit in own_steps.items()}
            asked = {
                name: unit
                for name, unit in own_steps.items()
                if needs_time or (is_convertible[name] and not match_name(name, schema.names))
            }
        work = cls(schema, asked, conversions, dataset)
        if conversions and not asked:
            raise PerfcastError(
                f"The runs do not show what {listing(conversions)} does to {schema.target}. "
                "Leave it out, or give an amount of work for it to convert, as in ns=500."
            )
        if asked and not schema.metric.measures_speed:
            raise PerfcastError(f"{listing(asked)} gives the time of a run, and {schema.target} is no time or rate.")
        return work

    @classmethod
    def among(cls, dataset: Dataset, points: Points, *, needs_time: bool = False) -> "Work":
        """A table may hold the runs' other columns, such as their results, which state no work."""
        if isinstance(points, Mapping):
            return cls.of(dataset, points, needs_time=needs_time)
        table, schema = as_table(points), dataset.schema
        columns = {str(name): cells for name, cells in table.items() if not match_name(name, schema.ignored)}
        return cls.of(dataset, columns, points.units if isinstance(points, Runs) else {}, needs_time=needs_time)

    def unit_of(self, name: str, unit: str | None = None) -> WorkUnit | None:
        """Of a column that is an amount of work."""
        schema = self.schema
        if setting := match_name(name, schema.settings):
            return unit_of_steps(schema.settings[setting]) if setting in schema.having(Role.STEPS) else None
        if match_name(name, [schema.target]):
            return None
        own_noun = self.per_unit if self.per_unit and match_name(name, [self.per_unit.name]) else None
        return unit_of_column(name, unit) or own_noun

    @cached_property
    def pace(self) -> Pace | None:
        return pace_of(self.schema.metric)

    @property
    def per_unit(self) -> WorkUnit | None:
        """The work that the target is for, where that is not a whole run."""
        return self.pace.per if self.pace else None

    @property
    def counted_in(self) -> WorkUnit | None:
        """The model's own unit of work, if it has one."""
        return self.per_unit if self.pace else self.unit_of(self._steps) if self._steps else None

    @property
    def is_whole_run(self) -> bool:
        return bool(self.asked) or (self.schema.metric.is_time and self.pace is None)

    @property
    def metric(self) -> Metric:
        """Of the answers."""
        return WHOLE_RUN if self.asked and self.pace else self.schema.metric

    @property
    def seconds_per_unit(self) -> float | None:
        """In the answers' unit of time."""
        return self.pace.seconds if self.pace and not self.asked else self.metric.seconds_per_unit

    @property
    def stated(self) -> list[str]:
        return [*self.asked, *self.conversions]

    def whole_run_seconds(self, purpose: str) -> float:
        """`seconds_per_unit`, for a purpose that one step or a rate cannot serve."""
        target = self.schema.target
        if self.pace and self.per_unit and not self.asked:
            raise PerfcastError(
                f"{purpose} is for a whole run, and {target} is for any amount of work. "
                f"Say how much the run does, as in {self.per_unit.name}=500."
            )
        if not self.is_whole_run:
            raise PerfcastError(
                f"{purpose} needs the time of a run, which {target} does not give. Model a time with "
                f"{option('target')}, or say what it counts, as with {option('unit', 'steps/s')}."
            )
        if not self.seconds_per_unit:
            raise PerfcastError(
                f"{purpose} needs the unit of {target}. Give it with {option('unit')}, such as {option('unit', 's')}."
            )
        return self.seconds_per_unit

    @property
    def hidden(self) -> list[str]:
        return [hidden(name) for name in self.stated]

    def apart(self, values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The model's settings, and the hidden work. Steps that vary get a value that `completed` replaces."""
        settings = {name: own for name, own in values.items() if name not in self.stated}
        if self.asked and self._steps in self.schema.names and not match_name(self._steps, settings):
            settings[str(self._steps)] = [self.schema.settings[str(self._steps)].high]
        return settings, {hidden(name): values[name] for name in self.stated}

    def completed(self, points: Points) -> pd.DataFrame:
        """As `Schema.table`, with the stated work hidden, and as the model's own steps.

        A rate is that of the longest measured runs.
        """
        complete = self.dataset.completed if self.dataset else self.schema.table
        if not self.asked:
            return complete(points)
        table = as_table(points)
        table = table.rename(columns={name: hidden(name) for name in self.stated if hidden(name) not in table})
        steps = self.schema.settings[self._steps] if self._steps else None
        if steps and not match_name(steps.name, table.columns.drop(self.hidden)):
            table[steps.name] = steps.decode(np.array([steps.high]))[0]
        stated, table = table[self.hidden], table.drop(columns=self.hidden)
        plain = (
            points.with_table(table)
            if isinstance(points, Runs)
            else dict(table)
            if isinstance(points, Mapping)
            else table
        )
        table = pd.concat([complete(plain), stated], axis=1)
        if steps and not self.pace:
            amounts = self.amounts(table)
            table[steps.name] = steps.decode(np.maximum(amounts.round(), 1) if self._own_unit == STEP else amounts)
        return table

    def shown(self, points: pd.DataFrame) -> pd.DataFrame:
        """With the stated work under its own names, but for steps that the points now hold as numbers."""
        if self.asked and self.pace and self._steps in points:
            points = points.drop(columns=self._steps)
        taken = [hidden(name) for name in self.stated if match_name(name, set(points.columns) - set(self.hidden))]
        return points.drop(columns=taken, errors="ignore").rename(
            columns=dict(zip(self.hidden, self.stated, strict=True))
        )

    def factors(self, points: pd.DataFrame) -> Floats:
        """An answer is this times the target; where a rate becomes a time, this over the rate."""
        if not self.asked or (self._steps and not self.pace):
            return np.ones(len(points))
        if not self.pace:
            return self.amounts(points)
        if not self.pace.seconds:
            example = option("unit", "steps/s" if self.schema.metric.higher_is_better else "s")
            raise PerfcastError(
                f"The time of a run needs the unit of {self.schema.target}. Give it, as with {example}."
            )
        return self.amounts(points) * self.pace.seconds / self._sharers(points)

    @property
    def power(self) -> int:
        """Of the target in an answer."""
        return self.schema.metric.sign if self.asked else 1

    def as_target(self, answers: Floats, points: pd.DataFrame) -> Floats:
        return np.asarray((answers / self.factors(points)) ** self.power)

    @property
    def grows_with_size(self) -> bool:
        """Whether a larger problem makes the answer slower. A rate of cells or of flops counts the size in."""
        per = self.per_unit.counts if self.per_unit else None
        return (
            self.is_whole_run
            or per in (SIMULATED_TIME, STEP.counts, "epochs")
            or (self.metric.is_time and per != "samples")
        )

    @property
    def batches(self) -> list[str]:
        """The settings that give the samples of a step, where the answer is for a number of steps."""
        units: list[WorkUnit | None] = [*self.asked.values()] or [self.counted_in]
        if any(unit is None or unit.counts != STEP.counts for unit in units):
            return []
        layout, found = Layout(self.schema), {name: conversion_of(name) for name in self.schema.having(Role.SETTING)}
        for name, own in found.items():
            if own and own.counts == SAMPLE.counts and own.per == STEP:
                return [name, *((layout.gpus or layout.processes) if own.is_per_device else [])]
        return []

    @property
    def assumptions(self) -> list[Note]:
        if not self.asked or (self._steps and not self.pace):
            return []
        return ["The whole run is taken to keep the measured pace" + ("." if self.pace else ", start-up included.")]

    def durations(self, answers: Floats, points: pd.DataFrame) -> Floats:
        """Of the run, or else of a unit of work. In seconds, if `seconds_per_unit` is known."""
        times = np.maximum(answers, np.finfo(float).tiny) ** self.metric.sign * (self.seconds_per_unit or 1.0)
        return np.asarray(times if self.asked else times / self._sharers(points))

    @cached_property
    def rate(self) -> Metric | None:
        """The owner's rate, to stand beside a run's time: one that the runs report, or else of the work asked for."""
        if self.pace or not self.seconds_per_unit:
            return self.schema.metric if self.pace and self.asked else None
        asked = [unit for unit in self.asked.values() if unit.counts != STEP.counts]
        results = {own.name: own for own in self.schema.results if own.higher_is_better}
        links = [link for link in self.recorded if link.name in results] if results else []
        links = [link for link in links if not asked or link.counts == asked[0].counts]
        if links:
            return results[min(links, key=lambda link: link.counts == STEP.counts).name]
        per = {SIMULATED_TIME: "day", "epochs": "h"}.get(asked[0].counts, "s") if asked else ""
        rate = Metric(f"{asked[0].name}_per_{per}", f"{asked[0].name}/{per}", MetricKind.RATE) if asked else None
        return None if rate is None or rate.name in [*self.schema.settings, *self.stated] else rate

    def rates(self, points: pd.DataFrame, answers: Floats) -> dict[str, Floats]:
        """The column of `rate`, if there is one."""
        if self.pace or self.rate is None:
            return {self.rate.name: self.as_target(answers, points)} if self.rate else {}
        pace, steps = pace_of(self.rate), self.schema.with_constants(points).get(self._steps or "")
        assert pace and pace.per and pace.seconds
        done = self.amounts(points) if self.asked else 1.0 if steps is None else steps.to_numpy(float)
        each, _ = route(self._links(points), pace.per, self._own_unit)
        return {self.rate.name: np.asarray(done / each * pace.seconds / self.durations(answers, points))}

    @cached_property
    def recorded(self) -> list[Equivalence]:
        """What the runs show beside their settings."""
        return list(recorded_links(self.dataset)) if self.dataset else []

    def _links(self, points: pd.DataFrame) -> list[Equivalence]:
        """The question's own come first, and so overrule the runs'."""
        stated = [
            stated_link(self.schema, points, name, points[hidden(name)], one) for name, one in self.conversions.items()
        ]
        return [*filter(None, stated), *setting_links(self.schema, points), *self.recorded]

    def amounts(self, points: pd.DataFrame) -> Floats:
        """Each point's work, in the model's own unit. A point that states none is as long as the measured runs."""
        own, total, used, known = self._own_unit, np.full(len(points), np.nan), set[str](), self._links(points)
        for name, usual in self.asked.items():
            numbers, units = amounts_in(points[hidden(name)], name)
            for unit in dict.fromkeys(units[~np.isnan(numbers)]):
                factors, names = route(known, unit or usual, own)
                amounts, used = np.where(units == unit, numbers * factors, np.nan), used | names
                if (apart := np.abs(np.log(amounts / total)) > np.log(AGREEING)).any():
                    raise PerfcastError(f"Point {apart.argmax() + 1} has two amounts of work that differ. Give one.")
                total = np.fmax(total, amounts)
        if unused := [name for name in self.conversions if name not in used]:
            raise PerfcastError(
                f"The runs do not show what {unused[0]} does to {self.schema.target}, and {listing(self.asked)} does "
                "not need it. Leave it out."
            )
        if not self.pace and self._steps not in self.schema.names:
            total[np.isnan(total)] = self.schema.settings[self._steps].low if self._steps else 1.0
        if np.isnan(total).any():
            raise PerfcastError(f"Point {np.isnan(total).argmax() + 1} has no {' or '.join(self.asked)}. Fill it in.")
        return total

    @property
    def _steps(self) -> str | None:
        return next(iter(self.schema.having(Role.STEPS)), None)

    @property
    def _own_unit(self) -> WorkUnit:
        if self.pace and not self.pace.per:
            example = option("unit", "steps/s" if self.schema.metric.higher_is_better else "s/step")
            raise PerfcastError(f"{self.schema.target} does not say what work it counts. Say so, as with {example}.")
        return self.counted_in or RUN

    def _sharers(self, points: pd.DataFrame) -> Floats:
        """The GPUs, nodes or ranks that each run at the rate, where it is given for one of them."""
        layout, word = Layout(self.schema), self.pace.shared_by if self.pace else None
        names = {None: [], "gpu": layout.gpus, "node": layout.nodes}.get(word, layout.processes)
        return layout.product(names, points)


def _are_plain(cells: Any) -> bool:
    """Numbers without a unit of work."""
    return not any((split_amount(cell) or (0, None))[1] for cell in set(listed(cells)) if isinstance(cell, str))
