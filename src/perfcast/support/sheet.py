"""A table of text, laid out for a terminal or a notebook."""

import math
import re
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple, Self

if TYPE_CHECKING:
    import pandas as pd

SIGNIFICANT_DIGITS = 4
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    """Control characters spelt out, so that data cannot drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def cell_text(value: Any) -> str:
    """A number has no separators, so that it can be typed into a command."""
    if not isinstance(value, float):
        return "" if value is None else harmless(str(value)).replace("\n", "\\n")
    if math.isnan(value):
        return ""
    return f"{value:.0f}" if 10**SIGNIFICANT_DIGITS <= abs(value) < 1e12 else f"{value:.{SIGNIFICANT_DIGITS}g}"


class TextColumn(NamedTuple):
    heading: str
    cells: list[str]
    is_number: bool = True

    @classmethod
    def of(cls, name: object, values: "pd.Series[Any]") -> Self:
        return cls(cell_text(name), [cell_text(cell) for cell in values.tolist()], values.dtype.kind in "iuf")


@dataclass(frozen=True)
class Sheet:
    columns: list[TextColumn]

    @classmethod
    def of(cls, table: "pd.DataFrame") -> Self:
        return cls([TextColumn.of(name, values) for name, values in table.items()])

    @property
    def rows(self) -> list[tuple[str, ...]]:
        """The headings first."""
        return list(zip(*([column.heading, *column.cells] for column in self.columns), strict=True))

    def __str__(self) -> str:
        """Never wrapped or cut to the terminal's width, since a cut number misleads."""
        forms = [f"{'>' if own.is_number else '<'}{max(map(len, [own.heading, *own.cells]))}" for own in self.columns]
        return "\n".join("  ".join(map(format, row, forms)).rstrip() for row in self.rows)

    @property
    def html(self) -> str:
        rows = (
            "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for place, row in enumerate(self.rows)
            for tag in ["td" if place else "th"]
        )
        return f"<table>{''.join(rows)}</table>"
