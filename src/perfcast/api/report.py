"""`perfcast.write_report` and `perfcast.figures`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from perfcast.api.frames import Data, runs_in
from perfcast.api.handles import Handle, unwrapped
from perfcast.api.machines import Described, for_machine
from perfcast.api.resolve import Modelled, is_fitted, models_of, picked, resolve, settings_among
from perfcast.machines.machine import Machine
from perfcast.model.group import FittedGroup
from perfcast.model.model import FittedModel
from perfcast.report.advice import budget_section
from perfcast.report.chart import format_settings
from perfcast.report.comparison import comparison_page, comparison_panels
from perfcast.report.model_pages import first_views, group_page, model_page, with_budget
from perfcast.report.page import render
from perfcast.report.surrogate import surrogate_page, surrogate_panels
from perfcast.runs.calltree import REGION
from perfcast.runs.grid import Values
from perfcast.runs.regions import is_profile
from perfcast.runs.selection import Names
from perfcast.studies.compare.results import Comparison
from perfcast.studies.surrogate.result import SurrogateResult
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike, atomic_write, check_output
from perfcast.support.notes import announce
from perfcast.support.options import option

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Subject = Modelled | Comparison | Handle[SurrogateResult]


def write_report(
    subject: Subject,
    path: PathLike,
    values: Values | None = None,
    *,
    title: str | None = None,
    axes: Names | None = None,
    plan: Data | None = None,
    model_arguments: Sequence[str] | None = None,
    on: Described | None = None,
    weak: bool | None = None,
) -> None:
    """Write one HTML file that works offline.

    Args:
        subject: A model, a group of models, the result of `compare` or `surrogate`, a model file, or runs.
        path: The file to write.
        values: The point to predict, to draw the curves up to, and to rank regions at, such as {"ranks": 4096}
            or "ranks=4096". By default four times the largest count of processes.
        title: The page's heading. By default the name of the data.
        axes: For a `Surrogate`, the one or two parameters that its surfaces span.
        plan: Runs to add a budget for, as `budget` takes them.
        model_arguments: What names the model in the `perfcast predict` command that the page shows, such as
            ["app.perfcast"]. By default `subject`, if that is a path.
        on: Answer for this machine: a `Machine`, its file, or a name such as "H100 SXM".
        weak: Whether the problem grew with the processes, as for `scaling`. By default the runs' sizes decide.
    """
    given = subject if isinstance(subject, list | tuple) else [subject]
    paths = [os.fspath(item) for item in given if isinstance(item, str | os.PathLike)]
    check_output(path, [*paths, *([plan] if isinstance(plan, str | os.PathLike) else [])])
    planned = None if plan is None else runs_in(plan)
    result, values = _resolved(subject, values, axes, on)
    if isinstance(result, Comparison | SurrogateResult):
        if planned is not None:
            raise PerfcastError(f"{option('plan')} needs a model to predict with, and a study has none. Leave it out.")
        page = comparison_page(result) if isinstance(result, Comparison) else surrogate_page(result, axes)
    else:
        point, arguments = settings_among(values, result.dataset), list(model_arguments or paths)
        if on is not None:  # a command can name only a file or a processor
            arguments = [] if isinstance(on, Machine) else arguments and [*arguments, "--on", os.fspath(on)]
        budget = None if planned is None else budget_section(models_of(result, planned), weak)
        if isinstance(result, FittedGroup):
            by = [] if model_arguments or is_fitted(subject) else ["--by", result.by]
            page = group_page(result, point, arguments and arguments + by, weak)
        else:
            page = model_page(result, point, arguments, weak)
        page = with_budget(page, *budget) if budget else page
    announce(page.notes)
    with atomic_write(path) as file:
        file.write(render(replace(page, title=title or page.title)).encode(errors="backslashreplace"))


def figures(
    subject: Subject,
    values: Values | None = None,
    *,
    axes: Names | None = None,
    on: Described | None = None,
    weak: bool | None = None,
) -> dict[str, "Figure"]:
    """Matplotlib figures by name, for a notebook or a paper. The arguments are those of `write_report`."""
    from perfcast.report.drawing import draw, draw_panels

    result, values = _resolved(subject, values, axes, on)
    if isinstance(result, FittedModel | FittedGroup):
        views = first_views(result, settings_among(values, result.dataset), weak)
        return {chart.name: draw(chart, format_settings(view.held)) for view in views for chart in view.charts}
    by_name = comparison_panels(result) if isinstance(result, Comparison) else surrogate_panels(result, axes)
    return {name: draw_panels(panels) for name, panels in by_name.items()}


def _resolved(
    given: Subject, values: Values | None, axes: Names | None, on: Described | None
) -> tuple[FittedModel | FittedGroup | Comparison | SurrogateResult, Values | None]:
    """Runs are fitted; those of a profile, by region."""
    subject: Any = unwrapped(given)
    if axes is not None and not isinstance(subject, SurrogateResult):
        raise PerfcastError(f"{option('axes')} chooses the surfaces of a surrogate study. Leave it out.")
    if isinstance(subject, Comparison | SurrogateResult):
        if values or on is not None:
            raise PerfcastError(f"Values and {option('on')} ask a model, and a study has none. Leave them out.")
        return subject, None
    if is_fitted(subject):
        model = resolve(subject)
    else:
        runs = runs_in(subject)
        model = resolve(runs, by=REGION if is_profile(runs) else None)
    chosen, values = picked(model, values)
    model = for_machine(resolve(chosen), on)
    for member in model.values() if isinstance(model, FittedGroup) else [model]:
        if not member.params:  # one configuration has no curve to draw
            member.dataset.check_fittable()
    return model, values
