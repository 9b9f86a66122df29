"""The calculator as the page gets it: its fields, and for each model a table and what goes with it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.cost import Cost
from perfcast.advice.walltime import part_timed
from perfcast.machines.limits import AFTER_KILL, LONGEST_LIMIT, MARGIN
from perfcast.model import timeouts
from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.model.query import Query
from perfcast.report.calculator.domains import Slice
from perfcast.report.calculator.knots import Knots
from perfcast.report.calculator.offer import tabulate_slices
from perfcast.report.calculator.tabulation import DECIMALS, NARROWEST, ZERO, Tabulation
from perfcast.report.chart import ChartAxis, in_natural_order
from perfcast.report.focus import USUAL_REACH, Focus, is_large
from perfcast.runs.layout import Layout
from perfcast.runs.roles import Role
from perfcast.runs.schema import Parameter, Schema, label
from perfcast.runs.work import Work
from perfcast.support.arrays import Floats
from perfcast.support.text import format_measure, listing

MOST_NODES, MOST_NODES_IF_LARGE = 20_000, 10_000  # a few seconds of predictions, and under a megabyte
FEWEST_NODES, NODES_OF_A_GROUP = 300, 80_000  # for each of its models, and for them all; most need far fewer
MOST_EXACT, MOST_FAILURES = 5000, 500  # configurations


@dataclass(frozen=True)
class Field:
    name: str
    value: str
    hint: str
    levels: list[str]  # of a category


@dataclass(frozen=True)
class Calculator:
    fields: list[Field]
    held: list[Field]  # of the parameters that are too many to combine
    offer: str  # says so
    first: dict[str, str]  # the outputs at the fields' values, for a reader without JavaScript
    unit: str
    notes: list[str]
    data: dict[str, Any]  # what the scripts read


@dataclass(frozen=True)
class Members:
    """The models of a group, by the name that the reader chooses."""

    by: str = ""
    names: list[str] = field(default_factory=list)
    tabulated: Mapping[str, FittedModel] = field(default_factory=dict)


def calculator_of(
    focus: Focus, whole: FittedModel | None, members: Members, arguments: list[str] | None, whole_name: str = ""
) -> Calculator:
    """`arguments` name the model after `perfcast predict`."""
    schema = focus.schema
    settings = [setting for name, setting in schema.settings.items() if name in [*schema.names, *schema.steps]]
    start = schema.with_constants(schema.decode(focus.target[None]))[[setting.name for setting in settings]]
    start = start.assign(**focus.given_steps)
    fields = [_field(setting, label(start[setting.name].iloc[0]), schema) for setting in settings]
    share = max(NODES_OF_A_GROUP // max(len(members.tabulated), 1), FEWEST_NODES)
    models = {name: (model, share) for name, model in members.tabulated.items()}
    models = ({whole_name: (whole, MOST_NODES)} if whole else {}) | models
    bound = {name for rule in focus.rules for name in rule.names}
    tables = {name: _table(model, start, bound, most) for name, (model, most) in models.items()}
    first_name, (first, _) = next(iter(models.items()))
    if members.by:
        choices = [*([whole_name] if whole else []), *in_natural_order(members.names)]
        fields.insert(0, Field(members.by, first_name, "", choices))
    data = {
        "by": members.by,
        "whole": whole_name if whole else None,
        "tables": list(tables.items()),
        "fixed_steps": [(setting.name, setting.low) for setting in settings if setting.name not in schema.names],
        "along": [schema.names[column] for column in focus.axes],
        "target": asdict(ChartAxis.of_target(schema)),
        "unit": schema.unit or "",
        "level": DEFAULT_LEVEL,
        "arguments": arguments or ["MODEL"],
        "limit": _limit(schema),
        "after_time_out": AFTER_KILL,
    }
    results = first.forecast(pd.DataFrame([_own_point(first, start)])).results.iloc[0]
    outputs = {name: format_measure(float(f"{results[name]:.3g}")) for name in ("predicted", "low", "high")}
    notes = _notes(focus, first, arguments)
    if members.by:
        notes.append(f"Given a model for each {members.by}, the command prints a row for each.")
    together, *alone = tables[first_name]["slices"]
    held = [own for own in fields if own.name in dict(together["held"])]
    offered = [own for own in fields if own not in held]
    return Calculator(offered, held, _offer(together, alone), outputs, schema.unit or "", notes, data)


def _field(setting: Parameter, value: str, schema: Schema) -> Field:
    if setting.is_category:
        return Field(setting.name, value, "", in_natural_order(setting.levels))
    follows = ", follows the others" if setting.name in schema.dependents and setting.name not in schema.steps else ""
    return Field(setting.name, value, f"runs: {setting.measured}{follows}", [])


def _offer(together: dict[str, Any], alone: list[dict[str, Any]]) -> str:
    which = "these" if len(alone) == len(together["held"]) else listing(own["axes"][0]["name"] for own in alone)
    return (
        "The model has too many parameters for one file, so it offers those that matter most: give "
        f"{listing(axis['name'] for axis in together['axes'])} any values. The others are held. "
        f"One of {which} can change while all else stays at its starting value."
    )


def _notes(focus: Focus, model: FittedModel, arguments: list[str] | None) -> list[str]:
    notes = []
    if focus.rules:
        notes.append(f"Other combinations may be invalid: every run has {'; '.join(r.text for r in focus.rules)}.")
    if _limit(model.schema) and (part := part_timed(model)):
        notes.append(f"{part}, so the cost and the time limit leave out start-up and I/O.")
    if not arguments:
        notes.append("In the command, MODEL stands for the model's file.")
    return notes


def _limit(schema: Schema) -> dict[str, float] | None:
    seconds = Work(schema).is_whole_run and schema.metric.seconds_per_unit
    rule = {"margin": MARGIN, "longest": LONGEST_LIMIT}
    return {"seconds": seconds, **rule} if seconds else None


def _own_point(model: FittedModel, start: pd.DataFrame) -> dict[str, Any]:
    """The start, as far as this model of a group can take it."""
    point = {}
    for name, setting in model.schema.settings.items():
        if name in start and (name in model.params or name in model.schema.steps):
            value = start[name].iloc[0]
            point[name] = setting.levels[0] if setting.is_category and label(value) not in setting.levels else value
    return {p.name: p.decode(np.array([p.high]))[0] for p in model.schema.parameters} | point


def _table(model: FittedModel, start: pd.DataFrame, bound: set[str], most: int) -> dict[str, Any]:
    schema, own = model.schema, _own_point(model, start)
    most = min(most, MOST_NODES_IF_LARGE if is_large(model) else MOST_NODES)
    point = {name: float(schema.settings[name].encode(pd.Series([value]))[0]) for name, value in own.items()}
    slices = tabulate_slices(model, point, bound, most)
    settings = [setting for name, setting in schema.settings.items() if name in own or name in start]
    constants = {setting.name: setting.low for setting in settings if setting.name not in own}
    lowest, highest, bounds = timeouts.regions(model.dataset, model.alike_within)
    return {
        "settings": [_setting(setting, schema) for setting in settings],
        "constants": list(constants.items()),
        "slices": [_slice(offer, tabulation) for offer, tabulation in slices],
        "relations": [
            asdict(r) | {"is_ignored": r.is_tight and model.method != "formula"}
            for r in schema.relations
            if r.follower not in schema.steps
        ],
        "lookups": [
            {"name": lookup.name, "number": lookup.number, "values": list(lookup.values.items())}
            for lookup in schema.lookups
            if lookup.name in model.params
        ],
        "exact": _exact(model, own, settings, slices[0][0].held, min(most, MOST_EXACT)),
        "bounds": [asdict(bound) for bound in Layout(schema).bounds(model.dataset.successes)],
        "fixed": [(setting.name, setting.low) for setting in schema.constants],
        "failures": np.unique(schema.encode(model.dataset.failures), axis=0)[:MOST_FAILURES].tolist(),
        "timeouts": [
            [_finite(low), _finite(high), floor] for low, high, floor in zip(lowest, highest, bounds, strict=True)
        ],
        "is_strict": model.is_strict,
        "price": _price(schema, [setting.name for setting in settings]),
    }


def _setting(setting: Parameter, schema: Schema) -> dict[str, Any]:
    grows = schema.role(setting.name) is not Role.SETTING and setting.low > 0
    plain = {name: getattr(setting, name) for name in ("name", "low", "high", "levels")}
    reach = USUAL_REACH * setting.high if grows else setting.high
    return plain | {
        "is_integer": setting.kind == "integer",
        "reach": reach,
        "axis": asdict(ChartAxis.of(setting, grows)),
    }


def _axis(knots: Knots) -> dict[str, Any]:
    domain = knots.domain
    return {
        "name": domain.name,
        "is_log": domain.is_log,
        "is_count": domain.is_count,
        "ends": [domain.stops[0], domain.stops[-1]] if domain.stops else None,
        "knots": [_finite(np.array([knot.lower, knot.value, knot.upper, knot.is_parabola])) for knot in knots.all],
    }


def _slice(offer: Slice, tabulation: Tabulation) -> dict[str, Any]:
    surpluses = (tabulation.surpluses * 10**DECIMALS).round().astype(np.int64)
    used = surpluses.any(axis=1)
    return {
        "axes": [_axis(knots) for knots in tabulation.grid.axes],
        "held": list(offer.held.items()),
        "nodes": tabulation.grid.nodes[used].ravel().tolist(),
        "surpluses": surpluses[used].ravel().tolist(),
        "gaps": tabulation.gaps.ravel().tolist(),
        "scale": {"step": 10.0**-DECIMALS, "narrowest": NARROWEST, "zero": ZERO, "unit": tabulation.unit},
    }


def _exact(
    model: FittedModel, start: dict[str, Any], settings: list[Parameter], held: dict[str, float], most: int
) -> list[list[Any]]:
    """The start and measured configurations: the settings' codes, then predicted, low, high and the measured median."""
    schema, repeats = model.schema, model.dataset.repeats
    columns = [column for column, name in enumerate(schema.names) if name in held]
    elsewhere = (repeats.points[:, columns] != [held[schema.names[column]] for column in columns]).any(axis=1)
    rows = np.lexsort((-repeats.counts, elsewhere))[:most]
    points = schema.with_constants(schema.decode(repeats.points[rows]))
    points = pd.concat([points, schema.with_constants(pd.DataFrame([start]))], ignore_index=True)
    band = model.band(Query.of(model.dataset, points))
    codes = np.column_stack([setting.encode(points[setting.name]) for setting in settings])
    medians = np.full(len(rows), np.nan) if model.move else repeats.values[rows]
    results = np.column_stack([band, np.append(medians, np.nan)])
    return [[*_finite(own), *_finite(result, 6)] for own, result in zip(codes, results, strict=True)]


def _price(schema: Schema, names: list[str]) -> dict[str, Any] | None:
    """cost = factor × the charged fields × the prediction to the power."""
    if not schema.metric.measures_speed:
        return None
    cost, ones = Cost(Work(schema)), pd.DataFrame(1, [0], names)
    doubled = {name: cost(ones.assign(**{name: 2}), np.ones(1))[0] for name in cost.layout.charged if name in names}
    factor = float(cost(ones, np.ones(1))[0])
    return {
        "charged": [name for name, own in doubled.items() if own > factor],
        "factor": factor,
        "power": schema.metric.sign,
        "unit": cost.unit.replace(" x ", " × "),
    }


def _finite(values: Floats, digits: int = 17) -> list[float | None]:
    """For JSON: None for what is not finite, and whole numbers without a point."""
    rounded = (float(f"{value:.{digits}g}") for value in values.tolist())
    return [None if not np.isfinite(v) else int(v) if v.is_integer() and abs(v) < 1e15 else v for v in rounded]
