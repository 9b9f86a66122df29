"""The meaning of a table's columns, and the encoding of points as numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from perfcast.runs.attrs import attrs_of
from perfcast.runs.quantities import conversion, parse_in_unit, parse_number, split_header
from perfcast.runs.selection import is_numeric, match_name
from perfcast.runs.ties import Tie
from perfcast.runs.vocabulary import counts_processes
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.text import listing

Points = pd.DataFrame | Mapping[str, Any]
TargetKind = Literal["time", "rate", "quantity"]
EMPTY_LABEL = "(empty)"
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
            given = labels(column)
            return given.map({text: self._code(text) for text in given.unique()}).to_numpy(float)
        if is_numeric(column):
            plain = isinstance(column.dtype, np.dtype)
            values = column.to_numpy(float) if plain else column.to_numpy(float, na_value=np.nan)
        else:
            values = np.array([parse_in_unit(text, self.unit) for text in labels(column)], dtype=float)
        bad = np.flatnonzero(~(np.abs(values) <= LARGEST_VALUE))
        if bad.size:
            raise PerfcastError(
                f"{self.name} must be a finite number (measured: {self.measured}), "
                f"but point {bad[0] + 1} has {label(column.iloc[bad[0]])!r}."
            )
        return values

    def decode(self, values: Floats) -> Any:
        if self.is_category:
            return np.array(self.levels, dtype=object)[values.astype(int)]
        whole = np.all(values == np.round(values)) and np.all(np.abs(values) < 2**53)
        return values.astype(np.int64) if self.kind == "integer" and whole else values

    def beyond(self, values: Floats) -> Floats:
        """How many times outside the measured range each value is; 1 inside it."""
        if self.is_category:
            return np.ones(len(values))
        edge = np.clip(values, self.low, self.high)
        if self.low > 0:
            with np.errstate(divide="ignore"):
                return np.where(values > 0, np.maximum(values / edge, edge / values), np.inf)
        # A ratio means nothing on an axis through zero, so the range itself is the yardstick.
        return 1 + np.abs(values - edge) / ((self.high - self.low) or 1.0)

    def _code(self, text: str) -> int:
        if text in self.levels:
            return self.levels.index(text)
        alike = [code for code, level in enumerate(self.levels) if _same_level(level, text)]
        if len(alike) != 1:
            raise unknown(f"value of {self.name}", text, self.levels)
        return alike[0]


def _same_level(level: str, text: str) -> bool:
    number = {"true": 1.0, "false": 0.0}.get(level.lower(), parse_number(level))
    return level.lower() == text.strip().lower() or (number is not None and number == parse_number(text))


@dataclass(frozen=True)
class Schema:
    target: str
    target_kind: TargetKind
    unit: str | None
    parameters: list[Parameter]
    constants: list[Parameter] = field(default_factory=list)  # settings that never varied
    ignored: dict[str, str] = field(default_factory=dict)  # every other column, and why
    ties: list[Tie] = field(default_factory=list)
    region: str = ""  # what the target covers of a profile
    region_globs: list[str] = field(default_factory=list)  # what picked that; none for the whole program
    conditions: list[str] = field(default_factory=list)  # that picked the runs

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def settings(self) -> dict[str, Parameter]:
        """The parameters and the constants."""
        return {setting.name: setting for setting in [*self.parameters, *self.constants]}

    @property
    def category_columns(self) -> tuple[int, ...]:
        return tuple(place for place, parameter in enumerate(self.parameters) if parameter.is_category)

    @property
    def followers(self) -> list[str]:
        """Parameters that another one determined in every run, and that therefore tell nothing of their own."""
        return [tie.second for tie in self.ties if tie.is_tight]

    @property
    def process_columns(self) -> tuple[int, ...]:
        """Those that count ranks, nodes or threads."""
        counts = (p.kind == "integer" and p.low > 0 and counts_processes(p.name) for p in self.parameters)
        return tuple(place for place, found in enumerate(counts) if found)

    def table(self, points: Points) -> pd.DataFrame:
        """Points as a table with this schema's spelling of each name, checked for completeness."""
        known = [*self.settings, self.target, *self.ignored]
        table = as_table(points)
        units = [attrs_of(table).get("units", {}).get(name) or split_header(str(name))[1] for name in table.columns]
        table.columns = pd.Index([match_name(name, known) or str(name) for name in table.columns])
        if table.columns.has_duplicates:
            raise PerfcastError(f"The points name {table.columns[table.columns.duplicated()][0]!r} twice.")
        unit_of = dict(zip(table.columns, units, strict=True))
        self._complete_ties(table)
        missing = [name for name in self.names if name not in table]
        strangers = [name for name in table.columns if name not in known]
        # A table may carry other columns, but a name that was typed on purpose must not be ignored.
        if strangers and not isinstance(points, pd.DataFrame):
            raise unknown("parameter", strangers[0], self.names)
        if missing:
            also = f" It does not know {listing(strangers)}." if strangers else ""
            needs = "; ".join(f"{parameter.name} ({parameter.measured})" for parameter in self.parameters)
            raise PerfcastError(f"No value for {listing(missing)}. The model needs: {needs}.{also}")
        for setting in self.settings.values():
            given = unit_of.get(setting.name)
            if given and setting.unit and given != setting.unit:
                factor = conversion(given, setting.unit)
                if factor is None:
                    raise PerfcastError(f"The model has {setting.name} in {setting.unit}, not {given}. Convert it.")
                table[setting.name] = setting.encode(table[setting.name]) * factor
        return table

    def _complete_ties(self, table: pd.DataFrame) -> None:
        """Of parameters that only changed together, one value is enough."""
        parameters = dict(zip(self.names, self.parameters, strict=True))
        for tie in [*(tie.reversed() for tie in self.ties), *self.ties]:
            if tie.first in table and tie.second not in table:
                values = tie.follow(parameters[tie.first].encode(table[tie.first]))
                second = parameters[tie.second]
                table[tie.second] = second.decode(np.maximum(values.round(), 1) if second.kind == "integer" else values)

    def encode(self, table: pd.DataFrame) -> Floats:
        """A column per parameter: its value, or a category's code."""
        return np.column_stack([parameter.encode(table[parameter.name]) for parameter in self.parameters])

    def with_constants(self, points: pd.DataFrame) -> pd.DataFrame:
        fixed = {p.name: p.decode(np.array([p.low]))[0] for p in self.constants if p.name not in points}
        return points.assign(**fixed)

    def describe(self, point: Floats) -> str:
        return listing(f"{name}={label(column.iloc[0])}" for name, column in self.decode(point[None]).items())

    def decode(self, encoded: Floats) -> pd.DataFrame:
        return pd.DataFrame({p.name: p.decode(column) for p, column in zip(self.parameters, encoded.T, strict=True)})


def listed(values: Any) -> list[Any]:
    return list(values) if pd.api.types.is_list_like(values) else [values]


def as_table(points: Points) -> pd.DataFrame:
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
    return pd.DataFrame({name: values * rows if len(values) == 1 else values for name, values in columns.items()})
