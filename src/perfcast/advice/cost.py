"""What a run costs: core-hours, or the site's own expression."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.expressions import Expression
from perfcast.runs.quantities import seconds_per
from perfcast.runs.schema import Schema
from perfcast.runs.selection import evaluate, is_numeric
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.options import option

SECONDS_PER_HOUR = 3600


def core_columns(points: pd.DataFrame) -> list[str]:
    """The columns whose product is the number of cores: ranks and threads, or nodes, ranks per node and threads."""
    names = [str(name) for name, column in points.items() if is_numeric(column) and (column > 0).all()]
    kinds: dict[str, list[str]] = {}
    for name in names:
        kinds.setdefault(kind_of_count(name), []).append(name)
    first = {kind: found[:1] for kind, found in kinds.items()}
    per_node = first.get("nodes", []) + first.get("per node", [])
    return first.get("cores") or (first.get("ranks") or kinds.get("grid") or per_node) + first.get("threads", [])


def kind_of_count(name: str) -> str:
    words = set(vocabulary.words(name))
    if name.lower() in ("px", "py", "pz", "npx", "npy", "npz"):
        return "grid"
    if not vocabulary.counts_processes(name) or "block" in words:  # a GPU block's threads cost nothing
        return ""
    if "ppn" in words or {"per", "node"} <= words:
        return "per node"
    if "per" in words or words & {"threads", "nthreads"}:
        return "threads"
    if words & {"nodes", "nnodes"}:
        return "nodes"
    return "cores" if words & {"cores", "ncores", "cpus", "ncpus"} else "ranks"


def cores(points: pd.DataFrame) -> Floats:
    return np.asarray(points[core_columns(points)].to_numpy(float).prod(axis=1))


@dataclass(frozen=True)
class Cost:
    """An expression may use the parameters, the target, and for a time with a unit `hours` and `seconds`."""

    schema: Schema
    expression: str | None = None

    @property
    def seconds_per_unit(self) -> float | None:
        return seconds_per(self.schema.unit or "")

    @property
    def is_absolute(self) -> bool:
        """If not, costs can be compared with each other, but not with a budget."""
        return bool(self.expression or self.seconds_per_unit)

    def describe(self, points: pd.DataFrame) -> str:
        if self.expression:
            return self.expression
        factors = " x ".join(core_columns(points)) or "1"
        if self.seconds_per_unit:
            return f"{factors} x hours"
        target = {"time": f" x {self.schema.target}", "rate": f" / {self.schema.target}", "quantity": ""}
        return factors + target[self.schema.target_kind]

    def __call__(self, points: pd.DataFrame, values: Floats) -> Floats:
        """`values` are the target's, at the points."""
        seconds = values * self.seconds_per_unit if self.seconds_per_unit else None
        if self.expression is None:
            if seconds is not None:
                return cores(points) * seconds / SECONDS_PER_HOUR
            power = {"time": 1, "rate": -1, "quantity": 0}[self.schema.target_kind]
            return np.asarray(cores(points) * np.maximum(values, np.finfo(float).tiny) ** power)
        expression = Expression(self.expression)
        times = {} if seconds is None else {"seconds": seconds, "hours": seconds / SECONDS_PER_HOUR}
        if not times and {"seconds", "hours"} & set(expression.names) - {self.schema.target, *points.columns}:
            raise PerfcastError(
                f"The cost needs the unit of {self.schema.target}. Give it with {option('unit')}, such as s."
            )
        costs = np.asarray(evaluate(expression, points.assign(**times | {self.schema.target: values})))
        if costs.dtype.kind not in "iuf" or not np.all(np.isfinite(costs) & (costs >= 0)):
            raise PerfcastError(f"The cost {self.expression!r} must be a number, 0 or more, as in nodes * 128 * hours.")
        return np.asarray(costs + np.zeros(len(points)))
