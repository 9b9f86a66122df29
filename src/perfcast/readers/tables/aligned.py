"""Columns set off by spaces. Where a count of the words does not fit, their places on the line decide."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from perfcast.readers.tables.cells import Row, is_number
from perfcast.runs.quantities import is_unit

Span = tuple[int, int]

_UNIT = r"(?:(?:[nuµm]?s|sec|min|h|[kKMGT]i?B(?:/s)?|[MGT]?(?:FLOP|[Ff]lop)/?[sS]|%)(?!\S))"
_AMOUNT = rf"[\d.,]+(?:[eE][+-]?\d+)?(?: ?{_UNIT})?"
CELL = re.compile(
    rf'"[^"]*"|{_AMOUNT} +(?:±|\+/?-) +{_AMOUNT}(?!\S)|\d+(?: x \d+)+(?!\S)|[\d.,]+(?: {_UNIT}| +[x%](?!\S))'
    r"|\S+(?: \[[^\]]*\]| \([^)]*\))?"
)
PHRASE = re.compile(r"\S+(?: \S+)*")
_REMARK = re.compile(r" +\(\w\S*(?: \S+){2,}\)\s*$")  # three words or more are no unit and no statistic
_UNFINISHED = re.compile(r"(?:/|\bper|\bof)$")


def column_spans(runs: Sequence[str], cell: re.Pattern[str]) -> list[Span] | None:
    """Where the columns of these full rows stand. None if they do not line up."""
    rows = [[match.span() for match in cell.finditer(line.expandtabs())] for line in runs]
    spans = [(min(a for a, _ in own), max(b for _, b in own)) for own in zip(*rows, strict=False)]
    return spans if all(left[1] <= right[0] for left, right in pairwise(spans)) else None


def _nearest(span: Span, spans: Sequence[Span]) -> int:
    """The column that overlaps it most, or else is closest."""
    return min(range(len(spans)), key=lambda n: max(span[0], spans[n][0]) - min(span[1], spans[n][1]))


def _placed(matches: Iterable[re.Match[str]], spans: Sequence[Span]) -> Row:
    cells = [""] * len(spans)
    for match in matches:
        place = _nearest(match.span(), spans)
        cells[place] = f"{cells[place]} {match[0]}".strip()
    return tuple(cells)


def placed_run(line: str, cell: re.Pattern[str], spans: Sequence[Span]) -> Row | None:
    """A row with gaps, if each of its cells stands under a column of its own."""
    matches = list(cell.finditer(line.expandtabs()))
    under = all(any(match.start() < end and start < match.end() for start, end in spans) for match in matches)
    row = _placed(matches, spans)
    return row if under and sum(map(bool, row)) == len(matches) else None


def without_remark(line: str) -> str:
    return _REMARK.sub("", line)


def placed_names(line: str, spans: Sequence[Span]) -> Row:
    """A name, or none, for each column. What follows a gap beyond the last name is a remark."""
    line = without_remark(line).expandtabs()
    phrases = list(PHRASE.finditer(line))
    while (
        len(phrases) > 1
        and phrases[-1].start() >= spans[-1][1]
        and _nearest(phrases[-2].span(), spans) == len(spans) - 1
    ):
        line = line[: phrases.pop().start()]
    if len(phrases) == len(spans):
        return tuple(phrase[0] for phrase in phrases)
    by_word = _placed(re.finditer(r"\S+", line), spans)
    return by_word if all(by_word) and len(phrases) > 1 else _placed(phrases, spans)


def two_line_header(upper: str, lower: str, spans: Sequence[Span]) -> Row | None:
    """The names, if they run over both lines."""
    if re.search("[:=]", upper + lower) or len(PHRASE.findall(upper)) < 2 or any(map(is_number, PHRASE.findall(upper))):
        return None
    tops, bottoms = list(placed_names(upper, spans)), placed_names(lower, spans)
    if all(bottoms) and not all(tops):
        if len(set(bottoms)) == len(bottoms):
            return None  # the upper line is a title
        groups = list(PHRASE.finditer(upper.expandtabs()))
        above = [groups[_nearest(span, [group.span() for group in groups])][0] for span in spans]
        tops = [group if bottoms.count(name) > 1 else "" for group, name in zip(above, bottoms, strict=True)]
    elif not all(tops) or tuple(tops) == bottoms or (len(lower.split()) > 2 and len(PHRASE.findall(lower)) < 2):
        return None
    unfinished = [place for place, name in enumerate(tops) if _UNFINISHED.search(name)]
    if len(unfinished) == len(endings := list(filter(None, bottoms))):
        bottoms = tuple(endings.pop(0) if place in unfinished else "" for place in range(len(spans)))
    return tuple(
        f"{top} {f'[{bottom}]' if is_unit(bottom) else bottom.strip('-')}".replace(" / ", " per ").strip()
        for top, bottom in zip(tops, bottoms, strict=True)
    )
