"""check."""

import json

import numpy as np
import pandas as pd
import pytest

import perfcast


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
