"""`perfcast predict`."""

from typing import Annotated

import typer

import perfcast
from perfcast.cli.groups import print_ranking
from perfcast.cli.inputs import (
    names_a_model,
    obtain_model,
    read_runs,
    split_arguments,
    target_of,
)
from perfcast.cli.options import (
    Columns,
    Fitting,
    Format,
    FormatOption,
    Grouping,
    LevelOption,
    PointsArgument,
    Reading,
    with_option_groups,
)
from perfcast.cli.output import print_table, say


@with_option_groups
def predict(
    arguments: PointsArgument,
    columns: Columns,
    fitting: Fitting,
    grouping: Grouping,
    reading: Reading,
    points: Annotated[str | None, typer.Option(metavar="FILE", help="A table with a row per point.")] = None,
    level: LevelOption = 0.9,
    format: FormatOption = Format.TABLE,
) -> None:
    """How long will it take? With --by, which regions will take the most?"""
    data, assignments = split_arguments(arguments)
    model = obtain_model(data, reading, columns, fitting, grouping)
    # With a saved model, the only file that the reading flags can mean is that of the points.
    rows = read_runs([points], reading if names_a_model(data) else Reading()) if points else None
    results = perfcast.predict(model, assignments, points=rows, level=level)
    if isinstance(model, perfcast.ModelGroup) and format is Format.TABLE:
        print_ranking(model, results)
    else:
        print_table(results, format)
    if format is Format.TABLE:
        say(f"{target_of(model)}; {100 * level:g}% of single runs should land between low and high.")
