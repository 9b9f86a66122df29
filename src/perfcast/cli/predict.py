"""`perfcast predict`."""

from typing import Annotated

import typer

from perfcast.cli.inputs import is_saved_model, obtain_model
from perfcast.cli.options import Fitting, Format, FormatOption, LevelOption, Meaning, Reading, with_option_groups
from perfcast.cli.output import print_table, say
from perfcast.cli.points import gather_points, split_arguments


@with_option_groups
def predict(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL NAME=VALUES...",
            help="A model file or data, then values: ranks=512, ranks=512,1024, size=1M:4M:1M or ranks=2:1024:x2.",
        ),
    ],
    meaning: Meaning,
    fitting: Fitting,
    reading: Reading,
    points: Annotated[str | None, typer.Option(metavar="FILE", help="A table with a row per point.")] = None,
    level: LevelOption = 0.9,
    format: FormatOption = Format.TABLE,
) -> None:
    """How long will it take?"""
    data, assignments = split_arguments(arguments)
    model = obtain_model(data, reading, meaning, fitting)
    # With a saved model, the only file that the reading flags can mean is that of the points.
    table = gather_points(assignments, points, model.schema, reading if is_saved_model(data) else Reading())
    print_table(model.predict_table(table, level), format)
    if format is Format.TABLE:
        unit = f" in {model.unit}" if model.unit else ""
        say(f"{model.target}{unit}; {100 * level:g}% of single runs should land between low and high.")
