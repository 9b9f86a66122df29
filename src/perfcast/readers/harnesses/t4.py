"""T4, the results format that auto-tuners share."""

from statistics import fmean
from typing import Any

from perfcast.readers.harnesses.kernel_tuner import marks_invalid
from perfcast.readers.input_file import InputFile
from perfcast.readers.json_documents import has_keys, load_json, with_shape
from perfcast.readers.records import Collector, Measure, Records

_RESULT = {"invalidity": object, "configuration": dict}
_VALID_RESULT = {
    "times?": {"runtimes?": [int | float]},
    "measurements?": [{"name": str, "value": object, "unit?": str}],
}


def recognises(file: InputFile) -> bool:
    return has_keys(file, "results", "configuration", "invalidity")


def read(file: InputFile) -> Records:
    document, runs = load_json(file, {"metadata?": {"timeunit?": str}, "results": [_RESULT]}), Collector(file)
    unit = document.get("metadata", {}).get("timeunit")
    unit = "ms" if unit == "miliseconds" else unit  # Kernel Tuner's spelling
    for index, result in enumerate(document["results"]):
        invalidity = result["invalidity"]
        valid = invalidity == "correct"
        metrics = _metrics(with_shape(file, result, _VALID_RESULT, f"results[{index}]") if valid else {}, unit)
        if marks_invalid(metrics["time"].value):  # carried over from an old cache
            valid, invalidity, metrics = False, "invalid", _metrics({}, unit)
        runs.add(result["configuration"], metrics, bookkeeping={"status": "ok" if valid else f"failed: {invalidity}"})
    file.notes.append("time is that of one kernel launch: the mean of the tuner's repeats.")
    return runs.records


def _metrics(result: Any, time_unit: str | None) -> dict[str, Measure]:
    times = result.get("times", {})
    metrics = {"time": Measure(fmean(times["runtimes"]) if times.get("runtimes") else None, time_unit)}
    for measurement in result.get("measurements", []):
        name = measurement["name"]
        metrics[name] = Measure(
            measurement["value"], measurement.get("unit") or (time_unit if name == "time" else None)
        )
    if compilation := times.get("compilation", times.get("compilation_time")):
        metrics["compile_time"] = Measure(compilation, time_unit)
    return metrics
