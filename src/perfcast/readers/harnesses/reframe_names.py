"""ReFrame 3 writes a test's parameters into its name, without theirs: Flow_16_500."""

import re
from collections import defaultdict

import pandas as pd

from perfcast.runs.attrs import attrs_of
from perfcast.support.text import listing

FEWEST_VALUES = 3  # two names are as well told apart as categories
_NUMBER = re.compile(r"_(\d{1,15})(?=_|$)")
_DECIMAL = re.compile(r"_0(?:\d|_\d)")  # 0.5 is written 0_5, and 1.05 is 1_05


def with_numbers_from_names(runs: pd.DataFrame) -> pd.DataFrame:
    """The numbers that vary among like names become arg1, arg2 and so on, and the rest of the name `test_family`."""
    families = defaultdict(list)
    for name in runs["test"].dropna().unique():
        families[_NUMBER.sub("_{}", name)].append(name)
    parts = {name: found for names in families.values() for name, found in _split(names).items()}
    counts, attrs = {len(numbers) for _, numbers in parts.values()}, attrs_of(runs)
    if max(counts, default=0) == 0 or runs.columns.isin(["test_family", "arg1"]).any():
        return runs
    example = next(name for name, (_, numbers) in parts.items() if numbers)
    if len(counts) > 1 or runs["test"].isna().any():
        attrs["notes"].append(f"Names such as {example} hold numbers, which are parameters if that test is read alone.")
        return runs
    roles, added = attrs["roles"], list[str]()
    known = runs[[name for name, role in roles.items() if role == "parameter"]]
    for place in range(counts.pop()):
        column = runs["test"].map({name: numbers[place] for name, (_, numbers) in parts.items()}).astype(int)
        if not any((known[name] == column).all() for name in known):
            added.append(f"arg{len(added) + 1}")
            runs[added[-1]], roles[added[-1]] = column, "parameter"
    runs["test_family"] = runs["test"].map({name: family for name, (family, _) in parts.items()})
    roles |= {"test": "bookkeeping", "test_family": "category"}
    reading = f"as {listing(added)}" if added else "to repeat other parameters"
    attrs["notes"].append(f"Took the numbers that vary in names such as {example} {reading}.")
    return runs


def _split(names: list[str]) -> dict[str, tuple[str, list[int]]]:
    """Of names that differ only in their numbers: each without the numbers that vary, and those numbers."""
    pieces = [_NUMBER.split(name) for name in names]  # text and numbers in turn
    counts = [len(set(column)) for column in zip(*pieces, strict=True)]
    if max(counts) < FEWEST_VALUES or any(map(_DECIMAL.search, names)):
        return {name: (name, []) for name in names}
    family = "".join(f"_{piece}" if at % 2 else piece for at, piece in enumerate(pieces[0]) if counts[at] == 1)
    return {
        name: (family, [int(piece) for piece, count in zip(own, counts, strict=True) if count > 1])
        for name, own in zip(names, pieces, strict=True)
    }
