"""The one table of evidence about a column, whose score on each question is the sum of its clues' weights."""

import re
from collections.abc import Iterable, Mapping
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from perfcast.runs import vocabulary
from perfcast.runs.evidence import Column

CLOSE = 1.0  # a smaller lead is a close call, which gets a warning


class Score(NamedTuple):
    target: float = 0  # the highest is the measurement to predict
    chosen: float = 0  # above 0, the user chose it, and otherwise it is a result or a label
    rate: float = 0  # above 0, higher is better
    wide: float = 0  # above 0, a family of columns is one measurement of several variants


class Clue(Enum):
    # fmt: off
    #                                                                  target  chosen  rate   wide
    # Of the name
    DURATION     = "named as a duration",                               3,     -4,     -2.5
    PLAIN_TIME   = "named as the run's time",                           1.5
    RATE         = "named as a rate",                                   2.25,  -4,      2.5
    COST         = "named as a cost",                                   2,     -3,     -9
    SIDE_RESULT  = "named as a measurement",                            0.25,  -3,     -9
    PRODUCED     = "named as what a run makes",                        -1,     -2.75
    STATISTIC    = "named as a result",                                 1.5,   -1,     -1
    WHOLE_RUN    = "named as the whole run",                            1
    TYPICAL      = "named as a typical value",                          1
    EXTREME      = "named as an extreme",                              -1.5
    PHASE        = "named as a part of the run",                       -1.5
    RELATIVE     = "named as a relative figure",                       -2,     -1.5
    REFERENCE    = "named as a reference",                             -3,     -1
    NOT_THE_RUN  = "named as a wait, a charge or a deviation",         -7,     -2
    PROCESSES    = "named as a count of processes",                    -5,      4.5
    SIDE         = "named as a side of a process grid",                -5,      3
    AMOUNT       = "named as an amount of work",                       -3,      2.5
    CHOICE       = "named as a choice",                                -2,      2
    COUNTER      = "named as a count of repeats",                      -3,     -2
    BOOKKEEPING  = "bookkeeping",                                       0,     -6
    # Of its own values and place
    TEXT         = "text",                                              0,      3
    VARIANTS     = "known ways to do the work",                         0,      2,      0,     3
    UNIQUE       = "different in every run",                            0,     -3.5
    ROUND        = "round numbers",                                    -1,      2
    FRACTIONS    = "irregular fractions",                               0,     -2.5
    REUSED       = "few values",                                       -1.5,    1
    STEADY       = "it barely moves",                                  -2.5
    FIRST        = "the first column",                                 -1,      1.5
    LATE         = "after a result",                                    0,     -2.5
    LAST         = "the last column",                                   0.5
    # Beside the settings
    PLANNED      = "tried across the other settings",                   0,      3
    NEEDED       = "it tells unlike runs apart",                        0,      3.5
    SPLITS       = "it splits similar runs",                            0,     -2
    EXPLAINS     = "it explains the scatter among repeats",             0,      12
    FOLLOWS      = "a function of the settings",                        0,     -3.5
    TIED         = "it goes with a setting",                            0,      2.25
    WANDERS      = "it differs at random between similar runs",         0,     -9
    NARROW       = "it drifts within a narrow range",                   0,     -6
    HARNESS      = "the fewer, the longer a run is",                    0,     -9
    LAID_OUT     = "each number of processes has one",                  0,     -6
    NO_EFFECT    = "it has no effect",                                  0,     -5
    COUNTS_UP    = "it counts similar runs",                            0,     -6.75
    IDEAL_LINE   = "an ideal line",                                    -4,     -2
    # Beside the other results
    TOTAL        = "the sum of other columns",                          2.5,    0,      0,    -6
    PART         = "a part of a sum",                                  -2.5,   -6
    SHORTER      = "less than another time",                           -0.5
    MINOR        = "far less than another time",                       -1
    SPEEDUP      = "a speed-up or an efficiency",                      -3
    COMPUTED     = "computed from another column",                     -1,      0,      0,    -6
    IGNORES      = "it ignores what was varied",                       -5
    UNEQUAL_WORK = "the time of unlike amounts of work",               -5
    CLOCK        = "a clock",                                          -10
    GAINS        = "improves with the processes",                       1.25
    # Of the trend
    FALLS        = "falls with the processes",                          0,      0,     -1.25
    HALVES       = "halves as they double",                             0,      0,     -3
    DOUBLES      = "doubles with the processes, and levels off",        0,      0,      4
    RISES        = "rises with the processes",                          0,      0,      0.75
    LEVELS_OFF   = "levels off or falls with the size",                 0,      0,      2
    GROWS        = "grows with the size",                               0,      0,     -2
    # Of a family of columns
    AMOUNTS      = "headed by amounts",                                 0,      0,      0,     6
    OUTRANKED    = "beside the main result",                            0,      0,      0,    -12
    STAGES       = "named as stages or operations",                     0,      0,      0,    -2.5
    MAYBE_PARTS  = "they may be phases",                                0,      0,      0,    -1.5
    RATES        = "rates, which do not add up",                        0,      0,      0,     1.9
    APART        = "made or named as separate runs",                    0,      0,      0,     1.25
    TOGETHER     = "they move together",                                0,      0,      0,     0.75
    ALIKE        = "of like size",                                      0,      0,      0,     0.75
    UNLIKE       = "of unlike size or form",                            0,      0,      0,    -2
    # fmt: on

    def __init__(self, text: str, *weights: float) -> None:
        self.text, self.weights = text, Score(*weights)


Clues = list[Clue]

RESULTS = (Clue.DURATION, Clue.RATE, Clue.COST, Clue.SIDE_RESULT, Clue.STATISTIC, Clue.RELATIVE, Clue.NOT_THE_RUN)
_PERCENTILE = re.compile(r"(?<![a-z])(?:p|q)_?(?!50)\d\d|\d\dth")
_PLAIN = vocabulary.DURATION | vocabulary.WHOLE_RUN | vocabulary.TYPICAL | {"exec", "execution", "run", "s", "in"}


def score(clues: Iterable[Clue]) -> Score:
    return Score(*map(sum, zip(*(clue.weights for clue in clues), strict=True)))


def holding(tests: Mapping[Clue, object]) -> Clues:
    return [clue for clue, holds in tests.items() if holds]


def names_a_result(column: Column) -> bool:
    return column.is_number and any(clue in RESULTS for clue in from_name(column.name, column.unit))


@lru_cache(maxsize=1024)
def from_name(name: str, unit: str | None) -> tuple[Clue, ...]:
    """What the name of a column of numbers says of it as a result."""
    words, head = set(vocabulary.words(name)), set(vocabulary.around_per(name)[0])
    is_time, is_rate = vocabulary.is_duration(name, unit), vocabulary.is_rate(name, unit)
    is_measured = vocabulary.is_measurement(name, unit)
    is_side = is_measured and not is_time and words & vocabulary.OTHER_MEASUREMENT and (not is_rate or "rate" in words)
    is_cost = is_measured and not (is_time or is_rate or is_side) and words & vocabulary.COST
    is_extreme = words & vocabulary.EXTREME or _PERCENTILE.search(name.lower())
    statistics = vocabulary.TYPICAL | vocabulary.WHOLE_RUN | vocabulary.EXTREME | vocabulary.RESPONSE
    is_statistic = not is_measured and ((words and words <= statistics) or words & vocabulary.TYPICAL)
    is_speed = is_time or is_cost or is_statistic or (is_rate and not is_side)
    is_deviation = words & (vocabulary.DISPERSION | {"error", "err"} if is_speed else vocabulary.DISPERSION)
    is_aside = not is_rate and (head & vocabulary.NOT_THE_RUN or vocabulary.is_charge(name))
    tests = {
        Clue.DURATION: is_time,
        Clue.PLAIN_TIME: is_time and words <= _PLAIN - {"duration", "latency", "lat"} and not name[-1].isdigit(),
        Clue.RATE: is_rate and not is_side,
        Clue.COST: is_cost,
        Clue.SIDE_RESULT: is_side,
        Clue.PRODUCED: not is_measured and not is_statistic and words & vocabulary.PRODUCED,
        Clue.STATISTIC: is_statistic,
        Clue.WHOLE_RUN: is_speed and words & (vocabulary.WHOLE_RUN | vocabulary.OBSERVED),
        Clue.TYPICAL: is_speed and words & vocabulary.TYPICAL,
        Clue.EXTREME: is_speed and (is_extreme or "peak" in words),
        Clue.PHASE: not is_rate and head & (vocabulary.NOT_WHOLE_RUN | {"sim", "simulation"}) and "wall" not in words,
        Clue.RELATIVE: words & vocabulary.RELATIVE - ({"eff"} if is_rate else set()) or unit in ("%", "x"),  # eff_bw
        Clue.REFERENCE: words & vocabulary.REFERENCE,
        Clue.NOT_THE_RUN: is_deviation or is_aside or re.search(r"\+/-|±", name),
    }
    return tuple(holding(tests))
