"""How many ranks the fullest node has, and on how many nodes they are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.dataset import Dataset
from perfcast.runs.evidence import Column
from perfcast.runs.layout import Layout
from perfcast.runs.roles import Role
from perfcast.runs.setting_roles import role_by_name
from perfcast.support.arrays import Floats


@dataclass(frozen=True)
class Placement:
    """A count that is no setting is taken to go with the settings as it did in the runs."""

    dataset: Dataset

    @property
    def is_one_process(self) -> bool:
        counts = (Role.NODES, Role.RANKS, Role.RANKS_PER_NODE, Role.CORES, Role.GPUS, Role.GPUS_PER_NODE, Role.GRID)
        return not any((self.in_runs(role) > 1).any() for role in counts)

    @property
    def knows_ranks(self) -> bool:
        return self.is_one_process or bool(np.isfinite(self._ranks_in_runs).any())

    @property
    def knows_nodes(self) -> bool:
        counted = np.isfinite(self.in_runs(Role.NODES)).any() or self._settings(Role.RANKS_PER_NODE)
        return bool(counted) or self._layout.node_counts(self.dataset.runs) is not None

    def in_runs(self, role: Role) -> Floats:
        """Each run's count, be it a setting or not; NaN where it is unknown."""
        runs = self.dataset.runs
        if names := self._settings(role):
            return self._layout.product(names, runs)
        return self._companions.get(role, np.full(len(runs), np.nan))

    def ranks(self, points: pd.DataFrame) -> Floats:
        """NaN if the runs do not show them."""
        runs, cores, nodes = self.dataset.runs, self._settings(Role.CORES), self._settings(Role.NODES)
        if counted := self._settings(Role.RANKS) or self._settings(Role.GRID):
            return self._layout.product(counted, points)
        if per_node := self._settings(Role.RANKS_PER_NODE):
            return self._layout.product(per_node, points) * self._given_nodes(points)
        if self.is_one_process:
            return np.ones(len(points))
        gpus = self._layout.gpus or self._settings(Role.GPUS_PER_NODE)
        filled = gpus or cores or nodes
        sharing = self._settings(Role.THREADS) if filled and not gpus else []  # more threads leave room for fewer ranks

        def room(table: pd.DataFrame) -> Floats:
            return np.asarray(self._layout.product(filled, table) / self._layout.product(sharing, table))

        return _rounded_up(room(points) * _largest(self._ranks_in_runs / room(runs)))

    def nodes(self, points: pd.DataFrame) -> Floats:
        """Where they are no parameter, as many as the ranks fill. Where nothing says what fills one, one."""
        ranks = self.ranks(points)
        if set(self._settings(Role.NODES)) & set(self.dataset.schema.names):
            return self._given_nodes(points)
        if per_node := self._settings(Role.RANKS_PER_NODE):
            return _rounded_up(ranks / self._layout.product(per_node, points))
        shown, cores_per_node = self.in_runs(Role.NODES), self.dataset.schema.cores_per_node
        if np.isnan(shown).all() and (filled := self._layout.node_counts(points)) is not None:
            return filled
        if self._layout.gpus and (gpus := self.dataset.schema.gpus_per_node) and not (shown > 1).any():
            return _rounded_up(self._layout.product(self._layout.gpus, points) / gpus)
        needed, used = self._cores(points, ranks), self._cores(self.dataset.runs, self._ranks_in_runs)
        if np.isnan(used).all() or not self.dataset.schema.process_columns:
            return np.full(len(points), np.nan_to_num(-_largest(-shown), nan=1))
        # People add a node when theirs is full, so runs on several show what one holds.
        fullest = _largest(used / shown)
        holds = fullest if (shown > 1).any() else np.fmax(fullest, cores_per_node) if cores_per_node else np.inf
        return np.asarray(np.fmax(_rounded_up(needed / holds), self._given_nodes(points)))

    def ranks_on_fullest_node(self, points: pd.DataFrame) -> Floats:
        return _rounded_up(self.ranks(points) / self.nodes(points))

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self.dataset.schema)

    @cached_property
    def _companions(self) -> dict[Role, Floats]:
        runs = self.dataset.runs
        names = [name for name in self.dataset.schema.companions if name in runs and name not in vocabulary.HARDWARE]
        columns = (Column(pd.to_numeric(runs[name], errors="coerce")) for name in reversed(names))
        return {role_by_name(column): column.numbers for column in columns if column.is_positive}

    @cached_property
    def _ranks_in_runs(self) -> Floats:
        nodes, threads = np.nan_to_num(self.in_runs(Role.NODES), nan=1), self.in_runs(Role.THREADS)
        gpus = self._layout.gpus or self._settings(Role.GPUS_PER_NODE)
        ways = [
            self.in_runs(Role.RANKS),
            self.in_runs(Role.GRID) if self._settings(Role.GRID) else np.nan,
            self.in_runs(Role.RANKS_PER_NODE) * nodes,
            self._layout.product(gpus, self.dataset.runs) if gpus else np.nan,  # a rank drives one GPU
            self.in_runs(Role.CORES) / threads,
        ]
        return np.asarray(next((way for way in ways if np.isfinite(way).any()), ways[0]))

    def _settings(self, role: Role) -> list[str]:
        return self.dataset.schema.having(role) if role is Role.GRID else self._layout.named(role)

    def _given_nodes(self, points: pd.DataFrame) -> Floats:
        return self._layout.product(self._layout.nodes, points)

    def _cores(self, points: pd.DataFrame, ranks: Floats) -> Floats:
        if cores := self._settings(Role.CORES):
            return self._layout.product(cores, points)
        return np.asarray(ranks * self._layout.product(self._settings(Role.THREADS), points))


def _largest(values: Floats) -> float:
    """NaN if none is known."""
    return float(np.fmax.reduce(values, initial=np.nan))


def _rounded_up(counts: Floats) -> Floats:
    return np.asarray(np.ceil(counts.round(9)))
