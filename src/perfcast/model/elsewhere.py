"""A model for a machine that has no run, or few: another machine's shape, moved to it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from perfcast.machines.machine import Machine
from perfcast.machines.moving import goes_by_nodes, moved, slowed
from perfcast.machines.sites import ALL_RUNS, Site, Sites, has_gpus, is_same_machine, name_of
from perfcast.methods.transfer.sources import SourceMachine
from perfcast.model.fitting import as_source, fit_dataset
from perfcast.model.levels import as_compared, level_of, speed_rule
from perfcast.model.model import FitOptions, FittedModel
from perfcast.model.move import DRIFT_DEGREES, Move
from perfcast.runs.dataset import Dataset
from perfcast.runs.extending import with_runs, without_columns
from perfcast.runs.layout import Layout
from perfcast.runs.metric import MetricKind
from perfcast.runs.placement import Placement
from perfcast.runs.roles import Role
from perfcast.runs.schema import labels
from perfcast.runs.selection import match_name
from perfcast.support.arrays import row_places
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Note
from perfcast.support.options import option
from perfcast.support.text import listing, pluralise

ALIKE_NETWORK = (
    "The network is taken to be alike, and so is the efficiency, which faster nodes often lose sooner. "
    "The interval widens with the nodes."
)


def estimated_runs(sites: Sequence[Site], there: Sites) -> tuple[Dataset, Sites, Move]:
    """The runs of the first site of the right type, moved by the published figures and by what all of them teach."""
    assert there.only
    machine, said = there.only, list[Note]()
    alike = [site for site in sites if has_gpus(site.machine) == has_gpus(machine)] or sites
    first, metric = alike[0], alike[0].dataset.schema.metric
    if not metric.measures_speed:
        beside = " The memory stands beside the time there." if metric.kind is MetricKind.MEMORY else ""
        raise PerfcastError(
            f"Published figures tell a time or a rate on another machine, and not {metric.name}.{beside}"
        )
    if machine.processor is None:
        raise PerfcastError(
            f"{name_of(machine, 'The new machine')} names no processor, so its speed is unknown. Add one. "
            f"If the runs were made on such nodes, give it as {option('machines')}."
        )
    if (
        not machine.processors
        and (count := first.machine.processors)
        and (has_gpus(machine) or not machine.cores_per_node)
    ):
        machine = replace(machine, processors=count)
        said = [f"A node there is taken to have {pluralise(count, 'processor')}, as one of {first.name} has."]
    name = name_of(machine, "the new machine")
    by_nodes = goes_by_nodes(first, machine)
    rule, notes = speed_rule(alike, by_nodes, there.priors)
    ratio = rule.ratio(as_compared(machine, by_nodes))
    runs = slowed(moved(first, machine, by_nodes), float(np.exp(ratio.log_ratio)))
    unit = "node" if by_nodes else "GPU" if has_gpus(machine) else "processor"
    speed, (fastest, slowest) = np.exp(-ratio.log_ratio), np.exp(-np.array(ratio.interval()))
    text = [
        f"Nothing ran on {name}. These are the runs on {first.name}, moved by published figures: a {unit} there "
        f"has {speed:.2g} times the speed (between {slowest:.2g} and {fastest:.2g}). One run there would anchor that.",
        *([rule.bound()] if len(rule.labels) > 1 else []),
        ALIKE_NETWORK,
        *said,
        *notes,
        *ratio.notes,
    ]
    return runs, only_machine(machine, there), Move(text, ratio.scale, ratio.degrees)


def moved_source(source: SourceMachine, sites: Sites, seed: int) -> SourceMachine:
    """Where both machines are described, a transfer starts from the estimate for the new one."""
    here, there = source.sites.only, sites.only
    if not (here and there and here.processor and there.processor and source.dataset.schema.metric.measures_speed):
        return source
    if is_same_machine(here, there) or has_gpus(here) != has_gpus(there):
        return source
    try:
        runs, *_ = estimated_runs(source.sites.each(source.dataset), sites)
    except PerfcastError as error:
        return replace(source, notes=[*source.notes, f"Its runs could not be moved to this machine. {error}"])
    found = as_source(fit_dataset(runs, FitOptions(seed=seed), fewest=1), source.name, None, seed)
    return replace(found, notes=[*source.notes, "Its runs were first moved by the machines' published figures."])


def anchored(own: Dataset, source: SourceMachine, options: FitOptions) -> FittedModel:
    """The source's shape, through the one configuration of `own`."""
    list(source.check(own.schema))
    shape, point = _filled_like(_held_like(source, own), own), own.schema.with_constants(own.successes)
    if lacking := [name for name in shape.schema.names if name not in point]:
        raise PerfcastError(f"The new run lacks {listing(lacking)}, which {source.name} varies. Add the column.")
    model = fit_dataset(shape, FitOptions(), fewest=1)
    point = point[model.params]
    # The ratio of the plain numbers, which also converts the source's unit.
    plain = replace(own.schema, metric=replace(shape.schema.metric, name=own.schema.target))
    level = level_of(model, replace(own, schema=plain), point)
    is_anchor = row_places(shape.schema.encode(shape.successes), shape.schema.encode(point[:1])) >= 0
    others = slowed(shape, float(np.exp(level.log_ratio))).successes[~is_anchor]
    runs = own.schema.with_constants(own.successes)
    borrowed = others[model.params].assign(**{own.schema.target: others[shape.schema.target]})
    speeds = [r for r in own.schema.results if r.measures_speed and own.schema.role(r.name) is not Role.PHASE]
    kept = [name for name in [*own.schema.settings, *own.schema.companions] if name in runs and name not in borrowed]
    borrowed = borrowed.assign(**{name: runs[name].iloc[0] for name in kept})
    dataset = without_columns(own, [result.name for result in own.schema.results if result not in speeds])
    roles = dataset.schema.roles | {name: shape.schema.roles[name] for name in model.params}
    dataset = with_runs(replace(dataset, schema=replace(dataset.schema, roles=roles)), pd.concat([runs, borrowed]))
    text = [
        f"The shape is that of {source.name}, and the one configuration that ran here sets the level. The interval "
        "widens with the distance from it, and a second one would check the shape.",
    ]
    fitted = fit_dataset(dataset, replace(options, sources=[]), fewest=1)
    return replace(fitted, options=options, move=Move(text, level.deviation, DRIFT_DEGREES, own))


def bound_of(sites: Sites, dataset: Dataset) -> str:
    """What the runs on several machines of one type teach of this code."""
    found = sites.each(dataset) if sites.column and dataset.schema.metric.measures_speed else []
    if len(alike := [site for site in found if has_gpus(site.machine) == has_gpus(found[0].machine)]) < 2:
        return ""
    try:
        rule, _ = speed_rule(alike, goes_by_nodes(alike[0], alike[1].machine), sites.priors)
        return rule.bound() if len(rule.labels) > 1 else ""
    except PerfcastError:  # it is said when an answer needs the rule
        return ""


def only_machine(machine: Machine, sites: Sites) -> Sites:
    return Sites({ALL_RUNS: machine}, None, sites.priors)


def _held_like(source: SourceMachine, own: Dataset) -> Dataset:
    """The source's runs in the new run's spelling. Of a category whose level it lacks, those of its commonest."""
    dataset, schema = source.dataset, source.dataset.schema
    runs = schema.with_constants(dataset.successes)
    for parameter in [parameter for parameter in schema.parameters if parameter.is_category]:
        name = match_name(parameter.name, own.schema.settings)
        if name is None or own.schema.settings[name].measured not in parameter.levels:
            runs = runs[labels(runs[parameter.name]) == labels(runs[parameter.name]).mode()[0]]
    names = {name: found for name in schema.settings if (found := match_name(name, own.schema.settings))}
    return with_runs(dataset, runs, names)


def _filled_like(dataset: Dataset, own: Dataset) -> Dataset:
    """Where every node of the source had as many ranks, and the new run's has another number."""
    if not (Layout(dataset.schema).nodes and Layout(own.schema).nodes) or Layout(own.schema).gpus:
        return dataset
    old, new = (set(Placement(runs).ranks_on_fullest_node(runs.successes)) for runs in (dataset, own))
    if len(old) > 1 or old == new or not min(old) > 1 or not min(new) > 1:
        return dataset
    here, there = (Machine(cores_per_node=int(*counts)) for counts in (old, new))
    return moved(Site("", here, dataset), there, by_nodes=True)
