"""Joining the tables of several files by column name."""

import numpy as np
import pandas as pd

from perfcast.runs.attrs import Attrs, attrs_of, lower_bound_column
from perfcast.runs.quantities import bytes_per
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import about
from perfcast.support.text import listing


def combine(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """One table from several, which it may change."""
    if len(tables) == 1:
        return tables[0]
    described = [attrs_of(table) for table in tables]
    names = [listing(attrs.get("sources") or [f"table {n}"], shown=1) for n, attrs in enumerate(described, start=1)]
    notes = gathered_notes([attrs.get("notes", []) for attrs in described], names) + _compare_columns(tables, names)
    units = _unify_units(tables, names, notes)
    _unify_kinds(tables, notes)
    runs = pd.concat(tables, ignore_index=True)
    merged = Attrs(sources=[name for attrs in described for name in attrs.get("sources", [])], units=units, notes=notes)
    if formats := dict.fromkeys(attrs["format"] for attrs in described if "format" in attrs):
        merged["format"] = listing(formats)
    if roles := {name: role for attrs in described for name, role in attrs.get("roles", {}).items()}:
        merged["roles"] = roles
    if stated := {name: role for attrs in described for name, role in attrs.get("setting_roles", {}).items()}:
        merged["setting_roles"] = stated
    if len(targets := {attrs["target"] for attrs in described if "target" in attrs}) == 1:
        merged["target"] = targets.pop()
    if "run" in runs and merged.get("roles", {}).get("region") == "region":
        table_of_row = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        runs["run"] = pd.MultiIndex.from_arrays([table_of_row, runs["run"]]).factorize()[0] + 1
    runs.attrs = {}
    attrs_of(runs).update(merged)
    return runs


def gathered_notes(notes_by_file: list[list[str]], names: list[str]) -> list[str]:
    """Each note once, after the files that it is about unless that is all of them."""
    files: dict[str, list[str]] = {}
    for notes, name in zip(notes_by_file, names, strict=True):
        for note in notes:
            files.setdefault(note, []).append(name)
    return [note if len(own) == len(names) else about(listing(own, shown=1), [note])[0] for note, own in files.items()]


def _compare_columns(tables: list[pd.DataFrame], names: list[str]) -> list[str]:
    """A file may lack columns of the widest one. Where each has its own, they are misspelt or unrelated."""
    everything = dict.fromkeys(column for table in tables for column in table.columns)
    bounds = {lower_bound_column(column) for column in everything}
    columns = [[column for column in table.columns if column not in bounds] for table in tables]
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


def _unify_units(tables: list[pd.DataFrame], names: list[str], notes: list[str]) -> dict[str, str]:
    first: dict[str, tuple[str, str]] = {}  # by column: its unit, and the file that gave it
    for table, name in zip(tables, names, strict=True):
        for column, unit in attrs_of(table).get("units", {}).items():
            wanted, origin = first.setdefault(column, (unit, name))
            if unit == wanted or column not in table:
                continue
            size, wanted_size = bytes_per(unit), bytes_per(wanted)
            if not (size and wanted_size and pd.api.types.is_numeric_dtype(table[column])):
                raise PerfcastError(f"{column} is in {wanted} in {origin} but in {unit} in {name}. Use one unit.")
            table[column] = table[column].astype(float) * size / wanted_size
            notes.append(f"{name}: Converted {column} from {unit} to {wanted}.")
    for column, (unit, origin) in first.items():
        if without := [
            name
            for table, name in zip(tables, names, strict=True)
            if column in table and column not in attrs_of(table).get("units", {})
        ]:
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
