"""The memory that a run needs on its fullest node or GPU, and whether the machine has it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from perfcast.machines.moving import size_ratio
from perfcast.machines.sites import Sites, is_same_hardware
from perfcast.model.model import FittedModel
from perfcast.runs.dataset import Dataset
from perfcast.runs.layout import Layout
from perfcast.runs.memory import MemoryUse
from perfcast.runs.placement import Placement
from perfcast.runs.roles import TOTAL_ROLES, MemoryScope, Role
from perfcast.runs.schema import labels
from perfcast.support.arrays import Floats, Mask, row_places
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Note
from perfcast.support.options import option

SURELY_ONE_NODE = 64  # cores; more may be several nodes, where nothing says what a node holds
AS_MEASURED = 1.05  # a forecast this near what a run held is no more than that


@dataclass(frozen=True)
class Footprint:
    fitted: FittedModel  # of the figure that the runs give, on their own machine
    dataset: Dataset  # whose points are asked about
    sites: Sites  # where those would run
    measured: Dataset | None  # the runs that were really made there

    @classmethod
    def all_of(cls, model: FittedModel) -> list["Footprint"]:
        return [cls(memory, model.dataset, model.sites, model.measured) for memory in model.memories]

    @cached_property
    def use(self) -> MemoryUse:
        return MemoryUse(self.fitted.dataset, self.fitted.schema.metric)

    @property
    def is_of_gpu(self) -> bool:
        return self.use.scope is MemoryScope.GPU

    @property
    def notes(self) -> list[Note]:
        said = [f"The memory is not shown. {self.use.question}"] if self.use.question else self.use.notes
        return [*said, f"The ranks are taken to share one node. {_placement_remedy()}"] if self._lacks_nodes else said

    def shown(self, points: pd.DataFrame, level: float) -> Floats:
        """(points, 2): the typical bytes and their upper bound; NaN where they are unknown."""
        if self.use.question:
            return np.full((len(points), 2), np.nan)
        layout = Layout(self.dataset.schema)
        is_unsure = self._lacks_nodes & (layout.product(layout.processes, points) > SURELY_ONE_NODE)
        return np.where(is_unsure[:, None], np.nan, self._at_most(points, level))

    def cautions(self, points: pd.DataFrame) -> list[Note]:
        """Those of the fit of memory, such as that a point lies beyond the runs."""
        return [] if self._is_elsewhere else self.fitted.medians(points.filter(list(self.fitted.schema.settings)))[1]

    def capacity(self, points: pd.DataFrame) -> Floats:
        """The machine's, or else what the accounting shows that a node has; NaN if neither is known."""
        stated = self.sites.figures("memory_per_gpu" if self.is_of_gpu else "memory_per_node", points)
        return stated.fillna(np.nan if self._is_elsewhere else self.use.allocated or np.nan).to_numpy(float)

    def fits(self, points: pd.DataFrame, level: float) -> Mask:
        """At the interval's upper end. Where a figure is unclear and its worst reading would not fit, it asks."""
        capacity = self.capacity(points)
        if np.isnan(capacity).all():
            return np.ones(len(points), dtype=bool)
        typical, high = self._at_most(points, level).T
        fits = ~(high > capacity) | (self._has_run(points) & (typical <= np.fmax(capacity, self._held(points))))
        if not fits.all() and self.use.question:
            raise PerfcastError(f"Whether this fits in memory is unclear. {self.use.question}")
        if not fits.all() and self._lacks_nodes:
            raise PerfcastError(
                f"Whether this fits in memory depends on the ranks that share a node. {_placement_remedy()}"
            )
        return np.asarray(fits)

    def _at_most(self, points: pd.DataFrame, level: float) -> Floats:
        """(points, 2), by the worst reading of whatever is unclear."""
        schema, band = self.fitted.schema, np.full((len(points), 2), np.nan)
        points = self.dataset.schema.with_constants(points)
        known = np.ones(len(points), dtype=bool)
        for name, setting in schema.settings.items():  # memory may be known for only some levels of a category
            if setting.is_category and name in points and not (self._is_elsewhere and setting.count == 1):
                known &= labels(points[name]).isin(setting.levels).to_numpy()
            elif setting.is_category:
                points = points.drop(columns=name, errors="ignore")
        if not known.any() or not schema.determined_by(points.columns).issuperset(schema.names):
            return band
        here = self._on_own_machine(points[known])
        prediction = self.fitted.forecast(here[[name for name in schema.settings if name in here]], level)
        factors = self.use.on_fullest_node(here)
        if self.use.question:
            ranks = Placement(self.fitted.dataset).ranks_on_fullest_node(here)
            factors = np.where(np.isnan(ranks), schema.cores_per_node or np.inf, ranks) * (1 if schema.unit else np.inf)
        if self._is_elsewhere and not self.is_of_gpu:
            factors = (
                factors * Placement(self.fitted.dataset).nodes(here) / Placement(self.dataset).nodes(points[known])
            )
        factors = factors * (schema.metric.bytes_per_unit or 1)  # a target keeps its own unit
        band[known] = np.column_stack([prediction.predicted, prediction.high]) * factors[:, None]
        return band

    def _on_own_machine(self, points: pd.DataFrame) -> pd.DataFrame:
        """The same processes, on the nodes that they would take where the memory was measured."""
        schema, here, there = self.fitted.schema, self.fitted.sites.only, self.sites.only
        nodes = Layout(schema).nodes
        if not (self._is_elsewhere and here and there and nodes and nodes[0] in points):
            return points
        totals = [name for name in schema.having(*TOTAL_ROLES) if name not in nodes and name in points]
        if nodes[0] not in schema.names or nodes[0] in schema.determined_by(totals):
            return schema.with_constants(schema.with_followers(points.drop(columns=nodes)))
        spread = np.maximum(points[nodes[0]] * size_ratio(here, there), 1) / points[nodes[0]]
        per_node = [name for name in schema.having(Role.RANKS_PER_NODE, Role.GPUS_PER_NODE) if name in points]
        return points.assign(**{nodes[0]: points[nodes[0]] * spread}, **{n: points[n] / spread for n in per_node})

    def _has_run(self, points: pd.DataFrame) -> Mask:
        """With any number of steps."""
        if self.measured is None:
            return np.zeros(len(points), dtype=bool)
        schema = self.dataset.schema
        kept = [own for name, own in schema.settings.items() if schema.role(name) is not Role.STEPS]
        asked, ran = (schema.with_constants(table) for table in (points, self.measured.successes))
        if not kept:
            return np.ones(len(points), dtype=bool)
        return row_places(*(np.column_stack([own.encode(t[own.name]) for own in kept]) for t in (asked, ran))) >= 0

    def _held(self, points: pd.DataFrame) -> Floats:
        """What finished runs held on a node of this size. Ranks share pages, so their sum may pass the capacity."""
        key = "memory_per_gpu" if self.is_of_gpu else "memory_per_node"
        is_smaller = self.sites.figures(key, points) < self.fitted.sites.figures(key, points).fillna(np.inf)
        runs = self.fitted.dataset.successes
        most = AS_MEASURED * np.fmax.reduce(runs[self.fitted.target].to_numpy(float) * self.use.on_fullest_node(runs))
        return np.where(is_smaller | self._is_elsewhere, 0, most)

    @cached_property
    def _is_elsewhere(self) -> bool:
        here, there = self.fitted.sites.only, self.sites.only
        if self.fitted.dataset.sources != self.dataset.sources or self.measured is None:
            return True
        return bool(here and there and here.processor and not is_same_hardware(here, there))

    @cached_property
    def _lacks_nodes(self) -> bool:
        placement = Placement(self.dataset)
        is_shared = self.use.scope in (MemoryScope.RANK, MemoryScope.TOTAL) and not placement.is_one_process
        return is_shared and not placement.knows_nodes


def _placement_remedy() -> str:
    return f"Add a column of nodes, or give cores_per_node with {option('machines')}."
