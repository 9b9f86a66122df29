"""What the functions that give advice accept."""

import math
import warnings
from dataclasses import replace
from typing import Any

from perfcast.model.group import ModelGroup
from perfcast.model.model import Model
from perfcast.readers.batch import Data
from perfcast.runs.quantities import parse_duration, parse_number, seconds_per
from perfcast.runs.schema import Schema
from perfcast.runs.target import target_kind
from perfcast.storage.file import is_saved_model, load_one
from perfcast.support.errors import PerfcastError, PerfcastWarning

Modelled = Model | Data


def as_model(given: Modelled) -> Model:
    """A model as it is, a model file loaded, and runs fitted."""
    if isinstance(given, Model):
        return given
    if isinstance(given, ModelGroup):
        raise PerfcastError(f"This needs one model. Pick one of the group by its {given.by}, as in group[name].")
    if is_saved_model(given):
        return load_one(given)
    from perfcast.api.fit import fit

    return fit(given)


def with_unit(model: Model, unit: str | None) -> Model:
    """Supplies a unit that the runs lacked."""
    schema = model.schema
    if unit in (None, schema.unit):
        return model
    kind = target_kind(schema.target, unit)
    if schema.unit or (kind == "rate") != (schema.target_kind == "rate"):
        raise PerfcastError(f"{schema.target} was fitted as a {schema.target_kind}, and is not in {unit}. Drop --unit.")
    return replace(model, dataset=replace(model.dataset, schema=replace(schema, unit=unit, target_kind=kind)))


def seconds_per_unit(schema: Schema, purpose: str) -> float:
    if schema.target_kind == "rate" or (schema.unit and not seconds_per(schema.unit)):
        raise PerfcastError(f"{purpose} needs a time, and {schema.target} is none. Model a time, with --target.")
    if not (seconds := seconds_per(schema.unit or "")):
        raise PerfcastError(f"{purpose} needs the unit of {schema.target}. Give it with --unit, such as --unit s.")
    return seconds


def as_seconds(duration: float | str, purpose: str) -> float:
    seconds = duration
    if isinstance(duration, str):
        if duration.count(":") == 1 and "-" not in duration:  # Slurm reads minutes and seconds, and people do not
            raise PerfcastError(f"{purpose} {duration!r} could be hours or minutes. Write it as 1:30:00 or 90m.")
        parsed = parse_duration(duration)
        seconds = parsed if parsed is not None else parse_number(duration) if duration[-1:].isdigit() else None  # type: ignore[assignment]
    if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
        raise PerfcastError(f"{purpose} must be a duration, such as 90m, 2h or 1:30:00, not {duration!r}.")
    return float(seconds)


def in_target_unit(schema: Schema, duration: float | str, purpose: str) -> float:
    return as_seconds(duration, purpose) / seconds_per_unit(schema, purpose)


def quietly() -> Any:
    """For predictions at many points, of which only the chosen deserve a warning."""
    return warnings.catch_warnings(action="ignore", category=PerfcastWarning)
