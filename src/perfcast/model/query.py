"""The points that a model is asked about, and how far they lie from what was measured."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from perfcast.methods.common.forecaster import Forecaster
from perfcast.methods.memory.form import MemoryForecast
from perfcast.model.assumptions import Assumption, assumption_for, assumption_of_memory, nothing_assumed
from perfcast.model.findings import Backtest
from perfcast.runs.confounds import Confound
from perfcast.runs.dataset import Dataset
from perfcast.runs.derived import departures
from perfcast.runs.layout import Layout
from perfcast.runs.relations import Lookup, Relation
from perfcast.runs.roles import Role
from perfcast.runs.schema import Parameter, Points, label
from perfcast.support.arrays import Floats, Mask
from perfcast.support.errors import PerfcastError
from perfcast.support.legend import setting_text
from perfcast.support.notes import Caution, Note
from perfcast.support.text import format_factor, pluralise

SAME_WITHIN = 1.05  # people round a size, and write 1.4M for 1,403,180


@dataclass(frozen=True)
class Query:
    """Points, checked and encoded for one model."""

    dataset: Dataset
    x: Floats
    fixed: list[tuple[Parameter, Floats]]  # values given for settings that never varied
    ignored: list[str]  # names that were given on purpose, but that the fit left out
    may_assume: bool = False  # what the field takes for granted of a size or a count that never varied
    form: Forecaster | None = None  # that will answer

    @classmethod
    def of(
        cls, dataset: Dataset, points: Points, *, may_assume: bool = False, form: Forecaster | None = None
    ) -> "Query":
        schema = dataset.schema
        table = dataset.completed(points)
        fixed = [
            (setting, setting.encode(table[setting.name])) for setting in schema.constants if setting.name in table
        ]
        ignored = [name for name in table if name in schema.ignored] if isinstance(points, Mapping) else []
        query = cls(dataset, schema.encode(table), fixed, list(map(str, ignored)), may_assume, form)
        for parameter, values in query._columns:
            if parameter.low > 0 and (values <= 0).any():
                raise PerfcastError(
                    f"{parameter.name} must be positive (measured: {parameter.measured}), not {label(values.min())}."
                )
        return query

    @property
    def settings(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, range(len(self.x)))

    @property
    def values(self) -> dict[str, Any]:
        """By setting, as the user would write them."""
        return {parameter.name: parameter.decode(values) for parameter, values in self._columns}

    @cached_property
    def beyond(self) -> Floats:
        outside = [np.ones(len(self.x)), *self._outside]
        return np.asarray(np.max(outside + [factors for _, factors in self._departures], axis=0))

    @property
    def is_beyond_but_for_steps(self) -> Mask:
        steps = self.dataset.schema.having(Role.STEPS)
        outside = [
            own for (setting, _), own in zip(self._columns, self._outside, strict=True) if setting.name not in steps
        ]
        return np.asarray(np.max([np.ones(len(self.x)), *outside], axis=0) > 1)

    @cached_property
    def beyond_first_node(self) -> Floats:
        """The doublings of nodes, where every run stayed within one and so shows nothing of the network."""
        schema = self.dataset.schema
        if (schema.cores_per_node or schema.gpus_per_node) and schema.metric.measures_speed:
            for name, full in Layout(schema).full_nodes().items():
                if schema.settings[name].high <= full:
                    return np.asarray(np.log2(np.ceil(self.x[:, schema.names.index(name)] / full)))
        return np.zeros(len(self.x))

    @cached_property
    def assumption(self) -> Assumption:
        if isinstance(self.form, MemoryForecast):
            return assumption_of_memory(self.dataset.schema, self.x, self.fixed, self.form)
        return assumption_for(self.dataset.schema, self.x, self.fixed) if self.may_assume else nothing_assumed(self.x)

    @property
    def fixed_steps(self) -> dict[str, Floats]:
        """The values given for steps that never varied."""
        return {setting.name: values for setting, values in self.fixed if setting.name in self.dataset.schema.steps}

    def widen(self, band: Floats) -> Floats:
        """Of a setting that never varied on its own nothing is known: the target may be proportional, or inverse."""
        unknowns = [setting.beyond(values) for setting, values in self.fixed if setting.name not in self._known_effects]
        for factors in unknowns + [factors for _, factors in self._guesses]:
            factor = factors[:, None] ** np.array([0.0, -1.0, 1.0])
            band = np.where(band > 0, band * factor, band / factor)
        return band

    def check_answerable(self) -> None:
        """Refuses a layout that cannot run, and a value that the prediction would ignore."""
        schema, layout = self.dataset.schema, Layout(self.dataset.schema)
        for bound in layout.bounds(self.dataset.successes):
            if not (kept := layout.keeps(bound, self.settings)).all():
                point = schema.describe(self.x[kept.argmin()])
                raise PerfcastError(f"{point} cannot run, since {bound.text}. Correct it, or measure such a run.")
        for setting, values in self.fixed:
            if setting.name not in self._known_effects and (setting.beyond(values) > SAME_WITHIN).any():
                raise PerfcastError(
                    f"Every run had {setting.name}={setting.measured}, so its effect is unknown. Measure other values."
                )
        for relation, factors in self._guesses:
            is_ignored = isinstance(relation, Lookup) or (isinstance(relation, Relation) and relation.is_tight)
            if is_ignored and factors.max() > SAME_WITHIN:
                raise PerfcastError(self._contradiction(relation, int(factors.argmax()), factors.max()))

    def cautions(
        self, backtests: list[Backtest], proportional: Collection[str], *, knows_startup: bool = False
    ) -> Iterator[Note]:
        yield from self.dataset.schema.without_effect(self.ignored)
        tested = {test.parameter: f" With your largest runs hidden, {test.verdict}." for test in backtests}
        beyond = {p.name for (p, _), own in zip(self._columns, self._outside, strict=True) if (own > 1).any()}
        implied = {r.follower for r in self.dataset.schema.relations if r.is_definition and beyond & set(r.leaders)}
        for (parameter, values), factors in zip(self._columns, self._outside, strict=True):
            if parameter.name in beyond - implied:
                outside = int((factors > 1).sum())
                others = f" ({pluralise(outside, 'point')} lie outside)" if outside > 1 else ""
                value = values[factors.argmax()]
                backtest = tested.get(parameter.name, "") if value > parameter.high else ""
                if parameter.name in proportional:
                    yield Caution(_steps_message(parameter, value, knows_startup or parameter.count > 1))
                elif parameter.name in self._idle_steps:
                    given = f"{parameter.name}={label(value)}, where your runs had {parameter.measured}"
                    yield Caution(f"{given}: memory is taken not to grow with them. A leak would break that.")
                elif parameter.name in self.assumption.names:
                    given = f"{parameter.name}={label(value)}, but every run had {parameter.measured}"
                    yield Caution(f"{given}, so {self.assumption.text}. A run at another value would check that.")
                else:
                    yield Caution(_beyond_message(parameter, value, factors.max(), others) + backtest)
        for place in np.flatnonzero(self.beyond_first_node)[:1]:
            yield Caution(
                f"{self.dataset.schema.describe(self.x[place])} needs {2 ** self.beyond_first_node[place]:.0f} nodes, "
                "and every run fitted in one. A run on two would show what the network costs."
            )
        if tie := self.assumption.relation:
            together = f"{' and '.join(tie.names)} only changed together in your runs"
            yield Caution(f"{together}, so {self.assumption.text}. Vary one of them alone to check that.")
        for relation, factors in self._guesses:
            if np.any(factors > 1):
                yield Caution(self._contradiction(relation, int(factors.argmax()), factors.max()))

    def _contradiction(self, relation: Relation | Lookup | Confound, place: int, factor: float) -> str:
        point = self.settings.iloc[place]
        if isinstance(relation, Lookup):
            name, number = relation.name, relation.number
            return (
                f"{name}={point[name]} only ran with {number}={label(relation.values[point[name]])}, so the effect of "
                f"{number}={label(point[number])} is unknown. Leave it out, or measure it."
            )
        if isinstance(relation, Confound):
            name, number = relation.category, relation.number
            return (
                f"{name} only changed together with {number}, and {name}={point[name]} with "
                f"{number}={label(point[number])} is {format_factor(factor)} off what ran, so its prediction is a "
                f"guess; vary {name} alone."
            )
        if relation.is_definition:
            given = ", ".join(f"{name}={label(point[name])}" for name in relation.names)
            return (
                f"{given} contradicts {relation.text()}, which holds in every run. "
                "Correct it, or leave one out and it will follow."
            )
        return (
            f"{' and '.join(relation.names)} only changed together in your runs, and a point lies "
            f"{format_factor(factor)} off that line, where the runs say nothing. Give one of them, or vary one alone."
        )

    @property
    def _known_effects(self) -> list[str]:
        """A time grows with the steps, and a rate or the time of one step does not."""
        schema = self.dataset.schema
        return (schema.having(Role.STEPS) if schema.metric.measures_speed else []) + self.assumption.names

    @property
    def _guesses(self) -> list[tuple[Relation | Lookup | Confound, Floats]]:
        return [
            (own, factors)
            for own, factors in self._departures
            if own is not self.assumption.relation
            and set(own.names if isinstance(own, Relation) else [own.number]).isdisjoint(self._idle_steps)
        ]

    @property
    def _idle_steps(self) -> list[str]:
        """Those that showed no effect on memory."""
        return [name for name in self.dataset.schema.having(Role.STEPS) if name in self.assumption.names]

    @cached_property
    def _outside(self) -> list[Floats]:
        return [parameter.beyond(values) for parameter, values in self._columns]

    @cached_property
    def _departures(self) -> list[tuple[Relation | Lookup | Confound, Floats]]:
        schema = self.dataset.schema
        values = dict(zip(schema.names, self.x.T, strict=True))
        return [*departures(schema, self.x), *((own, own.beyond(values)) for own in schema.confounds)]

    @cached_property
    def _columns(self) -> list[tuple[Parameter, Floats]]:
        return [*zip(self.dataset.schema.parameters, self.x.T, strict=True), *self.fixed]


def _steps_message(parameter: Parameter, value: float, knows_startup: bool) -> str:
    startup = "start-up is counted once" if knows_startup else "start-up is scaled with them"
    return (
        f"{parameter.name}={setting_text(value)}, where your runs had {parameter.measured}: every step is taken to "
        f"cost the same, and {startup}."
    )


def _beyond_message(parameter: Parameter, value: float, factor: float, others: str) -> str:
    point = f"{parameter.name}={label(value)}"
    if parameter.count == 1:
        return (
            f"{point}, but every run had {parameter.measured}, so the prediction ignores it{others}; "
            f"runs at other values of {parameter.name} would show its effect."
        )
    edge = parameter.high if value > parameter.high else parameter.low
    side = "beyond your largest" if value > parameter.high else "below your smallest"
    message = f"{point} is {format_factor(factor)} {side} run{others}"
    if parameter.low <= 0 or factor < 3:
        return f"{message}, so its interval is wider."
    doublings = max(1, int(np.log2(factor) / 2))  # about half way
    check = edge * 2.0 ** (doublings if value > edge else -doublings)
    check = max(1, round(check)) if parameter.kind == "integer" else float(f"{check:.3g}")
    return f"{message}; a run at {label(check)} would check the trend."
