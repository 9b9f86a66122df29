"""Matching another machine's model to the new machine's runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from perfcast.machines.sites import Sites
from perfcast.methods.common.forecaster import Forecaster
from perfcast.methods.common.scale import TargetScale
from perfcast.methods.transfer.bridge import Bridge, Link
from perfcast.runs.dataset import Dataset, understand
from perfcast.runs.options import ColumnOptions
from perfcast.runs.quantities import conversion, parse_number
from perfcast.runs.roles import ColumnKind
from perfcast.runs.schema import Parameter, Schema
from perfcast.runs.selection import match_name
from perfcast.runs.table import Runs
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.options import option
from perfcast.support.text import listing

STAND_INS = 8  # enough for an average, and each costs a prediction


@dataclass(frozen=True)
class SourceMachine:
    name: str
    dataset: Dataset
    form: Forecaster
    skill: float  # the share of its own runs' variation that it predicts
    notes: list[Note]
    sites: Sites = field(default_factory=Sites)

    def counterpart(self, name: str) -> Parameter | None:
        schema = self.dataset.schema
        found = match_name(name, schema.names)
        return None if found is None else schema.parameters[schema.names.index(found)]

    def check(self, schema: Schema) -> Iterator[Note]:
        """Refuse runs with another kind of target or no shared parameter, and warn of parameters that they lack."""
        own, settings = self.dataset.schema, [*schema.parameters, *schema.constants]
        theirs, ours = own.metric, schema.metric
        if theirs.measures_speed and ours.measures_speed and theirs.sign != ours.sign:
            raise PerfcastError(
                f"{self.name} measures a {theirs.noun} ({own.target}), but the new runs a {ours.noun} "
                f"({schema.target}). Choose a column that both have with {option('target')}, or convert one of them."
            )
        if not any(self.counterpart(setting.name) for setting in settings):
            raise PerfcastError(
                f"{self.name} varies {listing(own.names)}, and the new runs have none of these "
                f"(they have {listing(s.name for s in settings) or 'no parameter'}). Give the columns the same names."
            )
        for name in own.names:
            if not match_name(name, [setting.name for setting in settings]):
                ignored = match_name(name, schema.ignored)
                why = (
                    f"it was left out of the new runs ({schema.ignored[ignored]})"
                    if ignored
                    else "the new runs lack it"
                )
                remedy = f"Name it in {option('params')}" if ignored else "Add the column"
                yield Caution(f"{self.name} is averaged over {name}, because {why}. {remedy} to use its effect.")

    def bridge(self, parameters: Sequence[Parameter]) -> Bridge:
        """From points that have a column for each of `parameters`."""
        links = dict.fromkeys(self.dataset.schema.names, Link(None))
        for column, here in enumerate(parameters):
            if there := self.counterpart(here.name):
                links[there.name] = self._link(column, here, there)
        repeats = self.dataset.repeats
        open_columns = [
            place for place, link in enumerate(links.values()) if link.column is None or link.codes is not None
        ]
        _, distinct = np.unique(repeats.points[:, open_columns or [0]], axis=0, return_index=True)
        stand_ins = repeats.points[np.random.default_rng(0).permutation(distinct)[:STAND_INS]]
        return Bridge(self.form, TargetScale.of(repeats.values), list(links.values()), stand_ins)

    def log_prediction(self, points: pd.DataFrame) -> Floats:
        """At each row, in its own unit, and averaged over what the rows leave open."""
        shared = [Parameter.of(points[name]) for name in points.columns if self.counterpart(str(name))]
        if not shared:
            raise PerfcastError(
                f"{self.name} varies {listing(self.dataset.schema.names)}, and the points have none of these "
                f"(they have {listing(points.columns)}). Give the columns the same names."
            )
        return self.bridge(shared)(np.column_stack([p.encode(points[p.name]) for p in shared]))[0]

    def points(self, bridge: Bridge, columns: int) -> Floats:
        """Its measured configurations in the new machine's columns; NaN where they have no value there."""
        own = self.dataset.repeats.points
        points = np.full((len(own), columns), np.nan)
        for place, link in enumerate(bridge.links):
            if link.column is not None:
                back = Link(place, 1 / link.factor, None if link.codes is None else link.codes[:, ::-1])
                points[:, link.column] = back(own)
        return points

    def _link(self, column: int, here: Parameter, there: Parameter) -> Link:
        pairs: list[tuple[float | None, float | None]]
        if here.is_category:
            pairs = [(code, _value(there, level)) for code, level in enumerate(here.levels)]
        elif there.is_category:
            pairs = [(_value(here, level), code) for code, level in enumerate(there.levels)]
        else:
            factor = conversion(here.unit, there.unit) if here.unit and there.unit and here.unit != there.unit else 1.0
            if factor is None:
                raise PerfcastError(
                    f"{self.name} has {there.name} in {there.unit}, but the new runs in {here.unit}. Convert it."
                )
            return Link(column, factor)
        return Link(column, codes=np.array([pair for pair in pairs if None not in pair], dtype=float).reshape(-1, 2))


def with_settings_of(sources: Sequence[SourceMachine], dataset: Dataset, runs: Runs, columns: ColumnOptions) -> Dataset:
    """`dataset` is how the new runs read alone. A few may not show that a column was chosen, but the sources do."""
    chosen = {
        name: ColumnKind.PARAMETER for name in runs.table.columns if any(own.counterpart(name) for own in sources)
    }
    if chosen.keys().isdisjoint(dataset.schema.ignored):
        return dataset
    return understand(replace(runs, kinds={**chosen, **runs.kinds}), columns)


def united(dataset: Dataset, sources: Sequence[SourceMachine]) -> Dataset:
    """The new runs, with the parameters and categories that the sources add.

    Ranges stay those of the new runs, so that `beyond` still says how far a point is from this machine's evidence.
    """
    schema = dataset.schema
    settings = [*schema.parameters, *schema.constants]
    for source in sources:
        settings = [_widened(setting, source.counterpart(setting.name)) for setting in settings]
    return replace(
        dataset,
        schema=replace(
            schema,
            parameters=[setting for setting in settings if setting.count > 1],
            constants=[setting for setting in settings if setting.count == 1],
            relations=[r for r in schema.relations if not any(_unties(source, r.names) for source in sources)],
            confounds=[],  # the sources add levels, and may have compared them
            lookups=[k for k in schema.lookups if not any(_unties(source, [k.name, k.number]) for source in sources)],
        ),
    )


def _value(parameter: Parameter, level: str) -> float | None:
    """How `parameter` encodes a level, if it can."""
    if not parameter.is_category:
        return parse_number(level)
    try:
        return float(parameter.encode(pd.Series([level]))[0])
    except PerfcastError:
        return None


def _widened(here: Parameter, there: Parameter | None) -> Parameter:
    if there is None or here.is_category != there.is_category:
        return here
    if not here.is_category:
        # A range that starts above zero would refuse the zeros that the source measured.
        low = min(here.low, 0.0) if there.low <= 0 else here.low
        return replace(here, count=max(here.count, 2), low=low)
    added = [level for level in there.levels if _value(here, level) is None]
    if len(added) == len(there.levels):  # other machines' names, say
        return here
    return replace(here, count=here.count + len(added), levels=sorted(here.levels + added))


def _unties(source: SourceMachine, names: list[str]) -> bool:
    """Whether the source varied these parameters apart."""
    schema, theirs = source.dataset.schema, {there.name for name in names if (there := source.counterpart(name))}
    return len(theirs) == len(names) and not any(name in schema.determined_by(theirs - {name}) for name in theirs)
