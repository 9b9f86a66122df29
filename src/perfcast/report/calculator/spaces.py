"""What the calculator tabulates, as functions of the reader's values: the prediction, the memory and the price."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from perfcast.methods.common.scale import TargetScale
from perfcast.model.model import FittedModel
from perfcast.model.query import Query
from perfcast.report.calculator.grid import Function
from perfcast.report.calculator.knots import log_steps
from perfcast.report.calculator.offer import Offer, Space
from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, Role
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError

FEW_NUMBERS = 2  # with no more parameters that are numbers, there is room to let each reach as far as a size
NODES_WITH_KNOTS = 64  # one more node then changes a figure by less than 2%
EVERY_COUNT = np.arange(1.0, 2**14)
LOGARITHM = TargetScale(0.0, signed=False)

Columns = dict[str, Floats]  # the encoded values of settings


def field_names(schema: Schema) -> list[str]:
    """The parameters, and steps that never varied."""
    return [name for name in schema.settings if name in [*schema.names, *schema.steps]]


def free_names(model: FittedModel, bound: set[str]) -> list[str]:
    """The settings that a prediction depends on, and that follow no others; the most important first.

    Counts and sizes lead, unless a rule of the runs has `bound` them to a few combinations. Steps that never varied
    come before them, since they need few knots and every production run has other steps.
    """
    schema = model.schema
    names = [name for name in field_names(schema) if name in schema.steps or name not in schema.dependents]
    amounts = set(schema.having(*PROCESS_ROLES, *SIZE_ROLES, Role.STEPS)) - bound
    return sorted(names, key=lambda name: (name not in amounts, -model.importance.get(name, 1)))


def predictions(model: FittedModel, names: list[str], start: Mapping[str, float]) -> Space:
    """Without the floors that time-outs set, which are boxes that a grid cannot hold."""
    schema, dataset = model.schema, replace(model.dataset, runs=model.dataset.successes)
    finished, scale = replace(model, dataset=dataset), TargetScale.of(dataset.repeats.values)

    def band(values: Columns) -> Floats:
        if schema.dependents:
            query = Query.of(dataset, _table(schema, values))
        else:  # without a table, which costs more than a small model does
            fixed = [(setting, values[setting.name]) for setting in schema.constants if setting.name in values]
            query = Query(dataset, np.column_stack([values[name] for name in schema.names]), fixed, [])
        found = finished.band(query)
        return found if scale.knee else np.where(found[:, :1] > 0, found, np.nan)

    return _space(model, band, scale, names, start)


@dataclass(frozen=True)
class Figures:
    """Tabulates what goes with a model's predictions, each over only the settings that change it."""

    model: FittedModel
    free: list[str]
    start: Mapping[str, float]
    most: int  # values in a grid

    def exact(self, figure: Callable[[pd.DataFrame], Floats], *, at_any_count: bool = False) -> Offer | None:
        """Of a function of all settings. One that rounds up, as a site's charge may, can jump `at_any_count`."""
        schema = self.model.schema

        def band(values: Columns) -> Floats:
            return np.repeat(figure(schema.with_constants(_table(schema, values)))[:, None], 3, axis=1)

        space = _space(self.model, band, LOGARITHM, field_names(schema), self.start, reaches_far=True)
        counts = schema.having(*PROCESS_ROLES) if at_any_count else []
        return self._offer(replace(space, suspects={**space.suspects, **dict.fromkeys(counts, EVERY_COUNT)}))

    def forecast(self, figure: Callable[[pd.DataFrame], Floats]) -> Offer | None:
        """Of a typical value and its upper bound."""

        def band(values: Columns) -> Floats:
            typical, high = figure(self.model.dataset.completed(_table(self.model.schema, values))).T
            return np.column_stack([typical, typical**2 / high, high])

        return self._offer(_space(self.model, band, LOGARITHM, self.free, self.start))

    def _offer(self, space: Space) -> Offer | None:
        if (names := space.changing()) is None:
            return None
        offer = space.offer(names, self.most)
        return replace(offer, held={name: value for name, value in offer.held.items() if name in names})


def _space(
    model: FittedModel,
    band: Callable[[Columns], Floats],
    scale: TargetScale,
    names: list[str],
    start: Mapping[str, float],
    *,
    reaches_far: bool = False,
) -> Space:
    schema, points = model.schema, model.dataset.repeats.points
    settings = [schema.settings[name] for name in names]
    varied = dict(zip(schema.names, points.T, strict=True))
    runs = np.column_stack([varied.get(own.name, np.full(len(points), own.low)) for own in settings])
    is_few = sum(not setting.is_category for setting in settings) <= FEW_NUMBERS
    axes = [
        log_steps(setting, schema.role(setting.name), np.unique(values), reaches_far=reaches_far or is_few)
        for setting, values in zip(settings, runs.T, strict=True)
    ]
    suspects = {name: _suspects(model, name) for name in names}
    amounts = names if reaches_far else schema.having(*PROCESS_ROLES, *SIZE_ROLES, Role.STEPS)
    function = _where_defined(lambda points: band(dict(zip(names, points.T, strict=True))))
    return Space(function, scale, axes, suspects, amounts, np.array([start[name] for name in names]), runs)


def _suspects(model: FittedModel, name: str) -> Floats:
    """The model's cliffs, powers of two among the runs, and whole nodes."""
    schema, setting = model.schema, model.schema.settings[name]
    cliffs = [cliff.at for cliff in model.form.cliffs() if schema.names[cliff.column] == name]
    powers = 2.0 ** np.arange(np.log2(setting.high) if setting.kind == "integer" and setting.low > 0 else 0)
    sizes = (schema.cores_per_node, schema.gpus_per_node) if schema.role(name) in PROCESS_ROLES else ()
    return np.concatenate([cliffs, powers, *(size * (np.arange(NODES_WITH_KNOTS) + 1) for size in sizes if size)])


def _table(schema: Schema, values: Columns) -> pd.DataFrame:
    return pd.DataFrame({name: schema.settings[name].decode(own) for name, own in values.items()})


def _where_defined(function: Function) -> Function:
    """NaN where it refuses, as a user's formula may."""

    def defined(points: Floats) -> Floats:
        try:
            with np.errstate(all="ignore"):
                return function(points)
        except PerfcastError:
            if len(points) == 1:
                return np.full((1, 3), np.nan)
            return np.vstack([defined(half) for half in np.array_split(points, 2)])

    return defined
