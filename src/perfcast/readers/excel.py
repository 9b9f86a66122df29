"""Excel workbooks (.xlsx), through openpyxl."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Iterable

import pandas as pd

from perfcast.readers.grid import Grid, Rows, grid_table
from perfcast.readers.options import ReadOptions
from perfcast.readers.source import Source, check_shape, check_unpacked_size
from perfcast.readers.table import cell_text
from perfcast.support.errors import PerfcastError, optional_import, unknown
from perfcast.support.text import listing

SUFFIXES = (".xlsx", ".xlsm")


def recognises(source: Source) -> bool:
    return source.content.startswith(b"PK\x03\x04") and (b"xl/" in source.content or source.name.endswith(SUFFIXES))


def read(source: Source, options: ReadOptions) -> pd.DataFrame:
    rows = _choose(source, _sheets(source), options.sheet)
    comments = {
        number: (row[0].lstrip("# "), *row[1:]) for number, row in rows.items() if row[0].partition(" ")[0] == "#"
    }
    runs = {number: row for number, row in rows.items() if number not in comments}
    return grid_table(Grid(source, runs, comments, line_word="row"), options)


def _sheets(source: Source) -> dict[str, Rows]:
    openpyxl = optional_import("openpyxl", "excel", f"Reading {source.name}")
    try:
        with zipfile.ZipFile(io.BytesIO(source.content)) as archive:
            check_unpacked_size(source, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no runs
            book = openpyxl.load_workbook(io.BytesIO(source.content), read_only=True, data_only=True)
            sheets = {}
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some writers state a size that is too small
                sheets[sheet.title] = _rows(source, sheet.iter_rows(values_only=True))
            return sheets
    except PerfcastError:
        raise
    except Exception as error:  # a damaged workbook can raise nearly anything from zipfile, XML or openpyxl
        raise source.error(f"cannot read the workbook ({error}). Save it again, or export it as CSV.") from error


def _rows(source: Source, values: Iterable[tuple[object, ...]]) -> Rows:
    rows, width = {}, 0
    for number, cells in enumerate(values, start=1):
        if any(row := tuple(map(_text, cells))):
            filled = max(place for place, cell in enumerate(row, start=1) if cell)  # a style can reach the last column
            rows[number], width = row[:filled], max(width, filled)
            check_shape(source, len(rows), width)
    return {number: row + ("",) * (width - len(row)) for number, row in rows.items()}


def _text(value: object) -> str:
    return f"{value.total_seconds()} s" if isinstance(value, datetime.timedelta) else cell_text(value)


def _choose(source: Source, sheets: dict[str, Rows], wanted: str | int | None) -> Rows:
    if wanted is not None:
        choices = {str(number): rows for number, rows in enumerate(sheets.values(), start=1)} | sheets
        if str(wanted) not in choices:
            raise source.error(str(unknown("--sheet", wanted, sheets)))
        return choices[str(wanted)]
    filled = [name for name, rows in sheets.items() if rows]
    # A cover page or a page of remarks has one column, or one row.
    tables = [name for name in filled if sum(sum(map(bool, row)) > 1 for row in sheets[name].values()) > 1] or filled
    if len(tables) > 1:
        raise source.error(f"several sheets hold a table: {listing(tables)}. Choose one with --sheet.")
    if len(filled) > 1:
        source.notes.append(f"Read the sheet {tables[0]!r}; --sheet chooses another.")
    return sheets[tables[0]] if tables else {}
