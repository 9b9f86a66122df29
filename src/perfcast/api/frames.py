"""The way from a user's DataFrame to `Runs`, and back. Its `attrs` hold what the cells do not say."""

from collections.abc import Sequence
from typing import Any, TypeVar

import pandas as pd

from perfcast.readers.batch import Readable, read_runs
from perfcast.runs.roles import ColumnKind, Role
from perfcast.runs.schema import Points
from perfcast.runs.table import Runs
from perfcast.support.errors import member_of
from perfcast.support.files import PathLike

Data = PathLike | pd.DataFrame | Sequence[PathLike | pd.DataFrame]
Other = TypeVar("Other")


def from_frame(given: pd.DataFrame | Other) -> Runs | Other:
    """Anything but a DataFrame stays as it is."""
    if not isinstance(given, pd.DataFrame):
        return given
    attrs = given.attrs
    stated = {key: attrs[key] for key in ("sources", "format", "units", "target", "exclusive", "notes") if key in attrs}
    kinds = {name: member_of(ColumnKind, "role", kind) for name, kind in attrs.get("roles", {}).items()}
    roles = {name: member_of(Role, "role", role) for name, role in attrs.get("setting_roles", {}).items()}
    return Runs(pd.DataFrame(given, copy=True), kinds=kinds, roles=roles, **stated)


def as_points(given: Points) -> Points:
    """As `from_frame`, but it spares a plain DataFrame the copy."""
    return from_frame(given) if isinstance(given, pd.DataFrame) and given.attrs else given


def to_frame(runs: Runs, **more: Any) -> pd.DataFrame:
    """`more` joins the `attrs`. What was read from files has `units` and `notes` even if they are empty."""
    stated = {"sources": list(runs.sources), "format": runs.format, "target": runs.target, "exclusive": runs.exclusive}
    by_column = {"units": runs.units, "roles": runs.kinds, "setting_roles": runs.roles}
    plain = {key: {name: str(value) for name, value in own.items()} for key, own in by_column.items()}
    attrs = stated | plain | {"notes": list(runs.notes)}
    frame = runs.table.copy()
    frame.attrs = {key: value for key, value in attrs.items() if value or (runs.sources and key in ("units", "notes"))}
    frame.attrs.update(more.items())
    return frame


def items_of(data: object) -> list[Readable]:
    items: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    return [from_frame(item) for item in items]


def runs_in(data: object) -> Runs:
    """Of anything that `perfcast.read` takes."""
    return read_runs(items_of(data))
