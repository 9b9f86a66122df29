"""Ways of arranging a table for the eye: transposed, in titled blocks, with merged cells or a baseline row."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from perfcast.readers.tables.cells import Cells, Row, is_failure, is_number
from perfcast.runs import vocabulary
from perfcast.runs.quantities import parse_number, split_header

LABEL_COLUMNS = 4  # merged labels stand at the left
_BASELINE = re.compile(
    r"(?:1 ?\(?)?(?:(serial|seq\.?|sequential)|baseline|base|ref|reference)\)?(?: ?\(1\))?", re.IGNORECASE
)
_TITLE = re.compile(r"([A-Za-z][\w ]*?) *[:=] *(\S[^:=]*)|([A-Za-z][A-Za-z_ ]*) (\d\S*)")
_COUNTED_TITLE = re.compile(r"(\d\S*) ([A-Za-z]+)")


def ascend(cells: Sequence[str]) -> bool:
    """Whether these are whole numbers in rising order, as the values of a parameter are written."""
    numbers = [number for cell in cells if (number := parse_number(cell)) is not None and number % 1 == 0]
    return 1 < len(numbers) == len(cells) and all(a < b for a, b in pairwise(numbers))


def is_transposed(rows: Sequence[Row]) -> bool:
    """Whether the first cells are the names: those of a setting and a measurement, each followed by numbers."""
    names = [split_header(row[0]) for row in rows]
    if len(rows) < 2 or len(rows[0]) < 3 or len(set(names)) < len(rows) or any(is_number(row[0]) for row in rows):
        return False
    if any(vocabulary.is_measurement(*split_header(cell)) for cell in rows[0][1:] if not is_number(cell)):
        return False
    numeric = [all(is_number(cell) or is_failure(cell) for cell in row[1:]) for row in rows]
    measured = any(vocabulary.is_measurement(*name) for name, own in zip(names[1:], numeric[1:], strict=True) if own)
    chosen = any(vocabulary.is_input(*name) for name, own in zip(names, numeric, strict=True) if own)
    return measured and (chosen or ascend(rows[0][1:]))


def joined_header(upper: Row, lower: Row) -> Row | None:
    """One name for each column, where a merged cell of `upper` heads several names of `lower`."""
    heads = pd.Series(upper, dtype=object).where(pd.Series(upper) != "").ffill().fillna("")
    names = tuple(f"{head} {name}".strip() for head, name in zip(heads, lower, strict=True))
    written = [name for name in lower if name]
    needs_both = len(set(written)) < len(written) or any(
        top and not name for top, name in zip(upper, lower, strict=True)
    )
    spans = sum(map(bool, upper)) == 1 and not upper[0] and ascend(lower[[*map(bool, upper)].index(True) :])
    distinct = len(set(filter(None, names))) == sum(map(bool, names))
    return names if distinct and not any(map(is_number, upper)) and (needs_both or spans) else None


def continued_labels(header: Row, columns: list[Cells]) -> list[str]:
    """Fill each blank under a merged cell, in place, and name the columns that had any."""
    continued, blocks_start = [], np.empty(0, np.intp)
    for place, (text, column) in enumerate(zip(header[:LABEL_COLUMNS], columns[:-2], strict=False)):
        starts, name = np.flatnonzero(column != ""), split_header(text)
        if not (len(starts) and starts[0] == 0 and 2 * len(starts) <= len(column) + 1 and len(column) > 2):
            continue
        inner = next((other for other in columns[place + 1 : -1] if (other != "").all()), None)
        # A name such as `error_rate` is a setting's if its blanks are those of the labels before it.
        is_result = vocabulary.is_measurement(*name) and not np.array_equal(starts, blocks_start)
        if inner is None or is_result or (place and vocabulary.is_bookkeeping(name[0])):
            continue
        # Under each label the inner setting runs through its values again.
        blocks = [set(block) for block in np.split(inner, starts[1:])]
        restarts = all(a & b for a, b in pairwise(blocks)) and max(map(len, blocks)) > 1
        if (restarts and (len(blocks) > 1 or not place)) or (not place and all(map(is_number, column[starts]))):
            columns[place] = column[np.repeat(starts, np.diff([*starts, len(column)]))]
            continued.append(name[0] or f"column {place + 1}")
            blocks_start = starts
    return continued


def baseline_rows(name: str, column: Cells) -> tuple[NDArray[np.bool_], bool] | None:
    """The rows that say `serial` in a column of counts, and whether they can stand for a missing count of 1."""
    texts = [text for text in pd.unique(column) if text]
    words = [text for text in texts if not text.isdecimal()]
    if len(words) != 1 or len(texts) < 3 or not (word := _BASELINE.fullmatch(words[0])):
        return None
    return column == words[0], bool(word[1]) and "1" not in texts and vocabulary.counts_processes(name)


def block_labels(titles: Mapping[int, str], columns: Sequence[Cells]) -> tuple[str, Cells] | None:
    """A column that tells blocks apart, if they would pass for repeats. `titles` is by the block's first row."""
    starts = list(titles)
    if len(set(titles.values())) < 2 or not all(titles.values()):
        return None
    split = [[set(block) for block in np.split(column, starts[1:])] for column in columns[:-1]]
    if not split or not any(a & b for a, b in pairwise(split[0])):
        return None
    for blocks in split:
        if all(len(block) == 1 for block in blocks) and len(set.union(*blocks)) >= len(set(titles.values())):
            return None  # a column does it already
    assigned = [_assignment(title) for title in titles.values()]
    if len({name.lower().removesuffix("s") for name, _ in assigned}) > 1:
        assigned = [("block", title) for title in titles.values()]
    values = np.array([value for _, value in assigned], dtype=object)
    return max((name for name, _ in assigned), key=len), np.repeat(values, np.diff([*starts, len(columns[0])]))


def _assignment(title: str) -> tuple[str, str]:
    """`threads = 4`, `size 100` and `4 threads` each give a name and a value."""
    if match := _TITLE.fullmatch(title):
        return match[1] or match[3], match[2] or match[4]
    return (match[2], match[1]) if (match := _COUNTED_TITLE.fullmatch(title)) else ("block", title)
