"""check."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast import PerfcastError, PerfcastWarning
from perfcast.api.handles import unwrapped


def amdahl(work):
    return lambda p: work / p.iloc[:, 0] + 1


@pytest.fixture
def nightly(u_shape):
    def runs_of(seed):
        runs = u_shape.runs
        law = runs["size"] / runs["ranks"] + runs["ranks"] + 2
        return runs.assign(time=law * np.random.default_rng(seed).lognormal(0, 0.01, len(runs)))

    return runs_of


def test_many_unchanged_runs_seldom_raise_an_alarm(u_shape, nightly):
    assert sum(len(perfcast.check(u_shape, nightly(seed))) > 0 for seed in range(1, 21)) <= 2


def test_a_slow_or_failed_run_is_listed_and_a_fast_one_is_not(cli, u_shape, nightly, tmp_path):
    runs = nightly(1)
    u_shape.save(model := tmp_path / "m.perfcast")
    runs.to_csv(data := tmp_path / "new.csv", index=False)
    assert cli("check", model, data).code == 0
    runs.loc[[3, 10, 20], "time"] *= [1300, np.nan, 0.5]
    runs.loc[3, "time"] /= 1000
    runs.assign(time=1000 * runs["time"]).to_csv(data, index=False, header=["ranks", "size", "time [ms]"])
    answer = cli("check", model, data, "--format", "json")
    assert (answer.code, [row["run"] for row in json.loads(answer.out)]) == (1, [4, 11])
    assert json.loads(answer.out)[0]["slowdown"] == pytest.approx(1.3, rel=0.05)


def test_a_rate_regresses_when_it_falls(measure):
    runs = pd.DataFrame(measure(lambda p: 5.0 * p["ranks"], ranks=[1, 2, 4, 8, 16]).to_dict("list")).rename(
        columns={"time": "gflops"}
    )
    assert perfcast.check(runs, pd.DataFrame({"ranks": [4, 8], "gflops": [40, 20]})).index.tolist() == [2]


def test_each_region_is_checked_against_its_own_model(measure):
    def profile(seed, io):
        laws = {"main": amdahl(900), "main/io": lambda p: io + 0 * p["ranks"]}
        return pd.concat(
            [measure(law, seed=seed, ranks=[1, 2, 4, 8]).assign(region=name) for name, law in laws.items()]
        )

    regions = perfcast.fit(profile(0, 2), by="region")
    assert perfcast.check(regions, profile(1, 2)).empty
    assert perfcast.check(regions, profile(1, 6))["region"].tolist() == ["main/io"] * 8


SIZES = 1000 * 2 ** np.arange(10)


def linear(points):
    return points["size"] / 1000


@pytest.fixture(scope="module")
def base(measure):
    return perfcast.fit(measure(linear, 0.03, 20, size=SIZES))


@pytest.mark.parametrize("repeats", [1, 15])
def test_more_slow_runs_are_more_evidence(cli, base, measure, tmp_path, repeats):
    base.save(model := tmp_path / "m.perfcast")
    measure(lambda p: 1.15 * linear(p), 0.03, repeats, 1, size=SIZES).to_csv(data := tmp_path / "new.csv", index=False)
    answer = cli("check", model, data, "--format", "csv")
    assert (answer.code, len(answer.out.splitlines())) == (1, 1 + 10 * repeats)
    assert answer.out.startswith("run,size,measured,predicted,limit,slowdown\n")
    assert re.search(r"took 1[3-7]% more time; 90% interval \+1\d% to \+1\d%", answer.err)


def test_a_slowdown_of_5_percent_in_50_runs_is_caught_and_measured(base, measure):
    nights = [measure(lambda p: 1.05 * linear(p), 0.03, 5, seed, size=SIZES) for seed in range(1, 21)]
    found = [perfcast.check(base, night).attrs for night in nights]
    assert all(own["slowdowns"] for own in found)
    assert sum(own["overall"]["low"] < 1.05 < own["overall"]["high"] for own in found) >= 16


@pytest.mark.parametrize("repeats", [1, 3])
def test_false_alarms_stay_within_the_budget_over_baselines(measure, repeats):
    """The baseline's own noise is shared by every night, so each trial has another."""
    law, alarms = unwrapped(perfcast.fit(measure(linear, 0.05, repeats, size=SIZES), method="law")), 0
    for seed in range(1, 61):
        model = replace(law, dataset=replace(law.dataset, runs=measure(linear, 0.05, repeats, seed, size=SIZES)))
        alarms += bool(perfcast.check(model, measure(linear, 0.05, repeats, 100 + seed, size=SIZES)).attrs["slowdowns"])
    assert alarms <= 3


def test_repeats_do_not_turn_the_models_error_into_a_slowdown(measure):
    def bumpy(points):
        return linear(points) * np.where(np.log2(points["size"] / 1000) % 2 == 1, 1.06, 0.97)

    model = perfcast.fit(measure(bumpy, 0.005, 5, size=np.delete(SIZES, 5)), method="law")
    for size in SIZES[[3, 5]]:  # one that the model has seen, and one that it has not
        assert not perfcast.check(model, measure(bumpy, 0.005, 200, 1, size=[size])).attrs["slowdowns"]
    assert perfcast.check(model, measure(lambda p: 1.03 * bumpy(p), 0.005, 9, 1, size=[SIZES[3]])).attrs["slowdowns"]


def test_a_slowdown_is_found_at_configurations_that_never_ran(base, measure):
    found = perfcast.check(base, measure(lambda p: 1.08 * linear(p), 0.03, 5, 1, size=1.5 * SIZES[:-1]))
    assert found.attrs["slowdowns"][0]["slowdown"] == pytest.approx(1.08, abs=0.02)


@pytest.mark.parametrize("by", [None, "solver"])
@pytest.mark.parametrize("target", ["time", "gflops"])
def test_the_group_that_slowed_down_is_named(measure, by, target):
    def runs_of(seed, factor):
        runs = measure(linear, 0.03, 6, seed, size=SIZES[:5], solver=["cg", "amg", "lu"])
        times = runs.pop("time") * np.where(runs["solver"] == "amg", factor, 1)
        return runs.assign(**{target: times if target == "time" else 1 / times})

    found = perfcast.check(perfcast.fit(runs_of(0, 1), by=by, method="law"), runs_of(1, 1.06))
    (slowdown,) = found.attrs["slowdowns"]
    assert (slowdown["scope"], slowdown["runs"], set(found["solver"])) == ("solver=amg", 30, {"amg"})
    assert slowdown["slowdown"] == pytest.approx(1.06, abs=0.02)


def test_the_configuration_that_slowed_down_is_named(base, measure):
    runs = measure(lambda p: linear(p) * np.where(p["size"] == 4000, 1.07, 1), 0.03, 15, 1, size=SIZES)
    assert [own["scope"] for own in perfcast.check(base, runs).attrs["slowdowns"]] == ["size=4000"]


def test_a_night_may_differ_as_much_as_earlier_nights_did(measure):
    runs = measure(linear, 0.01, 4, size=SIZES[:4], date=[f"2026-01-{day:02}" for day in range(1, 21)])
    runs["time"] *= 1 + 0.02 * (-1) ** runs["date"].str[-1].astype(int)
    tonight = measure(lambda p: 1.02 * linear(p), 0.01, 10, 1, size=SIZES[:4])
    assert not perfcast.check(runs, tonight).attrs["slowdowns"]
    assert perfcast.check(runs.drop(columns="date"), tonight).attrs["slowdowns"]


def test_a_configurations_own_runs_set_its_limit(measure):
    def bumpy(points):
        return linear(points) * np.where(points["size"] == 8000, 0.96, 1)

    model = perfcast.fit(measure(bumpy, 0.003, 20, size=SIZES), method="law")
    assert perfcast.check(model, pd.DataFrame({"size": 8000, "time": [7.68, 7.95]})).index.tolist() == [2]


def test_implausibly_fast_runs_get_a_warning_and_are_no_regression(base, measure):
    with pytest.warns(PerfcastWarning, match=r"Implausibly fast: run 1, 2.* 1\d0 times faster"):
        assert perfcast.check(base, measure(lambda p: linear(p) / 100, 0.03, 1, size=SIZES)).empty


@pytest.mark.parametrize("by", [None, "kernel"])
def test_one_configuration_is_enough_to_check(measure, by):
    def runs_of(seed, factor):
        return measure(
            lambda p: factor * p["nodes"], 0.03, 20, seed, nodes=[4], kernel=["add", "dot"] if by else ["add"]
        )

    assert perfcast.check(runs_of(0, 1), runs_of(1, 1), by=by).empty
    assert len(perfcast.check(runs_of(0, 1), runs_of(1, 1.06), by=by)) == len(runs_of(1, 1))


def test_two_configurations_are_each_checked_against_their_own_runs(cli, measure, tmp_path):
    for name, seed, factor in [("old", 0, 1), ("same", 1, 1), ("slow", 1, 1.1)]:
        runs = measure(lambda p, f=factor: np.where(p["nodes"] == 4, 9 * f, 30), 0.02, 10, seed, nodes=[1, 4])
        runs.to_csv(tmp_path / f"{name}.csv", index=False)
    assert cli("check", tmp_path / "old.csv", tmp_path / "same.csv").code == 0
    answer = cli("check", tmp_path / "old.csv", tmp_path / "slow.csv")
    assert answer.code == 1 and "10 runs (nodes=4) took" in answer.err
    assert len(perfcast.check(tmp_path / "old.csv", tmp_path / "slow.csv")) == 10


def test_check_needs_new_runs_or_a_column(cli, base, tmp_path):
    base.save(model := tmp_path / "m.perfcast")
    assert "--along" in cli("check", model).err
    with pytest.raises(PerfcastError, match="keeps no dates"):
        perfcast.check(base, along="date")
    with pytest.raises(PerfcastError, match="either the new runs"):
        perfcast.check(base, base.runs, along="date")
