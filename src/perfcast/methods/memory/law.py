"""A short law with the parts that the forecast has, so that the two tell one story."""

import math

import numpy as np

from perfcast.methods.auto.trend.form import sum_of_terms
from perfcast.methods.law.form import Law
from perfcast.methods.law.search import find_law
from perfcast.methods.memory.form import MemoryForecast
from perfcast.runs.repeats import Repeats
from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, Role
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats

REACH = 4.0  # the law also follows the forecast this many times beyond the largest runs
MOST_PROBES = 40
SMALLEST_SHARE, MOST_TERMS = 0.03, 4
DENOMINATORS, NEAR = (1, 2, 3, 4, 6), 0.09  # a power becomes the simplest fraction that is this near


def law_of_memory(form: MemoryForecast, repeats: Repeats, schema: Schema) -> tuple[Law, Floats]:
    """The law, and each configuration as predicted by coefficients fitted without it."""
    space, probes = form.space, _probes(form, repeats.points, schema)
    x, y = np.vstack([repeats.points, probes]), np.r_[repeats.values, form(probes) if len(probes) else []]
    some = np.vstack([_some(repeats.points), probes])
    parts, inputs = form.candidates.coefficients[:, :-1], space.inputs(space.completed(some))
    totals, shares = sum_of_terms(parts, np.ones(len(parts)), inputs)
    nearest = np.abs(totals - np.log(form.smoothed()(some))).mean(axis=1).argmin()
    largest = shares[nearest].max(axis=1)
    kept = np.sort(np.argsort(-largest)[: min(MOST_TERMS, np.sum(largest > SMALLEST_SHARE))])

    # A level of refinement acts by no power, so it gets a factor for each value.
    categories, exponents = [*schema.category_columns, *space.levels], np.zeros((len(kept), x.shape[1]))
    for place, column in enumerate(space.owners):
        if 0 <= column < x.shape[1] and column not in categories and space.axes[column].kind != "linear":
            exponents[:, column] = [_simplest(power) for power in parts[nearest, kept, place]]
    law, held_out = find_law(x, y, categories, terms=exponents)
    if not (matters := (law.parts(some) / law(some)[:, None]).max(axis=0) > SMALLEST_SHARE).all():
        law, held_out = find_law(x, y, categories, terms=law.exponents[matters])
    return law, held_out[: len(repeats.values)]


def _probes(form: MemoryForecast, points: Floats, schema: Schema) -> Floats:
    found, growing = [points[:0]], schema.having(*SIZE_ROLES, *PROCESS_ROLES, Role.STEPS)
    for column, name in enumerate(schema.names):
        if name in growing and column in form.space.used and column not in form.space.levels:
            edge = _some(points[points[:, column] == points[:, column].max()])
            found.append(edge * np.where(np.arange(points.shape[1]) == column, REACH, 1))
    return np.vstack(found)


def _some(points: Floats) -> Floats:
    return points[:: math.ceil(len(points) / MOST_PROBES)]


def _simplest(power: float) -> float:
    fractions = (round(power * denominator) / denominator for denominator in DENOMINATORS)
    return float(next(fraction for fraction in fractions if abs(fraction - power) < NEAR))
