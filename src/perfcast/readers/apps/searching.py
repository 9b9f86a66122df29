"""Searching a long log for a description's patterns."""

import re
from collections.abc import Iterator
from functools import lru_cache

_ESCAPE_OR_CLASS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.DOTALL)
_INNERMOST_GROUP = re.compile(r"\([^()]*\)")


def matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """As `finditer`, which tries ^ at every character. Going from line to line is several times quicker."""
    if (next_line := _line_finder(pattern)) is None:
        yield from pattern.finditer(text)
        return
    match, start = pattern.match(text), 0
    while True:
        if match:
            yield match
            start = max(match.start(), match.end() - 1)
        if not (line := next_line.search(text, start)):
            return
        match = pattern.match(text, line.end())


def occurs(pattern: re.Pattern[str], text: str) -> bool:
    return any(matches(pattern, text))


def whole_matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """Without a match whose value ends the text, since that may be cut off."""
    for match in matches(pattern, text):
        if match.end() < len(text) or all(match.end(group + 1) < len(text) for group in range(pattern.groups)):
            yield match


@lru_cache(maxsize=1024)
def _line_finder(pattern: re.Pattern[str]) -> re.Pattern[str] | None:
    """What finds the line break before each match, if every alternative starts with ^."""
    outer, groups = _ESCAPE_OR_CLASS.sub("x", pattern.pattern), 1
    while groups:
        outer, groups = _INNERMOST_GROUP.subn("x", outer)
    if not all(alternative.startswith("^") for alternative in outer.split("|")):
        return None
    return re.compile(rf"\n(?={pattern.pattern})", pattern.flags)
