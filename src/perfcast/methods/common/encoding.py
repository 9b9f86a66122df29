"""The encodings that the papers' methods expect."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perfcast.support.arrays import Floats


@dataclass(frozen=True)
class OneHot:
    """Each category column becomes, in place, a column per level. A level that was not seen gives zeros."""

    levels: list[Floats | None]  # by column; None for a number

    @classmethod
    def of(cls, x: Floats, categorical: Sequence[int]) -> "OneHot":
        return cls([np.unique(values) if place in categorical else None for place, values in enumerate(x.T)])

    def __call__(self, x: Floats) -> Floats:
        columns = zip(x.T, self.levels, strict=True)
        return np.column_stack(
            [values if levels is None else np.equal.outer(values, levels) for values, levels in columns]
        ).astype(float)


@dataclass(frozen=True)
class Affine:
    gain: Floats
    shift: Floats

    @classmethod
    def min_max(cls, values: Floats) -> "Affine":
        """Maps each column's range to 0 … 1."""
        span = np.ptp(values, axis=0)
        gain = np.atleast_1d(1 / np.where(span > 1e-300, span, 1.0))
        return cls(gain, -values.min(axis=0) * gain)

    @property
    def inverse(self) -> "Affine":
        return Affine(1 / self.gain, -self.shift / self.gain)

    def __call__(self, x: Floats) -> Floats:
        return x * self.gain + self.shift
