"""A fitted Gaussian process."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perfcast.methods.common.features import Features, stack
from perfcast.methods.common.forms import in_chunks
from perfcast.support.arrays import Floats, lifted, lifted_distances, squared_distances

BAND_ROWS = 32  # of the kernels at once, so that they stay in the cache
WHITENED_AT_ONCE = 120  # fewer rows skip more of the whitener's zeros, but make its products less efficient
# The weighted basis (points, columns), and (Matérn kernels, points, lifted coordinates).
Embedded = tuple[Floats, Floats]


def matern(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The Matérn-3/2 kernel (1 + r) exp(-r) between rows, and exp(-r), which its gradient needs."""
    return _matern_of(squared_distances(a, b))


def _matern_of(squares: Floats) -> tuple[Floats, Floats]:
    """Overwrites the squared distances."""
    kernel = np.sqrt(squares, out=squares)
    decay = np.negative(kernel)
    np.exp(decay, out=decay)
    kernel += 1
    kernel *= decay
    return kernel, decay


@dataclass(frozen=True)
class Kernel:
    """A linear kernel on the features' basis, plus Matérn kernels on their coordinates."""

    features: Features
    variances: Floats  # per column of the basis
    amplitudes: Floats  # per Matérn kernel
    stretches: Floats  # per Matérn kernel and coordinate: √3 over the length scale

    def embed(self, x: Floats) -> Embedded:
        coordinates = self.features.coordinates(x)
        basis = stack(self.features.basis(x, coordinates))
        return basis * np.sqrt(self.variances), lifted(stack(coordinates) * self.stretches[:, None])

    def between(self, a: Embedded, b: Embedded) -> Floats:
        covariance = a[0] @ b[0].T
        for start in range(0, len(covariance), BAND_ROWS):
            band = covariance[start : start + BAND_ROWS]
            kernels = _matern_of(lifted_distances(a[1][:, start : start + BAND_ROWS], b[1]))[0]
            band += (self.amplitudes @ kernels.reshape(len(kernels), -1)).reshape(band.shape)
        return covariance

    def diagonal(self, embedded: Embedded) -> Floats:
        return np.asarray(np.vecdot(embedded[0], embedded[0]) + self.amplitudes.sum())

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return self.between(self.embed(a), self.embed(b))


@dataclass(frozen=True)
class GaussianProcess:
    """mean + k(x, points) · weights, where weights = K⁻¹ (y - mean)."""

    kernel: Kernel
    points: Floats
    weights: Floats
    mean: float
    noise: float  # the variance that the kernel does not explain
    whitener: Floats  # the inverse Cholesky factor of the points' covariance

    def __call__(self, x: Floats) -> Floats:
        return in_chunks(lambda chunk: self._covariance(self.kernel.embed(chunk)) @ self.weights + self.mean, x)

    def moments(self, x: Floats) -> Floats:
        """(2, points): the mean, and the variance of the true value, without noise."""
        return in_chunks(self._moments, x).T

    def variance(self, x: Floats) -> Floats:
        return np.asarray(self.moments(x)[1])

    def _moments(self, x: Floats) -> Floats:
        embedded = self.kernel.embed(x)
        covariance, unexplained = self._covariance(embedded), self.kernel.diagonal(embedded)
        # The whitener is lower triangular, so taking its rows in bands skips nearly half of the work.
        for start in range(0, len(self.points), WHITENED_AT_ONCE):
            end = start + WHITENED_AT_ONCE
            whitened = covariance[:, :end] @ self.whitener[start:end, :end].T
            unexplained -= np.vecdot(whitened, whitened)
        return np.column_stack([covariance @ self.weights + self.mean, np.maximum(unexplained, 0)])

    def _covariance(self, embedded: Embedded) -> Floats:
        return self.kernel.between(embedded, self._embedded)

    def held_out_variance(self) -> Floats:
        """At each training point, with the common noise, had that point been left out: 1 / (K⁻¹)ᵢᵢ less its own."""
        with_noise = (np.linalg.inv(self.whitener) ** 2).sum(axis=1)
        own_noise = with_noise - self.kernel.diagonal(self._embedded) - self.noise
        return np.asarray(np.maximum(1 / (self.whitener**2).sum(axis=0) - own_noise, self.noise))

    @cached_property
    def _embedded(self) -> Embedded:
        return self.kernel.embed(self.points)
