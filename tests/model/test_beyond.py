"""Extrapolation and cliffs, on synthetic runs unless a test takes `shared`."""

import numpy as np
import pandas as pd
import pytest

import perfcast

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

RANKS = 2 ** np.arange(8)
LAWS = {
    "Amdahl": lambda p: 2 + 100 / p,
    "turns back up": lambda p: 1 + 300 / p + 0.05 * p,
    "logarithmic": lambda p: 5 + 2 * np.log2(p),
    "linear": lambda p: 3 + 0.2 * p,
}


def curve(law, values=RANKS, noise=0.005, seed=0, axis="ranks", target="time"):
    scatter = np.random.default_rng(seed).lognormal(0, noise, len(values))
    return pd.DataFrame({axis: values, target: law(values) * scatter})


def cliffs_of(runs):
    return perfcast.fit(runs).cliffs


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)
def test_a_textbook_law_is_predicted_at_eight_times_the_ranks(law, seed):
    row = perfcast.fit(curve(law, seed=seed)).predict_table({"ranks": 1024}).iloc[0]
    assert row["predicted"] == pytest.approx(law(1024), rel=0.1)
    assert row["low"] < law(1024) < row["high"]


def test_a_rate_saturates():
    runs = curve(lambda n: 80 * n / (n + 16), axis="size", target="throughput")
    assert perfcast.fit(runs).predict({"size": 2048}) == pytest.approx(80, rel=0.1)


def test_a_category_that_has_not_bent_yet_learns_from_one_that_has():
    def law(knee):
        return lambda n: 1 + n / knee

    parts = [curve(law(knee), axis="size", seed=knee).assign(kernel=f"k{knee}") for knee in (4, 8, 16, 32, 256)]
    predicted = perfcast.fit(pd.concat(parts)).predict({"size": 2048, "kernel": "k256"})
    assert predicted == pytest.approx(9, rel=0.2)


def test_two_axes_go_beyond_at_once(scaling_model):
    row = scaling_model.predict_table({"ranks": 128, "size": 16000, "solver": "gmres"}).iloc[0]
    assert row["predicted"] == pytest.approx(19.5, rel=0.15)
    assert row["low"] < 19.5 < row["high"]


@pytest.mark.parametrize("edge", [1, 32])
def test_prediction_and_interval_are_continuous_at_the_edge(scaling_model, edge):
    table = scaling_model.predict_table(
        {"ranks": edge * np.array([1 - 1e-6, 1, 1 + 1e-6]), "size": 3000, "solver": "cg"}
    )
    for column in ("predicted", "low", "high"):
        assert np.ptp(np.log(table[column])) < 1e-3


def test_the_interval_is_wider_when_the_runs_cannot_tell_the_laws_apart():
    def width(runs):
        low, high = perfcast.fit(runs).predict_interval({"ranks": 8 * runs["ranks"].max()})
        return np.log(high / low)[0]

    settled = curve(lambda p: 20 + 100 / p)
    open_ended = curve(lambda p: 2 + 100 / p, RANKS[:4], noise=0.05)
    assert width(open_ended) > 2 * width(settled)


def test_the_backtest_sees_a_trend_that_breaks_at_the_largest_runs():
    steady = perfcast.fit(curve(lambda p: 100 / p))
    broken = perfcast.fit(curve(lambda p: 100 / p * np.where(p > 32, 3, 1)))
    (good,), (bad,) = steady.backtests, broken.backtests
    assert (good.known_up_to, good.factor) == (32, pytest.approx(4))
    assert good.error < 0.1
    assert bad.error == pytest.approx(2, rel=0.2)
    assert "at 4 times beyond the rest" in str(steady)
    assert "From ranks=32 to 64, time went from" in str(broken) and "against the earlier trend" in str(broken)
    assert "against the earlier trend" not in str(steady)


def test_cliffs_at_multiples_of_the_core_count_are_named_and_predicted_as_steps():
    def law(p):
        return 100 / p * 1.25 ** np.ceil(p / 24)

    model = perfcast.fit(curve(law, np.arange(2, 97, 2), noise=0.015))
    found = model.cliffs
    assert [jump.below for jump in found] == [24, 48, 72]
    assert [jump.change for jump in found] == pytest.approx([0.25] * 3, abs=0.06)
    assert "above 24 ranks" in str(model)
    unseen = np.array([23, 25, 47, 49])
    assert model.predict({"ranks": unseen}) == pytest.approx(law(unseen), rel=0.05)


@pytest.mark.parametrize(("cores", "most"), [(2, 8), (4, 16), (8, 32)])
def test_a_sawtooth_from_sharing_cores_is_a_series_of_cliffs(cores, most):
    parts = [
        curve(lambda p, size=size: size * np.ceil(p / cores) / p, np.arange(1, most + 1), 0.03, size).assign(size=size)
        for size in (1, 2, 4, 8)
    ]
    found = cliffs_of(pd.concat(parts))
    assert [jump.below for jump in found] == [cores, 2 * cores, 3 * cores]
    assert found[0].change == pytest.approx(1, abs=0.4)


@pytest.mark.parametrize("noise", [0.01, 0.1])
@pytest.mark.parametrize("law", [*LAWS.values(), lambda p: np.maximum(p, 30)], ids=[*LAWS, "knee"])
def test_smooth_noisy_runs_have_no_cliff(law, noise):
    assert cliffs_of(curve(law, np.arange(2, 120, 3), noise)) == []


def test_one_slow_run_is_no_cliff():
    assert cliffs_of(curve(lambda p: 100 / p * np.where(p == 20, 2, 1), np.arange(2, 60, 2), noise=0.02)) == []


@pytest.mark.parametrize(("machine", "gap"), [("skylake", (180, 190)), ("broadwell", (110, 130))])
def test_measured_cache_cliffs_are_found(shared, machine, gap):
    assert [(jump.below, jump.above) for jump in cliffs_of(shared / f"data/stencil_{machine}.csv")] == [gap]


@pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)
def test_a_tied_parameter_changes_nothing_and_may_be_left_out(law):
    model = perfcast.fit(curve(law).assign(size=1000 * RANKS)[["size", "ranks", "time"]])
    for point in ({"ranks": 1024}, {"size": 1_024_000}, {"ranks": 1024, "size": 1_024_000}):
        assert model.predict(point) == pytest.approx(law(1024), rel=0.1)
    assert "size" not in model.law
    assert [test.parameter for test in model.backtests] == ["ranks"]


def test_a_series_of_cliffs_goes_on_beyond_the_data():
    def law(p):
        return 100 * np.ceil(p / 8) / p

    ranks = np.array([33, 64])
    model = perfcast.fit(curve(law, np.arange(1, 33), noise=0.01))
    assert model.predict({"ranks": ranks}) == pytest.approx(law(ranks), rel=0.15)


@pytest.mark.parametrize(("factor", "levels"), [(2, np.arange(10, 18)), (8, np.arange(1, 6))])
def test_growth_can_be_exponential(factor, levels):
    model = perfcast.fit(curve(lambda n: 1e-3 * float(factor) ** n, levels, noise=0.02, axis="level"))
    assert model.predict({"level": levels[-1] + 3}) == pytest.approx(1e-3 * factor ** (levels[-1] + 3), rel=0.25)


def test_a_time_out_contradicts_the_prediction_there_and_further_out():
    runs = pd.concat([curve(LAWS["Amdahl"]), pd.DataFrame({"ranks": [256], "time_at_least": [60.0]})])
    model = perfcast.fit(runs)
    with pytest.warns(perfcast.PerfcastWarning, match="like ranks=256 timed out after 60"):
        table = model.predict_table({"ranks": [128, 256, 1024]})
    assert (table["high"] >= 60).tolist() == [False, True, True]
    assert "timed out where the model expects" in str(model)


def test_a_lone_zero_is_a_failed_run():
    runs = curve(lambda p: np.where(p == 64, 0, 2 + 100 / p)).round(3)
    assert perfcast.fit(runs).predict({"ranks": 64}) == pytest.approx(3.56, rel=0.05)


def test_a_category_survives_the_way_through_extra_p(cli, scaling_runs, tmp_path):
    scaling_runs.to_csv(tmp_path / "runs.csv", index=False)
    (tmp_path / "runs.jsonl").write_text(cli("show", tmp_path / "runs.csv", "--format", "extrap-jsonl").out)
    pd.testing.assert_frame_equal(perfcast.read(tmp_path / "runs.jsonl"), scaling_runs, check_dtype=False)


@pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")
def test_of_many_parameters_those_that_matter_get_trends():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(2 ** rng.integers(0, 4, (60, 14)), columns=[f"k{letter}" for letter in "abcdefghijklmn"])
    model = perfcast.fit(runs.assign(time=runs["kn"] * rng.lognormal(0, 0.01, 60)))
    tested = [test.parameter for test in model.backtests]
    assert len(tested) == 10 and "kn" in tested
    assert model.predict(runs[:1].assign(ka=32, kn=32)) == pytest.approx(32, rel=0.2)


@pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")
def test_a_time_that_has_levelled_off_may_stay_level():
    runs = pd.DataFrame({"size": 1000 * 2 ** np.arange(7), "time": [0.281, 0.378, 0.551, 0.805, 1.013, 1.134, 1.16]})
    assert (perfcast.fit(runs).predict_interval({"size": [128_000, 512_000]})[0] < 1.19).all()
