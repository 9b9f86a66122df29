"""What a page holds. Every string here is text, and never markup."""

from dataclasses import dataclass, field

import pandas as pd

from perfcast.report.chart import View
from perfcast.support.text import Line


@dataclass(frozen=True)
class Tile:
    """One headline figure."""

    label: str
    value: str
    detail: str


@dataclass(frozen=True)
class Table:
    title: str
    rows: pd.DataFrame
    caption: str = ""
    hints: list[str] = field(default_factory=list)  # by row: the full name of its first cell
    flagged: list[bool] = field(default_factory=list)


@dataclass(frozen=True)
class Section:
    title: str
    introduction: str = ""
    views: list[View] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    lead: str
    tiles: list[Tile]
    answers: list[Line]
    sections: list[Section]
