"""The paper's engineered inputs, and finding the problem size and the process count that they are made of."""

import re

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.expressions import Expression
from perfcast.runs.schema import LARGEST_VALUE
from perfcast.runs.selection import evaluate, is_numeric, match_name
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError

_PROCESS_GRID = re.compile(r"(n?p|n?procs?|ranks)_?[xyz]", re.IGNORECASE)
_DOMAIN = re.compile(r"(n|size|cells|grid)_?[xyz]", re.IGNORECASE)
_NODES = frozenset({"nodes", "nnodes"})
_THREADS = frozenset({"threads", "nthreads"})


def find_processes(names: list[str]) -> list[str]:
    """The columns whose product counts the processes; none if no name suggests it."""
    totals = [name for name in names if vocabulary.mentions(name, vocabulary.PROCESSES) and not _is_ratio(name)]
    nodes = [name for name in totals if vocabulary.mentions(name, _NODES)]
    threads = [name for name in totals if vocabulary.mentions(name, _THREADS)]
    ranks = [name for name in totals if name not in nodes + threads and not _counts_per_node(name)]
    per_node = [name for name in names if _counts_per_node(name)]
    return _axes(names, _PROCESS_GRID) or ranks[:1] or nodes[:1] + per_node[:1] or threads[:1]


def find_size(names: list[str]) -> list[str]:
    """The columns whose product is the problem size. One that is already per process does not count."""
    others = vocabulary.PROCESSES | {"block", "tile", "batch", "chunk"}
    sizes = [name for name in names if vocabulary.mentions(name, vocabulary.SIZE) and not _is_ratio(name)]
    return _axes(names, _DOMAIN) or [name for name in sizes if not vocabulary.mentions(name, others)][:1]


def amount(runs: pd.DataFrame, named: str | None, found: list[str], flag: str) -> tuple[str, Floats | None]:
    """A description, and each run's value: of the user's column or expression, else of the columns found."""
    if named is None:
        values = runs[found].to_numpy(float).prod(axis=1)
        return ("*".join(found), values) if found and _is_usable(values) else ("", None)
    column = match_name(named, runs.columns)
    if column and not is_numeric(runs[column]):
        raise PerfcastError(f"{flag} needs numbers, but {column} holds text. Name another column.")
    result = np.asarray(runs[column] if column else evaluate(Expression(named), runs))
    if result.dtype.kind not in "iuf" or not _is_usable(result):
        raise PerfcastError(f"{flag} {named!r} must be a positive number in every run. Leave others out with --where.")
    return named, np.broadcast_to(result, len(runs)).astype(float)


def engineered(size: Floats | None, processes: Floats) -> Floats:
    """size / processes, 1 / processes and log2 processes."""
    work = [] if size is None else [size / processes]
    return np.column_stack([*work, 1 / processes, np.log2(processes)])


def _axes(names: list[str], pattern: re.Pattern[str]) -> list[str]:
    axes = [name for name in names if pattern.fullmatch(name)]
    return axes if len(axes) > 1 else []


def _is_ratio(name: str) -> bool:
    return "per" in vocabulary.words(name) or "/" in name


def _counts_per_node(name: str) -> bool:
    parts = vocabulary.words(name)
    return parts == ["ppn"] or (parts[-2:] == ["per", "node"] and parts[0] in vocabulary.PROCESSES - _THREADS)


def _is_usable(values: Floats) -> bool:
    return bool(np.all((values > 1 / LARGEST_VALUE) & (values < LARGEST_VALUE)))
