"""`perfcast.check`: are new runs slower than a model allows?"""

import numpy as np
import pandas as pd

from perfcast.advice.inputs import Modelled, as_model
from perfcast.model.group import ModelGroup
from perfcast.model.model import Model
from perfcast.readers.batch import Data, read_runs
from perfcast.runs.attrs import attrs_of
from perfcast.runs.dataset import measured_runs, origin
from perfcast.runs.frames import plain_frame
from perfcast.runs.quantities import conversion
from perfcast.runs.schema import labels
from perfcast.runs.selection import Names, find_column, select_rows
from perfcast.storage.file import is_saved_model, load
from perfcast.support.errors import PerfcastError, warn
from perfcast.support.text import listing

RESULTS = ["measured", "predicted", "limit", "slowdown"]


def check(
    model: Modelled | ModelGroup, runs: Data, *, false_alarms: float = 0.05, where: Names | None = None
) -> pd.DataFrame:
    """The runs that failed, or were slower than `limit`; empty if all is well. The index counts the runs from 1.

    `false_alarms` is the chance that any run is listed when nothing has changed, however many there are.
    With a `ModelGroup`, each region or group is checked against its own model.
    """
    if not 1e-6 <= false_alarms < 0.5:
        raise PerfcastError(f"The chance of a false alarm must lie between 1e-6 and 0.5, not {false_alarms!r}.")
    known = load(model) if is_saved_model(model) else model
    table = read_runs(runs)
    if not isinstance(known, ModelGroup):
        return _slow_runs(as_model(known), table, false_alarms, where)
    table = select_rows(plain_frame(table), where)
    names = labels(table[find_column(known.by, table)])
    if strangers := sorted(set(names) - set(known)):
        warn(f"Not checked, for lack of a model: {listing(strangers)}.")
    parts = {name: table[names == name] for name in known if (names == name).any()}
    if not parts:
        raise PerfcastError(f"{origin(table)} has no {known.by} that the model knows. It knows {listing(known)}.")
    found = {name: _slow_runs(known[name], part, false_alarms / len(parts), None) for name, part in parts.items()}
    slow = pd.concat(found, names=[known.by]).reset_index(known.by)
    slow.attrs = {"checked": sum(part.attrs["checked"] for part in found.values())}
    return slow


def _slow_runs(model: Model, table: pd.DataFrame, false_alarms: float, where: Names | None) -> pd.DataFrame:
    schema = model.schema
    try:
        table, target, _, _ = measured_runs(
            table, target=schema.target, where=where, region=schema.region_globs or None
        )
        unit = attrs_of(table).get("units", {}).get(target)
        factor = conversion(unit, schema.unit) if unit and schema.unit and unit != schema.unit else 1.0
        if factor is None:
            raise PerfcastError(f"{target} is in {unit}, but the model's in {schema.unit}. Convert it.")
        each = max(false_alarms / len(table), 1e-9)  # Bonferroni's correction holds for dependent errors too
        band = model.predict_table(table, 1 - 2 * each).set_axis(table.index + 1)
    except PerfcastError as error:
        raise PerfcastError(f"{origin(table)}: {error}") from error
    measured, is_rate = table[target].to_numpy(float) * factor, schema.target_kind == "rate"
    predicted, limit = band["predicted"].to_numpy(), band["low" if is_rate else "high"].to_numpy()
    with np.errstate(all="ignore"):
        slowdown = predicted / measured if is_rate else measured / predicted
    results = pd.DataFrame(dict(zip(RESULTS, (measured, predicted, limit, slowdown), strict=True)), band.index)
    settings = band.iloc[:, :-4].rename(columns=lambda name: f"{name}_parameter" if name in [*RESULTS, "run"] else name)
    found: pd.DataFrame = settings.join(results)[~(measured >= limit if is_rate else measured <= limit)]
    found.attrs = {"checked": len(table)}
    return found.rename_axis("run")
