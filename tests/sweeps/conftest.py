import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from perfcast import run

PATIENCE = 120  # seconds; only a failing test waits so long


class Project:
    """A sweep file beside ./app, a shell script that logs its folder and its arguments when it starts."""

    def __init__(self, folder):
        self.folder, self.file, self.output, self.log = folder, folder / "sweep.toml", folder / "out", folder / "log"
        self.drivers = []

    def write(self, text, app='echo "took $1"', command='["./app", "{n}"]'):
        self.file.write_text(f"command = {command}\n{text}")
        (self.folder / "app").write_text(f'#!/bin/sh\necho "${{PWD##*/}} $*" >>"$(dirname "$0")/log"\n{app}\n')
        (self.folder / "app").chmod(0o755)
        return self

    def run(self, **options):
        return run(self.file, self.output, **options)

    def start(self, *flags, **options):
        """A driver in a process of its own."""
        command = [sys.executable, "-m", "perfcast", "run", self.file, "-o", self.output, *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.drivers.append(subprocess.Popen(command, start_new_session=True, **pipes, **options))
        return self.drivers[-1]

    def starts(self):
        return [line.split()[1:] for line in self.log.read_text().splitlines()] if self.log.exists() else []

    def events(self, kind):
        lines = (self.output / "journal.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines if line.startswith(f'{{"event": "{kind}"')]

    def journal_size(self):
        return (self.output / "journal.jsonl").stat().st_size if (self.output / "journal.jsonl").exists() else 0

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.005)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "a b'c").mkdir()
    project = Project(tmp_path / "a b'c")
    yield project
    for driver in project.drivers:
        driver.kill()
        driver.communicate()


@pytest.fixture(params=["local", "slurm", "plain_slurm"])
def place(request, monkeypatch):
    """The end of a sweep file, for each launcher. `plain_slurm` is the batch launcher on the real Slurm."""
    if request.param == "local":
        return ""
    request.getfixturevalue("fast_slurm" if "slurm" in request.param else "queue")
    monkeypatch.setenv("PERFCAST_SCHEDULERS", str(Path(__file__).with_name("schedulers")))
    return f"\n[{request.param}]\n" + "nodes = 1\n" * (request.param == "flux")
