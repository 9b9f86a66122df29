"""GPTune's history database."""

from typing import Any

from perfcast.readers.input_file import InputFile
from perfcast.readers.json_documents import has_keys, load_json
from perfcast.readers.records import Collector, Measure, Records, is_number
from perfcast.runs.vocabulary import is_duration

_EVALUATION = {"evaluation_result": dict, "tuning_parameter": dict} | {
    f"{part}?": dict for part in ("additional_output", "machine_configuration", "constants", "task_parameter")
}


def recognises(file: InputFile) -> bool:
    # The fitted surrogates can push "func_eval" out of the sample.
    return has_keys(file, "tuning_problem_name") or has_keys(file, "func_eval", "tuning_parameter")


def read(file: InputFile) -> Records:
    runs = Collector(file, target=None)
    for evaluation in load_json(file, {"func_eval": [_EVALUATION]})["func_eval"]:
        results = evaluation["evaluation_result"]
        if all(value is None for value in results.values()):
            file.notes.append("Skipped the evaluations that are still pending.")
            continue
        inputs = _inputs(evaluation)
        # Text is how GPTune stores a categorical value, even one such as "2".
        labels = {name: value for name, value in inputs.items() if isinstance(value, str)}
        extras = {name: value for name, value in evaluation.get("additional_output", {}).items() if is_number(value)}
        runs.add(
            {name: value for name, value in inputs.items() if name not in labels},
            {name: Measure(value) for name, value in (extras | results).items()},
            categories=labels,
        )
        runs.records.target = runs.records.target or next(filter(is_duration, results), next(iter(results)))
    file.notes.append("The outputs are what the objective function returned; GPTune records no unit.")
    return runs.records


def _inputs(evaluation: Any) -> dict[str, Any]:
    machine = evaluation.get("machine_configuration", {})
    inputs = {"machine": machine["machine_name"]} if "machine_name" in machine else {}
    processors = [value for value in machine.values() if isinstance(value, dict)]
    if len(processors) == 1:
        inputs |= {name: processors[0][name] for name in ("nodes", "cores") if name in processors[0]}
    for part in ("constants", "task_parameter", "tuning_parameter"):
        inputs |= evaluation.get(part, {})
    return inputs
