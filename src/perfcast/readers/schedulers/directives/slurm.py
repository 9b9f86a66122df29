"""sbatch's options."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from perfcast.readers.schedulers.directives.meaning import Directive, Meaning
from perfcast.readers.schedulers.directives.words import Getopt, Line, Option, Word, meanings

_ITEM = re.compile(r"(?:gres[/:])?(.*?)(?:[:=](\d+[kKmMgGtT]?|\$.*))?", re.DOTALL)  # a name, and perhaps a count
_NEXT_COMPONENT = ("hetjob", "packjob")


def _counted(option: Option, gpus: Meaning, default: str = "") -> list[Directive]:
    """Such as `gpu:a100:4,nvme:100`, or `cpu=4,gres/gpu:a100=1`. With a `default` name, such as `a100:4`."""
    found = []
    for item in option.items(","):
        if default and re.fullmatch(r"\d+|\$.*", item.value.text):
            name, count = item.value[:0], item.value
        elif match := _ITEM.fullmatch(item.value.text):
            name, count = item.value[slice(*match.span(1))], item.value[match.end(1) + 1 :]
        kind, model = (default, name) if default else name.partition(":")
        if kind == "gpu":
            found.append(item.directive(gpus, count, count.text or "1"))
            found += [item.directive(Meaning.GPU_TYPE, model)] if model.text else []
        elif kind == "cpu" and gpus is Meaning.GPUS_PER_RANK:
            found.append(item.directive(Meaning.THREADS, count))
        elif kind != "none":
            found.append(item.directive(Meaning.RESOURCE, count, f"gres/{name.text}={count.text or 1}"))
    return found


def _licenses(option: Option) -> list[Directive]:
    items = ((item, *item.value.partition(":")) for item in option.items(","))
    return [item.directive(Meaning.RESOURCE, count, f"license/{name}={count.text or 1}") for item, name, count in items]


# fmt: off
READINGS = meanings({
    Meaning.JOB_NAME: "job-name", Meaning.ACCOUNT: "account", Meaning.PARTITION: "partition", Meaning.QOS: "qos",
    Meaning.CLUSTERS: "clusters", Meaning.TIME: "time", Meaning.TIME_MIN: "time-min", Meaning.SIGNAL: "signal",
    Meaning.NODES: "nodes", Meaning.RANKS: "ntasks", Meaning.RANKS_PER_NODE: "ntasks-per-node tasks-per-node",
    Meaning.RANKS_PER_GPU: "ntasks-per-gpu", Meaning.THREADS: "cpus-per-task", Meaning.CPUS_PER_GPU: "cpus-per-gpu",
    Meaning.MEMORY_PER_NODE: "mem", Meaning.MEMORY_PER_CPU: "mem-per-cpu", Meaning.MEMORY_PER_GPU: "mem-per-gpu",
    partial(_counted, gpus=Meaning.GPUS, default="gpu"): "gpus",
    partial(_counted, gpus=Meaning.GPUS_PER_NODE, default="gpu"): "gpus-per-node",
    partial(_counted, gpus=Meaning.GPUS_PER_RANK, default="gpu"): "gpus-per-task",
    partial(_counted, gpus=Meaning.GPUS_PER_NODE): "gres",
    partial(_counted, gpus=Meaning.GPUS_PER_RANK): "tres-per-task",
    _licenses: "licenses",
    Meaning.RESOURCE: "constraint prefer nodelist nodefile cpu-freq gpu-freq gpus-per-socket bb bbf oversubscribe "
    "overcommit cluster-constraint",
    Meaning.ARRAY: "array", Meaning.DEPENDENCY: "dependency kill-on-invalid-dep", Meaning.MAIL: "mail-type mail-user",
    Meaning.OUTPUT: "output error open-mode", Meaning.INPUT: "input", Meaning.FOLDER: "chdir",
    Meaning.START: "begin deadline hold wait test-only", Meaning.ENVIRONMENT: "export export-file get-user-env",
    Meaning.OTHER: "acctg-freq comment container contiguous core-spec cores-per-socket delay-boot distribution exclude "
    "exclusive extra extra-node-info gid gpu-bind gres-flags hint ignore-pbs mcs-label mem-bind mincpus network nice "
    "no-kill no-requeue ntasks-per-core ntasks-per-socket parsable priority profile propagate quiet reboot requeue "
    "reservation sockets-per-node spread-job switches thread-spec threads-per-core tmp tres-bind uid use-min-nodes "
    "verbose wait-all-nodes wckey hetjob packjob",
})
_LETTERS = dict(zip("aAbBcCdDeFGHiJkLmMnNoOpqQsStvwWx", [
    "array", "account", "begin", "extra-node-info", "cpus-per-task", "constraint", "dependency", "chdir", "error",
    "nodefile", "gpus", "hold", "input", "job-name", "no-kill", "licenses", "distribution", "clusters", "ntasks",
    "nodes", "output", "overcommit", "partition", "qos", "quiet", "oversubscribe", "core-spec", "time", "verbose",
    "nodelist", "wait", "exclude",
], strict=True))
_SWITCHES = (
    "contiguous exclusive get-user-env hold ignore-pbs nice no-kill no-requeue overcommit oversubscribe parsable "
    "propagate quiet reboot requeue spread-job test-only use-min-nodes verbose wait"
)
_VARIABLES = {
    "SBATCH_JOB_NAME": "job-name", "SBATCH_ACCOUNT": "account", "SBATCH_PARTITION": "partition", "SBATCH_QOS": "qos",
    "SBATCH_TIMELIMIT": "time", "SBATCH_SIGNAL": "signal", "SBATCH_CLUSTERS": "clusters", "SLURM_CLUSTERS": "clusters",
    "SBATCH_GRES": "gres", "SBATCH_GPUS": "gpus", "SBATCH_GPUS_PER_NODE": "gpus-per-node",
    "SBATCH_GPUS_PER_TASK": "gpus-per-task", "SBATCH_CPUS_PER_GPU": "cpus-per-gpu",
    "SBATCH_TRES_PER_TASK": "tres-per-task", "SBATCH_CONSTRAINT": "constraint", "SBATCH_MEM_PER_NODE": "mem",
    "SBATCH_MEM_PER_CPU": "mem-per-cpu", "SBATCH_MEM_PER_GPU": "mem-per-gpu",
    "SBATCH_GPUS_PER_SOCKET": "gpus-per-socket", "SBATCH_GPU_FREQ": "gpu-freq", "SBATCH_CPU_FREQ_REQ": "cpu-freq",
    "SBATCH_CLUSTER_CONSTRAINT": "cluster-constraint", "SBATCH_BURST_BUFFER": "bb", "SBATCH_OVERCOMMIT": "overcommit",
}
# fmt: on
_SYNTAX = Getopt(READINGS, _LETTERS, frozenset(_SWITCHES.split()))


def options(lines: Sequence[Line]) -> Iterator[Option]:
    part = 0
    for option in _SYNTAX.options(lines):
        part += option.name in _NEXT_COMPONENT
        yield replace(option, part=part)


def overrides(environment: Mapping[str, str]) -> dict[str, Option]:
    """By the variable that sets each. The later overrides the earlier."""
    return {
        variable: Option(name, Word.from_text(value), 0, (0, 0))
        for variable, name in _VARIABLES.items()
        if (value := environment.get(variable))
    }
