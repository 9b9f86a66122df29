"""A run that was cut short still measured the steps that it did."""

import pandas as pd

from perfcast.runs.attrs import STEPS_DONE, attrs_of, lower_bound_column
from perfcast.support.notes import Note
from perfcast.support.options import option


def with_steps_done(runs: pd.DataFrame, target: str) -> tuple[pd.DataFrame, list[Note]]:
    """Each failed run whose log timed its steps becomes a run of those steps, which implies its lower bound."""
    bound = lower_bound_column(target)
    if not {STEPS_DONE, bound} <= set(runs.columns):
        return runs, []
    steps, seconds = (pd.to_numeric(runs[name], errors="coerce") for name in (STEPS_DONE, bound))
    kinds = attrs_of(runs).get("roles", {})
    settings = [name for name in runs.columns if kinds.get(name) == "parameter" and name != "steps"]
    cut = runs[target].isna() & (steps > 0) & (seconds > 0) & runs[settings].notna().all(axis=1)
    finished = runs.reindex(columns=["steps"])[runs[target].notna()]
    if not cut.any() or finished["steps"].isna().any():  # runs that count no steps cannot be compared with it
        return runs, []
    used = runs.drop(columns=STEPS_DONE)
    used["steps"] = steps.where(cut, runs["steps"]) if "steps" in runs else steps
    used[target], used[bound] = runs[target].mask(cut, seconds), runs[bound].mask(cut)
    return used, [
        f"Logs that were cut short, and count as runs of the steps that they did: {cut.sum()}. "
        f"{option('where', f'{target} > 0')} leaves such runs out."
    ]
