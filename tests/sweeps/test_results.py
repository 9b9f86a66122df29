import json
from pathlib import Path

import pytest

from perfcast import fit, read
from perfcast.readers.batch import read_runs
from perfcast.runs.dataset import understand
from perfcast.runs.memory import MemoryUse
from perfcast.sweeps.keys import MetricKeys
from perfcast.sweeps.results import measure

SAMPLES = Path(__file__).parents[1] / "readers/samples"
WEAK = """repeats = 2\nwarmups = 1\n[parameters]\nnodes = [1, 2, 4, 8]
[derived]\nranks = "4 * nodes"\nn = "900 * nodes"\n[metrics]\ntime = 'took (\\S+)'"""


@pytest.mark.parametrize(
    ("printed", "keys", "value", "unit"),
    [
        ("took 1.5", {}, 1.5, "s"),
        ("took 1.5e3ms,", {}, 1.5, "s"),
        ("took \x1b[1m2\x1b[0m minutes\r", {}, 120, "s"),
        ("took 1:02:03", {}, 3723, "s"),
        ("took 15 for all", {"unit": "ms"}, 15, "ms"),
        ("took 3\ntook 1", {}, 1, "s"),
        ("took 3\ntook 1", {"take": "max"}, 3, "s"),
        ("took nan", {}, None, None),
        ("took 1 min 50 s", {}, 110, "s"),
        ("took 2m 30s", {}, 150, "s"),
        ("took 2 m 30 s", {}, 150, "s"),
        ("took 1 hours 5 minutes", {}, 3900, "s"),
        ("took 1 hour, 5 minutes and 2.5 seconds.", {}, 3902.5, "s"),
        ("took 1h:05m:02s", {}, 3902, "s"),
        ("took 2 days, 1:00:01", {}, 176401, "s"),
        ("took 1 min 30 s", {"unit": "min"}, 1.5, "min"),
        ("took 250 [ms]", {}, 0.25, "s"),
        ("took 250[ms]", {}, 0.25, "s"),
        ("took 1,250   (µs)", {}, 0.00125, "s"),
        ("took 1.5 s, 20 ms in MPI", {}, 1.5, "s"),
        ("took 5 s 20 s", {}, 5, "s"),
        ("took 2 min, 30 s per step", {}, 120, "s"),
        ("took 2 min 30 s/step", {}, 120, "s"),
        ("took 2 min\n30 s", {}, 120, "s"),
        ("took 2 (min) 3 (max)", {}, 2, "s"),
        ("took 2 min 1 max 3", {"unit": "s"}, 2, "s"),
        ("took 9e308ms", {"unit": "ms"}, None, None),
        ("took 1e40 min 30 s", {}, 6e41, "s"),
        ("took 3 h2d", {}, 3, "s"),
        ("took 5 m 3 n 4", {}, 5, "s"),
        ("took 1 min 50 s", {"pattern": r"took (.*)"}, 110, "s"),
        ("took 2m30s", {"pattern": r"took (\d+)"}, 150, "s"),
        ("Time [ms]:  250", {"pattern": r": +(\S+)"}, 0.25, "s"),
        ("Time (min): 250", {"pattern": r": (\S+)"}, 250, "s"),
    ],
)
def test_a_pattern_finds_a_time_with_its_unit(tmp_path, printed, keys, value, unit):
    (tmp_path / "stderr.txt").write_text(printed + "\n")
    measured = measure({"time": MetricKeys(**{"pattern": r"took (\S+)"} | keys)}, tmp_path, {}, 1)
    assert (measured.values.get("time"), measured.units.get("time")) == (value, unit)
    assert bool(measured.problems) == (value is None)


def test_a_reader_must_be_told_which_row(tmp_path):
    (tmp_path / "n4.csv").write_text("phase,time [ms]\nsetup,500\nsolve,2000\n")
    table = {"reader": "csv", "file": "n{n}.csv", "column": "time"}
    metrics = {
        "solve": MetricKeys(**table, where="phase=solve"),
        "all": MetricKeys(**table, take="sum"),
        "time": MetricKeys(**table),
    }
    measured = measure(metrics, tmp_path, {"n": 4}, 1)
    assert measured.values == {"solve": 2, "all": 2.5}
    assert "2 rows" in measured.problems["time"]


def test_a_folder_is_data_with_only_the_free_parameters_to_give(project, cli):
    runs = project.write(WEAK, 'echo "took $1"; echo "a,b" >other.csv').run()
    assert "found by the pattern" in str(runs.attrs["notes"]) and "Skipped" not in str(runs.attrs["notes"])
    model = fit(project.output)
    assert (model.params, model.unit) == (["nodes"], "s")
    assert model.predict({"nodes": [3]}) == pytest.approx(2700, rel=0.05)

    model.save(project.folder / "m.perfcast")
    project.write(WEAK.replace("[1, 2, 4, 8]", "[1, 2, 3, 4, 8]"), 'echo "took $1"')
    flags = ["--dry-run", "--model", project.folder / "m.perfcast", "--format", "json"]
    shown = cli("run", project.file, "-o", project.output, *flags)
    rows = json.loads(shown.out)
    assert [(row["nodes"], row["command"].split()[-1]) for row in rows] == [(3, "2700")] * 2
    assert rows[0]["cost"] == pytest.approx(3 * 0.75 * 2, rel=0.05)  # node-hours, with the warm-up
    assert "2 runs to do, for about" in shown.err
    assert len(project.starts()) == 16


def test_memory_keeps_its_scope_and_the_ranks_of_a_fixed_launcher(project):
    log = "Per MPI rank memory allocation (min/avg/max) = 2 | 2 | 3 Mbytes\n"
    log += "Loop time of 1.5 on 4 procs for 9 steps with 8 atoms"
    keys = '[parameters]\nn = [1, 2]\n[metrics]\nmemory = {reader = "lammps"}\n'
    project.write(keys, f'echo "{log}"', command='["./mpirun", "-np", "4", "{n}"]')
    (project.folder / "app").rename(project.folder / "mpirun")
    project.run()
    dataset = understand(read_runs([project.output]))
    assert (dataset.schema.names, dataset.schema.role("memory")) == (["n"], "rank_memory")
    assert MemoryUse.of(dataset).on_fullest_node(dataset.runs).tolist() == [4, 4]


def test_format_1_stays_readable():
    runs = read(SAMPLES / "sweep").sort_values(["ranks", "repeat"])
    assert list(runs["time"].fillna(-1)) == [8, 8, 4, 4, -1, -1, -1, -1]
    assert list(runs["status"][::2]) == ["ok", "ok", "failed: exit code 3", "timeout"]
    assert list(runs["time_at_least"].dropna()) == [0.5, 0.5]
    roles = runs.attrs["roles"]
    assert [name for name in runs if roles[name] == "parameter"] == ["ranks"]
    assert roles["status"] == roles["size"] == "bookkeeping"
