"""A scheduler gives a job's size as ranks, nodes and CPUs. Sizes that follow from another are no parameters."""

import pandas as pd

from perfcast.runs.attrs import attrs_of
from perfcast.runs.selection import is_numeric
from perfcast.support.options import option

SIZES = ("ranks", "threads", "nodes", "gpus", "cpus", "ranks_per_node")  # the earlier is preferred


def without_redundant_sizes(runs: pd.DataFrame, label: str) -> pd.DataFrame:
    """`label` is the column that names the program."""
    attrs = attrs_of(runs)
    roles = attrs["roles"]
    metrics = [name for name in runs.columns if roles.get(name) == "metric" and not name.endswith("_at_least")]
    measured = runs[runs[metrics].notna().any(axis=1)]
    sizes = [name for name in SIZES if name in runs and is_numeric(runs[name])]
    others = [name for name in runs.columns if name not in SIZES and roles.get(name, "parameter") == "parameter"]
    kept: list[str] = []
    for name in sizes + others:
        column, reason = measured[name], None
        if name in sizes and column.isna().any():
            reason = "some runs lack it"
        elif column.nunique() > 1 and is_numeric(column):
            # A problem size that grows with the ranks stays a parameter, unless it is an exact copy.
            ratios = {other: (column / measured[other]).round(9) for other in kept}
            copied = [
                o
                for o, r in ratios.items()
                if r.nunique() == 1 and measured[o].any() and (name in sizes or r.eq(1).all())
            ]
            reason = f"it follows from {copied[0]}" if copied else None
        if reason:
            roles[name] = "bookkeeping"
            attrs["notes"].append(
                f"Left {name} out of the parameters, since {reason}; {option('params')} overrides that."
            )
        elif name in sizes:
            kept.append(name)
    for size in sizes:
        if label in runs and runs[size].nunique() > 1:
            _strip_size(runs, label, size)
    return runs


def _strip_size(runs: pd.DataFrame, label: str, size: str) -> None:
    """stream_4 on 4 nodes and stream_8 on 8 are one program."""
    parts = runs[label].astype(object).str.extract(r"^(.+?)[_.-][nNp]?(\d{1,9})$")
    tells_size = (parts[1].astype(float) == runs[size]).groupby(parts[0]).transform("all").eq(True)
    if (tells_size := tells_size & (parts[1].groupby(parts[0]).transform("nunique") > 1)).any():
        runs[label] = runs[label].mask(tells_size, parts[0])
        attrs_of(runs)["notes"].append(f"Took the count of {size} off the end of each {label}.")
