"""Nodes, ranks, threads and GPUs together: what is charged, what a scaling study runs along, and what is possible."""

from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.roles import PER_NODE_ROLES, Role
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats, Mask
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Note
from perfcast.support.text import pluralise

FEWEST_COUNTS = 3  # of a series that shows how the code scales


@dataclass(frozen=True)
class Bound:
    """The product of some counts, over that of others, cannot pass `most`."""

    above: list[str]
    below: list[str]
    most: float
    text: str
    is_capacity: bool = False  # the fullest node of any run
    unless_beyond: tuple[str, ...] = ()  # a larger count for one node than any run had says that the node is larger


@dataclass(frozen=True)
class Layout:
    """Each list of names stands for the product of those settings."""

    schema: Schema

    @property
    def nodes(self) -> list[str]:
        return self.named(Role.NODES)

    @property
    def gpus(self) -> list[str]:
        """Empty where the runs give only a node's GPUs, and not the nodes."""
        total, per_node, settings = self.named(Role.GPUS), self.named(Role.GPUS_PER_NODE), self.schema.settings
        if total and self.nodes:
            gpus, nodes = settings[total[0]], settings[self.nodes[0]]
            if gpus.high < nodes.high or gpus.count == 1 < nodes.count:  # they can only be those of one node
                return self.nodes + total
        spans_nodes = not self.nodes and self.named(Role.RANKS) + self.named(Role.CORES)
        return total or ([] if spans_nodes or not per_node else self.nodes + per_node)

    @property
    def processes(self) -> list[str]:
        """The processing elements that share the work: cores where the runs count them."""
        threads, per_node = self.named(Role.THREADS), self.named(Role.RANKS_PER_NODE)
        # Beside nodes alone, threads only say how the nodes are filled.
        fills_nodes = self._varies(self.nodes) and not per_node
        products = [
            (self.named(Role.CORES), []),
            (self.named(Role.RANKS), threads),
            (self.schema.having(Role.GRID), threads),
            (self.named(Role.GPUS), []),
            (self.nodes + (per_node or self.named(Role.GPUS_PER_NODE)), [] if fills_nodes else threads),
        ]
        varied = (counts + more for counts, more in products if self._varies(counts))
        return next(varied, None) or next((counts + more for counts, more in products if counts), threads)

    @property
    def charged(self) -> list[str]:
        """What is paid for by the hour: GPUs, else nodes however they are filled, else cores."""
        return self.gpus or self.nodes or self.processes

    @property
    def unit(self) -> str:
        return "GPU-hours" if self.gpus else "node-hours" if self.nodes else "core-hours" if self.charged else "hours"

    def product(self, names: list[str], points: pd.DataFrame) -> Floats:
        factors = [points[n].to_numpy(float) if n in points else self.schema.settings[n].low for n in names]
        return np.asarray(np.prod(np.broadcast_arrays(np.ones(len(points)), *factors), axis=0))

    def axis(self, given: Mapping[str, Sized]) -> str | None:
        """What a scaling study runs along: a count that was given several values, or else what is charged."""
        schema = self.schema
        counts = [schema.names[column] for column in schema.process_columns]
        order = [*self.gpus, *self.nodes, *self.processes, *counts]
        counts.sort(key=lambda name: (self.is_per_node(name), order.index(name)))
        if not (self._varies(self.gpus) or self._varies(self.nodes)):  # of ranks and threads, one that shows a trend
            counts.sort(key=lambda name: schema.settings[name].count < FEWEST_COUNTS)
        pinned = schema.determined_by(name for name, values in given.items() if len(values) == 1)
        several = [name for name in counts if len(given.get(name, ())) > 1]
        # Several ways to fill a node are several series, unless the nodes are pinned.
        asked = [name for name in several if not self.is_per_node(name) or counts[0] in pinned]
        return next(iter(asked + counts), None)

    def growing_with(self, axis: str) -> list[str]:
        """What twice the axis should make twice as fast. More ranks with fewer threads are no more cores."""
        if self._varies(self.gpus) and self.schema.determined_by([axis]).issuperset(self.gpus):
            return self.gpus
        return self.processes if axis in self.processes and axis not in self.charged[: len(self.nodes)] else [axis]

    def is_per_node(self, name: str) -> bool:
        return self.schema.role(name) in PER_NODE_ROLES or (len(self.gpus) > 1 and name == self.gpus[1])

    def bounds(self, runs: pd.DataFrame) -> list[Bound]:
        """None of which a run breaks, since a column may not mean what its name says."""
        bounds = [*self._orders(), *(self._capacities(runs) if len(runs) else [])]
        return [bound for bound in bounds if self.keeps(bound, runs).all()]

    def keeps(self, bound: Bound, points: pd.DataFrame) -> Mask:
        kept = self.product(bound.above, points) <= bound.most * self.product(bound.below, points) * (1 + 1e-9)
        for name in bound.unless_beyond:
            kept |= self.product([name], points) > self.schema.settings[name].high
        return kept

    def is_possible(self, points: pd.DataFrame, runs: pd.DataFrame) -> Mask:
        return np.asarray(
            np.all([np.ones(len(points)), *(self.keeps(own, points) for own in self.bounds(runs))], axis=0)
        )

    def possible(
        self, points: pd.DataFrame, runs: pd.DataFrame, *, any_filling: bool = False
    ) -> tuple[pd.DataFrame, list[Note]]:
        """The points that can run. `any_filling` allows more on a node than any run had."""
        notes = []
        for bound in [bound for bound in self.bounds(runs) if not (any_filling and bound.is_capacity)]:
            if not (kept := self.keeps(bound, points)).any():
                raise PerfcastError(f"None of these layouts can run, since {bound.text}. Give other values.")
            notes += [] if kept.all() else [f"Left out {pluralise(int((~kept).sum()), 'layout')}, since {bound.text}."]
            points = points[kept]
        return points, notes

    def _orders(self) -> Iterator[Bound]:
        schema, ranks, cores = self.schema, self.named(Role.RANKS), self.named(Role.CORES)
        numbers = [name for name in schema.names if not schema.settings[name].is_category]
        parts = [n for n in numbers if schema.role(n) in (Role.RANKS, Role.SETTING) and vocabulary.counts_processes(n)]
        pairs = [(self.nodes, more) for more in (ranks, cores, self.gpus[:1])] + [(ranks, cores)]
        pairs += [([part], ranks) for part in parts if "ranks" in part.lower()]
        for few, many in pairs:
            if few != many and self._varies(few) and self._varies(many):
                yield Bound(few, many, 1, f"{few[0]} cannot exceed {many[0]}")

    def _capacities(self, runs: pd.DataFrame) -> Iterator[Bound]:
        """What the machine's node has. Also, people add a node when theirs is full, so runs on several show it."""
        threads, per_node = self.named(Role.THREADS), self.named(Role.RANKS_PER_NODE)
        cores, gpus = self.schema.cores_per_node, self.schema.gpus_per_node
        ranks = self.named(Role.RANKS) and self.named(Role.RANKS) + threads
        totals = [(self.named(Role.CORES), cores), (ranks, cores), (self.gpus, gpus)] if self.nodes else []
        loads = [(total, self.nodes, has) for total, has in totals if total and self._varies(total[:1])]
        if (per_node and threads) or (cores and self._varies(per_node + threads)):
            loads.append((per_node + threads, [], cores))
        for above, below, has in loads:
            most = float((self.product(above, runs) / self.product(below, runs)).max())
            counted = " × ".join(name for name in above if name not in below)
            if has and has >= most:
                yield Bound(above, below, has, f"a node has room for {has} {counted}", True)
            elif has or (self.nodes and self.schema.settings[self.nodes[0]].high > 1):
                larger = () if has else tuple(filter(self.is_per_node, above))
                yield Bound(above, below, most, f"no run had more than {most:g} {counted} on a node", True, larger)

    def node_counts(self, points: pd.DataFrame) -> Floats | None:
        """Where no setting gives them, as many as the machine's nodes are filled. None if that is unknown."""
        if self.nodes:
            return self.product(self.nodes, points)
        for counts, size in ((self.gpus, self.schema.gpus_per_node), (self.processes, self.schema.cores_per_node)):
            if counts and size:
                return np.asarray(np.ceil(self.product(counts, points) / size))
        return None

    def full_nodes(self) -> dict[str, float]:
        """Where the runs do not count their nodes, the value of a count at which it fills one."""
        counts, size = (
            (self.gpus, self.schema.gpus_per_node) if self.gpus else (self.processes, self.schema.cores_per_node)
        )
        varied = [name for name in counts if name in self.schema.names]
        if not size or len(varied) != 1 or self._varies(self.nodes):
            return {}
        others = np.prod([self.schema.settings[name].low for name in counts if name not in [*varied, *self.nodes]])
        return {varied[0]: float(size / others)}

    def named(self, role: Role) -> list[str]:
        """Of several with one role, the largest: the others are parts of it, as ranks for I/O are."""
        names, settings = self.schema.having(role), self.schema.settings
        return sorted(names, key=lambda name: (settings[name].count == 1, -settings[name].high))[:1]

    def _varies(self, names: list[str]) -> bool:
        return not set(names).isdisjoint(self.schema.names)
