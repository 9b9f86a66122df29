import os
import shutil

import pytest

from perfcast import PerfcastError, PerfcastWarning, Sweep
from perfcast.sweeps.launchers import slurm
from perfcast.sweeps.launchers.base import Interrupted, RunOutcome
from perfcast.sweeps.launchers.slurm import ending

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")


@pytest.fixture
def wrap(tmp_path, monkeypatch):
    """Put a line of shell before one of Slurm's commands."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")

    def wrap_it(command, line):
        (tmp_path / "bin" / command).unlink(missing_ok=True)
        (tmp_path / "bin" / command).write_text(f'#!/bin/sh\n{line}\nexec {shutil.which(command)} "$@"\n')
        (tmp_path / "bin" / command).chmod(0o755)

    return wrap_it


def states(project):
    return Sweep(folder=project.output).status().set_index("state")["runs"].to_dict()


def test_arrays_a_cap_and_detaching_without_accounting(project, fast_slurm, wrap, tmp_path):
    wrap("sacct", "exit 1")
    wrap("squeue", f"echo >>{tmp_path}/polls")
    text = """repeats = 3\n[parameters]\nn = [1, 2]\n[metrics]\ntime = 'took (.*)'\n[slurm]
    nodes = 1\ntasks = "{n}"\ntime = "{n}01s"\naccount = "root"\npartition = "debug"\nmax_queued = 4
    setup = ["export FROM=setup"]"""
    job = 'echo "took $SLURM_NTASKS"; echo $FROM $SLURM_JOB_ACCOUNT $(scontrol show job $SLURM_JOB_ID) >job'
    assert project.write(text, job).run(detach=True).empty
    assert len(list(project.output.glob("jobs/*.id"))) == 2
    assert states(project)["not started"] == 2
    assert (tmp_path / "polls").read_text() == "\n"
    runs = project.run()
    assert sorted(runs["time"]) == [1, 1, 1, 2, 2, 2] and len(project.starts()) == 6
    for n, folder in zip(runs["n"], runs["folder"], strict=True):
        job = (project.output / folder / "job").read_text()
        assert job.startswith("setup root") and f"TimeLimit=00:0{2 * n}:00" in job


def test_silence_and_forgotten_jobs_cause_no_second_submission(project, fast_slurm, wrap):
    project.write("[parameters]\nn = [0, 3]\n[slurm]", "exit $1").run(detach=True)
    project.until(lambda: states(project) == {"ended, not yet recorded": 2})
    wrap("squeue", "echo 'Socket timed out' >&2; exit 1")
    with pytest.warns(PerfcastWarning, match="Socket timed out"):
        assert project.run(detach=True).empty
    wrap("squeue", "exit")
    wrap("sacct", "exit 1")
    assert sorted(project.run()["status"]) == ["failed: exit code 3", "ok"]
    assert len(project.events("started")) == 2


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_driver_that_dies_within_sbatch(project, fast_slurm, wrap, moment):
    then = "exit" if moment == "before" else "sleep 0.5"
    wrap("sbatch", f'case "$*" in *--parsable*) mkdir once && kill -9 $PPID && {then};; esac')
    assert project.write("[parameters]\nn = [1, 2]\n[slurm]").start().wait() == -9
    assert len(project.run()) == len(project.starts()) == 2
    assert len(project.events("interrupted")) == (2 if moment == "before" else 0)


def test_an_impossible_job_shows_its_reason_and_can_be_corrected(project, fast_slurm):
    text = "[parameters]\nn = [1, 2]\n[slurm]\npartition = 'short'\ntime = '{}'"
    project.write(text.format("2h")).run(detach=True)
    project.until(lambda: states(project) == {"pending (PartitionTimeLimit)": 2})
    with pytest.warns(PerfcastWarning, match=r"A job is pending \(PartitionTimeLimit\)"):
        project.run(detach=True)
    Sweep(folder=project.output).cancel()
    assert list(project.write(text.format("1m") + "\nsetup = 'true'").run()["status"]) == ["ok", "ok"]


def test_a_failed_set_up_line_is_the_cause(project, fast_slurm):
    runs = project.write("[parameters]\nn = 1\n[slurm]\nsetup = ['no-such-command', 'true']").run()
    assert "set-up line" in runs["status"][0] and not project.starts()
    assert "no-such-command" in (project.output / runs["folder"][0] / "job.txt").read_text()


def test_an_unknown_partition_is_reported_first(project, slurm):
    with pytest.raises(PerfcastError, match="invalid partition"):
        project.write("[parameters]\nn = ['debug', 'absent']\n[slurm]\npartition = '{n}'").run()
    assert not project.output.exists()


def test_polling_backs_off(tmp_path, monkeypatch):
    naps = []
    monkeypatch.setattr(slurm.time, "sleep", naps.append)
    launcher, pauses = slurm.SlurmLauncher(tmp_path, {}, print), []
    for changed in [True, *[False] * 20, True]:
        launcher.wait(changed)
        pauses.append(sum(naps) - sum(pauses))
    assert pauses[:-1] == sorted(pauses[:-1]) and pauses[-2:] == [60, 1]


@pytest.mark.parametrize(
    ("state", "end", "code", "job_seconds", "expected"),
    [
        ("TIMEOUT", "terminated", 143, 70, RunOutcome(seconds=50, timed_out=True)),
        ("TIMEOUT", "exited", 0, 70, RunOutcome(seconds=50, timed_out=True)),  # the program caught SIGTERM
        (None, "terminated", 143, 70, RunOutcome(seconds=50, timed_out=True)),
        (None, "terminated", 143, 20, Interrupted("its job is gone")),
        ("CANCELLED", "terminated", 143, 70, Interrupted("Slurm says CANCELLED")),
        ("CANCELLED", "exited", 0, 20, Interrupted("Slurm says CANCELLED")),
        ("OUT_OF_MEMORY", "exited", 137, 20, RunOutcome(137, 50, problem="out of memory")),
    ],
)
def test_how_a_job_ended(state, end, code, job_seconds, expected):
    written = {"end": end, "exit_code": code, "microseconds": 50e6, "job_seconds": job_seconds, "kibibytes": 0}
    assert ending(state, written | {"timeout": 0, "limit": 60}) == expected
