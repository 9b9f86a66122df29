"""`perfcast walltime`."""

from typing import Annotated

import typer

import perfcast
from perfcast.cli.inputs import (
    obtain_model,
    split_arguments,
)
from perfcast.cli.options import Columns, Fitting, PointsArgument, Reading, with_option_groups
from perfcast.cli.output import cell_text, say


@with_option_groups
def walltime(
    arguments: PointsArgument,
    columns: Columns,
    fitting: Fitting,
    reading: Reading,
    probability: Annotated[float, typer.Option(help="That the run finishes, before the margin.")] = 0.95,
    margin: Annotated[str, typer.Option(metavar="10%+5m", help="Added to it: a share, a duration or both.")] = "10%",
) -> None:
    """What time limit should I ask for? Prints it alone, for sbatch -t."""
    data, assignments = split_arguments(arguments)
    model = obtain_model(data, reading, columns, fitting)
    limit = perfcast.walltime(model, assignments, probability=probability, margin=margin)
    print(limit)
    say(
        f"Predicted {cell_text(limit.predicted)} s, and within {cell_text(limit.quantile)} s with probability "
        f"{probability:g}. Added a margin of {margin} ({cell_text(limit.margin)} s), and rounded up to minutes."
    )
