"""From a dataset to a fit of memory: which runs count, and what is said of the jobs that ran out of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from perfcast.methods.common.forecaster import Forecaster, MethodFit
from perfcast.methods.common.sample import Sample
from perfcast.methods.memory.fitting import MemoryFit, fit_memory
from perfcast.methods.memory.form import MemoryForecast, columns_of
from perfcast.methods.transfer.fitting import TransferResult, borrowed
from perfcast.methods.transfer.record import SourceRecord, Transfer
from perfcast.methods.transfer.sources import SourceMachine
from perfcast.model.timeouts import lower_bounds
from perfcast.runs.dataset import Dataset
from perfcast.runs.metric import MetricKind
from perfcast.runs.schema import Schema, label, labels
from perfcast.support.arrays import Floats
from perfcast.support.notes import Caution, Note
from perfcast.support.text import pluralise

MOST_BORROWED = 80  # configurations, of all sources together
MISLEADING = 2.0, 0.05  # sources are dropped if the error is more than so many times that without them, plus this


def without_unsampled(dataset: Dataset) -> Dataset:
    """No run takes no memory, but a short one may end before it is sampled."""
    runs, target = dataset.runs, dataset.schema.target
    if not (is_zero := runs[target] == 0).any():
        return dataset
    note = f"Runs that count as not measured because their {target} is 0: {is_zero.sum()}."
    return replace(dataset, runs=runs[~is_zero].reset_index(drop=True), notes=[*dataset.notes, note])


def memory_fit(dataset: Dataset) -> MethodFit:
    x, y, killed, held = _encoded(dataset)
    return _with_notes(dataset, fit_memory(x, y, dataset.schema, killed, held), x, y, killed)


def is_same_memory(dataset: Dataset, source: SourceMachine) -> bool:
    """Whether the source measured what the runs did, in a unit that converts."""
    here, there = dataset.schema, source.dataset.schema
    covers_alike = here.memory_scope(here.target) is there.memory_scope(there.target)
    converts = here.metric == there.metric or (here.metric.bytes_per_unit and there.metric.bytes_per_unit)
    return isinstance(source.form, MemoryForecast) and covers_alike and bool(converts)


def memory_transfer(dataset: Dataset, sources: Sequence[SourceMachine]) -> TransferResult:
    """Memory depends little on the machine, so all runs are fitted together, with the machine as a last column."""
    schema, (x, y, killed, held) = dataset.schema, _encoded(dataset)
    theirs = [_configurations(dataset, source, MOST_BORROWED // len(sources) + 1) for source in sources]
    known = [(np.where(np.isnan(points), x[len(x) // 2], points), values) for points, values in theirs]

    def fit_with(others: list[tuple[Floats, Floats]]) -> tuple[MemoryFit, float]:
        points = np.vstack([_on(machine, own) for machine, (own, _) in enumerate([(x, y), *others])])
        fit = fit_memory(points, np.concatenate([y, *(own for _, own in others)]), schema, _on(0, killed), held)
        return fit, float(np.abs(np.log(fit.held_out[: len(y)] / y)).mean())

    (together, error), (alone, without) = fit_with(known), fit_with([])
    misleads, trend = error > MISLEADING[0] * without + MISLEADING[1], together.form.smoothed()
    count = len(dataset.repeats.values) + sum(len(values) for _, values in known)
    records = [
        SourceRecord(
            name=source.name,
            target=source.dataset.schema.target,
            unit=schema.unit,
            configurations=len(source.dataset.repeats.values),
            weight=0.0 if misleads else len(values) / count,
            error=fit_with([known[machine - 1]])[1] if len(known) > 1 else error,
            ratio=float(np.median(trend(x) / trend(_on(machine, x)))),
            points=points[:, : len(schema.names)],
            values=values,
            notes=source.notes,
        )
        for machine, (source, (points, values)) in enumerate(zip(sources, theirs, strict=True), start=1)
    ]
    fit = _with_notes(dataset, alone if misleads else together, x, y, killed)
    notes = [note for source in sources for note in source.check(schema)] + fit.notes
    record = Transfer(records, without if misleads else error, without, *borrowed(dataset))
    probes = np.vstack([x, *(points for points, _ in known)])[:, : len(schema.names)]
    return TransferResult(replace(fit, notes=notes), record, probes)


def unheeded(dataset: Dataset, form: Forecaster) -> list[Note]:
    is_memory = dataset.schema.metric.kind is MetricKind.MEMORY
    if not is_memory or isinstance(form, MemoryForecast) or not len(lower_bounds(dataset)[1]):
        return []
    return [Caution("This fit leaves out the jobs that ran out of memory. The method auto takes them as lower bounds.")]


def _widened(schema: Schema, names: list[str]) -> Schema:
    others = [own for own in schema.constants if own.name not in names]
    return replace(schema, parameters=[schema.settings[name] for name in names], constants=others)


def _encoded(dataset: Dataset) -> tuple[Floats, Floats, Floats, Floats]:
    """The finished runs and their memory, then the jobs that ran out and what they held.

    Such a job may differ from all that finished in a size or a count, but in no other setting.
    """
    dataset = replace(dataset, runs=dataset.schema.with_constants(dataset.runs))
    schema, runs = _widened(dataset.schema, columns_of(dataset.schema)), dataset.runs
    for own in schema.constants:
        runs = runs[labels(runs[own.name]) == (own.levels or [label(own.low)])[0]]
    x, y = schema.encode(dataset.successes), dataset.successes[schema.target].to_numpy(float)
    return x, y, *lower_bounds(replace(dataset, schema=schema, runs=runs))


def _configurations(dataset: Dataset, source: SourceMachine, most: int) -> tuple[Floats, Floats]:
    """Some of the source's, in the columns and the unit of the runs; NaN where it lacks a column."""
    here, there = dataset.schema, source.dataset.schema
    whole = Dataset(_widened(there, list(there.settings)), there.with_constants(source.dataset.runs))
    source = replace(source, dataset=whole)
    columns, values = [here.settings[name] for name in columns_of(here)], source.dataset.repeats.values
    points = source.points(source.bridge(columns), len(columns))
    kept = Sample(source.dataset.repeats.points, values, 0 * values).thinned(most, np.random.default_rng(0))
    return points[kept], values[kept] * (there.metric.bytes_per_unit or 1) / (here.metric.bytes_per_unit or 1)


def _on(machine: int, x: Floats) -> Floats:
    return np.column_stack([x, np.full(len(x), float(machine))])


def _with_notes(dataset: Dataset, fit: MemoryFit, x: Floats, y: Floats, killed: Floats) -> MethodFit:
    schema, held_out, missed = dataset.schema, fit.held_out[: len(y)], fit.missed[: len(y)]
    notes: list[Note] = []
    for job in np.flatnonzero(fit.form.floors.allowed > fit.form.floors.held)[:1]:
        notes.append(
            Caution(
                f"A job ran out of memory at {_widened(schema, columns_of(schema)).describe(killed[job])}, where the "
                "others suggest that it needs less. Predictions there are raised to what it held; a run with more "
                "memory would show what it needs."
            )
        )
    for run in np.flatnonzero(missed)[:1]:
        more = f", as with {pluralise(int(missed.sum()) - 1, 'other run')}" if missed.sum() > 1 else ""
        notes.append(
            Caution(
                f"At {schema.describe(x[run, : len(schema.names)])}, {schema.target} is "
                f"{held_out[run] / y[run]:,.0f} times below the trend{more}. The trend leaves that out, since a short "
                "run may end before its peak is sampled."
            )
        )
    return MethodFit(fit.form, held_out, notes)
