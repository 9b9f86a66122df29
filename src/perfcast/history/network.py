"""From a job's precedents to the distribution of its run time: a mixture of logistic distributions of ln(hours).

Each precedent gives two components: its time, adjusted for the size, and the share of its request that it used.
A small network sets their weights and widths, and adds a few broad components for a job that is like none of them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from perfcast.history.precedents import Comparisons
from perfcast.support.arrays import Floats

BISECTIONS = 16  # from the range below to 0.03%
SHORTEST, LONGEST = -8.2, 9.1  # a second and a year, in ln(hours)


@dataclass(frozen=True, eq=False)
class Mixture:
    """Arrays of (jobs, components). For P precedents, components p and P + p come from precedent p."""

    weights: Any
    centres: Any
    widths: Any

    def probability_below(self, times: Floats) -> Floats:
        """`times` and the result are (jobs, any)."""
        steps = np.tanh((times[..., None].astype(np.float32) - self.centres[:, None]) / (2 * self.widths[:, None]))
        return np.asarray(0.5 + 0.5 * (steps @ self.weights[..., None])[..., 0], float)

    def seconds_at(self, levels: Floats) -> Floats:
        """The quantiles. `levels` and the result are (jobs, any)."""
        times, step = np.full(levels.shape, (SHORTEST + LONGEST) / 2), (LONGEST - SHORTEST) / 4
        for _ in range(BISECTIONS):
            times += np.where(self.probability_below(times) < levels, step, -step)
            step /= 2
        return np.asarray(3600 * np.exp(times), float)


def mixture(layers: dict[str, Any], given: Comparisons, xp: Any = np) -> Mixture:
    """`xp` is NumPy, or PyTorch in training."""

    def layer(name: str, inputs: Any) -> Any:
        flat = inputs.reshape(-1, inputs.shape[-1]) @ layers[name] + layers[f"{name}_bias"]
        return flat.reshape(*inputs.shape[:-1], -1)

    def softmax(scores: Any) -> Any:
        powers = xp.exp((scores - xp.amax(scores, axis=1, keepdims=True)).clip(min=-60))
        return powers / powers.sum(axis=1, keepdims=True)

    # A first weighing gives what the precedents have in common: a summary, their mean time and their spread.
    hidden = layer("first", given.features).clip(min=0)
    attention = softmax(layer("attention", hidden)[..., 0] - given.distance)
    mean = (attention * given.time).sum(axis=1, keepdims=True)
    deviation = given.time - mean
    spread = xp.log((attention * abs(deviation)).sum(axis=1, keepdims=True) + 0.02)
    summary = xp.concatenate([(attention[:, None] @ hidden)[:, 0], spread, given.request / 2], axis=1)
    context = layer("context", summary).clip(min=0)

    against_mean = xp.stack([deviation / 2, xp.log(abs(deviation) + 0.02) / 2], axis=2)
    hidden = layer("second", hidden) + layer("deviation", against_mean) + layer("shared", context)[:, None]
    each = layer("each", hidden.clip(min=0))
    score, share_score, width, share_width, scaling, shift = (each[..., place] for place in range(6))
    broad = layer("broad", context).reshape(len(context), 3, -1)
    half = broad.shape[2] // 2  # these lie round the request, and the others round fixed times
    scores = [score - given.distance, share_score - given.distance, broad[:, 0] - 3]
    centres = [
        given.time + xp.tanh(scaling) * 1.2 * given.size_change - xp.tanh(shift) * deviation.clip(-0.3, 0.3),
        given.time + given.request_change,
        given.request + 2 * broad[:, 1, :half],
        2 * broad[:, 1, half:],
    ]
    widths = 0.008 + xp.exp(xp.concatenate([width - 2, share_width - 2, broad[:, 2] - 1], axis=1).clip(max=0.5))
    return Mixture(softmax(xp.concatenate(scores, axis=1)), xp.concatenate(centres, axis=1), widths)
