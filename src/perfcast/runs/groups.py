"""One table as many datasets: one for each region, kernel or other group."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from perfcast.errors import PerfcastError
from perfcast.runs.attrs import lower_bound_column
from perfcast.runs.calltree import REGION
from perfcast.runs.dataset import Dataset, origin, understand
from perfcast.runs.failures import with_failures_marked
from perfcast.runs.frames import plain_frame
from perfcast.runs.regions import is_profile, matching, regions_of
from perfcast.runs.schema import Parameter, labels
from perfcast.runs.selection import find_column, select_rows

MOST_GROUPS = 20_000


@dataclass(frozen=True)
class Groups:
    by: str
    overall: Dataset  # of regions, the whole program
    members: dict[str, Dataset]
    are_regions: bool


def understand_groups(runs: pd.DataFrame, by: str, **meaning: Any) -> Groups:
    """The columns mean the same in every group. `meaning` holds the arguments of `understand`."""
    runs = plain_frame(runs)
    try:
        by = find_column(by, runs)
    except PerfcastError as error:
        raise PerfcastError(f"{origin(runs)}: {error}") from error
    are_regions = by == REGION and is_profile(runs)
    if are_regions:
        overall = understand(runs, **meaning | {"region": None})
        rows = select_rows(runs, meaning.get("where"))
        rows = rows[rows[REGION].isin(matching(regions_of(rows), meaning.get("region") or "*"))]
        rows = with_failures_marked(rows, overall.schema.target, may_be_zero=True)[0]
        rows = rows[rows[overall.schema.target].notna()]  # a run need not enter every region
    else:
        overall = understand(runs, **meaning, by=by)
        rows = overall.runs
    names = labels(rows[by])
    if names.nunique() > MOST_GROUPS:
        raise PerfcastError(
            f"{by} has {names.nunique():,} values; the limit is {MOST_GROUPS:,}. Keep fewer with --where."
        )
    schema = overall.schema
    kept = [*schema.names, schema.target, lower_bound_column(schema.target)]
    table = pd.DataFrame({name: rows[name].to_numpy() for name in kept if name in rows})
    members = {}
    for name, places in table.groupby(names.to_numpy(), sort=False).indices.items():
        members[str(name)] = _narrowed(overall, table.take(np.asarray(places)), str(name) * are_regions)
    return Groups(by, overall, members, are_regions)


def _narrowed(overall: Dataset, runs: pd.DataFrame, region: str) -> Dataset:
    schema = overall.schema
    measured = ~np.isnan(runs[schema.target].to_numpy())
    rows = runs if measured.all() or not measured.any() else runs[measured]
    columns = [(parameter, rows[parameter.name]) for parameter in schema.parameters]
    present = [(p, column) for p, column in columns if p.is_category or not np.isnan(column.to_numpy(float)).any()]
    settings = [Parameter.of(column, categorical=p.is_category, unit=p.unit) for p, column in present]
    varied = [setting for setting in settings if setting.count > 1]
    names = {setting.name for setting in varied}
    own = replace(
        schema,
        parameters=varied,
        constants=[*schema.constants, *(setting for setting in settings if setting.count == 1)],
        ties=[tie for tie in schema.ties if {tie.first, tie.second} <= names],
        region=region or schema.region,
        region_globs=[region] if region else schema.region_globs,
    )
    return Dataset(own, runs, [])
