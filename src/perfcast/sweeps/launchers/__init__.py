"""The ways to run a sweep. A sweep file chooses one by holding a table of its name, and by default runs locally."""

from perfcast.sweeps.launchers.base import Launcher
from perfcast.sweeps.launchers.local import LocalLauncher
from perfcast.sweeps.launchers.slurm import SlurmLauncher

DEFAULT = "local"  # has no table
LAUNCHERS: dict[str, type[Launcher]] = {
    DEFAULT: LocalLauncher,
    "slurm": SlurmLauncher,
}
