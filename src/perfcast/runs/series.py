"""Which runs form a scaling series, and what a series looks like at another count.

Along the axis, each other parameter does one of four things, which the runs show:

    held          it keeps its value, as threads and the problem's size do
    proportional  it keeps its ratio to the count, as ranks do along nodes
    following     it took one value at each count, as ranks that the code chose for PME do
    derived       a relation of the schema gives it

The values that are held, and the ratios, are the series' key.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from perfcast.runs.dataset import Dataset
from perfcast.runs.grid import grid
from perfcast.runs.layout import FEWEST_COUNTS, Layout
from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, TOTAL_ROLES, Role
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats, Indices
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.notes import Caution, Note
from perfcast.support.text import assignments

CORRELATED = 0.8  # with the count, on logarithmic axes; a value that was drawn at random is less so
EXTRA_VALUES = 1.25  # for each count, of a setting that still counts as a function of it
COUNTS = " counts"  # a column; no name of a user's starts with a space


@dataclass(frozen=True)
class ScalingSeries:
    dataset: Dataset
    axis: str
    held: list[str] = field(default_factory=list)
    proportional: list[str] = field(default_factory=list)
    following: list[str] = field(default_factory=list)

    @classmethod
    def along(cls, dataset: Dataset, axis: str, given: Collection[str] = (), *, weak: bool = False) -> "ScalingSeries":
        """What the user has `given` is held. If the scaling is said to be `weak`, sizes grow where they can."""
        schema, series = dataset.schema, cls(dataset, axis)
        held, moving = list[str](), list[str]()
        for name in sorted(schema.names, key=lambda name: (name not in given, name in schema.dependents)):
            if schema.role(name) is Role.STEPS or name not in _determined(schema, [axis, *held, *moving]):
                (moving if name not in given and series._moves(name, weak) else held).append(name)
        proportional = [name for name in moving if series._is_total(name)]
        series = replace(series, held=held, proportional=proportional)
        following = [name for name in moving if name not in proportional and series._follows(name)]
        for name in [name for name in moving if name not in proportional + following]:
            is_ratio = series._counts_per(series._ratios(name, series.runs)) >= series._counts_per(series.runs[name])
            (proportional if is_ratio and schema.settings[name].low >= 0 else held).append(name)
        return cls(dataset, axis, held, proportional, following)

    @property
    def schema(self) -> Schema:
        return self.dataset.schema

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each measured configuration."""
        return self.schema.decode(self.dataset.repeats.points)

    @property
    def moving(self) -> list[str]:
        return [*self.proportional, *self.following]

    @cached_property
    def ratio_names(self) -> dict[str, str]:
        """Such as `ranks_per_node`, by parameter."""
        nodes = Layout(self.schema).nodes
        pairs = {name: (self.axis, name) if name in nodes else (name, self.axis) for name in self.proportional}
        return {name: f"{above}_per_{below.removesuffix('s')}" for name, (above, below) in pairs.items()}

    @property
    def filling(self) -> list[str]:
        """The part of the key that says how a node is filled."""
        names = [name for name in self.held + self.proportional if self.schema.role(name) in PROCESS_ROLES]
        return [self.ratio_names.get(name, name) for name in names]

    def fullest(self, nodes: str) -> float:
        """The most of the count that ran on one node."""
        return float((self.runs[self.axis] / self.runs[nodes]).max())

    def keys(self, points: pd.DataFrame) -> pd.DataFrame:
        return points[self.held].assign(**{own: self._ratios(name, points) for name, own in self.ratio_names.items()})

    def at(self, keys: pd.DataFrame) -> pd.DataFrame:
        """The points of these keys and counts, as they were measured where they were. Other columns are kept."""
        points, counts = keys.reset_index(drop=True), keys[self.axis].to_numpy(float)
        names = [name for name in self._measured.columns if name not in self.schema.having(Role.STEPS)]
        row = _first_match(points, self._measured, names)
        for name in self.moving:
            setting, measured = self.schema.settings[name], self.runs[name].to_numpy()
            if name in self.following:
                values = self._followed(name, points)
            else:
                ratios = points.pop(self.ratio_names[name]).to_numpy(float)
                values = counts / ratios if self.schema.role(name) is Role.NODES else counts * ratios
                values = np.ceil(values.round(6)) if setting.kind == "integer" else values
            points[name] = np.where(row >= 0, measured[row], setting.decode(values))
        return self.dataset.completed(points).set_axis(keys.index)

    def like_best(self, points: pd.DataFrame) -> pd.DataFrame:
        """The points' counts and held values, with the ratios of the best-measured series that has those values."""
        held = [name for name in self.held if name not in self.schema.having(Role.STEPS)]
        rows = self.ranked.iloc[np.maximum(_first_match(points, self.ranked, held), 0)]
        ratios = {name: rows[name].to_numpy() for name in self.ratio_names.values()}
        return self.at(points[[self.axis, *self.held]].assign(**ratios))

    def counts_of(self, keys: pd.DataFrame) -> list[Floats]:
        """For each key, the counts at which it ran. With too few, those of its filling, or else all that ran."""
        measured, found = self._measured, dict[int, Floats]()
        enough = min(FEWEST_COUNTS, measured[self.axis].nunique())
        whole = [name for name in measured.columns if name != self.axis and name not in self.schema.having(Role.STEPS)]
        for names in (whole, [name for name in whole if name not in self.schema.amounts], self.filling, []):
            first, asked = _first_match(measured, measured, names), _first_match(keys, measured, names)
            wanted = np.isin(first, asked)  # a large table has thousands of series, and each group takes time
            counts = measured[self.axis][wanted].groupby(first[wanted]).unique().to_dict()
            for place, row in enumerate(asked):
                if place not in found and len(counts.get(row, ())) >= enough:
                    found[place] = np.sort(counts[row]).astype(float)
            if len(found) == len(keys):
                break
        return [found[place] for place in range(len(keys))]

    def chosen(self, given: Mapping[str, Any]) -> pd.DataFrame:
        """The keys for every combination of the given values: the best-measured series of each category.

        That is the largest problem among those that ran at enough counts, then the one with most, then the fastest.
        """
        ranked, parts = self.ranked, []
        categories = [name for name in self.held if self.schema.settings[name].is_category and name not in given]
        for values in grid(given).to_dict("records") or [{}]:
            own = ranked
            for name, value in values.items():
                own = own[own[name] == value] if name in own and (own[name] == value).any() else own
            own = own.drop_duplicates(categories) if categories else own[:1]
            own = own[own[COUNTS] >= min(FEWEST_COUNTS, own[COUNTS].max())].sort_values(categories)
            parts.append(own.assign(**{str(name): value for name, value in values.items()}))
        return pd.concat(parts, ignore_index=True).drop(columns=COUNTS)

    def only(self, given: Mapping[str, Any]) -> tuple[pd.DataFrame, list[Note]]:
        """The key for one value of each. How a node is filled can be guessed, but not what the problem is."""
        keys, steps = self.chosen(given), self.schema.having(Role.STEPS)
        lacking = [name for name in [*self.held, *self.ratio_names.values()] if name not in [*given, *steps]]
        for name in [name for name in lacking if name in self.held and name not in self.filling]:
            if keys[name].nunique() > 1 or not self.schema.settings[name].is_category:
                raise PerfcastError(
                    f"No value for {name}, which the runs had as {self.schema.settings[name].measured}."
                )
        guessed = [name for name in lacking if self.ranked[name].nunique() > 1]
        key = assignments(keys[guessed].iloc[0].to_dict())
        said = f"Where nothing is said, a run is like the best-measured ones: {key}."
        return keys[:1], [Caution(said)] if guessed else []

    @cached_property
    def ranked(self) -> pd.DataFrame:
        """Each measured key, the best measured first, with its number of counts."""
        schema, measured = self.schema, self._measured
        steps = [name for name in schema.having(Role.STEPS) if name in measured]
        names = [name for name in measured.columns if name != self.axis and name not in steps]
        group = _first_match(measured, measured, names)
        values = self.dataset.repeats.values
        slowness = schema.metric.sign * np.log(np.maximum(values, np.finfo(float).tiny))
        slowness += np.log(measured[self.axis].to_numpy(float) / Layout(schema).product(schema.steps, self.runs))
        counts = measured[self.axis].groupby(group).transform("nunique").to_numpy()
        sizes = [-measured[name].to_numpy(float) for name in reversed(names) if name in schema.amounts]
        cost = pd.Series(slowness).groupby(group).transform("mean").to_numpy()
        order = np.lexsort([cost, -counts, *sizes, -np.minimum(counts, FEWEST_COUNTS)])
        keys = measured.assign(**{name: measured[name].groupby(group).transform("max") for name in steps})
        return keys.assign(**{COUNTS: counts}).drop(columns=self.axis).take(order[group[order] == order])

    def counts_among(self, given: Mapping[str, list[Any]]) -> tuple[list[Any], dict[str, list[Any]]]:
        """The counts that the values give, and the other values. 768 ranks are 32 nodes, if every node had 24."""
        tied = [
            name
            for name in given
            if name in _determined(self.schema, [self.axis, *self.held]) and name not in self.held
        ]
        others = {name: values for name, values in given.items() if name not in tied}
        if strangers := [name for name in others if name not in [*self.schema.settings, *self.ratio_names.values()]]:
            raise unknown("parameter", strangers[0], [*self.schema.names, *self.ratio_names.values()])
        if not tied or self.axis not in self.schema.determined_by(given):
            return [], dict(given)
        keys = self.chosen(others)[self.held].drop_duplicates()
        points = grid({name: given[name] for name in tied})
        points = points.merge(keys, how="cross") if self.held else points
        return np.unique(self.schema.with_followers(points)[self.axis]).tolist(), others

    @cached_property
    def _measured(self) -> pd.DataFrame:
        return self.keys(self.runs).assign(**{self.axis: self.runs[self.axis]})

    def _ratios(self, name: str, points: pd.DataFrame) -> Floats:
        if self.schema.settings[name].is_category:
            return np.arange(len(points), dtype=float)
        values, counts = points[name].to_numpy(float), points[self.axis].to_numpy(float)
        if self.schema.role(name) is Role.NODES:  # a node that is not full belongs to the series that fills nodes
            fullest = self.fullest(name)
            return np.asarray(np.where(values == np.ceil(counts / fullest), fullest, counts / values))
        ratios: Floats = values / counts
        if self.schema.role(name) not in SIZE_ROLES:
            return ratios
        unit = 10 ** (np.floor(np.log10(ratios)) - 1)  # a mesh grows with the count only to about two digits
        return np.asarray((ratios / unit).round() * unit)

    def _counts_per(self, values: Any) -> float:
        """At how many counts a run's value is typically found."""
        group, counts = pd.factorize(np.asarray(values))[0], pd.factorize(self.runs[self.axis].to_numpy())[0]
        pairs = np.unique(group * len(counts) + counts)
        return float(np.bincount(pairs // len(counts))[group].mean())

    def _is_total(self, name: str) -> bool:
        """A count of which each node or GPU gets a fixed number. Further ranks are a part of the first."""
        layout = Layout(self.schema)
        counts = layout.nodes + layout.gpus + layout.processes + self.schema.having(Role.RANKS)[:1]
        return self.schema.role(name) in TOTAL_ROLES and name in counts

    def _moves(self, name: str, weak: bool) -> bool:
        role, layout = self.schema.role(name), Layout(self.schema)
        as_held, as_ratio = self._counts_per(self.runs[name]), self._counts_per(self._ratios(name, self.runs))
        if role is Role.STEPS or (layout.is_per_node(name) and self.axis in layout.nodes):
            return False
        if role is Role.EDGE:  # the sides of a mesh may take turns to double
            as_held = self._counts_per(layout.product(self.schema.having(Role.EDGE), self.runs))
        if role in SIZE_ROLES:
            return as_held < 2 or (weak and as_ratio >= 2)
        if layout.is_per_node(name):  # the GPUs of a node share its cores
            return self.axis in layout.gpus and self.runs.groupby(self.axis)[name].nunique().max() == 1
        return as_held < 2 or as_ratio > as_held or (as_ratio == as_held and self._is_total(name))

    def _follows(self, name: str) -> bool:
        measured, setting = self._measured, self.schema.settings[name]
        if len(measured.assign(**{name: self.runs[name]}).drop_duplicates()) > EXTRA_VALUES * len(
            measured.drop_duplicates()
        ):
            return False
        if setting.is_category:
            return self._counts_per(self.runs[name]) == 1 and setting.count >= FEWEST_COUNTS
        group = _first_match(measured, measured, [own for own in measured.columns if own != self.axis])
        logs = pd.DataFrame(np.log([self.runs[self.axis], self.runs[name] + (1 - setting.low) * (setting.low <= 0)]).T)
        x, y = (logs - logs.groupby(group).transform("mean")).to_numpy().T
        return bool(abs(x @ y) > CORRELATED * np.linalg.norm(x) * np.linalg.norm(y))

    def _followed(self, name: str, points: pd.DataFrame) -> Floats:
        """Between the series' own values. Beyond them it keeps its ratio to the count, if it grew with the count."""
        setting, measured = self.schema.settings[name], self._measured
        names = [own for own in measured.columns if own != self.axis and own in points]
        group, asked = _first_match(measured, measured, names), _first_match(points, measured, names)
        values, counts = np.empty(len(points)), points[self.axis].to_numpy(float)
        for row in np.unique(asked):
            own = self.runs[group == row] if row >= 0 else self.runs
            known = pd.Series(setting.encode(own[name])).groupby(own[self.axis].to_numpy(float)).first()
            x, y, here = known.index.to_numpy(), known.to_numpy(), counts[asked == row]
            if setting.is_category:
                values[asked == row] = y[np.abs(np.log(x / here[:, None])).argmin(axis=1)]
                continue
            power = np.clip(np.log(y[-1] / y[0]) / np.log(x[-1] / x[0]), 0, 1) if y.min() > 0 < len(x) - 1 else 0
            power = round(6 * power) / 6  # in proportion, or as the side of a square or a cube
            values[asked == row] = np.interp(here, x, y) * (here / np.clip(here, x[0], x[-1])) ** power
        return np.maximum(values.round(), min(setting.low, 1)) if setting.kind == "integer" else values


def _determined(schema: Schema, names: list[str]) -> set[str]:
    """Ranks give their nodes where those are rounded up, but nodes do not give the ranks."""
    known = set(names)
    for _ in range(2):
        usable = [own for own in schema.relations if not own.rounds_up or own.leaders[0] in known]
        known = replace(schema, relations=[own for own in usable if own.follower not in schema.steps]).determined_by(
            known
        )
    return known


def _first_match(points: pd.DataFrame, rows: pd.DataFrame, names: list[str]) -> Indices:
    """For each point, the first of the rows that has its values in these columns; -1 if none has."""
    if not names:
        return np.zeros(len(points), dtype=np.intp)
    firsts = {key: row for row, key in reversed(list(enumerate(zip(*(rows[n].tolist() for n in names), strict=True))))}
    keys = zip(*(points[name].tolist() for name in names), strict=True)
    return np.array([firsts.get(key, -1) for key in keys], dtype=np.intp)
