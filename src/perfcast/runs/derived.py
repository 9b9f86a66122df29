"""Finding the parameters of a schema that follow from others."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.confounds import find_confounds
from perfcast.runs.evidence import Column, determine
from perfcast.runs.relations import Lookup, Relation, find_relations
from perfcast.runs.roles import PROCESS_ROLES, SIZE_ROLES, ColumnRole, Reason, Role
from perfcast.runs.schema import Parameter, Schema, labels
from perfcast.support.arrays import Floats, row_places


def with_relations(schema: Schema, runs: pd.DataFrame, *, may_leave_out: bool) -> Schema:
    """`runs` are the successful ones. A size's label is no parameter, unless the user has chosen the parameters."""
    unique = [Parameter.of(runs[name]) for name in schema.unique_labels]
    runs = runs[schema.names + schema.unique_labels].drop_duplicates() if schema.names else runs[[]]
    numbers = [p for p in schema.parameters if not p.is_category and runs[p.name].notna().all()]
    for category in [p for p in schema.parameters if p.is_category]:
        fewer = [p for p in numbers if p.count <= category.count and p.name not in schema.followers + schema.steps]
        by_label = runs.groupby(labels(runs[category.name]))
        fixed = [number for number in fewer if by_label[number.name].nunique().max() == 1]
        # A matrix is more than its rows and its entries, unless those only say one thing.
        roles = {number.name: schema.role(number.name) for number in fixed}
        tied = find_relations(runs[list(roles)], roles) if len(fixed) > 1 else []
        is_one_amount = len(fixed) - sum(relation.is_tight for relation in tied) == 1
        for number in fixed:
            values = by_label[number.name]
            lookup = Lookup(category.name, number.name, {str(name): float(v) for name, v in values.first().items()})
            if is_one_amount and _is_label_of(schema, category, number):
                schema = _without_label(schema, lookup) if may_leave_out else schema
                break
            schema = replace(schema, lookups=[*schema.lookups, lookup])
    for category in unique:
        if named := next((p for p in numbers if _is_label_of(schema, category, p)), None):
            values_of = dict(zip(labels(runs[category.name]), runs[named.name].astype(float), strict=True))
            schema = _without_label(schema, Lookup(category.name, named.name, values_of))
    free = [p.name for p in numbers if p.name not in schema.followers]
    relations = find_relations(runs[free], {name: schema.role(name) for name in free})
    # What steps do is known without the runs, so they have an effect of their own even where they were not set apart.
    relations = [replace(r, is_tight=False) if r.follower in schema.steps else r for r in relations]
    return with_confounds(replace(schema, relations=relations), runs)


def with_confounds(schema: Schema, runs: pd.DataFrame) -> Schema:
    if not schema.category_columns:
        return replace(schema, confounds=[])
    taken = {*schema.dependents, *schema.steps, *(lookup.name for lookup in schema.lookups)}
    free = [p for p in schema.parameters if p.name not in taken]
    free = [p for p in free if p.is_category or (runs[p.name] > 0).all()]
    # A category that only some groups have has no level for the others.
    free = [p for p in free if not p.is_category or labels(runs[p.name]).isin(p.levels).all()]
    points = pd.DataFrame({p.name: p.encode(runs[p.name]) for p in free}).drop_duplicates()
    found = find_confounds(points, {p.name: p.count for p in free if p.is_category}, schema.having(*PROCESS_ROLES))
    return replace(schema, confounds=list(found))


def _is_label_of(schema: Schema, category: Parameter, number: Parameter) -> bool:
    """As `small` and `large` are of a size. A machine is more than its number of threads."""
    is_amount = schema.role(number.name) in (*SIZE_ROLES, *PROCESS_ROLES)
    return (
        is_amount and 2 < number.count == category.count and not vocabulary.mentions(category.name, vocabulary.MACHINE)
    )


def _without_label(schema: Schema, lookup: Lookup) -> Schema:
    return replace(
        schema,
        parameters=[parameter for parameter in schema.parameters if parameter.name != lookup.name],
        roles=schema.roles | {lookup.name: ColumnRole(Role.LABEL, Reason.LABEL, [lookup.number])},
        lookups=[*(other for other in schema.lookups if other.name != lookup.name), lookup],
    )


def idle_processors(columns: Collection[Column]) -> list[str]:
    """The columns of processors' names that tell no runs apart, or only those that a column such as `machine` does."""
    idle = [column for column in columns if column.name in vocabulary.PROCESSOR_MODELS and column.count < 2]
    for model in [column for column in columns if column.name in vocabulary.PROCESSOR_MODELS and column not in idle]:
        machines = [c for c in columns if c not in (model, *idle) and c.mentions(vocabulary.MACHINE)]
        idle += [model] if any(determine([machine], model) for machine in machines if not machine.is_number) else []
    return [column.name for column in idle]


def as_in_runs(schema: Schema, measured: Floats, given: pd.DataFrame) -> pd.DataFrame:
    """With each parameter that is a function of the given ones in the encoded runs, if the runs show its values."""
    known = [place for place, name in enumerate(schema.names) if name in given]
    if not 0 < len(known) < len(schema.names):
        return given
    by_formula, found = schema.with_followers(given), {}
    x = pd.DataFrame({place: schema.parameters[place].encode(given[schema.names[place]]) for place in known})
    for place, parameter in enumerate(schema.parameters):
        if place in known or not (causes := _causes(pd.DataFrame(measured), place, known)):
            continue
        rows = row_places(x[causes].to_numpy(), measured[:, causes])
        values = measured[rows, place]
        if parameter.name in by_formula:  # which may be rough, as that of a mesh's cells is
            values = np.where(rows >= 0, values, parameter.encode(by_formula[parameter.name]))
        if parameter.name in by_formula or (rows >= 0).all():
            found[parameter.name] = parameter.decode(values)
    return given.assign(**found)


def _causes(runs: pd.DataFrame, follower: int, among: list[int]) -> list[int]:
    """Columns that determine the follower, none of them needlessly; none if even all of them do not."""

    def suffice(columns: list[int]) -> bool:
        return bool(columns) and runs.duplicated(columns).sum() == runs.duplicated([*columns, follower]).sum()

    if not suffice(among):
        return []
    for column in sorted(among, key=lambda column: -runs[column].nunique()):
        among = rest if suffice(rest := [other for other in among if other != column]) else among
    return among


def departures(schema: Schema, x: Floats) -> list[tuple[Relation | Lookup, Floats]]:
    """How many times off each relation the encoded points lie; 1 on it."""
    values = dict(zip(schema.names, x.T, strict=True))
    found: list[tuple[Relation | Lookup, Floats]] = [
        (relation, relation.beyond(values)) for relation in schema.relations if relation.follower not in schema.steps
    ]
    for lookup in [lookup for lookup in schema.lookups if lookup.name in values]:
        usual = np.array([lookup.values.get(level, np.nan) for level in schema.settings[lookup.name].levels])
        pair = np.abs([usual[values[lookup.name].astype(int)], values[lookup.number]])
        pair += (pair == 0).any(axis=0)  # a ratio means nothing at zero
        found.append((lookup, np.nan_to_num(pair.max(axis=0) / pair.min(axis=0), nan=1.0)))
    return found
