"""What a run costs: the hours of whatever is charged, or the site's own expression."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from perfcast.machines.sites import Sites
from perfcast.runs.expressions import Expression
from perfcast.runs.layout import Layout
from perfcast.runs.schema import Parameter, Schema
from perfcast.runs.selection import evaluate, match_name
from perfcast.runs.setting_roles import setting_roles
from perfcast.runs.table import Runs
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.options import option

SECONDS_PER_HOUR = 3600


def with_settings_of(schema: Schema, settings: pd.DataFrame) -> Schema:
    """For runs that are still to be made, of whose settings the schema may know few or none."""
    roles = setting_roles(Runs(settings)) | {name: schema.roles[name] for name in schema.settings}
    known = schema.settings | {str(name): Parameter.of(column) for name, column in settings.items()}
    varied = [own for name, own in known.items() if own.count > 1 or name in schema.names]
    return replace(schema, parameters=varied, constants=[p for p in known.values() if p not in varied], roles=roles)


@dataclass(frozen=True)
class Cost:
    """An expression may use the settings, the target, and for a time with a unit `hours` and `seconds`."""

    work: Work
    expression: str | None = None

    @classmethod
    def at(cls, sites: Sites, work: Work, expression: str | None) -> "Cost":
        """By default the machine's own charge, if these runs give all that it names."""
        charge, schema = sites.only and sites.only.cost, work.schema
        if expression or not charge or not work.seconds_per_unit:
            return cls(work, expression)
        counted = ["nodes"] * (Layout(schema).node_counts(pd.DataFrame()) is not None)
        known = [*schema.settings, schema.target, "seconds", "hours", *counted]
        return cls(work, charge if all(match_name(name, known) for name in Expression(charge).names) else None)

    @property
    def layout(self) -> Layout:
        return Layout(self.work.schema)

    def check_absolute(self, purpose: str = "A budget") -> None:
        """Otherwise costs can be compared with each other, but are not those of whole runs."""
        if not self.expression or {"seconds", "hours"} & set(Expression(self.expression).names):
            self.work.whole_run_seconds(purpose)

    @property
    def unit(self) -> str:
        """Such as `node-hours`, or `node-hours per ns` of a rate. Without a unit of time, the formula."""
        work = self.work
        if self.expression or not work.seconds_per_unit or not (work.is_whole_run or work.per_unit):
            return self.formula
        return self.layout.unit + ("" if work.is_whole_run or not work.per_unit else f" per {work.per_unit.singular}")

    @property
    def formula(self) -> str:
        work, factors = self.work, " x ".join(self.layout.charged) or "1"
        if self.expression or not work.metric.measures_speed:
            return self.expression or factors
        if work.seconds_per_unit and (work.is_whole_run or work.per_unit):
            return f"{factors} x hours" + self.unit.removeprefix(self.layout.unit)
        return f"{factors} {'x' if work.metric.is_time else '/'} {work.metric.name}"

    def __call__(self, points: pd.DataFrame, answers: Floats) -> Floats:
        work, schema = self.work, self.work.schema
        times = work.durations(answers, points)
        if self.expression is None:
            in_hours = work.seconds_per_unit and (work.is_whole_run or work.per_unit)
            each = times / (SECONDS_PER_HOUR if in_hours else work.seconds_per_unit or 1)
            return self.layout.product(self.layout.charged, points) * (each if work.metric.measures_speed else 1)
        expression, known = Expression(self.expression), {schema.target: work.as_target(answers, points)}
        if work.seconds_per_unit:
            known = {"seconds": times, "hours": times / SECONDS_PER_HOUR} | known
        elif {"seconds", "hours"} & set(expression.names) - {schema.target, *points.columns}:
            raise PerfcastError(
                f"The cost needs the unit of {schema.target}. Give it with {option('unit')}, such as s."
            )
        if not match_name("nodes", schema.settings) and (nodes := self.layout.node_counts(points)) is not None:
            known["nodes"] = nodes
        costs = np.asarray(evaluate(expression, work.shown(schema.with_constants(points)).assign(**known)))
        if costs.dtype.kind not in "iuf" or not np.all(np.isfinite(costs) & (costs >= 0)):
            raise PerfcastError(f"The cost {self.expression!r} must be a number, 0 or more, as in nodes * 128 * hours.")
        return np.asarray(costs + np.zeros(len(points)))
