"""Any log, through the user's regular expressions."""

import re
from collections.abc import Sequence

import pandas as pd

from perfcast.errors import PerfcastError, listing
from perfcast.readers.options import Options
from perfcast.readers.records import Records
from perfcast.readers.source import Source
from perfcast.runs.attrs import attrs_of


def compile_all(texts: Sequence[str]) -> list[re.Pattern[str]]:
    patterns = []
    for text in texts:
        try:
            pattern = re.compile(re.sub(r"\(\?<(?=[A-Za-z_])", "(?P<", text), re.MULTILINE)
        except (re.error, RecursionError, OverflowError) as error:
            raise PerfcastError(f"--regex {text!r} is not a regular expression: {error}. Correct it.") from error
        if not pattern.groupindex:
            raise PerfcastError(rf"--regex {text!r} names no column. Name each value, as in 'took (?P<time>\S+)'.")
        patterns.append(pattern)
    return patterns


def read(source: Source, options: Options) -> Records:
    """A pattern that matches once describes the whole file. Those that match n times give n runs."""
    patterns, text = compile_all(options.regex), source.lenient_text
    found = [[match for match in pattern.finditer(text) if any(match.groups())] for pattern in patterns]
    counts = {len(matches) for matches in found} - {0, 1}
    if len(counts) > 1:
        counted = listing(f"{p.pattern!r} {len(matches)} times" for p, matches in zip(patterns, found, strict=True))
        raise source.error(f"the patterns match unevenly: {counted}. Make each match once, or once for each run.")
    if counts:
        source.notes.append("A pattern matches several times, so each match was read as a run.")
    rows = [
        dict.fromkeys(name for pattern in patterns for name in pattern.groupindex) for _ in range(max(counts | {1}))
    ]
    for pattern, matches in zip(patterns, found, strict=True):
        if not matches:
            source.notes.append(f"Nothing matches {pattern.pattern!r}, so {listing(pattern.groupindex)} is empty.")
        for row, match in zip(rows, matches * len(rows), strict=False):
            values = {name: value for name, value in match.groupdict().items() if value is not None}
            if cut := [name for name in values if match.end(name) == len(text) and "\n" in text]:
                source.notes.append(f"The file ends inside {cut[0]}, which may be cut off, so it is empty.")
            row.update({name: value for name, value in values.items() if name not in cut})
    names = list(rows[0])
    return Records(rows, finish=lambda runs: _checked(runs, names))


def _checked(runs: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    if never := [name for name in names if runs[name].isna().all()]:
        example = attrs_of(runs)["sources"][0]
        raise PerfcastError(f"--regex found no {listing(never)} in any file. Compare the pattern with {example}.")
    return runs
