"""The #SBATCH lines of a batch script, read as sbatch reads them. The script is never run."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from perfcast.readers.input_file import InputFile
from perfcast.readers.schedulers.job_table import slurm_seconds
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike

LARGEST_SCRIPT = 4 << 20  # bytes; Slurm's own default max_script_size

_SHORT = {"J": "job-name", "A": "account", "p": "partition", "t": "time", "N": "nodes", "n": "ntasks"}
_SHORT |= {"c": "cpus-per-task", "G": "gpus"}
_LONG = {*_SHORT.values(), "ntasks-per-node", "gpus-per-node", "gpus-per-task", "gres"}
_VARIABLES = {"job-name": "JOB_NAME", "account": "ACCOUNT", "partition": "PARTITION", "time": "TIMELIMIT"}
_NEXT_COMPONENT = ("hetjob", "packjob")


@dataclass(frozen=True)
class Script:
    path: str
    job_name: str
    account: str | None
    partition: str | None  # perhaps several, with commas
    time_limit: float | None
    sizes: dict[str, int]  # those of nodes, ranks, ranks_per_node, threads, cpus and gpus that it settles
    notes: list[str]


def read_script(path: PathLike) -> Script:
    name = os.fsdecode(path)
    try:
        with Path(name).expanduser().open("rb") as stream:
            file = InputFile(name, stream.read(LARGEST_SCRIPT + 1))
    except (OSError, ValueError) as error:
        raise PerfcastError(f"Cannot read {name}: {getattr(error, 'strerror', error)}. Check the name.") from error
    if len(file.content) > LARGEST_SCRIPT:
        raise file.error(f"it is larger than {LARGEST_SCRIPT >> 20} MiB, which sbatch refuses. Name a batch script.")
    components: list[dict[str, str]] = [{}]
    for option, value in _options(file):
        if option in _NEXT_COMPONENT:
            components.append({})
        else:
            components[-1][option] = value
    first = components[0]
    for option, variable in _VARIABLES.items():
        if value := os.environ.get(f"SBATCH_{variable}", ""):
            first[option] = value
            file.notes.append(f"Took the {option} from SBATCH_{variable}, which overrides the script.")
    time = first.get("time", "0")
    if not (slurm_seconds(time) or re.fullmatch(r"[0:-]+|-1|infinite|unlimited", time, re.IGNORECASE)):
        raise file.error(f"sbatch cannot read the time {time!r:.40}. Write it as 90, 1:30:00 or 2-12.")
    each = [_sizes(file, component) for component in components]
    added = ("nodes", "ranks", "cpus", "gpus")
    sizes = {size: sum(own[size] for own in each) for size in added if all(size in own for own in each)}
    return Script(
        name,
        first.get("job-name") or Path(name).name,
        first.get("account"),
        first.get("partition"),
        slurm_seconds(time),
        each[0] if len(each) == 1 else sizes,
        file.notes,
    )


def _options(file: InputFile) -> Iterator[tuple[str, str]]:
    lines = file.lenient_text.split("\n")
    commands = (place for place, line in enumerate(lines) if line.strip() and not line.lstrip().startswith("#"))
    end = next(commands, len(lines))
    late = [place + 1 for place in range(end, len(lines)) if lines[place].startswith("#SBATCH")]
    file.note_skipped("#SBATCH after the first command, as sbatch does", late)
    if any(line.startswith("#PBS") for line in lines[:end]):
        file.notes.append("Only #SBATCH lines are read, and not #PBS ones.")
    for number, line in enumerate(lines[:end], start=1):
        if not re.match(r"#SBATCH\s", line):
            continue
        try:
            words = shlex.split(line.removeprefix("#SBATCH"), comments=True)
        except ValueError as error:
            raise file.error(f"{str(error).lower()}. Correct the quotes.", f"line {number}") from error
        for word, following in zip(words, [*words[1:], ""], strict=False):
            option, equals, value = word.removeprefix("--").partition("=")
            if word.lower() in _NEXT_COMPONENT:
                yield word.lower(), ""
            elif word.startswith("--") and option.replace("tasks-per-node", "ntasks-per-node") == "ntasks-per-node":
                yield "ntasks-per-node", value if equals else following
            elif word.startswith("--") and option in _LONG:
                yield option, value if equals else following
            elif word.startswith("-") and word[1:2] in _SHORT:
                yield _SHORT[word[1]], word[2:] or following


def _sizes(file: InputFile, given: dict[str, str]) -> dict[str, int]:
    def count(option: str) -> int:
        """Of a range of nodes the least, since that takes longest; of a100:4, the 4."""
        text = given.get(option, "0")
        if not (match := re.fullmatch(r"(?:[\w.-]+:)?(\d{1,9})([kK]?)(?:-\d+[kK]?)?", text)):
            raise file.error(
                f"sbatch cannot read {text!r:.40} as the {option}. It expands no variable: write a number."
            )
        return int(match[1]) * (1024 if match[2] else 1)

    nodes, per_node, threads = count("nodes"), count("ntasks-per-node"), count("cpus-per-task")
    ranks = count("ntasks") or nodes * per_node
    nodes = nodes or (-(-ranks // per_node) if per_node else 0)
    gres = re.search(r"(?:^|,)gpu(?::[A-Za-z][\w.-]*)?(?::(\d{1,9}))?(?:,|$)", given.get("gres", ""))
    gpus_per_node = count("gpus-per-node") or (int(gres[1] or 1) if gres else 0)
    gpus = count("gpus") or gpus_per_node * (nodes or 1) or count("gpus-per-task") * ranks
    cpus = (ranks or nodes or 1) * threads if threads else ranks
    sizes = {"nodes": nodes, "ranks": ranks, "ranks_per_node": per_node, "threads": threads, "cpus": cpus, "gpus": gpus}
    return {name: size for name, size in sizes.items() if size}
