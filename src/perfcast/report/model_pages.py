"""The pages of a model and of a group of models."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from perfcast.model.group import FittedGroup
from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.model.summary import describe_choices, describe_columns, describe_groups
from perfcast.report import answers
from perfcast.report.chart import View, format_amount, with_unit
from perfcast.report.curves import HOW_TO_READ, curve_views, curves_section
from perfcast.report.evidence import accuracy_section, bars, data_section, transfer_section
from perfcast.report.focus import Focus
from perfcast.report.page import Page, PageTable, Section, Tile
from perfcast.report.surfaces import surface_section
from perfcast.runs.attrs import attrs_of
from perfcast.runs.calltree import short_names
from perfcast.runs.dataset import Dataset
from perfcast.support.text import format_percent, listing, pluralise

MOST_DRAWN, MOST_BARS, MOST_NAMED = 40, 12, 3  # groups


def title_of(dataset: Dataset) -> str:
    """The name of the file, or of the folder that holds them all."""
    sources = attrs_of(dataset.runs).get("sources") or []
    shared = Path(os.path.commonpath([Path(source).absolute() for source in sources])).name if sources else ""
    return shared or f"A model of {dataset.schema.target}"


def model_sections(model: FittedModel, focus: Focus) -> list[Section]:
    return [
        curves_section(model, focus),
        surface_section(model, focus),
        transfer_section(model),
        accuracy_section(model),
        data_section(model.dataset, describe_choices(model.dataset)),
    ]


def model_page(model: FittedModel, values: Mapping[str, Any]) -> Page:
    focus, dataset = Focus.of(model, values), model.dataset
    subtitle = (
        f"{with_unit(model.target, model.unit)} by {listing(model.params)} · {pluralise(len(dataset.runs), 'run')}"
    )
    opening = answers.lead(model), answers.tiles(model, focus), answers.answers(model, focus)
    return Page(title_of(dataset), f"{subtitle} · method {model.method}", *opening, model_sections(model, focus))


def group_focus(group: FittedGroup, values: Mapping[str, Any]) -> Focus:
    return Focus.of(group.whole or next(iter(group.values())), values, group.dataset)


def group_sections(group: FittedGroup, focus: Focus, ranking: pd.DataFrame) -> list[Section]:
    names, schema, where = _names(group), group.schema, focus.describe(focus.target)
    errors = {name: model.validation.medape for name, model in group.items()}
    columns = {
        group.by + " ": ranking["name"].map(names),  # the space keeps it apart from the other headings
        with_unit("predicted", schema.unit): ranking["predicted"],
        "low": ranking["low"],
        "high": ranking["high"],
        "share (%)": 100 * ranking["share"],
        "before (%)": 100 * ranking["share_before"],
        "growth (×)": ranking["share"] / ranking["share_before"],
        "error (%)": ranking["name"].map(errors),
        "law": ranking["law"],
    }
    caption = (
        f"Low and high bound the {DEFAULT_LEVEL:.0%} interval. Before is the share at the nearest measured point or, "
        "within the data, at the fewest processes. ▲ marks a share that grows. Click a heading to sort."
    )
    rows = pd.DataFrame(columns).dropna(axis=1, how="all")
    table = PageTable(f"At {where}", rows, caption, list(ranking["name"]), list(ranking["grows"]))
    top = ranking.dropna(subset="predicted").head(MOST_BARS)
    largest = dict(zip(top["name"].map(names), top["predicted"], strict=True))
    chart = bars("ranking", f"The largest at {where}", with_unit(f"predicted {schema.target}", schema.unit), largest)
    drawn = _by_gain(ranking[(ranking.index < MOST_DRAWN // 2) | ranking["grows"]])["name"].head(MOST_DRAWN)
    views = [view for name in drawn for view in _member_view(group, name, names[name], focus)]
    return [
        Section("Regions" if group.whole else "Groups", "", [View([chart])], tables=[table]),
        Section(f"Scaling by {group.by}", HOW_TO_READ, views),
    ]


def ranking_at(group: FittedGroup, focus: Focus) -> pd.DataFrame:
    table = group.forecast(group.schema.decode(focus.target[None]))
    return table.results.assign(name=table.groups)


def group_page(group: FittedGroup, values: Mapping[str, Any]) -> Page:
    focus, names = group_focus(group, values), _names(group)
    ranking, where = ranking_at(group, focus), focus.describe(focus.target)
    sections = group_sections(group, focus, ranking)
    growing = _by_gain(ranking[ranking["grows"]]).head(MOST_NAMED)
    shifts = [
        f"{names[row['name']]}, from {format_percent(row['share_before'])} to {format_percent(row['share'])}"
        for row in growing.to_dict("records")
    ]
    lines = [("Growing", f"At {where}, these gain the most share: {'; '.join(shifts)}.")] * bool(shifts)
    if group.whole:
        page = model_page(group.whole, values)
        scaling, *others, _ = page.sections
        about = dict(describe_choices(group.dataset) + describe_groups(group))
        data = data_section(group.dataset, [line for line in about.items() if line[0] != "Region"])
        sections = [*sections, replace(scaling, title="Whole program"), *others, data]
        subtitle = f"{page.subtitle} · {pluralise(len(group), 'region')}"
        return replace(page, subtitle=subtitle, answers=lines + page.answers, sections=sections)
    errors, first = group.laws["medape"].dropna() / 100, ranking.iloc[0]
    lead = f"There is a model of {group.schema.target} for each {group.by}."
    tiles = [Tile(f"Largest at {where}", format_amount(first["predicted"], group.schema), str(first["name"]))]
    if len(errors):
        lead += (
            f" Their typical held-out errors run from {format_percent(errors.min())} to {format_percent(errors.max())}."
        )
        tiles.insert(
            0,
            Tile("Typical error", format_percent(errors.median()), f"the median of {pluralise(len(errors), 'model')}"),
        )
    data = data_section(group.dataset, describe_columns(group.schema) + describe_groups(group))
    return Page(title_of(group.dataset), pluralise(len(group), "model"), lead, tiles, lines, [*sections, data])


def _by_gain(ranking: pd.DataFrame) -> pd.DataFrame:
    return ranking.iloc[np.argsort((ranking["share_before"] - ranking["share"]).to_numpy(), kind="stable")]


def _names(group: FittedGroup) -> dict[str, str]:
    short = short_names(group) if group.whole else {}
    return {name: short.get(name, name).replace("\\/", "/") for name in group}


def _member_view(group: FittedGroup, name: str, short_name: str, focus: Focus) -> list[View]:
    model, schema, target = group[name], group.schema, focus.target
    shared = [
        c for c in focus.axes if schema.names[c] in model.params and schema.names[c] not in model.schema.followers
    ]
    own = Focus.of(model, {schema.names[c]: target[c] for c in shared[:1] + [c for c in shared if c in focus.given]})
    views = curve_views(model, own, own.axes[0], 1) if own.axes else []
    return [
        View(
            [replace(view.charts[0], name="group-scaling", title=short_name, caption=_caption(model, name, view))],
            {group.by: short_name},
        )
        for view in views
    ]


def _caption(model: FittedModel, name: str, view: View) -> str:
    held = listing(f"{key}={value}" for key, value in list(view.settings.items())[1:])
    return " · ".join(filter(None, [name, model.law, held, view.note]))
