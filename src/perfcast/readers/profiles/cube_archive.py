"""The members of a Cube archive, parsed by pycubexr once they are known to fit in memory."""

import gzip
import io
import struct
import tarfile
import warnings
import zlib
from typing import Any
from xml.etree import ElementTree

from perfcast.readers.input_file import UNPACKED_LIMIT, InputFile, check_unpacked_size, read_past

_COMPRESSED_DATA = b"ZCUBEX.DATA"


class Archive:
    def __init__(self, file: InputFile) -> None:
        from pycubexr.parsers.anchor_xml_parser import parse_anchor_xml
        from pycubexr.utils.custom_tarinfo import TarInfoWithoutCheck

        self._file, self._unpacked = file, 0
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Cube 4.8 writes wrong checksums
            with tarfile.open(fileobj=io.BytesIO(file.content), mode="r:", tarinfo=TarInfoWithoutCheck) as tar:
                self._count(sum(member.size for member in tar))
                self._members = {
                    member.name: stream.read()
                    for member in tar
                    if member.isfile() and (stream := tar.extractfile(member))
                }
        anchor = self._members["anchor.xml"]
        if not anchor.startswith(b"<"):
            anchor = read_past(UNPACKED_LIMIT, gzip.GzipFile(fileobj=io.BytesIO(anchor)))
            self._count(len(anchor))
        self.anchor = parse_anchor_xml(ElementTree.parse(io.BytesIO(anchor)))

    def values(self, metric: Any) -> Any:
        """pycubexr's MetricValues, or None for a metric that was declared and never measured."""
        from pycubexr.parsers.index_parser import parse_index
        from pycubexr.parsers.metrics_parser import extract_metric_values

        if (index := self._members.get(f"{metric.id}.index")) is None:
            return None
        data = self._members[f"{metric.id}.data"]
        if data.startswith(_COMPRESSED_DATA):
            self._count_segments(data, parse_index(_opened(index)).endianness_format)
        return extract_metric_values(metric=metric, index_file=_opened(index), data_file=_opened(data))

    def _count_segments(self, data: bytes, byte_order: str) -> None:
        """After the header come a count, three numbers for each segment, and the segments."""
        stream = io.BytesIO(data.removeprefix(_COMPRESSED_DATA))
        (segments,) = struct.unpack(f"{byte_order}q", stream.read(8))
        for _, _, size in struct.iter_unpack(f"{byte_order}3q", stream.read(24 * segments)):
            self._count(len(zlib.decompressobj().decompress(stream.read(size), UNPACKED_LIMIT + 1)))

    def _count(self, size: int) -> None:
        self._unpacked += size
        check_unpacked_size(self._file, self._unpacked)


def _opened(content: bytes) -> Any:
    return io.BufferedReader(io.BytesIO(content))
