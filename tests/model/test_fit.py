import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast import PerfcastError, PerfcastWarning

POINT = {"ranks": [6], "size": [3000], "solver": ["gmres"]}


def test_interpolates(scaling_model):
    assert scaling_model.predict(POINT)[0] == pytest.approx(1.5 * 50.5, rel=0.03)
    assert scaling_model.validation.medape < 3
    assert max(scaling_model.importance, key=scaling_model.importance.get) == "ranks"


def test_beyond_the_data_it_warns_and_widens(scaling_model):
    with pytest.warns(PerfcastWarning, match="ranks=256 is 8 times beyond your largest run"):
        table = scaling_model.predict_table({"ranks": [32, 256], "size": 4000, "solver": "cg"})
    assert table["beyond"].tolist() == [1, 8]
    assert table["low"][1] < 0.5 + 400 / 256 < table["high"][1]
    inside, outside = np.log(table["high"] / table["low"])
    assert outside > 2 * inside


def test_intervals_cover_new_runs():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"ranks": rng.integers(1, 200, 2200), "size": rng.integers(1000, 9000, 2200)})
    runs["time"] = (3 + runs["size"] / runs["ranks"]) * rng.lognormal(0, 0.05, len(runs))
    model = perfcast.fit(runs[:200])
    new = runs[200:].query("2 < ranks < 190 and 1200 < size < 8800")
    for level in (0.5, 0.9):
        low, high = model.predict_interval(new, level)
        assert np.mean((low <= new["time"]) & (new["time"] <= high)) == pytest.approx(level, abs=0.07)


def test_pure_noise_is_not_reported_as_skill():
    """Repeats that straddled a split would look perfectly predictable."""
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"n": np.repeat(np.arange(1, 41), 5), "time": np.repeat(rng.lognormal(0, 0.5, 40), 5)})
    assert perfcast.fit(runs).validation.r2 < 0.2


@pytest.mark.parametrize("repeats", [1, 3])
def test_an_outlier_does_not_drag_the_model(repeats):
    ranks = np.repeat(np.arange(1, 21), repeats)
    time = 100 / ranks * np.random.default_rng(0).lognormal(0, 0.01, len(ranks))
    time[9 * repeats] *= 10
    assert perfcast.fit(pd.DataFrame({"ranks": ranks, "time": time})).predict({"ranks": 10}) == pytest.approx(
        10, rel=0.05
    )


def test_three_configurations_are_enough():
    model = perfcast.fit(pd.DataFrame({"ranks": [1, 4, 16], "time": [64, 16, 4]}))
    assert model.predict({"ranks": 8})[0] == pytest.approx(8, rel=0.05)


def test_twenty_parameters():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(rng.choice([1, 2, 3, 5], (260, 19)), columns=[f"x{i}" for i in range(19)])
    runs["layout"] = rng.choice(["a", "b"], len(runs))
    runs["time"] = runs["x0"] ** 2 / runs["x7"] * np.where(runs["layout"] == "a", 1, 2)
    np.testing.assert_allclose(perfcast.fit(runs[:160]).predict(runs[160:]), runs["time"][160:], rtol=0.05)


def test_thousands_of_configurations():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"a": rng.integers(1, 500, 4000), "b": rng.integers(1, 500, 4000)})
    runs["time"] = runs["a"] * np.where(runs["b"] > 250, 2, 1) * rng.lognormal(0, 0.01, len(runs))
    model = perfcast.fit(runs)
    assert model.predict({"a": 100, "b": [200, 300]}) == pytest.approx([100, 200], rel=0.03)
    assert model.validation.medape < 2


@pytest.mark.parametrize("values", [[5, 5, 5, 5, 5], [0, 0, 0, 0, 0], [0, 1, 2, 3, 4], [-2, -1, 0, 1, 2]])
def test_constant_zero_and_negative_targets(values):
    model = perfcast.fit(pd.DataFrame({"n": [1, 2, 3, 4, 5], "time": values}))
    assert model.predict({"n": [1, 2, 3, 4, 5]}) == pytest.approx(values, abs=0.2)


def test_the_order_of_rows_does_not_matter(scaling_runs, scaling_model):
    assert perfcast.fit(scaling_runs[::-1]).predict(POINT) == pytest.approx(scaling_model.predict(POINT), rel=1e-9)


def test_a_setting_that_never_varied_is_refused_or_in_a_table_of_runs_widens_the_interval():
    model = perfcast.fit(pd.DataFrame({"ranks": [1, 2, 4, 8], "tile": 100, "time": [8, 4, 2, 1]}))
    with pytest.raises(PerfcastError, match="Every run had tile=100"):
        model.predict_table({"ranks": 2, "tile": [100, 1000]})
    with pytest.warns(PerfcastWarning, match="every run had 100"):
        table = model.predict_table(pd.DataFrame({"ranks": 2, "tile": [100, 1000]}))
    assert table["high"][1] == pytest.approx(10 * table["high"][0])


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ({"ranks": [2], "size": [1000]}, r"No value for solver.*solver \(cg, gmres\)"),
        (POINT | {"rank": [2]}, "Did you mean 'ranks'"),
        (POINT | {"solver": ["amg"]}, "Choose from: cg, gmres"),
        (POINT | {"ranks": ["many"]}, "ranks must be a finite number"),
        (POINT | {"ranks": [0]}, "ranks must be positive"),
        (POINT | {"ranks": [1, 2], "size": [1, 2, 3]}, "ranks has 2, size has 3"),
        ([1, 2], "DataFrame or a dict"),
    ],
)
def test_wrong_points(scaling_model, points, message):
    with pytest.raises(PerfcastError, match=message):
        scaling_model.predict(points)


def test_wrong_level(scaling_model):
    with pytest.raises(PerfcastError, match="between 0 and 1"):
        scaling_model.predict_interval(POINT, level=90)


def test_real_outliers_among_repeats(shared):
    runs = perfcast.read(shared / "data/miniem_crossroads.csv")
    model = perfcast.fit(runs)
    medians = runs.groupby(["ranks", "cells"], as_index=False).median()
    assert model.to_dict()["kind"] == "rate"
    assert np.median(np.abs(np.log(model.predict(medians) / medians["fom"]))) < 0.05


def test_a_point_off_the_weak_scaling_line_is_beyond_the_data():
    ranks = np.array([1, 2, 4, 8, 16])
    model = perfcast.fit(pd.DataFrame({"ranks": ranks, "atoms": 1000 * ranks, "time": 10 + np.log2(ranks) / 2}))
    with pytest.warns(PerfcastWarning, match="only changed together"):
        table = model.predict_table({"ranks": [16, 1], "atoms": 16000})
    assert table["beyond"].round().tolist() == [1, 16]
    assert table["high"][1] > 150
