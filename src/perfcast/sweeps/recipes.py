"""From a point to the command, the files and the resources of its run."""

import math
import os
import shlex
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from perfcast.runs.quantities import parse_duration, parse_number
from perfcast.support.errors import PerfcastError, warn
from perfcast.sweeps.designs import shuffled
from perfcast.sweeps.file import Sweep
from perfcast.sweeps.keys import Slurm
from perfcast.sweeps.launcher import WARMUP, Recipe
from perfcast.sweeps.placeholders import fill, spelt
from perfcast.sweeps.space import Point, at

SECONDS_AROUND_A_RUN = 60  # what a job may need for its set-up, where the time-out sets its limit


def recipes_for(sweep: Sweep, points: list[Point]) -> list[Recipe]:
    """With their repeats, in the order in which they run."""
    return [recipe_for(sweep, *run) for run in shuffled(sweep.space, points, sweep.keys.repeats, sweep.keys.seed)]


def recipe_for(sweep: Sweep, point: Point, repeat: int) -> Recipe:
    keys, values = sweep.keys, values_at(sweep, point, repeat)
    launcher, command = ([fill(text, values) for text in texts] for texts in (keys.launcher, keys.command))
    for arguments in filter(None, (launcher, command)):
        if os.sep in arguments[0]:
            arguments[0] = str(sweep.folder / Path(arguments[0]).expanduser())
    timeout = None if keys.timeout is None else _seconds("timeout", fill(keys.timeout, values))
    slurm = keys.slurm or Slurm()
    resources = _resources(slurm, values)
    if keys.slurm and timeout:
        resources.setdefault("time", _minutes((1 + keys.warmups) * timeout + SECONDS_AROUND_A_RUN))
    return Recipe(
        parameters=sweep.space.free(point),
        derived={name: point[name] for name in keys.derived},
        repeat=repeat,
        launcher=launcher,
        command=command,
        environment={name: fill(text, values) for name, text in keys.environment.items()},
        timeout=timeout,
        warmups=keys.warmups,
        resources=resources,
        options=[fill(text, values) for text in slurm.options],
        setup=_setup(slurm.setup, values),
    )


def values_at(sweep: Sweep, point: Point, repeat: int) -> Point:
    return point | {"repeat": repeat, "sweep_dir": sweep.folder}


def prepare_folder(sweep: Sweep, recipe: Recipe, folder: Path) -> None:
    """Warm-ups get a folder of their own, so that their files are not taken for the run's."""
    values = values_at(sweep, recipe.parameters | recipe.derived, recipe.repeat)
    for place in [folder, folder / WARMUP] if recipe.warmups else [folder]:
        place.mkdir(parents=True)
        for name, text in sweep.templates.items():
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            (place / name).write_bytes(fill(text, values).encode(errors="surrogateescape"))


def check_programs(sweep: Sweep, recipes: Iterable[Recipe], environment: Mapping[str, str]) -> list[str]:
    """The programs' paths. Also warns of an argument that will not find its file from a run's folder."""
    wanted: dict[tuple[str, str | None], bool] = {}
    arguments: dict[str, None] = {}
    for recipe in recipes:
        path = recipe.environment.get("PATH", environment.get("PATH"))
        wanted |= {(given[0], path): bool(recipe.setup) for given in (recipe.launcher, recipe.command) if given}
        arguments |= dict.fromkeys(recipe.launcher[1:] + recipe.command[1:])
    programs = []
    for (program, path), has_setup in wanted.items():
        if found := shutil.which(program, path=path):
            programs.append(found)
        elif has_setup and os.sep not in program:
            warn(f"{program} is not on the PATH here, so slurm.setup must provide it.")
        else:
            beside = os.sep not in program and _is_beside(sweep, program)
            remedy = f"Write ./{program}" if beside else "Build it, load its module, or correct its name"
            raise PerfcastError(f"{program!r} is missing, or not executable. {remedy}.")
    for name in arguments:
        if name not in sweep.templates and not Path(name).is_absolute() and _is_beside(sweep, name):
            warn(
                f"Each run has its own folder, and will not find {name}. If it is an input, write {{sweep_dir}}/{name}."
            )
    return programs


def _is_beside(sweep: Sweep, name: str) -> bool:
    return os.path.isfile(sweep.folder / name)  # noqa: PTH113 (Path raises on a name that is too long)


def _resources(slurm: Slurm, values: Point) -> dict[str, str]:
    counts = {"nodes": slurm.nodes, "ntasks": slurm.tasks, "cpus-per-task": slurm.cpus_per_task}
    given = counts | {"time": slurm.time, "account": slurm.account, "partition": slurm.partition}
    resources = {name: fill(text, values) for name, text in given.items() if text is not None}
    with at("slurm"):
        for name, text in resources.items():
            if name in counts and not (text.isdecimal() and int(text) > 0):
                raise PerfcastError(f"--{name} must be a whole number, not {text!r}. Calculate it under [derived].")
        if "time" in resources:
            if parse_number(resources["time"]) is not None:
                raise PerfcastError(f'time needs a unit, as in "{resources["time"]}m" for minutes.')
            resources["time"] = _minutes(_seconds("time", resources["time"]))
    return resources


def _setup(lines: list[str], values: Point) -> list[str]:
    """Values go through variables, which the shell never reads as code."""
    filled = [fill(line, {name: f'"${{perfcast_{name}}}"' for name in values}) for line in lines]
    used = [name for name in values if any(f"${{perfcast_{name}}}" in line for line in filled)]
    return [f"perfcast_{name}={shlex.quote(spelt(values[name]))}" for name in used] + filled


def _seconds(key: str, text: str) -> float:
    seconds = parse_duration(text) or parse_number(text)
    if seconds is None or not 0 < seconds < math.inf:
        raise PerfcastError(f'{key} must be a duration such as "90s", "10m" or "1:30:00", not {text!r}.')
    return seconds


def _minutes(seconds: float) -> str:
    """Slurm rounds a limit up to minutes. Doing so first lets more runs share an array."""
    return str(math.ceil(seconds / 60))
