"""Synthetic scripts and listings that once got a limit that kills, or none."""

from pathlib import Path

import pytest

CASES = Path(__file__).parent / "cases"
HISTORY = "job.sh --history jobs.sacct"


@pytest.fixture
def walltime(cli, stand_in, monkeypatch):
    stand_in("sacctmgr", "echo '00:30:00|DenyOnLimit'; echo '1-00:00:00|DenyOnLimit'")

    def run(case, arguments):
        monkeypatch.chdir(CASES / case)
        partitions = "cpu*|2-00:00:00\ngpu" if case == "sacct-cpu-job-among-gpu-jobs" else "gpu*"
        stand_in("sinfo", f"echo '{partitions}|2-00:00:00'")
        return cli("walltime", *arguments.split())

    return run


@pytest.mark.parametrize(
    ("case", "arguments", "limit", "said"),
    [
        ("sacct-cpu-job-among-gpu-jobs", HISTORY, "05:52:00", "so it runs in cpu"),
        ("sacct-exclusive-gpus", HISTORY, "05:52:00", "latest 12 like"),
        ("sacct-gpu-model-switch", HISTORY, "05:37:00", "latest 5 like"),
        ("sacct-typed-gpus", HISTORY, "05:37:00", "latest 5 like"),
        ("sacct-negative-elapsed", HISTORY, "01:16:00", "negative or INVALID: 105"),
        ("sacct-spreadsheet-dates", "job.sh --history iso.csv", "02:59:00", "since 2026-03-13"),
        ("sacct-spreadsheet-dates", "job.sh --history jobs.csv", "02:59:00", "a spreadsheet's dates"),
        ("sacct-spreadsheet-dates", "job.sh --history spaces.csv", "02:59:00", "since 2026-03-13"),
        ("sbatch-gres-type-digit", HISTORY, "05:52:00", "names no type of GPU"),
        ("sbatch-ntasks-per-gpu", HISTORY, "04:44:00", "latest 8 like"),
        ("sbatch-qos-list", HISTORY, "04:36:00", "had one GPU"),
        ("walltime-new-size", HISTORY, "09:16:00", "up to 8 times as much"),
        ("walltime-new-size", "box.sh --history box.sacct", "1-00:00:00", "other numbers in the name"),
        ("walltime-raised-request", HISTORY, "1-00:00:00", "asked for at most 00:30:00"),
        ("walltime-raised-request", "jobs.sacct job.sh", "1-00:00:00", "asked for at most 00:30:00"),
        ("pbs-ppn-word", "job.sh --history 20250304", "48:00:00", "another resource"),
    ],
)
def test_from_past_jobs(walltime, case, arguments, limit, said):
    done = walltime(case, arguments)
    assert done.out.strip() == limit and said in done.err


def test_gpus_from_the_environment(walltime, monkeypatch):
    arguments = ("sbatch-gres-type-digit", "no-gres.sh --history jobs.sacct")
    assert walltime(*arguments).out == "12:00:00\n"
    monkeypatch.setenv("SBATCH_GRES", "gpu:1")
    assert walltime(*arguments).out == "05:52:00\n"


def test_pbs_lines_follow_the_rules_of_qsub(walltime, cli, tmp_path):
    cli("fit", CASES / "pbs-directives/runs.csv", "-o", model := tmp_path / "m.perfcast")
    two_nodes = cli("walltime", model, "nodes=2").out
    asked = {"repeated": "1-00:00:00", "indented": "1-00:00:00", "continued": "no time", "torque-days": "7-00:00:00"}
    for name, request in asked.items():
        done = walltime("pbs-directives", f"{model} {name}.sh")
        assert done.out == two_nodes and f"asks for {request}" in done.err


def test_each_scheduler_gets_its_own_format(walltime, cli, tmp_path, monkeypatch):
    cli("fit", CASES / "other-schedulers/t.csv", "-o", model := tmp_path / "m.perfcast")
    hours, minutes = map(int, cli("walltime", model, "nodes=4").out.split(":")[:2])
    for name, limit in {"lsf": f"{hours:02}:{minutes:02}\n", "flux": f"{60 * hours + minutes}m\n"}.items():
        done = walltime("other-schedulers", f"{model} {name}.sh")
        assert done.out == limit and "nodes=4" in done.err and "asks for 1-00:00:00" in done.err
        assert cli("walltime", model, "nodes=4", "--scheduler", name).out == limit
    long = ("walltime", model, "nodes=1", "--margin", "24h")
    assert (cli(*long).out[:3], cli(*long, "--scheduler", "pbs").out[0]) == ("1-1", "3")
    assert "slurm" in cli(*long, "--scheduler", "slrum").err

    (machine := tmp_path / "site.toml").write_text('scheduler = "lsf"\ntime_limit = "5h"\n')
    monkeypatch.setenv("PERFCAST_MACHINE", str(machine))
    assert cli("walltime", model, "nodes=4").out == f"{hours:02}:{minutes:02}\n"
    assert "time_limit is 05:00, so it takes 2 restarts" in cli("walltime", model, "nodes=1").err
