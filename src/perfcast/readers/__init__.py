"""Reading runs from files, as people really save them."""

import os
from collections.abc import Callable, Sequence

import pandas as pd

from perfcast.readers.batch import Batch
from perfcast.readers.finding import find
from perfcast.readers.logs import compile_all
from perfcast.readers.options import Options
from perfcast.readers.profiles import thicket
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike

__all__ = ["Data", "files_of", "read"]

Data = PathLike | pd.DataFrame | Sequence[PathLike | pd.DataFrame]


def read(
    data: Data,
    *,
    input_format: str | None = None,
    regex: Sequence[str] | str | None = None,
    path_pattern: str | None = None,
    exclusive: bool = False,
    reduce: str = "max",
    skip_bad: bool = False,
    delimiter: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    columns: Sequence[str] | str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    clock: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> pd.DataFrame:
    r"""A row per run; from a profile, a row per run and region.

    The result's `attrs` hold the units, and a note on whatever was skipped, converted or assumed.

    Args:
        data: A file, a folder, a glob, a path pattern, "-" (standard input), a DataFrame, a Thicket, or a list.
        input_format: The files' format, if their content does not show it.
        regex: For logs of your own: patterns whose named groups become columns, such as r"took (?P<time>\S+)".
        path_pattern: Parameters in the files' paths, such as "p{ranks}_n{size}/out.txt".
        exclusive: Leave the time of a profile's inner regions out of the outer ones'.
        reduce: One time from those of a profile's ranks: "max", "mean", "min" or "sum".
        skip_bad: Skip and list the files that cannot be read.
        delimiter: What separates the cells of a text table.
        decimal: The decimal mark.
        header_row: The line of the column names, from 1.
        columns: The names, for a table without a header.
        sheet: A workbook's sheet, by name or from 1.
        encoding: The text encoding.
        clock: What 12:30 means: "mm:ss" or "hh:mm".
        progress: Called with the number of files read, and their total.
    """
    names = columns.split(",") if isinstance(columns, str) else columns
    options = Options(
        input_format=input_format,
        regex=(regex,) if isinstance(regex, str) else tuple(regex or ()),
        path_pattern=path_pattern,
        exclusive=exclusive,
        reduce=reduce,
        skip_bad=skip_bad,
        delimiter=delimiter,
        decimal=decimal,
        header_row=header_row,
        columns=tuple(names) if names else None,
        sheet=sheet,
        encoding=encoding,
        clock=clock,
    )
    options.check()
    compile_all(options.regex)
    batch = Batch(options)
    for item in data if isinstance(data, list | tuple) else [data]:
        if isinstance(item, pd.DataFrame):
            batch.add_table(item.copy())
        elif thicket.is_thicket(item):
            batch.add_table(thicket.read(item, options))
        else:
            batch.add_files(find(_name_of(item), options))
    return batch.read(progress or (lambda done, total: None))


def files_of(names: Sequence[str]) -> list[str]:
    """The files that `read` might open."""
    return [file for name in names for file in find(_name_of(name), Options(regex=("",))).files]


def _name_of(item: object) -> str:
    if not isinstance(item, str | os.PathLike):
        raise PerfcastError(f"Cannot read runs from a {type(item).__name__}. Give a path, a DataFrame or a list.")
    name = os.fsdecode(item)
    if not name or "\0" in name:
        raise PerfcastError(f"{name!r} is not a file name. Name a file of runs.")
    return name
