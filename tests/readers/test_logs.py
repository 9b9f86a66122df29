"""Logs of the user's own, path patterns, and folders of many files."""

from pathlib import Path

import pytest

from perfcast import PerfcastError, PerfcastWarning, read

TOOK = r"took (?P<time>.+)"


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)

    return write


@pytest.mark.parametrize(
    ("data", "pattern"),
    [
        ("runs/p{ranks}_n{size}/out.txt", None),
        ("runs", "p{ranks}_n{size}/out.txt"),
        ("runs/*/out.txt", "p{ranks}_n{size}"),
    ],
)
def test_the_path_gives_parameters_and_the_content_the_time(data, pattern, tree, cells):
    tree({"runs/p02_n4M/out.txt": "\0 hello\ntook 250 ms\n", "runs/p4_n1.5e6/out.txt": "took 2 s\n"})
    tree({"runs/p8_n4M/out.txt": "", "runs/p8_n4M/job.sh": "took 9 s\n"})
    runs = read(data, regex=TOOK, path_pattern=pattern)
    assert cells(runs) == {"ranks": [2, 4, 8], "size": [4e6, 1.5e6, 4e6], "time": [0.25, 2, None]}
    assert runs.attrs["units"] == {"time": "s"}
    assert any("p8_n4M" in note and "Nothing matches" in note for note in runs.attrs["notes"])


def test_a_path_pattern_adds_parameters_to_a_table(tree, cells):
    tree({"gcc-O2/t.csv": "n,time\n1,2\n", "icx-O3/t.csv": "n,time\n1,3\n"})
    assert cells(read("{compiler}-O{level}/t.csv")) == {
        "n": [1, 1],
        "time": [2, 3],
        "compiler": ["gcc", "icx"],
        "level": [2, 3],
    }


def test_each_match_is_a_run_and_a_single_one_is_shared(read_content, cells):
    runs = read_content(
        "ranks 4\nn=1 t=2.5\nn=2 t=4\nn=3 t=6", regex=[r"ranks (?<ranks>\d+)", r"n=(?P<n>\d) t=(?P<t>\S+)"]
    )
    assert cells(runs) == {"ranks": [4, 4, 4], "n": [1, 2, 3], "t": [2.5, 4, None]}


@pytest.mark.parametrize(
    ("log", "times"),
    [("p 1\np 2\np 4\ntook 2.5\n", [None, None, 2.5]), ("p 1\ntook 9\np 2\np 4\ntook 2.5\n", [9, None, 2.5])],
)
def test_a_crashed_run_gets_no_other_runs_time(log, times, read_content, cells):
    assert cells(read_content(log, regex=[r"^p (?P<p>\d)", TOOK])) == {"p": [1, 2, 4], "time": times}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regex": "took ("}, "not a regular expression"),
        ({"regex": r"took (\d)"}, "names no column"),
        ({"regex": r"ran (?P<time>\d)"}, "found no time in any file"),
        ({"regex": TOOK, "path_pattern": "p{ranks}"}, "path does not match"),
        ({"regex": TOOK, "exclusive": True}, "only a profiler"),
    ],
)
def test_a_mistake_is_named(options, message, read_content):
    with pytest.raises(PerfcastError, match=message):
        read_content("took 1\ntook 2\n", **options)


def test_a_broken_file_among_many_stops_the_read_unless_skipped(tree):
    sample = min((Path(__file__).parent / "samples/lammps").iterdir())
    tree({"runs/in.lj": "units lj\n"})
    Path("runs/slurm-13.out").write_bytes(b"\x1f\x8b a damaged archive")
    for job in (11, 12):
        tree({f"runs/slurm-{job}.out": sample.read_text().replace("Loop time of 2.625", f"Loop time of 2.{job}")})
    with pytest.raises(PerfcastError, match=r"slurm-13\.out.*skip_bad=True"):
        read("runs")
    with pytest.warns(PerfcastWarning, match=r"Skipped runs/slurm-13\.out"):
        runs = read("runs", skip_bad=True)
    assert len(runs) == 2 * len(read(sample))
    assert any("in.lj" in note for note in runs.attrs["notes"])


def test_progress_counts_the_files(tree):
    tree({f"{name}.csv": "n,time\n1,2\n" for name in "ab"})
    seen = []
    read(".", progress=lambda *state: seen.append(state))
    assert seen == [(1, 2), (2, 2)]
