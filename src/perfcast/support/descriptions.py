"""The TOML files that describe a log or a scheduler, and the variables that list a site's own."""

import os
import tomllib
from pathlib import Path
from typing import Any

from perfcast.support.errors import PerfcastError
from perfcast.support.files import expand_home

LARGEST_DESCRIPTION = 64 << 10  # bytes; ten times the longest that is shipped


def description_in(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            content = stream.read(LARGEST_DESCRIPTION + 1)
        if len(content) <= LARGEST_DESCRIPTION:
            return tomllib.loads(content.decode("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        reason = getattr(error, "strerror", error)
        raise PerfcastError(f"Cannot read the description {path}: {reason}. Correct it.") from error
    raise PerfcastError(f"{path} is larger than {LARGEST_DESCRIPTION >> 10} KiB, so it is no description.")


def site_descriptions(variable: str) -> list[Path]:
    """The environment variable lists descriptions, or folders of them."""
    paths = []
    for entry in filter(None, os.environ.get(variable, "").split(os.pathsep)):
        if not os.path.exists(path := Path(expand_home(entry))):  # noqa: PTH110 (Path raises on a name that is too long)
            raise PerfcastError(f"{variable} names {entry}, which does not exist. Correct the variable.")
        paths += sorted(path.glob("*.toml")) if path.is_dir() else [path]
    return paths
