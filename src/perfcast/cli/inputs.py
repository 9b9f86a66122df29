"""From DATA and MODEL arguments to runs and models."""

from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from perfcast.cli.options import Fitting, Grouping, Meaning, Reading
from perfcast.cli.output import say, say_lines, working
from perfcast.cli.progress import progress
from perfcast.support.errors import PerfcastError
from perfcast.support.files import check_writable
from perfcast.support.text import listing

if TYPE_CHECKING:
    import pandas as pd

    from perfcast.model.group import ModelGroup
    from perfcast.model.model import Model
    from perfcast.runs.dataset import Dataset


def read_runs(data: list[str], reading: Reading) -> "pd.DataFrame":
    from perfcast.api.read import read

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
    from perfcast.storage import file

    saved = file.is_saved_model(data[0])
    if saved and len(data) > 1:
        raise PerfcastError(f"{data[0]} is a model, so {data[1]!r} cannot be more data. Write a value as NAME=VALUE.")
    return saved


def fit_model(data: list[str], reading: Reading, meaning: Meaning, fitting: Fitting) -> "Model":
    dataset = read_dataset(data, reading, meaning)
    if not fitting.source:
        dataset.check_fittable()  # before the wait for scikit-learn
    with working("Fitting"):
        from perfcast.model.fitting import fit_dataset

        return fit_dataset(dataset, **asdict(fitting))


def fit_models(
    data: list[str], reading: Reading, meaning: Meaning, fitting: Fitting, grouping: Grouping
) -> "Model | ModelGroup":
    if grouping.by is None:
        return fit_model(data, reading, meaning, fitting)
    from perfcast.model.group_fitting import fit_groups
    from perfcast.runs.groups import understand_groups

    groups = understand_groups(read_runs(data, reading), grouping.by, **asdict(meaning))
    say_notes(groups.overall.notes)
    with progress("Fitting") as report:
        return fit_groups(groups, jobs=grouping.jobs, progress=report, **asdict(fitting))


def obtain_models(
    data: list[str], reading: Reading, meaning: Meaning, fitting: Fitting, grouping: Grouping
) -> "Model | ModelGroup":
    """Load a saved model, or fit one and say what was chosen."""
    from perfcast.model.group import ModelGroup
    from perfcast.storage.file import load

    if not is_saved_model(data):
        model = fit_models(data, reading, meaning, fitting, grouping)
        say_lines(model.describe())
        return model
    model = load(data[0])
    if isinstance(model, ModelGroup) and meaning.region:
        model, meaning = model.select(meaning.region), replace(meaning, region=None)
    if meaning.unit and not isinstance(model, ModelGroup):
        from perfcast.advice.inputs import with_unit

        model, meaning = with_unit(model, meaning.unit), replace(meaning, unit=None)
    of_profiles = Reading(exclusive=reading.exclusive, reduce=reading.reduce)
    for group in (meaning, fitting, of_profiles, replace(grouping, jobs=None)):
        for field in fields(group):
            if getattr(group, field.name) != field.default:
                raise PerfcastError(f"{data[0]} is already fitted, so --{field.name} cannot change it. Give the DATA.")
    return model


def obtain_model(data: list[str], reading: Reading, meaning: Meaning, fitting: Fitting) -> "Model":
    """For a command that needs one model. Of a profile's, that is the whole program's unless --region picks another."""
    from perfcast.advice.inputs import with_unit
    from perfcast.model.group import ModelGroup

    unit = None if is_saved_model(data) else meaning.unit
    model = obtain_models(data, reading, replace(meaning, unit=unit), fitting, Grouping())
    if isinstance(model, ModelGroup):
        one = next(iter(model.values())) if len(model) == 1 else None if meaning.region else model.whole
        if one is None:
            raise PerfcastError(
                f"{data[0]} holds a model for each {model.by}. Pick one with --region: {listing(model)}."
            )
        model = one
    return with_unit(model, None if unit else meaning.unit)


def check_output(output: Path | None, inputs: list[str]) -> None:
    """Before any work: the result can be saved, and not over its own input."""
    from perfcast.readers.batch import files_of

    if output is None:
        return
    check_writable(output)
    if output.exists() and any(output.resolve() == Path(name).resolve() for name in files_of(inputs)):
        raise PerfcastError(f"{output} is an input, and would be overwritten. Choose another name.")
