"""`perfcast.Sweep` and `perfcast.run`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pandas as pd

from perfcast.api.frames import to_frame
from perfcast.api.resolve import Modelled, resolve_model, resolve_sources
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike, expand_home
from perfcast.support.notes import Progress, announce
from perfcast.sweeps import control
from perfcast.sweeps.file import SweepFile, load_sweep
from perfcast.sweeps.planning import SweepOptions


@dataclass(frozen=True)
class Sweep:
    """A sweep file and the folder for its runs. Each call reads them afresh.

    Args:
        file: The TOML file that says what to run. `status` and `cancel` do not need it.
        folder: The folder for the journal and the runs' output. `preview` and `candidates` do not need it.
    """

    file: PathLike | None = None
    folder: PathLike | None = None

    def run(
        self,
        *,
        jobs: int | None = None,
        detach: bool = False,
        retry_failed: bool = False,
        environment: Mapping[str, str] | None = None,
        progress: Progress | None = None,
    ) -> pd.DataFrame:
        """Run whatever has no result yet, and return the recorded runs. The arguments are those of `perfcast.run`."""
        sweep = self._load()
        options = replace(_options(sweep, retry_failed, environment), jobs=jobs, detach=detach, progress=progress)
        runs, stopped = control.run_sweep(sweep, self._folder(), options)
        return to_frame(runs, stopped=stopped)

    def preview(
        self, model: Modelled | None = None, *, retry_failed: bool = False, environment: Mapping[str, str] | None = None
    ) -> pd.DataFrame:
        """A row for each run that is due, with its `command`; of an adaptive sweep, its next batch. Nothing is written.

        `attrs` has the kind of `design`, its `cost` expression if it has one, and with a model the cost's `unit`.

        Args:
            model: A model, a model file or runs, to add each run's `predicted` value and `cost`.
            retry_failed, environment: As for `run`.
        """
        sweep, folder = self._load(), None if self.folder is None else self._folder()
        fitted = None if model is None else resolve_model(model)
        table, unit = control.preview(sweep, folder, fitted, _options(sweep, retry_failed, environment))
        table.attrs = {"design": sweep.keys.design.kind, "cost": sweep.keys.design.cost} | (
            {"unit": unit} if unit else {}
        )
        return table

    def status(self) -> pd.DataFrame:
        """A row for each `state`, with the number of `runs` in it and the folder of an `example`."""
        return control.status(self._folder(), announce)

    def cancel(self) -> None:
        """Stop the driver and the runs under way. Finished runs are kept, and `run` resumes."""
        control.cancel(self._folder(), announce)

    def candidates(self) -> pd.DataFrame:
        """A row for each configuration that the file allows: the parameters, then the derived values."""
        return to_frame(self._load().candidates())

    def _load(self) -> SweepFile:
        if self.file is None:
            raise PerfcastError('This needs a sweep file. Name one, as in Sweep("sweep.toml", "runs").')
        return load_sweep(self.file)

    def _folder(self) -> Path:
        if self.folder is None:
            raise PerfcastError('This needs the folder of the runs. Name it, as in Sweep(folder="runs").')
        return Path(expand_home(self.folder))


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
        jobs: How many runs may be under way: by default one here, or the file's `max_queued` in a queue.
        detach: Submit the batch jobs and return. Another call records them.
        retry_failed: Run again what failed or timed out.
        environment: The variables that runs inherit. By default this process's.
        progress: Called with the number of runs that are done, and their total.
    """
    return Sweep(sweep_file, output).run(
        jobs=jobs, detach=detach, retry_failed=retry_failed, environment=environment, progress=progress
    )


def _options(sweep: SweepFile, retry_failed: bool, environment: Mapping[str, str] | None) -> SweepOptions:
    paths = [sweep.folder / expand_home(name) for name in sweep.keys.design.source]
    sources = cache(lambda: resolve_sources(paths, sweep.keys.target, sweep.keys.seed))
    variables = dict(os.environ if environment is None else environment)
    return SweepOptions(environment=variables, notify=announce, sources=sources, retry_failed=retry_failed)
