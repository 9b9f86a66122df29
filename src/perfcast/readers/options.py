"""What the user can say about a file where its content is ambiguous."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.options import option

CLOCKS = ("mm:ss", "hh:mm")
REDUCTIONS = ("max", "mean", "min", "sum")


@dataclass(frozen=True)
class ReadOptions:
    input_format: str | None = None
    regex: Sequence[str] | str | None = None
    path_pattern: str | None = None
    exclusive: bool = False
    reduce: str = "max"
    skip_bad: bool = False
    delimiter: str | None = None
    decimal: str | None = None
    header_row: int | None = None  # counted from 1, as editors and spreadsheets do
    columns: Sequence[str] | str | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    clock: str | None = None

    def __post_init__(self) -> None:
        if self.reduce not in REDUCTIONS:
            raise unknown(option("reduce"), self.reduce, REDUCTIONS)
        if self.patterns and self.input_format:
            raise PerfcastError(
                f"{option('regex')} and {option('input_format')} each decide how to read a file. Keep one of them."
            )
        if self.decimal not in (None, ".", ","):
            raise PerfcastError(f"{option('decimal')} must be '.' or ',', not {self.decimal!r}.")
        if self.clock not in (None, *CLOCKS):
            raise unknown(option("clock"), self.clock, CLOCKS)
        if self.header_row is not None and self.header_row < 1:
            raise PerfcastError(f"{option('header_row')} counts from 1, so it cannot be {self.header_row}.")
        try:
            b"text".decode(self.encoding or "utf-8", errors="replace")
        except (LookupError, ValueError):
            given = f"{option('encoding')} {self.encoding!r}"
            raise PerfcastError(f"Unknown {given}. Try utf-8, utf-16 or cp1252.") from None

    @cached_property
    def patterns(self) -> list[re.Pattern[str]]:
        return [_compile(text) for text in ([self.regex] if isinstance(self.regex, str) else self.regex or [])]

    @property
    def describes_a_table(self) -> bool:
        return bool(self.delimiter or self.header_row or self.columns)

    @property
    def column_names(self) -> list[str]:
        return self.columns.split(",") if isinstance(self.columns, str) else list(self.columns or [])


def compile_pattern(text: str, given: str) -> re.Pattern[str]:
    """A user's regular expression, which messages call `given`."""
    try:
        return re.compile(re.sub(r"\(\?<(?=[A-Za-z_])", "(?P<", text), re.MULTILINE)
    except (re.error, ValueError, RecursionError, OverflowError) as error:
        raise PerfcastError(f"{given} is not a regular expression: {error}. Correct it.") from error


def _compile(text: str) -> re.Pattern[str]:
    given = f"{option('regex')} {text!r}"
    pattern = compile_pattern(text, given)
    if not pattern.groupindex:
        raise PerfcastError(rf"{given} names no column. Name each value, as in 'took (?P<time>\S+)'.")
    return pattern
