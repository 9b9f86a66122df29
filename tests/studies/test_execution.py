import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from perfcast import PerfcastError, PerfcastWarning, compare
from perfcast.studies.execution import as_they_finish
from perfcast.studies.slurm import Slurm, worker_jobs

STUDY = {"methods": "lm,knn,dt", "splits": 8}
SCORES = ["method", "features", "split", "medape", "r2", "status"]


@pytest.fixture(scope="module")
def expected(scaling_runs):
    return compare(scaling_runs, jobs=1, **STUDY).fits[SCORES]


def test_two_cores_give_the_same_scores(scaling_runs, expected):
    pd.testing.assert_frame_equal(compare(scaling_runs, jobs=2, **STUDY).fits[SCORES], expected)


def test_replacing_a_worker_that_grew_is_silent(recwarn):
    pytest.importorskip("psutil")  # without it joblib does not watch memory

    def grow(place):
        from joblib.externals.loky import process_executor

        process_executor._MAX_MEMORY_LEAK_SIZE = -float("inf")  # stands in for importing 300 MB of PyTorch
        process_executor._MEMORY_LEAK_CHECK_DELAY = 0
        return os.getpid()

    workers = {worker for _, worker in as_they_finish(grow, range(8), print, jobs=2)}
    assert len(workers) > 2
    assert not [warning for warning in recwarn if warning.category is UserWarning]


def test_stopping_early_is_silent(recwarn):
    results = as_they_finish(time.sleep, [0, 5, 5, 5], print, jobs=2)
    next(results)
    results.close()
    assert not [warning for warning in recwarn if warning.category is UserWarning]


def test_a_dead_process_is_explained():
    with pytest.raises(PerfcastError, match="fewer jobs"):
        list(as_they_finish(os._exit, [1, 1], print, jobs=2))


def test_dask_gives_the_same_scores_with_a_worker_killed(scaling_runs, expected):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        unfinished = []

        def kill_a_worker(done, total):
            if done == 1:
                busiest = max(cluster.scheduler.workers.values(), key=lambda worker: len(worker.processing))
                unfinished.append(len(busiest.processing))
                os.kill(cluster.workers[busiest.name].pid, signal.SIGKILL)

        result = compare(scaling_runs, dask=cluster.scheduler_address, progress=kill_a_worker, **STUDY)
    assert unfinished[0] > 0
    pd.testing.assert_frame_equal(result.fits[SCORES], expected)


def test_a_journal_of_format_1_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr("perfcast.studies.compare.trials.__version__", "0.1.0")  # a part of each key
    journal, done = shutil.copy(Path(__file__).with_name("journal_1.jsonl"), tmp_path), []
    runs = pd.DataFrame({"n": range(1, 41), "time": range(3, 83, 2)})
    study = {"methods": "lm,dt", "features": "off", "splits": 2, "hardware": "test", "jobs": 1}
    fits = compare(runs, journal=journal, progress=lambda *counts: done.append(counts), **study).fits
    assert done == [(4, 4)]
    pd.testing.assert_frame_equal(fits[SCORES], compare(runs, **study).fits[SCORES])


def test_the_number_of_jobs_has_a_limit():
    with pytest.raises(PerfcastError, match="the limit is 10,000"):
        worker_jobs(Slurm(10**9), print).__enter__()


def test_no_shell_text_reaches_a_job_script():
    with pytest.raises(PerfcastError, match=r"Slurm\.partition may hold only"):
        worker_jobs(Slurm(1, partition="debug\necho hello"), print).__enter__()


@pytest.fixture
def on_slurm(slurm, tmp_path, monkeypatch):
    """Gives the fields of this test's jobs that are in the queue."""
    pytest.importorskip("dask_jobqueue")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("perfcast.studies.execution.SECONDS_BETWEEN_CHECKS", 0.3)
    squeue = shutil.which("squeue")

    def queued(fields):
        listed = subprocess.check_output([squeue, "-h", "--states=PD,R", f"--format=%Z|{fields}"], text=True)
        return [line.partition("|")[2] for line in listed.splitlines() if line.startswith(f"{tmp_path}|")]

    return queued


def test_workers_on_a_troubled_far_cluster_give_the_same_scores(
    on_slurm, other_cluster, wrap, scaling_runs, expected, tmp_path, monkeypatch
):
    """sbatch meets a limit, then loses a job, then times out on one that Slurm takes."""
    monkeypatch.setattr("perfcast.support.submission.SECONDS_FOR_A_LATE_JOB", 1)
    monkeypatch.setenv("SBATCH_CLUSTERS", "far")
    wrap(
        "sbatch",
        f"""unset SBATCH_CLUSTERS; echo >>{tmp_path}/calls; calls=$(wc -l <{tmp_path}/calls)
        [ $calls != 1 ] || {{ echo AssocMaxSubmitJobLimit >&2; exit 1; }}
        [ $calls = 2 ] || $REAL "$@" >/dev/null
        echo Socket timed out >&2; exit 1""",
    )
    with pytest.warns(PerfcastWarning) as warned:
        result = compare(scaling_runs, dask=Slurm(1, host="127.0.0.1"), **STUDY)
    pd.testing.assert_frame_equal(result.fits[SCORES], expected)
    assert all(cause in str([str(one.message) for one in warned]) for cause in ("SubmitJobLimit", "timed out"))
    assert (tmp_path / "calls").read_text() == "\n" * 3 and len(list(tmp_path.glob("slurm-*.out"))) == 1
    assert on_slurm("%i") == []


@pytest.mark.parametrize(("memory", "asked"), [("4000", "4000M"), ("12G", "12G"), ("1.5GB", "1.50G"), (None, "2G")])
def test_memory_is_read_as_slurm_reads_it(on_slurm, wrap, monkeypatch, memory, asked):
    wrap("sbatch", 'set -- --hold "$@"')
    monkeypatch.setenv("SBATCH_MEM_PER_NODE", "1")
    with worker_jobs(Slurm(1, memory=memory, host="127.0.0.1"), print) as jobs:
        jobs.tend()
        assert on_slurm("%m") == [asked]


@pytest.mark.parametrize(
    ("number", "handler", "raised"),
    [
        (signal.SIGINT, signal.default_int_handler, KeyboardInterrupt),
        (signal.SIGTERM, signal.SIG_DFL, SystemExit),
        (signal.SIGHUP, signal.SIG_DFL, SystemExit),
    ],
    ids=["Ctrl-C", "kill", "hang-up"],
)
def test_a_signal_after_a_jobs_reason_for_waiting_cancels_it(on_slurm, monkeypatch, number, handler, raised):
    def interrupt(notes):
        if "PartitionTimeLimit" in notes[0]:
            assert signal.getsignal(number) != signal.SIG_DFL  # which would end pytest
            signal.raise_signal(number)

    before = signal.signal(number, handler)
    monkeypatch.delitem(sys.modules, "dask_jobqueue")
    monkeypatch.delitem(sys.modules, "dask_jobqueue.runner", raising=False)  # which sets a handler of its own
    monkeypatch.delitem(sys.modules, "dask_jobqueue.slurm")
    try:
        with pytest.raises(raised):
            list(as_they_finish(abs, [-1], interrupt, dask=Slurm(2, partition="short", host="127.0.0.1")))
        assert signal.getsignal(number) == handler
    finally:
        signal.signal(number, before)
    assert on_slurm("%i") == []


def test_refused_and_vanished_workers_are_explained(on_slurm, wrap):
    for settings, message in [({"partition": "absent"}, "Slurm refuses"), ({"memory": "4X"}, "such as 4000M")]:
        with pytest.raises(PerfcastError, match=message):
            list(as_they_finish(abs, [-1], print, dask=Slurm(1, host="127.0.0.1", **settings)))
    wrap("sbatch", 'printf "#!/bin/sh\\n" >"${@: -1}"')
    with pytest.raises(PerfcastError, match="Every Slurm job ended"):
        list(as_they_finish(abs, [-1], print, dask=Slurm(1, host="127.0.0.1")))
