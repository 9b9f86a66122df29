"""`perfcast fit`."""

from pathlib import Path
from typing import Annotated

import typer

from perfcast.cli.inputs import check_output, fit_model
from perfcast.cli.options import DataArgument, Fitting, Format, FormatOption, Meaning, Reading, with_option_groups
from perfcast.cli.output import print_facts, print_lines, say


@with_option_groups
def fit(
    data: DataArgument,
    meaning: Meaning,
    fitting: Fitting,
    reading: Reading,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the model here.")] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """What is the model, and how far can I trust it?"""
    from perfcast.model.summary import describe_model, facts

    check_output(output, data)
    model = fit_model(data, reading, meaning, fitting)
    if output:
        model.save(output)
    if format is Format.TABLE:
        print_lines(describe_model(model))
    else:
        print_facts(facts(model), format)
    if output:
        say(f"Saved {output}")
