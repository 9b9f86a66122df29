"""Reading a sweep file, and finding its mistakes before anything runs."""

import hashlib
import os
import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from pydantic import create_model

from perfcast.readers.formats import format_named
from perfcast.readers.input_file import read_past
from perfcast.readers.sweep import Event, key_of
from perfcast.runs.quantities import seconds_per
from perfcast.runs.roles import ColumnKind
from perfcast.runs.table import Runs
from perfcast.support.errors import PerfcastError, unknown
from perfcast.support.files import PathLike, expand_home
from perfcast.support.keys import at
from perfcast.sweeps import results
from perfcast.sweeps.keys import NAME, MetricKeys, SweepKeys, fill, names_in, seconds_in, spelt
from perfcast.sweeps.launchers import DEFAULT, launchers
from perfcast.sweeps.launchers.base import OWN_FILES, LauncherKeys, Recipe, RunOutcome
from perfcast.sweeps.launchers.job_script import directives_in
from perfcast.sweeps.space import ParameterSpace, Point

BUILT_IN = ("repeat", "sweep_dir")  # placeholders
OWN_COLUMNS = ("wall_time", "max_rss", "time_at_least", "status", "folder")
LARGEST_SWEEP_FILE, LARGEST_TEMPLATE = 16 << 20, 256 << 20  # bytes
_PLAIN_WORD = re.compile(r"[\w./][\w./+@-]*")  # each scheduler has its own quotes, and its separators within a word


@dataclass(frozen=True)
class SweepFile:
    """What to run, what a run's folder holds, and how a run is measured."""

    path: Path
    keys: SweepKeys
    launcher: str  # its name among `launchers()`
    launcher_keys: LauncherKeys
    space: ParameterSpace
    templates: dict[str, str]  # each one's text, by its name in a run's folder

    warns_of_failures: ClassVar[bool] = True  # as they are recorded
    origin: ClassVar[str | None] = None  # of the jobs' requests, for messages; by default the launcher's table

    @property
    def folder(self) -> Path:
        return self.path.absolute().parent

    def candidates(self) -> Runs:
        """Every allowed point: the parameters, then the derived values."""
        with at(self.path):
            table = self.space.everything()
        texts = [name for name, values in self.space.values.items() if isinstance(values[0], str)]
        return Runs(table, kinds=dict.fromkeys(texts, ColumnKind.CATEGORY))  # as in the folder's table

    def recipes(self, points: list[Point]) -> list[Recipe]:
        """Every point once before any is repeated, so that a sweep cut short still covers the space."""

        def rank(run: Recipe) -> tuple[int, bytes]:
            return run.repeat, hashlib.sha256(f"{self.keys.seed}{key_of(run.parameters, run.repeat)}".encode()).digest()

        return sorted((self.recipe(point, n + 1) for point in points for n in range(self.keys.repeats)), key=rank)

    def recipe(self, point: Point, repeat: int) -> Recipe:
        keys, values = self.keys, self.values_at(point, repeat)
        launcher, command = ([fill(text, values) for text in texts] for texts in (keys.launcher, keys.command))
        for arguments in filter(None, (launcher, command)):
            if os.sep in arguments[0]:
                arguments[0] = str(self.folder / expand_home(arguments[0]))
        timeout = None if keys.timeout is None else seconds_in("timeout", fill(keys.timeout, values))
        with at(self.launcher):
            job = self.launcher_keys.request(values, timeout and (1 + keys.warmups) * timeout)
            if (script := self.launcher_keys.script()) is not None:
                job = replace(job, directives=self._directives(script, values))
        parameters, derived = self.space.free(point), {name: point[name] for name in keys.derived}
        environment = {name: fill(text, values) for name, text in keys.environment.items()}
        return Recipe(parameters, derived, repeat, launcher, command, environment, timeout, keys.warmups, job)

    def _directives(self, script: str, values: Point) -> tuple[str, ...]:
        if script not in self.templates:
            raise PerfcastError(f'directives must name a template. Add "{script}" = "{script}" under [templates].')
        if not (directives := directives_in(self.templates[script])):
            raise PerfcastError(f"{script} has no directives before its first command. Add them, or drop the key.")
        for name in sorted(names_in("\n".join(directives), values)):
            if not _PLAIN_WORD.fullmatch(text := spelt(values[name])):
                problem = f"{{{name}}} is {text!r:.60}, which the scheduler would not read as one word of {script}"
                raise PerfcastError(f"{problem}. Give it under options, where any value stays one argument.")
        return tuple(fill(line, values) for line in directives)

    def values_at(self, point: Point, repeat: int) -> Point:
        return point | {"repeat": repeat, "sweep_dir": self.folder}

    def fill_folder(self, recipe: Recipe, folder: Path) -> None:
        values = self.values_at(recipe.parameters | recipe.derived, recipe.repeat)
        for name, text in self.templates.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(fill(text, values).encode(errors="surrogateescape"))

    def result_of(self, run: Event, folder: Path, outcome: RunOutcome) -> Event:
        values = self.values_at(run["parameters"] | run["derived"], run["repeat"])
        return results.result_of(self.keys, folder, values, run.get("ranks", 1), outcome)

    def rules(self) -> str:
        """When this changes, earlier runs are measured again."""
        return results.rules(self.keys)

    def time_note(self) -> str:
        return results.time_note(self.keys)

    def definition(self) -> dict[str, Any]:
        """What must stay the same for old runs and new ones to belong in one table."""
        keys, defining = self.keys, self.launcher_keys.defining
        definition = keys.model_dump(include={"command", "launcher", "environment"}) | dict.fromkeys(launchers())
        definition[self.launcher] = self.launcher_keys.model_dump(include=set(defining), exclude_defaults=True)
        del definition[DEFAULT]
        definition["templates"] = {
            name: hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]
            for name, text in self.templates.items()
        }
        used = self.names_used(*defining, "command", "launcher", "environment", "templates")
        derived = {name: "".join(text.split()) for name, text in keys.derived.items() if name in used}
        return definition | {"parameters": sorted(self.space.values), "derived": derived}

    def names_used(self, *keys: str) -> set[str]:
        """The names that placeholders depend on, under these keys or under any."""
        known, used = [*self.space.values, *self.space.derived, *BUILT_IN], set()
        own = self.keys.model_dump(include={"command", "launcher", "timeout"})
        own |= {"environment": list(self.keys.environment.values()), "templates": list(self.templates.values())}
        own["metrics"] = [metric.file for metric in self.keys.metrics.values()]
        for key, given in [*own.items(), *self.launcher_keys.model_dump().items()]:
            for text in given if isinstance(given, list) else [given]:
                if isinstance(text, str) and (key in keys or not keys):
                    with at(key):
                        used |= names_in(text, known)
        return self.space.needed_for(used)


def load_sweep(path: PathLike) -> SweepFile:
    path = Path(expand_home(path))
    with at(path):
        content = _content(path, LARGEST_SWEEP_FILE, "Name a sweep file, such as sweep.toml.")
        try:
            document = tomllib.loads(content.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise PerfcastError(
                f"this is not valid TOML: {error}. Note that a pattern needs 'single quotes'."
            ) from error
        tables: dict[str, Any] = {name: (kind.keys, None) for name, kind in launchers().items() if name != DEFAULT}
        keys = create_model("SweepKeys", __base__=SweepKeys, **tables).model_validate(document)
        launcher, *others = [name for name in tables if name in document] or [DEFAULT]
        if others:
            raise PerfcastError(f"[{launcher}] and [{others[0]}] each say how to run the sweep. Keep one of them.")
        _check_names(keys)
        for name, metric in keys.metrics.items():
            with at(f"metrics.{name}"):
                _check_metric(name, metric)
        templates = {name: _template(name, path.parent, file) for name, file in keys.templates.items()}
        space = ParameterSpace.of(keys)
        sweep = SweepFile(path, keys, launcher, getattr(keys, launcher, LauncherKeys()), space, templates)
        if all(table.empty for table in space.draws("random", 0)) and space.everything().empty:
            raise PerfcastError("the constraints allow no point. Loosen them.")
        used = sweep.names_used()
        for name, values in space.values.items():
            if len(values) > 1 and name not in used:
                raise PerfcastError(f"parameters.{name} never reaches the program. Write {{{name}}} where it belongs.")
    return sweep


def _check_names(keys: SweepKeys) -> None:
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


def _check_metric(name: str, metric: MetricKeys) -> None:
    if metric.reader not in (None, "auto"):
        format_named(str(metric.reader))
    if name == "time" and metric.unit and not seconds_per(metric.unit):
        raise PerfcastError(f"{metric.unit!r} is no unit of time. Write one such as s or ms.")
    if metric.file and (Path(metric.file).is_absolute() or ".." in Path(metric.file).parts):
        raise PerfcastError("the file must lie within the run's folder. Have the program write it there.")
    try:
        if metric.pattern is not None and re.compile(metric.pattern).groups != 1:
            raise PerfcastError(r"put one pair of brackets round the number, as in 'took (\S+)'.")
    except (re.error, RecursionError, OverflowError) as error:
        raise PerfcastError(f"this is not a regular expression: {error}. Correct it.") from error


def _template(name: str, folder: Path, file: str) -> str:
    inside = Path(name).parts
    if not inside or Path(name).is_absolute() or ".." in inside or inside[0] in OWN_FILES or "\0" in name:
        raise PerfcastError(f"templates: {name!r} is taken, or not within a run's folder. Choose another name.")
    path = folder / expand_home(file)
    remedy = "Correct the name, or give an input without placeholders in the command, as {sweep_dir}/FILE."
    with at(f"templates: cannot read {path}"):
        return _content(path, LARGEST_TEMPLATE, remedy).decode(errors="surrogateescape")


def _content(path: Path, limit: int, remedy: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = read_past(limit, file)
    except (OSError, ValueError) as error:
        raise PerfcastError(f"{getattr(error, 'strerror', error)}. {remedy}") from error
    if len(content) > limit:
        raise PerfcastError(f"it is larger than {limit >> 20} MiB. {remedy}")
    return content
