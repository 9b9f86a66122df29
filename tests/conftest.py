import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import stand_in

import perfcast
from perfcast.cli import main

REQUIRE_COMPONENTS = "PERFCAST_REQUIRE_COMPONENTS"
REQUIRE_SHARED = "PERFCAST_REQUIRE_SHARED"


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's measurements, which is not part of the project."""
    folder = Path(os.environ.get("PERFCAST_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        (pytest.fail if os.environ.get(REQUIRE_SHARED) else pytest.skip)(
            "needs the public measurements; set PERFCAST_SHARED to their folder"
        )
    return folder


@pytest.fixture(scope="session")
def scaling_runs():
    """Synthetic strong scaling with two solvers, two repeats and 2% noise."""
    runs = pd.MultiIndex.from_product(
        [[1, 2, 4, 8, 16, 32], [1000, 2000, 4000], ["cg", "gmres"], [0, 1]], names=["ranks", "size", "solver", "repeat"]
    ).to_frame(index=False)
    law = (0.5 + 0.1 * runs["size"] / runs["ranks"]) * np.where(runs["solver"] == "cg", 1, 1.5)
    return runs.drop(columns="repeat").assign(time=law * np.random.default_rng(0).lognormal(0, 0.02, len(runs)))


@pytest.fixture(scope="session")
def scaling_model(scaling_runs):
    return perfcast.fit(scaling_runs)


@pytest.fixture
def cli(capsys):
    """Run the command line in this process, and return its exit status and output."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def missing():
    """Skip for want of a component. CI installs them all, so there it fails."""
    return pytest.fail if os.environ.get(REQUIRE_COMPONENTS) else pytest.skip


@pytest.fixture(scope="session")
def slurm(missing):
    """Only the throw-away Slurm: on a login node, the tests must not spend anyone's allocation."""
    if not os.environ.get("PERFCAST_TEST_SLURM"):
        missing("needs the Slurm that .ci/slurm starts")


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr("perfcast.sweeps.launchers.jobs.SHORTEST_PAUSE", 0.2)
    monkeypatch.setattr("perfcast.sweeps.launchers.jobs.LONGEST_PAUSE", 0.6)


@pytest.fixture
def fast_slurm(slurm, short_pauses):
    pass


@pytest.fixture
def queue(tmp_path, monkeypatch, short_pauses):
    """The folder of the stand-ins, which come before any real PBS, LSF or Flux on the PATH."""
    (folder := tmp_path / "queue").mkdir()
    stand_in.install(folder)
    monkeypatch.setenv("STAND_IN", str(folder))
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    yield folder
    for job in folder.glob("*.json"):
        job.with_suffix(".cancel").touch()


@pytest.fixture
def lammps(missing, monkeypatch):
    if not (shutil.which("lmp") and shutil.which("mpirun")):
        missing("needs LAMMPS and Open MPI")
    variables = {"ALLOW_RUN_AS_ROOT": "1", "ALLOW_RUN_AS_ROOT_CONFIRM": "1", "MCA_mpi_yield_when_idle": "1"}
    for name, value in (variables | {"MCA_oob_tcp_if_include": "lo", "MCA_btl": "self,vader"}).items():
        monkeypatch.setitem(os.environ, f"OMPI_{name}", value)


@pytest.fixture
def wrap(tmp_path, monkeypatch):
    """Put lines of bash before one of Slurm's commands, to stand in for a site that is configured otherwise."""
    path, folder = os.environ["PATH"], tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{path}")

    def wrap_it(command, lines):
        draft = folder / "draft"  # a job may be running the earlier one
        draft.write_text(f'#!/bin/bash\nREAL={shutil.which(command, path=path)}\n{lines}\nexec $REAL "$@"\n')
        draft.chmod(0o755)
        draft.replace(folder / command)

    return wrap_it


@pytest.fixture
def other_cluster(wrap):
    """The test's Slurm as the cluster `far`, with a hidden partition, beside a local cluster that has no jobs."""
    wrap("sbatch", 'unset SBATCH_CLUSTERS; $REAL -M local "${@/%far/local}" | sed s/local/far/; exit ${PIPESTATUS[0]}')
    for command, needed in {"squeue": "--all", "sacct": "", "scancel": ""}.items():
        wrap(command, f'[[ $* = *--clusters=far*{needed}* ]] || exit 0; set -- "${{@/%=far/=local}}"')


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    """A library that `importorskip` misses is a missing component too."""
    report = yield
    if report.skipped and os.environ.get(REQUIRE_COMPONENTS) and "could not import" in str(call.excinfo.value):
        report.outcome, report.longrepr = "failed", str(call.excinfo.value)
    return report
