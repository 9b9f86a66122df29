"""Fitting any method to the cost of a step, so that its time follows the steps beyond those that were measured."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from perfcast.methods.common.calibration import student_quantiles
from perfcast.methods.common.forecaster import MethodFit, Narrowed
from perfcast.methods.steps.fitting import Startup, find_startup, timed_startup
from perfcast.methods.steps.form import ENOUGH_TIMED, PerStepModel, power_product
from perfcast.runs.dataset import FEWEST_CONFIGURATIONS
from perfcast.runs.repeats import Repeats
from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, Role
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats

Method = Callable[[Floats, Floats, Schema], MethodFit]

MOST_DRIVERS = 4  # sizes and process counts that the start-up may grow with


def fit_per_step(method: Method, x: Floats, y: Floats, schema: Schema, shares: Floats) -> MethodFit:
    """Where no steps vary, or the time is not proportional to them, the method is fitted as it is.

    `shares` are those of start-up in the runs, and NaN where no log shows it.
    """
    column = next((column for column in schema.step_columns if schema.names[column] not in schema.followers), None)
    if column is None or y.min() <= 0 or (startup := _startup(x, y, schema, column, shares)) is None:
        return method(x, y, schema)
    counts, overheads = x[:, column] + startup.extra_steps, startup.overhead * power_product(x, startup.exponents)
    kept = [place for place in range(x.shape[1]) if place != column]
    # With few other configurations, the steps stay a parameter, so that there is something to hold out.
    if len(np.unique(x[:, kept], axis=0)) < FEWEST_CONFIGURATIONS:
        kept = list(range(x.shape[1]))
    narrowed = replace(schema, parameters=[schema.parameters[place] for place in kept])
    cost = method(x[:, kept], (y - overheads) / counts, narrowed)
    stepped = PerStepModel(
        column,
        float(x[:, column].min()),
        float(x[:, column].max()),
        startup.overhead,
        startup.exponents,
        startup.extra_steps,
        startup.error,
        Narrowed(kept, cost.form),
        student_quantiles(1),
    )
    return MethodFit(stepped, overheads + counts * cost.held_out, cost.notes)


def _startup(x: Floats, y: Floats, schema: Schema, column: int, shares: Floats) -> Startup | None:
    roles = np.array([schema.role(name) for name in schema.names])
    is_number = ~np.isin(np.arange(len(roles)), schema.category_columns)
    drivers = np.eye(len(roles))[is_number & np.isin(roles, [*SIZE_ROLES, *PROCESS_ROLES])][:MOST_DRIVERS]
    drivers *= np.where(np.isin(roles, [Role.EDGE, Role.LOCAL_EDGE]), 3, 1)
    found: Startup | None = Startup.unseen(x.shape[1])  # steps that only changed with another parameter cannot show it
    if not any(schema.names[column] in relation.names for relation in schema.relations):
        with threadpool_limits(1):
            found = find_startup(Repeats.of(x, y), column, schema.category_columns, drivers, np.random.default_rng(0))
    if found and np.isfinite(shares).mean() >= ENOUGH_TIMED:
        return timed_startup(x, y, shares, column, drivers)
    return found
