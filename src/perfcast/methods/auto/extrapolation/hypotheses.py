"""The shapes that a time can take as one parameter grows, and how likely each is before any run is seen."""

from typing import NamedTuple


class TrendTerm(NamedTuple):
    exponent: float
    prior_width: float  # the deviation of the exponent's prior
    logarithmic: bool = False
    share: float = 0.0  # the centre of the prior of its log ratio to the first term, at the largest run
    growth: float = 0.0  # of its logarithm per unit of the parameter

    def at(self, share: float) -> "TrendTerm":
        return self._replace(share=share)


class Hypothesis(NamedTuple):
    terms: tuple[TrendTerm, ...]
    odds_for_processes: float  # along ranks, nodes or threads
    odds_otherwise: float  # along a problem size or a setting
    sharpness: float = 1.0


DIVIDES = TrendTerm(-1, 0.02)
ROUGHLY_DIVIDES = TrendTerm(-0.85, 0.2)
SURFACE = TrendTerm(-0.6, 0.08)
FADES = TrendTerm(-2, 0.5)
CONSTANT = TrendTerm(0, 0.005)
ROUGHLY_CONSTANT = TrendTerm(0, 0.1)
LOGARITHM = TrendTerm(0, 0.005, logarithmic=True)
ROOT = TrendTerm(0.42, 0.12)
LINEAR = TrendTerm(1, 0.02)
ROUGHLY_LINEAR = TrendTerm(1, 0.25)
STEEP = TrendTerm(2, 0.5)
ANY_POWER = TrendTerm(0, 1)
EXPONENTIAL = TrendTerm(0, 0.005, growth=1.3)
KNEE, CAPPED = 3.0, -1.0

# The odds are the field's experience: overhead grows slowly with ranks, and work grows about linearly with size.
# Fitting them to the benchmark did not carry over to data sets that were held out.
HYPOTHESES = [
    Hypothesis((DIVIDES,), 1, 0.5),
    Hypothesis((ROUGHLY_DIVIDES,), 1, 0.3),
    Hypothesis((CONSTANT,), 0.3, 0.5),
    Hypothesis((ROUGHLY_CONSTANT,), 0.5, 0.5),
    Hypothesis((LOGARITHM,), 1, 0.3),
    Hypothesis((LINEAR,), 0.15, 3),
    Hypothesis((ROUGHLY_LINEAR,), 0.2, 2.5),
    Hypothesis((ANY_POWER,), 0.5, 1),
    Hypothesis((EXPONENTIAL,), 0.05, 0.05),
    # Strong scaling
    Hypothesis((DIVIDES, CONSTANT.at(-1)), 2, 0.7),
    Hypothesis((DIVIDES, CONSTANT.at(-1)), 1.5, 1, KNEE),
    Hypothesis((ROUGHLY_DIVIDES, CONSTANT.at(-1)), 1, 0.3),
    Hypothesis((DIVIDES, SURFACE), 1, 0.2),
    Hypothesis((DIVIDES, LOGARITHM.at(-1)), 2.5, 0.3),
    Hypothesis((DIVIDES, ROOT.at(-1)), 1, 0.3),
    Hypothesis((DIVIDES, LINEAR.at(-2)), 0.7, 0.3),
    Hypothesis((DIVIDES, SURFACE.at(-1), CONSTANT.at(-2)), 1, 0.2),
    Hypothesis((DIVIDES, CONSTANT.at(-1), LOGARITHM.at(-1)), 1.5, 0.2),
    Hypothesis((DIVIDES, CONSTANT.at(-1), ROOT.at(-1)), 0.8, 0.2),
    Hypothesis((DIVIDES, CONSTANT.at(-1), LINEAR.at(-2)), 0.5, 0.15),
    Hypothesis((CONSTANT, FADES.at(-3)), 0.1, 0.4),
    # Weak scaling, and latency before throughput
    Hypothesis((CONSTANT, LOGARITHM), 4, 0.7),
    Hypothesis((CONSTANT, ROOT), 1, 0.5),
    Hypothesis((CONSTANT, LINEAR), 0.5, 3),
    Hypothesis((CONSTANT, LINEAR), 0.15, 2, KNEE),
    Hypothesis((CONSTANT, ROUGHLY_LINEAR), 0.2, 1.5),
    Hypothesis((CONSTANT, ROUGHLY_LINEAR), 0.1, 0.5, KNEE),
    Hypothesis((CONSTANT, STEEP), 0.05, 0.4),
    Hypothesis((CONSTANT, ANY_POWER), 0.2, 0.3),
    Hypothesis((LINEAR, STEEP.at(-1)), 0.05, 0.7),
    Hypothesis((CONSTANT, ROOT, LINEAR), 0.1, 0.7),
    Hypothesis((CONSTANT, LINEAR, STEEP.at(-1)), 0.02, 0.2),
    # Growth that saturates, or turns back down
    Hypothesis((CONSTANT, ROOT.at(1)), 1.5, 0.7, CAPPED),
    Hypothesis((CONSTANT, LINEAR.at(1)), 0.7, 0.5, CAPPED),
    Hypothesis((CONSTANT, ROUGHLY_LINEAR.at(1)), 1, 1, KNEE * CAPPED),
    Hypothesis((CONSTANT, STEEP.at(2)), 0.2, 0.3, CAPPED),
    Hypothesis((CONSTANT, LINEAR.at(1), DIVIDES.at(2)), 0.1, 0.1, CAPPED),
]
