"""`perfcast predict`."""

from typing import Annotated

import typer

from perfcast.cli.groups import print_ranking
from perfcast.cli.inputs import is_saved_model, obtain_models
from perfcast.cli.options import (
    Fitting,
    Format,
    FormatOption,
    Grouping,
    LevelOption,
    Meaning,
    PointsArgument,
    Reading,
    with_option_groups,
)
from perfcast.cli.output import print_table, say
from perfcast.cli.points import gather_points, split_arguments


@with_option_groups
def predict(
    arguments: PointsArgument,
    meaning: Meaning,
    fitting: Fitting,
    grouping: Grouping,
    reading: Reading,
    points: Annotated[str | None, typer.Option(metavar="FILE", help="A table with a row per point.")] = None,
    level: LevelOption = 0.9,
    format: FormatOption = Format.TABLE,
) -> None:
    """How long will it take? With --by, which regions will take the most?"""
    from perfcast.model.group import ModelGroup

    data, assignments = split_arguments(arguments)
    model = obtain_models(data, reading, meaning, fitting, grouping)
    # With a saved model, the only file that the reading flags can mean is that of the points.
    table = gather_points(assignments, points, model.schema, reading if is_saved_model(data) else Reading())
    results = model.predict_table(table, level)
    if isinstance(model, ModelGroup) and format is Format.TABLE:
        print_ranking(model, results)
    else:
        print_table(results, format)
    if format is Format.TABLE:
        unit = f" in {model.schema.unit}" if model.schema.unit else ""
        say(f"{model.schema.target}{unit}; {100 * level:g}% of single runs should land between low and high.")
