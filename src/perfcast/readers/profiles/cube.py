"""Score-P's Cube profiles. The parameters are in the folder's name, as Extra-P has them: `app.n5.ranks4.r1`."""

import io
import re
import struct
import tarfile
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from perfcast.readers.input_file import UNPACKED_LIMIT, InputFile, check_unpacked_size, unpacked
from perfcast.readers.profiles.metadata import coverage_note, keep_parameters, setting_name
from perfcast.readers.records import Records
from perfcast.runs import vocabulary
from perfcast.runs.calltree import REGION, call_path
from perfcast.runs.quantities import seconds_per
from perfcast.runs.roles import ColumnKind
from perfcast.support.options import option

_FIRST_MEMBER = re.compile(rb"(?:anchor\.xml|remapping\.spec|\d+\.(?:data|index))\0")
_PAIR = re.compile(r"([A-Za-z]+(?:_[A-Za-z]+)*)=?(\d+(?:[.,]\d+)?)")
_PAIRS = re.compile(rf"(?:^|\.)((?:{_PAIR.pattern}[.,_-]?)+)$")
_REPEAT = re.compile(r"[._]r\d+$")
_ADDITIVE_TYPE = re.compile(r"DOUBLE|FLOAT|U?INT\d+|(?:(?:UN)?SIGNED )?(?:SHORT )?INT(?:EGER)?")  # not MINDOUBLE
_COMPRESSED_DATA = b"ZCUBEX.DATA"
_OF_ONE_RUN = ("scout.cubex", "trace.cubex", "summary.cubex", "profile.cubex")  # Scalasca's; the last is preferred
_DAMAGED = "this is not a whole Cube 4 archive. Copy Score-P's profile.cubex again."


def recognises(file: InputFile) -> bool:
    return _FIRST_MEMBER.match(file.content) is not None


def read(file: InputFile) -> Records:
    records = _measurements(file)
    path = Path(file.name).resolve()
    if path.name in _OF_ONE_RUN:
        records.identity, records.preference = str(path.parent), _OF_ONE_RUN.index(path.name)
    parameters = _parameters_in(path.parent.name)
    if not parameters:
        remedy = f"{option('path_pattern')} reads others"
        file.notes.append(f"The folder's name gives no parameter, as app.n5.r1 would; {remedy}.")
    file.notes.append(coverage_note(file.options, "thread"))
    records.shared = parameters | records.shared | parameters
    records.kinds |= dict.fromkeys(parameters, ColumnKind.PARAMETER)
    return records


def _parameters_in(folder: str) -> dict[str, float]:
    match = _PAIRS.search(_REPEAT.sub("", folder))
    pairs = _PAIR.findall(match[1]) if match else []
    return {
        setting_name(name): float(value.replace(",", "."))
        for name, value in pairs
        if not vocabulary.is_bookkeeping(name)
    }


def _measurements(file: InputFile) -> Records:
    with file.parsing(_DAMAGED):
        archive = _Archive(file)
        groups = [group.all_locations() for group in archive.anchor.system_tree_nodes[0].all_location_groups()]
        # Accelerators and sensors are locations too.
        ranks = [ids for group in groups if (ids := [at.id for at in group if "thread" in at.type])]
        threads, nodes_by_path = np.concatenate(ranks), list(_walk(archive.anchor.cnodes, []))
    regions: dict[str, list[Any]] = {}
    for region, node in nodes_by_path:
        regions.setdefault(region, []).append(node)

    rows: list[dict[str, Any]] = [{REGION: region} for region in regions]
    units: dict[str, str] = {}
    kinds = {REGION: ColumnKind.REGION}
    for metric in archive.anchor.metrics:
        with file.parsing(_DAMAGED):
            if not _ADDITIVE_TYPE.fullmatch(metric.data_type) or (values := archive.values(metric)) is None:
                continue
            name, locations = re.sub(r"\W+", "_", metric.name.lower()), values.num_locations()
        if locations != sum(map(len, groups)):
            raise file.error(f"the values of {metric.name} are cut off. Copy the file again.")
        seconds = seconds_per(metric.units or "")
        own = file.options.exclusive or name == "visits"  # how often a region ran says nothing of those inside it
        for row, nodes in zip(rows, regions.values(), strict=True):
            with file.parsing(_DAMAGED), np.errstate(over="raise", invalid="raise"):
                by_thread = np.sum([values.cnode_values(node, own, not own)[threads] for node in nodes], 0, float)
                row[name] = float(getattr(np, file.options.reduce)(by_thread.clip(min=0))) * (seconds or 1.0)
        kinds[name] = ColumnKind.METRIC
        if seconds or metric.units == "bytes":
            units[name] = "s" if seconds else "B"
    if "time" not in kinds:
        raise file.error("the profile holds no time. Give the profile.cubex that Score-P wrote.")
    counts = {"ranks": len(ranks), "threads": max(map(len, ranks))}
    return Records(rows, counts, units, kinds, target="time", finish=keep_parameters)


def _walk(nodes: list[Any], callers: list[str]) -> Iterator[tuple[str, Any]]:
    for node in nodes:
        names = [*callers, node.region.name]
        yield call_path(names), node
        yield from _walk(node.get_children(), names)


class _Archive:
    """The members of a Cube archive, parsed by pycubexr once they are known to fit in memory."""

    def __init__(self, file: InputFile) -> None:
        from pycubexr.parsers.anchor_xml_parser import parse_anchor_xml
        from pycubexr.utils.custom_tarinfo import TarInfoWithoutCheck

        self._file, self._unpacked = file, 0
        with (
            warnings.catch_warnings(action="ignore"),  # Cube 4.8 writes wrong checksums
            tarfile.open(fileobj=io.BytesIO(file.content), mode="r:", tarinfo=TarInfoWithoutCheck) as tar,
        ):
            self._count(sum(member.size for member in tar))
            streams = {member.name: tar.extractfile(member) for member in tar if member.isfile()}
            self._members = {name: stream.read() for name, stream in streams.items() if stream}
        anchor = self._members["anchor.xml"]
        if not anchor.startswith(b"<"):
            anchor = unpacked(anchor)
            self._count(len(anchor))
        tree = ElementTree.parse(io.BytesIO(anchor))
        if len(roots := tree.findall("program/cnode")) > 1:
            remedy = "Keep the program's own with `cube_cut -r NAME`, where NAME is its outermost region."
            raise file.error(f"it has {len(roots)} call trees, as with tasks or GPU kernels. {remedy}")
        _keep_stored_metrics(tree.findall("metrics")[0])
        self.anchor = parse_anchor_xml(tree)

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
        if not 0 <= 24 * segments <= len(data):
            raise ValueError(segments)
        for _, _, size in struct.iter_unpack(f"{byte_order}3q", stream.read(24 * segments)):
            if len(segment := stream.read(size)) != size:  # pycubexr would reserve that much
                raise ValueError(size)
            self._count(len(zlib.decompressobj().decompress(segment, UNPACKED_LIMIT + 1)))

    def _count(self, size: int) -> None:
        self._unpacked += size
        check_unpacked_size(self._file, self._unpacked)


def _keep_stored_metrics(metrics: ElementTree.Element) -> None:
    """A derived metric is a formula without values, and pycubexr refuses a profile that has one."""
    stored = [metric for metric in metrics.iter("metric") if "DERIVED" not in metric.get("type", "")]
    for metric in stored:
        metric.attrib.setdefault("type", "EXCLUSIVE")
        metric[:] = [child for child in metric if child.tag != "metric"]
    metrics[:] = stored


def _opened(content: bytes) -> Any:
    return io.BufferedReader(io.BytesIO(content))
