"""Extra-P's text format: lines that start with PARAMETER, POINTS, REGION, METRIC or DATA."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from perfcast.readers.extrap.measurements import NO_CALLPATH, NO_METRIC, Measurement, as_records, numbers, point_of
from perfcast.readers.input_file import InputFile
from perfcast.readers.records import Records

_KEYWORDS = ("PARAMETER", "POINTS", "REGION", "METRIC", "DATA")
_POINTS = re.compile(r"^[ \t]*POINTS[ \t(]+[-+.\d]", re.MULTILINE)


class _Line(NamedTuple):
    place: str
    keyword: str
    rest: str


def recognises(file: InputFile) -> bool:
    first = next((line for line in map(str.strip, file.sample.split("\n")) if line and line[0] != "#"), "")
    return first.startswith(_KEYWORDS) and "PARAMETER" in file.sample and bool(_POINTS.search(file.sample))


def read(file: InputFile) -> Records:
    return as_records(file, _measurements(file))


def _lines(file: InputFile) -> Iterator[_Line]:
    lines = file.text.split("\n")
    for number, line in enumerate(lines, start=1):
        words, place = line.split(), f"line {number}"
        if not words or words[0].startswith("#"):  # later in a line, # may be part of a region's name
            continue
        if words[0] not in _KEYWORDS:
            raise file.error(f"a line must start with one of {', '.join(_KEYWORDS)}, not {words[0]!r:.40}.", place)
        if number == len(lines) and words[0] == "DATA" and _may_be_cut(lines):
            file.notes.append("Skipped the last value, which may be cut off. If it is whole, end its line.")
            words.pop()
        yield _Line(place, words[0], " ".join(words[1:]))


def _may_be_cut(lines: list[str]) -> bool:
    """People leave off the last line feed too, so the last value counts if it is written like the others."""
    if lines[-1][-1].isspace() or len(lines[-1].split()) < 2:
        return False
    data = " ".join(line for line in lines if line.lstrip().startswith("DATA")).replace("DATA", "")
    *others, last = re.sub(r"\d", "0", data).split()
    before = others[-1] if others else ""
    could_only_lose_decimals = ".0" in last and last in others and "e" not in before.lower()
    return not (could_only_lose_decimals or (len(lines[-1].split()) > 2 and last == before))


def _measurements(file: InputFile) -> Iterator[Measurement]:
    names: list[str] = []
    points: list[dict[str, float]] = []
    labels = {"REGION": NO_CALLPATH, "METRIC": NO_METRIC}
    for keyword, group in groupby(_lines(file), key=lambda line: line.keyword):
        lines = list(group)
        if keyword == "PARAMETER":
            if points:
                raise file.error("PARAMETER must come before POINTS. Move it up.", lines[0].place)
            names += [name for line in lines for name in line.rest.split()]
        elif keyword == "POINTS":
            points += [point for line in lines for point in _points(file, names, line)]
        elif keyword in labels:
            labels[keyword] = lines[-1].rest
        elif len(lines) != len(points):
            problem = f"found {len(lines)} DATA lines for {len(points)} points. Give one for each, in POINTS' order."
            raise file.error(problem, lines[0].place)
        else:
            for point, line in zip(points, lines, strict=True):
                values = numbers(file, line.rest.split(), line.place)
                yield Measurement(point, labels["REGION"], labels["METRIC"], values)


def _points(file: InputFile, names: list[str], line: _Line) -> list[dict[str, float]]:
    """`4 8`, `(4 100) (8 100)` or `((4) (100)) ((8) (100))`."""
    groups: list[list[str]] = []
    depth = 0
    for token in re.findall(r"[()]|[^\s()]+", line.rest):
        if depth == 0:
            groups.append([])
        depth += {"(": 1, ")": -1}.get(token, 0)
        if token not in "()":
            groups[-1].append(token)
    if depth:
        raise file.error("the parentheses do not match. Write points as (4 100) (8 100).", line.place)
    # Without outer parentheses, the coordinates of one point follow each other.
    if len(names) > 1 and all(len(group) == 1 for group in groups):
        flat = [value for (value,) in groups]
        groups = [flat[start : start + len(names)] for start in range(0, len(flat), len(names))]
    return [point_of(file, names, group, line.place) for group in groups]
