"""`walltime job.sh` asks PBS, LSF or Flux. Each stand-in prints a synthetic listing of jobs that took 100 minutes."""

import json
import os
from pathlib import Path

import pytest

from perfcast.advice.walltime import WHOLE_JOBS
from perfcast.readers.schedulers.reading import SCHEDULERS
from perfcast.support.schedulers import Scheduler

SAMPLES = Path(__file__).parents[1] / "readers/samples"
SCRIPTS = {
    "pbs": "#PBS -N md -q work -l select=1:ncpus=32:mem=64gb{} -l walltime=24:00:00",
    "lsf": "#BSUB -J md -q work -n 32 -R span[ptile=32] -W 24:00 {}",
    "flux": "#flux: --job-name=md -q work -N 1 -n 32 -t 24h {}",
}
DAYS = range(10, 20)


def listings():
    """The first job of each sample, on ten days and with the scripts' request."""
    entry = (SAMPLES / "qstat/jobs.txt").read_text().partition("\n\n")[0].replace("02:00:00", "24:00:00")
    record = json.dumps(
        json.loads((SAMPLES / "bjobs/jobs.json").read_text())["RECORDS"][0] | {"RUNTIMELIMIT": "1440.0"}
    )
    job = json.loads((SAMPLES / "flux/jobs.json").read_text())["jobs"][-1] | {"duration": 86400}

    def on(day, text):
        return text.replace("71", f"7{day}", 1).replace("Jan  5", f"Jan {day}")

    later = [job | {"id": day} | {key: job[key] + 86400 * day for key in job if key.startswith("t_")} for day in DAYS]
    return {
        "qselect -x -u *": "".join(f"7{day}.head\n" for day in DAYS),
        "qstat -x -f -t 710.head 711.head *": "".join(on(day, entry) + "\n\n" for day in DAYS),
        "bjobs -a -json -o *": json.dumps({"COMMAND": "bjobs", "RECORDS": [json.loads(on(d, record)) for d in DAYS]}),
        "flux jobs -a --json": json.dumps({"jobs": later}),
    }


@pytest.fixture
def limit(tmp_path, monkeypatch, cli):
    for call, answer in listings().items():
        name, _, arguments = call.partition(" ")
        (tmp_path / f"{name}.txt").write_text(answer)
        pattern = arguments.replace(" ", r"\ ")
        (tmp_path / name).write_text(f'#!/bin/sh\ncase "$*" in {pattern}) cat "$0.txt";; *) exit 2;; esac\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def ask(scheduler, more=""):
        (tmp_path / "job.sh").write_text(f"#!/bin/sh\n{SCRIPTS[scheduler].format(more)}\n./md\n")
        done = cli("walltime", tmp_path / "job.sh")
        return Scheduler(scheduler).read_time(done.out) if done.out else done.err

    return ask


@pytest.mark.parametrize("scheduler", SCRIPTS)
def test_similar_jobs_shorten_the_request(limit, scheduler):
    assert 6600 <= limit(scheduler) <= 12000


@pytest.mark.parametrize(
    ("scheduler", "more"),
    [("pbs", ":ngpus=1"), ("pbs", ":avx512=true"), ("lsf", "-gpu num=1"), ("lsf", "-R select[big]"), ("flux", "-g 1")],
)
def test_another_resource_keeps_it(limit, scheduler, more):
    assert limit(scheduler, more) == 86400


@pytest.mark.parametrize(
    ("command", "lines", "expected"),
    [
        ("bjobs", "echo 'No job found' >&2; exit 255", 86400),
        ("qselect", "echo 'PBS is not configured to maintain job history' >&2; exit 2", "not configured"),
        ("qstat", 'head -n 22 "$0.txt"; echo "qstat: End of File" >&2; exit 1', "End of File"),
    ],
)
def test_no_job_is_an_answer_and_part_of_a_list_is_none(limit, tmp_path, command, lines, expected):
    (tmp_path / command).write_text(f"#!/bin/sh\n{lines}\n")
    answer = limit("lsf" if command == "bjobs" else "pbs")
    assert answer == expected or f"{expected}" in answer


def test_the_time_of_every_schedulers_job_is_a_whole_jobs():
    assert SCHEDULERS.keys() <= WHOLE_JOBS
