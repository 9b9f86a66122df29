"""Parameters that follow from others, as ranks do from nodes and ranks per node, or that only changed together."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np
import pandas as pd

from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, Role
from perfcast.support.arrays import Floats

LOOSEST_TIE = 0.05  # the log distance from the line, as a share of the range that the parameter covers
TIGHT_SLACK = 0.12  # rounding a grid to whole cells leaves about this much
PRINTED_DIGITS = 0.01  # the log error of a value that was written with three digits
EXPONENTS = np.array([-3, -2, -1, -1 / 2, -1 / 3, 0, 1 / 3, 1 / 2, 1, 2, 3])
MOST_LEADERS = 3


@dataclass(frozen=True)
class Relation:
    """log(follower) = intercept + Σ exponent · log(leader), give or take `slack`, in every run."""

    follower: str
    leaders: list[str]
    exponents: list[float]
    intercept: float
    slack: float
    is_tight: bool  # whether the follower tells nothing of its own, so that a model can do without it
    is_definition: bool = False  # if not, the parameters are confounded: they could have been set apart
    rounds_up: bool = False

    @property
    def names(self) -> list[str]:
        return [*self.leaders, self.follower]

    def solve(self, name: str, values: Mapping[str, Floats]) -> Floats:
        """One member from the others. From a follower that was rounded up, the largest value that gives it."""
        powers = dict(zip(self.names, [*self.exponents, -1.0], strict=True))
        rest = sum(
            power * np.log(np.maximum(values[other], 1e-300)) for other, power in powers.items() if other != name
        )
        solved: Floats = np.exp(np.minimum(-(self.intercept + rest) / powers[name], 200))
        return np.ceil(solved.round(9)) if self.rounds_up and name == self.follower else solved

    def beyond(self, values: Mapping[str, Floats]) -> Floats:
        """How many times off the relation each point lies; 1 on it."""
        distance = np.abs(np.log(values[self.follower] / self.solve(self.follower, values)))
        return np.exp(np.clip(distance - self.slack, 0, 100))

    def text(self) -> str:
        """Such as `ranks = nodes × ppn`."""
        factor = float(f"{np.exp(self.intercept):.4g}")
        above, below = [f"{factor:g}"] if factor > 1 else [], [f"{1 / factor:.3g}"] if factor < 1 else []
        for name, exponent in zip(self.leaders, self.exponents, strict=True):
            power = f"{abs(exponent):.3g}"
            (above if exponent > 0 else below).append(name if power == "1" else f"{name}^{power}")
        right = " / ".join([" × ".join(above) or "1", *below])
        return f"{self.follower} = " + (f"ceil({right})" if self.rounds_up else right)


@dataclass(frozen=True)
class Lookup:
    """A name that always came with the same number, such as a machine with its threads, or a size's label."""

    name: str
    number: str
    values: dict[str, float]  # by label


def find_relations(numbers: pd.DataFrame, roles: Mapping[str, Role]) -> list[Relation]:
    """`numbers` has the numeric parameters of the successful runs."""
    numbers = numbers.drop_duplicates()
    positive = [str(name) for name, column in numbers.items() if (column > 0).all()]
    # The others follow the processes, and steps follow the others.
    positive.sort(key=lambda name: (roles[name] not in PROCESS_ROLES, roles[name] == "steps"))
    columns = {name: numbers[name].to_numpy(float) for name in positive}
    found: dict[str, Relation] = {}
    for relation in [*_whole_nodes(columns, roles), *_pairs(columns, roles)]:
        if relation.follower not in found and relation.leaders[0] not in found:
            found[relation.follower] = relation
    free = {name: values for name, values in columns.items() if name not in found or found[name].rounds_up}
    return [*found.values(), *_products(free, roles, set(found))]


def _whole_nodes(columns: dict[str, Floats], roles: Mapping[str, Role]) -> Iterator[Relation]:
    """nodes = ceil(ranks / 4), where some runs left a node part empty."""
    for leader, follower in permutations([name for name in columns if roles[name] in PROCESS_ROLES], 2):
        x, y = columns[leader], columns[follower]
        per_node = (x / y).max()
        if (
            per_node > 1
            and per_node % 1 == 0
            and len(set(x)) > 3
            and (x / y).min() < per_node
            and np.array_equal(np.ceil(x / per_node), y)
        ):
            yield Relation(follower, [leader], [1.0], -np.log(per_node), PRINTED_DIGITS, True, True, rounds_up=True)


def _pairs(columns: dict[str, Floats], roles: Mapping[str, Role]) -> Iterator[Relation]:
    for (leader, x), (follower, y) in combinations(((name, np.log(values)) for name, values in columns.items()), 2):
        exponent = np.cov(x, y, ddof=0)[0, 1] / np.var(x)
        intercept = y.mean() - exponent * x.mean()
        distance = np.abs(y - intercept - exponent * x).max()
        if distance < min(LOOSEST_TIE * np.ptp(y), np.log(1.3)):
            slack, kinds = float(2 * distance + PRINTED_DIGITS), {roles[leader], roles[follower]}
            # Two values always lie on a line, so only a plain multiple shows that one defines the other.
            is_shown = len(set(x)) > 2 and len(set(y)) > 2
            defines = (kinds <= set(PROCESS_ROLES) or kinds <= set(SIZE_ROLES)) and (
                is_shown or np.isclose(exponent, 1)
            )
            tight = bool(slack < TIGHT_SLACK and (is_shown or defines))
            yield Relation(
                follower, [leader], [float(exponent)], float(intercept), slack, tight, bool(tight and defines)
            )


def _products(columns: dict[str, Floats], roles: Mapping[str, Role], followers: set[str]) -> Iterator[Relation]:
    """People choose few values and combine them, so of a product and its factors, the one with most values follows."""
    free: list[str] = []
    for name in sorted(columns, key=lambda name: (len(set(columns[name])), np.median(columns[name]))):
        relation = None if name in followers or len(free) < 2 else _product(name, free, columns, roles)
        if relation:
            yield relation
        else:
            free.append(name)


def _product(name: str, free: list[str], columns: dict[str, Floats], roles: Mapping[str, Role]) -> Relation | None:
    y, x = np.log(columns[name]), np.log(np.column_stack([columns[other] for other in free]))
    fitted = np.linalg.lstsq(x - x.mean(axis=0), y - y.mean())[0]
    exponents = EXPONENTS[np.abs(fitted[:, None] - EXPONENTS).argmin(axis=1)]
    used, left = np.flatnonzero(exponents), y - x @ exponents
    leaders, intercept = [free[place] for place in used], float(np.median(left))
    # A whole number may have been rounded, as cells per rank are. Small counts must be exact, or any would pass.
    whole = not (columns[name] % 1).any() and roles[name] not in PROCESS_ROLES
    slack = np.minimum(PRINTED_DIGITS + whole / columns[name], TIGHT_SLACK)
    plausible = {roles[member] for member in [name, *leaders]} <= {*PROCESS_ROLES, *SIZE_ROLES}
    checks = len(y) - len(free) - 1
    if (
        not 2 <= len(used) <= MOST_LEADERS
        or checks < (1 if plausible else 4)
        or (np.abs(left - intercept) > slack).any()
    ):
        return None
    margin = float(np.abs(left - intercept).max() * 2 + PRINTED_DIGITS)
    return Relation(name, leaders, exponents[used].tolist(), intercept, margin, True, True)
