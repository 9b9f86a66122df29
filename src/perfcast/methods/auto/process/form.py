"""A fitted Gaussian process."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perfcast.methods.common.features import Features, stack
from perfcast.methods.common.forms import in_chunks
from perfcast.support.arrays import Floats, squared_distances


def matern(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The Matérn-3/2 kernel (1 + r) exp(-r) between rows, and exp(-r), which its gradient needs."""
    kernel = squared_distances(a, b)
    np.sqrt(kernel, out=kernel)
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

    def embed(self, x: Floats) -> tuple[Floats, Floats]:
        return stack(self.features.basis(x)) * np.sqrt(self.variances), stack(self.features.coordinates(x))

    def between(self, a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> Floats:
        covariance = a[0] @ b[0].T
        for amplitude, stretch in zip(self.amplitudes, self.stretches, strict=True):
            covariance += amplitude * matern(a[1] * stretch, b[1] * stretch)[0]
        return covariance

    def diagonal(self, embedded: tuple[Floats, Floats]) -> Floats:
        return np.asarray((embedded[0] ** 2).sum(axis=1) + self.amplitudes.sum())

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
        def mean(chunk: Floats) -> Floats:
            return self.kernel.between(self.kernel.embed(chunk), self._embedded) @ self.weights + self.mean

        return in_chunks(mean, x)

    def variance(self, x: Floats) -> Floats:
        """Of the true value at each point, without noise."""

        def variance(chunk: Floats) -> Floats:
            embedded = self.kernel.embed(chunk)
            explained = self.kernel.between(embedded, self._embedded) @ self.whitener.T
            return np.asarray(np.maximum(self.kernel.diagonal(embedded) - (explained**2).sum(axis=1), 0))

        return in_chunks(variance, x)

    def held_out_variance(self) -> Floats:
        """At each training point, with the common noise, had that point been left out: 1 / (K⁻¹)ᵢᵢ less its own."""
        with_noise = (np.linalg.inv(self.whitener) ** 2).sum(axis=1)
        own_noise = with_noise - self.kernel.diagonal(self._embedded) - self.noise
        return np.asarray(np.maximum(1 / (self.whitener**2).sum(axis=0) - own_noise, self.noise))

    @cached_property
    def _embedded(self) -> tuple[Floats, Floats]:
        return self.kernel.embed(self.points)
