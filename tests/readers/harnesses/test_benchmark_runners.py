"""hyperfine and Google Benchmark."""

import json

import pytest

from perfcast import describe, read
from perfcast.runs.dataset import understand


def scan(commands, values, key="parameters"):
    common = {"mean": 1.0, "user": 0.5, "system": 0.1, "times": [1.0]}
    return json.dumps({"results": [common | {"command": c, key: v} for c, v in zip(commands, values, strict=True)]})


def test_hyperfine_has_a_run_per_repeat(samples, cells):
    runs = read(samples / "hyperfine/scan.json")
    assert cells(runs[["command", "n", "time", "max_rss"]]) == {
        "command": (["python3 solve.py {n}"] * 2 + ["./solve -j 4 {n}"] * 2) * 2,
        "n": [3] * 4 + [4] * 4,
        "time": [1, 1.5, 0.25, 0.75, 2, None, 0.5, None],
        "max_rss": [4096, 8192, 4096, 8192, 4096, None, 4096, None],
    }


@pytest.mark.parametrize("typed", ["make -j{n}", "sort {n}000.txt", "run {n} 1", "seq 1 {n}", "same name"])
def test_a_scanned_command_is_one_category(read_content, typed):
    values = ["1", "2", "10"]
    runs = read_content(scan([typed.format(n=n) for n in values], [{"n": n} for n in values]))
    assert set(runs["command"]) == {typed}


def test_an_old_scan_has_one_unnamed_parameter(read_content):
    assert read_content(scan(["f 1", "f 2"], ["1", "2"], "parameter"))["parameter"].tolist() == [1, 2]


def test_a_parameter_called_time_does_not_replace_the_time(read_content):
    runs = read_content(scan(["sleep 5"], [{"time": "5"}]))
    assert (runs["time_parameter"][0], runs["time"][0]) == (5, 1)


def test_google_benchmark_takes_parameters_from_names(samples, cells):
    runs = read(samples / "google-benchmark/copy.json")
    assert cells(runs[["benchmark", "arg1", "depth", "threads", "time"]]) == {
        "benchmark": ["BM_Copy/aligned"] * 4,
        "arg1": [64, 4096, 65536, 512],
        "depth": [2, 2, 2, 4],
        "threads": [2, 1, 1, 1],
        "time": [2.5e-7, 1.5e-6, None, 0.002],
    }
    assert runs.attrs["units"] == {"time": "s", "cpu_time": "s", "bytes_per_second": "B/s"}


def test_old_aggregates_are_known_by_name(read_content):
    rows = [{"name": f"BM/8{end}", "real_time": 4, "cpu_time": 4} for end in ("", "", "_mean", "_stddev")]
    assert read_content(json.dumps({"benchmarks": rows}))["time"].tolist() == [4e-9, 4e-9]


def test_plain_json_with_like_keys_is_not_claimed(read_content):
    for key in ("results", "benchmarks"):
        assert read_content(json.dumps({key: [{"command": "a", "mean": 1.5}]})).attrs["format"] == "json"


def test_real_hyperfine_files(formats):
    runs = read(formats / "hyperfine/generated-list-2params.json")
    assert (len(runs), understand(runs).schema.names) == (50, ["n", "order"])
    assert runs.query("n == 320000 and order == 'random'")["time"].mean() == pytest.approx(0.8899567646000002)
    assert read(formats / "hyperfine/two.json")["command"].value_counts().tolist() == [27, 13]
    assert read(formats / "hyperfine/generated-failure-single-run.json")["time"].isna().tolist() == [False, True]
    assert understand(read(formats / "hyperfine/generated-scan.json")).schema.names == ["delay"]


def test_real_google_benchmark_files(formats):
    folder = formats / "google-benchmark"
    runs = read(folder / "generated-args-repetitions.json")
    assert (len(runs), runs["time"].count()) == (42, 39)
    assert runs["time"][0] == pytest.approx(367.9109741704423e-9)
    assert describe(runs, where="benchmark=BM_Grid").params == ["threads", "rows", "cols"]
    assert len(read(folder / "test1_run1.json")) == 16 - 2  # BigO and RMS
    assert read(folder / "two.txt")["benchmark"].tolist() == ["fib_10", "fib_20"]
    assert read(folder / "test4_run.json")["time"].isna().tolist() == [True] * 8
