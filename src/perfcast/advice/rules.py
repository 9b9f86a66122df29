"""Combinations that the runs avoid too steadily for chance, and that are probably not valid."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np
import pandas as pd

from perfcast.runs.dataset import Dataset
from perfcast.runs.expressions import quoted
from perfcast.runs.schema import Parameter, label
from perfcast.runs.selection import rows_where
from perfcast.support.arrays import Floats, Mask

# In units of -ln(the chance that independent parameters would keep the rule in every run).
SURPRISE_OF_A_VALUE, SURPRISE_OF_AN_EXCLUSION, SURPRISE_OF_A_BOUND = 5.0, 7.0, 12.0
MOST_VALUES, MOST_COMBINED = 3, 10  # values that a product may take; parameters that are tried in threes
MOST_JUDGED, SHUFFLED = 2000, 4000  # configurations


@dataclass(frozen=True)
class Rule:
    text: str  # an expression that holds in every run
    names: tuple[str, ...]  # of the parameters in it
    pins: bool  # whether it leaves a parameter only certain values, given the others
    exception: str = "False"  # an expression for where it says nothing

    def holds(self, points: pd.DataFrame) -> Mask:
        return rows_where(points, f"{self.text} or {self.exception}")


def implied_rules(dataset: Dataset) -> list[Rule]:
    schema, rng = dataset.schema, np.random.default_rng(0)
    everything = schema.decode(dataset.repeats.points)
    runs = everything.iloc[rng.permutation(len(everything))[:MOST_JUDGED]]
    free = pd.DataFrame({name: rng.choice(runs[name].to_numpy(), SHUFFLED) for name in schema.names})
    rules = []
    for rule, needed in _guesses(schema.parameters, everything):
        kept = rule.holds(free)
        if -len(runs) * np.log((kept.sum() + 1) / (len(free) + 1)) > needed and (~kept).sum() > SHUFFLED / 200:
            rules.append(rule)
            free = free[kept]  # so that a weaker rule, which this one implies, adds nothing
    return rules


def _guesses(parameters: list[Parameter], runs: pd.DataFrame) -> Iterator[tuple[Rule, float]]:
    numbers = [p for p in parameters if not p.is_category and p.low > 0]
    columns = {p.name: runs[p.name].to_numpy(float) for p in numbers}
    pairs = [
        (a, b, *combined)
        for a, b in combinations(numbers, 2)
        for combined in _product_and_ratio(quoted(a.name), quoted(b.name), columns[a.name], columns[b.name])
    ]
    for a, b, c in permutations(list(columns)[:MOST_COMBINED], 3):
        if a < b and np.array_equal(columns[a] * columns[b], columns[c]):
            yield Rule(f"{quoted(a)} * {quoted(b)} == {quoted(c)}", (a, b, c), pins=True), SURPRISE_OF_A_VALUE
    for first, second, text, values, _, _ in pairs:
        if len(taken := np.unique(values)) <= MOST_VALUES:
            options = ", ".join(map(label, taken))
            text = f"{text} in ({options})" if len(taken) > 1 else f"{text} == {options}"
            yield Rule(text, (first.name, second.name), pins=True), SURPRISE_OF_A_VALUE * len(taken)
    for a, b in permutations(columns, 2):
        if not (columns[a] % columns[b]).any():
            yield Rule(f"{quoted(a)} % {quoted(b)} == 0", (a, b), pins=False), SURPRISE_OF_A_BOUND
    for first, second, text, values, least, most in pairs:
        # A bound speaks only of the measured ranges; beyond them the user has asked for something new.
        beyond = " or ".join(f"not {label(p.low)} <= {quoted(p.name)} <= {label(p.high)}" for p in (first, second))
        for sign, end, possible in (("<=", values.max(), most), (">=", values.min(), least)):
            if end != possible:  # or it rules nothing out, and many parameters make thousands of such guesses
                rule = Rule(f"{text} {sign} {label(end)}", (first.name, second.name), pins=False, exception=beyond)
                yield rule, SURPRISE_OF_A_BOUND
    yield from _exclusions(parameters, runs)


def _product_and_ratio(a: str, b: str, first: Floats, second: Floats) -> list[tuple[str, Floats, float, float]]:
    """Each one's text and values, and the least and the most that the measured ranges allow."""
    if np.median(first / second) < 1:
        a, b, first, second = b, a, second, first
    return [
        (f"{a} * {b}", first * second, first.min() * second.min(), first.max() * second.max()),
        (f"{a} / {b}", first / second, first.min() / second.max(), first.max() / second.min()),
    ]


def _exclusions(parameters: list[Parameter], runs: pd.DataFrame) -> Iterator[tuple[Rule, float]]:
    """Choices and switches that never meet, as a tuning that only one variant has."""
    choices = [p for p in parameters if (p.is_category or (p.low, p.high, p.count) == (0, 1, 2)) and p.count <= 40]
    for first, second in combinations(choices, 2):
        seen = pd.crosstab(runs[first.name], runs[second.name])
        for value, counts in seen.iterrows():
            if never := [_literal(other) for other, count in counts.items() if not count]:
                both = f"{quoted(first.name)} == {_literal(value)} and {quoted(second.name)} in [{', '.join(never)}]"
                yield Rule(f"not ({both})", (first.name, second.name), pins=True), SURPRISE_OF_AN_EXCLUSION


def _literal(value: object) -> str:
    return repr(value) if isinstance(value, str) else label(value)
