import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast import PerfcastError, fit_history
from perfcast.api.handles import unwrapped
from perfcast.history import past

JOB = {"user": "annika", "account": "chem", "job_name": "md", "nodes": 2, "time_limit": 86400}


def test_similar_jobs_give_a_tight_limit(queue):
    history = fit_history(queue(40, 3600))
    assert history.predict(JOB)[0] == pytest.approx(3600, rel=0.05)
    assert 3900 < history.limit(JOB)[0] < 5400
    assert history.limit(JOB, 0.999)[0] > history.limit(JOB, 0.8)[0]
    assert history.limit(JOB | {"time_limit": 3700})[0] == 3700


def test_only_jobs_that_had_ended_count(queue):
    jobs = pd.concat([queue(30, 600), queue(30, 20000, day=30)])
    then = JOB | {"submit": 29.5 * 86400}
    assert fit_history(jobs).predict(then) == fit_history(jobs[:30]).predict(then)
    assert fit_history(jobs).predict(JOB)[0] == pytest.approx(20000, rel=0.1)


@pytest.mark.parametrize("most_recent", [7, 4096])
def test_updates_in_any_order_predict_as_one_fit_does(queue, monkeypatch, most_recent):
    monkeypatch.setattr(past, "MOST_RECENT", most_recent)
    jobs = queue(60, 3600, noise=0.5, job_id=range(60))
    first = fit_history(jobs[20:55])
    updated = first.update(jobs[:25]).update(jobs[:0]).update(jobs[50:])
    assert updated.predict(jobs) == pytest.approx(fit_history(jobs).predict(jobs), rel=1e-3)
    assert (repr(first), len(unwrapped(updated).past)) == ("A history of 35 jobs by 1 user", 60)


def test_names_that_differ_by_a_number_are_related(queue):
    mesh = queue(20, 300, job_name=[f"mesh_{number}" for number in range(20)])
    history = fit_history(pd.concat([mesh, queue(20, 30000, day=0.1, job_name=[f"solve{n}" for n in range(20)])]))
    assert history.predict(JOB | {"job_name": ["mesh_99", "solve99"]}) == pytest.approx([300, 30000], rel=0.2)


def test_an_unseen_user_falls_back_on_the_account_and_the_site(queue):
    other = queue(30, 30000, user="bo", account="astro")
    history = fit_history(pd.concat([queue(30, 600), other]))
    chem, astro, nowhere = history.predict(JOB | {"user": "new", "account": ["chem", "astro", "bio"]})
    assert chem < nowhere < astro


def test_a_time_out_is_a_lower_bound(queue):
    history = fit_history(queue(5, 3610, noise=0, state="TIMEOUT", time_limit=3600))
    assert history.limit(JOB | {"time_limit": 3600})[0] >= 7200


@pytest.mark.parametrize(
    ("state", "time"), [("NODE_FAIL", 50), ("PREEMPTED", 50), ("CANCELLED by 7", 0), ("RUNNING", 9)]
)
def test_some_jobs_say_nothing_about_run_time(queue, state, time, caplog):
    with caplog.at_level("INFO"):
        history = fit_history(pd.concat([queue(20, 3600), queue(10, time, day=20, state=state)]))
    assert history.limit(JOB) == fit_history(queue(20, 3600)).limit(JOB)
    assert "Skipped 10 jobs" in caplog.text


def test_early_failures_do_not_shorten_the_limit(queue):
    assert fit_history(pd.concat([queue(10, 30000), queue(100, 5, day=10, state="FAILED")])).limit(JOB)[0] > 30000


@pytest.mark.parametrize("time_limit", [86400, np.nan])
def test_the_probability_holds_as_the_queue_drifts(queue, time_limit):
    drift = np.exp(np.random.default_rng(1).normal(0.002, 0.05, 600).cumsum())
    jobs = queue(600, 600 * drift, noise=np.linspace(0.05, 0.6, 600), time_limit=time_limit)
    history, killed = fit_history(jobs[:50]), []
    for start in range(50, 600, 10):
        killed += [*(history.limit(jobs[start : start + 10]) < jobs["time"][start : start + 10])]
        history = history.update(jobs[start : start + 10])
    assert np.mean(killed) < 0.07


def test_a_user_who_submits_in_bursts_risks_less(queue):
    apart = queue(400, 3600, noise=0.5, time_limit=np.nan)
    history = fit_history(apart.assign(submit=0.0))
    job = JOB | {"time_limit": None}
    assert history.limit(job) > 1.2 * perfcast.History(replace(unwrapped(history), small_burst=np.inf)).limit(job)
    history = fit_history(apart)
    assert history.limit(job) == perfcast.History(replace(unwrapped(history), small_burst=np.inf)).limit(job)


def test_only_the_time_is_required(queue):
    with pytest.warns(perfcast.PerfcastWarning, match="no dates"):
        history = fit_history(queue(20, 900)[["time"]])
    assert history.predict({"nodes": 1})[0] == pytest.approx(900, rel=0.1)
    assert len(history.limit(queue(0, 1))) == 0
    with pytest.raises(PerfcastError, match="no run time"):
        fit_history(pd.DataFrame([JOB]))
    with pytest.raises(PerfcastError, match="probability"):
        history.limit(JOB, 95)


def test_a_saved_history_holds_no_name_and_needs_only_numpy(queue, tmp_path):
    history, file = fit_history(queue(200, 3600, noise=0.4)), tmp_path / "site.perfcast"
    history.save(file)
    with zipfile.ZipFile(file) as archive:
        assert not any(b"annika" in archive.read(name) for name in archive.namelist())
    program = (
        f"import sys, perfcast; print(perfcast.load({str(file)!r}).limit({JOB})[0]); "
        "print({'torch', 'sklearn', 'xgboost'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert printed.split() == [str(history.limit(JOB)[0]), "set()"]
    with pytest.raises(PerfcastError, match="history of jobs"):
        perfcast.predict(file, "nodes=2")


@pytest.mark.parametrize("value", [np.nan, 1e30])
def test_a_saved_history_with_a_damaged_weight_is_refused(queue, tmp_path, value):
    history = unwrapped(fit_history(queue(5, 60)))
    layers = history.layers | {"first_bias": np.full_like(history.layers["first_bias"], value)}
    perfcast.History(replace(history, layers=layers)).save(tmp_path / "site.perfcast")
    with pytest.raises(PerfcastError, match="damaged"):
        perfcast.load(tmp_path / "site.perfcast")


def test_the_replay_names_users_only_when_asked(queue, cli, tmp_path):
    jobs = pd.concat([queue(150, 3600), queue(50, 600, user="<b>bodil</b>")])
    jobs.to_csv(data := tmp_path / "jobs.csv", index=False)
    done = cli("history", data, "--format", "json", "-o", page := tmp_path / "page.html", "--save", tmp_path / "h")
    scores = pd.DataFrame(json.loads(done.out)).set_index(["user", "method"])
    assert list(scores.index.unique("user")) == ["all users", "user 1", "user 2"]
    assert scores.loc[("user 1", "request"), ["error", "killed", "hours_asked"]].tolist() == pytest.approx(
        [np.log(24), 0, 24], abs=0.01
    )
    assert scores.loc[("user 1", "last two"), "hours_asked"] == pytest.approx(2, rel=0.02)
    assert scores.loc[("all users", "perfcast"), "error"] < 0.05
    assert "annika" not in done.out + done.err + page.read_text()
    assert len(unwrapped(perfcast.load(tmp_path / "h")).past) == 200
    named = cli("history", data, "--names", "--format", "csv", "--report", page)
    assert set(pd.read_csv(io.StringIO(named.out))["user"]) == {"all users", "annika", "<b>bodil</b>"}
    assert "&lt;b&gt;bodil" in page.read_text()
    assert "is an input" in cli("history", data, "-o", data).err


def test_a_replay_without_requests(queue, tmp_path):
    table = perfcast.backtest(queue(120, 600).drop(columns="time_limit"), report=tmp_path / "page.html")
    assert table["method"].tolist() == ["perfcast", "last two"]
    with pytest.raises(PerfcastError, match="needs 10"):
        perfcast.backtest(queue(3, 600))
