"""`perfcast fit`."""

from pathlib import Path
from typing import Annotated

import typer

import perfcast
from perfcast.cli.groups import print_laws
from perfcast.cli.inputs import (
    fit_runs,
    read_runs,
)
from perfcast.cli.options import (
    Columns,
    DataArgument,
    Fitting,
    Format,
    FormatOption,
    Grouping,
    Reading,
    with_option_groups,
)
from perfcast.cli.output import print_facts, print_lines, say, working
from perfcast.support.files import check_output, is_saved_model


@with_option_groups
def fit(
    data: DataArgument,
    columns: Columns,
    fitting: Fitting,
    grouping: Grouping,
    reading: Reading,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the model here.")] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """What is the model, and how far can I trust it? After a model file, DATA is added to its runs."""
    old, more = (data[0], data[1:]) if is_saved_model(data[0]) else (None, data)
    check_output(output, [*more, *(fitting.source or [])])
    model = fit_runs(old or read_runs(more, reading), columns, fitting, grouping)
    if old and more:
        with working("Fitting"):
            model = model.update(read_runs(more, reading))
    if output:
        model.save(output)
    if isinstance(model, perfcast.ModelGroup):
        print_laws(model, format)
    elif format is Format.TABLE:
        print_lines(model.describe())
    else:
        print_facts(model.to_dict(), format)
    if output:
        say(f"Saved {output}")
