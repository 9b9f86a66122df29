"""The meaning of a table's columns, and the encoding of points as numbers."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.confounds import Confound
from perfcast.runs.metric import Metric, MetricKind
from perfcast.runs.quantities import conversion, parse_in_unit, parse_number, split_header
from perfcast.runs.relations import Lookup, Relation
from perfcast.runs.roles import (
    LEFT_OUT_ROLES,
    MEMORY_ROLES,
    PROCESS_ROLES,
    SIZE_ROLES,
    ColumnRole,
    MemoryScope,
    Reason,
    Role,
)
from perfcast.runs.selection import is_numeric, match_name
from perfcast.runs.table import Runs, lower_bound_column, qualifying_columns
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.text import listing

Points = pd.DataFrame | Runs | Mapping[str, Any]
Following = Callable[[pd.DataFrame], pd.DataFrame]  # adds the parameters that the runs themselves give
EMPTY_LABEL = "(empty)"
MACHINE_COLUMNS = ("machine", "cluster")
LARGEST_VALUE = 1e100  # squares and products of values must not overflow


def label(value: object) -> str:
    """One spelling for 4, 4.0 and "4"."""
    if isinstance(value, float | np.floating):
        if np.isnan(value):
            return EMPTY_LABEL
        return str(int(value)) if float(value).is_integer() and abs(float(value)) < 1e15 else repr(float(value))
    return EMPTY_LABEL if value is None or value is pd.NA else str(value)


def labels(column: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return pd.Series(np.array([label(value) for value in distinct], dtype=object)[codes], column.index, dtype=object)


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Literal["integer", "number", "category"]
    count: int  # of distinct measured values
    low: float = 0.0
    high: float = 0.0
    levels: list[str] = field(default_factory=list)  # of a category; a level's place is its code
    unit: str | None = None

    @classmethod
    def of(cls, column: pd.Series, *, categorical: bool = False, unit: str | None = None) -> "Parameter":
        name = str(column.name)
        if categorical or not is_numeric(column) or column.dtype.kind == "b":
            levels = sorted(labels(column).unique())
            return cls(name, "category", len(levels), levels=levels)
        values = np.unique(column.to_numpy(float))
        kind: Literal["integer", "number"] = "integer" if np.all(values == np.round(values)) else "number"
        return cls(name, kind, len(values), float(values[0]), float(values[-1]), unit=unit)

    @property
    def is_category(self) -> bool:
        return self.kind == "category"

    @property
    def measured(self) -> str:
        if self.is_category:
            return listing(self.levels)
        span = label(self.low) if self.low == self.high else f"{label(self.low)} to {label(self.high)}"
        return f"{span} {self.unit}" if self.unit else span

    def encode(self, column: pd.Series) -> Floats:
        if self.is_category:
            cells = column.tolist()
            codes = {cell: self._code(label(cell)) for cell in dict.fromkeys(cells)}
            return np.array([codes[cell] for cell in cells], dtype=float)
        if is_numeric(column):
            plain = isinstance(column.dtype, np.dtype)
            values = column.to_numpy(float) if plain else column.to_numpy(float, na_value=np.nan)
        else:
            values = np.array([parse_in_unit(text, self.unit) for text in labels(column)], dtype=float)
        if not (fine := np.abs(values) <= LARGEST_VALUE).all():
            raise PerfcastError(
                f"{self.name} must be a finite number (measured: {self.measured}), "
                f"but point {fine.argmin() + 1} has {label(column.iloc[fine.argmin()])!r}."
            )
        return values

    def decode(self, values: Floats) -> Any:
        if self.is_category:
            return np.array(self.levels, dtype=object)[values.astype(int)]
        whole = self.kind == "integer" and ((values == np.rint(values)) & (np.abs(values) < 2**53)).all()
        return values.astype(np.int64) if whole else values

    def beyond(self, values: Floats) -> Floats:
        """How many times outside the measured range each value is; 1 inside it."""
        if self.is_category or ((edge := np.minimum(np.maximum(values, self.low), self.high)) == values).all():
            return np.ones(len(values))
        if self.low > 0:
            with np.errstate(divide="ignore"):
                return np.where(values > 0, np.maximum(values / edge, edge / values), np.inf)
        # A ratio means nothing on an axis through zero, so the range itself is the yardstick.
        return 1 + np.abs(values - edge) / ((self.high - self.low) or 1.0)

    def _code(self, text: str) -> int:
        if text in self.levels:
            return self.levels.index(text)
        alike = [code for code, level in enumerate(self.levels) if _same_level(level, text)]
        if not alike and self.name.lower() in MACHINE_COLUMNS:
            elsewhere = f"For a machine where nothing ran, describe it with {option('on')}."
            raise PerfcastError(f"{unknown(f'value of {self.name}', text, self.levels)} {elsewhere}")
        if len(alike) != 1:
            raise unknown(f"value of {self.name}", text, self.levels)
        return alike[0]


def _same_level(level: str, text: str) -> bool:
    number = {"true": 1.0, "false": 0.0}.get(level.lower(), parse_number(level))
    return level.lower() == text.strip().lower() or (number is not None and number == parse_number(text))


@dataclass(frozen=True)
class Schema:
    metric: Metric  # the target
    parameters: list[Parameter]
    constants: list[Parameter] = field(default_factory=list)  # settings that never varied
    roles: dict[str, ColumnRole] = field(default_factory=dict)  # of every column
    relations: list[Relation] = field(default_factory=list)
    lookups: list[Lookup] = field(default_factory=list)
    confounds: list[Confound] = field(default_factory=list)
    region: str = ""  # what the target covers of a profile
    region_globs: list[str] = field(default_factory=list)  # what picked that; none for the whole program
    conditions: list[str] = field(default_factory=list)  # that picked the runs
    results: list[Metric] = field(default_factory=list)  # the other numeric results, which the runs keep
    cores_per_node: int | None = None  # where the runs' machine is described
    gpus_per_node: int | None = None

    @property
    def target(self) -> str:
        return self.metric.name

    @property
    def unit(self) -> str | None:
        return self.metric.unit

    @property
    def measured_columns(self) -> list[str]:
        """Those of the target and the other results, each with that of its lower bounds."""
        return [name for own in (self.metric, *self.results) for name in (own.name, lower_bound_column(own.name))]

    @property
    def kept_columns(self) -> list[str]:
        """All that the runs keep."""
        return [*self.settings, *self.measured_columns, *qualifying_columns(self.target), *self.companions]

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def settings(self) -> dict[str, Parameter]:
        """The parameters and the constants."""
        return {setting.name: setting for setting in [*self.parameters, *self.constants]}

    @property
    def reasons(self) -> dict[str, str]:
        """Why each column has its role, for people."""
        return {name: ("the target: " if name == self.target else "") + own.why for name, own in self.roles.items()}

    @cached_property
    def ignored(self) -> dict[str, str]:
        """The columns that are neither the target nor a setting, and why."""
        used = {self.target, *self.settings}
        return {name: own.why for name, own in self.roles.items() if own.role in LEFT_OUT_ROLES and name not in used}

    @property
    def category_columns(self) -> tuple[int, ...]:
        return tuple(place for place, parameter in enumerate(self.parameters) if parameter.is_category)

    @property
    def followers(self) -> list[str]:
        """Parameters that others determined in every run, and that therefore tell nothing of their own."""
        numbers = [lookup.number for lookup in self.lookups if lookup.name in self.names]
        return [relation.follower for relation in self.relations if relation.is_tight] + numbers

    @property
    def dependents(self) -> list[str]:
        """The followers, and the parameters that only changed together with another."""
        return [*self.followers, *(relation.follower for relation in self.relations if not relation.is_tight)]

    @property
    def process_columns(self) -> tuple[int, ...]:
        return tuple(place for place, name in enumerate(self.names) if self.role(name) in PROCESS_ROLES)

    @property
    def steps(self) -> list[str]:
        """The settings that the target is expected to grow in proportion to. A time for each step does not."""
        return self.having(Role.STEPS) if self.metric.kind is MetricKind.TIME else []

    @property
    def step_columns(self) -> tuple[int, ...]:
        return tuple(place for place, name in enumerate(self.names) if name in self.steps)

    @property
    def amounts(self) -> list[str]:
        """The free parameters that say how much work there is, and not how to do it."""
        free = set(self.names) - set(self.followers)
        return [name for name in self.having(*SIZE_ROLES, Role.STEPS) if name in free]

    @property
    def moments(self) -> list[str]:
        """The columns of dates and versions."""
        return self.kept_with(Role.MOMENT)

    @property
    def companions(self) -> list[str]:
        """The columns that the runs keep beside their settings and results."""
        return self.kept_with(Role.MOMENT, Role.TIME_STEP) + self.resources

    @property
    def resources(self) -> list[str]:
        """The columns that are no settings, but say what a run had: its processor, its node, or its processes."""
        left_out = [name for name in self.kept_with(Role.LABEL) if self.roles[name].reason is not Reason.LOWER_BOUNDS]
        return [name for name in left_out if name in vocabulary.HARDWARE or vocabulary.counts_processes(name)]

    def kept_with(self, *roles: Role) -> list[str]:
        """The columns with these roles that are no settings."""
        return [name for name in self.ignored if self.role(name) in roles]

    @property
    def unique_labels(self) -> list[str]:
        """The columns of text that were left out because no value recurs."""
        return [name for name in self.ignored if self.roles[name].reason is Reason.UNIQUE]

    def role(self, name: str) -> Role:
        return self.roles[name].role if name in self.roles else Role.SETTING

    def memory_scope(self, name: str) -> MemoryScope | None:
        """What the target or another result covers, if it is memory and its role or its name says so."""
        if (role := self.role(name)) in MEMORY_ROLES:
            return MemoryScope(role)
        memories = (own for own in (self.metric, *self.results) if own.kind is MetricKind.MEMORY)
        return next((own.named_scope for own in memories if own.name == name), None)

    def having(self, *roles: Role) -> list[str]:
        """The numeric settings with one of these roles, those that varied first."""
        return [name for name, setting in self.settings.items() if self.role(name) in roles and not setting.is_category]

    def determined_by(self, given: Iterable[str]) -> set[str]:
        """The given names, and the parameters that follow from them."""
        known = set(given)
        groups = [r.names for r in self.relations] + [[lookup.name, lookup.number] for lookup in self.lookups]
        for names in groups * len(groups):
            known |= set(names) if len(set(names) - known) == 1 else set()
        return known

    def table(self, points: Points, following: Following = lambda table: table) -> pd.DataFrame:
        """Points as a table with this schema's spelling of each name, completed and checked."""
        known = [*self.settings, self.target, *self.ignored]
        table = as_table(points)
        spelt, stated = table.columns.tolist(), points.units if isinstance(points, Runs) else {}
        units = [stated.get(name) or split_header(str(name))[1] for name in spelt]
        if (names := [match_name(name, known) or str(name) for name in spelt]) != spelt:
            table.columns = pd.Index(names)
        if len(set(names)) < len(names):
            raise PerfcastError(f"The points name {table.columns[table.columns.duplicated()][0]!r} twice.")
        for name, given in zip(names, units, strict=True):
            if given and (setting := self.settings.get(name)) and setting.unit and given != setting.unit:
                if (factor := conversion(given, setting.unit)) is None:
                    raise PerfcastError(f"The model has {name} in {setting.unit}, not {given}. Convert it.")
                table[name] = setting.encode(table[name]) * factor
        missing = [name for name in self.names if name not in names]
        if missing or self.relations or self.lookups:
            table = self.with_followers(following(table))
        strangers = [name for name in names if name not in known]
        # A table may carry other columns, but a name that was typed on purpose must not be ignored.
        if strangers and isinstance(points, Mapping):
            raise unknown("parameter", strangers[0], self.names)
        if missing := [name for name in missing if name not in table]:
            also = f" It does not know {listing(strangers)}." if strangers else ""
            needed = [p for p in self.parameters if p.name not in self.followers]
            needs = "; ".join(f"{parameter.name} ({parameter.measured})" for parameter in needed)
            missing = [name for name in missing if name not in self.followers] or missing
            raise PerfcastError(f"No value for {listing(missing)}. The model needs: {needs}.{also}")
        return table

    def without_effect(self, given: Collection[str]) -> list[Note]:
        """Cautions for names that the user gave on purpose, but that the fit left out."""
        return [
            Caution(
                f"{name} is not used: the fit left it out ({self.ignored[name]}). "
                f"{option('roles', f'{name}=setting')} would include it."
            )
            for name in given
            if name in self.ignored and name not in [lookup.name for lookup in self.lookups]
        ]

    def with_followers(self, given: pd.DataFrame) -> pd.DataFrame:
        """With the parameters that follow from those given."""
        settings, table = self.settings, given.copy(deep=False)
        for _ in range(len(self.relations) + len(self.lookups)):
            for lookup in self.lookups:
                self._look_up(lookup, table)
            for relation in self.relations:
                if len(missing := [name for name in relation.names if name not in table]) == 1:
                    known = {name: settings[name].encode(table[name]) for name in relation.names if name in table}
                    values, setting = relation.solve(missing[0], known), settings[missing[0]]
                    if setting.kind == "integer":
                        values = np.maximum(values.round(), min(setting.low, 1))
                    table[setting.name] = setting.decode(values)
        return table

    def numbers_of(self, lookup: Lookup, names: pd.Series) -> Any:
        codes = Parameter(lookup.name, "category", len(lookup.values), levels=list(lookup.values)).encode(names)
        return self.settings[lookup.number].decode(np.array([*lookup.values.values()])[codes.astype(int)])

    def _look_up(self, lookup: Lookup, table: pd.DataFrame) -> None:
        number = self.settings[lookup.number]
        if lookup.name in table and lookup.number not in table:
            table[number.name] = self.numbers_of(lookup, table[lookup.name])
        elif lookup.name in self.names and lookup.name not in table and lookup.number in table:
            names_of = {value: name for name, value in lookup.values.items()}
            if len(names_of) == len(lookup.values) and set(given := number.encode(table[number.name])) <= set(names_of):
                table[lookup.name] = [names_of[value] for value in given]

    def encode(self, table: pd.DataFrame) -> Floats:
        """A column per parameter: its value, or a category's code."""
        return np.column_stack([np.empty((len(table), 0)), *(p.encode(table[p.name]) for p in self.parameters)])

    def with_constants(self, points: pd.DataFrame) -> pd.DataFrame:
        fixed = {p.name: p.decode(np.array([p.low]))[0] for p in self.constants if p.name not in points}
        return points.assign(**fixed)

    def describe(self, point: Floats) -> str:
        values = zip(self.parameters, point[:, None], strict=True)
        return listing(f"{parameter.name}={label(parameter.decode(value)[0])}" for parameter, value in values)

    def decode(self, encoded: Floats) -> pd.DataFrame:
        return pd.DataFrame(
            {p.name: p.decode(column) for p, column in zip(self.parameters, encoded.T, strict=True)},
            range(len(encoded)),
        )


def listed(values: Any) -> list[Any]:
    return list(values) if pd.api.types.is_list_like(values) else [values]


def as_table(points: Points) -> pd.DataFrame:
    points = points.table if isinstance(points, Runs) else points
    if isinstance(points, pd.DataFrame):
        named_levels = [name for name in points.index.names if name is not None and name not in points.columns]
        return (points.reset_index(named_levels) if named_levels else points).reset_index(drop=True)
    if not isinstance(points, Mapping):
        raise PerfcastError(f"Points must be a DataFrame or a dict of lists, not {type(points).__name__}.")
    columns = {name: listed(values) for name, values in points.items()}
    lengths = {len(values) for values in columns.values()} - {1}
    if len(lengths) > 1:
        counts = listing(f"{name} has {len(values)}" for name, values in columns.items())
        raise PerfcastError(f"Each parameter needs one value, or as many as the others: {counts}.")
    rows = max(lengths, default=1)
    return pd.DataFrame(
        {name: values * rows if len(values) == 1 else values for name, values in columns.items()}, range(rows)
    )
