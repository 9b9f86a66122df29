"""The models that users hold."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, cast

import pandas as pd

from perfcast.advice.room import Room
from perfcast.api.frames import Data, as_points, from_frame, runs_in, to_frame
from perfcast.api.handles import Forwarded, Handle
from perfcast.api.legend import add_legend
from perfcast.api.resolve import check_sources_kept, fitted
from perfcast.model import summary
from perfcast.model.changes import LevelChange
from perfcast.model.findings import Backtest, Cliff
from perfcast.model.group import FittedGroup, Ranking
from perfcast.model.model import DEFAULT_LEVEL, FittedModel, Prediction
from perfcast.model.validation import Validation
from perfcast.model.whole_run import answer
from perfcast.runs.extending import extended, extended_regions
from perfcast.runs.frames import beside
from perfcast.runs.groups import split_groups
from perfcast.runs.schema import Points
from perfcast.runs.selection import Names
from perfcast.runs.table import Runs
from perfcast.runs.work import Work
from perfcast.storage.file import save
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.files import PathLike
from perfcast.support.notes import about, announce
from perfcast.support.text import Line, as_html, as_text, listing

SHOWN_LAWS = 40


class Model(Handle[FittedModel]):
    """What `perfcast.fit` and `perfcast.load` return. Points are a DataFrame, a dict of lists, or keywords."""

    target = Forwarded[str]()
    unit = Forwarded[str | None]()
    params = Forwarded[list[str]]()
    method = Forwarded[str]()
    validation = Forwarded[Validation]()
    importance = Forwarded[dict[str, float]]()
    law = Forwarded[str | None]()
    cliffs = Forwarded[list[Cliff]]()
    changes = Forwarded[list[LevelChange]]()
    backtests = Forwarded[list[Backtest]]()

    @property
    def runs(self) -> pd.DataFrame:
        """The runs that the model was given, failed ones included, with all their results."""
        return to_frame(self._inner.all_runs)

    def predict(self, points: Points | None = None, **values: Any) -> Floats:
        """The typical (median) value of the target at each point. Warns of points beyond the data."""
        if isinstance(points := _given(points, values), Mapping):
            return self._answer(points, DEFAULT_LEVEL).predicted
        predicted, notes = self._inner.medians(from_frame(points))
        announce(notes)
        return predicted

    def predict_interval(
        self, points: Points | None = None, level: float = DEFAULT_LEVEL, **values: Any
    ) -> tuple[Floats, Floats]:
        """The bounds between which one new run lands with probability `level`."""
        prediction = self._answer(_given(points, values), level)
        return prediction.low, prediction.high

    def predict_table(self, points: Points | None = None, level: float = DEFAULT_LEVEL, **values: Any) -> pd.DataFrame:
        """The parameters, then `predicted`, `low`, `high` and `beyond`: how many times outside the measured range."""
        return self._answer(_given(points, values), level).table

    def _answer(self, points: Points, level: float) -> Prediction:
        """A DataFrame may be any table of runs, so its other columns state no work, and none of its rows is refused."""
        model = self._inner
        work = Work.among(model.dataset, points) if isinstance(points, Mapping) else Work.of(model.dataset, {})
        if set(work.asked) - set(model.schema.settings) or (work.asked and not work.pace):
            prediction = answer(model, work, work.completed(points), level)
        else:  # the model's own steps leave a rate as it is
            prediction = model.forecast(as_points(points), level)
            if isinstance(points, Mapping) and model.is_strict:
                prediction.query.check_answerable()
        announce(prediction.notes)
        return prediction

    def update(self, more_runs: Data) -> "Model":
        """A new model of the earlier runs and these, fitted with the same choices."""
        model = self._inner
        check_sources_kept(model)
        dataset = extended(model.given, runs_in(more_runs))
        return cast(Model, public(fitted(dataset, replace(model.options, device="auto"))))

    def save(self, path: PathLike) -> None:
        """Write the model file, atomically."""
        save(self._inner, path)

    def describe(self, *, law: bool = True) -> list[Line]:
        """The summary that `print` shows, as pairs of a heading and a text.

        Without `law`, it has none that the predictions do not come from, since that may not hold beyond the runs.
        """
        return summary.lines_of(self._inner, law=law)

    def to_dict(self) -> dict[str, Any]:
        """The summary that `perfcast fit --format json` prints."""
        return summary.facts(self._inner)

    def __repr__(self) -> str:
        return as_text(self.describe())

    def _repr_html_(self) -> str:
        return as_html(self.describe())


class ModelGroup(Handle[FittedGroup], Mapping[str, Model]):
    """What `perfcast.fit(runs, by=...)` returns: a `Model` under each group's name, the largest first."""

    by = Forwarded[str]()
    laws = Forwarded[pd.DataFrame]()
    skipped = Forwarded[dict[str, str]]()
    short_names = Forwarded[dict[str, str]]()

    @property
    def whole(self) -> Model | None:
        """Of a profile, the model of the whole program."""
        return Model(self._inner.whole) if self._inner.whole else None

    @property
    def runs(self) -> pd.DataFrame:
        return to_frame(self._inner.all_runs)

    def __getitem__(self, name: str) -> Model:
        return Model(self._inner[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._inner)

    def __len__(self) -> int:
        return len(self._inner)

    def select(self, globs: Names) -> "ModelGroup":
        """Only the groups whose name matches."""
        return ModelGroup(self._inner.select(globs))

    def predict_table(self, points: Points | None = None, level: float = DEFAULT_LEVEL, **values: Any) -> pd.DataFrame:
        """For each point, the groups from the largest prediction down.

        `share` is a group's part of the whole, and `share_before` that at the nearest measured point; for a point
        within the data, at the fewest processes. `grows` flags a share that rises by a quarter, to 1% or more.
        """
        ranking = self._inner.forecast(from_frame(_given(points, values)), level)
        announce(ranking.notes)
        return ranking.table

    def update(self, more_runs: Data) -> "ModelGroup":
        """New models of the earlier runs and these, fitted with the same choices."""
        group, more = self._inner, runs_in(more_runs)
        if group.whole:
            groups = extended_regions(group.dataset, group.all_runs.table, more)
        else:
            groups = split_groups(extended(group.dataset, more, group.by), group.by)
        return cast(ModelGroup, public(fitted(groups, replace(group.options, device="auto"))))

    def save(self, path: PathLike) -> None:
        """Write all the models to one model file, atomically."""
        save(self._inner, path)

    def describe(self) -> list[Line]:
        """The summary that `print` shows above the laws, as pairs of a heading and a text."""
        return summary.lines_of(self._inner)

    def __repr__(self) -> str:
        return as_text(self.describe()) + "\n\n" + self.laws.to_string(index=False, max_rows=SHOWN_LAWS)

    def _repr_html_(self) -> str:
        laws = self.laws.to_html(index=False, max_rows=SHOWN_LAWS, float_format="{:.3g}".format)
        return as_html(self.describe(), laws)


def _given(points: Points | None, values: dict[str, Any]) -> Points:
    if points is None or (values and isinstance(points, Mapping) and not values.keys() & points.keys()):
        return {**(points or {}), **values}
    if values:
        raise PerfcastError(f"Give {listing(values)} among the points, or give every value as a keyword.")
    return points


def predicted_table(model: FittedModel | FittedGroup, points: Runs, level: float) -> pd.DataFrame:
    work = Work.among(model.dataset, points)
    if isinstance(model, FittedModel):
        found: Prediction | Ranking = answer(model, work, work.completed(points), level)
    else:
        found = model.forecast(points, level, work)
    announce(found.notes)
    table = found.table
    if isinstance(model, FittedModel) and (model.memories or model.sites.machines):
        table = beside(table, _memory(model, work.completed(points), level).set_axis(table.index))
    elif isinstance(model, FittedGroup) and not model.whole and any(own.memories for own in model.values()):
        asked = work.completed(points)
        each = pd.concat({name: _memory(own, asked, level, name) for name, own in model.items()})
        rows = zip(table.iloc[:, 0], table.index // len(model), strict=True)
        table = beside(table, each.reindex(list(rows)).set_axis(table.index))
    add_legend(table, model, work, level)
    return table


def _memory(model: FittedModel, points: pd.DataFrame, level: float, group: str | None = None) -> pd.DataFrame:
    room = Room.of(model, level)
    notes = [*room.notes, *room.cautions(points)]
    announce(about(group, notes) if group else notes)
    return room.memory(points)


def public(model: FittedModel | FittedGroup) -> Model | ModelGroup:
    return Model(model) if isinstance(model, FittedModel) else ModelGroup(model)
