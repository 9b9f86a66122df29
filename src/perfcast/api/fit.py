"""`fit`, `load` and `predict`."""

from collections.abc import Mapping, Sequence
from typing import Any, overload

import pandas as pd

from perfcast.advice.relative import speedups
from perfcast.api.frames import Data, runs_in
from perfcast.api.history import History
from perfcast.api.legend import add_legend, announce_model
from perfcast.api.machines import Described, Machines, for_machine, machine_among, machines_in
from perfcast.api.model import Model, ModelGroup, predicted_table, public
from perfcast.api.resolve import Modelled, Sources, picked, resolve, settings_among
from perfcast.history.forecast import FittedHistory
from perfcast.model.model import DEFAULT_LEVEL, FitOptions
from perfcast.runs.grid import Values, crossed
from perfcast.runs.options import ColumnOptions
from perfcast.runs.selection import Names
from perfcast.runs.work import Work
from perfcast.storage import file
from perfcast.support.files import PathLike
from perfcast.support.notes import Progress, announce


@overload
def fit(runs: Modelled, target: str | None = None, *, by: None = None, **options: Any) -> Model: ...
@overload
def fit(runs: Modelled, target: str | None = None, *, by: str, **options: Any) -> ModelGroup: ...
def fit(  # type: ignore[misc]
    runs: Modelled,
    target: str | None = None,
    *,
    params: Names | None = None,
    categorical: Names | None = None,
    unit: str | None = None,
    where: Names | None = None,
    region: Names | None = None,
    roles: Mapping[str, str] | Sequence[str] | None = None,
    wide: str | None = None,
    long: bool = False,
    by: str | None = None,
    method: str = "auto",
    formula: str | None = None,
    source: Sources = None,
    machines: Machines = None,
    seed: int = 0,
    device: str = "auto",
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Model | ModelGroup:
    """Fit a model to measured runs. `print(model)` says what was chosen and how far to trust it.

    Args:
        runs: A table with a row per run, or anything that `read` takes. A model or a model file is
            returned as it is, but for `unit` and `region`; `target` or `machines` refit it to its stored runs.
        target: The measured column to predict. By default the time, else a rate.
        params: The columns to predict it from. By default every setting that varies.
        categorical: Numeric columns whose values name choices, not amounts.
        unit: The target's unit, where the data gives none.
        where: Conditions that a run must meet, such as "ranks <= 128".
        region: Of a profile, the regions to model, by name or glob. By default the whole program.
        roles: The part that a column plays, where perfcast took it for another, such as {"L": "edge", "nt": "steps"}.
        wide: Stack a table that has a column for each value of a parameter, and call that parameter so. To choose the
            columns too, write "machine=summit,frontier".
        long: Take each row as one run, and stack no columns.
        by: A column, such as "region". The result is a `ModelGroup`, with a model for each of its values.
        method: The name of a prediction method.
        formula: Your own model, such as "a + b * size / ranks". Names that are not parameters are fitted.
        source: What was measured on another machine: runs, a model or a model file; a list for several machines.
        machines: Where the runs were made: a `Machine`, its file or a name such as "2x EPYC 7742"; or a dict of them,
            by the labels in the runs' column of machines. By default what the logs say, or PERFCAST_MACHINE.
        seed: The same data and seed give the same model.
        device: Where `dnn` and `sbm` compute: "auto", "cpu", "cuda" or "cuda:N".
        jobs: How many cores fit the groups of `by`.
        progress: Called with the number of groups fitted, and their total.
    """
    columns = ColumnOptions(
        target, params, categorical, unit=unit, where=where, region=region, roles=roles, wide=wide, long=long
    )
    options = FitOptions(method=method, formula=formula, seed=seed, device=device, machines=machines_in(machines))
    return public(resolve(runs, columns, options, source, by, jobs, progress))


def load(path: PathLike) -> Model | ModelGroup | History:
    """Read what `save` or `perfcast fit -o` wrote: a `Model`, a `History`, or after a fit with `by` a `ModelGroup`."""
    stored = file.load(path)
    return History(stored) if isinstance(stored, FittedHistory) else public(stored)


def predict(
    model: Modelled,
    values: Values | None = None,
    *,
    points: Data | None = None,
    level: float = DEFAULT_LEVEL,
    relative_to: Values | None = None,
    on: Described | None = None,
) -> pd.DataFrame:
    """The table of `predict_table`, at every combination of `values`, for each row of `points`.

    Where the runs have memory, `memory` and `memory_high` are the bytes on the fullest node.

    Args:
        model: A model, a group of models, a model file, or runs.
        values: A value or a list by name, or assignments such as "ranks=2:1024:x2 size=1M". With an amount
            of work, such as ns=500, `predicted` is the time of the whole run, and in seconds if the target is a rate.
        points: A table with a row per point, or anything that `read` takes.
        level: The probability that one new run lands in the interval.
        relative_to: Such as {"machine": "a"}. The table then has each point's `speedup` over the same point with that
            value, whose prediction is the `reference`; `low` and `high` bound the speed-up of typical runs.
        on: Answer for this machine: a `Machine`, its file, or a name such as "H100 SXM".
    """
    chosen, values = picked(model, values)
    known = resolve(chosen)
    values, on = machine_among(known, values, on) if relative_to is None else (values, on)
    known, rows = for_machine(known, on), None if points is None else runs_in(points)
    announce_model(known)
    given = settings_among(values, known.dataset)
    if relative_to is None:
        return predicted_table(known, crossed(given, rows, known.schema), level)
    table, notes = speedups(known, given, rows, settings_among(relative_to, known.dataset), level)
    announce(notes)
    add_legend(table, known, Work.of(known.dataset, given), level)
    return table
