"""Synthetic logs that were once misread, and their siblings: endings, unknown counts, labels and packing."""

import bz2
import gzip
import lzma
import re
import shutil
from pathlib import Path

import pytest

import perfcast
from perfcast import PerfcastError, PerfcastWarning, read
from perfcast.readers import input_file

CASES, SAMPLES = Path(__file__).parent / "cases", Path(__file__).parents[1] / "samples"
QE, STALE, FOAM = "qe-not-converged/ok.out", "gromacs-stale-summary/md.log", "openfoam-hms-clock/log.simpleFoam"
CP, OLD_WALL, RELAX = "espresso-cp-steps/cp.out", "espresso-63-wall/pw.out", "castep-tpsd-steps/relax.castep"
MD, OUTCAR, RSL = "gromacs-rerun/logs/md.log", "vasp-gpus-detected/OUTCAR", "wrf-numtiles/rsl.error.0000"
CP2K = "cp2k-low-print-atoms/logs/w96.out"


def check(run, expected):
    wanted = {name: None if value == "-" else float(value) for name, value in re.findall(r"(\w+)=(\S+)", expected)}
    assert {name: run.dropna().get(name) for name in wanted} == wanted


def sample(format):
    return min((SAMPLES / format).iterdir()).read_text()


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("bzip2-log", ["time=100 steps=50000"]),
        ("castep-tpsd-steps", ["steps=7 time=420"]),
        ("cp2k-low-print-atoms", ["atoms=192", "atoms=384", "atoms=96"]),
        ("espresso-4-no-job-done", ["time=1300 ranks=64"]),
        ("espresso-63-wall", ["time=17900"]),
        ("espresso-cp-steps", ["steps=500 time=605"]),
        ("gromacs-before-first-step", ["time=- nodes=1 threads=- ranks=-"]),
        ("gromacs-rerun", ["time=400 steps=50000"]),
        ("gromacs-stale-summary", ["steps_done=100000 time_at_least=600", "steps=500000 time=3000 cpu_time=24000"]),
        ("labelled-output", ["ranks=16 steps=1000 time=10"]),
        ("lammps-old-memory", ["memory=9.1"]),
        ("lammps-sf-gpu", ["gpus=0 time=31.2", "gpus=- time=2.41", "gpus=2 time=1.52"]),
        ("openfoam-hms-clock", ["steps=5 time=312 cpu_time=310.25"]),
        ("qe-not-converged", ["time=- time_at_least=389.5", "time=130"]),
        ("vasp-gpus-detected", ["ranks=1 gpus=1"]),
        ("wrf-numtiles", ["ranks=8 threads=- time=2"]),
    ],
)
def test_cases(case, expected):
    for (_, run), own in zip(read(CASES / case).iterrows(), expected, strict=True):
        check(run, own)


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        (QE, "convergence has been achieved in  10 iterations", "No convergence has been achieved", "time=-"),
        (QE, "     PWSCF ", "     The maximum number of steps has been reached.\n     PWSCF ", "time=130"),
        (OLD_WALL, "13:58:20   4Mar2025", " 1: 2: 3   5Mar2025", "time=57723"),
        (OLD_WALL, "51h 4m WALL", "58m 4.00s WALL", "time=3484"),
        (OLD_WALL, "v.6.3", "v.6.4", "time=183840"),
        (CP, "   Number of MD Steps =      500\n", "", "steps=500"),
        (CP, " * Physical Quantities at step:   500", " convergence achieved for system relaxation", "steps=400"),
        (CP, "step:   ", "step:  7", "steps=500"),
        (RELAX, "TPSD", "LBFGS", "steps=7"),
        (RELAX, "TPSD", "FIRE", "steps=7"),
        (MD, "-s run.tpr", "-rerun frames.xtc -s run.tpr", "steps=- time=400"),
        (MD, "-s run.tpr", "-s no-rerun.tpr", "steps=50000"),
        (FOAM, "ClockTime = 00:05:12", "ClockTime = 1-00:05:12", "time=86712"),
        (OUTCAR, "   1 mpi-ranks", "  16 mpi-ranks", "gpus=4"),
        (CP2K, " GLOBAL| Run", " DBCSR| ACC: Number of devices/node   64\n GLOBAL| Run", "gpus_per_node=32"),
        (CP2K, " GLOBAL| Number of threads", " other", "threads=-"),
        (CP2K, " " * 54 + "Number of atoms:", " DOF| Number of atoms", "atoms=96"),
        (RSL, "TILES =  16", "TILES =   1", "threads=1"),
        (RSL, "Ntasks in X", "", "ranks=-"),
        ("lammps-sf-gpu/gpu.log", "4 MPI tasks", "1 MPI tasks", "gpus=1"),
    ],
)
def test_siblings(read_content, file, old, new, expected):
    text = (CASES / file).read_text()
    assert old in text
    check(read_content(text.replace(old, new)).iloc[-1], expected)


def test_a_restart_that_died_after_the_summary_of_the_part_before_has_no_time(read_content):
    text = (CASES / STALE).read_text().rpartition("Core t")[0]
    check(read_content(text).iloc[-1], "time=- time_at_least=3000 steps_done=500000")


def test_runs_at_their_own_cap_are_named_and_can_be_fitted(cli):
    refused = cli("predict", CASES / "castep-capped-scf", "ranks=1024")
    assert (refused.code, "--target time_at_least" in refused.err) == (2, True)
    assert "max. SCF cycles performed" in read(CASES / "castep-capped-scf").attrs["notes"][0]
    model = perfcast.fit(CASES / "castep-capped-scf", "time_at_least")
    with pytest.warns(PerfcastWarning, match="beyond"):
        assert perfcast.predict(model, {"ranks": 1024})["predicted"][0] == pytest.approx(112, rel=0.05)


def test_ranks_that_see_one_gpu_get_a_note():
    (note,) = [note for note in read(CASES / "gromacs-gpu-binding").attrs["notes"] if "each saw one GPU" in note]
    assert "8gpus.log" in note and "1gpus.log" not in note


def test_an_unknown_count_of_gpus_keeps_runs_apart_on_other_ranks_too(read_content):
    cpu, gpu = ((CASES / "lammps-sf-gpu" / name).read_text() for name in ("cpu.log", "gpu.log"))
    runs = read_content(cpu + gpu.replace("4 MPI", "8 MPI"))
    assert runs["gpu_use"].tolist() == ["0", "unknown"]
    with pytest.warns(PerfcastWarning, match="does not give gpus"):
        assert perfcast.describe(runs).params == ["ranks", "gpu_use"]


def test_a_log_with_only_commands_of_no_steps_says_so_and_blocks_no_folder(cli):
    assert "only commands of 0 steps" in cli("show", CASES / "lammps-only-run-zero").err
    assert read([CASES / "lammps-only-run-zero", CASES / "lammps-old-memory"])["time"].tolist() == [10]


def test_progress(cli):
    assert "has not reached its first step" in cli("eta", CASES / "gromacs-before-first-step/md.log").err
    assert "it has done 5" in cli("eta", CASES / "cp2k-geo-opt/cp2k.out").err
    found = perfcast.eta(CASES / "lammps-yaml-eta/log.lammps")
    assert (found["step"], found["total"]) == (500, pytest.approx(300))


@pytest.mark.parametrize("marks", [("", " (E)"), (" (inc)", " (exc)"), (" (I)", "")])
def test_calipers_two_kinds_of_time_stay_apart(read_content, marks):
    header, rest = (CASES / "caliper-time-exclusive/report.txt").read_text().split("\n", 1)
    header = re.sub(r"rank( \(E\))?", lambda found: "rank" + marks[bool(found[1])], header)
    assert read_content(f"{header}\n{rest}", reduce="min")["time"][0] == 10
    assert read_content(f"{header}\n{rest}", exclusive=True)["time"][0] == 1.2


@pytest.mark.parametrize(
    ("format", "start", "given"),
    [
        ("gromacs", "   :-) GROMACS - gmx mdrun, 2024.4 (-:\n", ""),
        ("espresso", "     Program PWSCF v.7.3 starts on 10Jan2026 at 18:10: 0 \n", "*.out"),
        ("vasp", " vasp.6.4.2\n executed on LinuxIFC\n", "run{case}.out"),
        ("lammps", "LAMMPS (2 Aug 2023)\nERROR: Unknown command\n", ""),
        ("minife", "", ""),
        ("namd", "", "*.out"),
        ("cp2k", "", "run{case}.out"),
    ],
)
def test_a_log_that_died_as_it_started_is_a_failed_run_of_unknown_settings(tmp_path, format, start, given):
    (tmp_path / "run1.out").write_text(start)
    (tmp_path / "run2.out").write_text(sample(format))
    runs = read(tmp_path / given)
    assert runs["time"].isna().sum() == 1
    assert runs.loc[runs["time"].isna(), ["ranks"]].isna().all(axis=None)
    assert "case" not in given or runs.loc[runs["time"].isna(), "case"].tolist() == [1]


def test_only_a_launchers_complaint_is_a_failed_run_and_an_empty_table_an_error(tmp_path):
    (tmp_path / "slurm-1.out").write_text("srun: error: Unable to create step\n")
    (tmp_path / "slurm-2.out").write_text(sample("cp2k"))
    assert read(tmp_path)["time"].isna().tolist() == [False, True]
    (tmp_path / "1.csv").write_text("")
    (tmp_path / "2.csv").write_text("n,time\n1,2\n")
    with pytest.raises(PerfcastError, match=r"1\.csv: it is empty"):
        read(tmp_path / "*.csv")


@pytest.mark.parametrize(
    ("format", "label"),
    [("gromacs", "   0: "), ("vasp", "0: "), ("espresso", "[0] "), ("lammps", "[1,0]<stdout>:"), ("osu", "nid001 0: ")],
)
def test_a_launchers_labels_are_passed_over(read_content, format, label):
    lines = [f"{label}{line}\n" for line in sample(format).splitlines()]
    lines.insert(6, label.replace("0", "7") + "a word from another rank\n")
    assert read_content("".join(["job started\n", *lines])).equals(read_content(sample(format)))


def test_a_description_that_expects_labels_gets_them(read_content, tmp_path):
    (tmp_path / "own.toml").write_text(
        "contains = 'took'\n[values]\nranks = { role = 'ranks', find = '^(\\d+): ', take = 'distinct' }\n"
        "time = { role = 'result', unit = 's', find = 'took (\\S+) s' }\n"
    )
    runs = read_content("0: up\n1: up\n0: solving\n0: took 5 s\n", input_format=str(tmp_path / "own.toml"))
    assert runs.to_dict("records") == [{"ranks": 2, "time": 5}]


@pytest.mark.parametrize(("module", "ending"), [(gzip, "gz"), (bz2, "bz2"), (lzma, "xz")])
def test_packed_files(tmp_path, monkeypatch, module, ending):
    (table := tmp_path / f"runs.csv.{ending}").write_bytes(
        module.compress(b"n,time\n1,2\n") + module.compress(b"2,3\n")
    )
    assert read(tmp_path)["time"].tolist() == [2, 3]
    (log := tmp_path / f"md.log.{ending}").write_bytes(packed := module.compress(sample("gromacs").encode()))
    assert read(log)["time"].tolist() == [2700.25]
    shutil.copy(log, table).write_bytes(packed[:-20])
    with pytest.raises(PerfcastError, match="damaged or cut off"):
        read(table)
    monkeypatch.setattr(input_file, "UNPACKED_LIMIT", 1 << 20)
    log.write_bytes(module.compress(bytes(3 << 20)))
    with pytest.raises(PerfcastError, match="unpacks to more than 1 MiB"):
        read(log)


@pytest.mark.parametrize("given", ["", "slurm-*.out"])
@pytest.mark.parametrize(
    ("text", "has_failed"),
    [
        ("slurmstepd: error: *** JOB 1 ON nid1 CANCELLED AT 2026-01-01T10:00:00 ***\n", True),
        ("Loading cp2k\njob.sh: line 9: cp2k.psmp: command not found\n", True),
        ("cp2k.psmp: error while loading shared libraries: libmpi.so.40\n", True),
        ("Loading gcc\nmpif90 -O2 -c a.f90\nBuilt target cp2k\n", False),
        ("frame energy\n1 -17.2\n2 -17.3\n", False),
        ("Copied 12 files to the archive\n", False),
    ],
)
def test_a_like_named_file_is_a_failed_run_only_if_it_shows_a_failure(tmp_path, given, text, has_failed):
    (tmp_path / "slurm-1.out").write_text(text)
    (tmp_path / "slurm-2.out").write_text(sample("cp2k"))
    runs = read(tmp_path / given)
    assert runs["time"].isna().tolist() == [False] + [True] * has_failed
    assert any("slurm-1.out" in note for note in runs.attrs["notes"])
