"""`perfcast.check`: are new runs slower than a model allows?"""

import numpy as np
import pandas as pd

from perfcast.advice.inputs import Modelled, as_model
from perfcast.errors import PerfcastError
from perfcast.readers import Data, read
from perfcast.runs.attrs import attrs_of
from perfcast.runs.dataset import measured_runs, origin
from perfcast.runs.quantities import conversion
from perfcast.runs.selection import Names

RESULTS = ["measured", "predicted", "limit", "slowdown"]


def check(model: Modelled, runs: Data, *, false_alarms: float = 0.05, where: Names | None = None) -> pd.DataFrame:
    """The runs that failed, or were slower than `limit`; empty if all is well. The index counts the runs from 1.

    `false_alarms` is the chance that any run is listed when nothing has changed, however many there are.
    """
    model = as_model(model)
    schema = model.schema
    if not 1e-6 <= false_alarms < 0.5:
        raise PerfcastError(f"The chance of a false alarm must lie between 1e-6 and 0.5, not {false_alarms!r}.")
    table = read(runs)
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
