"""The memory that a run needs on its fullest node or GPU, and whether the machine has it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from perfcast.machines.moving import FILLING, size_ratio, sizes_of_a_node
from perfcast.machines.sites import Sites, has_gpus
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
from perfcast.support.text import format_bytes

SURELY_ONE_NODE = 64  # cores; more may be several nodes, where nothing says what a node holds
AS_MEASURED = 1.05  # a forecast this near what a run held is no more than that


@dataclass(frozen=True)
class Footprint:
    fitted: FittedModel  # of the figure that the runs give, on their own machine
    dataset: Dataset  # whose points are asked about
    sites: Sites  # where those would run
    measured: Dataset | None  # the runs that were really made there
    is_borrowed: bool  # from another machine

    @classmethod
    def all_of(cls, model: FittedModel) -> list["Footprint"]:
        return [
            cls(memory, model.dataset, model.sites, model.measured, model.borrows_memory) for memory in model.memories
        ]

    @cached_property
    def use(self) -> MemoryUse:
        return MemoryUse(self.fitted.dataset, self.fitted.schema.metric)

    @property
    def is_of_gpu(self) -> bool:
        return self.use.scope is MemoryScope.GPU

    @property
    def is_unclear(self) -> bool:
        return bool(self.use.question) or self._lacks_nodes

    @property
    def notes(self) -> list[Note]:
        said = [f"The memory is not shown. {self.use.question}"] if self.use.question else self.use.notes
        point = self.dataset.successes[:1]
        if self.is_borrowed and self.sites.figures(self._key, point).isna().all() and self.capacity(point)[0] > 0:
            had = format_bytes(self.capacity(point)[0])
            said = [*said, f"That machine states no {self._key}, so a node is taken to have {had}, as in the runs."]
        shared = f"The ranks are taken to share one node, so no memory is shown above {SURELY_ONE_NODE} cores."
        return [*said, f"{shared} {_placement_remedy()}"] if self._lacks_nodes else said

    def shown(self, points: pd.DataFrame, level: float) -> Floats:
        """(points, 2): the typical bytes and their upper bound; NaN where they are unknown."""
        if self.use.question:
            return np.full((len(points), 2), np.nan)
        layout = Layout(self.dataset.schema)
        is_unsure = self._lacks_nodes & (layout.product(layout.processes, points) > SURELY_ONE_NODE)
        return np.where(is_unsure[:, None], np.nan, self._at_most(points, level))

    def cautions(self, points: pd.DataFrame) -> list[Note]:
        """Those of the fit of memory, such as that a point lies beyond the runs."""
        return [] if self.is_borrowed else self.fitted.medians(points.filter(list(self.fitted.schema.settings)))[1]

    def capacity(self, points: pd.DataFrame) -> Floats:
        """The machine's, or else that of the runs' machine, or what the accounting shows; NaN if none is known."""
        stated = self.sites.figures(self._key, points)
        if not (self.is_of_gpu and self.is_borrowed):
            stated = stated.fillna(self.fitted.sites.figures(self._key, points))
        return stated.fillna(self.use.allocated or np.nan).to_numpy(float)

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
            if setting.is_category and name in points and not (self.is_borrowed and setting.count == 1):
                known &= labels(points[name]).isin(setting.levels).to_numpy()
            elif setting.is_category:
                points = points.drop(columns=name, errors="ignore")
        if not known.any() or not schema.determined_by(points.columns).issuperset(schema.names):
            return band
        points = points[known]
        if not self.is_borrowed or self._size_ratio == 1:
            band[known] = self._on_a_node(points, level)
            return band
        here = self._with_same_processes(points)
        spread = Placement(self.fitted.dataset).nodes(here) / Placement(self.dataset).nodes(points)
        here = here.assign(**{name: here[name] / spread for name in sizes_of_a_node(schema) if name in here})
        found = self._on_a_node(here, level) * (1 if self.is_of_gpu else spread[:, None])
        # Runs that count no ranks do not show whether their memory is a node's or its ranks', so `high` allows both.
        if not self.is_of_gpu and (sizes_of_a_node(schema) or not schema.having(*FILLING)):
            filling = [name for name in schema.having(*FILLING) if name in points]
            alike = self._on_a_node(points.assign(**{name: points[name] / self._size_ratio for name in filling}), level)
            found = np.column_stack([alike[:, 0], np.maximum(alike[:, 1], found[:, 1])])
        band[known] = found
        return band

    def _on_a_node(self, points: pd.DataFrame, level: float) -> Floats:
        """Of the machine where the memory was measured."""
        schema = self.fitted.schema
        prediction = self.fitted.forecast(points.filter(list(schema.settings)), level)
        factors = self.use.on_fullest_node(points)
        if self.use.question:
            ranks = Placement(self.fitted.dataset).ranks_on_fullest_node(points)
            factors = np.where(np.isnan(ranks), schema.cores_per_node or np.inf, ranks) * (1 if schema.unit else np.inf)
        factors = factors * (schema.metric.bytes_per_unit or 1)  # a target keeps its own unit
        return np.asarray(np.column_stack([prediction.predicted, prediction.high]) * factors[:, None])

    def _with_same_processes(self, points: pd.DataFrame) -> pd.DataFrame:
        """On the nodes that they would take where the memory was measured, be it a fraction of one."""
        schema, nodes = self.fitted.schema, Layout(self.fitted.schema).nodes
        if not nodes or nodes[0] not in points:
            return points
        totals = [name for name in schema.having(*TOTAL_ROLES) if name not in nodes and name in points]
        if totals and (nodes[0] not in schema.names or nodes[0] in schema.determined_by(totals)):
            return schema.with_constants(schema.with_followers(points.drop(columns=nodes)))
        per_node = [name for name in schema.having(Role.RANKS_PER_NODE, Role.GPUS_PER_NODE) if name in points]
        ratio = self._size_ratio
        return points.assign(**{nodes[0]: points[nodes[0]] * ratio}, **{n: points[n] / ratio for n in per_node})

    @cached_property
    def _size_ratio(self) -> float:
        here, there = self.fitted.sites.only, self.sites.only
        return size_ratio(here, there) if here and there and has_gpus(here) == has_gpus(there) else 1.0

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
        own = self.fitted.sites.figures(self._key, points).fillna(self.use.allocated or np.inf)
        is_smaller = self.sites.figures(self._key, points) < own
        runs = self.fitted.dataset.successes
        most = AS_MEASURED * np.fmax.reduce(runs[self.fitted.target].to_numpy(float) * self.use.on_fullest_node(runs))
        return np.where(is_smaller | self.is_borrowed, 0, most)

    @property
    def _key(self) -> str:
        return "memory_per_gpu" if self.is_of_gpu else "memory_per_node"

    @cached_property
    def _lacks_nodes(self) -> bool:
        placement = Placement(self.dataset)
        is_shared = self.use.scope in (MemoryScope.RANK, MemoryScope.TOTAL) and not placement.is_one_process
        return is_shared and not placement.knows_nodes


def _placement_remedy() -> str:
    return f"Add a column of nodes, or give cores_per_node with {option('machines')}."
