"""Are new runs slower than a model allows?"""

import numpy as np
import pandas as pd

from perfcast.model.group import FittedGroup
from perfcast.model.model import FittedModel
from perfcast.runs.dataset import origin
from perfcast.runs.extending import measured_like
from perfcast.runs.frames import beside, plain_frame
from perfcast.runs.schema import labels
from perfcast.runs.selection import Names, find_column, select_rows
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.text import listing


def find_slow_runs(
    model: FittedModel | FittedGroup, table: pd.DataFrame, false_alarms: float, where: Names | None
) -> tuple[pd.DataFrame, list[Note]]:
    if not 1e-6 <= false_alarms < 0.5:
        raise PerfcastError(f"The chance of a false alarm must lie between 1e-6 and 0.5, not {false_alarms!r}.")
    if isinstance(model, FittedModel):
        return _slow_runs(model, table, false_alarms, where)
    table = select_rows(plain_frame(table), where)
    names = labels(table[find_column(model.by, table)])
    parts = {name: table[names == name] for name in model if (names == name).any()}
    if not parts:
        raise PerfcastError(f"{origin(table)} has no {model.by} that the model knows. It knows {listing(model)}.")
    found = {name: _slow_runs(model[name], part, false_alarms / len(parts), None) for name, part in parts.items()}
    slow = pd.concat({name: part for name, (part, _) in found.items()}, names=[model.by]).reset_index(model.by)
    slow.attrs = {"checked": sum(part.attrs["checked"] for part, _ in found.values())}
    notes = [note for _, own in found.values() for note in own]
    if strangers := sorted(set(names) - set(model)):
        notes.append(Caution(f"Not checked, for lack of a model: {listing(strangers)}."))
    return slow, notes


def _slow_runs(
    model: FittedModel, table: pd.DataFrame, false_alarms: float, where: Names | None
) -> tuple[pd.DataFrame, list[Note]]:
    try:
        table = measured_like(model.schema, table, where).runs
        each = max(false_alarms / len(table), 1e-9)  # Bonferroni's correction holds for dependent errors too
        band = model.forecast(table, 1 - 2 * each)
    except PerfcastError as error:
        raise PerfcastError(f"{origin(table)}: {error}") from error
    measured, is_rate = table[model.target].to_numpy(float), model.schema.target_kind == "rate"
    limit = band.low if is_rate else band.high
    with np.errstate(all="ignore"):
        slowdown = band.predicted / measured if is_rate else measured / band.predicted
    results = pd.DataFrame({"measured": measured, "predicted": band.predicted, "limit": limit, "slowdown": slowdown})
    found = beside(band.query.settings, results, ["run"]).set_axis(table.index + 1).rename_axis("run")
    found = found[~(measured >= limit if is_rate else measured <= limit)]
    found.attrs = {"checked": len(table)}
    return found, band.notes
