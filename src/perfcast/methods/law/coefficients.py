"""The coefficients of a law whose terms are given, and how well they fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from perfcast.methods.law.form import TINY
from perfcast.support.arrays import Floats, Indices

NOISE_FLOOR = 1e-3  # no timing is better than this, so no term is added to explain less
USUAL_NOISE = 0.01  # counted as one more error, since a few points can lie close to a wrong law by luck
TAIL = 3.0  # degrees of freedom of Student's t: up to a quarter of the points may be outliers
RIDGE = 1e-10  # keeps collinear terms solvable
MOST_EVIDENCE = 50  # points; with more, every small wrinkle would earn a term
COEFFICIENT_COST = 2.0  # as in Akaike's criterion
OCCAM = 0.3  # of a point is spent on each coefficient: 1 is the Bayesian price, which drops weak but real terms
MOST_STEPS = 12
SETTLED = 0.1  # a step that moves no point by this share of the noise is the last
FULL_LEVERAGE = 0.9999  # such a point sets a coefficient by itself, so nothing can check it


def criterion(variance: Any, points: int, coefficients: int) -> Any:
    """Minus twice the log evidence, roughly: lower is better. `variance` is the mean squared relative error."""
    spare = max(points - coefficients, 1)
    misfit = (points - OCCAM * coefficients) * np.log((variance * points + USUAL_NOISE**2) / spare + NOISE_FLOOR**2)
    return min(1, MOST_EVIDENCE / points) * (misfit + COEFFICIENT_COST * coefficients)


def nonnegative(gram: Floats, moments: Floats) -> tuple[Floats, Floats]:
    """Many least-squares problems at once, dropping terms that come out negative. Also each inverse Gram matrix."""
    identity, kept = np.eye(gram.shape[-1]), np.ones(moments.shape, dtype=bool)
    inverse = np.linalg.inv(gram + RIDGE * identity)
    while True:
        solution = (inverse @ moments[..., None])[..., 0]
        if not (solution < 0).any():
            return solution, np.asarray(inverse)
        kept &= solution >= np.minimum(solution.min(axis=-1, keepdims=True) * (1 - RIDGE), 0)
        pairs = kept[..., None] & kept[..., None, :]
        inverse = np.linalg.inv(np.where(pairs, gram + RIDGE * identity, identity)) * pairs


@dataclass(frozen=True)
class LawTarget:
    """What a law is fitted to. Errors are relative to the value plus `soft`, which is zero unless a value is."""

    values: Floats
    soft: float

    def errors(self, fitted: Floats) -> Floats:
        return np.asarray(np.log(self.values + self.soft) - np.log(fitted + (self.soft + TINY)))

    def linearised(self, fitted: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """A factor for each row, and the right-hand side, of one damped Gauss-Newton step on the log errors."""
        near = np.maximum(fitted, self.values / 10)
        rows = np.sqrt(weights) / (near + self.soft)
        return rows, rows * near + np.sqrt(weights) * np.maximum(self.errors(near), -0.7)


@dataclass(frozen=True)
class CoefficientFit:
    coefficients: Floats  # by group and term
    effects: list[Floats]  # by category and level: the logarithm of its multiplier
    multipliers: Floats  # by point, as are the next three
    fitted: Floats
    weights: Floats
    leverage: Floats
    variance: float  # the normal variance that is as likely as the heavy-tailed errors

    @classmethod
    def of(
        cls, terms: Floats, target: LawTarget, groups: Indices, codes: list[Indices], effects: list[Floats]
    ) -> "CoefficientFit":
        """Each group has its own coefficients. Each other category has a multiplier, starting from `effects`."""
        member = (groups == np.arange(groups.max() + 1)[:, None]).astype(float)
        effects = [effect.copy() for effect in effects]
        multipliers = np.exp(
            sum((effect[code] for effect, code in zip(effects, codes, strict=True)), np.zeros(len(terms)))
        )
        fitted, weights = target.values, np.ones(len(terms))
        errors, shape = np.zeros(len(terms)), (-1, terms.shape[1], terms.shape[1])
        for _ in range(MOST_STEPS):
            rows, goal = target.linearised(fitted, weights)
            design = terms / terms.max(axis=0) * (rows * multipliers)[:, None]
            norms = np.sqrt(member @ design**2) + TINY
            design /= norms[groups]
            gram = (member @ (design[:, :, None] * design[:, None]).reshape(len(design), -1)).reshape(shape)
            solution, inverse = nonnegative(gram, member @ (design * goal[:, None]))
            fitted = np.maximum((design * solution[groups]).sum(axis=1) / rows, 0)
            coefficients = solution / norms / terms.max(axis=0)
            for effect, code in zip(effects, codes, strict=True):
                step = np.bincount(code, weights * target.errors(fitted).clip(-2, 2)) / np.bincount(code, weights)
                effect += step
                fitted, multipliers = fitted * np.exp(step)[code], multipliers * np.exp(step)[code]
            before, errors = errors, target.errors(fitted)
            scale = float(weights @ errors**2 / weights.sum()) + NOISE_FLOOR**2 / 10
            weights = (TAIL + 1) / (TAIL + errors**2 / scale)
            if np.abs(errors - before).max() ** 2 < SETTLED**2 * scale:
                break
        leverage = np.einsum("ni,nij,nj->n", design, inverse[groups], design)
        for code in codes:
            leverage += (1 - leverage) / np.bincount(code)[code]
        variance = scale * np.exp((TAIL + 1) * np.log1p(errors**2 / (TAIL * scale)).mean() - 1)
        return cls(coefficients, effects, multipliers, fitted, weights, leverage, float(variance))

    def held_out(self, target: LawTarget) -> Floats:
        """Each point as the coefficients would predict it without that point, to first order."""
        spare = np.where(self.leverage < FULL_LEVERAGE, 1 - self.leverage, np.nan)
        errors = np.clip(target.errors(self.fitted) / spare, -50, 50)
        return np.asarray(np.maximum((target.values + target.soft) * np.exp(-errors) - target.soft, 0))
