"""A table of answers as people read it: in days and GiB, and with the digits that its intervals support."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from perfcast.support.display_unit import DisplayUnit
from perfcast.support.sheet import Sheet, TextColumn, cell_text
from perfcast.support.text import digits_within, format_bytes, format_measure, format_percent, with_unit

if TYPE_CHECKING:
    import pandas as pd

Formatter = Callable[[float, int], str]  # takes a value and its digits

_QUANTITIES = {"reference": "reference", "even_predicted": "if split evenly", "measured": "measured", "limit": "limit"}
_MEMORIES = {"memory": "memory", "gpu_memory": "GPU memory"}
_IN_ANOTHER_COLUMN = ("high", "cost_high", "memory_high", "gpu_memory_high")
_INITIALS = re.compile(r"\b(gpu|cpu|mpi|omp|pme)(?=s?\b)")


@dataclass(frozen=True)
class Legend:
    """What a table's numbers stand for. It travels in `attrs["legend"]`, as a plain dict."""

    quantity: str = "predicted"
    unit: str | None = None
    seconds: float | None = None  # in the unit, if the quantity is the time of a run
    bytes: float | None = None  # in the unit, if it is a memory
    level: float = 0.9
    cost: str = "cost"  # its unit, or else its formula
    rate: str | None = None  # the column of the owner's rate
    units: dict[str, str] = field(default_factory=dict)  # of the settings and the rate
    work: list[str] = field(default_factory=list)  # the columns that state the length of a run
    left_out: list[str] = field(default_factory=list)  # columns that are not shown
    steps: list[str] = field(default_factory=list)  # the settings that count them
    problem: dict[str, Any] = field(default_factory=dict)  # the sizes, counts and steps that every run had
    machine: str | None = None
    runs: int = 0
    scaled: list[int] = field(default_factory=list)  # rows whose speed was measured, on a run of another length

    @property
    def amount(self) -> DisplayUnit:
        return DisplayUnit(self.unit or "", self.seconds, self.bytes)

    def total(self, cost: float, low: float, high: float) -> tuple[str, str]:
        """A budget's cost and its interval, as cells."""
        digits = digits_within(cost, low, high)
        return _cost(cost, digits), f"{format_measure(low, digits)} to {format_measure(high, digits)}"

    def total_in_words(self, cost: float, low: float, high: float) -> str:
        total, interval = self.total(cost, low, high)
        return f"{total} {self.cost} ({self.interval}: {interval})"

    @property
    def implied(self) -> list[str]:
        """The steps, where they only follow from work in another unit."""
        return [name for name in self.steps if self.work and name not in self.work]

    @property
    def interval(self) -> str:
        return f"{100 * self.level:g}% interval"

    def sheet(self, table: "pd.DataFrame", *, for_document: bool = False) -> Sheet:
        """The settings come before `predicted` or `measured`, and may have any name."""
        names = [str(name) for name in table.columns if name not in [*self.implied, *self.left_out]]
        first = next((place for place, name in enumerate(names) if name in ("measured", "predicted")), len(names))
        columns = [self._setting(name, table[name], for_document) for name in names[:first]]
        results = [name for name in names[first:] if name not in ("beyond", *_IN_ANOTHER_COLUMN)]
        if self.rate in results:  # beside the time
            results.insert(1 + ("low" in results), results.pop(results.index(self.rate)))
        for name in results:
            column = self._result(name, table.drop(columns=names[:first]))
            is_unit = name == self.rate or (name == "cost" and "-hours" not in self.cost)
            columns += [column._replace(heading=in_words(column.heading)) if for_document and not is_unit else column]
        return Sheet(columns)

    def _setting(self, name: str, values: "pd.Series[Any]", for_document: bool) -> TextColumn:
        column, unit = TextColumn.of(name, values), self.units.get(name)
        heading = column.heading
        if for_document:
            is_unit = name in self.work and len(name) == 2
            heading = f"Length ({heading})" if is_unit else "Runs" if name == "count" else in_words(heading)
        cells = [setting_text(cell, for_document=for_document) for cell in values.tolist()]
        return column._replace(heading=cell_text(with_unit(heading, unit)), cells=cells)

    def _result(self, name: str, table: "pd.DataFrame") -> TextColumn:
        def cells(formatter: Formatter, *names: str, form: str = "{}") -> list[str]:
            rows = zip(_digits(table, name), *(table[own].tolist() for own in names), strict=True)
            return [
                "" if any(map(math.isnan, row)) else form.format(*(formatter(value, digits) for value in row))
                for digits, *row in rows
            ]

        bare_unit = None if self.seconds or self.bytes else self.unit
        if name == "predicted":
            heading = "predicted" if "measured" in table else cell_text(self.quantity)
            return TextColumn(cell_text(with_unit(heading, bare_unit)), cells(self.amount.cell, name))
        if name in _QUANTITIES:
            return TextColumn(cell_text(with_unit(_QUANTITIES[name], bare_unit)), cells(self.amount.cell, name))
        if name == "low":
            formatter = format_measure if "reference" in table else self.amount.cell
            return TextColumn(self.interval, cells(formatter, "low", "high", form="{} to {}"))
        if name == "cost":
            heading = self.cost if "-hours" in self.cost else f"cost ({self.cost})"
            is_budget = "cost_low" in table
            return TextColumn(cell_text(heading), cells(_cost, name) if is_budget else self._of_speed(table, name))
        if name == "cost_low":
            return TextColumn(self.interval, cells(format_measure, "cost_low", "cost_high", form="{} to {}"))
        if name in _MEMORIES and f"{name}_high" in table:
            sizes = cells(lambda size, _: format_bytes(size), name, f"{name}_high", form="{} (up to {})")
            return TextColumn(_MEMORIES[name], sizes)
        if name == self.rate:
            return TextColumn(cell_text(self.units.get(name, name)), self._of_speed(table, name))
        if name == "speedup":
            return TextColumn("speed-up", cells(format_measure if "reference" in table else _speedup, name))
        if name == "efficiency":
            return TextColumn(name, cells(lambda share, _: format_percent(share), name))
        if name == "basis":
            return TextColumn.of(name, table[name].mask(table.index.isin(self.scaled), "measured speed"))
        return TextColumn.of(name, table[name])

    def _of_speed(self, table: "pd.DataFrame", name: str) -> list[str]:
        """A measured speed, and the cost at it, keep three digits: the row's interval is that of the longer run."""
        rows, measured = zip(table.index, table[name].tolist(), _digits(table, name), strict=True), set(self.scaled)
        return [
            "" if math.isnan(value) else format_measure(value, 3 if row in measured else digits)
            for row, value, digits in rows
        ]


def setting_text(value: Any, *, for_document: bool = False) -> str:
    """On a terminal, as it can be typed into a command: `250M`. In a document, with separators."""
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        return cell_text(value)
    if for_document:
        return f"{value:,.12g}" if abs(value) >= 1e3 else f"{value:.6g}"
    return f"{value / 1e6:g}M" if 1e6 <= value < 1e11 and not value % 1e5 else f"{value:.{6 if value % 1 else 15}g}"


def in_words(name: str) -> str:
    """A heading for a document: `gpus_per_node` is "GPUs per node". A symbol such as `n` or `dt` stays as it is."""
    words = _INITIALS.sub(lambda match: match[0].upper(), name.replace("_", " "))
    return words[:1].upper() + words[1:] if re.match(r"[a-z]{3,}\b", words) else words


def _cost(cost: float, digits: int) -> str:
    """With fewer digits, a budget's rows would not seem to add up to its total."""
    return format_measure(cost, max(digits, 3))


def _speedup(value: float, _: int) -> str:
    return f"{value:.1f}" if 1 <= value < 99.5 else format_measure(value, 2 if value < 1 else 3)


def _digits(table: "pd.DataFrame", name: str) -> list[int]:
    """For each row, what the interval that bears on this column supports."""
    if name.startswith("cost") and "cost_low" in table:
        bounded = ["cost", "cost_low", "cost_high"]
    else:
        bounded = ["speedup" if "reference" in table else "predicted", "low", "high"]
    if "low" not in table:
        return [3] * len(table)
    return list(map(digits_within, *(table[own].tolist() for own in bounded)))
