"""Finding the header among rows of cells."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise, zip_longest

from perfcast.readers.tables import arrangements
from perfcast.readers.tables.arrangements import ascend
from perfcast.readers.tables.cells import Row, is_failure, is_number
from perfcast.readers.tables.grid import (
    SAMPLED_ROWS,
    Grid,
    commonest,
    count_filled,
    has_failure,
    has_number,
    log_remedy,
)
from perfcast.runs.quantities import is_unit, parse_number, split_header
from perfcast.support.options import option

_MISTYPED = re.compile(r"[\d.,+-]+\D?[\d.,]*")  # such as 12O or 1.2.3


def take_header(grid: Grid) -> Row:
    """The names of the columns. Removes the header from the rows, and all that stands above it."""
    options = grid.file.options
    line = options.header_row or grid.header_line or _find_header(grid)
    if options.column_names and not options.header_row and not _is_certain_header(grid, line):
        grid.skip("comments", grid.comments)
        return tuple(options.column_names)
    if line is None:
        remedy = f"Name the columns with {option('columns')}, or give the header's place with {option('header_row')}."
        raise grid.error(f"found data but no header. {remedy} {log_remedy()}", next(iter(grid.rows)))
    header = grid.rows.pop(line, None) or grid.comments.pop(line, None)
    if header is None:
        raise grid.error(f"{option('header_row')} points at nothing. Count from 1, blank lines included.", line)
    if not (options.header_row or options.column_names):
        header = _with_second_line(grid, header, line)
    grid.skip("comments", grid.comments)
    grid.skip("what stands above the header", [above for above in grid.rows if above < line])
    grid.skip("repeats of the header", _header_repeats(grid, header))
    if options.column_names:
        grid.file.notes.append(
            f"Replaced the header in {grid.line_word} {line} with the names from {option('columns')}."
        )
        header = tuple(options.column_names)
    first = next(iter(grid.rows), 0)
    if holds_units(grid.rows.get(first, ())):
        grid.file.notes.append(f"Read {grid.line_word} {first} as the units of the columns.")
        return _with_units(grid, header, first)
    return header


def _with_second_line(grid: Grid, header: Row, line: int) -> Row:
    """A spreadsheet's header may have merged cells above its names."""
    first = next((n for n in grid.rows if n > line), 0)
    for other in (line - 1, first):
        row = grid.rows.get(other, ())
        if len(row) != len(header) or holds_units(row) or (other > line and (all(header) or _is_run(row, grid))):
            continue
        if names := arrangements.joined_header(*((row, header) if other < line else (header, row))):
            del grid.rows[other]
            grid.file.notes.append(f"Joined {grid.line_word}s {min(line, other)} and {max(line, other)} as the header.")
            return names
    return header


def _is_run(row: Row, grid: Grid) -> bool:
    return has_failure(row) or (has_number(row) and not is_numbered_header(row, list(islice(grid.rows.values(), 1, 9))))


def is_numbered_header(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row such as "size,1,2,4" names the columns: a word, then rising whole numbers above measurements."""
    start = next((place for place, cell in enumerate(row) if is_number(cell)), 0)
    numbers = [cell for cell in row[start:] if is_number(cell)]
    if not (start and ascend(numbers) and below):
        return False
    runs = [run for run in below if len(run) == len(row) and run != row]
    words = [place for place in range(start) if not row[place].strip("-") or _is_word(row[place])]
    under_word = bool(runs) and any(all(is_number(run[place]) for run in runs) for place in words)
    doubles = len(numbers) > 2 and all(parse_number(b) == 2 * (parse_number(a) or 0) for a, b in pairwise(numbers))
    return (
        under_word
        or (doubles and all(run[start] != row[start] for run in runs))
        or (bool(runs) and all(re.search(r"\d[.,]\d", "|".join(run[start:])) for run in runs))
    )


def _is_word(cell: str) -> bool:
    """Whether it may be a name, and is not the bad cell of a run."""
    return not (is_number(cell) or is_failure(cell) or _MISTYPED.fullmatch(cell))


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
    return bool(row) and all(row) and not has_number(row) and not has_failure(row)


def _find_header(grid: Grid) -> int | None:
    sample = dict(islice(grid.rows.items(), SAMPLED_ROWS))
    numeric = [line for line, row in sample.items() if has_number(row)]
    runs = [sample[line] for line in numeric] or list(sample.values())
    width, filled = commonest(map(len, runs)), commonest(map(count_filled, runs))
    # Two cells such as "nodes,4" may be a remark above the header, so they do not mark the first run.
    first_run = next(
        (n for n in numeric if count_filled(sample[n]) >= filled and (filled > 2 or is_number(sample[n][0]))), None
    )
    following = dict(zip(sample, list(sample.values())[1:], strict=False))

    def score(line: int) -> tuple[bool, int, bool, int]:
        row, numbers_below = sample[line], sum(map(is_number, following.get(line, ())))
        return count_filled(row) <= width, count_filled(row), not has_failure(row), numbers_below

    candidates = [
        line
        for line, row in sample.items()
        if (first_run is None or line < first_run) and line not in numeric and not holds_units(row)
    ]
    best = max(candidates, key=score, default=None)
    if first_run and is_numbered_header(sample[first_run], runs) and is_number(runs[-1][0]):
        return first_run
    if best is not None and count_filled(sample[best]) in range(filled, width + 1) and not has_failure(sample[best]):
        return best
    top = next((line for line in numeric if len(sample[line]) == width), next(iter(sample)))
    below = [row for line, row in sample.items() if line > top and line in numeric]
    if is_numbered_header(sample[top], below):
        return top
    commented = [
        line
        for line, row in grid.comments.items()
        if line < top and len(row) == width and (not has_number(row) or is_numbered_header(row, runs))
    ]
    if commented:
        return commented[-1]
    return top if best is None and _heads_a_numeric_column(sample[top], below) else best


def _heads_a_numeric_column(row: Row, below: list[Row]) -> bool:
    """Whether a row with numbers in it, such as "size,1,2,4", has a word above a column of numbers."""
    return bool(below) and any(
        _is_word(cell) and all(map(is_number, rest)) for cell, *rest in zip(row, *below, strict=False)
    )


def _header_repeats(grid: Grid, header: Row) -> list[int]:
    """The lines that `cat` leaves when it joins files."""
    names = set(header)
    repeats = [line for line, row in grid.rows.items() if row[0] in names and set(row) == names]
    for line in repeats:
        if grid.rows[line] != header:
            raise grid.error("the header comes again in another order. Pass the parts as separate files.", line)
    return repeats


def holds_units(row: Row) -> bool:
    written = [cell for cell in row if cell not in ("", "-")]
    return bool(written) and all(is_unit(cell) or cell[0] + cell[-1] in ("[]", "()") for cell in written)
