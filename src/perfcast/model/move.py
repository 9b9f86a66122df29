"""What is uncertain about a model whose runs are another machine's, moved by a factor."""

from dataclasses import dataclass

import numpy as np

from perfcast.machines.speed import student_quantile
from perfcast.runs.dataset import Dataset
from perfcast.runs.placement import Placement
from perfcast.runs.roles import Role
from perfcast.support.arrays import Floats, Mask, row_places

# How far two machines' curves part, for a doubling away from where they were compared: the scale of Student's t with
# DRIFT_DEGREES. It grows as the root of the doublings. benchmarks/curves/anchored.py checks both.
DRIFT, DRIFT_DEGREES = 0.14, 3.0
UNLIKE_DOUBLINGS = 2.0  # that another level of a category counts as


@dataclass(frozen=True)
class Move:
    text: list[str]  # sentences on where the runs are from, and what is assumed
    scale: float  # of the error of the factor's logarithm
    degrees: float  # of that error's Student's t
    own: Dataset | None = None  # the one configuration that ran here, and that set the factor
    drift: float = DRIFT
    drift_degrees: float = DRIFT_DEGREES
    unlike_doublings: float = UNLIKE_DOUBLINGS

    def has_run(self, dataset: Dataset, x: Floats) -> Mask:
        return row_places(x, self._anchor(dataset)) >= 0 if self.own else np.zeros(len(x), dtype=bool)

    def reach(self, dataset: Dataset, x: Floats, level: float) -> Floats:
        """The half-width, as a log ratio, that this adds to an interval."""
        of_factor = self.scale * student_quantile((1 + level) / 2, self.degrees) * ~self.has_run(dataset, x)
        of_shape = drift_reach(self._doublings(dataset, x), level, self.drift, self.drift_degrees)
        return np.asarray(np.hypot(of_factor, of_shape))

    def _anchor(self, dataset: Dataset) -> Floats:
        assert self.own
        return dataset.schema.encode(self.own.schema.with_constants(self.own.successes[:1]))

    def _doublings(self, dataset: Dataset, x: Floats) -> Floats:
        """From the run that was made here, or else from one node, of which the published figures speak."""
        schema = dataset.schema
        if self.own is None:
            return np.asarray(np.log2(np.fmax(Placement(dataset).nodes(schema.decode(x)), 1)))
        apart, total = np.zeros(len(x)), np.zeros(len(x))
        for parameter, values, (anchor,) in zip(schema.parameters, x.T, self._anchor(dataset).T, strict=True):
            is_amount = parameter.low > 0 and not parameter.is_category
            own = np.abs(np.log2(values / anchor)) if is_amount else self.unlike_doublings * (values != anchor)
            if schema.names.index(parameter.name) in schema.process_columns:  # which move together
                apart = np.maximum(apart, own)
            elif schema.role(parameter.name) is not Role.STEPS and parameter.name not in schema.followers:
                total += own
        return apart + total


def drift_reach(doublings: Floats, level: float, drift: float = DRIFT, degrees: float = DRIFT_DEGREES) -> Floats:
    return np.asarray(drift * student_quantile((1 + level) / 2, degrees) * np.sqrt(doublings))


def widened(band: Floats, reach: Floats) -> Floats:
    """(points, 3), with an independent error of this half-width."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = band[:, :1] * np.exp(np.hypot(np.log(band[:, 1:] / band[:, :1]), reach[:, None]) * [-1, 1])
    return np.column_stack([band[:, 0], np.where(np.isfinite(ends), ends, band[:, 1:])])
