"""Google Benchmark's JSON output."""

import re
from typing import Any

from perfcast.readers.input_file import InputFile
from perfcast.readers.json_documents import has_keys, load_json
from perfcast.readers.records import Collector, Measure, Records, is_number
from perfcast.support.notes import Caution
from perfcast.support.options import option

_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)")  # all that marks one in old releases
_FLAG = re.compile(r"(?:real|manual|process)_time|(?:iterations|repeats|min_time|min_warmup_time|threads):[\d.]+")
_ARGUMENT = re.compile(r"(?:([^:]+):)?(-?\d{1,99})")
_NOT_COUNTERS = {
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index"),
    *("threads", "iterations", "real_time", "cpu_time"),
}
_COUNTER_UNITS = {"bytes_per_second": "B/s", "items_per_second": "items/s", "max_bytes_used": "B"}
_ENTRY = {"name": str, "run_name?": str, "time_unit?": str, "threads?": int}
_VERSION = re.compile(r"v?([1-9]\d{0,8})\.(\d{1,9})")  # a library built outside its repository says v0.0.0
_DIVIDES = "Google Benchmark before 1.9 divides the real time by the threads"
UNKNOWN_VERSION = Caution(
    f"{_DIVIDES}. This file does not show its version, so the times were left as they are. "
    "JSON from a released library is corrected."
)


def recognises(file: InputFile) -> bool:
    return has_keys(file, "benchmarks", "run_type") or has_keys(file, "benchmarks", "real_time", "cpu_time")


def read(file: InputFile) -> Records:
    document, runs = load_json(file, {"context?": dict, "benchmarks": [_ENTRY]}), Collector(file)
    context = document.get("context", {})
    host = {"host": context["host_name"]} if "host_name" in context else {}
    arguments = set()
    for name, entry in measured(file, document["benchmarks"]):
        benchmark, parameters = split_name(name, entry)
        arguments.add(tuple(parameters))
        failed = entry.get("error_occurred") or entry.get("skipped") or "real_time" not in entry
        reason = entry.get("error_message") or entry.get("skip_message") or "no time recorded"
        if not failed and parameters["threads"] > 1:
            entry = _undivided(file, entry, parameters["threads"], context)
        runs.add(
            parameters,
            {"time": Measure(None, "s")} if failed else _metrics(entry),
            categories={"benchmark": benchmark},
            bookkeeping={"status": f"failed: {reason}" if failed else "ok"},
            undecided=host,
        )
    file.notes.append("time is the real time of one iteration of the benchmark's loop.")
    if len(arguments) > 1:
        file.notes.append(
            f"The benchmarks take different arguments; pick one with {option('where', 'benchmark=NAME')}."
        )
    if context.get("cpu_scaling_enabled"):
        file.notes.append("CPU frequency scaling was on, so the times may be noisy.")
    return runs.records


def _undivided(file: InputFile, entry: Any, threads: int, context: dict[str, Any]) -> Any:
    """The times as 1.9 and later give them. The whole process's CPU time was divided too."""
    version = _VERSION.match(str(context.get("library_version", "v1.8")))  # 1.8.4 added the key
    if not version:
        file.notes.append(UNKNOWN_VERSION)
    if not version or (int(version[1]), int(version[2])) >= (1, 9):
        return entry
    file.notes.append(f"{_DIVIDES}, so it was multiplied by them again.")
    divided = ["real_time", "cpu_time"] if "process_time" in entry["name"].split("/") else ["real_time"]
    return entry | {name: entry[name] * threads for name in divided if is_number(entry.get(name))}


def measured(file: InputFile, entries: list[Any]) -> list[tuple[str, Any]]:
    """Each repetition with its name; or the mean, where only aggregates were reported."""
    named = [(*_name_and_aggregate(entry), entry) for entry in entries]
    repeated = {name for name, aggregate, _ in named if not aggregate}
    means = [(name, entry) for name, aggregate, entry in named if aggregate == "mean" and name not in repeated]
    if means:
        file.notes.append("Read the mean as one run where the repetitions were not reported.")
    if sum(bool(aggregate) for _, aggregate, _ in named) > len(means):
        file.notes.append("Skipped the aggregates (median, stddev and the like), which are not runs.")
    return [(name, entry) for name, aggregate, entry in named if not aggregate] + means


def _name_and_aggregate(entry: Any) -> tuple[str, str | None]:
    name, suffixed = entry["name"], _AGGREGATE.fullmatch(entry["name"])
    if entry.get("run_type", "aggregate" if suffixed else "iteration") != "aggregate":
        return name, None
    stem, suffix = suffixed.groups() if suffixed else (name, "unnamed")
    return entry.get("run_name", stem), entry.get("aggregate_name", suffix)


def split_name(name: str, entry: Any) -> tuple[str, dict[str, int]]:
    """BM_Copy/small/64/depth:2/real_time is BM_Copy/small, with arg1=64 and depth=2."""
    first, *segments = name.split("/")
    words, threads = [first], entry.get("threads", 1)
    arguments: dict[str, int] = {}
    for segment in segments:
        if count := re.fullmatch(r"threads:(\d{1,99})", segment):
            threads = int(count[1])
        elif _FLAG.fullmatch(segment):
            continue
        elif argument := _ARGUMENT.fullmatch(segment):
            arguments[argument[1] or f"arg{len(arguments) + 1}"] = int(argument[2])
        else:
            words.append(segment)
    return "/".join(words), arguments | {"threads": threads}


def _metrics(entry: Any) -> dict[str, Measure]:
    unit = entry.get("time_unit", "ns")  # the only unit before the key existed
    counters = {name: value for name, value in entry.items() if is_number(value) and name not in _NOT_COUNTERS}
    times = {"time": Measure(entry["real_time"], unit), "cpu_time": Measure(entry.get("cpu_time"), unit)}
    return times | {name: Measure(counters[name], _COUNTER_UNITS.get(name)) for name in counters if name not in times}
