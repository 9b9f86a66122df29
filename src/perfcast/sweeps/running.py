"""`perfcast.run`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd

from perfcast.readers.batch import read_runs
from perfcast.readers.sweep import OK, History
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike
from perfcast.sweeps import changes, designs
from perfcast.sweeps.driver import Driver, Progress, due
from perfcast.sweeps.file import Sweep, load_sweep
from perfcast.sweeps.journal import Journal, history_in, open_journal
from perfcast.sweeps.launcher import Launcher, Recipe
from perfcast.sweeps.local import LocalLauncher
from perfcast.sweeps.recipes import check_programs, recipe_for, recipes_for
from perfcast.sweeps.slurm import SlurmLauncher, check_requests
from perfcast.sweeps.space import at, points_of


def run(
    sweep_file: PathLike,
    output: PathLike,
    *,
    jobs: int | None = None,
    detach: bool = False,
    retry_failed: bool = False,
    environment: Mapping[str, str] | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Run a sweep, or what is left of it. Returns the recorded runs, as `read(output)` does.

    Args:
        sweep_file: The TOML file that says what to run.
        output: The folder for the journal and the runs' output.
        jobs: How many runs may be under way: by default one here, or the file's `max_queued` on Slurm.
        detach: Submit the Slurm jobs and return. Another call records them.
        retry_failed: Run again what failed or timed out.
        environment: The variables that runs inherit. By default this process's.
        progress: Called with the number of runs that are done, and their total.
    """
    sweep, folder = load_sweep(sweep_file), Path(output).expanduser()
    environment = dict(os.environ if environment is None else environment)
    if detach and sweep.keys.slurm is None:
        raise PerfcastError(f"{sweep.path} has no [slurm], so it cannot detach. Use nohup or tmux for local runs.")
    if jobs is not None and jobs < 1:
        raise PerfcastError(f"--jobs must be 1 or more, not {jobs}.")
    with disk_errors(folder):
        known = history_in(folder)
        recipes, programs = prepare(sweep, known, environment)
        if sweep.keys.slurm:
            with at(sweep.path):
                check_requests(due(recipes, known, failed_runs(known) if retry_failed else set()), environment)
        planned = None if sweep.keys.design.kind == "adaptive" else len(recipes)
        description = changes.description(sweep, programs) | {"planned": planned}
        with open_journal(folder) as journal:
            report, history = progress or (lambda done, total: None), journal.history
            if history.open:  # through the launcher that started them
                earlier = _launcher(was_on_slurm(history), journal, environment, 0)
                Driver(sweep, journal, earlier, report).collect()
            capacity = jobs or (sweep.keys.slurm.max_queued if sweep.keys.slurm else 1)
            with closing(_launcher(sweep.keys.slurm is not None, journal, environment, capacity)) as launcher:
                driver = Driver(sweep, journal, launcher, report, detach)
                changes.adopt(driver, description)
                driver.retried = failed_runs(history) if retry_failed else set()
                reason = _drive(driver, recipes)
    runs = read_runs(folder) if history.finished else pd.DataFrame()
    runs.attrs["stopped"] = reason
    return runs


def prepare(sweep: Sweep, history: History, environment: Mapping[str, str]) -> tuple[list[Recipe], list[str]]:
    """The runs and their programs, checked. Of an adaptive sweep, a run of each kind that it may choose."""
    with at(sweep.path):
        if sweep.keys.design.kind == "adaptive":
            candidates = sweep.candidates()
            used = sweep.names_used("timeout", "nodes", "tasks", "cpus_per_task", "time", "account", "partition")
            kinds = [candidates.drop_duplicates(name) for name in candidates]
            kinds += [candidates.drop_duplicates(names)] if (names := list(used & set(candidates))) else []
            recipes = [recipe_for(sweep, point, 1) for point in points_of(pd.concat(kinds).drop_duplicates())]
        else:
            earlier = [run["parameters"] for run in [*history.finished.values(), *history.open.values()]]
            recipes = recipes_for(sweep, designs.choose(sweep.space, sweep.keys.design, sweep.keys.seed, earlier))
        return recipes, check_programs(sweep, recipes, environment)


def was_on_slurm(history: History) -> bool:
    return history.sweep.get("definition", {}).get("slurm") is not None


def failed_runs(history: History) -> set[int]:
    return {run["run"] for run in history.finished.values() if run["status"] != OK}


@contextmanager
def disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PerfcastError(
            f"Cannot use {error.filename or folder}: {error.strerror}. Finished runs are safe; once that is put "
            "right, the same command goes on."
        ) from error


def _launcher(on_slurm: bool, journal: Journal, environment: Mapping[str, str], capacity: int) -> Launcher:
    return (SlurmLauncher if on_slurm else LocalLauncher)(journal.folder, journal.lock, environment, capacity)


def _drive(driver: Driver, recipes: list[Recipe]) -> str | None:
    if driver.sweep.keys.design.kind != "adaptive":
        driver.complete(recipes)
        return None
    from perfcast.sweeps.adaptive import Loop  # imports scikit-learn

    return Loop(driver).run()
