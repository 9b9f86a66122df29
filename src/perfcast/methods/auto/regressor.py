"""The default method's parts, put together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from perfcast.methods.auto.extrapolation.fitting import extrapolations
from perfcast.methods.auto.form import Forecast, Narrowed
from perfcast.methods.auto.surface import fit_surface
from perfcast.methods.common.calibration import calibrate, extrapolation_quantiles
from perfcast.methods.common.features import Features
from perfcast.methods.common.regressor import FormRegressor, MethodFit
from perfcast.methods.common.sample import Sample
from perfcast.methods.common.scale import TargetScale
from perfcast.runs.repeats import MEDIAN_INEFFICIENCY, Repeats
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats


class AutoRegressor(FormRegressor):
    """A Gaussian process and trees on logarithms, continued beyond the data by scaling trends.

    `categorical` lists the columns that hold codes of categories, and `process_counts` those that count ranks,
    nodes or threads. `rate` says that higher is better.
    Equal rows are repeats. After `fit`, `held_out_` has each row's prediction without its configuration.
    """

    def __init__(
        self,
        categorical: Sequence[int] = (),
        process_counts: Sequence[int] = (),
        rate: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.categorical = categorical
        self.process_counts = process_counts
        self.rate = rate
        self.random_state = random_state

    def fit_validated(self, x: Floats, y: Floats, schema: Schema, seed: int) -> MethodFit:
        # Beyond the data it moves along one parameter at a time, which would leave the line that tied ones lie on.
        free = [place for place, name in enumerate(schema.names) if name not in schema.followers]
        seen = replace(schema, parameters=[schema.parameters[place] for place in free])
        self.set_params(categorical=seen.category_columns, process_counts=seen.process_columns)
        form = self._fit_form(x[:, free], y)
        return MethodFit(Narrowed(free, form) if schema.followers else form, self.held_out_, [])

    def _fit_form(self, x: Floats, y: Floats) -> Forecast:
        # Matrices of this size gain little from threads, and login nodes are shared.
        with threadpool_limits(1):
            return self._fit_forecast(x, y)

    def _fit_forecast(self, x: Floats, y: Floats) -> Forecast:
        rng = np.random.default_rng(self.random_state)
        scale, repeats, sign = TargetScale.of(y), Repeats.of(x, y), -1.0 if self.rate else 1.0
        run_variance = (repeats.noise or 0.0) ** 2
        of_median = run_variance * np.minimum(MEDIAN_INEFFICIENCY / repeats.counts, 1)
        sample = Sample(repeats.points, scale.forward(repeats.values), of_median)
        features = Features.of(x, self.categorical)

        surface = fit_surface(features, sample, sign, list(self.process_counts), rng)
        beyond = extrapolations(surface.process_fit, sign, list(self.process_counts), rng)

        held_out = surface.held_out[repeats.owner]
        errors = (scale.forward(y) - held_out) / np.sqrt(surface.held_out_variance[repeats.owner] + run_variance)
        inside = calibrate(errors[np.isfinite(errors)], int(np.isfinite(surface.held_out).sum()), expected=0.8)
        self.held_out_ = scale.backward(held_out)
        return Forecast(
            scale,
            surface.form,
            surface.process_fit.process,
            run_variance,
            inside,
            extrapolation_quantiles(sign),
            beyond,
        )
