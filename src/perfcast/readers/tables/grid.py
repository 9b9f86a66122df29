"""Rows of cells, as a text file or a worksheet holds them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from perfcast.readers.input_file import InputFile
from perfcast.readers.tables.cells import Row, is_failure, is_number
from perfcast.support.errors import PerfcastError
from perfcast.support.options import option

Rows = dict[int, Row]  # by line number, in order, without the blank ones

SAMPLED_ROWS = 200  # enough to see past any title block
_PLAUSIBLE_NAME = re.compile(r"[Ee]rr|[Tt]ime[ _]?(?:out|limit)|^na$")


@dataclass
class Grid:
    file: InputFile
    rows: Rows
    comments: Rows = field(default_factory=dict)  # split like rows, since one of them may be the header
    line_word: str = "line"
    delimiter: str | None = None
    ends_abruptly: bool = False  # the last line has no line break
    header_line: int | None = None  # where the format settles it
    skipped: Rows = field(default_factory=dict)

    def error(self, problem: str, line: int) -> PerfcastError:
        return self.file.error(problem, f"{self.line_word} {line}")

    def skip(self, what: str, lines: Iterable[int]) -> None:
        skipped = sorted(lines)
        self.file.note_skipped(what, skipped, self.line_word)
        for line in skipped:
            self.skipped[line] = self.rows.pop(line, ()) or self.comments.get(line, ())


def log_remedy() -> str:
    return f"If this is a log and no table, read it with {option('regex')}."


def commonest(counts: Iterable[int]) -> int:
    """The commonest count, and the largest of those that tie."""
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count))


def count_filled(row: Row) -> int:
    return sum(map(bool, row))


def has_number(row: Row) -> bool:
    return any(map(is_number, row))


def has_failure(row: Row) -> bool:
    return any(cell and is_failure(cell) and not _PLAUSIBLE_NAME.search(cell) for cell in row)
