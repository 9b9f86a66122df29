import numpy as np
import pandas as pd
import pytest
from understanding import understand

from perfcast import PerfcastError
from perfcast.runs.options import ColumnOptions
from perfcast.runs.repeats import Repeats


def test_bookkeeping_and_other_outputs_are_not_parameters(scaling_runs):
    rng = np.random.default_rng(1)
    rows = len(scaling_runs)
    runs = scaling_runs.assign(
        job_id=rng.permutation(rows) + 5000,
        when=[f"2026-01-{1 + row % 28:02}" for row in range(rows)],
        iteration=np.arange(rows) % 2 + 1,
        seed=rng.integers(9999, size=rows),
        label=[f"x{row}" for row in range(rows)],
        memory_mb=scaling_runs["size"] * 2,
        t_comm=scaling_runs["time"] * 0.1,
        mystery=scaling_runs["time"] * scaling_runs["ranks"],
        compiler="gcc",
    )
    runs.insert(0, "nr", np.arange(rows))
    schema = understand(runs).schema
    assert (schema.target, schema.metric.noun) == ("time", "time")
    assert {p.name: p.kind for p in schema.parameters} == {"ranks": "integer", "size": "integer", "solver": "category"}
    assert [constant.name for constant in schema.constants] == ["compiler"]
    assert schema.ignored["iteration"] == "repeat counter"
    assert schema.ignored["mystery"] == "another measurement"


def test_settings_with_suspicious_names_or_values_stay():
    rng = np.random.default_rng(0)
    runs = pd.MultiIndex.from_product(
        [[1, 2, 3], [4, 8, 16], [100, 200], [0.1, 0.01]], names=["iteration", "memory", "time_steps", "learning_rate"]
    ).to_frame(index=False)
    runs["alpha"] = rng.uniform(1, 2, len(runs))
    runs["elapsed"] = runs["iteration"] * runs["time_steps"] * runs["alpha"] / runs["memory"]
    assert understand(runs).schema.names == list(runs.columns[:-1])


@pytest.mark.parametrize(
    ("columns", "target", "kind"),
    [
        (["t_io", "total_time", "cpu_time"], "total_time", "time"),
        (["gflops", "elapsed"], "elapsed", "time"),
        (["time_std", "time_mean"], "time_mean", "time"),
        (["start_time", "time_per_step"], "time_per_step", "time"),
        (["steps_per_second", "memory"], "steps_per_second", "rate"),
        (["alpha", "y"], "y", "time"),
    ],
)
def test_target(columns, target, kind):
    runs = pd.DataFrame(
        {"ranks": [1, 2, 4]} | {name: np.array([3.1, 2.2, 1.3]) * (1 + i) for i, name in enumerate(columns)}
    )
    schema = understand(runs).schema
    assert (schema.target, schema.metric.noun) == (target, kind)


def test_overrides(scaling_runs):
    dataset = understand(
        scaling_runs, ColumnOptions("Time", params="ranks,size", categorical="size", unit="ms", where="solver=cg")
    )
    assert [(p.name, p.kind) for p in dataset.schema.parameters] == [("ranks", "integer"), ("size", "category")]
    assert dataset.schema.unit == "ms"
    assert len(dataset.runs) == len(scaling_runs) / 2


def test_a_failed_status_is_never_a_time():
    runs = pd.DataFrame({"n": [1, 2, 3, 4], "status": ["ok", "FAILED", "TIMEOUT", "ok"], "time": [1, 0.1, 60, 4]})
    dataset = understand(runs)
    assert dataset.successes["n"].tolist() == [1, 4]
    assert dataset.runs["time_at_least"].dropna().to_dict() == {2: 60}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "tme"}, "Did you mean 'time'"),
        ({"target": "solver"}, "must hold numbers"),
        ({"params": "ranks,time"}, "cannot also be a parameter"),
        ({"where": "ranks > 99"}, "No run meets"),
        ({"where": "solver=gc"}, "cg, gmres"),
    ],
)
def test_wrong_overrides(scaling_runs, options, message):
    with pytest.raises(PerfcastError, match=message):
        understand(scaling_runs, ColumnOptions(**options))


def test_a_gap_in_a_parameter_names_the_run():
    with pytest.raises(PerfcastError, match="ranks has no usable value in run 2"):
        understand(pd.DataFrame({"ranks": [1, None, 4, 8], "time": [4, 3, 2, 1]}))


@pytest.mark.parametrize("repeats", [2, 3, 4, 5, 20])
def test_noise_is_recovered_despite_outliers(repeats):
    rng = np.random.default_rng(0)
    points = np.repeat(np.arange(1500.0), repeats)[:, None]
    values = rng.lognormal(0, 0.05, len(points))
    values[::97] *= 10
    found = Repeats.of(points, values)
    assert found.noise == pytest.approx(0.05, rel=0.15)
    assert found.outliers[::97].all() == (repeats > 2)


GRID = pd.MultiIndex.from_product([[1, 2, 4, 8], [100, 200, 400]], names=["ranks", "size"]).to_frame(index=False)
TIMES = GRID["size"] / GRID["ranks"] * np.random.default_rng(0).lognormal(0, 0.02, 12)


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("exit_status", 0, 137),
        ("status", 0, 137),
        ("status", True, False),
        ("completed", True, False),
        ("timed_out", False, True),
        ("result", "PASSED", "FAILED"),
        ("state", "CD", "TO"),
        ("error", None, "segfault"),
    ],
)
def test_ways_to_say_that_a_run_failed(name, good, bad):
    dataset = understand(GRID.assign(time=TIMES, **{name: [good] * 11 + [bad]}))
    assert (len(dataset.successes), dataset.schema.names) == (11, ["ranks", "size"])


@pytest.mark.parametrize("marker", [-1, 0])
def test_a_marker_in_place_of_a_time(marker):
    dataset = understand(GRID.assign(time=[*TIMES[:11], marker]))
    assert len(dataset.successes) == 11
    assert f"time is {marker}" in dataset.notes[0]


@pytest.mark.parametrize(
    ("columns", "target"),
    [
        ({"wtime": TIMES, "max_rss": TIMES * 9}, "wtime"),
        ({"t": TIMES, "node_hours": TIMES * 9}, "t"),
        ({"time/step": TIMES, "mem": TIMES * 9}, "time/step"),
        ({"zeit": TIMES, "version": 3}, "zeit"),
        ({"sim_time": [10, 20, 40] * 4, "gflops": TIMES}, "gflops"),
        ({"mean": TIMES, "min": TIMES / 2, "max": TIMES * 2}, "mean"),
        ({"total_comm_time": TIMES / 9, "exec_time": TIMES}, "exec_time"),
        ({"setup_ms": TIMES * 9, "solve_s": TIMES}, "solve_s"),
        ({"time": 1.7e9 + 60 * np.arange(12), "runtime": TIMES}, "runtime"),
        ({"time1": TIMES, "time2": TIMES * 1.01}, "time"),
    ],
)
def test_target_among_rivals(columns, target):
    assert understand(GRID.assign(**columns)).schema.target == target


def test_a_file_name_that_explains_the_target_is_a_parameter():
    runs = pd.concat([GRID.assign(input_file="a.in", time=TIMES), GRID.assign(input_file="b.in", time=2 * TIMES)])
    assert understand(runs).schema.names == ["ranks", "size", "input_file"]


def test_a_short_sweep_is_no_row_number():
    runs = pd.DataFrame({"refinement": [1, 2, 3, 4, 5], "time": TIMES[:5], "mem": TIMES[:5] * 3})
    assert understand(runs).schema.names == ["refinement"]


def test_the_types_of_a_users_frame():
    runs = GRID.astype({"size": str}).assign(mode=[[1, 2], [2, 2]] * 6, time=pd.to_timedelta(TIMES, unit="s"))
    dataset = understand(runs.set_index("ranks"))
    assert [parameter.kind for parameter in dataset.schema.parameters] == ["integer", "integer", "category"]
    assert (dataset.schema.unit, dataset.runs["time"][0]) == ("s", pytest.approx(TIMES[0]))


def test_points_are_converted_to_the_parameters_unit():
    schema = understand(GRID.rename(columns={"size": "size [MB]"}).assign(time=TIMES)).schema
    for points in ({"ranks": 1, "size [GB]": 0.2}, {"ranks": 1, "size": "0.2GB"}):
        assert schema.encode(schema.table(points)).tolist() == [[1, 200]]


@pytest.mark.filterwarnings("error")
def test_a_huge_time_beside_a_zero_is_refused_without_an_overflow():
    runs = pd.DataFrame({"ranks": [1, 2, 4, 8, 16], "time": [1e305, 5.123, 3.456, 2.789, 0]})
    with pytest.raises(PerfcastError, match="values above"):
        understand(runs)
