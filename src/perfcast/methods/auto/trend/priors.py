"""What is believed of each candidate before it is fitted.

Each shape is tried twice. As an exact law it hardly drifts, and its powers may be anything. As a rough one it drifts
as measured curves do, and its powers stay near those of the field.
"""

from dataclasses import dataclass, fields
from itertools import product
from typing import NamedTuple

import numpy as np

from perfcast.methods.auto.trend.shapes import FLOORS, MOST_TERMS, ONLY_EXACT, WITH_PROCESSES, WITHOUT_PROCESSES, Shape
from perfcast.methods.auto.trend.space import FIRST_NUMBER, PROCESSES, SHARE, TrendSpace
from perfcast.methods.auto.trend.survey import Survey
from perfcast.runs.roles import Role
from perfcast.support.arrays import Floats, Indices, Mask


class Belief(NamedTuple):
    """A normal prior's deviation. It is unsure itself, so that clear runs can overrule it."""

    deviation: float
    doubt: float  # the deviation of its log variance


class Regime(NamedTuple):
    log_odds: float
    noise: Belief
    outliers: Belief  # a factor on what the surface allows them: a law may explain what it could not
    drift: Belief  # of the slope
    power_doubt: float  # of the work's powers
    category_share: Belief  # how a category shifts the log share of a term


ROUGH = Regime(0.0, Belief(0.03, 2.0), Belief(1.0, 1.0), Belief(0.15, 0.6), 0.8, Belief(0.8, 1.5))
EXACT = Regime(-3.0, Belief(0.015, 1.0), Belief(0.03, 2.5), Belief(0.005, 1.2), 2.5, Belief(6.0, 1.5))
OWN_DRIFT = 0.8  # of one line, beside the drift that all share

SIZE_POWER, OTHER_POWER = 0.12, 0.7  # the deviations of a power in the work; a size's is relative
LOG_SHARE = Belief(1.2, 0.3)
OWN_POWER = Belief(0.2, 0.8)  # how far a term's exponent lies from what the work and the processes give it
CATEGORY_LEVEL, CATEGORY_POWER = Belief(1.0, 1.5), Belief(0.1, 1.5)
THREADS_SATURATE = 2.0  # they share one memory, so this is added to a floor's log odds and to its log share
ABSENT = -1e4  # the log size of a term that pads a shorter law


@dataclass(frozen=True)
class Priors:
    """Arrays by candidate. The unknowns are a row of inputs for each term, then one that all terms share:

    coefficients[term] = centres[term] + unknowns[term] + loadings[term] · unknowns[-1]
    """

    is_exact: Mask
    log_odds: Floats
    sharpness: Floats
    centres: Floats  # (terms, inputs), as are the next two
    loadings: Floats
    anchors: Floats  # the inputs of the run at which a term's share is stated
    start: Floats  # (terms + 1, inputs): a first guess of the unknowns
    beliefs: Floats  # (terms + 1, blocks of inputs, 2)
    amplitudes: Floats  # (kinds, 2): beliefs in the noise, the outliers and each kernel

    def __getitem__(self, chosen: Indices) -> "Priors":
        return Priors(*(getattr(self, field.name)[chosen] for field in fields(self)))


def priors_of(space: TrendSpace, survey: Survey, places: Floats) -> Priors:
    shapes = WITH_PROCESSES if space.processes.any() else WITHOUT_PROCESSES
    blocks, kinds = space.blocks(places), len(space.kernels(places[:1], places[:1]))
    drifts = np.where(np.arange(kinds) < len(space.directions), 1, OWN_DRIFT) / np.sqrt(1 + (len(space.numbers) > 1))
    counts = [role for role, counted in zip(survey.roles, space.processes, strict=True) if counted]
    saturation = THREADS_SATURATE * (set(counts) == {Role.THREADS})
    inputs = np.hstack(blocks)
    candidates = [
        (
            regime is EXACT,
            regime.log_odds + saturation * any(term in FLOORS for term in shape.terms),
            shape.sharpness,
            *_law(shape, regime, space, survey, inputs, saturation),
            _beliefs(shape, regime, space, survey, len(blocks)),
            [regime.noise, regime.outliers, *((regime.drift.deviation * own, regime.drift.doubt) for own in drifts)],
        )
        for regime, shape in [*product([ROUGH, EXACT], shapes), *product([EXACT], ONLY_EXACT if counts else [])]
    ]
    return Priors(*map(np.array, zip(*candidates, strict=True)))


def _law(
    shape: Shape, regime: Regime, space: TrendSpace, survey: Survey, inputs: Floats, saturation: float
) -> list[Floats]:
    """The centres, the loadings, the anchors and the start."""
    centres, loadings, anchors = np.zeros((3, MOST_TERMS, inputs.shape[1]))
    numbers = slice(FIRST_NUMBER, FIRST_NUMBER + len(space.numbers))
    levels = space.level_inputs
    centres[:, SHARE] = ABSENT
    powers = survey.powers_in(shape, is_exact=regime is EXACT)
    for place, term in enumerate(shape.terms):
        exponents = np.r_[term.processes, term.logarithmic, term.work * survey.slopes - survey.per_element]
        log_shares = inputs[:, PROCESSES : numbers.stop] @ exponents - survey.levelled
        run = np.argsort(-log_shares.round(9), kind="stable")[len(inputs) // 12]  # not quite the largest: it may be odd
        share = survey.levelled[run] + term.share + saturation * (term in FLOORS)
        centres[place, : numbers.stop] = share, *exponents[:2], *(term.powers(powers) - survey.per_element)
        loadings[place, numbers], loadings[place, levels] = term.work, 1
        anchors[place, PROCESSES : numbers.stop] = inputs[run, PROCESSES : numbers.stop]
    start = np.zeros((MOST_TERMS + 1, inputs.shape[1]))
    if regime is EXACT and space.categories:
        # A category has a lesser term only if its own runs show it. The search starts with the term in every one.
        lesser, depth = slice(1, len(shape.terms)), regime.category_share.deviation
        centres[lesser, SHARE] -= depth
        start[lesser, levels] = depth / len(space.categories)
    start[-1, numbers], start[-1, levels] = survey.slopes - powers, survey.category_effects
    return [centres, loadings, anchors, start]


def _beliefs(shape: Shape, regime: Regime, space: TrendSpace, survey: Survey, blocks: int) -> Floats:
    """A deviation of zero fixes an unknown."""
    beliefs = np.tile([0.0, 1.0], (MOST_TERMS + 1, blocks, 1))
    numbers = FIRST_NUMBER + np.arange(count := len(space.numbers))
    categories = slice(FIRST_NUMBER + count, FIRST_NUMBER + count + len(space.categories))
    counts, others = numbers[space.processes > 0], numbers[space.processes == 0]
    is_size = np.isin(survey.roles, [Role.SIZE, Role.LOCAL_SIZE])
    beliefs[-1, numbers, 0] = np.where(is_size, SIZE_POWER * np.abs(survey.powers), OTHER_POWER) * (1 - space.processes)
    beliefs[-1, numbers, 1], beliefs[-1, categories] = regime.power_doubt, CATEGORY_LEVEL
    beliefs[0, categories.stop :] = CATEGORY_POWER
    for place, term in enumerate(shape.terms):
        beliefs[place, SHARE] = LOG_SHARE
        beliefs[place, PROCESSES] = term.width * (len(counts) > 0), LOG_SHARE.doubt
        if len(counts) > 1:
            beliefs[place, counts] = OWN_POWER
        if place:
            beliefs[place, categories] = regime.category_share
            if count > 1:
                beliefs[place, others] = OWN_POWER
    return beliefs
