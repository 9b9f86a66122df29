"""The pages of a model and of a group of models."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from perfcast.model.group import FittedGroup
from perfcast.model.model import FittedModel
from perfcast.model.summary import describe_groups
from perfcast.report.advice import Advice
from perfcast.report.answers import accuracy, failures, findings, opening
from perfcast.report.calculator.form import Members, calculator_of
from perfcast.report.chart import View
from perfcast.report.curves import curves_section
from perfcast.report.evidence import accuracy_section, data_section, transfer_section
from perfcast.report.focus import Focus
from perfcast.report.groups import Rankings
from perfcast.report.page import Answer, Case, Page, Section, Tile
from perfcast.report.phases import phases_section
from perfcast.report.surfaces import surface_section
from perfcast.runs.dataset import Dataset
from perfcast.support.notes import Note
from perfcast.support.text import format_percent, listing, pluralise, with_unit

WHOLE = "(whole program)"
MOST_ADVISED = 24  # models of a group


def title_of(dataset: Dataset) -> str:
    """The name of the file, or of the folder that holds them all."""
    sources = dataset.sources
    shared = Path(os.path.commonpath([Path(source).absolute() for source in sources])).name if sources else ""
    return shared or f"A model of {dataset.schema.target}"


def model_page(
    model: FittedModel, values: Mapping[str, Any], arguments: list[str] | None, weak: bool | None = None
) -> Page:
    focus, advice = Focus.of(model, values, weak=weak), Advice()
    advice.add(model, focus, {})
    moved = [("Moved", "These runs are another machine's, as they are expected here.")] if model.move else []
    sections = [*_model_sections(model, focus), data_section(model.dataset, moved, model)]
    calculator = calculator_of(focus, model, Members(), arguments)
    page = Page(title_of(model.dataset), _subtitle(model), *opening(model), sections, calculator)
    return replace(_advised(page, advice, focus), findings=findings(model))


def _advised(page: Page, advice: Advice, focus: Focus) -> Page:
    following = page.following + advice.answers
    return replace(page, following=following, notes=advice.notes, series=advice.series, is_aimed=bool(focus.given))


def group_page(
    group: FittedGroup, values: Mapping[str, Any], arguments: list[str] | None, weak: bool | None = None
) -> Page:
    rankings, advice, short = _rankings(group, values, weak), Advice(), group.short_names
    members = Members(group.by, list(short.values()), {short[name]: group[name] for name in rankings.drawn})
    calculator = calculator_of(rankings.focus, group.whole, members, arguments, WHOLE)
    if whole := group.whole:
        advice.add(whole, focus := Focus.of(whole, values, weak=weak), {group.by: WHOLE})
        curves, *others = _model_sections(whole, focus)
        dataset = replace(group.dataset, schema=replace(group.schema, region=""))
        sections = [*rankings.sections, replace(curves, title="Whole program"), *others]
        sections.append(data_section(dataset, describe_groups(group), whole))
        subtitle = f"{_subtitle(whole)} · {pluralise(len(group), 'region')}"
        page = Page(title_of(whole.dataset), subtitle, *opening(whole), sections, calculator, rankings.growing)
        return replace(_advised(page, advice, focus), findings=findings(whole))
    for name in (advised := rankings.drawn[:MOST_ADVISED]):
        advice.add(group[name], rankings.foci[name], {group.by: short[name]}, 1 / len(advised) / 2)
    lead, tiles = f"There is a model of {group.schema.target} for each {group.by}.", []
    if len(errors := group.laws["medape"].dropna() / 100):
        least, median, most = map(format_percent, errors.quantile([0, 0.5, 1]))
        lead += f" On runs that they had not seen, they are typically off by {least} to {most}."
        tiles.append(Tile("Typical error", median, f"the median of {pluralise(len(errors), 'model')}"))
    sections = [*rankings.sections, data_section(group.dataset, describe_groups(group), pooled=True)]
    title, subtitle = title_of(group.dataset), pluralise(len(group), "model")
    failed = failures(group.dataset, [group.by, *group.schema.names])
    own = Answer("Accuracy", [Case({}, accuracy(group[name])).of({group.by: short[name]}) for name in rankings.drawn])
    return _advised(Page(title, subtitle, lead, tiles, failed, sections, calculator, [own]), advice, rankings.focus)


def with_budget(page: Page, section: Section, notes: list[Note]) -> Page:
    answers = [*page.answers, ("Budget", section.lines[0][1])]
    *sections, data = page.sections
    return replace(page, answers=answers, sections=[*sections, section, data], notes=page.notes + notes)


def first_views(fitted: FittedModel | FittedGroup, values: Mapping[str, Any], weak: bool | None) -> list[View]:
    """What each section of the page shows before any control is changed."""
    sections = _rankings(fitted, values, weak).sections if isinstance(fitted, FittedGroup) else []
    if model := fitted.whole if isinstance(fitted, FittedGroup) else fitted:
        sections += _model_sections(model, Focus.of(model, values, weak=weak))
    return [section.views[0] for section in sections if section.views]


def _subtitle(model: FittedModel) -> str:
    runs = pluralise(len(model.dataset.runs), "moved run" if model.move else "run")
    return f"{with_unit(model.target, model.unit)} by {listing(model.params)} · {runs} · method {model.method}"


def _model_sections(model: FittedModel, focus: Focus) -> list[Section]:
    return [
        curves_section(model, focus),
        phases_section(model, focus),
        surface_section(model, focus),
        transfer_section(model),
        accuracy_section(model),
    ]


def _rankings(group: FittedGroup, values: Mapping[str, Any], weak: bool | None) -> Rankings:
    return Rankings(group, Focus.of(group.whole or next(iter(group.values())), values, group.dataset, weak=weak))
