"""From `machines=` and `on=` to machines, and to the model that answers for one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from perfcast.machines.machine import Machine
from perfcast.machines.sites import ALL_RUNS, label_column
from perfcast.model.group import FittedGroup
from perfcast.model.model import FittedModel
from perfcast.runs.grid import Values, values_for
from perfcast.runs.layout import Layout
from perfcast.runs.options import ColumnOptions
from perfcast.runs.schema import label, labels, listed
from perfcast.runs.selection import as_list, find_columns, match_name
from perfcast.runs.table import Runs
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.files import PathLike
from perfcast.support.notes import Note, announce
from perfcast.support.options import option
from perfcast.support.text import listing

Described = Machine | PathLike  # or a processor's name
Machines = Described | Mapping[str, Described] | Sequence[str] | None
Fitted = TypeVar("Fitted", bound=FittedModel | FittedGroup)


def machines_in(given: Machines) -> dict[str, Machine]:
    """By label. A list holds the command line's [LABEL=]SPEC."""
    if isinstance(given, list | tuple):
        pairs = [_labelled(spec) for spec in given]
    else:
        pairs = [] if given is None else list(given.items()) if isinstance(given, Mapping) else [(ALL_RUNS, given)]
    machines = {label(name): _loaded(spec) for name, spec in pairs}
    if len(machines) < len(pairs) or (ALL_RUNS in machines and len(machines) > 1):
        example = option("machines", "a=lumi.toml", in_python="machines={'a': 'lumi.toml'}")
        raise PerfcastError(f"Several machines each need their own label from the runs, as in {example}.")
    return machines


def keeping_labels(runs: Runs, columns: ColumnOptions, machines: Mapping[str, Machine]) -> ColumnOptions:
    """The column that tells the machines apart is a category, even if each has one run."""
    if not (wanted := [name for name in machines if name != ALL_RUNS]):
        return columns
    if (column := label_column(runs.table, wanted)) is None:
        raise PerfcastError(
            f"{runs.origin}: no column holds {listing(wanted)}. Add a column named machine, or give one machine "
            "without a label."
        )
    held = list(labels(runs.table[column]).unique())
    for name in [name for name in wanted if name not in held]:
        raise unknown(f"value of {column}", name, held)
    params = (
        None if columns.params is None else list(dict.fromkeys([*find_columns(columns.params, runs.table), column]))
    )
    return replace(columns, categorical=[*as_list(columns.categorical), column], params=params)


def machine_of(model: FittedModel | FittedGroup | None, on: Described | None) -> Machine | None:
    """The machine that an answer is for. `on` may also be the label of one of the runs' machines."""
    member = next(iter(model.values())) if isinstance(model, FittedGroup) else model
    labelled = member.sites.machines if member and member.sites.column else {}
    if on is not None:
        return labelled[on] if isinstance(on, str) and on in labelled else _loaded(on)
    return (member.sites.only if member else None) or Machine.default()


def for_machine(model: Fitted, on: Described | None) -> Fitted:
    if on is None or (machine := machine_of(model, on)) is None:
        return model
    from perfcast.model.complete import on_machine
    from perfcast.model.group_fitting import group_on_machine

    named = on if isinstance(on, str) else None
    if isinstance(model, FittedGroup):
        group = group_on_machine(model, machine, named)
        announce(_assumed(model.whole or next(iter(model.values())), group.whole or next(iter(group.values()))))
        return group  # type: ignore[return-value]
    assert isinstance(model, FittedModel)
    found = on_machine(model, machine, named)
    announce(_assumed(model, found))
    return found  # type: ignore[return-value]


def machine_among(model: FittedModel | FittedGroup, values: Values | None, on: Described | None) -> tuple[Any, Any]:
    """The other values, and `on`. One described machine among the values, as in `machine=b`, is the same as `on`."""
    if on is not None or not isinstance(model, FittedModel) or not (column := model.sites.column):
        return values, on
    given = values_for(values, model.schema)
    names = [label(own) for own in listed(given.pop(match_name(column, given) or column, []))]
    described = model.sites.machines.get(names[0]) if len(names) == 1 else None
    return (given, names[0]) if described and described.processor else (values, on)


def _assumed(model: FittedModel, found: FittedModel) -> list[Note]:
    if found.form is model.form:
        return []
    schema, layout = found.schema, Layout(found.schema)
    notes = [*(found.move.text if found.move else []), *found.notes]
    notes += [text for _, text in found.transfer.describe()] if found.transfer else []
    # No table shows a setting that never varied.
    counts = [] if schema.process_columns else layout.charged + layout.processes
    fixed = [own for own in schema.constants if own.name in model.params + counts and own.name != model.sites.column]
    said = listing(f"{own.name}={own.measured}" for own in fixed)
    return notes + ([f"Where nothing else is said, the answer is for {said}."] if fixed else [])


def _labelled(spec: object) -> tuple[str, object]:
    if not isinstance(spec, str) or "=" not in spec or os.path.exists(spec):  # noqa: PTH110 (Path raises on a long name)
        return ALL_RUNS, spec
    name, _, rest = spec.partition("=")
    return name.strip(), rest.strip()


def _loaded(spec: object) -> Machine:
    return spec if isinstance(spec, Machine) else Machine.load(spec)  # type: ignore[arg-type]
