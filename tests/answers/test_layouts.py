"""Nodes, ranks, threads and GPUs move together. All runs are synthetic, but for the folders of real logs."""

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast import PerfcastError, PerfcastWarning
from perfcast.runs.grid import grid

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")


def runs_of(text, **more):
    head, *rows = (line.split() for line in text.strip().splitlines())
    return pd.DataFrame(rows, columns=head).apply(pd.to_numeric).assign(**more)


@pytest.mark.parametrize(
    "names", [{}, {"gpus": "ngpus", "ranks": "ntasks"}, {"gpus": "GCDs", "threads": "omp"}, {"nodes": "hosts"}]
)
def test_a_gpu_study_runs_along_its_gpus(cases, names):
    gpus = names.get("gpus", "gpus")
    model = perfcast.fit(pd.read_csv(cases / "gpu-scaling-axis/runs.csv").rename(columns=names))
    for table in perfcast.scaling(model), perfcast.scaling(model, f"{gpus}=1:16:x2"):
        assert (table.attrs["axis"], table.attrs["cost"]) == (gpus, "GPU-hours")
        assert table[gpus].tolist() == [1, 2, 4, 8, 16] and set(table["basis"]) == {"measured"}
        assert table["efficiency"].iloc[-1] == pytest.approx(5.2 / 16)
    further = perfcast.scaling(model, f"{gpus}=32").iloc[-1]
    assert further[names.get("nodes", "nodes")] == 8 and 125 < further["predicted"] < 250


def test_gpus_that_share_a_nodes_cores_unevenly_are_one_series():
    runs = runs_of("nodes gpus threads time_s\n1 1 10 800\n1 2 7 420\n1 4 4 230\n2 8 4 130\n4 16 4 80")
    assert perfcast.scaling(runs)["predicted"].tolist() == [800, 420, 230, 130, 80]


@pytest.mark.parametrize("name", ["gpus_per_node", "gpus"])
def test_the_gpus_of_each_node_are_all_charged(name):
    table = perfcast.scaling(runs_of("nodes time_s\n1 3600\n2 1800\n4 900\n8 450", **{name: 4}))
    assert table.attrs["cost"] == "GPU-hours" and table["cost"].tolist() == pytest.approx([4] * 4)


def test_ranks_that_the_code_chose_for_pme_are_not_held(cases):
    table = perfcast.scaling(cases / "pme-ranks-held/logs")
    assert table["predicted"].tolist() == [1058, 275, 141, 72.5, 69] and set(table["basis"]) == {"measured"}
    assert table["nodes"][table["largest_efficient"]].tolist() == [16]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("pme_ranks", [4, 8, 12, 24, 48, 128]),
        ("kpar", [1, 2, 3, 6, 8, 20]),
        ("io_ranks", [1, 3, 4, 8, 12, 30]),
        ("decomposition", ["4x3x2", "4x4x3", "6x4x4", "8x6x4", "8x8x6", "12x8x8"]),
    ],
)
def test_a_setting_that_follows_the_count_is_not_held(name, values):
    runs = grid({"nodes": [1, 2, 4, 8, 16, 32]}).eval("ranks = 24 * nodes").eval("time_s = 10 + 1000 / nodes")
    model = perfcast.fit(runs.assign(**{name: values}), params=["nodes", "ranks", name])
    table = perfcast.scaling(model)
    assert table[name].tolist() == values and set(table["basis"]) == {"measured"}
    assert perfcast.best(model).loc[0, ["nodes", name, "basis"]].tolist() == [32, values[-1], "measured"]


@pytest.mark.parametrize(
    "names", [{}, {"ranks": "ntasks", "threads": "cpus_per_task"}, {"nodes": "NNodes", "ranks": "MPI"}]
)
def test_ranks_move_with_the_nodes(cases, names, caplog):
    caplog.set_level("INFO", "perfcast")
    model = perfcast.fit(pd.read_csv(cases / "ranks-held-fixed/runs.csv").rename(columns=names))
    table = perfcast.scaling(model)
    assert table["predicted"].tolist() == [152, 68, 36, 21, 17]
    assert table["speedup"].iloc[-1] == pytest.approx(8.94, abs=0.01) and "(4 counts)" in caplog.text


def test_another_way_to_fill_a_node_can_be_asked_for(cases):
    model = perfcast.fit(cases / "ranks-held-fixed/runs.csv")
    assert perfcast.scaling(model, "threads=1")["predicted"].tolist() == [82, 43, 24, 20]
    full = perfcast.scaling(model, "ranks_per_node=128 threads=1")
    assert (full["ranks"] == 128 * full["nodes"]).all() and full["predicted"][0] == 157


def test_no_impossible_layout_is_predicted_or_advised(cases):
    model = perfcast.fit(cases / "ranks-held-fixed/runs.csv")
    for values in "nodes=1 ranks=1024 threads=2", "nodes=16 ranks=8 threads=1":
        for command in perfcast.predict, perfcast.walltime, perfcast.best:
            with pytest.raises(PerfcastError, match="run, since"):
                command(model, values)
    ranges = "nodes=1:32:x2 ranks=16:4096:x2 threads=1,2"
    for table in perfcast.best(model), perfcast.best(model, ranges), perfcast.suggest(model, ranges=ranges, count=50):
        assert (table["ranks"] * table["threads"] / table["nodes"]).between(1, 256).all()
    first = perfcast.suggest(None, ranges="nodes=1:64:x2 ranks=1:64:x2", count=20)
    assert (first["ranks"] >= first["nodes"]).all()


def test_a_contradiction_is_refused(cases):
    with pytest.raises(PerfcastError, match="contradicts ranks = 24 × nodes"):
        perfcast.predict(cases / "smt-efficiency/runs.csv", "nodes=2 ranks=24 threads=1")


@pytest.mark.parametrize("names", [{}, {"threads": "omp"}, {"threads": "smt", "time_s": "Wall time [s]"}])
def test_efficiency_counts_from_the_series_own_first_row(cases, names):
    model = perfcast.fit(pd.read_csv(cases / "smt-efficiency/runs.csv").rename(columns=names))
    values = {names.get("threads", "threads"): 2}
    assert perfcast.scaling(model, values)["efficiency"].tolist() == pytest.approx([1, 1, 0.973, 0.9], abs=1e-3)
    assert perfcast.best(model, values, efficiency=0.7).loc[0, ["nodes", "efficiency"]].tolist() == [
        8,
        pytest.approx(0.9),
    ]
    assert perfcast.budget(model, pd.DataFrame([values]), efficiency=0.95).rows["nodes"].tolist() == [4]


def test_nodes_that_are_not_full_start_no_series_of_nodes():
    runs = grid({"ranks": 2 ** np.arange(10)}).eval("time_s = 5 + 9000 / ranks")
    model = perfcast.fit(runs.assign(nodes=np.ceil(runs["ranks"] / 64)))
    assert perfcast.scaling(model)["ranks"].tolist() == [64, 128, 256, 512]
    along_ranks = perfcast.scaling(model, "ranks=1,1024")
    assert along_ranks["nodes"].tolist() == [1] * 7 + [2, 4, 8, 16] and along_ranks["speedup"][1] > 1.99


def test_a_flat_time_is_not_taken_for_weak_scaling(cases):
    folder = cases / "poor-scaling-taken-for-weak"
    with pytest.warns(PerfcastWarning, match="weak=True"):
        last = perfcast.scaling(folder / "runs.csv").iloc[-1]
    assert last[["speedup", "efficiency"]].tolist() == pytest.approx([1.05, 0.13], abs=0.01)
    found = perfcast.budget(folder / "runs.csv", folder / "plan.csv", efficiency=0.7)
    assert (found.rows["gpus"][0], found.total) == (1, pytest.approx(2.8, abs=0.05))
    assert perfcast.scaling(folder / "past.csv")["speedup"].iloc[-1] == pytest.approx(0.5, abs=0.01)


def test_the_flags_say_which_scaling_it_is(cli, cases):
    runs = cases / "poor-scaling-taken-for-weak/runs.csv"
    assert "Weak scaling" in cli("scaling", runs, "--weak").out
    assert "--weak" not in cli("scaling", runs, "--strong").err


@pytest.mark.parametrize(
    ("size", "target", "efficiency"),
    [
        ("cells = 1000 * ranks", "time_s = 100 + ranks", 101 / 164),
        ("cells_per_rank = 1000", "time_s = 100 + ranks", 101 / 164),
        ("nx = 100 * ranks ** (1 / 3)", "time_s = 100 + ranks", 101 / 164),
        ("atoms = 1000 * ranks", "ns_per_day = 1000 / (100 + ranks)", 101 / 164),
        ("cells = 1000 * ranks", "cells_per_s = cells / (100 + ranks)", 101 / 164),
        ("batch_size = 32 * ranks", "s_per_step = 100 + ranks", 101 / 164),
    ],
)
def test_a_size_says_that_the_scaling_is_weak(size, target, efficiency):
    runs = grid({"ranks": [1, 8, 27, 64]}).eval(size).round().eval(target)
    table = perfcast.scaling(runs)
    assert table.attrs["kind"] == "weak" and table["efficiency"].iloc[-1] == pytest.approx(efficiency)


def test_a_size_that_grows_out_of_proportion_is_neither():
    runs = grid({"ranks": [1, 2, 4, 8, 16]}).eval("cells = 1000 * ranks ** 2").eval("time_s = cells / ranks")
    with pytest.raises(PerfcastError, match="neither strong nor weak"):
        perfcast.scaling(runs)


def test_a_rate_for_each_gpu_is_not_taken_for_the_whole():
    model = perfcast.fit(runs_of("gpus tokens_per_s_per_gpu\n1 1000\n2 980\n4 950\n8 900"))
    assert perfcast.scaling(model)["efficiency"].tolist() == pytest.approx([1, 0.98, 0.95, 0.9])
    assert perfcast.budget(model, pd.DataFrame({"gpus": [8], "tokens": 3.24e9})).total == pytest.approx(1000, rel=0.01)


@pytest.mark.parametrize("names", [{}, {"precision": "dtype", "batch_size": "global_batch"}, {"gpus": "devices"}])
def test_a_batch_that_grows_with_the_gpus_stays_in_its_series(cases, names):
    model = perfcast.fit(pd.read_csv(cases / "precision-dropped/runs.csv").rename(columns=names))
    table = perfcast.scaling(model, "gpu=H100")
    assert set(table["basis"]) == {"measured"} and table["efficiency"].tolist() == pytest.approx([1, 0.96, 0.95] * 2)
    assert perfcast.best(model, "gpu=V100").loc[0, [names.get("batch_size", "batch_size"), "predicted"]].tolist() == [
        1024,
        3093,
    ]


def test_accounting_states_its_nodes(cases):
    model = perfcast.fit(cases / "sacct-nodes/jobs.sacct")
    found = perfcast.budget(model, cases / "sacct-nodes/plan.csv")
    assert (found.total, found.unit) == (pytest.approx(8.1, abs=0.1), "node-hours")
    assert perfcast.predict(model, "size=1M ranks=160")["nodes"].tolist() == [2]


def test_every_command_counts_the_same_cost(cases):
    model = perfcast.fit(cases / "smt-efficiency/runs.csv")
    suggested = perfcast.suggest(model, ranges="nodes=6 threads=2", costs=True)
    costs = [
        perfcast.scaling(model, "nodes=6 threads=2").query("nodes == 6")["cost"].iloc[0],
        perfcast.best(model, "nodes=6 threads=2")["cost"][0],
        perfcast.budget(model, pd.DataFrame({"nodes": [6], "threads": 2})).total,
        suggested["cost"].iloc[0],
    ]
    assert costs == pytest.approx([6 * 257 / 3600] * 4, rel=0.03) and suggested.attrs["unit"] == "node-hours"


@pytest.mark.parametrize(
    ("folder", "axis", "times"),
    [
        ("archer", "nodes", [1441.329, 710.709, 406.042, 232.074, 121.743, 79.446, 67.659, 82.318]),
        ("cirrus", "nodes", [1058.663, 275.212, 140.861, 72.546, 69.124]),
        ("csd3-gpu", "gpus", [1313.994, 1807.904, 608.701, 413.158, 247.395]),
        ("isambard", "nodes", [152.515, 67.766, 36.319, 20.944, 17.396, 10.738]),
    ],
)
def test_a_folder_of_real_logs_gives_its_owners_table(shared, folder, axis, times):
    model = perfcast.fit(shared / "studies" / folder)
    table = perfcast.scaling(model)
    assert table.attrs["axis"] == axis and table["predicted"].tolist() == pytest.approx(times)
    efficient = table[table["largest_efficient"]].iloc[0]
    assert perfcast.best(model, efficiency=0.7).loc[0, axis] == efficient[axis]
    found = perfcast.budget(model, pd.DataFrame({"ns": [500]}), efficiency=0.7)
    assert found.total == pytest.approx(efficient["cost"] * 250e6 / model.runs["steps"][0], rel=0.08)
