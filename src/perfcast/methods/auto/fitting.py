"""The default method's parts, put together."""

from collections.abc import Mapping, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from perfcast.methods.auto.form import Forecast
from perfcast.methods.auto.repeats import find_departures, fit_noise
from perfcast.methods.auto.surface import fit_surface
from perfcast.methods.auto.trend.fitting import fit_trend
from perfcast.methods.common.calibration import calibrate, student_quantiles
from perfcast.methods.common.features import Features
from perfcast.methods.common.forecaster import MethodFit, Narrowed
from perfcast.methods.common.sample import Sample
from perfcast.methods.common.scale import TargetScale
from perfcast.runs.layout import Layout
from perfcast.runs.repeats import MEDIAN_INEFFICIENCY, Repeats
from perfcast.runs.roles import PROCESS_ROLES, Role
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats

STEADY_SEED = 0  # a forecast must not move with the user's seed


def fit_auto(x: Floats, y: Floats, schema: Schema) -> MethodFit:
    """Beyond the data, followers would leave the line that they lie on, so the model does without them."""
    free = [name for name in schema.names if name not in schema.followers]
    columns, roles = [schema.names.index(name) for name in free], [schema.role(name) for name in free]
    categorical = [place for place, column in enumerate(columns) if column in schema.category_columns]
    is_rate = schema.metric.higher_is_better
    full = {free.index(name): count for name, count in Layout(schema).full_nodes().items() if name in free}
    # Matrices of this size gain little from threads, and login nodes are shared.
    with threadpool_limits(1):
        form, held_out = fit_forecast(
            x[:, columns], y, categorical, roles, STEADY_SEED, is_rate=is_rate, full_nodes=full
        )
    return MethodFit(Narrowed(columns, form) if len(columns) < x.shape[1] else form, held_out, [])


def fit_forecast(
    x: Floats,
    y: Floats,
    categorical: Sequence[int],
    roles: list[Role],
    seed: int | None,
    *,
    is_rate: bool,
    full_nodes: Mapping[int, float] = {},
) -> tuple[Forecast, Floats]:
    """The form, and each run's prediction without its configuration."""
    rng = np.random.default_rng(seed)
    scale, repeats, sign = TargetScale.of(y), Repeats.of(x, y), -1.0 if is_rate else 1.0
    noise = fit_noise(features := Features.of(x, categorical), repeats)
    run_variance = noise.typical(repeats.points) ** 2 if noise else 0.0
    of_median = run_variance * np.minimum(MEDIAN_INEFFICIENCY / repeats.counts, 1)
    sample = Sample(repeats.points, scale.forward(repeats.values), of_median)
    process_columns = {column: full_nodes.get(column) for column, role in enumerate(roles) if role in PROCESS_ROLES}
    surface = fit_surface(features, sample, sign, process_columns, rng)
    fit = surface.process_fit
    errors = (sample.y - surface.held_out) / np.sqrt(surface.held_out_variance + of_median)
    inside = calibrate(errors[np.isfinite(errors)], int(np.isfinite(errors).sum()), expected=0.8)
    departures, trend = find_departures(features, repeats, sample.y, surface), fit_trend(fit, sample, sign, roles)
    forecast = Forecast(
        scale,
        fit.process,
        inside,
        surface.process_weight,
        surface.trees,
        noise,
        departures,
        trend,
        student_quantiles(1),
    )
    return forecast, scale.backward(surface.held_out[repeats.owner])
