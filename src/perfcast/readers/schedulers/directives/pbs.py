"""qsub's options, for PBS Pro, OpenPBS and Torque."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from perfcast.readers.schedulers.directives.meaning import Directive, Meaning
from perfcast.readers.schedulers.directives.request import request_of
from perfcast.readers.schedulers.directives.words import Getopt, Line, Option, Word, meanings, read_option
from perfcast.readers.schedulers.job_table import NONE
from perfcast.support.errors import PerfcastError
from perfcast.support.schedulers import Scheduler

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
LONGEST_RESOURCE_LIST = 10_000  # characters


def options(lines: Sequence[Line]) -> Iterator[Option]:
    """Each resource of -l, and each attribute of -W, is an option."""
    for option in _SYNTAX.options(lines):
        yield from option.settings(",") if option.name in ("l", "W") else [option]


def is_resource(option: Option) -> bool:
    return option.name not in _OF_QSUB


def hardware_in(resources: Mapping[str, str]) -> dict[str, str | float | None]:
    """The columns gpus, gpu_type and resources of a job, from its Resource_List, as for the script that made it."""
    chunks = resources.get("select") or resources.get("nodes", "")
    # PBS adds up each resource of the chunks, and lists that too.
    job_wide = [(name, text) for name, text in resources.items() if name not in ("select", "nodes", "walltime")]
    return _hardware((("select", chunks), *(item for item in job_wide if f":{item[0]}=" not in chunks)))


@lru_cache(maxsize=4096)
def _hardware(resources: tuple[tuple[str, str], ...]) -> dict[str, str | float | None]:
    unread: dict[str, str | float | None] = {"resources": "unread"}  # like no script's
    if sum(len(text) for _, text in resources) > LONGEST_RESOURCE_LIST:
        return unread
    listed = (Option(name, Word.from_text(text), 0, (0, 0)) for name, text in resources)
    try:
        request = request_of([one for option in listed for one in read_option(option, READINGS)], Scheduler.PBS)
    except PerfcastError:
        return unread
    return {"gpus": request.sizes.get("gpus"), "gpu_type": request.gpu_type, "resources": request.resources or NONE}
