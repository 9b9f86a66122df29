import json
import os
import runpy
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast import PerfcastError, PerfcastWarning, eta

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests/readers/samples"
KEYS = ["step", "steps", "elapsed", "remaining", "total", "low", "high"]
STEPS = np.arange(1, 2001)
LAMMPS = "LAMMPS (2 Aug 2023)\n  1 by 1 by 1 MPI processor grid\nCreated 500 atoms\n"

pytestmark = pytest.mark.filterwarnings("ignore:The log has timed few steps")


def table(costs, seen=200):
    return pd.DataFrame({"step": STEPS, "elapsed": np.cumsum(costs)})[:seen]


def noise(deviation=0.02):
    return np.random.default_rng(0).lognormal(0, deviation, len(STEPS))


@pytest.fixture
def log(tmp_path):
    def write(text):
        (tmp_path / "job.log").write_text(text)
        return tmp_path / "job.log"

    return write


@pytest.mark.parametrize(
    "costs",
    [
        noise(),
        noise() + 50 * np.exp(-STEPS / 4),
        noise() + 20 * (STEPS % 40 == 0),
        noise() + 20 * (STEPS % 40 == 10),
        noise() * np.where(STEPS > 120, 3, 1),
    ],
    ids=["steady", "warm-up", "checkpoints", "checkpoints at another phase", "a lasting change"],
)
def test_the_total_is_near_and_inside_the_interval(costs, request):
    found = eta(table(costs), 2000)
    assert found["total"] == pytest.approx(costs.sum(), rel=0.12 if "lasting" in request.node.name else 0.03)
    assert found["low"] < costs.sum() < found["high"]
    assert found["total"] == found["elapsed"] + found["remaining"]


@pytest.mark.parametrize("slope", [1, 3, -0.5])
def test_a_cost_that_drifts_widens_the_interval_to_hold_the_total(slope):
    costs = noise(0.005) * (1 + slope * STEPS / 2000)
    steady, drifting = eta(table(noise(0.005)), 2000), eta(table(costs), 2000)
    assert drifting["low"] < costs.sum() < drifting["high"]
    assert drifting["high"] / drifting["low"] > 1.1 * steady["high"] / steady["low"]


def test_a_clock_in_whole_seconds_is_enough():
    costs = 0.3 * noise()
    found = eta(table(costs, 600).assign(elapsed=lambda seen: seen["elapsed"].round()), 2000)
    assert found["total"] == pytest.approx(costs.sum(), rel=0.03)


def test_the_chance_of_meeting_a_limit_agrees_with_the_interval():
    seen = table(noise())
    found = eta(seen, 2000, level=0.96)
    assert eta(seen, 2000, limit=found["high"])[["probability", "within_limit"]].tolist() == [pytest.approx(0.98), True]
    with pytest.warns(PerfcastWarning, match=r"is not expected to end within its limit .* about 1,[12]\d\d steps"):
        assert not eta(seen, "2k", limit="20m")["within_limit"]


def test_accuracy_on_real_runs(shared):
    measure = runpy.run_path(str(ROOT / "benchmarks/eta.py"))["measure"]
    tenth = measure(pd.read_csv(shared / "curves/progress.csv"), shares=[0.1])[0].loc[0.1]
    assert max(tenth["error"], tenth["shipped error"]) <= 0.065
    assert tenth[["coverage", "shipped coverage"]].between(0.8, 0.97).all()


@pytest.mark.parametrize(
    ("path", "marker", "steps", "expected"),
    [
        ("gromacs/md.log", "Writing checkpoint, step 60000", None, [30000, 90000, 900, 1800]),
        ("vasp/OUTCAR", "real time      7.5", None, [2, 3, 20.75, 7.25]),
        ("espresso/md.out", "     electrons", 3, [2, 3, 3880.5, 1780]),
        ("cp2k/md.out", "10.500000", None, [2, 3, 40.75, 10.25]),
        ("castep/si.castep", " Starting MD iteration          2", None, [1, 2, 20.75, 20.75]),
        ("namd/run.log", "TIMING: 2500", None, [1000, 1600, 14.75, 6]),
        ("openfoam/log.pimpleFoam", "Time = 2\n", 10, [3, 10, 37, 77]),
        ("wrf/rsl.error.0000", "Timing for main (dt", 10, [2, 10, 7.25, 12]),
    ],
)
def test_the_progress_of_each_code(log, path, marker, steps, expected):
    text = (SAMPLES / path).read_text()
    assert eta(log(text[: text.index(marker)]), steps)[KEYS[:4]].tolist() == pytest.approx(expected)
    finished = eta(SAMPLES / path)
    assert (finished["remaining"], finished["total"]) == (0, perfcast.read(SAMPLES / path)["time"][0])


@pytest.mark.parametrize(
    ("path", "steps"),
    [
        ("namd/apoa1.log", None),
        ("cp2k/h2o-256-md.out", None),
        ("espresso/si-md.out", None),
        ("castep/si8-md.castep", None),
        ("openfoam/motorbike-56.log", 100),
        ("wrf/conus12km.rsl.error.0000", 150),
    ],
)
def test_most_of_a_real_log_foretells_its_end(shared, log, path, steps):
    text = (shared / "logs" / path).read_text()
    total = perfcast.read(shared / "logs" / path)["time"][0]
    assert eta(log(text[: len(text) * 6 // 10]), steps)["total"] == pytest.approx(total, rel=0.15)


def test_a_ceiling_is_called_one(shared, log):
    text = (shared / "logs/castep/dna-threads.castep").read_text()
    with pytest.warns(PerfcastWarning, match="converges, or after 30 scf_steps"):
        assert eta(log(text[: text.index("Total time")]))["step"] == 24


def test_ambers_mdinfo(log):
    found = eta(
        log(
            "| Current Timing Info\n| Total steps :    500000 | Completed :    100000 | Remaining :    400000\n|\n"
            "| Average timings for last    5000 steps:\n|     Elapsed(s) =       6.00 Per Step(ms) =       1.20\n|\n"
            "| Average timings for all steps:\n|     Elapsed(s) =     125.00 Per Step(ms) =       1.25\n"
        )
    )
    assert found[KEYS[:4]].tolist() == [100000, 500000, 125, 500]


@pytest.mark.parametrize(
    "thermo",
    [
        "run 1000\nStep Temp CPU\n500 1 0\n600 1 2.5\nWARNING: x\n700 1 5.0\n800 1 7",
        "run 1500 upto\n   Step   S/CPU  \n500 0\n600 40\n700 40\n",
        "run ${n}\nrun 1000\n"
        + "".join(f"--- Step {500 + 100 * n} ----- CPU = {2.5 * n} (sec) ---\n" for n in range(3)),
    ],
)
def test_lammps_thermo_styles(log, thermo):
    path = log(LAMMPS + "run 500\nLoop time of 9 on 1 procs for 500 steps with 500 atoms\n" + thermo)
    assert eta(path)[KEYS[:4]].tolist() == [200, 1000, 5, 20]
    assert perfcast.read(path).iloc[-1][["steps", "steps_done", "time_at_least"]].tolist() == [1000, 200, 5]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("step,steps_total,elapsed_s\n10,100,60\n20,100,120\n30,100,180\n", {}),
        ("step,elapsed\n10,60\n20,120\n30,180", {"steps": 100}),
        ("step,elapsed\n10,60\n20,120\n30,180\n40,2", {"steps": 100}),
        ("iteration time wall_min\n10 0.1 1\n20 0.2 2\n30 0.3 3\n", {"steps": 100}),
        ("step,elapsed\n50,9\n10,0:01:00\n20,0:02:00\n30,0:03:00\n".replace("9", "0:09:00"), {"steps": 100}),
        ("it 10/100 1m\nit 20/100 2m\nit 30/100 3m\n", {"regex": r"(?P<step>\d+)/(?P<steps>\d+) (?P<elapsed>\S+)"}),
        ("n=100\n" + "took 6000 ms\n" * 30, {"regex": [r"n=(?P<steps>\d+)", r"took (?P<each>.*)"]}),
        (
            "".join(f"2025-03-03 09:0{n}:00 step {10 * n}\n" for n in range(4)),
            {"regex": r"^(?P<elapsed>\S+ \S+) step (?P<step>\d+)", "steps": 100},
        ),
        ("step,timestamp\n" + "".join(f"{10 * n},{1700000000 + 60 * n}\n" for n in range(4)), {"steps": 100}),
    ],
)
def test_tables_and_patterns(log, text, options):
    assert eta(log(text), **options)[KEYS[:5]].tolist() == pytest.approx([30, 100, 180, 420, 600])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("step,elapsed\n1,1.5\n2,3\n", {}, "does not say how many steps"),
        ("step,elapsed\n1,1.5\n2,3\n", {"steps": 1}, "has done 2 steps, more than steps=1"),
        ("step,elapsed\n1,1.5\n2,3\n", {"steps": "many"}, "must be a number above 0"),
        ("step,elapsed\n1,1.5\n2,3\n", {"steps": 9, "limit": "soon"}, "must be a duration"),
        ("step,elapsed\n1,2\n2,2\n3,2\n", {"steps": 9}, "clock has not moved"),
        ("step,time\n" + "".join(f"{n},{2 - n % 2}\n" for n in range(20)), {"steps": 99}, "keep going back"),
        ("step,time\n1,2.01\n2,2.02\n3,1.99\n4,2.04\n5,2.05\n", {"steps": 99}, "each step's own"),
        ("ranks,time\n1,2\n2,1\n", {}, "Name them step and elapsed"),
        ("step 1\n", {"regex": r"(?P<step>\d+)"}, "must name the time so far"),
        ("step 1\n", {"regex": r"took (?P<each>\d+)"}, "timed no step yet. Compare regex"),
        (LAMMPS + "run 100\nStep Temp\n0 1\n10 1\n", {}, "thermo_style has cpu"),
        ((SAMPLES / "hpl/HPL.out").read_text(), {}, "times no steps"),
    ],
    ids=range(12),
)
def test_errors_say_what_to_do(log, text, options, message):
    with pytest.raises(PerfcastError, match=message):
        eta(log(text), **options)


def test_the_command(cli):
    found = json.loads(cli("eta", "example:running", "--format", "json").out)
    assert list(found) == KEYS
    assert found == eta("example:running").to_dict()
    assert cli("eta", "example:running", "--format", "csv").out.splitlines()[0] == ",".join(KEYS)
    done = cli("eta", "example:running", "--limit", "10s")
    assert "over it" in done.out
    assert "is not expected to end within its limit" in done.err


@pytest.mark.parametrize(("format", "lines"), [("table", 3), ("json", 3), ("csv", 4)])
def test_following_prints_each_new_estimate_until_the_end(cli, log, monkeypatch, format, lines):
    path, pieces = log(""), iter(["step,elapsed\n1,1.5\n", "", "2,3\n", "3,4.5\n"])
    monkeypatch.setattr("perfcast.api.eta.time.sleep", lambda _: path.write_text(path.read_text() + next(pieces)))
    done = cli("eta", path, "--steps", 3, "--follow", "--format", format)
    assert (done.code, len(done.out.splitlines())) == (0, lines)
    assert done.err.count("few steps") == done.err.count("Waiting") == 1


@pytest.mark.parametrize(
    "ending",
    ["slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2024-01-01T00:00:00 ***", "=>> PBS: job killed: walltime"],
)
def test_a_job_that_was_killed_has_no_end_and_is_not_followed(log, ending):
    path = log(f"{LAMMPS}run 100\nStep CPU\n0 0\n10 1.5\n20 3\n{ending}\n")
    with pytest.warns(PerfcastWarning, match="has killed this job"):
        found = eta(path, follow=lambda _: None)
    assert found["total"] == pytest.approx(15) and "ends" not in found.attrs


def test_a_log_that_has_long_been_still_has_no_end(log):
    path = log("step,elapsed\n1,1.5\n2,3\n")
    assert "ends" in eta(path, 9).attrs
    os.utime(path, (1e9, 1e9))
    with pytest.warns(PerfcastWarning, match="has not changed since 2001"):
        assert "ends" not in eta(path, 9).attrs


def test_following_ends_when_the_log_falls_silent(log, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("perfcast.api.eta.time.monotonic", lambda: clock[0])
    monkeypatch.setattr("perfcast.api.eta.time.sleep", lambda _: clock.__setitem__(0, clock[0] + 1000))
    with pytest.warns(PerfcastWarning, match="has probably died"):
        assert eta(log("step,elapsed\n1,1.5\n2,3\n"), 9, follow=lambda _: None)["step"] == 2
    with pytest.raises(PerfcastError, match="timed no step"):
        eta(log(""), 9, follow=print)


def test_lammps_while_it_runs(tmp_path, missing):
    if not shutil.which("lmp"):
        missing("needs LAMMPS")
    # The run is far too long to end before it is read, and halts once the file `stop` exists.
    script = (ROOT / "examples/lammps/in.lj").read_text().split("\nrun")[0]
    thermo = "thermo 20\nthermo_style custom step temp cpu\nthermo_modify flush yes"
    stop = "variable stop equal is_file(stop)\nfix halt all halt 20 v_stop > 0 error continue"
    (tmp_path / "in.lj").write_text(f"{script}\n{thermo}\n{stop}\nrun 10000000\n")
    (log := tmp_path / "log.lammps").touch()
    seen = []

    def stop_once_estimated(estimate):
        seen.append(estimate)
        (tmp_path / "stop").touch()

    command = "lmp -in in.lj -var cells 6 -var cutoff 2.5 -screen none"
    with subprocess.Popen(command.split(), cwd=tmp_path, stdin=subprocess.DEVNULL) as lammps:
        try:
            last = eta(log, follow=stop_once_estimated)
        finally:
            lammps.kill()
    first = seen[0]
    assert 0 < first["step"] < first["steps"] == 10_000_000
    assert first["elapsed"] < first["low"] < first["total"] < first["high"]
    assert (last["remaining"], last["total"]) == (0, perfcast.read(log)["time"][0])
