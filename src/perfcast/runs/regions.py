"""Choosing what to model of a profile: the whole program, or some of its regions."""

import re
from fnmatch import fnmatchcase

import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.calltree import REGION, enclosing, leaf, outermost
from perfcast.runs.roles import ColumnKind
from perfcast.runs.selection import Names, as_list, is_numeric
from perfcast.runs.table import Runs
from perfcast.support.errors import PerfcastError
from perfcast.support.options import option
from perfcast.support.text import listing

_PROGRAM = re.compile(r"_*(?:main|program|total|root)_*(?:\(.*\))?|<root>", re.IGNORECASE)
SHOWN = 4


def is_profile(runs: Runs) -> bool:
    """Whether the column `region` holds a program's regions, some inside others, and not labels such as us-east."""
    if REGION not in runs.table or is_numeric(runs.table[REGION]):
        return False
    if kind := runs.kinds.get(REGION):
        return kind is ColumnKind.REGION
    paths = set(runs.table[REGION].dropna().astype(str))
    return any(enclosing(path, paths) for path in paths)


def _regions_of(runs: pd.DataFrame) -> list[str]:
    if REGION not in runs:
        raise PerfcastError(f"{option('region')} picks from a profile, and this has no regions or phases. Drop it.")
    return [str(path) for path in runs[REGION].dropna().unique()]


def matching(paths: list[str], globs: Names) -> list[str]:
    """The regions whose path or own name matches."""
    found = []
    for glob in as_list(globs):
        named = [path for path in paths if glob in (path, leaf(path))]  # operator[] is no pattern
        matches = named or [path for path in paths if fnmatchcase(path, glob) or fnmatchcase(leaf(path), glob)]
        if not matches:
            raise PerfcastError(f"No region matches {glob!r}. There are: {listing(dict.fromkeys(map(leaf, paths)))}.")
        found += matches
    return list(dict.fromkeys(found))


def in_regions(runs: Runs, globs: Names) -> Runs:
    table = runs.table
    chosen = matching(_regions_of(table), globs)
    return runs.with_table(table[table[REGION].isin(chosen)])


def one_row_per_run(profile: Runs, target: str, globs: Names | None) -> tuple[Runs, str]:
    """The runs without their regions, and a sentence on what the target now covers."""
    named = matching(_regions_of(profile.table), globs) if globs else []
    runs = profile.table[profile.table[REGION].notna()]
    paths = [str(path) for path in runs[REGION][runs[target].notna() | bool(runs[target].isna().all())].unique()]
    chosen = named or paths
    exclusive = profile.exclusive or (REGION not in profile.kinds and _proves_exclusive(runs, target))
    if not exclusive:
        chosen = outermost(chosen)
        programs = [path for path in chosen if _PROGRAM.fullmatch(path)]
        chosen = programs if len(programs) == 1 and not globs else chosen
    rows = runs[runs[REGION].isin(chosen)]
    if len(chosen) == 1:
        table, scope = rows.drop(columns=REGION), chosen[0]
    else:
        table, names = _summed(profile.with_table(rows), target), list(dict.fromkeys(map(leaf, chosen)))
        scope = f"the sum of {len(chosen)} regions: {listing(names[:SHOWN])}"
        scope += ", ..." if len(names) > SHOWN else ""
    scope += " (exclusive)" if exclusive else ""
    if not globs and len(paths) > 1:
        remedy = f"try {option('by', REGION)}, or {option('region', 'NAME')}"
        scope = f"the whole program, as {scope}. There are {len(paths):,} regions; {remedy}"
    return profile.with_table(table.reset_index(drop=True)), scope


def _proves_exclusive(runs: pd.DataFrame, target: str) -> bool:
    """Of a table of the user's own: whether some region took longer than the one around it ever did."""
    if not is_numeric(runs[target]) or not vocabulary.is_duration(target):
        return False
    longest = {str(path): time for path, time in runs[target].groupby(runs[REGION]).max().items()}
    return any(time > 1.05 * longest[parent] for path, time in longest.items() if (parent := enclosing(path, longest)))


def _summed(profile: Runs, target: str) -> pd.DataFrame:
    rows, kinds, units = profile.table, profile.kinds, profile.units
    if vocabulary.is_rate(target, units.get(target)) or not is_numeric(rows[target]):
        raise PerfcastError(
            f"{target} does not add up over regions. Pick one with {option('region')}, or use {option('by', REGION)}."
        )
    settings = [
        name
        for name in rows.columns
        if name not in (target, REGION)
        and kinds.get(name) not in (ColumnKind.METRIC, ColumnKind.BOOKKEEPING)
        and (name in kinds or not (vocabulary.is_bookkeeping(name) or vocabulary.is_measurement(name, units.get(name))))
    ]
    configuration = rows.groupby(settings, dropna=False).ngroup() if settings else pd.Series(0, rows.index)
    run = rows["run"] if "run" in rows else rows.groupby([configuration, rows[REGION]]).cumcount()
    keys = [configuration.rename("configuration"), run.rename("repeat")]
    times = rows[target].groupby([*keys, rows[REGION]]).sum(min_count=1).unstack()
    # A region with fewer repeats than the others still took its time in those runs.
    totals = times.fillna(times.groupby(level=0).transform("median")).sum(axis=1).where(times.notna().any(axis=1))
    by_run = rows.drop(columns=[REGION, target]).groupby(keys)
    of_the_run = by_run.nunique().max() <= 1  # a region's own metrics would now mislead
    return by_run.first().loc[:, of_the_run].assign(**{target: totals})
