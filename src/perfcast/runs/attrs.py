"""What a reader knows about a table beyond its cells. It travels in `DataFrame.attrs`."""

from typing import Literal, TypedDict, cast

import pandas as pd

from perfcast.runs.roles import Role

StatedRole = Literal["parameter", "category", "metric", "bookkeeping", "region"]

STEPS_DONE = "steps_done"  # the column in which a run that was cut short keeps the steps that its lower bound is for


class Attrs(TypedDict, total=False):
    sources: list[str]  # the files that were read
    format: str
    units: dict[str, str]  # by column; durations are in "s"
    roles: dict[str, StatedRole]  # by column, only where the format settles it
    setting_roles: dict[str, Role]  # by column, where the format says what a setting counts
    target: str  # the format's own main measurement
    exclusive: bool  # whether a region's time leaves out that of the regions inside it
    notes: list[str]  # sentences for the user: whatever was skipped, converted or assumed


def attrs_of(runs: pd.DataFrame) -> Attrs:
    return cast(Attrs, runs.attrs)


def lower_bound_column(target: str) -> str:
    """The column in which a timed-out run keeps how long it had run."""
    return f"{target}_at_least"
