"""A beam search for the few terms whose sum fits best."""

import itertools

import numpy as np

from perfcast.methods.law.coefficients import criterion, nonnegative
from perfcast.methods.law.form import TINY
from perfcast.support.arrays import Floats, Indices

# A factor's exponent, the power of its log2, and its cost: twice the log of how much rarer it is than no factor.
EXPONENTS, LOGS, COSTS = np.array(
    [
        (0, 0, 0), (1, 0, 2), (-1, 0, 2), (0, 1, 3), (2, 0, 5), (1 / 2, 0, 5.5), (-1 / 2, 0, 6), (1, 1, 7), (3, 0, 6),
        (1 / 3, 0, 7.5), (2 / 3, 0, 7.5), (-2 / 3, 0, 7), (-1 / 3, 0, 7.5), (3 / 2, 0, 7.5), (-2, 0, 8), (-1, 1, 8),
        (0, 2, 8.5), (-3, 0, 9), (1 / 2, 1, 10), (2, 1, 10),
    ]
).T  # fmt: skip
# Steps multiply a term or are absent from it, unless the runs clearly show otherwise.
COSTS_OF_STEPS = np.where((LOGS == 0) & np.isin(EXPONENTS, [0, 1]), COSTS / 4, COSTS + 30)

MOST_TERMS = 4
MOST_SWAPS = 4  # rounds of exchanging one term for another, at each length
BEAM_WORK = 1600  # candidate laws in a step: this sets the width of the beam
NARROWEST_BEAM, WIDEST_BEAM = 3, 24
SWAPPED = 2  # the best laws of a beam, whose terms are exchanged
DISTINCT = 1e-8  # a term with less of its square outside the others' span adds only round-off

FactorRow = tuple[int, ...]  # a factor for each parameter
FactorRows = tuple[FactorRow, ...]
Pool = tuple[Indices, Floats, Floats]  # terms; their unit columns by group, point and term; their costs


class TermSearch:
    """Least squares with coefficients of its own for each group, which `layout` lists as rows padded with -1."""

    def __init__(self, logarithms: Floats, rows: Floats, goal: Floats, layout: Indices, costs: Floats) -> None:
        self.costs = costs  # by parameter and factor
        times, over, log = logarithms[:, layout].transpose(0, 3, 1, 2)[..., None]
        table = times * np.maximum(EXPONENTS, 0) + over * np.minimum(EXPONENTS, 0) + log * LOGS
        self.table = np.exp(table - table.max(axis=(1, 2), keepdims=True))  # by parameter, group, point and factor
        self.rows, self.goal = (np.where(layout >= 0, values[layout], 0) for values in (rows / rows.max(), goal))
        self.along = over[..., 0].transpose(1, 2, 0)  # by group, point and parameter
        self.counts = (layout >= 0).sum(axis=1)
        self.parameters = np.arange(len(self.table))
        self.constant: FactorRow = (0,) * len(self.table)
        self._neighbours: dict[FactorRow, Pool] = {}
        self._whole = self._whole_pool() if len(self.table) <= 2 else None

    def best(self) -> FactorRows:
        beam: list[FactorRows] = [()]
        best: tuple[float, FactorRows] = (np.inf, (self.constant,))
        for size in range(1, min(MOST_TERMS, self.counts.max() - 1) + 1):
            found = self._extend(beam, beam[0])
            tried = set(beam)
            promising = not self._whole or min(found.values(), default=np.inf) < best[0]
            for _ in range(MOST_SWAPS if promising else 0):
                leaders = sorted(found, key=found.__getitem__)[:SWAPPED]
                bases = {base for terms in leaders for base in itertools.combinations(terms, size - 1)}
                if not (bases := bases if self._whole is None else bases - tried):
                    break
                tried |= bases
                swapped = self._extend(sorted(bases), leaders[0])
                found |= {terms: score for terms, score in swapped.items() if score < found.get(terms, np.inf)}
                if min(found, key=found.__getitem__) == leaders[0]:
                    break
            if not found:
                break
            beam = sorted(found, key=found.__getitem__)[: self._width()]
            if found[beam[0]] < best[0]:
                best = found[beam[0]], beam[0]
            elif size > 2:  # a curve that falls and rises again may need three terms before any of them pays
                break
            if size == 1:
                beam.append((self.constant,))
        return best[1]

    def _width(self) -> int:
        work = BEAM_WORK // (len(self._whole[0]) * len(self.counts)) if self._whole else 0
        return min(max(work, NARROWEST_BEAM), WIDEST_BEAM)

    def _pool(self, terms: Indices, columns: Floats) -> Pool:
        columns = columns * self.rows[..., None]
        columns /= np.sqrt(np.einsum("gnk,gnk->gk", columns, columns))[:, None] + TINY
        return terms, columns, self.costs[self.parameters, terms].sum(axis=1)

    def _whole_pool(self) -> Pool:
        columns = np.ones((*self.rows.shape, 1))
        for factors in self.table:
            columns = (columns[..., None] * factors[:, :, None]).reshape(*self.rows.shape, -1)
        terms = np.indices((len(COSTS),) * len(self.table)).reshape(len(self.table), columns.shape[-1]).T
        return self._pool(terms, columns)

    def _around(self, root: FactorRow) -> Pool:
        """The terms that differ from `root` in one factor."""
        if root not in self._neighbours:
            own = self.table[self.parameters, :, :, root]
            columns = [np.delete(own, p, axis=0).prod(axis=0)[..., None] * self.table[p] for p in self.parameters]
            terms = np.tile(root, (len(root), len(COSTS), 1))
            terms[self.parameters, :, self.parameters] = np.arange(len(COSTS))
            self._neighbours[root] = self._pool(terms.reshape(-1, len(root)), np.concatenate(columns, axis=-1))
        return self._neighbours[root]

    def _missing(self, left: Floats) -> FactorRow:
        """The power law that best follows what is left over, where that is most of the value."""
        weights = np.maximum(left, 0) ** 4 + TINY
        along = self.along - (weights[:, None] @ self.along) / weights.sum(axis=1)[:, None, None]
        along, values = along.reshape(left.size, -1), np.log(np.maximum(left, TINY) / (self.rows + TINY)).ravel()
        weighted = along.T * (weights / weights.sum()).ravel()
        slopes = np.linalg.solve(weighted @ along + 1e-3 * np.eye(len(weighted)), weighted @ values)
        return tuple(np.argmin(np.abs(slopes[:, None] - EXPONENTS) + LOGS + COSTS / 30, axis=1).tolist())

    def _extend(self, bases: list[FactorRows], leader: FactorRows) -> dict[FactorRows, float]:
        """The best laws that add one term to one of `bases`, with their scores."""
        held = np.array(bases, dtype=np.intp).reshape(len(bases), len(bases[0]), len(self.table))
        base = self.table[self.parameters, :, :, held].prod(axis=2).transpose(2, 0, 1, 3) * self.rows[:, None, None]
        base /= np.sqrt((base**2).sum(axis=-1, keepdims=True)) + TINY  # by group, base, term and point
        solution, inverse = nonnegative(base @ base.swapaxes(2, 3), (base @ self.goal[:, None, :, None])[..., 0])
        left = self.goal[:, None, None] - solution[:, :, None] @ base
        if self._whole:
            pools = [self._whole]
        else:  # too many parameters to try every term
            missing = (self._missing(left[:, place, 0]) for place in range(len(bases)))
            pools = [self._around(root) for root in dict.fromkeys([self.constant, *leader, *missing])]
        terms = np.concatenate([pool[0] for pool in pools])
        variance = _squares(base, solution, inverse, left, pools) / self.counts.sum()
        scores = criterion(variance, self.counts.sum(), np.minimum(self.counts, held.shape[1] + 1).sum())
        scores += (
            np.concatenate([pool[2] for pool in pools]) + self.costs[self.parameters, held].sum(axis=(1, 2))[:, None]
        )
        scores = scores.ravel()
        keep = min(3 * self._width(), len(scores))
        top = np.argpartition(scores, keep - 1)[:keep]
        top = top[np.argsort(-scores[top])]  # a law that two bases reach keeps its better score
        top = top[np.isfinite(scores[top])]
        laws = zip((top // len(terms)).tolist(), terms[top % len(terms)].tolist(), scores[top].tolist(), strict=True)
        return {tuple(sorted((*bases[base], tuple(term)))): score for base, term, score in laws}


def _squares(base: Floats, solution: Floats, inverse: Floats, left: Floats, pools: list[Pool]) -> Floats:
    """By base and added term, the sum of squared errors; infinite where the term is of no use."""
    stacked = np.concatenate([left, base], axis=2)
    flat = stacked.reshape(len(base), -1, base.shape[-1])
    products = np.concatenate([flat @ pool[1] for pool in pools], axis=-1).reshape(*stacked.shape[:3], -1)
    pull, overlap = products[:, :, 0], products[:, :, 1:]
    displaced = inverse @ overlap
    novelty = 1 - np.einsum("gbtk,gbtk->gbk", overlap, displaced)
    # The new coefficient grows until it is best, or until it has pushed another one down to zero.
    crowding = (displaced / (solution[..., None] + TINY)).max(axis=2, initial=TINY)
    step = np.minimum(np.maximum(pull, 0) / np.maximum(novelty, DISTINCT), 1 / crowding) * (novelty > DISTINCT)
    gain = (step * (2 * pull - step * novelty)).sum(axis=0)
    return np.where(gain > 0, np.maximum((left**2).sum(axis=(0, 2, 3))[:, None] - gain, 0), np.inf)
