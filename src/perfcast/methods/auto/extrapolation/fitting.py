"""Fitting the trends along each parameter, and checking them by a backtest on the largest runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from perfcast.methods.auto.extrapolation.correction import shipped_correction
from perfcast.methods.auto.extrapolation.form import Extrapolation
from perfcast.methods.auto.extrapolation.weighing import weigh_trends
from perfcast.methods.auto.process.fitting import ProcessFit, condition
from perfcast.methods.auto.process.form import GaussianProcess
from perfcast.methods.common.features import Axis
from perfcast.methods.common.forecaster import HiddenRuns
from perfcast.methods.common.forms import Form
from perfcast.methods.common.sample import Sample
from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, Role
from perfcast.support.arrays import Floats, Indices, Mask

POINTS_OVER_ALL_AXES, MOST_POINTS, FEWEST_POINTS = 560, 160, 60  # the trends cost about the square of their points
MOST_AXES = 10  # along those that matter less, the Gaussian process goes on by itself
MOST_HIDDEN = 80
MOST_IN_PROFILE = 40
SHORTEST_STRETCH = 0.1  # in e-folds; between closer runs a slope is mostly noise
FAR_BACKTEST, NEAR_BACKTEST = np.log(3.9), np.log(1.8)

LawFitter = Callable[[Sample], Form | None]


def extrapolations(
    fit: ProcessFit, sign: float, roles: Sequence[Role], rng: np.random.Generator, laws: dict[int, LawFitter]
) -> list[Extrapolation]:
    """Along the columns in `laws` a law of size and processes predicts, so it is that which is backtested."""
    axes = fit.process.kernel.features.axes
    scaling_axes = [
        place
        for place, axis in enumerate(axes)
        if axis.low < axis.high and (axis.kind == "log" or (axis.kind == "count" and axis.high > 1))
    ]
    if len(scaling_axes) > MOST_AXES:
        effects = {column: _effect(fit, column) for column in scaling_axes}
        scaling_axes = sorted(scaling_axes, key=lambda c: (roles[c] == "setting", -effects[c]))[:MOST_AXES]
    points = int(np.clip(POINTS_OVER_ALL_AXES / max(len(scaling_axes), 1), FEWEST_POINTS, MOST_POINTS))
    sampling_keys = rng.gumbel(size=len(fit.sample))
    # A prediction takes them in this order, which must not be that of the table's columns.
    order = sorted(range(len(axes)), key=lambda c: (roles[c] not in PROCESS_ROLES, -axes[c].high, axes[c].low))
    return [
        _AxisStudy(fit, column, sign, roles[column], points, sampling_keys, laws.get(column)).extrapolation()
        if column in scaling_axes
        else _without_trends(column)
        for column in order
        if not axes[column].is_category
    ]


def _effect(fit: ProcessFit, column: int) -> float:
    """The typical change of the log target from one end of the parameter's range to the other."""
    axis, x = fit.process.kernel.features.axes[column], np.tile(fit.sample.x[:: len(fit.sample) // 16 + 1], (2, 1))
    x[:, column] = np.repeat([axis.low, axis.high], len(x) // 2)
    return float(np.abs(np.subtract(*fit.process(x).reshape(2, -1))).mean())


def _without_trends(column: int) -> Extrapolation:
    return Extrapolation(column, "setting", None, np.empty(0), 0.0, np.empty((2, 0)), 0.0, np.zeros(3))


@dataclass(frozen=True)
class _AxisStudy:
    fit: ProcessFit
    column: int
    sign: float
    role: Role
    points: int
    sampling_keys: Floats  # decide which points of a large table are used
    fit_law: LawFitter | None

    @property
    def axis(self) -> Axis:
        return self.fit.process.kernel.features.axes[self.column]

    @property
    def kind(self) -> Literal["processes", "threads", "size", "setting"]:
        if self.role in PROCESS_ROLES:
            return "threads" if self.role == "threads" else "processes"
        return "size" if self.role in SIZE_ROLES else "setting"

    def extrapolation(self) -> Extrapolation:
        everything = np.ones(len(self.fit.sample), dtype=bool)
        found = _without_trends(self.column) if self.fit_law else self._fitted(self.fit.process, everything)
        return replace(found, backtest=self._backtest())

    def _fitted(self, process: GaussianProcess, rows: Mask) -> Extrapolation:
        sample = self.fit.sample[rows]
        favour = 2 * self.axis.scaled(sample.x[:, self.column]) + self.sampling_keys[rows]  # mostly the larger runs
        chosen = np.sort(np.argsort(-favour)[: self.points])
        trends, sharp_weights, exactness = weigh_trends(
            process,
            self._without_cliffs(sample)[chosen],
            self.column,
            self.sign,
            of_processes=self.role in PROCESS_ROLES,
            quick=self.points < MOST_POINTS,  # there are many axes to do
        )
        sample = sample[chosen]
        places, owner = np.unique(self.axis.warp(sample.x[:, self.column]), return_inverse=True)
        left = np.bincount(owner, sample.y - process(sample.x)) / np.bincount(owner)
        line = np.tile(sample.x[owner.argmax()], (len(places), 1))
        line[owner, self.column] = sample.x[:, self.column]
        curve = self.sign * (process(line) + left)
        roughness, slopes = _roughness(places, curve), _slopes(places, curve)
        profile = np.array([places, left])[:, -MOST_IN_PROFILE:]
        return Extrapolation(self.column, self.kind, trends, sharp_weights, exactness, profile, roughness, slopes)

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

    def _backtest(self) -> HiddenRuns | None:
        sample = self.fit.sample
        along = self.axis.warp(sample.x[:, self.column])
        scales = np.unique(along)
        kept = scales[scales <= -FAR_BACKTEST]
        if len(kept) < 5:
            kept = scales[scales <= -min(NEAR_BACKTEST, self.axis.span / 3)]
        if len(kept) < 2:
            return None
        known = along <= kept[-1]
        hidden = sample[self._sampled(along >= 0.2 * kept[-1], MOST_HIDDEN)]
        law = self.fit_law(sample[known]) if self.fit_law else None
        predicted = law(hidden.x) if law else self._by_trends(known, hidden.x)
        factor = np.exp(np.median(self.axis.warp(hidden.x[:, self.column]) - kept[-1]))
        limit, error = sample.x[known, self.column].max(), np.abs(predicted - hidden.y).mean()
        return HiddenRuns(float(limit), float(factor), float(error))

    def _by_trends(self, known: Mask, x: Floats) -> Floats:
        sample, process, edge = self.fit.sample, self.fit.process, x.copy()
        edge[:, self.column] = sample.x[known, self.column].max()
        earlier = condition(process.kernel, process.noise, sample[self._sampled(known, 3 * self.points)]).process
        outlook = self._fitted(earlier, known).outlook(earlier, self.sign, edge, x)
        predicted = earlier(edge) + self.sign * shipped_correction().change(outlook, is_lone_curve=x.shape[1] == 1)
        if process.kernel.features.has_series(self.column):
            predicted += self._jumps(x) - self._jumps(edge)
        return predicted


def _roughness(x: Floats, y: Floats) -> float:
    if len(x) < 3:
        return 0.0
    between = y[:-2] + (y[2:] - y[:-2]) * (x[1:-1] - x[:-2]) / (x[2:] - x[:-2])
    return float(np.abs(y[1:-1] - between)[-6:].mean())


def _slopes(x: Floats, y: Floats) -> Floats:
    if len(x) < 2:
        return np.zeros(3)
    before = np.clip(x[1:] - SHORTEST_STRETCH, x[0], x[:-1])
    slopes = (y[1:] - np.interp(before, x, y)) / (x[1:] - before)
    return np.array([slopes.min(), (y[-1] - y[0]) / (x[-1] - x[0]), slopes.std()])
