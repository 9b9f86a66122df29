"""Reading runs from files, as people really save them."""

import os
from collections.abc import Sequence

import pandas as pd

from perfcast.errors import PerfcastError, listing
from perfcast.files import PathLike
from perfcast.readers.combine import combine
from perfcast.readers.formats import FORMATS, format_of, known_suffixes
from perfcast.readers.options import Options
from perfcast.readers.source import expand, load
from perfcast.runs.attrs import attrs_of

__all__ = ["Data", "files_of", "read"]

Data = PathLike | pd.DataFrame | Sequence[PathLike | pd.DataFrame]


def read(
    data: Data,
    *,
    input_format: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    columns: Sequence[str] | str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    clock: str | None = None,
) -> pd.DataFrame:
    """A row per run, from a file, a folder, a glob, "-" (standard input), a DataFrame or a list of these.

    The keywords settle what the content leaves open. `header_row` and a numeric `sheet` count from 1,
    `columns` names the columns of a file with no header, and `clock` is "mm:ss" or "hh:mm".
    The result's `attrs` hold the units, and a note on whatever was skipped, converted or assumed.
    """
    names = columns.split(",") if isinstance(columns, str) else columns
    options = Options(delimiter, decimal, header_row, tuple(names) if names else None, sheet, encoding, clock)
    options.check()
    tables, notes = [], []
    seen: set[str] = set()
    for item in data if isinstance(data, list | tuple) else [data]:
        if isinstance(item, pd.DataFrame):
            tables.append(item.copy())
            continue
        files, passed_over = expand(_name_of(item), known_suffixes())
        if passed_over:
            notes.append(f"Skipped files that are not named like tables: {listing(passed_over)}.")
        for file in files:
            if (identity := os.path.realpath(file)) in seen:  # its runs would pass for repeats without noise
                notes.append(f"Read {file} once, though it was named again.")
            else:
                seen.add(identity)
                tables.append(_read_file(file, input_format, options))
    if not tables:
        raise PerfcastError("There is nothing to read. Name at least one file of runs.")
    runs = combine(tables)
    if notes:
        attrs_of(runs)["notes"] = [*notes, *attrs_of(runs).get("notes", [])]
    return runs


def files_of(names: Sequence[str]) -> list[str]:
    """The files that `read` would open."""
    return [file for name in names for file in expand(_name_of(name), known_suffixes())[0]]


def _name_of(item: object) -> str:
    if not isinstance(item, str | os.PathLike):
        raise PerfcastError(f"Cannot read runs from a {type(item).__name__}. Give a path, a DataFrame or a list.")
    name = os.fsdecode(item)
    if not name or "\0" in name:
        raise PerfcastError(f"{name!r} is not a file name. Name a file of runs.")
    return name


def _read_file(name: str, input_format: str | None, options: Options) -> pd.DataFrame:
    source = load(name, options.encoding)
    chosen = format_of(source, input_format)
    runs = FORMATS[chosen].read(source, options)
    attrs_of(runs).update({"sources": [source.name], "format": chosen, "notes": list(dict.fromkeys(source.notes))})
    return runs
