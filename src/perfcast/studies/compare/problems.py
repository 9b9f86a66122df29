"""A data set as the arrays that a study works on."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from perfcast.runs.dataset import Dataset
from perfcast.runs.schema import Parameter, Schema
from perfcast.studies.compare import features
from perfcast.studies.compare.design import Design
from perfcast.support.arrays import Floats
from perfcast.support.errors import PerfcastError
from perfcast.support.text import listing, pluralise


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    schema: Schema
    raw: Floats
    extended: Floats  # the raw inputs, then the engineered ones if there are any
    y: Floats
    processes: Floats | None
    notes: list[str]

    @classmethod
    def of(cls, name: str, dataset: Dataset, design: Design) -> "Problem":
        schema = dataset.schema
        runs, notes = _runs_to_study(dataset, design)
        settings = runs[[setting.name for setting in (*schema.parameters, *schema.constants) if setting.name in runs]]
        numeric = [parameter.name for parameter in schema.parameters if not parameter.is_category]
        try:
            divisor, processes = features.amount(
                settings, design.processes, features.find_processes(numeric), "--processes"
            )
            dividend, size = features.amount(settings, design.size, features.find_size(numeric), "--size")
        except PerfcastError as error:
            raise PerfcastError(f"{dataset.origin}: {error}") from error
        raw = schema.encode(runs)
        extended = raw if processes is None else np.hstack([raw, features.engineered(size, processes)])
        if "on" in design.feature_sets or design.study == "extrapolation":
            notes.append(_describe_axes(dividend, divisor))
        return cls(name, schema, raw, extended, runs[schema.target].to_numpy(float), processes, notes)

    @property
    def configurations(self) -> int:
        return len(np.unique(self.raw, axis=0))


def with_one_schema(datasets: dict[str, Dataset]) -> dict[str, Dataset]:
    """For transfer: on every machine, a parameter takes the same column and a category the same code."""
    varied = [parameter for dataset in datasets.values() for parameter in dataset.schema.parameters]
    names = list(dict.fromkeys(parameter.name for parameter in varied))
    for dataset in datasets.values():
        if missing := [name for name in names if name not in dataset.runs]:
            raise PerfcastError(
                f"{dataset.origin} lacks {listing(missing)}. Transfer needs the same parameters on every machine: "
                "choose them with --params."
            )
    categories = {parameter.name for parameter in varied if parameter.is_category}
    together = pd.concat([dataset.successes[names] for dataset in datasets.values()])
    shared = [Parameter.of(together[name], categorical=name in categories) for name in names]
    return {name: replace(data, schema=replace(data.schema, parameters=shared)) for name, data in datasets.items()}


def _runs_to_study(dataset: Dataset, design: Design) -> tuple[pd.DataFrame, list[str]]:
    runs, schema, notes = dataset.successes, dataset.schema, []
    # Sorted, so that the order of the rows cannot change a result.
    runs = runs.iloc[np.lexsort([runs[schema.target].to_numpy(float), *schema.encode(runs).T[::-1]])]
    if failed := len(dataset.runs) - len(runs):
        notes.append(f"left out {pluralise(failed, 'failed run')}.")
    if 0 < design.max_rows < len(runs):
        notes.append(f"using a random {design.max_rows:,} of {len(runs):,} runs; --max-rows 0 uses them all.")
        runs = runs.iloc[np.sort(np.random.default_rng(design.seed).permutation(len(runs))[: design.max_rows])]
    return runs, notes


def _describe_axes(size: str, processes: str) -> str:
    if not processes:
        return "no column looks like a process count, so there are no engineered inputs; --processes names one."
    if not size:
        return f"processes = {processes}. No column looks like a problem size; --size names one."
    return f"processes = {processes}, size = {size}; --processes and --size change that."
