"""What the user can say about a table's columns."""

from dataclasses import dataclass

import pandas as pd

from perfcast.runs.selection import Names
from perfcast.support.errors import PerfcastError


@dataclass(frozen=True)
class ColumnOptions:
    """Each overrules one inferred choice. `perfcast.fit` describes them."""

    target: str | None = None
    params: Names | None = None
    categorical: Names | None = None
    unit: str | None = None
    where: Names | None = None
    region: Names | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            several = pd.api.types.is_list_like(value) and name not in ("target", "unit")
            if not (value is None or isinstance(value, str) or several):
                raise PerfcastError(f"`{name}` must be text, not {value!r}.")


INFERRED = ColumnOptions()
