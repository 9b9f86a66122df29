"""The scale on which errors in the target are alike: its logarithm, wherever that exists."""

from dataclasses import dataclass

import numpy as np

from perfcast.support.arrays import Floats

LARGEST_LOG = 600.0  # exp() of this is still finite
ALWAYS_ZERO = 1e-300  # the knee of a target that has no other value


@dataclass(frozen=True)
class TargetScale:
    knee: float  # 0 for the logarithm; otherwise asinh(y / knee), which is linear near zero
    signed: bool  # whether the target can be negative

    @classmethod
    def of(cls, values: Floats) -> "TargetScale":
        if values.min() > 0:
            return cls(0.0, signed=False)
        sizes = np.abs(values[values != 0])
        signed = bool(values.min() < 0)
        # Values that cross zero have no relative errors, so most of them go in the linear part.
        knee = np.quantile(sizes, 0.9 if signed else 0.1) if sizes.size else ALWAYS_ZERO
        return cls(max(float(knee), float(np.abs(values).max()) * 1e-12), signed)

    def forward(self, values: Floats) -> Floats:
        if self.knee:
            return np.arcsinh(values / self.knee)
        return np.log(np.maximum(values, np.exp(-LARGEST_LOG)))

    def backward(self, scaled: Floats) -> Floats:
        if not self.knee:
            return np.exp(np.clip(scaled, -LARGEST_LOG, LARGEST_LOG))
        if self.knee == ALWAYS_ZERO:
            return np.zeros_like(scaled)
        return self.knee * np.sinh(np.clip(scaled, -LARGEST_LOG / 2 if self.signed else 0.0, LARGEST_LOG / 2))
