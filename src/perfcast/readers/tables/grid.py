"""Finding the header and the runs among rows of cells, as a text file or a worksheet holds them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice, zip_longest

import numpy as np
import pandas as pd

from perfcast.readers.input_file import InputFile, check_table_size
from perfcast.readers.tables.cells import is_failure, is_number
from perfcast.readers.tables.typed import is_row_index, typed_table
from perfcast.runs.quantities import is_unit, split_header
from perfcast.support.errors import PerfcastError
from perfcast.support.options import option

Row = tuple[str, ...]
Rows = dict[int, Row]  # by line number, in order, without the blank ones

SAMPLED_ROWS = 200  # enough to see past any title block
_PLAUSIBLE_NAME = re.compile(r"[Ee]rr|[Tt]ime[ _]?(?:out|limit)|^na$")
_SUMMARY = re.compile(r"((?:grand |sub)?totals?|sum|mean|average|avg|median|min|max|std|stdev|count):?", re.IGNORECASE)


@dataclass
class Grid:
    file: InputFile
    rows: Rows
    comments: Rows = field(default_factory=dict)  # split like rows, since one of them may be the header
    line_word: str = "line"
    delimiter: str | None = None
    ends_abruptly: bool = False  # the last line has no line break

    def error(self, problem: str, line: int) -> PerfcastError:
        return self.file.error(problem, f"{self.line_word} {line}")

    def skip(self, what: str, lines: Iterable[int]) -> None:
        skipped = sorted(lines)
        self.file.note_skipped(what, skipped, self.line_word)
        for line in skipped:
            self.rows.pop(line, None)


def grid_table(grid: Grid) -> pd.DataFrame:
    if not grid.rows:
        raise grid.file.error("found no runs. Give a table with a header and a row per run.")
    header = _take_header(grid)
    check_table_size(grid.file, len(grid.rows), len(header))
    _skip_footer(grid, header)
    if not grid.rows:
        remedy = f"Add a row per run; if it is a run, pass {option('columns')}."
        raise grid.file.error(f"found a header but no runs. {remedy}")
    header = _pad_rows(grid, header)
    lines = list(grid.rows)
    return typed_table(
        grid.file,
        header,
        list(np.array(list(grid.rows.values()), dtype=object).T),
        lambda row: f"{grid.line_word} {lines[row]}",
        usual_decimal="." if grid.delimiter in (",", None) else None,
    )


def _take_header(grid: Grid) -> Row:
    """The names of the columns. Removes the header from the rows, and all that stands above it."""
    options = grid.file.options
    line = options.header_row or _find_header(grid)
    if options.column_names and not options.header_row and not _is_certain_header(grid, line):
        grid.skip("comments", grid.comments)
        return tuple(options.column_names)
    if line is None:
        remedy = f"Name the columns with {option('columns')}, or give the header's place with {option('header_row')}."
        raise grid.error(f"found data but no header. {remedy}", next(iter(grid.rows)))
    header = grid.rows.pop(line, None) or grid.comments.pop(line, None)
    if header is None:
        raise grid.error(f"{option('header_row')} points at nothing. Count from 1, blank lines included.", line)
    grid.skip("comments", grid.comments)
    grid.skip("what stands above the header", [above for above in grid.rows if above < line])
    grid.skip("repeats of the header", _header_repeats(grid, header))
    if options.column_names:
        grid.file.notes.append(
            f"Replaced the header in {grid.line_word} {line} with the names from {option('columns')}."
        )
        header = tuple(options.column_names)
    first = next(iter(grid.rows), 0)
    if _holds_units(grid.rows.get(first, ())):
        grid.file.notes.append(f"Read {grid.line_word} {first} as the units of the columns.")
        return _with_units(grid, header, first)
    return header


def _with_units(grid: Grid, header: Row, line: int) -> Row:
    named = []
    for text, cell in zip_longest(header, grid.rows.pop(line), fillvalue=""):
        (name, own), unit = split_header(text), cell.strip("[]()-")
        if own and unit and own != unit:
            raise grid.error(f"the unit of {name} is {unit} here but {own} in the header. Keep one of them.", line)
        named.append(f"{name} [{unit}]" if name and unit else text)
    return tuple(named)


def _is_certain_header(grid: Grid, line: int | None) -> bool:
    row = grid.rows.get(line or 0, ())
    return bool(row) and all(row) and not _has_number(row) and not _has_failure(row)


def _find_header(grid: Grid) -> int | None:
    sample = dict(islice(grid.rows.items(), SAMPLED_ROWS))
    numeric = [line for line, row in sample.items() if _has_number(row)]
    runs = [sample[line] for line in numeric] or list(sample.values())
    width, filled = commonest(map(len, runs)), commonest(map(_filled, runs))
    # Two cells such as "nodes,4" may be a remark above the header, so they do not mark the first run.
    first_run = next(
        (n for n in numeric if _filled(sample[n]) >= filled and (filled > 2 or is_number(sample[n][0]))), None
    )
    following = dict(zip(sample, list(sample.values())[1:], strict=False))

    def score(line: int) -> tuple[bool, int, bool, int]:
        row, numbers_below = sample[line], sum(map(is_number, following.get(line, ())))
        return _filled(row) <= width, _filled(row), not _has_failure(row), numbers_below

    candidates = [
        line
        for line, row in sample.items()
        if (first_run is None or line < first_run) and line not in numeric and not _holds_units(row)
    ]
    best = max(candidates, key=score, default=None)
    if best is not None and _filled(sample[best]) in range(filled, width + 1) and not _has_failure(sample[best]):
        return best
    top = numeric[0] if numeric else next(iter(sample))
    commented = [n for n, row in grid.comments.items() if n < top and len(row) == width and not _has_number(row)]
    if commented:
        return commented[-1]
    if best is None and len(sample) > 1 and _heads_a_numeric_column(sample[top], runs[1:]):
        return top
    return best


def _heads_a_numeric_column(row: Row, below: list[Row]) -> bool:
    """Whether a row with numbers in it, such as "size,1,2,4", has a word above a column of numbers."""
    return bool(below) and any(
        not is_number(cell) and not is_failure(cell) and all(is_number(under) for under in rest)
        for cell, *rest in zip(row, *below, strict=False)
    )


def _header_repeats(grid: Grid, header: Row) -> list[int]:
    """The lines that `cat` leaves when it joins files."""
    names = set(header)
    repeats = [line for line, row in grid.rows.items() if row[0] in names and set(row) == names]
    for line in repeats:
        if grid.rows[line] != header:
            raise grid.error("the header comes again in another order. Pass the parts as separate files.", line)
    return repeats


def _skip_footer(grid: Grid, header: Row) -> None:
    footer = []
    for line in reversed(grid.rows):
        row = grid.rows[line]
        is_prose = len(header) > 1 and not _has_number(row) and not _has_failure(row)
        if not (_is_summary(grid, row) or (is_prose and (len(row) != len(header) or _is_remark(row)))):
            break
        footer.append(line)
    grid.skip("totals and remarks below the runs", footer)
    last = next(reversed(grid.rows), 0)
    if grid.ends_abruptly and not footer and len(grid.rows) > 1 and len(grid.rows[last]) < len(header):
        grid.skip("a last row that is cut off", [last])


def _is_remark(row: Row) -> bool:
    return _filled(row) == 1 and (len(row) > 2 or " " in row[0])


def _is_summary(grid: Grid, row: Row) -> bool:
    """Whether a row such as "Total,,81.5" sums up the runs. A kernel called "sum" is a run like the others."""
    position, label = next((position, cell) for position, cell in enumerate(row) if cell)
    if not _SUMMARY.fullmatch(label):
        return False
    first = next(iter(grid.rows.values()))
    if position < len(first) and is_number(first[position]):
        return True
    recurs = sum(label in other for other in grid.rows.values()) > 1
    return not recurs and (_filled(row) < _filled(first) or "total" in label.lower())


def _pad_rows(grid: Grid, header: Row) -> Row:
    """Give every row as many cells as the header, which is returned."""
    uneven = [line for line, row in grid.rows.items() if len(row) != len(header)]
    # R and pandas print the row numbers with no name above them.
    one_longer = all(len(row) == len(header) + 1 and row[-1] for row in grid.rows.values())
    if one_longer and grid.delimiter != ",":
        firsts = [row[0] for row in grid.rows.values()]
        if firsts[0] in ("0", "1") and is_row_index(firsts) and int(firsts[-1]) <= len(firsts):
            return ("", *header)
    padded = []
    for line in uneven:
        row = grid.rows[line]
        if any(row[len(header) :]) or len(row) < _filled(header) - 1 or (len(row) == 1 and not _has_number(row)):
            raise grid.error(
                f"expected {len(header)} cells, as in the header, but found {len(row)}. "
                f"Correct the line, or check {option('delimiter')} and {option('header_row')}.",
                line,
            )
        if any(header[len(row) :]):
            padded.append(line)
        grid.rows[line] = (row + ("",) * len(header))[: len(header)]
    if padded:
        grid.file.notes.append(
            f"Took the last cell as empty in rows that lack one: {len(padded)}, from {grid.line_word} {padded[0]} on."
        )
    return header


def commonest(counts: Iterable[int]) -> int:
    """The commonest count, and the largest of those that tie."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count))


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _has_number(row: Row) -> bool:
    return any(map(is_number, row))


def _has_failure(row: Row) -> bool:
    return any(cell and is_failure(cell) and not _PLAUSIBLE_NAME.search(cell) for cell in row)


def _holds_units(row: Row) -> bool:
    written = [cell for cell in row if cell not in ("", "-")]
    return bool(written) and all(is_unit(cell) or cell[0] + cell[-1] in ("[]", "()") for cell in written)
