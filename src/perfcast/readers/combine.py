"""Joining the tables of several files by column name."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from perfcast.runs.quantities import bytes_per
from perfcast.runs.roles import ColumnKind, Role
from perfcast.runs.table import Runs, lower_bound_column
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import about
from perfcast.support.text import listing


def combine(parts: list[Runs]) -> Runs:
    if len(parts) == 1:
        return parts[0]
    tables = [part.table.copy() for part in parts]
    names = [listing(part.sources or [f"table {n}"], shown=1) for n, part in enumerate(parts, start=1)]
    roles = {name: role for part in parts for name, role in part.roles.items()}
    notes = gathered_notes([part.notes for part in parts], names) + _compare_columns(tables, names, roles)
    units = _unify_units(tables, [part.units for part in parts], names, notes)
    _unify_kinds(tables, notes)
    table = pd.concat(tables, ignore_index=True)
    kinds = {name: kind for part in parts for name, kind in part.kinds.items()}
    if "run" in table and kinds.get("region") is ColumnKind.REGION:
        table_of_row = np.repeat(np.arange(len(tables)), [len(own) for own in tables])
        table["run"] = pd.MultiIndex.from_arrays([table_of_row, table["run"]]).factorize()[0] + 1
    sources = [name for part in parts for name in part.sources]
    formats = listing(dict.fromkeys(part.format for part in parts if part.format))
    targets = {part.target for part in parts if part.target}
    return Runs(table, sources, formats, units, kinds, roles, targets.pop() if len(targets) == 1 else None, notes=notes)


def gathered_notes(notes_by_file: list[Sequence[str]], names: list[str]) -> list[str]:
    """Each note once, after the files that it is about unless that is all of them."""
    files: dict[str, list[str]] = {}
    for notes, name in zip(notes_by_file, names, strict=True):
        for note in notes:
            files.setdefault(note, []).append(name)
    return [note if len(own) == len(names) else about(listing(own, shown=1), [note])[0] for note, own in files.items()]


def _compare_columns(tables: list[pd.DataFrame], names: list[str], roles: Mapping[str, Role]) -> list[str]:
    """A file may lack columns of the widest one. Where each has its own, they are misspelt or unrelated."""
    everything = dict.fromkeys(column for table in tables for column in table.columns)
    optional = {*map(lower_bound_column, everything), *(name for name in roles if roles[name] is Role.PHASE)}
    columns = [[column for column in table.columns if column not in optional] for table in tables]
    widest, widest_name = max(zip(columns, names, strict=True), key=lambda pair: len(pair[0]))
    for own, name in zip(columns, names, strict=True):
        if extra := [column for column in own if column not in widest]:
            lacking = [column for column in widest if column not in own]
            raise PerfcastError(
                f"{name} has {listing(extra)} where {widest_name} has {listing(lacking)}. "
                "Give the columns the same names, or read the files apart."
            )
    return [
        f"{listing(without, shown=1)}: There is no column {column}, so it is empty for those runs."
        for column in widest
        if (without := [name for own, name in zip(columns, names, strict=True) if column not in own])
    ]


def _unify_units(
    tables: list[pd.DataFrame], units: list[Mapping[str, str]], names: list[str], notes: list[str]
) -> dict[str, str]:
    first: dict[str, tuple[str, str]] = {}  # by column: its unit, and the file that gave it
    files = list(zip(tables, units, names, strict=True))
    for table, own, name in files:
        for column, unit in own.items():
            wanted, origin = first.setdefault(column, (unit, name))
            if unit == wanted or column not in table:
                continue
            size, wanted_size = bytes_per(unit), bytes_per(wanted)
            if not (size and wanted_size and pd.api.types.is_numeric_dtype(table[column])):
                raise PerfcastError(f"{column} is in {wanted} in {origin} but in {unit} in {name}. Use one unit.")
            table[column] = table[column].astype(float) * size / wanted_size
            notes.append(f"{name}: Converted {column} from {unit} to {wanted}.")
    for column, (unit, origin) in first.items():
        if without := [name for table, own, name in files if column in table and column not in own]:
            notes.append(
                f"{listing(without, shown=1)}: {column} has no unit, so it was taken as {unit}, which {origin} gives."
            )
    return {column: unit for column, (unit, _) in first.items()}


def _unify_kinds(tables: list[pd.DataFrame], notes: list[str]) -> None:
    """A setting that is "auto" in one file and 16 in another is a label in both."""
    labels = {column for table in tables for column in table if pd.api.types.is_string_dtype(table[column].dtype)}
    for table in tables:
        for column in [column for column in table.select_dtypes("number") if column in labels]:
            texts = [None if pd.isna(value) else str(value).removesuffix(".0") for value in table[column]]
            table[column] = pd.Series(texts, index=table.index, dtype=pd.Series(["text"]).dtype)
            note = f"{column} holds text in some files, so its numbers in the others were read as labels."
            if any(texts) and note not in notes:
                notes.append(note)
