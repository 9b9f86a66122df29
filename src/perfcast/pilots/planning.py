"""Making a pilot's sweep, with every check that can come before any time is spent, and saying what it will cost."""

import hashlib
import math
import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.cost import Cost
from perfcast.advice.queue import Queue
from perfcast.machines.limits import clock
from perfcast.machines.machine import Machine
from perfcast.machines.sites import ALL_RUNS, Sites
from perfcast.pilots.copying import FolderCopy
from perfcast.pilots.job import PilotJob
from perfcast.pilots.launches import is_own_program, is_working, launches_in, runs_among, why_several
from perfcast.pilots.measuring import TrialReading
from perfcast.pilots.places import Original
from perfcast.pilots.rewriting import stated_counts
from perfcast.pilots.safety import destination, only_submits, shared_paths, submissions
from perfcast.pilots.trials import PilotSweep
from perfcast.readers.schedulers.directives.meaning import Meaning
from perfcast.readers.sweep import JOURNAL, folder_of
from perfcast.runs.dataset import understand
from perfcast.runs.options import ColumnOptions
from perfcast.runs.table import Runs
from perfcast.runs.work import Work
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note, about
from perfcast.support.options import option
from perfcast.support.text import format_bytes, format_measure, listing, pluralise
from perfcast.sweeps.folder import LOCK, folder_option, state_of
from perfcast.sweeps.keys import SweepKeys
from perfcast.sweeps.launchers import DEFAULT, launchers
from perfcast.sweeps.launchers.jobs import SECONDS_AROUND_A_RUN
from perfcast.sweeps.space import ParameterSpace, Point, described

MOST_TRIALS = 100  # each has a copy of the folder
SECONDS_TO_STOP = 15  # that a job needs beyond its trial, at the least
COLUMNS = ("time", "memory", "trial_time", "repeat", "status", "folder")
UNSEEN = (
    "perfcast cannot see a path that a program builds, or one in a binary input or in a file outside the folder. "
    "A trial writes there as the production run would."
)


def plan_pilot(
    job: PilotJob,
    values: Mapping[str, list[Any]],
    folder: Path,
    reading: TrialReading,
    seconds: float,
    link: Sequence[str],
    skip: Sequence[str],
) -> PilotSweep:
    if sys.platform != "linux":
        raise PerfcastError("A pilot needs Linux, whose /proc shows a trial's processes and memory.")
    if taken := [name for name in values if name in COLUMNS]:
        raise PerfcastError(f"{taken[0]} is a column of the trials' table. Give the placeholder another name.")
    if (count := math.prod(map(len, values.values()))) > MOST_TRIALS:
        raise PerfcastError(f"These values make {count:,} trials; the limit is {MOST_TRIALS}. Give fewer.")
    original = Original(job.working_folder(), folder.resolve())
    _check_folder(original)
    keys = SweepKeys(command=["pilot"], parameters=dict(values))
    space, copy = ParameterSpace.of(keys), FolderCopy.of(original, link, skip)
    launcher = str(job.batch.scheduler) if job.batch else DEFAULT
    limit = {"time": f"{_job_seconds(job, seconds):.0f}s"} if job.batch else {}
    launcher_keys = launchers()[launcher].keys(**limit)
    sweep = PilotSweep(Path(job.name), keys, launcher, launcher_keys, space, {}, job, copy, reading, seconds, {})
    commands = [command for point in sweep.points for command in sweep.variant(point).shell.commands]
    words = {word.text for command in commands for word in command.all_words}
    copy.take_named([*words, _without_comments(job)], {word.name for command in commands for word in command.written})
    # Each move upwards may start where the last one ended.
    copy.levels += sum((destination(command) or "").split("/").count("..") for command in job.own.shell.commands)
    sweep.digests.update(_digests(job, copy, folder))
    _check_job(sweep)
    return sweep


def notes_before(sweep: PilotSweep) -> list[Note]:
    """What the trials do otherwise than the production run."""
    job, trial = sweep.job, sweep.copy.original.pilot / folder_of(1)
    notes = [note for point in sweep.points for note in sweep.safe_script(point, trial).notes]
    notes += [note for path, safe in sweep.safe_called(trial).items() for note in about(path.name, safe.notes)]
    if changed := sweep.copy.relocated_texts(trial, job.own.shell.constants):
        notes.append(f"Paths into the original folder lead into the copy, in {listing(one.name for one in changed)}.")
    scripts = {*sweep.called, job.path.resolve()}
    inputs = {path: text for path, text in sweep.copy.named.items() if text and path not in scripts}
    shared = shared_paths(job.own.shell, sweep.copy, inputs)
    shared += [path for script in sweep.called.values() for path in shared_paths(script, sweep.copy, {})]
    if shared:
        names = listing(dict.fromkeys(shared), 5)
        notes.append(
            Caution(f"Trials share {names} with the production run. Go on only if the job writes nothing there.")
        )
    meanings = {one.meaning for one in job.batch.directives} if job.batch else set()
    if dropped := [meaning for meaning in (Meaning.ARRAY, Meaning.DEPENDENCY, Meaning.MAIL) if meaning in meanings]:
        first = " They stand for its first element." if Meaning.ARRAY in dropped else ""
        notes.append(f"Trials drop the script's {listing(dropped)}.{first}")
    return [*(job.script.notes if job.script else []), *dict.fromkeys(notes), UNSEEN]


def notes_on_the_rest(job: PilotJob) -> list[Note]:
    """A trial that is stopped never comes to what follows its run. Of unknown programs, any may be that run."""
    working = list(filter(is_working, job.own.shell.commands))
    runs = [run.command for run in job.own.runs][-1:] or [one for one in working if is_own_program(one)][:1]
    later = {one.line: None for run in runs for one in working if one.line > run.line and not one.excludes(run)}
    note = f"The trials did not time what follows the run: line {listing(later, 5)}. The margin has to cover it."
    return [Caution(note)] if later else []


def notes_on_resubmission(job: PilotJob) -> list[Note]:
    text, name = job.own.shell.text, job.path.name
    starts = [one.start() for one in submissions(job.own.shell) if name in text[one.end() :].partition("\n")[0]]
    lines = [text.count("\n", 0, start) + 1 for start in starts[:1]]
    return [Caution(f"Line {line} submits {name} by name, so put the new script in its place.") for line in lines]


def charging(machine: Machine) -> Sites:
    """Only its charge, since a size that has been tried is known to fit."""
    return Sites({ALL_RUNS: Machine(cost=machine.cost)} if machine.cost else {})


def cost_text(sweep: PilotSweep, points: list[Point], expression: str | None) -> str:
    table = pd.DataFrame([point | sweep.settings(point) for point in points])
    schema = understand(Runs(table.assign(time=sweep.seconds)), ColumnOptions("time", unit="s")).schema
    cost, job = Cost.at(charging(sweep.job.machine), Work(schema), expression), sweep.job
    total = cost(table, np.full(len(table), sweep.seconds)).sum()
    length = f"{sweep.seconds / 60:g} min" if sweep.seconds % 60 == 0 else f"{sweep.seconds:g} s"
    where = f"through {launchers()[sweep.launcher].submit_command}" if job.batch else "on this machine"
    return (
        f"{pluralise(len(points), 'trial')} of up to {length} {where}: {listing(map(described, points), 8)}. "
        f"That costs at most {format_measure(float(f'{total:.2g}'))} {cost.unit}. "
        f"Each works in its own copy of {sweep.copy.original.folder} ({format_bytes(sweep.copy.size)})."
    )


def _job_seconds(job: PilotJob, seconds: float) -> float:
    """The script's own limit is one that its queue takes, even where the maxima are unknown."""
    policy, needed = Queue(job.batch, job.machine).policy(), seconds + SECONDS_TO_STOP
    for reason, most in policy.maxima.items():
        if needed > most:
            shorter = option("for", f"{most - SECONDS_TO_STOP:.0f}s", in_python=f"seconds={most - SECONDS_TO_STOP:.0f}")
            raise PerfcastError(f"A trial would not fit, since {reason} is {clock(most)}. Give {shorter} or less.")
    return min(seconds + SECONDS_AROUND_A_RUN, max(policy.request or math.inf, needed), *policy.maxima.values())


def _check_folder(original: Original) -> None:
    folder, remedy = original.pilot, f"Name a new folder with {folder_option()}."
    if original.folder.is_relative_to(folder):
        raise PerfcastError(f"{folder} holds the job's own files, which a pilot leaves as they are. {remedy}")
    if (folder / JOURNAL).exists():
        if state_of(folder).sweep.get("definition", {}).get("command", ["pilot"]) != ["pilot"]:
            raise PerfcastError(f"{folder} holds a sweep, and no pilot. {remedy}")
    elif folder.exists() and (not folder.is_dir() or any(not path.name.startswith(LOCK) for path in folder.iterdir())):
        raise PerfcastError(f"{folder} holds other files. {remedy}")


def _check_job(sweep: PilotSweep) -> None:
    job, folder = sweep.job, sweep.copy.original.folder
    shell = job.own.shell
    if job.batch and (inputs := [one for one in job.batch.directives if one.meaning is Meaning.INPUT]):
        raise PerfcastError(f"{job.name}, line {inputs[0].line}: a trial would lack this input. Name it in a command.")
    if only_submits(shell):
        raise PerfcastError(f"{job.name} submits a job, and runs none itself. Give the script that it submits.")
    for name, script in [(job.name, shell), *sweep.called.items()]:
        if sweep.reading.steps is None and (reason := why_several(script, runs_among(launches_in(script)))):
            raise PerfcastError(
                f"{name}: {reason}, and a trial may see only the first. Give the long run a script of its own, "
                f"or if all are alike, the sum of their steps with {option('steps')}."
            )
    varied = {name for name, own in sweep.space.values.items() if own != [job.own.sizes.get(name)]}
    for path, script in sweep.called.items() if varied & {"nodes", "ranks", "ranks_per_node"} and job.script else ():
        if fixed := [one for one in stated_counts(script) if one.is_of_run and one.size == "ranks" and one.number]:
            raise PerfcastError(
                f"{path}: line {fixed[0].line}: its ranks would not follow the job's. "
                "Write the scheduler's own variable there, such as $SLURM_NTASKS."
            )
    if any(sign.isspace() for sign in str(sweep.copy.original.pilot)) and not re.search(r"\s", str(folder)):
        raise PerfcastError(
            f"A script may split a path at its blanks. Name a folder without any for {folder_option()}."
        )
    for point in sweep.points:
        program = job.interpreter[0] if job.script else sweep.variant(point).shell.commands[0].words[0].text
        if not shutil.which(folder / program if os.sep in program else program, path=job.inherited.get("PATH")):
            raise PerfcastError(f"{program!r} is missing, or not executable. Load its module, or correct its name.")


def _without_comments(job: PilotJob) -> str:
    return re.sub(r"(?m)^[ \t]*#.*", "", job.own.shell.text)


def _digests(job: PilotJob, copy: FolderCopy, folder: Path) -> dict[str, str | None]:
    """A file that was not there for the first trials is an output of the production run."""
    own = job.path.name if job.script else "the command"
    now: dict[str, str | None] = {
        **copy.digests(),
        own: hashlib.sha256(os.fsencode(job.own.shell.text)).hexdigest()[:16],
    }
    state = state_of(folder)
    if not (state.successes or state.open):
        return now
    before = state.sweep["definition"]["templates"]
    if changed := [name for name in before if before[name] != now.get(name)]:
        raise PerfcastError(
            f"{listing(changed)} changed since the trials in {folder}, so they no longer stand for the job. "
            f"Name a new folder with {folder_option()}."
        )
    return dict(before)
