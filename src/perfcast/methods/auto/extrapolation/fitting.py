"""Going beyond the data along one parameter, checked by a backtest on the largest runs."""

from dataclasses import dataclass, replace

import numpy as np

from perfcast.methods.auto.extrapolation.form import Extrapolation
from perfcast.methods.auto.extrapolation.weighing import TrendPosterior, weigh_trends
from perfcast.methods.auto.form import Forecast, pull_to_trend
from perfcast.methods.auto.process.fitting import ProcessFit, condition
from perfcast.methods.common.features import Axis
from perfcast.methods.common.forecaster import HiddenRuns
from perfcast.methods.common.sample import Sample
from perfcast.support.arrays import Floats, Indices, Mask

POINTS_OVER_ALL_AXES, MOST_POINTS, FEWEST_POINTS = 560, 160, 60  # the trends cost about the square of their points
MOST_HIDDEN = 80
PROCESS_ODDS = 0.07  # of the Gaussian process against the trends, before the backtest
BACKTEST_POWER = 0.3  # small, since the evidence already holds the hidden runs
UNAVOIDABLE_ERROR = 0.03  # keeps one lucky backtest from deciding everything
FAR_BACKTEST, NEAR_BACKTEST = np.log(3.9), np.log(1.8)
DRIFT_WITHOUT_TRENDS = 0.4
BASE_DRIFT, BACKTEST_GAIN = 0.03, 0.15  # chosen for coverage on benchmarks/accuracy; the trends' spread does the most


@dataclass(frozen=True)
class _BacktestErrors:
    """Log errors on the hidden runs."""

    backtest: HiddenRuns
    by_hypothesis: Floats
    of_trends: float
    of_process: float
    per_e_fold: float


def extrapolations(
    fit: ProcessFit, sign: float, process_columns: list[int], rng: np.random.Generator
) -> list[Extrapolation]:
    axes = fit.process.kernel.features.axes
    scaling_axes = [
        place for place, axis in enumerate(axes) if axis.kind == "log" or (axis.kind == "count" and axis.high > 1)
    ]
    scaling_axes = [place for place in scaling_axes if axes[place].low < axes[place].high]
    points = int(np.clip(POINTS_OVER_ALL_AXES / max(len(scaling_axes), 1), FEWEST_POINTS, MOST_POINTS))
    sampling_keys = rng.gumbel(size=len(fit.sample))
    # A prediction takes them in this order, which must not be that of the table's columns.
    order = sorted(
        range(len(axes)), key=lambda place: (place not in process_columns, -axes[place].high, axes[place].low)
    )
    return [
        _AxisStudy(fit, column, sign, column in process_columns, points, sampling_keys).extrapolation()
        if column in scaling_axes
        else Extrapolation(column, None, 1.0, DRIFT_WITHOUT_TRENDS, None)
        for column in order
        if not axes[column].is_category
    ]


@dataclass(frozen=True)
class _AxisStudy:
    fit: ProcessFit
    column: int
    sign: float
    of_processes: bool
    points: int
    sampling_keys: Floats  # decides which points of a large table are used

    @property
    def axis(self) -> Axis:
        return self.fit.process.kernel.features.axes[self.column]

    def extrapolation(self) -> Extrapolation:
        posterior, trial = self._weigh(np.ones(len(self.fit.sample), dtype=bool)), self._backtest()
        odds, missed = PROCESS_ODDS, 0.0
        if trial:
            posterior = posterior.reweighted((trial.by_hypothesis + UNAVOIDABLE_ERROR) ** -BACKTEST_POWER)
            odds *= (trial.of_trends + UNAVOIDABLE_ERROR) / (trial.of_process + UNAVOIDABLE_ERROR)
            missed = trial.per_e_fold
        drift = float(np.hypot(BASE_DRIFT, BACKTEST_GAIN * missed))
        return Extrapolation(
            self.column, posterior.likeliest(), odds / (1 + odds), drift, trial.backtest if trial else None
        )

    def _weigh(self, rows: Mask) -> TrendPosterior:
        sample = self._without_cliffs(self.fit.sample[rows])
        favour = 2 * self.axis.scaled(sample.x[:, self.column]) + self.sampling_keys[rows]  # mostly the larger runs
        chosen = np.sort(np.argsort(-favour)[: self.points])
        quick = self.points < MOST_POINTS  # there are many axes to do
        return weigh_trends(
            self.fit.process, sample[chosen], self.column, self.sign, of_processes=self.of_processes, quick=quick
        )

    def _sampled(self, rows: Mask, count: int) -> Indices:
        places = np.flatnonzero(rows)
        return np.sort(places[np.argsort(-self.sampling_keys[places])[:count]])

    def _without_cliffs(self, sample: Sample) -> Sample:
        """As if every run lay in the regime of the largest."""
        jumps = self._jumps(sample.x)
        return replace(sample, y=sample.y - jumps + jumps[sample.x[:, self.column].argmax()])

    def _jumps(self, x: Floats) -> Floats:
        """The sum of the cliffs that each point has passed."""
        cliffs = [cliff for cliff in self.fit.process.kernel.features.cliffs if cliff.column == self.column]
        passed = np.greater.outer(x[:, self.column], [cliff.at for cliff in cliffs])
        return np.asarray(passed @ np.array([cliff.jump for cliff in cliffs]))

    def _backtest(self) -> _BacktestErrors | None:
        sample, process = self.fit.sample, self.fit.process
        along = self.axis.warp(sample.x[:, self.column])
        scales = np.unique(along)
        kept = scales[scales <= -FAR_BACKTEST]
        if len(kept) < 5:
            kept = scales[scales <= -min(NEAR_BACKTEST, self.axis.span / 3)]
        if len(kept) < 2:
            return None
        known = along <= kept[-1]
        tried = self._sampled(~known, MOST_HIDDEN)
        hidden, distance = sample[tried], along[tried] - kept[-1]
        edge = hidden.x.copy()
        edge[:, self.column] = limit = sample.x[known, self.column].max()

        posterior, earlier = (
            self._weigh(known),
            condition(process.kernel, process.noise, sample[self._sampled(known, 3 * self.points)]).process,
        )
        start, trends_at_edge = earlier(edge), posterior.trends.each(edge)
        by_trend = start + posterior.trends.each(hidden.x) - trends_at_edge
        if sample.x.shape[1] == 1:
            by_trend += (trends_at_edge - start) * pull_to_trend(distance, Forecast.pull_distance)
        if process.kernel.features.has_series(self.column):
            by_trend += self._jumps(hidden.x) - self._jumps(edge)
        by_trends, by_process = posterior.trends.weights @ by_trend, earlier(hidden.x)
        errors = np.abs((by_trends + PROCESS_ODDS * by_process) / (1 + PROCESS_ODDS) - hidden.y)
        farthest = distance >= 0.8 * distance.max()
        return _BacktestErrors(
            HiddenRuns(float(limit), float(np.exp(np.median(distance[farthest]))), float(errors[farthest].mean())),
            np.abs(posterior.by_hypothesis @ by_trend - hidden.y).mean(axis=1),
            float(np.abs(by_trends - hidden.y).mean()),
            float(np.abs(by_process - hidden.y).mean()),
            float(np.sqrt(max(np.mean(errors**2) - process.noise, 0)) / max(distance.mean(), NEAR_BACKTEST)),
        )
