"""Which runs a sweep needs, checked, and whether it is still the sweep that filled its folder."""

import json
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from perfcast.methods.transfer.sources import SourceMachine
from perfcast.readers.sweep import OK, Event, SweepState, key_of
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Notify, Progress
from perfcast.sweeps.file import SweepFile
from perfcast.sweeps.folder import action, folder_option
from perfcast.sweeps.keys import check_total
from perfcast.sweeps.launchers.base import Recipe
from perfcast.sweeps.space import points_of


@dataclass(frozen=True)
class SweepOptions:
    environment: Mapping[str, str]
    notify: Notify
    sources: Callable[[], list[SourceMachine]]  # fits those of an adaptive design, when they are first needed
    jobs: int | None = None
    detach: bool = False
    retry_failed: bool = False
    progress: Progress | None = None
    is_outdated: Callable[[Event], bool] = lambda run: False  # a finished run that is to be made again
    before_start: Callable[[list[Recipe]], None] = lambda due: None  # after the checks, and before anything is written

    def retried(self, state: SweepState) -> set[int]:
        runs = state.finished.values()
        return {run["run"] for run in runs if (self.retry_failed and run["status"] != OK) or self.is_outdated(run)}


def plan_runs(sweep: SweepFile, state: SweepState, notify: Notify) -> list[Recipe]:
    """Every run. Of an adaptive sweep, a run of each kind that it may choose, for the checks."""
    design = sweep.keys.design
    if design.kind == "adaptive":
        check_total(min(design.points or design.batch, sweep.space.size), sweep.keys.repeats)
        candidates, used = sweep.candidates().table, sweep.names_used("timeout", *sweep.launcher_keys.checked)
        kinds = [candidates.drop_duplicates(names) for names in [*candidates, list(used & set(candidates))] if names]
        return [sweep.recipe(point, 1) for point in points_of(pd.concat(kinds).drop_duplicates())]
    earlier = [run["parameters"] for run in [*state.finished.values(), *state.open.values()]]
    points = sweep.space.choose(design, sweep.keys.seed, earlier, sweep.keys.repeats)
    if design.points and len(points) < design.points < sweep.space.size:
        found = f"Found only {len(points)} of the {design.points} points wanted"
        notify([Caution(f"{found}; the constraints exclude the rest.")])
    return sweep.recipes(points)


def due(recipes: list[Recipe], state: SweepState, retried: set[int]) -> list[Recipe]:
    """Those that are neither recorded nor under way."""
    taken = {key for key, run in state.finished.items() if run["run"] not in retried}
    taken |= {key_of(run["parameters"], run["repeat"]) for run in state.open.values()}
    return [recipe for recipe in recipes if key_of(recipe.parameters, recipe.repeat) not in taken]


def check_programs(sweep: SweepFile, recipes: list[Recipe], options: SweepOptions) -> list[str]:
    """The programs' paths. Also warns of an argument that will not find its file from a run's folder."""
    wanted: dict[tuple[str, str | None], bool] = {}
    arguments: dict[str, None] = {}
    for recipe in recipes:
        path = recipe.environment.get("PATH", options.environment.get("PATH"))
        wanted |= {(given[0], path): bool(recipe.job.setup) for given in (recipe.launcher, recipe.command) if given}
        arguments |= dict.fromkeys(recipe.launcher[1:] + recipe.command[1:])
    programs = []
    for (program, path), has_setup in wanted.items():
        if found := shutil.which(program, path=path):
            programs.append(found)
        elif has_setup and os.sep not in program:
            options.notify([Caution(f"{program} is not on the PATH here, so {sweep.launcher}.setup must provide it.")])
        else:
            beside = os.sep not in program and _is_beside(sweep, program)
            remedy = f"Write ./{program}" if beside else "Build it, load its module, or correct its name"
            raise PerfcastError(f"{program!r} is missing, or not executable. {remedy}.")
    for name in arguments:
        if name not in sweep.templates and not Path(name).is_absolute() and _is_beside(sweep, name):
            remedy = f"If it is an input, write {{sweep_dir}}/{name}"
            options.notify([Caution(f"Each run has its own folder, and will not find {name}. {remedy}.")])
    return programs


def is_redefined(sweep: SweepFile, state: SweepState, folder: Path) -> bool:
    """Raises instead if a run has succeeded or is under way."""
    old, new = state.sweep.get("definition"), sweep.definition()
    changes = [f"{key} was {json.dumps(old.get(key))}" for key in new if old is not None and old.get(key) != new[key]]
    if changes and (state.successes or state.open):
        remedy = "Change it back" if state.successes else f"End its jobs with {action('cancel')}"
        raise PerfcastError(
            f"{sweep.path} has changed since it filled {folder}: {'; '.join(changes)}. Old and new runs would not "
            f"compare. {remedy}, or name a new folder with {folder_option()}."
        )
    return bool(changes)


def _is_beside(sweep: SweepFile, name: str) -> bool:
    return os.path.isfile(sweep.folder / name)  # noqa: PTH113 (Path raises on a name that is too long)
