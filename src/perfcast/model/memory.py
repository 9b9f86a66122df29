"""From a dataset to a fit of memory: which runs count, and what is said of the jobs that ran out of it."""

from dataclasses import replace

import numpy as np

from perfcast.methods.common.forecaster import Forecaster, MethodFit
from perfcast.methods.memory.fitting import fit_memory
from perfcast.methods.memory.form import MemoryForecast, columns_of
from perfcast.model.timeouts import lower_bounds
from perfcast.runs.dataset import Dataset
from perfcast.runs.metric import MetricKind
from perfcast.runs.schema import label, labels
from perfcast.support.notes import Caution, Note
from perfcast.support.text import pluralise


def is_peak_of_memory(dataset: Dataset) -> bool:
    """A change in memory may be negative, and is then a quantity like any other."""
    values = dataset.successes[dataset.schema.target]
    return dataset.schema.metric.kind is MetricKind.MEMORY and bool(values.min() >= 0 < values.max())


def without_unsampled(dataset: Dataset) -> Dataset:
    """No run takes no memory, but a short one may end before it is sampled."""
    runs, target = dataset.runs, dataset.schema.target
    if not (is_zero := runs[target] == 0).any():
        return dataset
    note = f"Runs that count as not measured because their {target} is 0: {is_zero.sum()}."
    return replace(dataset, runs=runs[~is_zero].reset_index(drop=True), notes=[*dataset.notes, note])


def memory_fit(dataset: Dataset) -> MethodFit:
    """A job that ran out may differ from all that finished in a size or a count, but in no other setting."""
    schema, runs, names = dataset.schema, dataset.runs, columns_of(dataset.schema)
    others = [own for own in schema.constants if own.name not in names]
    for own in others:
        runs = runs[labels(runs[own.name]) == (own.levels or [label(own.low)])[0]]
    widened = replace(schema, parameters=[schema.settings[name] for name in names], constants=others)
    killed, held = lower_bounds(replace(dataset, schema=widened, runs=runs))
    x, y = widened.encode(dataset.successes), dataset.successes[schema.target].to_numpy(float)
    form, held_out, missed = fit_memory(x, y, schema, killed, held)
    notes: list[Note] = [
        Caution(
            f"A job ran out of memory at {widened.describe(killed[job])}, where the others suggest that it needs less. "
            "Predictions there are raised to what it held; a run with more memory would show what it needs."
        )
        for job in np.flatnonzero(form.floors.allowed > held)[:1]
    ]
    for run in np.flatnonzero(missed)[:1]:
        more = f", as do {pluralise(int(missed.sum()) - 1, 'other run')}" if missed.sum() > 1 else ""
        notes.append(
            Caution(
                f"At {schema.describe(x[run, : len(schema.names)])}, {schema.target} lies "
                f"{held_out[run] / y[run]:,.0f} times below the trend{more}. The trend leaves that out, since a short "
                "run may end before its peak is sampled."
            )
        )
    return MethodFit(form, held_out, notes)


def unheeded(dataset: Dataset, form: Forecaster) -> list[Note]:
    is_memory = dataset.schema.metric.kind is MetricKind.MEMORY
    if not is_memory or isinstance(form, MemoryForecast) or not len(lower_bounds(dataset)[1]):
        return []
    return [Caution("This fit leaves out the jobs that ran out of memory. The method auto takes them as lower bounds.")]
