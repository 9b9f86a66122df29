"""The TOML description of a program's log: its keys, and what each may hold. docs/logs.md explains them."""

import re
from collections.abc import Collection
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from perfcast.readers.apps.searching import occurs
from perfcast.readers.apps.timeline import check_progress_pattern
from perfcast.readers.options import compile_pattern
from perfcast.runs.expressions import Expression
from perfcast.runs.quantities import seconds_per
from perfcast.runs.roles import RESULT_ROLES, Role
from perfcast.runs.table import STEPS_DONE, lower_bound_column, startup_column
from perfcast.runs.work_units import is_time_step
from perfcast.support.errors import unknown
from perfcast.support.keys import KeyTable

MOST_VALUES = 100  # each is a search of the whole log


def _pattern(text: object) -> object:
    return compile_pattern(text, repr(text)) if isinstance(text, str) else text


def _formula(text: object) -> Expression:
    if not isinstance(text, str):
        raise ValueError(f"write a formula as text, such as 'rows * columns', not {text!r:.60}")
    return Expression(text)


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Pattern = Annotated[re.Pattern[str], BeforeValidator(_pattern)]
Patterns = Annotated[list[Pattern], BeforeValidator(_listed)]
Texts = Annotated[list[str], BeforeValidator(_listed)]
Formulas = Annotated[list[Annotated[Expression, BeforeValidator(_formula)]], BeforeValidator(_listed)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]


class Conditional(KeyTable):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    when: Pattern | None = None
    unless: Pattern | None = None

    def applies_to(self, text: str) -> bool:
        return (not self.when or occurs(self.when, text)) and not (self.unless and occurs(self.unless, text))


class ValueKeys(Conditional):
    find: Patterns = []
    take: Literal["first", "last", "sum", "count", "distinct"] = "first"
    inherit: bool = False
    formula: Formulas = []
    default: float | None = None
    text: bool = False
    role: Annotated[Role, Field(strict=False)] | None = None  # without one, the value only serves formulas
    minor: bool = False
    unit: str | None = None
    note: str | None = None

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.take != "count" and (wrong := [pattern.pattern for pattern in self.find if pattern.groups != 1]):
            raise ValueError(rf"put one pair of brackets round the value in {wrong[0]!r}, as in 'took (\S+)'")
        if self.text and (self.formula or self.default is not None or self.take not in ("first", "last")):
            raise ValueError("text can only be found, as the first or the last match")
        if self.text and self.role in RESULT_ROLES:
            raise ValueError("a result is a number, so drop text")
        return self


class ProgressKeys(Conditional):
    find: Pattern
    counts: str = "steps"
    asked: Formulas = []
    ceiling: bool = False
    first: Formulas = []
    offset: Formulas = []

    @model_validator(mode="after")
    def _has_a_clock(self) -> Self:
        check_progress_pattern(self.find)
        return self


class PhaseKeys(KeyTable):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    find: Pattern
    after: Pattern | None = None
    unit: str = "s"

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not {"name", "time"} <= self.find.groupindex.keys():
            raise ValueError(r"find: name a phase and its time, as in '^(?P<name>\w+) +(?P<time>\S+) s'")
        if not seconds_per(self.unit):
            raise ValueError(f"unit: give a unit of time, such as s or ms, not {self.unit!r:.20}")
        return self


class LogDescription(KeyTable):
    contains: Annotated[Texts, Field(min_length=1)]
    recognise: Patterns = []
    start: Pattern | None = None
    rows: Pattern | None = None
    begins: Pattern | None = None
    finished: Pattern | None = None
    failed: Pattern | None = None
    target: str = "time"
    note: str | None = None
    identity: Texts = []
    aside: dict[str, Pattern] = {}
    values: Annotated[dict[Name, ValueKeys], Field(max_length=MOST_VALUES)]
    progress: list[ProgressKeys] = []
    phases: PhaseKeys | None = None
    no_progress: str | None = None

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if not all(text.strip() for text in self.contains):
            raise ValueError("contains: give words that every such log holds, such as the program's name")
        if self.target not in self.values or self.values[self.target].role not in RESULT_ROLES:
            raise ValueError(f'add [values.{self.target}] with role = "result", or name another target')
        if taken := [
            name
            for name in (STEPS_DONE, lower_bound_column(self.target), startup_column(self.target))
            if name in self.values
        ]:
            raise ValueError(f"values.{taken[0]}: perfcast fills in that column, so choose another name")
        if self.phases and not seconds_per(self.values[self.target].unit or ""):
            raise ValueError(f"phases are parts of a time, so give values.{self.target} a unit such as s")
        in_rows = list(self.rows.groupindex) if self.rows else []
        _check_names("rows", in_rows, self.values)
        _check_names("identity", self.identity, self.values)
        numbers = list(in_rows)
        for name, value in self.values.items():
            if not (value.find or value.formula or value.default is not None or name in in_rows):
                raise ValueError(f"values.{name}: give it find, formula or default")
            _check_formulas(f"values.{name}.formula (which can use the numbers above it)", value.formula, numbers)
            if value.role is Role.TIME_STEP and not is_time_step(name):
                raise ValueError(f"values.{name}: name a time step with its unit, as in dt_fs")
            if not value.text:
                numbers.append(name)
        for progress in self.progress:
            _check_formulas("progress", [*progress.asked, *progress.first, *progress.offset], numbers)
        return self


def _check_names(place: str, names: list[str], known: Collection[str]) -> None:
    if wrong := [name for name in names if name not in known]:
        raise ValueError(f"{place}: {unknown('value', wrong[0], known)}")


def _check_formulas(place: str, formulas: list[Expression], numbers: list[str]) -> None:
    for formula in formulas:
        _check_names(place, formula.names, numbers)
        if isinstance(formula(dict.fromkeys(numbers, 1.0)), str):
            raise ValueError(f"{place}: {formula.text!r} must give a number")
