"""The processors and the nodes that the runs say they were made on."""

from dataclasses import dataclass

import pandas as pd

from perfcast.runs.dataset import Dataset
from perfcast.runs.schema import EMPTY_LABEL, labels
from perfcast.runs.vocabulary import CPU_MODEL, GPU_MODEL, NODE_CORES, NODE_GPUS, NODE_SOCKETS


@dataclass(frozen=True, eq=False)
class Hardware:
    """A kind of node. What the runs do not say is None."""

    cpu: str | None  # as the log prints it
    gpu: str | None  # only if the runs used it
    sockets: int | None
    cores: int | None  # physical ones
    gpus: int | None  # however many of them a run used
    rows: pd.Index  # labels of `Dataset.runs`


def stated_hardware(dataset: Dataset) -> list[Hardware]:
    """One for each pair of a CPU and a GPU. A run that names neither is in none."""
    runs = dataset.schema.with_constants(dataset.runs)
    if CPU_MODEL not in runs and GPU_MODEL not in runs:
        return []
    names = runs.reindex(columns=[CPU_MODEL, GPU_MODEL])
    counts = runs.reindex(columns=[NODE_SOCKETS, NODE_CORES, NODE_GPUS]).apply(pd.to_numeric, errors="coerce")
    found = []
    for pair, own in counts.groupby([labels(column) for _, column in names.items()], sort=False):
        cpu, gpu = (None if name == EMPTY_LABEL else str(name) for name in pair)
        # A job that shares its node may see only a part of it.
        sockets, cores, gpus = (int(most) if 1 <= most < 2**31 else None for most in own.max())
        found += [Hardware(cpu, gpu, sockets, cores, gpus, own.index)] if cpu or gpu else []
    return found
