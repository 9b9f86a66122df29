"""ReFrame and JUBE."""

import pytest

from perfcast import PerfcastError, read
from perfcast.runs.dataset import understand


@pytest.mark.parametrize("delimiter", "|,")
def test_a_version_4_perflog(samples, read_content, cells, delimiter):
    runs = read_content((samples / "reframe/v4.log").read_text().replace("|", delimiter))
    assert cells(runs[["ranks", "cells", "solve_time"]]) == {
        "ranks": [2, 4, 8, 16],
        "cells": [100, 100, 200, 200],
        "solve_time": [8.5, 4.5, 9.75, None],
    }
    assert runs.attrs["units"] == {"solve_time": "s", "bandwidth": "GB/s"}
    assert understand(runs).schema.names == ["ranks", "cells"]


def test_a_version_3_perflog_joins_the_lines_of_a_job(samples, cells):
    runs = read(samples / "reframe/v3.log")
    assert cells(runs[["test", "ranks", "solve_time", "rate"]]) == {
        "test": ["Heat"] * 3,
        "ranks": [8, 16, 16],
        "solve_time": [40.5, 21.25, 22],
        "rate": [2.5, 4.75, 4.5],
    }
    assert understand(runs).schema.names == ["ranks"]


def test_version_3_with_the_task_count_first(read_content):
    runs = read_content("2021-03-01|reframe 3.9|T on a:b using c|jobid=1|num_tasks=4|wait=25|ref=0 (l=1, u=2)|ms\n")
    assert (runs["ranks"][0], runs["wait"][0]) == (4, 0.025)


def test_a_header_with_a_line_per_variable(read_content):
    header = "job_completion_time|info|jobid|perf_var|perf_value|perf_unit|result|fail_phase\n"
    lines = ["t|T %n=2 /ab12 @a:b+c|7|copy|5|GB/s|pass|None", "t|T %n=2 /ab12 @a:b+c|7|add|6|GB/s|pass|None"]
    runs = read_content(header + "\n".join([*lines, "t|T %n=4 /cd34 @a:b+c|8|copy|9|GB/s|fail|sanity", ""]))
    assert runs[["n", "copy", "add"]].fillna(-1).to_numpy().tolist() == [[2, 5, 6], [4, -1, -1]]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("v4.log", "4500", "45oo", "line 3: the value '45oo'"),
        ("v4.log", "|4500", "", "line 3: expected 13 cells"),
        ("v4.log", "21.0|GB/s", "21.0|W", "bandwidth is in GB/s for some runs but in W"),
        ("v3.log", "|rate=2.5", "", "line 2"),
    ],
)
def test_a_broken_perflog_is_refused(samples, read_content, file, old, new, message):
    with pytest.raises(PerfcastError, match=message):
        read_content((samples / "reframe" / file).read_text().replace(old, new))


def test_jube_tables(samples, cells):
    runs = read(samples / "jube/result.csv")
    assert cells(runs)["runtime"] == [8.25, None, 2.375, 1.25]
    assert understand(runs).schema.names == ["nodes"]
    assert cells(read(samples / "jube/result.dat")) == {"nodes": [1, 2, 4], "runtime": [8.25, None, 2.375]}


def test_several_jube_tables_are_refused(samples, read_content):
    text = (samples / "jube/result.dat").read_text()
    with pytest.raises(PerfcastError, match="several tables: timings, memory"):
        read_content(text + "\n\n" + text.replace("timings", "memory"))


def test_real_perflogs(formats):
    runs = read(formats / "reframe-perflog/SombreroBenchmark.log")
    assert (len(runs), runs["flops"][0], understand(runs).schema.names) == (12, 0.67, ["ranks", "threads"])
    runs = read(formats / "reframe-perflog/v3-alaska")
    assert runs.query("nodes == 1")["cp2k_time"].tolist() == [817.659, 710.412, 666.497]
    assert (understand(runs).schema.target, understand(runs).schema.names) == ("runtime_real", ["ranks"])


def test_real_jube_tables(formats):
    runs = read(formats / "jube/generated-result.csv")
    assert (len(runs), runs["runtime"].count()) == (8, 6)
    assert runs.query("n == 100000")["runtime"].tolist() == [0.003152, 0.002631]
    pretty = [read(file) for file in sorted(formats.glob("jube/pretty/*/result.dat"))]
    assert [(table.attrs["format"], len(table)) for table in pretty] == [("jube", 18), ("jube", 3), ("jube", 1)]
    threads, nodes = (read(formats / "jube" / name) for name in ("microcircuit", "multi-area-model"))
    assert (len(threads), understand(threads).schema.names) == (15, ["threads_per_task"])
    assert (len(nodes), understand(nodes).schema.names) == (18, ["num_nodes"])
    assert nodes["wall_time_sim"][0] == 2096.1785001874996
