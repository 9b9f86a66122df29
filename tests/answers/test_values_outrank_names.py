"""Tables whose names mislead, or say nothing. All are synthetic."""

import numpy as np
import pandas as pd
import pytest

import perfcast

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

P = np.array([1, 2, 4, 8, 16, 32])
TIME = np.array([83.71, 43.13, 22.87, 12.43, 7.19, 4.61])
RATE = (1931.7 / TIME).round(2)
FLAT = np.array([0.5113, 0.5097, 0.5131, 0.5089, 0.5122, 0.5104])


def reading(data):
    found = perfcast.describe(data)
    return found.target, found.higher_is_better, found.params


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("memory-as-target/runs.csv", ("user_time", False, ["n", "l"])),
        ("other-language/rate.csv", ("celdas_por_microsegundo", True, ["hilos"])),
        ("other-language/time.csv", ("tiempo_promedio", False, ["procesos"])),
        ("rate-per-cpu-second/runs.csv", ("cell-updates/cpu_second", True, ["ranks"])),
        ("simulated-time-target/runs.csv", ("elapsedtime", False, ["step", "ranks"])),
        ("time-per-step-as-rate/runs.csv", ("tps_s", False, ["mpi_ranks"])),
    ],
)
def test_the_cases(file, expected, cases):
    assert reading(cases / file) == expected


def test_their_answers(cases):
    assert perfcast.best(cases / "rate-per-cpu-second/runs.csv")["ranks"][0] == 32
    simulated = perfcast.predict(cases / "simulated-time-target/runs.csv", {"ranks": 16, "step": 2})
    assert simulated["predicted"][0] == pytest.approx(25, rel=0.15)
    assert perfcast.describe(cases / "time-per-step-as-rate/runs.csv").unit == "s"
    assert perfcast.show(cases / "minutes-and-seconds/runs.tsv")["time"].tolist()[-2:] == [111, 440]
    trace = cases / "nextflow-trace/trace.txt"
    assert (perfcast.describe(trace).target, perfcast.show(trace)["realtime"][0]) == ("realtime", 722)
    assert "wchar" not in perfcast.describe(trace).params


@pytest.mark.parametrize(
    ("columns", "target", "higher_is_better"),
    [
        ({"threads": P, "utime": TIME, "max_rss": 4e7 + 7919 * RATE}, "utime", False),
        ({"threads": P, "energy_j": 31 * TIME * P**0.4, "cpu_user_s": TIME}, "cpu_user_s", False),
        ({"Kerne": P, "Durchsatz": RATE}, "Durchsatz", True),
        ({"потоки": P, "время": TIME, "ускорение": (TIME[0] / TIME).round(2)}, "время", False),
        ({"fils": P, "efficacité": (100 * TIME[0] / TIME / P).round(1), "durée": TIME}, "durée", False),
        ({"ranks": P, "zones/core_sec": RATE}, "zones/core_sec", True),
        ({"gpus": P, "samples_per_gpu_hour": RATE}, "samples_per_gpu_hour", True),
        ({"ranks": P, "time_per_rank_s": TIME}, "time_per_rank_s", False),
        ({"t": FLAT, "nodes": P, "cost_s": TIME}, "cost_s", False),
        ({"time": FLAT, "np": P, "zeit": TIME}, "zeit", False),
        ({"cores": P, "Time (ms)": FLAT, "comp_time": TIME}, "comp_time", False),
        ({"ranks": P, "fps": TIME}, "fps", False),
        ({"nodes": P, "throughput": TIME}, "throughput", False),
        ({"threads": P, "runtime": RATE}, "runtime", True),
    ],
)
def test_siblings(columns, target, higher_is_better):
    assert reading(pd.DataFrame(columns))[:2] == (target, higher_is_better)


def test_a_name_that_is_overruled_gets_a_warning_with_the_other_reading():
    with pytest.warns(perfcast.PerfcastWarning, match="halves .* If it is a rate, give its unit: unit='1/s'"):
        perfcast.describe(pd.DataFrame({"ranks": P, "speed": TIME}))
    assert perfcast.describe(pd.DataFrame({"ranks": P, "speed": TIME}), unit="1/s").higher_is_better


def test_a_close_call_on_a_setting_names_both_roles():
    runs = pd.DataFrame({"ranks": P.repeat(3), "q": [1, 2, 3] * 6, "time": TIME.repeat(3) * np.tile(FLAT, 3)})
    with pytest.warns(perfcast.PerfcastWarning, match="Took q as a result, but it could be a setting"):
        assert perfcast.describe(runs).params == ["ranks"]
    assert perfcast.describe(runs, roles="q=setting").params == ["ranks", "q"]


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("n,time\n1,2h:05m\n2,1h:02m:30s\n4,45s\n", [7500, 3750, 45]),
        ("size\ttime\n1 GB\t4m 5s\n2 GB\t8m 9s\n4 GB\t16m 1s\n", [245, 489, 961]),
        ("# # atoms # time\n8 0.41\n64 0.43\n512 0.54\n", [0.41, 0.43, 0.54]),
        (
            "| flag | use |\n|--|--|\n| -n | ranks |\n\ntext\n\n| n | time |\n|--|--|\n| 1 | 9.1 |\n| 2 | 4.7 |\n",
            [9.1, 4.7],
        ),
    ],
)
def test_siblings_in_files(text, times, tmp_path):
    (path := tmp_path / "runs.txt").write_text(text)
    assert perfcast.show(path)["time"].tolist() == times


def test_blanks_continue_a_setting_that_is_named_like_a_result(tmp_path):
    text = "len,error_rate,tool,time,mem\n100,0.05,a,5.7,4\n,,b,79,51\n100,0.1,a,14.7,8\n,,b,262,112\n"
    (path := tmp_path / "runs.csv").write_text(text)
    assert reading(path) == ("time", False, ["error_rate", "tool"])


@pytest.mark.parametrize("work", ["steps", "atoms", "iterations"])
def test_a_time_that_rises_with_the_work_stays_a_time(work):
    runs = pd.DataFrame({"ranks": [2, 4, 8, 16], work: [100, 400, 1000, 2200]}).eval(
        f"time = {work} * (0.01 + 1 / ranks)"
    )
    assert not perfcast.describe(runs).higher_is_better


@pytest.mark.parametrize(("name", "first", "rows"), [("post", 0, 30), ("halo", 1, 60), ("unroll", 1, 120)])
def test_small_whole_numbers_in_a_sampled_grid_count_no_repeats(name, first, rows):
    levels = [[64, 256, 1024, 4096], ["gs", "jac", "sor"], range(7), range(first, first + 7)]
    grid = pd.MultiIndex.from_product(levels, names=["cores", "smoother", "pre", name]).to_frame(index=False)
    for seed in range(4):
        runs = grid.sample(rows, random_state=seed).eval(f"time = cores ** 0.2 * (4 + pre + {name})")
        assert perfcast.describe(runs).params == list(grid)


@pytest.mark.parametrize("name", ["benchmark", "kernel", "application"])
def test_a_workload_that_seldom_recurs_is_not_pooled(name):
    runs = pd.DataFrame({name: list("abcdefgaab"), "ranks": [16, 32, 64, 128, 256] * 2})
    assert name in perfcast.describe(runs.assign(time=np.geomspace(93.7, 71.3, 10) * 64 / runs["ranks"])).params
