"""Score-P's Cube profiles. The parameters are in the folder's name, as Extra-P has them: `app.n5.ranks4.r1`."""

import re
import struct
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from perfcast.readers.input_file import InputFile
from perfcast.readers.profiles.cube_archive import Archive
from perfcast.readers.profiles.metadata import keep_parameters, setting_name
from perfcast.readers.profiles.timers import coverage
from perfcast.readers.records import Records
from perfcast.runs import vocabulary
from perfcast.runs.attrs import Role
from perfcast.runs.calltree import REGION, call_path
from perfcast.runs.quantities import seconds_per

_FIRST_MEMBER = re.compile(rb"(?:anchor\.xml|remapping\.spec|\d+\.(?:data|index))\0")
_PAIR = re.compile(r"([A-Za-z]+(?:_[A-Za-z]+)*)=?(\d+(?:[.,]\d+)?)")
_PAIRS = re.compile(rf"(?:^|\.)((?:{_PAIR.pattern}[.,_-]?)+)$")
_REPEAT = re.compile(r"[._]r\d+$")
_ADDITIVE_TYPE = re.compile(r"DOUBLE|FLOAT|INTEGER|U?INT\d+")  # unlike MINDOUBLE, or a histogram
_DAMAGED = (AssertionError, EOFError, OSError, ParseError, struct.error, tarfile.TarError, zlib.error)


def recognises(file: InputFile) -> bool:
    return _FIRST_MEMBER.match(file.content) is not None


def read(file: InputFile) -> Records:
    from pycubexr.utils.exceptions import CorruptIndexError, UnsupportedMetricFormatError

    try:
        records = _measurements(file, Archive(file))
    except (*_DAMAGED, CorruptIndexError, UnsupportedMetricFormatError) as error:
        raise file.error(
            "this is not a whole Cube 4 archive with one call tree. Copy Score-P's profile.cubex again."
        ) from error
    parameters = _parameters_in(Path(file.name).resolve().parent.name)
    if not parameters:
        file.notes.append("The folder's name gives no parameter, as app.n5.r1 would; --path-pattern reads others.")
    file.notes.append(coverage(file.options, "thread"))
    records.shared = parameters | records.shared | parameters
    records.roles |= dict.fromkeys(parameters, "parameter")
    return records


def _parameters_in(folder: str) -> dict[str, float]:
    match = _PAIRS.search(_REPEAT.sub("", folder))
    pairs = _PAIR.findall(match[1]) if match else []
    return {
        setting_name(name): float(value.replace(",", "."))
        for name, value in pairs
        if not vocabulary.is_bookkeeping(name)
    }


def _measurements(file: InputFile, archive: Archive) -> Records:
    groups = archive.anchor.system_tree_nodes[0].all_location_groups()
    # Accelerators and sensors are locations too.
    ranks = [ids for group in groups if (ids := [at.id for at in group.all_locations() if "thread" in at.type])]
    threads = np.concatenate(ranks)
    regions: dict[str, list[Any]] = {}
    for region, node in _walk(archive.anchor.cnodes, []):
        regions.setdefault(region, []).append(node)

    rows: list[dict[str, Any]] = [{REGION: region} for region in regions]
    units: dict[str, str] = {}
    roles: dict[str, Role] = {REGION: "region"}
    for metric in (metric for root in archive.anchor.metrics for metric in root.get_all_children()):
        if not _ADDITIVE_TYPE.fullmatch(metric.data_type) or (values := archive.values(metric)) is None:
            continue
        if values.num_locations() != sum(len(group.all_locations()) for group in groups):
            raise file.error(f"the values of {metric.name} are cut off. Copy the file again.")
        name, seconds = re.sub(r"\W+", "_", metric.name.lower()), seconds_per(metric.units or "")
        own = file.options.exclusive or name == "visits"  # how often a region ran says nothing of those inside it
        for row, nodes in zip(rows, regions.values(), strict=True):
            by_location = np.sum([values.cnode_values(node, own, not own) for node in nodes], axis=0, dtype=float)
            row[name] = float(getattr(np, file.options.reduce)(by_location[threads].clip(min=0))) * (seconds or 1.0)
        roles[name] = "metric"
        if seconds or metric.units == "bytes":
            units[name] = "s" if seconds else "B"
    if "time" not in roles:
        raise file.error("the profile holds no time. Give the profile.cubex that Score-P wrote.")
    counts = {"ranks": len(ranks), "threads": max(map(len, ranks))}
    return Records(rows, counts, units, roles, target="time", finish=keep_parameters)


def _walk(nodes: list[Any], callers: list[str]) -> Iterator[tuple[str, Any]]:
    for node in nodes:
        names = [*callers, node.region.name]
        yield call_path(names), node
        yield from _walk(node.get_children(), names)
