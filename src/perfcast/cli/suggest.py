"""`perfcast suggest`."""

from dataclasses import asdict
from typing import Annotated

import typer

import perfcast
from perfcast.cli import options
from perfcast.cli.inputs import is_path, names_a_model, read_runs
from perfcast.cli.options import Columns, Format, Reading, flag
from perfcast.cli.output import print_table, say, working
from perfcast.support.text import format_measure


def suggest(
    columns: Columns,
    reading: Reading,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DATA] NAME=VALUES...", help="The runs so far, then ranges: ranks=2:1024:x2."),
    ] = None,
    candidates: Annotated[str | None, flag("FILE", "A table of runs, or a sweep file.")] = None,
    goal: Annotated[str | None, flag("best|learn", "Find the fastest (the default), or improve the model.")] = None,
    aim: Annotated[list[str] | None, flag("NAME=VALUE", "Learn about this point. One for each parameter.")] = None,
    count: Annotated[
        int | None, typer.Option("--count", "-n", metavar="N", help="How many runs; by default 4.")
    ] = None,
    budget: Annotated[float | None, flag("COST", "What they may cost together; see --cost.")] = None,
    cost: options.CostOption = None,
    constraint: options.ConstraintOption = None,
    any_combination: options.AnyCombinationOption = False,
    source: options.SourceOption = None,
    machines: options.MachinesOption = None,
    seed: options.SeedOption = 0,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """Pick the runs to measure next."""
    data = [argument for argument in arguments or [] if is_path(argument)]
    runs = (data[0] if names_a_model(data) else read_runs(data, reading)) if data else None
    with working("Choosing"):
        rows = perfcast.suggest(
            runs,
            candidates,
            **asdict(columns),
            ranges=[argument for argument in arguments or [] if argument not in data],
            goal=goal,
            aim=" ".join(aim) if aim else None,
            count=count,
            budget=budget,
            cost=cost,
            constraints=constraint or [],
            any_combination=any_combination,
            source=source,
            machines=machines,
            seed=seed,
            costs=True,
        )
    print_table(rows, format)
    if not rows.attrs["first_design"]:
        total, unit = rows.attrs["total_cost"], rows.attrs["unit"]
        together = f"Together they should cost roughly {format_measure(total or 0, 2)} ({unit})."
        say("No candidate is within the budget." if total is None else together)
    elif rows.empty:
        say("Every candidate has been run or left out. Give other ranges.")
    else:
        say("A first design, spread evenly. Run it, and ask again with the results.")
