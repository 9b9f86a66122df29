"""What the default model found out about a code: its cliffs, its odd runs, and how well it predicted hidden ones."""

from dataclasses import dataclass, replace

import numpy as np

from perfcast.methods.common.forecaster import Forecaster
from perfcast.model.validation import Validation
from perfcast.runs.dataset import Dataset
from perfcast.runs.schema import Schema, label
from perfcast.support.arrays import Floats, row_places
from perfcast.support.text import format_factor, format_percent

ROUGH_BACKTEST = 0.3  # beyond this error, the user should measure before trusting a prediction
ODD_RATIO, ODD_ERRORS = 1.3, 3  # a run is odd this far from the model, and this many typical errors
NEAR = 1.5  # as a factor in each parameter
MOST_ODD_RUNS = 20


@dataclass(frozen=True)
class Cliff:
    """The target changes abruptly between two measured values."""

    parameter: str
    below: float
    above: float
    change: float  # relative: 0.2 is a rise of 20%

    def text(self, schema: Schema) -> str:
        size = f"{schema.target} {'jumps' if self.change > 0 else 'drops'} {format_percent(abs(self.change))}"
        below, above = label(self.below), label(self.above)
        if schema.names.index(self.parameter) in schema.process_columns:
            return f"{size} above {below} {self.parameter}" + (
                f" (by {above})" if self.above > 1.1 * self.below + 1 else ""
            )
        return f"{size} between {self.parameter}={below} and {above}"


@dataclass(frozen=True)
class Backtest:
    """The error on the largest runs, when they were hidden."""

    parameter: str
    known_up_to: float
    factor: float
    error: float  # relative

    @property
    def verdict(self) -> str:
        return f"the model was off by {format_percent(self.error)} at {format_factor(self.factor)} beyond the rest"

    def text(self) -> str:
        return f"With the runs above {self.parameter}={label(self.known_up_to)} hidden, {self.verdict}"


def cliffs_of(form: Forecaster, schema: Schema) -> list[Cliff]:
    """Steps in neighbouring gaps are one transition, measured half way."""
    found: list[Cliff] = []
    for step in sorted(form.cliffs(), key=lambda step: (step.column, step.at)):
        below = step.at if step.column in schema.process_columns else step.below
        cliff = Cliff(schema.names[step.column], float(below), step.above, float(np.expm1(step.jump)))
        last = found[-1] if found else cliff
        if (last.parameter, last.above) == (cliff.parameter, cliff.below) and last.change * cliff.change > 0:
            found[-1] = replace(last, above=cliff.above, change=(1 + last.change) * (1 + cliff.change) - 1)
        else:
            found.append(cliff)
    return found


def backtests_of(form: Forecaster, schema: Schema) -> list[Backtest]:
    return [
        Backtest(schema.names[column], test.known_up_to, test.factor, float(np.expm1(min(test.error, 20))))
        for column, test in form.backtests().items()
    ]


@dataclass(frozen=True)
class SetAside:
    """Runs that stand apart from the others, the oddest first."""

    points: Floats
    measured: Floats
    predicted: Floats  # without that run

    @classmethod
    def of(cls, dataset: Dataset, validation: Validation, form: Forecaster) -> "SetAside":
        repeats, runs = dataset.repeats, dataset.successes[dataset.schema.target].to_numpy(float)
        if runs.min() <= 0 or (validation.predicted <= 0).any():
            return cls(repeats.points[:0], runs[:0], runs[:0])
        least = max(np.log(ODD_RATIO), ODD_ERRORS * validation.medape / 100)
        # Interference slows a run down, and its neighbours then only seem fast.
        sign = dataset.schema.metric.sign
        alone = repeats.counts[row_places(validation.points, repeats.points)] == 1
        slow = alone & (sign * np.log(validation.measured / validation.predicted) > least)
        # The surface cannot foresee a turn at the edge, but the trend may have, in its backtest.
        for column, test in form.backtests().items():
            values = validation.points[:, column]
            slow &= values > values.min()  # where a fixed cost or a serial run bends nearly every curve
            if test.error * np.sum(values > test.known_up_to) < least:
                slow &= values < values.max()
        owners = repeats.points[repeats.owner[repeats.outliers]]
        points, measured = (
            np.vstack([validation.points[slow], owners]),
            np.r_[validation.measured[slow], runs[repeats.outliers]],
        )
        predicted = np.r_[validation.predicted[slow], repeats.values[repeats.owner[repeats.outliers]]]
        distance = np.abs(np.log(measured / predicted))
        odd = np.argsort(-distance, kind="stable")[: min(MOST_ODD_RUNS, (distance > np.log(ODD_RATIO)).sum())]
        return cls(points[odd], measured[odd], predicted[odd])

    def regions(self, schema: Schema) -> tuple[Floats, Floats]:
        """For each run, the lowest and the highest values near it. At an edge of the data, all beyond are near."""
        lowest, highest = self.points.copy(), self.points.copy()
        for column, (parameter, own) in enumerate(zip(schema.parameters, self.points.T, strict=True)):
            if not parameter.is_category:
                reach = np.where(own > 0, NEAR, 1.0)
                lowest[:, column] = np.where(own / reach <= parameter.low, -np.inf, own / reach)
                highest[:, column] = np.where(own * reach >= parameter.high, np.inf, own * reach)
        return lowest, highest

    def near(self, schema: Schema, form: Forecaster, x: Floats) -> list[str]:
        """A sentence on the oddest run near any of the points."""
        for run, (lowest, highest) in enumerate(zip(*self.regions(schema), strict=True) if len(self.points) else ()):
            if ((lowest <= x) & (x <= highest)).all(axis=1).any():
                return [self.sentence(schema, form, run)]
        return []

    def sentence(self, schema: Schema, form: Forecaster, run: int) -> str:
        place = schema.describe(self.points[run])
        measured, predicted = map(schema.metric.display, (self.measured[run], self.predicted[run]))
        contrast = f"{measured} where the others suggest {predicted}"
        if (self.points == self.points[run]).all(axis=1).sum() > 1:
            return f"Several runs nearby, at {place}, stand apart: one gave {contrast}. The interval allows for them."
        return (
            f"A run nearby, at {place}, gave {contrast}. {self._effect(form, run)}; repeat it if it may not be chance."
        )

    def _effect(self, form: Forecaster, run: int) -> str:
        pull = np.log(form(self.points[[run]])[0] / self.predicted[run]) / np.log(
            self.measured[run] / self.predicted[run]
        )
        return "The prediction leans towards it" if pull > 0.25 else "It hardly moves the prediction"
