"""Why a code stops scaling: the phase whose measured share of the time grows most along a series."""

import numpy as np
import pandas as pd

from perfcast.advice.scaling import ScalingTable
from perfcast.runs.calltree import enclosing, leaf, steps
from perfcast.runs.dataset import Dataset
from perfcast.runs.phases import phases_of, total_of
from perfcast.runs.schema import label
from perfcast.support.arrays import row_places
from perfcast.support.text import format_percent

SMALLEST_GAIN = 0.05  # of the whole time
MOST_OF_GAIN = 2 / 3  # an inner phase that gains this much of what the outer one does says more


def growing_phases(dataset: Dataset, table: ScalingTable) -> list[str]:
    """A sentence for each series in which one grows."""
    sentences = []
    for series, points in table.points.groupby(table.series, sort=False):
        if text := growing_phase(shares_along(dataset, points, table.axis)):
            sentences.append(f"For {series}, the {text}" if series else f"The {text}")
    return sentences


def shares_along(dataset: Dataset, points: pd.DataFrame, axis: str) -> pd.DataFrame:
    """By each count of a series whose runs timed their phases, each region's median share. Any steps will do."""
    schema, runs = dataset.schema, dataset.successes
    total = total_of(schema)
    if not (phases := {name: region for name, region in phases_of(schema, total).items() if name in runs}):
        return pd.DataFrame()
    runs = runs[runs[list(phases)].notna().any(axis=1) & (runs[total] > 0)]
    settings = [own for own in schema.parameters if own.name in points and own.name not in schema.steps]
    places = row_places(*(np.column_stack([own.encode(of[own.name]) for own in settings]) for of in (runs, points)))
    shares = runs[list(phases)].fillna(0).div(runs[total], axis=0)[places >= 0]
    counts = points[axis].to_numpy()[places[places >= 0]]
    return shares.groupby(counts).median().rename(columns=phases).rename_axis(axis)


def growing_phase(shares: pd.DataFrame) -> str | None:
    if len(shares) < 2 or (gains := shares.iloc[-1] - shares.iloc[0]).max() < SMALLEST_GAIN:
        return None
    region = str(gains.idxmax())
    while inner := [path for path in gains.index if enclosing(path, gains.index) == region]:
        if gains[inner].max() < MOST_OF_GAIN * gains[region]:
            break
        region = str(gains[inner].idxmax())
    name = leaf(region) + (f" (in {leaf(steps(region)[-2])})" if steps(region)[1:] else "")
    first, last = (f"{shares.index.name}={label(count)}" for count in shares.index[[0, -1]])
    # A timer that a log does not list may only be too short for that.
    before, after = (format_percent(share) if share else "next to none" for share in shares[region].iloc[[0, -1]])
    return f"phase that grows most is {name}: from {before} of the time at {first} to {after} at {last}."
