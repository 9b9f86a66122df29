"""Regions of a profile, named by their call path: `main/solve/MPI_Wait`."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

REGION = "region"
_SEPARATOR = re.compile(r"(?<!\\)/")


def call_path(names: Iterable[str]) -> str:
    r"""A slash within a name, as in `I/O`, is written `\/`."""
    return "/".join(name.rstrip("\\").replace("/", "\\/") for name in names)


def steps(path: str) -> list[str]:
    return _SEPARATOR.split(path)


def leaf(path: str) -> str:
    return steps(path)[-1].replace("\\/", "/")


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """For each path, as few of its last steps as tell it from the others."""
    parts = {path: steps(path) for path in paths}
    endings = Counter(tuple(names[-depth:]) for names in parts.values() for depth in range(1, len(names) + 1))
    return {
        path: next(("/".join(names[-n:]) for n in range(1, len(names)) if endings[tuple(names[-n:])] == 1), path)
        for path, names in parts.items()
    }


def enclosing(path: str, among: Collection[str]) -> str | None:
    """The nearest region that contains this one."""
    names = steps(path)
    ancestors = ("/".join(names[:depth]) for depth in range(len(names) - 1, 0, -1))
    return next((ancestor for ancestor in ancestors if ancestor in among), None)


def outermost(paths: Iterable[str]) -> list[str]:
    distinct = dict.fromkeys(paths)
    return [path for path in distinct if enclosing(path, distinct) is None]


def inclusive(exclusive_times: dict[str, float]) -> dict[str, float]:
    """Each region's time with that of the regions inside it."""
    totals = dict(exclusive_times)
    for path in sorted(totals, key=len, reverse=True):
        if parent := enclosing(path, totals):
            totals[parent] += totals[path]
    return totals


def exclusive(inclusive_times: dict[str, float]) -> dict[str, float]:
    """Each region's time without that of the regions inside it. Timers' round-off cannot make it negative."""
    own = dict(inclusive_times)
    for path, time in inclusive_times.items():
        if parent := enclosing(path, own):
            own[parent] -= time
    return {path: max(time, 0.0) for path, time in own.items()}
