"""The forecast follows clear runs. All runs are synthetic, and each test's first case is one that 0.2.0 got wrong."""

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.runs.grid import grid

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

RANKS = [1, 2, 4, 8, 16, 32]


def timed(values, law, noise=0.01, target="time [s]"):
    runs = grid(values)
    return runs.assign(**{target: runs.eval(law) * np.random.default_rng(0).lognormal(0, noise, len(runs))})


def follows(values, law, point, within, noise=0.01, target="time [s]", **options):
    model = perfcast.fit(timed(values, law, noise, target), params=list(values), **options)
    table, truth = model.predict_table(grid(point)), grid(point).eval(law).to_numpy(float)
    np.testing.assert_allclose(table["predicted"], truth, rtol=within)
    assert ((table["low"] < truth) & (truth < table["high"])).all()
    return model


@pytest.mark.parametrize(
    ("law", "atoms"),
    [
        ("2e-5 * atoms ** 3", [64, 128, 216, 512]),
        ("1e-6 * atoms ** 3.6", [64, 128, 256, 512]),
        ("0.1 * atoms ** 1.5", [100, 200, 300, 400, 500]),
        ("atoms ** 0.5", [32, 64, 128, 256, 512]),
    ],
)
def test_any_power_of_a_size(law, atoms):
    follows({"atoms": atoms}, law, {"atoms": [2000]}, 0.1, noise=0.005)


@pytest.mark.parametrize(
    ("law", "atoms"),
    [
        ("2e-5 * atoms ** 3 + 4e-3 * atoms ** 2", [64, 128, 256, 512]),
        ("1e-3 * atoms ** 2 + 0.2 * atoms", [32, 64, 128, 256, 512]),
        ("1e-6 * atoms ** 3 + 10", [32, 64, 128, 256, 512]),
        ("1e-8 * atoms ** 4 + 2e-6 * atoms ** 3", [32, 64, 128, 256, 512]),
    ],
)
def test_a_sum_of_powers(law, atoms):
    follows({"atoms": atoms}, law, {"atoms": [2048]}, 0.15, noise=0.005)


@pytest.mark.parametrize(
    "law",
    [
        "size / 1000 * (0.02 + 0.98 / ranks) + 0.5",
        "size / 1000 * (0.1 + 0.9 / ranks)",
        "(size / 1e5) ** 2 * (0.03 + 0.97 / ranks)",
        "size / 1000 / ranks + 0.1 * ranks + 2",
    ],
)
def test_what_does_not_divide_is_kept_in_a_larger_problem_on_more_ranks(law):
    point = {"ranks": [512], "size": [25_600_000]}
    model = follows({"ranks": RANKS, "size": [1e5, 4e5, 16e5]}, law, point, 0.2)
    assert perfcast.walltime(model, point).seconds > grid(point).eval(law)[0]


@pytest.mark.parametrize(
    ("third", "best"),
    [("800 / ranks + 2 * ranks", 16), ("800 / ranks + 0.8 * ranks", 32), ("2000 / ranks + 5 + 6 * ranks", 16),
     ("300 / ranks + 4 * ranks", 8)],
)  # fmt: skip
def test_a_code_that_turns_back_up_keeps_its_shape_beside_codes_that_do_not(third, best):
    law = f"(code == 'a') * 1000 / ranks + (code == 'b') * (100 + 500 / ranks) + (code == 'c') * ({third})"
    codes = ["a", "b", "c"]
    model = follows({"code": codes, "ranks": RANKS}, law, {"code": codes, "ranks": [64, 128, 512]}, 0.2)
    assert perfcast.best(model, {"code": "c", "ranks": 2 ** np.arange(10)})["ranks"][0] == best


@pytest.mark.parametrize(
    ("axis", "clean", "other"),
    [
        ("nodes", "900 / nodes", "900 / nodes + 60"),
        ("gpus", "50 / gpus + 1", "40 / gpus + 0.1 * gpus"),
        ("size", "size", "size + 0.02 * size ** 2"),
    ],
)
def test_a_category_does_not_take_on_the_overhead_of_another(axis, clean, other):
    law = f"(library == 'new') * ({clean}) + (library == 'old') * ({other})"
    follows({"library": ["new", "old"], axis: RANKS}, law, {"library": ["new"], axis: [512]}, 0.2)


@pytest.mark.parametrize(("last", "is_odd"), [("2 * ranks", False), ("60 * (ranks == 32)", True)])
def test_a_turn_that_the_backtest_foresaw_is_no_odd_run(last, is_odd, recwarn):
    law = f"(code == 'a') * 1000 / ranks + (code == 'b') * (100 + 500 / ranks) + (code == 'c') * (800 / ranks + {last})"
    perfcast.fit(timed({"code": ["a", "b", "c"], "ranks": RANKS}, law)).predict({"code": "c", "ranks": 64})
    assert any("A run nearby" in str(warning.message) for warning in recwarn) == is_odd


@pytest.mark.parametrize("power", [2, 1.5, 3, 0.5])
def test_each_solver_keeps_its_own_power(power):
    law = f"(solver == 'mg') * size / 1e5 + (solver == 'direct') * (size / 1e5) ** {power}"
    solvers = ["mg", "direct"]
    follows({"solver": solvers, "size": [1e4, 3e4, 1e5, 3e5]}, law, {"solver": solvers, "size": [3e6]}, 0.12)


@pytest.mark.parametrize(("name", "power"), [("resolution_km", 3), ("mesh_size", 3), ("dx", 2), ("size", 1)])
def test_smaller_may_mean_more_work(name, power):
    law, point = f"3 + 640 * (25 / {name}) ** {power} / nodes", {"nodes": [8, 64], name: [10, 5]}
    follows({"nodes": [1, 2, 4, 8], name: [100, 50, 25]}, law, point, 0.15)


@pytest.mark.parametrize(
    ("values", "law"),
    [
        ({}, "60 + 0.01 * steps"),
        ({}, "25 + 0.01 * steps"),
        ({"nodes": [1, 2, 4, 8]}, "(600 + 0.05 * steps) / nodes"),
        ({"nodes": [1, 2, 4, 8]}, "100 + 0.05 * steps / nodes"),
    ],
)
def test_start_up_may_be_larger_than_the_steps(values, law):
    point = {name: [4] for name in values} | {"steps": [1e6]}
    model = follows(values | {"steps": [100, 200, 500, 1000]}, law, point, 0.12, noise=0.002)
    assert "is not proportional" not in str(model)


@pytest.mark.parametrize("seed", range(4))
def test_a_constant_start_up_is_not_taken_for_hundreds_of_steps(seed):
    runs, law = grid({"atoms": [500, 864, 1372, 2048], "steps": [50, 100, 200]}), "0.38 + 5e-7 * atoms * steps"
    runs = pd.concat([runs] * 3, ignore_index=True)
    runs["time [s]"] = runs.eval(law) * np.random.default_rng(seed).lognormal(0, 0.025, len(runs))
    row = perfcast.fit(runs).predict_table({"atoms": 8192, "steps": 20_000}).iloc[0]
    assert row["low"] < 82.3 < row["high"]
    assert row["predicted"] == pytest.approx(82.3, rel=0.4)


@pytest.mark.parametrize(
    ("values", "law", "noise"),
    [
        ({}, "7 + 0 * size", 0.01),
        ({"ranks": RANKS}, "5 + 100 / ranks", 0.01),
        ({"ranks": RANKS}, "5 + 100 / ranks", 0.08),
        ({"ranks": RANKS}, "100 / ranks * (1 + 0.5 * (ranks == 4) + 0.8 * (ranks > 8))", 0.03),
    ],
)
def test_a_size_without_effect_is_not_made_to_grow(values, law, noise):
    point = {name: [8] for name in values} | {"size": [64_000]}
    follows(values | {"size": [1000, 2000, 4000, 8000, 16_000]}, law, point, 0.15, noise)


@pytest.mark.parametrize("noise", [0.01, 0.05])
@pytest.mark.parametrize("power", [1, 3])
def test_a_name_hardly_moves_a_forecast(power, noise):
    runs = timed({"ranks": RANKS, "size": [100, 200, 400]}, f"1 + 30 * (size / 100) ** {power} / ranks", noise)
    as_size = perfcast.fit(runs).predict({"ranks": 64, "size": 1600})
    renamed = perfcast.fit(runs.rename(columns={"size": "nbands"}), roles={"nbands": "setting"})
    assert renamed.predict({"ranks": 64, "nbands": 1600}) == pytest.approx(as_size, rel=0.1)


def test_errors_do_not_compound_when_three_of_seven_settings_are_out_of_range():
    rng, law = np.random.default_rng(0), "0.01 * groups * angles ** 0.5 * zones / ranks * (1 + 0.2 * order) + 0.5"
    names = ["groups", "angles", "zones", "ranks", "order", "block", "sets"]
    runs = pd.DataFrame(2 ** rng.integers(3, 7, (120, 7)), columns=names).eval("order = order / 8")
    model = perfcast.fit(runs.assign(time=runs.eval(law) * rng.lognormal(0, 0.03, 120)), params=names)
    points = runs[:20].assign(groups=256, zones=256, ranks=2)
    np.testing.assert_allclose(model.predict(points), points.eval(law), rtol=0.25)


def rough_table():
    return timed({"ranks": RANKS, "size": [1e5, 4e5, 16e5]}, "size / 1000 / ranks + 2 * ranks ** 0.4", noise=0.08)


def test_the_seed_does_not_move_a_forecast():
    point = {"ranks": [128, 512], "size": 64e5}
    bands = [perfcast.fit(rough_table(), seed=seed).predict_table(point) for seed in range(2)]
    assert np.ptp(np.log([band[["predicted", "low", "high"]] for band in bands]), axis=0).max() == 0


@pytest.mark.parametrize("values", [[1, 2, 3, 4], [10, 100, 1000], ["x", "y"]])
def test_an_irrelevant_column_hardly_moves_a_forecast(values):
    runs, point = rough_table(), {"ranks": 128, "size": 64e5}
    extended = runs.assign(knob=np.random.default_rng(1).choice(values, len(runs)))
    with_it = perfcast.fit(extended, params="ranks,size,knob").predict(point | {"knob": values[0]})
    assert with_it == pytest.approx(perfcast.fit(runs).predict(point), rel=0.1)


@pytest.mark.parametrize("slowdown", [1.5, 2, 5, 0.5])
def test_an_interval_is_as_wide_as_the_error_of_the_backtest(slowdown):
    model = perfcast.fit(timed({"ranks": 2 ** np.arange(9)}, f"1000 / ranks * {slowdown} ** (ranks > 64)"))
    (test,) = model.to_dict()["backtests"]
    row = model.predict_table({"ranks": 256 * test["factor"]}).iloc[0]
    assert min(row["high"] / row["predicted"], row["predicted"] / row["low"]) > 1 + test["error"] > 1.2
