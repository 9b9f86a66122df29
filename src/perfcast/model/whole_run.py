"""A model's answer for the work that was asked about. Every command predicts through this."""

from dataclasses import replace

import numpy as np
import pandas as pd

from perfcast.model.model import FittedModel, Prediction
from perfcast.runs.work import Work
from perfcast.support.errors import PerfcastError


def answer(model: FittedModel, work: Work, points: pd.DataFrame, level: float) -> Prediction:
    """`points` are what `work.completed` gave. Those that the runs say nothing of are refused."""
    prediction = model.forecast(points, level)
    prediction.query.check_answerable()
    if (prediction.predicted <= 0).any() and model.dataset.successes[model.target].min() > 0:
        raise PerfcastError(f"{model.method} predicts a {model.target} of zero or less for these points. Use auto.")
    if not work.asked:
        return replace(prediction, rates=work.rates(points, prediction.predicted))
    band = np.column_stack([prediction.predicted, prediction.low, prediction.high])
    if work.power < 0 and (band <= 0).any():
        raise PerfcastError(f"The model allows for a {model.target} of zero, which gives no time. Measure nearer.")
    predicted, low, high = work.factors(points) * band[:, [0, work.power, -work.power]].T ** work.power
    settings = work.shown(points[[name for name in points if name in prediction.query.values or name in work.hidden]])
    return replace(
        prediction,
        predicted=predicted,
        low=low,
        high=high,
        settings={str(name): column.to_numpy() for name, column in settings.items()},
        rates=work.rates(points, predicted),
        notes=[*prediction.notes, *work.assumptions],
    )
