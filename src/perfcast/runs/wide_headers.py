"""What the headers of a wide table say: the quantity measured, and the value of a parameter."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from perfcast.runs import vocabulary
from perfcast.runs.quantities import is_unit, parse_number, split_header
from perfcast.runs.vocabulary import PHASES, is_measurement, word_set

Tokens = tuple[str, ...]


STATISTICS = vocabulary.TYPICAL | vocabulary.EXTREME - {"low", "high"} | {"geomean", "dev"}
TOTALS = word_set("total tot sum all overall wall real user sys system")
_QUANTITIES = STATISTICS | TOTALS | PHASES | vocabulary.RELATIVE | {"f1", "count", "calls", "iters"}
BASELINE = word_set("baseline base ref reference serial seq sequential")
STAGES = word_set(  # of one run, or separate benchmarks
    "read write init load store send recv update train predict test fit phase stage step level l tier part section "
    "loop layer"
)
VARIANTS = {  # by the name of the parameter that they are values of
    "precision": word_set("fp f float double single half sp dp bf int"),
    "compiler": word_set("gcc gnu clang llvm icc icx ifort gfortran nvcc nvhpc pgi cce aocc msvc"),
    "optimization": word_set("o ofast"),
    "version": word_set("v ver version old new before after"),
    "case": word_set("tiny small medium large big huge coarse fine"),
    "switch": word_set("true false on off"),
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
_SIZE = r"\d+(?:\.\d+)?(?:e[+-]?\d+)?(?:[kmg]i?b?(?![a-z])|b(?![a-z]))?"
_NUMBER = re.compile(rf"(\d+(?:x\d+)+|{_SIZE}(?:(?:\^|\*\*)\d\d?)?)")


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
    is_known = token in _QUANTITIES or is_unit(token) or _PERCENTILE.fullmatch(token)
    return token in "st" if len(token) == 1 else bool(is_known or (token[0].isalpha() and is_measurement(token)))


class Numbering(NamedTuple):
    """Labels that differ only in a number, such as `1 node`, `2 nodes`."""

    stem: str  # the words around the number
    numbers: list[float]
    counts_up: bool  # from 0 or 1
    is_amount: bool  # `4 threads` and `n=100` are amounts; `fp32` and `gtx980` are names


def numbering(labels: Sequence[Tokens]) -> Numbering | None:
    parts = [_NUMBER.split("_".join(label)) for label in labels]  # text, number, text, ...
    places = range(1, len(parts[0]), 2) if len(set(map(len, parts))) == 1 else []
    if len(varying := [place for place in places if len({own[place] for own in parts}) > 1]) != 1:
        return None
    stems = ["_".join(re.findall("[a-z]+", f"{own[varying[0] - 1]} {own[varying[0] + 1]}")) for own in parts]
    numbers = [number for own in parts if (number := _number(own[varying[0]])) is not None]
    if len({stem.removesuffix("s") for stem in stems}) > 1 or len(set(numbers)) < len(labels):
        return None
    stem = _SHORT_FOR.get(stems[0]) or max(stems, key=len)
    counts_up = sorted(numbers) in (list(range(len(labels))), list(range(1, len(labels) + 1)))
    return Numbering(stem, numbers, counts_up, not stem or any(map(vocabulary.is_input, (stem, f"{stem}s"))))


def _number(text: str) -> float | None:
    """Of `4k`, `64^3` or `8x16`."""
    base, _, power = text.replace("**", "^").partition("^")
    factors = [parse_number(factor.replace("m", "M")) for factor in base.split("x")] * int(power or 1)
    value = math.prod(math.nan if factor is None else factor for factor in factors)
    return value if math.isfinite(value) else None


class Family:
    """Columns of one quantity, which differ in their label."""

    def __init__(self, headers: list[Header], unit: str | None) -> None:
        self.headers, self.unit, self.columns = headers, unit, [header.name for header in headers]
        self.quantity, self.is_rate = "_".join(headers[0].quantity), vocabulary.is_rate(headers[0].name, unit)
        self.is_time = not self.is_rate and (self.quantity == "s" or vocabulary.is_duration(self.quantity, unit))
        labels = [header.label or header.tokens for header in headers]
        self.numbering = numbering(labels)
        most = 0 if self.numbering else min(map(len, labels)) - 1
        start = next((n for n in range(most) if len({label[n] for label in labels}) > 1), most)
        end = next((n for n in range(most - start) if len({label[-1 - n] for label in labels}) > 1), most - start)
        self.labels = [label[start : len(label) - end] for label in labels]  # less the words that they share
        self.shared_words = "" if self.quantity else "_".join(labels[0][:start] + labels[0][len(labels[0]) - end :])

    def siblings(self, headers: list[Header]) -> dict[Tokens, dict[int, str]]:
        """Other quantities that have the same labels, each with its column for a place in the family."""
        found: dict[Tokens, dict[int, str]] = defaultdict(dict)
        longest_first = sorted(enumerate(self.labels), key=lambda pair: -len(pair[1]))
        for header in [header for header in headers if header.name not in self.columns]:
            for rest, place in [(rest, place) for place, label in longest_first if (rest := header.without(label))][:1]:
                found[rest][place] = header.name
        return {rest: own for rest, own in found.items() if len(own) > 1 or rest[-2:] == ("at", "least")}


def kind_of_variant(labels: Sequence[Tokens]) -> str | None:
    """What most of the labels are known to be values of, such as "compiler"."""
    known = VARIANTS | {"variant": frozenset().union(*VARIANTS.values())}
    stems = [{token.rstrip("0123456789.") for token in label} for label in labels]
    for needed, (kind, words) in product((len(stems), len(stems) / 2), known.items()):
        matched = [own & words for own in stems if own & words]
        is_telling = any(len(max(own)) > 1 and own - {"cpu", "mpi"} for own in matched)  # unlike C, or `cpu_time`
        if len(matched) >= needed and (needed == len(stems) or is_telling):
            return kind
    return None
