"""What the default model found out about a code: its cliffs, and how well it predicted hidden runs."""

from dataclasses import dataclass, replace

import numpy as np

from perfcast.methods.common.forecaster import Forecaster
from perfcast.runs.schema import Schema, label
from perfcast.support.text import format_percent

ROUGH_BACKTEST = 0.3  # beyond this error, the user should measure before trusting a prediction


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
        return f"at {round(self.factor, 1):g}x beyond the data this model was off by {format_percent(self.error)}"

    def text(self) -> str:
        return f"{self.parameter}: {self.verdict} (runs above {label(self.known_up_to)} hidden)"


def cliffs_of(form: Forecaster, schema: Schema) -> list[Cliff]:
    """Steps in neighbouring gaps are one transition, measured half way."""
    found: list[Cliff] = []
    for step in sorted(form.steps(), key=lambda step: (step.column, step.at)):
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
