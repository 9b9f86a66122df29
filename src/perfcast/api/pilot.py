"""`perfcast.pilot`."""

import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from perfcast.advice.best import BestOptions, check_goals
from perfcast.api.eta import as_steps
from perfcast.api.legend import add_legend
from perfcast.machines.limits import LimitPolicy
from perfcast.machines.machine import Machine
from perfcast.model.model import DEFAULT_LEVEL
from perfcast.pilots.answer import answer_pilot
from perfcast.pilots.job import PilotJob
from perfcast.pilots.measuring import TrialReading
from perfcast.pilots.planning import cost_text, notes_before, plan_pilot
from perfcast.readers.options import ReadOptions
from perfcast.readers.progress import check_options
from perfcast.readers.sweep import key_of
from perfcast.runs.durations import as_seconds, limit_seconds
from perfcast.runs.grid import Values, values_for
from perfcast.runs.schema import listed
from perfcast.runs.selection import Names, as_list
from perfcast.runs.work import Work
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike, expand_home
from perfcast.support.legend import Legend
from perfcast.support.notes import Progress, announce
from perfcast.support.options import option
from perfcast.support.schedulers import Scheduler
from perfcast.support.sheet import Sheet
from perfcast.support.text import Line, as_html, as_text, assignments, format_bytes, format_duration, pluralise
from perfcast.sweeps import control
from perfcast.sweeps.folder import state_of
from perfcast.sweeps.launchers.base import Recipe
from perfcast.sweeps.planning import SweepOptions

_REQUEST = ("predicted", "time_limit", "memory", "restarts")


@dataclass(frozen=True, repr=False)
class Pilot:
    """What the trials say of the whole run. While some are still to end, `rows` and `recommended` are empty."""

    rows: pd.DataFrame  # the scaling table, with the peak `memory` of a node; `attrs["cost"]` is the cost's unit
    recommended: dict[
        str, Any
    ]  # its parameters, `predicted` and `time_limit` in seconds, `memory` in bytes, `restarts`
    script: Path | None  # the copy that asks for that
    working_folder: Path  # where to submit it

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        script = self.script and str(self.script)
        return {"rows": self.rows.to_dict("records"), "recommended": self.recommended, "script": script}

    def __repr__(self) -> str:
        return as_text(self._lines) + (f"\n\n{self._sheet}" if self.recommended else "")

    def _repr_html_(self) -> str:
        return as_html(self._lines, self._sheet.html if self.recommended else "")

    @property
    def _sheet(self) -> Sheet:
        legend = Legend(**self.rows.attrs.get("legend", {}))
        return replace(legend, left_out=["basis", "largest_efficient"]).sheet(self.rows)

    @property
    def _lines(self) -> list[Line]:
        if not (request := self.recommended):
            return [("Waiting", "Not all the trials have ended.")]
        point = assignments({name: value for name, value in request.items() if name not in _REQUEST}, " ")
        restarts = f", with {pluralise(request['restarts'], 'restart')}" if request["restarts"] else ""
        lines = [
            ("Recommended", f"{point}, whose whole run takes about {format_duration(request['predicted'], 2)}"),
            ("Time limit", Scheduler.PBS.time_text(request["time_limit"]) + restarts),
        ]
        lines += [("Memory", f"{format_bytes(request['memory'])} on each node")] if request["memory"] else []
        if self.script:
            place = "" if self.working_folder == Path.cwd() else f", for {self.working_folder}"
            lines.append(("Script", shlex.quote(str(self.script)) + place))
        return lines


def pilot(
    job: PathLike | Sequence[str],
    values: Values | None = None,
    steps: float | str | None = None,
    seconds: float | str = 180,
    folder: PathLike = "pilot",
    *,
    efficiency: float | None = None,
    deadline: float | str | None = None,
    goal: str | None = None,
    cost: str | None = None,
    level: float = DEFAULT_LEVEL,
    margin: str | None = None,
    at_most: float | str | None = None,
    link: Names = (),
    skip: Names = (),
    regex: Sequence[str] | str | None = None,
    input_format: str | None = None,
    machine: Machine | PathLike | None = None,
    jobs: int | None = None,
    detach: bool = False,
    retry_failed: bool = False,
    environment: Mapping[str, str] | None = None,
    confirm: Callable[[str], bool] | None = None,
    progress: Progress | None = None,
) -> Pilot:
    """Run a job for a few minutes at several sizes, each in a copy of its folder, and say what to ask for.

    Args:
        job: A job script; or a command as a list, with placeholders such as "{ranks}", to run on this machine.
        values: Those to try. For a script, of nodes, ranks, ranks_per_node, threads or gpus; by default its own size,
            half of it and twice it.
        steps: All that the whole run will do, if its log or input does not say.
        seconds: When each trial is stopped: seconds, or text such as "3m".
        folder: For the trials and the new script. It is a sweep's, and the same call resumes it.
        efficiency, deadline, goal, cost, level: As for `best`. By default, the largest size that is 70% efficient.
        margin, at_most: Of the time limit, as for `walltime`.
        link: Large inputs that the run only reads, by name or glob. Trials share them with the original folder.
        skip: Files and folders that trials do not need.
        regex: For a log of your own. It names `step`, and may name `steps`.
        input_format: The log's format, or a TOML file that describes it, if its content does not show it.
        machine: Its nodes and limits. By default that of PERFCAST_MACHINE, or else what Slurm says.
        jobs, detach, retry_failed, environment, progress: As for `run`.
        confirm: Called with the cost before any trial starts, which happens only if it returns True.
    """
    goals = BestOptions(goal=goal, deadline=deadline, efficiency=efficiency, cost=cost, level=level)
    check_goals(goals)
    limits: dict[str, Any] = {"margin": margin} | ({"at_most": limit_seconds(at_most, "at_most")} if at_most else {})
    LimitPolicy(**limits).time_limit(1, 1)
    reading = TrialReading(ReadOptions(regex=regex, input_format=input_format), as_steps(steps))
    check_options(reading.options, is_watched=True)
    length = option("for", in_python="seconds")
    if not (seconds := as_seconds(seconds, length)):
        raise PerfcastError(f"{length} must be above 0, such as 3m.")
    output, variables = Path(expand_home(folder)), dict(os.environ if environment is None else environment)
    known = machine if isinstance(machine, Machine) else Machine.load(machine) if machine else Machine.default()
    given = {name: pd.Series(listed(own)).drop_duplicates().tolist() for name, own in values_for(values).items()}
    try:
        tried = PilotJob.of(job, variables, known)
        given, dropped = tried.values(given)
        sweep = plan_pilot(tried, given, output, reading, seconds, as_list(link), as_list(skip))
    except OSError as error:
        raise PerfcastError(
            f"Cannot read {error.filename}: {error.strerror}. {option('skip')} leaves it out."
        ) from error
    if detach and not tried.batch:
        raise PerfcastError(f"{tried.name} runs on this machine, so it cannot detach. Use nohup or tmux.")
    if jobs is None and tried.machine.max_nodes == 1 and not detach:
        jobs = 1  # trials on one node would slow each other
    announce(dropped)
    notes = notes_before(sweep)

    def ask(waiting: list[Recipe]) -> None:
        if points := [point for point in sweep.points if any(recipe.parameters == point for recipe in waiting)]:
            text = cost_text(sweep, points, cost)
            announce(notes if confirm else [*notes, text])
            if confirm and not confirm(text):
                raise PerfcastError(f"No trial was started. Give fewer values, or a shorter {length}.")

    options = SweepOptions(variables, announce, list, jobs, detach, retry_failed, progress, sweep.is_outdated, ask)
    control.run_sweep(sweep, output, options)
    state, where = state_of(output), sweep.copy.original.folder
    trials = [state.finished.get(key_of(point, 1)) for point in sweep.points]
    if state.open or any(trial is None or sweep.is_outdated(trial) for trial in trials):
        return Pilot(pd.DataFrame(), {}, None, where)
    found = answer_pilot(sweep, output, list(filter(None, trials)), goals, limits)
    announce(dict.fromkeys(found.notes))
    found.rows.attrs = {"cost": found.cost}
    add_legend(found.rows, found.model, Work.of(found.model.dataset, {}), level, cost=found.cost)
    limit, memory = found.time_limit, found.memory and found.memory.bytes
    request = {"predicted": limit.predicted, "time_limit": limit.seconds, "memory": memory, "restarts": limit.restarts}
    return Pilot(found.rows, found.point | request, found.script, where)
