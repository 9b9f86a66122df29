"""Noticing that a sweep is no longer the one that filled its folder."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from perfcast.readers.sweep import Event, History, folder_of
from perfcast.support.errors import PerfcastError, warn
from perfcast.support.text import listing
from perfcast.sweeps import metrics, results
from perfcast.sweeps.driver import Driver
from perfcast.sweeps.file import Sweep
from perfcast.sweeps.launcher import Outcome
from perfcast.sweeps.space import points_of


def description(sweep: Sweep, programs: Iterable[str]) -> Event:
    """The `sweep` event. A change of `circumstances` may sway the times, but need not."""
    keys = sweep.keys
    circumstances: Event = {program: _digest(Path(program)) for program in programs} | {"warmups": keys.warmups}
    circumstances |= (
        {"slurm.partition": keys.slurm.partition, "slurm.options": keys.slurm.options} if keys.slurm else {}
    )
    meaning = {"target": keys.target, "notes": [metrics.time_note(keys)]}
    return {"event": "sweep", "definition": sweep.definition(), "circumstances": circumstances, **meaning}


def is_redefined(history: History, sweep: Sweep, folder: Path) -> bool:
    """A sweep may be corrected only while it has nothing to lose."""
    old, new = history.sweep.get("definition"), sweep.definition()
    if old is None or old == new:
        return False
    if history.successes or history.open:
        changes = (f"{key} was {json.dumps(old.get(key))}" for key in new if old.get(key) != new[key])
        remedy = "Change it back" if history.successes else "End its jobs with --cancel"
        raise PerfcastError(
            f"{sweep.path} has changed since it filled {folder}: {'; '.join(changes)}. Old and new runs would not "
            f"compare. {remedy}, or name a new folder with -o."
        )
    return True


def adopt(driver: Driver, now: Event) -> None:
    """Bring the journal up to date with the sweep file."""
    journal, sweep = driver.journal, driver.sweep
    history = journal.history
    if is_redefined(history, sweep, journal.folder):
        warn(f"{sweep.path} has changed and no run had succeeded, so the sweep starts afresh.")
        journal.add({"event": "restarted"})
    before = history.sweep.get("circumstances", {})
    changed = [name for name, value in now["circumstances"].items() if before.get(name, value) != value]
    if changed and history.successes:
        warn(f"{listing(changed)} changed since the earlier runs. If that affects the times, use a new folder.")
    if now != history.sweep:
        journal.add(now)
    rules = results.rules(sweep)
    for run in [run for run in history.finished.values() if run.get("rules") != rules]:
        if not (journal.folder / folder_of(run["run"])).is_dir():
            warn("The metrics have changed, but the folders of some runs are gone, so those keep their old values.")
            continue
        derived = points_of(sweep.space.with_derived(pd.DataFrame([run["parameters"]])))[0]
        driver.record(
            run | {"derived": {name: derived[name] for name in sweep.keys.derived}}, Outcome(**run["outcome"])
        )


def _digest(program: Path) -> str | None:
    try:
        with program.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except PermissionError:  # a site may let a program be run but not read
        return None
