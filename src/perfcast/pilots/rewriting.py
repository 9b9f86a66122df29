"""A job script for other sizes, and with a time limit and memory."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from perfcast.pilots.edits import Edit, edited
from perfcast.pilots.launches import launches_in, runs_among, thread_counts
from perfcast.pilots.shell import SIZED, ShellScript
from perfcast.readers.schedulers.directives.meaning import Directive, Meaning
from perfcast.readers.schedulers.directives.request import Sizes
from perfcast.readers.schedulers.script import Script, script_in
from perfcast.support.errors import PerfcastError
from perfcast.support.schedulers import Scheduler
from perfcast.support.text import assignments

SLURM, PBS, LSF, FLUX = Scheduler
_MARKS = {SLURM: "#SBATCH", PBS: "#PBS", LSF: "#BSUB", FLUX: "# flux:"}
# How each scheduler is asked for what a script does not state yet.
_NEW = {
    SLURM: {"nodes": "--nodes={}", "ranks": "--ntasks={}", "threads": "--cpus-per-task={}", "time": "--time={}"},
    PBS: {"time": "-l walltime={}"},
    LSF: {"ranks": "-n {}", "time": "-W {}"},
    FLUX: {"nodes": "--nodes={}", "ranks": "--nslots={}", "threads": "--cores-per-slot={}", "time": "--time-limit={}"},
}
_NEW_MEMORY = {SLURM: "--mem={}", PBS: "-l mem={}", LSF: '-R "rusage[mem={}]"'}
_MEMORIES = (Meaning.MEMORY, Meaning.MEMORY_PER_NODE, Meaning.MEMORY_PER_CPU, Meaning.MEMORY_PER_GPU)
_LONGEST_COUNT = 9  # digits


@dataclass(frozen=True)
class StatedCount:
    """A count of processes in a script's commands."""

    size: str
    text: str
    origin: tuple[int, int] | None
    line: int
    is_of_run: bool

    @property
    def number(self) -> int | None:
        is_number = self.text.isascii() and self.text.isdecimal() and len(self.text) <= _LONGEST_COUNT
        return int(self.text) or None if is_number else None


def stated_counts(shell: ShellScript) -> list[StatedCount]:
    launches = launches_in(shell)
    runs = runs_among(launches)
    return [
        StatedCount(size, word.text, word.origin, launch.command.line, launch in runs)
        for launch in launches
        for size, word in launch.counts
    ] + [StatedCount("threads", word.text, word.origin, command.line, True) for command, word in thread_counts(shell)]


def with_counts(shell: ShellScript, own: Sizes, sizes: Sizes) -> str:
    """Each count in a command keeps its share of the job."""
    edits = []
    for count in stated_counts(shell):
        before, after = own.get(count.size, 1), sizes.get(count.size, 1)
        if count.size not in own and count.size != "threads":
            before, after = own.get("nodes", 1), sizes.get("nodes", 1)
        if before == after or SIZED in count.text or (count.number == 1 and not count.is_of_run):
            continue
        if count.number is None or count.origin is None or count.number * after % before:
            raise PerfcastError(
                f"line {count.line}: its {count.size} would not follow the job's. "
                f"Write {before} there, or the scheduler's own variable, such as $SLURM_NTASKS."
            )
        edits.append(Edit(count.origin, str(count.number * after // before)))
    return edited(shell.text, edits)


def with_sizes(script: Script, own: Sizes, sizes: Sizes, varied: Collection[str]) -> Script:
    """The result is read again, so that the scheduler is known to be asked for just these."""
    if not (changed := {name: count for name, count in sizes.items() if count != ({"threads": 1} | own).get(name)}):
        return script
    if several := [one for one in script.directives if one.part]:
        raise PerfcastError(f"line {several[0].line}: the job has unlike parts. Give its own size, to try only that.")
    nodes = sizes.get("nodes", 1)
    counts = {Meaning(name): count for name, count in changed.items()}
    for total, meaning in (("cpus", Meaning.CPUS_PER_NODE), ("gpus", Meaning.GPUS_PER_NODE)):
        if total in sizes and sizes[total] * own.get("nodes", 1) != own.get(total, 0) * nodes:
            counts[meaning] = math.ceil(sizes[total] / nodes)
    edits = [_set(one, str(counts[one.meaning])) for one in script.directives if one.meaning in counts]
    if "nodes" in changed and "nodes" in own:  # the whole job's memory keeps its share for each node
        edits += [
            _set(one, script.scheduler.memory_text(size * nodes / own["nodes"]))
            for one in script.directives
            if one.meaning is Meaning.MEMORY and (size := script.scheduler.read_memory(one.value))
        ]
    script = _reread(script, edits)
    for name, form in _NEW[script.scheduler].items():
        # The ranks follow the nodes by themselves, unless a node is to hold others than before.
        is_needed = name in varied or {"nodes": "ranks_per_node" in varied, "ranks": "ranks_per_node" in changed}.get(
            name
        )
        if name in changed and name not in script.sizes and is_needed:
            script = _adding(script, form.format(sizes[name]))
    wanted = {name: count for name, count in sizes.items() if name in script.sizes and name != "cpus"}
    if any(script.sizes[name] != count for name, count in wanted.items()):
        raise PerfcastError(
            f"its directives cannot be made to ask for {assignments(changed)}. "
            "State the nodes and the ranks of each there, and not in the environment."
        )
    return script


def with_time(script: Script, seconds: float) -> Script:
    text = script.scheduler.time_text(seconds)
    if edits := [_set(one, text) for one in script.directives if one.meaning is Meaning.TIME]:
        return _reread(script, edits)
    return _adding(script, _NEW[script.scheduler]["time"].format(text))


def with_memory(script: Script, sizes: Sizes, per_node: float) -> Script:
    """In the script's own terms, such as for each CPU. Flux has no request for memory."""
    nodes = sizes.get("nodes", 1)
    shares = (nodes, 1, nodes / sizes.get("cpus", nodes), nodes / sizes.get("gpus", nodes))
    texts = {
        meaning: script.scheduler.memory_text(per_node * share)
        for meaning, share in zip(_MEMORIES, shares, strict=True)
    }
    if edits := [_set(one, texts[one.meaning]) for one in script.directives if one.meaning in texts]:
        return _reread(script, edits)
    # PBS refuses memory for the whole job beside chunks.
    if chunks := [one for one in script.directives if one.option == "select" and one.in_force]:
        ends = {one.part: one.value_span[1] for one in sorted(chunks, key=lambda one: one.value_span[1])}
        return _reread(script, [Edit((end, end), f":mem={texts[Meaning.MEMORY_PER_NODE]}") for end in ends.values()])
    text = texts[Meaning.MEMORY if script.scheduler is PBS else Meaning.MEMORY_PER_NODE]
    return _adding(script, _NEW_MEMORY[script.scheduler].format(text)) if script.scheduler in _NEW_MEMORY else script


def directives_without(script: Script, meanings: Collection[Meaning]) -> tuple[str, ...]:
    """The lines of directives that still say something."""
    dropped = [one for one in script.directives if one.meaning in meanings]
    first = min(one.line for one in script.directives)
    end = script.text.find("\n", max(max(one.span[1], one.value_span[1]) for one in script.directives))
    head = edited(script.text[:end] if end >= 0 else script.text, [Edit(one.span, "") for one in dropped])
    lines = [line.strip() for line in re.sub(r"\\\r?\n", "", head).split("\n")[first - 1 :]]
    # A list that lost its items, such as PBS's -l, leaves its flag behind.
    lines = [re.sub(r"(?<!\S)-[lW]\s*,*(?=\s+-|\s*$)|,+(?=\s|$)", "", line) for line in lines]
    lines = [re.sub(r"(?<!\S)(-[lW]\s*),+", r"\1", line) for line in lines]
    return tuple(line for line in lines if re.match(r"#\s*(?:SBATCH|PBS|BSUB|flux:|FLUX:)\s*[^\s#]", line))


def _set(directive: Directive, value: str) -> Edit:
    """An implied count gets its separator too: before the resources of a chunk, or after a resource's name."""
    start, end = directive.value_span
    if start == end:
        value = f"{value}:" if directive.meaning is Meaning.NODES else f":{value}"
    return Edit(directive.value_span, value)


def _adding(script: Script, option: str) -> Script:
    """A line of its own, after the last directive."""
    last = max(one.value_span[1] for one in script.directives)
    ending = re.compile(r"\r?\n|\Z").search(script.text, last)
    assert ending
    line = f"{ending[0] or chr(10)}{_MARKS[script.scheduler]} {option}"
    return _reread(script, [Edit((ending.start(), ending.start()), line)])


def _reread(script: Script, edits: list[Edit]) -> Script:
    return script_in(edited(script.text, edits), script.path, script.scheduler)
