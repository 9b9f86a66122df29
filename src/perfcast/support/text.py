"""Numbers and lists as words."""

import math
import re
import textwrap
from collections.abc import Container, Iterable, Mapping
from html import escape
from typing import Any

Line = tuple[str, str]  # of a summary: a heading, and its text

LONGEST_LISTING = 30  # more names than this bury the message
_CLOCK = (("d", 86400, "h", 3600), ("h", 3600, "min", 60), ("min", 60, "s", 1))
_FRACTIONS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))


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


def joined(names: Iterable[object]) -> str:
    """Such as `nodes, size and solver`."""
    *others, last = [str(name) for name in names] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def pluralise(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def parameter_column(name: str, taken: Container[str]) -> str:
    """A parameter whose name is taken becomes NAME_parameter."""
    return parameter_column(f"{name}_parameter", taken) if name in taken else name


def with_unit(name: str, unit: str | None) -> str:
    """Unless the name says it, as `ns_per_day` and `ms/it` do."""
    if not unit or name.startswith(f"{unit}/"):
        return name
    spelt, said = (re.sub(r"\W|_|per", "", text.lower()) for text in (unit, name))
    return unit if spelt and spelt == said else f"{name} ({unit})"


def format_measure(value: float, digits: int = 4) -> str:
    """To so many significant digits, without an exponent where a time or a cost may lie."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.15g}" if 1e-4 <= abs(rounded) < 1e12 else f"{rounded:.{digits}g}"


def format_duration(seconds: float, digits: int = 3) -> str:
    """Such as `50 d 3 h`, `4 min 12 s` and `12.3 ms`."""
    rounded = float(f"{seconds:.{digits}g}")
    if not 60 <= rounded < math.inf:
        unit, size = next((own for own in _FRACTIONS if abs(rounded) >= own[1]), _FRACTIONS[-1 if rounded else 0])
        return f"{format_measure(seconds / size, digits)} {unit}"
    unit, size, smaller, part = next((own for own in _CLOCK if seconds >= own[1]), _CLOCK[-1])
    if (decimals := digits - len(str(int(seconds / size)))) <= 0:
        count = float(f"{seconds / size:.{digits}g}")
        is_full = unit != "d" and count * size in (3600, 86400)
        return format_duration(count * size) if is_full else f"{format_measure(count, digits)} {unit}"
    step = part * (5 if decimals == 1 and unit != "d" else 1)  # about a tenth of an hour or a minute
    if (whole := round(seconds / step) * step) in (3600, 86400) and whole != size:
        return format_duration(whole)
    return f"{whole // size} {unit}" + (f" {whole % size // part} {smaller}" if whole % size else "")


def format_factor(factor: float) -> str:
    """Such as `2,000 times`. One near 1 keeps the digit that tells it from 1."""
    return f"{format_measure(factor, 2 if abs(factor - 1) >= 0.5 else 3)} times"


def digits_within(value: float, low: float, high: float) -> int:
    """How many digits an interval supports: 2 if it reaches 15% or further, 3 down to 1.5%, and otherwise 4."""
    reach = abs(high - low) / 2
    return 4 if reach < 0.015 * abs(value) else 3 if reach < 0.15 * abs(value) else 2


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
