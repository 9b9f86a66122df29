"""log time = log Σ terms(N, p) + a residual over the work per process and the processes, averaged over many fits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perfcast.methods.auto.extrapolation.form import combine
from perfcast.methods.auto.process.form import matern
from perfcast.methods.common.features import Features, stack
from perfcast.methods.common.forms import in_chunks
from perfcast.support.arrays import Floats


@dataclass(frozen=True)
class ScalingInputs:
    """From a point to log N, log p and the other parameters."""

    features: Features
    exponents: Floats  # (parameters, 2): log N and log p from the parameters' logarithms
    growth: Floats  # (parameters,): what a unit adds to log N, for a refinement level
    origin: Floats  # log N and log p of the run with the least work for each process
    largest: float  # log N of the largest problem, from that origin
    others: list[int]
    length: float = 1.5  # of the residual's curves, in e-folds

    def __call__(self, x: Floats) -> Floats:
        """(points, 3 + others): one, log N, log p, then the others' coordinates."""
        blocks, logs = self.features.coordinates(self.features.clip(x)), np.log(np.where(x > 0, x, 1))
        scales = logs @ self.exponents + np.outer(x @ self.growth, [1, 0]) - self.origin
        return np.column_stack([np.ones(len(x)), scales, *(stack([blocks[column]]) for column in self.others)])

    def kernels(self, a: Floats, b: Floats) -> Floats:
        """(kinds, a, b) for rows of inputs. A code's efficiency may depend on N / p, on p, or on something between."""

        def along(size: float, processes: float) -> Floats:
            direction = np.array([[size], [processes]]) * np.sqrt(3) / self.length
            return matern(a[:, 1:3] @ direction, b[:, 1:3] @ direction)[0]

        work, processes = along(1, -1), along(0, 1)
        # A random walk from the largest problem: another input may cost more or less for each element.
        size_a, size_b = a[:, [1]] - self.largest, b[:, 1] - self.largest
        kinds = [
            work,
            processes,
            along(-0.5, 1),
            work * processes,
            (abs(size_a) + abs(size_b) - abs(size_a - size_b)) / 2,
        ]
        if self.others:
            alike = matern(2 * a[:, 3:], 2 * b[:, 3:])[0]
            kinds += [a[:, 3:] @ b[:, 3:].T, alike, alike * work, alike * processes]
        return np.array(kinds)


@dataclass(frozen=True)
class ScalingLaw:
    inputs: ScalingInputs
    sign: float  # -1 for a rate
    is_throughput: bool  # whether that rate counts elements, so that the law is of N over it
    coefficients: Floats  # (fits, terms, inputs)
    points: Floats  # (runs, inputs)
    dual_weights: Floats  # (kinds, runs, fits): each kernel's variance times K⁻¹ (y - law)
    weights: Floats  # (2, fits): of the best fits, for the prediction; and of draws around them, for its spread
    variances: Floats  # of the kinds of kernel, on average
    whitener: Floats  # the inverse Cholesky factor of the runs' covariance under those
    work_range: Floats  # the least and the most log(N / p) of any run

    @cached_property
    def columns(self) -> list[int]:
        """The parameters that make up the size and the processes."""
        return np.flatnonzero(self.inputs.exponents.any(axis=1) | (self.inputs.growth != 0)).tolist()

    def __call__(self, x: Floats) -> Floats:
        def mean(chunk: Floats) -> Floats:
            inputs = self.inputs(chunk)
            return np.asarray(self.sign * (self.weights[0] @ self._fits(inputs)[0] - self.is_throughput * inputs[:, 1]))

        return in_chunks(mean, x)

    def beyond_work(self, x: Floats) -> Floats:
        """In e-folds, how far the work for each process lies outside that of the runs."""
        work = self.inputs(x)[:, 1:3] @ [1, -1]
        return np.asarray(np.abs(work - np.clip(work, *self.work_range)).round(9))

    def variance(self, x: Floats) -> Floats:
        return in_chunks(self._variance, x, 128)

    def _fits(self, inputs: Floats) -> tuple[Floats, Floats]:
        """(fits, points), and the kernels between the points and the runs."""
        kernels = self.inputs.kernels(inputs, self.points)
        laws = combine(self.coefficients, np.ones(len(self.coefficients)), inputs[:, : self.coefficients.shape[2]])[0]
        return laws + (kernels @ self.dual_weights).sum(axis=0).T, kernels

    def _variance(self, x: Floats) -> Floats:
        fits, kernels = self._fits(inputs := self.inputs(x))
        prior = self.variances @ np.einsum("kii->ki", self.inputs.kernels(inputs, inputs))
        explained = ((np.tensordot(self.variances, kernels, 1) @ self.whitener.T) ** 2).sum(axis=1)
        # From the mean deviation, since a few draws land far out.
        among_fits = np.pi / 2 * (self.weights[1] @ np.abs(fits - self.weights[0] @ fits)) ** 2
        return np.asarray(np.maximum(prior - explained, 0) + among_fits)
