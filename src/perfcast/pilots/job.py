"""What a pilot tries: a job script or a command, the folder that it works in, and its form at each point."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from perfcast.machines.cluster import partition_keys
from perfcast.machines.machine import Machine
from perfcast.pilots import rewriting, sizes
from perfcast.pilots.launches import Launch, launches_in, runs_among
from perfcast.pilots.safety import destination
from perfcast.pilots.shell import INSIDE, PRIVATE, SIZED, ShellScript, is_known, read_shell
from perfcast.pilots.watcher import SHELLS
from perfcast.readers.schedulers.directives.meaning import Meaning
from perfcast.readers.schedulers.directives.request import Sizes
from perfcast.readers.schedulers.script import Script, read_script, script_in
from perfcast.support.cores import available_cores
from perfcast.support.errors import PerfcastError, located
from perfcast.support.files import PathLike, expand_home
from perfcast.support.notes import Note
from perfcast.support.schedulers import Scheduler
from perfcast.sweeps.keys import NAME, fill, names_in
from perfcast.sweeps.space import Point

# What the schedulers tell a job.
FOLDER_VARIABLES = ("SLURM_SUBMIT_DIR", "PBS_O_WORKDIR", "LS_SUBCWD")
_NAME_VARIABLES = ("SLURM_JOB_NAME", "PBS_JOBNAME", "LSB_JOBNAME")
_INDEX_VARIABLES = ("SLURM_ARRAY_TASK_ID", "PBS_ARRAY_INDEX", "PBS_ARRAYID", "LSB_JOBINDEX")
# Under any other scheduler these are empty, so that /scratch/$SLURM_JOB_ID is all of /scratch.
_PRIVATE_VARIABLES = {
    Scheduler.SLURM: "SLURM_JOB_ID SLURM_JOBID SLURM_TMPDIR",
    Scheduler.PBS: "PBS_JOBID PBS_JOBFS TMPDIR",
    Scheduler.LSF: "LSB_JOBID LSF_JOB_TMPDIR",
    Scheduler.FLUX: "FLUX_JOB_ID FLUX_JOB_TMPDIR",
}
_KINDS_OF_VARIABLE = {
    INSIDE: " ".join([*FOLDER_VARIABLES, "PWD OLDPWD 0 BASH_SOURCE"]),
    PRIVATE: "$ RANDOM TMPDIR",
    SIZED: "SLURM_NTASKS SLURM_NPROCS SLURM_NNODES SLURM_JOB_NUM_NODES SLURM_NTASKS_PER_NODE SLURM_TASKS_PER_NODE "
    "SLURM_CPUS_PER_TASK SLURM_CPUS_ON_NODE SLURM_JOB_CPUS_PER_NODE SLURM_GPUS SLURM_GPUS_ON_NODE SLURM_GPUS_PER_NODE "
    "SLURM_JOB_NODELIST SLURM_NODELIST PBS_NODEFILE PBS_NP PBS_NUM_NODES PBS_NUM_PPN PBS_NCPUS PBS_NGPUS NCPUS "
    "OMP_NUM_THREADS LSB_DJOB_NUMPROC LSB_MAX_NUM_PROCESSORS LSB_HOSTS LSB_MCPU_HOSTS LSB_DJOB_HOSTFILE",
}


@dataclass(frozen=True)
class Variant:
    """The job at one point."""

    shell: ShellScript
    script: Script | None  # where a scheduler runs it
    sizes: Sizes

    @cached_property
    def runs(self) -> list[Launch]:
        return runs_among(launches_in(self.shell))


@dataclass(frozen=True)
class PilotJob:
    script: Script | None
    command: Sequence[str]  # in its place
    inherited: Mapping[str, str]
    machine: Machine

    @classmethod
    def of(cls, given: PathLike | Sequence[str], environment: Mapping[str, str], machine: Machine | None) -> "PilotJob":
        if isinstance(given, str | os.PathLike):
            scheduler = Scheduler(machine.scheduler) if machine and machine.scheduler else None
            script = read_script(given)
            job = cls(read_script(given, scheduler) if script.directives else script, [], environment, Machine())
        elif given and all(isinstance(word, str) and "\0" not in word for word in given):
            job = cls(None, list(given), environment, Machine())
        else:
            raise PerfcastError('Give a job script, or a command as a list of texts, such as ["./app", "{ranks}"].')
        return replace(job, machine=machine or job._present_machine())

    @property
    def name(self) -> str:
        return self.script.path if self.script else "The command"

    @property
    def batch(self) -> Script | None:
        """A script without directives runs on this machine."""
        return self.script if self.script and self.script.directives else None

    @cached_property
    def told(self) -> dict[str, str]:
        """What the scheduler would tell the production job, and tells a trial otherwise."""
        if not self.batch:
            return {}
        arrays = [one.value for one in self.batch.directives if one.meaning is Meaning.ARRAY]
        first = re.search(r"\d+", "".join(arrays[-1:]))
        exports = ",".join(one.value for one in self.batch.directives if one.meaning is Meaning.ENVIRONMENT)
        paths = dict(re.findall(r"(?:^|,) *(\w+)=(/[^,]*)", exports))
        index = dict.fromkeys(_INDEX_VARIABLES, first[0]) if first else {}
        return paths | index | dict.fromkeys(_NAME_VARIABLES, self.batch.job_name)

    @property
    def private_variables(self) -> list[str]:
        """Those to which the scheduler gives another value in every job."""
        return _PRIVATE_VARIABLES[self.batch.scheduler].split() if self.batch else []

    @cached_property
    def environment(self) -> dict[str, str]:
        """As far as it is known before the job runs."""
        kinds = {name: mark for mark, names in _KINDS_OF_VARIABLE.items() for name in names.split()}
        return {**self.inherited, **kinds, **dict.fromkeys(self.private_variables, PRIVATE), **self.told}

    @cached_property
    def interpreter(self) -> list[str]:
        first = self.script.text.partition("\n")[0] if self.script else ""
        words = first[2:].split() if first.startswith("#!") else ["bash"]
        if not any(Path(word).name in SHELLS for word in words[:3]):
            raise PerfcastError(f"{self.name}, line 1: only a script for sh or bash can be made safe for a trial.")
        return words

    @cached_property
    def own(self) -> Variant:
        """Where the directives leave a size open, the run's command may state it."""
        shell = self._read(self.script.text if self.script else shlex.join(self.command))
        stated = {one.size: one.number for one in rewriting.stated_counts(shell) if one.is_of_run and one.number}
        asked = self.batch.sizes if self.batch else {}
        stated.pop("cpus", None)
        if "threads" in asked and "ranks" not in asked:  # the command shares out the CPUs of one task
            stated["ranks"] = asked.get("nodes", 1)
        elif "cpus" in asked and "nodes" not in asked and any(launch.launcher for launch in launches_in(shell)):
            stated.setdefault("ranks", max(asked["cpus"] // stated.get("threads", 1), 1))
        return Variant(shell, self.batch, sizes.completed(stated | asked, self.machine))

    def values(self, given: Mapping[str, list[Any]]) -> tuple[dict[str, list[Any]], list[Note]]:
        """Those to try: by default the job's own size and its neighbours."""
        if self.script:
            has_ranks = any(run.counts or (run.launcher and self.batch) for run in self.own.runs)
            usual = sizes.neighbours(self.own.sizes, self.machine, has_ranks, self._may_span_nodes)
            values = sizes.checked_sizes(given) or usual
            return sizes.within_machine(values, self.machine) if self.batch else (values, [])
        if odd := [name for name in given if not NAME.fullmatch(name)]:
            raise PerfcastError(f"{odd[0]!r} is no name for a placeholder. Use letters, digits and _.")
        if not given and (names := re.findall(rf"(?<![${{])\{{({NAME.pattern})\}}", " ".join(self.command))):
            raise PerfcastError(f"The command has {{{names[0]}}}. Give its values, as in {names[0]}=1,2,4.")
        with located(self.name):
            used = {name for word in self.command for name in names_in(word, given)}
        if unused := [name for name in given if name not in used]:
            raise PerfcastError(f"{unused[0]} never reaches the program. Write {{{unused[0]}}} where it belongs.")
        return dict(given) or {"ranks": [self.own.sizes.get("ranks", 1)]}, []

    def at(self, point: Point) -> Variant:
        if not self.script:
            return replace(self, command=[fill(word, point) for word in self.command]).own
        own = self.own
        with located(self.name):
            new = sizes.sizes_at(own.sizes, point, self.machine)
            text = rewriting.with_counts(own.shell, own.sizes, new)
            script = self.batch and script_in(text, self.batch.path, self.batch.scheduler)
            script = script and rewriting.with_sizes(script, own.sizes, new, point)
            is_confined = self.batch and new.get("nodes", 1) > own.sizes.get("nodes", 1) and not self._may_span_nodes
            follows = text != own.shell.text or (script and script.text != text and self._may_follow())
            if is_confined or (new != own.sizes and not follows):
                raise PerfcastError(
                    f"its {next(iter(point))} would never reach the program. Start that with mpirun or srun, and "
                    "state the count there or in a directive."
                )
        return Variant(self._read(script.text if script else text), script, new)

    def working_folder(self) -> Path:
        """A job starts where it is submitted, which the files that it names give away."""
        if not self.script:
            return Path.cwd()
        directives = [one for one in self.script.directives if one.meaning is Meaning.FOLDER and one.in_force]
        if named := [one.value for one in directives if one.option != "sandbox"]:
            if not os.path.isdir(folder := expand_home(named[-1])):  # noqa: PTH112 (Path raises on a long name)
                raise PerfcastError(f"{self.name}, line {directives[-1].line}: there is no folder {folder}. Make it.")
            return Path(folder).resolve()
        commands = self.own.shell.commands
        moves = list(filter(None, map(destination, commands)))[:1]
        entered = [Path(move) for move in moves if move.startswith("/") and os.path.isdir(move)]  # noqa: PTH112
        words = {
            word.text.removeprefix(f"{INSIDE}/") for command in commands for word in [*command.words, *command.read]
        }
        names = [word for word in words - {self.path.name} if is_known(word) and not re.match(r"/|[./]*$", word)]
        found = {
            folder: sum(os.path.lexists(folder / name) for name in names if "\0" not in name)
            for folder in (self.path.parent, Path.cwd(), *entered)
        }
        best = max(found, key=found.__getitem__)
        return (entered[0] if entered and not found[best] else best).resolve()

    @property
    def path(self) -> Path:
        return Path(expand_home(self.name)).absolute()

    def _read(self, text: str) -> ShellScript:
        with located(self.name):
            return read_shell(text, self.environment)

    @property
    def _may_span_nodes(self) -> bool:
        return not self.own.runs or any(run.launcher for run in self.own.runs)

    def _may_follow(self) -> bool:
        """Whether the size of the job may set that of the run. A script that the job calls may see to that."""
        runs = self.own.runs
        is_told = any(SIZED in word.text for command in self.own.shell.commands for word in command.all_words)
        return is_told or not runs or any(run.launcher or run.is_mdrun for run in runs)

    def _present_machine(self) -> Machine:
        if not self.batch:
            return Machine(cores_per_node=available_cores(), max_nodes=1)
        if self.batch.scheduler is Scheduler.SLURM and not self.batch.clusters:
            with suppress(PerfcastError):  # sbatch will say what is wrong
                return Machine(**partition_keys(self.batch.partition and self.batch.partition.split(",")[0])[0])
        return Machine()
