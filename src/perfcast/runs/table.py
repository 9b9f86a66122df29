"""A table of runs, with what is known about it beyond its cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from perfcast.runs.roles import ColumnKind, Role
from perfcast.runs.selection import Names, select_rows
from perfcast.support.notes import Note
from perfcast.support.text import pluralise

STEPS_DONE = "steps_done"  # the column in which a run that was cut short keeps the steps that its lower bound is for


@dataclass(frozen=True, eq=False)
class Runs:
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    sources: Sequence[str] = ()  # the files that were read
    format: str = ""
    units: Mapping[str, str] = field(default_factory=dict)  # by column; a reader gives durations in "s"
    kinds: Mapping[str, ColumnKind] = field(default_factory=dict)  # only where the format settles it
    roles: Mapping[str, Role] = field(default_factory=dict)  # where the format says what a setting counts
    target: str | None = None  # the format's own main measurement
    exclusive: bool = False  # whether a region's time leaves out that of the regions inside it
    notes: Sequence[Note] = ()  # whatever was skipped, converted or assumed

    @property
    def origin(self) -> str:
        return origin_of(self.sources)

    def having(self, *kinds: ColumnKind) -> list[str]:
        return [name for name in self.table.columns if self.kinds.get(name) in kinds]

    def with_table(self, table: pd.DataFrame) -> "Runs":
        return replace(self, table=table)

    def narrowed_to(self, table: pd.DataFrame) -> "Runs":
        """Without what was known of the columns that this table lacks."""
        units = {name: unit for name, unit in self.units.items() if name in table}
        kinds = {name: kind for name, kind in self.kinds.items() if name in table}
        roles = {name: role for name, role in self.roles.items() if name in table}
        return replace(self, table=table, units=units, kinds=kinds, roles=roles)

    def with_kinds(self, kinds: Mapping[str, ColumnKind]) -> "Runs":
        return replace(self, kinds={**self.kinds, **kinds})

    def noting(self, *notes: Note) -> "Runs":
        return replace(self, notes=[*self.notes, *notes])

    def where(self, conditions: Names | None) -> "Runs":
        return self.with_table(select_rows(self.table, conditions))


def origin_of(sources: Sequence[str]) -> str:
    """What a message calls the runs of these files."""
    first, *others = sources or ["The table"]
    return f"{first} and {pluralise(len(others), 'more file')}" if others else first


def interval_columns(target: str) -> tuple[str, str]:
    """The columns in which a pilot's trial keeps the ends of its interval, as factors on the time that it predicts."""
    return f"{target}_low_factor", f"{target}_high_factor"


def startup_column(target: str) -> str:
    """The column in which a run whose log timed its steps keeps the share of start-up and warm-up."""
    return f"{target}_startup_share"


def qualifying_columns(target: str) -> list[str]:
    """Those that say how to take the target, and are no measurements of their own."""
    return [*interval_columns(target), startup_column(target)]


def lower_bound_column(target: str) -> str:
    """The column in which a timed-out run keeps how long it had run."""
    return f"{target}_at_least"
