"""A larger problem, more nodes and many more steps. The runs are synthetic unless a test takes `shared`."""

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.api.handles import unwrapped
from perfcast.runs.grid import grid

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")


def timed(values, law, noise=0.01, target="time [s]"):
    runs = grid(values)
    return runs.assign(**{target: runs.eval(law) * np.random.default_rng(0).lognormal(0, noise, len(runs))})


def check(model, point, truth, within):
    row = model.predict_table(point).iloc[0]
    assert row["predicted"] == pytest.approx(truth, rel=within)
    assert row["low"] < truth < row["high"]
    return row["high"] / row["low"]


STEPS = {"nodes": [1, 2, 4, 8, 16], "steps": [100, 200, 400, 1000]}


@pytest.mark.parametrize("choice", [{}, {"method": "law"}, {"formula": "a + b / nodes"}])
def test_a_million_steps_are_proportional(choice):
    model = perfcast.fit(timed(STEPS, "steps * (0.05 + 1 / nodes)"), **choice)
    assert check(model, {"nodes": 4, "steps": 1e6}, 3e5, 0.03) < 1.5
    assert "proportional to steps" in str(model) and "log2(steps)" not in model.law


@pytest.mark.parametrize("startup", ["30", "60 / nodes"])
def test_start_up_is_paid_once(startup):
    model = perfcast.fit(timed(STEPS, f"{startup} + steps * (0.05 + 1 / nodes)"))
    check(model, {"nodes": 16, "steps": 1e6}, 112_500, 0.05)


def test_steps_alone_are_enough():
    model = perfcast.fit(timed({"iterations": [10, 20, 50, 100]}, "5 + 0.5 * iterations"))
    check(model, {"iterations": 1e5}, 50_005, 0.1)


@pytest.mark.parametrize("law", ["steps ** 2 / nodes", "100 / nodes + 0 * steps"])
def test_the_runs_overrule_proportion(law):
    model = perfcast.fit(timed(STEPS, law), roles={"steps": "steps"})
    assert "is not proportional to steps" in str(model)
    check(model, {"nodes": 4, "steps": 2000}, grid({"nodes": [4], "steps": [2000]}).eval(law)[0], 0.25)


@pytest.mark.parametrize("formula", [None, "steps * (a + b / nodes)"])
def test_steps_that_never_varied(formula):
    runs = timed({"nodes": [1, 2, 4, 8, 16, 32], "steps": [1000]}, "100 + 900 / nodes", noise=0.001)
    model, point = perfcast.fit(runs, formula=formula), {"nodes": 8, "steps": 100_000}
    with pytest.warns(perfcast.PerfcastWarning, match="every step is taken to cost the same"):
        check(model, point, 21_250, 0.01)
    assert 21_250 < perfcast.walltime(model, point).seconds < 28_000


def test_a_role_declares_or_denies_steps():
    runs = timed({"nodes": [1, 2, 4, 8], "steps": [10], "laps": [5]}, "100 / nodes")
    model = perfcast.fit(runs, roles={"steps": "setting", "laps": "steps"})
    assert model.predict({"nodes": 2, "laps": 15}) == pytest.approx(150, rel=0.03)
    with pytest.raises(perfcast.PerfcastError, match="Every run had steps=10"):
        model.predict({"nodes": 2, "steps": 100})
    each = perfcast.fit(runs.rename(columns={"time [s]": "time_per_step"}))
    assert each.predict({"nodes": 2, "steps": 100}) == pytest.approx(50, rel=0.03)


def test_a_million_steps_of_the_example():
    model = perfcast.fit("example:lammps")
    low, high = model.predict_interval({"atoms": 20000, "cutoff": 2.5, "steps": 1e6, "ranks": 2})
    assert high / low < 2 and "log2(steps)" not in model.law


RANKS = [1, 2, 4, 8, 16, 32, 64]


@pytest.mark.parametrize(
    ("sizes", "cells", "larger"),
    [
        ({"atoms": [1e4, 4e4, 16e4]}, "atoms", {"atoms": 256e4}),
        ({"edge": [20, 32, 50]}, "edge ** 3", {"edge": 128}),
        ({"n": [100, 200, 400]}, "n ** 2", {"n": 1600}),
        ({"nx": [20, 40], "ny": [20, 40], "nz": [20, 50]}, "nx * ny * nz", {"nx": 128, "ny": 128, "nz": 128}),
        ({"cells_per_rank": [500, 2000, 8000]}, "cells_per_rank * ranks", {"cells_per_rank": 5000}),
        ({"level": [4, 5, 6]}, "8 ** level", {"level": 7}),
    ],
)
def test_a_small_problem_teaches_the_large_one(sizes, cells, larger):
    law = f"1e-3 * ({cells}) / ranks + 0.5 + 0.05 * ranks ** 0.3"
    roles = {name: name if name == "edge" else "size" for name in sizes if name in ("edge", "level")}
    point = larger | {"ranks": 512}
    check(perfcast.fit(timed(sizes | {"ranks": RANKS}, law), roles=roles), point, grid(point).eval(law)[0], 0.3)


def test_a_side_that_follows_another_counts_towards_the_size():
    law = "1e-4 * nx * nx * nz / ranks + 0.5"
    runs = timed({"nx": [32, 64, 128], "nz": [20, 40], "ranks": RANKS}, law).eval("ny = nx")
    point = {"nx": 512, "nz": 80, "ranks": 256}
    check(perfcast.fit(runs, params="nx,ny,nz,ranks"), point, grid(point).eval(law)[0], 0.15)


@pytest.mark.parametrize(("target", "work"), [("ns/day", "1"), ("cells/s", "atoms")])
def test_a_rate_and_a_category_ride_along(target, work):
    law = f"{work} / (1e-3 * atoms / ranks + 0.5) * (1 + (build == 'fast'))"
    runs = timed({"build": ["fast", "slow"], "atoms": [1e4, 4e4, 16e4], "ranks": RANKS}, law, target=target)
    point = {"build": "fast", "atoms": 128e4, "ranks": 256}
    check(perfcast.fit(runs), point, grid(point).eval(law)[0], 0.2)


def test_the_backtest_is_of_the_law_that_predicts():
    runs = timed({"level": [4, 5, 6], "ranks": RANKS}, "1e-3 * 8 ** level / ranks + 0.5")
    assert max(test.error for test in perfcast.fit(runs, roles={"level": "size"}).backtests) < 0.2


def test_only_the_product_of_the_processes_need_be_measured():
    model = perfcast.fit(timed({"nodes": [1, 2, 4], "ppn": [4, 8, 16, 32, 64]}, "10 + 1000 / (nodes * ppn)"))
    check(model, {"nodes": 32, "ppn": 4}, 17.8, 0.12)
    assert model.predict_table({"nodes": 32, "ppn": 4})["beyond"][0] == 8


def test_a_smooth_grid_is_not_sure_just_past_its_edge():
    model = perfcast.fit(timed({"size": np.arange(100, 1001, 100), "ranks": [1, 2, 4]}, "size / ranks", noise=0.001))
    low, high = model.predict_interval({"size": 1200, "ranks": 2})
    assert low < 0.98 * 600 and high > 1.02 * 600


def test_repeats_that_agree_are_believed_there_and_further_out():
    runs = timed({"ranks": [1, 2, 4, 8, 16, 32, 64, 128], "run": [1, 2, 3]}, "3 + 1000 / ranks + 390 * (ranks > 64)")
    model = perfcast.fit(runs)
    at, beyond = model.predict({"ranks": [128, 256]})
    assert at == pytest.approx(400, rel=0.03) and beyond > 150
    assert perfcast.best(model, {"ranks": 2 ** np.arange(11)})["ranks"][0] == 64


def test_a_measured_slowdown_is_believed(shared):
    model = perfcast.fit(shared / "data/specmpi_endeavor.csv")
    check(model, {"benchmark": "143.dleslie", "ranks": 3072}, 828, 0.02)


def test_a_slow_mode_stays_in_the_limit():
    runs = timed({"ranks": [1, 2, 4, 8, 16, 32, 64, 128], "run": range(1, 11)}, "1e5 / ranks * (1 + (run > 7))", 0.02)
    with pytest.warns(perfcast.PerfcastWarning, match="Several runs nearby"):
        assert perfcast.walltime(runs.drop(columns="run"), {"ranks": 8}, margin="0").quantile > 25_000


def test_noise_differs_among_configurations():
    runs = timed({"job": ["steady", "wild"], "nodes": [1, 2, 4], "run": range(1, 21)}, "4000 / nodes")
    runs["time [s]"] *= np.random.default_rng(1).lognormal(0, 0.3 * (runs["job"] == "wild"))
    _, (steady, wild) = perfcast.fit(runs, params="job,nodes").predict_interval({"job": ["steady", "wild"], "nodes": 2})
    assert steady < 2200 and wild > 2800


def test_a_run_that_was_set_aside_is_named():
    times = [16.141, 8.4793, 4.7904, 3.5622, 2.8265, 2.5069, 2.2418, 3.9026, 1.8323]
    model = perfcast.fit(pd.DataFrame({"workers": [1, 2, 4, 6, 8, 10, 12, 16, 20], "time": times}))
    with pytest.warns(perfcast.PerfcastWarning, match=r"at workers=16, gave 3\.9 "):
        model.predict({"workers": 24})
    assert unwrapped(model).forecast({"workers": 3}).notes == []


def test_an_upturn_beyond_the_data_lies_inside_the_interval():
    runs = timed({"ranks": [100, 200, 400, 800], "run": [1, 2, 3]}, "60 + 64000 / ranks + 4e-5 * ranks ** 2", 0.004)
    low, high = perfcast.fit(runs).predict_interval({"ranks": 1600})
    assert low < 202 < high


def test_saw_teeth_need_the_support_of_the_runs(shared):
    predicted = perfcast.fit(shared / "data/opensbli_archer2.csv").predict({"nodes": [511, 512, 513], "threads": 1})
    assert predicted.max() < 1.02 * predicted.min()
    ranks = [4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128]
    toothed = perfcast.fit(timed({"ranks": ranks}, "(1 + 100 / ranks) * (1 + 0.4 * (ranks % 3 == 0))"))
    assert np.divide(*toothed.predict({"ranks": [63, 64]})) == pytest.approx(1.4, rel=0.1)


def test_each_category_has_its_own_limit():
    runs = timed({"code": ["early", "late"], "ranks": 2 ** np.arange(10)}, "1000 / ranks + 4 + 60 * (code == 'early')")
    limits = {limit["held"]["code"]: limit["stops_at"] for limit in perfcast.fit(runs).to_dict()["scaling"]}
    # A doubling gains 1.2 where the constant is twice the divided work.
    assert limits == {"early": pytest.approx(31, rel=0.25), "late": pytest.approx(500, rel=0.4)}


@pytest.mark.parametrize(
    ("values", "law"),
    [
        ({"cells": [1e6, 2e6, 4e6]}, "2e-6 * cells + steps * (0.001 + 1e-6 * cells / ranks)"),
        ({}, "0.1 * ranks + steps * (0.002 + 1 / ranks)"),
        ({}, "30 + steps * (0.002 + 0.4 / ranks)"),
    ],
)
def test_start_up_may_be_long_or_grow_with_the_size_or_the_ranks(values, law):
    model = perfcast.fit(timed(values | {"ranks": [4, 8, 16, 32], "steps": [50, 100, 200]}, law, noise=0.005))
    point = {name: given[-1] for name, given in values.items()} | {"ranks": 32, "steps": 1e6}
    assert check(model, point, grid(point).eval(law)[0], 0.2) < 2.2


def test_steps_that_only_changed_with_the_ranks_get_no_start_up():
    runs = timed({"ranks": RANKS}, "100 * ranks * (0.01 + 1 / ranks)").eval("steps = 100 * ranks")
    check(perfcast.fit(runs), {"ranks": 4, "steps": 1e6}, 260_000, 0.1)


@pytest.mark.parametrize("name", ["max_iter", "maxsteps", "ncycles", "sim_days", "simulated_years"])
def test_other_names_for_steps(name):
    model = perfcast.fit(timed({"ranks": RANKS, name: 100}, f"{name} / ranks"))
    check(model, {"ranks": 4, name: 1e5}, 25_000, 0.05)


@pytest.mark.parametrize("target", ["ns_day", "time_per_step"])
def test_more_steps_change_neither_a_rate_nor_the_time_of_one_step(target):
    model = perfcast.fit(timed({"ranks": RANKS, "steps": 100}, "2 + 0 * ranks", target=target))
    assert check(model, {"ranks": 4, "steps": 1e6}, 2, 0.05) < 1.2


def test_a_point_within_both_ranges_may_be_far_from_every_run():
    runs = timed({"cells": [1e6, 4e6, 16e6, 64e6], "ranks": 2 ** np.arange(9)}, "1e-5 * cells / ranks + 0.2")
    model = perfcast.fit(runs.query("2.5e5 <= cells / ranks <= 1e6"))
    assert check(model, {"cells": 64e6, "ranks": 1}, 640, 0.2) > 1.5
    inside, outside = model.predict_table({"cells": 1e6, "ranks": [256, 257]})[["low", "high"]].to_numpy()
    np.testing.assert_allclose(inside, outside, rtol=0.05)


@pytest.mark.parametrize(
    ("size", "sharer", "divider"), [("cells_per_rank", "ranks", "threads"), ("cells_per_node", "nodes", "ppn")]
)
def test_threads_share_their_ranks_cells_and_ranks_their_nodes(size, sharer, divider):
    runs = timed({size: [1e6, 4e6], sharer: [1, 2, 4, 8], divider: [1, 2, 4]}, f"1e-5 * {size} / {divider} + 0.2")
    check(perfcast.fit(runs), {size: 4e6, sharer: 8, divider: 16}, 2.7, 0.35)


def test_categories_whose_work_grows_differently_share_no_law():
    law = "(1e-9 * cells ** 2 * (solver == 'direct') + 1e-4 * cells * (solver == 'mg')) / ranks + 0.01"
    runs = timed({"solver": ["direct", "mg"], "cells": [1e4, 2e4, 4e4, 8e4], "ranks": [1, 2, 4, 8]}, law)
    check(perfcast.fit(runs), {"solver": "mg", "cells": 128e4, "ranks": 8}, 16, 0.5)


@pytest.mark.parametrize(("ranks", "effect"), [(RANKS, "leans towards it"), (np.arange(2, 40, 2), "hardly moves")])
def test_the_warning_says_what_an_odd_run_did_to_the_prediction(ranks, effect):
    model = perfcast.fit(timed({"ranks": ranks}, "(100 / ranks + 1) * (1 + 4 * (ranks == 8))"))
    with pytest.warns(perfcast.PerfcastWarning, match=effect):
        assert (model.predict({"ranks": 8})[0] < 20) == (effect == "hardly moves")


@pytest.mark.parametrize("method", ["auto", "law", "gbr", "knn", "gp", "sbm", "dt"])
def test_every_method_follows_the_steps(method):
    runs = pd.DataFrame([(p, s) for p in (1, 2, 3, 4, 6, 8) for s in (100, 200, 400)], columns=["ranks", "steps"])
    model = perfcast.fit(runs.assign(time=runs.eval("2 + 0.5 * steps / ranks")), method=method)
    short, long = model.predict({"ranks": 4, "steps": [400, 400_000]})
    assert long / short == pytest.approx(50_002 / 52, rel=0.1)
