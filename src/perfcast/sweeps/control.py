"""What can be done with a sweep: run it, preview it, count its runs and cancel them."""

import os
import shlex
from collections import Counter
from contextlib import closing
from pathlib import Path

import pandas as pd

from perfcast.advice.cost import Cost, with_settings_of
from perfcast.model.model import FittedModel
from perfcast.readers.batch import read_runs
from perfcast.readers.sweep import JOURNAL, SweepState, folder_of
from perfcast.runs.frames import beside
from perfcast.runs.table import Runs
from perfcast.runs.work import Work
from perfcast.support.errors import PerfcastError
from perfcast.support.keys import at
from perfcast.support.notes import Notify
from perfcast.support.options import option
from perfcast.sweeps.driver import Driver
from perfcast.sweeps.file import SweepFile
from perfcast.sweeps.folder import CANCEL, folder_option, journal_in, locked, state_of
from perfcast.sweeps.keys import SweepKeys
from perfcast.sweeps.launchers import DEFAULT, launchers
from perfcast.sweeps.launchers.base import Active, Launcher, Recipe, RunOutcome
from perfcast.sweeps.launchers.description import SITE_SCHEDULERS
from perfcast.sweeps.planning import SweepOptions, check_programs, due, is_redefined, plan_runs

ENDED = "ended, not yet recorded"


def run_sweep(sweep: SweepFile, folder: Path, options: SweepOptions) -> tuple[Runs, str | None]:
    """The recorded runs, and why an adaptive sweep stopped."""
    kind, environment, notify = launchers()[sweep.launcher], options.environment, options.notify
    if options.detach and not kind.submit_command:
        tables = " or ".join(f"[{name}]" for name, other in launchers().items() if other.submit_command)
        raise PerfcastError(f"{sweep.path} has no {tables}, so it cannot detach. Use nohup or tmux for local runs.")
    if options.jobs is not None and options.jobs < 1:
        raise PerfcastError(f"{option('jobs')} must be 1 or more, not {options.jobs}.")
    adaptive, reason = sweep.keys.design.kind == "adaptive", None
    try:
        state = state_of(folder)
        with at(sweep.path):
            recipes = plan_runs(sweep, state, notify)
            programs = check_programs(sweep, recipes, options)
            waiting = due(recipes, state, options.retried(state))
            kind(folder, environment, notify, origin=sweep.origin).check(waiting)
        options.before_start(waiting)
        with (
            locked(folder) as lock,
            closing(kind(folder.absolute(), environment, notify, lock.descriptor, sweep.origin)) as launcher,
        ):
            state = state_of(folder)  # again, since another driver may have added to it
            journal_in(folder).prepare()
            (folder / CANCEL).unlink(missing_ok=True)
            driver = Driver(sweep, launcher.folder, lock, state, launcher, options)
            driver.collect(_last_launcher(state)(launcher.folder, environment, notify, lock.descriptor))
            driver.update_journal(programs, None if adaptive else len(recipes))
            driver.retried = options.retried(state)
            if adaptive:
                from perfcast.sweeps.adaptive import run_rounds  # imports scikit-learn

                reason = run_rounds(driver)
            else:
                driver.complete(recipes)
    except OSError as error:
        raise PerfcastError(
            f"Cannot use {error.filename or folder}: {error.strerror}. Finished runs are safe; once that is put "
            "right, the same command goes on."
        ) from error
    return read_runs([folder]) if state.finished else Runs(), reason


def preview(
    sweep: SweepFile, folder: Path | None, model: FittedModel | None, options: SweepOptions
) -> tuple[pd.DataFrame, str | None]:
    """The runs that are due, and the unit of their cost."""
    state, design = state_of(folder) if folder else SweepState(), sweep.keys.design
    if folder and is_redefined(sweep, state, folder):
        state = SweepState()
    with at(sweep.path):
        recipes = plan_runs(sweep, state, options.notify)
        check_programs(sweep, recipes, options)
    if design.kind == "adaptive":
        from perfcast.sweeps.adaptive import next_points, planned_points

        unfinished = due(sweep.recipes(planned_points(sweep, state)), state, options.retried(state))
        recipes = unfinished or sweep.recipes(next_points(sweep, state, folder or Path(), options))
    recipes = due(recipes, state, options.retried(state))
    points = pd.DataFrame([recipe.parameters | recipe.derived for recipe in recipes])
    columns: dict[str, object] = {"repeat": [recipe.repeat for recipe in recipes]}
    unit = None
    if model and recipes:
        predicted, notes = model.medians(points)
        options.notify(notes)
        cost = Cost(Work(with_settings_of(model.schema, points)), design.cost)
        cost.check_absolute("A cost")
        unit = cost.unit
        columns |= {"predicted": predicted, "cost": cost(points, predicted) * (1 + sweep.keys.warmups)}
    if submit_command := launchers()[sweep.launcher].submit_command:
        columns[submit_command] = [shlex.join(recipe.job.flags) for recipe in recipes]
    columns["command"] = list(map(_as_typed, recipes))
    return beside(points, pd.DataFrame(columns)), unit


def status(folder: Path, notify: Notify) -> pd.DataFrame:
    state = _existing_state(folder)
    states = {run["run"]: run["status"] for run in state.finished.values()}
    for run, now in _last_launcher(state)(folder, os.environ, notify).states(list(state.open.values())).items():
        states[run] = now.state if isinstance(now, Active) else ENDED if isinstance(now, RunOutcome) else "interrupted"
    examples = {name: str(folder / folder_of(run)) for run, name in reversed(states.items())}
    counts = Counter(states.values())
    if (unstarted := (state.sweep.get("planned") or 0) - len(states)) > 0:
        counts["not started"] = unstarted
    rows = [(name, count, examples.get(name, "")) for name, count in counts.most_common()]
    return pd.DataFrame(rows, columns=["state", "runs", "example"])


def cancel(folder: Path, notify: Notify) -> None:
    _existing_state(folder)
    (folder / CANCEL).touch()
    state = state_of(folder)  # a driver cancels whatever it starts after this reading, once it sees the mark
    _last_launcher(state)(folder, os.environ, notify).cancel(list(state.open.values()))


def _existing_state(folder: Path) -> SweepState:
    if not (folder / JOURNAL).is_file():
        remedy = f"Name the folder that `perfcast run` was given with {folder_option()}"
        raise PerfcastError(f"{folder} holds no sweep. {remedy}.")
    return state_of(folder)


def _last_launcher(state: SweepState) -> type[Launcher]:
    """The one that started the open runs, whatever the sweep file says now."""
    definition = state.sweep.get("definition", {}) if state.open else {}
    tables = (name for name, table in definition.items() if table is not None and name not in SweepKeys.model_fields)
    if (name := next(tables, DEFAULT)) not in (known := launchers()):
        raise PerfcastError(f"The sweep ran through [{name}], which is not described. Set {SITE_SCHEDULERS} as it was.")
    return known[name]


def _as_typed(recipe: Recipe) -> str:
    variables = [f"{name}={shlex.quote(value)}" for name, value in recipe.environment.items()]
    return " ".join([*variables, shlex.join(recipe.arguments)])
