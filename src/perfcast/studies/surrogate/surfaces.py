"""The measured, fitted, underfitted and overfitted surfaces, over one or two parameters."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcast.methods.common.encoding import OneHot
from perfcast.methods.polynomial.form import Terms
from perfcast.methods.polynomial.normal_equations import solve_with_numpy
from perfcast.runs.dataset import Dataset
from perfcast.runs.schema import Parameter, Schema, label
from perfcast.runs.selection import Names, match_name
from perfcast.support.arrays import Floats, Indices
from perfcast.support.errors import PerfcastError, unknown

GRID_STEPS = 60  # finer than most sweeps, since overfitting shows between the measured points
SCARCE_SAMPLES_PER_TERM = 2  # with so few, a polynomial oscillates between the samples


@dataclass(frozen=True)
class PredictedSurface:
    degree: int
    samples: int
    grid: pd.DataFrame  # indexed by the first axis, with a column per value of the second, or a single column


@dataclass(frozen=True)
class Surfaces:
    axes: list[Parameter]
    held: dict[str, str]  # the other parameters, at the setting with the most measurements
    measured: pd.DataFrame  # a row per configuration in that slice: the axes and the target
    predicted: dict[str, PredictedSurface]  # "fitted", "underfitted" and "overfitted", where each exists


def choose_axes(schema: Schema, names: Names | None) -> list[int]:
    """By default, the two numeric parameters with the most values."""
    if names is None:
        rank = [(parameter.is_category, -parameter.count) for parameter in schema.parameters]
        return sorted(range(len(rank)), key=rank.__getitem__)[:2]
    places = []
    for name in names.split(",") if isinstance(names, str) else names:
        if (found := match_name(name.strip(), schema.names)) is None:
            raise unknown("parameter", name, schema.names)
        places.append(schema.names.index(found))
    if len(places) not in (1, 2) or len(set(places)) < len(places):
        raise PerfcastError(f"A surface has one or two different axes, not {names!r}.")
    return places


def make_surfaces(dataset: Dataset, terms: Terms, degree: int, samples: int, seed: int, places: list[int]) -> Surfaces:
    schema, points, values = dataset.schema, dataset.repeats.points, dataset.repeats.values
    axes = [schema.parameters[place] for place in places]
    in_slice = _fullest_slice(points, places)
    setting = schema.decode(points[in_slice])
    held = {name: label(setting[name].iloc[0]) for place, name in enumerate(schema.names) if place not in places}
    measured = setting.iloc[:, places].copy()
    measured[schema.target] = values[in_slice]

    ticks = [_ticks(axis, points[in_slice, place]) for axis, place in zip(axes, places, strict=True)]
    mesh = np.tile(points[in_slice[0]], (int(np.prod([len(along) for along in ticks])), 1))
    mesh[:, places] = np.column_stack([along.ravel() for along in np.meshgrid(*ticks, indexing="ij")])
    labels = [pd.Index(axis.decode(along), name=axis.name) for axis, along in zip(axes, ticks, strict=True)]

    from perfcast.methods.polynomial.regressor import fit_polynomial

    expand = OneHot.of(points, schema.category_columns)
    shuffled = np.random.default_rng(seed).permutation(len(values))
    predicted = {}
    for name, (own_degree, count) in _variants(terms, degree, samples).items():
        rows = shuffled[:count]
        polynomial = fit_polynomial(terms.up_to(own_degree), expand(points[rows]), values[rows], solve_with_numpy)
        heights = polynomial(expand(mesh)).reshape(len(ticks[0]), -1)
        grid = pd.DataFrame(heights, labels[0], labels[1] if len(axes) > 1 else [schema.target])
        predicted[name] = PredictedSurface(own_degree, count, grid)
    return Surfaces(axes, held, measured, predicted)


def _variants(terms: Terms, degree: int, samples: int) -> dict[str, tuple[int, int]]:
    """Degree and sample count of each surface. Where no degree was too high, too few samples overfit instead."""
    variants = {"fitted": (degree, samples)}
    scarce = SCARCE_SAMPLES_PER_TERM * len(terms.exponents)
    if degree > 1:
        variants["underfitted"] = (degree // 2, samples)
    if terms.degree > degree:
        variants["overfitted"] = (terms.degree, max(samples, len(terms.exponents)))
    elif scarce < samples:
        variants["overfitted"] = (degree, scarce)
    return variants


def _fullest_slice(points: Floats, places: list[int]) -> Indices:
    others = np.delete(points, places, axis=1)
    if not others.size:
        return np.arange(len(points))
    _, owner, counts = np.unique(others, axis=0, return_inverse=True, return_counts=True)
    return np.flatnonzero(owner.ravel() == counts.argmax())


def _ticks(axis: Parameter, measured: Floats) -> Floats:
    """Within what the slice measured. A category or a two-valued parameter keeps its measured values."""
    levels = np.unique(measured)
    if axis.is_category or axis.count == 2:
        return levels
    low, high = (levels[0], levels[-1]) if len(levels) > 1 else (axis.low, axis.high)
    return np.linspace(low, high, GRID_STEPS)
