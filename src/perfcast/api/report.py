"""`perfcast.write_report` and `perfcast.figures`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from perfcast.api.fit import fit
from perfcast.api.model import Model, ModelGroup
from perfcast.api.surrogate import Surrogate
from perfcast.model.group import FittedGroup
from perfcast.model.model import FittedModel
from perfcast.readers.batch import Data, files_of, read_runs
from perfcast.report.comparison import comparison_page, comparison_panels
from perfcast.report.curves import ALONG
from perfcast.report.drawing import draw, draw_panels
from perfcast.report.focus import Focus
from perfcast.report.model_pages import group_focus, group_page, group_sections, model_page, model_sections, ranking_at
from perfcast.report.page import Page, render
from perfcast.report.surfaces import OVER
from perfcast.report.surrogate import surrogate_page, surrogate_panels
from perfcast.runs.calltree import REGION
from perfcast.runs.regions import is_profile
from perfcast.runs.selection import Names
from perfcast.storage.file import load
from perfcast.studies.compare.results import Comparison
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike, atomic_write, check_writable, is_saved_model
from perfcast.support.text import listing

Fitted = FittedModel | FittedGroup | Comparison | Surrogate


def write_report(
    subject: Fitted | Data,
    path: PathLike,
    values: Mapping[str, Any] | None = None,
    *,
    title: str | None = None,
    axes: Names | None = None,
) -> None:
    """Write one HTML file that works offline.

    Args:
        subject: A model, a group of models, the result of `compare` or `surrogate`, a model file, or runs.
        path: The file to write.
        values: The point to predict, to draw the curves up to, and to rank regions at, such as {"ranks": 4096}.
            By default four times the largest count of processes.
        title: The page's heading. By default the name of the data.
        axes: For a `Surrogate`, the one or two parameters that its surfaces span.
    """
    check_writable(path)
    inputs = files_of([os.fspath(subject)]) if isinstance(subject, str | os.PathLike) and Path(path).exists() else []
    if any(Path(path).resolve() == Path(name).resolve() for name in inputs):
        raise PerfcastError(f"{path} is an input, and would be overwritten. Choose another name.")
    fitted = _fitted(subject, values)
    page = _page(fitted, values or {}, axes)
    with atomic_write(path) as file:
        file.write(render(replace(page, title=title or page.title)).encode(errors="backslashreplace"))


def figures(
    subject: Fitted | Data, values: Mapping[str, Any] | None = None, *, axes: Names | None = None
) -> dict[str, Figure]:
    """Matplotlib figures by name, for a notebook or a paper. The arguments are those of `write_report`."""
    fitted, values = _fitted(subject, values), values or {}
    if isinstance(fitted, Comparison):
        return {name: draw_panels(panels) for name, panels in comparison_panels(fitted).items()}
    if isinstance(fitted, Surrogate):
        return {name: draw_panels(panels) for name, panels in surrogate_panels(fitted, axes).items()}
    sections, model = [], fitted.whole if isinstance(fitted, FittedGroup) else fitted
    if isinstance(fitted, FittedGroup):
        focus = group_focus(fitted, values)
        sections += group_sections(fitted, focus, ranking_at(fitted, focus))
    sections += model_sections(model, Focus.of(model, values)) if model else []
    views = [section.views[0] for section in sections if section.views]
    return {chart.name: draw(chart, _held(view.settings)) for view in views for chart in view.charts}


def fit_for_report(runs: pd.DataFrame, **options: Any) -> Model | ModelGroup:
    """A profile gets a model for each region, unless the options ask for one model."""
    if is_profile(runs) and not any(options.get(name) for name in ("by", "region", "source")):
        options["by"] = REGION
    fitted: Model | ModelGroup = fit(runs, **options)
    return fitted


def _fitted(subject: Fitted | Data, values: Mapping[str, Any] | None) -> Fitted:
    if values and isinstance(subject, Comparison | Surrogate):
        raise PerfcastError("Values name a point for a model to predict, and a study has none. Leave them out.")
    if isinstance(subject, FittedModel | FittedGroup | Comparison | Surrogate):
        return subject
    if is_saved_model(subject):
        return load(subject)
    return fit_for_report(read_runs(subject))


def _page(fitted: Fitted, values: Mapping[str, Any], axes: Names | None) -> Page:
    if isinstance(fitted, Comparison):
        return comparison_page(fitted)
    if isinstance(fitted, Surrogate):
        return surrogate_page(fitted, axes)
    return group_page(fitted, values) if isinstance(fitted, FittedGroup) else model_page(fitted, values)


def _held(settings: dict[str, str]) -> str:
    return listing(f"{name}={value}" for name, value in settings.items() if name not in (ALONG, OVER))
