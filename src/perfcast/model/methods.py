"""The named methods. A new one is an estimator and a line in METHODS."""

from collections.abc import Callable
from typing import NamedTuple, cast

from perfcast.arrays import Floats
from perfcast.estimators import AutoRegressor
from perfcast.forms.forecast import Forecaster
from perfcast.runs.schema import Schema


class Fitted(NamedTuple):
    form: Forecaster
    held_out: Floats  # each run's prediction without its configuration; NaN where it was not checked


Method = Callable[[Schema, Floats, Floats, int], Fitted]


def _auto(schema: Schema, x: Floats, y: Floats, seed: int) -> Fitted:
    estimator = AutoRegressor(schema.category_columns, schema.target_kind == "rate", seed).fit(x, y)
    return Fitted(cast(Forecaster, estimator.form_), estimator.held_out_)


METHODS: dict[str, Method] = {"auto": _auto}
