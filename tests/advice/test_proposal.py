"""`scaling`, `budget`, `best --maximise` and `predict --relative-to`, on synthetic runs."""

import json

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast import PerfcastError
from perfcast.runs.grid import grid

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")


def timed(values, law, noise=0.01):
    runs = grid(values | {"run": [1, 2, 3]}).drop(columns="run")
    return runs.assign(**{"time [s]": runs.eval(law) * np.random.default_rng(0).lognormal(0, noise, len(runs))})


@pytest.fixture(scope="module")
def model():
    values = {"atoms": [1000, 4000], "nodes": [1, 2, 4, 8, 16, 32], "steps": [1000]}
    return perfcast.fit(timed(values, "360 + 0.9 * atoms / nodes"))


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    model.save(file := tmp_path_factory.mktemp("proposal") / "app.perfcast")
    return file


def test_the_table_of_the_largest_problem(model):
    table = perfcast.scaling(model, "nodes=6,64")
    assert table["nodes"].tolist() == [1, 2, 4, 6, 8, 16, 32, 64] and set(table["atoms"]) == {4000}
    assert table["nodes"][table["basis"] == "predicted"].tolist() == [6, 64]
    times = 360 + 3600 / table["nodes"]
    np.testing.assert_allclose(table["speedup"], 3960 / times, rtol=0.08)
    np.testing.assert_allclose(table["efficiency"], table["speedup"] / table["nodes"])
    np.testing.assert_allclose(table["cost"], table["nodes"] * table["predicted"] / 3600)
    assert table["nodes"][table["largest_efficient"]].tolist() == [4]
    assert [table.attrs[key] for key in ("axis", "kind", "cost")] == ["nodes", "strong", "node-hours"]


def test_weak_scaling_for_each_category():
    runs = timed({"code": ["a", "b"], "ranks": [1, 2, 4, 8, 16]}, "100 + ranks * (1 + 9 * (code == 'b'))")
    table = perfcast.scaling(runs.assign(cells=1000 * runs["ranks"]))
    assert table.attrs["kind"] == "weak"
    assert table[table["largest_efficient"]][["code", "ranks"]].to_numpy().tolist() == [["a", 16], ["b", 4]]
    assert table["speedup"].iloc[4] == pytest.approx(16 * 101 / 116, rel=0.03)


def test_the_command_draws_and_marks(cli, saved, tmp_path):
    done = cli("scaling", saved, "nodes=64", "--figure", tmp_path / "s.png")
    assert "70% or more up to nodes=4." in done.out
    assert (tmp_path / "s.png").read_bytes().startswith(b"\x89PNG")
    assert "Unknown figure format" in cli("scaling", saved, "--figure", tmp_path / "s.doc").err


PLAN = pd.DataFrame({"name": ["small", "long"], "atoms": [1000, 4000], "nodes": [2, 4], "steps": [1000, 100_000]})


def test_a_budget_adds_up_expected_costs(model):
    found = perfcast.budget(model, PLAN.assign(count=[1000, 2]), time_limit="10h")
    np.testing.assert_allclose(found.rows["cost"], [1000 * 2 * 810 / 3600, 2 * 4 * 126_000 / 3600], rtol=0.06)
    assert (found.unit, found.total) == ("node-hours", pytest.approx(found.rows["cost"].sum()))
    assert found.low < 450 + 280 < found.high
    assert (found.rows["name"].tolist(), found.rows["restarts"].tolist()) == (["small", "long"], [0, 3])


def test_noise_averages_out_and_the_error_of_the_model_does_not():
    noisy = perfcast.fit(timed({"nodes": [1, 2, 4, 8]}, "360 + 3600 / nodes", noise=0.2))

    def spread(nodes, count):
        found = perfcast.budget(noisy, pd.DataFrame({"nodes": [nodes], "count": count}))
        return np.log(found.high / found.low), found.total / count * 3600 / nodes / found.rows["predicted"][0]

    assert 0.1 < spread(2, 1000)[0] < 0.7 * spread(2, 1)[0]
    assert spread(128, 1000)[0] > 0.8 * spread(128, 1)[0]
    assert spread(128, 1)[1] > 1.1  # the mean of a skewed cost is above its median


def test_a_rare_slow_run_raises_the_expected_cost_and_does_not_lower_the_lowest():
    runs = timed({"nodes": [1, 2, 4, 8] * 10}, "360 + 3600 / nodes", noise=0.01)
    runs.loc[0, runs.columns[-1]] *= 13
    rows = perfcast.budget(runs, pd.DataFrame({"nodes": 2, "count": [1, 10, 10**6]})).rows
    typical = rows["count"] * rows["predicted"] * 2 / 3600
    assert (rows["cost"] / typical)[1:].to_numpy() == pytest.approx(1 + 12 / len(runs), rel=0.02)
    assert rows["cost"].between(rows["cost_low"], rows["cost_high"]).all()
    assert (rows["cost_low"] > 0.9 * typical).all()
    assert rows["cost_high"][0] == pytest.approx(rows["high"][0] * 2 / 3600, rel=0.05)


def test_one_run_costs_what_its_own_interval_says_however_noisy_the_others():
    law, nodes = "360 + 3600 / nodes", {"nodes": [1, 2, 4, 8, 16] * 3}
    runs = pd.concat([timed(nodes, law, 0.01).assign(site="quiet"), timed(nodes, law, 0.3).assign(site="noisy")])
    rows = perfcast.budget(runs, pd.DataFrame({"nodes": 2, "site": ["quiet", "noisy"]})).rows
    widths = np.log(rows["high"] / rows["low"]).to_numpy()
    assert widths[0] < widths[1] / 2
    assert np.log(rows["cost_high"] / rows["cost_low"]).to_numpy() == pytest.approx(widths, rel=0.2)


def test_a_row_may_leave_its_nodes_open(model, tmp_path):
    (tmp_path / "plan.csv").write_text("atoms,nodes,deadline,efficiency\n4000,,25m,\n4000,,,0.5\n4000,1,,\n4000,,,\n")
    assert perfcast.budget(model, tmp_path / "plan.csv", deadline="15m").rows["nodes"].tolist() == [4, 8, 1, 8]
    with pytest.raises(PerfcastError, match=r"plan.csv: Row 4: It has no nodes"):
        perfcast.budget(model, tmp_path / "plan.csv")
    with pytest.raises(PerfcastError, match="Row 4: No configuration meets the deadline"):
        perfcast.budget(model, tmp_path / "plan.csv", deadline="1m")


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (PLAN.assign(count=[1, -2]), "row 2 has -2"),
        (PLAN.drop(columns="atoms"), "No value for atoms"),
        (PLAN[:0], "1 to"),
    ],
)
def test_a_bad_plan_is_named(model, plan, message):
    with pytest.raises(PerfcastError, match=message):
        perfcast.budget(model, plan)


def test_documents_keep_text_as_text(cli, saved, tmp_path):
    PLAN.assign(name=[r"a|b_c \input{x} 5%", "[*<i>&"]).to_csv(plan := tmp_path / "plan.csv", index=False)
    markdown, latex = (cli("budget", saved, plan, "--format", format).out for format in ("markdown", "latex"))
    assert r"| a\|b\_c \\input{x} 5% |" in markdown and r"| \[\*\<i\>\& |" in markdown
    assert r"a\textbar{}b\_c \textbackslash{}input\{x\} 5\% &" in latex and r"{[}{*}\textless{}i" in latex
    assert "| **Total** |" in markdown and r"\textbf{Total} &" in latex
    assert list(json.loads(cli("budget", saved, plan, "--format", "json").out)) == [
        "total",
        "low",
        "high",
        "unit",
        "rows",
    ]


def test_the_largest_problem_within_a_deadline_or_a_budget(model):
    row = perfcast.best(model, {"nodes": 8}, maximise="atoms", deadline="1h").iloc[0]
    assert 3300 < row["high"] <= 3600 and 15_000 < row["atoms"] < 28_800
    row = perfcast.best(model, {"atoms": 4000}, maximise="steps", budget=11).iloc[0]
    assert row["nodes"] == 1 and 9000 < row["steps"] <= 10_000
    with pytest.raises(PerfcastError, match="Nothing bounds atoms"):
        perfcast.best(model, maximise="atoms")


@pytest.mark.parametrize("by", [None, "kernel"])
def test_a_speedup_for_each_kernel(by):
    values = {"kernel": ["copy", "dot"], "machine": ["a", "b"], "ranks": [1, 2, 4]}
    runs = timed(values, "100 / ranks / (1 + (machine == 'b') * (1 + 2 * (kernel == 'dot')))", noise=0.02)
    table = perfcast.predict(perfcast.fit(runs, by=by), "ranks=2", relative_to="machine=a").sort_values("kernel")
    assert table["machine"].tolist() == ["b", "b"]
    np.testing.assert_allclose(table["speedup"], [2, 4], rtol=0.06)
    assert (table["low"] < table["speedup"]).all() and (table["high"] / table["low"]).between(1.01, 1.2).all()


def test_an_open_row_is_chosen_by_the_cost_that_it_is_priced_in():
    # Half-filled nodes use fewer core-hours, and full ones fewer node-hours.
    model = perfcast.fit(timed({"nodes": [1, 2, 4, 8], "ppn": [8, 16, 32]}, "60 + 36000 / nodes / ppn**0.5"))
    with_nodes = perfcast.best(model, goal="cost")
    assert with_nodes.attrs["cost"] == "nodes x hours" and with_nodes.loc[0, "ppn"] == 32
    assert with_nodes.loc[0, "cost"] == pytest.approx(
        with_nodes.loc[0, "nodes"] * with_nodes.loc[0, "predicted"] / 3600
    )
    assert "cost='nodes * ppn * hours'" in with_nodes.attrs["notes"][0]
    assert perfcast.best(model, goal="cost", cost="nodes * ppn * hours").loc[0, "ppn"] == 8
    found = perfcast.budget(model, pd.DataFrame({"count": [1]}), deadline="1h")
    assert found.unit == "node-hours" and found.rows.loc[0, ["nodes", "ppn"]].tolist() == [2, 32]


def test_the_gpus_of_one_node_cost_gpu_hours():
    model = perfcast.fit(timed({"gpus_per_node": [1, 2, 4, 8]}, "60 + 3600 / gpus_per_node"))
    assert perfcast.scaling(model).attrs["cost"] == "GPU-hours"


@pytest.mark.parametrize(
    ("values", "remedy"), [({"ranks": [4]}, "the same settings"), ({"atoms": [10, 20, 40]}, "vary in atoms")]
)
def test_scaling_says_why_there_is_none(values, remedy):
    with pytest.raises(PerfcastError, match=remedy):
        perfcast.scaling(timed(values, "100 + " + next(iter(values))))


def test_one_size_is_strong_scaling_even_if_the_time_never_falls():
    table = perfcast.scaling(timed({"ranks": [1, 2, 4, 8], "size": [1000]}, "100 + ranks"))
    assert table.attrs["kind"] == "strong" and table["efficiency"].iloc[-1] < 0.13


def test_a_plans_count_or_size_that_the_model_lacks_is_refused(model):
    with pytest.raises(PerfcastError, match="gpus looks like"):
        perfcast.budget(model, pd.DataFrame({"atoms": [1000], "nodes": [2], "gpus": [8]}))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"efficiency": "high"}, "Row 1: Cannot read the efficiency 'high'"),
        ({"deadline": "soon"}, "Row 1: .*deadline"),
        ({"nodes": 2, "count": ["many", None]}, "row 1 has many"),
        ({"nodes": 2, "count": 1e300}, "from 0 to 1,000,000,000,000"),
        ({"nodes": 2, "steps": ["long", None]}, "steps must be a finite number"),
    ],
)
def test_a_plans_bad_cell_is_named(model, cells, message):
    with pytest.raises(PerfcastError, match=message):
        perfcast.budget(model, pd.DataFrame({"atoms": [4000, 4000]} | cells))


def test_a_dataframes_efficiency_may_be_a_percentage(model):
    rows = perfcast.budget(model, pd.DataFrame({"atoms": 4000, "efficiency": ["70%", "0.7"]})).rows
    assert rows["nodes"].tolist() == [4, 4]


def test_rows_are_measured_where_the_size_follows_the_count_only_roughly():
    cells = [1130417, 2281733, 4498121, 9093307, 17990411]
    model = perfcast.fit(pd.DataFrame({"nodes": [1, 2, 4, 8, 16], "cells": cells, "time [s]": [50, 52, 53, 56, 60.5]}))
    table = perfcast.scaling(model)
    assert table["cells"].tolist() == cells and set(table["basis"]) == {"measured"}
    assert table["efficiency"].iloc[-1] == pytest.approx(50 / 60.5)
    assert perfcast.best(model).loc[0, ["cells", "basis"]].tolist() == [cells[0], "measured"]


@pytest.fixture(scope="module")
def benchmark():
    """As GROMACS logs give it: the ranks follow the nodes, and one length was run."""
    runs = timed({"nodes": [1, 2, 4, 8, 16], "threads": [2], "atoms": [500], "steps": [1000]}, "360 + 3600 / nodes")
    return perfcast.fit(runs.assign(ranks=24 * runs["nodes"]))


@pytest.mark.parametrize("value", ["nodes=32", "ranks=768"])
def test_a_lone_count_is_one_more_row(benchmark, value):
    table = perfcast.scaling(benchmark, value)
    assert table["nodes"].tolist() == [1, 2, 4, 8, 16, 32] and (table["ranks"] == 24 * table["nodes"]).all()


def test_each_series_is_compared_with_its_own_first_row(benchmark):
    table = perfcast.scaling(benchmark, "steps=2000,1M")
    np.testing.assert_allclose(table["speedup"], 3960 / (360 + 3600 / table["nodes"]), rtol=0.04)


def test_a_speedup_over_a_count_that_follows_another(benchmark):
    table = perfcast.predict(benchmark, "nodes=4", relative_to="ranks=24")
    assert table["speedup"].tolist() == pytest.approx([3960 / 1260], rel=0.03)


@pytest.mark.parametrize(("by", "said"), [(None, "No run had kernel=dot machine=b"), ("kernel", "dot is left out")])
def test_a_speedup_that_was_never_measured_is_a_warning(by, said):
    runs = timed({"kernel": ["copy", "dot"], "machine": ["a", "b"], "ranks": [1, 2, 4]}, "100 / ranks")
    model = perfcast.fit(runs.query("kernel == 'copy' or machine == 'a'"), by=by)
    with pytest.warns(perfcast.PerfcastWarning, match=said):
        assert set(perfcast.predict(model, "ranks=2", relative_to="machine=a")["machine"]) == {"b"}


@pytest.mark.parametrize(
    ("plan", "said"),
    [
        ({"count": 1}, "as long as the measured ones: steps=1000"),
        ({"steps": [10**6, None]}, "as long as the measured ones: steps=1000"),
        ({"steps": 1000, "temperature": [300, 310]}, "unless a column named count"),
    ],
)
def test_what_a_plan_leaves_out_of_its_total_is_a_warning(benchmark, plan, said):
    with pytest.warns(perfcast.PerfcastWarning, match=said):
        perfcast.budget(benchmark, pd.DataFrame({"nodes": [2, 4]} | plan))


def test_nodes_need_runs_that_state_them():
    model = perfcast.fit(timed({"ranks": [128, 256, 512]}, "10 + 36000 / ranks"))
    with pytest.raises(PerfcastError, match="Give ranks in their place"):
        perfcast.budget(model, pd.DataFrame({"nodes": [2]}), efficiency=0.7)
    with pytest.raises(PerfcastError, match="path_pattern"):
        perfcast.scaling(model, "nodes=1:8:x2")


@pytest.mark.parametrize("limit", ["24", "96", 24])
def test_a_queues_limit_needs_a_unit(model, limit):
    with pytest.raises(PerfcastError, match="with a unit"):
        perfcast.budget(model, PLAN, time_limit=limit)


def test_a_size_that_never_varied_cannot_be_maximised(benchmark):
    with pytest.raises(PerfcastError, match="Every run had atoms=500"):
        perfcast.best(benchmark, maximise="atoms", deadline="1h")


def test_a_documents_headings_have_their_units(cli, saved):
    heading = cli("scaling", saved, "--format", "markdown").out.splitlines()[2]
    assert "| Node-hours |" in heading and "beyond" not in heading.lower()
