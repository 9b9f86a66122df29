"""`perfcast split`."""

from pathlib import Path
from typing import Annotated

import typer

import perfcast
from perfcast.cli.inputs import (
    is_path,
    obtain_model,
)
from perfcast.cli.options import Columns, Fitting, Format, FormatOption, Reading, option, with_option_groups
from perfcast.cli.output import print_table, say
from perfcast.support.errors import PerfcastError


@with_option_groups
def split(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL [NAME=VALUE...] MODEL [NAME=VALUE...]...",
            help="Each code's model or data, then its values. nodes=8:96:8 gives its bounds and step.",
        ),
    ],
    nodes: Annotated[int, option("N", "How many nodes there are in all.")],
    columns: Columns,
    fitting: Fitting,
    reading: Reading,
    ranks_per_node: Annotated[int | None, option("N", "For a model that has ranks and not nodes.")] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """How many nodes should each coupled code get?"""
    codes = _codes(arguments)
    models = {name: obtain_model([path], reading, columns, fitting) for name, (path, _) in codes.items()}
    values = {name: assignments for name, (_, assignments) in codes.items()}
    table = perfcast.split(models, nodes, values, ranks_per_node=ranks_per_node)
    print_table(table, format)
    slowest, even = table[["predicted", "even_predicted"]].max()
    idle = nodes - table["nodes"].sum()
    rest = f" The other {idle} nodes would not shorten that." if idle else ""
    say(f"The slowest code takes {slowest:.4g}, against {even:.4g} with an even split.{rest}")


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
