"""What a page holds, and its rendering as one file that needs no network. Every string is text, and never markup."""

import base64
import hashlib
import json
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, FunctionLoader, StrictUndefined
from numpy.typing import ArrayLike

from perfcast.report.calculator.form import Calculator
from perfcast.report.chart import Chart, Mark, View, format_settings, in_natural_order
from perfcast.runs.schema import label
from perfcast.runs.selection import is_numeric
from perfcast.support.display_unit import DisplayUnit
from perfcast.support.notes import Note
from perfcast.support.text import Line, format_measure, with_unit
from perfcast.version import __version__

DIGITS = 5  # finer than a screen, and than most timers' noise
# Each may use those before it.
SCRIPTS = ["text", "ticks", "traces", "charts", "figures", "table", "relations", "answer", "recall", "selection"]
SCRIPTS += ["point", "calculator", "sections", "tables", "page"]
# The papers' studies use these, so a page that shows one explains it.
TERMS = {
    "MedAPE": "MedAPE is the median error, in percent of the measured value.",
    "held-out": "Held-out runs were hidden from the fit, and then predicted.",
    "backtest": "A backtest hides the largest runs, and predicts them from the others.",
}


@dataclass(frozen=True)
class Tile:
    """One headline figure."""

    label: str
    value: str
    detail: str


@dataclass(frozen=True)
class PageTable:
    title: str
    rows: pd.DataFrame
    caption: str = ""
    hints: list[str] = field(default_factory=list)  # by row: the full name of its first cell
    flagged: list[bool] = field(default_factory=list)
    at: dict[str, str] = field(default_factory=dict)  # as one of several cases: the settings that it is for
    choices: list[tuple[str, str] | None] = field(default_factory=list)  # by row: the setting that a click chooses
    measures: dict[str, DisplayUnit] = field(default_factory=dict)  # by column, of times and sizes
    digits: list[int] = field(default_factory=list)  # by row
    faint: list[bool] = field(default_factory=list)


@dataclass(frozen=True)
class PageSeries:
    """Runs along a count of processes."""

    name: str
    at: dict[str, str]  # the settings that it is for
    point: dict[str, str]  # its largest run, where choosing it puts the calculator
    sentence: str
    notes: list[str]
    table: PageTable
    chart: Chart


@dataclass(frozen=True)
class Case:
    at: dict[str, str]  # the settings that it is for
    texts: list[str]

    def of(self, member: dict[str, str]) -> "Case":
        """As a case of that model of a group, if any."""
        prefix = f"{format_settings(member)}: " if member else ""
        return Case(member | self.at, [prefix + self.texts[0], *self.texts[1:]])


@dataclass(frozen=True)
class Answer:
    """The page shows the case nearest to the calculator's point."""

    heading: str
    cases: list[Case]


@dataclass(frozen=True)
class Section:
    title: str
    introduction: str = ""
    views: list[View] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    tables: list[PageTable] = field(default_factory=list)
    cases: list[PageTable] = field(default_factory=list)  # of one more table, which follows the calculator


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    lead: str
    tiles: list[Tile]
    answers: list[Line]
    sections: list[Section]
    calculator: Calculator | None = None
    following: list[Answer] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)  # for whoever makes the report
    findings: list[Line] = field(default_factory=list)  # they come after the answers
    series: list[PageSeries] = field(default_factory=list)
    is_aimed: bool = False  # at a point that the user gave, which then comes before the series


def render(page: Page) -> str:
    sections = [s for s in page.sections if s.views or s.lines or s.tables or s.cases]
    views = [[_view(view) for view in section.views] for section in sections]
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    scripts = [plotly, *(_asset(f"{name}.js") for name in SCRIPTS)]
    layout: dict[str, Any] = {"trim_blocks": True, "lstrip_blocks": True}
    environment = Environment(loader=FunctionLoader(_asset), autoescape=True, undefined=StrictUndefined, **layout)
    environment.globals.update(cells=_cells, with_unit=with_unit)
    calculator = _as_json(page.calculator and page.calculator.data)
    return environment.get_template("page.html").render(
        page=page,
        sections=sections,
        views=_as_json(views),
        orders=_as_json([_orders(section) for section in sections]),
        series_charts=_as_json([_chart(series.chart) for series in page.series]),
        calculator=calculator,
        fingerprint=hashlib.sha256(f"{page.title}{page.lead}{calculator}".encode(errors="replace")).hexdigest()[:16],
        terms=_terms(page),
        style=_asset("page.css"),
        scripts=scripts,
        allowed_scripts=" ".join(map(_fingerprint, scripts)),
        version=__version__,
    )


def _terms(page: Page) -> list[str]:
    texts = [page.lead, *(tile.detail for tile in page.tiles), *(text for _, text in page.answers + page.findings)]
    texts += [str(name) for section in page.sections for table in section.tables for name in table.rows]
    return [meaning for term, meaning in TERMS.items() if term.lower() in " ".join(texts).lower()]


def _as_json(data: object) -> str:
    """Escaping "<" keeps a name from closing the script element."""
    return json.dumps(data, separators=(",", ":"), allow_nan=False, default=vars).replace("<", "\\u003c")


def _orders(section: Section) -> list[tuple[str, list[str]]]:
    """The values of each control that holds a setting."""
    values: dict[str, set[str]] = {}
    for name, value in (setting for view in section.views for setting in view.held.items()):
        values.setdefault(name, set()).add(value)
    return [(name, in_natural_order(sorted(own))) for name, own in values.items()]


def _asset(name: str) -> str:
    return (files("perfcast.report") / "assets" / name).read_text("utf-8")


def _fingerprint(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _view(view: View) -> dict[str, Any]:
    return {
        "settings": [*view.drawn.items(), *view.held.items()],
        "drawn": list(view.drawn.values()),
        "note": view.note,
        "charts": list(map(_chart, view.charts)),
    }


def _chart(chart: Chart) -> dict[str, Any]:
    plain = {
        name: getattr(chart, name) for name in ("name", "title", "caption", "solid", "measured_span", "shows_point")
    }
    scales = {name: vars(getattr(chart, name)) | vars(scale) for name, scale in chart.scales().items()}
    return plain | scales | {"marks": [_mark(mark) for mark in chart.marks if np.size(mark.x)]}


def _mark(mark: Mark) -> dict[str, Any]:
    numbers = {name: getattr(mark, name) for name in ("x", "y", "z", "low", "high", "quartiles")}
    numbers = {name: _rounded(values) for name, values in numbers.items() if np.size(values)}
    return {
        "kind": mark.kind,
        "label": mark.label,
        "colour": mark.colour,
        "width": mark.width,
        "name": mark.name,
        **numbers,
    }


def _rounded(values: ArrayLike) -> list[Any]:
    array = np.asarray(values, dtype=float)
    is_finite = np.isfinite(array)
    array = np.where(is_finite, array, 0)
    powers = 10.0 ** (DIGITS - 1 - np.floor(np.log10(np.abs(array) + 1e-290))).clip(0)
    rounded = (array * powers).round() / powers
    return list((rounded if is_finite.all() else np.where(is_finite, rounded, np.array(None))).tolist())


def _cells(table: PageTable) -> list[list[tuple[str, float | None]]]:
    """By row and column: the text, and for a number the value to sort by."""

    def cell(
        value: Any, digits: int, numeric: bool, are_whole: bool, measure: DisplayUnit | None
    ) -> tuple[str, float | None]:
        if pd.isna(value):
            return "", None
        if measure:
            return measure(value, digits), float(value)
        if not numeric:
            return label(value), None
        return f"{value:,.0f}" if are_whole else format_measure(value, digits), float(value)

    cells, digits = [], table.digits or [4] * len(table.rows)
    for name, column in table.rows.infer_objects().items():
        numeric = is_numeric(column) and column.dtype.kind != "b"
        kind = numeric, numeric and not (column.dropna() % 1).any(), table.measures.get(str(name))
        cells.append([cell(value, own, *kind) for value, own in zip(column.tolist(), digits, strict=True)])
    return [list(row) for row in zip(*cells, strict=True)]
