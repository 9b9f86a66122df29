"""What each version of the model file holds, and how it becomes the next. Nothing here knows the live classes."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

import numpy as np
import pandas as pd
from pydantic import AfterValidator, FiniteFloat, InstanceOf, PositiveInt

Fields = dict[str, Any]


@dataclass
class Record:
    """A stored object."""

    tag: str
    fields: Fields


@dataclass
class EarlyTable:
    """Before version 3, a table held its own origin."""

    table: pd.DataFrame
    origin: Fields


def _checked(kind: Any, is_valid: Callable[[Any], bool], expected: str) -> Any:
    def check(value: Any) -> Any:
        if not is_valid(value):
            raise ValueError(f"it should be {expected}")
        return value

    return Annotated[InstanceOf[kind], AfterValidator(check)]  # type: ignore[misc]


def _one(tags: str) -> Any:
    return _checked(Record, lambda record: record.tag in tags.split(), f"one of {tags}")


def _many(tags: str) -> Any:
    return list[_one(tags)]  # type: ignore[misc]


def _fields(names: str, kind: Any) -> Fields:
    return dict.fromkeys(names.split(), kind)


_ARRAY = _checked(np.ndarray, lambda array: array.dtype.kind in "biuf", "an array of numbers")
_FINITE = _checked(np.ndarray, lambda array: array.dtype.kind in "biuf" and np.isfinite(array).all(), "finite numbers")
_INDICES = _checked(np.ndarray, lambda array: array.dtype.kind in "iu", "an array of whole numbers")
_ARRAYS: Any = list[_ARRAY]  # type: ignore[valid-type]
_FORMS = (
    "Affine Chain DenseLayers Forest GaussianProcess Law Linear LocalPolynomial Neighbours OneHot Polynomial "
    "RadialExpansion TreeFeatures UserFormula WeightedSum"
)
_FORECASTER = _one("Banded Forecast Narrowed Transferred Forecast2 Forecast3 Stepped Memory")
_FEATURES, _SCALE, _DATASET = _one("Features"), _one("TargetScale"), _one("Dataset")
_ERRORS = _fields("inside outside", _one("Quantiles"))

# fmt: off
VERSION_1: dict[str, Fields] = {
    "Model": {"dataset": _DATASET, "method": str, "seed": int, "form": _FORECASTER, "validation": _one("Validation"),
              "importance": dict[str, float], "transfer": _one("Transfer") | None,
              "formula": _one("Law UserFormula") | None, "formula_medape": float},
    "ModelGroup": {"by": str, "dataset": _DATASET, "models": dict[str, _one("Model")],  # type: ignore[misc]
                   "skipped": dict[str, str], "whole": _one("Model") | None},
    "Dataset": {"schema": _one("Schema"), "runs": InstanceOf[EarlyTable], "notes": list[str]},
    "Schema": {"target": str, "target_kind": Literal["time", "rate", "quantity"], "unit": str | None,
               **_fields("parameters constants", _many("Parameter")), "ignored": dict[str, str], "ties": _many("Tie"),
               "region": str, "region_globs": list[str]},
    "Parameter": {"name": str, "kind": Literal["integer", "number", "category"], "count": int, "low": float,
                  "high": float, "levels": list[str], "unit": str | None},
    "Tie": {"first": str, "second": str, **_fields("exponent intercept slack", float)},
    "Validation": _fields("points measured predicted", _ARRAY),
    # Shared by the methods
    "Banded": {"form": _one(_FORMS), "features": _FEATURES, "scale": _SCALE, **_ERRORS, "never_negative": bool,
               "drift": float},
    "Chain": {"steps": _many(_FORMS)},
    "Linear": {"weights": _ARRAY, "intercept": float},
    "WeightedSum": {"parts": _many(_FORMS), "weights": _ARRAY},
    "Axis": {"kind": Literal["log", "count", "linear", "category"], "low": float, "high": float, "knots": _ARRAY,
             "marks_powers": bool},
    "Cliff": {"column": int, **_fields("below above at jump", float)},
    "Features": {"axes": _many("Axis"), "cliffs": _many("Cliff")},
    "TreeFeatures": {"features": _FEATURES},
    "Quantiles": _fields("normal_scores errors", _ARRAY),
    "Forest": {**_fields("roots feature children", _INDICES), "number": _ARRAY, "gain": float, "offset": float,
               "trimmed": int},
    "TargetScale": {"knee": float, "signed": bool},
    "Affine": _fields("gain shift", _ARRAY),
    "OneHot": {"levels": list[_ARRAY | None]},  # type: ignore[valid-type]
    # The default method
    "Forecast": {"scale": _SCALE, "surface": _one(_FORMS), "process": _one("GaussianProcess"), "run_variance": float,
                 **_ERRORS, "continuations": _many("Continuation")},
    "Narrowed": {"columns": list[int], "form": _FORECASTER},
    "GaussianProcess": {"kernel": _one("Kernel"), **_fields("points weights whitener", _FINITE), "mean": float,
                        "noise": float},
    "Kernel": {"features": _FEATURES, **_fields("variances amplitudes stretches", _ARRAY)},
    "Continuation": {"column": int, "laws": _one("Laws") | None, "process_share": float, "drift": float,
                     "backtest": _one("Backtest") | None},
    "Laws": {"inputs": _one("LawInputs"), "sign": float,
             **_fields("coefficients sharpness tilts levels weights", _FINITE)},
    "LawInputs": {"features": _FEATURES, "column": int, "top": float, "span": float, "centre": _ARRAY},
    "Backtest": _fields("known_up_to factor error", float),
    # Formulas
    "Law": {"variables": _one("Variables"), **_fields("exponents logs", _FINITE), "coefficients": _ARRAY,
            "multipliers": _many("Multipliers"), "reciprocal": bool, "offset": float},
    "Multipliers": {"column": int, **_fields("levels values", _ARRAY)},
    "Variables": _fields("origins steps units", _ARRAY),
    "UserFormula": {"text": str, "names": list[str], "levels": dict[str, list[str]],
                    "constants": dict[str, str | float], "coefficients": dict[str, float]},
    # The papers' methods
    "Neighbours": {"points": _FINITE, "values": _FINITE, "count": int},
    "RadialExpansion": {"centres": _FINITE, "weights": _FINITE, "gamma": float, "intercept": float},
    "DenseLayers": _fields("weights biases", _ARRAYS),
    "Terms": {"low": _ARRAY, "span": _ARRAY, "exponents": _INDICES, "basis": Literal["legendre", "monomial"]},
    "Polynomial": {"terms": _one("Terms"), "weights": _ARRAY},
    "LocalPolynomial": {"terms": _one("Terms"), "points": _FINITE, "values": _FINITE, "neighbors": int},
    # Transfer
    "Transfer": {"sources": _many("SourceRecord"), "error": float, "error_without": float,
                 "borrowed_levels": dict[str, list[str]], "borrowed_parameters": list[str]},
    "SourceRecord": {"name": str, "target": str, "unit": str | None, "configurations": int, "weight": float,
                     "error": float, "ratio": float | None, "points": _ARRAY, "values": _ARRAY, "notes": list[str]},
    "Transferred": {"scale": _SCALE, "features": _FEATURES, "alone": _FORECASTER, "guides": _many("Guide"),
                    "alone_weight": float, "weights": _ARRAY, "run_variance": float, **_ERRORS},
    "Guide": {"differences": _one("Differences"), "runs": _ARRAYS, "adapters": _many("Adapter"),
              "forests": _many(_FORMS)},
    "Adapter": {"offset": float, "variances": dict[str, float], "mean": float, **_fields("weights whitener", _ARRAY)},
    "Differences": {"bridge": _one("Bridge"), "features": _FEATURES, "kernel": _one("Kernel") | None,
                    **_fields("centre spread trend_variance kernel_variance", float)},
    "Bridge": {"form": _FORECASTER, "scale": _SCALE, "links": _many("Link"), "stand_ins": _ARRAY},
    "Link": {"column": int | None, "factor": float, "codes": _ARRAY | None},
}
# fmt: on

# Version 1 left these to the code. Never retune them: they are what its files predicted with.
_CONSTANTS_OF_VERSION_1: dict[str, Fields] = {
    "Model": {"alike_within": 1.25},
    "Axis": {"broad_length": 0.6, "fine_length": 2.0, "widest_gap": 0.15},
    "Features": {"most_slope_columns": 600},
    "TreeFeatures": {"most_paired": 12},
    "Forecast": {"pull_distance": 0.5, "step_error": 0.5, "spread_gain": 0.65},
    "LawInputs": {"log_start": 0.3, "most_steps": 64, "most_levels": 40},
    "LocalPolynomial": {"ridge": 1e-10, "tie": 1e-10},
    "Transferred": {"drift": 0.1, "heavy_tail_gain": 0.5, "scepticism": 4},
    "Adapter": {"level_variance": 10.0},
}
_RENAMED_IN_2 = {"continuations": "extrapolations", "laws": "trends"}

VERSION_2: dict[str, Fields] = {
    tag: {_RENAMED_IN_2.get(name, name): kind for name, kind in fields.items() if name not in ("method", "seed")}
    | {name: type(value) for name, value in _CONSTANTS_OF_VERSION_1.get(tag, {}).items()}
    for tag, fields in VERSION_1.items()
}
VERSION_2["Model"] |= {"options": _one("FitOptions"), "notes": list[str], **_fields("startup_share steps_drift", float)}
VERSION_2["Model"] |= {"past": _one("LevelRecord") | None}
VERSION_2["Transferred"] |= {"shape_weights": list[float], "steps": list[int], "steps_drift": float}
VERSION_2["Bridge"] |= {"steps": _one("Link") | None}
VERSION_2["Banded"] |= {"steady": list[int], "steady_share": float}
VERSION_2["ModelGroup"] |= {"options": _one("FitOptions")}
del VERSION_2["Tie"], VERSION_2["Schema"]["ties"]
# fmt: off
VERSION_2["Schema"] |= {"conditions": list[str], "roles": dict[str, _one("ColumnRole")],  # type: ignore[misc]
                        "relations": _many("Relation"), "lookups": _many("Lookup")}
VERSION_2 |= {
    "ColumnRole": {"reason": str, "role": Literal[
        "nodes", "ranks", "ranks_per_node", "threads", "cores", "gpus", "gpus_per_node", "grid", "size", "local_size",
        "edge", "local_edge", "steps", "setting", "label", "repeat", "moment", "result"]},
    "Relation": {"follower": str, "leaders": list[str], "exponents": list[float], "intercept": float, "slack": float,
                 **_fields("is_tight is_definition rounds_up is_level", bool)},
    "Forecast2": {"scale": _SCALE, "trees": _one(_FORMS), "process": _one("GaussianProcess"),
                  "inside": _one("Quantiles"), "noise": _one("RunNoise") | None,
                  "extrapolations": _many("Extrapolation"), "correction": _one("Correction"),
                  "scaling": _one("ScalingLaw") | None, "departures": _one("Departures") | None,
                  **_fields("process_weight sign handover step_error", float)},
    "Extrapolation": {"column": int, "kind": Literal["processes", "threads", "size", "setting"],
                      "trends": _one("Laws") | None, "backtest": _one("Backtest") | None,
                      **_fields("sharp_weights profile slopes", _ARRAY),
                      **_fields("exactness roughness blind_spread", float)},
    "Correction": {**_fields("hint_weights limits hidden output", _FINITE), "shape": _one("Quantiles")},
    "RunNoise": {"features": _FEATURES, "level": float, **_fields("weights points effects", _ARRAY),
                 "shape": _one("Quantiles")},
    "Departures": _fields("points below above sizes", _ARRAY),
    "ScalingLaw": {"inputs": _one("ScalingInputs"), "sign": float, "is_throughput": bool,
                   **_fields("coefficients points dual_weights weights variances whitener work_range", _ARRAY)},
    "ScalingInputs": {"features": _FEATURES, **_fields("exponents growth origin", _ARRAY), "largest": float,
                      "others": list[int], "length": float},
    "Stepped": {"column": int, "form": _FORECASTER, "shape": _one("Quantiles"), "exponents": _ARRAY,
                **_fields("fewest most overhead extra_steps startup_error drift", float)},
    "LevelRecord": {"runs": InstanceOf[EarlyTable], "changes": _many("LevelChange")},
    "LevelChange": {**_fields("column after since also scope", str), **_fields("ratio low high", float)},
    "Lookup": {"name": str, "number": str, "values": dict[str, float]},
    "FitOptions": {"method": str, "formula": str | None, "seed": int, "device": str, "sources": _many("SourceMachine"),
                   "hyperparameters": dict[str, int | str]},
    "SourceMachine": {"name": str, "dataset": _DATASET, "form": _FORECASTER, "skill": float, "notes": list[str]},
    # A queue's history
    "History": {"past": _one("Past"), "search": _one("Search"), "layers": dict[str, _ARRAY],  # type: ignore[valid-type]
                "calibration": _one("Calibration"), **_fields("seed latest_like_jobs", int),
                **_fields("margin price small_burst after_time_out", float), "risks": list[float]},
    "Past": {"indexed": _one("IndexedJobs"), "recent": _ARRAY},
    "IndexedJobs": {"rows": _ARRAY},
    "Search": {**_fields("windows counts", list[int]),
               **_fields("request_penalty size_penalty name_penalty stem_penalty", FiniteFloat)},
    "Calibration": {"scores": _ARRAY, **_fields("site_window user_window", int),
                    **_fields("prior_jobs most_shrinkage most_growth", float)},
}
# fmt: on


def _from_1_to_2(record: Record) -> None:
    fields = {_RENAMED_IN_2.get(name, name): value for name, value in record.fields.items()}
    record.fields = fields = fields | _CONSTANTS_OF_VERSION_1.get(record.tag, {})
    if record.tag == "Model":
        options = {"method": fields.pop("method"), "formula": None, "seed": fields.pop("seed"), "device": "auto"}
        if options["method"] == "formula":
            options |= {"method": "auto", "formula": fields["formula"].fields["text"]}
        fields |= {"options": Record("FitOptions", options | {"sources": [], "hyperparameters": {}}), "notes": []}
        fields |= {"startup_share": 0.0, "steps_drift": 0.0}  # no column had the role of steps
        fields["past"] = None
    elif record.tag == "Banded":
        fields |= {"steady": [], "steady_share": 1.0}
    elif record.tag == "Transferred":
        fields |= {"shape_weights": [0.0] * len(fields["guides"]), "steps": [], "steps_drift": 0.0}
    elif record.tag == "Bridge":
        fields["steps"] = None
    elif record.tag == "ModelGroup":
        fields["options"] = next(iter(fields["models"].values())).fields["options"]
    elif record.tag == "Schema":
        settings = [setting.fields for setting in fields["parameters"] + fields["constants"]]
        roles = {setting["name"]: _role_in_version_1(setting) for setting in settings} | {fields["target"]: "result"}
        saved = {name: Record("ColumnRole", {"role": role, "reason": "as saved"}) for name, role in roles.items()}
        fields |= {
            "conditions": [],
            "roles": saved,
            "relations": list(map(_relation, fields.pop("ties"))),
            "lookups": [],
        }


def _relation(tie: Record) -> Record:
    first, second, exponent, intercept, slack = tie.fields.values()
    fields = {"follower": second, "leaders": [first], "exponents": [exponent], "intercept": intercept, "slack": slack}
    fields |= dict.fromkeys(["is_definition", "rounds_up", "is_level"], False)
    return Record("Relation", fields | {"is_tight": slack < 0.12})


_PROCESSES_IN_1 = (
    "n?ranks|rank|n?procs|nproc|processes|processors|np|p|n?tasks|n?cores|n?cpus|pes|n?nodes|n?gpus|workers"
)
# Version 1 stored no roles, and went by these words. The first role whose pattern matches applies.
_ROLES_IN_1 = {
    "grid": r"^n?p[xyz]$",
    "process": rf"^(?!.*\bblock\b)((?!\bper\b).)*\b({_PROCESSES_IN_1}|n?threads|jobsize|ppn)\b",
    "size": r"^(?!.*\b(block|tile|chunk|batch|buffer|group|warp|vector|thread)\b).*\b(size|n|n?atoms|n?cells|elements"
    r"|nelem|particles|points|bytes|dofs|unknowns|rows|length|n[xyz]|grid|mesh)\b",
}
_COUNTS_IN_1 = {
    "ranks_per_node": r"\bppn\b|\bper\b.*\bnode\b",
    "threads": r"\b(per|n?threads)\b",
    "nodes": r"\bn?nodes\b",
    "cores": r"\bn?(cores|cpus)\b",
    "ranks": "",
}


def _role_in_version_1(setting: Fields) -> str:
    if setting["kind"] == "category" or setting["low"] <= 0:
        return "setting"
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", setting["name"].replace("/", " per "))
    words = " ".join(re.findall("[a-z]+", name.lower()))
    role = next((role for role, pattern in _ROLES_IN_1.items() if re.search(pattern, words)), "setting")
    return (
        next(role for role, pattern in _COUNTS_IN_1.items() if re.search(pattern, words)) if role == "process" else role
    )


VERSION_3: dict[str, Fields] = {tag: dict(fields) for tag, fields in VERSION_2.items()}
VERSION_3["Dataset"] |= {"runs": InstanceOf[pd.DataFrame], "sources": list[str], "format": str}
VERSION_3["LevelRecord"] |= {"runs": InstanceOf[pd.DataFrame]}
_REASONS = (
    "as_given by_format by_name in_words varied constant choices text not_positive grows proportional power inverse "
    "measured outcome lower_bounds follows part ideal_line not_chosen groups empty metadata bookkeeping "
    "dates revision counter row_number unique label series"
)
VERSION_3["ColumnRole"] |= {"reason": Literal[tuple(_REASONS.split())], "details": list[str]}
_METRIC_KINDS = Literal["time", "time_per_work", "rate", "memory", "energy", "quantity"]
VERSION_3["Metric"] = {"name": str, "unit": str | None, "kind": _METRIC_KINDS}
VERSION_3["Schema"] |= {"metric": _one("Metric"), "results": _many("Metric"), "confounds": _many("Confound")}
VERSION_3["Confound"] = {
    **_fields("category number", str),
    **_fields("low high", _ARRAY),
    "exponents": dict[str, float],
}
VERSION_3["Confound"]["offsets"] = dict[str, _FINITE]  # type: ignore[valid-type]
VERSION_3["History"] |= {
    "needs_similar_jobs": bool,
    "latest_similar_jobs": VERSION_3["History"].pop("latest_like_jobs"),
}
VERSION_3["Transferred"]["weight_exponent"] = VERSION_3["Transferred"].pop("scepticism")
_MACHINES: Any = dict[str, _one("Machine")]  # type: ignore[misc]
VERSION_3["Model"] |= {
    **_fields("is_strict borrows_memory", bool),
    "sites": _one("Sites"),
    "move": _one("Move") | None,
    "memories": _many("Model"),
    "steady": _FORECASTER | None,
}
VERSION_3["FitOptions"] |= {"machines": _MACHINES, "default_machine": _one("Machine") | None}
VERSION_3["SourceMachine"] |= {"sites": _one("Sites")}
VERSION_3["Schema"] |= _fields("cores_per_node gpus_per_node", PositiveInt | None)
_NEW_ROLES = "time_step phase rank_memory node_memory total_memory gpu_memory"
VERSION_3["ColumnRole"] |= {"role": Literal[(*get_args(VERSION_2["ColumnRole"]["role"]), *_NEW_ROLES.split())]}
for _dropped in ("target", "target_kind", "unit", "ignored"):
    del VERSION_3["Schema"][_dropped]
# fmt: off
VERSION_3 |= {
    "Forecast3": {"scale": _SCALE, "process": _one("GaussianProcess"), **_ERRORS, "process_weight": float,
                  "trees": _one(_FORMS), "noise": _one("RunNoise") | None, "departures": _one("Departures") | None,
                  "trend": _one("Trend")},
    "Trend": {"curves": _one("Curves"), **_fields("weights anchoring extents", _FINITE), "reach": _one("Reach"),
              "backtests": list[_one("Backtest") | None],  # type: ignore[misc]
              **_fields("sign handover cliff_error", float)},
    "Curves": {"space": _one("TrendSpace"), **_fields("coefficients sharpness runs dual_weights", _FINITE)},
    "TrendSpace": {"features": _FEATURES, **_fields("numbers levels sloped", list[int]),
                   **_fields("origin processes directions unlikeness", _FINITE), **_fields("memory bumpiness", float)},
    "Reach": {"deviations": _FINITE, **_fields("spread_gain walk power", float)},
    "Memory": {"scale": _SCALE, "space": _one("MemorySpace"), "candidates": _one("MemoryCandidates"),
               **_fields("points measured", _FINITE), "run_noise": float | None, "floors": _one("Floors"),
               "steps_drift": float},
    "MemorySpace": {"axes": _many("Axis"), **_fields("used levels", list[int]), "effects": _ARRAYS,
                    "persistence": float},
    "MemoryCandidates": {**_fields("runs eigenvectors loadings weights coefficients noise drift precisions residuals "
                                   "whitener sensitivities", _FINITE), "knee": float},
    "Machine": {**_fields("name scheduler cost", str | None), "processor": _one("Processor") | None,
                **_fields("processors cores_per_node memory_per_node memory_per_gpu max_nodes time_limit", int | None)},
    "Processor": {**_fields("name type vendor", str | None), **_fields("year cores", int | None),
                  **_fields("ghz fp64_gflops fp32_gflops fp16_gflops bandwidth_gbs cache_mb", FiniteFloat | None)},
    "Sites": {"machines": _MACHINES, "column": str | None, "priors": _many("SpeedPrior"), "bound": str},
    "SpeedPrior": {"figures": list[Literal["bandwidth_gbs", "fp32_gflops", "fp64_gflops", "cores"]],
                   "exponents": list[FiniteFloat], **_fields("trade_spread total_spread misfit degrees", FiniteFloat)},
    "Move": {"text": list[str], "own": _DATASET | None,
             **_fields("scale degrees drift drift_degrees unlike_doublings", FiniteFloat)},
    "Floors": _fields("lowest highest held allowed", _ARRAY),
}
# fmt: on

# Version 2 stored a reason as its sentence, and acted on these.
_REASONS_IN_2 = {"as given": "as_given", "by the file's format": "by_format", "different in every run": "unique"}


def _from_2_to_3(record: Record) -> None:
    fields = record.fields
    if record.tag == "Dataset":
        origin = fields["runs"].origin
        fields |= {"sources": list(map(str, origin.get("sources", []))), "format": str(origin.get("format", ""))}
    if record.tag in ("Dataset", "LevelRecord"):
        fields["runs"] = fields["runs"].table
    elif record.tag == "Model":
        fields |= {"is_strict": False, "sites": _no_sites(), "move": None, "memories": [], "borrows_memory": False}
        fields["steady"] = None
    elif record.tag == "History":
        fields |= {"needs_similar_jobs": False, "latest_similar_jobs": fields.pop("latest_like_jobs")}
    elif name := {"Past": "recent", "IndexedJobs": "rows"}.get(record.tag):  # a job has eight more columns
        fields[name] = np.column_stack([fields[name], np.full((len(fields[name]), 8), np.nan)])
    elif record.tag == "Transferred":
        fields["weight_exponent"] = fields.pop("scepticism")
    elif record.tag == "SourceMachine":
        fields["sites"] = _no_sites()
    elif record.tag == "Schema":
        roles = {name: own.fields for name, own in fields["roles"].items()}
        for name, why in fields.pop("ignored").items():  # what version 1 left out has no role yet
            roles.setdefault(name, {"role": "label", "reason": why})
        fields["roles"] = {name: _column_role(**own) for name, own in roles.items()}
        name, unit, kind = map(fields.pop, ("target", "unit", "target_kind"))
        kind = "time_per_work" if kind == "time" and _was_per_step_in_2(name, unit) else kind
        fields["metric"] = Record("Metric", {"name": name, "unit": unit, "kind": kind})
        fields |= {"results": [], "confounds": [], "cores_per_node": None, "gpus_per_node": None}


def _no_sites() -> Record:
    return Record("Sites", {"machines": {}, "column": None, "priors": [], "bound": ""})


def _was_per_step_in_2(name: str, unit: str | None) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z]{2})", "_", re.sub("[µμ]", "u", name)).lower()
    named = r"(?<![a-z])(per|step|iter|iteration|epoch)(?![a-z])|(^|_)(per|step|iter)(avg|mean|std)(_|$)"
    return "/" in f"{name}{unit}" or bool(re.search(named, words))


def _column_role(role: str, reason: str) -> Record:
    known = _REASONS_IN_2.get(words := reason.removeprefix("the target: "))
    return Record("ColumnRole", {"role": role, "reason": known or "in_words", "details": [] if known else [words]})


VERSIONS = {1: VERSION_1, 2: VERSION_2, 3: VERSION_3}
# From that version to the next. A record's parts are migrated before it.
MIGRATIONS = {1: _from_1_to_2, 2: _from_2_to_3}
FORMAT_VERSION = max(VERSIONS)
