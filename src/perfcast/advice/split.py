"""Dividing nodes among coupled codes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.candidates import given_values
from perfcast.advice.equal_work import with_equal_work
from perfcast.advice.estimates import has_failed_like
from perfcast.advice.room import Room
from perfcast.model.model import DEFAULT_LEVEL, FittedModel, Prediction
from perfcast.model.whole_run import answer
from perfcast.runs.grid import grid
from perfcast.runs.layout import Layout
from perfcast.runs.roles import Role
from perfcast.runs.series import ScalingSeries
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats, Indices
from perfcast.support.errors import PerfcastError, located
from perfcast.support.notes import Caution, Note, about
from perfcast.support.options import option
from perfcast.support.text import listing

MOST_NODES = 200_000


def split_nodes(
    models: Mapping[str, FittedModel], nodes: int, values: Mapping[str, Mapping[str, Any]], ranks_per_node: int | None
) -> tuple[pd.DataFrame, Work, list[Note]]:
    if len(models) < 2:
        raise PerfcastError("A split needs two or more codes. Give a model for each.")
    if not isinstance(nodes, Integral) or not 1 <= nodes <= MOST_NODES:
        raise PerfcastError(f"The number of nodes must be a whole number from 1 to {MOST_NODES:,}, not {nodes!r}.")
    values, notes = with_equal_work(models, values)
    codes = {}
    for name, model in models.items():
        with located(name):
            codes[name] = _Code.of(model, values.get(name, {}), nodes, ranks_per_node)
    factors = _common_unit({name: code.work for name, code in codes.items()})
    if (least := sum(code.counts[0] for code in codes.values())) > nodes:
        smallest = listing(f"{name} {code.counts[0]}" for name, code in codes.items())
        raise PerfcastError(f"The codes need {least} nodes at least ({smallest}). Allow fewer, as in nodes=1:{nodes}.")
    times = [code.forecast(slice(None)).predicted * factors[name] for name, code in codes.items()]
    chosen = divide([code.counts for code in codes.values()], times, nodes)
    rows, notes = [], notes + [note for name, code in codes.items() for note in about(name, code.notes)]
    if set(factors.values()) != {1.0}:
        notes.append(f"In CSV and JSON, all times are in {next(iter(codes.values())).work.metric.unit}.")
    for place, (name, code) in enumerate(codes.items()):
        share = nodes // len(codes) + (place < nodes % len(codes))
        even = max(int(np.searchsorted(code.counts, share, side="right")) - 1, 0)
        prediction = code.forecast(slice(chosen[place], chosen[place] + 1))
        row, notes = prediction.results.iloc[0], notes + about(name, prediction.notes)
        band = {column: row[column] * factors[name] for column in ("predicted", "low", "high")}
        beside = {"even_nodes": code.counts[even], "even_predicted": times[place][even]}
        rows.append({"code": name, "nodes": code.counts[chosen[place]], **band, "beyond": row["beyond"], **beside})
    return pd.DataFrame(rows), next(iter(codes.values())).work, notes


def divide(counts: Sequence[Indices], times: Sequence[Floats], nodes: int) -> list[int]:
    """For each code, the place of its count. Exact even where more nodes are slower.

    The slowest code's time is one of the given times. With each as a limit, a code takes the fewest nodes it can.
    """
    limits = np.unique(np.concatenate(times))
    places = [np.searchsorted(-np.minimum.accumulate(own), -limits) for own in times]
    needed = sum(np.append(own, nodes + 1)[place] for own, place in zip(counts, places, strict=True))
    tightest = int(np.argmax(needed <= nodes))
    return [int(place[tightest]) for place in places]


@dataclass(frozen=True)
class _Code:
    model: FittedModel
    work: Work
    counts: Indices  # of nodes, rising
    points: pd.DataFrame  # one for each
    notes: list[Note]

    @classmethod
    def of(cls, model: FittedModel, values: Mapping[str, Any], nodes: int, per_node: int | None) -> "_Code":
        schema, layout, fixed = model.schema, Layout(model.schema), dict(values)
        allowed = fixed.pop("nodes", None)
        if "ranks_per_node" not in schema.names:
            per_node = fixed.pop("ranks_per_node", per_node)
        axis = next(iter([name for name in layout.nodes if name in schema.names]), None) or layout.axis({})
        if axis is None or layout.is_per_node(axis):
            raise PerfcastError(f"No parameter counts nodes or ranks: the runs vary in {listing(schema.names)}.")
        if axis in fixed or any(pd.api.types.is_list_like(value) for value in fixed.values()):
            raise PerfcastError("Give a range as nodes=8:96:8, and one value for each other parameter.")
        work = Work.of(model.dataset, fixed, needs_time=True)
        settings, stated = work.apart(fixed)
        given = given_values(model.dataset, settings)
        series = ScalingSeries.along(model.dataset, axis, given)
        if axis in layout.nodes:
            filling = [*schema.having(Role.RANKS_PER_NODE), "ranks_per_node"]
            given = {name: [per_node] for name in filling if per_node and name in series.filling} | given
            per_node = 1
        elif per_node is None and layout.full_nodes().get(axis, 0) >= 1:
            per_node = int(layout.full_nodes()[axis])
        elif not isinstance(per_node, Integral) or per_node < 1:
            raise PerfcastError(
                f"It was measured by {axis}. Say how many a node takes, with {option('ranks_per_node')}."
            )
        first = schema.settings[axis].low
        counts = np.arange(np.ceil(first / per_node), max(nodes, first) + 1) if allowed is None else np.unique(allowed)
        if counts.dtype.kind not in "iuf" or not len(counts) or counts[0] < 1 or np.any(counts % 1):
            raise PerfcastError("Its nodes must be whole numbers, 1 or more, as in nodes=8:96:8.")
        counts = counts[counts <= max(nodes, counts[0])].astype(int)
        key, notes = series.only(given)
        points = work.completed(series.at(key.merge(grid({axis: counts * int(per_node), **stated}), how="cross")))
        points, unfit = Room.of(model, DEFAULT_LEVEL).kept(points)
        counts, notes = counts[points.index], notes + unfit
        if (failing := has_failed_like(model, points)).all():
            raise PerfcastError("It failed on these node counts, or on similar ones. Allow others.")
        notes += [
            Caution(f"It has failed runs, so {failing.sum()} node counts, from {count}, are left out.")
            for count in counts[failing][:1]
        ]
        return cls(model, work, counts[~failing], points[~failing], notes)

    def forecast(self, rows: slice) -> Prediction:
        return answer(self.model, self.work, self.points[rows], DEFAULT_LEVEL)


def _common_unit(works: dict[str, Work]) -> dict[str, float]:
    """By code, the factor to the first code's unit."""
    if len({work.metric.unit for work in works.values()}) == 1 and not any(
        w.pace and not w.asked for w in works.values()
    ):
        return dict.fromkeys(works, 1.0)
    seconds = {}
    for name, work in works.items():
        with located(name):
            seconds[name] = work.whole_run_seconds("A split")
    return {name: own / next(iter(seconds.values())) for name, own in seconds.items()}
