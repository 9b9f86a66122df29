"""Tables that hold several runs in a row."""

import re

import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.attrs import attrs_of
from perfcast.runs.selection import is_numeric
from perfcast.support.options import option
from perfcast.support.text import listing


def with_repeats_stacked(runs: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Columns such as `time1`, `time2`, `time3` with like values are repeats: give each its own row."""
    numbered = {name: re.fullmatch(r"(.*[a-z])_?\d\d?", name, re.IGNORECASE) for name in runs.columns}
    for stem in dict.fromkeys(match[1] for match in numbered.values() if match):
        group = [name for name, match in numbered.items() if match and match[1] == stem and is_numeric(runs[name])]
        counted = vocabulary.mentions(stem, vocabulary.COUNTER)
        name = "time" if counted else stem
        if len(group) < 2 or name in runs or not (counted or vocabulary.is_duration(stem) or vocabulary.is_rate(stem)):
            continue
        ratios = runs[group].div(runs[group[0]], axis=0).median()
        units = attrs_of(runs).get("units", {})
        if ratios.between(0.8, 1.25).all() and len({units.get(member) for member in group}) == 1:
            stacked = pd.concat([runs.drop(columns=group).assign(**{name: runs[member]}) for member in group])
            attrs_of(stacked)["units"] = units | ({name: units[group[0]]} if group[0] in units else {})
            return stacked.reset_index(drop=True), [
                f"Read {listing(group)} as repeats of {name}; {option('target')} picks one."
            ]
    return runs, []
