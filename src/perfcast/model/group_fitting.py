"""Fitting a model to each group, on several cores."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from perfcast.model.fitting import fit_dataset, fit_law_quickly
from perfcast.model.group import ModelGroup
from perfcast.model.model import Model
from perfcast.runs.dataset import FEWEST_CONFIGURATIONS, Dataset
from perfcast.runs.groups import Groups
from perfcast.support.cores import cores_for
from perfcast.support.errors import PerfcastError, PerfcastWarning, warn
from perfcast.support.text import pluralise

MOST_FULL_FITS = 24  # the default method takes about a second a group; the smaller groups get their law alone
LAWS_PER_FULL_FIT, WORTH_A_PROCESS = 60, 6  # in full fits: what starting a worker costs


def fit_groups(
    groups: Groups, *, jobs: int | None = None, progress: Callable[[int, int], None] | None = None, **fitting: Any
) -> ModelGroup:
    """`fitting` holds the arguments of `fit_dataset`."""
    if fitting.get("source"):
        raise PerfcastError("--source transfers one model. Pick a group with --region or --where, in place of --by.")
    if groups.are_regions:
        groups.overall.check_fittable()
    skipped = {name: why for name, dataset in groups.members.items() if (why := _too_few(dataset))}
    names = [name for name in groups.members if name not in skipped]
    if not names:
        raise PerfcastError(f"No {groups.by} has {FEWEST_CONFIGURATIONS} configurations. Measure more, or drop --by.")
    names.sort(key=lambda name: -np.abs(groups.members[name].repeats.values).max())
    method = "formula" if fitting.get("formula") else fitting.get("method", "auto")
    full = {"auto": MOST_FULL_FITS, "law": 0}.get(method, len(names))
    tasks = [(groups.members[name], place >= full) for place, name in enumerate(names)]
    tasks += [(groups.overall, method == "law")] * groups.are_regions
    work = sum(1 / LAWS_PER_FULL_FIT if quick else 1 for _, quick in tasks)
    parallel = Parallel(min(cores_for(jobs), 1 + int(work / WORTH_A_PROCESS)), return_as="generator")
    results = []
    for result, warned in parallel(delayed(_fit)(dataset, quick, fitting) for dataset, quick in tasks):
        results.append(result)
        for message in warned:
            warn(f"{[*names, 'The whole program'][len(results) - 1]}: {message}")
        if progress:
            progress(len(results), len(tasks))
    models = {name: result for name, result in zip(names, results, strict=False) if isinstance(result, Model)}
    skipped |= {name: result for name, result in zip(names, results, strict=False) if isinstance(result, str)}
    if not models:
        raise PerfcastError(skipped[names[0]])
    whole = results[-1] if groups.are_regions and isinstance(results[-1], Model) else None
    return ModelGroup(groups.by, groups.overall, models, skipped, whole)


def _too_few(dataset: Dataset) -> str | None:
    if dataset.successes.empty:
        return "every run failed"
    configurations = len(dataset.repeats.values) if dataset.schema.parameters else 1
    return f"only {pluralise(configurations, 'configuration')}" if configurations < FEWEST_CONFIGURATIONS else None


def _fit(dataset: Dataset, quick: bool, fitting: dict[str, Any]) -> tuple[Model | str, list[str]]:
    """The model or what prevented it, and the warnings, which a worker cannot show."""
    with warnings.catch_warnings(record=True, action="always", category=PerfcastWarning) as caught:
        result: Model | str
        try:
            result = fit_law_quickly(dataset, fitting.get("seed", 0)) if quick else fit_dataset(dataset, **fitting)
        except PerfcastError as error:
            result = str(error)
    return result, [str(warning.message) for warning in caught if warning.category is PerfcastWarning]
