"""Alternating between choosing points and running them. Each choice is in the journal, so a resumed sweep keeps it."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.cost import Cost
from perfcast.advice.suggest.plan import suggest
from perfcast.api.fit import fit
from perfcast.model.summary import FEW_CONFIGURATIONS
from perfcast.readers.batch import read_runs
from perfcast.readers.sweep import Event, History, key_of
from perfcast.runs.quantities import seconds_per
from perfcast.runs.schema import Schema
from perfcast.studies.plateau import find_plateau
from perfcast.support.errors import PerfcastError, PerfcastWarning
from perfcast.sweeps import designs
from perfcast.sweeps.driver import Driver
from perfcast.sweeps.file import Sweep
from perfcast.sweeps.launcher import Recipe
from perfcast.sweeps.recipes import recipes_for
from perfcast.sweeps.space import Point, at, points_of

FEWEST_ERRORS = 4  # of a curve, before it may count as flat
FRUITLESS_ROUNDS = 3  # when nothing at all succeeds in so many, the sweep is at fault
_WALL_TIME = Schema("time", "time", "s", [])


def next_points(sweep: Sweep, history: History, folder: Path) -> list[Point]:
    design, tried = sweep.keys.design, _planned(sweep, history)
    runs, candidates = _runs(history, folder), sweep.candidates()
    if tried:  # whatever `suggest` makes of their spelling, no point is offered twice
        both = pd.concat([pd.DataFrame(tried), candidates])
        candidates = candidates[~both.duplicated(list(sweep.space.values)).to_numpy()[len(tried) :]]
    if candidates.empty:
        return []
    candidates = candidates.reset_index(drop=True)
    count = min(design.batch, design.points - len(tried)) if design.points else design.batch
    sources = [str(sweep.folder / Path(name).expanduser()) for name in design.source]
    options: dict[str, Any] = {"goal": design.goal, "aim": _aim(sweep), "cost": design.cost, "source": sources or None}
    with at(f"{sweep.path}: design"), warnings.catch_warnings():
        warnings.simplefilter("ignore", PerfcastWarning)  # advice to a person, on models that nobody sees
        spent_on(sweep, candidates.head(1), [1.0])  # finds a mistake in the cost before anything runs
        budget = _budget_left(sweep, history)
        rows = suggest(runs, candidates, sweep.keys.target, count=count, budget=budget, seed=sweep.keys.seed, **options)
    return points_of(candidates.loc[rows.index])


def spent_on(sweep: Sweep, points: pd.DataFrame, seconds: list[float]) -> float:
    return float(Cost(_WALL_TIME, sweep.keys.design.cost)(points, np.array(seconds)).sum()) if seconds else 0.0


def spent(sweep: Sweep, history: History) -> float:
    """By wall time, since start-up, warm-ups and failures are charged too."""
    runs = list(history.finished.values())
    seconds = [(run["outcome"]["seconds"] or 0) * (1 + run.get("warmups", 0)) for run in runs]
    return spent_on(sweep, pd.DataFrame([run["parameters"] | run["derived"] for run in runs]), seconds)


def planned_recipes(sweep: Sweep, history: History) -> list[Recipe]:
    return recipes_for(sweep, _planned(sweep, history))


@dataclass
class Loop:
    driver: Driver

    def run(self) -> str | None:
        """Why it stopped; None if it has further to go."""
        sweep, journal = self.driver.sweep, self.driver.journal
        while self.driver.complete(planned_recipes(sweep, journal.history), self._has_budget):
            if not self._has_budget():
                return "the budget is spent"
            progress = self._progress()
            if reason := self._reason_to_stop(progress):
                return reason
            if not (points := next_points(sweep, journal.history, journal.folder)):
                return "no point is left" + " within the budget" * bool(sweep.keys.design.budget)
            journal.add({"event": "round", "points": [sweep.space.free(point) for point in points], **progress})
        return None

    def _has_budget(self) -> bool:
        budget = self.driver.sweep.keys.design.budget
        return budget is None or spent(self.driver.sweep, self.driver.journal.history) < budget

    def _progress(self) -> Event:
        """How good a model the runs give: its error in percent, and its mean squared log error."""
        sweep, journal = self.driver.sweep, self.driver.journal
        design, samples = sweep.keys.design, len({key_of(run["parameters"]) for run in journal.history.successes})
        if samples < FEW_CONFIGURATIONS or not (design.accuracy or design.plateau):
            return {}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PerfcastWarning)
            model = fit(journal.folder, seed=sweep.keys.seed)
            check, error = model.validation, model.validation.medape
            if design.aim:
                aim = model.predict_table(pd.DataFrame([_aim(sweep)])).iloc[0]
                error = 100 * (aim["high"] - aim["low"]) / (2 * abs(aim["predicted"]))
        positive = (check.measured > 0) & (check.predicted > 0)
        misses = np.log(check.predicted / check.measured) if positive.all() else check.predicted - check.measured
        return {"samples": samples, "error": float(error), "mse": float(np.mean(misses**2))}

    def _reason_to_stop(self, progress: Event) -> str | None:
        sweep, history = self.driver.sweep, self.driver.journal.history
        design = sweep.keys.design
        if design.accuracy and progress and progress["error"] <= design.accuracy:
            return f"the error is {progress['error']:.2g}%, within the wanted accuracy"
        curve = {entry["samples"]: entry["mse"] for entry in [*history.rounds, progress] if "mse" in entry}
        if design.plateau and len(curve) >= FEWEST_ERRORS and find_plateau(list(curve), list(curve.values())).reached:
            return "the error has reached its plateau"
        if design.points and len(_planned(sweep, history)) >= design.points:
            return f"{design.points} points have run"
        if len(history.rounds) >= FRUITLESS_ROUNDS and history.finished and not history.successes:
            raise PerfcastError(f"Every run so far has failed. See why with --status, correct {sweep.path}, and retry.")
        return None


def _runs(history: History, folder: Path) -> pd.DataFrame:
    """With each value spelt as among the candidates, or a point would be chosen again."""
    if not history.finished:
        return pd.DataFrame()
    points = pd.DataFrame([run["parameters"] | run["derived"] for run in history.runs])
    return read_runs(folder).assign(**{str(name): column for name, column in points.items()})


def _planned(sweep: Sweep, history: History) -> list[Point]:
    points = [run["parameters"] for run in history.finished.values()]
    points += [point for entry in history.rounds for point in entry["points"]]
    return designs.completed(sweep.space, {key_of(point): point for point in points}.values())


def _aim(sweep: Sweep) -> Point | None:
    if (aim := sweep.keys.design.aim) is None:
        return None
    aim = {name: values[0] for name, values in sweep.space.values.items() if len(values) == 1} | aim
    if aim.keys() != sweep.space.values.keys():
        raise PerfcastError(f"aim needs a value for each of {', '.join(sweep.space.values)}, and no others.")
    return points_of(sweep.space.with_derived(pd.DataFrame([aim])))[0]


def _budget_left(sweep: Sweep, history: History) -> float | None:
    """As `suggest` counts: one run of each point, by the target, which may leave out part of the wall time."""
    budget, runs = sweep.keys.design.budget, history.successes
    if budget is None or sweep.keys.target != "time" or not runs:
        return None
    reported = sum(run["metrics"]["time"] for run in runs)
    seconds_per_unit = seconds_per(runs[0]["units"].get("time", "s")) or 1
    share = min(reported * seconds_per_unit / sum(run["outcome"]["seconds"] for run in runs), 1)
    return max(budget - spent(sweep, history), 0) * share / (sweep.keys.repeats * (1 + sweep.keys.warmups))
