"""A model with all that advice needs: its machines, the present level, and its memory."""

from collections.abc import Iterator
from dataclasses import replace

from perfcast.machines.machine import Machine
from perfcast.machines.sites import ALL_RUNS, Site, Sites, is_same_hardware, undescribed
from perfcast.model.changes import at_present
from perfcast.model.elsewhere import anchored, bound_of, estimated_runs, moved_source, only_machine
from perfcast.model.fitting import as_source, fit_dataset, fit_law_quickly, fit_memories
from perfcast.model.model import FitOptions, FittedModel
from perfcast.runs.dataset import FEWEST_CONFIGURATIONS, Dataset
from perfcast.runs.memory import is_peak_of_memory


def fit_model(dataset: Dataset, options: FitOptions, shares: int = 1, *, quick: bool = False) -> FittedModel:
    """`at_present` describes `shares`, and `fit_law_quickly` what is `quick`."""
    sites = Sites.of(dataset, options.machines, options.default_machine)
    present, past, notes = at_present(sites.applied_to(dataset), shares)
    model = fit_law_quickly(present, options.seed) if quick else _fit(present, options, sites)
    if not quick:
        sites = replace(sites, bound=bound_of(sites, present))
        memories = fit_memories(present, sites) or _memories_of_sources(options)
        model = replace(model, memories=memories)
    return replace(model, sites=sites, past=past, notes=notes + model.notes)


def on_machine(model: FittedModel, machine: Machine, *, quick: bool = False) -> FittedModel:
    """For this machine, whether or not any of the runs were made on it."""
    sites, there = model.sites, only_machine(machine, model.sites)
    if sites.only and (sites.only == machine or is_same_hardware(sites.only, machine)):
        return replace(model, sites=only_machine(_with_limits(sites.only, machine), sites))
    known = sorted(_sites_of(model), key=lambda site: -len(site.dataset.repeats.values))
    if not known:
        raise undescribed(model.dataset)
    plain = FitOptions(seed=model.seed)
    if own := next((site for site in known if is_same_hardware(site.machine, machine)), None):
        shaped = [site for site in known if site is not own and site.dataset.schema.parameters]
        sources = [as_source(_alone(site, plain), site.name, None, model.seed) for site in shaped]
        found = fit_model(own.dataset, replace(plain, sources=sources, machines={ALL_RUNS: own.machine}))
        return replace(found, sites=only_machine(_with_limits(own.machine, machine), sites))
    runs, move = estimated_runs(known, there)
    options = replace(model.options, sources=[], device="auto")
    found = fit_law_quickly(runs, model.seed) if quick else fit_dataset(runs, options, fewest=1)
    memories = model.memories if sites.only else next(filter(None, map(_memories_at, known)), [])
    return replace(found, sites=there, move=move, memories=memories, notes=[])


def _fit(dataset: Dataset, options: FitOptions, sites: Sites) -> FittedModel:
    if not options.sources:
        return fit_dataset(dataset, options, fewest=1 if sites.knows_a_processor else FEWEST_CONFIGURATIONS)
    sources = [moved_source(source, sites, options.seed) for source in options.sources]
    if dataset.is_one_configuration and not is_peak_of_memory(dataset):
        return anchored(dataset, max(sources, key=lambda source: len(source.dataset.repeats.values)), options)
    return replace(fit_dataset(dataset, replace(options, sources=sources)), options=options)


def _sites_of(model: FittedModel) -> Iterator[Site]:
    yield from model.sites.each(model.measured or model.dataset)
    for source in model.options.sources:
        yield from source.sites.each(source.dataset)


def _alone(site: Site, options: FitOptions) -> FittedModel:
    model = fit_dataset(site.dataset, options, fewest=1)
    return replace(model, sites=only_machine(site.machine, Sites.of(site.dataset, {ALL_RUNS: site.machine})))


def _memories_at(site: Site) -> list[FittedModel]:
    return fit_memories(site.dataset, Sites({ALL_RUNS: site.machine}))


def _memories_of_sources(options: FitOptions) -> list[FittedModel]:
    """A code needs much the same memory anywhere."""
    return next(filter(None, (fit_memories(source.dataset, source.sites) for source in options.sources)), [])


def _with_limits(hardware: Machine, machine: Machine) -> Machine:
    """The same hardware may be described with another queue, or other memory."""
    return replace(hardware, **{key: value for key, value in vars(machine).items() if value is not None})
