"""`perfcast.fit`."""

from collections.abc import Sequence
from typing import Any, overload

from perfcast.api.read import read
from perfcast.model.fitting import Source, fit_dataset
from perfcast.model.group import ModelGroup
from perfcast.model.group_fitting import fit_groups
from perfcast.model.model import Model
from perfcast.readers.batch import Data
from perfcast.runs.dataset import understand
from perfcast.runs.groups import understand_groups
from perfcast.runs.selection import Names


@overload
def fit(runs: Data, target: str | None = None, *, by: None = None, **options: Any) -> Model: ...
@overload
def fit(runs: Data, target: str | None = None, *, by: str, **options: Any) -> ModelGroup: ...
def fit(  # type: ignore[misc]
    runs: Data,
    target: str | None = None,
    *,
    params: Names | None = None,
    categorical: Names | None = None,
    unit: str | None = None,
    where: Names | None = None,
    region: Names | None = None,
    by: str | None = None,
    method: str = "auto",
    formula: str | None = None,
    source: Source | Sequence[Source] | None = None,
    seed: int = 0,
    device: str = "auto",
    jobs: int | None = None,
) -> Model | ModelGroup:
    """Fit a model to measured runs. `print(model)` says what was chosen and how far to trust it.

    Args:
        runs: A table with a row per run, or anything that `read` takes.
        target: The measured column to predict. By default the time, else a rate.
        params: The columns to predict it from. By default every setting that varies.
        categorical: Numeric columns whose values name choices, not amounts.
        unit: The target's unit, where the data gives none.
        where: Conditions that a run must meet, such as "ranks <= 128".
        region: Of a profile, the regions to model, by name or glob. By default the whole program.
        by: A column, such as "region". The result is a `ModelGroup`, with a model for each of its values.
        method: The name of a prediction method.
        formula: Your own model, such as "a + b * size / ranks". Names that are not parameters are fitted.
        source: What was measured on another machine: runs, a model or a model file; a list for several machines.
        seed: The same data and seed give the same model.
        device: Where `dnn` and `sbm` compute: "auto", "cpu", "cuda" or "cuda:N".
        jobs: How many cores fit the groups of `by`.
    """
    meaning: dict[str, Any] = {"params": params, "categorical": categorical, "unit": unit, "where": where}
    meaning |= {"target": target, "region": region}
    fitting: dict[str, Any] = {"method": method, "formula": formula, "source": source, "seed": seed, "device": device}
    if by is None:
        return fit_dataset(understand(read(runs), **meaning), **fitting)
    return fit_groups(understand_groups(read(runs), by, **meaning), jobs=jobs, **fitting)
