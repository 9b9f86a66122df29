"""New runs in the terms of a fitted model: its names, units and choices."""

from dataclasses import replace

import pandas as pd

from perfcast.runs.attrs import attrs_of, lower_bound_column
from perfcast.runs.calltree import REGION
from perfcast.runs.dataset import Dataset, MeasuredRuns, measured_runs, origin, understand
from perfcast.runs.frames import plain_frame
from perfcast.runs.groups import Groups, region_rows, split_groups
from perfcast.runs.options import ColumnOptions
from perfcast.runs.quantities import conversion
from perfcast.runs.schema import Schema, labels
from perfcast.runs.selection import Names, find_column, match_name
from perfcast.support.errors import PerfcastError
from perfcast.support.notes import Caution, Note
from perfcast.support.text import listing


def measured_like(schema: Schema, runs: pd.DataFrame, where: Names | None) -> MeasuredRuns:
    """The runs with the schema's target, under its name and in its unit."""
    columns = ColumnOptions(schema.target, where=where, region=schema.region_globs or None)
    found = measured_runs(runs, columns)
    lacking = [name for name in schema.names if match_name(name, found.runs.columns) is None]
    if len(lacking) == 1 and match_name(schema.target, map(str, runs.columns)) is None and len(found.runs) > len(runs):
        found = measured_runs(runs, replace(columns, wide=lacking[0]))  # the user had named a wide table's parameter
    return found._replace(runs=in_target_unit(schema, found.runs, found.target), target=schema.target)


def in_target_unit(schema: Schema, runs: pd.DataFrame, target: str) -> pd.DataFrame:
    unit = attrs_of(runs).get("units", {}).get(target)
    factor = conversion(unit, schema.unit) if unit and schema.unit and unit != schema.unit else 1.0
    if factor is None:
        raise PerfcastError(f"{target} is in {unit}, but the model's in {schema.unit}. Convert it.")
    names = {target: schema.target, lower_bound_column(target): lower_bound_column(schema.target)}
    return runs.assign(**{name: runs[name] * factor for name in names if name in runs}).rename(columns=names)


def extended(dataset: Dataset, more: pd.DataFrame, by: str | None = None) -> Dataset:
    """The earlier runs and the new ones. A setting that was constant becomes a parameter once it varies."""
    schema, old = dataset.schema, attrs_of(dataset.runs)
    try:
        measured = measured_like(schema, more, schema.conditions)
        new = with_settings(schema, measured.runs, by)
    except PerfcastError as error:
        raise PerfcastError(f"{origin(more)}: {error}") from error
    runs = pd.concat([dataset.runs, new], ignore_index=True)
    units = {name: setting.unit for name, setting in schema.settings.items() if setting.unit}
    runs.attrs = {"sources": [*old.get("sources", []), *attrs_of(more).get("sources", [])], "units": units}
    runs.attrs["format"] = old.get("format", "")
    categories = [name for name, setting in schema.settings.items() if setting.is_category]
    attrs_of(runs)["setting_roles"] = {name: schema.role(name) for name in schema.settings}
    moments = {name: "moment" for name in schema.moments if name in runs}
    result = understand(
        runs, ColumnOptions(schema.target, list(schema.settings), categories, schema.unit, roles=moments), by
    )
    kept = {
        name: getattr(schema, name)
        for name in ("target_kind", "ignored", "roles", "region", "region_globs", "conditions")
    }
    kept["lookups"] = result.schema.lookups + [lookup for lookup in schema.lookups if lookup.name in schema.ignored]
    notes = [*attrs_of(more).get("notes", []), *measured.notes, *_assumptions(schema, measured.runs)]
    return Dataset(replace(result.schema, **kept), result.runs, notes)


def extended_regions(overall: Dataset, regions: pd.DataFrame, more: pd.DataFrame) -> Groups:
    """`regions` has the earlier runs of each region. Other regions have no earlier runs, and stay without a model."""
    schema, whole = overall.schema, extended(overall, more)
    more = plain_frame(more)
    target = find_column(schema.target, more)
    rows = in_target_unit(schema, region_rows(more, target, ColumnOptions(where=schema.conditions)), target)
    rows = with_settings(schema, rows[rows[REGION].isin(regions[REGION])], REGION)
    return split_groups(whole, REGION, pd.concat([schema.with_constants(regions), rows], ignore_index=True))


def with_settings(schema: Schema, runs: pd.DataFrame, by: str | None) -> pd.DataFrame:
    """Only the model's columns, in its spelling and units."""
    table = schema.with_constants(
        replace(schema, relations=[r for r in schema.relations if r.is_definition]).table(runs)
    )
    for name, setting in schema.settings.items():
        table[name] = labels(table[name]) if setting.is_category else table[name]
    kept = [*schema.settings, schema.target, lower_bound_column(schema.target), *schema.moments]
    groups = {by: labels(runs[find_column(by, runs)]).to_numpy()} if by else {}
    return table[[name for name in kept if name in table]].assign(**groups)


def _assumptions(schema: Schema, runs: pd.DataFrame) -> list[Note]:
    table, notes = schema.table(runs), []
    if lacking := [f"{c.name}={c.measured}" for c in schema.constants if c.name not in table]:
        notes.append(f"Took the new runs to have {listing(lacking)}, as the earlier ones do.")
    known = {*schema.settings, *schema.ignored, schema.target, lower_bound_column(schema.target)}
    if strangers := [name for name in table if name not in known and table[name].nunique() > 1]:
        notes.append(Caution(f"Left out {listing(strangers)}, which the earlier runs lack. Fit anew to use that."))
    return notes
