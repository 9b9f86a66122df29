import os
import sys

import pytest

import perfcast
from perfcast.pilots.job import PilotJob

# Synthetic: steps of 20 ms on one rank, of which a fifth is not shared out.
APP = f"""#!{sys.executable} -S
import sys, time
ranks, steps = int(sys.argv[1]), int(sys.argv[2])
ballast = b"x" * (40 << 20)
open("result.txt", "w").write("of a trial")
start = time.monotonic()
for step in range(1, steps + 1):
    due = step * 0.02 * (0.2 + 0.8 / ranks)
    time.sleep(max(start + due - time.monotonic(), 0))
    print(f"step {{step}} of {{steps}} at {{due:.4f}}")
"""
LAUNCHER = '#!/bin/sh\nranks=$2 program=$3\nshift 3\nexec "$program" "$ranks" "$@"\n'  # for mpirun -np N ./app STEPS
REGEX = r"step (?P<step>\d+) of (?P<steps>\d+)"


class Production:
    """A folder with ./app and an earlier result, and the pilot's folder beside it."""

    def __init__(self, home):
        self.home, self.folder, self.output = home, home / "runs/md", home / "pilot"
        self.script = self.folder / "job.sh"
        self.write("app", APP).chmod(0o755)
        self.write("result.txt", "of production")

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(text.encode())
        return self.folder / name

    def pilot(self, text=None, values=None, **options):
        if text is not None:
            self.write("job.sh", text)
        return perfcast.pilot(self.script, values, **{"folder": self.output, "seconds": 0.8, "regex": REGEX} | options)

    def refusal(self, text, values=None, **options):
        with pytest.raises(perfcast.PerfcastError) as refused:
            self.pilot(text, values, confirm=lambda cost: False, **options)
        assert not self.output.exists()
        return str(refused.value)

    def job(self, text, **machine):
        return PilotJob.of(self.write("job.sh", text), os.environ, perfcast.Machine(**machine))

    def contents(self):
        """Of everything but the pilot's folder."""
        paths = [path for path in self.home.rglob("*") if not path.is_relative_to(self.output)]
        return {path: path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes() for path in paths}


@pytest.fixture
def production(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return Production(tmp_path / "home")


@pytest.fixture
def fake_mpirun(tmp_path, monkeypatch):
    (tmp_path / "mpi").mkdir()
    (tmp_path / "mpi/mpirun").write_text(LAUNCHER)
    (tmp_path / "mpi/mpirun").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'mpi'}:{os.environ['PATH']}")
