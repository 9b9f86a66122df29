"""The points that a sweep may run, and how a design chooses among them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from perfcast.readers.sweep import key_of
from perfcast.runs.expressions import Expression
from perfcast.runs.grid import grid, parse_numbers
from perfcast.runs.selection import evaluate
from perfcast.support.errors import PerfcastError
from perfcast.support.keys import at
from perfcast.support.text import listing
from perfcast.sweeps.keys import DesignKeys, RangeKeys, SweepKeys, check_total

Point = dict[str, Any]

DRAWN_AT_ONCE = 1024  # a power of two, which keeps a Sobol sequence balanced
MOST_DRAWS = 1 << 18


@dataclass(frozen=True)
class ParameterSpace:
    values: dict[str, list[Any]]
    derived: Mapping[str, str]
    constraints: list[str]

    @classmethod
    def of(cls, keys: SweepKeys) -> "ParameterSpace":
        values = {}
        for name, given in keys.parameters.items():
            with at(f"parameters.{name}"):
                values[name] = _values(name, given)
        return cls(values, keys.derived, keys.constraints)

    @property
    def size(self) -> int:
        """Before the constraints."""
        return math.prod(map(len, self.values.values()))

    def everything(self) -> pd.DataFrame:
        return self.allowed(grid(self.values))

    def allowed(self, free: pd.DataFrame) -> pd.DataFrame:
        """The rows that meet the constraints, with their derived values."""
        table = self.with_derived(free)
        for constraint in self.constraints:
            with at("constraints"):
                met = np.asarray(evaluate(Expression(constraint), table))
                if met.dtype != bool:
                    raise PerfcastError(f"{constraint!r} is no condition. Compare it, as in ranks <= 128.")
            table = table[np.broadcast_to(met, len(table))]
        for name in self.derived:
            if table[name].dtype.kind == "f":
                if len(undefined := table[~np.isfinite(table[name])]):
                    point = described(points_of(undefined[list(self.values)].head(1))[0])
                    raise PerfcastError(f"derived.{name} has no value at {point}. Exclude that with a constraint.")
                whole = ((table[name] % 1 == 0) & (table[name].abs() < 2**53)).all()
                table = table.astype({name: "int64"}) if whole else table
        return table.reset_index(drop=True)

    def with_derived(self, free: pd.DataFrame) -> pd.DataFrame:
        table = free.copy()
        for name, text in self.derived.items():
            with at(f"derived.{name}"):
                column = np.broadcast_to(evaluate(Expression(text), table), len(table))
            if column.dtype.kind == "f":  # 0.1 * 30 must be 3
                distinct, places = np.unique(column, return_inverse=True)
                rounded = [value if value.is_integer() else float(f"{value:.15g}") for value in distinct]
                column = np.array(rounded)[places]
            table[name] = column.copy()
        return table

    def free(self, point: Point) -> Point:
        """Without the derived values."""
        return {name: point[name] for name in self.values}

    def needed_for(self, names: set[str]) -> set[str]:
        """The names, and all that they are derived from."""
        for name in reversed(list(self.derived)):
            names = names | set(Expression(self.derived[name]).names) if name in names else names
        return names

    def choose(self, design: DesignKeys, seed: int, earlier: Iterable[Point] = (), repeats: int = 1) -> list[Point]:
        """A sample keeps the `earlier` points, so that more values or more `points` waste nothing."""
        if design.points is None or design.points >= self.size:
            everything = self.everything()
            check_total(len(everything), repeats)
            return points_of(everything)
        check_total(design.points, repeats)
        chosen = {key_of(self.free(point)): point for point in self.completed(earlier)}
        for point in (point for table in self.draws(design.kind, seed) for point in points_of(table)):
            if len(chosen) >= design.points:
                break
            chosen.setdefault(key_of(self.free(point)), point)
        return list(chosen.values())

    def completed(self, free: Iterable[Point]) -> list[Point]:
        """Those of the points that the space still holds, with their derived values."""
        values = {name: set(column) for name, column in self.values.items()}
        kept = [p for p in free if p.keys() == values.keys() and all(p[name] in values[name] for name in values)]
        return points_of(self.allowed(pd.DataFrame(kept))) if kept else []

    def draws(self, kind: str, seed: int) -> Iterator[pd.DataFrame]:
        """Allowed points, without listing a space that may be vast. Each value of a parameter is equally likely."""
        rng, sobol = np.random.default_rng(seed), None
        if kind == "sobol":
            from scipy.stats import qmc

            sobol = qmc.Sobol(len(self.values), seed=seed)
        columns = {name: pd.Series(values).to_numpy() for name, values in self.values.items()}
        for _ in range(MOST_DRAWS // DRAWN_AT_ONCE):
            shares = sobol.random(DRAWN_AT_ONCE) if sobol else rng.random((DRAWN_AT_ONCE, len(columns)))
            pairs = zip(columns.items(), shares.T, strict=True)
            drawn = pd.DataFrame({name: values[(share * len(values)).astype(int)] for (name, values), share in pairs})
            yield self.allowed(drawn.drop_duplicates())


def points_of(table: pd.DataFrame) -> list[Point]:
    return [{str(name): _plain(value) for name, value in row.items()} for row in table.to_dict("records")]


def described(point: Point) -> str:
    return " ".join(f"{name}={value}" for name, value in point.items())


def _plain(value: Any) -> Any:
    """A program that expects a whole number cannot read 1000.0."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value


def _values(name: str, given: object) -> list[Any]:
    if isinstance(given, dict):
        span = RangeKeys.model_validate(given)
        step = f"x{span.factor}" if span.factor is not None else 1 if span.step is None else span.step
        given = parse_numbers(name, f"{span.start}:{span.to}:{step}")
    values = [_plain(value) for value in (given if isinstance(given, list) else [given])]
    kinds = {float if type(value) is int else type(value) for value in values}
    if kinds not in ({float}, {str}, {bool}):
        raise PerfcastError("give a list of numbers, of texts or of true and false, or { from = 1, to = 8, step = 1 }.")
    if odd := [v for v in values if (isinstance(v, float) and not math.isfinite(v)) or "\0" in str(v)]:
        raise PerfcastError(f"{listing(map(repr, odd))} cannot be passed to a program. Remove it.")
    if len(set(values)) < len(values):
        raise PerfcastError("a value is listed twice. To run a point several times, set repeats.")
    return values
