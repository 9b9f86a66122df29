"""Limits for a batch script, and from a listing of jobs."""

import itertools
import json
import os
import re
import subprocess
import time
import uuid
from pathlib import Path

import pandas as pd
import pytest

import perfcast
from perfcast.support import slurm as commands
from perfcast.support.schedulers import Scheduler

LISTINGS = Path(__file__).parent / "listings"


def minutes(text):
    return Scheduler.SLURM.read_time(text) / 60


@pytest.mark.parametrize(
    ("arguments", "low", "high", "said"),
    [
        ("drift.sacct nodes=2", 93, 150, "since 2026-06-30, are slower"),
        ("one_config.sacct", 64, 85, "Of 40 past jobs"),
        ("one_timeout.sacct nodes=2", 11, 16, "took 9 min 33 s to 10 min 35 s"),
        ("mixed_noise.sacct nodes=2 job_name=wild", 60, 120, "to 58 min 55 s"),
        ("mixed_noise.sacct nodes=2 job_name=steady", 31, 40, "to 31 min"),
        ("two_users.sacct nodes=2 user=bob", 630, 900, "(93, 92, 91)"),
        ("two_users.sacct nodes=8 user=alice", 2, 7, "against nodes"),
        ("two_users.sacct nodes=8", 1, 900, "several users'"),
        ("two_users.sacct nodes=2 --params nodes", 1, 900, "several users'"),
        ("two_users.sacct nodes=2 --where user=bob", 630, 900, "configuration only"),
        ("one_timeout.sacct nodes=2 --params nodes", 11, 16, "(1 more failed)"),
    ],
)
def test_listings(cli, arguments, low, high, said):
    file, *values = arguments.split()
    done = cli("walltime", LISTINGS / file, *values)
    assert low <= minutes(done.out) <= high
    assert said in done.err


def test_each_user_gets_an_answer(cli):
    limits = dict(map(str.split, cli("walltime", LISTINGS / "two_users.sacct", "nodes=2").out.splitlines()))
    assert minutes(limits["alice"]) < 10 and 630 < minutes(limits["bob"]) < 900
    assert str(perfcast.walltime(LISTINGS / "two_users.sacct", {"nodes": 2})) == limits["bob"]


def test_one_users_answer_is_the_limit_alone(cli):
    for arguments in (["one_config.sacct"], ["two_users.sacct", "nodes=2", "user=alice", "--unit", "s"]):
        assert re.fullmatch(r"\d\d:\d\d:00\n", cli("walltime", LISTINGS / arguments[0], *arguments[1:]).out)
    assert "no job of user carl" in cli("walltime", LISTINGS / "two_users.sacct", "nodes=2", "user=carl").err


def test_a_model_of_a_listing_keeps_its_users_apart_for_a_script(cli, script, stand_in):
    arguments = ("walltime", LISTINGS / "two_users.sacct", script("-J vasp -N 2"))
    assert "several users'" in cli(*arguments).err
    assert minutes(cli(*arguments, "user=alice").out) < 10


@pytest.mark.parametrize(("days", "raised"), [([20], True), ([5], False), ([5, 6], True)])
def test_similar_jobs_that_are_still_running_are_lower_bounds(cli, queue, script, stand_in, tmp_path, days, raised):
    running = [queue(1, 7200, noise=0, day=day, state="RUNNING", end=None, job_id=90 + day) for day in days]
    other = queue(2, 30000, day=20, state="RUNNING", end=None, job_name="post", job_id=[7, 8])
    pd.concat([queue(20, 600, job_id=range(20, 40)), other, *running]).to_csv(tmp_path / "jobs.csv", index=False)
    done = cli("walltime", script(), "--history", tmp_path / "jobs.csv")
    assert minutes(done.out) in (range(240, 266) if raised else range(11, 16))
    assert ("Still running, after up to 2 h" in done.err) == raised


def test_a_burst_of_repeats_counts_as_one_submission(queue, script, stand_in):
    earlier = queue(30, 3600, noise=1)
    apart, burst = queue(20, 60, day=40), queue(20, 60, submit=40 * 86400.0, end=40 * 86400.0 + 70)
    limits = [perfcast.walltime(script(), history=pd.concat([earlier, own])).quantile for own in (apart, burst)]
    assert limits[0] < 90 < limits[1]


def test_the_first_jobs_of_a_burst_to_end_do_not_bound_the_rest(queue, script, stand_in):
    first = queue(20, 60, submit=40 * 86400.0, end=40 * 86400.0 + 70)
    assert perfcast.walltime(script(), history=pd.concat([queue(30, 20000), first])).seconds > 3600


def test_utter_doubt_keeps_the_request(queue, script, stand_in):
    burst = queue(40, 300, noise=2.5, submit=0.0, time_limit=1e7)
    assert perfcast.walltime(script(), history=burst, probability=0.999999).seconds == 36000


def test_a_script_for_pbs_gets_a_limit_in_hours(cli, queue, stand_in, tmp_path):
    (job := tmp_path / "job.pbs").write_text("#PBS -N md -l select=2 -l walltime=96:00:00\n")
    queue(20, 30 * 3600, time_limit=96 * 3600).to_csv(tmp_path / "jobs.csv", index=False)
    done = cli("walltime", job, "--history", tmp_path / "jobs.csv")
    assert re.fullmatch(r"3\d:\d\d:00\n", done.out) and "asks for 4-00:00:00" in done.err


def test_a_site_with_many_job_names(cli, tmp_path):
    names = ["".join(letters) for letters in itertools.product("abcdefghi", repeat=3)]
    jobs = [(name, 1, 60) for name in names] + [("md", nodes, 8000 // nodes) for nodes in (1, 2, 4, 8)]
    lines = (f"{number}|{name}|COMPLETED|{nodes}|{seconds}\n" for number, (name, nodes, seconds) in enumerate(jobs))
    (site := tmp_path / "site.sacct").write_text("JobID|JobName|State|NNodes|ElapsedRaw\n" + "".join(lines))
    assert 45 <= minutes(cli("walltime", site, "job_name=md", "nodes=3").out) < 70
    assert cli("history", site).code == 0


def test_a_history_answers_without_a_script(cli, script, tmp_path):
    perfcast.fit_history(LISTINGS / "one_config.sacct").save(saved := tmp_path / "site.perfcast")
    limit = perfcast.walltime(script("-J md -N 4"), history=saved)
    assert cli("walltime", "job_name=md", "nodes=4", "--history", saved).out.strip() == str(limit)
    assert "Give it to walltime as --history" in cli("walltime", saved, "job_name=md").err


@pytest.mark.parametrize(
    ("value", "message"),
    [("user=someone", "your own jobs only"), ("time_limit=90", "minutes or seconds"), ("nodes=x", "nodes is 'x'. W")],
)
def test_a_value_that_cannot_be_followed_is_refused(cli, script, stand_in, value, message):
    stand_in("sacct", f"cat {LISTINGS / 'one_config.sacct'}")
    assert message in cli("walltime", script(), value).err


def test_a_script_is_read_and_not_run(cli, script, stand_in, tmp_path):
    stand_in("sacct", f"cat {LISTINGS / 'one_config.sacct'}")
    stand_in("sbatch", f"touch {tmp_path}/ran")
    done = cli("walltime", script("-J md -N 4 -t 10:00:00"))
    assert re.fullmatch(r"01:\d\d:00\n", done.out)
    assert "(40, 39, 38 and 17 more)" in done.err and "asks for 10:00:00" in done.err
    assert not (tmp_path / "ran").exists()


def test_a_history_in_any_form(cli, script, stand_in, tmp_path):
    file, job = LISTINGS / "one_config.sacct", script("-J md -N 4 -t 600")
    perfcast.fit_history(file).save(saved := tmp_path / "site.perfcast")
    limits = {cli("walltime", job, "--history", given).out.strip() for given in (file, saved)}
    limits |= {str(perfcast.walltime(job, history=file)), str(perfcast.walltime(job, history=perfcast.load(saved)))}
    assert len(limits) == 1 and 64 < minutes(limits.pop()) < 85


def test_a_sites_history_needs_to_know_the_user(cli, script, stand_in, monkeypatch):
    arguments = ("walltime", script("-J vasp -N 2 -t 23:00:00"), "--history", LISTINGS / "two_users.sacct")
    refused = cli(*arguments)
    assert "user=NAME" in refused.err and "alice" not in refused.err
    assert minutes(cli(*arguments, "user=bob").out) > 630
    assert "no job of user bbo" in cli(*arguments, "user=bbo").err
    monkeypatch.setenv("LOGNAME", "alice")
    assert minutes(cli(*arguments).out) < 10


def test_too_little_history_keeps_the_request(cli, script, stand_in):
    done = cli("walltime", script("-J new -t 90"), "--history", LISTINGS / "one_config.sacct")
    assert done.out == "01:30:00\n" and "too little history" in done.err
    assert "no request to keep" in cli("walltime", script("-J new"), "--history", LISTINGS / "one_config.sacct").err


def test_a_request_that_is_too_short_is_raised(cli, script, stand_in):
    done = cli("walltime", script("-J md -N 4 -t 20"), "--history", LISTINGS / "one_config.sacct")
    assert minutes(done.out) > 64 and "may be too little" in done.err


def test_a_script_that_adopts_the_limit_keeps_enough_time(cli, script, stand_in):
    limit = "10:00:00"
    for _ in range(3):
        limit = cli(
            "walltime", script(f"-J md -N 4 -t {limit}"), "--history", LISTINGS / "one_config.sacct"
        ).out.strip()
        assert 64 < minutes(limit) < 85


def test_a_job_that_the_queue_would_kill_is_refused_with_its_restarts(cli, script, stand_in):
    stand_in("sinfo", "echo 'work*|25:00'; echo 'long|infinite'")
    history = ("--history", LISTINGS / "one_config.sacct")
    done = cli("walltime", script("-J md -N 4"), *history)
    assert (done.code, done.out) == (2, "")
    assert all(text in done.err for text in ("partition work is 00:25:00", "2 restarts", "--at-most 25m"))
    assert cli("walltime", script("-J md -N 4"), *history, "--at-most", "2h").code == 2


@pytest.mark.parametrize(
    ("flags", "at_most", "seconds", "restarts"),
    [("", "25m", 1500, 2), ("", "20.5m", 1200, 3), ("--signal=B:USR1@540", None, 1500, 4)],
)
def test_a_job_that_is_meant_to_stop_early_gets_the_maximum(script, stand_in, flags, at_most, seconds, restarts):
    stand_in("sinfo", "echo 'work*|25:00'")
    with pytest.warns(perfcast.PerfcastWarning, match=f"{restarts} restarts"):
        limit = perfcast.walltime(script(f"-J md -N 4 {flags}"), history=LISTINGS / "one_config.sacct", at_most=at_most)
    assert (limit.seconds, limit.restarts) == (seconds, restarts)


@pytest.mark.parametrize(
    ("qos", "limit", "said"),
    [
        ("echo '01:03:00|DenyOnLimit'", "01:03:00", "maximum of QOS q is 01:03:00"),
        ("echo '|'", "01:05:00", "partition work"),
        ("echo '01:07:00|PartitionTimeLimit'", "01:07:00", "maximum of QOS q"),
        ("echo '00:30:00|'; echo '01:04:00|'; echo '00:05:00|PartitionTimeLimit'", "01:04:00", "maximum of QOS q"),
        ("exit 1", "01:05:00", "maximum of QOS q is unknown"),
    ],
)
def test_a_maximum_that_the_job_probably_meets_cuts_the_limit(cli, script, stand_in, qos, limit, said):
    stand_in("sinfo", "echo 'work*|1:05:00'")
    stand_in("sacctmgr", qos)
    done = cli("walltime", script("-J md -N 4 --qos=q"), "--history", LISTINGS / "one_config.sacct")
    assert done.out.strip() == limit and said in done.err and "may not fit" in done.err


def test_the_scripts_cluster_is_asked(cli, script, stand_in):
    stand_in("sacct", f"case $* in *--clusters=far*) cat {LISTINGS / 'one_config.sacct'}; esac")
    stand_in("sinfo", "case $* in *--clusters=far*) echo 'CLUSTER: far'; echo 'a*|65:00';; *) echo 'a*|5:00'; esac")
    done = cli("walltime", script("-J md -N 4 -M far -t 600"))
    assert done.out == "01:05:00\n" and "Of 40 past jobs" in done.err


def test_a_scripts_signal_and_least_time_are_allowed_for(script, stand_in):
    def limit(flags, name="md"):
        return perfcast.walltime(
            script(f"-J {name} -N 4 -t 600 {flags}"), history=LISTINGS / "one_config.sacct"
        ).seconds

    assert limit("--signal=B:USR1@900") == limit("") + 900 + 60  # Slurm may send it a minute early
    assert limit("--time-min=5:00:00") == 5 * 3600
    with pytest.warns(perfcast.PerfcastWarning, match="Kept the request"):
        assert limit("--signal=USR1@900", name="new") == 600 * 60


@pytest.mark.parametrize(
    ("body", "code", "message"),
    [
        (None, 2, "No such file"),
        ("exec sleep 20", 2, "no answer in 0.5 s"),
        ("echo accounting is disabled >&2; exit 1", 2, "accounting is disabled"),
        ("echo 'JobID|State|Elapsed'", 0, "no job of yours in the last 90 days"),
        ("case $* in *90days*) exit 1; esac", 0, "in the last 14 days"),
    ],
)
def test_a_missing_slow_or_empty_sacct(cli, script, stand_in, monkeypatch, body, code, message):
    if body:
        stand_in("sacct", body)
    if "answer" in message:
        monkeypatch.setattr(commands, "SECONDS_AT_A_PROMPT", 0.5)
    done = cli("walltime", script())
    assert (done.code, done.out) == (code, "" if code else "10:00:00\n")
    assert message in done.err and ("--history" in done.err or not code)


def test_a_scripts_own_scheduler_is_asked_for_the_jobs(cli, script, stand_in, monkeypatch):
    jobs = [
        {"JOBID": str(day), "STAT": "DONE", "JOB_NAME": "md", "RUN_TIME": "3600 second(s)", "RUNTIMELIMIT": "1440.0"}
        | {"NREQ_SLOT": "8", "FINISH_TIME": f"Jan {day} 10:00:00 2026"}
        for day in range(10, 20)
    ]
    job = script("-J md -n 8 -W 24:00", "#BSUB")
    assert "sacct: No such file" in cli("walltime", job).err  # sbatch reads such a script too
    stand_in("bjobs", f"echo '{json.dumps({'COMMAND': 'bjobs', 'JOBS': len(jobs), 'RECORDS': jobs})}'")
    assert re.fullmatch(r"01:\d\d\n", cli("walltime", job).out)
    stand_in("bjobs", "echo LSF is down >&2; exit 255")
    assert "Cannot list your past jobs (LSF is down)" in cli("walltime", job).err
    stand_in("qselect", "true")
    monkeypatch.setenv("PATH", os.pathsep.join([os.environ["PATH"], os.defpath]))
    done = cli("walltime", script("-N md -l walltime=36:00:00", "#PBS"))
    assert done.out == "36:00:00\n" and "lists no job of yours" in done.err


def test_a_model_takes_its_sizes_from_a_script(cli, script, stand_in, tmp_path):
    runs = pd.DataFrame({"np": [2, 4, 8, 16, 32], "time [s]": [8000, 4100, 2100, 1100, 600]})
    (model := perfcast.fit(runs)).save(file := tmp_path / "model.perfcast")
    job = script("-N 2 --ntasks-per-node=4 -t 600")
    assert perfcast.walltime(model, script=job) == perfcast.walltime(model, {"np": 8})
    with pytest.raises(perfcast.PerfcastError, match="Give it as script="):
        perfcast.walltime(model, job)
    assert cli("walltime", file, job).out == cli("walltime", file, "np=8").out
    assert cli("walltime", file, job, "np=4").out == cli("walltime", file, "np=4").out


def test_another_machine_has_its_own_speed_scheduler_and_maximum(script, stand_in):
    stand_in("sinfo", "echo 'work*|5:00'")
    runs = pd.DataFrame({"gpus": [1, 2, 4, 8], "time [s]": [40000, 20500, 10500, 5500]})
    model, slower = perfcast.fit(runs, machines="H100 SXM"), {"processor": "V100 SXM2 32GB", "scheduler": "lsf"}
    limit = perfcast.walltime(model, {"gpus": 4}, on=perfcast.Machine(**slower))
    assert limit.predicted > 2 * 10500 and re.fullmatch(r"\d\d:\d\d", str(limit))
    with pytest.raises(perfcast.PerfcastError, match=r"machine's time_limit is 04:00:00, so it takes \d+ restarts"):
        perfcast.walltime(model, script=script("-G 4"), on=perfcast.Machine(**slower, time_limit="4h"))
    with pytest.raises(perfcast.PerfcastError, match="a model, or runs"):
        perfcast.walltime(script(), on="V100 SXM2 32GB")


def test_real_slurm_accepts_the_limit(cli, slurm, tmp_path):
    name = "limit" + re.sub(r"\d", "x", uuid.uuid4().hex)
    (job := tmp_path / "job.sh").write_text(
        f"#!/bin/sh\n#SBATCH -J {name} -n 1 -t 120 --time-min=7 -q normal --mem=20M -o {tmp_path}/%j\nsleep 1\n"
    )
    submissions = [subprocess.Popen(["sbatch", "--wait", job], stdout=subprocess.DEVNULL) for _ in range(5)]
    assert [submission.wait(timeout=300) for submission in submissions] == [0] * 5
    listing = ["sacct", f"--name={name}", "--starttime=now-1hour"]
    while commands.ask(*listing, "-X").count("COMPLETED") < 5:  # the database lags the controller
        time.sleep(0.2)
    done = cli("walltime", job)
    assert minutes(done.out) < 120 and "latest 5 like this one" in done.err and "unknown" not in done.err
    assert commands.refusal(["-t", done.out.strip()], os.environ, job.read_text()) is None

    fields = "--format=JobID,JobName%40,State,Elapsed,Timelimit,End"
    found = []
    for flags in (["-P", "-o", "ALL"], ["-p", "--delimiter=;", fields], [fields], ["--json"]):
        (tmp_path / "jobs").write_text(commands.ask(*listing, *flags))
        jobs = perfcast.read(tmp_path / "jobs", jobs=True)
        found.append(jobs.loc[jobs["job_name"] == name, ["job_id", "state", "time", "time_limit"]].to_numpy().tolist())
    assert len(found[0]) == 5 and all(own == found[0] for own in found)
