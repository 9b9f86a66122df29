"""Where the runs were made: what the user says, completed by what the logs say."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from perfcast.machines.catalogue import candidates, look_up
from perfcast.machines.machine import Machine
from perfcast.machines.speed import SpeedPrior, shipped_priors
from perfcast.runs.dataset import Dataset
from perfcast.runs.extending import with_runs
from perfcast.runs.hardware import Hardware, stated_hardware
from perfcast.runs.placement import Placement
from perfcast.runs.roles import Role
from perfcast.runs.schema import MACHINE_COLUMNS, labels
from perfcast.runs.vocabulary import PROCESSOR_MODELS
from perfcast.support.errors import PerfcastError
from perfcast.support.options import option
from perfcast.support.text import listing

ALL_RUNS = ""  # the label of a machine that made all of them


@dataclass(frozen=True)
class Site:
    """A machine whose processor is known, with its own runs."""

    name: str
    machine: Machine
    dataset: Dataset


@dataclass(frozen=True)
class Sites:
    """The described machines of some runs. There may be none."""

    machines: dict[str, Machine] = field(default_factory=dict)  # by label
    column: str | None = None  # that holds the labels, if the runs are from several machines
    priors: list[SpeedPrior] = field(default_factory=list)  # kept, so that a saved model's answers stay as they were
    bound: str = ""  # a sentence on what limits the code's speed, if several machines show it

    @classmethod
    def of(cls, dataset: Dataset, given: Mapping[str, Machine], default: Machine | None = None) -> "Sites":
        """The `default` counts only for runs from one machine, whose logs and layouts do not contradict it."""
        runs, column = dataset.schema.with_constants(dataset.runs), _column(dataset, given)
        parts = dict(list(runs.groupby(labels(runs[column])))) if column else {ALL_RUNS: runs}
        if len(parts) > 1 and ALL_RUNS in given:
            example = option("machines", f"{next(iter(parts))}=FILE", in_python="machines={LABEL: machine}")
            raise PerfcastError(
                f"The runs are from several machines ({column}: {listing(parts)}). Describe each, as in {example}."
            )
        machines = {}
        for label, own in parts.items():
            logged = stated_hardware(replace(dataset, runs=own))
            hardware = logged[0] if len(logged) == 1 else None
            is_usual = default and len(parts) == 1 and (hardware is None or _agrees(default, hardware))
            is_usual = default and is_usual and not overfilled(dataset, default, fewest_nodes=2)
            stated = given.get(str(label), given.get(ALL_RUNS, default if is_usual else None))
            if machine := _completed(stated, hardware) if hardware else stated:
                machines[str(label)] = machine
        return cls(machines, column if len(parts) > 1 else None, list(shipped_priors()) if machines else [])

    @property
    def only(self) -> Machine | None:
        """The machine of all the runs."""
        return None if self.column else next(iter(self.machines.values()), None)

    @property
    def knows_a_processor(self) -> bool:
        return any(machine.processor for machine in self.machines.values())

    def name(self, label: str) -> str:
        """A log's name for a processor is too long for a sentence."""
        return label if label and self.column not in PROCESSOR_MODELS else name_of(self.machines[label])

    def figures(self, key: str, points: pd.DataFrame) -> pd.Series:
        """For each point, its machine's value of a numeric key; NaN where that is unknown."""
        if self.column in points:
            values = {label: getattr(machine, key) for label, machine in self.machines.items()}
            return labels(points[self.column]).map(values).astype(float)
        return pd.Series(getattr(self.only, key, None), points.index, dtype=float)

    def applied_to(self, dataset: Dataset) -> Dataset:
        """With what a node holds."""
        if (machine := self.only) is None:
            return replace(dataset, schema=replace(dataset.schema, cores_per_node=None, gpus_per_node=None))
        cores, gpus = machine.cores_per_node, machine.processors if has_gpus(machine) else None
        return replace(dataset, schema=replace(dataset.schema, cores_per_node=cores, gpus_per_node=gpus))

    def each(self, dataset: Dataset) -> list[Site]:
        """Those with a processor and a successful run, the best measured first."""
        found = []
        for label, machine in self.machines.items():
            own = dataset
            if self.column:
                rows = dataset.runs[labels(dataset.runs[self.column]) == label]
                if rows[dataset.schema.target].isna().all():
                    continue
                own = Sites({ALL_RUNS: machine}).applied_to(with_runs(dataset, rows))
            found += [Site(self.name(label), machine, own)] if machine.processor else []
        return sorted(found, key=lambda site: -len(site.dataset.repeats.values))


def has_gpus(machine: Machine) -> bool:
    return machine.processor is not None and machine.processor.type == "gpu"


def name_of(machine: Machine, otherwise: str = "the runs' machine") -> str:
    processor = machine.processor and machine.processor.name
    counted = processor and (f"{machine.processors}x {processor}" if machine.processors else processor)
    return machine.name or counted or otherwise


def is_same_machine(first: Machine, second: Machine) -> bool:
    """The same nodes, unless each has a name of its own, as two centres with one processor have."""
    figures = [machine.processor and machine.processor.figures for machine in (first, second)]
    stated = [
        {getattr(own, key) for own in (first, second)} - {None} for key in ("name", "processors", "cores_per_node")
    ]
    return first == second or (bool(figures[0]) and figures[0] == figures[1] and max(map(len, stated)) < 2)


def overfilled(dataset: Dataset, machine: Machine, fewest_nodes: int = 1) -> int | None:
    """The most ranks or GPUs that a run had on a node, if this machine's node cannot have held them."""
    placement, is_gpu = Placement(dataset), has_gpus(machine)
    nodes, gpus = placement.in_runs(Role.NODES), placement.in_runs(Role.GPUS)
    totals = gpus if is_gpu and np.isfinite(gpus).any() else placement.in_runs(Role.RANKS)
    stated = placement.in_runs(Role.GPUS_PER_NODE if is_gpu else Role.RANKS_PER_NODE)
    fullest = np.fmax.reduce(np.fmax(np.ceil(totals / nodes), stated)[nodes >= fewest_nodes], initial=0)
    if not (size := node_size(machine)) or fullest <= size:
        return None
    # A core may have several hardware threads, and several ranks may share a GPU.
    may_share = (machine.processors or machine.cores_per_node) and not (is_gpu and totals is gpus)
    return None if may_share and fullest % size == 0 else int(fullest)


def node_size(machine: Machine) -> int | None:
    """Its GPUs, or else its cores."""
    if has_gpus(machine):
        return machine.processors or 1
    return machine.cores_per_node or (machine.processor.cores if machine.processor else None)


def label_column(table: pd.DataFrame, wanted: Collection[str]) -> str | None:
    """The column that holds most of these labels. Of several, one that is named for machines."""
    held = {str(name): len(set(wanted).intersection(labels(column).unique())) for name, column in table.items()}
    best = max(held, key=lambda name: (held[name], name.lower() in MACHINE_COLUMNS), default=None)
    return best if best and held[best] else None


def undescribed(dataset: Dataset) -> PerfcastError:
    """Why no answer can be moved to another machine."""
    example = option("machines", "2x EPYC 7742")
    remedy = f"Say where they were made, as in {example}, or with a machine's file."
    for hardware in stated_hardware(dataset)[:1]:
        try:
            look_up(str(hardware.gpu or hardware.cpu))
        except PerfcastError as error:
            return PerfcastError(f"The processor of the runs is unknown. {remedy} Of the logs' name: {error}")
    return PerfcastError(f"The processor of the runs is unknown. {remedy}")


def _column(dataset: Dataset, given: Mapping[str, Machine]) -> str | None:
    schema, runs = dataset.schema, dataset.schema.with_constants(dataset.runs)
    if wanted := set(given) - {ALL_RUNS}:
        return label_column(runs.drop(columns=schema.measured_columns, errors="ignore"), wanted)
    named = [own for own in schema.parameters if own.name.lower() in (*MACHINE_COLUMNS, *PROCESSOR_MODELS)]
    named.sort(key=lambda own: -len(own.levels))
    return named[0].name if named and named[0].is_category else None


def _agrees(machine: Machine, hardware: Hardware) -> bool:
    if machine.processor is None or machine.processor.name is None:
        return hardware.cores is None or machine.cores_per_node in (None, hardware.cores)
    return machine.processor.name in [entry.name for entry in candidates(str(hardware.gpu or hardware.cpu))]


def _completed(machine: Machine | None, hardware: Hardware) -> Machine | None:
    if machine and machine.processor and not _agrees(machine, hardware):
        return machine
    entries = candidates(str(hardware.gpu or hardware.cpu))
    logged = {
        "processor": entries[0].name if len(entries) == 1 else None,
        "processors": hardware.gpus if hardware.gpu else hardware.sockets,
        "cores_per_node": hardware.cores,
    }
    keys = {key: own for keys in (logged, vars(machine) if machine else {}) for key, own in keys.items() if own}
    return Machine(**keys) if keys else None
