"""How well a model predicts configurations that it has not seen, and which parameters it relies on."""

from dataclasses import dataclass

import numpy as np

from perfcast.methods.common.forms import Form
from perfcast.methods.common.scale import TargetScale
from perfcast.model import metrics
from perfcast.runs.repeats import Repeats
from perfcast.support.arrays import Floats

IMPORTANCE_PROBES = 200
POOR_MEDAPE = 25.0  # above this, nothing is concluded from a model or a formula
FEW_CONFIGURATIONS = 8  # below this, the estimate of the error is itself rough


@dataclass(frozen=True)
class Validation:
    """Configurations predicted with all their repeats hidden, beside the median of those repeats."""

    points: Floats
    measured: Floats
    predicted: Floats

    @classmethod
    def of(cls, repeats: Repeats, held_out_by_run: Floats) -> "Validation":
        predicted = np.empty(len(repeats.values))
        predicted[repeats.owner] = held_out_by_run
        checked = np.isfinite(predicted)
        return cls(repeats.points[checked], repeats.values[checked], predicted[checked])

    @property
    def medape(self) -> float:
        return metrics.medape(self.measured, self.predicted)

    @property
    def r2(self) -> float:
        return metrics.r2(self.measured, self.predicted)

    @property
    def log_error(self) -> float:
        return metrics.log_error(self.measured, self.predicted)


def importance(form: Form, repeats: Repeats, seed: int) -> Floats:
    """Each parameter's share of the change in log prediction when it alone takes another measured value."""
    rng = np.random.default_rng(seed)
    scale = TargetScale.of(repeats.values)
    probes = min(IMPORTANCE_PROBES, max(60, 3 * len(repeats.values)))
    base, other = (repeats.points[np.resize(rng.permutation(len(repeats.values)), probes)] for _ in "ab")
    other = rng.permutation(other)
    swaps = [np.where(swapped, other, base) for swapped in np.eye(base.shape[1], dtype=bool)]
    predicted = scale.forward(form(np.vstack([base, *swaps]))).reshape(-1, probes)
    effects = np.mean((predicted[1:] - predicted[0]) ** 2, axis=1)
    return effects / effects.sum() if effects.sum() > 1e-12 else np.zeros(len(effects))
