"""From lines to cells."""

import csv
import re

from perfcast.readers.input_file import InputFile
from perfcast.readers.tables import aligned
from perfcast.readers.tables.cells import Row
from perfcast.readers.tables.grid import (
    Rows,
)

SPACES, WIDE_GAPS = " ", "  "  # in a table with wide gaps, a cell may hold single spaces
_MAY_JOIN_WORDS = re.compile(r'["±+(\[]|[\d.,] +[^\d\s]')


def split_line(line: str, delimiter: str) -> Row:
    if delimiter == SPACES:
        if not _MAY_JOIN_WORDS.search(line):  # far quicker
            return tuple(line.split())
        cells = [
            " ".join(cell.strip('"').split()) if "  " in cell else cell.strip('"')
            for cell in aligned.CELL.findall(line)
        ]
    elif delimiter == WIDE_GAPS:
        cells = re.split(r"\s{2,}", line.strip())
    else:
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:  # too long for a cell, which reading the whole file reports
            cells = [line]
    return tuple(map(str.strip, cells))


def split_rows(file: InputFile, lines: list[str], delimiter: str, *, strict: bool = False) -> Rows:
    if delimiter in (SPACES, WIDE_GAPS):
        return {number: row for number, line in enumerate(lines, start=1) if any(row := split_line(line, delimiter))}
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=strict)
    rows, start = {}, 1
    try:
        for cells in reader:
            if reader.line_num > start and not strict:
                # Leniency allows padding after a quote, but would let a stray quote swallow the runs below it.
                return split_rows(file, lines, delimiter, strict=True)
            if any(row := tuple(map(str.strip, cells))):
                rows[start] = row
            start = reader.line_num + 1
    except csv.Error as error:
        raise file.error(f"cannot split the cells ({error}). Check the quotes.", f"line {start}") from error
    return rows
