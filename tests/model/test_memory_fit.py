"""Memory is fitted as memory. All data here is synthetic."""

import logging

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast.api.handles import unwrapped
from perfcast.methods.memory import fitting
from perfcast.model.fitting import fit_dataset
from perfcast.model.model import FitOptions
from perfcast.runs.dataset import understand
from perfcast.runs.memory import MemoryUse
from perfcast.runs.table import Runs

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")
GIB = 1 << 30


def grid(**values):
    return pd.MultiIndex.from_product(values.values(), names=list(values)).to_frame(index=False)


def measured(runs, law, name="mem_per_rank_mb", noise=0.005, seed=0):
    return runs.assign(**{name: law(runs) * np.random.default_rng(seed).lognormal(0, noise, len(runs))})


def fitted(runs, law, name="mem_per_rank_mb", noise=0.005, **options):
    return perfcast.fit(measured(runs, law, name, noise), name, params=list(runs), **options)


def divided(runs):
    return 30 + 0.01 * runs["size"] / runs["ranks"]


def check(model, points, law, error=0.1, widest=2.0):
    table, truth = model.predict_table(points), np.asarray(law(points), dtype=float)
    assert table["predicted"].to_numpy() == pytest.approx(truth, rel=error)
    assert (table["low"] <= truth).all()
    assert (truth <= table["high"]).all()
    assert (table["high"] < widest * truth).all()


SMALL, LARGE = grid(ranks=[1, 2, 4, 8], size=[1e4, 2e4, 4e4]), grid(ranks=[4, 64], size=[64e4])


@pytest.mark.parametrize(
    ("table", "point", "right"),
    [
        ("steps,max_rss [B]\n100,22802432\n200,23089152\n400,23056384", ["steps=10M"], 23e6),
        (
            "ranks,steps,max_rss [B]\n1,100,35872768\n1,200,35794944\n2,100,34979840\n2,200,34885632",
            ["ranks=2", "steps=10M"],
            35e6,
        ),
        ("epochs,gpu_mem [GiB]\n1,11.2\n2,11.3\n3,11.3", ["epochs=900"], 11.3),
        ("nodes,iterations,mem_per_node_gb\n1,10,81\n2,10,42\n4,10,22.5", ["nodes=2", "iterations=1M"], 42),
        ("size,nsteps,total_memory [kB]\n100,400,2010\n200,100,3020\n400,200,4990", ["size=200", "nsteps=1M"], 3020),
        ("steps,peak_rss_mb\n500,310\n500,312\n500,311", ["steps=5M"], 311),
        ("steps,peak_rss_mb\n500,310", ["steps=5M"], 310),
    ],
)
def test_memory_does_not_grow_with_the_steps(cli, tmp_path, table, point, right):
    (tmp_path / "runs.csv").write_text(table)
    target = table.splitlines()[0].split(",")[-1].split()[0]
    result = cli("predict", tmp_path / "runs.csv", "--target", target, *point, "--format", "csv")
    row = dict(zip(*(line.split(",") for line in result.out.splitlines()), strict=True))
    assert float(row["predicted"]) == pytest.approx(right, rel=0.02)
    assert right < float(row["high"]) < 1.3 * right
    assert "taken not to grow" in result.err
    assert "law" not in result.err


@pytest.mark.parametrize(
    "law",
    [lambda t: divided(t) + 0.05 * t["steps"], lambda t: 30 + 1e-4 * (100 + t["steps"]) * t["size"] / t["ranks"]],
    ids=["a leak", "a record of the data"],
)
def test_growth_that_the_runs_show_is_followed(law):
    model = fitted(grid(ranks=[1, 4], size=[1e4, 4e4], steps=[100, 200, 400]), law)
    check(model, grid(ranks=[2], size=[4e4], steps=[1e5]), law, error=0.2)
    assert "steps" in model.law


@pytest.mark.parametrize("seed", range(5))
def test_noise_is_no_leak(seed):
    runs = measured(grid(ranks=[1, 2], size=[1e4], steps=[100, 200, 400]), divided, noise=0.03, seed=seed)
    model = perfcast.fit(runs, "mem_per_rank_mb")
    check(model, grid(ranks=[2], steps=[1e7]), lambda _: [80], widest=1.4)
    assert "steps" not in model.law


@pytest.mark.parametrize(
    ("name", "law"),
    [
        ("mem_per_rank_mb", divided),
        ("gpu_mem_mb", divided),
        ("total_memory_mb", lambda t: divided(t) * t["ranks"]),
        ("mem_per_node_mb", lambda t: divided(t) * t["ranks"]),
        ("memory_mb", lambda t: divided(t) * t["ranks"]),
        ("max_rss_mb", lambda t: divided(t) * t["ranks"]),  # the name says a rank's, but mpirun's holds them all
        ("mem_per_rank_mb", lambda t: divided(t) + 0.002 * t["size"]),
        ("mem_per_rank_mb", lambda t: 30 + 0.01 * t["size"]),
        ("mem_per_rank_mb", lambda t: 30 + 1e-6 * t["size"] ** 2 / t["ranks"]),
    ],
)
def test_the_parts_of_memory_are_continued_and_the_law_says_the_same(name, law, caplog):
    model = fitted(SMALL, law, name)
    with caplog.at_level(logging.INFO):
        check(model, LARGE, law)
    assert "does not hold" not in caplog.text
    by_law = unwrapped(model).formula(LARGE[model.params].to_numpy())
    assert by_law == pytest.approx(model.predict(LARGE), rel=0.1)


@pytest.mark.parametrize(
    ("runs", "points", "law"),
    [
        (grid(n=[32, 48, 64, 96]), grid(n=[384]), lambda t: 20 + 1e-3 * t["n"] ** 3),
        (grid(nx=[64, 128, 256], ny=[64, 256]), grid(nx=[1024], ny=[1024]), lambda t: 20 + 0.01 * t["nx"] * t["ny"]),
        (grid(level=[3, 4, 5, 6]), grid(level=[8]), lambda t: 20 + 0.1 * 8.0 ** t["level"]),
        (grid(scale=[16, 18, 20, 22]), grid(scale=[26]), lambda t: 20 + 1e-3 * 2.0 ** t["scale"]),
        (grid(batch=[8, 16, 32, 64]), grid(batch=[256]), lambda t: 900 + 40 * t["batch"]),
        (
            grid(ranks=[1, 4], threads=[1, 2, 4], size=[1e4, 4e4]),
            grid(ranks=[8], threads=[16], size=[16e4]),
            lambda t: divided(t) + 8 * t["threads"],
        ),
        (
            grid(ranks=[1, 4, 16], cells_per_rank=[1e4, 2e4, 4e4]),
            grid(ranks=[64], cells_per_rank=[16e4]),
            lambda t: 30 + 0.01 * t["cells_per_rank"],
        ),
    ],
    ids=["an edge", "two edges", "refinement", "a logarithm of the size", "a batch", "threads", "a local size"],
)
def test_other_ways_to_state_the_work(runs, points, law):
    check(fitted(runs, law), points, law, error=0.2, widest=2.5)


def test_a_nodes_figure_divides_among_the_nodes_and_adds_up_its_ranks():
    def law(t):
        return 0.2 * t["ppn"] + 1e-3 * t["size"] / t["nodes"]

    model = fitted(grid(nodes=[1, 2, 4], ppn=[16, 64], size=[1e4, 4e4]), law, "mem_per_node_gb")
    check(model, grid(nodes=[2, 32], ppn=[128], size=[64e4]), law)


def test_the_law_has_only_the_parts_that_the_runs_have():
    law = fitted(SMALL, divided).to_dict()["law"]
    assert [term["exponents"] for term in law["terms"]] == [{}, {"ranks": -1, "size": 1}]
    assert [term["coefficient"] for term in law["terms"]] == pytest.approx([30, 0.01], rel=0.05)


def test_memory_that_levels_off_is_not_continued():
    def law(t):
        return np.minimum(30 + 0.01 * t["size"], 1000)

    check(fitted(grid(size=1e4 * 2.0 ** np.arange(8)), law), grid(size=[1e7]), law)


@pytest.mark.parametrize("levels", [3, 60])
def test_each_category_has_its_own_memory(levels):
    names = [f"solver {level}" for level in range(levels)]
    factors = dict(zip(names, np.geomspace(0.3, 3, levels), strict=True))

    def law(t):
        return 30 + 0.02 * t["solver"].map(factors) * t["size"] / t["ranks"]

    model = fitted(grid(ranks=[1, 2, 4], size=[1e4, 4e4], solver=names), law)
    check(model, grid(ranks=[4], size=[16e4], solver=[names[0], names[-1]]), law, error=0.2)


def test_what_never_varied_is_taken_to_divide_and_the_interval_admits_the_doubt():
    model = perfcast.fit(measured(grid(ranks=[1, 2, 4, 8], size=[4e4]), divided), "mem_per_rank_mb")
    check(model, LARGE, divided, error=0.2, widest=6)
    assert model.predict_interval({"ranks": 64, "size": 64e4})[1] > 16 * 30 + 100  # the 30 MB may be replicated data
    one = perfcast.fit(measured(grid(ranks=[2], size=[4e4]), divided), "mem_per_rank_mb")
    check(one, grid(ranks=[2], size=[32e4]), divided, error=0.4, widest=4)


def test_the_interval_holds_nine_runs_in_ten():
    rng, inside = np.random.default_rng(0), []
    for seed in range(20):
        fixed, noise = rng.uniform(5, 300), rng.choice([0.005, 0.02, 0.05])

        def law(t, fixed=fixed):
            return divided(t) + fixed

        model = perfcast.fit(measured(SMALL, law, noise=noise, seed=seed), "mem_per_rank_mb")
        new = measured(grid(ranks=[3, 6, 16], size=[15e3, 3e4, 16e4]), law, noise=noise, seed=100 + seed)
        inside += new["mem_per_rank_mb"].between(*model.predict_interval(new)).tolist()
    assert 0.85 <= np.mean(inside) <= 0.99


@pytest.mark.parametrize("short", [[0], [9], [3, 6]])
def test_a_run_that_ended_before_it_was_sampled_does_not_bend_the_trend(short):
    runs = measured(SMALL, divided)
    runs.loc[short, "mem_per_rank_mb"] = 1.2
    with pytest.warns(perfcast.PerfcastWarning, match="times below the trend"):
        model = perfcast.fit(runs, "mem_per_rank_mb")
    check(model, pd.concat([LARGE, SMALL.loc[short]]), divided)


@pytest.mark.parametrize(
    ("name", "values", "memory"),
    [("size", [2e4, 6e4, 48e4], [60, 75, 99]), ("ranks", [512, 1024, 2048], [8000, 4600, 3800])],
)
def test_the_stated_error_is_that_of_fits_without_each_run(name, values, memory):
    runs = pd.DataFrame({name: values, "mem_per_rank_mb": memory})
    model = perfcast.fit(runs, "mem_per_rank_mb", params=[name])
    others = [perfcast.fit(runs.drop(run), "mem_per_rank_mb", params=[name]) for run in runs.index]
    refitted = [own.predict(runs)[run] for run, own in enumerate(others)]
    assert model.validation.predicted == pytest.approx(refitted, rel=0.3)


def sacct(path, killed):
    """Nodes of 256 GiB with 128 ranks, which need 50 GiB * size / nodes + 8 GiB."""
    lines = ["JobID|JobName|State|Elapsed|NNodes|NTasks|AllocTRES|MaxRSS"]
    finished = [(nodes, size, "COMPLETED") for nodes in (1, 2, 4) for size in (1, 2, 4)]
    for job, (nodes, size, state) in enumerate([*finished, (*killed, "OUT_OF_MEMORY")]):
        rank = (50 * size / nodes + 8 if state == "COMPLETED" else 100) * 2**20 / 128
        start, tres = f"{state}|00:{8 * size // nodes:02}:09|{nodes}", f"cpu={128 * nodes},mem={256 * nodes}G"
        lines += [f"{job}|cfd size={size}|{start}||{tres}|", f"{job}.0|cfd|{start}|{128 * nodes}|{tres}|{rank:.0f}K"]
    path.write_text("\n".join(lines))
    return perfcast.fit(path, "max_rss", params="nodes,size")


def test_a_job_that_ran_out_as_expected_changes_nothing(tmp_path):
    model = sacct(tmp_path / "jobs.sacct", killed=(1, 6))
    check(model, grid(nodes=[1, 8], size=[6, 32]), lambda t: (50 * t["size"] / t["nodes"] + 8) * GIB / 128, 0.03)


def test_a_job_that_ran_out_unexpectedly_bounds_all_that_need_as_much(tmp_path):
    with pytest.warns(perfcast.PerfcastWarning, match="ran out of memory at nodes=2, size=7"):
        model = sacct(tmp_path / "jobs.sacct", killed=(2, 7))
    table = model.predict_table(pd.DataFrame({"nodes": [2, 2, 1, 2], "size": [7, 8, 7, 4]}))
    assert (table["low"][:3] >= 2 * GIB).all()
    assert (table["high"][:3] >= 4 * GIB).all()
    assert table["predicted"][3] == pytest.approx(108 * GIB / 128)


def test_a_bound_at_a_size_that_no_finished_run_had_is_heeded():
    runs = measured(grid(ranks=[1, 2, 4], size=[1e4]), divided).assign(status="ok")
    runs.loc[3] = [4, 2e4, 900, "OOM"]
    model = perfcast.fit(runs, "mem_per_rank_mb")
    assert model.predict({"ranks": [4, 2], "size": 2e4}).min() >= 900
    assert model.predict({"ranks": 4, "size": 1e4}) == pytest.approx(55, rel=0.02)


def test_another_method_says_that_it_leaves_the_bounds_out():
    runs = measured(SMALL, divided).assign(status=["ok"] * 11 + ["OOM"])
    with pytest.warns(perfcast.PerfcastWarning, match="leaves out the jobs that ran out"):
        perfcast.fit(runs, "mem_per_rank_mb", method="law")


def test_the_work_of_a_fit_does_not_grow_with_the_table(monkeypatch):
    rng, shapes, solve = np.random.default_rng(0), [], fitting.solve
    values = {"ranks": 2 ** np.arange(9), "size": np.arange(1, 500) * 1e3, "steps": [10, 20], "case": np.arange(300)}
    runs = pd.DataFrame({name: rng.choice(own, 20_000) for name, own in values.items()})
    monkeypatch.setattr(fitting, "solve", lambda *given: shapes.append(given[2].shape) or solve(*given))
    model = fitted(runs.assign(case="case " + runs["case"].astype(str)), divided)
    assert shapes == [(120, 4), (120, 5)]
    check(model, LARGE.assign(steps=1e6, case="case 7"), divided)


ODD_TABLES = {
    "one run": {"size": [1], "max_rss_mb": [5.0]},
    "all alike": {"size": [1, 2, 3], "max_rss_mb": [5.0, 5, 5]},
    "one figure": {"size": [1, 2, 3], "max_rss_mb": [np.nan, 5, np.nan]},
    "zeros": {"size": [1, 2, 3], "solver": list("abb"), "max_rss_mb": [0, 5.0, 6]},
    "falling": {"size": [1, 2, 3, 4], "max_rss_mb": [900.0, 50, 7, 1]},
    "wild": {"size": [1, 1e6, 1e12, 2], "max_rss_mb": [1e-9, 1e12, 3, 4e5]},
    "negative settings": {"shift": [-5, 0, 3.5, 9], "flag": [0, 1, 0, 1], "max_rss_mb": [5.0, 7, 6, 9]},
    "only a category": {"solver": list("aabbc"), "max_rss_mb": [5.0, 5, 70, 71, 9]},
    "named runs": {"size": [1, 1, 2, 3], "note": ["w1", "x", "y y", "zz"], "max_rss_mb": [5, 5.1, np.nan, np.nan]},
    "mostly killed": {"size": [1, 2, 3], "status": ["OOM", "OOM", "ok"], "max_rss_mb": [90.0, 80, 5]},
    "many settings": {f"k{c}": np.random.default_rng(ord(c)).integers(1, 5, 6) for c in "abcdefghij"}
    | {"max_rss_mb": np.arange(1.0, 7)},
}


@pytest.mark.parametrize("name", ODD_TABLES)
def test_the_memory_beside_a_time_can_always_be_fitted(name):
    runs = pd.DataFrame(ODD_TABLES[name])
    dataset = MemoryUse.of(understand(Runs(runs.assign(time=[3.1, 4.7, 6.3, 9.9, 12.3, 17.1][: len(runs)])))).dataset
    model, points = fit_dataset(dataset, FitOptions()), dataset.successes[dataset.schema.names]
    far = points.assign(**{column: 1000 * points[column] for column in points.select_dtypes("number")})
    results = model.forecast(pd.concat([points, far])).results
    assert np.isfinite(results).all(axis=None)
    assert results.eval("0 < low <= predicted <= high").all()


def with_steps(runs, steps=(100, 200)):
    return runs.merge(pd.DataFrame({"steps": steps}), how="cross")


def test_a_source_lends_its_parts_in_any_unit():
    def here(t):
        return divided(t) + 30

    source = measured(with_steps(SMALL), lambda t: divided(t) / 1000, "max_rss [GB]")
    new = measured(grid(ranks=[1, 2], size=[1e4], steps=[100]), here, "max_rss [MB]")
    model = perfcast.fit(new, "max_rss", source=source)
    check(model, LARGE.assign(steps=1e7), here, widest=1.5)
    assert model.to_dict()["transfer"]["borrowed_parameters"] == ["size", "steps"]


def test_a_source_of_another_code_is_dropped():
    source = measured(SMALL, lambda t: 5 + 400 * t["ranks"] ** 2 / t["size"])
    model = fitted(SMALL, divided, source=source)
    check(model, LARGE, divided)
    assert model.to_dict()["transfer"]["sources"][0]["weight"] == 0


def test_each_of_many_groups_is_fitted_as_memory():
    runs = measured(with_steps(grid(app=[f"app {n}" for n in range(26)], ranks=[1, 2], size=[1e4])), divided)
    group = perfcast.fit(runs, "mem_per_rank_mb", by="app", jobs=1)
    table = group.predict_table({"ranks": 2, "steps": 1e7})
    assert len(table) == 26
    assert table["high"].between(80, 104).all()


@pytest.mark.parametrize("source", [None, measured(SMALL, divided, seed=1)], ids=["alone", "with a source"])
def test_a_model_of_memory_is_saved_updated_and_reported(tmp_path, source):
    runs = measured(SMALL, divided).assign(status=["ok"] * 11 + ["OOM"])
    model = perfcast.fit(runs, "mem_per_rank_mb", source=source)
    model.save(tmp_path / "memory.perfcast")
    loaded = perfcast.load(tmp_path / "memory.perfcast")
    pd.testing.assert_frame_equal(loaded.predict_table(LARGE), model.predict_table(LARGE))
    updated = loaded.update(measured(grid(ranks=[16], size=[64e4]), divided))
    check(updated, LARGE, divided)
    assert (updated.predict_interval(LARGE)[1] < model.predict_interval(LARGE)[1]).any()
    perfcast.write_report(updated, tmp_path / "report.html")
    assert 'id="predict"' in (tmp_path / "report.html").read_text()


def test_runs_are_suggested_for_a_target_of_memory():
    candidates = grid(ranks=[1, 2, 4, 8, 16], size=[1e4, 8e4])
    runs = measured(SMALL, divided)
    chosen = perfcast.suggest(runs, candidates, "mem_per_rank_mb", count=2, cost="ranks", costs=True)
    assert len(chosen) == 2
    assert chosen["predicted"].to_numpy() == pytest.approx(divided(chosen), rel=0.1)
