"""Tabulating a prediction and its interval where they change, and finding where the table cannot be trusted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from perfcast.report.calculator.grid import SparseGrid
from perfcast.report.calculator.knots import Domain
from perfcast.support.arrays import Floats, Indices, Mask

# Errors and surpluses are relative. The page promises 2%, so a check must pass with room to spare.
NEGLIGIBLE, SUSPECT, ALARMING, WRONG = 0.004, 0.008, 0.015, 0.02
FIRST_LIMIT = ALARMING  # a missing node whose surplus may be larger leaves a gap
BLAMED_SHARE = 0.02  # of wrong guides under a missing node; with fewer, the right ones clear it
ROUGH_SHARE = 0.05  # of wrong guides, from which a model is taken as too rough for that
TRIALS, LATER_SHARE = 3, 0.1  # sets of random checks; and the nodes that each failed one may add, of the first number
CARRIED = 1 / 8  # of a surplus to the next finer node, whose own may be small by chance
ROUNDS, FEWEST_IN_A_ROUND = 20, 48  # a round costs as much as so many predictions
CHECKS_PER_NODE, FEWEST_CHECKS, MOST_CHECKS = 0.25, 400, 5000
TYPED = 20_000  # random points, which say where readers ask
INSIDE_WEIGHT = 8  # a gap within the measured ranges is so much worse than one beyond them
DECIMALS = 5
NARROWEST = 0.05  # is added to an interval's widths, so that their squares keep enough digits
TINY = 1e-9  # of the typical value; above it, values are interpolated as logarithms
ZERO = 0.1  # in that unit

Predict = Callable[[Floats], Floats]  # from (points, parameters) to (points, 3): predicted, low and high


@dataclass(frozen=True)
class Tabulation:
    grid: SparseGrid
    surpluses: Floats  # (nodes, 3)
    gaps: Indices  # nodes that are missing; where one would have weight, the table gives no answer
    unit: float  # of the arcsinh
    answered: float  # the share of typed points within the measured ranges that lie in no gap

    def __call__(self, points: Floats) -> Floats:
        """Predicted, low and high; NaN in a gap."""
        ends = _ends(_interpolated(self.grid, self.surpluses, points))
        return np.where(
            _within(self.grid, self.gaps, points)[:, None], np.nan, self.unit * np.sinh(ends) * (abs(ends) > ZERO)
        )


def tabulate(predict: Predict, domains: list[Domain], runs: Floats, typical: float, most: int, seed: int) -> Tabulation:
    """With about `most` predictions. `runs` are measured points, around which a model has its finest features."""
    unit, rng = TINY * typical, np.random.default_rng(seed)

    def scaled(points: Floats) -> Floats:
        return np.arcsinh(predict(points) / unit)

    count = int(np.clip(CHECKS_PER_NODE * min(most, 1000 * 4 ** len(domains)), FEWEST_CHECKS, MOST_CHECKS))
    guides = np.vstack([runs[rng.permutation(len(runs))[: count // 2]], random_points(domains, count // 2, rng)])
    typed = random_points(domains, TYPED, rng)
    table = _Refinement(SparseGrid(domains), scaled, guides, typed)
    for trial in range(TRIALS):
        table.refine(int(most * (1 + LATER_SHARE * trial)))
        checks = random_points(domains, count, rng)
        checks = checks[~_within(table.grid, table.gaps(), checks)]
        errors = table.check(checks)
        if (errors <= ALARMING).all():
            break
        table.distrust(checks[errors > WRONG])
    table.give_up_on(checks[errors > WRONG])
    table.refine(int(most * (1 + LATER_SHARE * (trial + 1))))  # where the checks came close
    gaps, inside = table.gaps(), typed[table.grid.is_inside(typed)]
    return Tabulation(table.grid, table.surpluses, gaps, unit, 1 - float(_within(table.grid, gaps, inside).mean()))


def random_points(domains: list[Domain], count: int, rng: np.random.Generator) -> Floats:
    """As a reader types them: measured values, values between them, and values beyond, fewer the further out."""
    points = np.empty((count, len(domains)))
    for column, domain in enumerate(domains):
        values = rng.choice(domain.measured, count)
        if not domain.is_category:
            low, high = domain.measured[0], domain.measured[-1]
            above, below = ([s for s in domain.stops if s >= high], [s for s in domain.stops if s <= low][::-1])
            drawn = [np.interp(rng.random(count), [0, 1], domain.place(np.array([low, high])))]
            for stops in (above, below):
                drawn.append(
                    np.interp(rng.random(count) ** 1.5, np.linspace(0, 1, len(stops)), domain.place(np.array(stops)))
                )
            typed = domain.value_at(np.choose(rng.choice(3, count, p=[0.5, 0.42, 0.08]), drawn))
            if domain.is_integer:
                kind = rng.random(count)
                typed = np.where(domain.is_count | (kind < 0.9), typed.round(), typed)
                typed = np.where(domain.is_log & (kind < 0.15), 2 ** np.log2(typed.clip(1)).round(), typed)
            typed = typed.clip(domain.stops[0], domain.stops[-1])
            values = np.where(rng.random(count) < max(0.4, 1 - 0.2 * len(domains)), typed, values)
        points[:, column] = values
    return points


class _Refinement:
    def __init__(self, grid: SparseGrid, function: Predict, guides: Floats, typed: Floats) -> None:
        self.typed = np.sort(typed.T)
        self.grid, self.function, self.guides = grid, function, guides
        self.values, self.surpluses = np.empty((0, 3)), np.empty((0, 3))
        self.limits = np.full(2, FIRST_LIMIT)  # beyond and inside the measured ranges
        self.undefined = grid.nodes  # where the model has no answer
        self.at_guides, self.sums = function(guides), np.zeros((len(guides), 3))
        self._add(np.zeros((1, len(grid.axes)), dtype=np.intp))

    def refine(self, most: int) -> None:
        """Where the surpluses are large, or a guide is wrong although they are small."""
        grid = self.grid
        for _ in range(4 * ROUNDS):
            nodes, doubts = self._frontier()
            doubts = np.where(self._misleading(nodes, doubts, SUSPECT), np.maximum(doubts, FIRST_LIMIT), doubts)
            is_useful = (doubts > NEGLIGIBLE) & ~grid.of_knots(nodes, "is_too_fine").any(axis=1)
            urgency = np.where(is_useful, np.minimum(doubts, 1.5 * FIRST_LIMIT) * self._demand(nodes), 0)
            urgency[grid.is_inside(grid.of_knots(nodes, "value"))] *= INSIDE_WEIGHT
            if len(grid.nodes) >= most or not urgency.any():
                break
            order = np.argsort(-urgency, kind="stable")[: np.count_nonzero(urgency)]
            batch = finer = nodes[order[: max(most // ROUNDS, FEWEST_IN_A_ROUND)]]
            while len(finer) > 0 and len(batch) < FEWEST_IN_A_ROUND:
                finer = np.vstack([grid.children(finer, axis)[0] for axis in range(len(grid.axes))])
                batch = np.vstack([batch, finer[:FEWEST_IN_A_ROUND]])
            self._add(grid.with_missing_parents(batch))
        if (_errors(self.sums, self.at_guides) > WRONG).mean() > ROUGH_SHARE:
            self.limits = np.minimum(self.limits, NEGLIGIBLE / 2)

    def check(self, points: Floats) -> Floats:
        """The table's error at each point. They then serve as guides."""
        truth, sums = self.function(points), _interpolated(self.grid, self.surpluses, points)
        self.guides, self.sums = np.vstack([self.guides, points]), np.vstack([self.sums, sums])
        self.at_guides = np.vstack([self.at_guides, truth])
        return _errors(sums, truth)

    def distrust(self, points: Floats) -> None:
        """Widen the gaps on the points' side of the data's edge."""
        self.limits[np.unique(self.grid.is_inside(points)).astype(int)] /= 1.5

    def give_up_on(self, points: Floats) -> None:
        """Widen the gaps until they hold the points, and all that is a third as doubtful."""
        if not len(points):
            return
        nodes, doubts = self._frontier()
        for point in points[:, None]:
            doubt = doubts[self.grid.covers(nodes, point).any(axis=1)].max(initial=0)
            sides = slice(None) if self.grid.is_inside(point)[0] else slice(1)
            self.limits[sides] = np.minimum(self.limits[sides], doubt / 3)

    def gaps(self) -> Indices:
        nodes, doubts = self._frontier()
        doubtful = self._doubtful(nodes, doubts) | self._misleading(nodes, doubts, ALARMING)
        return np.vstack([self.undefined, self.grid.outermost(nodes[doubtful])])

    def _doubtful(self, nodes: Indices, doubts: Floats) -> Mask:
        limits = self.limits[self.grid.is_inside(self.grid.of_knots(nodes, "value")).astype(int)]
        is_last = self.grid.of_knots(nodes, "is_too_fine").any(axis=1)  # a step hides there, of twice the surplus
        return np.asarray(doubts >= np.where(is_last, np.minimum(limits, NEGLIGIBLE), limits))

    def _add(self, nodes: Indices) -> None:
        grid, known = self.grid, len(self.values)
        values = _packed(self.function(grid.of_knots(nodes, "value")))
        grid.add(nodes)
        self.values = np.vstack([self.values, np.where(np.isfinite(values), values, np.nan)])
        self.surpluses = np.nan_to_num(surpluses := grid.surpluses(self.values)).round(DECIMALS)
        self.undefined = grid.nodes[np.isnan(surpluses).any(axis=1)]
        for rows, weights in grid.weights(nodes, self.guides):
            self.sums += weights.T @ self.surpluses[known:][rows]

    def _frontier(self) -> tuple[Indices, Floats]:
        """The missing children of the nodes, and how large each one's surplus may be."""
        grid, found = self.grid, []
        widths = np.sqrt(self.values[:, 1:])
        sizes = np.nan_to_num(np.abs(self.surpluses[:, 0]) + (np.abs(self.surpluses[:, 1:]) / 2 / widths).max(axis=1))
        for axis, knots in enumerate(grid.axes):
            elders = np.append(sizes, 0)[grid.find(grid.relatives(grid.nodes, axis, "elder"))]
            carried = np.where(knots.column("is_beside_jump")[grid.nodes[:, axis]], 1, CARRIED)
            children, rows = grid.children(grid.nodes, axis)
            missing = grid.find(children) < 0
            found.append((children[missing], np.maximum(sizes, carried * elders)[rows[missing]]))
        nodes = np.vstack([grid.nodes[:0], *(nodes for nodes, _ in found)])
        doubts = np.concatenate([[], *(doubts for _, doubts in found)])
        order = np.argsort(-doubts, kind="stable")
        order = order[grid.first_of_each(nodes[order])]
        return nodes[order], doubts[order]

    def _misleading(self, nodes: Indices, doubts: Floats, error: float) -> Mask:
        """Which of the frontier lie over a guide that would be answered, and with more than this error."""
        missed = self.guides[_errors(self.sums, self.at_guides) > error]
        missed = missed[~_within(self.grid, np.vstack([self.undefined, nodes[self._doubtful(nodes, doubts)]]), missed)]
        wrong = np.unpackbits(self.grid.covers(nodes, missed), axis=1).sum(axis=1)
        return np.asarray(wrong > BLAMED_SHARE * len(self.guides) * self._demand(nodes))

    def _demand(self, nodes: Indices) -> Floats:
        """The share of typed points at which each node has any weight."""
        shares = np.ones(len(nodes))
        for axis, typed, knots in zip(self.grid.axes, self.typed, nodes.T, strict=True):
            count = typed.searchsorted(axis.column("upper")) - typed.searchsorted(axis.column("lower"), "right")
            shares *= ((count + 1) / len(typed))[knots]
        return shares


def _packed(ends: Floats) -> Floats:
    """The median, and the squared widths on each side: independent doubts add up in those."""
    with np.errstate(invalid="ignore"):
        return np.column_stack([ends[:, 0], (np.abs(ends[:, 1:] - ends[:, :1]) + NARROWEST) ** 2])


def _ends(packed: Floats) -> Floats:
    widths = np.maximum(np.sqrt(np.maximum(packed[:, 1:], 0)) - NARROWEST, 0)
    return np.column_stack([packed[:, 0], packed[:, :1] + widths * [-1, 1]])


def _errors(packed: Floats, truth: Floats) -> Floats:
    return np.asarray(np.nan_to_num(np.abs(_ends(packed) - truth).max(axis=1), nan=np.inf))


def _interpolated(grid: SparseGrid, surpluses: Floats, points: Floats) -> Floats:
    return np.asarray(sum(weights.T @ surpluses[rows] for rows, weights in grid.weights(grid.nodes, points)))


def _within(grid: SparseGrid, gaps: Indices, points: Floats) -> Mask:
    return np.unpackbits(np.bitwise_or.reduce(grid.covers(gaps, points), axis=0), count=len(points)).astype(bool)
