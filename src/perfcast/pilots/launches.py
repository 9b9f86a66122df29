"""The commands of a script that start the program, and the counts of processes that they state."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, dropwhile, pairwise

from perfcast.pilots.shell import ShellCommand, ShellScript, ShellWord

_OF_SRUN = {"n": "ranks", "ntasks": "ranks", "N": "nodes", "nodes": "nodes", "c": "threads", "cpus-per-task": "threads"}
_OF_SRUN |= {"ntasks-per-node": "ranks_per_node", "tasks-per-node": "ranks_per_node", "G": "gpus", "gpus": "gpus"}
_OF_MPIRUN = {"n": "ranks", "np": "ranks", "d": "threads", "depth": "threads"}
_OF_MPIRUN |= dict.fromkeys(["N", "npernode", "ppn", "perhost"], "ranks_per_node")
# Each launcher's options that count, without their dashes.
_LAUNCHERS = dict.fromkeys(["mpirun", "mpiexec", "aprun", "ibrun", "orterun"], _OF_MPIRUN) | {
    "srun": _OF_SRUN,
    "flux": _OF_SRUN | {"cores-per-task": "threads"},
    "jsrun": {"n": "ranks", "nrs": "ranks", "p": "ranks", "np": "ranks"},
    "lrun": {"n": "ranks", "N": "nodes", "T": "ranks_per_node"},
}
_OF_MDRUN = {"-ntmpi": "ranks", "-ntomp": "threads", "-nt": "cpus"}
FROM_ANOTHER_NODE = ("aprun", "jsrun", "lrun")  # their job script runs where no rank does
# Options whose value is a word of its own, and no number.
_TAKES_A_WORD = re.compile(
    r"-+(?:[xfHoeDJmw]|hosts?|(?:host|machine)file|\w+[-_](?:by|to|bind)|mpi|wd(?:ir)?|prefix|genvlist|hint|"
    r"distribution|output|error|chdir|export|gres|job-name|cc)"
)
_TAKES_TWO_WORDS = re.compile(r"-+(?:g?mca|g?env)")
_BEFORE_A_PROGRAM = re.compile(r"time|exec|eval|env|nohup|command|nice|stdbuf|timeout|-.*|\d[\d.]*[smhd]?|\w+=.*")
_WRAPPERS = ("singularity", "apptainer", "shifter", "podman-hpc", "numactl", "taskset")
_KNOWN = re.compile(
    r"lmp(?:[_.-]\w+)*|lammps|mdrun\w*|(?:pw|cp|neb|ph)\.x|vasp(?:_\w+)?|namd\d|(?:pmemd|sander|cp2k|castep)(?:\.\w+)*|"
    r"wrf\.exe|[a-z]\w*Foam"
)
_INSTANT = re.compile(r"echo|date|printf|exit|true|:|\[+|test|wait|cd|popd|ls|rm|mkdir|touch|mv|set|export|sacct|seff")
_QUICK = re.compile(r"hostname|cp|mv|rm|mkdir|ls|cat|echo|date|true|tar|rsync|nvidia-smi|rocm-smi|gmx\w*|which")


@dataclass(frozen=True)
class Launch:
    command: ShellCommand
    launcher: str | None
    program: list[ShellWord]  # with its arguments
    counts: list[tuple[str, ShellWord]]  # each with the size that it states
    known: ShellWord | None  # the word that names a program whose log perfcast reads

    @property
    def is_quick(self) -> bool:
        return not self.known and bool(self.program and _QUICK.fullmatch(self.program[0].name))

    @property
    def is_mdrun(self) -> bool:
        return self.known is not None and self.known.name.startswith("mdrun")


def program_words(command: ShellCommand) -> list[ShellWord]:
    """Without what only passes them on, such as `time`."""
    return list(dropwhile(lambda word: _BEFORE_A_PROGRAM.fullmatch(word.name), command.words))


def is_working(command: ShellCommand) -> bool:
    """Whether it may take a while."""
    return any(not _INSTANT.fullmatch(word.name) for word in program_words(command)[:1])


def is_own_program(command: ShellCommand) -> bool:
    words = program_words(command)
    return bool(words) and bool(re.match(r"\.*/|python|julia|Rscript|java$|(?:ba)?sh$", words[0].text))


def launches_in(script: ShellScript) -> list[Launch]:
    """The commands with a launcher or a known program."""
    found = []
    for command in script.commands:
        words, counts = program_words(command), list[tuple[str, ShellWord]]()
        launcher = re.split(r"[._]", words[0].name)[0] if words else None
        if launcher == "flux" and "run" in [word.text for word in words[1:3]]:
            words = list(dropwhile(lambda word: word.text != "run", words))
        elif launcher == "flux" or launcher not in _LAUNCHERS:
            launcher = None
        if any(word.text in ("-h", "-help", "--help", "-version", "--version") for word in words):
            continue
        if launcher:
            counts, words = _options(words[1:], _LAUNCHERS[launcher])
        is_wrapped = launcher or (words and words[0].name.startswith(("gmx", *_WRAPPERS)))
        is_quick = words and _QUICK.fullmatch(words[0].name) and not words[0].name.startswith("gmx")
        known = next((word for word in words[: None if is_wrapped else 1] if _KNOWN.fullmatch(word.name)), None)
        launch = Launch(command, launcher, words, counts, None if is_quick else known)
        if launch.is_mdrun:
            counts += [(_OF_MDRUN[flag.text], value) for flag, value in pairwise(words) if flag.text in _OF_MDRUN]
        if launcher or launch.known:
            found.append(launch)
    return found


def runs_among(launches: list[Launch]) -> list[Launch]:
    """Beside a known program, others only prepare its input or work on its output."""
    return [one for one in launches if one.known] or [one for one in launches if not one.is_quick]


def run_commands(script: ShellScript) -> list[ShellCommand]:
    """Without a launcher or a known program, any of the user's own may be the run."""
    return [run.command for run in runs_among(launches_in(script))] or list(filter(is_own_program, script.commands))


def thread_counts(script: ShellScript) -> Iterator[tuple[ShellCommand, ShellWord]]:
    for command in script.commands:
        yield from ((command, value) for name, value in command.assigned if name == "OMP_NUM_THREADS")
        for word in command.words:  # as in mpirun -x OMP_NUM_THREADS=4
            if match := re.search(r"\bOMP_NUM_THREADS=([^,]+)", word.text):
                yield command, word[slice(*match.span(1))]


def why_several(script: ShellScript, runs: list[Launch]) -> str | None:
    """Why the program may run more than once."""
    for first, second in combinations([run.command for run in runs], 2):
        if not first.excludes(second):
            return f"line {second.line}: this is a second run, after that of line {first.line}"
    for run in runs:
        calls = [one for one in script.commands if one.words and one.words[0].text == run.command.function]
        if any(one.is_in_loop for one in [run.command, *calls]) or any(
            not first.excludes(second) for first, second in combinations(calls, 2)
        ):
            return f"line {run.command.line}: this run is repeated"
    return None


def _options(words: list[ShellWord], sizes: dict[str, str]) -> tuple[list[tuple[str, ShellWord]], list[ShellWord]]:
    """The counts among a launcher's options, and the words from the program on."""
    counts, at = [], 0
    while at < len(words) and (word := words[at]).text.startswith("-"):
        flag, equals, _ = word.text.partition("=")
        name, following, at = flag.lstrip("-"), words[at + 1 : at + 2], at + 1
        if equals or re.fullmatch(r"-[A-Za-z][^A-Za-z].*", flag):
            name, value = (name, word[len(flag) + 1 :]) if equals else (flag[1], word[2:])
        elif following and (name in sizes or _TAKES_A_WORD.fullmatch(flag) or following[0].text.isdecimal()):
            value, at = following[0], at + 1
        else:
            if _TAKES_TWO_WORDS.fullmatch(flag) and following:
                at += 1 if "=" in following[0].text else 2
            continue
        if name in sizes:
            counts.append((sizes[name], value))
        elif per_node := re.match(r"ppr:([^:]+):node", value.text):
            counts.append(("ranks_per_node", value[slice(*per_node.span(1))]))
    return counts, words[at:]
