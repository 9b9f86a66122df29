"""The calculator as the page gets it: its fields, and for each model a table and what goes with it."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from perfcast.advice.walltime import part_timed
from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.model.query import Query
from perfcast.report.calculator import requests
from perfcast.report.calculator.grid import DECIMALS, SHARE_OF_REACH, TOLERANCE, GridAxis
from perfcast.report.calculator.offer import CHECKS, Offer
from perfcast.report.calculator.spaces import Figures, field_names, free_names, predictions
from perfcast.report.chart import ChartAxis, in_natural_order, tick_text
from perfcast.report.disagreements import extremes
from perfcast.report.focus import USUAL_REACH, Focus, is_large
from perfcast.runs.layout import Layout
from perfcast.runs.roles import PROCESS_ROLES, Role
from perfcast.runs.schema import Parameter, Schema, label
from perfcast.support.arrays import Floats
from perfcast.support.schedulers import Scheduler
from perfcast.support.text import digits_within, listing

MOST_VALUES, MOST_VALUES_IF_LARGE = 90_000, 24_000  # in a model's grid: seconds of predictions, and a megabyte or two
FEWEST_VALUES, VALUES_OF_A_GROUP = 1000, 80_000  # for each of its models, and for them all; most need far fewer
MOST_ALONE = 12  # parameters that do not fit in the grid, and get one of their own
MOST_LISTED = 8  # values under a field
MOST_EXACT, MOST_EXACT_IF_LARGE, MOST_FAILURES = 5000, 2000, 500  # configurations
ENDS = ["predicted", "low", "high"]
TIME_OPTIONS = {
    Scheduler.SLURM: "sbatch -t",
    Scheduler.PBS: "qsub -l walltime",
    Scheduler.LSF: "bsub -W",
    Scheduler.FLUX: "flux batch -t",
}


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
    more: dict[str, tuple[str, str]]  # the other outputs by name, each with its heading and a remark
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
    settings = [schema.settings[name] for name in field_names(schema)]
    start = schema.with_constants(schema.decode(focus.start[None]))[[setting.name for setting in settings]]
    start = start.assign(**focus.given_steps)
    fields = [_field(setting, label(start[setting.name].iloc[0]), focus) for setting in settings]
    share = max(VALUES_OF_A_GROUP // max(len(members.tabulated), 1), FEWEST_VALUES)
    models = {name: (model, share) for name, model in members.tabulated.items()}
    models = ({whole_name: (whole, MOST_VALUES)} if whole else {}) | models
    bound = {name for rule in focus.rules for name in rule.names}
    tables = {
        name: _table(model, start, bound, most) | {"filling": _filling(focus, model)}
        for name, (model, most) in models.items()
    }
    first_name, (first, _) = next(iter(models.items()))
    jobs = [name for name, (model, _) in models.items() if requests.has_limit(model) and whole in (None, model)]
    highs = [row["band"][2] for name in jobs for row in tables[name]["exact"]]
    highs += [own["allowed"] for name in jobs for own in tables[name]["cautions"] if "allowed" in own]
    if members.by:
        choices = [*([whole_name] if whole else []), *in_natural_order(members.names)]
        fields.insert(0, Field(members.by, first_name, "", choices))
    fixed_steps = {setting.name: setting.low for setting in settings if setting.name not in schema.names}
    data = {
        "by": members.by,
        "whole": whole_name if whole else None,
        "tables": [(name, table | {"is_job": name in jobs}) for name, table in tables.items()],
        "limits": requests.limits_of(first, highs) if jobs else None,
        "fixed_steps": list(fixed_steps.items()),
        "series_steps": list((fixed_steps | focus.given_steps).items()),
        "along": [schema.names[column] for column in focus.axes],
        "target": asdict(ChartAxis.of_target(schema)),
        "level": DEFAULT_LEVEL,
        "arguments": arguments or ["MODEL"],
    }
    band, amount = first.band(first.query(pd.DataFrame([_own_point(first, start)])))[0], schema.metric.display
    outputs = {name: amount(end, digits_within(*band)) for name, end in zip(ENDS, band, strict=True)}
    more = {"cost": ("Cost", "")} if schema.metric.measures_speed else {}
    more |= {"limit": ("Time limit", f"for {TIME_OPTIONS[requests.policy_of(first).scheduler]}")} if jobs else {}
    more |= {own["name"]: (f"Memory on a {own['place']}", "") for table in tables.values() for own in table["memories"]}
    together, *alone = tables[first_name]["grids"]
    held = [own for own in fields if own.name in dict(together["held"])]
    offered, notes = [own for own in fields if own not in held], _notes(focus, first, arguments, members.by)
    return Calculator(offered, held, _offer(together, alone), outputs, more, notes, data)


def _field(setting: Parameter, value: str, focus: Focus) -> Field:
    schema = focus.schema
    if setting.is_category:
        return Field(setting.name, value, "", in_natural_order(setting.levels))
    is_led = setting.name not in [*schema.steps, *(schema.names[column] for column in focus.free)]
    follows = (
        ", follows the others"
        if is_led and (setting.name in schema.dependents or schema.role(setting.name) in PROCESS_ROLES)
        else ""
    )
    return Field(setting.name, value, f"measured: {setting.measured}{follows}", [])


def _offer(together: dict[str, Any], alone: list[dict[str, Any]]) -> str:
    which = "these" if len(alone) == len(together["held"]) else listing(own["axes"][0]["name"] for own in alone)
    return (
        "The model has too many parameters for one file, so it combines those that matter most: "
        f"{listing(axis['name'] for axis in together['axes'])}. The others are held. "
        f"One of {which} can change while all else stays at its starting value."
    )


def _notes(focus: Focus, model: FittedModel, arguments: list[str] | None, by: str) -> list[str]:
    notes = [
        f"The page reads a table, which was within {TOLERANCE:.0%} of that command at {CHECKS} random points, or "
        f"within {SHARE_OF_REACH:.0%} of the interval's reach where that is more."
    ]
    if not arguments:
        notes.append("MODEL stands for the model's file.")
    if by:
        notes.append(f"The command prints a row for each {by}.")
    if focus.rules:
        notes.append(f"Other combinations may be invalid: every run has {'; '.join(r.text for r in focus.rules)}.")
    if requests.has_limit(model) and (part := part_timed(model)):
        notes.append(f"{part}, so the cost and the time limit leave out start-up and I/O.")
    return notes


def _own_point(model: FittedModel, start: pd.DataFrame) -> dict[str, Any]:
    """The start, as far as this model of a group can take it."""
    point = {}
    for name, setting in model.schema.settings.items():
        if name in start and (name in model.params or name in model.schema.steps):
            value = start[name].iloc[0]
            point[name] = setting.levels[0] if setting.is_category and label(value) not in setting.levels else value
    return {p.name: p.decode(np.array([p.high]))[0] for p in model.schema.parameters} | point


def _table(model: FittedModel, start: pd.DataFrame, bound: set[str], most: int) -> dict[str, Any]:
    schema, own, free = model.schema, _own_point(model, start), free_names(model, bound)
    most = min(most, MOST_VALUES_IF_LARGE if is_large(model) else MOST_VALUES)
    point = {name: setting.low for name, setting in schema.settings.items()}
    point |= {name: float(schema.settings[name].encode(pd.Series([value]))[0]) for name, value in own.items()}
    space, figures = predictions(model, free, point), Figures(model, free, point, most)
    together = space.offer(free, most)
    offers = [together, *(space.offer([name], most) for name in list(together.held)[:MOST_ALONE])]
    offers = [offer for offer in offers if offer is together or offer.grid.axes]
    settings = [setting for name, setting in schema.settings.items() if name in own or name in start]
    constants = {setting.name: setting.low for setting in settings if setting.name not in own}
    price, nodes = requests.price_of(model, figures), requests.nodes_of(model, figures)
    return {
        "settings": [_setting(setting, schema) for setting in settings],
        "grids": [_grid(replace(offer, held=offer.held | constants)) for offer in offers],
        "ranges": [(axis.name, _range(axis)) for offer in offers for axis in offer.grid.axes],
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
        "exact": _exact(model, own, settings, together.held, MOST_EXACT_IF_LARGE if is_large(model) else MOST_EXACT),
        "bounds": [asdict(bound) for bound in Layout(schema).bounds(model.dataset.successes)],
        "fixed": [(setting.name, setting.low) for setting in schema.constants],
        "failures": [
            {"at": at} for at in np.unique(schema.encode(model.dataset.failures), axis=0)[:MOST_FAILURES].tolist()
        ],
        "cautions": [
            {"lowest": _finite(lowest), "highest": _finite(highest)} | caution
            for lowest, highest, caution in requests.cautions_of(model)
        ],
        "price": price and _with_grids(price),
        "nodes": nodes and _with_grids(nodes),
        "memories": list(map(_with_grids, requests.memories_of(model, figures))),
    }


def _filling(focus: Focus, model: FittedModel) -> list[dict[str, Any]]:
    """The counts that keep their ratio to the series' count, unless the reader types them."""
    if not (series := focus.series) or series.axis not in model.params:
        return []
    roles = {name: model.schema.role(name) for name in series.proportional if name in model.params}
    return [
        {"name": name, "axis": series.axis, "ratio": 1 / series.fullest(name) if role is Role.NODES else None}
        for name, role in roles.items()
        if role in PROCESS_ROLES
    ]


def _setting(setting: Parameter, schema: Schema) -> dict[str, Any]:
    grows = schema.role(setting.name) is not Role.SETTING and setting.low > 0
    plain = {name: getattr(setting, name) for name in ("name", "low", "high", "levels")}
    reach = USUAL_REACH * setting.high if grows else setting.high
    return plain | {
        "is_integer": setting.kind == "integer",
        "reach": reach,
        "axis": asdict(ChartAxis.of(setting, grows)),
    }


def _range(axis: GridAxis) -> str:
    """Rounded inwards, so that every value in it is answered."""
    ends = [
        end if end in axis.measured else float(Context(2, rounding).create_decimal(f"{end:.12g}"))
        for end, rounding in zip(axis.knots[[0, -1]], (ROUND_CEILING, ROUND_FLOOR), strict=True)
    ]
    span = " to ".join(tick_text(float(end)) for end in ends)
    if not axis.is_stepped:
        return f"this page: {span}"
    inside = axis.knots[axis.is_inside(axis.knots)]
    values = listing(map(label, inside)) if len(inside) <= MOST_LISTED else f"{len(inside)} of their values"
    return f"this page: {values}" + ("" if len(inside) == len(axis.knots) else f"; outside them, {span}")


def _with_grids(figure: dict[str, Any]) -> dict[str, Any]:
    return {name: _grid(own) if isinstance(own, Offer) else own for name, own in figure.items()}


def _grid(offer: Offer) -> dict[str, Any]:
    """Its values are whole numbers of a small step, which take less room."""
    grid, values = offer.grid, offer.grid.values.reshape(-1, 3)
    columns = {"centres": values[:, 0], "below": np.sqrt(values[:, 1]), "above": np.sqrt(values[:, 2])}
    axes = [
        {"name": axis.name, "knots": _finite(axis.knots), "is_log": axis.is_log, "is_count": axis.is_count}
        | {"lone": axis.lone, "stepped": _finite(axis.measured[[0, -1]]) if axis.is_stepped else None}
        for axis in grid.axes
    ]
    return {"axes": axes, "held": list(offer.held.items()), "knee": grid.scale.knee, "step": 10.0**-DECIMALS} | {
        name: _whole(own * 10**DECIMALS) for name, own in columns.items()
    }


def _exact(
    model: FittedModel, start: dict[str, Any], settings: list[Parameter], held: dict[str, float], most: int
) -> list[dict[str, Any]]:
    """The start and measured configurations. Their `runs` are a count, the median, the least and the most."""
    schema, repeats = model.schema, model.dataset.repeats
    columns = [column for column, name in enumerate(schema.names) if name in held]
    elsewhere = (repeats.points[:, columns] != [held[schema.names[column]] for column in columns]).any(axis=1)
    rows = np.lexsort((-repeats.counts, elsewhere))[:most]
    points = schema.with_constants(schema.decode(repeats.points[rows]))
    points = pd.concat([points, schema.with_constants(pd.DataFrame([start]))], ignore_index=True)
    band = model.band(Query.of(model.dataset, points))
    codes = np.column_stack([setting.encode(points[setting.name]) for setting in settings])
    runs = np.column_stack([repeats.counts, repeats.values, *extremes(model.dataset)])[rows[:0] if model.move else rows]
    return [
        {"at": _finite(at), "band": _finite(ends, 6)} | ({} if own is None else {"runs": _finite(own, 6)})
        for at, ends, own in zip_longest(codes, band, runs)
        if np.isfinite(ends).all()
    ]


def _whole(values: Floats) -> list[int | None]:
    whole = np.nan_to_num(values).round().astype(np.int64)
    return list(np.where(np.isfinite(values), whole, np.array(None)).tolist())


def _finite(values: Floats, digits: int = 17) -> list[float | None]:
    """For JSON: None for what is not finite, and whole numbers without a point."""
    rounded = (float(f"{value:.{digits}g}") for value in values.tolist())
    return [None if not math.isfinite(v) else int(v) if v.is_integer() and abs(v) < 1e15 else v for v in rounded]
