"""qsub's options, for PBS Pro, OpenPBS and Torque."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from perfcast.readers.schedulers.directives.meaning import Directive, Meaning
from perfcast.readers.schedulers.directives.words import Getopt, Line, Option, meanings, read_option

# fmt: off
_IN_A_CHUNK = meanings({
    Meaning.CPUS_PER_NODE: "ncpus", Meaning.RANKS_PER_NODE: "mpiprocs ppn", Meaning.THREADS: "ompthreads",
    Meaning.GPUS_PER_NODE: "ngpus gpus", Meaning.GPU_TYPE: "gpu_type gpu_model", Meaning.MEMORY_PER_NODE: "mem",
    Meaning.OTHER: "vmem",
})
# fmt: on


def _chunks(option: Option) -> list[Directive]:
    """Such as 2:ncpus=32:mpiprocs=8+1:ngpus=4, or Torque's 2:ppn=16. A chunk counts as a node."""
    found = []
    for part, chunk in enumerate(option.items("+")):
        chunk = replace(chunk, part=part)
        settings = chunk.settings(":")
        if chunk.value.text[0].isalpha():  # a resource, or a host's name
            found.append(chunk.directive(Meaning.NODES, chunk.value[:0], "1"))
        else:
            found.append(chunk.directive(Meaning.NODES, chunk.value[: len(chunk.value.partition(":")[0])]))
            settings = settings[1:]
        for setting in settings:
            is_keyword = setting.name == "ppn" and setting.value.text.isalpha()  # a site's own, such as all or half
            found += read_option(setting, {} if is_keyword else _IN_A_CHUNK)
    return [replace(directive, option=option.name) for directive in found]


def _queue(option: Option) -> list[Directive]:
    return [option.directive(Meaning.PARTITION, option.value[: len(option.value.partition("@")[0])])]


# fmt: off
_OF_QSUB = meanings({
    Meaning.JOB_NAME: "N", Meaning.ACCOUNT: "A", _queue: "q", Meaning.ARRAY: "J t", Meaning.MAIL: "m M",
    Meaning.OUTPUT: "o e j k R", Meaning.FOLDER: "d w", Meaning.START: "a h I", Meaning.ENVIRONMENT: "v V",
    Meaning.OTHER: "c C f l n p P r S u W X z",
})
READINGS = _OF_QSUB | meanings({
    _chunks: "select nodes", Meaning.TIME: "walltime max_walltime", Meaning.TIME_MIN: "min_walltime",
    Meaning.CPUS: "ncpus procs", Meaning.GPUS: "ngpus", Meaning.GPU_TYPE: "gpu_type gpu_model", Meaning.MEMORY: "mem",
    Meaning.MEMORY_PER_CPU: "pmem", Meaning.DEPENDENCY: "depend", Meaning.OUTPUT: "stagein stageout",
    Meaning.FOLDER: "sandbox", Meaning.START: "block",
    Meaning.OTHER: "cput pcput vmem pvmem file filesystems group_list mpiprocs neednodes nice nodect place qos "
    "run_count soft_walltime umask wd",
})
# fmt: on
_SYNTAX = Getopt(_OF_QSUB, {}, frozenset("fhInVXz"))


def options(lines: Sequence[Line]) -> Iterator[Option]:
    """Each resource of -l, and each attribute of -W, is an option."""
    for option in _SYNTAX.options(lines):
        yield from option.settings(",") if option.name in ("l", "W") else [option]


def is_resource(option: Option) -> bool:
    return option.name not in _OF_QSUB
