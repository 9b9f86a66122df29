"""What the headers of a wide table say: the quantity measured, and the value of a parameter."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from perfcast.runs import vocabulary
from perfcast.runs.quantities import is_unit, parse_number, split_header
from perfcast.runs.vocabulary import PHASES, word_set

Tokens = tuple[str, ...]


STATISTICS = vocabulary.TYPICAL | vocabulary.EXTREME - {"low", "high"} | {"geomean", "dev"}
TOTALS = word_set("total tot sum all overall wall real user sys system")
OTHER_RESULTS = vocabulary.RELATIVE | word_set("f1 recall mae count calls iters")
BASELINE = word_set("baseline base ref reference serial seq sequential")
MODELLED = vocabulary.REFERENCE - BASELINE | {"peak"}
# Phases of one run, or separate benchmarks.
OPERATIONS = word_set("read write init load store copy send recv update train predict test fit")
NUMBERED_PARTS = word_set("phase stage step level l tier part section loop layer")
VARIANTS = {  # by the name of the parameter that they are values of
    "precision": word_set("fp f float double single half sp dp bf int"),
    "compiler": word_set("gcc gnu clang llvm icc icx ifort gfortran nvcc nvhpc pgi cce aocc msvc"),
    "optimization": word_set("o ofast"),
    "version": word_set("v ver version old new before after"),
    "case": word_set("tiny small medium large big huge coarse fine"),
    "scaling": word_set("strong weak"),
    "device": word_set("cpu gpu fpga tpu"),
    "implementation": word_set(
        "serial seq sequential parallel par omp openmp mpi hybrid pthread pthreads tbb cuda hip opencl sycl openacc "
        "kokkos raja naive blocked tiled optimized optimised opt simd avx sse scalar vectorized mkl openblas blis "
        "cublas eigen python numpy numba cython julia fortran c cpp rust go java matlab pytorch torch jax ours"
    ),
}
_SHORT_FOR = {"t": "threads", "th": "threads", "thr": "threads", "nt": "threads", "omp": "threads", "mpi": "ranks"}

_SEPARATOR = re.compile(r"(?:[\s_():,]|(?<!\de)-)+")
_JOINED = re.compile(r"(?:(?<=time)|(?<=^t))(?=\d)|(?<=[a-z]{3})(?<!run|all)(?=time(?:_|$))")  # time1, cudatime
_ORDINAL = re.compile(r"(\d)(?:st|nd|rd|th)_(run|trial|try|attempt)")
_PERCENTILE = re.compile(r"p(?:25|50|75|90|95|99[\d.]*)|\d\d(?:th|%)")
_NUMBER = re.compile(
    r"(\d+(?:x\d+)+|\d+(?:\.\d+)?(?:e[+-]?\d+)?(?:[kmg]i?b?(?![a-z])|b(?![a-z]))?(?:(?:\^|\*\*)\d\d?)?)"
)


class Header(NamedTuple):
    """`cuda_time_ms` has the quantity (time, ms) and the label (cuda,)."""

    name: str
    tokens: Tokens
    quantity: Tokens
    label: Tokens

    @classmethod
    def of(cls, name: str) -> "Header":
        text = _JOINED.sub("_", _ORDINAL.sub(r"\2_\1", vocabulary.unglued(split_header(name)[0])))
        tokens = tuple(filter(None, _SEPARATOR.split(text)))
        pairs = zip(("", *tokens), tokens, strict=False)
        quantity = tuple(token for before, token in pairs if "per" in (before, token) or _names_quantity(token))
        return cls(name, tokens, quantity, tuple(token for token in tokens if token not in quantity))

    def without(self, label: Tokens) -> Tokens | None:
        """The other tokens, if the header has this label."""
        for start in range(len(self.tokens)):
            if self.tokens[start : start + len(label)] == label:
                return self.tokens[:start] + self.tokens[start + len(label) :]
        return self.quantity if label == self.label else None


def _names_quantity(token: str) -> bool:
    if len(token) == 1:
        return token in "st"
    if token in STATISTICS | TOTALS | PHASES | OTHER_RESULTS or is_unit(token) or _PERCENTILE.fullmatch(token):
        return True
    return token[0].isalpha() and vocabulary.is_measurement(token)


class Numbering(NamedTuple):
    """Labels that differ only in a number, such as `1 node`, `2 nodes`."""

    stem: str  # the words around the number
    numbers: list[float]

    @property
    def counts_up(self) -> bool:
        first = min(self.numbers)
        return first in (0, 1) and sorted(self.numbers) == [first + step for step in range(len(self.numbers))]

    @property
    def is_amount(self) -> bool:
        """`4 threads` and `n=100` are amounts; `fp32` and `gtx980` are names."""
        return not self.stem or vocabulary.is_input(self.stem) or vocabulary.is_input(f"{self.stem}s")


def numbering(labels: Sequence[Tokens]) -> Numbering | None:
    parts = [_NUMBER.split("_".join(label)) for label in labels]  # text, number, text, ...
    if len({len(own) for own in parts}) > 1:
        return None
    varying = [place for place in range(1, len(parts[0]), 2) if len({own[place] for own in parts}) > 1]
    if len(varying) != 1:
        return None
    place = varying[0]
    stems = ["_".join(re.findall("[a-z]+", f"{own[place - 1]} {own[place + 1]}")) for own in parts]
    numbers = [number for own in parts if (number := _number(own[place])) is not None]
    if len({stem.removesuffix("s") for stem in stems}) > 1 or len(set(numbers)) < len(labels):
        return None
    return Numbering(_SHORT_FOR.get(stems[0]) or max(stems, key=len), numbers)


def _number(text: str) -> float | None:
    if "x" in text:
        return math.prod(map(float, text.split("x")))
    base, _, power = text.replace("**", "^").partition("^")
    value = parse_number(base.replace("m", "M"))
    try:
        return None if value is None else value ** int(power or 1)
    except OverflowError:
        return None


def distinctive(labels: Sequence[Tokens]) -> tuple[list[Tokens], str]:
    """The labels less the words that they share, and those words."""
    most = min(map(len, labels)) - 1
    start = next((n for n in range(most) if len({label[n] for label in labels}) > 1), most)
    end = next((n for n in range(most - start) if len({label[-1 - n] for label in labels}) > 1), most - start)
    shared = labels[0][:start] + labels[0][len(labels[0]) - end :]
    return [label[start : len(label) - end] for label in labels], "_".join(shared)


def kind_of_variant(labels: Sequence[Tokens]) -> str | None:
    """What most of the labels are known to be values of, such as "compiler"."""
    known = VARIANTS | {"variant": frozenset().union(*VARIANTS.values())}
    stems = [{token.rstrip("0123456789.") for token in label} for label in labels]
    for needed in (len(stems), len(stems) / 2):
        for kind, words in known.items():
            # A single letter, such as the language C, is as often a variable.
            matched = [own & words for own in stems if own & words]
            if len(matched) >= needed and (needed == len(stems) or any(len(max(own)) > 1 for own in matched)):
                return kind
    return None
