"""`perfcast report`, and saving the page and figures of any command."""

import shlex
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

import typer

import perfcast
from perfcast.cli.inputs import fit_runs, names_a_model, obtain_model, read_runs, split_arguments
from perfcast.cli.options import Columns, Fitting, Grouping, OnOption, Reading, WeakOption, flag
from perfcast.cli.output import say, working
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.files import IMAGE_FORMATS, check_output, check_writable, save_figure
from perfcast.support.options import option

ReportOption = Annotated[Path | None, flag("FILE", "Write an HTML page of the results.")]

USUAL_OUTPUT = Path("report.html")


@dataclass(frozen=True)
class Drawing:
    figures: Annotated[Path | None, flag("DIR", "Write the figures to this folder.")] = None
    figure_format: Annotated[str, typer.Option(metavar="png|svg|pdf", help="The figures' format.")] = "png"

    def prepare(self) -> None:
        """Fail before any work if the figures could not be saved."""
        if self.figure_format not in IMAGE_FORMATS:
            raise unknown("figure format", self.figure_format, IMAGE_FORMATS)
        if self.figures:
            prepare_folder(self.figures, f"figure.{self.figure_format}")

    def save(
        self,
        subject: Any,
        page: Path | None,
        values: list[str] | None = None,
        on: str | None = None,
        weak: bool | None = None,
        **of_page: Any,
    ) -> None:
        """The page and the figures, whichever were asked for."""
        if page:
            with working("Drawing"):
                perfcast.write_report(subject, page, values, on=on, weak=weak, **of_page)
            say(f"Saved {page}")
        if self.figures:
            for name, figure in perfcast.figures(subject, values, on=on, weak=weak).items():
                save_figure(figure, path := self.figures / f"{name}.{self.figure_format}")
                say(f"Saved {path}")


def prepare_folder(folder: Path, file_name: str) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PerfcastError(f"Cannot make the folder {folder}: {error.strerror}. Choose another place.") from error
    check_writable(folder / file_name)


def report(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="DATA|MODEL [NAME=VALUE...]",
            help="Data or a model file, then the point to aim at, such as ranks=4096; by default 4x the largest run.",
        ),
    ],
    columns: Columns,
    fitting: Fitting,
    grouping: Grouping,
    reading: Reading,
    drawing: Drawing,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The page; without --figures, report.html by default."),
    ] = None,
    title: Annotated[str | None, flag("TEXT", "The page's heading.")] = None,
    plan: Annotated[str | None, flag("FILE", "Add the budget of these planned runs.")] = None,
    weak: WeakOption = None,
    on: OnOption = None,
) -> None:
    """Write one HTML page that works offline, or figures for a paper."""
    data, assignments = split_arguments(arguments)
    output = output or (None if drawing.figures else USUAL_OUTPUT)
    check_output(output, [*data, *(fitting.source or []), *([plan] if plan else [])])
    if plan and not output:
        raise PerfcastError("The budget of --plan is part of the page. Name one with --output.")
    drawing.prepare()
    if names_a_model(data):
        model = obtain_model(data, reading, columns, fitting, grouping)
    else:
        runs = read_runs(data, reading)
        if perfcast.is_profile(runs) and not (grouping.by or columns.region or fitting.source):
            grouping = replace(grouping, by="region")
        model = fit_runs(runs, columns, fitting, grouping)
    named = [*data, *_flags(reading, columns, fitting, replace(grouping, jobs=None))]
    drawing.save(model, output, assignments, on, weak, title=title, plan=plan, model_arguments=named)


def _flags(*groups: Any) -> list[str]:
    """The flags that were given, so that another command can fit the same model."""
    words = []
    for group in groups:
        for field in fields(group):
            if (given := getattr(group, field.name)) != field.default:
                for value in given if isinstance(given, list) else [given]:
                    words += shlex.split(option(field.name, value))
    return words
