"""Recognising and loading the JSON that a tool wrote."""

import json
import re
from typing import Any

from perfcast.readers.input_file import InputFile


def has_keys(file: InputFile, *keys: str) -> bool:
    sample = file.sample
    return sample.lstrip().startswith("{") and all(re.search(rf'"{key}"\s*:', sample) for key in keys)


def load_json(file: InputFile) -> Any:
    try:
        return json.loads(file.text)
    except json.JSONDecodeError as error:
        problem = f"the JSON is not valid ({error.msg}). Copy the file again, or let the tool finish writing it."
        raise file.error(problem, f"line {error.lineno}") from error
