"""The #SBATCH and #PBS lines of a batch script, read as sbatch reads them. The script is never run."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from perfcast.readers.input_file import InputFile
from perfcast.readers.schedulers.job_table import slurm_seconds
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike, expand_home

LARGEST_SCRIPT = 4 << 20  # bytes; Slurm's own default max_script_size
USUAL_SIGNAL_TIME = 60  # seconds before the limit, where --signal gives none
MOST_DIRECTIVE_CHARACTERS = 100_000  # in all; splitting a line into words takes quadratic time

_SHORT = {"J": "job-name", "A": "account", "p": "partition", "t": "time", "N": "nodes", "n": "ntasks"}
_SHORT |= {"c": "cpus-per-task", "G": "gpus", "q": "qos", "M": "clusters"}
_SHORT_OPTION = re.compile(r"-[HOQsvW]*([A-Za-z])(?!\s)(.*)")  # perhaps after some that take no value
_LONG = {name: name for name in (*_SHORT.values(), "ntasks-per-node", "gpus-per-node", "gpus-per-task", "gres")}
_LONG |= {"tasks-per-node": "ntasks-per-node", "ignore-pbs": "ignore-pbs", "time-min": "time-min", "signal": "signal"}
_VARIABLES = {"job-name": "JOB_NAME", "account": "ACCOUNT", "partition": "PARTITION", "time": "TIMELIMIT"}
_VARIABLES |= {"qos": "QOS", "clusters": "CLUSTERS", "signal": "SIGNAL"}
_NEXT_COMPONENT = ("hetjob", "packjob")

_PBS_OPTIONS = {"N": "job-name", "A": "account", "q": "partition"}
_PBS_WALLTIME = re.compile(r"(?:(?:(\d{1,6}):)?(\d{1,9}):)?(\d{1,9})(?:\.\d*)?")
_PBS_SIZES = {"ncpus": ["cpus"], "mpiprocs": ["ranks"], "ppn": ["cpus", "ranks"], "ngpus": ["gpus"], "gpus": ["gpus"]}

Options = dict[str, str]  # by sbatch's long name
Sizes = dict[str, int]  # those of nodes, ranks, ranks_per_node, threads, cpus and gpus that are settled


@dataclass(frozen=True)
class Script:
    path: str
    job_name: str
    account: str | None
    partition: str | None  # perhaps several, with commas
    qos: str | None
    clusters: str | None
    time_limit: float | None
    time_min: float  # sbatch refuses a shorter limit
    signal_time: int  # seconds before the limit at which the job is told to stop
    sizes: Sizes
    is_pbs: bool  # it has #PBS lines, and no #SBATCH ones
    notes: list[str]


def read_script(path: PathLike) -> Script:
    file = _load(os.fsdecode(path))
    sbatch, pbs = _directives(file, "#SBATCH"), _directives(file, "#PBS")
    components = _sbatch_components(sbatch)
    options, sizes = components[0], _summed([_sbatch_sizes(file, component) for component in components])
    if pbs and "ignore-pbs" not in options:
        pbs_options, pbs_sizes = _pbs_request(file, pbs)
        options, sizes = options | pbs_options, sizes | pbs_sizes
        if sbatch:
            file.notes.append("The #PBS lines override the #SBATCH ones, as they do for sbatch.")
    is_pbs = bool(pbs) and not sbatch
    for option, variable in _VARIABLES.items():
        if not is_pbs and (value := os.environ.get(f"SBATCH_{variable}")):
            options[option] = value
            file.notes.append(f"Took the {option} from SBATCH_{variable}, which overrides the script.")
    time = options.get("time", "0")
    if not (slurm_seconds(time) or re.fullmatch(r"[0:-]+|-1|infinite|unlimited", time, re.IGNORECASE)):
        raise file.error(f"sbatch cannot read the time {time!r:.40}. Write it as 90, 1:30:00 or 2-12.")
    signal = re.fullmatch(r"[\w:]+(?:@(\d{1,5}))?", options.get("signal", ""))
    return Script(
        path=file.name,
        job_name=options.get("job-name") or Path(file.name).name,
        account=options.get("account"),
        partition=options.get("partition"),
        qos=options.get("qos"),
        clusters=options.get("clusters"),
        time_limit=slurm_seconds(time),
        time_min=slurm_seconds(options.get("time-min", "0")) or 0.0,
        signal_time=int(signal[1] or USUAL_SIGNAL_TIME) if signal else 0,
        sizes=sizes,
        is_pbs=is_pbs,
        notes=file.notes,
    )


def _load(name: str) -> InputFile:
    try:
        with Path(expand_home(name)).open("rb") as stream:
            file = InputFile(name, stream.read(LARGEST_SCRIPT + 1))
    except (OSError, ValueError, RuntimeError) as error:
        raise PerfcastError(f"Cannot read {name}: {getattr(error, 'strerror', error)}. Check the name.") from error
    if len(file.content) > LARGEST_SCRIPT:
        raise file.error(f"it is larger than {LARGEST_SCRIPT >> 20} MiB, which sbatch refuses. Name a batch script.")
    return file


def _directives(file: InputFile, prefix: str) -> list[str]:
    """The words of the lines that start so, up to the first command."""
    lines = dict(enumerate(file.lenient_text.split("\n"), start=1))
    commands = (number for number, line in lines.items() if line.strip() and not line.lstrip().startswith("#"))
    end = next(commands, len(lines) + 1)
    own = {number: line.removeprefix(prefix) for number, line in lines.items() if line.startswith(prefix)}
    file.note_skipped(f"{prefix} after the first command, as sbatch does", [number for number in own if number > end])
    own = {number: line for number, line in own.items() if number < end and line[:1] in (" ", "\t", "-")}
    if sum(map(len, own.values())) > MOST_DIRECTIVE_CHARACTERS:
        raise file.error(f"its {prefix} lines have over {MOST_DIRECTIVE_CHARACTERS:,} characters. Name a batch script.")
    words = []
    for number, line in own.items():
        try:
            words += shlex.split(line, comments=True)
        except ValueError as error:
            raise file.error(f"{str(error).lower()}. Correct the quotes.", f"line {number}") from error
    return words


def _with_following(words: list[str]) -> Iterator[tuple[str, str]]:
    return zip(words, [*words[1:], ""], strict=False)


def _sbatch_components(words: list[str]) -> list[Options]:
    """A heterogeneous job has several."""
    components: list[Options] = [{}]
    for word, following in _with_following(words):
        if word.lower() in _NEXT_COMPONENT:
            components.append({})
        elif word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            # sbatch takes any abbreviation that fits one option.
            fitting = [name] if name in _LONG else [whole for whole in _LONG if whole.startswith(name)]
            if len(fitting) == 1:
                components[-1][_LONG[fitting[0]]] = value if equals else following
        elif (short := _SHORT_OPTION.fullmatch(word)) and short[1] in _SHORT:
            components[-1][_SHORT[short[1]]] = short[2] or following
    return components


def _count(file: InputFile, what: str, text: str) -> int:
    """Of a range or a list of node counts the first, since the fewest take longest; of a100:4, the 4."""
    if not (match := re.fullmatch(r"(?:[\w.-]+:(?=\w+$))??(\d{1,9})([kK]?)(?:[-,][\d,:kK]+)?", text)):
        raise file.error(f"cannot read {text!r:.40} as the {what}. A scheduler expands no variable: write a number.")
    return int(match[1]) * (1024 if match[2] else 1)


def _sbatch_sizes(file: InputFile, given: Options) -> Sizes:
    def count(option: str) -> int:
        return _count(file, option, given.get(option, "0"))

    nodes, per_node, threads = count("nodes"), count("ntasks-per-node"), count("cpus-per-task")
    ranks = count("ntasks") or nodes * per_node
    nodes = nodes or (-(-ranks // per_node) if per_node else 0)
    gres = re.search(r"(?:^|,)gpu(?::[A-Za-z][\w.-]*)?(?::(\d{1,9}))?(?:,|$)", given.get("gres", ""))
    gpus_per_node = count("gpus-per-node") or (int(gres[1] or 1) if gres else 0)
    gpus = count("gpus") or gpus_per_node * (nodes or 1) or count("gpus-per-task") * ranks
    cpus = (ranks or nodes or 1) * threads if threads else ranks
    sizes = {"nodes": nodes, "ranks": ranks, "ranks_per_node": per_node, "threads": threads, "cpus": cpus, "gpus": gpus}
    return {name: size for name, size in sizes.items() if size}


def _summed(parts: list[Sizes]) -> Sizes:
    if len(parts) == 1:
        return parts[0]
    total = sum(map(Counter[str], parts), Counter[str]())
    settled = [name for name in ("nodes", "ranks", "cpus") if all(name in part for part in parts)]
    return {name: total[name] for name in [*settled, "gpus"] if total[name]}


def _pbs_request(file: InputFile, words: list[str]) -> tuple[Options, Sizes]:
    options: Options = {}
    resources: dict[str, str] = {}
    for word, following in _with_following(words):
        flag, value = word[1:2] if word.startswith("-") else "", word[2:] or following
        if flag == "l":
            resources |= {name: own for name, _, own in (item.partition("=") for item in value.split(","))}
        elif flag in _PBS_OPTIONS:
            options[_PBS_OPTIONS[flag]] = value.partition("@")[0] if flag == "q" else value
    if (walltime := resources.get("walltime")) is not None:
        if not (clock := _PBS_WALLTIME.fullmatch(walltime)):
            raise file.error(f"PBS cannot read the walltime {walltime!r:.40}. Write it as 36:00:00.")
        options["time"] = ":".join(clock.groups("0"))
    if chunks := resources.get("select", resources.get("nodes")):
        return options, _summed([_pbs_sizes(file, chunk) for chunk in chunks.split("+")])
    totals = {"cpus": resources.get("ncpus"), "gpus": resources.get("ngpus")}
    return options, {name: count for name, text in totals.items() if text and (count := _count(file, name, text))}


def _pbs_sizes(file: InputFile, chunk: str) -> Sizes:
    """Such as 2:ncpus=32:mpiprocs=8, or Torque's 2:ppn=16. A chunk counts as a node."""
    first = chunk.partition(":")[0]
    sizes = {"nodes": 1 if first[:1].isalpha() else _count(file, "nodes", first)}  # a resource, or a host's name
    for name, _, text in (item.partition("=") for item in chunk.split(":")):
        for size in _PBS_SIZES.get(name, []):
            sizes[size] = sizes["nodes"] * _count(file, name, text)
        if name in ("mpiprocs", "ppn", "ompthreads"):
            sizes["threads" if name == "ompthreads" else "ranks_per_node"] = _count(file, name, text)
    return {name: size for name, size in sizes.items() if size}
