"""Options in messages: as keywords in Python, and as flags on the command line."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

from perfcast.support.errors import PerfcastError

Result = TypeVar("Result")

_FLAGS = {"roles": "role", "machines": "machine"}  # where a flag is not named as its keyword
_as_flags = False


def option(keyword: str, value: object = None, *, in_python: str | None = None) -> str:
    """`unit='s'` or `--unit s`; without a value, `unit=` or `--unit`. `in_python` replaces the keyword."""
    if not _as_flags:
        return in_python or f"{keyword}={'' if value is None else repr(value)}"
    flag = ("--" if len(keyword) > 1 else "-") + _FLAGS.get(keyword, keyword).replace("_", "-")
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


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if not name or not text:
            raise PerfcastError(f"Cannot read {assignment!r}. Write NAME=VALUE, as in ranks=512 or ranks=2:1024:x2.")
        if name in found:
            raise PerfcastError(f"{name} is given twice. List its values once, as in {name}={found[name]},{text}.")
        found[name] = text
    return found


def check_seed(seed: int) -> None:
    if not isinstance(seed, Integral) or not 0 <= seed < 2**31:
        raise PerfcastError(f"The seed must be a whole number from 0 to {2**31 - 1}, not {seed!r}.")
