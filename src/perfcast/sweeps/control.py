"""Looking at a sweep's folder, and stopping its runs, whether or not a driver is at work."""

import os
from collections import Counter
from pathlib import Path

import pandas as pd

from perfcast.readers.sweep import JOURNAL, Event, History, folder_of
from perfcast.support.errors import PerfcastError
from perfcast.sweeps.journal import CANCEL, has_driver, history_in
from perfcast.sweeps.launcher import Active, Outcome, written_outcome
from perfcast.sweeps.running import was_on_slurm
from perfcast.sweeps.slurm import SlurmLauncher

ENDED, INTERRUPTED = "ended, not yet recorded", "interrupted"


def status(folder: Path) -> pd.DataFrame:
    """How many runs are in each state, with the folder of one of them."""
    history = _history(folder)
    states = {run["run"]: run["status"] for run in history.finished.values()} | _open_states(folder, history)
    examples = {state: str(folder / folder_of(number)) for number, state in reversed(states.items())}
    counts = Counter(states.values())
    if (unstarted := (history.sweep.get("planned") or 0) - len(states)) > 0:
        counts["not started"] = unstarted
    rows = [(state, count, examples.get(state, "")) for state, count in counts.most_common()]
    return pd.DataFrame(rows, columns=["state", "runs", "example"])


def cancel(folder: Path) -> None:
    """A driver stops when it sees the mark, and cancels whatever it has submitted meanwhile."""
    _history(folder)
    (folder / CANCEL).touch()
    if was_on_slurm(history := history_in(folder)):
        _slurm(folder).cancel(list(history.open.values()))


def _history(folder: Path) -> History:
    if not (folder / JOURNAL).is_file():
        raise PerfcastError(f"{folder} holds no sweep. Name the folder that `perfcast run` was given with -o.")
    return history_in(folder)


def _slurm(folder: Path) -> SlurmLauncher:
    return SlurmLauncher(folder, None, os.environ, 0)


def _open_states(folder: Path, history: History) -> dict[int, str]:
    runs: list[Event] = list(history.open.values())
    if was_on_slurm(history):
        return {
            number: state.state if isinstance(state, Active) else ENDED if isinstance(state, Outcome) else INTERRUPTED
            for number, state in _slurm(folder).states(runs).items()
        }
    unended = "running" if has_driver(folder) else INTERRUPTED
    return {number: ENDED if written_outcome(folder / folder_of(number)) else unended for number in history.open}
