"""`perfcast report`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import perfcast
from perfcast.cli.figures import prepare_figures, save_figures
from perfcast.cli.inputs import names_a_model, obtain_model, read_runs, split_arguments
from perfcast.cli.options import (
    Columns,
    FigureFormatOption,
    FiguresOption,
    Fitting,
    Grouping,
    Reading,
    option,
    with_option_groups,
)
from perfcast.cli.output import say, say_lines, working
from perfcast.support.files import check_output

USUAL_OUTPUT = Path("report.html")


@with_option_groups
def report(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="DATA|MODEL [NAME=VALUE...]",
            help="Data or a model file, then the point to aim at, such as ranks=4096; by default 4x the largest run.",
        ),
    ],
    meaning: Columns,
    fitting: Fitting,
    grouping: Grouping,
    reading: Reading,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The page; without --figures, report.html by default."),
    ] = None,
    title: Annotated[str | None, option("TEXT", "The page's heading.")] = None,
    figures: FiguresOption = None,
    figure_format: FigureFormatOption = "png",
) -> None:
    """Show me: one HTML file that works offline, or figures for a paper."""
    data, assignments = split_arguments(arguments)
    output = output or (None if figures else USUAL_OUTPUT)
    check_output(output, data)
    prepare_figures(figures, figure_format)
    from perfcast.api import report as writing

    if names_a_model(data):
        model = obtain_model(data, reading, meaning, fitting, grouping)
    else:
        runs = read_runs(data, reading)
        with working("Fitting"):
            model = writing.fit_for_report(runs, **asdict(meaning), **asdict(fitting), **asdict(grouping))
        say_lines(model.describe())
    from perfcast.runs.grid import values_for

    values = values_for(assignments, model.schema)
    if output:
        with working("Drawing"):
            writing.write_report(model, output, values, title=title)
        say(f"Saved {output}")
    if figures:
        save_figures(perfcast.figures(model, values), figures, figure_format)
