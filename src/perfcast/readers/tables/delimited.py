"""Text tables: CSV, TSV, semicolons, pipes (Markdown too) and columns set off by spaces."""

import re
from itertools import islice

from perfcast.readers.input_file import InputFile, check_table_size
from perfcast.readers.tables import key_values, markdown
from perfcast.readers.tables.body import grid_table
from perfcast.readers.tables.cells import is_number
from perfcast.readers.tables.grid import (
    SAMPLED_ROWS,
    Grid,
    commonest,
)
from perfcast.readers.tables.loose_header import fit_to_runs
from perfcast.readers.tables.splitting import SPACES, WIDE_GAPS, split_line, split_rows
from perfcast.runs.table import Runs
from perfcast.support.errors import PerfcastError
from perfcast.support.options import option

LONGEST_LINE = 1_000_000  # characters; every delimiter is tried on it

_CANDIDATES = ("\t", ";", "|", ",", SPACES, WIDE_GAPS)  # the earlier wins a tie
_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": SPACES, "whitespace": SPACES}
_EXCEL_HINT = re.compile(r"sep=(.)\n")
_COMMENT = re.compile(r"\s*(?:#+(?!N/A|NAME\?|[A-Z][A-Z/0]+!)|// |% (?=\w+\s))")  # but for a spreadsheet's errors
_COMMA_IN_HEADER = re.compile(r"^[^\d(\[]+,[^\W\d]\D*$")
_TWO_NUMBERS = re.compile(r"(?<!\S)[\d.]+ +[\d.]+(?!\S)|\d[,;|] *\S+[,;|]")
_END_COMMENT = re.compile(r"(?<=\d)\s+# [^,;\t|\"]*$")
_RULE = re.compile(r"[\s|+:]*[-=─]{2}[-=─\s|+:]*|\s*(?:\|[\s:]*-[\s:]*)+\|\s*|```\w*")
_DASHES = re.compile(r"[,;\t]*-+(?:[,;\t]+-+)+[,;\t]*")  # as a row of units has, where there are none
_BOX = str.maketrans("│┃║━═┌┐└┘├┤┬┴┼┏┓┡┩┳╇╭╮╰╯", "|||──" + "+" * 19)


def recognises(file: InputFile) -> bool:
    """Any file that no other format claims is tried as a text table."""
    return True


def read(file: InputFile) -> Runs:
    check_table_size(file, file.text.count("\n"), 1)
    lines = file.text.split("\n")
    if len(longest := max(lines, key=len)) > LONGEST_LINE:
        problem = f"it has {len(longest):,} characters; the limit is {LONGEST_LINE:,}. Give a line to each run."
        raise file.error(problem, f"line {lines.index(longest) + 1}")
    ends_abruptly = bool(lines[-1].strip())
    if hint := _EXCEL_HINT.match(file.text):
        lines[0] = ""
    options = file.options
    chosen = options.delimiter or (hint and hint[1])
    header_line = None if chosen not in (None, "|") or "|" not in file.text else markdown.isolate_table(file, lines)
    if "│" in file.sample:
        lines = [line.translate(_BOX) for line in lines]
    comments = _take_comments(file, lines)
    if not (chosen or options.header_row or options.column_names) and key_values.holds_pairs(lines):
        file.note_skipped("comments", list(comments))
        return key_values.read(file, lines)
    delimiter = _checked(chosen) if chosen else "|" if header_line else _sniff(lines[(options.header_row or 1) - 1 :])
    check_table_size(file, len(lines) - lines.count(""), len(split_line(lines[len(lines) // 2], delimiter)))
    grid = Grid(
        file,
        split_rows(file, lines, delimiter),
        delimiter=delimiter,
        ends_abruptly=ends_abruptly,
        header_line=header_line,
    )
    # People often set off the names in a comment with spaces, whatever the data uses.
    grid.comments = {n: split_line(text, delimiter if delimiter in text else SPACES) for n, text in comments.items()}
    if not header_line:
        fit_to_runs(grid, lines, comments, delimiter)
    return grid_table(grid)


def _checked(delimiter: str) -> str:
    delimiter = _NAMED_DELIMITERS.get(delimiter, delimiter)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise PerfcastError(f"{option('delimiter')} must be one character, 'tab' or 'space', not {delimiter!r}.")
    return delimiter


def _take_comments(file: InputFile, lines: list[str]) -> dict[int, str]:
    """Blank the comments and the ruled lines, so that the others keep their numbers. Comments keep their indent."""
    comments, annotated = {}, []
    for index, line in enumerate(lines):
        if mark := _COMMENT.match(line):
            comments[index + 1], lines[index] = " " * mark.end() + line[mark.end() :], ""
        elif _RULE.fullmatch(line) or _DASHES.fullmatch(line):
            lines[index] = ""
        elif "#" in line and (remark := _END_COMMENT.search(line)):
            lines[index] = line[: remark.start()]
            annotated.append(index + 1)
    file.note_skipped("comments that follow a run", annotated)
    return comments


def _is_tab_separated(lines: list[str]) -> bool:
    """Whether each line has as many tabs, and no cell between them holds numbers side by side."""
    rows = [line.split("\t") for line in lines]
    is_even = len(rows) > 1 and len(set(map(len, rows))) == 1 and all(row[0] and any(row[1:]) for row in rows)
    return is_even and not any(_TWO_NUMBERS.search(cell) for row in rows for cell in row)


def _sniff(lines: list[str]) -> str:
    """The delimiter that gives the most even rows, and the most numbers."""
    sample = list(islice(filter(str.strip, lines), SAMPLED_ROWS))

    def score(delimiter: str) -> float:
        rows = [row for line in sample if len(row := split_line(line, delimiter)) > 1]
        if len(rows) < len(sample) / 4 or not rows:
            return 0
        width = commonest(map(len, rows))
        even = [row for row in rows if len(row) == width]
        cells = [cell for row in even for cell in row if cell]
        return len(even) / len(sample) + sum(map(is_number, cells)) / max(len(cells), 1)

    if _is_tab_separated(sample):  # spaces would find more numbers in cells such as `2 GB` and `41m 5s`
        return "\t"
    best = max(_CANDIDATES, key=score)
    # Spaces also split `1 x 2,52.1` evenly, into what passes for a decimal comma. A header has no such comma.
    commas = {line.count(",") for line in sample}
    if best in (SPACES, WIDE_GAPS) and len(commas) == 1 and _COMMA_IN_HEADER.search("".join(sample[:1])):
        return ","
    return best
