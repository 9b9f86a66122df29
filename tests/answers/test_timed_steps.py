"""A short run whose log times its steps predicts a long one as `eta` does, without its start-up. Synthetic logs."""

import numpy as np
import pandas as pd
import pytest

import perfcast

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

RANKS, LONG = (4, 8, 16, 32), 10**6


def step_cost(ranks):
    return 0.002 + 0.8 / ranks


def clock(ranks, steps):
    """Of every tenth step. The first fifty balance the load, and take three times as long."""
    done = np.arange(10, steps + 1, 10)
    return list(zip(done, step_cost(ranks) * (done + 2 * np.minimum(done, 50)), strict=True))


def namd(ranks, steps):
    startup, timed = 10 + ranks / 2, clock(ranks, steps)
    head = f"Info: NAMD 2.14 for Linux\nInfo: Running on {ranks} processors.\nInfo: NUMBER OF STEPS {steps}\n"
    head += f"Info: Finished startup at {startup} s\n"
    lines = "".join(f"TIMING: {step}  CPU: 1, 1/step  Wall: {seconds:.4f}, 1/step\n" for step, seconds in timed)
    return head + lines, f"WallClock: {startup + timed[-1][1]:.4f}  CPUTime: 1.0  Memory: 99.0 MB\n"


def lammps(ranks, steps):
    timed = clock(ranks, steps)
    head = f"LAMMPS (2 Aug 2023)\n  {ranks} by 1 by 1 MPI processor grid\nCreated 4000 atoms\nrun {steps}\n"
    lines = "Step Temp CPU\n0 1.4 0\n" + "".join(f"{step} 1.4 {seconds:.4f}\n" for step, seconds in timed)
    return head + lines, f"Loop time of {timed[-1][1]:.4f} on {ranks} procs for {steps} steps with 4000 atoms\n"


def folder_of(tmp_path, program, lengths=(500,) * 4, is_cut=False):
    for ranks, steps in zip(RANKS, lengths, strict=True):
        running, end = program(ranks, steps)
        (tmp_path / f"{ranks}.log").write_text(running if is_cut else running + end)
    return tmp_path


@pytest.mark.parametrize("program", [namd, lammps])
@pytest.mark.parametrize(
    "made", [{}, {"lengths": (500, 800, 500, 1000)}, {"is_cut": True}], ids=["equal", "unequal", "killed"]
)
def test_fit_and_eta_agree_on_a_long_run(tmp_path, program, made):
    model = perfcast.fit(folder_of(tmp_path, program, **made))
    (tmp_path / "running").write_text(program(16, 500)[0])
    by_eta = perfcast.eta(tmp_path / "running", LONG)
    [row] = perfcast.predict(model, {"ranks": 16, "steps": LONG}).itertuples()
    assert by_eta["total"] == pytest.approx(LONG * step_cost(16), rel=0.01)
    assert row.predicted == pytest.approx(by_eta["total"], rel=0.03)
    assert row.low < by_eta["total"] < row.high < 2 * row.predicted


def test_start_up_does_not_pass_for_the_end_of_scaling(tmp_path):
    perfcast.fit(folder_of(tmp_path, namd)).save(tmp_path / "model.perfcast")
    table = perfcast.scaling(tmp_path / "model.perfcast", f"ranks=64 steps={LONG}")
    assert list(table["predicted"]) == pytest.approx([LONG * step_cost(ranks) for ranks in (*RANKS, 64)], rel=0.12)


def test_a_shorter_run_keeps_the_start_up_and_the_measured_one_its_time(tmp_path):
    predicted = perfcast.predict(folder_of(tmp_path, namd), "ranks=16 steps=100,500")["predicted"]
    assert list(predicted) == pytest.approx([18 + (steps + 100) * step_cost(16) for steps in (100, 500)], rel=0.05)


def test_the_start_up_is_kept_by_an_export_and_by_an_update(tmp_path):
    runs, expected = perfcast.read(folder_of(tmp_path, namd)), pytest.approx(LONG * step_cost(32), rel=0.03)
    runs.to_csv(tmp_path / "runs.csv", index=False)
    for model in (
        perfcast.fit(tmp_path / "runs.csv"),
        perfcast.fit(runs[runs["ranks"] < 32]).update(tmp_path / "32.log"),
    ):
        assert model.predict(ranks=32, steps=LONG)[0] == expected


def test_a_log_without_timed_steps_goes_by_the_others_unless_most_are_so(tmp_path):
    folder_of(tmp_path, namd)
    for untimed, is_proportional in (([8], False), ([4, 32], True)):
        for log in [tmp_path / f"{ranks}.log" for ranks in untimed]:
            log.write_text(log.read_text().replace("TIMING", "ENERGY"))
        short, long = perfcast.predict(tmp_path, "ranks=16 steps=500,5000")["predicted"]
        assert long == pytest.approx(10 * short if is_proportional else short + 4500 * step_cost(16), rel=0.03)


def test_runs_that_were_killed_at_one_limit_show_the_start_up_within_their_range(tmp_path):
    folder_of(tmp_path, namd, [500, 1000, 2000, 3500], is_cut=True)
    predicted = perfcast.predict(tmp_path, "ranks=32 steps=600")["predicted"][0]
    assert predicted == pytest.approx(26 + 700 * step_cost(32), rel=0.06)


def test_groups_and_phases_keep_their_start_up(tmp_path):
    runs = perfcast.read(folder_of(tmp_path, namd))
    both = pd.concat([runs.assign(build="a"), runs.assign(build="b", time=2 * runs["time"])])
    by_build = perfcast.predict(perfcast.fit(both, by="build"), f"ranks=32 steps={LONG}")
    assert sorted(by_build["predicted"]) == pytest.approx([LONG * step_cost(32), 2 * LONG * step_cost(32)], rel=0.03)
    [startup] = perfcast.predict(perfcast.fit(tmp_path, by="region"), f"ranks=32 steps={LONG}")["predicted"]
    assert startup == pytest.approx(26, rel=0.03)


def test_a_phase_that_took_no_time_in_some_runs_still_has_an_answer(tmp_path):
    runs = perfcast.read(folder_of(tmp_path, lammps)).assign(output_time=[0, 0, 0.1, 0.2])
    runs["pair_time"] = runs["time"] - runs["output_time"]
    parts = perfcast.predict(perfcast.fit(runs, by="region"), f"ranks=4,32 steps={LONG}")
    assert np.isfinite(parts[["predicted", "low", "high"]]).all(axis=None)
    assert parts["predicted"].max() == pytest.approx(LONG * step_cost(4), rel=0.03)


@pytest.mark.parametrize("measured", [[16], [8, 16]])
def test_a_source_lends_its_shape_without_start_up(tmp_path, measured):
    runs = perfcast.read(folder_of(tmp_path, namd))
    new = runs[runs["ranks"].isin(measured)]
    stepping = (1 - new["time_startup_share"]) * new["time"]  # the new machine halves that, and starts as slowly
    new = new.assign(time=new["time"] - stepping / 2, time_startup_share=1 - stepping / (2 * new["time"] - stepping))
    predicted = perfcast.fit(new, source=tmp_path).predict(ranks=32, steps=LONG)[0]
    assert predicted == pytest.approx(LONG * step_cost(32) / 2, rel=0.1)


@pytest.mark.parametrize(
    ("name", "cost"),
    [("wrf/conus2.5km.rsl.error.0000", 0.263), ("cp2k/h2o-256-md.out", 36.4), ("namd/apoa1.log", 0.206)],
)
def test_real_logs_give_the_cost_of_their_late_steps(shared, name, cost):
    model = perfcast.fit(shared / "logs" / name, machines="2x EPYC 7742")
    assert model.predict(steps=LONG)[0] == pytest.approx(LONG * cost, rel=0.05)
