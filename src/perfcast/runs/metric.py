"""A result of a run: its name, its unit, and what kind of thing it measures."""

import re
from dataclasses import dataclass
from enum import StrEnum, auto

from perfcast.runs import vocabulary
from perfcast.runs.quantities import bytes_per, conversion, seconds_per
from perfcast.runs.roles import MemoryScope
from perfcast.support.display_unit import DisplayUnit

_WORK = vocabulary.word_set("per step iter iteration epoch")
_SCOPES = {  # the first that a name mentions applies
    MemoryScope.GPU: vocabulary.word_set("gpu gcd vram device cuda"),
    MemoryScope.RANK: vocabulary.word_set("rank task process proc pe worker"),
    MemoryScope.NODE: vocabulary.word_set("node"),
    MemoryScope.TOTAL: vocabulary.word_set("total tot sum aggregate global job"),
}
_ENERGY = vocabulary.word_set("energy joules")
_UNIT_OF_ENERGY = re.compile(r"[kmg]?(?:j|wh)|joules", re.IGNORECASE)


class MetricKind(StrEnum):
    TIME = auto()
    TIME_PER_WORK = auto()  # s_per_step, ms/it, seconds/day
    RATE = auto()
    MEMORY = auto()
    ENERGY = auto()
    QUANTITY = auto()  # any other


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str | None
    kind: MetricKind

    @classmethod
    def of(cls, name: str, unit: str | None = None) -> "Metric":
        """Of the kind that its name and unit say."""
        if vocabulary.is_rate(name, unit):
            return cls(name, unit, MetricKind.RATE)
        if vocabulary.is_duration(name, unit) and not vocabulary.is_charge(name):
            return cls.of_time(name, unit)
        if vocabulary.mentions(name, vocabulary.MEMORY) and (not unit or _bytes_in(unit)):
            return cls(name, unit, MetricKind.MEMORY)
        is_energy = _UNIT_OF_ENERGY.fullmatch(unit) if unit else vocabulary.mentions(name, _ENERGY)
        return cls(name, unit, MetricKind.ENERGY if is_energy else MetricKind.QUANTITY)

    @classmethod
    def of_time(cls, name: str, unit: str | None) -> "Metric":
        per_work = "/" in f"{name}{unit}" or vocabulary.mentions(name, _WORK)
        return cls(name, unit, MetricKind.TIME_PER_WORK if per_work else MetricKind.TIME)

    @property
    def is_time(self) -> bool:
        """Of the whole run, or of a unit of its work."""
        return self.kind in (MetricKind.TIME, MetricKind.TIME_PER_WORK)

    @property
    def higher_is_better(self) -> bool:
        return self.kind is MetricKind.RATE

    @property
    def measures_speed(self) -> bool:
        return self.is_time or self.higher_is_better

    @property
    def sign(self) -> int:
        """Times this, lower is better. To this power, a time or a rate is proportional to the time."""
        return -1 if self.higher_is_better else 1

    @property
    def noun(self) -> str:
        """What the summary calls it."""
        return "time" if self.is_time else "rate" if self.higher_is_better else "quantity"

    @property
    def seconds_per_unit(self) -> float | None:
        return seconds_per(self.unit or "")

    @property
    def bytes_per_unit(self) -> int | None:
        """By its unit, or else by a name such as `peak_mb`."""
        spelt = [self.unit] if self.unit else [re.sub("b$", "B", word) for word in vocabulary.words(self.name)]
        return next(filter(None, map(_bytes_in, spelt)), None)

    @property
    def named_scope(self) -> MemoryScope | None:
        """What a name such as `mem_per_task`, or a unit such as GB/node, says that a memory covers."""
        head, per = vocabulary.around_per(f"{self.name} {self.unit or ''}")
        # What follows "per" decides: `total_memory_per_node` is a node's, and `memory_per_atom` none of these.
        said = [*per, *_SCOPES[MemoryScope.GPU].intersection(head)] if per else head
        of_a_process = MemoryScope.RANK if not per and vocabulary.RESIDENT.intersection(head) else None
        return next((scope for scope, words in _SCOPES.items() if words.intersection(said)), of_a_process)

    @property
    def display(self) -> DisplayUnit:
        seconds = self.seconds_per_unit if self.is_time else None
        return DisplayUnit(self.unit or "", seconds, self.bytes_per_unit if self.kind is MetricKind.MEMORY else None)

    def factor_from(self, unit: str | None) -> float | None:
        """What converts values in that unit to its own, if anything does. A missing unit is taken to be the same."""
        return conversion(unit, self.unit) if unit and self.unit and unit != self.unit else 1.0


def _bytes_in(unit: str) -> int | None:
    """Of MiB or of GB/node, but not of GB/s."""
    size, _, per = unit.partition("/")
    return bytes_per(size) if not per or any(per.lower() in words for words in _SCOPES.values()) else None
