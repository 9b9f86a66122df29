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
MOST_LEVELS = 64  # of doubling
QUICK_ROWS = 500  # rule out most relations; the rest are checked in every row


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
    is_level: bool = False  # the follower is a logarithm already, as a mesh's level of refinement is

    @property
    def names(self) -> list[str]:
        return [*self.leaders, self.follower]

    def solve(self, name: str, values: Mapping[str, Floats]) -> Floats:
        """One member from the others. From a follower that was rounded up, the largest value that gives it."""
        powers = dict(zip(self.names, [*self.exponents, -1.0], strict=True))
        rest = sum(power * self._log(other, values) for other, power in powers.items() if other != name)
        log = np.asarray(-(self.intercept + rest) / powers[name])
        solved: Floats = log if self.is_level and name == self.follower else np.exp(np.minimum(log, 200))
        return np.ceil(solved.round(9)) if self.rounds_up and name == self.follower else solved

    def beyond(self, values: Mapping[str, Floats]) -> Floats:
        """How many times off the relation each point lies; 1 on it."""
        solved = {self.follower: self.solve(self.follower, values)}
        distance = np.abs(self._log(self.follower, values) - self._log(self.follower, solved))
        return np.exp(np.clip(distance - self.slack, 0, 100))

    def _log(self, name: str, values: Mapping[str, Floats]) -> Floats:
        return values[name] if self.is_level and name == self.follower else np.log(np.maximum(values[name], 1e-300))

    def text(self) -> str:
        """Such as `ranks = nodes × ppn`."""
        if self.is_level:
            offset = round(self.intercept, 2)
            right = f"{self.exponents[0] * np.log(2):.3g} × log2({self.leaders[0]})".removeprefix("1 × ")
            return f"{self.follower} = {right}" + (f" {'+' if offset > 0 else '-'} {abs(offset):g}" if offset else "")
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
    positive.sort(key=lambda name: (roles[name] not in PROCESS_ROLES, roles[name] is Role.STEPS))
    columns = {name: numbers[name].to_numpy(float) for name in positive}
    found: dict[str, Relation] = {}
    levels = [*_levels(numbers, columns, roles)]
    columns = {name: own for name, own in columns.items() if name not in [level.follower for level in levels]}
    for relation in [*_whole_nodes(columns, roles), *_pairs(columns, roles), *levels]:
        if relation.follower not in found and relation.leaders[0] not in found:
            found[relation.follower] = relation
    free = {name: values for name, values in columns.items() if name not in found or found[name].rounds_up}
    return [
        *found.values(),
        *_products(free, roles, {name for own in found.values() if own.rounds_up for name in own.names}),
    ]


def _whole_nodes(columns: dict[str, Floats], roles: Mapping[str, Role]) -> Iterator[Relation]:
    """nodes = ceil(ranks / 4), where some runs left a node part empty, and did not fill it with threads."""
    threads = [values for name, values in columns.items() if roles[name] is Role.THREADS]
    for leader, follower in permutations([name for name in columns if roles[name] in PROCESS_ROLES], 2):
        x, y = columns[leader], columns[follower]
        per_node = (x / y).max()
        if (
            per_node > 1
            and per_node % 1 == 0
            and len(set(x)) > 3
            and (x / y).min() < per_node
            and np.array_equal(np.ceil(x / per_node), y)
            and all(np.ptp(own * x / y) > 0 for own in threads)
        ):
            yield Relation(follower, [leader], [1.0], -np.log(per_node), PRINTED_DIGITS, True, True, rounds_up=True)


def _line(x: Floats, y: Floats) -> tuple[float, float, float]:
    """The slope and intercept of least squares, and the largest distance from that line."""
    centred = x - x.mean()
    slope = float(centred @ (y - y.mean()) / (centred @ centred)) if centred.any() else 0.0
    intercept = float(y.mean() - slope * x.mean())
    return slope, intercept, float(np.abs(y - intercept - slope * x).max())


def _levels(numbers: pd.DataFrame, leaders: dict[str, Floats], roles: Mapping[str, Role]) -> Iterator[Relation]:
    """level = log2(cells) / 3. The size leads, since times are powers of it."""
    for name in [str(name) for name in numbers if roles[str(name)] not in PROCESS_ROLES]:
        level = numbers[name].to_numpy(float)
        if (level % 1).any() or np.ptp(level) > MOST_LEVELS or len(pd.unique(level)) < 4:
            continue
        for leader, values in leaders.items():
            if leader != name and _line(np.log(values[:QUICK_ROWS]), level[:QUICK_ROWS])[2] < 1:
                slope, intercept, distance = _line(np.log(values), level)
                if distance < TIGHT_SLACK and abs(slope) < 1.5 / np.log(2):
                    yield Relation(name, [leader], [slope], intercept, 0.5, True, True, is_level=True)


def _pairs(columns: dict[str, Floats], roles: Mapping[str, Role]) -> Iterator[Relation]:
    logs = {name: np.log(values) for name, values in columns.items()}
    limits = {name: min(LOOSEST_TIE * np.ptp(y), np.log(1.3)) for name, y in logs.items()}
    for (leader, x), (follower, y) in combinations(logs.items(), 2):
        if _line(x[:QUICK_ROWS], y[:QUICK_ROWS])[2] > 3 * limits[follower]:
            continue
        exponent, intercept, distance = _line(x, y)
        if distance < limits[follower]:
            slack, kinds = float(2 * distance + PRINTED_DIGITS), {roles[leader], roles[follower]}
            # Two values always lie on a line, so only a plain multiple shows that one defines the other.
            is_shown = len(set(x)) > 2 and len(set(y)) > 2
            defines = (kinds <= set(PROCESS_ROLES) or kinds <= set(SIZE_ROLES)) and (
                is_shown or np.isclose(exponent, 1)
            )
            tight = bool(slack < TIGHT_SLACK and (is_shown or defines))
            is_definition = bool(tight and defines)
            fills_nodes = is_definition and roles[follower] is Role.NODES and bool(np.isclose(exponent, 1))
            yield Relation(
                follower, [leader], [float(exponent)], float(intercept), slack, tight, is_definition, fills_nodes
            )


def _products(columns: dict[str, Floats], roles: Mapping[str, Role], kept: set[str]) -> Iterator[Relation]:
    """People choose few values and combine them, so of a product and its factors, the one with most values follows.

    Those `kept` never do: nodes that follow the ranks cannot also lead them.
    """
    free: list[str] = []
    if len(columns) < 3:
        return
    places = {name: place for place, name in enumerate(columns)}
    covariance = np.cov(np.log([*columns.values()]))  # (columns, columns), which gives each least-squares fit
    for name in sorted(
        columns, key=lambda name: (name not in kept, len(pd.unique(columns[name])), np.median(columns[name]))
    ):
        relation, own = None, [places[other] for other in free]
        if name not in kept and len(free) > 1:
            fitted = np.linalg.lstsq(covariance[np.ix_(own, own)], covariance[own, places[name]], rcond=1e-10)[0]
            relation = _product(name, dict(zip(free, fitted, strict=True)), columns, roles)
        if relation:
            yield relation
        else:
            free.append(name)


def _product(
    name: str, fitted: dict[str, float], columns: dict[str, Floats], roles: Mapping[str, Role]
) -> Relation | None:
    """`fitted` has the exponent of each free parameter, by least squares."""
    nearest = {other: float(EXPONENTS[np.abs(power - EXPONENTS).argmin()]) for other, power in fitted.items()}
    leaders = [other for other in nearest if nearest[other]]
    if not 2 <= len(leaders) <= MOST_LEADERS:
        return None
    exponents = [nearest[leader] for leader in leaders]
    left = np.log(columns[name]) - exponents @ np.log([columns[leader] for leader in leaders])
    intercept, checks = float(np.median(left)), len(left) - len(fitted) - 1
    # A whole number may have been rounded, as cells per rank are. Small counts must be exact, or any would pass.
    whole = not (columns[name] % 1).any() and roles[name] not in PROCESS_ROLES
    slack = np.minimum(PRINTED_DIGITS + whole / columns[name], TIGHT_SLACK)
    plausible = {roles[member] for member in [name, *leaders]} <= {*PROCESS_ROLES, *SIZE_ROLES}
    if roles[name] in SIZE_ROLES and checks >= 4:  # sizes are padded, or cut into whole blocks
        slack = np.maximum(slack, TIGHT_SLACK)
    if checks < (1 if plausible else 4) or (np.abs(left - intercept) > slack).any():
        return None
    margin = float(np.abs(left - intercept).max() * 2 + PRINTED_DIGITS)
    return Relation(name, leaders, exponents, intercept, margin, True, True)
