"""A model with all that advice needs: its machines, the present level, and its memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from perfcast.machines.machine import Machine
from perfcast.machines.sites import ALL_RUNS, Site, Sites, is_same_machine, undescribed
from perfcast.methods.transfer.sources import SourceMachine
from perfcast.model.changes import at_present
from perfcast.model.elsewhere import anchored, bound_of, estimated_runs, moved_source, only_machine
from perfcast.model.fitting import as_source, fit_dataset, fit_law_quickly, fit_memories
from perfcast.model.model import FitOptions, FittedModel
from perfcast.model.steady import with_steady, without_startup
from perfcast.model.trials import are_trials
from perfcast.runs.dataset import FEWEST_CONFIGURATIONS, Dataset
from perfcast.runs.memory import is_peak_of_memory
from perfcast.runs.metric import MetricKind
from perfcast.runs.table import lower_bound_column


def fit_model(dataset: Dataset, options: FitOptions, shares: int = 1, *, quick: bool = False) -> FittedModel:
    """`at_present` describes `shares`, and `fit_law_quickly` what is `quick`."""
    sites = Sites.of(dataset, options.machines, options.default_machine)
    present, past, notes = at_present(sites.applied_to(dataset), shares)
    model = fit_law_quickly(present, options.seed) if quick else _fit(present, options, sites)
    if not quick:
        model = with_steady(model, present, partial(_fit_steady, options=options, sites=sites))
        sites = replace(sites, bound=bound_of(sites, present))
        memories, is_borrowed = best_memories(present, sites, options.sources)
        model = replace(model, memories=memories, borrows_memory=is_borrowed)
    return replace(model, sites=sites, past=past, notes=notes + model.notes)


def best_memories(dataset: Dataset, sites: Sites, sources: Sequence[SourceMachine]) -> tuple[list[FittedModel], bool]:
    """Also whether they are a source's. A code needs much the same memory anywhere, and a few runs say little of it."""
    own = fit_memories(dataset, sites)
    count = len(dataset.repeats.values) if own else 0
    for source in sources if count < FEWEST_CONFIGURATIONS else []:
        if len(source.dataset.repeats.values) > count and (theirs := fit_memories(source.dataset, source.sites)):
            return theirs, True
    return own, False


def on_machine(model: FittedModel, machine: Machine, label: str | None = None, *, quick: bool = False) -> FittedModel:
    """For this machine, whether or not any of the runs were made on it. `label` says that they were, and which."""
    sites = model.sites
    if sites.only and is_same_machine(sites.only, machine):
        return _with_limits(model, machine)
    known = sorted(_sites_of(model), key=lambda site: -len(site.dataset.repeats.values))
    if not known:
        raise undescribed(model.dataset)
    options = replace(model.options, sources=[], machines={}, default_machine=None, device="auto")
    same = [site for site in known if is_same_machine(site.machine, machine)]
    if same:
        own = max(same, key=lambda site: (site.name == label, site.machine == machine))
        shaped = [site for site in known if site is not own and site.dataset.schema.parameters]
        sources = [as_source(_alone(site, sites), site.name, None, model.seed) for site in shaped]
        options = FitOptions(seed=model.seed, sources=sources) if sources else options
        return _with_limits(fit_model(own.dataset, replace(options, machines={ALL_RUNS: own.machine})), machine)
    runs, there, move = estimated_runs(known, only_machine(machine, sites))
    found = fit_law_quickly(runs, model.seed) if quick else fit_dataset(runs, options, fewest=1)
    found = found if quick else with_steady(found, runs, partial(fit_dataset, options=options, fewest=1))
    memories = model.memories if sites.only else next(filter(None, map(_memories_at, known)), [])
    return replace(found, sites=there, move=move, memories=memories, borrows_memory=True, notes=[])


def _fit(dataset: Dataset, options: FitOptions, sites: Sites) -> FittedModel:
    if not options.sources:
        is_one_enough = sites.knows_a_processor or are_trials(dataset)
        return fit_dataset(dataset, options, fewest=1 if is_one_enough else FEWEST_CONFIGURATIONS)
    sources = [moved_source(source, sites, options.seed) for source in options.sources]
    if dataset.is_one_configuration and not is_peak_of_memory(dataset):
        return anchored(dataset, max(sources, key=lambda source: len(source.dataset.repeats.values)), options)
    return replace(fit_dataset(dataset, replace(options, sources=sources)), options=options)


def _fit_steady(dataset: Dataset, options: FitOptions, sites: Sites) -> FittedModel:
    """A source whose logs time their steps lends its shape without start-up too."""
    if not options.sources:
        return fit_dataset(dataset, options, fewest=1)
    sources = []
    for source in options.sources:
        if steady := without_startup(source.dataset):
            model = replace(fit_dataset(steady, FitOptions(), fewest=1), sites=source.sites)
            source = as_source(model, source.name, None, options.seed)
        sources.append(source)
    return _fit(dataset, replace(options, sources=sources), sites)


def _sites_of(model: FittedModel) -> Iterator[Site]:
    yield from model.sites.each(model.measured or model.dataset)
    for source in model.options.sources:
        yield from source.sites.each(source.dataset)


def _alone(site: Site, sites: Sites) -> FittedModel:
    fit = partial(fit_dataset, options=FitOptions(), fewest=1)
    return replace(with_steady(fit(site.dataset), site.dataset, fit), sites=only_machine(site.machine, sites))


def _memories_at(site: Site) -> list[FittedModel]:
    return fit_memories(site.dataset, Sites({ALL_RUNS: site.machine}))


def _with_limits(model: FittedModel, machine: Machine) -> FittedModel:
    """The same machine may be described with another queue, or with more memory, in which failed runs may fit."""
    known, dataset = model.sites.only or machine, model.dataset
    if (machine.memory_per_node or 0) > (known.memory_per_node or 0):
        bounds = [lower_bound_column(own.name) for own in dataset.schema.results if own.kind is MetricKind.MEMORY]
        ran_out = dataset.runs.filter(bounds).notna().any(axis=1) & dataset.runs[model.target].isna()
        timed_out = dataset.runs.filter([lower_bound_column(model.target)]).notna().any(axis=1)
        dataset = replace(dataset, runs=dataset.runs[~ran_out | timed_out])
    merged = replace(known, **{key: value for key, value in vars(machine).items() if value is not None})
    return replace(model, dataset=dataset, sites=only_machine(merged, model.sites))
