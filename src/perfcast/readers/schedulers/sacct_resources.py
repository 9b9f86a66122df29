"""What a job asked for and was given, from sacct's ReqTRES, AllocTRES and Constraints."""

import re

from perfcast.readers.schedulers.job_table import NONE, joined
from perfcast.readers.schedulers.sacct_text import JobFields

_AMOUNT = re.compile(r"(\d{1,20}(?:\.\d+)?)([KMGTP]?)")
_GPUS = "gres/gpu"
# These are read elsewhere, or count what a job used.
_UNDERSTOOD = re.compile(r"cpu|mem|node|billing|energy|vmem|pages|fs/.*|gres/gpu(?:mem|util|:.*)?")


def amount(text: str, step: int = 1024) -> float | None:
    match = _AMOUNT.fullmatch(text)
    return float(match[1]) * step ** " KMGTP".index(match[2] or " ") if match else None


def given(fields: JobFields) -> JobFields:
    return _items(fields.get("alloctres", ""))


def asked(fields: JobFields) -> JobFields:
    return _items(fields.get("reqtres", ""))


def gpus_of(fields: JobFields) -> int | None:
    """Those that it asked for, since --exclusive gives it all of a node's. Slurm leaves out a count of 0."""
    if not (items := asked(fields) or given(fields)) or _is_cut(fields):
        return None
    return round(amount(items.get(_GPUS, "")) or sum(_typed_gpus(items).values()))


def gpu_types(fields: JobFields) -> list[str]:
    """Empty where the site's accounting does not tell the types apart."""
    return list(_typed_gpus(asked(fields)) or _typed_gpus(given(fields))) if gpus_of(fields) else []


def other_resources(components: list[JobFields]) -> str | None:
    """As a script would ask for them. None if the listing does not say."""
    if any(map(_is_cut, components)) or not components[0].keys() & {"reqtres", "alloctres", "constraints"}:
        return None
    found = [f"constraint={fields['constraints']}" for fields in components if fields.get("constraints")]
    for fields in components:
        items = asked(fields) or given(fields)
        for name, text in items.items():
            if not _UNDERSTOOD.fullmatch(name) and (count := amount(text)):
                nodes = amount(items.get("node", "")) if name.startswith("gres/") else 1
                found.append(f"{name}={count / (nodes or 1):.15g}")
    return joined(found) or NONE


def _items(text: str) -> JobFields:
    return dict(item.partition("=")[::2] for item in text.split(",") if "=" in item)


def _typed_gpus(items: JobFields) -> dict[str, float]:
    counts = {name.partition(":")[2]: amount(text) for name, text in items.items() if name.startswith(f"{_GPUS}:")}
    return {kind: count for kind, count in counts.items() if count}


def _is_cut(fields: JobFields) -> bool:
    return fields.get("reqtres", fields.get("alloctres", "")).endswith("+")
