"""Recognising and loading the JSON that a tool wrote."""

import json
import re
from typing import Any

from perfcast.readers.source import Source


def has_keys(source: Source, *keys: str) -> bool:
    sample = source.sample
    return sample.lstrip().startswith("{") and all(re.search(rf'"{key}"\s*:', sample) for key in keys)


def load_json(source: Source) -> Any:
    try:
        return json.loads(source.text)
    except json.JSONDecodeError as error:
        problem = f"the JSON is not valid ({error.msg}). Copy the file again, or let the tool finish writing it."
        raise source.error(problem, f"line {error.lineno}") from error
