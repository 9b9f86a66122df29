"""`check`."""

import pandas as pd

from perfcast.advice.check import find_slow_runs
from perfcast.api.resolve import Modelled, resolve
from perfcast.readers.batch import Data, read_runs
from perfcast.runs.selection import Names
from perfcast.support.notes import announce


def check(model: Modelled, runs: Data, *, false_alarms: float = 0.05, where: Names | None = None) -> pd.DataFrame:
    """The runs that failed, or were slower than `limit`; empty if all is well. The index counts the runs from 1.

    `false_alarms` is the chance that any run is listed when nothing has changed, however many there are.
    With a `ModelGroup`, each region or group is checked against its own model.
    """
    known, table = resolve(model), read_runs(runs)
    announce(table.attrs.get("notes", []))
    slow, notes = find_slow_runs(known, table, false_alarms, where)
    announce(notes)
    return slow
