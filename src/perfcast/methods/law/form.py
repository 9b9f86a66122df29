"""A law: Σ coefficient · Π x^exponent · log2(x)^power, times a multiplier for each category."""

from dataclasses import dataclass

import numpy as np

from perfcast.support.arrays import Floats

TINY = 1e-150  # stands in for zero under a division or a logarithm, so that a law is finite everywhere


@dataclass(frozen=True)
class Variables:
    """How each parameter enters a term. A positive one of at least 1 enters as it is."""

    origins: Floats  # subtracted from a parameter that has negative values
    steps: Floats  # added, under a division or a logarithm, to one that reaches zero
    units: Floats  # divide it under a logarithm, which would otherwise be negative

    @classmethod
    def of(cls, x: Floats) -> "Variables":
        low = x.min(axis=0)
        origins = np.minimum(low, 0)
        smallest = np.where(x > origins, x - origins, np.inf).min(axis=0)
        steps = np.where(low > 0, 0, np.where(np.isfinite(smallest), smallest, 1))
        return cls(origins, steps, np.where(low > 0, np.minimum(low, 1), steps))

    def logarithms(self, x: Floats) -> Floats:
        """The natural logarithms of what a term multiplies by, divides by, and has as its log2 factor."""
        above = np.maximum(x - self.origins, TINY)
        lifted = np.log(above + self.steps)
        return np.array([np.log(above), lifted, np.log(np.maximum((lifted - np.log(self.units)) / np.log(2), TINY))])

    def terms(self, x: Floats, exponents: Floats, logs: Floats) -> Floats:
        """By point and term, the product of the parameters' powers and their logarithms' powers."""
        times, over, log = self.logarithms(x)
        total = times @ np.maximum(exponents, 0).T + over @ np.minimum(exponents, 0).T + log @ logs.T
        return np.asarray(np.exp(np.clip(total, np.log(TINY), -np.log(TINY))))


@dataclass(frozen=True)
class Multipliers:
    """What the levels of a category do to a law. A level that was never measured leaves it as it is."""

    column: int
    levels: Floats  # sorted
    values: Floats  # by level: one for the whole law, or one for each term

    def __call__(self, x: Floats) -> Floats:
        places = np.minimum(np.searchsorted(self.levels, x[:, self.column]), len(self.levels) - 1)
        return np.where((self.levels[places] == x[:, self.column])[:, None], self.values[places], 1.0)


@dataclass(frozen=True)
class Law:
    """A sum of terms that are never negative, or for a rate its reciprocal."""

    variables: Variables
    exponents: Floats  # by term and parameter
    logs: Floats  # by term and parameter: the power of its log2
    coefficients: Floats
    multipliers: list[Multipliers]
    reciprocal: bool = False
    offset: float = 0.0  # the lowest measured value, if that is negative

    def parts(self, x: Floats) -> Floats:
        """By point and term, what the term adds to the sum."""
        parts = self.variables.terms(x, self.exponents, self.logs) * self.coefficients
        for multipliers in self.multipliers:
            parts *= multipliers(x)
        return parts

    def __call__(self, x: Floats) -> Floats:
        total = self.parts(x).sum(axis=1)
        return np.asarray(1 / np.maximum(total, TINY) if self.reciprocal else total + self.offset)
