"""What is known of each candidate: its measurements where it has run, and otherwise the model's prediction."""

import numpy as np
import pandas as pd

from perfcast.advice.measured import MeasuredMedians
from perfcast.methods.common.features import Features
from perfcast.model.model import FittedModel, normal_score
from perfcast.model.whole_run import answer
from perfcast.runs.repeats import MAD_TO_DEVIATION, MEDIAN_INEFFICIENCY
from perfcast.runs.work import Work
from perfcast.support.arrays import Mask, row_places
from perfcast.support.errors import PerfcastError
from perfcast.support.text import pluralise

MOST_SUCCESSES = 5000  # that are shown to the trees which tell failures apart


def estimate(model: FittedModel, work: Work, points: pd.DataFrame, level: float) -> pd.DataFrame:
    """`uncertainty` is the relative deviation of the typical value, and not of one run.

    `is_scaled` marks a configuration that ran, but for another number of steps.
    """
    repeats, prediction = model.dataset.repeats, answer(model, work, points, level)
    measured = MeasuredMedians.at(model, prediction.query.assumption.x)
    has_run = (measured.place >= 0) & (prediction.beyond == 1)
    is_own = model.move.has_run(model.dataset, prediction.query.x) if model.move else True
    is_assumed = prediction.query.is_beyond_but_for_steps
    with np.errstate(all="ignore"):
        spread = (
            np.nan_to_num(np.log(prediction.high / prediction.low), nan=1.0, posinf=np.inf) / 2 / normal_score(level)
        )
    # Without repeats, the noise is at most the model's held-out error.
    noise = MAD_TO_DEVIATION * np.nan_to_num(model.validation.medape) / 100 if repeats.noise is None else repeats.noise
    of_runs = noise * np.sqrt(np.minimum(MEDIAN_INEFFICIENCY / repeats.counts[measured.place], 1))
    of_model = np.sqrt(np.maximum(spread**2 - noise**2, spread**2 / 4))
    table, medians = (
        measured.applied_to(prediction, work).results.set_axis(points.index),
        repeats.values[measured.place],
    )
    predicted = table["predicted"].mask(has_run, work.factors(points) * medians**work.power)
    return table.assign(
        predicted=predicted,
        basis=np.where(has_run & is_own, "measured", "predicted"),
        uncertainty=np.where(has_run, of_runs, of_model),
        is_scaled=measured.has_speed & ~is_assumed & is_own & ~has_run,
        **work.rates(points, predicted.to_numpy()),
    )


def without_failures(model: FittedModel, points: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    failing = has_failed_like(model, points)
    if failing.all():
        raise PerfcastError("These configurations failed, or are like those that did. Give other values.")
    note = f"Left out {pluralise(int(failing.sum()), 'configuration')} that failed, or that resemble failures."
    return points[~failing], [note] if failing.any() else []


def has_failed_like(model: FittedModel, points: pd.DataFrame) -> Mask:
    """What only ever failed, and what has not run but is more like the failures than the successes."""
    dataset, schema = model.dataset, model.schema
    failed = schema.encode(dataset.failures)
    if not len(failed):
        return np.zeros(len(points), dtype=bool)
    from perfcast.advice.suggest.posterior import chance_of_success

    x, succeeded = schema.encode(points), dataset.repeats.points
    is_new, failed = row_places(x, succeeded) < 0, np.unique(failed[row_places(failed, succeeded) < 0], axis=0)
    known = row_places(x, failed) >= 0
    features = Features.of(np.vstack([succeeded, failed]), schema.category_columns)
    step = len(succeeded) // MOST_SUCCESSES + 1
    doubtful = chance_of_success(features, succeeded[::step], failed[::step], x, model.seed) < 0.5
    return np.asarray(known | is_new & (doubtful | (model.timeout_floors(x) > np.maximum(model.form(x), 0))))
