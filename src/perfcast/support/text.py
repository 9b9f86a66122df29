"""Numbers and lists as words."""

import textwrap
from collections.abc import Container, Iterable, Mapping
from html import escape
from typing import Any

Line = tuple[str, str]  # of a summary: a heading, and its text

LONGEST_LISTING = 30  # more names than this bury the message


def assignments(values: Mapping[Any, Any], separator: str = ", ") -> str:
    """Such as `nodes=4, solver=cg`."""
    return separator.join(
        f"{name}={value:g}"
        if isinstance(value, float) and abs(value) < 1e6
        else f"{name}={str(value).removesuffix('.0')}"
        for name, value in values.items()
    )


def listing(names: Iterable[object], shown: int = LONGEST_LISTING) -> str:
    words = [str(name) for name in names]
    more = len(words) - shown
    return ", ".join(words[:shown]) + (f" and {more} more" if more > 0 else "")


def pluralise(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def parameter_column(name: str, taken: Container[str]) -> str:
    """A parameter whose name is taken becomes NAME_parameter."""
    return parameter_column(f"{name}_parameter", taken) if name in taken else name


def format_measure(value: float) -> str:
    """Four digits, without an exponent where a run time may lie."""
    return f"{value:,.0f}" if 9999.5 <= abs(value) < 1e12 else f"{value:.4g}"


def format_bytes(size: float) -> str:
    """Such as `1.9 GiB`."""
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if size < 999.5 or unit == "TiB":
            break
        size /= 1024
    return f"{size:.2g} {unit}" if size < 9.95 else f"{size:,.0f} {unit}"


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


def as_html(lines: list[Line], more: str = "") -> str:
    """For a notebook's output cell. Jupyter typesets what stands between dollar signs, except within these classes."""
    cell = 'style="text-align: left; vertical-align: top; white-space: pre-wrap"'
    rows = (f"<tr><th {cell}>{escape(heading)}</th><td {cell}>{escape(text)}</td></tr>" for heading, text in lines)
    return f'<div class="tex2jax_ignore mathjax_ignore"><table>{"".join(rows)}</table>{more}</div>'
