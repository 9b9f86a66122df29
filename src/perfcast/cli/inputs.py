"""From DATA, MODEL and NAME=VALUES arguments to runs and models."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import perfcast
from perfcast.cli.options import Columns, Fitting, Grouping, Reading
from perfcast.cli.output import progress, say, working
from perfcast.support.errors import PerfcastError
from perfcast.support.files import is_saved_model
from perfcast.support.options import parse_assignments

if TYPE_CHECKING:
    import pandas as pd

    Fitted = perfcast.Model | perfcast.ModelGroup

Given = TypeVar("Given", bound="str | pd.DataFrame | Fitted")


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


def names_a_model(data: list[str]) -> bool:
    saved = is_saved_model(data[0])
    if saved and len(data) > 1:
        raise PerfcastError(f"{data[0]} is a model, so {data[1]!r} cannot be more data. Write a value as NAME=VALUE.")
    return saved


def read_runs(data: list[str], reading: Reading) -> "pd.DataFrame":
    with progress("Reading") as report:
        return perfcast.read(data, **asdict(reading), progress=report)


def say_notes(runs: "pd.DataFrame") -> None:
    for note in runs.attrs.get("notes", []):
        say(f"note: {note}")


def fit_runs(runs: "pd.DataFrame | str", columns: Columns, fitting: Fitting, grouping: Grouping) -> "Fitted":
    waiting: AbstractContextManager[Any] = progress("Fitting") if grouping.by else working("Fitting")
    with nullcontext() if isinstance(runs, str) and not (columns.target or fitting.machines) else waiting as report:
        model: Fitted = perfcast.fit(runs, **asdict(columns), **asdict(fitting), **asdict(grouping), progress=report)
    return model


def obtain_model(
    data: list[str], reading: Reading, columns: Columns, fitting: Fitting, grouping: Grouping | None = None
) -> "Fitted":
    """Load a saved model, or fit one."""
    saved = names_a_model(data)
    if saved and (given := "--exclusive" if reading.exclusive else "--reduce" if reading.reduce != "max" else ""):
        raise PerfcastError(f"{data[0]} is already fitted, so {given} cannot change it. Give the runs.")
    return fit_runs(data[0] if saved else read_runs(data, reading), columns, fitting, grouping or Grouping())


def model_or_file(data: list[str], reading: Reading, columns: Columns, fitting: Fitting) -> "str | Fitted":
    """A saved model that no flag changes is passed on by name, so that errors can name its file."""
    unchanged = (reading, columns, fitting) == (Reading(), Columns(), Fitting())
    return data[0] if unchanged and names_a_model(data) else obtain_model(data, reading, columns, fitting)


def narrowed(model: Given, assignments: list[str]) -> "Given | perfcast.ModelGroup":
    """For a command that takes no values but one such as `benchmark=lbm`, which picks among a model for each."""
    if not assignments:
        return model
    group, texts = perfcast.fit(model), parse_assignments(assignments)
    if not isinstance(group, perfcast.ModelGroup) or list(texts) != [group.by]:
        raise PerfcastError(f"{assignments[-1]} names no file, and no group of a model that was fitted with --by.")
    return group.select([texts[group.by]] if texts[group.by] in group else texts[group.by].split(","))
