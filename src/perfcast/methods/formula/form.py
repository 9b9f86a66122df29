"""The user's formula, with its fitted coefficients."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from perfcast.runs.expressions import Expression
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError


@dataclass(frozen=True)
class UserFormula:
    """An expression in the parameters, and the fitted values of its other names."""

    text: str
    names: list[str]  # of the columns
    levels: dict[str, list[str]]  # of the categories
    constants: dict[str, Any]  # settings that never varied
    coefficients: dict[str, float]

    @cached_property
    def expression(self) -> Expression:
        return Expression(self.text)

    def settings(self, x: Floats) -> dict[str, Any]:
        columns = dict(zip(self.names, x.T, strict=True))
        labels = {name: np.array(levels)[columns[name].astype(int)] for name, levels in self.levels.items()}
        return self.constants | columns | labels

    def place(self, point: Floats) -> str:
        settings = self.settings(point[None])
        return ", ".join(f"{name}={settings[name][0]:{'' if name in self.levels else 'g'}}" for name in self.names)

    def value(self, names: dict[str, Any], points: int) -> Floats:
        result = np.asarray(self.expression(names))
        if result.dtype.kind not in "biuf":
            raise PerfcastError(f"The formula {self.text!r} gives text. It must give a number.")
        return np.asarray(result + np.zeros(points))

    def __call__(self, x: Floats) -> Floats:
        values = self.value(self.settings(x) | self.coefficients, len(x))
        if not np.isfinite(values).all():
            raise PerfcastError(
                f"The formula {self.text!r} has no finite value at {self.place(x[~np.isfinite(values)][0])}. "
                "Look for a division by zero, or a logarithm or root of a value that is not positive."
            )
        return values
