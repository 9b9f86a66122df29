"""Options in messages: as keywords in Python, and as flags on the command line."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Options = TypeVar("Options", bound="DataclassInstance")
Result = TypeVar("Result")

_as_flags = False


def option(keyword: str, value: object = None, *, in_python: str | None = None) -> str:
    """`unit='s'` or `--unit s`; without a value, `unit=` or `--unit`. `in_python` replaces the keyword."""
    if not _as_flags:
        return in_python or f"{keyword}={'' if value is None else repr(value)}"
    flag = ("--" if len(keyword) > 1 else "-") + keyword.replace("_", "-")
    return flag if value is None or value is True else f"{flag} {shlex.quote(str(value))}"


@contextmanager
def naming_flags(as_flags: bool = True) -> Iterator[None]:
    global _as_flags
    before, _as_flags = _as_flags, as_flags
    try:
        yield
    finally:
        _as_flags = before


def for_worker(function: Callable[..., Result]) -> Callable[..., Result]:
    """`function`, naming options in another process as they are named in this one."""
    return partial(_call, _as_flags, function)


def _call(as_flags: bool, function: Callable[..., Result], *arguments: Any) -> Result:
    with naming_flags(as_flags):
        return function(*arguments)


def gather(kind: type[Options], arguments: Mapping[str, Any]) -> Options:
    """Typed options from the `locals()` of a public function, whose arguments are named as their fields."""
    return kind(**{field.name: arguments[field.name] for field in fields(kind) if field.name in arguments})
