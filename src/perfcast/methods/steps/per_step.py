"""Fitting any method to the cost of a step, so that its time follows the steps beyond those that were measured."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from perfcast.methods.common.calibration import student_quantiles
from perfcast.methods.common.constant import fit_constant
from perfcast.methods.common.forecaster import Forecaster, MethodFit, Narrowed
from perfcast.methods.steps.fitting import Startup, find_startup
from perfcast.methods.steps.form import PerStepModel, power_product
from perfcast.runs.dataset import FEWEST_CONFIGURATIONS, Dataset
from perfcast.runs.repeats import Repeats
from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, Role
from perfcast.runs.schema import Schema
from perfcast.runs.table import startup_column
from perfcast.support.arrays import Floats, row_places

Method = Callable[[Floats, Floats, Schema], MethodFit]

MOST_DRIVERS = 4  # sizes and process counts that the start-up may grow with


def fit_per_step(method: Method, x: Floats, y: Floats, schema: Schema) -> MethodFit:
    """Where no steps vary, or the time is not proportional to them, the method is fitted as it is."""
    column = next((column for column in schema.step_columns if schema.names[column] not in schema.followers), None)
    if column is None or y.min() <= 0 or (startup := _startup(x, y, schema, column)) is None:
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


def fit_step_cost(method: Method, dataset: Dataset, form: Forecaster) -> Forecaster | None:
    """Of the lasting cost of a step, where a log of each configuration has told it from the start-up.

    None also where `form`, the model of the runs, has found their time to follow another law.
    """
    schema, runs = dataset.schema, dataset.schema.with_constants(dataset.successes)
    is_proportional = len(schema.steps) == 1 and len(form.proportional()) == len(schema.step_columns)
    if not is_proportional or (name := startup_column(schema.target)) not in runs:
        return None
    shares, steps = pd.to_numeric(runs[name], errors="coerce"), runs[schema.steps[0]]
    costs = (runs[schema.target] * (1 - shares) / steps).to_numpy(float)
    kept = [place for place, own in enumerate(schema.names) if own not in schema.steps]
    x, is_timed = schema.encode(runs)[:, kept], np.isfinite(costs) & (costs > 0)
    if not is_timed.any() or (row_places(x, x[is_timed]) < 0).any():
        return None
    if not kept:
        return Narrowed(kept, fit_constant(costs[is_timed]).form)
    relations = [own for own in schema.relations if schema.steps[0] not in own.names]
    narrowed = replace(schema, parameters=[schema.parameters[place] for place in kept], relations=relations)
    return Narrowed(kept, method(x[is_timed], costs[is_timed], narrowed).form)


def _startup(x: Floats, y: Floats, schema: Schema, column: int) -> Startup | None:
    if any(schema.names[column] in relation.names for relation in schema.relations):
        return Startup.unseen(x.shape[1])  # steps that only changed with another parameter cannot show it
    roles = np.array([schema.role(name) for name in schema.names])
    is_number = ~np.isin(np.arange(len(roles)), schema.category_columns)
    drivers = np.eye(len(roles))[is_number & np.isin(roles, [*SIZE_ROLES, *PROCESS_ROLES])][:MOST_DRIVERS]
    drivers *= np.where(np.isin(roles, [Role.EDGE, Role.LOCAL_EDGE]), 3, 1)
    with threadpool_limits(1):
        return find_startup(Repeats.of(x, y), column, schema.category_columns, drivers, np.random.default_rng(0))
