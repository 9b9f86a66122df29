"""`perfcast best`, `walltime` and `split`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import perfcast
from perfcast.cli import options
from perfcast.cli.inputs import (
    is_path,
    model_or_file,
    names_a_model,
    read_runs,
    split_arguments,
)
from perfcast.cli.options import Columns, Fitting, Format, Reading, flag
from perfcast.cli.output import legend_of, print_table, print_text, say
from perfcast.support.errors import PerfcastError
from perfcast.support.files import is_script
from perfcast.support.options import parse_assignments
from perfcast.support.sheet import cell_text

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 10


def best(
    arguments: options.PointsArgument,
    columns: Columns,
    fitting: Fitting,
    reading: Reading,
    goal: Annotated[str | None, flag("time|cost|ranks", "The least time, the least cost, or the most ranks.")] = None,
    deadline: Annotated[str | None, flag("DURATION", "The cheapest that finishes within it: 2h.")] = None,
    efficiency: Annotated[float | None, flag("SHARE", "The most ranks above this parallel efficiency: 0.7.")] = None,
    maximise: Annotated[str | None, flag("NAME", "The largest problem that meets --deadline or --budget.")] = None,
    budget: Annotated[float | None, flag("COST", "The most that the run may cost; see --cost.")] = None,
    cost: options.CostOption = None,
    constraint: options.ConstraintOption = None,
    second: Annotated[
        list[str] | None, typer.Option("--with", metavar="NAME=MODEL", help="A model for constraints to use.")
    ] = None,
    any_combination: options.AnyCombinationOption = False,
    weak: options.WeakOption = None,
    on: options.OnOption = None,
    level: options.LevelOption = 0.9,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """Choose the configuration to run: the fastest, the cheapest, or within a deadline."""
    data, assignments = split_arguments(arguments)
    model = model_or_file(data, reading, columns, fitting)
    table = perfcast.best(
        model,
        assignments,
        goal=goal,
        deadline=deadline,
        efficiency=efficiency,
        maximise=maximise,
        budget=budget,
        cost=cost,
        constraints=constraint or [],
        models=parse_assignments(second or []),
        any_combination=any_combination,
        level=level,
        weak=weak,
        on=on,
    )
    if format is Format.TABLE:
        _print_sections(table)
    else:
        print_table(table, format)


def _print_sections(table: "pd.DataFrame") -> None:
    tied, front = table[table["tied"]], table[table["front"]].sort_values("cost")
    measured = table[table["basis"] == "measured"][:1]
    sections = {
        "Best": tied[:1],
        f"As good, within the noise: {len(tied) - 1:,}": tied[1 : SHOWN + 1],
        "Best measured": measured[measured.index > 0],
        "Trade-offs, where nothing is both better and cheaper": front[:: -(-len(front) // SHOWN)]
        if len(front) > 1
        else front[:0],
    }
    for place, (heading, rows) in enumerate(sections.items()):
        if len(rows):
            print_text(("\n" if place else "") + heading)
            print_table(rows.drop(columns=["tied", "front"]), Format.TABLE)


def walltime(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="[MODEL] [SCRIPT] [NAME=VALUE...]",
            help="A model file or data with values, a batch script, or both. A script is read, and never run.",
        ),
    ],
    columns: Columns,
    fitting: Fitting,
    reading: Reading,
    probability: Annotated[float, typer.Option(help="That the run finishes, before the margin.")] = 0.95,
    margin: Annotated[str | None, flag("10%+5m", "Added to it. By default 10%, and 20%+256MiB of memory.")] = None,
    history: Annotated[
        str | None, flag("JOBS", "The past jobs for a script, in place of asking the scheduler.")
    ] = None,
    at_most: Annotated[str | None, flag("DURATION", "Never more than this, such as 24h.")] = None,
    scheduler: Annotated[str | None, flag("NAME", "slurm, pbs, lsf or flux; by default the script's.")] = None,
    memory: Annotated[bool, typer.Option("--memory", help="Print a node's memory, for sbatch --mem.")] = False,
    on: options.OnOption = None,
) -> None:
    """Print the time limit to ask for, or the memory.

    It is printed alone, as in: sbatch -t $(perfcast walltime job.sh) job.sh
    """
    paths, assignments = split_arguments(arguments) if not history or any(map(is_path, arguments)) else ([], arguments)
    scripts, data = [path for path in paths if is_script(path)], [path for path in paths if not is_script(path)]
    if len(scripts) > 1:
        raise PerfcastError(f"A time limit is for one job, and {scripts[1]} is a second script. Give one.")
    if not data and (columns, fitting) != (Columns(), Fitting()):
        raise PerfcastError("The flags that choose columns and methods are for a model. Name one, or drop them.")
    is_accounting = history is not None and not names_a_model([history])
    limit = perfcast.walltime(
        _model_or_runs(data, reading, columns, fitting) if data else None,
        assignments,
        probability=probability,
        margin=margin,
        unit=columns.unit,
        script=scripts[0] if scripts else None,
        history=perfcast.read(str(history), **asdict(reading), jobs=True) if is_accounting else history,
        at_most=at_most,
        scheduler=scheduler,
        memory=memory,
        on=on,
    )
    by_user = limit.by_user if isinstance(limit, perfcast.TimeLimit) else {}
    width = max(map(len, by_user), default=0)
    print_text("\n".join(f"{cell_text(user):{width}}  {own}" for user, own in by_user.items()) or str(limit))


def _model_or_runs(
    data: list[str], reading: Reading, columns: Columns, fitting: Fitting
) -> "str | pd.DataFrame | perfcast.Model | perfcast.ModelGroup":
    """Unless a flag asks for a model, runs go on unfitted: a scheduler's jobs may be answered from their history."""
    if names_a_model(data) or (replace(columns, unit=None), fitting) != (Columns(), Fitting()):
        return model_or_file(data, reading, columns, fitting)
    return read_runs(data, reading)


def split(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL [NAME=VALUE...] MODEL [NAME=VALUE...]...",
            help="Each code's model or data, then its values. nodes=8:96:8 gives its bounds and step.",
        ),
    ],
    nodes: Annotated[int, flag("N", "How many nodes there are in all.")],
    columns: Columns,
    fitting: Fitting,
    reading: Reading,
    ranks_per_node: Annotated[int | None, flag("N", "For a model that has ranks and not nodes.")] = None,
    format: options.FormatOption = Format.TABLE,
) -> None:
    """Divide the nodes among coupled codes."""
    codes = _codes(arguments)
    models = {name: model_or_file([path], reading, columns, fitting) for name, (path, _) in codes.items()}
    values = {name: assignments for name, (_, assignments) in codes.items()}
    table = perfcast.split(models, nodes, values, ranks_per_node=ranks_per_node)
    print_table(table, format)
    slowest, even = map(legend_of(table).amount, table[["predicted", "even_predicted"]].max())
    idle = nodes - table["nodes"].sum()
    rest = f" The other {idle} nodes would not shorten that." if idle else ""
    say(f"The slowest code takes {slowest}, against {even} with an even split.{rest}")


def _codes(arguments: list[str]) -> dict[str, tuple[str, list[str]]]:
    codes: list[tuple[str, list[str]]] = []
    for argument in arguments:
        if is_path(argument):
            codes.append((argument, []))
        elif codes:
            codes[-1][1].append(argument)
        else:
            raise PerfcastError(f"{argument} comes before any model. Put each code's values after its model.")
    stems = [Path(path).stem for path, _ in codes]
    return {
        stem if stems.count(stem) == 1 else f"{stem} {n}": code
        for n, (stem, code) in enumerate(zip(stems, codes, strict=True), 1)
    }
