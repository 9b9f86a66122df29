"""What must hold of any table. All data is synthetic."""

import numpy as np
import pandas as pd
import pytest

import perfcast

pytestmark = [
    pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]

POINTS = {"ranks": [1, 3, 16, 256], "size": [100, 300, 400, 4000], "solver": ["cg", "lu", "cg", "lu"]}
N = np.arange(1.0, 7.0)
AWKWARD = {
    "constant": {"n": N, "time": 5.0},
    "all zero": {"n": N, "time": 0.0},
    "zeros": {"n": N - 1, "time": N - 1},
    "negatives": {"n": N - 3, "time": 2 - N},
    "collinear": {"n": N, "m": 2 * N, "k": N + 1, "time": 1 / N},
    "1e-9 to 1e12": {"n": np.geomspace(1e-9, 1e12, 6), "time": np.geomspace(1e12, 1e-9, 6)},
    "wild": {"n": [-1e12, -1, 0, 1e-9, 1, 1e12], "time": [1e-9, 1e12, 1, 1e-9, 1e12, 5]},
    "nearly equal": {"n": 1e12 + N, "time": 1 + 1e-15 * N},
    "a category seen once": {"n": N, "kind": list("aaaaab"), "time": N},
}


@pytest.fixture(scope="module")
def runs():
    runs = pd.MultiIndex.from_product([[1, 2, 4, 8, 16], [100, 400], ["cg", "lu"]], names=POINTS).to_frame(index=False)
    law = (3 + runs["size"] / runs["ranks"]) * np.where(runs["solver"] == "cg", 1, 1.5)
    return runs.assign(time=law * np.random.default_rng(0).lognormal(0, 0.05, len(runs)))


@pytest.fixture(scope="module")
def model(runs):
    return perfcast.fit(runs)


@pytest.fixture(scope="module")
def mirrored(runs):
    return perfcast.fit(runs[runs.columns[::-1]])


def band(model, points=POINTS, level=0.9):
    return model.predict_table(points, level)[["low", "predicted", "high"]].to_numpy()


def test_the_order_of_rows_does_not_matter(runs, model):
    assert band(perfcast.fit(runs.sample(frac=1, random_state=0))) == pytest.approx(band(model), rel=1e-9)


def test_the_order_of_columns_barely_matters(mirrored, model):
    """It changes the folds and the trees' draws, as another seed would."""
    points = POINTS | {"size": [100, 300, 400, 400]}
    assert mirrored.predict(points) == pytest.approx(model.predict(points), rel=0.01)
    assert band(mirrored, points) == pytest.approx(band(model, points), rel=0.03)


def test_the_order_of_columns_barely_matters_beyond_two_parameters(mirrored, model):
    assert mirrored.predict(POINTS) == pytest.approx(model.predict(POINTS), rel=0.01)


def test_seconds_and_milliseconds_agree(runs, model):
    in_milliseconds = perfcast.fit(runs.assign(time=1000 * runs["time"]), unit="ms")
    assert band(in_milliseconds) / 1000 == pytest.approx(band(model), rel=1e-3)


def test_intervals_hold_the_prediction_and_widen_with_the_level(model):
    low, predicted, high = np.array([band(model, level=level) for level in (0.01, 0.5, 0.9, 0.999)]).T
    assert np.all((low < predicted) & (predicted < high))
    assert np.all(np.diff(low) < 0) and np.all(np.diff(high) > 0)


@pytest.mark.parametrize("how", ["alone", "by", "source"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_give_finite_bands_that_survive_saving(name, how, tmp_path):
    runs = pd.DataFrame(AWKWARD[name])
    if how == "by":
        model = perfcast.fit(pd.concat([runs.assign(part="x"), runs[:3].assign(part="y")]), by="part", jobs=1)
    else:
        model = perfcast.fit(runs[1:], source=runs) if how == "source" else perfcast.fit(runs)
    points = runs.drop(columns="time")[1:3]
    points = pd.concat([points, points.assign(n=10 * runs["n"].max())])
    found = band(model, points)
    assert np.isfinite(found).all() and np.all(np.diff(found) >= 0)
    model.save(tmp_path / "m.perfcast")
    loaded = perfcast.load(tmp_path / "m.perfcast")
    assert np.array_equal(band(loaded, points), found) and str(loaded) == str(model)
