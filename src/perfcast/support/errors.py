"""Errors and warnings, and helpers that keep the messages alike."""

import difflib
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from perfcast.support.text import listing

Member = TypeVar("Member", bound=StrEnum)


class PerfcastError(ValueError):
    """Input that perfcast cannot use. The message names the place and the remedy."""


class PerfcastWarning(UserWarning):
    """Something that the user should know before trusting a result."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put the place before the message of an error."""
    try:
        yield
    except PerfcastError as error:
        raise PerfcastError(f"{place}: {error}") from error


def unknown(kind: str, name: object, choices: Iterable[object]) -> PerfcastError:
    """The error for a name that is not among the valid ones."""
    valid = [str(choice) for choice in choices]
    nearest = difflib.get_close_matches(str(name), valid, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return PerfcastError(f"Unknown {kind} {str(name)!r}.{hint} Choose from: {listing(valid)}.")


def member_of(members: type[Member], kind: str, name: object) -> Member:
    """`kind` is what a message calls the members."""
    if name not in list(members):
        raise unknown(kind, name, members)
    return members(str(name))


def install_command(extra: str) -> str:
    """With the tool that made this environment, since pip would not reach one of pipx or uv."""
    marks = {"pipx_metadata.json": "pipx install --force", "uv-receipt.toml": "uv tool install --force"}
    tool = next((tool for mark, tool in marks.items() if Path(sys.prefix, mark).exists()), None)
    # pip can add the libraries alone, which needs no clone.
    if tool is None and (libraries := _libraries_of(extra)):
        return shlex.join(["pip", "install", *libraries])
    return f'{tool or "pip install"} ".[{extra}]" in a clone of perfcast'


def _libraries_of(extra: str) -> list[str]:
    from importlib.metadata import distributions

    lines = [line for found in distributions(name="perfcast") for line in found.requires or []]
    return list(dict.fromkeys(line.partition(";")[0] for line in lines if line.endswith(f"extra == '{extra}'")))


def optional_import(module: str, extra: str, purpose: str | Path) -> ModuleType:
    """Import a library that only an extra installs, or say how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise PerfcastError(f"{purpose} needs {module}. Run {install_command(extra)}.") from error
    except OSError as error:  # one of its shared libraries
        raise PerfcastError(f"{purpose} needs {module}, which does not load: {error}. Reinstall it.") from error
