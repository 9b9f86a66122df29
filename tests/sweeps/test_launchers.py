"""What every launcher promises."""

import json
import os
import random
import sys
import time
from pathlib import Path

import pytest

from perfcast import PerfcastWarning, Sweep, read

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

TEXTS = ["two words", "$(touch x) `touch x`; 'a\" {n} * \\ é", "", "line\nbreak"]
MELT = """lattice fcc 0.8
region box block 0 {n} 0 {n} 0 {n}
create_box 1 box
create_atoms 1 box
mass 1 1.0
variable cutoff equal 2.5
pair_style lj/cut ${cutoff}
pair_coeff * * 1.0 1.0
run 5
"""
LAMMPS = """[parameters]\nn = 4\nranks = 2\n[templates]\n"in.lj" = "melt"
[metrics]\ntime = { reader = "lammps" }\nused = { reader = "auto", file = "log.*", column = "ranks" }
atoms = 'with (\\d+) atoms'
"""


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("place", ["local", "slurm", "plain_slurm", "pbs"], indirect=True)
def test_a_value_stays_one_argument_everywhere(project, place):
    (project.folder / "deck").write_text("<{n}>\r\n")
    project.write(
        f"""warmups = 1\nlauncher = ["env", "VIA={{n}}"]\n[parameters]\nn = {json.dumps(TEXTS)}
        [environment]\nVALUE = "{{n}}"\n[templates]\n"in/deck" = "deck"\n{place}"""
        + "setup = ['export EARLY={n}']" * bool(place),
        app='printf "%s|" $# "$1" "$VALUE" "$VIA" "${EARLY-$1}"; cat in/deck',
    )
    runs = project.run()
    assert set(runs["status"]) == {"ok"}
    for event in project.events("finished"):
        folder, text = project.output / f"runs/{event['run']:05d}", event["parameters"]["n"]
        for output in (folder / "stdout.txt", folder / "warmup/stdout.txt"):
            assert output.read_bytes().decode() == f"1|{text}|{text}|{text}|{text}|<{text}>\r\n"
    assert len(runs) == len(TEXTS)
    assert not list(project.folder.rglob("x"))


@pytest.mark.parametrize("place", ["local", "slurm"], indirect=True)
def test_failures_keep_their_cause_and_can_be_retried(project, place):
    app = """[ -e ../../fixed ] || case $1 in
        exit) exit 3;; crash) kill -SEGV $$;; silent) exit 0;;
        hang) trap '' TERM; sleep 600 & echo $! >pid; wait;;
    esac; echo took 250 ms"""
    text = """timeout = "{limit}"\n[parameters]\nn = ["fine", "exit", "crash", "silent", "hang"]
    [derived]\nlimit = "1.5 if n == 'hang' else 100"\n[metrics]\ntime = 'took (\\S+)'"""
    project.write(text + place, app)
    with pytest.warns(PerfcastWarning, match="n=exit: failed: exit code 3"):
        runs = project.run(jobs=5).set_index("n")
    assert runs["status"].to_dict() == {
        "fine": "ok",
        "exit": "failed: exit code 3",
        "crash": "failed: killed by SIGSEGV",
        "silent": "failed: no time: nothing matches the pattern",
        "hang": "timeout",
    }
    assert runs["time"].dropna().to_dict() == {"fine": 0.25}
    assert runs["time_at_least"].dropna().to_dict() == {"hang": 1.5}
    for file in project.output.glob("runs/*/pid"):
        project.until(lambda file=file: not is_alive(int(file.read_text())))
    (project.output / "fixed").touch()
    assert len(project.run()) == len(project.events("started")) == 5
    assert list(project.run(retry_failed=True)["time"]) == [0.25] * 5
    assert len(project.events("started")) == 9


def test_wall_time_and_peak_memory_are_the_runs_own(project, place, missing):
    if place and not Path("/usr/bin/time").exists():
        missing("needs GNU time")
    command = json.dumps([sys.executable, "-S", "-c", "import time; x = b'x' * ({n} << 20); time.sleep(0.2)"])
    start = time.monotonic()
    runs = project.write("[parameters]\nn = [1, 100]" + place, command=command).run().set_index("n")
    assert runs["max_rss"][1] < 30 << 20 and 100 << 20 < runs["max_rss"][100] < 130 << 20
    assert runs["time"].between(0.2, time.monotonic() - start).all()
    assert runs.attrs["units"] == {"time": "s", "max_rss": "B"}


def test_every_run_is_recorded_once_however_the_driver_is_killed(project, place):
    text = "repeats = 2\n[parameters]\nn = { from = 1, to = 10 }\n[metrics]\ntime = 'took (.*)'"
    project.write(text + place, 'sleep 0.05; echo "took $1"', '["./app", "{n}", "{repeat}"]')
    rng = random.Random(0)
    for delay in (0, *(rng.uniform(0, 0.03 * 3**turn) for turn in range(4))):
        before, driver = project.journal_size(), project.start("--jobs", "5" if place else "1")
        project.until(lambda: project.journal_size() > before or driver.poll() is not None)  # noqa: B023
        time.sleep(delay)
        driver.kill()
        assert "Traceback" not in driver.communicate()[1]
    runs = project.run()
    everything = [(n, repeat) for n in range(1, 11) for repeat in (1, 2)]
    assert sorted(zip(runs["time"], runs["repeat"], strict=True)) == everything
    assert len(project.events("finished")) == 20
    # A local run dies with its driver. A job does not, so it never starts twice.
    outcomes = [file for file in project.output.glob("runs/*/outcome.json") if file.stat().st_size]
    assert len(project.starts() if place else outcomes) == 20


def test_status_and_cancel_reach_a_driver_at_work(project, place, cli):
    project.write("[parameters]\nn = [1, 2]" + place, "[ -e ../../go ] || { echo $$ >pid; exec sleep 600; }")
    driver = project.start("--jobs", "1")
    project.until(lambda: any(file.read_text() for file in project.output.glob("runs/*/pid")))
    states = json.loads(cli("run", project.output, "--status", "--format", "json").out)
    assert {row["state"]: row["runs"] for row in states} == {"running": 1, "not started": 1}
    assert cli("run", project.file, "-o", project.output, "--cancel").code == 0
    driver.communicate()
    project.until(lambda: not is_alive(int((project.output / "runs/00001/pid").read_text())))
    project.until(lambda: set(Sweep(folder=project.output).status()["state"]) <= {"interrupted", "not started"})
    assert not project.events("finished") and len(project.starts()) == 1
    (project.output / "go").touch()
    assert list(project.run()["status"]) == ["ok", "ok"]


@pytest.mark.parametrize("place", ["local", "slurm"], indirect=True)
def test_lammps_on_two_ranks(project, place, lammps):
    launcher = ["srun", "--mpi=pmix"] if place else ["mpirun", "-np", "{ranks}", "--oversubscribe"]
    (project.folder / "melt").write_text(MELT)
    text = f"launcher = {json.dumps(launcher)}\n{LAMMPS}{place}" + 'tasks = "{ranks}"' * bool(place)
    runs = project.write(text, command='["lmp", "-in", "in.lj"]').run()
    assert (runs["used"][0], runs["atoms"][0]) == (2, 256)
    log = project.output / runs["folder"][0] / "log.lammps"
    assert runs["time"][0] == read(log)["time"][0] < runs["wall_time"][0]
    assert "one-rank" not in str(runs.attrs["notes"])
    assert read(project.output, input_format="lammps").attrs["format"] == "lammps"


def test_the_wrong_launcher_is_noticed(project, fast_slurm, lammps):
    (project.folder / "melt").write_text(MELT)
    # With the variables that announce Slurm hidden, Open MPI starts alone, as a foreign MPI would.
    kept = [f"{name}={value}" for name, value in os.environ.items() if name.startswith("OMPI_") or name == "PATH"]
    launcher = ["srun", "--mpi=none", "env", "-i", "OMPI_MCA_ess_singleton_isolated=1", *kept]
    text = f'launcher = {json.dumps(launcher)}\n{LAMMPS}[slurm]\ntasks = "{{ranks}}"'
    with pytest.warns(PerfcastWarning, match="one-rank copies"):
        project.write(text, command='["lmp", "-in", "in.lj"]').run()
