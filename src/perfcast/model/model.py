"""A fitted model. `perfcast.Model` wraps it, and warns, prints, saves and updates."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from perfcast.machines.limits import AFTER_KILL
from perfcast.machines.machine import Machine
from perfcast.machines.sites import Sites
from perfcast.methods.common.forecaster import Forecaster
from perfcast.methods.formula.form import UserFormula
from perfcast.methods.law.form import Law
from perfcast.methods.law.text import law_text
from perfcast.methods.memory.form import MemoryForecast
from perfcast.methods.steps.form import TIMING_ERROR, in_proportion, with_timed_steps
from perfcast.methods.transfer.record import Transfer
from perfcast.methods.transfer.sources import SourceMachine
from perfcast.model import timeouts, trials
from perfcast.model.changes import LevelChange, LevelRecord
from perfcast.model.findings import Backtest, Cliff, SetAside, backtests_of, cliffs_of
from perfcast.model.move import Move, drift_reach, widened
from perfcast.model.query import Query
from perfcast.model.validation import POOR_MEDAPE, Validation
from perfcast.runs.dataset import Dataset
from perfcast.runs.schema import Points, Schema
from perfcast.runs.table import Runs
from perfcast.support.arrays import Floats, Mask, row_places
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Detail, Note
from perfcast.support.text import listing, parameter_column

DEFAULT_LEVEL = 0.9
LAW_ERRORS = 4  # times its median error, within which a law lies at nearly every measured point


def check_level(level: float) -> None:
    if not isinstance(level, int | float | np.floating) or not 0 < level < 1 - 1e-9:
        raise PerfcastError(f"The level must lie between 0 and 1, such as 0.9 for a 90% interval, not {level!r}.")


def normal_score(level: float) -> float:
    """The half-width of a normal interval at this level, in standard deviations."""
    return NormalDist().inv_cdf((1 + level) / 2)


@dataclass(frozen=True)
class FitOptions:
    """How to fit. `perfcast.fit` describes them."""

    method: str = "auto"
    formula: str | None = None
    seed: int = 0
    device: str = "auto"
    sources: list[SourceMachine] = field(default_factory=list)
    hyperparameters: dict[str, int | str] = field(default_factory=dict)  # of the method's estimator
    machines: dict[str, Machine] = field(default_factory=dict)  # where the runs were made, by label
    default_machine: Machine | None = None


@dataclass(frozen=True)
class Prediction:
    query: Query
    predicted: Floats
    low: Floats
    high: Floats
    notes: list[Note]
    settings: dict[str, Any] | None = None  # where they are not the query's, since an amount of work was asked for
    rates: dict[str, Floats] = field(default_factory=dict)  # the owner's, beside a run's time

    @property
    def beyond(self) -> Floats:
        return self.query.beyond

    @property
    def results(self) -> pd.DataFrame:
        return pd.DataFrame(self._results)

    @property
    def _results(self) -> dict[str, Floats]:
        return {"predicted": self.predicted, "low": self.low, "high": self.high, "beyond": self.beyond} | self.rates

    @property
    def table(self) -> pd.DataFrame:
        """What `beside` gives of the settings and the results. Joining two tables takes longer than one prediction."""
        results, given = self._results, self.settings or self.query.values
        columns = {parameter_column(name, results): values for name, values in given.items()} | results
        # pandas' own copy also gathers the columns by type, which takes longer still.
        return pd.DataFrame(
            {name: own.copy() for name, own in columns.items()}, pd.RangeIndex(len(self.low)), copy=False
        )


@dataclass(frozen=True, repr=False, eq=False)
class FittedModel:
    dataset: Dataset
    options: FitOptions
    form: Forecaster
    validation: Validation
    importance: dict[str, float]  # each parameter's share of the variation
    notes: list[Note]  # from the fit
    transfer: Transfer | None = None
    formula: Law | UserFormula | None = None
    formula_medape: float = float("nan")
    alike_within: float = 1.25  # a time-out bounds the runs whose values lie within this factor of its own
    startup_share: float = 0.1  # of a run whose steps never varied, at one standard deviation
    steps_drift: float = 0.01  # there, the deviation of a step's cost for each e-fold of steps
    past: LevelRecord | None = None  # where the level changed over time; `dataset` then stands for the present
    is_strict: bool = True  # an older file's model neither heeds time-outs nor refuses points, since it did not then
    sites: Sites = field(default_factory=Sites)
    move: Move | None = None  # where `dataset` holds another machine's runs, moved to this one
    memories: list["FittedModel"] = field(default_factory=list)  # of the hosts' memory and the GPUs', if measured
    borrows_memory: bool = False  # whether those were measured on another machine
    steady: Forecaster | None = None  # of the time without start-up, where the logs have timed their steps

    @property
    def schema(self) -> Schema:
        return self.dataset.schema

    @property
    def method(self) -> str:
        return self.options.method if self.options.formula is None else "formula"

    @property
    def seed(self) -> int:
        return self.options.seed

    @property
    def target(self) -> str:
        return self.schema.target

    @property
    def params(self) -> list[str]:
        return self.schema.names

    @property
    def unit(self) -> str | None:
        return self.schema.unit

    @property
    def measured(self) -> Dataset | None:
        """The runs of `dataset` that were really made on this model's machine."""
        return self.move.own if self.move else self.dataset

    @property
    def given(self) -> Dataset:
        """The runs that the model was given, failed and outdated ones included."""
        dataset = self.measured or self.dataset
        return replace(dataset, runs=self.past.runs) if self.past else dataset

    @property
    def all_runs(self) -> Runs:
        return self.given.described(self.given.runs)

    @property
    def changes(self) -> list[LevelChange]:
        """Of the level over time. Each has `column`, `after`, `since`, `scope`, `ratio`, `low` and `high`."""
        return self.past.changes if self.past else []

    @property
    def law(self) -> str | None:
        """A short formula for the target. The default method's predictions do not come from it."""
        return law_text(self.formula, self.schema) if self.formula else None

    @property
    def cliffs(self) -> list[Cliff]:
        """Where the target changes abruptly. Each has `parameter`, `below`, `above` and a relative `change`."""
        return cliffs_of(self.form, self.schema)

    @cached_property
    def backtests(self) -> list[Backtest]:
        """How well hidden runs were predicted. Each has `parameter`, `known_up_to`, `factor` and a relative `error`."""
        return backtests_of(self.form, self.schema)

    @cached_property
    def proportional(self) -> list[str]:
        """The steps along which the target is start-up plus a proportional part."""
        varied = [self.params[column] for column in self.form.proportional()]
        return varied + [name for name in self.schema.steps if name not in self.params]

    def query(self, points: Points) -> Query:
        """The user's own formula says what a size does, so nothing is assumed beside it."""
        return Query.of(self.dataset, points, may_assume=self.is_strict and self.method != "formula", form=self.form)

    def medians(self, points: Points) -> tuple[Floats, list[Note]]:
        query = self.query(points)
        predicted, floors = self.form(query.assumption.inputs) * self._factors(query)[:, 0], self._floors(query)
        if self.is_of_trials:
            predicted = self._band(query, DEFAULT_LEVEL, floors)[:, 0]
        return self._at_least(query, predicted[:, None], floors)[:, 0], self._cautions(query, predicted, floors)

    def forecast(self, points: Points, level: float = DEFAULT_LEVEL) -> Prediction:
        """The median, and the interval in which one new run lands with probability `level`."""
        check_level(level)
        query = self.query(points)
        band = self._band(query, level, floors := self._floors(query))
        notes = self._cautions(query, band[:, 0], floors)
        predicted, low, high = self._at_least(query, band, floors).T
        prediction = Prediction(query, predicted, low, high, notes)
        for place in np.flatnonzero(~self.law_holds(prediction))[:1]:
            point = self.schema.describe(query.x[place])
            notes.append(Detail(f"The law in the model's summary does not hold at {point}."))
        return prediction

    def law_holds(self, prediction: Prediction) -> Mask:
        """Whether it lies in the interval or, within the data, as near as the stated error of a reliable law says."""
        query = prediction.query
        if self.method != "auto" or not self.formula:
            return np.ones(len(query.x), dtype=bool)
        by_law = self.formula(query.assumption.x) * self._factors(query)[:, 0]
        is_near = np.abs(by_law - prediction.predicted) <= LAW_ERRORS * self.formula_medape / 100 * np.abs(by_law)
        is_near &= (query.beyond == 1) & (self.formula_medape <= POOR_MEDAPE)
        return np.asarray(((prediction.low <= by_law) & (by_law <= prediction.high)) | is_near)

    def band(self, query: Query, level: float = DEFAULT_LEVEL) -> Floats:
        """(points, 3): the median, the low and the high of `forecast`."""
        floors = self._floors(query)
        return self._at_least(query, self._band(query, level, floors), floors)

    def _band(self, query: Query, level: float, floors: Floats) -> Floats:
        band = self.form.quantiles(query.assumption.inputs, np.array([0.5, (1 - level) / 2, (1 + level) / 2]))
        if self.is_of_trials:
            band = trials.as_tried(self.dataset, query.assumption.inputs, band, level)
        band = band * self._factors(query, level)
        band[:, 2] = np.where(floors > np.maximum(band[:, 0], 0), np.maximum(band[:, 2], floors), band[:, 2])
        if self.move:
            band = widened(band, self.move.reach(self.dataset, query.x, level))
        elif (doublings := query.beyond_first_node).any():
            band = widened(band, drift_reach(doublings, level))
        return query.widen(band)

    @cached_property
    def is_of_trials(self) -> bool:
        return self.method == "auto" and trials.are_trials(self.dataset)

    def _floors(self, query: Query) -> Floats:
        return self.timeout_floors(query.assumption.x) * query.assumption.factor

    def _factors(self, query: Query, level: float = DEFAULT_LEVEL) -> Floats:
        assumed = query.assumption.factors(self.schema.metric.sign, normal_score(level))
        if self.steady:
            return np.asarray(self._for_timed_steps(query, level, self.steady) * assumed)
        return np.asarray(self._for_fixed_steps(query, level) * assumed)

    def _at_least(self, query: Query, band: Floats, floors: Floats) -> Floats:
        """Where runs only timed out, no prediction is shorter than they had run."""
        if not (self.is_strict and floors.any()):
            return band
        never_finished = (floors > 0) & (row_places(query.assumption.x, self.dataset.repeats.points) < 0)
        bounds = floors[:, None] * np.array([1, 1, AFTER_KILL])[: band.shape[1]]
        return np.where(never_finished[:, None], np.maximum(band, bounds), band)

    def timeout_floors(self, x: Floats) -> Floats:
        return timeouts.floors(self.dataset, x, self.alike_within)

    def coverage(self, levels: Floats) -> tuple[Floats, int]:
        """For each level, the share of held-out runs in the interval around their prediction; and their number."""
        repeats, validation, scaled = self.dataset.repeats, self.validation, self.form.scale.forward
        place = row_places(repeats.points, validation.points)[repeats.owner]
        runs, place = self.dataset.successes[self.target].to_numpy(float)[place >= 0], place[place >= 0]
        offsets = self.form.held_out_offsets(validation.points, np.r_[(1 - levels) / 2, (1 + levels) / 2])
        below, above = np.split(offsets[place], 2, axis=1)
        errors = (scaled(runs) - scaled(validation.predicted)[place])[:, None]
        return ((errors >= below) & (errors <= above)).mean(axis=0), len(runs)

    def _for_fixed_steps(self, query: Query, level: float) -> Floats:
        """(points, 3): factors on the prediction, its low and its high, for other steps than every run had."""
        factors, score = np.ones((len(query.x), 3)), normal_score(level)
        for name, steps in query.fixed_steps.items():
            ratio = steps / self.schema.settings[name].low
            if isinstance(self.formula, UserFormula) and name in self.formula.expression.names:
                ratio = replace(self.formula, constants=self.formula.constants | {name: steps})(query.x) / self.formula(
                    query.x
                )
            factors *= in_proportion(ratio, score, self.startup_share, self.steps_drift)
        return factors

    def _for_timed_steps(self, query: Query, level: float, steady: Forecaster) -> Floats:
        """The same for steps outside the runs' range, each of which adds or saves the lasting cost of a step."""
        [name], x = self.schema.steps, query.assumption.inputs
        setting, column = self.schema.settings[name], self.schema.step_columns
        steps = x[:, column[0]] if column else query.fixed_steps.get(name, np.full(len(x), setting.low))
        measured, factors = np.clip(steps, setting.low, setting.high), np.ones((len(x), 3))
        if (rows := steps != measured).any():
            x, steps, measured = x[rows], steps[rows, None], measured[rows, None]
            nearest, ends = x.copy(), np.array([0.5, (1 - level) / 2, (1 + level) / 2])
            nearest[:, list(column)] = measured
            # Steps that were slowing down may go on to do so.
            error = np.hypot(TIMING_ERROR, min(np.nanmedian([0, *self.given.startup_shares]), 0))
            whole, stepping = (form.quantiles(nearest, ends) for form in (self.form, steady))
            times = with_timed_steps(whole, stepping, steps / measured, error, normal_score(level))
            factors[rows] = times / self.form.quantiles(x, ends)
        return factors

    @cached_property
    def set_aside(self) -> SetAside | None:
        """Only the default model of a time weighs its runs against each other."""
        if self.method != "auto" or self.move or isinstance(self.form, MemoryForecast):
            return None
        return SetAside.of(self.dataset, self.validation, self.form)

    def _cautions(self, query: Query, predicted: Floats, floors: Floats) -> list[Note]:
        found, amount = [], self.schema.metric.display
        for name, levels in (self.transfer.borrowed_levels if self.transfer else {}).items():
            if asked := sorted(set(levels) & set(query.settings[name])):
                found.append(f"{name}={listing(asked)} ran only on the source machine; one run here would check it.")
        if np.any(predicted <= 0) and self.dataset.runs[self.target].min() > 0:
            found.append(
                f"{self.method} predicts a {self.target} of zero or less, so it does not suit these points; use auto."
            )
        for place in np.flatnonzero(floors > np.maximum(predicted, 0))[:1]:
            found.append(
                f"A run like {self.schema.describe(query.x[place])} timed out after {amount(floors[place])}, "
                f"where the others suggest {amount(predicted[place])}. "
                "Unless that run hung, it takes longer still; measure it again."
            )
        if isinstance(self.form, MemoryForecast):
            held, allowed = self.form.floors(self.form.space.completed(query.assumption.inputs)).T
            for place in np.flatnonzero(allowed >= predicted)[:1]:
                found.append(
                    f"A job that needs no more than this ran out of memory at {amount(held[place])}, "
                    "so it needs at least that."
                )
        elif self.set_aside:
            found += self.set_aside.near(self.schema, self.form, query.x)
        return [
            *query.cautions(self.backtests, self.proportional, knows_startup=bool(self.steady)),
            *map(Caution, found),
        ]
