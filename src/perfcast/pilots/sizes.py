"""A job's sizes at each point that is tried: what the user leaves out keeps its proportion in the script."""

import math
from collections.abc import Mapping
from typing import Any

from perfcast.machines.machine import Machine
from perfcast.readers.schedulers.directives.request import Sizes
from perfcast.runs.memory import FEWEST_NODE_CORES
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.notes import Caution, Note
from perfcast.support.text import assignments, listing, pluralise

SIZES = ("nodes", "ranks", "ranks_per_node", "threads", "gpus")
OTHER_NAMES = {"tasks": "ranks", "ntasks": "ranks", "ntasks_per_node": "ranks_per_node", "cpus_per_task": "threads"}
LARGEST_COUNT = 10**8


def checked_sizes(values: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    checked = {}
    for given, counts in values.items():
        name = given.replace("-", "_")
        if (name := OTHER_NAMES.get(name, name)) not in SIZES:
            raise unknown("size", given, SIZES)
        if wrong := [count for count in counts if type(count) is not int or not 0 < count <= LARGEST_COUNT]:
            raise PerfcastError(f"{given} must be whole numbers above 0, not {wrong[0]!r}.")
        checked[name] = counts
    return checked


def within_machine(values: dict[str, list[int]], machine: Machine) -> tuple[dict[str, list[int]], list[Note]]:
    most = machine.max_nodes or LARGEST_COUNT
    if not (beyond := [count for count in values.get("nodes", []) if count > most]):
        return values, []
    reason = f"a job can have {pluralise(most, 'node')} at most"
    if len(beyond) == len(values["nodes"]):
        raise PerfcastError(f"No trial could start, since {reason}. Give fewer nodes, or vary ranks.")
    kept = values | {"nodes": [count for count in values["nodes"] if count <= most]}
    return kept, [Caution(f"Left out nodes={listing(beyond, 5)}, since {reason}.")]


def completed(stated: Sizes, machine: Machine) -> Sizes:
    """With all that follows from the stated ones. A job that states no size has one rank."""
    sizes = dict(stated) if stated.keys() & {"nodes", "ranks"} else {"ranks": 1} | stated
    if "ranks" not in sizes and {"nodes", "ranks_per_node"} <= sizes.keys():
        sizes["ranks"] = sizes["nodes"] * sizes["ranks_per_node"]
    if "nodes" not in sizes:
        ranks = sizes["ranks"]
        room = sizes.get("ranks_per_node") or _room(ranks, sizes.get("threads", 1), machine)
        sizes |= {"nodes": math.ceil(ranks / (room or 1))} if room or ranks == 1 else {}
    if {"nodes", "ranks"} <= sizes.keys():
        sizes.setdefault("ranks_per_node", math.ceil(sizes["ranks"] / sizes["nodes"]))
    if "ranks" in sizes:
        sizes.setdefault("cpus", sizes["ranks"] * sizes.get("threads", 1))
    return sizes


def sizes_at(own: Sizes, point: Mapping[str, int], machine: Machine) -> Sizes:
    """`own` are the script's, completed."""
    if all(own.get(name) == count for name, count in point.items()):
        return own
    if "nodes" not in own and point.keys() & {"nodes", "ranks_per_node"}:
        raise PerfcastError("it does not say how many ranks a node takes. State its nodes too, or vary ranks.")
    sizes, threads = dict(point), point.get("threads", own.get("threads", 1))
    if "gpus" in point and "gpus" not in own:
        raise PerfcastError("it asks for no GPUs. Add that request, or vary something else.")
    if "gpus" in point and "ranks" in own and own["ranks"] % own["gpus"] == 0 and "ranks_per_node" not in point:
        sizes.setdefault("ranks", own["ranks"] // own["gpus"] * point["gpus"])
    if "nodes" in own:
        sizes["nodes"] = nodes = point.get("nodes") or _nodes_for(own, sizes, threads, machine)
        if "ranks_per_node" in point:
            sizes.setdefault("ranks", nodes * point["ranks_per_node"])
        for name in own.keys() & {"ranks", "gpus"}:
            sizes.setdefault(name, math.ceil(own[name] * nodes / own["nodes"]))
        if "ranks" in sizes:
            sizes.setdefault("ranks_per_node", math.ceil(sizes["ranks"] / nodes))
            if not nodes <= sizes["ranks"] <= nodes * sizes["ranks_per_node"]:
                raise PerfcastError(f"{assignments(point)} is no possible layout. Give other values.")
    sizes = own | sizes
    # A script that takes whole nodes, and fills them with fewer ranks, still takes whole nodes.
    if "cpus" in own and own["cpus"] != own.get("ranks", 0) * own.get("threads", 1) and "nodes" in own:
        return sizes | {"cpus": max(own["cpus"] * sizes["nodes"] // own["nodes"], sizes.get("ranks", 1) * threads)}
    return sizes | ({"cpus": sizes["ranks"] * threads} if "ranks" in sizes else {})


def neighbours(own: Sizes, machine: Machine, has_ranks: bool, may_span_nodes: bool) -> dict[str, list[int]]:
    """The script's own size, half of it and twice it, along what fills the machine."""
    cores = machine.cores_per_node
    fills_a_node = own.get("cpus", math.inf) >= (cores or FEWEST_NODE_CORES) or "gpus" in own
    if (
        "nodes" in own
        and (own["nodes"] > 1 or (fills_a_node and has_ranks and may_span_nodes))
        and (machine.max_nodes or 2) > 1
    ):
        name, most = "nodes", machine.max_nodes or math.inf
    else:
        name = "threads" if own.get("ranks", 1) == 1 and own.get("threads", 1) > 1 else "ranks"
        each = own.get("cpus", 1) // own.get(name, 1) or 1
        nodes = (machine.max_nodes or math.inf) if name == "ranks" and may_span_nodes else 1
        most = cores * nodes / each if cores else math.inf
    count = own.get(name, 1)
    if name == "ranks" and not has_ranks:  # nothing would start any others
        return {name: [count]} if name in own else {"nodes": [own["nodes"]]}
    return {name: sorted({math.ceil(count / 2), count, count if 2 * count > most else 2 * count})}


def _nodes_for(own: Sizes, sizes: Sizes, threads: int, machine: Machine) -> int:
    """People add a node when theirs is full, so a script for several shows what one holds."""
    if "gpus" in sizes:
        is_full = own["nodes"] > 1 or not (machine.processor and machine.processor.type == "gpu" and machine.processors)
        return math.ceil(sizes["gpus"] / (own["gpus"] / own["nodes"] if is_full else machine.processors or 1))
    if "ranks" not in sizes:
        return own["nodes"]
    room = sizes.get("ranks_per_node") or (own.get("ranks_per_node") if own["nodes"] > 1 else None)
    if room is None and (room := _room(sizes["ranks"], threads, machine)):
        room = max(room, own.get("ranks_per_node", 1))
    return math.ceil(sizes["ranks"] / room) if room else own["nodes"]


def _room(ranks: int, threads: int, machine: Machine) -> int | None:
    """The ranks that a node takes. Beyond the machine's cores, they may still fit its hardware threads."""
    if not machine.cores_per_node:
        return None
    return max(machine.cores_per_node // threads, math.ceil(ranks / (machine.max_nodes or ranks)))
