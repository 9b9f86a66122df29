"""Runs on this machine, each under a supervisor."""

import json
import os
import select
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from perfcast.readers.sweep import Event, folder_of
from perfcast.support.errors import PerfcastError
from perfcast.sweeps.folder import has_driver
from perfcast.sweeps.launchers import base
from perfcast.sweeps.launchers.base import Active, Interrupted, Launcher, Recipe, RunOutcome, RunState

SECONDS_BETWEEN_LOOKS = 0.5  # for a cancellation; a run that ends wakes the driver at once
SRUN_EXPORTS = ("SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV")


@dataclass
class LocalLauncher(Launcher):
    _idle: list[subprocess.Popen[bytes]] = field(default_factory=list)
    _busy: dict[int, subprocess.Popen[bytes]] = field(default_factory=dict)  # by run number

    def start(self, batch: list[tuple[Event, Recipe]]) -> None:
        # In a job that was submitted with --export=NONE, srun would keep [environment] from its tasks.
        environment = {name: "ALL" if name in SRUN_EXPORTS else value for name, value in self.environment.items()}
        for run, recipe in batch:
            folder = self.folder / folder_of(run["run"])
            request = {
                "arguments": recipe.arguments,
                "environment": {**environment, **recipe.environment},
                "timeout": recipe.timeout,
                "folders": [str(folder / base.WARMUP)] * recipe.warmups + [str(folder)],
                "logs": [base.OUTPUT, base.ERRORS],
                "outcome": base.OUTCOME,
            }
            supervisor = self._busy[run["run"]] = self._idle.pop() if self._idle else self._new_supervisor()
            assert supervisor.stdin
            supervisor.stdin.write(json.dumps(request).encode() + b"\n")
            supervisor.stdin.flush()

    def states(self, runs: list[Event]) -> dict[int, RunState]:
        return {run["run"]: Active("running") if run["run"] in self._busy else self._state(run) for run in runs}

    def wait(self, after_change: bool) -> None:
        waited = {supervisor.stdout: run for run, supervisor in self._busy.items() if supervisor.stdout}
        for answers in select.select(list(waited), [], [], SECONDS_BETWEEN_LOOKS)[0]:
            answer = answers.readline()
            if not answer:
                raise PerfcastError(
                    f"The supervisor of {folder_of(waited[answers])} was killed. Run the command again."
                )
            if answer.strip():
                raise OSError(int(answer), os.strerror(int(answer)))
            self._idle.append(self._busy.pop(waited[answers]))

    def cancel(self, runs: list[Event]) -> None:
        self.close()

    def close(self) -> None:
        supervisors = [*self._idle, *self._busy.values()]
        self._idle, self._busy = [], {}
        for supervisor in supervisors:
            with suppress(BrokenPipeError):
                supervisor.communicate()  # closes its input, which ends it and its run

    def _new_supervisor(self) -> subprocess.Popen[bytes]:
        assert self.lock is not None
        return subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("supervisor.py"), str(self.lock)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=[self.lock],
            start_new_session=True,  # Ctrl-C must not reach a run, which would count as failed
        )

    def _state(self, run: Event) -> RunState:
        written = base.written_outcome(self.folder / folder_of(run["run"]))
        if written and "suspended" in written:
            return base.SUSPENDED
        if written and written.keys() <= asdict(RunOutcome()).keys():
            return replace(RunOutcome(**written), max_rss=None) if run.get("srun") else RunOutcome(**written)
        return Active("running") if self.lock is None and has_driver(self.folder) else Interrupted("its driver stopped")
