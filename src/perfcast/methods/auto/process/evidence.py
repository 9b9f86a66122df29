"""Choosing a Gaussian process's hyperparameters by their posterior density."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from perfcast.methods.auto.process.form import Kernel, matern
from perfcast.methods.common.features import Block, BlockKind, Features, stack
from perfcast.support.arrays import Floats, Indices

# Centres of the log-normal priors. Variances are shares of the target's variance.
LOG_VARIANCES: dict[BlockKind, float] = {
    "constant": 0.0,
    "trend": 1.0,
    "twist": -2.0,
    "level": -2.0,
    "level slope": -3.0,
    "power of two": -3.0,
    "cliff": -2.0,
    "broad curve": -3.5,
    "fine curve": -6.0,
}
MATERN_PRIORS = [(-1.0, 0.0), (-5.0, -1.5)]  # log variance and log length: one for the shape, one for the detail
LONGER_FOR_FLAGS = 0.7  # a flag mostly shifts the target and leaves its shape
TYPICAL_NOISE = 0.03
VARIANCE_WIDTH, LENGTH_WIDTH = 2.0, 1.2  # of the priors: weak, but enough to keep five points sane
SMALLEST_SPREAD = 1e-3  # a constant target still needs a scale
JITTER = 1e-8
BOUNDS = (-16.0, 8.0)


@dataclass(frozen=True)
class Optimum:
    theta: Floats
    cost: float  # the negative log posterior density


class Evidence:
    """The cost of hyperparameters for given data. They are logarithms: noise, basis variances, then each Matérn's."""

    def __init__(self, features: Features, x: Floats, y: Floats, spread: float) -> None:
        coordinates = features.coordinates(x)
        basis = features.basis(x, coordinates)
        self._features, self._spread = features, max(spread, SMALLEST_SPREAD)
        self._y = (y - y.mean()) / self._spread
        self._basis, self._basis_block = stack(basis), _block_of_column(basis)
        self._coordinates, self._coordinate_block = stack(coordinates), _block_of_column(coordinates)
        self._first_matern = 1 + len(basis)
        lengths = np.log(len(coordinates)) / 2 + np.array(
            [LONGER_FOR_FLAGS * (block.kind in ("power of two", "cliff", "exact value")) for block in coordinates]
        )
        self.prior = np.concatenate(
            [[2 * np.log(TYPICAL_NOISE / self._spread)], [LOG_VARIANCES[block.kind] for block in basis]]
            + [np.r_[variance, lengths + length] for variance, length in MATERN_PRIORS]
        )
        self._width = np.full(len(self.prior), VARIANCE_WIDTH)
        self._materns(self._width)[:, 1:] = LENGTH_WIDTH

    def optimise(self, known_variance: Floats, start: Floats | None = None, steps: int = 60) -> Optimum:
        """`known_variance` is each point's noise beyond the common part."""
        result = minimize(
            self.cost,
            np.clip(self.prior if start is None else start, *BOUNDS),
            args=(known_variance,),
            jac=True,
            method="L-BFGS-B",
            bounds=[BOUNDS] * len(self.prior),
            options={"maxiter": steps, "ftol": 1e-5, "gtol": 0.05, "maxcor": 25},
        )
        return Optimum(np.asarray(result.x), float(result.fun))

    def kernel(self, theta: Floats) -> tuple[Kernel, float]:
        """The kernel and the noise variance, in the target's units."""
        noise, variances, amplitudes, stretches = self._unpack(theta)
        unit = self._spread**2
        stretches = np.ascontiguousarray(stretches)  # as it is loaded from a file, so that round-off is the same
        return Kernel(self._features, variances * unit, amplitudes * unit, stretches), (noise + JITTER) * unit

    def theta(self, kernel: Kernel, noise: float) -> Floats:
        """The inverse of `kernel`."""
        unit = self._spread**2
        variances = kernel.variances[np.unique(self._basis_block, return_index=True)[1]]
        lengths = np.sqrt(3) / kernel.stretches[:, np.unique(self._coordinate_block, return_index=True)[1]]
        materns = np.column_stack([kernel.amplitudes / unit, lengths])
        return np.asarray(np.log(np.r_[noise / unit, variances / unit, materns.ravel()]))

    def cost(self, theta: Floats, known_variance: Floats) -> tuple[float, Floats]:
        noise, variances, amplitudes, stretches = self._unpack(theta)
        basis = self._basis * np.sqrt(variances)
        covariance = basis @ basis.T
        materns = []
        for amplitude, stretch in zip(amplitudes, stretches, strict=True):
            stretched = self._coordinates * stretch
            kernel, decay = matern(stretched, stretched)
            kernel *= amplitude
            covariance += kernel
            materns.append((stretched, kernel, decay))
        covariance[np.diag_indices_from(covariance)] += noise + JITTER + known_variance / self._spread**2
        factor, failed = lapack.dpotrf(covariance.T, lower=1, overwrite_a=1)
        if failed:
            return 1e10, np.zeros_like(theta)
        log_determinant = 2 * np.log(np.diag(factor)).sum()
        half = lapack.dpotri(factor, lower=1, overwrite_c=1)[0]
        inverse = half + half.T
        inverse[np.diag_indices_from(inverse)] /= 2
        weights = inverse @ self._y

        # Each derivative is half the sum of (K⁻¹ - ααᵀ) * dK, so no dK is ever formed in full.
        weighting = inverse
        weighting -= np.outer(weights, weights)
        gradient = [
            np.array([noise * np.trace(weighting)]),
            np.bincount(self._basis_block, np.einsum("ij,ij->j", weighting @ basis, basis)),
        ]
        for amplitude, (stretched, kernel, decay) in zip(amplitudes, materns, strict=True):
            decay *= weighting
            pull = decay.sum(axis=1) @ stretched**2 - np.einsum("ij,ij->j", decay @ stretched, stretched)
            gradient += [
                np.array([np.vdot(weighting, kernel)]),
                np.bincount(self._coordinate_block, 2 * amplitude * pull),
            ]
        prior_scores = (theta - self.prior) / self._width
        cost = (self._y @ weights + log_determinant + prior_scores @ prior_scores) / 2
        return float(cost), np.concatenate(gradient) / 2 + prior_scores / self._width

    def _materns(self, theta: Floats) -> Floats:
        return theta[self._first_matern :].reshape(len(MATERN_PRIORS), -1)

    def _unpack(self, theta: Floats) -> tuple[float, Floats, Floats, Floats]:
        values = np.exp(theta)
        materns = self._materns(values)
        variances = values[1 : self._first_matern][self._basis_block]
        return float(values[0]), variances, materns[:, 0], np.sqrt(3) / materns[:, 1:][:, self._coordinate_block]


def _block_of_column(blocks: list[Block]) -> Indices:
    return np.repeat(np.arange(len(blocks)), [block.columns.shape[1] for block in blocks])
