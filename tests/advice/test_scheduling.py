"""walltime and split."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast import PerfcastError, PerfcastWarning, TimeLimit
from perfcast.advice.split import divide

POINT = {"ranks": 1, "size": 4000}


def amdahl(work):
    return lambda p: work / p.iloc[:, 0] + 1


@pytest.mark.parametrize(("seconds", "text"), [(60, "00:01:00"), (86340, "23:59:00"), (90060, "1-01:01:00")])
def test_a_limit_is_written_as_slurm_reads_it(seconds, text):
    assert str(TimeLimit(seconds, 0, 0, 0)) == text


def test_a_limit_is_the_quantile_plus_the_margin_in_whole_minutes(u_shape):
    limit = perfcast.walltime(u_shape, POINT, margin="10%+5m")
    assert limit.quantile == pytest.approx(u_shape.predict_interval(POINT, 0.9)[1][0])
    assert limit.seconds == 60 * np.ceil((1.1 * limit.quantile + 300) / 60)
    assert perfcast.walltime(u_shape, POINT, probability=0.999).quantile > limit.quantile > limit.predicted


def test_a_limit_exceeds_that_of_a_similar_run_that_timed_out(measure):
    killed = pd.DataFrame({"ranks": [16], "time_at_least": [7200.0]})
    model = perfcast.fit(pd.concat([measure(amdahl(3600), ranks=[1, 2, 4, 8]), killed]), unit="s")
    with pytest.warns(PerfcastWarning, match="timed out"):
        assert perfcast.walltime(model, {"ranks": 16}).seconds > 7200
    assert perfcast.walltime(model, {"ranks": 8}).seconds < 900


@pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")
@pytest.mark.parametrize(("places", "is_hang"), [([0], True), ([30], False), ([0, 1], False)])
def test_only_a_rare_and_old_time_out_is_a_hang(places, is_hang):
    runs = pd.DataFrame({"time": np.random.default_rng(0).normal(600, 10, 31)})
    runs.loc[places, ["time", "time_at_least"]] = np.nan, 7200
    assert (perfcast.walltime(perfcast.fit(runs, unit="s")).seconds < 900) == is_hang


def test_a_limit_says_which_steps_it_took(measure, caplog):
    model = perfcast.fit(measure(amdahl(3600), ranks=[1, 2, 4, 8]).assign(steps=100), unit="s")
    with caplog.at_level("INFO"):
        perfcast.walltime(model, {"ranks": 4})
    assert "as long as the measured ones: steps=100" in caplog.text


def test_a_limit_allows_for_a_size_that_was_never_varied_and_refuses_another_setting(measure):
    runs = measure(amdahl(600), ranks=[1, 2, 4], size=[10], order=[2])
    usual = perfcast.walltime(runs, {"ranks": 2}).seconds
    assert perfcast.walltime(runs, {"ranks": 2, "size": 20}).seconds > 2 * usual
    with pytest.raises(PerfcastError, match="Every run had order=2"):
        perfcast.walltime(runs, {"ranks": 2, "order": 4})


def test_a_limit_needs_a_unit_and_stands_alone_on_stdout(cli, measure, tmp_path):
    measure(amdahl(600), ranks=[1, 2, 4, 8]).rename(columns={"time": "loop_time"}).to_csv(
        data := tmp_path / "r.csv", index=False
    )
    cli("fit", data, "-o", model := tmp_path / "m.perfcast")
    refused, answer = (
        cli("walltime", model, "ranks=1"),
        cli("walltime", model, "ranks=1", "--unit", "min", "--margin", "0"),
    )
    assert (refused.code, refused.out, "--unit" in refused.err) == (2, "", True)
    assert "10:01:00\n" <= answer.out < "11:30:00\n"
    assert "leaves out start-up" in answer.err


@pytest.mark.parametrize("seed", range(40))
def test_a_division_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    counts = [np.unique(rng.integers(1, 20, 7)) for _ in range(rng.integers(2, 5))]
    times = [(rng.uniform(10, 99) / own + rng.uniform(0, 9, len(own))).round() for own in counts]
    nodes = sum(own[0] for own in counts) + rng.integers(30)

    def outcome(places):
        chosen = list(zip(counts, times, places, strict=True))
        return max(time[place] for _, time, place in chosen), sum(own[place] for own, _, place in chosen)

    every = map(outcome, itertools.product(*map(range, map(len, counts))))
    assert outcome(divide(counts, times, nodes)) == min(result for result in every if result[1] <= nodes)


def test_a_split_follows_the_work_across_units_and_steps(cli, measure, tmp_path):
    ocean, air = measure(amdahl(3000), nodes=[1, 4, 16, 64]), measure(amdahl(32_000), ranks=[32, 128, 512, 2048])
    ocean.to_csv(tmp_path / "ocean.csv", index=False, header=["nodes", "time [s]"])
    perfcast.fit(pd.DataFrame({"ranks": air["ranks"], "time": air["time"] * 1000}), unit="ms").save(
        tmp_path / "air.perfcast"
    )
    arguments = "split", tmp_path / "ocean.csv", "nodes=8:64:8", tmp_path / "air.perfcast", "--nodes", 64
    assert "--ranks-per-node" in cli(*arguments).err
    rows = json.loads(cli(*arguments, "--ranks-per-node", 32, "--format", "json").out)
    assert [(row["code"], row["nodes"], row["even_nodes"]) for row in rows] == [("ocean", 48, 32), ("air", 16, 32)]
    assert rows[1]["predicted"] == pytest.approx(63.5, rel=0.05)


def test_a_split_names_bounds_that_do_not_fit(u_shape):
    with pytest.raises(PerfcastError, match="need 12 nodes"):
        perfcast.split(
            {"a": u_shape, "b": u_shape}, 8, {n: {"size": 1000, "nodes": [6]} for n in "ab"}, ranks_per_node=1
        )


def test_a_bare_margin_and_a_rate_in_seconds_are_refused(u_shape):
    with pytest.raises(PerfcastError, match="needs a unit"):
        perfcast.walltime(u_shape, POINT, margin=0.1)
    with pytest.raises(PerfcastError, match="fitted as a rate"):
        perfcast.walltime(perfcast.fit(pd.DataFrame({"ranks": [1, 2, 4], "gflops": [3, 6, 11]})), "ranks=2", unit="s")
