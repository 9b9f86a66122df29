"""bsub's options."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from perfcast.readers.schedulers.directives.meaning import Directive, Meaning
from perfcast.readers.schedulers.directives.words import Line, Option, Word, meanings, options_in, read_option

_SECTION = re.compile(r"\b(span|rusage|affinity)\[([^\[\]]*)\]")
_CORES = re.compile(r"(?:core|thread)\((\d+)\)")


def _name(option: Option) -> list[Directive]:
    """`md[1-10]` is an array."""
    name = option.value[: len(option.value.partition("[")[0])]
    indices = option.value[len(name.text) :]
    array = [replace(option, span=indices.span).directive(Meaning.ARRAY, indices)] if indices.text else []
    return [option.directive(Meaning.JOB_NAME, name), *array]


def _queues(option: Option) -> list[Directive]:
    return [option.directive(Meaning.PARTITION, text=",".join(option.value.text.split()))]


def _gpus(option: Option) -> list[Directive]:
    """Such as `num=2:gmodel=TeslaV100:mode=shared`, or `-` for the site's default."""
    settings = [setting for setting in option.settings(":") if setting.name != "-"]
    found = [directive for setting in settings for directive in read_option(setting, _OF_GPUS)]
    if all(setting.name != "num" for setting in settings):
        found.append(option.directive(Meaning.GPUS_PER_NODE, option.value[:0], "1"))
    return [replace(directive, option=option.name) for directive in found]


def _gpu_count(setting: Option) -> list[Directive]:
    count, unit = setting.value.partition("/")
    meaning = Meaning.GPUS_PER_RANK if unit.text == "task" else Meaning.GPUS_PER_NODE
    return [setting.directive(meaning, setting.value[: len(count)])]


def _requirements(option: Option) -> list[Directive]:
    """Such as `span[ptile=16] rusage[mem=4GB] select[avx512]`."""
    found = []
    for section in _SECTION.finditer(option.value.text):
        whole = option.span if section[0] == option.value.text else option.value[slice(*section.span())].span
        inner = replace(option, value=option.value[slice(*section.span(2))], span=whole)
        if cores := _CORES.match(section[2]):
            found.append(inner.directive(Meaning.THREADS, inner.value[slice(*cores.span(1))]))
        else:
            found += [one for setting in inner.settings(",:") for one in read_option(setting, _REQUIREMENTS)]
    if rest := _SECTION.sub("", option.value.text).strip(" &"):
        found.append(option.directive(Meaning.RESOURCE, text=f"R={rest}"))
    return [replace(directive, option=option.name) for directive in found]


# fmt: off
_OF_GPUS = meanings({_gpu_count: "num", Meaning.GPU_TYPE: "gmodel", Meaning.OTHER: "mode j_exclusive aff block"})
_REQUIREMENTS = meanings({
    Meaning.RANKS_PER_NODE: "ptile", Meaning.NODES: "hosts", Meaning.MEMORY_PER_NODE: "mem",
    Meaning.GPUS_PER_NODE: "ngpus_physical",
})
READINGS = meanings({
    _name: "J", Meaning.ACCOUNT: "P", _queues: "q", Meaning.TIME: "W", Meaning.SIGNAL: "wt", Meaning.NODES: "nnodes",
    Meaning.RANKS: "n", Meaning.MEMORY_PER_NODE: "M", _gpus: "gpu", _requirements: "R",
    Meaning.RESOURCE: "m app alloc_flags", Meaning.DEPENDENCY: "w ti", Meaning.MAIL: "B N Ne u notify",
    Meaning.OUTPUT: "o oo e eo outdir f k E Ep", Meaning.INPUT: "i is", Meaning.FOLDER: "cwd",
    Meaning.START: "b t H K I Ip Is", Meaning.ENVIRONMENT: "env L",
    Meaning.OTHER: "c C D F g G Jd p r rn S sla sp T U ul v wa We x",
})
# fmt: on
_SWITCHES = ("B", "H", "I", "Ip", "Is", "K", "N", "Ne", "r", "rn", "ti", "ul", "x")


def options(lines: Sequence[Line]) -> Iterator[Option]:
    return options_in(lines, _flags_of, _takes)


def _flags_of(word: Word) -> list[tuple[str, Word | None]]:
    """A name has one dash, however long it is. Only a number may be attached, as in -n4."""
    if re.match(r"-[A-Za-z]\d", word.text):
        return [(word.text[1], word[2:])]
    return [(word.text[1:], None) if word.text.startswith("-") else ("argument", word)]


def _takes(name: str, following: str) -> bool:
    return name not in _SWITCHES and (following == "-" or not following.startswith("-"))
