"""Gathering runs one at a time, each with its own columns and units."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from perfcast.readers.records import Records
from perfcast.readers.source import Source
from perfcast.runs.attrs import Role
from perfcast.runs.quantities import conversion, seconds_per

Values = Mapping[str, Any]


class Measure(NamedTuple):
    value: Any  # anything but a number counts as missing
    unit: str | None = None


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class Collector:
    def __init__(self, source: Source, target: str | None = "time") -> None:
        self._source = source
        self.records = Records([], target=target)

    def add(
        self,
        parameters: Values,
        metrics: Mapping[str, Measure],
        *,
        categories: Values | None = None,
        bookkeeping: Values | None = None,
        undecided: Values | None = None,
    ) -> None:
        """One run. `undecided` columns get no role, so they are judged like those of a plain table."""
        measured = {name: self._in_column_unit(name, measure) for name, measure in metrics.items()}
        groups: list[tuple[Role | None, Values | None]] = [
            ("category", categories),
            ("parameter", parameters),
            (None, undecided),
        ]
        settings: dict[str, Any] = {}
        results = {**measured, **(bookkeeping or {})}
        for role, values in groups:
            for name, value in (values or {}).items():
                column = name
                while column in results or column in settings:
                    column += "_parameter"
                    self._source.notes.append(f"The name {name} is taken, so that parameter is called {column}.")
                settings[column] = value
                if role:
                    self.records.roles.setdefault(column, role)
        self.records.roles |= dict.fromkeys(bookkeeping or {}, "bookkeeping")
        self.records.roles |= dict.fromkeys(measured, "metric")
        self.records.rows.append(settings | results | measured)

    def _in_column_unit(self, name: str, measure: Measure) -> float | None:
        value, unit = float(measure.value) if is_number(measure.value) else None, measure.unit
        if not unit:
            return value
        wanted = self.records.units.setdefault(name, "s" if seconds_per(unit) else unit)
        if value is None or unit == wanted:
            return value
        if not (factor := conversion(unit, wanted)):
            raise self._source.error(f"{name} is in {wanted} for some runs but in {unit} for others. Read them apart.")
        # Dividing by 1000 gives the nearest float, where multiplying by 0.001 may not.
        return value * factor if factor >= 1 else value / float(f"{1 / factor:.15g}")
