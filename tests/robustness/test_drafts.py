"""A save removes what a killed one left, and nothing that is still being written."""

import os
import signal
import subprocess
import sys

from perfcast.support.files import atomic_write

KILLED = """import os
from perfcast.support.files import atomic_write
with atomic_write("killed"):
    os.kill(os.getpid(), 9)"""


def save(path):
    with atomic_write(path) as file:
        file.write(b"whole")


def names(folder):
    return {file.name for file in folder.iterdir()}


def test_a_killed_saves_draft_goes_and_a_live_one_stays(tmp_path):
    with atomic_write(tmp_path / "slow") as file:
        assert subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path).returncode == -signal.SIGKILL
        assert len(names(tmp_path)) == 2
        save(tmp_path / "quick")
        assert names(tmp_path) == {"quick", os.path.basename(file.name)}  # noqa: PTH119
    assert names(tmp_path) == {"slow", "quick"}


def test_another_machines_draft_stays_until_it_is_old(tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path)
    monkeypatch.setattr("socket.gethostname", lambda: "login2")
    for name in (f".perfcast-{'a' * 32}.tmp", ".perfcast-notes.tmp"):  # the first release's, and a user's own
        (tmp_path / name).touch()
    save(tmp_path / "model")
    assert len(names(tmp_path)) == 4
    for file in tmp_path.iterdir():
        os.utime(file, (0, 0))
    save(tmp_path / "model")
    assert names(tmp_path) == {"model", ".perfcast-notes.tmp"}
