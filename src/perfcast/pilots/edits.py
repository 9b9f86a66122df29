"""Changing pieces of a script, and nothing else."""

from collections.abc import Iterable
from typing import NamedTuple

from perfcast.readers.schedulers.directives.meaning import Span


class Edit(NamedTuple):
    span: Span
    text: str


def edited(text: str, edits: Iterable[Edit]) -> str:
    """An edit within what another replaces has no effect."""
    pieces, at = [], 0
    for (start, end), new in sorted(dict.fromkeys(edits), key=lambda edit: (edit.span[0], -edit.span[1])):
        if start >= at:
            pieces += [text[at:start], new]
            at = end
    return "".join([*pieces, text[at:]])
