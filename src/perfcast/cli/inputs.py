"""From DATA and MODEL arguments to runs and models."""

import os
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING

from perfcast.cli.options import Fitting, Meaning, Reading
from perfcast.cli.output import say, say_lines, working
from perfcast.cli.progress import progress
from perfcast.errors import PerfcastError
from perfcast.files import check_writable

if TYPE_CHECKING:
    import pandas as pd

    from perfcast.model.model import Model
    from perfcast.runs.dataset import Dataset


def read_runs(data: list[str], reading: Reading) -> "pd.DataFrame":
    from perfcast.readers import read

    with progress("Reading") as report:
        return read(data, **asdict(reading), progress=report)


def read_dataset(data: list[str], reading: Reading, meaning: Meaning) -> "Dataset":
    from perfcast.runs.dataset import understand

    dataset = understand(read_runs(data, reading), **asdict(meaning))
    say_notes(dataset.notes)
    return dataset


def say_notes(notes: list[str]) -> None:
    for note in notes:
        say(f"note: {note}")


def is_saved_model(data: list[str]) -> bool:
    from perfcast.model.file import is_model_file

    saved = data[0].endswith(".perfcast") or (os.path.isfile(data[0]) and is_model_file(data[0]))  # noqa: PTH113
    if saved and len(data) > 1:
        raise PerfcastError(f"{data[0]} is a model, so {data[1]!r} cannot be more data. Write a value as NAME=VALUE.")
    return saved


def fit_model(data: list[str], reading: Reading, meaning: Meaning, fitting: Fitting) -> "Model":
    dataset = read_dataset(data, reading, meaning)
    if not fitting.source:
        dataset.check_fittable()
    with working("Fitting"):
        from perfcast.model.fitting import fit_dataset

        return fit_dataset(dataset, **asdict(fitting))


def obtain_model(data: list[str], reading: Reading, meaning: Meaning, fitting: Fitting) -> "Model":
    """Load a saved model, or fit one and say what was chosen."""
    from perfcast.model.file import load
    from perfcast.model.summary import describe_model

    if not is_saved_model(data):
        model = fit_model(data, reading, meaning, fitting)
        say_lines(describe_model(model))
        return model
    for group in (meaning, fitting):
        for field in fields(group):
            if getattr(group, field.name) != field.default:
                raise PerfcastError(f"{data[0]} is already fitted, so --{field.name} cannot change it. Give the DATA.")
    return load(data[0])


def check_output(output: Path | None, inputs: list[str]) -> None:
    """Before any work: the result can be saved, and not over its own input."""
    from perfcast.readers import files_of

    if output is None:
        return
    check_writable(output)
    if output.exists() and any(output.resolve() == Path(name).resolve() for name in files_of(inputs)):
        raise PerfcastError(f"{output} is an input, and would be overwritten. Choose another name.")
