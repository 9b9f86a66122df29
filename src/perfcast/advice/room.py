"""Whether a machine has room for a run: memory on its nodes and GPUs, and nodes in its queue."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from perfcast.machines.limits import restarts_for
from perfcast.machines.sites import Sites
from perfcast.machines.writing import duration_text
from perfcast.model.footprint import Footprint
from perfcast.model.model import FittedModel
from perfcast.runs.dataset import Dataset
from perfcast.runs.layout import Layout
from perfcast.runs.placement import Placement
from perfcast.runs.roles import SIZE_ROLES
from perfcast.runs.schema import label, labels
from perfcast.runs.series import ScalingSeries
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats, Mask
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.text import assignments, format_bytes, pluralise

MEMORY = ["memory", "memory_high", "gpu_memory", "gpu_memory_high"]
FURTHER_NODES = np.unique(np.r_[1:256, np.geomspace(256, 2**17, 200).round()])  # that are tried beyond a point's own
MOST_NAMED, MOST_REPAIRED = 3, 200  # rows that do not fit
TYPICAL = 1e-6  # the level of an interval that ends at the median


@dataclass(frozen=True)
class Room:
    dataset: Dataset
    sites: Sites
    footprints: list[Footprint]
    level: float

    @classmethod
    def of(cls, model: FittedModel, level: float) -> "Room":
        return cls(model.dataset, model.sites, Footprint.all_of(model), level)

    @property
    def notes(self) -> list[Note]:
        return [note for footprint in self.footprints for note in footprint.notes]

    def can_judge(self, points: pd.DataFrame) -> bool:
        """Whether there is anything to judge by, and these columns give every parameter."""
        schema = self.dataset.schema
        return bool(self.footprints or self.sites.machines) and schema.determined_by(points.columns).issuperset(
            schema.names
        )

    def memory(self, points: pd.DataFrame) -> pd.DataFrame:
        """Those of MEMORY that are known, in bytes."""
        columns: dict[str, Floats] = {}
        for footprint in self.footprints:
            if np.isfinite(band := footprint.shown(points, self.level)).any():
                columns |= dict(zip(MEMORY[2:] if footprint.is_of_gpu else MEMORY[:2], band.T.round(), strict=True))
        return pd.DataFrame(columns, points.index)

    def holds(self, points: pd.DataFrame, level: float | None = None) -> Mask:
        """As far as memory goes."""
        each = (footprint.fits(points, level or self.level) for footprint in self.footprints)
        return np.asarray(np.all([np.ones(len(points), dtype=bool), *each], axis=0))

    def kept(self, points: pd.DataFrame) -> tuple[pd.DataFrame, list[Note]]:
        """As `among`, but it refuses if none fits."""
        kept, notes = self.among(points)
        if not len(kept):  # the one point of a model without parameters has no columns
            raise PerfcastError(f"None of these configurations fits. {' '.join(notes)} Give other values.")
        return kept, notes

    def among(self, points: pd.DataFrame) -> tuple[pd.DataFrame, list[Note]]:
        """The points that fit."""
        holds, allowed, notes = self.holds(points), self._is_allowed(points), list[Note]()
        if len(unfit := points[~holds]):
            shortfall = self.shortfall(unfit.iloc[[int(self._nodes(unfit).argmax())]])
            notes.append(f"Left out {pluralise(len(unfit), 'configuration')} that may not fit in memory. {shortfall}")
        if count := int((~allowed).sum()):
            most = self.sites.figures("max_nodes", points).max()
            notes.append(
                f"Left out {pluralise(count, 'configuration')}, since a job may have {most:,.0f} nodes at most."
            )
        if (crowded := self._is_crowded(points)).any():
            notes.append(
                f"Left out {pluralise(int(crowded.sum()), 'layout')} with more on a node than its machine has."
            )
        return points[holds & allowed & ~crowded], notes

    def cautions(self, points: pd.DataFrame) -> list[Note]:
        """For points that the user chose. It refuses one that cannot be laid out."""
        for row in np.flatnonzero(self._is_crowded(points))[:1]:
            point = self._describe(points.iloc[[row]])
            raise PerfcastError(f"{point} cannot run, since that machine's node has fewer cores. Correct it.")
        try:
            found = [self.shortfall(points.iloc[[row]]) for row in np.flatnonzero(~self.holds(points))[:MOST_NAMED]]
        except PerfcastError as error:
            found = [str(error)]
        for row in np.flatnonzero(~self._is_allowed(points))[:1]:
            most = self.sites.figures("max_nodes", points).iloc[row]
            found.append(
                f"{self._describe(points.iloc[[row]])} needs more than the {most:,.0f} nodes that a job may have."
            )
        return list(map(Caution, found))

    def check(self, point: pd.DataFrame) -> list[Note]:
        """As `cautions`, but it refuses a run that is expected to run out of memory."""
        if not any(own.is_unclear for own in self.footprints) and not self.holds(point, TYPICAL).all():
            raise PerfcastError(self.shortfall(point))
        return self.cautions(point)

    def made_to_fit(self, points: pd.DataFrame) -> tuple[pd.DataFrame, list[Note]]:
        """A plan's rows. One that is expected to run out of memory has no cost, so it gets the nodes that it needs."""
        points, notes = points.copy(), list[Note]()
        doomed = points.index[~self.holds(points, TYPICAL)]
        if len(doomed) > MOST_REPAIRED:
            raise PerfcastError(f"{len(doomed)} rows do not fit in memory. {self.shortfall(points.loc[doomed[:1]])}")
        for row in doomed:
            said = self.shortfall(point := points.loc[[row]])
            if (fitting := self.smallest_fitting(point)) is None:
                raise PerfcastError(f"{said} Change that row of the plan.")
            points = pd.concat([points.drop(index=row), fitting.set_axis([row])]).loc[points.index]
            notes.append(Caution(f"{said} The budget has those in its place."))
        return points, notes + self.cautions(points)

    def shortfall(self, point: pd.DataFrame) -> str:
        """What one point that does not fit needs, and the fewest nodes that have it."""
        footprint = next(own for own in self.footprints if not own.fits(point, self.level).all())
        (typical, high), (capacity,) = footprint.shown(point, self.level)[0], footprint.capacity(point)
        text = (
            f"{self._describe(point)} needs about {format_bytes(typical)} (up to {format_bytes(high)}) on a "
            f"{'GPU' if footprint.is_of_gpu else 'node'} that has {format_bytes(capacity)}."
        )
        if (fewest := self.smallest_fitting(point)) is not None:
            nodes, axis = self._nodes(fewest)[0], str(self._axis)
            counted = "" if axis in Layout(self.dataset.schema).nodes else f" ({axis}={fewest[axis].iloc[0]})"
            if footprint.is_of_gpu and counted:
                return f"{text} The fewest that fit are {axis}={fewest[axis].iloc[0]}."
            return f"{text} The fewest nodes that fit are {nodes:,.0f}{counted}."
        return (
            f"{text} More nodes would not help, but fewer ranks on each may: measure such a run."
            if self._axis
            else text
        )

    def further_counts(self, points: pd.DataFrame) -> dict[str, list[float]]:
        """Where no point holds its problem, the smallest count that does and two more, by the count's name."""
        if self.holds(points).any():
            return {}
        fewest = self.smallest_fitting(points.iloc[[int(self._nodes(points).argmax())]])
        return {} if fewest is None else {str(self._axis): (fewest[self._axis].iloc[0] * np.array([1, 2, 4])).tolist()}

    def smallest_fitting(self, point: pd.DataFrame) -> pd.DataFrame | None:
        """The same problem, on as few more nodes as hold it, filled alike."""
        if (axis := self._axis) is None:
            return None
        schema = self.dataset.schema
        sizes = [name for name in schema.having(*SIZE_ROLES) if name in schema.names]
        series, point = ScalingSeries.along(self.dataset, axis, sizes), point.reset_index(drop=True)
        (nodes,), count = self._nodes(point), point[axis].iloc[0]
        counts = np.ceil(count / nodes * (nodes + FURTHER_NODES))
        others = point.drop(columns=[name for name in schema.names if name not in sizes])
        key = others.assign(**{str(name): own for name, own in series.keys(point).items()})
        tried = series.at(key.merge(pd.DataFrame({axis: schema.settings[axis].decode(counts)}), how="cross"))
        holds = self.holds(tried)
        return tried.iloc[[int(holds.argmax())]][point.columns] if holds.any() else None

    @cached_property
    def _axis(self) -> str | None:
        layout = Layout(self.dataset.schema)
        return None if (axis := layout.axis({})) is None or layout.is_per_node(axis) else axis

    def _nodes(self, points: pd.DataFrame) -> Floats:
        return Placement(self.dataset).nodes(points)

    def _is_crowded(self, points: pd.DataFrame) -> Mask:
        """With runs from several machines, the schema cannot say what a node holds."""
        layout, runs, column = Layout(self.dataset.schema), self.dataset.successes, self.sites.column
        if column not in points or not layout.nodes:
            return np.zeros(len(points), dtype=bool)
        asked, ran = (
            pd.Series(layout.product(layout.processes, own) / self._nodes(own), own.index) for own in (points, runs)
        )
        fullest = labels(points[column]).map(ran.groupby(labels(runs[column])).max())
        return (asked > np.maximum(self.sites.figures("cores_per_node", points), fullest)).to_numpy(bool)

    def _is_allowed(self, points: pd.DataFrame) -> Mask:
        most = self.sites.figures("max_nodes", points).to_numpy(float)
        return np.ones(len(points), dtype=bool) if np.isnan(most).all() else ~(self._nodes(points) > most)

    def _describe(self, point: pd.DataFrame) -> str:
        schema = self.dataset.schema
        varied = [
            name
            for name, own in schema.settings.items()
            if name in point and (own.count > 1 or label(point[name].iloc[0]) != own.measured)
        ]
        return assignments({name: point[name].iloc[0] for name in varied}) or "The run"


def over_the_limit(model: FittedModel, work: Work, high: float) -> list[Note]:
    """Of a run that may take `high`, in the unit of the answers."""
    limit = model.sites.only and model.sites.only.time_limit
    if not (limit and work.is_whole_run and work.seconds_per_unit) or high * work.seconds_per_unit <= limit:
        return []
    restarts = pluralise(int(restarts_for(high * work.seconds_per_unit, limit)), "restart")
    within = option("deadline", duration_text(limit))
    return [Caution(f"The queue's limit is {duration_text(limit)}, so this may need {restarts}. {within} avoids that.")]
