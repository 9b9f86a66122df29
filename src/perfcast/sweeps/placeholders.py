"""Filling in `{name}`. Other braces, such as those of JSON or of `${HOME}`, stay; `{{name}}` gives `{name}`."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from perfcast.support.errors import PerfcastError, unknown

NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_BRACES = re.compile(r"\{(?P<doubled>\{[^{}]*\})\}|(?<!\$)\{(?P<inside>[^{}\n]*)\}")


def names_in(text: str, known: Collection[str]) -> set[str]:
    names = set()
    for inside in filter(None, (match["inside"] for match in _BRACES.finditer(text))):
        remedy = f"For literal braces write {{{{{inside}}}}}."
        if inside in known:
            names.add(inside)
        elif NAME.fullmatch(inside):
            raise PerfcastError(f"{unknown('placeholder', inside, known)} {remedy}")
        elif (first := NAME.match(inside.strip())) and first[0] in known:
            raise PerfcastError(f"{{{inside}}} holds more than a name. Calculate it under [derived]. {remedy}")
    return names


def fill(text: str, values: Mapping[str, Any]) -> str:
    """In one pass, so that braces within a value stay as they are."""

    def replacement(match: re.Match[str]) -> str:
        return spelt(values[match["inside"]]) if match["inside"] in values else match["doubled"] or match[0]

    return _BRACES.sub(replacement, text)


def spelt(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
