"""One prediction task, and how it is scored."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

WORST_ERROR = np.log(100)  # what a missing or non-positive prediction costs


@dataclass(frozen=True)
class Case:
    kind: str  # such as "measured curves"
    family: str  # a data set and its axis, or a kind of law; each family counts once in a mean
    train: pd.DataFrame  # parameters, then the target
    points: pd.DataFrame
    truth: np.ndarray  # the typical value at each point
    one_run: np.ndarray  # a single run there, which is what an interval must cover
    source: pd.DataFrame | None = None  # another machine's runs

    @property
    def target(self) -> str:
        return self.train.columns[-1]

    def error(self, predicted: np.ndarray) -> float:
        """The mean of |ln(predicted / truth)|."""
        with np.errstate(all="ignore"):
            errors = np.abs(np.log(predicted / self.truth))
        return float(np.minimum(np.nan_to_num(errors, nan=WORST_ERROR), WORST_ERROR).mean())
