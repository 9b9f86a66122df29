"""What the default model found out about a code: its cliffs, and how well it predicted hidden runs."""

from dataclasses import dataclass, replace

import numpy as np

from perfcast.methods.auto.form import Forecast, Forecaster, Narrowed
from perfcast.runs.schema import Schema, label
from perfcast.support.text import format_percent

ROUGH_BACKTEST = 0.3  # beyond this error, the user should measure before trusting a prediction


@dataclass(frozen=True)
class Jump:
    """The target changes abruptly between two measured values."""

    parameter: str
    below: float
    above: float
    change: float  # relative: 0.2 is a rise of 20%

    def text(self, schema: Schema) -> str:
        size = f"{schema.target} {'jumps' if self.change > 0 else 'drops'} {format_percent(abs(self.change))}"
        below, above = label(self.below), label(self.above)
        if schema.names.index(self.parameter) in schema.process_columns:
            return f"{size} above {below} {self.parameter}" + f" (by {above})" * (self.above > 1.1 * self.below + 1)
        return f"{size} between {self.parameter}={below} and {above}"


@dataclass(frozen=True)
class Hindsight:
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


def _unwrapped(form: Forecaster, schema: Schema) -> tuple[Forecaster, Schema]:
    if not isinstance(form, Narrowed):
        return form, schema
    return form.form, replace(schema, parameters=[schema.parameters[place] for place in form.columns])


def jumps(form: Forecaster, schema: Schema) -> list[Jump]:
    """Cliffs in neighbouring gaps are one transition, caught half way."""
    found: list[Jump] = []
    form, schema = _unwrapped(form, schema)
    cliffs = form.process.kernel.features.cliffs if isinstance(form, Forecast) else []
    for cliff in sorted(cliffs, key=lambda cliff: (cliff.column, cliff.at)):
        below = cliff.at if cliff.column in schema.process_columns else cliff.below
        jump = Jump(schema.names[cliff.column], float(below), cliff.above, float(np.expm1(cliff.jump)))
        last = found[-1] if found else jump
        if (last.parameter, last.above) == (jump.parameter, jump.below) and last.change * jump.change > 0:
            found[-1] = replace(last, above=jump.above, change=(1 + last.change) * (1 + jump.change) - 1)
        else:
            found.append(jump)
    return found


def backtests(form: Forecaster, schema: Schema) -> list[Hindsight]:
    form, schema = _unwrapped(form, schema)
    ways = form.continuations if isinstance(form, Forecast) else []
    return [
        Hindsight(schema.names[way.column], test.known_up_to, test.factor, float(np.expm1(min(test.error, 20))))
        for way in ways
        if (test := way.backtest)
    ]
