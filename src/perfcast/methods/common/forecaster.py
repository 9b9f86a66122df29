"""Predictions with intervals: what every method gives a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from perfcast.methods.common.forms import Form
from perfcast.methods.common.scale import TargetScale
from perfcast.support.arrays import Floats
from perfcast.support.notes import Note


@dataclass(frozen=True)
class Quantiles:
    """A distribution of errors with median zero, tabulated against that of normal errors."""

    normal_scores: Floats
    errors: Floats

    def at(self, probabilities: Floats) -> Floats:
        return np.interp([*map(NormalDist().inv_cdf, probabilities.tolist())], self.normal_scores, self.errors)


@dataclass(frozen=True)
class ColumnCliff:
    """A jump between two neighbouring measured values of one column."""

    column: int
    below: float
    above: float
    at: float  # greater values lie in the upper regime
    jump: float = 0.0  # of the log target, on average over the other parameters


@dataclass(frozen=True)
class HiddenRuns:
    """What happened when the largest runs were hidden and predicted."""

    known_up_to: float
    factor: float  # how many times beyond that the largest hidden runs lie
    error: float  # their mean log error


class Forecaster(ABC):
    scale: TargetScale

    @abstractmethod
    def __call__(self, x: Floats, /) -> Floats:
        """The median at each point. `x` is (points, parameters)."""

    @abstractmethod
    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        """(points, probabilities): the value that one new run stays below."""

    def held_out_offsets(self, x: Floats, probabilities: Floats) -> Floats:
        """(points, probabilities): each quantile less the median, on `scale`, had the points not been measured."""
        bounds = self.scale.forward(self.quantiles(x, np.append(0.5, probabilities)))
        return bounds[:, 1:] - bounds[:, :1]

    def smoothed(self) -> "Forecaster":
        """Without the oddities of single configurations, which another machine is unlikely to share."""
        return self

    def cliffs(self) -> list[ColumnCliff]:
        return []

    def backtests(self) -> dict[int, HiddenRuns]:
        """By column."""
        return {}

    def proportional(self) -> list[int]:
        """The columns of steps along which the target is start-up plus a proportional part."""
        return []


@dataclass(frozen=True)
class Narrowed(Forecaster):
    """A model of some of the columns."""

    columns: list[int]
    form: Forecaster

    def __post_init__(self) -> None:
        object.__setattr__(self, "scale", self.form.scale)

    def __call__(self, x: Floats) -> Floats:
        return self.form(x[:, self.columns])

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        return self.form.quantiles(x[:, self.columns], probabilities)

    def held_out_offsets(self, x: Floats, probabilities: Floats) -> Floats:
        return self.form.held_out_offsets(x[:, self.columns], probabilities)

    def smoothed(self) -> "Narrowed":
        return replace(self, form=self.form.smoothed())

    def cliffs(self) -> list[ColumnCliff]:
        return [replace(step, column=self.columns[step.column]) for step in self.form.cliffs()]

    def backtests(self) -> dict[int, HiddenRuns]:
        return {self.columns[column]: test for column, test in self.form.backtests().items()}


@dataclass(frozen=True)
class MethodFit:
    form: Forecaster
    held_out: Floats  # each run predicted without its configuration; NaN where it was not checked
    notes: list[Note]
    formula: Form | None = None  # the form without its intervals, if a person can read it
