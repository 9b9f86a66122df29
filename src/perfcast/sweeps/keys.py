"""The keys of a sweep file, what each may hold, and its placeholders. docs/sweeps.md explains them."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from perfcast.runs.quantities import parse_duration, parse_number
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.keys import KeyTable
from perfcast.support.text import listing, pluralise

MOST_RUNS, MOST_REPEATS = 100_000, 10_000  # every run is planned before the first starts, and gets a folder
NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_BRACES = re.compile(r"\{(?P<doubled>\{[^{}]*\})\}|(?<!\$)\{(?P<inside>[^{}\n]*)\}")


def _as_text(value: object) -> object:
    if isinstance(value, str) and "\0" in value:
        raise ValueError("text cannot hold a null character")
    return str(value) if type(value) in (int, float) else value


def _as_arguments(value: object) -> object:
    if isinstance(value, str):
        raise ValueError('write a list with a text for each argument, as in ["./app", "--size", "{size}"]')
    return value


Text = Annotated[str, BeforeValidator(_as_text)]
Arguments = Annotated[list[Text], BeforeValidator(_as_arguments)]
Texts = Annotated[list[Text], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]


class RangeKeys(KeyTable):
    start: float = Field(alias="from")
    to: float
    step: float | None = None
    factor: float | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.step is not None and self.factor is not None:
            raise ValueError("give a step or a factor, not both")
        return self


class MetricKeys(KeyTable):
    pattern: str | None = None
    reader: str | None = None
    column: str | None = None
    where: Texts = []
    file: Text | None = None
    take: Literal["first", "last", "min", "max", "mean", "sum"] | None = None
    unit: str | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.pattern is None) == (self.reader is None):
            raise ValueError("give either a pattern or a reader")
        if self.pattern is not None and (self.column or self.where):
            raise ValueError("column and where go with a reader, not with a pattern")
        return self


class DesignKeys(KeyTable):
    kind: Literal["grid", "random", "sobol", "adaptive"] = "grid"
    points: Count | None = None
    goal: Literal["learn", "best"] = "learn"
    batch: Annotated[int, Field(ge=1, le=1000)] = 4
    aim: dict[str, Any] | None = None
    source: Texts = []
    cost: str | None = None
    budget: Positive | None = None
    accuracy: Positive | None = None
    plateau: bool = False

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        allowed = {"kind"} if self.kind == "grid" else {"kind", "points"}
        if self.kind != "adaptive" and (extra := sorted(self.model_fields_set - allowed)):
            raise ValueError(f"a {self.kind} design has no {listing(extra)}; change the kind, or drop that")
        if self.kind in ("random", "sobol") and self.points is None:
            raise ValueError("say how many configurations to run, as in points = 50")
        if self.kind == "adaptive" and not (self.points or self.budget or self.accuracy or self.plateau):
            raise ValueError("say when to stop, with budget, accuracy, plateau or points")
        if self.aim is not None and self.goal != "learn":
            raise ValueError('an aim goes with goal = "learn"')
        return self


class SweepKeys(KeyTable):
    """The whole file, except the table of its launcher."""

    command: Annotated[Arguments, Field(min_length=1)]
    launcher: Arguments = []
    repeats: Annotated[Count, Field(le=MOST_REPEATS)] = 1
    warmups: Annotated[int, Field(ge=0, le=MOST_REPEATS)] = 0
    timeout: Text | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    target: str = "time"
    constraints: Texts = []
    parameters: Annotated[dict[str, Any], Field(min_length=1)]
    derived: dict[str, Text] = {}
    environment: dict[str, Text] = {}
    templates: dict[str, Text] = {}
    metrics: dict[
        str,
        Annotated[MetricKeys, BeforeValidator(lambda value: {"pattern": value} if isinstance(value, str) else value)],
    ] = {}
    design: DesignKeys = DesignKeys()


def check_total(points: int, repeats: int) -> None:
    if points * repeats > MOST_RUNS:
        raise PerfcastError(
            f"{pluralise(points, 'configuration')} with {pluralise(repeats, 'repeat')} are {points * repeats:,} runs; "
            f'the limit is {MOST_RUNS:,}. Use fewer values or repeats, or a [design] with kind = "sobol" and points.'
        )


def names_in(text: str, known: Collection[str]) -> set[str]:
    names = set()
    for inside in filter(None, (match["inside"] for match in _BRACES.finditer(text))):
        remedy = f"For literal braces write {{{{{inside}}}}}."
        if inside in known:
            names.add(inside)
        elif NAME.fullmatch(inside):
            raise PerfcastError(f"{unknown('placeholder', inside, known)} {remedy}")
        elif (first := NAME.match(inside.strip())) and first[0] in known:
            raise PerfcastError(f"{{{inside}}} holds more than a name. Calculate it under [derived]. {remedy}")
    return names


def fill(text: str, values: Mapping[str, Any]) -> str:
    """`{{name}}` gives `{name}`. Other braces stay: those of JSON, of `${HOME}`, and those within a value."""

    def replacement(match: re.Match[str]) -> str:
        return spelt(values[match["inside"]]) if match["inside"] in values else match["doubled"] or match[0]

    return _BRACES.sub(replacement, text)


def spelt(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def seconds_in(key: str, text: str) -> float:
    seconds = parse_duration(text) or parse_number(text)
    if seconds is None or not 0 < seconds < math.inf:
        raise PerfcastError(f'{key} must be a duration such as "90s", "10m" or "1:30:00", not {text!r}.')
    return seconds
