"""`perfcast best`."""

from typing import TYPE_CHECKING, Annotated

import typer

import perfcast
from perfcast.cli.inputs import (
    obtain_model,
    split_arguments,
    target_of,
)
from perfcast.cli.options import (
    AnyCombinationOption,
    Columns,
    ConstraintOption,
    CostOption,
    Fitting,
    Format,
    FormatOption,
    LevelOption,
    PointsArgument,
    Reading,
    option,
    with_option_groups,
)
from perfcast.cli.output import harmless, print_table
from perfcast.support.options import parse_assignments

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 10


@with_option_groups
def best(
    arguments: PointsArgument,
    columns: Columns,
    fitting: Fitting,
    reading: Reading,
    goal: Annotated[str | None, option("time|cost|ranks", "The least time, the least cost, or the most ranks.")] = None,
    deadline: Annotated[str | None, option("DURATION", "The cheapest that finishes within it: 2h.")] = None,
    efficiency: Annotated[float | None, option("SHARE", "The most ranks above this parallel efficiency: 0.7.")] = None,
    cost: CostOption = None,
    constraint: ConstraintOption = None,
    second: Annotated[
        list[str] | None, typer.Option("--with", metavar="NAME=MODEL", help="A model for constraints to use.")
    ] = None,
    any_combination: AnyCombinationOption = False,
    level: LevelOption = 0.9,
    format: FormatOption = Format.TABLE,
) -> None:
    """Which configuration should I run?"""
    data, assignments = split_arguments(arguments)
    model = obtain_model(data, reading, columns, fitting)
    table = perfcast.best(
        model,
        assignments,
        goal=goal,
        deadline=deadline,
        efficiency=efficiency,
        cost=cost,
        constraints=constraint or [],
        models=parse_assignments(second or []),
        any_combination=any_combination,
        level=level,
    )
    if format is Format.TABLE:
        _print_sections(table, target_of(model))
    else:
        print_table(table, format)


def _print_sections(table: "pd.DataFrame", target: str) -> None:
    tied, front = table[table["tied"]], table[table["front"]].sort_values("cost")
    measured = table[table["basis"] == "measured"][:1]
    sections = {
        f"Best ({target}; cost is {table.attrs['cost']})": tied[:1],
        f"Statistically tied with it: {len(tied) - 1:,}": tied[1 : SHOWN + 1],
        "Best measured": measured[measured.index > 0],
        f"{target} against cost, where nothing is both better and cheaper": front[:: -(-len(front) // SHOWN)]
        if len(front) > 1
        else front[:0],
    }
    for place, (heading, rows) in enumerate(sections.items()):
        if len(rows):
            print(("\n" if place else "") + harmless(heading))
            print_table(rows.drop(columns=["tied", "front"]), Format.TABLE)
