"""The pages of a model and of a group of models."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from perfcast.model.group import FittedGroup
from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.model.summary import describe_groups
from perfcast.report.answers import opening
from perfcast.report.chart import View, format_amount, format_settings, with_unit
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


def model_page(model: FittedModel, values: Mapping[str, Any]) -> Page:
    focus = Focus.of(model, values)
    sections = [*_model_sections(model, focus), data_section(model.dataset)]
    return Page(title_of(model.dataset), _subtitle(model), *opening(model, focus), sections)


def group_page(group: FittedGroup, values: Mapping[str, Any]) -> Page:
    (focus, ranking), names = _ranking(group, values), _names(group)
    sections, where = _group_sections(group, focus, ranking), focus.describe(focus.target)
    shifts = "; ".join(
        f"{names[row['name']]}, from {format_percent(row['share_before'])} to {format_percent(row['share'])}"
        for row in _by_gain(ranking[ranking["grows"]]).head(MOST_NAMED).to_dict("records")
    )
    growing = [("Growing", f"At {where}, these gain the most share: {shifts}.")] if shifts else []
    if whole := group.whole:
        own = Focus.of(whole, values)
        lead, tiles, answers = opening(whole, own)
        dataset = replace(group.dataset, schema=replace(group.schema, region=""))
        sections += [*_model_sections(whole, own, "Whole program"), data_section(dataset, describe_groups(group))]
        subtitle = f"{_subtitle(whole)} · {pluralise(len(group), 'region')}"
        return Page(title_of(whole.dataset), subtitle, lead, tiles, growing + answers, sections)
    lead, tiles = f"There is a model of {group.schema.target} for each {group.by}.", []
    if len(errors := group.laws["medape"].dropna() / 100):
        least, median, most = map(format_percent, errors.quantile([0, 0.5, 1]))
        lead += f" Their typical held-out errors run from {least} to {most}."
        tiles.append(Tile("Typical error", median, f"the median of {pluralise(len(errors), 'model')}"))
    largest = ranking.iloc[0]
    tiles.append(Tile(f"Largest at {where}", format_amount(largest["predicted"], group.schema), str(largest["name"])))
    sections.append(data_section(group.dataset, describe_groups(group), pooled=True))
    return Page(title_of(group.dataset), pluralise(len(group), "model"), lead, tiles, growing, sections)


def first_views(fitted: FittedModel | FittedGroup, values: Mapping[str, Any]) -> list[View]:
    """What each section of the page shows before any control is changed."""
    sections = _group_sections(fitted, *_ranking(fitted, values)) if isinstance(fitted, FittedGroup) else []
    if model := fitted.whole if isinstance(fitted, FittedGroup) else fitted:
        sections += _model_sections(model, Focus.of(model, values))
    return [section.views[0] for section in sections if section.views]


def _subtitle(model: FittedModel) -> str:
    runs = pluralise(len(model.dataset.runs), "run")
    return f"{with_unit(model.target, model.unit)} by {listing(model.params)} · {runs} · method {model.method}"


def _model_sections(model: FittedModel, focus: Focus, first_title: str = "") -> list[Section]:
    curves = curves_section(model, focus)
    others = surface_section(model, focus), transfer_section(model), accuracy_section(model)
    return [replace(curves, title=first_title or curves.title), *others]


def _ranking(group: FittedGroup, values: Mapping[str, Any]) -> tuple[Focus, pd.DataFrame]:
    focus = Focus.of(group.whole or next(iter(group.values())), values, group.dataset)
    ranking = group.forecast(group.schema.decode(focus.target[None]))
    return focus, ranking.results.assign(name=ranking.groups)


def _group_sections(group: FittedGroup, focus: Focus, ranking: pd.DataFrame) -> list[Section]:
    names, schema, where = _names(group), group.schema, focus.describe(focus.target)
    errors = {name: model.validation.medape for name, model in group.items()}
    columns = {
        group.by + " ": ranking["name"].map(names),  # the space avoids a clash with a heading such as "law"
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


def _by_gain(ranking: pd.DataFrame) -> pd.DataFrame:
    return ranking.iloc[np.argsort((ranking["share_before"] - ranking["share"]).to_numpy(), kind="stable")]


def _names(group: FittedGroup) -> dict[str, str]:
    short = short_names(group) if group.whole else {}
    return {name: short.get(name, name).replace("\\/", "/") for name in group}


def _member_view(group: FittedGroup, name: str, short_name: str, focus: Focus) -> Iterator[View]:
    """One scaling chart, if the group's own model has a numeric parameter."""
    model, names = group[name], group.schema.names
    shared = [c for c in focus.axes if names[c] in model.params and names[c] not in model.schema.followers]
    own = Focus.of(model, {names[c]: focus.target[c] for c in shared if c == shared[0] or c in focus.given})
    for view in curve_views(model, own, own.axes[0], 1) if own.axes else []:
        caption = " · ".join(filter(None, [name, model.law, format_settings(view.held), view.note]))
        chart = replace(view.charts[0], name="group-scaling", title=short_name, caption=caption)
        yield View([chart], {group.by: short_name})
