"""`perfcast fit`."""

from pathlib import Path
from typing import Annotated

import typer

from perfcast.cli.groups import print_laws
from perfcast.cli.inputs import check_output, fit_models
from perfcast.cli.options import (
    DataArgument,
    Fitting,
    Format,
    FormatOption,
    Grouping,
    Meaning,
    Reading,
    with_option_groups,
)
from perfcast.cli.output import print_facts, print_lines, say


@with_option_groups
def fit(
    data: DataArgument,
    meaning: Meaning,
    fitting: Fitting,
    grouping: Grouping,
    reading: Reading,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the model here.")] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """What is the model, and how far can I trust it?"""
    from perfcast.model.group import ModelGroup
    from perfcast.model.summary import facts

    check_output(output, [*data, *(fitting.source or [])])
    model = fit_models(data, reading, meaning, fitting, grouping)
    if output:
        model.save(output)
    if isinstance(model, ModelGroup):
        print_laws(model, format)
    elif format is Format.TABLE:
        print_lines(model.describe())
    else:
        print_facts(facts(model), format)
    if output:
        say(f"Saved {output}")
