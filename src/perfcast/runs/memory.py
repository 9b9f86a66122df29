"""The memory that the runs used, and what that comes to on the fullest node."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.dataset import Dataset
from perfcast.runs.extending import retargeted
from perfcast.runs.layout import Layout
from perfcast.runs.metric import Metric, MetricKind
from perfcast.runs.placement import Placement
from perfcast.runs.roles import ColumnRole, MemoryScope, Reason, Role
from perfcast.runs.table import lower_bound_column
from perfcast.support.arrays import Floats
from perfcast.support.notes import Note
from perfcast.support.options import option

AGREEMENT = 0.1  # a rank's figure stands for the node's if it misses that by less, as a log ratio
SMALLEST_NODE_BYTES, FEWEST_NODE_CORES = 16 << 30, 8  # an allocation of less is only a part of a cluster's node

_NOT_USE = vocabulary.DISPERSION | vocabulary.word_set(
    "limit request requested req free avail available capacity virtual"
)
_OWN_COUNTS = {"lammps": "LAMMPS", "espresso": "Quantum ESPRESSO"}  # formats whose figure is not the system's


def is_peak_of_memory(dataset: Dataset) -> bool:
    """A change in memory may be negative, and is then a quantity like any other."""
    values = dataset.successes[dataset.schema.target]
    return dataset.schema.metric.kind is MetricKind.MEMORY and bool(values.min() >= 0 < values.max())


@dataclass(frozen=True)
class MemoryUse:
    source: Dataset  # all the runs, with their own target
    metric: Metric  # the column of memory, in its own unit

    @classmethod
    def of(cls, dataset: Dataset) -> "MemoryUse | None":
        """The host's memory, by the column that says most. A rank's figure does, unless the node's contradicts it."""
        found = [use for use in cls._all(dataset) if use._stated is not MemoryScope.GPU]
        node = next((use for use in found if use._stated is MemoryScope.NODE and not use.question), None)
        if node and found[0]._stated is MemoryScope.RANK:
            rank = found[0]._bytes * found[0].on_fullest_node(dataset.runs)
            if (np.abs(np.log(rank / node._bytes)) > AGREEMENT).any():
                return node
        return next(iter(found), None)

    @classmethod
    def of_gpu(cls, dataset: Dataset) -> "MemoryUse | None":
        return next((use for use in cls._all(dataset) if use._stated is MemoryScope.GPU), None)

    @classmethod
    def _all(cls, dataset: Dataset) -> list["MemoryUse"]:
        """The best first. Of two that are otherwise alike the larger is the peak, and the other a mean or a part."""
        schema = dataset.schema
        metrics = [own for own in (schema.metric, *schema.results) if own.kind is MetricKind.MEMORY]
        uses = [cls(dataset, own) for own in metrics if not vocabulary.mentions(own.name, _NOT_USE)]

        def merit(use: MemoryUse) -> tuple[bool, int, int, float]:
            known = use._bytes[np.isfinite(use._bytes)]
            return not use.question, len(known), -[*MemoryScope, None].index(use._stated), float(np.median(known))

        return sorted((use for use in uses if np.isfinite(use._bytes).any()), key=merit, reverse=True)

    @cached_property
    def scope(self) -> MemoryScope | None:
        """None if nothing says it, and the readings differ for these runs."""
        is_alike = self._placement.is_one_process and not Layout(self.source.schema).gpus
        return self._stated or (MemoryScope.NODE if is_alike else None)

    @cached_property
    def dataset(self) -> Dataset:
        """The runs that have a figure or a lower bound of it, with that as the target, in bytes if it has a unit."""
        schema, name, bound = self.source.schema, self.metric.name, lower_bound_column(self.metric.name)
        figures = {column: self._in_bytes(column) for column in (name, bound) if column in self.source.runs}
        runs = schema.with_constants(self.source.runs).assign(**figures).dropna(how="all", subset=list(figures))
        if self.scope and schema.role(name) is not self.scope.value:  # a unit such as GB/node is about to go
            schema = replace(schema, roles=schema.roles | {name: ColumnRole(self.scope.value, Reason.BY_NAME)})
        metric = replace(self.metric, unit="B") if self.metric.bytes_per_unit else self.metric
        return retargeted(replace(self.source, schema=schema, runs=runs.reset_index(drop=True)), metric)

    @cached_property
    def question(self) -> str | None:
        """What the user must say before the figure can be compared with a capacity."""
        name = self.metric.name
        if not self.metric.bytes_per_unit:
            return f"{name} has no unit. Give it in the column's name, as in '{name} [MiB]'."
        if self.scope is None:
            return (
                f"{name} may be the memory of one rank, of a node, of the whole job or of a GPU. Say which with "
                f"{option('role', f'{name}=rank_memory')}, or node_memory, total_memory or gpu_memory."
            )
        if self.scope is MemoryScope.RANK and not self._placement.knows_ranks:
            cores = Layout(self.source.schema).named(Role.CORES)
            counted = (
                f"if each core had one, give {option('role', f'{cores[0]}=ranks')}" if cores else "add a column of them"
            )
            return (
                f"{name} is the memory of one rank, but the runs do not count their ranks: {counted}. "
                f"If it covers a whole node, give {option('role', f'{name}=node_memory')}."
            )
        return None

    @property
    def notes(self) -> list[Note]:
        """What the figure leaves out."""
        if program := _OWN_COUNTS.get(self.source.format):
            return [f"{self.metric.name} is {program}'s own count, which leaves out the executable and MPI's buffers."]
        return []

    def on_fullest_node(self, points: pd.DataFrame) -> Floats:
        """What the figure is multiplied by at each point; 1 for a GPU's. It is NaN while there is a `question`."""
        if self.question or self.scope in (MemoryScope.NODE, MemoryScope.GPU):
            return np.full(len(points), np.nan if self.question else 1.0)
        points, placement = self.source.schema.with_followers(points), self._placement
        ranks = placement.ranks_on_fullest_node(points)
        if self.scope is MemoryScope.RANK:
            return ranks
        return np.asarray(np.fmax(ranks / placement.ranks(points), 1 / placement.nodes(points)))

    @cached_property
    def allocated(self) -> int | None:
        """The bytes that a node has according to the accounting, if its jobs had whole nodes."""
        given = self._numbers(vocabulary.ALLOCATED)
        nodes, cores = (self._placement.in_runs(role) for role in (Role.NODES, Role.CORES))
        # A job asks for a second node when it fills the first.
        witnesses = np.isfinite(given) & ((nodes > 1) | ~(np.isfinite(given) & (nodes > 1)).any())
        if self.scope is MemoryScope.GPU or not witnesses.any():
            return None
        most = np.nanmax(given)
        is_a_part = most < SMALLEST_NODE_BYTES or ((cores / np.fmax(nodes, 1))[witnesses] < FEWEST_NODE_CORES).all()
        return None if is_a_part or (given[witnesses] < most).any() else int(most)

    @property
    def _stated(self) -> MemoryScope | None:
        return self.source.schema.memory_scope(self.metric.name)

    @cached_property
    def _placement(self) -> Placement:
        return Placement(self.source)

    @cached_property
    def _bytes(self) -> Floats:
        return self._in_bytes(self.metric.name)

    def _in_bytes(self, column: str) -> Floats:
        return self._numbers(column) * (self.metric.bytes_per_unit or 1)

    def _numbers(self, column: str) -> Floats:
        """NaN for 0 too, which tools print for what they did not gather."""
        cells = self.source.runs.reindex(columns=[column])[column]
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        return np.where(np.isfinite(numbers) & (numbers > 0), numbers, np.nan)
