import json

import numpy as np
import pandas as pd
import pytest
from understanding import understand

import perfcast
from perfcast import PerfcastError, PerfcastWarning
from perfcast.advice.rules import implied_rules
from perfcast.runs.grid import grid

LARGE = {"size": 4000}


@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        ({}, 64),
        ({"efficiency": 0.7}, 32),
        ({"deadline": "5m"}, 16),
        ({"constraints": "ranks != 64 and cost < 2"}, 32),
        ({"deadline": "10m", "cost": "ceil(ranks / 32) * 32 * hours"}, 32),
    ],
)
def test_each_goal_has_its_winner(u_shape, options, ranks):
    winner = perfcast.best(u_shape, LARGE, **options).iloc[0]
    assert (winner["ranks"], winner["basis"]) == (ranks, "measured")


def test_the_cheapest_is_a_small_run_and_cost_is_core_hours(u_shape):
    winner = perfcast.best(u_shape, LARGE, goal="cost").iloc[0]
    assert winner["ranks"] <= 8
    assert winner["cost"] == pytest.approx(4003 / 3600, rel=0.03)


def test_near_equals_are_tied_and_the_front_is_not_dominated(u_shape):
    table = perfcast.best(u_shape, LARGE | {"ranks": range(8, 257, 4)})
    tied = table[table["tied"]]
    assert {60, 64, 68} <= set(tied["ranks"]) <= set(range(44, 93))
    assert set(tied["basis"]) == {"measured", "predicted"}
    front = table[table["front"]].sort_values("cost")
    assert front["predicted"].is_monotonic_decreasing
    assert front["ranks"].iloc[[0, -1]].tolist() == [8, table["ranks"][0]]


@pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")
def test_uncertainty_beyond_the_runs_makes_no_tie(measure):
    model = perfcast.fit(measure(lambda p: p.eval("30 + 5000 / ranks + ranks / 10"), ranks=2 ** np.arange(8)))
    far = perfcast.best(model, {"ranks": [128, 65536]})
    assert far["ranks"][far["tied"]].tolist() == [128]
    wide = perfcast.best(model, "ranks=1:4096:x2")
    assert wide["beyond"][0] > 1 and not wide["tied"][wide["ranks"] < 128].any()


def test_a_second_model_constrains_it(u_shape):
    points = grid({"ranks": 2 ** np.arange(9), "size": [1000, 2000, 4000]})
    memory = perfcast.fit(points.assign(memory=points["size"] / points["ranks"]))
    table = perfcast.best(u_shape, LARGE, goal="cost", models={"memory": memory}, constraints="memory_high < 100")
    assert table["ranks"][0] == 64


def test_less_work_does_not_win(u_shape):
    table = perfcast.best(u_shape)
    assert set(table["size"]) == {4000} and "size=4000" in table.attrs["notes"][0]
    with pytest.warns(PerfcastWarning, match="smallest size won"):
        perfcast.best(u_shape, {"size": [1000, 4000]})


def test_what_failed_and_its_like_are_left_out(measure):
    runs = measure(lambda p: 1000 / p["block"] / p["tile"], block=[16, 32, 64, 128, 256], tile=[1, 2, 4, 8])
    runs.loc[runs["block"] * runs["tile"] > 256, "time"] = np.nan
    table = perfcast.best(runs, {"block": [32, 64, 192, 256], "tile": [1, 2, 4, 8]}, any_combination=True)
    assert (table["block"] * table["tile"]).max() == 256
    assert "7 configurations that failed, or" in table.attrs["notes"][0]


def test_it_keeps_to_the_combinations_that_the_runs_keep_to(measure):
    runs = measure(
        lambda p: 9 / p["ppn"] / p["threads"] ** 0.8, ppn=2 ** np.arange(7), threads=2 ** np.arange(7), n=[1, 2]
    )
    model = perfcast.fit(runs[(runs["ppn"] * runs["threads"]).isin([32, 64])])
    assert perfcast.best(model, {"n": 1}).loc[0, ["ppn", "threads"]].tolist() == [64, 1]
    assert perfcast.best(model, {"n": 1}, any_combination=True).loc[0, ["ppn", "threads"]].prod() > 64


def test_weak_scaling_stays_on_its_line_and_is_judged_against_a_constant_time(measure):
    runs = measure(lambda p: 10 + np.log2(p["ranks"]), ranks=2 ** np.arange(9))
    winner = perfcast.best(runs.assign(size=100 * runs["ranks"]), efficiency=0.7).iloc[0]
    assert (winner["ranks"], winner["size"]) == (16, 1600)


def test_a_time_that_never_falls_is_weak_scaling_only_if_that_is_said(measure):
    model = perfcast.fit(measure(lambda p: 10 + np.log2(p["ranks"]), ranks=2 ** np.arange(9)))
    with pytest.warns(PerfcastWarning, match="give weak=True"):
        assert perfcast.best(model, efficiency=0.7)["ranks"][0] == 1
    table = perfcast.best(model, efficiency=0.7, weak=True)
    assert (table["ranks"][0], "scaling is weak" in table.attrs["notes"][0]) == (16, True)


@pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")
def test_nothing_between_two_failures_is_chosen(measure):
    runs = measure(lambda p: (900 / p["nodes"]).where(p["nodes"] < 32), nodes=[1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128])
    model, small = perfcast.fit(runs), measure(lambda p: 9 / p["nodes"], nodes=[1, 2, 4])
    assert 16 <= perfcast.best(model, {"nodes": range(1, 65)})["nodes"][0] < 32
    assert 16 <= perfcast.split({"large": model, "small": small}, 64)["nodes"][0] < 32
    with pytest.warns(PerfcastWarning, match="runs like it, failed"):
        perfcast.walltime(model, {"nodes": 48})


def test_a_rate_is_best_when_highest(measure):
    runs = measure(lambda p: p["ranks"] / (1 + (p["ranks"] / 16) ** 2), ranks=2 ** np.arange(8))
    assert perfcast.best(pd.DataFrame({"ranks": runs["ranks"], "throughput": runs["time"]}))["ranks"][0] == 16


@pytest.mark.parametrize("seed", range(5))
def test_independent_parameters_imply_no_rule(seed):
    points = grid({"a": [1, 2, 4, 8, 16], "b": [2, 3, 4, 8], "c": list("xyz"), "d": [0, 1]}).sample(
        30, random_state=seed
    )
    assert implied_rules(understand(points.assign(time=np.arange(30) + 1.5))) == []


def test_the_rules_of_kripke_are_found(shared):
    rules = implied_rules(understand(perfcast.read(shared / "data/kripke_stampede2.csv")))
    assert "ppn * threads in (64, 128)" in [rule.text for rule in rules]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"deadline": "1m"}, r"the fastest may take 2 min 1\d s"),
        ({"deadline": "1:30"}, "hours or minutes"),
        ({"constraints": "ranks > 1e6"}, "No configuration meets"),
        ({"efficiency": 70}, "between 0 and 1"),
        ({"goal": "speed"}, "Unknown goal"),
    ],
)
def test_an_impossible_wish_is_named(u_shape, options, message):
    with pytest.raises(PerfcastError, match=message):
        perfcast.best(u_shape, LARGE, **options)


def test_from_the_command_line(cli, u_shape, tmp_path):
    u_shape.save(path := tmp_path / "m.perfcast")
    assert cli("best", path, "size=4000").out.split("\n")[2].split()[:2] == ["64", "4000"]
    limited = cli("best", path, "size=4k", "--with", f"other={path}", "--constraint", "other > 200", "--format", "json")
    assert json.loads(limited.out)[0]["ranks"] == 16
