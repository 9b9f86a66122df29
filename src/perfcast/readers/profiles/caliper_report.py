"""The text of Caliper's `runtime-report`, which may stand among a job's other output."""

import re
from typing import Any

from perfcast.readers.apps.reports import readings
from perfcast.readers.input_file import InputFile
from perfcast.readers.profiles.caliper import PATH, CaliperColumn, Timer, profile
from perfcast.readers.records import Records

_OVER_RANKS = {"Min time/rank": "min", "Max time/rank": "max", "Avg time/rank": "mean"}
_MARKS = {" (E)": False, " (I)": True, " (exc)": False, " (inc)": True}  # whether such a time is inclusive
_MARKED = {
    name + mark: Timer(statistic, inclusive, 1.0)
    for name, statistic in _OVER_RANKS.items()
    for mark, inclusive in _MARKS.items()
}
_IS_INCLUSIVE = {"Time (E)": False, "Time (I)": True, "Exclusive time": False, "Inclusive time": True}
_MEAN, _SHARE = "Avg time/rank", "Time %"
_TIME = "|".join(map(re.escape, [*_MARKED, *_OVER_RANKS, *_IS_INCLUSIVE]))
_COLUMN = re.compile(rf"{_TIME}|Time %(?: \(\w+\))?")
_HEADER = re.compile(rf"^Path +((?:{_TIME})(?: +(?:{_COLUMN.pattern}))+)", re.MULTILINE)
_VALUE = re.compile(r"\d+\.\d+(?:e[-+]\d+)?")
_METADATA = re.compile(r"([^\s:][^:]*) :(?: (.*))?")
_SAME_REGION = "|-"  # stands for the name, where a region has another record
SHARE_TOLERANCE = 0.05  # shares are of the sum over ranks, and a mean is over the ranks that entered the region


def recognises(file: InputFile) -> bool:
    return any(_HEADER.search(text) for text in readings(file, file.sample))


def read(file: InputFile) -> Records:
    text = max(readings(file, file.lenient_text), key=lambda own: bool(_HEADER.search(own)))
    headers = list(_HEADER.finditer(text))
    if len(headers) != 1:
        remedy = "Give each run a file, with CALI_CONFIG=spot or runtime-report(output=FILE)."
        raise file.error(f"found {len(headers)} of Caliper's runtime reports, not one. {remedy}")
    header = headers[0]
    names, lines = _COLUMN.findall(header[1]), text[header.end() :].split("\n")
    records = _records(lines[1:-1], names, header.start(1) - header.start())
    if records and len(lines) == len(records) + 2 and lines[-1].strip():
        file.note_skipped("a last line that may be cut off (if it is whole, add a line break)", [text.count("\n") + 1])
    timers = {name: Timer("sum", inclusive, 1.0) for name, inclusive in _IS_INCLUSIVE.items() if name in names}
    if not timers:
        timers = {name: timer for name, timer in _MARKED.items() if name in names}
        # Beside marked columns, the plain ones are of the other kind.
        inclusive = not next(iter(timers.values())).inclusive if timers else not _looks_exclusive(records)
        if not timers:
            file.notes.append(f"The report's times look {'inclusive' if inclusive else 'exclusive'}; it does not say.")
        timers |= {name: Timer(statistic, inclusive, 1.0) for name, statistic in _OVER_RANKS.items() if name in names}
    if not (metadata := _metadata(text[: header.start()])):
        file.notes.append("The report names no parameter. Caliper's print.metadata adds them, as does a path pattern.")
    columns = [CaliperColumn(name, "time", None, timer, True) for name, timer in timers.items()]
    return profile(file, records, columns, metadata)


def _records(lines: list[str], names: list[str], width: int) -> list[dict[str, Any]]:
    """The rows, until a line is none. `width` is that of the column of paths."""
    records, callers = [], list[tuple[int, str]]()
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        end = line.rfind(" ", 0, width + 1)  # a wide value begins left of its heading
        name, cells = line[: width if len(line) <= width else max(end, 0)].strip(), line[max(end, 0) :].split()
        if len(line.rstrip()) <= width:
            cells = []
        indent = _indent(line)
        only_encloses = not cells and _indent(following) > indent and bool(following.strip())
        values = cells[: len(names)]
        if not name or not (only_encloses or (len(values) == len(names) and all(map(_VALUE.fullmatch, values)))):
            break
        if name != _SAME_REGION:
            callers = [*(caller for caller in callers if caller[0] < indent), (indent, name)]
        records.append({PATH: [name for _, name in callers], **dict(zip(names, map(float, values), strict=False))})
    return records


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _looks_exclusive(records: list[dict[str, Any]]) -> bool:
    """Under the same headings, some releases print exclusive times by default, and others inclusive ones."""
    timed = {tuple(record[PATH]): record for record in records if _MEAN in record}
    nested = [(timed[path[:-1]], record) for path, record in timed.items() if path[:-1] in timed]
    largest = "Max time/rank"
    if not nested or any(inner.get(largest, 0) > outer.get(largest, 0) for outer, inner in nested):
        return bool(nested)
    # Exclusive times are in proportion to shares that add up to 100% at most.
    shares, means = ([record.get(name, 0.0) for record in timed.values()] for name in (_SHARE, _MEAN))
    return 0 < sum(shares) <= 100.01 and all(
        abs(share * sum(means) - mean * sum(shares)) <= SHARE_TOLERANCE * sum(shares) * sum(means)
        for share, mean in zip(shares, means, strict=True)
    )


def _metadata(above: str) -> dict[str, str]:
    """What `print.metadata` puts right above the table, with the colons in line."""
    found, lines = {}, above.split("\n")[-2::-1]
    for line in lines:
        if not (match := _METADATA.fullmatch(line)) or len(match[1]) != lines[0].index(" :"):
            break
        found[match[1].strip()] = (match[2] or "").strip()
    return dict(reversed(found.items())) if "cali.channel" in found else {}
