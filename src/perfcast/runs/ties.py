"""Parameters that only ever changed together, as ranks and size do in weak scaling."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from perfcast.runs.vocabulary import counts_processes
from perfcast.support.arrays import Floats

LOOSEST_TIE = 0.05  # the log distance from the line, as a share of the range that the parameter covers
TIGHT_SLACK = 0.12  # rounding a grid to whole cells leaves about this much


@dataclass(frozen=True)
class Tie:
    """log(second) = intercept + exponent * log(first), give or take `slack`, in every run."""

    first: str
    second: str
    exponent: float
    intercept: float
    slack: float

    @property
    def is_tight(self) -> bool:
        return self.slack < TIGHT_SLACK

    def reversed(self) -> "Tie":
        exponent = 1 / self.exponent
        return Tie(self.second, self.first, exponent, -self.intercept * exponent, self.slack * abs(exponent))

    def follow(self, first: Floats) -> Floats:
        return np.exp(np.minimum(self.intercept + self.exponent * np.log(np.maximum(first, 1e-300)), 200))

    def beyond(self, first: Floats, second: Floats) -> Floats:
        """How many times off the measured line each point lies; 1 on it."""
        distance = np.abs(np.log(second) - self.intercept - self.exponent * np.log(first))
        return np.exp(np.clip(distance - self.slack, 0, 100))


def find_ties(numbers: pd.DataFrame) -> list[Tie]:
    logs = {str(name): np.log(column.to_numpy(float)) for name, column in numbers.items() if (column > 0).all()}
    logs = dict(sorted(logs.items(), key=lambda item: not counts_processes(item[0])))  # the others follow the ranks
    ties: list[Tie] = []
    for (first, x), (second, y) in combinations(logs.items(), 2):
        if not np.ptp(x) or not np.ptp(y) or second in (tie.second for tie in ties):
            continue
        exponent = np.cov(x, y, ddof=0)[0, 1] / np.var(x)
        intercept = y.mean() - exponent * x.mean()
        distance = np.abs(y - intercept - exponent * x).max()
        if distance < LOOSEST_TIE * np.ptp(y) and distance < np.log(1.3):
            ties.append(Tie(first, second, float(exponent), float(intercept), float(2 * distance + 0.01)))
    return ties
