"""Extra-P's JSON Lines: `{"params": {"p": 4}, "callpath": "main", "metric": "time", "value": 1.5}`."""

from perfcast.readers.extrap import lines
from perfcast.readers.extrap.measurements import as_records
from perfcast.readers.options import ReadOptions
from perfcast.readers.records import Records
from perfcast.readers.source import Source

SUFFIXES: tuple[str, ...] = ()


def recognises(source: Source) -> bool:
    record = lines.record_in(lines.first_line(source), "params")
    # Other keys with neither a call path nor a metric are the columns of somebody's own table.
    return record is not None and (len(record) == 2 or "callpath" in record or "metric" in record)


def read(source: Source, options: ReadOptions) -> Records:
    return as_records(source, options, lines.measurements(source, source.text.split("\n"), "params"))
