"""A pilot's trials as a sweep, so that they resume, detach and cancel, and their folder is a table of runs."""

import hashlib
import json
import os
import re
import sys
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from perfcast.pilots import watcher
from perfcast.pilots.copying import FolderCopy
from perfcast.pilots.edits import Edit, edited
from perfcast.pilots.job import FOLDER_VARIABLES, PilotJob, Variant
from perfcast.pilots.launches import FROM_ANOTHER_NODE, launches_in, program_words, run_commands, why_several
from perfcast.pilots.measuring import TrialReading
from perfcast.pilots.rewriting import directives_without
from perfcast.pilots.safety import SUBMITTERS, SafeScript, made_safe
from perfcast.pilots.shell import ShellScript, is_known, read_shell
from perfcast.pilots.watcher import SHELLS
from perfcast.readers.schedulers.directives.meaning import Meaning
from perfcast.readers.sweep import Event, key_of
from perfcast.support.errors import located
from perfcast.sweeps.file import SweepFile
from perfcast.sweeps.launchers.base import JobRequest, Recipe, RunOutcome
from perfcast.sweeps.space import Point, points_of

TRIAL_SCRIPT, STAND_INS = "trial.sh", "bin"  # in a trial's folder
MEASURING = 2  # counts up when a release reads the same trial differently
# The sweep gives a trial its own name, limit and output. The rest would hold it back, multiply it or tell of it.
_DROPPED = {Meaning.JOB_NAME, Meaning.TIME, Meaning.OUTPUT, Meaning.FOLDER, Meaning.TIME_MIN, Meaning.SIGNAL}
_DROPPED |= {Meaning.ARRAY, Meaning.DEPENDENCY, Meaning.MAIL, Meaning.START}
_TMPDIR = re.compile(r"\bTMPDIR\b")
# A script's exit code is only that of its last command. This shares the first line, so the lines keep their numbers.
_NOTE_FAILURES = f"""command trap 'echo $LINENO $? >>"${watcher.MARK}"/{watcher.FAILURES}' ERR 2>/dev/null; """


@dataclass(frozen=True)
class PilotSweep(SweepFile):
    job: PilotJob
    copy: FolderCopy
    reading: TrialReading
    seconds: float
    digests: dict[str, str | None]  # of the job and its inputs
    _variants: dict[str, Variant] = field(default_factory=dict)

    warns_of_failures = False  # the answer does, with the remedy
    origin = "the script's directives"

    @cached_property
    def points(self) -> list[Point]:
        return points_of(self.space.everything())

    def variant(self, point: Point) -> Variant:
        if key_of(point) not in self._variants:
            self._variants[key_of(point)] = self.job.at(point)
        return self._variants[key_of(point)]

    @cached_property
    def called(self) -> dict[Path, ShellScript]:
        """The shell scripts in the folder that the job calls."""
        shell, found = self.job.own.shell, {}
        starts = [*map(program_words, shell.commands), *(launch.program for launch in launches_in(shell))]
        names = {words[words[0].name in (*SHELLS, "source", ".") and len(words) > 1].name for words in starts if words}
        for path, text in self.copy.named.items():
            is_shell = text and (not text.startswith("#!") or re.match(rf"#!.*\b(?:{'|'.join(SHELLS)})\b", text))
            if text and is_shell and path.name in names - {self.job.path.name}:
                with located(path):
                    found[path] = read_shell(text, shell.constants)
        return found

    def safe_called(self, folder: Path) -> dict[Path, SafeScript]:
        found = {}
        for path, script in self.called.items():
            with located(path):
                found[path] = made_safe(script, self.job.own.shell.constants, self.copy, folder)
        return found

    def settings(self, point: Point) -> Point:
        """What the cost of a run depends on beside the point."""
        threads = self.variant(point).sizes.get("threads", 1)
        return {"threads": threads} if threads > 1 and "ranks" in point and "threads" not in point else {}

    def safe_script(self, point: Point, folder: Path) -> SafeScript:
        variant, environment = self.variant(point), self.job.environment
        with located(self.job.name):
            shell = read_shell(_verbose(variant), environment)
            return made_safe(shell, environment, self.copy, folder)

    def recipe(self, point: Point, repeat: int) -> Recipe:
        request = JobRequest()
        if script := self.variant(point).script:
            request = replace(self.launcher_keys.request(point, None), directives=directives_without(script, _DROPPED))
        return Recipe(point, {}, repeat, [], [sys.executable, "-I", "-S", watcher.__file__], {}, None, 0, request)

    def fill_folder(self, recipe: Recipe, folder: Path) -> None:
        job, variant, folder = self.job, self.variant(recipe.parameters), folder.resolve()
        texts = self.copy.relocated_texts(folder, variant.shell.constants)
        self.copy.make(folder, texts | {path: safe.text for path, safe in self.safe_called(folder).items()})
        place, original = self.copy.place_in(folder), self.copy.original
        script = folder / TRIAL_SCRIPT
        if job.script:  # in its usual place, since it may look for its files beside itself
            own = job.path.parent.resolve() / job.path.name
            script = self.copy.place_in(folder, own) if own in self.copy.files else place / own.name
            script.unlink(missing_ok=True)
        script.write_bytes(os.fsencode(_NOTE_FAILURES + self.safe_script(recipe.parameters, folder).text))
        (folder / STAND_INS).mkdir()
        for name in SUBMITTERS:  # for the scripts that this one calls
            (folder / STAND_INS / name).write_text("#!/bin/sh\n")
            (folder / STAND_INS / name).chmod(0o755)
        given = {name: value for name, value in {**job.inherited, **job.told}.items() if name != "HOME"}
        moved = {
            name: new for name, old in given.items() if ":" not in old and (new := original.moved(old, place)) != old
        }
        texts_of_shell = [variant.shell.text, *(called.text for called in self.called.values())]
        is_elsewhere = any(run.launcher in FROM_ANOTHER_NODE for run in variant.runs)
        has_launcher, sizes = variant.script and any(run.launcher for run in variant.runs), variant.sizes
        request = {
            "arguments": [*job.interpreter, str(script)],
            "folder": str(place),
            "environment": job.told | moved | _unbuffered(variant) | dict.fromkeys(FOLDER_VARIABLES, str(place)),
            "path": [str(folder / STAND_INS)],
            "needs_tmpdir": "TMPDIR" not in job.private_variables and any(map(_TMPDIR.search, texts_of_shell)),
            "lines_of_runs": _lines_of_runs(variant.shell),
            "seconds": self.seconds,
            "settings": self.settings(recipe.parameters),
            "is_command": not job.script,
            "is_one_run": not why_several(variant.shell, variant.runs),
            "sees_ranks": not is_elsewhere,
            "ranks_per_node": sizes.get("ranks_per_node", sizes.get("ranks", 0)) if has_launcher else 0,
        }
        (folder / watcher.REQUEST).write_text(json.dumps(request, indent=1))

    def result_of(self, run: Event, folder: Path, outcome: RunOutcome) -> Event:
        return self.reading.result(folder, outcome)

    def rules(self) -> str:
        options = self.reading.options
        given = [MEASURING, self.reading.steps, options.input_format, [one.pattern for one in options.patterns]]
        return hashlib.sha256(json.dumps(given).encode()).hexdigest()[:8]

    def time_note(self) -> str:
        return (
            "time is that of the whole run, as a short trial predicts it. memory is the peak on the trial's first node."
        )

    def definition(self) -> dict[str, Any]:
        return super().definition() | {"templates": self.digests}

    def is_outdated(self, run: Event) -> bool:
        """A trial that was stopped sooner than is now asked for."""
        trial = run.get("trial", {})
        return bool(trial.get("is_stopped")) and trial["seconds"] < self.seconds


def _lines_of_runs(shell: ShellScript) -> list[int]:
    ends = [(run.line, shell.text.count("\n", 0, run.words[-1].span[1]) + 1) for run in run_commands(shell)]
    return [line for first, last in ends for line in range(first, last + 1)]


def _unbuffered(variant: Variant) -> dict[str, str]:
    """srun holds back a line that ends in a carriage return. But with labels it would break lines into pieces."""
    options = [word.text for run in variant.runs for word in run.command.words if word not in run.program]
    has_labels = {"-l", "--label"} & set(options) or "SLURM_LABELIO" in variant.shell.constants
    return {} if has_labels else {"SLURM_UNBUFFEREDIO": "1"}


def _verbose(variant: Variant) -> str:
    """A log file may grow only every few minutes. The screen shows each line of LAMMPS, and with -v mdrun's steps."""
    edits = []
    for run in variant.runs:
        texts = [word.text for word in run.program]
        is_quiet = not {"-v", "-nov"} & set(texts) and run.known and run.known.origin
        # An unknown word that is no option's value may hold the flag, which mdrun takes only once.
        is_clear = all(is_known(text) or before.startswith("-") for before, text in pairwise(texts))
        if run.is_mdrun and is_quiet and is_clear:
            edits.append(Edit((run.program[-1].span[1],) * 2, " -v"))
        for flag, value in pairwise(run.program if run.known else []):
            if flag.text in ("-screen", "-sc") and flag.origin == flag.span and value.origin == value.span:
                edits += [Edit(flag.span, ""), Edit(value.span, "")] if value.text == "none" else []
    return edited(variant.shell.text, edits)
