"""A slowdown that new runs share: all of them, those of a group or a category's level, or a configuration's repeats."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from perfcast.model.model import FittedModel, normal_score
from perfcast.model.moments import moments_of
from perfcast.model.shifts import CLIPPED_AT, SMALLEST_SHIFT, Shift, noise_by_configuration
from perfcast.runs.repeats import QUIETEST, Repeats
from perfcast.runs.schema import label
from perfcast.runs.table import Runs
from perfcast.support.arrays import Floats, Indices, Mask, row_places
from perfcast.support.text import listing

MODEL_LEVEL, MODEL_DEGREES = 0.9, 5.0  # the interval that gives the model's error, and that error's tails
SHARED_ERROR = 0.5  # the correlation of the model's errors at two configurations within the data
FEWEST_OCCASIONS = 3  # that show how much days or commits differ

Scope = tuple[str, Indices]  # a name, and some configurations
Variance = tuple[float, float]  # with its degrees of freedom


@dataclass(frozen=True)
class Contrasts:
    """For each configuration of the new runs, how much slower it is than its baseline, as a log ratio."""

    sizes: Floats  # NaN where a value is zero or less
    counts: Indices  # of the new runs
    is_paired: Mask  # whether earlier runs of the same configuration are the baseline, and not the model
    sampling: Floats  # the variance of the difference, in variances of one run
    squares: Floats  # of the runs around the means of their sides
    degrees: Indices
    noise: Floats  # of one run
    weights: Floats  # of one run
    own_error: Floats  # of the model. Repeats do not average it away.
    shared_error: Floats  # of the model. Nor do other configurations.
    drift: Floats  # how much earlier days or commits differed as a whole
    drift_degrees: Floats

    @classmethod
    def joined(cls, parts: list["Contrasts"]) -> "Contrasts":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def shift(self, chosen: Indices) -> Shift | None:
        """The paired configurations and the others, each weighed by its precision."""
        chosen = chosen[np.isfinite(self.sizes[chosen])]
        paired = self._paired(chosen[self.is_paired[chosen]])
        parts = [part for part in (paired, self._modelled(chosen[~self.is_paired[chosen]])) if part]
        if not parts:
            return None
        shares = np.array([part.error**-2 for part in parts])
        shares /= shares.sum()
        variances = [((share * part.error) ** 2, part.degrees) for share, part in zip(shares, parts, strict=True)]
        return _with_variances(float(shares @ [part.size for part in parts]), variances)

    def _paired(self, chosen: Indices) -> Shift | None:
        sampling, squares, degrees = self.sampling[chosen], self.squares[chosen], self.degrees[chosen]
        if not (degrees.sum() or len(chosen) > 1):
            return None
        shares = self.weights[chosen] / sampling
        shares /= shares.sum()
        sizes = _without_outliers(self.sizes[chosen], self.noise[chosen] * np.sqrt(sampling))
        size, drift = float(shares @ sizes), (float(shares @ self.drift[chosen]) ** 2, self.drift_degrees[chosen].min())
        if (
            degrees.sum() < len(chosen) - 1
        ):  # few repeats: the scatter of the differences tells more, as in a paired test
            return _with_variances(
                size, [(float(shares**2 @ ((sizes - size) ** 2 / (1 - shares))), len(chosen) - 1), drift]
            )
        repeated, factors = degrees > 0, shares**2 * sampling
        terms = (factors * squares)[repeated] / degrees[repeated] * factors.sum() / factors[repeated].sum()
        return _with_variances(size, [*zip(terms, degrees[repeated], strict=True), drift])

    def _modelled(self, chosen: Indices) -> Shift | None:
        if not len(chosen):
            return None
        own, shared = self.own_error[chosen], self.shared_error[chosen]
        shares = 1 / (own**2 + shared**2)
        shares /= shares.sum()
        size = float(shares @ _without_outliers(self.sizes[chosen], np.hypot(own, shared)))
        variance = shares**2 @ own**2 + (shares @ shared) ** 2 + (shares @ self.drift[chosen]) ** 2
        return _with_variances(size, [(float(variance), MODEL_DEGREES)])


def contrasts(model: FittedModel, runs: Runs) -> tuple[Contrasts, Indices, pd.DataFrame]:
    """Of successful runs. Also the configuration of each run, and the settings of each configuration."""
    band, past = model.forecast(runs, MODEL_LEVEL), model.dataset
    keys = np.column_stack([band.query.x, *(values for _, values in band.query.fixed)])
    first, owner = np.unique(row_places(keys, keys), return_inverse=True)
    count, sign = len(first), model.schema.metric.sign
    # A setting that never varied may differ now, and then no earlier run is like the new one.
    usual = np.flatnonzero(band.beyond[first] == 1)
    places = np.append(usual, -1)[row_places(past.repeats.points, band.query.x[first][usual])][past.repeats.owner]
    old = past.successes[model.target].to_numpy(float)[places >= 0]
    measured, owners = np.r_[old, runs.table[model.target].to_numpy(float)], np.r_[places[places >= 0], owner]
    sides = 2 * owners + (np.arange(len(owners)) >= len(old))
    values = sign * np.log(np.where(measured > 0, measured, 1))
    repeats = Repeats.of(sides[:, None].astype(float), np.exp(values))
    noise, weights = noise_by_configuration(repeats.deviations, owners, count)
    # Of two runs that disagree, the slower is taken as the odd one.
    centres = pd.Series(values).groupby(sides).transform("quantile", 0.5, interpolation="lower").to_numpy()
    reach = CLIPPED_AT * noise[owners] * np.sqrt(1 + 1 / np.bincount(sides)[sides])
    values = np.clip(values, centres - reach, centres + reach)
    counts = np.bincount(sides, minlength=2 * count)
    means = np.bincount(sides, values, 2 * count) / np.maximum(counts, 1)
    earlier, later, is_paired = counts[::2], counts[1::2], counts[::2] > 0
    with np.errstate(all="ignore"):
        sizes = means[1::2] - np.where(is_paired, means[::2], sign * np.log(band.predicted[first]))
        spread = np.log(band.high / band.low)[first] / 2 / normal_score(MODEL_LEVEL)
    sizes[np.r_[owners[measured <= 0], np.flatnonzero(~is_paired & ~np.isfinite(spread))]] = np.nan
    sampling, degrees = 1 / later + is_paired / np.maximum(earlier, 1), np.maximum(earlier - 1, 0) + later - 1
    if not degrees.any() and (known := is_paired & np.isfinite(sizes)).any():
        scatter = np.where(known, sizes - np.median(sizes[known]), np.nan) / np.sqrt(sampling)
        noise = noise_by_configuration(scatter, np.zeros(count, dtype=np.intp), count)[0]
    # The model's interval holds its own error and the noise of one run.
    of_model = np.maximum(spread**2 - noise**2, spread**2 / 4)
    is_beyond = band.beyond[first] > 1
    shared, own = np.where(is_beyond, 1, SHARED_ERROR) * of_model, np.where(is_beyond, 0, (1 - SHARED_ERROR) * of_model)
    squares, (drift, drift_degrees) = np.bincount(owners, (values - means[sides]) ** 2), _drift(model)
    found = Contrasts(
        sizes,
        later,
        is_paired,
        sampling,
        squares.astype(float),
        degrees,
        noise,
        weights,
        np.sqrt(own + noise**2 / later),
        np.sqrt(shared),
        np.full(count, np.sqrt(drift)),
        np.full(count, drift_degrees),
    )
    return found, owner, band.query.settings.iloc[first]


def scopes_within(model: FittedModel, settings: pd.DataFrame, counts: Indices) -> Iterator[Scope]:
    """Each level of a category, and each configuration with repeats."""
    for name in [model.params[column] for column in model.schema.category_columns]:
        for level, chosen in settings.groupby(name).indices.items():
            if 1 < len(chosen) < len(counts):
                yield f"{name}={level}", np.asarray(chosen)
    if len(counts) > 1:
        varied = {name: column.tolist() for name, column in settings.items() if column.nunique() > 1}
        for place in np.flatnonzero(counts > 1):
            yield listing(f"{name}={label(values[place])}" for name, values in varied.items()), np.array([place])


def find_slowdowns(found: Contrasts, families: list[list[Scope]], false_alarms: float) -> list[tuple[Scope, Shift]]:
    """Each family has an equal share of the false alarms. The surest slowdown takes its runs first."""

    def slowdown(chosen: Indices, allowed: float) -> Shift | None:
        shift = found.shift(chosen) if found.counts[chosen].sum() > 1 else None
        return shift if shift and shift.size >= SMALLEST_SHIFT and shift.chance < allowed else None

    tests = [(scope, false_alarms / len(families) / len(family)) for family in families for scope in family]
    passed = [(shift, scope, allowed) for scope, allowed in tests if (shift := slowdown(scope[1], allowed))]
    passed.sort(key=lambda test: (test[0].chance / test[2], -test[0].size / test[0].error))
    if len(passed) > 1 and _is_owed_to(found, passed[0][1][1], passed[1][1][1]):
        passed[:2] = passed[1], passed[0]
    taken, slowdowns = np.zeros(len(found.sizes), dtype=bool), []
    for _, (name, chosen), allowed in passed:
        if shift := slowdown(rest := chosen[~taken[chosen]], allowed):
            others = f"the other runs of {name}" if name else "the other runs"
            slowdowns.append(((name if len(rest) == len(chosen) else others, rest), shift))
            taken[rest] = True
    return slowdowns


def _is_owed_to(found: Contrasts, whole: Indices, part: Indices) -> bool:
    """Whether most of a slowdown goes when a part of its configurations is left out."""
    shift, rest = found.shift(whole), found.shift(np.setdiff1d(whole, part))
    return bool(shift and rest and rest.size < shift.size / 2)


def _without_outliers(sizes: Floats, errors: Floats) -> Floats:
    """One slow configuration is not a slowdown of them all."""
    if len(sizes) < 3:
        return sizes
    centre = np.median(sizes)
    reach = CLIPPED_AT * np.maximum(errors, np.median(np.abs(sizes - centre)))
    return np.asarray(np.clip(sizes, centre - reach, centre + reach))


def _with_variances(size: float, parts: list[Variance]) -> Shift:
    """Their sum, with Welch and Satterthwaite's degrees of freedom."""
    variances, degrees = np.array(parts).T
    total = variances.sum()
    joint = total**2 / np.sum(variances**2 / degrees) if total > 1e-30 else degrees.max()
    return Shift(size, max(float(np.sqrt(total)), QUIETEST / 10), float(joint))


def _drift(model: FittedModel) -> Variance:
    """What the runs of one day or commit have in common, by analysis of variance. More runs do not shrink it."""
    dataset, none = model.dataset, (0.0, 1.0)
    if (moments := moments_of(dataset)) is None:
        return none
    repeats, occasions = dataset.repeats, moments.occasions[dataset.runs[model.target].notna().to_numpy()]
    known = (occasions >= 0) & np.isfinite(repeats.scatter)
    occasion = np.unique(occasions[known], return_inverse=True)[1]
    counts = np.bincount(occasion)
    if not FEWEST_OCCASIONS <= len(counts) < known.sum():
        return none
    reach = CLIPPED_AT * noise_by_configuration(repeats.deviations, repeats.owner, len(repeats.values))[0]
    scatter = np.clip(repeats.scatter, -reach[repeats.owner], reach[repeats.owner])[known]
    means = np.bincount(occasion, scatter) / counts
    within = np.sum((scatter - means[occasion]) ** 2) / (len(scatter) - len(counts))
    between = counts @ (means - scatter.mean()) ** 2 / (len(counts) - 1)
    return max(between - within, 0) / counts.mean() * (1 + 1 / len(counts)), len(counts) - 1.0
