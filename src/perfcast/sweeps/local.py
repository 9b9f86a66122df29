"""Runs on this machine, each under a supervisor."""

import json
import os
import select
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from perfcast.readers.sweep import Event, folder_of
from perfcast.support.errors import PerfcastError
from perfcast.sweeps import launcher
from perfcast.sweeps.launcher import Active, Interrupted, Outcome, Recipe, State

SECONDS_BETWEEN_LOOKS = 0.5  # for a cancellation; a run that ends wakes the driver at once


class LocalLauncher:
    def __init__(self, folder: Path, lock: int, environment: Mapping[str, str], capacity: int) -> None:
        self.capacity = capacity
        self._folder, self._lock, self._environment = folder, lock, environment
        self._idle: list[subprocess.Popen[bytes]] = []
        self._busy: dict[int, subprocess.Popen[bytes]] = {}  # by run

    def batches(self, recipes: list[Recipe]) -> list[list[Recipe]]:
        return [[recipe] for recipe in recipes]

    def start(self, batch: list[tuple[Event, Recipe]]) -> None:
        for run, recipe in batch:
            folder = self._folder / folder_of(run["run"])
            request = {
                "arguments": recipe.arguments,
                "environment": {**self._environment, **recipe.environment},
                "timeout": recipe.timeout,
                "folders": [str(folder / launcher.WARMUP)] * recipe.warmups + [str(folder)],
                "logs": [launcher.OUTPUT, launcher.ERRORS],
                "outcome": launcher.OUTCOME,
            }
            supervisor = self._busy[run["run"]] = self._idle.pop() if self._idle else self._new_supervisor()
            assert supervisor.stdin
            supervisor.stdin.write(json.dumps(request).encode() + b"\n")
            supervisor.stdin.flush()

    def states(self, runs: list[Event]) -> dict[int, State]:
        return {run["run"]: Active("running") if run["run"] in self._busy else self._ending(run) for run in runs}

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

    def _new_supervisor(self) -> "subprocess.Popen[bytes]":
        script = Path(__file__).with_name("supervisor.py")
        return subprocess.Popen(
            [sys.executable, "-I", "-S", script, str(self._lock)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=[self._lock],
            start_new_session=True,  # Ctrl-C must not reach a run, which would count as failed
        )

    def _ending(self, run: Event) -> State:
        written = launcher.written_outcome(self._folder / folder_of(run["run"]))
        if written is None:
            return Interrupted("its driver stopped")
        return replace(Outcome(**written), max_rss=None) if run.get("srun") else Outcome(**written)
