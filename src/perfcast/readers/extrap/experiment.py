"""Extra-P's saved experiments: a zip of experiment.json and, after --keep-values, the repeats as NumPy arrays."""

import io
import json
import re
import struct
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib import format as npy

from perfcast.readers.extrap.measurements import Measurement, as_records, numbers, point_of
from perfcast.readers.input_file import SAMPLED_BYTES, InputFile, check_unpacked_size
from perfcast.readers.json_documents import with_shape
from perfcast.readers.records import Records

_DOCUMENT = "experiment.json"
_FIRST_OFFSET = 24  # in an index of arrays, after 16 bytes that name the format and 8 that count the offsets
_REDUCTIONS = {"strong": "sum", "weak": "mean", "weak_threaded": "mean"}  # over ranks, by the experiment's scaling
_BEFORE_TAGS = "\x03"  # JSON follows it, after a call path or a metric's name
_OVERLAP_TAG = re.compile(r'"(?:gpu\w*|\w*not_calculable)": true')
_DAMAGED = "the archive is damaged or cut off ({error}). Copy the file again."
_ENTRY = {"coordinate": object, "mean": object, "values?": list}
_SHAPE = {"scaling?": str, "parameters": [str], "measurements": {str: {str: [_ENTRY]}}}


def recognises(file: InputFile) -> bool:
    return file.content.startswith(b"PK") and _DOCUMENT.encode() in file.content[-SAMPLED_BYTES:]


def read(file: InputFile) -> Records:
    with file.parsing(_DAMAGED):
        members = _unpacked(file)
        document = json.loads(members[_DOCUMENT])
    measurements = list(_measurements(file, with_shape(file, document, _SHAPE), members))
    reduced = _REDUCTIONS.get(document.get("scaling"), "")
    if reduced:
        file.notes.append(f"Extra-P saved the {reduced} over the ranks, not the slowest rank's value.")
    if reduced == "sum" and file.options.reduce != "sum":  # it must not pass for a wall time
        measurements = [m._replace(metric="summed_time") if m.metric == "time" else m for m in measurements]
    return as_records(file, measurements, reduced)


def _unpacked(file: InputFile) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        entries = archive.infolist()
        check_unpacked_size(file, sum(entry.file_size for entry in entries))
        # Only these two methods stop unpacking at the size that is asked for.
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
            raise file.error("it is not compressed as Extra-P does it. Save it again from Extra-P.")
        return {entry.filename: archive.open(entry).read(entry.file_size) for entry in entries}


def _measurements(file: InputFile, document: dict[str, Any], members: dict[str, bytes]) -> Iterator[Measurement]:
    for tagged, metrics in document["measurements"].items():
        callpath, _, tags = tagged.partition(_BEFORE_TAGS)
        overlaps = bool(_OVERLAP_TAG.search(tags))
        if overlaps:
            file.notes.append("Regions that Extra-P tagged as GPU work or overlap are not added to their parents.")
        for tagged_metric, entries in metrics.items():
            metric = tagged_metric.partition(_BEFORE_TAGS)[0]
            place = f"{metric} of {callpath}"
            for entry in entries:
                values = _repeats(file, entry, members)
                if values is None:
                    file.notes.append("Read each point's mean, since the repeats were not kept: noise is understated.")
                point = point_of(file, document["parameters"], entry["coordinate"], place)
                yield Measurement(point, callpath, metric, numbers(file, values or entry["mean"], place), overlaps)


def _repeats(file: InputFile, entry: dict[str, Any], members: dict[str, bytes]) -> list[float] | None:
    if not entry.get("values"):
        return None
    with file.parsing(_DAMAGED):
        chunk, index = entry["values"]
        (offset,) = struct.unpack_from("<Q", members[f"values/{chunk}.indx"], _FIRST_OFFSET + 8 * index)
        stream = io.BytesIO(content := members[f"values/{chunk}.vals"])
        stream.seek(offset)
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if dtype.kind not in "fiu":  # an array of objects is a pickle
            raise file.error("its kept values are not plain numbers. Save it again without --keep-values.")
        if shape != (entry.get("repetitions"),):  # then they are those of ranks or threads, not repeats
            return None
        return [float(value) for value in np.frombuffer(content, dtype, shape[0], stream.tell())]
