"""How often a held-out run lands in the interval around its held-out prediction."""

import numpy as np
import pandas as pd

from perfcast.methods.auto.form import Forecast, Narrowed
from perfcast.model.model import Model
from perfcast.support.arrays import Floats, Indices


def coverage(model: Model, levels: Floats) -> tuple[Floats, int]:
    """The share of single runs for each level, and the number of those runs."""
    form, validation, repeats = model.form, model.validation, model.dataset.repeats
    place = places(repeats.points, validation.points)[repeats.owner]
    runs, place = model.dataset.successes[model.target].to_numpy(float)[place >= 0], place[place >= 0]
    form, x = (
        (form.form, validation.points[:, form.columns]) if isinstance(form, Narrowed) else (form, validation.points)
    )
    scaled = form.scale.forward  # type: ignore[attr-defined]
    bounds = scaled(form.quantiles(x, np.r_[0.5, (1 - levels) / 2, (1 + levels) / 2]))
    reach = (bounds[:, 1:] - bounds[:, :1]) * (_widening(form, x)[:, None] if isinstance(form, Forecast) else 1)
    below, above = np.split(reach[place], 2, axis=1)
    errors = (scaled(runs) - scaled(validation.predicted)[place])[:, None]
    return ((errors >= below) & (errors <= above)).mean(axis=0), len(runs)


def places(rows: Floats, among: Floats) -> Indices:
    """Where each row first is; -1 if nowhere."""
    codes = np.asarray(
        pd.DataFrame(np.vstack([among, rows])).groupby(list(range(rows.shape[1])), dropna=False).ngroup()
    )
    first = np.full(codes.max() + 1, -1)
    first[codes[: len(among)][::-1]] = np.arange(len(among))[::-1]
    return np.asarray(first[codes[len(among) :]])


def _widening(form: Forecast, x: Floats) -> Floats:
    """How much wider the interval at each point would be, had the Gaussian process not seen that point."""
    process, kernel = form.process, form.process.kernel
    with_noise = (np.linalg.inv(process.whitener) ** 2).sum(axis=1)
    of_median = with_noise - kernel.diagonal(kernel.embed(process.points)) - process.noise
    unseen = np.maximum(1 / (process.whitener**2).sum(axis=0) - of_median, process.noise)
    seen, place = process.variance(x) + process.noise, places(x, process.points)
    return np.sqrt((np.where(place >= 0, unseen[place], seen) + form.run_variance) / (seen + form.run_variance))
