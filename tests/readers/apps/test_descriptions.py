"""The shipped descriptions, on logs of our own, on other people's, and on real runs."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import perfcast
from perfcast import PerfcastError, PerfcastWarning, read

SAMPLES = Path(__file__).parents[1] / "samples"
OWN = {
    "gromacs": "nodes=2 ranks=8 threads=16 gpus=8 atoms=81743 steps=90000 time=2700.25 ns_per_day=5.76 pme_ranks=2",
    "vasp": "nodes=2 ranks=64 threads=2 atoms=54 steps=3 scf_steps=4 time=31.375 kpar=2 ncore=4",
    "espresso": "nodes=3 ranks=24 threads=4 atoms=40 steps=2 scf_steps=3 time=3900 cpu_time=14520 pools=2",
    "cp2k": "ranks=48 threads=2 atoms=192 steps=3 time=53.125 gpus_per_node=-",
    "castep": "ranks=64 threads=2 atoms=64 steps=2 scf_steps=4 time=35.25",
    "namd": "nodes=2 ranks=60 gpus=4 atoms=50000 steps=1600 time=20.875",
    "amber": "ranks=1 gpus=1 atoms=40000 steps=50000 time=62 ns_per_day=144 cutoff=9",
    "openfoam": "ranks=16 cells=120000 steps=4 time=48 cpu_time=45.75",
    "wrf": "ranks=24 threads=2 nx=200 ny=150 steps=3 time=9.875 domains=2",
    "hpl": "ranks=8 n=40000 nb=256 time=80 flop_rate=533.36",
    "osu": "size=1048576 latency=95.75e-6",
    "osu-collective": "size=1048576 avg_latency=350.75e-6 min_latency=200e-6 max_latency=500e-6 iterations=100",
    "osu-bandwidth": "size=1048576 bandwidth=23000.75",
    "gnu-time": "ranks=4 time=3723 user_time=14800.5 cpu_use=397 memory=204800",
}
REAL = {
    "gromacs/archer-hybrid.log": "2018.2 time=82.318 ranks=3072 threads=2 nodes=128 pme_ranks=384 atoms=1403180 "
    "steps=10000",
    "gromacs/2019-nvt.log": "2019.3 time=1695.591 ranks=1 threads=12 atoms=33948 steps=5000 gpus=-",
    "gromacs/2023-fep.log": "2023.1 time=5.903 ranks=1 threads=2 atoms=1562 steps=50000 gpus=-",
    "vasp/agac-relax.OUTCAR": "5.3.2 time=404.356 ranks=1 threads=1 atoms=2 bands=15 kpoints=145 steps=1 scf_steps=11",
    "vasp/archer2-cdte.OUTCAR": "6.3.2 time=2552.795 ranks=256 threads=1 atoms=65 bands=640 kpoints=2 steps=1 "
    "scf_steps=7 nodes=-",
    "vasp/archer2-cdte-threads.OUTCAR": "6.4.2 time=1088.543 cpu_time=3952.545 ranks=256 threads=4 nodes=8 atoms=65 "
    "bands=640 kpoints=2 steps=1 scf_steps=7",
    "vasp/INCOMPLETE-pto.OUTCAR": "6.4.2 time=- ranks=32 threads=4 atoms=543 bands=2336 kpoints=1 steps=- scf_steps=0",
    "espresso/akrr.out": "4.2.1 time=157.34 ranks=32 threads=1 atoms=63 bands=300 kpoints=1 scf_steps=17 steps=-",
    "espresso/ho-scf.out": "5.2.1 time=4.71 ranks=1 threads=4 atoms=3 bands=4 kpoints=1 scf_steps=8",
    "espresso/si-md.out": "5.3.0 time=1.61 ranks=1 threads=1 atoms=2 bands=4 kpoints=1 steps=50",
    "cp2k/si-bulk8.out": "2.6.2 time=16.412 ranks=1 threads=1 atoms=8 steps=-",
    "cp2k/h2o-256-md.out": "7.1 time=679.782 ranks=32 threads=1 atoms=768 steps=10",
    "cp2k/2023-nvt-restart.out": "2023.2 time=98.056 ranks=40 threads=1 atoms=12 steps=3",
    "castep/si8-md.castep": "16.1 time=27.48 ranks=1 threads=1 atoms=8 bands=40 kpoints=4 steps=10",
    "castep/dna-threads.castep": "16.12 time=4451.44 ranks=8000 threads=6 atoms=1356 bands=2424 kpoints=1 scf_steps=24",
    "castep/al3x3-archer2.castep": "21.11 time=199.02 calculation_time=111.29 ranks=2048 atoms=270 bands=768 "
    "kpoints=2 scf_steps=11",
    "castep/INCOMPLETE-dna.castep": "18.1 time=- time_at_least=39780.89 ranks=512 threads=6 atoms=1356 bands=2424 "
    "kpoints=1 scf_steps=30 steps_done=-",
    "namd/tiny.log": "2.12 time=14.917022 startup_time=8.36043 ranks=1 atoms=507 steps=500",
    "namd/apoa1.log": "2.12 time=124.164963 startup_time=17.1121 ranks=16 nodes=1 atoms=92224 steps=500",
    "namd/akrr.log": "2.13b1 time=36.651707 startup_time=23.9537 ranks=128 nodes=4 atoms=92224 steps=1200",
    "amber/akrr.mdout": "11 time=78 ranks=32 nodes=- atoms=23558 steps=10000",
    "amber/polyat-min.mdout": "14 time=2.2 ranks=1 atoms=638 steps=500",
    "openfoam/motorbike-56.log": "7 cpu_time=32.78 time=33 ranks=56 cells=- steps=100",
    "openfoam/t3a-foamrun.log": "13 cpu_time=9.40228 time=10 ranks=1 cells=- steps=262",
    "openfoam/akrr.log": "2206 cpu_time=133.26 time=134 ranks=8 cells=354705 steps=500",
    "wrf/conus12km.rsl.error.0000": "3.8.1 step_time=21.51694 read_time=6.39526 write_time=2.04553 time=29.95773 "
    "ranks=112 threads=1 nx=425 ny=300 steps=150",
    "wrf/conus2.5km.rsl.error.0000": "3.8.1 step_time=189.85081 read_time=85.97454 write_time=29.69977 "
    "time=305.52512 ranks=896 threads=1 nx=1501 ny=1201 steps=720",
    "wrf/akrr.out": "3.3 step_time=110.0423 read_time=17.6361 write_time=13.7816 time=141.46 ranks=32 threads=1 "
    "nx=425 ny=300 steps=150",
    "hpl/netlib.out": "time=1235.92 p=4 q=8 ranks=32 n=115584 nb=192 flop_rate=832.95",
    "hpl/intel.out": "time=689.96 p=1 q=1 ranks=1 n=137472 nb=384 flop_rate=2510.37 threads=-",
    "hpl/inside-hpcc.txt": "time=1243.1 p=2 q=2 ranks=4 n=39552 nb=192 flop_rate=33.18",
    "gnu-time/taxonomy.txt": "time=5.01 user_time=5.53 system_time=0.19 cpu_use=114 memory=83224 ranks=-",
    "gnu-time/index.txt": "time=52.02 user_time=751.11 system_time=1.37 cpu_use=1446 memory=217932",
}


def sample(format):
    return next((SAMPLES / format).iterdir()).read_text()


def before(marker, text):
    return text[: text.index(marker)]


def check(run, expected):
    """`expected` holds NAME=NUMBER, with - for no value."""
    wanted = {name: None if value == "-" else float(value) for name, value in re.findall(r"(\w+)=(\S+)", expected)}
    known = run.dropna()
    assert {name: known.get(name) for name in wanted} == wanted


@pytest.mark.parametrize("format", OWN)
@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
        lambda text: "module load x\n" * 6000 + text + "copied a file\n" * 6000,
    ],
    ids=["plain", "windows", "from a web page", "inside a job's output"],
)
def test_values(read_content, format, saved):
    runs = read_content(saved(sample(format)))
    assert runs.attrs["format"] == format
    check(runs.iloc[-1], OWN[format])
    assert runs.attrs["units"][runs.attrs["target"]] in ("s", "MB/s")


@pytest.mark.parametrize("path", REAL)
def test_real_values(shared, path):
    runs = read(shared / "logs" / path)
    assert (runs.attrs["format"], len(runs)) == (path.split("/")[0], 1)
    check(runs.iloc[0], REAL[path])
    if REAL[path][0].isdigit():
        assert runs["version"][0].split("-")[0] == REAL[path].split()[0]


@pytest.mark.parametrize(
    ("file", "rows", "first", "last"),
    [
        ("latency.out", 24, "size=0 latency=0.98e-6", "size=4194304 latency=346.79e-6 time=- ranks=-"),
        ("bw.out", 23, "size=1", "size=4194304 bandwidth=12316.84 latency=-"),
        ("allreduce-full.txt", 2, "size=4 avg_latency=46.87e-6 ranks=8", "size=8"),
    ],
)
def test_real_osu(shared, file, rows, first, last):
    runs = read(shared / "logs/osu" / file)
    assert len(runs) == rows
    check(runs.iloc[0], first)
    check(runs.iloc[-1], last)


def test_real_gpu_logs_are_those_that_the_manual_claims(shared):
    runs = read(shared / "studies/csd3-gpu")
    named = [re.search(r"(\d+)nodes(\d+)rankspn(\d+)gpus", file).groups() for file in runs.attrs["sources"]]
    expected = [[int(nodes), int(nodes) * int(ranks), int(gpus)] for nodes, ranks, gpus in named]
    assert runs[["nodes", "ranks", "gpus"]].to_numpy().tolist() == expected
    assert (runs["time"].iloc[-1], set(runs["gpu_model"])) == (247.395, {"NVIDIA Tesla P100-PCIE-16GB"})
    (version,) = set(runs["version"].str[:4])
    claim = f"{version} (also on {runs['gpus'].min()} to {runs['gpus'].max()} GPUs)"
    assert claim in (Path(__file__).parents[3] / "docs/logs.md").read_text()


def test_settings_have_their_roles():
    roles = {"nodes": "nodes", "ranks": "ranks", "threads": "threads", "gpus": "gpus", "atoms": "size"}
    assert (roles | {"steps": "steps"}).items() <= read(SAMPLES / "gromacs").attrs["setting_roles"].items()
    assert perfcast.describe(SAMPLES / "hpl").roles["n"] == "edge"
    assert perfcast.describe(SAMPLES / "osu-bandwidth").higher_is_better


@pytest.mark.parametrize(
    ("format", "marker", "expected"),
    [
        ("gromacs", "Writing checkpoint, step 90000", "steps=90000 steps_done=60000 time_at_least=1800"),
        ("vasp", "     LOOP+:  cpu time     14.0000: real time      7.5", "steps=3 steps_done=2 time_at_least=20.75"),
        ("vasp", "     LOOP+", "steps=- steps_done=- time_at_least=12.5"),
        ("espresso", "   JOB DONE", "steps=2 steps_done=2 time_at_least=3880.5 cpu_time=-"),
        ("cp2k", " MD| Step number" + " " * 62 + "13", "steps=3 steps_done=2 time_at_least=40.75"),
        ("castep", " ... finished MD iteration          2", "steps=2 steps_done=1 time_at_least=20.75"),
        ("namd", "TIMING: 2500", "steps=1600 steps_done=1000 time_at_least=14.75"),
        ("amber", "|     Average", "steps=50000 time_at_least=-"),
        ("openfoam", "Time = 2\n", "steps=- steps_done=3 time_at_least=37 cpu_time=-"),
        ("wrf", "Timing for main (dt", "steps=- steps_done=2 time_at_least=7.25"),
        ("hpl", "T/V", "ranks=8 nb=256 n=-"),
    ],
)
def test_a_run_that_did_not_finish_is_a_failed_run_with_a_lower_bound(read_content, format, marker, expected):
    check(read_content(before(marker, sample(format))).iloc[-1], f"time=- {expected}")


@pytest.mark.parametrize(
    ("format", "old", "new", "expected"),
    [
        ("gromacs", "Started", "step 45000: resetting all time and cycle counters\nStarted", "steps=45000"),
        ("gromacs", "  90000      180", "  61000      122", "steps=61000"),
        ("gromacs", "Using 8 MPI processes", "Using 8 MPI threads", "ranks=8"),
        ("vasp", "running   64 mpi-ranks, with    2 threads/rank, on    2 nodes", "running on   48 total cores",
         "ranks=48 threads=1 nodes=-"),
        ("vasp", " distrk", " Offloading initialized ...    8 GPUs detected\n distrk", "gpus=8"),
        ("espresso", "1h 5m WALL", "1d 2h 3m WALL", "time=93780"),
        ("espresso", "1h 5m WALL", "2m 3.50s WALL", "time=123.5"),
        ("espresso", "   JOB", "     Maximum CPU time exceeded\n   JOB", "time=- time_at_least=3880.5"),
        ("cp2k", " CP2K      ", " other     ", "time=54.5"),
        ("castep", "64 processes", "  32 nodes", "ranks=32 nodes=-"),
        ("namd", "TCL: Minimizing for 200 steps\nTCL: Running for 1400 steps", "Info: NUMBER OF STEPS   2500",
         "steps=1500"),
        ("hpl", "1.50000000e-03 ...... PASSED", "9.9e+09 ...... FAILED", "time=- flop_rate=-"),
        ("gnu-time", "1:02:03", "2:03.50", "time=123.5"),
        ("gnu-time", "status: 0", "status: 1", "time=- time_at_least=3723"),
        ("gnu-time", "solver: converged", "Command terminated by signal 9", "time=- time_at_least=3723"),
    ],
)  # fmt: skip
def test_other_versions_and_endings(read_content, format, old, new, expected):
    assert old in sample(format)
    check(read_content(sample(format).replace(old, new)).iloc[-1], expected)


@pytest.mark.parametrize("format", ["gromacs", "vasp", "espresso", "cp2k", "castep", "namd", "amber", "wrf"])
def test_a_rerun_that_appends_keeps_its_own_values(read_content, format):
    text = sample(format)
    runs = read_content(text[: text.rindex("\n", 0, len(text) * 2 // 3) + 1] + text)
    assert runs["time"].isna().tolist() == [True, False]
    check(runs.iloc[1], OWN[format])


@pytest.mark.parametrize("format", [format for format in OWN if "osu" not in format])
def test_a_log_and_the_job_output_that_repeats_it_count_once(tmp_path, format):
    (tmp_path / "run.log").write_text(sample(format))
    alone = read(tmp_path)
    (tmp_path / "slurm-1.out").write_text(f"job started\n{sample(format)}job ended\n")
    assert read(tmp_path).equals(alone)
    assert "that another describes too" in read(tmp_path).attrs["notes"][-1]


def test_repeats_with_the_same_whole_seconds_are_two_runs(read_content):
    assert read_content(sample("amber") + sample("amber").replace("09:00:00", "09:01:10"))["time"].tolist() == [62, 62]


def test_other_commands_are_no_repeats(read_content):
    block = '\tCommand being timed: "{}"\n\tElapsed (wall clock) time (h:mm:ss or m:ss): 0:{}.00\n'
    runs = read_content(block.format("gzip a", 10) + block.format("xz a", 50))
    assert perfcast.describe(runs).params == ["command"]


def test_a_wrf_folder_is_one_run(tmp_path):
    text = before("Timing for Writing wrfout_d01_2025-03-03_00:03", sample("wrf"))
    (tmp_path / "rsl.error.0000").write_text(text + "Timing for main: time x on domain 1: 1.25 elapsed seconds\n")
    (tmp_path / "rsl.out.0000").write_text(text)
    (tmp_path / "rsl.error.0001").write_text(before("Timing", text).replace("taskid: 0", "taskid: 1"))
    assert read(tmp_path)["steps_done"].tolist() == [4]


def gromacs_log(nodes, steps=90000):
    time = 40 + 0.06 * steps / nodes
    text = sample("gromacs").replace("on 2 nodes", f"on {nodes} nodes").replace("8 MPI", f"{4 * nodes} MPI")
    return text.replace("2700.250", f"{time:.3f}").replace("90000", str(steps))


def test_a_folder_of_logs_is_fitted_without_flags(tmp_path, cli):
    for nodes, steps in [(1, 90000), (2, 90000), (4, 90000), (8, 90000), (2, 180000), (8, 180000)]:
        (tmp_path / f"md-{nodes}-{steps}.log").write_text(gromacs_log(nodes, steps))
    minimisation = before("There are", sample("gromacs")) + "Steepest Descents:\n"
    (tmp_path / "em.log").write_text(minimisation)
    done = cli("predict", tmp_path, "nodes=4", "steps=180000", "--format", "csv")
    header, row = (line.split(",") for line in done.out.splitlines())
    assert float(row[header.index("predicted")]) == pytest.approx(2740, rel=0.1)
    assert "Left out energy minimisations" in done.err


def test_fit_uses_a_log_that_was_cut_short_for_the_steps_that_it_did(tmp_path):
    for nodes in (1, 2, 4):
        (tmp_path / f"md{nodes}.log").write_text(gromacs_log(nodes))
    (tmp_path / "md8.log").write_text(before("Writing checkpoint, step 90000", gromacs_log(8)))
    assert np.isnan(read(tmp_path)["time"][3])
    assert perfcast.fit(tmp_path).runs.iloc[3][["nodes", "steps", "time"]].tolist() == [8, 60000, 1800]
    assert len(perfcast.fit(tmp_path, where="time > 0").runs) == 3


def test_a_count_that_only_some_versions_print_is_no_parameter(tmp_path):
    for ranks, nodes in [(64, ", on    2 nodes"), (32, ", on    1 nodes"), (16, "")]:
        text = sample("vasp").replace("64 mpi", f"{ranks} mpi").replace(", on    2 nodes", nodes)
        (tmp_path / f"OUTCAR{ranks}").write_text(text.replace("31.375", f"{2000 / ranks:.3f}"))
    with pytest.warns(PerfcastWarning, match="does not give nodes"):
        assert perfcast.fit(tmp_path).params == ["ranks"]


def test_osu_tests_in_one_file_keep_their_units(read_content):
    both = sample("osu-bandwidth") + sample("osu")
    assert read_content(both)["latency"].tolist() == [1.5e-6, 2.25e-6, 95.75e-6]
    assert read_content(both, input_format="osu-bandwidth")["bandwidth"].tolist() == [8.5, 4100.25, 23000.75]
    barrier = "# OSU MPI Barrier Latency Test v7.3\n# Avg Latency(us)\n      3.50\n"
    assert read_content(barrier)["avg_latency"][0] == 3.5e-6


@pytest.mark.parametrize("format", ["osu", "osu-bandwidth", "osu-collective"])
def test_osu_has_the_columns_that_it_has_as_a_table(format, read_content):
    text = re.sub("# Datatype.*\n", "", sample(format))
    table, runs = read_content(text, input_format="csv"), read_content(text)
    np.testing.assert_allclose(runs[table.columns], table)


def test_the_options_of_a_table_read_a_log_as_one(read_content):
    assert list(read_content(sample("osu-bandwidth"), columns="n,speed")) == ["n", "speed"]


@pytest.mark.parametrize(
    ("name", "content", "format"),
    [
        ("times.csv", "ranks,time\n1,9.1\n2,5.2\n4,3.3\n", "csv"),
        ("rates.txt", "ranks ns_day\n1 9.1\n2 15.2\n4 23.3\n", "csv"),
        ("plan.csv", "name,nodes,steps,count\na,1,1000,3\nb,2,5000,8\n", "gromacs"),
        ("plan.csv", "name,steps,count,deadline\na,1000,3,2h\nb,5000,8,12h\nc,9000,2,24h\n", "gromacs"),
        ("forces.dat", "# Time step Cd\n0.1 1 0.312\n0.2 2 0.336\n0.3 3 0.351\n", "gromacs"),
        ("notes.txt", "Run these again with the new compiler.\n", "gromacs"),
    ],
)
def test_a_table_of_runs_goes_before_the_logs_beside_it(name, content, format, tmp_path):
    (tmp_path / "md.log").write_text(sample("gromacs"))
    (tmp_path / name).write_text(content)
    runs = read(tmp_path)
    assert runs.attrs["format"] == format
    assert ("input_format='gromacs' reads those" in " ".join(runs.attrs["notes"])) == (format == "csv")
    assert read(tmp_path, input_format="gromacs")["atoms"].tolist() == [81743]


def test_a_value_that_is_no_number_is_an_error(read_content):
    with pytest.raises(PerfcastError, match=r"runs\.csv: time is '1\.2\.3'"):
        read_content(sample("gnu-time").replace("1:02:03", "1.2.3"))


def run_in(folder, command, output):
    with (folder / output).open("w") as stream:
        subprocess.run(command.split(), cwd=folder, stdout=stream, stderr=stream, stdin=subprocess.DEVNULL, check=True)


def test_real_gromacs(tmp_path, missing):
    if not shutil.which("gmx"):
        missing("needs GROMACS")
    (tmp_path / "water.top").write_text(
        '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n[ system ]\nwater\n[ molecules ]\n'
    )
    (tmp_path / "md.mdp").write_text("nsteps = 40\n")
    run_in(tmp_path, "gmx solvate -cs spc216 -box 2.5 -o water.gro -p water.top", "solvate.txt")
    run_in(tmp_path, "gmx grompp -f md.mdp -c water.gro -p water.top -o md.tpr -maxwarn 3", "grompp.txt")
    flags = {"a": "", "b": "-nsteps 80 -resetstep 20", "c": "-nsteps 30 -cpi a.cpt -noappend"}
    for name, more in flags.items():
        run_in(tmp_path, f"gmx mdrun -s md.tpr -ntmpi 1 -ntomp 1 -deffnm {name} {more}", f"{name}.out")
    runs = read(tmp_path)
    assert runs["steps"].tolist() == [40, 60, 30]
    assert set(runs["atoms"]) == {int((tmp_path / "water.gro").read_text().splitlines()[1])}
    assert runs["time"].tolist() == [read(tmp_path / f"{name}.out")["time"][0] for name in flags]


def test_real_quantum_espresso(tmp_path, missing):
    potentials = Path("/usr/share/espresso/pseudo")
    if not (shutil.which("pw.x") and potentials.is_dir()):
        missing("needs Quantum ESPRESSO and its pseudopotentials")
    (tmp_path / "md.in").write_text(
        f"&control\ncalculation='md', nstep=4, pseudo_dir='{potentials}'\n/\n"
        "&system\nibrav=2, celldm(1)=10.2, nat=2, ntyp=1, ecutwfc=10, nosym=.true.\n/\n&electrons\n/\n&ions\n/\n"
        "ATOMIC_SPECIES\nSi 28.086 Si.pz-vbc.UPF\nATOMIC_POSITIONS alat\nSi 0 0 0\nSi 0.26 0.25 0.25\nK_POINTS gamma\n"
    )
    run_in(tmp_path, "pw.x -in md.in", "md.out")
    wall = re.search(r"PWSCF .* ([\d.]+)s WALL", (tmp_path / "md.out").read_text())[1]
    check(read(tmp_path).iloc[0], f"ranks=1 atoms=2 steps=4 kpoints=1 cutoff=10 time={wall}")
