"""From NAME=VALUES arguments and --points files to a table of points."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from perfcast.cli.inputs import read_runs
from perfcast.cli.options import Reading
from perfcast.support.errors import PerfcastError, unknown

if TYPE_CHECKING:
    import pandas as pd

    from perfcast.runs.schema import Schema


def is_path(argument: str) -> bool:
    """A path may hold an equals sign too."""
    name, equals, _ = argument.partition("=")
    return not equals or "/" in name or Path(argument[:255]).exists()


def split_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The paths, and the NAME=VALUES."""
    paths = [argument for argument in arguments if is_path(argument)]
    if not paths:
        raise PerfcastError("Name a model file or data before the parameter values.")
    return paths, [argument for argument in arguments if argument not in paths]


def plain_values(assignments: list[str]) -> dict[str, list[Any]]:
    """Where no model says what the parameters are: numbers if the first value is one, and otherwise labels."""
    from perfcast.runs.grid import parse_assignments, parse_numbers
    from perfcast.runs.quantities import parse_number

    values: dict[str, list[Any]] = {}
    for name, text in parse_assignments(assignments).items():
        if parse_number(text.split(",")[0].split(":")[0]) is None:
            values[name] = text.split(",")
        else:
            numbers = parse_numbers(name, text)
            values[name] = [int(number) for number in numbers] if all(map(float.is_integer, numbers)) else numbers
    return values


def values_of(assignments: list[str], schema: "Schema") -> dict[str, list[Any]]:
    from perfcast.runs.grid import parse_assignments, parse_numbers
    from perfcast.runs.selection import match_name

    settings = {setting.name: setting for setting in [*schema.parameters, *schema.constants]}
    values: dict[str, list[Any]] = {}
    for given, text in parse_assignments(assignments).items():
        name = match_name(given, settings)
        if left_out := match_name(given, schema.ignored):
            raise PerfcastError(f"The fit left {left_out} out ({schema.ignored[left_out]}). --params would include it.")
        if name is None:
            raise unknown("parameter", given, schema.names)
        if settings[name].is_category:
            values[name] = [text] if text in settings[name].levels else text.split(",")
        else:
            values[name] = parse_numbers(name, text, settings[name].unit)
    return values


def gather_points(assignments: list[str], file: str | None, schema: "Schema", reading: Reading) -> "pd.DataFrame":
    """Every combination of the given values, for each row of the file."""
    from perfcast.runs.grid import grid
    from perfcast.runs.selection import match_name

    values = values_of(assignments, schema)
    if file is None:
        return grid(values)
    rows = read_runs([file], reading)
    for name in values:
        if match_name(name, rows.columns):
            raise PerfcastError(f"{name} is both in {file} and on the command line. Give it once.")
    combined = grid({"": range(len(rows)), **values})
    points = rows.iloc[combined.pop("")].reset_index(drop=True)
    return points.assign(**{str(name): column for name, column in combined.items()})
