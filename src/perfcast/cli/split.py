"""`perfcast split`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from perfcast.cli.inputs import obtain_model
from perfcast.cli.options import Fitting, Format, FormatOption, Meaning, Reading, option, with_option_groups
from perfcast.cli.output import print_table, say
from perfcast.cli.points import is_path, plain_values, values_of
from perfcast.support.errors import PerfcastError

OWN_NAMES = ("nodes", "ranks_per_node")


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
    meaning: Meaning,
    fitting: Fitting,
    reading: Reading,
    ranks_per_node: Annotated[int | None, option("N", "For a model that has ranks and not nodes.")] = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """How many nodes should each coupled code get?"""
    from perfcast.advice.split import split

    models, values = {}, {}
    for name, (path, assignments) in _codes(arguments).items():
        models[name] = obtain_model([path], reading, meaning, fitting)
        own = [text for text in assignments if text.partition("=")[0] in OWN_NAMES]
        given: dict[str, Any] = plain_values(own) | values_of(
            [t for t in assignments if t not in own], models[name].schema
        )
        values[name] = {key: listed[0] if len(listed) == 1 else listed for key, listed in given.items()}
    table = split(models, nodes, values, ranks_per_node=ranks_per_node)
    print_table(table, format)
    slowest, even = table[["predicted", "even_predicted"]].max()
    idle = nodes - table["nodes"].sum()
    say(
        f"The slowest code takes {slowest:.4g}, against {even:.4g} with an even split."
        + f" The other {idle} nodes would not shorten that." * bool(idle)
    )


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
