"""The ways to run a sweep. A sweep file chooses one by holding a table of its name, and by default runs locally."""

import re

from perfcast.support.errors import PerfcastError
from perfcast.sweeps.keys import SweepKeys
from perfcast.sweeps.launchers.base import Launcher
from perfcast.sweeps.launchers.batch import launcher_for
from perfcast.sweeps.launchers.description import description_files, load_description
from perfcast.sweeps.launchers.local import LocalLauncher
from perfcast.sweeps.launchers.slurm import SlurmLauncher

DEFAULT = "local"  # has no table
LAUNCHERS: dict[str, type[Launcher]] = {
    DEFAULT: LocalLauncher,
    "slurm": SlurmLauncher,
}


def launchers() -> dict[str, type[Launcher]]:
    """`LAUNCHERS`, and one for each scheduler that is described."""
    found = dict(LAUNCHERS)
    for name, path in description_files().items():
        if name in {*found, *SweepKeys.model_fields, *dir(SweepKeys)} or not re.fullmatch("[a-z][a-z0-9_]*", name):
            raise PerfcastError(f"{path}: the name is taken, or not letters, digits and _. Rename the file.")
        found[name] = launcher_for(name, load_description(path))
    return found
