"""`perfcast suggest`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perfcast.cli.inputs import is_saved_model, obtain_model, read_runs, say_notes
from perfcast.cli.options import (
    AnyCombinationOption,
    ConstraintOption,
    CostOption,
    Fitting,
    Format,
    FormatOption,
    Meaning,
    Reading,
    SeedOption,
    SourceOption,
    with_option_groups,
)
from perfcast.cli.output import cell_text, print_table, say, working
from perfcast.cli.points import is_path, plain_values, values_of
from perfcast.support.errors import PerfcastError

if TYPE_CHECKING:
    import pandas as pd


@with_option_groups
def suggest(
    meaning: Meaning,
    reading: Reading,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DATA] NAME=VALUES...", help="The runs so far, then ranges: ranks=2:1024:x2."),
    ] = None,
    candidates: Annotated[str | None, typer.Option(metavar="FILE", help="A table of runs, or a sweep file.")] = None,
    goal: Annotated[
        str | None, typer.Option(metavar="best|learn", help="Find the fastest (the default), or improve the model.")
    ] = None,
    aim: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Learn about this point. One for each parameter.")
    ] = None,
    count: Annotated[
        int | None, typer.Option("--count", "-n", metavar="N", help="How many runs; by default 4.")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(metavar="COST", help="What they may cost together; see --cost.")
    ] = None,
    cost: CostOption = None,
    constraint: ConstraintOption = None,
    any_combination: AnyCombinationOption = False,
    source: SourceOption = None,
    seed: SeedOption = 0,
    format: FormatOption = Format.TABLE,
) -> None:
    """What should I measure next?"""
    import pandas as pd

    from perfcast.advice.suggest.plan import meaning_of, plan
    from perfcast.runs.grid import grid

    data = [argument for argument in arguments or [] if is_path(argument)]
    assignments = [argument for argument in arguments or [] if argument not in data]
    model = obtain_model(data, reading, meaning, Fitting()) if data and is_saved_model(data) else None
    runs = model.runs if model else read_runs(data, reading) if data else pd.DataFrame()
    flags = meaning_of(model) if model else asdict(meaning)
    offered = _candidates(runs, flags, assignments, candidates, constraint or [], any_combination, seed)
    point = grid(plain_values([part for text in aim for part in text.split()])) if aim else None
    with working("Choosing"):
        suggestion = plan(model or runs, offered, flags, goal, count, budget, point, cost, [*(source or [])], seed)
        forecast = suggestion.forecast()
    rows = suggestion.rows
    if forecast is not None:
        rows = rows.assign(
            **{name + "_" * (name in rows): v for name, v in zip(("predicted", "cost"), forecast, strict=True)}
        )
    print_table(rows, format)
    if rows.empty:
        say(
            "No candidate is within the budget."
            if suggestion.chooser
            else "Every candidate has been run. Give wider ranges."
        )
    elif forecast is None:
        say("A first design, spread evenly. Run it, and ask again with the results.")
    else:
        formula = suggestion.cost.describe(suggestion.space.settings)
        say(f"Together they should cost roughly {cell_text(float(forecast[1].sum()))} ({formula}).")


def _candidates(
    runs: "pd.DataFrame",
    meaning: dict[str, Any],
    assignments: list[str],
    file: str | None,
    constraints: list[str],
    any_combination: bool,
    seed: int,
) -> "pd.DataFrame":
    from perfcast.advice.candidates import candidates_for, valid_among
    from perfcast.runs.dataset import understand
    from perfcast.runs.grid import grid
    from perfcast.runs.selection import match_name, select_rows

    if file and assignments:
        raise PerfcastError("Give the candidates either as --candidates or as ranges, not both.")
    if file and file.lower().endswith(".toml"):
        from perfcast import Sweep

        return select_rows(Sweep(file).candidates(), constraints)
    if file:
        return select_rows(read_runs([file], Reading()), constraints)
    values = plain_values(assignments)
    if runs.empty and not values:
        raise PerfcastError("Give the values to choose from, as in ranks=2:1024:x2, or a file with --candidates.")
    dataset = None if runs.empty else understand(runs, **meaning)
    # With a range for every parameter, the user has described the whole space.
    if dataset is None or (values and all(match_name(name, values) for name in dataset.schema.names)):
        points = select_rows(grid(values), constraints)
        if dataset is None or any_combination or not dataset.schema.parameters:
            return points
        points, notes = valid_among(dataset, points.rename(columns=lambda n: match_name(n, dataset.schema.names) or n))
        say_notes(notes)
        return points
    dataset.check_fittable()
    found = candidates_for(
        dataset, values_of(assignments, dataset.schema), constraints, any_combination=any_combination, seed=seed
    )
    say_notes(found.notes)
    return found.points
