"""One table as many datasets: one for each region, kernel or other group."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from perfcast.runs.calltree import REGION
from perfcast.runs.dataset import Dataset, understand
from perfcast.runs.derived import with_confounds
from perfcast.runs.failures import with_failures_marked
from perfcast.runs.frames import plain_runs
from perfcast.runs.options import ColumnOptions
from perfcast.runs.phases import as_regions, phases_of, total_of
from perfcast.runs.regions import in_regions, is_profile
from perfcast.runs.schema import Parameter, Schema, labels
from perfcast.runs.selection import find_column, match_name
from perfcast.runs.table import Runs
from perfcast.runs.wide import laid_out
from perfcast.support.errors import PerfcastError, located
from perfcast.support.options import option

MOST_GROUPS = 20_000
MOST_RESULTS = 2000  # of all regions together; more would slow down every reading of the model file


@dataclass(frozen=True)
class Groups:
    by: str
    overall: Dataset  # of regions, the whole program
    members: dict[str, Dataset]
    are_regions: bool


def understand_groups(runs: Runs, by: str, options: ColumnOptions) -> Groups:
    """The columns mean the same in every group."""
    runs = plain_runs(runs)
    with located(runs.origin):
        if match_name(by, runs.table.columns) is None:  # it may be the parameter of a wide table
            runs = laid_out(runs, options)
    if by == REGION and match_name(by, runs.table.columns) is None and (groups := _by_phase(runs, options)):
        return groups
    with located(runs.origin):
        by = find_column(by, runs.table)
    if by == REGION and is_profile(runs):
        overall = understand(runs, replace(options, region=None))
        return split_groups(overall, by, region_rows(runs, overall.schema.target, options).table)
    return split_groups(understand(runs, options, by), by)


def _by_phase(runs: Runs, options: ColumnOptions) -> Groups | None:
    """The whole program is modelled as it is without them."""
    overall = understand(runs, replace(options, region=None))
    if not phases_of(schema := overall.schema):
        if total := total_of(schema):
            raise PerfcastError(f"The phases are parts of {total}. Give {option('target', total)}.")
        return None
    profile = as_regions(overall.described(overall.runs), schema)
    return split_groups(
        overall, REGION, region_rows(profile, schema.target, ColumnOptions(region=options.region)).table
    )


def region_rows(profile: Runs, target: str, options: ColumnOptions) -> Runs:
    rows = in_regions(profile.where(options.where), options.region or "*")
    table = with_failures_marked(rows, target, may_be_zero=True).table
    return rows.with_table(table[table[target].notna()])  # a run need not enter every region


def split_groups(overall: Dataset, by: str, regions: pd.DataFrame | None = None) -> Groups:
    rows, are_regions = overall.runs if regions is None else regions, regions is not None
    names = labels(rows[by])
    if names.nunique() > MOST_GROUPS:
        raise PerfcastError(
            f"{by} has {names.nunique():,} values; the limit is {MOST_GROUPS:,}. Keep fewer with {option('where')}."
        )
    schema = overall.schema
    if are_regions and (phases_of(schema) or names.nunique() * len(schema.results) > MOST_RESULTS):
        schema = replace(schema, results=[])
    kept = [name for name in schema.kept_columns if name in schema.names or name not in schema.settings]
    table = pd.DataFrame({name: rows[name].to_numpy() for name in kept if name in rows})
    # Most regions were measured at the same configurations, which then need to be described only once.
    configuration = table.groupby(schema.names or np.zeros(len(table)), dropna=False).ngroup().to_numpy()
    succeeded = table[schema.target].notna().to_numpy()
    schemas: dict[bytes, Schema] = {}
    members = {}
    for name, found in table.groupby(names.to_numpy(), sort=False).indices.items():
        places = np.asarray(found)
        measured = places[succeeded[places]] if succeeded[places].any() else places
        if (key := np.unique(configuration[measured]).tobytes()) not in schemas:
            schemas[key] = _narrowed(schema, table.take(measured))
        own = replace(schemas[key], region=str(name), region_globs=[str(name)]) if are_regions else schemas[key]
        members[str(name)] = Dataset(own, table.take(places))
    return Groups(by, overall, members, are_regions)


def _narrowed(schema: Schema, runs: pd.DataFrame) -> Schema:
    present = [p for p in schema.parameters if p.is_category or runs[p.name].notna().all()]
    settings = [Parameter.of(runs[p.name], categorical=p.is_category, unit=p.unit) for p in present]
    varied = [setting for setting in settings if setting.count > 1]
    names = {setting.name for setting in varied}
    narrowed = replace(
        schema,
        parameters=varied,
        constants=[*schema.constants, *(setting for setting in settings if setting.count == 1)],
        relations=[relation for relation in schema.relations if set(relation.names) <= names],
        lookups=[
            lookup for lookup in schema.lookups if lookup.number in names and lookup.name in {*names, *schema.ignored}
        ],
    )
    return with_confounds(narrowed, runs)
