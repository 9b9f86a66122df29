"""Least squares for coefficients of unknown size, anywhere in an expression.

It minimises Σᵢ √(eᵢ² + OUTLIER_ERROR²), where eᵢ = asinh(formula(xᵢ) / knee) - asinh(yᵢ / knee) is about the log error.
"""

import numpy as np
from scipy.optimize import least_squares

from perfcast.methods.formula.form import UserFormula
from perfcast.methods.law.search import FITTED_POINTS
from perfcast.support.arrays import Floats

# What a coefficient is tried at before it is refined: the usual exponents, and every size from 1e-15 to 1e15.
TRIALS = np.concatenate([[1, 0.5, 2, -1, -0.5, -2, 1.5, 3, 0.9], np.logspace(-15, 15, 61), -np.logspace(-9, -1, 9)])
STARTS = (
    1.0,
    1e-15,
    1e3,
)  # from a small start each argument of a max() can be the active one; from a large, of a min()
SWEEPS = 2
WORST_ERROR = 1e3  # stands in for a value that is not finite
OUTLIER_ERROR = 0.05  # larger relative errors count in proportion, not squared
NEAR_ZERO = 1e-3  # of the smallest value: below this the logarithm gives way to a line, to allow negative values
FLAT = 1e-6  # a direction that changes the fit this little is not determined


class FormulaSolver:
    """Coefficients that enter linearly are solved for directly, so only the others are searched."""

    def __init__(self, form: UserFormula, unknowns: list[str], x: Floats, y: Floats) -> None:
        rows = np.random.default_rng(0).permutation(len(y))[:FITTED_POINTS]
        self.form, self.settings, self.unknowns, self.y = form, form.settings(x[rows]), unknowns, y[rows]
        self.knee = NEAR_ZERO * y.min() if y.min() > 0 else float(np.abs(y).max()) or 1.0
        self.weights = 1 / np.hypot(self.y, self.knee)
        self.linear: list[int] = []
        for place in range(len(unknowns)):
            if self._is_linear([*self.linear, place]):
                self.linear.append(place)
        self.searched = [place for place in range(len(unknowns)) if place not in self.linear]

    def solve(self) -> Floats:
        if not self.unknowns:
            return np.empty(0)
        with np.errstate(all="ignore"):
            starts = STARTS if self.searched else STARTS[:1]
            return min((self._refined(self._scanned(start)) for start in starts), key=self._loss)

    def undetermined(self, values: Floats) -> list[str]:
        """The coefficients that can change, alone or together, without changing the fit."""
        if not self.unknowns:
            return []
        with np.errstate(all="ignore"):
            steps = np.diag(1e-5 * self._sizes(values))
            slopes = np.column_stack([self._errors(values + step) - self._errors(values - step) for step in steps])
        slopes /= np.linalg.norm(slopes, axis=0) + 1e-300
        strengths, directions = np.linalg.eigh(slopes.T @ slopes)
        freedom = (directions[:, strengths < FLAT**2] ** 2).sum(axis=1)
        return [name for name, free in zip(self.unknowns, freedom, strict=True) if free > 1e-3]

    def _at(self, values: Floats) -> Floats:
        return self.form.value(self.settings | dict(zip(self.unknowns, values, strict=True)), len(self.y))

    def _errors(self, values: Floats) -> Floats:
        errors = np.arcsinh(self._at(values) / self.knee) - np.arcsinh(self.y / self.knee)
        return np.where(np.isfinite(errors), errors, WORST_ERROR)

    def _loss(self, values: Floats) -> float:
        return float(np.hypot(self._errors(values), OUTLIER_ERROR).sum())

    def _is_linear(self, places: list[int]) -> bool:
        """Whether the formula is a straight line along random directions in these coefficients, at any size."""
        rng = np.random.default_rng(0)
        values, direction = rng.uniform(0.5, 1, (2, len(self.unknowns)))
        moved = np.isin(np.arange(len(values)), places)
        with np.errstate(all="ignore"):
            for size in (1e-9, 1.0, 1e18):
                low, middle, high = (self._at(np.where(moved, size * k * direction, values)) for k in (-1, 0.5, 2))
                if not (np.abs(low + high - 2 * middle) <= 1e-9 * (np.abs(low) + np.abs(high))).all():
                    return False
                if np.isinf([low, high]).any():
                    return False
        return bool((low != high).any())

    def _design(self, values: Floats) -> tuple[Floats, Floats]:
        """The relative change for a unit of each linear coefficient, and what they must add up to."""
        zeroed = values.copy()
        zeroed[self.linear] = 0
        rest = self._at(zeroed)
        columns = [self._at(zeroed + unit) - rest for unit in np.eye(len(values))[self.linear]]
        design = np.reshape(columns, (len(columns), len(rest))).T
        return design * self.weights[:, None], (self.y - rest) * self.weights

    def _completed(self, values: Floats) -> Floats:
        """With the best linear coefficients for the others."""
        values = values.copy()
        if self.linear:
            design, goal = self._design(values)
            norms = np.linalg.norm(design, axis=0) + 1e-300
            if np.isfinite(norms).all() and np.isfinite(goal).all():
                values[self.linear] = np.linalg.lstsq(design / norms, goal, rcond=1e-10)[0] / norms
        return values

    def _scanned(self, start: float) -> Floats:
        values = self._completed(np.full(len(self.unknowns), start))
        for place in self.searched * min(SWEEPS, len(self.searched)):
            trials = (np.where(np.arange(len(values)) == place, trial, values) for trial in TRIALS)
            values = min([values, *map(self._completed, trials)], key=self._loss)
        return values

    def _sizes(self, values: Floats) -> Floats:
        """A unit for each coefficient: itself, or for a linear one what it takes to matter."""
        sizes = np.where(values != 0, np.abs(values), 1.0)
        reach = 1 / np.abs(self._design(values)[0]).max(axis=0)
        sizes[self.linear] = np.where(np.isfinite(reach) & (reach > 0), reach, sizes[self.linear])
        return sizes

    def _refined(self, values: Floats) -> Floats:
        if self.searched and self.linear:
            start, units = values, np.diag(self._sizes(values))[self.searched]

            def moved(steps: Floats) -> Floats:
                return self._completed(start + steps @ units)

            def errors_after(steps: Floats) -> Floats:
                return self._errors(moved(steps))

            values = moved(least_squares(errors_after, np.zeros(len(units))).x)
        sizes = self._sizes(values)

        def errors(scaled: Floats) -> Floats:
            return self._errors(scaled * sizes)

        found = least_squares(errors, values / sizes, loss="soft_l1", f_scale=OUTLIER_ERROR)
        return np.asarray(found.x * sizes)
