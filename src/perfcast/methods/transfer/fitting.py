"""Fitting a new machine from a few runs and what is known of other machines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from perfcast.methods.auto.fitting import fit_auto
from perfcast.methods.common.forecaster import Forecaster, MethodFit
from perfcast.methods.common.scale import TargetScale
from perfcast.methods.steps.per_step import fit_per_step
from perfcast.methods.transfer.blending import BridgedSource, TransferFit, blend
from perfcast.methods.transfer.bridge import Bridge, Link
from perfcast.methods.transfer.record import SourceRecord, Transfer
from perfcast.methods.transfer.sources import SourceMachine
from perfcast.runs.dataset import Dataset
from perfcast.runs.quantities import conversion
from perfcast.runs.schema import Schema
from perfcast.support.arrays import Floats

MOST_KEPT_POINTS = 500  # of a source's configurations: enough to draw it, and to know its ranges


@dataclass(frozen=True)
class TransferResult:
    fit: MethodFit
    record: Transfer
    probes: Floats  # the configurations of every machine


def fit_transfer(dataset: Dataset, sources: Sequence[SourceMachine], seed: int) -> TransferResult:
    """`dataset` is what `united` gave."""
    schema, repeats, rng = dataset.schema, dataset.repeats, np.random.default_rng(seed)
    notes = [note for source in sources for note in source.check(schema)]
    scale = TargetScale.of(dataset.successes[schema.target].to_numpy(float))
    bridges = [_bridge(source, schema) for source in sources]
    measured = [_measured(source, bridge, dataset, rng) for source, bridge in zip(sources, bridges, strict=True)]
    bridged = [
        BridgedSource(bridge, np.where(np.isnan(points), repeats.points[0], points), source.skill)
        for source, bridge, (points, _) in zip(sources, bridges, measured, strict=True)
    ]
    with threadpool_limits(1):
        fit = blend(repeats, scale, schema, bridged, *_fit_alone(dataset), rng)
    records = [_record(source, dataset, fit, place, *measured[place]) for place, source in enumerate(sources)]
    return TransferResult(
        MethodFit(fit.form, fit.held_out[repeats.owner], notes),
        Transfer(records, fit.error, fit.error_without, *borrowed(dataset)),
        np.vstack([repeats.points, *(source.points for source in bridged)]),
    )


def _bridge(source: SourceMachine, schema: Schema) -> Bridge:
    """A source whose steps never varied is taken as proportional to them."""
    bridge = source.bridge(schema.parameters)
    for column in [column for column in schema.step_columns if all(link.column != column for link in bridge.links)][:1]:
        there = source.counterpart(schema.names[column]) or schema.parameters[column]
        bridge = replace(bridge, steps=Link(column, 1 / (there.low or 1.0)))
    return bridge


def _fit_alone(dataset: Dataset) -> tuple[Forecaster, Floats]:
    """The default model without a source, and its held-out prediction of each configuration."""
    schema, repeats = dataset.schema, dataset.repeats
    varied = np.flatnonzero(np.ptp(repeats.points, axis=0))
    narrowed = replace(schema, parameters=[schema.parameters[place] for place in varied], relations=[], lookups=[])
    y = dataset.successes[schema.target].to_numpy(float)
    order = np.lexsort((y, repeats.owner))
    owner = repeats.owner[order]
    fit = fit_per_step(fit_auto, repeats.points[owner][:, varied], y[order], narrowed, dataset.startup_shares[order])
    held_out = np.empty(len(repeats.values))
    held_out[owner] = fit.held_out
    return fit.form, held_out


def _measured(
    source: SourceMachine, bridge: Bridge, dataset: Dataset, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Some of the source's configurations, in the new machine's columns, and their medians."""
    values = source.dataset.repeats.values
    kept = np.sort(rng.permutation(len(values))[:MOST_KEPT_POINTS])
    return source.points(bridge, len(dataset.schema.parameters))[kept], values[kept]


def _record(
    source: SourceMachine, dataset: Dataset, fit: TransferFit, place: int, points: Floats, values: Floats
) -> SourceRecord:
    schema, own = dataset.schema, source.dataset.schema
    factor = 1.0 if own.unit == schema.unit else conversion(own.unit or "", schema.unit or "")
    alike = own.target == schema.target or (own.metric.is_time and schema.metric.is_time)
    bridge, ratio = fit.form.guides[place].differences.bridge, None
    if factor and alike and not (bridge.scale.knee or fit.form.scale.knee):
        x, guess, _ = fit.form.guides[place].runs
        ratio = float(np.median(fit.form(x) / np.exp(guess)) / factor)
    return SourceRecord(
        name=source.name,
        target=own.target,
        unit=schema.unit if factor else own.unit,
        configurations=len(source.dataset.repeats.values),
        weight=fit.shares[place],
        error=fit.errors[place],
        ratio=ratio,
        points=points,
        values=values * (factor or 1.0),
        notes=source.notes,
    )


def borrowed(dataset: Dataset) -> tuple[dict[str, list[str]], list[str]]:
    """The categories that the new runs lack, and the numbers that they held still."""
    columns = list(zip(dataset.schema.parameters, dataset.repeats.points.T, strict=True))
    levels = {p.name: [level for code, level in enumerate(p.levels) if code not in values] for p, values in columns}
    still = [p.name for p, values in columns if not p.is_category and not np.ptp(values)]
    return {name: lacking for name, lacking in levels.items() if lacking}, still
