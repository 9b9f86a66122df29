"""What `hyperfine --export-json` writes."""

import re
from collections import Counter
from typing import Any

from perfcast.readers.input_file import InputFile
from perfcast.readers.json_documents import has_keys, load_json
from perfcast.readers.records import Collector, Measure, Records

_RESULT: dict[str, object] = {"command": str, "times": list, "user": object, "system": object, "parameters?": dict}
_RESULT |= {"exit_codes?": [int | None], "memory_usage_byte?": list}


def recognises(file: InputFile) -> bool:
    return has_keys(file, "results", "command", "mean", "user", "system", "times")


def read(file: InputFile) -> Records:
    results, runs = load_json(file, {"results": [_RESULT]})["results"], Collector(file)
    for result, command in zip(results, _commands_as_typed(results), strict=True):
        times = result["times"]
        codes = result.get("exit_codes") or [0] * len(times)
        peaks = result.get("memory_usage_byte") or [None] * len(times)
        if not len(times) == len(codes) == len(peaks):
            raise file.error(f"the lists of {command!r} differ in length. Export the results again.")
        # These means would take in the failed runs.
        means = {f"mean_{kind}_time": Measure(result[kind], "s") for kind in ("user", "system") if set(codes) == {0}}
        for time, code, peak in zip(times, codes, peaks, strict=True):
            metrics = {"time": Measure(time if code == 0 else None, "s")} | means
            if peak and code == 0:
                metrics["max_rss"] = Measure(peak, "B")
            status = "ok" if code == 0 else "killed" if code is None else f"failed: exit code {code}"
            runs.add(_parameters(result), metrics, categories={"command": command}, bookkeeping={"status": status})
    file.notes.append("time is the wall time of one run of the command, start-up included.")
    return runs.records


def _parameters(result: Any) -> dict[str, str]:
    old_style = {} if result.get("parameter") is None else {"parameter": result["parameter"]}
    return {name: str(value) for name, value in (result.get("parameters") or old_style).items()}


def _commands_as_typed(results: list[Any]) -> list[str]:
    """Each command with {name} in place of the values, so that it tells programs apart and nothing else.

    A value may also occur by chance, as 3 does in python3, so the guess that explains most commands wins.
    """
    commands = [(result["command"], _parameters(result)) for result in results]
    guesses = dict.fromkeys(guess for command in commands for guess in _guesses(*command))
    fitting = [[g for g in guesses if _filled(g, values) == command] or [command] for command, values in commands]
    explained = Counter(guess for found in fitting for guess in found)
    return [max(found, key=explained.__getitem__) for found in fitting]


def _guesses(command: str, values: dict[str, str]) -> list[str]:
    fields = {value: f"{{{name}}}" for name, value in values.items() if value}
    if not fields:
        return []
    any_value = "|".join(map(re.escape, sorted(fields, key=len, reverse=True)))
    patterns = (rf"(?<![^\W_])(?:{any_value})(?![^\W_])", rf"(?<!\d)(?:{any_value})", any_value)
    return [re.sub(pattern, lambda match: fields[match[0]], command) for pattern in patterns]


def _filled(template: str, values: dict[str, str]) -> str:
    return re.sub(r"\{([^{}]+)\}", lambda match: values.get(match[1], match[0]), template)
