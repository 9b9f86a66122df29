"""Numbers and lists as words."""

import textwrap
from collections.abc import Iterable

Line = tuple[str, str]  # of a summary: a heading, and its text

LONGEST_LISTING = 30  # more names than this bury the message


def listing(names: Iterable[object]) -> str:
    words = [str(name) for name in names]
    more = len(words) - LONGEST_LISTING
    return ", ".join(words[:LONGEST_LISTING]) + (f" and {more} more" if more > 0 else "")


def pluralise(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def format_percent(share: float) -> str:
    return f"{100 * share:,.0f}%" if abs(share) >= 0.095 else f"{100 * share:.1f}%"


def under(heading: str, texts: Iterable[str]) -> list[Line]:
    """Lines that share one heading."""
    return [("" if place else heading, text) for place, text in enumerate(texts)]


def as_text(lines: list[Line], width: int = 110) -> str:
    indent = max(len(heading) for heading, _ in lines) + 2
    return "\n".join(
        textwrap.fill(
            text, max(width, indent + 20), initial_indent=heading.ljust(indent), subsequent_indent=" " * (indent + 2)
        )
        for heading, text in lines
    )
