"""Text tables: CSV, TSV, semicolons, pipes (Markdown too) and columns set off by spaces."""

import csv
import re
from itertools import islice

import pandas as pd

from perfcast.readers.input_file import InputFile, check_table_size
from perfcast.readers.tables.cells import is_number
from perfcast.readers.tables.grid import SAMPLED_ROWS, Grid, Row, Rows, commonest, grid_table
from perfcast.support.errors import PerfcastError
from perfcast.support.options import option

LONGEST_LINE = 1_000_000  # characters; every delimiter is tried on it

SPACES, WIDE_GAPS = " ", "  "  # in a table with wide gaps, a cell may hold single spaces
_CANDIDATES = ("\t", ";", "|", ",", SPACES, WIDE_GAPS)  # the earlier wins a tie
_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": SPACES, "whitespace": SPACES}
_EXCEL_HINT = re.compile(r"sep=(.)\n")
_COMMENT = re.compile(r"\s*(?:#+(?!N/A)|// )")
_END_COMMENT = re.compile(r"(?<=\d)\s+# [^,;\t|\"]*$")
_RULE = re.compile(r"[\s|+:]*[-=─]{2}[-=─\s|+:]*|\s*(?:\|[\s:]*-[\s:]*)+\|\s*|```\w*")
_SPACED_CELL = re.compile(r'"[^"]*"|[\d.,]+ (?:[nuµm]?s|sec|min|h|[kKMGT]i?B)(?!\S)|\S+(?: \[[^\]]*\]| \([^)]*\))?')


def recognises(file: InputFile) -> bool:
    """Any file that no other format claims is tried as a text table."""
    return True


def read(file: InputFile) -> pd.DataFrame:
    check_table_size(file, file.text.count("\n"), 1)
    lines = file.text.split("\n")
    if len(longest := max(lines, key=len)) > LONGEST_LINE:
        problem = f"it has {len(longest):,} characters; the limit is {LONGEST_LINE:,}. Give a line to each run."
        raise file.error(problem, f"line {lines.index(longest) + 1}")
    ends_abruptly = bool(lines[-1].strip())
    if hint := _EXCEL_HINT.match(file.text):
        lines[0] = ""
    comments = _take_comments(file, lines)
    chosen = file.options.delimiter or (hint and hint[1])
    delimiter = _checked(chosen) if chosen else _sniff(lines[(file.options.header_row or 1) - 1 :])
    check_table_size(file, len(lines) - lines.count(""), len(_split(lines[len(lines) // 2], delimiter)))
    grid = Grid(
        file,
        _rows(file, lines, delimiter),
        {line: _comment_cells(text, delimiter) for line, text in comments.items()},
        delimiter=delimiter,
        ends_abruptly=ends_abruptly,
    )
    return grid_table(grid)


def _checked(delimiter: str) -> str:
    delimiter = _NAMED_DELIMITERS.get(delimiter, delimiter)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise PerfcastError(f"{option('delimiter')} must be one character, 'tab' or 'space', not {delimiter!r}.")
    return delimiter


def _take_comments(file: InputFile, lines: list[str]) -> dict[int, str]:
    """Blank the comments and the ruled lines, so that the others keep their numbers."""
    comments, annotated = {}, []
    for index, line in enumerate(lines):
        if mark := _COMMENT.match(line):
            comments[index + 1], lines[index] = line[mark.end() :], ""
        elif _RULE.fullmatch(line):
            lines[index] = ""
        elif "#" in line and (remark := _END_COMMENT.search(line)):
            lines[index] = line[: remark.start()]
            annotated.append(index + 1)
    file.note_skipped("comments that follow a run", annotated)
    return comments


def _comment_cells(text: str, delimiter: str) -> Row:
    """People often set off the names in a comment with spaces, whatever the data uses."""
    return _split(text, delimiter if delimiter in text else SPACES)


def _sniff(lines: list[str]) -> str:
    """The delimiter that gives the most even rows, and the most numbers."""
    sample = list(islice(filter(str.strip, lines), SAMPLED_ROWS))

    def score(delimiter: str) -> float:
        rows = [row for line in sample if len(row := _split(line, delimiter)) > 1]
        if len(rows) < len(sample) / 4 or not rows:
            return 0
        width = commonest(map(len, rows))
        even = [row for row in rows if len(row) == width]
        cells = [cell for row in even for cell in row if cell]
        return len(even) / len(sample) + sum(map(is_number, cells)) / max(len(cells), 1)

    return max(_CANDIDATES, key=score)


def _split(line: str, delimiter: str) -> Row:
    if delimiter == SPACES:
        cells = [cell.strip('"') for cell in _SPACED_CELL.findall(line)]
    elif delimiter == WIDE_GAPS:
        cells = re.split(r"\s{2,}", line.strip())
    else:
        try:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:  # too long for a cell, which reading the whole file reports
            cells = [line]
    return tuple(map(str.strip, cells))


def _rows(file: InputFile, lines: list[str], delimiter: str, *, strict: bool = False) -> Rows:
    if delimiter in (SPACES, WIDE_GAPS):
        return {number: row for number, line in enumerate(lines, start=1) if any(row := _split(line, delimiter))}
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=strict)
    rows, start = {}, 1
    try:
        for cells in reader:
            if reader.line_num > start and not strict:
                # Leniency allows padding after a quote, but would let a stray quote swallow the runs below it.
                return _rows(file, lines, delimiter, strict=True)
            if any(row := tuple(map(str.strip, cells))):
                rows[start] = row
            start = reader.line_num + 1
    except csv.Error as error:
        raise file.error(f"cannot split the cells ({error}). Check the quotes.", f"line {start}") from error
    return rows
