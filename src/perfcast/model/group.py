"""A model for each region, kernel or other group, and their ranking at a target scale."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from perfcast.methods.law.text import right_side
from perfcast.model.model import DEFAULT_LEVEL, FitOptions, FittedModel, check_level
from perfcast.model.query import Query
from perfcast.runs.calltree import short_names
from perfcast.runs.dataset import Dataset
from perfcast.runs.frames import beside
from perfcast.runs.regions import matching
from perfcast.runs.schema import Points, Schema, as_table
from perfcast.runs.selection import Names, as_list
from perfcast.runs.table import Runs
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats, Mask
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.notes import Caution, Note, about
from perfcast.support.text import listing

GROWTH, SMALLEST_SHARE = 1.25, 0.01  # a share is flagged if it grows by this factor, to at least this much


class UnknownGroup(PerfcastError, KeyError):
    __str__ = PerfcastError.__str__  # a KeyError would put the message in quotes


@dataclass(frozen=True)
class Ranking:
    """For each point in turn, a row per group, from the largest prediction down."""

    groups: pd.Series
    settings: pd.DataFrame
    results: pd.DataFrame  # predicted, low, high, beyond, share, share_before, grows and law
    notes: list[Note]

    @property
    def table(self) -> pd.DataFrame:
        return beside(pd.concat([self.groups, self.settings], axis=1), self.results)


@dataclass(frozen=True, repr=False, eq=False)
class FittedGroup(Mapping[str, FittedModel]):
    """A model under each group's name, the largest first. `perfcast.ModelGroup` wraps it."""

    by: str
    dataset: Dataset
    options: FitOptions
    models: Mapping[str, FittedModel]
    skipped: dict[str, str]  # the groups without a model, and why
    whole: FittedModel | None = None  # of regions, the whole program

    def __getitem__(self, name: str) -> FittedModel:
        if name not in self.models:
            raise UnknownGroup(self.skipped.get(name) or str(unknown(self.by, name, self.models)))
        return self.models[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.models)

    def __len__(self) -> int:
        return len(self.models)

    @property
    def schema(self) -> Schema:
        return self.dataset.schema

    @property
    def all_runs(self) -> Runs:
        """The runs of the groups that have a model."""
        tables = {name: (model.past or model.dataset).runs for name, model in self.items()}
        runs = pd.concat(tables, names=[self.by, None]).reset_index(self.by).reset_index(drop=True)
        return self.dataset.described(runs)

    @property
    def laws(self) -> pd.DataFrame:
        """For each group: its largest measured value, its model's method and held-out error, and its law."""
        rows = [
            (name, model.dataset.repeats.values.max(), model.method, model.validation.medape, _right_side(model))
            for name, model in self.items()
        ]
        return pd.DataFrame(rows, columns=[self.by, "largest", "method", "medape", "law"])

    @property
    def short_names(self) -> dict[str, str]:
        """For each group, as little of its call path as tells it from the others."""
        short = short_names(self) if self.whole else {}
        return {name: short.get(name, name).replace("\\/", "/") for name in self}

    @property
    def notes(self) -> list[Note]:
        members = [*self.items(), *([("The whole program", self.whole)] if self.whole else [])]
        return [note for name, model in members for note in about(name, model.notes)]

    def select(self, globs: Names) -> Self:
        """Only the groups whose name matches."""
        dataset = replace(self.dataset, schema=replace(self.schema, region_globs=as_list(globs)))
        models = {name: self.models[name] for name in matching(list(self), globs)}
        return replace(self, dataset=dataset, models=models, skipped={})

    def forecast(self, points: Points, level: float = DEFAULT_LEVEL, work: Work | None = None) -> Ranking:
        """With the `work` of a command, it refuses what the runs say nothing of."""
        check_level(level)
        points = work.completed(points) if work else points
        query = Query.of(self.dataset, points, may_assume=next(iter(self.values())).is_strict)
        if work:
            query.check_answerable()
        both, size = self.schema.decode(np.vstack([query.x, self._before(query.x)])), len(query.x)
        both = both.assign(**{setting.name: setting.decode(np.tile(values, 2)) for setting, values in query.fixed})
        bands, holds, failed = self._bands(both, level)
        with np.errstate(invalid="ignore", divide="ignore"):
            shares = bands[..., 0] / self._totals(both, bands[..., 0])
        if work and work.asked:
            ends, factors = [0, work.power, -work.power], np.tile(work.factors(as_table(points)), 2)[:, None]
            bands[..., :3] = factors * bands[..., :3][..., ends] ** work.power
        now, before = shares[:, :size].T.ravel(), shares[:, size:].T.ravel()
        results = pd.DataFrame(
            bands[:, :size].swapaxes(0, 1).reshape(-1, 4), columns=["predicted", "low", "high", "beyond"]
        ).assign(
            share=now,
            share_before=before,
            grows=(now >= GROWTH * before) & (now >= SMALLEST_SHARE),
            law=np.where(holds[:, :size].T, [_right_side(model) for model in self.values()], "").ravel(),
        )
        first = next(iter(self.values()))
        notes = list(query.cautions([], first.proportional, knows_startup=bool(first.steady)))
        if self.skipped:
            names = listing(self.skipped)
            notes.append(Caution(f"Not ranked, for lack of a model: {names}. Measure more configurations of these."))
        if failed:
            notes.append(Caution(f"No prediction for {listing(failed)}, which never ran with these settings."))
        point = np.repeat(np.arange(size), len(self))
        order = np.lexsort((-results["predicted"], point))
        return Ranking(
            pd.Series(np.tile(list(self), size)[order], name=self.by),
            query.settings.iloc[point[order]].reset_index(drop=True),
            results.iloc[order].reset_index(drop=True),
            notes,
        )

    def _before(self, x: Floats) -> Floats:
        parameters = self.schema.parameters
        low = np.array([-np.inf if p.is_category else p.low for p in parameters])
        high = np.array([np.inf if p.is_category else p.high for p in parameters])
        nearest, smallest = np.clip(x, low, high), x.copy()
        scales = list(self.schema.process_columns) or np.flatnonzero(np.isfinite(low)).tolist()
        smallest[:, scales] = low[scales]
        return np.where((nearest == x).all(axis=1, keepdims=True), smallest, nearest)

    def _bands(self, points: pd.DataFrame, level: float) -> tuple[Floats, Mask, list[str]]:
        """(groups, points, 4): predicted, low, high and beyond. Also where each law holds, and who cannot predict."""
        bands, holds, failed = np.full((len(self), len(points), 4), np.nan), np.ones((len(self), len(points)), bool), []
        for place, (name, model) in enumerate(self.items()):
            try:
                prediction = model.forecast(points, level)
                bands[place], holds[place] = prediction.results, model.law_holds(prediction)
            except PerfcastError:  # it never ran with a category
                failed.append(name)
        return bands, holds, failed

    def _totals(self, points: pd.DataFrame, predicted: Floats) -> Floats:
        if self.schema.metric.higher_is_better:
            return np.full(len(points), np.nan)
        if self.whole is None:
            return np.asarray(np.nansum(predicted, axis=0))
        # Each model goes its own way beyond the data, so a region can outgrow the whole program's.
        return np.fmax(self.whole.medians(points)[0], np.fmax.reduce(predicted))


def _right_side(model: FittedModel) -> str:
    return right_side(model.formula, model.schema) if model.formula else ""
