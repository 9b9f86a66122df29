"""What a profiler records about each run: which of it are parameters, and what its time covers."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from perfcast.readers.options import ReadOptions
from perfcast.readers.records import RUN
from perfcast.runs import vocabulary
from perfcast.runs.calltree import REGION
from perfcast.runs.evidence import Column
from perfcast.runs.roles import ColumnKind
from perfcast.runs.selection import is_numeric
from perfcast.runs.table import Runs
from perfcast.support.text import listing

# What Caliper, Adiak and Benchpark call the counts, the most trusted name first.
_COUNTS = {
    "ranks": ("ranks", "mpi.world.size", "jobsize", "n_ranks"),
    "threads": ("threads", "omp_max_threads", "n_threads_per_proc"),
    "nodes": ("nodes", "numhosts", "n_nodes"),
}
_IRRELEVANT = re.compile(
    r"(?:cali|spot|adiak)[._].*|(?:launch|start|end|build|run)?[._ ]?(?:date|day|timestamp)|starttime.*|run|uid|"
    r"user(?:name)?|built by|machine_build|host(?:name|list)|executablepath|working_directory|libraries|cmdline",
    re.IGNORECASE,
)
_PLACEMENT = re.compile(r"nodes|p[xyz]")  # these follow the ranks in steps
_WHOSE = {"max": "the slowest {}'s", "min": "the fastest {}'s", "mean": "the mean over {}s", "sum": "the sum over {}s"}


def setting_name(name: str) -> str:
    return f"{name}_setting" if name in (REGION, "time") else name


def settings_of(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """One run's metadata, without what can never be a parameter. The counts of processes come first."""
    rest = {
        name: ",".join(map(str, value)) if isinstance(value, list) else value
        for name, value in metadata.items()
        if value != "" and not _is_irrelevant(name)
    }
    counts: dict[str, Any] = {}
    for count, names in _COUNTS.items():
        for name in names:
            if name in rest and counts.setdefault(count, rest[name]) == rest[name]:
                del rest[name]
    for name in (REGION, "time"):
        if name in rest:
            rest[setting_name(name)] = rest.pop(name)
    return counts | rest


@cache
def _is_irrelevant(name: str) -> bool:
    return _IRRELEVANT.fullmatch(name) is not None


def keep_parameters(profile: Runs) -> Runs:
    """Drop the metadata that was measured or is a path, and set aside what follows from the rest."""
    runs, kinds, notes = profile.table, dict(profile.kinds), []
    each_run = runs.drop_duplicates(RUN)
    undecided = [name for name in runs.columns if name not in kinds]
    if irrelevant := [name for name in undecided if _is_result(each_run[name]) or _is_incidental_path(each_run[name])]:
        notes.append(f"Left out metadata that is a result or a path: {listing(irrelevant)}.")

    varied = [name for name in runs.columns if name not in irrelevant and each_run[name].nunique(dropna=False) > 1]
    kept = [name for name in varied if kinds.get(name) is ColumnKind.PARAMETER]
    candidates = [name for name in varied if name in undecided]
    followers: dict[str, list[str]] = {}
    labels = [name for name in candidates if not is_numeric(runs[name])]
    # Two machines differ in more than a number such as their threads, so the machine's name always stays.
    machine = [
        name for name in labels if vocabulary.mentions(name, vocabulary.MACHINE) and len(vocabulary.words(name)) == 1
    ]
    kept = machine[:1] + kept
    candidates = [name for name in candidates if name not in kept]
    for name in sorted(candidates, key=lambda name: (name in labels, name == "nodes")):
        if causes := _causes(each_run, name, kept):
            kinds[name] = ColumnKind.BOOKKEEPING
            followers.setdefault(listing(causes), []).append(name)
        else:
            kept.append(name)
    notes += [f"Set aside what changes only with {cause}: {listing(names)}." for cause, names in followers.items()]
    return replace(profile, table=runs.drop(columns=irrelevant), kinds=kinds).noting(*notes)


def _is_result(column: pd.Series) -> bool:
    """A name is not enough: LULESH's `region_cost` is a setting, which its round value shows."""
    name = str(column.name)
    named = vocabulary.is_measurement(name) or "merit" in vocabulary.words(name)
    return named and is_numeric(column) and column.count() > 0 and not Column(column).is_regular


def _is_incidental_path(column: pd.Series) -> bool:
    """A path that some runs share and others do not may be an input deck or a compiler."""
    paths = not is_numeric(column) and column.dropna().astype(str).str.startswith("/").all()
    return bool(paths) and (column.nunique() <= 1 or column.is_unique)


def _causes(runs: pd.DataFrame, name: str, settings: list[str]) -> list[str]:
    """The settings that the column follows from, if any."""
    column = runs[name]

    def distinct(*names: str) -> int:
        return len(runs[list(names)].drop_duplicates())

    if not is_numeric(column):
        groups = [*([setting] for setting in settings), settings] if settings else []
        return next((group for group in groups if distinct(*group) == distinct(name) == distinct(name, *group)), [])
    numbers = [setting for setting in settings if is_numeric(runs[setting])]
    for setting in numbers:
        if distinct(setting) == distinct(setting, name):
            values = runs.drop_duplicates(setting).sort_values(setting)[name]
            monotonic = values.is_monotonic_increasing or values.is_monotonic_decreasing
            if monotonic and (values.is_unique or _PLACEMENT.fullmatch(name)):
                return [setting]
    if name == "nodes" and (counts := [count for count in numbers if count in ("ranks", "threads")]):
        return counts if distinct(*counts) == distinct(name, *counts) else []
    return _factors(runs[[*numbers, name]].drop_duplicates())


def _factors(numbers: pd.DataFrame) -> list[str]:
    """The columns of whose powers the last is the product, as a size per rank is of the size and the ranks."""
    numbers = numbers.loc[:, (numbers > 0).all() | (numbers.columns == numbers.columns[-1])]
    if len(numbers) <= numbers.shape[1] or not (numbers.iloc[:, -1] > 0).all():
        return []
    logs = np.log(numbers.to_numpy(float))
    logs -= logs.mean(axis=0)
    powers = np.linalg.lstsq(logs[:, :-1], logs[:, -1])[0]
    if not np.allclose(logs[:, :-1] @ powers, logs[:, -1], atol=1e-6):
        return []
    return list(numbers.columns[:-1][np.abs(powers) > 1e-6])


def coverage_note(options: ReadOptions, worker: str = "rank") -> str:
    subject, inner = _WHOSE[options.reduce].format(worker), "without" if options.exclusive else "with"
    return f"time is {subject}, for all calls of a region, {inner} those inside it."
