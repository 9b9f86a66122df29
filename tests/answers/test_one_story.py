"""What never varied is assumed or refused, and every command tells the same story. The runs are synthetic."""

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast import PerfcastError, PerfcastWarning
from perfcast.runs.grid import grid

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

COUNTS = [1, 2, 4, 8, 16, 32]


def test_a_larger_size_than_every_run_had_costs_more(cases):
    with pytest.warns(PerfcastWarning, match="work is taken as proportional"):
        found = perfcast.budget(cases / "size-ignored/runs.csv", cases / "size-ignored/plan.csv")
    assert found.rows["predicted"][0] * 160 / 3600 == pytest.approx(27.9, rel=0.04) and found.low < 27.9 < found.high


def test_one_problem_is_not_fastest_on_the_fewest_nodes_of_a_weak_study(cases):
    table = perfcast.predict(cases / "size-ignored/weak.csv", "nodes=8,32,128 cells=32M")
    assert table["predicted"].tolist() == pytest.approx([448, 120, 32], rel=0.06)


@pytest.mark.parametrize(
    ("values", "law", "point"),
    [
        ({"nodes": COUNTS, "cells": [1e6]}, "time_s = 3 + cells / nodes / 1e4", {"nodes": 64, "cells": 16e6}),
        ({"gpus": COUNTS, "atoms": [1e5]}, "ns_per_day = 1 / (0.001 + atoms / gpus / 1e6)", {"gpus": 2, "atoms": 1e6}),
        ({"ranks": COUNTS, "nx": [64], "ny": [64]}, "s_per_step = nx * ny / ranks", {"ranks": 8, "nx": 256, "ny": 128}),
        (
            {"ranks": COUNTS, "cells_per_rank": [100]},
            "time_s = cells_per_rank * ranks**0.1",
            {"ranks": 8, "cells_per_rank": 400},
        ),
        (
            {"nodes": [4], "atoms": [1e4, 1e5, 1e6, 1e7]},
            "time_s = 1 + atoms / nodes / 1e3",
            {"nodes": 32, "atoms": 8e6},
        ),
        ({"block": [1, 2, 4, 8], "bytes": [1e6]}, "time_s = bytes / 1e6 * (1 + 1 / block)", {"block": 4, "bytes": 1e5}),
    ],
    ids=str,
)
def test_the_fields_assumption_is_made_and_stated(values, law, point):
    model, truth = perfcast.fit(grid(values).eval(law)), grid(point).eval(law).iloc[0, -1]
    with pytest.warns(PerfcastWarning, match="but every run had .* is taken"):
        row = perfcast.predict(model, point).iloc[0]
    assert row["predicted"] == pytest.approx(truth, rel=0.05)
    assert row["low"] < truth / 1.2 and row["high"] > truth * 1.2
    assert model.predict(grid(point))[0] == row["predicted"]


def test_an_edge_that_grew_with_the_ranks_counts_cubed():
    runs = grid({"nx": [100, 200, 300, 400]}).eval("ranks = (nx / 100) ** 3").eval("time_s = 50 + ranks / 100")
    assert perfcast.predict(runs, "ranks=8 nx=400")["predicted"][0] == pytest.approx(400, rel=0.05)


@pytest.mark.parametrize(("name", "value"), [("cutoff", 12), ("nx", 64), ("threads", 2)])
def test_what_the_field_says_nothing_of_is_refused(name, value):
    model = perfcast.fit(grid({"nodes": COUNTS, name: [value]}).eval("time_s = 3 + 100 / nodes"))
    for command in perfcast.predict, perfcast.walltime, perfcast.scaling, perfcast.best:
        with pytest.raises(PerfcastError, match=f"Every run had {name}={value}"):
            command(model, {"nodes": 4, name: 2 * value})


def test_suggest_prices_a_run_as_predict_does(cases):
    runs = cases / "suggest-cost/runs.csv"
    rows = perfcast.suggest(runs, ranges="atoms=4096 nodes=1:64:x2", count=3, costs=True)
    assert rows["predicted"].tolist() == pytest.approx(perfcast.fit(runs).predict(rows[["atoms", "nodes"]]))
    batch = perfcast.suggest(runs, ranges="atoms=1024,2048 nodes=1:64:x2", count=8, budget=40)
    assert 0 < batch.eval("nodes * (2e-5 * atoms**3 / nodes**0.9 + 5 + 0.02 * atoms) / 3600").sum() < 50


@pytest.mark.parametrize(
    "law", ["time_s = size ** 2 / 1e4 / ranks", "s_per_step = size / ranks", "gflops = ranks ** 0.9"]
)
def test_suggest_agrees_with_predict_on_any_target(law):
    runs = grid({"size": [100, 200, 400], "ranks": [1, 2, 4]}).eval(law)
    rows = perfcast.suggest(runs, ranges="size=3200 ranks=1:64:x2", goal="learn", costs=True)
    assert rows["predicted"].tolist() == pytest.approx(perfcast.fit(runs).predict(rows[["size", "ranks"]]))


def test_a_law_is_not_offered_where_it_leaves_the_interval(cases, cli):
    done = cli("predict", cases / "budget-total-outside-interval/runs.csv", "ranks=65536")
    assert "≈" not in done.err and "Believe" not in done.err
    runs = pd.read_csv(cases / "budget-total-outside-interval/runs.csv").assign(kernel="a")
    group = perfcast.fit(pd.concat([runs, runs.assign(kernel="b", time_s=2000 / runs["ranks"])]), by="kernel")
    table = group.predict_table({"ranks": [65536]}).set_index("kernel")
    for name, row in table.iterrows():
        terms = group[name].to_dict()["law"]["terms"]
        by_law = sum(
            t["coefficient"] * 65536 ** t["exponents"].get("ranks", 0) * 16 ** t["logs"].get("ranks", 0) for t in terms
        )
        assert bool(row["law"]) == (row["low"] <= by_law <= row["high"])


@pytest.mark.parametrize("seed", range(6))
def test_where_scaling_stops_paying_agrees_with_the_runs(seed):
    rng, nodes = np.random.default_rng(seed), 2 ** np.arange(8)
    times = (100 / nodes + rng.uniform(0.1, 30) * nodes ** rng.uniform(0, 0.7)) * rng.lognormal(0, 0.1, 8)
    for payoff in perfcast.fit(pd.DataFrame({"nodes": nodes, "time_s": times})).to_dict()["scaling"]:
        if (fastest := payoff["fastest_at"]) and fastest <= 128:
            assert (fastest == 1) <= (times.argmin() == 0)
        stops = [
            n for n, a, b, c in zip(nodes, times, times[1:], times[2:], strict=False) if a / b < 1.2 and a / c < 1.44
        ]
        assert all(payoff["stops_at"] <= count for count in stops)


@pytest.mark.parametrize(("step", "seconds", "at"), [(1.0, 3000, 600), (0.02, 40, 900), (30.0, 9000, 350)])
def test_one_stall_may_or_may_not_recur(step, seconds, at, caplog):
    caplog.set_level("INFO", "perfcast")
    steps = np.arange(10, 1001, 10)
    found = perfcast.eta(pd.DataFrame({"step": steps, "elapsed": step * steps + seconds * (steps >= at)}), 10_000)
    assert found["low"] <= 10_000 * step + seconds < found["total"] < 10_000 * step + 2.5 * seconds
    assert found["high"] >= 10_000 * step + 10 * seconds and "paused once" in caplog.text


def test_the_stall_of_a_log_is_named(cases, cli):
    done = cli("eta", cases / "eta-one-stall/log.csv", "--steps", 10_000, "--format", "csv")
    found = dict(zip(*(line.split(",") for line in done.out.splitlines()), strict=True))
    assert float(found["low"]) <= 13_000 and "paused once" in done.err


@pytest.mark.parametrize(
    ("axis", "by", "times"),
    [
        ("nodes", "region", [4, 1.7, 1.7, 0.9, 0.5, 2.3, 18, 0.02]),
        ("ranks", "kernel", [90, 40, 300, 9, 70, 3, 200, 2]),
        ("size", "solver", [1, 30, 2, 50, 3, 400, 9, 20]),
    ],
)
def test_a_poor_law_does_not_stand_beside_a_prediction_that_it_contradicts(axis, by, times):
    counts = 2 ** np.arange(8)
    runs = pd.DataFrame({axis: [*counts, *counts], by: ["wild"] * 8 + ["calm"] * 8, "time_s": [*times, *800 / counts]})
    group = perfcast.fit(pd.concat([runs, runs.assign(time_s=1.01 * runs["time_s"])]), by=by)
    laws = perfcast.predict(group, {axis: 64}).set_index(by)["law"]
    assert laws.to_dict() == {"wild": "", "calm": f"804/{axis}"}
