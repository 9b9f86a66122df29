"""One machine's runs as they would be laid out on another.

A run that fills nodes keeps its nodes, and its ranks follow the new node's cores. Where the runs count GPUs, or use
only a part of a node, they keep their counts and the nodes follow. The machines are then compared by one processor.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from perfcast.machines.machine import Machine
from perfcast.machines.sites import ALL_RUNS, Site, Sites, has_gpus
from perfcast.runs.dataset import Dataset
from perfcast.runs.extending import with_runs, without_columns
from perfcast.runs.layout import Layout
from perfcast.runs.placement import Placement
from perfcast.runs.roles import LOCAL_ROLES, Role
from perfcast.runs.schema import MACHINE_COLUMNS
from perfcast.runs.vocabulary import HARDWARE
from perfcast.support.errors import PerfcastError


def node_size(machine: Machine) -> int | None:
    """Its GPUs, or else its cores."""
    if has_gpus(machine):
        return machine.processors or 1
    return machine.cores_per_node or (machine.processor.cores if machine.processor else None)


def size_ratio(here: Machine, there: Machine) -> float:
    """Of a node there to one here; 1 if either is unknown."""
    old, new = node_size(here), node_size(there)
    return new / old if old and new else 1.0


def one_processor(machine: Machine) -> Machine:
    size = None if has_gpus(machine) else machine.cores_per_node
    cores = size // (machine.processors or 1) if size else None
    return replace(machine, processors=1, cores_per_node=cores or None)


def goes_by_nodes(site: Site, there: Machine) -> bool:
    """Whether whole nodes are compared."""
    dataset, size = site.dataset, node_size(site.machine)
    schema, layout = dataset.schema, Layout(dataset.schema)
    if has_gpus(site.machine):
        if not (count := layout.named(Role.GPUS) or ([] if layout.nodes else layout.named(Role.RANKS))):
            return True
        is_counted = site.machine.processors and there.processors
        return bool(is_counted and count[0] not in schema.names and schema.settings[count[0]].low % (size or 1) == 0)
    if not size or not node_size(there) or not schema.process_columns:
        return True
    if schema.having(Role.GRID, *LOCAL_ROLES):  # other counts would be another problem
        return False
    return (
        not set(layout.nodes).isdisjoint(schema.names) or layout.product(layout.processes, dataset.runs).min() >= size
    )


def check_counted(site: Site) -> None:
    """A CPU's bare name stands for a node with one, which runs that had more ranks on a node contradict."""
    machine, placement = site.machine, Placement(site.dataset)
    fullest = np.fmax.reduce(placement.in_runs(Role.RANKS) / placement.in_runs(Role.NODES), initial=0)
    size = machine.cores_per_node or fullest
    if machine.processor and not (has_gpus(machine) or machine.processors) and size > (machine.processor.cores or size):
        raise PerfcastError(
            f"{site.name} has {size:g} cores or ranks on a node, and one processor has {machine.processor.cores} "
            f"cores. Say how many a node has, as in '2x {machine.processor.name}' or processors = 2."
        )


def moved(site: Site, there: Machine, by_nodes: bool) -> Dataset:
    """As if a node there, or else a processor, were as fast as one here. Failures and memory do not carry over."""
    dataset, schema = site.dataset, site.dataset.schema
    runs, factor = schema.with_constants(dataset.successes), 1.0
    if by_nodes:
        runs = _refilled(site, runs, size_ratio(site.machine, there))
    else:
        runs = _repacked(site, runs, there)
        factor = size_ratio(one_processor(site.machine), one_processor(there))
    here = [own.name for own in schema.constants if own.name.lower() in (*MACHINE_COLUMNS, *HARDWARE)]
    here += schema.resources
    here += [result.name for result in schema.results if not result.measures_speed]
    dataset = with_runs(without_columns(dataset, here), runs)
    return slowed(Sites({ALL_RUNS: there}).applied_to(replace(dataset, notes=[])), factor)


def slowed(dataset: Dataset, factor: float) -> Dataset:
    """With every time so many times as long."""
    schema, runs = dataset.schema, dataset.runs
    metrics = [schema.metric, *(own for own in schema.results if own.measures_speed)]
    return replace(dataset, runs=runs.assign(**{own.name: runs[own.name] * factor**own.sign for own in metrics}))


def _refilled(site: Site, runs: pd.DataFrame, ratio: float) -> pd.DataFrame:
    """The same share of each node. One process on a node stays one, with other threads."""
    schema, placement = site.dataset.schema, Placement(site.dataset)
    gpus = [Role.GPUS, Role.GPUS_PER_NODE] if has_gpus(site.machine) else []
    ranks = placement.ranks_on_fullest_node(runs)
    is_threaded = ~(ranks > 1) & bool(schema.having(Role.THREADS)) & (not gpus)
    by_rank = np.where(is_threaded, 1, np.nan_to_num(np.maximum(np.floor(ranks * ratio + 1e-9), 1) / ranks, nan=ratio))
    by_thread = np.where(is_threaded, ratio, 1)
    factors = dict.fromkeys(schema.having(Role.RANKS, Role.RANKS_PER_NODE), by_rank)
    factors |= dict.fromkeys(schema.having(Role.THREADS), by_thread)
    factors |= dict.fromkeys(schema.having(Role.CORES), by_rank * by_thread)
    factors |= dict.fromkeys(schema.having(*gpus), np.full(len(runs), ratio))
    return runs.assign(**{name: np.maximum((runs[name] * own).round(), 1) for name, own in factors.items()})


def _repacked(site: Site, runs: pd.DataFrame, there: Machine) -> pd.DataFrame:
    """The same counts, on as many nodes as they need there."""
    layout, size, ratio = Layout(site.dataset.schema), node_size(there) or 1, size_ratio(site.machine, there)
    if has_gpus(there) and not there.processors:
        return runs
    used = layout.product((has_gpus(there) and layout.gpus) or layout.processes, runs)
    nodes = layout.product(layout.nodes, runs)
    fullest = (used / nodes).max() * ratio if layout.nodes else 0
    holds = size if has_gpus(there) else fullest if nodes.max() > 1 else max(fullest, size)
    needed = np.ceil((used / holds).round(9))
    per_node = site.dataset.schema.having(Role.RANKS_PER_NODE, Role.GPUS_PER_NODE) if layout.nodes else []
    runs = runs.assign(**dict.fromkeys(layout.nodes, needed))
    runs = runs.assign(**{name: np.ceil(runs[name] * nodes / needed) for name in per_node})
    threads = layout.product(layout.named(Role.THREADS), runs)
    fitting = has_gpus(there) | (threads <= max(size, threads.max() * ratio))  # a process cannot span nodes
    return runs[fitting] if fitting.any() else runs
