"""One driver to a folder, whatever the file system's locks can do."""

import errno
import os
import time

import pytest

from perfcast import PerfcastError, Sweep
from perfcast.support import lease
from perfcast.sweeps import folder

SWEEP = "[parameters]\nn = [1, 2]"


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(folder, "SECONDS_FOR_THE_LOCK", 0.1)


@pytest.fixture(params=[None, errno.ENOSYS, errno.ENOLCK, 524])
def weak_locks(request, monkeypatch):
    """A lock that another node does not see, or none at all."""

    def flock(*_):
        if request.param:
            raise OSError(request.param, "no locks")

    monkeypatch.setattr(folder.fcntl, "flock", flock)


def test_a_driver_on_another_node_is_refused_until_its_lease_lapses(project, weak_locks, monkeypatch):
    project.write(SWEEP)
    with folder.locked(project.output) as first:
        monkeypatch.setattr(lease.socket, "gethostname", lambda: "login2")
        assert folder.has_driver(project.output)
        with pytest.raises(PerfcastError, match=f"process {os.getpid()} on .* If it has died"):
            project.run()
        assert not project.starts()
        os.utime(project.output / "lock.lease", (time.time() - lease.SECONDS_TO_LAPSE,) * 2)
        assert not folder.has_driver(project.output)
        assert list(project.run()["status"]) == ["ok", "ok"]
        with pytest.raises(PerfcastError, match="took over"):
            first.check()


def test_a_driver_that_lost_its_lease_records_nothing_more(project):
    with pytest.raises(PerfcastError, match="took over"):
        project.write(SWEEP, "echo login2 1 other >../../lock.lease").run()
    assert len(project.starts()) == 1 and not project.events("finished")
    assert (project.output / "lock.lease").read_text() == "login2 1 other\n"


@pytest.mark.parametrize("weak_locks", [524], indirect=True)
def test_without_locks_a_driver_on_this_node_is_known_by_its_process(project, weak_locks):
    driver = project.write(SWEEP, "[ -e ../../go ] || exec sleep 600").start()
    project.until(project.starts)
    with pytest.raises(PerfcastError, match=f"process {driver.pid} "):
        project.run()
    assert "running" in set(Sweep(folder=project.output).status()["state"])
    driver.kill()
    driver.wait()
    (project.output / "go").touch()
    assert list(project.run()["status"]) == ["ok", "ok"]
    assert not (project.output / "lock.lease").exists()


def test_a_lease_is_renewed(project, monkeypatch):
    monkeypatch.setattr(lease, "SECONDS_BETWEEN_RENEWALS", 0.01)
    with folder.locked(project.output) as lock:
        os.utime(lock.lease.path, (0, 0))
        project.until(lambda: lock.lease.holder().is_alive)
        assert lock.lease.is_held()
