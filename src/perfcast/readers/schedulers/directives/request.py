"""What a job's directives add up to: its sizes, its GPUs' type, its memory and its other resources."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from perfcast.readers.schedulers.directives.meaning import Directive, Meaning
from perfcast.readers.schedulers.job_table import joined
from perfcast.support.errors import PerfcastError
from perfcast.support.schedulers import Scheduler

Sizes = dict[str, int]  # those of nodes, ranks, ranks_per_node, threads, cpus and gpus that are settled

_COUNT = re.compile(r"(\d{1,9})([kK]?)(?:[-,][\d,:kK]+)?", re.ASCII)


@dataclass(frozen=True)
class Request:
    sizes: Sizes
    gpu_type: str | None
    memory: float | None  # bytes a node; None where the site's settings decide it
    resources: str  # those that perfcast does not understand


def request_of(directives: Sequence[Directive], scheduler: Scheduler) -> Request:
    parts = defaultdict(list)
    for directive in directives:
        parts[directive.part].append(directive)
    sizes = [_sizes(part) for part in parts.values()]
    memory = [_memory(part, own, scheduler) for part, own in zip(parts.values(), sizes, strict=True)]

    def values(meaning: Meaning) -> str:
        return joined(directive.value for directive in directives if directive.meaning is meaning)

    return Request(
        _summed(sizes), values(Meaning.GPU_TYPE) or None, max(memory, default=0) or None, values(Meaning.RESOURCE)
    )


def _count(directive: Directive) -> int:
    """Of a range or a list the first, since the fewest take longest."""
    if not (match := _COUNT.fullmatch(directive.value)):
        problem = f"cannot read {directive.value!r:.40} as the {directive.meaning.replace('_', ' ')}"
        raise PerfcastError(f"{problem}. A scheduler expands no variable: write a number.")
    return int(match[1]) * (1024 if match[2] else 1)


def _sizes(part: Sequence[Directive]) -> Sizes:
    def count(meaning: Meaning) -> int:
        """The last option's, which may list several types of GPU."""
        given = [directive for directive in part if directive.meaning is meaning]
        return sum(_count(directive) for directive in given if directive.option == given[-1].option)

    nodes, ranks, threads = count(Meaning.NODES), count(Meaning.RANKS), count(Meaning.THREADS)
    per_node, per_gpu, per_rank = map(count, (Meaning.RANKS_PER_NODE, Meaning.RANKS_PER_GPU, Meaning.GPUS_PER_RANK))
    nodes = nodes or (math.ceil((ranks or 1) / per_node) if per_node else 0)
    gpus = count(Meaning.GPUS) or count(Meaning.GPUS_PER_NODE) * (nodes or 1)
    ranks = ranks or nodes * per_node or gpus * per_gpu or (gpus // per_rank if per_rank else 0)
    gpus = gpus or per_rank * (ranks or nodes or 1) or (math.ceil(ranks / per_gpu) if per_gpu else 0)
    cpus = count(Meaning.CPUS_PER_NODE) * nodes or count(Meaning.CPUS) or count(Meaning.CPUS_PER_GPU) * gpus
    cpus = cpus or ((ranks or nodes or 1) * threads if threads else ranks)
    sizes = {"nodes": nodes, "ranks": ranks, "ranks_per_node": per_node, "threads": threads, "cpus": cpus, "gpus": gpus}
    return {name: size for name, size in sizes.items() if size}


def _summed(parts: list[Sizes]) -> Sizes:
    if len(parts) == 1:
        return parts[0]
    total = sum(map(Counter[str], parts), Counter[str]())
    settled = [name for name in ("nodes", "ranks", "cpus") if all(name in part for part in parts)]
    return {name: total[name] for name in [*settled, "gpus"] if total[name]}


def _memory(part: Sequence[Directive], sizes: Sizes, scheduler: Scheduler) -> float:
    """0 where it is unknown. Slurm's --mem=0 asks for all that a node has."""
    nodes = sizes.get("nodes", 1 if sizes.get("ranks", 1) == 1 else math.inf)
    shares = {
        Meaning.MEMORY: 1 / nodes,
        Meaning.MEMORY_PER_NODE: 1,
        Meaning.MEMORY_PER_CPU: sizes.get("cpus", 0) / nodes,
        Meaning.MEMORY_PER_GPU: sizes.get("gpus", 0) / nodes,
    }
    given = [directive for directive in part if directive.meaning in shares]
    return (scheduler.read_memory(given[-1].value) or 0) * shares[given[-1].meaning] if given else 0
