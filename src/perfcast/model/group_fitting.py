"""Fitting a model to each group, on several cores."""

from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed

from perfcast.machines.machine import Machine
from perfcast.model.complete import fit_model, on_machine
from perfcast.model.group import FittedGroup
from perfcast.model.model import FitOptions, FittedModel
from perfcast.runs.dataset import FEWEST_CONFIGURATIONS, Dataset
from perfcast.runs.groups import Groups
from perfcast.runs.memory import is_peak_of_memory
from perfcast.support.cores import cores_for
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Progress
from perfcast.support.options import for_worker, option
from perfcast.support.processes import cleaning_up_on_kill
from perfcast.support.text import pluralise

MOST_FULL_FITS = 24  # the default method takes about a second a group; the smaller groups get their law alone
LAWS_PER_FULL_FIT, WORTH_A_PROCESS = 60, 6  # in full fits: what starting a worker costs


def fit_groups(
    groups: Groups, options: FitOptions, jobs: int | None = None, progress: Progress | None = None
) -> FittedGroup:
    if groups.are_regions and not groups.overall.is_one_repeated_configuration:
        groups.overall.check_fittable()
    # Beside groups that have a trend, one that ran at a single configuration would be ranked as if it had none.
    any_varies = any(dataset.schema.parameters for dataset in groups.members.values())
    skipped = {
        name: why
        for name, dataset in groups.members.items()
        if (any_varies or not dataset.is_one_repeated_configuration) and (why := _too_few(dataset))
    }
    names = [name for name in groups.members if name not in skipped]
    if not names:
        raise PerfcastError(
            f"No {groups.by} has {FEWEST_CONFIGURATIONS} configurations. Measure more, or drop {option('by')}."
        )
    names.sort(key=lambda name: -np.abs(groups.members[name].repeats.values).max())
    method = "formula" if options.formula else options.method
    full = {"auto": MOST_FULL_FITS, "law": 0}.get(method, len(names))
    if method == "auto" and not groups.are_regions and is_peak_of_memory(groups.overall):
        full = len(names)  # a fit of memory is quick
    tasks = [(groups.members[name], any_varies and place >= full) for place, name in enumerate(names)]
    if groups.are_regions:
        tasks.append((groups.overall, any_varies and method == "law"))
    work = sum(1 / LAWS_PER_FULL_FIT if quick or not any_varies else 1 for _, quick in tasks)
    parallel = Parallel(min(cores_for(jobs), 1 + int(work / WORTH_A_PROCESS)), return_as="generator")
    results = []
    calls = (delayed(for_worker(_fit))(dataset, quick, options, len(tasks)) for dataset, quick in tasks)
    with cleaning_up_on_kill():
        for result in parallel(calls):
            results.append(result)
            if progress:
                progress(len(results), len(tasks))
    models = {name: result for name, result in zip(names, results, strict=False) if isinstance(result, FittedModel)}
    skipped |= {name: result for name, result in zip(names, results, strict=False) if isinstance(result, str)}
    if not models:
        raise PerfcastError(skipped[names[0]])
    whole = results[-1] if groups.are_regions and isinstance(results[-1], FittedModel) else None
    return FittedGroup(groups.by, groups.overall, options, models, skipped, whole)


def group_on_machine(group: FittedGroup, machine: Machine, label: str | None) -> FittedGroup:
    """A region runs where its program does."""

    def moved(model: FittedModel) -> FittedModel:
        located = replace(model, sites=group.whole.sites) if group.whole else model
        return on_machine(located, machine, label, quick=model.method == "law")

    models, whole = {name: moved(model) for name, model in group.items()}, group.whole and moved(group.whole)
    widest = whole or max(models.values(), key=lambda model: len(model.dataset.repeats.values))
    schema = replace(widest.schema, region_globs=group.schema.region_globs)
    return replace(group, models=models, whole=whole, dataset=replace(widest.dataset, schema=schema))


def _too_few(dataset: Dataset) -> str | None:
    if dataset.successes.empty:
        return "every run failed"
    configurations = len(dataset.repeats.values) if dataset.schema.parameters else 1
    return f"only {pluralise(configurations, 'configuration')}" if configurations < FEWEST_CONFIGURATIONS else None


def _fit(dataset: Dataset, quick: bool, options: FitOptions, groups: int) -> FittedModel | str:
    """The model, or what prevented it."""
    try:
        return fit_model(dataset, options, groups, quick=quick)
    except PerfcastError as error:
        return str(error)
