"""`perfcast report`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

import perfcast
from perfcast.cli.figures import Drawing
from perfcast.cli.inputs import fit_runs, names_a_model, obtain_model, read_runs, split_arguments
from perfcast.cli.options import Columns, Fitting, Grouping, Reading, option, with_option_groups
from perfcast.cli.output import say_lines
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
    columns: Columns,
    fitting: Fitting,
    grouping: Grouping,
    reading: Reading,
    drawing: Drawing,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The page; without --figures, report.html by default."),
    ] = None,
    title: Annotated[str | None, option("TEXT", "The page's heading.")] = None,
) -> None:
    """Show me: one HTML file that works offline, or figures for a paper."""
    data, assignments = split_arguments(arguments)
    output = output or (None if drawing.figures else USUAL_OUTPUT)
    check_output(output, [*data, *(fitting.source or [])])
    drawing.prepare()
    if names_a_model(data):
        model = obtain_model(data, reading, columns, fitting, grouping)
    else:
        runs = read_runs(data, reading)
        if perfcast.is_profile(runs) and not (grouping.by or columns.region or fitting.source):
            grouping = replace(grouping, by="region")
        model = fit_runs(runs, columns, fitting, grouping)
        say_lines(model.describe())
    drawing.save(model, output, assignments, title)
