"""Least squares through the normal equations, solved by LU in batches, with NumPy or on a PyTorch device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from perfcast.methods.common.devices import Device
from perfcast.support.arrays import Floats
from perfcast.support.errors import optional_import
from perfcast.support.notes import Caution

# Added to the diagonal, per row, so that a fold that lacks a category's level can be solved.
# Monomials get no more than round-off, because they are there to show the paper's plain method.
RIDGE = {"legendre": 1e-13, "monomial": float(np.finfo(float).eps)}
ILL_CONDITIONED = 1e12  # leaves the coefficients fewer than four of float64's sixteen digits
MAGMA_DEPRECATED = (2, 13)  # the release of PyTorch

Solver = Callable[[Floats, Floats], Floats]  # a stack of matrices and of right-hand sides -> a stack of solutions


def solver_for(device: Device) -> Solver:
    def solve(grams: Floats, moments: Floats) -> Floats:
        return device.run(
            lambda name: solve_with_numpy(grams, moments) if name == "cpu" else solve_with_torch(grams, moments, name)
        )

    return solve


def solve_with_numpy(grams: Floats, moments: Floats) -> Floats:
    try:
        return np.asarray(np.linalg.solve(grams, moments[..., None])[..., 0], dtype=np.float64)
    except np.linalg.LinAlgError:
        return _least_norm(grams, moments)


def solve_with_torch(grams: Floats, moments: Floats, device: str) -> Floats:
    torch = optional_import("torch", "torch", "Solving on a GPU")
    matrices, sides = (torch.tensor(array, dtype=torch.float64, device=device) for array in (grams, moments))
    with _preferring_magma(torch, device):
        factors, pivots, zero_pivots = torch.linalg.lu_factor_ex(matrices)
        if zero_pivots.any():
            return _least_norm(grams, moments)
        return np.asarray(torch.linalg.lu_solve(factors, pivots, sides[..., None])[..., 0].cpu().numpy())


@contextmanager
def _preferring_magma(torch: Any, device: str) -> Iterator[None]:
    """As the paper does. The preference is global in PyTorch, so the caller's own is put back."""
    if device == "cpu" or torch.__version__ >= MAGMA_DEPRECATED or not torch.cuda.has_magma:
        yield
        return
    before = torch.backends.cuda.preferred_linalg_library()
    torch.backends.cuda.preferred_linalg_library("magma")
    try:
        yield
    finally:
        torch.backends.cuda.preferred_linalg_library(before)


def _least_norm(grams: Floats, moments: Floats) -> Floats:
    """For the rare matrix on which LU meets a pivot of exactly zero."""
    return np.asarray((np.linalg.pinv(grams, hermitian=True) @ moments[..., None])[..., 0])


def add_ridge(grams: Floats, basis: str) -> Floats:
    """In place. The first term is the constant, so a Gram matrix's corner counts its rows."""
    diagonal = np.arange(grams.shape[-1])
    grams[..., diagonal, diagonal] += RIDGE[basis] * grams[..., :1, 0]
    return grams


def condition_number(gram: Floats) -> float:
    sizes = np.abs(np.linalg.eigvalsh(gram))
    return float(sizes.max() / sizes.min()) if sizes.min() else np.inf


def monomial_caution(degree: int, condition: float) -> Caution:
    return Caution(
        f"Monomials are ill-conditioned at degree {degree} and above (condition number {condition:.0e}), so errors "
        "there may be round-off, not overfitting. The legendre basis spans the same polynomials more stably."
    )
