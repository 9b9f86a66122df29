"""Any time or rate gives the time of a whole run, for work in its owner's unit. The runs are synthetic."""

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast import PerfcastError
from perfcast.runs.grid import grid

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

NODES = np.array([1, 2, 4, 8, 16])
STEP = 0.01 + 0.32 / NODES  # seconds; 0.05 on 8 nodes


def plan(**cells):
    return pd.DataFrame([{"nodes": 8} | cells])


@pytest.mark.parametrize(
    ("columns", "amount", "steps"),
    [
        ({"steps": 1000, "time_s": 1000 * STEP}, {"nsteps": 10**6}, 1e6),
        ({"steps": 1000, "time_s": 1000 * STEP}, {"steps": "2ns", "dt": "2fs"}, 1e6),
        ({"steps": 1000, "dt_fs": 4, "time_s": 1000 * STEP}, {"ns": 4}, 1e6),
        ({"steps": 1000, "dt [ps]": 0.002, "time_s": 1000 * STEP}, {"us": 0.002}, 1e6),
        ({"steps": 1000, "time_s": 1000 * STEP, "ns_per_day": 0.1728 / STEP}, {"ns": 2}, 1e6),
        ({"time_s": 1000 * STEP, "ns_per_day": 0.1728 / STEP}, {"ns": 2}, 1e6),
        ({"sim_days": 5, "time_s": 1000 * STEP}, {"years": 10}, 730e3),
        ({"epochs": 2, "time_s": 1000 * STEP}, {"epochs": 90}, 45e3),
        ({"s_per_step": STEP}, {"steps": 10**6}, 1e6),
        ({"ms/it": 1000 * STEP}, {"iterations": 10**6}, 1e6),
        ({"time_per_step_ms": 1000 * STEP}, {"ns": 1, "timestep": "1fs"}, 1e6),
        ({"Step time [ms]": 1000 * STEP, "global_batch": 256}, {"samples": 256e6}, 1e6),
        ({"seconds/day": 100 * STEP}, {"years": 10}, 365e3),
        ({"ns/day": 0.1728 / STEP}, {"ns": 2}, 1e6),
        ({"ns_day": 0.1728 / STEP}, {"steps": 10**6, "dt": "2fs"}, 1e6),
        ({"SYPD": 0.864 / STEP}, {"years": 10}, 1e6),
        ({"SYPD": 0.864 / STEP}, {"months": 120}, 1e6),
        ({"samples/s": 100 / STEP}, {"samples": 1e8}, 1e6),
        ({"images_per_sec": 100 / STEP}, {"epochs": 100, "samples_per_epoch": 1e6}, 1e6),
        ({"steps_per_hour": 3600 / STEP}, {"steps": 10**6}, 1e6),
    ],
    ids=str,
)
def test_every_command_gives_the_time_of_the_whole_run(columns, amount, steps):
    model, seconds = perfcast.fit(pd.DataFrame({"nodes": NODES} | columns)), 0.05 * steps
    values = " ".join(f"{name}={value}" for name, value in amount.items())
    assert perfcast.predict(model, f"nodes=8 {values}")["predicted"][0] == pytest.approx(seconds, rel=0.03)
    assert perfcast.scaling(model, values)["predicted"][3] == pytest.approx(seconds, rel=1e-3)
    assert perfcast.best(model, values, deadline=1.5 * seconds).loc[0, "nodes"] == 8
    assert perfcast.budget(model, plan(**amount)).total == pytest.approx(8 * seconds / 3600, rel=0.04)
    assert 1.08 * seconds < perfcast.walltime(model, f"nodes=8 {values}").seconds < 1.5 * seconds


def test_a_rate_gives_a_budget(cases):
    found = perfcast.budget(cases / "rate-no-budget/runs.csv", cases / "rate-no-budget/plan.csv")
    assert (found.total, found.unit) == (pytest.approx(17_700, rel=0.01), "node-hours")
    assert found.rows["ns_day"][0] == pytest.approx(32.6, abs=0.1)


def test_a_dict_may_state_work_and_a_table_of_runs_does_not():
    model = perfcast.fit(runs := pd.DataFrame({"nodes": NODES, "steps": 1000, "ns/day": 0.1728 / STEP}))
    assert model.predict({"nodes": 8, "ns": 2}) == pytest.approx(5e4, rel=0.03)
    assert model.predict(runs) == pytest.approx(runs["ns/day"], rel=0.03)


def test_the_most_work_within_a_deadline():
    row = perfcast.best(pd.DataFrame({"nodes": NODES, "ns/day": 0.1728 / STEP}), maximise="ns", deadline="24h").iloc[0]
    assert row["nodes"] == 16 and 5 < row["ns"] <= 5.76


@pytest.mark.parametrize("name", ["plan.csv", "plan_ns.csv"])
def test_simulated_time_needs_a_time_step(cases, name):
    model, planned = perfcast.fit(cases / "steps-500ns/runs.csv"), cases / "steps-500ns" / name
    with pytest.raises(PerfcastError, match="add dt=2fs"):
        perfcast.budget(model, planned)
    assert perfcast.budget(model, pd.read_csv(planned).assign(dt="2fs")).total == pytest.approx(13_560, rel=0.04)


@pytest.mark.parametrize(
    "text",
    [
        "nodes,steps,dt\n8,2ns,2fs\n8,1M,2fs\n8,2000ps,2fs",
        "nodes;Length [ns];dt [fs]\n8;2;2\n8;1,0;1\n8;4;4",
        "nodes,ns,steps,dt_ps\n8,2,,0.002\n8,,1000000,0.002\n8,2,1M,0.002",
    ],
)
def test_each_row_of_a_plan_has_its_own_unit(text, tmp_path):
    (tmp_path / "plan.csv").write_text(text)
    found = perfcast.budget(pd.DataFrame({"nodes": NODES, "steps": 1000, "time_s": 1000 * STEP}), tmp_path / "plan.csv")
    assert found.rows["steps"].tolist() == [10**6] * 3


@pytest.mark.parametrize(
    ("columns", "values", "message"),
    [
        ({"time_s": STEP}, "ns=500", "do not say how much work"),
        ({"throughput": 1 / STEP}, "samples=1M", "needs the unit of throughput"),
        ({"ns/day": 1 / STEP}, "samples=1M", "nothing says how they convert"),
        ({"ns/day": 1 / STEP}, "ns=5 dt=4fs", "do not show what dt does"),
        ({"s_per_step": STEP}, "ns=5 dt=2", "a value with a unit"),
        ({"s_per_step": STEP}, "ns=5 steps=10 dt=2fs", "two amounts"),
        ({"s_per_step": STEP, "batch_size": 32}, "samples=1M", "samples_per_step"),  # of each node, or of all?
        ({"us_per_cell_per_step": STEP}, "steps=1M", "does not say what work"),
        ({"s_per_step": STEP}, "steps=0", "positive amount"),
    ],
)
def test_what_cannot_be_converted_is_refused(columns, values, message):
    with pytest.raises(PerfcastError, match=message):
        perfcast.predict(pd.DataFrame({"nodes": NODES} | columns), f"nodes=8 {values}")


@pytest.mark.parametrize("name", ["s_per_step", "ms/it", "time_per_epoch [s]", "ns/day"])
def test_one_step_is_given_no_limit_deadline_or_budget(name):
    model = perfcast.fit(pd.DataFrame({"nodes": NODES, name: 1 / STEP if "day" in name else STEP}))
    for ask in (
        lambda: perfcast.walltime(model, "nodes=8"),
        lambda: perfcast.best(model, deadline="1h"),
        lambda: perfcast.budget(model, plan()),
        lambda: perfcast.budget(model, plan(), cost="nodes * hours"),
        lambda: perfcast.suggest(model, ranges="nodes=3,6", budget=10),
    ):
        with pytest.raises(PerfcastError, match="is for a whole run"):
            ask()


def test_a_time_per_rank_is_a_whole_run():
    assert perfcast.walltime(pd.DataFrame({"nodes": NODES, "time_per_rank [s]": 1e4 * STEP}), "nodes=8").seconds == 600


@pytest.mark.parametrize(
    ("log", "name", "value"),
    [
        ("logs/gromacs/2023-fep.log", "dt_ps", 0.02),
        ("logs/namd/akrr.log", "dt_fs", 2),
        ("logs/amber/akrr.mdout", "dt_ps", 0.002),
        ("logs/cp2k/h2o-256-md.out", "dt_fs", 0.5),
        ("formats/lammps/reax-gce/lammps-reax-256-iter-3-7105721401344.out", "dt_fs", 0.1),
    ],
)
def test_real_logs_state_their_time_step(shared, log, name, value):
    assert set(perfcast.read(shared / log)[name]) == {value}


@pytest.mark.parametrize(
    ("commands", "fs"),
    [
        ("units metal", 1),
        ("units metal\ntimestep ${dt}\ntimestep 0.004", 4),
        ("units real\ntimestep 2.0", 2),
        ("units lj", None),
    ],
)
def test_a_lammps_log_gives_the_time_step_in_its_own_units(commands, fs, tmp_path):
    for ranks in (1, 2, 4):
        loop = f"Loop time of {400 / ranks} on {ranks} procs for 1000 steps with 500 atoms"
        (tmp_path / f"{ranks}.log").write_text(
            f"LAMMPS (2 Aug 2023)\n{commands}\nrun 1000\n{loop}\nTotal wall time: 0:01:00\n"
        )
    perfcast.fit(tmp_path).save(saved := tmp_path / "app.perfcast")
    if fs is None:
        with pytest.raises(PerfcastError, match="add dt=2fs"):
            perfcast.predict(saved, "ranks=2 ns=1")
    else:
        assert perfcast.predict(saved, "ranks=2 ns=1")["steps"].tolist() == [1e6 / fs]


def test_a_split_compares_equal_steps(cases, caplog):
    caplog.set_level("INFO", "perfcast")
    codes = {name: perfcast.fit(cases / f"split-unlike-steps/{name}.csv") for name in ("ocean", "air")}
    assert perfcast.split(codes, 64)["nodes"].tolist() == [49, 15]
    assert "steps=1000 for ocean, steps=100 for air" in caplog.text
    assert perfcast.split(codes, 64, {"ocean": "steps=1000", "air": "steps=100"})["nodes"].tolist() == [62, 2]
    assert perfcast.split(codes, 64, {"air": "steps=5000"})["nodes"].tolist() == [49, 15]


@pytest.mark.parametrize(
    ("slow", "fast"),
    [
        ({"SYPD": NODES / 3}, {"SYPD": NODES}),
        ({"SYPD": NODES / 3}, {"seconds/day": 86400 / 365 / NODES}),
        ({"sim_days": 1, "time_s": 300 / NODES}, {"sim_days": 10, "time_s": 1000 / NODES}),
        ({"steps": 10, "dt_s": 60, "time_s": 300 / NODES}, {"steps": 10, "dt_s": 600, "time_s": 1000 / NODES}),
        ({"s_per_step": 3 / NODES}, {"steps": 500, "time_s": 500 / NODES}),
    ],
    ids=str,
)
def test_a_split_compares_equal_work_in_any_unit(slow, fast):
    codes = {"slow": pd.DataFrame({"nodes": NODES} | slow), "fast": pd.DataFrame({"nodes": NODES} | fast)}
    assert perfcast.split(codes, 16)["nodes"].tolist() == [12, 4]


def test_a_split_refuses_work_that_does_not_compare():
    codes = {name: pd.DataFrame({"nodes": NODES, name: 1.5 * NODES}) for name in ("SYPD", "samples/s")}
    with pytest.raises(PerfcastError, match="count their work differently"):
        perfcast.split(codes, 16)


@pytest.mark.parametrize("name", ["nsteps.csv", "jobs.csv"])
def test_a_plans_own_names_are_understood(cases, name):
    folder = cases / "budget-plan-names"
    assert perfcast.budget(folder / "runs.csv", folder / name).total == pytest.approx(1200, rel=0.04)


@pytest.fixture(scope="module")
def benchmark():
    return perfcast.fit(pd.DataFrame({"nodes": NODES, "steps": 1000, "time_s": 1000 * STEP}))


@pytest.mark.parametrize("name", ["jobs", "replicas", "repeats", "Number of runs", "n_members", "ensemble size"])
def test_the_number_of_runs_has_many_names(benchmark, name):
    assert perfcast.budget(benchmark, plan(**{name: 36})).total == pytest.approx(4, rel=0.02)


@pytest.mark.parametrize(
    "cells", [{"count": 2, "replicas": 8}, {"n_lambdas": 12}, {"duration": 500}, {"natoms": 10**6}, {"ranks": 64}]
)
def test_a_plans_column_that_would_change_the_total_is_refused(benchmark, cells):
    with pytest.raises(PerfcastError, match=f"{[*cells][-1]} (each )?looks? like"):
        perfcast.budget(benchmark, plan(**cells))


def test_a_plans_labels_are_kept(benchmark):
    rows = perfcast.budget(benchmark, plan(year=2027, run_no=3, temperature=300, count=36)).rows
    assert rows.loc[0, ["year", "run_no", "temperature", "cost"]].tolist() == [2027, 3, 300, pytest.approx(4, rel=0.02)]


@pytest.mark.parametrize(("ranks", "count"), [(2048, 1), (2048, 1000), (10**6, 1), (64, 1)])
def test_an_expected_total_lies_inside_its_interval(cases, ranks, count):
    found = perfcast.budget(
        cases / "budget-total-outside-interval/runs.csv", pd.DataFrame([{"ranks": ranks, "count": count}])
    )
    assert found.low <= found.total <= found.high


def test_a_value_picks_its_group_in_every_command(tmp_path):
    runs = grid({"benchmark": ["121.pop2", "lbm"], "nodes": NODES})
    runs["time_s"] = np.where(runs["benchmark"] == "lbm", 3600, 36000) / runs["nodes"]
    perfcast.fit(runs, by="benchmark").save(saved := tmp_path / "all.perfcast")
    pick = "benchmark=121.pop2"
    assert perfcast.predict(saved, f"{pick} nodes=4")["predicted"].tolist() == [pytest.approx(9000, rel=0.02)]
    assert perfcast.scaling(saved, pick)["predicted"][0] == 36000
    assert perfcast.best(saved, {"benchmark": "lbm"})["predicted"][0] == 225
    assert perfcast.walltime(saved, f"{pick} nodes=4").predicted == pytest.approx(9000, rel=0.02)
    assert perfcast.suggest(saved, ranges=f"{pick} nodes=3", costs=True)["cost"].iloc[0] == pytest.approx(10, rel=0.03)
    assert perfcast.split({"a": saved, "b": saved}, 11, {"a": pick, "b": "benchmark=lbm"})["nodes"].tolist() == [10, 1]
    rows = perfcast.budget(saved, pd.DataFrame({"benchmark": ["lbm", "121.pop2", "lbm"], "nodes": 4})).rows
    assert rows["cost"].tolist() == pytest.approx([1, 10, 1], rel=0.02)
    perfcast.write_report(saved, tmp_path / "page.html", pick)
    assert "121.pop2" in (page := (tmp_path / "page.html").read_text()) and '"lbm"' not in page


def test_a_value_picks_its_group_in_commands_that_take_no_other_values(tmp_path, cli):
    runs = grid({"benchmark": ["121.pop2", "lbm"], "nodes": NODES})
    runs["time_s"] = np.where(runs["benchmark"] == "lbm", 3600, 36000) / runs["nodes"]
    perfcast.fit(runs, by="benchmark").save(saved := tmp_path / "all.perfcast")
    (plan := tmp_path / "plan.csv").write_text("nodes,count\n4,3\n")
    runs.assign(time_s=runs["time_s"] * np.where(runs["benchmark"] == "lbm", 2, 1)).to_csv(new := tmp_path / "new.csv")
    assert "Total: 30" in cli("budget", saved, plan, "benchmark=121.pop2").out
    assert [cli("check", saved, new, f"benchmark={name}").code for name in ("121.pop2", "lbm")] == [0, 1]
    assert "121.pop2" not in cli("show", saved, "benchmark=lbm", "--format", "csv").out
    assert "names no file, and no group" in cli("budget", saved, plan, "nodes=4").err


def test_no_answer_is_shorter_than_a_run_that_timed_out():
    runs = pd.DataFrame(
        {"nodes": [*NODES, 64], "time_s": [*(1000 * STEP), None], "time_s_at_least": [None] * 5 + [600]}
    )
    row = perfcast.predict(runs, "nodes=64").iloc[0]
    assert row[["low", "predicted", "high"]].tolist() == [600, 600, 1200]
    assert perfcast.budget(runs, plan(nodes=64)).low >= 0.99 * 64 * 600 / 3600


def test_a_time_of_less_than_nothing_is_refused():
    with pytest.raises(PerfcastError, match="zero or less"):
        perfcast.predict(perfcast.fit(pd.DataFrame({"nodes": NODES, "time_s": STEP}), method="lm"), "nodes=64")
