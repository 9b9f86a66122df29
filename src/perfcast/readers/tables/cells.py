"""What the text of a cell means, and which decimal mark it proves."""

import math
import re
from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perfcast.runs.quantities import bytes_per, is_unit, parse_duration, parse_number, split_quantity

Row = tuple[str, ...]
Cells = NDArray[np.object_]  # the texts of a column

_FAILURE = re.compile(
    r"|[-–\u2014?.]+|[+-]?(nan|nat|inf|infinity)|n\.?/?a\.?|<na>|null|nil|missing|dnf|skipped|not run|#[a-z/0]+[!?]?"
    r"|(\w+[ _])?(fail|failed|failure|err|error|crash|crashed|killed|oom|segfault|abort|aborted|cancell?ed)\b.*"
    r"|out[ _]of[ _]memory|segmentation fault.*|time[ _-]?limit|timed?[ _-]?out|t/o",
    re.IGNORECASE,
)
_BOUND = re.compile(r"(?:>=?|≥|timed?[ _-]?out(?: after)?[ :(>]*) *(\d[^)]*)\)?", re.IGNORECASE)
_END = r"(?:[eE][+-]?\d+| ?[^\d.,\n]*)$"
AMBIGUOUS_COMMA = re.compile(rf"^[>+-]?[1-9]\d{{0,2}},\d{{3}}{_END}", re.MULTILINE)
_DEVIATION = re.compile(r"\(?(.{1,40}?) *(?:±|\+/?-|\\pm) *([\d.,][^()]{0,40})\)? ?(\D{0,12})")
_ASIDE = re.compile(r"(.{1,40}?) ?\(([^()]{1,40})\)")
_SWAP_MARKS = str.maketrans(",.", ".,")


class Kind(Enum):
    NUMBER = auto()
    SIZE = auto()  # a number with a multiplier, such as 4M
    FAILURE = auto()
    BOUND = auto()  # a run that was stopped after this long
    TEXT = auto()


class Cell(NamedTuple):
    kind: Kind
    value: float = math.nan
    unit: str | None = None  # of the value: "s" for any duration, "B" for any count of bytes


def parse_cell(text: str, decimal: str = ".", clock: str = "mm:ss") -> Cell:
    if _FAILURE.fullmatch(text):
        return Cell(Kind.FAILURE)
    bound = _BOUND.fullmatch(text)
    written = bound[1] if bound else text
    cell = _quantity(written.translate(_SWAP_MARKS) if decimal == "," else written, clock)
    return cell._replace(kind=Kind.BOUND) if bound and cell.kind is not Kind.TEXT else cell


def _quantity(text: str, clock: str) -> Cell:
    number, suffix = split_quantity(text) or (None, "")
    if (value := parse_number(text)) is not None:
        return Cell(Kind.SIZE if suffix else Kind.NUMBER, value, "B" if bytes_per(suffix) else None)
    if (seconds := parse_duration(text, clock)) is not None:
        return Cell(Kind.NUMBER, seconds, "s")
    if number is not None and is_unit(suffix) and math.isfinite(number):
        return Cell(Kind.NUMBER, float(number), suffix)
    if number is not None and suffix in ("x", "X", "×") and math.isfinite(number):
        return Cell(Kind.NUMBER, float(number), "x")
    return Cell(Kind.TEXT)


def split_deviation(text: str) -> tuple[str, str] | None:
    """The two quantities of `100.2 ± 1.2 ms`, each with the unit."""
    if not (match := _DEVIATION.fullmatch(text.replace("(±", "±").replace("(+/-", "±"))):
        return None
    mean, deviation = match[1], f"{match[2].strip()} {match[3]}".strip()
    unit = re.sub(r"^.*[\d.]", "", deviation).strip()
    if mean[-1].isdigit() and unit not in ("", "%"):
        mean = f"{mean} {unit}"
    return (mean, deviation) if _is_quantity(mean) and _is_quantity(deviation) else None


def split_aside(text: str) -> tuple[str, str] | None:
    """The two quantities of `52.1 (1.9x)`."""
    match = _ASIDE.fullmatch(text)
    return (match[1], match[2]) if match and _is_quantity(match[1]) and _is_quantity(match[2]) else None


def is_number(text: str) -> bool:
    """Whether the text is a quantity under either decimal mark, alone or with a second one."""
    return _is_quantity(text) or bool(split_deviation(text) or split_aside(text))


def _is_quantity(text: str) -> bool:
    return any(not math.isnan(parse_cell(text, decimal).value) for decimal in ".,")


def is_failure(text: str) -> bool:
    return bool(_FAILURE.fullmatch(text))


def _proof(mark: str, other: str) -> re.Pattern[str]:
    """Matches the numbers that make sense only with `mark` as the decimal mark."""
    fraction = rf"(?![1-9]\d{{0,2}}[{mark}]\d{{3}}(?![\deE]))[\d:]*[{mark}]\d+"
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{other}\s']\d{{3}})+[{mark}]\d+|(?:[{other}]\d{{3}}){{2,}})"
    return re.compile(rf"^[>+-]?(?:{fraction}|{grouped}){_END}".replace(r"\s", r" \xa0\u202f"), re.MULTILINE)


_PROOFS = {".": _proof(".", ","), ",": _proof(",", ".")}


def proven_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that most of these cells prove, if any does."""
    text = "\n".join(cells)
    points, commas = (len(_PROOFS[mark].findall(text)) for mark in ".,")
    return "," if commas > points else "." if points else None
