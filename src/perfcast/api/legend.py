"""What goes with a table of answers: the legend of its numbers, and a word on the model that gave them."""

import re
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from perfcast.machines.sites import name_of
from perfcast.model import summary
from perfcast.model.group import FittedGroup
from perfcast.model.model import DEFAULT_LEVEL, FittedModel
from perfcast.runs.metric import MetricKind
from perfcast.runs.roles import Role
from perfcast.runs.vocabulary import unit_in
from perfcast.runs.work import Work
from perfcast.support.legend import Legend
from perfcast.support.notes import about, announce, announce_summary


def add_legend(
    table: pd.DataFrame, model: FittedModel | FittedGroup | None, work: Work, level: float = DEFAULT_LEVEL, **more: Any
) -> None:
    """Also the `unit`, where a rate or the time of a step has become the time of a whole run."""
    schema, metric, rate = work.schema, work.metric, work.rate
    units = {name: own.unit for name, own in schema.settings.items() if own.unit}
    problem = [own for own in schema.constants if schema.role(own.name) is not Role.SETTING]
    machine = model.sites.only if isinstance(model, FittedModel) else None
    legend = Legend(
        quantity=_without_unit(metric.name) if metric.kind in (MetricKind.TIME, MetricKind.MEMORY) else metric.name,
        unit=metric.unit,
        seconds=metric.seconds_per_unit if metric.kind is MetricKind.TIME else None,
        bytes=metric.bytes_per_unit if metric.kind is MetricKind.MEMORY else None,
        level=level,
        rate=rate.name if rate else None,
        units=units | ({rate.name: rate.unit} if rate and rate.unit else {}),
        work=list(work.asked),
        steps=schema.having(Role.STEPS),
        problem={own.name: own.decode(np.array([own.low])).tolist()[0] for own in problem},
        machine=name_of(machine, "") or None if machine else None,
        runs=len(model.dataset.successes) if model else 0,
        **more,
    )
    table.attrs["legend"] = asdict(legend)
    if metric != schema.metric:
        table.attrs["unit"] = metric.unit


def _without_unit(name: str) -> str:
    """Each cell has its own unit, so `time_s` would stand above `4 h`."""
    stem = re.sub(r"[\W_]+[^\W_]+\W*$", "", name)
    return stem if stem and unit_in(name) and not unit_in(stem) else name


def announce_model(model: FittedModel | FittedGroup, name: str | None = None) -> None:
    """What an answer rests on, in a sentence. The whole summary is for those who ask for details."""
    announce(about(name, summary.in_brief(model)) if name else summary.in_brief(model))
    announce_summary(lambda: summary.lines_of(model, law=False))
