"""What the readers of applications' own reports share."""

import re
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

from perfcast.readers.apps.searching import matches
from perfcast.readers.input_file import InputFile

NUMBER = r"\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
MOST_RUNS = 100_000  # in one log

# Before each line, from srun --label and Flux, PALS, Open MPI's --tag-output, and MPICH's -prepend-rank.
_LABEL = r"^(?: *{0}:|[\w.-]+ {0}:|\[\d+,{0}\]<std(?:out|err)>:(?P<close>)|\[{0}\])(?(close)|(?: |$))"
_ANY_RANK, _FIRST_RANK = (re.compile(_LABEL.format(rank), re.MULTILINE) for rank in (r"\d+", "0+"))
FEWEST_LABELLED = 3  # lines of rank 0; a program may well number a list of its own

RunValues = dict[str, Any]


def with_plain_spaces(text: str) -> str:
    """A log that was pasted from a web page has others."""
    return text.replace("\N{NO-BREAK SPACE}", " ")


def readings(file: InputFile, text: str) -> list[str]:
    """The file's text or its sample. If a launcher may have put the rank before each line, then also without that."""
    text = with_plain_spaces(text)
    is_labelled = len(list(islice(matches(_FIRST_RANK, file.sample), FEWEST_LABELLED))) == FEWEST_LABELLED
    return [text, _ANY_RANK.sub("", text)] if is_labelled else [text]


def of_each_run(file: InputFile, found: Iterable[re.Match[str]]) -> list[re.Match[str]]:
    if len(kept := list(islice(found, MOST_RUNS + 1))) > MOST_RUNS:
        raise file.error(f"it holds too many runs; the limit is {MOST_RUNS:,} in one log. Split it, or give a table.")
    return kept


def reports(file: InputFile, text: str, banner: re.Pattern[str]) -> list[str]:
    """The text of each run, since a job may run the program many times into one file."""
    starts = [match.start() for match in of_each_run(file, matches(banner, text))][1:]
    return [text[start:end] for start, end in zip([0, *starts], [*starts, len(text)], strict=True)]


def fields(text: str, patterns: Collection[str]) -> RunValues:
    """The named groups of each pattern's first match, as numbers where they are numbers."""
    found = filter(None, (re.search(pattern, text, re.MULTILINE) for pattern in patterns))
    return {
        name: float(value) if re.fullmatch(NUMBER, value) else value
        for match in found
        for name, value in match.groupdict().items()
        if value is not None
    }
