"""A model for each region, kernel or other group, and their ranking at a target scale."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from perfcast.model import notebook, summary
from perfcast.model.model import DEFAULT_LEVEL, Model, check_level
from perfcast.model.reach import Query
from perfcast.runs.dataset import Dataset
from perfcast.runs.regions import matching
from perfcast.runs.schema import Points, Schema
from perfcast.runs.selection import Names
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError, PerfcastWarning, unknown, warn
from perfcast.support.files import PathLike
from perfcast.support.text import Line, as_text, listing, pluralise

GROWTH, SMALLEST_SHARE = 1.25, 0.01  # a share is flagged if it grows by this factor, to at least this much


class UnknownGroup(PerfcastError, KeyError):
    __str__ = PerfcastError.__str__  # a KeyError would put the message in quotes


@dataclass(frozen=True, repr=False, eq=False)
class ModelGroup(Mapping[str, Model]):
    """What `perfcast.fit(runs, by=...)` returns: a `Model` under each group's name, the largest first."""

    by: str
    dataset: Dataset
    models: dict[str, Model]
    skipped: dict[str, str]  # the groups without a model, and why
    whole: Model | None = None  # of regions, the whole program

    def __getitem__(self, name: str) -> Model:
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
    def runs(self) -> pd.DataFrame:
        """The runs of the groups that have a model."""
        tables = {name: model.dataset.runs for name, model in self.items()}
        runs = pd.concat(tables, names=[self.by, None]).reset_index(self.by).reset_index(drop=True)
        runs.attrs = {"units": {self.schema.target: self.schema.unit} if self.schema.unit else {}}
        return runs

    @property
    def laws(self) -> pd.DataFrame:
        """For each group: its largest measured value, its model's method and held-out error, and its law."""
        rows = [
            (name, model.dataset.repeats.values.max(), model.method, model.validation.medape, _right_side(model))
            for name, model in self.items()
        ]
        return pd.DataFrame(rows, columns=[self.by, "largest", "method", "medape", "law"])

    def select(self, globs: Names) -> "ModelGroup":
        """Only the groups whose name matches."""
        return replace(self, models={name: self.models[name] for name in matching(list(self), globs)}, skipped={})

    def predict_table(self, points: Points, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """For each point, the groups from the largest prediction down.

        `share` is a group's part of the whole, and `share_before` that at the nearest measured point; for a point
        within the data, at the fewest processes. `grows` flags a share that rises by a quarter, to 1% or more.
        """
        check_level(level)
        query = Query.of(self.dataset, points)
        query.warn([])
        if self.skipped:
            warn(f"Not ranked, for lack of a model: {listing(self.skipped)}. Measure more configurations of these.")
        both, size = self.schema.decode(np.vstack([query.x, self._before(query.x)])), len(query.x)
        bands = self._bands(both, level)
        with np.errstate(invalid="ignore", divide="ignore"):
            shares = bands[..., 0] / self._totals(both, bands[..., 0])
        now, before = shares[:, :size].T.ravel(), shares[:, size:].T.ravel()
        results = pd.DataFrame(
            bands[:, :size].swapaxes(0, 1).reshape(-1, 4), columns=["predicted", "low", "high", "beyond"]
        )
        results = results.assign(
            share=now,
            share_before=before,
            grows=(now >= GROWTH * before) & (now >= SMALLEST_SHARE),
            law=np.tile([_right_side(model) for model in self.values()], size),
        )
        point = np.repeat(np.arange(size), len(self))
        settings = query.settings.iloc[point].reset_index(drop=True)
        settings.insert(0, self.by, np.tile(list(self), size))
        settings = settings.rename(columns=lambda name: f"{name}_parameter" if name in results else name)
        table = pd.concat([settings, results], axis=1)
        return table.iloc[np.lexsort((-results["predicted"], point))].reset_index(drop=True)

    def save(self, path: PathLike) -> None:
        """Write all the models to one model file, atomically."""
        from perfcast.storage.file import save

        save(self, path)

    def describe(self) -> list[Line]:
        lines = summary.describe_columns(replace(self.schema, region="") if self.whole else self.schema)
        by_law = sum(model.method == "law" for model in self.values())
        text = f"{pluralise(len(self), 'model')}, by {self.by}"
        text += f"; the {by_law:,} smallest use their law alone" if 0 < by_law < len(self) else ""
        skipped = listing(f"{name} ({why})" for name, why in self.skipped.items())
        return [*lines, ("Groups", text), *([("No model", skipped)] if skipped else [])]

    def __str__(self) -> str:
        return as_text(self.describe()) + "\n\n" + self.laws.to_string(index=False, max_rows=40)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        laws = self.laws.to_html(index=False, max_rows=40, float_format="{:.3g}".format)
        return notebook.as_html(self.describe()) + notebook.without_mathematics(laws)

    def _before(self, x: Floats) -> Floats:
        parameters = self.schema.parameters
        low = np.array([-np.inf if p.is_category else p.low for p in parameters])
        high = np.array([np.inf if p.is_category else p.high for p in parameters])
        nearest, smallest = np.clip(x, low, high), x.copy()
        scales = list(self.schema.process_columns) or np.flatnonzero(np.isfinite(low)).tolist()
        smallest[:, scales] = low[scales]
        return np.where((nearest == x).all(axis=1, keepdims=True), smallest, nearest)

    def _bands(self, points: pd.DataFrame, level: float) -> Floats:
        """By group and point: the prediction, its interval, and how far it lies beyond that group's own runs."""
        bands, failed = np.full((len(self), len(points), 4), np.nan), []
        for band, (name, model) in zip(bands, self.items(), strict=True):
            try:
                with warnings.catch_warnings(action="ignore", category=PerfcastWarning):
                    band[:] = model.predict_table(points, level).iloc[:, -4:]
            except PerfcastError:  # it never ran with one of the categories
                failed.append(name)
        if failed:
            warn(f"No prediction for {listing(failed)}, which never ran with these settings.")
        return bands

    def _totals(self, points: pd.DataFrame, predicted: Floats) -> Floats:
        if self.schema.target_kind == "rate":
            return np.full(len(points), np.nan)
        if self.whole is None:
            return np.asarray(np.nansum(predicted, axis=0))
        # Each model goes its own way beyond the data, so a region can outgrow the whole program's.
        return np.fmax(self.whole.form(self.schema.encode(points)), np.fmax.reduce(predicted))


def _right_side(model: Model) -> str:
    return (model.law or "").partition("≈ ")[2]
