"""What the user can say about a file where its content is ambiguous."""

import codecs
from dataclasses import dataclass

from perfcast.support.errors import PerfcastError, unknown

CLOCKS = ("mm:ss", "hh:mm")
REDUCTIONS = ("max", "mean", "min", "sum")


@dataclass(frozen=True)
class Options:
    input_format: str | None = None
    regex: tuple[str, ...] = ()
    path_pattern: str | None = None
    exclusive: bool = False
    reduce: str = "max"
    skip_bad: bool = False
    delimiter: str | None = None
    decimal: str | None = None
    header_row: int | None = None  # counted from 1, as editors and spreadsheets do
    columns: tuple[str, ...] | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    clock: str | None = None

    def check(self) -> None:
        if self.reduce not in REDUCTIONS:
            raise unknown("--reduce", self.reduce, REDUCTIONS)
        if self.regex and self.input_format:
            raise PerfcastError("--regex and --input-format each decide how to read a file. Keep one of them.")
        if self.decimal not in (None, ".", ","):
            raise PerfcastError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.clock not in (None, *CLOCKS):
            raise unknown("--clock", self.clock, CLOCKS)
        if self.header_row is not None and self.header_row < 1:
            raise PerfcastError(f"--header-row counts from 1, so it cannot be {self.header_row}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise PerfcastError(f"Unknown --encoding {self.encoding!r}. Try utf-8, utf-16 or cp1252.") from None
