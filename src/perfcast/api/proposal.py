"""`scaling` and `budget`: what an allocation proposal asks for."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from perfcast.advice.best import BestOptions
from perfcast.advice.budget import plan_budget
from perfcast.advice.efficiency import USUAL_EFFICIENCY
from perfcast.advice.growing_phase import growing_phases
from perfcast.advice.plan import GOALS
from perfcast.advice.scaling import ScalingOptions, scaling_table
from perfcast.api.frames import Data, runs_in
from perfcast.api.legend import add_legend
from perfcast.api.machines import Described
from perfcast.api.resolve import Modelled, asked_of, models_of
from perfcast.model.model import DEFAULT_LEVEL
from perfcast.runs.frames import beside
from perfcast.runs.grid import Values, grid, values_as_cells
from perfcast.runs.schema import as_table
from perfcast.runs.selection import match_name
from perfcast.runs.table import Runs
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.files import IMAGE_FORMATS, PathLike, check_writable, save_figure
from perfcast.support.legend import Legend
from perfcast.support.notes import announce
from perfcast.support.text import as_html


@dataclass(frozen=True, repr=False)
class Budget:
    """The expected cost of a plan, the interval in which its real cost lands, and the same for each of its `rows`."""

    total: float
    low: float
    high: float
    unit: str
    rows: pd.DataFrame

    def to_dict(self) -> dict[str, Any]:
        """What `perfcast budget --format json` prints."""
        return vars(self) | {"rows": self.rows.to_dict("records")}

    def __repr__(self) -> str:
        return f"Total: {self._total}.\n\n{self._legend.sheet(self.rows)}"

    def _repr_html_(self) -> str:
        return as_html([("Total", self._total)], self._legend.sheet(self.rows).html)

    @property
    def _legend(self) -> Legend:
        return Legend(**self.rows.attrs.get("legend", {}))

    @property
    def _total(self) -> str:
        return self._legend.total_in_words(self.total, self.low, self.high)


def scaling(
    model: Modelled,
    values: Values | None = None,
    *,
    efficiency: float = USUAL_EFFICIENCY,
    cost: str | None = None,
    level: float = DEFAULT_LEVEL,
    unit: str | None = None,
    figure: PathLike | None = None,
    weak: bool | None = None,
    on: Described | None = None,
) -> pd.DataFrame:
    """Time, speed-up, efficiency and cost along the best-measured series, and at any other counts among `values`.

    `attrs` has the count's name as `axis`, the `kind` of scaling, "strong" or "weak", and the unit of the `cost`.
    Where the runs timed their phases, `growing` has a sentence on the one that grows in each series.

    Args:
        model: A model, a model file, or runs.
        values: Further counts, and values of the other parameters, as for `predict`. By default the largest measured
            problem, and each level of a category.
        efficiency: `largest_efficient` marks the largest count that stays at or above it.
        cost: A run's cost, if not node-hours or core-hours, such as "gpus * hours".
        level: Of the intervals.
        unit: The target's, where the runs gave none.
        figure: A .png, .svg or .pdf file to draw the table in.
        weak: Whether the problem grew with the processes. By default only where a size says so.
        on: Answer for this machine: a `Machine`, its file, or a name such as "H100 SXM".
    """
    if figure is not None:
        check_writable(figure)
        if (ending := Path(figure).suffix.lower()[1:]) not in IMAGE_FORMATS:
            raise unknown("figure format", ending, IMAGE_FORMATS)
    known, given = asked_of(model, values, unit, on)
    found = scaling_table(known, given, ScalingOptions(efficiency=efficiency, cost=cost, level=level, weak=weak))
    announce(found.notes)
    if figure is not None:
        from perfcast.report.drawing import draw_panels
        from perfcast.report.scaling import scaling_panels

        save_figure(draw_panels(scaling_panels(found, known.schema, efficiency)), figure)
    table = beside(found.points, found.results)
    table.attrs = {"axis": found.axis, "kind": "weak" if found.is_weak else "strong", "cost": found.cost}
    add_legend(table, known, found.work, level, cost=found.cost, scaled=table.index[found.is_scaled].tolist())
    if growing := growing_phases(known.dataset, found):
        table.attrs["growing"] = growing
    return table


def budget(
    model: Modelled,
    plan: Data | Mapping[str, Any] | None = None,
    values: Values | None = None,
    *,
    cost: str | None = None,
    deadline: float | str | None = None,
    efficiency: float | None = None,
    time_limit: float | str | None = None,
    level: float = DEFAULT_LEVEL,
    unit: str | None = None,
    weak: bool | None = None,
    on: Described | None = None,
) -> Budget:
    """What a campaign is expected to cost, with an interval.

    Args:
        model: A model, a model file, or runs.
        plan: A table of runs, a dict of its columns, or anything that `read` takes. `count` says how many of each,
            and `steps` or a column such as `ns` how long each is. Other columns are kept. With no column
            of processes and no goal, each row takes the largest count that is 70% efficient.
        values: In place of a plan, values such as "ns=500 count=3", with a row for each combination.
        cost: A run's cost, if not node-hours or core-hours, such as "gpus * hours".
        deadline: For a row without a count of processes, take the cheapest that finishes within this, such as "12h".
        efficiency: For such a row, take the largest count that is this efficient. Columns of these two names overrule.
        time_limit: The queue's longest, such as "24h". `restarts` then says how many each run needs.
        level: Of the intervals.
        unit: The target's, where the runs gave none.
        weak: Whether the problem grew with the processes. By default only where a size says so.
        on: Answer for this machine: a `Machine`, its file, or a name such as "H100 SXM".
    """
    if (plan is None) == (values is None):
        raise PerfcastError("Give either a plan, or values such as ns=500.")
    runs = Runs(grid(values_as_cells(values))) if plan is None else _plan_in(plan)
    announce(runs.notes)
    goals = BestOptions(cost=cost, deadline=deadline, efficiency=efficiency, level=level, weak=weak)
    models = models_of(model, runs, unit, on)
    found, notes = plan_budget(models, goals, time_limit)
    asks = [name for name in found.rows if match_name(name, GOALS) and name not in found.work.schema.settings]
    add_legend(found.rows, [*models][-1], found.work, level, cost=found.unit, left_out=asks)
    announce(notes)
    return Budget(found.total, found.low, found.high, found.unit, found.rows)


def _plan_in(plan: Data | Mapping[str, Any]) -> Runs:
    """In a dict, one value stands for every row."""
    return runs_in(as_table(plan) if isinstance(plan, Mapping) else plan)
