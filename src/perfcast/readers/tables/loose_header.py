"""Headers that are not written like the runs: in comments, over two lines, with spaces in names, or with a remark."""

import re
from itertools import islice

from perfcast.readers.tables import aligned
from perfcast.readers.tables.arrangements import ascend
from perfcast.readers.tables.cells import Row, is_number
from perfcast.readers.tables.grid import (
    SAMPLED_ROWS,
    Grid,
    commonest,
)
from perfcast.readers.tables.header import holds_units, is_numbered_header
from perfcast.readers.tables.splitting import SPACES, WIDE_GAPS, split_line, split_rows
from perfcast.runs.quantities import is_unit

_LEAD_IN = re.compile(r"^\s*(?:columns?|fields|format|header)\s*[:=]", re.IGNORECASE)
_COLUMN_NUMBER = re.compile(
    r"(?<!\S)(?:col(?:umn)?\.? *)?(?:\[\d\d?\]|\(\d\d?\)|\$?\d\d? ?[:=)]|\d\d?\.(?!\d)) *", re.IGNORECASE
)
_FILLER = re.compile(r"[|:=]|\S*[^\d\s]:")


def fit_to_runs(grid: Grid, lines: list[str], comments: dict[int, str], delimiter: str) -> None:
    """Split the header, and rows with gaps, so that they have the columns of the runs."""
    sample = dict(islice(grid.rows.items(), SAMPLED_ROWS))
    runs = {line: row for line, row in sample.items() if sum(map(is_number, row)) > (not is_number(row[0]))}
    runs = runs or {line: row for line, row in sample.items() if any(map(is_number, row))}
    if not runs:
        return
    width, widest = commonest(map(len, runs.values())), max(map(len, runs.values()))
    headed = [row for row in (*sample.values(), *grid.comments.values()) if not _has_values(row)]
    if any(len(row) == widest for row in headed) and not any(len(row) == width for row in headed):
        width = widest
    full = [line for line, row in runs.items() if len(row) == width]
    spans = None
    units: dict[int, str] = {}
    if cell := {SPACES: aligned.CELL, WIDE_GAPS: aligned.PHRASE}.get(delimiter):
        if not any(len(row) == width for line, row in sample.items() if line < full[0]):
            width, units = _drop_fillers(grid, lines, [runs[line] for line in full], delimiter)
        if spans := aligned.column_spans([lines[line - 1] for line in full], cell):
            for line in [line for line, row in grid.rows.items() if len(row) < width and is_number(row[-1])]:
                if line > full[0] or is_number(grid.rows[line][0]):
                    grid.rows[line] = aligned.placed_run(lines[line - 1], cell, spans) or grid.rows[line]
    top = next(line for line, row in grid.rows.items() if line == full[0] or (line in runs and len(row) == width))
    if not is_numbered_header(grid.rows[top], [runs[line] for line in full]):
        above = {line: comments.get(line, lines[line - 1]) for line in range(max(top - SAMPLED_ROWS, 1), top)}
        _fit_header(grid, {line: text for line, text in above.items() if text.strip()}, width, spans, units)


def _drop_fillers(grid: Grid, lines: list[str], runs: list[Row], delimiter: str) -> tuple[int, dict[int, str]]:
    """Blank the bars and prompts, such as `GB/s:`, that every run has. Gives the new width, and units by column."""
    firsts = [
        column[0] if len(set(column)) == 1 and _FILLER.fullmatch(column[0]) else ""
        for column in zip(*runs, strict=True)
    ]
    if not any(firsts) or len(runs) < 2:
        return len(firsts), {}
    filler = re.compile(rf"(?<!\S)(?:{'|'.join(map(re.escape, filter(None, firsts)))})(?!\S)")
    lines[:] = (filler.sub(lambda match: " " * len(match[0]), line) for line in lines)
    grid.rows = split_rows(grid.file, lines, delimiter)
    units, unit = [], ""
    for text in firsts:
        if text:
            unit = text[:-1] if is_unit(text[:-1]) else ""
        else:
            units.append(unit)
    return len(units), {place: unit for place, unit in enumerate(units) if unit}


def _fit_header(
    grid: Grid, above: dict[int, str], width: int, spans: list[aligned.Span] | None, units: dict[int, str]
) -> None:
    """Of the lines above the runs, the nearest that can be split into a name for each column is the header."""
    line, names, used = 0, None, []
    plain = [n for n in above if n in grid.rows]
    is_settled = any(len(grid.rows[n]) == width for n in plain)
    if (is_settled and grid.delimiter not in (SPACES, WIDE_GAPS)) or not above:
        return
    last = max(above)
    if (
        spans
        and last - 1 in above
        and (last in grid.rows) == (last - 1 in grid.rows)
        and not grid.file.options.header_row
    ):
        line, names, used = last - 1, aligned.two_line_header(above[last - 1], above[last], spans), [last]
    listed = [n for n in above if n in grid.comments and _COLUMN_NUMBER.match(above[n].strip())]
    if not names and len(listed) == width > 1:  # a comment for each column
        line, names, used = listed[0], tuple(_COLUMN_NUMBER.sub("", above[n].strip(), 1) for n in listed), listed[1:]
    if not names:
        nearest = [n for n in reversed(above) if not is_settled or len(grid.rows.get(n, ())) == width]
        nearest = [n for n in nearest if grid.file.options.header_row in (None, n)]
        found = ((n, own) for n in nearest if (own := _names(above[n], width, spans)))
        (line, names), used = next(found, (0, None)), []
    if not names or holds_units(names):
        return
    (grid.rows if line in grid.rows else grid.comments)[line] = tuple(
        f"{name} [{units[place]}]" if place in units else name for place, name in enumerate(names)
    )
    grid.header_line = line
    for other in used:
        (grid.rows if other in grid.rows else grid.comments).pop(other)
    if used:
        grid.file.notes.append(f"Joined lines {line} to {used[-1]} as the header.")


def _names(text: str, width: int, spans: list[aligned.Span] | None) -> Row | None:
    """The line as `width` names, less a title before them and a remark after them."""
    bare = _LEAD_IN.sub("", aligned.without_remark(text)).strip()
    splits = [tuple(name.strip(" ,;") for name in _COLUMN_NUMBER.split(bare)[1:])] if _COLUMN_NUMBER.match(bare) else []
    placed = aligned.placed_names(text, spans) if spans and "  " in bare.expandtabs() else ()
    by_marks = [split_line(bare, mark) for mark in ("\t", ";", "|", WIDE_GAPS)]
    by_commas, by_spaces = split_line(bare, ","), split_line(bare, SPACES)
    splits += [*by_marks, *([placed, by_commas, by_spaces] if "," in bare else [by_spaces, placed])]
    splits.append(tuple(map(str.strip, bare.split("#"))))  # each name behind a mark of its own
    if title_ends := re.match(r"[^,:]* [^,:]*,|[^:]*: ", bare):
        splits += [split_line(bare[title_ends.end() :], mark) for mark in (",", WIDE_GAPS, SPACES)]
    fitting = (names for split in splits if len(names := tuple(n.strip(',"') for n in split if n)) == width)
    return next((names for names in fitting if not _has_values(names)), None)


def _has_values(row: Row) -> bool:
    """Whether it has numbers, other than those of a header such as "size 1 2 4"."""
    return any(map(is_number, row)) and (is_number(row[0]) or not ascend(row[1:]))
