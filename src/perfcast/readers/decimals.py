"""Whether a point or a comma is the decimal mark. Only 1,234 and 1.234 can mean either."""

import re
from collections.abc import Iterable

_END = r"(?:[eE][+-]?\d+| ?[^\d.,\n]*)$"
AMBIGUOUS_COMMA = re.compile(rf"^[>+-]?[1-9]\d{{0,2}},\d{{3}}{_END}", re.MULTILINE)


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
