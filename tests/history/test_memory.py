"""`walltime --memory` from past jobs and from a model. The inputs are synthetic, but for the one of a real Slurm."""

import os
import subprocess
import sys
import time
import uuid

import pandas as pd
import pytest

import perfcast
from perfcast.support import slurm as commands
from perfcast.support.schedulers import Scheduler

GIB = 2**30


def used(peak, allowed=64, **more):
    """Eight tasks on two nodes."""
    return {"MaxRSS": f"{peak}G", "NTasks": 8, "AllocTRES": f"cpu=8,mem={2 * allowed}G,node=2"} | more


def ran_out(allowed):
    return used(0.1, allowed, State="OUT_OF_MEMORY")


@pytest.fixture
def ask(cli, script, listing, stand_in):
    def run(flags, *groups, more=()):
        return cli("walltime", script(f"-J md -N 2 -t 600 {flags}"), "--memory", *more, "--history", listing(*groups))

    return run


@pytest.mark.parametrize(
    ("flags", "groups", "gibibytes", "said"),
    [
        ("--mem=64G", [(5, 60, used(2))], 10, "used 8 GiB"),
        ("", [(5, 60, used(2))], 10, "margin of 1.9 GiB"),
        ("-N 1 --mem=64G", [(5, 60, used(2))], 20, "up to 2 times"),
        ("--mem=4G", [(5, 60, used(2))], 10, "asks for 4 GiB"),
        ("--mem=64G", [(2, 60, used(2))], 64, "Kept the request of 64G"),
        ("--mem=64G", [(5, 60, used(0.5, allowed=4))], 64, "another job"),
        ("--mem=64G", [(5, 5, used(0.5, Timelimit="00:30:00"))], 64, "another job"),
        ("-n 8 --mem-per-cpu=4G -J md_2", [(5, 60, used(2))], 16, "other numbers"),
        ("--mem=16G", [(1, 5, ran_out(16))], 40, "ran out of memory at 16 GiB"),
        ("--mem=64G", [(1, 5, ran_out(16))], 64, "Kept the request"),
        ("--mem=16G", [(5, 60, used(2, allowed=16)), (1, 5, ran_out(16))], 40, "ran out of memory"),
        ("--mem=16G", [(1, 5, ran_out(16)), (5, 60, used(5))], 25, "used 20 GiB"),
        ("--mem=64G", [(5, 60, used(2)), (1, 5, ran_out(10))], 25, "ran out of memory at 10 GiB"),
        ("--mem=64G", [(5, 60, used(2)), (1, 1440, used(5, State="TIMEOUT"))], 25, "used 8 GiB"),
        ("--mem=64G", [(5, 0.2, used(2))], 10, "may have missed their peak"),
    ],
)
def test_the_memory_of_a_node_from_that_of_its_tasks(ask, flags, groups, gibibytes, said):
    done = ask(flags, *groups)
    assert done.out == f"{gibibytes}G\n" and said in done.err


def test_peaks_that_scatter_get_more_room(ask):
    peaks = used(0) | {"MaxRSS": ["1G", "2G", "1500M"]}
    assert Scheduler.SLURM.read_memory(ask("", (3, 60, peaks), more=["--margin", "0"]).out) > 12 * GIB


@pytest.mark.parametrize(
    ("groups", "more", "message"),
    [
        ([(5, 60, {})], [], "without -X"),
        ([(5, 60, used(2, NTasks=""))], [], "NTasks and MaxRSS"),
        ([(2, 60, used(2))], [], "no request to keep"),
        ([(5, 60, used(2))], ["--margin", "5min"], "a share or a size"),
        ([(5, 60, used(2))], ["--at-most", "2h"], "is a time"),
        ([(5, 60, used(2))], ["--probability", "95"], "probability"),
    ],
)
def test_refusals(ask, groups, more, message):
    done = ask("", *groups, more=more)
    assert done.code == 2 and message in done.err


def test_each_scheduler_gets_its_format_from_a_saved_history(script, listing, stand_in, tmp_path):
    perfcast.fit_history(listing((5, 60, used(2)))).save(saved := tmp_path / "site.perfcast")

    def ask(flags, mark):
        return str(perfcast.walltime(script(flags, mark), history=saved, memory=True))

    assert ask("-N md -l select=2:mem=64gb", "#PBS") == "10gb"
    assert ask("-N md -l nodes=2,mem=128gb", "#PBS") == "20gb"
    assert ask("-J md -nnodes 2", "#BSUB") == "10GB"
    with pytest.raises(perfcast.PerfcastError, match="Flux takes no request for memory"):
        ask("--job-name=md -N2", "#flux:")


@pytest.fixture(scope="module")
def ranks_model():
    """A rank holds its share of 64 GiB, and 0.25 GiB of its own. The runs do not count their nodes."""
    ranks = pd.Series([8, 16, 32, 64, 128, 256])
    return perfcast.fit(
        pd.DataFrame({"ranks": ranks, "time [s]": 9e4 / ranks, "memory_per_rank [GiB]": 64 / ranks + 0.25})
    )


@pytest.mark.parametrize(
    ("flags", "need"), [("-N 4 -n 128", 24), ("-N 1 -n 128", 96), ("-N 8 --ntasks-per-node=2 -c 4", 8.5)]
)
def test_a_model_gives_the_memory_of_the_ranks_that_the_script_puts_on_a_node(
    ranks_model, script, stand_in, flags, need
):
    limit = perfcast.walltime(ranks_model, script=script(flags), memory=True)
    assert limit.predicted == pytest.approx(need * GIB, rel=0.03) and 1.2 * need < limit.bytes / GIB < 1.7 * need


def test_a_model_refuses_what_it_cannot_place_or_what_does_not_fit(ranks_model, scaling_model):
    with pytest.raises(perfcast.PerfcastError, match="Add a column of nodes"):
        perfcast.walltime(ranks_model, {"ranks": 128}, memory=True)
    with pytest.raises(perfcast.PerfcastError, match="do not give the memory"):
        perfcast.walltime(scaling_model, {"ranks": 4, "size": 1000, "solver": "cg"}, memory=True)
    nodes = pd.Series([2, 4, 8, 16])
    runs = pd.DataFrame({"nodes": nodes, "time [s]": 9e4 / nodes, "memory_per_node [GiB]": 200 / nodes})
    model = perfcast.fit(runs, machines=perfcast.Machine(memory_per_node="110GiB", scheduler="pbs"))
    assert str(perfcast.walltime(model, {"nodes": 2}, memory=True)) == "110gb"
    with pytest.raises(perfcast.PerfcastError, match="The fewest nodes that fit are"):
        perfcast.walltime(model, {"nodes": 1}, memory=True)


def test_a_model_whose_target_is_the_memory():
    nodes = pd.Series([2, 4, 8, 16])
    model = perfcast.fit(pd.DataFrame({"nodes": nodes, "memory_per_node [GiB]": 200 / nodes}))
    assert perfcast.walltime(model, {"nodes": 4}, memory=True).predicted == pytest.approx(50 * GIB, rel=0.02)


def test_real_slurm_accepts_the_memory(cli, slurm, tmp_path):
    name = "memory" + "".join(filter(str.isalpha, uuid.uuid4().hex))
    program = "import time; held = b'x' * (200 << 20); time.sleep(3)"
    (job := tmp_path / "job.sh").write_text(
        f'#!/bin/sh\n#SBATCH -J {name} -n 2 -t 9 --mem=2G -o {tmp_path}/%j\nsrun {sys.executable} -c "{program}"\n'
    )
    submissions = [subprocess.Popen(["sbatch", "--wait", job], stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [submission.wait(timeout=300) for submission in submissions] == [0] * 3
    while commands.ask("sacct", f"--name={name}", "--starttime=now-1hour", "-X").count("COMPLETED") < 3:
        time.sleep(0.2)
    limit = cli("walltime", job, "--memory").out.strip()
    assert 400 << 20 < Scheduler.SLURM.read_memory(limit) < 1.5 * GIB
    assert commands.refusal([f"--mem={limit}"], os.environ, job.read_text()) is None
