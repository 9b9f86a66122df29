"""What a tool's file says about its runs. Thousands of these join far faster than as many DataFrames."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from perfcast.readers.combine import gathered_notes
from perfcast.readers.input_file import InputFile
from perfcast.readers.json_documents import with_shape
from perfcast.readers.tables.columns import RawColumn, convert, narrow
from perfcast.readers.tables.typed import cell_text
from perfcast.runs.calltree import REGION
from perfcast.runs.quantities import conversion, parse_number, seconds_per
from perfcast.runs.roles import ColumnKind, Role
from perfcast.runs.table import Runs
from perfcast.support.errors import PerfcastError
from perfcast.support.text import listing, parameter_column

RUN = "run"  # tells which rows of a profile belong together

Cells = Mapping[str, Any]


@dataclass
class Records:
    """Values are numbers, None, or text. Text becomes numbers where it can, unless its kind says that it is a label."""

    rows: list[dict[str, Any]]
    shared: dict[str, Any] = field(default_factory=dict)  # true of every row
    units: dict[str, str] = field(default_factory=dict)  # durations are converted to "s" by the reader
    kinds: dict[str, ColumnKind] = field(default_factory=dict)
    target: str | None = None
    identity: str | None = None  # files that describe the same runs have the same one, and count once
    preference: int = 0  # of files with one identity, the highest is read
    coverage: str = ""  # what the time covers, where that differs between files of one format; they must agree
    finish: Callable[[Runs], Runs] | None = None  # what can only be decided across all the files
    roles: dict[str, Role] = field(default_factory=dict)
    is_log: bool = False  # a run writes it as it goes, so one that died early leaves next to nothing


class Measure(NamedTuple):
    value: Any  # anything but a number counts as missing
    unit: str | None = None


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class Collector:
    """Builds `Records` one run at a time, where each run has its own columns and units."""

    def __init__(self, file: InputFile, target: str | None = "time") -> None:
        self._file = file
        self.records = Records([], target=target)

    def add(
        self,
        parameters: Cells,
        metrics: Mapping[str, Measure],
        *,
        categories: Cells | None = None,
        bookkeeping: Cells | None = None,
        undecided: Cells | None = None,
    ) -> None:
        """One run. `undecided` columns get no role, so they are judged like those of a plain table."""
        measured = {name: self._in_column_unit(name, measure) for name, measure in metrics.items()}
        groups: dict[ColumnKind | None, Cells | None] = {
            ColumnKind.CATEGORY: categories,
            ColumnKind.PARAMETER: parameters,
            None: undecided,
        }
        settings: dict[str, Any] = {}
        results = {**measured, **(bookkeeping or {})}
        taken = ChainMap(settings, results)
        for kind, values in groups.items():
            for name, value in (values or {}).items():
                if (column := parameter_column(name, taken)) != name:
                    self._file.notes.append(f"The name {name} is taken, so that parameter is called {column}.")
                settings[column] = value
                if kind:
                    self.records.kinds.setdefault(column, kind)
        self.records.kinds |= dict.fromkeys(bookkeeping or {}, ColumnKind.BOOKKEEPING)
        self.records.kinds |= dict.fromkeys(measured, ColumnKind.METRIC)
        self.records.rows.append(settings | results | measured)

    def _in_column_unit(self, name: str, measure: Measure) -> float | None:
        value, unit = float(measure.value) if is_number(measure.value) else None, measure.unit
        if not unit:
            return value
        with_shape(self._file, unit, str, f"the unit of {name}")
        wanted = self.records.units.setdefault(name, "s" if seconds_per(unit) else unit)
        if value is None or unit == wanted:
            return value
        if not (factor := conversion(unit, wanted)):
            raise self._file.error(f"{name} is in {wanted} for some runs but in {unit} for others. Read them apart.")
        # Dividing by 1000 gives the nearest float, where multiplying by 0.001 may not.
        return value * factor if factor >= 1 else value / float(f"{1 / factor:.15g}")


def join(files: list[tuple[InputFile, Records]], format: str) -> Runs:
    """One table from files of one format. In a profile, a file is one run unless its rows have their own `run`."""
    best_last = sorted(files, key=lambda file: file[1].preference)
    files = list({part.identity or id(part): (file, part) for file, part in files + best_last}.values())
    names, parts = [file.name for file, _ in files], [records for _, records in files]
    if len(covered := {part.coverage: f"{file.name}: {part.coverage}" for file, part in files}) > 1:
        raise PerfcastError(f"These times do not compare. {' '.join(covered.values())} Read one kind, with a glob.")
    distinct, kinds = set(names), {name: kind for part in parts for name, kind in part.kinds.items()}
    notes = gathered_notes([list(dict.fromkeys(file.notes)) for file, _ in files], names)
    if duplicates := [file.name for file, _ in best_last if file.name not in distinct]:
        notes.append(f"Skipped files that report the same runs as another: {listing(duplicates, shown=3)}.")
    units, owner = _units(parts, names), np.repeat(np.arange(len(parts)), [len(part.rows) for part in parts])
    own_names = [dict.fromkeys(chain.from_iterable(part.rows)) for part in parts]

    columns: dict[str, pd.Series] = {}
    for name in dict.fromkeys(chain(*(part.shared for part in parts), *own_names)):
        in_rows = any(name in own for own in own_names)
        values = _row_values(parts, own_names, name) if in_rows else [part.shared.get(name) for part in parts]
        places = owner if in_rows else np.arange(len(parts))
        column, unit, column_notes = _typed(name, values, kinds.get(name), [names[place] for place in places])
        columns[name] = column if in_rows else column.take(owner).reset_index(drop=True)
        units |= {name: unit} if unit and name not in units else {}
        notes += column_notes
        lacking = [names[place] for place, own in enumerate(own_names) if name not in own | parts[place].shared]
        if lacking and kinds.get(name) in (ColumnKind.PARAMETER, ColumnKind.CATEGORY):
            notes.append(f"{listing(lacking, shown=1)}: There is no {name}, so it is empty for those runs.")
    table = pd.DataFrame(columns)
    if kinds.get(REGION) is ColumnKind.REGION:
        table[RUN] = pd.MultiIndex.from_arrays([owner, table.get(RUN, owner)]).factorize()[0] + 1
        kinds[RUN] = ColumnKind.BOOKKEEPING
    roles = {name: role for part in parts for name, role in part.roles.items()}
    target = next((part.target for part in parts if part.target), None)
    runs = Runs(table, names, format, units, kinds, roles, target, notes=notes)
    return parts[0].finish(runs) if parts[0].finish else runs


def _row_values(parts: list[Records], own_names: list[dict[str, None]], name: str) -> list[Any]:
    values: list[Any] = []
    for part, own in zip(parts, own_names, strict=True):
        shared = part.shared.get(name)
        values += [row.get(name, shared) for row in part.rows] if name in own else repeat(shared, len(part.rows))
    return values


def _typed(
    name: str, values: list[Any], kind: ColumnKind | None, files: list[str]
) -> tuple[pd.Series, str | None, list[str]]:
    """The column, the unit that its cells had, and notes."""
    types = set(map(type, values)) - {type(None)}
    if (
        kind is ColumnKind.BOOKKEEPING and types in ({bytes}, {dict}) and name.startswith(" ")
    ):  # what a reader keeps for its `finish`
        return pd.Series(values, dtype=object), None, []
    if kind not in (ColumnKind.CATEGORY, ColumnKind.REGION) and all(
        issubclass(k, int | float | np.number) and k is not bool for k in types
    ):
        numbers = np.array(values, dtype=float)
        numbers[np.isinf(numbers)] = np.nan
        return pd.Series(numbers) if kind is ColumnKind.METRIC else narrow(numbers), None, []
    codes, distinct = pd.factorize(
        np.array([value if type(value) is str else cell_text(value) for value in values], object)
    )
    texts = [text.strip() for text in distinct]
    if kind in (ColumnKind.CATEGORY, ColumnKind.REGION, ColumnKind.BOOKKEEPING):
        return pd.Series([text or None for text in texts]).take(codes).reset_index(drop=True), None, []
    column = convert(
        RawColumn(name, None, texts, codes, lambda row, why: PerfcastError(f"{files[row]}: {why}")), ".", None
    )
    if kind is ColumnKind.METRIC and column.values.dtype.kind not in "iuf":
        raise PerfcastError(f"{files[0]}: {name} must hold numbers, such as 1.5, not {texts[0]!r}. Correct the file.")
    words = [place for place, text in enumerate(texts) if text and parse_number(text) is None]
    if column.values.dtype.kind not in "iuf" and 0 < len(words) < len(texts) / 2:
        odd = files[int(np.argmax(codes == words[0]))]
        column.notes.append(f"{name} is {texts[words[0]]!r} in {odd}, so all its values were read as labels.")
    return column.values, column.unit, column.notes


def _units(parts: list[Records], names: list[str]) -> dict[str, str]:
    first: dict[str, tuple[str, str]] = {}
    for part, name in zip(parts, names, strict=True):
        for column, unit in part.units.items():
            wanted, origin = first.setdefault(column, (unit, name))
            if unit != wanted:
                raise PerfcastError(f"{column} is in {wanted} in {origin} but in {unit} in {name}. Read them apart.")
    for part, name in zip(parts, names, strict=True):
        if part.target in first and part.target not in part.units:
            unit, origin = first[part.target]
            raise PerfcastError(f"{part.target} is in {unit} in {origin} but has no unit in {name}. Read them apart.")
    return {column: unit for column, (unit, _) in first.items()}
