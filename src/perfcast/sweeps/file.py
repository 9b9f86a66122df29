"""Reading a sweep file, and finding its mistakes before anything runs."""

import hashlib
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from perfcast.runs.attrs import attrs_of
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.files import PathLike
from perfcast.sweeps import designs, metrics
from perfcast.sweeps.keys import Keys
from perfcast.sweeps.launcher import OWN_FILES
from perfcast.sweeps.placeholders import NAME, names_in
from perfcast.sweeps.space import Space, at

BUILT_IN = ("repeat", "sweep_dir")  # placeholders
OWN_COLUMNS = ("wall_time", "max_rss", "time_at_least", "status", "folder")
_SHAPING_A_JOB = ("nodes", "tasks", "cpus_per_task", "setup")  # the other keys leave a measurement's meaning alone


@dataclass(frozen=True)
class Sweep:
    path: Path
    keys: Keys
    space: Space
    templates: dict[str, str]  # each one's text, by its name in a run's folder

    @property
    def folder(self) -> Path:
        return self.path.absolute().parent

    def candidates(self) -> pd.DataFrame:
        """Every allowed point: the parameters, then the derived values."""
        with at(self.path):
            table = self.space.everything()
        texts = [name for name, values in self.space.values.items() if isinstance(values[0], str)]
        attrs_of(table)["roles"] = dict.fromkeys(texts, "category")  # as in the folder's table
        return table

    def definition(self) -> dict[str, Any]:
        """What must stay the same for old runs and new ones to belong in one table."""
        keys = self.keys
        definition = keys.model_dump(include={"command", "launcher", "environment"})
        definition["slurm"] = keys.slurm and keys.slurm.model_dump(include=set(_SHAPING_A_JOB), exclude_defaults=True)
        definition["templates"] = {
            name: hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]
            for name, text in self.templates.items()
        }
        used = self.names_used(*_SHAPING_A_JOB, "command", "launcher", "environment", "templates")
        derived = {name: "".join(text.split()) for name, text in keys.derived.items() if name in used}
        return definition | {"parameters": sorted(self.space.values), "derived": derived}

    def names_used(self, *keys: str) -> set[str]:
        """The names that placeholders depend on, under these keys or under any."""
        known, used = [*self.space.values, *self.space.derived, *BUILT_IN], set()
        for key, text in self._texts():
            if key in keys or not keys:
                with at(key):
                    used |= names_in(text, known)
        return self.space.needed_for(used)

    def _texts(self) -> Iterator[tuple[str, str]]:
        """Each text that may hold placeholders, after its key."""
        texts = self.keys.model_dump(include={"command", "launcher", "timeout"})
        texts |= self.keys.slurm.model_dump(exclude={"max_queued"}) if self.keys.slurm else {}
        texts |= {"environment": list(self.keys.environment.values()), "templates": list(self.templates.values())}
        texts["metrics"] = [metric.file for metric in self.keys.metrics.values()]
        for key, given in texts.items():
            yield from ((key, text) for text in (given if isinstance(given, list) else [given]) if text)


def load_sweep(path: PathLike) -> Sweep:
    path = Path(path).expanduser()
    with at(path):
        try:
            document = tomllib.loads(path.read_text("utf-8-sig"))
        except OSError as error:
            raise PerfcastError(f"{error.strerror}. Name a sweep file, such as sweep.toml.") from error
        except (ValueError, RecursionError) as error:
            raise PerfcastError(
                f"this is not valid TOML: {error}. Note that a pattern needs 'single quotes'."
            ) from error
        keys = Keys.model_validate(document)
        _check_names(keys)
        metrics.check(keys)
        templates = {name: _template(name, path.parent, file) for name, file in keys.templates.items()}
        sweep = Sweep(path, keys, Space.of(keys), templates)
        if all(table.empty for table in designs.draws(sweep.space, "random", 0)) and sweep.space.everything().empty:
            raise PerfcastError("the constraints allow no point. Loosen them.")
        used = sweep.names_used()
        for name, values in sweep.space.values.items():
            if len(values) > 1 and name not in used:
                raise PerfcastError(f"parameters.{name} never reaches the program. Write {{{name}}} where it belongs.")
    return sweep


def _check_names(keys: Keys) -> None:
    taken = {*BUILT_IN, *OWN_COLUMNS}
    tables: dict[str, list[str]] = {"metrics": list(keys.metrics | {"time": None})}
    for table, names in (tables | {"parameters": list(keys.parameters), "derived": list(keys.derived)}).items():
        for name in names:
            if name in taken or not NAME.fullmatch(name):
                raise PerfcastError(f"{table}.{name}: the name is taken, or not letters, digits and _. Choose another.")
            taken.add(name)
    for name in keys.environment:
        if not NAME.fullmatch(name):
            raise PerfcastError(f"environment.{name}: a variable's name is letters, digits and _. Correct it.")
    if keys.target not in (targets := [*tables["metrics"], "max_rss"]):
        raise unknown("target", keys.target, targets)


def _template(name: str, folder: Path, file: str) -> str:
    inside = Path(name).parts
    if not inside or Path(name).is_absolute() or ".." in inside or inside[0] in OWN_FILES or "\0" in name:
        raise PerfcastError(f"templates: {name!r} is taken, or not within a run's folder. Choose another name.")
    try:
        return (folder / Path(file).expanduser()).read_bytes().decode(errors="surrogateescape")
    except OSError as error:
        raise PerfcastError(f"templates: cannot read {error.filename}: {error.strerror}. Correct the name.") from error
