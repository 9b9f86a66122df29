"""From how a run ended to its entry in the journal."""

import hashlib
import json
import signal
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path

from perfcast.readers.sweep import OK, TIMEOUT, Event, folder_of
from perfcast.sweeps.file import Sweep
from perfcast.sweeps.launcher import Outcome, Recipe
from perfcast.sweeps.metrics import measure
from perfcast.sweeps.recipes import values_at

_RANK_FLAGS = ("-n", "-np", "--np", "--ntasks")


def started(recipe: Recipe, run: int) -> Event:
    point = {"parameters": recipe.parameters, "derived": recipe.derived, "repeat": recipe.repeat}
    launch = {"ranks": _ranks(recipe), "warmups": recipe.warmups, "srun": recipe.uses_srun}
    return {"event": "started", "run": run, **point, **launch}


def finished(sweep: Sweep, folder: Path, run: Event, outcome: Outcome) -> Event:
    """`run` is its `started` event, or an earlier `finished` one whose metrics are taken again."""
    keys, status = sweep.keys, _status(outcome)
    metrics: dict[str, float | None] = {}
    units, notes = {}, []
    if status == OK:
        values = values_at(sweep, run["parameters"] | run["derived"], run["repeat"])
        measured = measure(keys.metrics, folder / folder_of(run["run"]), values, run.get("ranks", 1))
        wall = "wall_time" if "time" in keys.metrics else "time"
        metrics = {**measured.values, wall: outcome.seconds}
        metrics |= {"max_rss": outcome.max_rss} if outcome.max_rss else {}
        units, notes = measured.units | {wall: "s", "max_rss": "B"}, measured.notes
        if keys.target in measured.problems:
            status, metrics = f"failed: no {keys.target}: {measured.problems.pop(keys.target)}", {}
        notes += [f"{name} is empty for some runs: {problem}." for name, problem in measured.problems.items()]
    result = {"status": status, "outcome": asdict(outcome), "metrics": metrics, "units": units, "notes": notes}
    return run | {"event": "finished", **result, "rules": rules(sweep)}


def rules(sweep: Sweep) -> str:
    """Changes when a column does, which is then filled in again for the runs so far."""
    given = sweep.keys.model_dump(include={"metrics", "target", "derived"}, exclude_defaults=True)
    return hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:8]


def _status(outcome: Outcome) -> str:
    if outcome.timed_out:
        return TIMEOUT
    if outcome.problem:
        return f"failed: {outcome.problem}"
    if outcome.exit_code and outcome.exit_code < 0:
        names = {int(known): known.name for known in signal.Signals}
        return f"failed: killed by {names.get(-outcome.exit_code, f'signal {-outcome.exit_code}')}"
    return f"failed: exit code {outcome.exit_code}" if outcome.exit_code else OK


def _ranks(recipe: Recipe) -> int:
    """How many the launcher was asked for."""
    words = [word for argument in recipe.launcher or recipe.command for word in argument.split("=")]
    launched = recipe.launcher or Path(words[0]).name.startswith(("mpirun", "mpiexec", "srun"))
    counts = [count for flag, count in pairwise(words) if flag in _RANK_FLAGS and count.isdecimal()]
    return int(counts[0] if counts else recipe.resources.get("ntasks", 1)) if launched else 1
