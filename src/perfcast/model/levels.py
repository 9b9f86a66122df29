"""How much longer the same work takes on one machine than on another, by the runs on both."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from perfcast.machines.machine import Machine
from perfcast.machines.moving import check_counted, moved, one_processor
from perfcast.machines.sites import Site
from perfcast.machines.speed import SpeedPrior, SpeedRule
from perfcast.model.fitting import fit_dataset
from perfcast.model.model import DEFAULT_LEVEL, FitOptions, FittedModel, normal_score
from perfcast.model.move import DRIFT
from perfcast.runs.dataset import Dataset
from perfcast.runs.layout import Layout
from perfcast.runs.placement import Placement
from perfcast.runs.roles import PROCESS_ROLES
from perfcast.runs.schema import labels
from perfcast.runs.selection import match_name
from perfcast.runs.vocabulary import WORKLOADS, mentions
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Note
from perfcast.support.text import listing


@dataclass(frozen=True)
class Level:
    """The logarithm of some runs' time over a model's."""

    log_ratio: float
    deviation: float  # of the model, where it is surest


def speed_rule(sites: Sequence[Site], by_nodes: bool, priors: Sequence[SpeedPrior]) -> tuple[SpeedRule, list[Note]]:
    """The first site is the yardstick. One whose runs cannot be compared with its runs is left out."""
    first, *others = sites
    for site in sites:
        check_counted(site)
    machines, times, notes = {first.name: first.machine}, {first.name: 1.0}, list[Note]()
    shape = fit_dataset(first.dataset, FitOptions(), fewest=1) if others else None
    for site in others:
        try:
            assert shape
            runs = moved(site, first.machine, by_nodes)
            points, own = _comparable(shape, runs)
            machines[site.name] = site.machine
            times[site.name] = float(np.exp(level_of(shape, runs, points).log_ratio))
            notes += [f"{listing(own)} changed with the machine, so it counts as a part of it."] if own else []
        except PerfcastError as error:
            machines.pop(site.name, None)
            notes.append(f"The runs on {site.name} are left out, since they compare with none on {first.name}. {error}")
    compared = {name: as_compared(machine, by_nodes) for name, machine in machines.items()}
    return SpeedRule.of(compared, times, priors), list(dict.fromkeys(notes))


def as_compared(machine: Machine, by_nodes: bool) -> Machine:
    return machine if by_nodes else one_processor(machine)


def level_of(model: FittedModel, dataset: Dataset, points: pd.DataFrame) -> Level:
    """`points` are some of the dataset's runs, in the model's terms. Few nodes say most about a processor."""
    metric = dataset.schema.metric
    if metric.kind is not model.schema.metric.kind or (factor := model.schema.metric.factor_from(metric.unit)) is None:
        raise PerfcastError(f"{metric.name} cannot be converted to {model.target}.")
    prediction = model.forecast(points)
    prediction.query.check_answerable()
    runs = dataset.runs.loc[points.index]
    with np.errstate(all="ignore"):
        ratios = metric.sign * np.log(runs[metric.name].to_numpy(float) * factor / prediction.predicted)
        deviations = np.log(prediction.high / prediction.low) / 2 / normal_score(DEFAULT_LEVEL)
    if not np.isfinite(ratios + deviations).all():
        raise PerfcastError(f"{metric.name} is not always above zero.")
    weights = 1 / (deviations**2 + DRIFT**2 * np.log2(2 * Placement(dataset).nodes(runs)) ** 2)
    order = np.argsort(ratios)
    middle = (np.cumsum(weights[order]) - weights[order] / 2) / weights.sum()
    return Level(float(np.interp(0.5, middle, ratios[order])), float(deviations.min()))


def _comparable(model: FittedModel, dataset: Dataset) -> tuple[pd.DataFrame, list[str]]:
    """The runs in the model's terms, and the categories, such as a version, that are taken as a part of the machine."""
    schema, runs, own = model.schema, dataset.schema.with_constants(dataset.successes), []
    names = {name: found for name in dataset.schema.settings if (found := match_name(name, schema.settings))}
    points = runs[list(names)].rename(columns=names)
    for name in names.values():
        setting = schema.settings[name]
        if setting.is_category:
            if (is_known := labels(points[name]).isin(setting.levels)).any():
                points = points[is_known]
            elif mentions(name, WORKLOADS):
                raise PerfcastError(f"They share no {name}.")
            else:
                points[name] = labels(schema.with_constants(model.dataset.successes)[name]).mode()[0]
                own.append(name)
        elif setting.count == 1 and schema.role(name) in PROCESS_ROLES:
            if (is_same := points[name] == setting.low).any():
                points = points[is_same]
            elif Placement(dataset).nodes(runs).min() == Placement(model.dataset).nodes(model.dataset.runs).min():
                points = points.drop(columns=name)  # each machine's node is filled in its own way
    if (axis := Layout(schema).axis({})) and axis in points:  # and so is each of several nodes
        filling = [name for name in schema.determined_by([axis]) - {axis} if schema.role(name) in PROCESS_ROLES]
        points = points.drop(columns=filling, errors="ignore")
    return points, own
