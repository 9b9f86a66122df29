"""All data here is synthetic."""

import json
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.api.handles import unwrapped
from perfcast.model.fitting import as_source
from perfcast.support.errors import PerfcastWarning

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

SLOWER = {"cg": 1.0, "gmres": 1.5, "amg": 4.0}
RANKS = 2 ** np.arange(10)


def law(points):
    """Falls until about 64 ranks, then rises."""
    return (0.5 + 0.1 * points["size"] / points["ranks"] + 0.05 * points["ranks"]) * points["solver"].map(SLOWER)


def grid(ranks, size=(2000,), solver=("cg",)):
    return pd.MultiIndex.from_product([ranks, size, solver], names=["ranks", "size", "solver"]).to_frame(index=False)


def measure(points, factor=1.0, seed=0):
    return points.assign(time=factor * law(points) * np.random.default_rng(seed).lognormal(0, 0.02, len(points)))


def error(model, points, factor=0.4):
    return np.abs(np.log(model.predict(points) / (factor * law(points))))


@pytest.fixture(scope="module")
def old():
    return perfcast.fit(measure(grid(RANKS, [1000, 2000, 4000], SLOWER)))


@pytest.fixture(scope="module")
def few():
    return measure(grid([3, 6, 12]), 0.4, seed=1)


@pytest.fixture(scope="module")
def model(old, few):
    return perfcast.fit(few, source=old)


def test_the_source_carries_three_runs_past_a_turn_that_they_do_not_show(model, few):
    far = grid([256, 512])
    assert error(model, far).max() < 0.25
    assert error(perfcast.fit(few), far).min() > 0.7


def test_what_only_the_source_varied_is_predicted_and_declared(model):
    points = grid([6], [1000, 4000], SLOWER)
    assert error(model, points).max() < 0.15
    assert unwrapped(model).transfer.borrowed_levels == {"solver": ["amg", "gmres"]}
    assert unwrapped(model).transfer.borrowed_parameters == ["size"]
    assert min(model.importance.values()) > 0.05
    assert "not checked: solver=amg, gmres; the effect of size" in " ".join(str(model).split())
    low, high = model.predict_interval(grid([6], solver=["cg", "amg"]))
    assert high[1] / low[1] > high[0] / low[0]


def test_beyond_counts_from_the_new_runs(model):
    with pytest.warns(PerfcastWarning, match="size=4000 is 2 times beyond"):
        table = model.predict_table(grid([6, 48], [2000, 4000]))
    assert table["beyond"].tolist() == [1, 2, 4, 4]


def test_continuous_at_the_edge_and_wider_beyond_it(model):
    table = model.predict_table(grid([12, 12.001, 48, 512, 8192, 10**6]))
    bounds = table[["low", "predicted", "high"]].to_numpy()
    np.testing.assert_allclose(bounds[0], bounds[1], rtol=0.02)
    assert np.all(np.diff(table["high"] / table["low"]) > 0)
    assert np.all(bounds > 0)
    assert np.all(np.diff(bounds) > 0)


def test_intervals_hold_on_a_machine_that_scales_differently(old):
    points, covered = grid(RANKS, [1000, 2000, 4000], SLOWER), []
    for seed in range(4):
        runs = measure(points, 0.4 * points["ranks"] ** 0.1, seed + 1)
        train = runs.sample(10, random_state=seed)
        rest = runs.drop(train.index)
        table = perfcast.fit(train, source=old).predict_table(rest).assign(run=rest["time"].to_numpy())
        covered.append(table["run"].between(table["low"], table["high"]).mean())
        assert table.query("beyond == 1").eval("high / low").median() < 1.4
    assert np.mean(covered) > 0.83


def test_an_unrelated_source_is_set_aside_and_a_related_one_is_found(old):
    points = grid(RANKS, [1000, 2000, 4000], SLOWER)
    other = perfcast.fit(points.assign(time=(2 + np.sin(1.5 * np.log2(points["ranks"]))) * 1e4 / points["size"]))
    runs = measure(points, 0.4, seed=2).sample(20, random_state=0)
    misled, both = perfcast.fit(runs, source=other), perfcast.fit(runs, source=[other, old])
    assert error(misled, points).mean() < 1.1 * error(perfcast.fit(runs), points).mean()
    assert "did not help" in str(misled)
    assert [source["helped"] for source in unwrapped(both).transfer.facts()["sources"]] == [False, True]
    assert unwrapped(both).transfer.sources[1].weight > 0.8
    assert unwrapped(both).transfer.sources[1].ratio == pytest.approx(0.4, rel=0.05)


def test_two_small_runs_do_not_tilt_the_shape_of_the_source(old):
    small = measure(grid([1, 2])).eval("time = 0.4 * time * ranks ** 0.3")  # a slope that the large runs do not have
    far = grid([64, 512])
    ratios = perfcast.fit(small, source=old).predict(far) / law(far)
    np.testing.assert_allclose(ratios, 0.4 * 2**0.3, rtol=0.15)


def test_many_runs_overrule_the_shape_of_the_source(old):
    near, far = grid(RANKS[:7], [1000, 2000, 4000], SLOWER), grid([256])
    model = perfcast.fit(measure(near, near["ranks"] ** 0.3), source=old)
    assert error(model, far, 256**0.3).max() < 0.2  # the source's shape alone would miss by 0.42


def test_two_runs_that_contradict_the_source_are_not_continued_along_it(old):
    rising = grid([2, 8]).eval("time = 2.0 * ranks")
    row = perfcast.fit(rising, source=old).predict_table(grid([32])).iloc[0]
    assert row["predicted"] > 16 and row["low"] < 64 < row["high"]


def test_a_source_whose_steps_never_varied_is_proportional_to_them():
    def runs(ranks, steps, factor):
        return pd.DataFrame({"ranks": ranks, "steps": steps}).eval(f"time = {factor} * steps * (0.01 + 1 / ranks)")

    model = perfcast.fit(runs([2, 4, 8], [100, 400, 1000], 0.5), source=runs(RANKS[:6], 100, 1))
    row = model.predict_table({"ranks": 8, "steps": 1e6}).iloc[0]
    assert row["predicted"] == pytest.approx(67_500, rel=0.1)
    assert row["high"] < 4 * row["low"]


def test_spelling_order_units_and_machine_names_do_not_matter():
    source = measure(grid(RANKS)).assign(machine="old")
    source = pd.DataFrame({"Machine": "old", "elapsed": 1000 * source["time"], "Size": 2, "RANKS": source["ranks"]})
    source.attrs["units"] = {"elapsed": "ms"}
    model = perfcast.fit(measure(grid([3, 6, 12]), 0.4).assign(machine="new"), unit="s", source=source)
    assert model.params == ["ranks"]
    assert error(model, grid([100])).max() < 0.25
    record = unwrapped(model).transfer.sources[0]
    assert record.ratio == pytest.approx(0.4, rel=0.1)
    np.testing.assert_allclose(record.values, source["elapsed"] / 1000)
    np.testing.assert_array_equal(record.points[:, 0], RANKS)


def test_a_parameter_in_another_unit_is_converted():
    def runs(gigabytes, per_gigabyte, unit):
        table = pd.DataFrame({"size": np.multiply(gigabytes, per_gigabyte), "time": 5 + np.square(gigabytes)})
        table.attrs["units"] = {"size": unit}
        return table

    model = perfcast.fit(runs([1, 1.5, 2], 1000, "MB"), source=runs([0.5, 1, 2, 4, 8, 16, 32], 1, "GB"))
    assert model.predict({"size": [16000]}) == pytest.approx(261, rel=0.25)


def test_a_parameter_that_the_new_runs_lack_is_averaged_over_with_a_warning(old, few):
    with pytest.warns(PerfcastWarning, match="averaged over solver"):
        model = perfcast.fit(few.drop(columns="solver"), source=old)
    assert error(model, grid([4, 8])).max() < 0.1


def test_a_parameter_and_a_category_that_the_source_lacks(old):
    points = grid([2, 8, 32, 128], solver=["cg", "gmres"])
    runs = pd.concat([measure(points, 1 / threads).assign(threads=threads) for threads in (1, 4)])
    model = perfcast.fit(runs.replace({"solver": {"gmres": "bicg"}}), source=old)
    wanted = law(grid([16], solver=["gmres"])) / 2
    assert model.predict(grid([16], solver=["bicg"]).assign(threads=2)) == pytest.approx(wanted.to_numpy(), rel=0.15)


def test_sources_may_be_transfers_or_other_methods(model, few):
    chained = perfcast.fit(measure(grid([2, 5, 10]), 0.1), source=model)
    assert error(chained, grid([256], solver=["amg"]), 0.1).max() < 0.4
    refitted = perfcast.fit(few, source=perfcast.fit(measure(grid(RANKS)), method="lm"))
    assert error(refitted, grid([256])).max() < 0.25
    assert "refitted by auto, not lm" in " ".join(str(refitted).split())


def test_a_target_that_reaches_zero():
    def runs(ranks, factor):
        return pd.DataFrame({"ranks": ranks, "comm_time": factor * np.log2(ranks)})

    model = perfcast.fit(runs([1, 4, 16, 64], 2), source=runs(RANKS, 1))
    assert model.predict({"ranks": [32]}) == pytest.approx(10, rel=0.15)


def test_the_order_of_the_rows_does_not_matter(model, old, few):
    points = grid([5, 100], solver=SLOWER)
    np.testing.assert_array_equal(perfcast.fit(few[::-1], source=old).predict(points), model.predict(points))


def test_errors_say_what_does_not_match(old, few):
    with pytest.raises(perfcast.PerfcastError, match=r"varies ranks, size, solver.*they have nodes"):
        perfcast.fit(pd.DataFrame({"nodes": [1, 2, 4], "time": [9.1, 5.2, 3.3]}), source=old)
    with pytest.raises(perfcast.PerfcastError, match=r"measures a time \(time\), but the new runs a rate"):
        perfcast.fit(few.rename(columns={"time": "gflops"}), source=old)
    with pytest.raises(perfcast.PerfcastError, match="The new run lacks size"):
        perfcast.fit(few[:1].drop(columns="size"), source=old)
    with pytest.raises(perfcast.PerfcastError, match="source 2: only 2 configurations"):
        perfcast.fit(few, source=[old, few[:2]])


def test_files_in_and_a_file_out_that_predicts_without_scipy(cli, tmp_path, old, few, model):
    old.save(tmp_path / "old.perfcast")
    few.to_csv(tmp_path / "new.csv", index=False)
    saved = tmp_path / "new.perfcast"
    fitted = cli("fit", tmp_path / "new.csv", "--source", tmp_path / "old.perfcast", "-o", saved, "--format", "json")
    assert json.loads(fitted.out)["transfer"]["sources"][0]["name"].endswith("old.perfcast")
    points = grid([5, 100], solver=SLOWER)
    np.testing.assert_allclose(perfcast.load(saved).predict_interval(points), model.predict_interval(points), 1e-4)
    script = (
        "import sys, perfcast; perfcast.load(sys.argv[1]).predict({'ranks': 4, 'size': 2000, 'solver': 'amg'});"
        "sys.exit('scipy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, saved], check=True)


def test_log_prediction_at_candidates(old):
    points = grid([2, 64, 2048], solver=["amg"])
    expected = np.log(old.predict(points))
    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(
            as_source(unwrapped(old), "old", None, 0).log_prediction(points.rename(columns=str.upper).assign(tile=1)),
            expected,
        )
    mean = np.mean([np.log(old.predict(points.assign(solver=name))) for name in SLOWER], axis=0)
    np.testing.assert_allclose(
        as_source(unwrapped(old), "old", None, 0).log_prediction(points.assign(solver="unheard of")), mean
    )
    with pytest.raises(perfcast.PerfcastError, match="none of these"):
        as_source(unwrapped(old), "old", None, 0).log_prediction(pd.DataFrame({"tile": [1]}))


def test_one_run_of_each_kernel_keeps_the_kernel_a_parameter():
    speeds = dict(zip("abcdef", [1, 9, 3, 27, 5, 14], strict=True))
    old = pd.DataFrame(
        [(k, p, s * 64 / p) for k, s in speeds.items() for p in (1, 2, 4, 8)], columns=["kernel", "ranks", "time"]
    )
    new = pd.DataFrame({"kernel": list("abcde"), "ranks": 2, "time": [speeds[k] * 16 for k in "abcde"]})
    with pytest.warns(PerfcastWarning, match="kernel=f ran only on the source"):
        predicted = perfcast.fit(new, source=old).predict({"kernel": ["d", "f"], "ranks": 2})
    assert predicted == pytest.approx([27 * 16, 14 * 16], rel=0.2)


@pytest.mark.parametrize(
    ("knob", "values"),
    [("pre", [1, 2, 6]), ("neurons_per_rank", [7000, 8000, 9000]), ("smoother", ["jacobi", "gauss", "sor"])],
)
def test_a_setting_that_follows_another_by_chance_in_a_few_new_runs_keeps_its_effect(knob, values):
    old = pd.MultiIndex.from_product([[32, 64, 128, 256, 512], values], names=["ranks", knob]).to_frame(index=False)
    old["time"] = (20 + 6400 / old["ranks"]) * old[knob].map(dict(zip(values, [1, 1.5, 2.5], strict=True)))
    once = old.iloc[[1, 5, 11, 12]]
    new = pd.concat([once.assign(time=0.5 * once["time"]), once.assign(time=0.505 * once["time"])])
    model = perfcast.fit(new, source=old)
    assert model.predict(old[["ranks", knob]]) == pytest.approx(0.5 * old["time"].to_numpy(), rel=0.1)
    offered = perfcast.suggest(new, old[["ranks", knob]], source=old, costs=True)
    assert list(offered["predicted"]) == pytest.approx(list(0.5 * old["time"][offered.index]), rel=0.15)
