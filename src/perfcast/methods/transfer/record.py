"""The record of a transfer: what each source was, and whether it helped."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from perfcast.support.arrays import Floats
from perfcast.support.text import listing

CLEAR_GAIN = 0.9  # a smaller fall in the held-out error is within chance
SMALL_WEIGHT = 0.25


@dataclass(frozen=True)
class SourceRecord:
    name: str
    target: str
    unit: str | None  # of `values`: the new runs' own wherever it converts
    configurations: int
    weight: float  # its share of the prediction within the new runs' ranges
    error: float  # the mean held-out log error on the new runs, with this source as the only one
    ratio: float | None  # of the new machine's target to the source's, typically; None if they do not compare
    points: Floats  # some of its configurations, encoded by the new model's schema; NaN where it has no value
    values: Floats  # the medians measured there
    notes: list[str]


@dataclass(frozen=True)
class Transfer:
    sources: list[SourceRecord]
    error: float  # the mean held-out log error on the new runs
    error_without: float  # the same, without any source
    borrowed_levels: dict[str, list[str]]  # categories that only a source has measured
    borrowed_parameters: list[str]  # those that only a source has varied

    def helped(self, source: SourceRecord) -> bool:
        return source.error < CLEAR_GAIN * self.error_without

    def describe(self) -> list[tuple[str, str]]:
        lines = [("Source", self._verdict(source)) for source in self.sources]
        if len(self.sources) > 1:
            lines.append(("Sources", f"Together: {self._errors(self.error)}."))
        borrowed = [f"{name}={listing(levels)}" for name, levels in self.borrowed_levels.items()]
        borrowed += [f"the effect of {name}" for name in self.borrowed_parameters]
        if borrowed:
            lines.append(("Borrowed", f"Not measured on this machine, so not checked: {'; '.join(borrowed)}."))
        return lines

    def facts(self) -> dict[str, Any]:
        sources = [
            {
                "name": source.name,
                "target": source.target,
                "configurations": source.configurations,
                "weight": source.weight,
                "log_error": source.error,
                "helped": self.helped(source),
                "ratio": source.ratio,
                "notes": source.notes,
            }
            for source in self.sources
        ]
        return {
            "sources": sources,
            "log_error": self.error,
            "log_error_without": self.error_without,
            "borrowed_levels": self.borrowed_levels,
            "borrowed_parameters": self.borrowed_parameters,
        }

    def _verdict(self, source: SourceRecord) -> str:
        helped = self.helped(source)
        verdict = "helped" if helped else "did not help" if source.weight < SMALL_WEIGHT else "made no clear difference"
        sentences = [
            f"{source.name} ({source.target}, {source.configurations:,} configurations) {verdict}: "
            f"{self._errors(source.error)}.",
            f"It has {source.weight:.0%} of the weight.",
        ]
        if helped and source.ratio is not None:
            sentences.append(f"This machine's values are about {source.ratio:.3g} times the source's.")
        return " ".join(sentences + source.notes)

    def _errors(self, error: float) -> str:
        return (
            f"held-out runs are off by {np.expm1(error):.1%}, against {np.expm1(self.error_without):.1%} with no source"
        )
