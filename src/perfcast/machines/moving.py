"""One machine's runs as they would be laid out on another.

Runs that fill nodes keep their nodes, and their ranks follow the new node's cores. Where the runs count GPUs, or stay
within a part of a node, they keep their counts and the nodes follow. The machines are then compared by one processor.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from perfcast.machines.machine import Machine
from perfcast.machines.sites import ALL_RUNS, Site, Sites, has_gpus, node_size, overfilled
from perfcast.runs.dataset import Dataset
from perfcast.runs.extending import with_runs, without_columns
from perfcast.runs.layout import Layout
from perfcast.runs.placement import Placement
from perfcast.runs.roles import LOCAL_ROLES, Role
from perfcast.runs.schema import MACHINE_COLUMNS, Schema
from perfcast.runs.vocabulary import HARDWARE, mentions
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError

FILLING = (Role.RANKS, Role.RANKS_PER_NODE, Role.CORES)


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
    if sizes_of_a_node(schema):  # on other nodes, that would be another problem
        return True
    if has_gpus(site.machine):
        if not (count := layout.named(Role.GPUS) or ([] if layout.nodes else layout.named(Role.RANKS))):
            return True
        return count[0] not in schema.names and schema.settings[count[0]].low % (size or 1) == 0
    if not size or not node_size(there) or not schema.having(*FILLING, Role.THREADS, Role.GRID):
        return True
    used = layout.product(layout.processes, dataset.runs)
    spans_nodes = layout.product(layout.nodes, dataset.runs).max() > 1 or used.max() > size
    return not schema.having(Role.GRID) and bool(spans_nodes or used.min() >= size)


def sizes_of_a_node(schema: Schema) -> list[str]:
    return [name for name in schema.having(*LOCAL_ROLES) if mentions(name, frozenset({"node"}))]


def check_counted(site: Site) -> None:
    machine, processor = site.machine, site.machine.processor
    cores = None if has_gpus(machine) or machine.processors or not processor else processor.cores
    most = machine.cores_per_node if cores and (machine.cores_per_node or 0) > cores else None
    if most := most or overfilled(site.dataset, machine):
        noun = "GPUs" if has_gpus(machine) else "cores"
        raise PerfcastError(
            f"The runs had up to {most} ranks or {noun} on a node, which does not suit the "
            f"{cores or node_size(machine)} {noun} of {site.name}. Describe the machine of the runs, with its count "
            "of processors, as in '2x EPYC 7742'."
        )


def moved(site: Site, there: Machine, by_nodes: bool) -> Dataset:
    """As if a node there, or else a processor, were as fast as one here. Only whole times and rates carry over."""
    dataset, schema = site.dataset, site.dataset.schema
    runs, factors = schema.with_constants(dataset.successes), np.ones(len(dataset.successes))
    if by_nodes:
        runs, factors = _refilled(site, runs, size_ratio(site.machine, there))
    else:
        runs = _repacked(site, runs, there)
        factors = np.full(len(runs), size_ratio(one_processor(site.machine), one_processor(there)))
    here = [own.name for own in schema.constants if own.name.lower() in (*MACHINE_COLUMNS, *HARDWARE)]
    here += [own.name for own in schema.results if not own.measures_speed or schema.role(own.name) is Role.PHASE]
    dataset = without_columns(dataset, here + schema.resources)
    runs = slowed(replace(dataset, runs=runs), factors).runs
    return Sites({ALL_RUNS: there}).applied_to(replace(with_runs(dataset, runs), notes=[]))


def slowed(dataset: Dataset, factor: float | Floats) -> Dataset:
    """With every time so many times as long."""
    schema, runs = dataset.schema, dataset.runs
    metrics = [schema.metric, *(own for own in schema.results if own.measures_speed)]
    return replace(dataset, runs=runs.assign(**{own.name: runs[own.name] * factor**own.sign for own in metrics}))


def _refilled(site: Site, runs: pd.DataFrame, ratio: float) -> tuple[pd.DataFrame, Floats]:
    """The same share of each node, and the factors on the times. One process that fills a node gets other threads."""
    schema, layout = site.dataset.schema, Layout(site.dataset.schema)
    gpus = [Role.GPUS, Role.GPUS_PER_NODE] if has_gpus(site.machine) else []
    ranks, threads = (
        Placement(site.dataset).ranks_on_fullest_node(runs),
        layout.product(layout.named(Role.THREADS), runs),
    )
    is_threaded = ~(ranks > 1) & (threads > 1) & (not gpus)
    counts = np.where(is_threaded, threads, ranks)
    scaled = np.nan_to_num(np.maximum(np.floor(counts * ratio + 1e-9), 1) / counts, nan=ratio)
    by_rank, by_thread = np.where(is_threaded, 1, scaled), np.where(is_threaded, scaled, 1)
    factors = dict.fromkeys(schema.having(Role.RANKS, Role.RANKS_PER_NODE), by_rank)
    factors |= dict.fromkeys(schema.having(Role.THREADS), by_thread) | dict.fromkeys(schema.having(Role.CORES), scaled)
    factors |= dict.fromkeys(schema.having(*gpus), np.full(len(runs), ratio))
    # A count that had to be rounded uses another share of the node.
    shares = np.ones(len(runs)) if gpus or not factors else scaled / ratio
    slower = 1 / shares
    if set(schema.having(*LOCAL_ROLES)) - set(sizes_of_a_node(schema)):  # more ranks bring their own work
        work = by_rank if not gpus else np.full(len(runs), ratio)
        factors, slower = factors | dict.fromkeys(schema.having(Role.SIZE), work), slower * work
    # Of several ways to fill a node, those that fill the new one best: 16 threads do not suit 40 cores.
    misfit = pd.Series(np.abs(np.log(shares))).groupby(np.where(is_threaded, 0, threads)).transform("min").to_numpy()
    kept = misfit <= misfit.min() + 1e-9
    runs = runs.assign(**{name: np.maximum((runs[name] * own).round(), 1) for name, own in factors.items()})
    return runs[kept], slower[kept]


def _repacked(site: Site, runs: pd.DataFrame, there: Machine) -> pd.DataFrame:
    """The same counts, on as many nodes as they need there."""
    layout, size, ratio = Layout(site.dataset.schema), node_size(there) or 1, size_ratio(site.machine, there)
    used = layout.product((has_gpus(there) and layout.gpus) or layout.processes, runs)
    nodes = layout.product(layout.nodes, runs)
    fullest = (used / nodes).max() * ratio if layout.nodes else 0
    holds = fullest if nodes.max() > 1 else max(fullest, size)
    if has_gpus(there):  # as many on each node as divide the counts
        holds = next(
            count for count in range(min(size, int(used.max())), 0, -1) if not (used[used > count] % count).any()
        )
    needed = np.ceil((used / holds).round(9))
    per_node = site.dataset.schema.having(Role.RANKS_PER_NODE, Role.GPUS_PER_NODE) if layout.nodes else []
    runs = runs.assign(**dict.fromkeys(layout.nodes, needed))
    runs = runs.assign(**{name: np.ceil(runs[name] * nodes / needed) for name in per_node})
    threads = layout.product(layout.named(Role.THREADS), runs)
    fitting = has_gpus(there) | (threads <= max(size, threads.max() * ratio))  # a process cannot span nodes
    return runs[fitting] if fitting.any() else runs
