"""Timers in logs and tables explain where the time goes, and change no prediction of it."""

import numpy as np
import pandas as pd
import pytest

import perfcast
from perfcast import PerfcastError, read

RANKS = np.array([1, 2, 4, 8, 16])
WORK, HALO = 160 / RANKS, 0.625 * RANKS
GROWS = "from 0.4% of the time at ranks=1 to 50% at ranks=16."


def gromacs(ranks, work, halo):
    return f"""   :-) GROMACS - gmx mdrun, 2024.4 (-:
Using {ranks} MPI processes
Started mdrun on rank 0
     R E A L   C Y C L E   A N D   T I M E   A C C O U N T I N G
 Force                  1    1      10001 {work:11.3f}      89023.369  36.6
 PME mesh *             1    1      10001     999.000      22559.741   9.3
 NB X/F buffer ops.     1    1      10001 {halo:11.3f}      41366.230  17.0
 Total                                    {work + halo:11.3f}     243023.281 100.0
 Breakdown of PME mesh computation
 PME spread             1    1      10001     900.000       3679.867   1.5
       Time:    90007.275 {work + halo:11.3f}   153600.0
"""


def espresso(ranks, work, halo):
    timer = "     {:13}: 1.00s CPU {:9.3f}s WALL (       1 calls)\n".format
    return (
        f"     Program PWSCF v.7.3\n     Number of MPI processes: {ranks}\n{timer('init_run', 0)}"
        f"{timer('electrons', work + halo)}     Called by electrons:\n{timer('cegterg', halo)}{timer('newd', work)}"
        f"     Called by *egterg:\n{timer('cdiaghg', halo)}{timer('PWSCF', work + halo)}   JOB DONE.\n"
    )


def vasp(ranks, work, halo):
    timer = "    {:>6}:  cpu time      1.0000: real time {:11.4f}\n".format
    cycle = timer("EDDAV", work / 2) + timer("ORTHCH", halo / 2) + timer("LOOP", (work + halo) / 2)
    return f" vasp.6.4.2\n executed on\n running {ranks} mpi-ranks\n{cycle * 2}Elapsed time (sec): {work + halo:.3f}\n"


def cp2k(ranks, work, halo):
    timer = " {:30} 1  1.0 {:8.3f} 999.000 999.000 {:8.3f}\n".format
    return (
        f" CP2K| version string: x\n GLOBAL| Total number of message passing processes {ranks}\n"
        f" SUBROUTINE      CALLS  ASD\n{timer('CP2K', 0, work + halo)}{timer('fft', work, 0)}{timer('mp_sum', halo, 0)}"
    )


def lammps(ranks, work, halo):
    return (
        f"LAMMPS (2 Aug 2023)\nLoop time of {work + halo} on {ranks} procs for 100 steps with 500 atoms\n"
        f"Pair    | 0 | {work} | 999 | 0 | 0\nComm    | 0 | {halo} | 999 | 0 | 0\n"
    )


def folder_of(log, folder, slowdown=1):
    folder.mkdir(exist_ok=True)
    for ranks, work, halo in zip(RANKS, WORK, slowdown * HALO, strict=True):
        (folder / f"{ranks}.out").write_text(log(ranks, work, halo))
    return folder


@pytest.mark.parametrize(
    ("log", "said", "region"),
    [
        (gromacs, "NB X/F buffer ops.", r"NB X\/F buffer ops."),
        (espresso, "cdiaghg (in cegterg)", "electrons/cegterg/cdiaghg"),
        (vasp, "ORTHCH", "ORTHCH"),
        (cp2k, "mp_sum", "mp_sum"),
        (lammps, "comm", "comm"),
    ],
)
def test_scaling_names_the_phase_that_grows(tmp_path, cli, log, said, region):
    assert (
        f"The phase that grows most is {said}: {GROWS}"
        in cli("scaling", folder_of(log, tmp_path), "--method", "law").err
    )
    rows = perfcast.show(tmp_path, region=region).sort_values("ranks")
    assert (set(rows["region"]), rows["time"].tolist()) == ({region}, pytest.approx(HALO))


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ({"time": WORK + HALO, "compute_time": WORK, "halo_time": HALO}, "halo"),
        ({"Total (ms)": WORK + HALO, "FFT (ms)": 0.9 * WORK, "Transpose (ms)": HALO}, "transpose"),
        ({"runtime": WORK + HALO, "comm_time": HALO, "cpu_time": 0.9 * WORK}, "comm"),
        ({"time": WORK + HALO, "alpha": WORK * 1.001, "beta": HALO * 1.001 + 1e-4}, "beta"),
        ({"compute": 0.9301 * WORK, "io": 0.0699 * WORK, "mpi": HALO * 1.0001, "total_s": WORK + HALO}, "mpi"),
    ],
)
def test_a_tables_phase_columns(tmp_path, columns, said):
    pd.DataFrame({"ranks": RANKS} | columns).to_csv(file := tmp_path / "runs.csv", index=False)
    assert perfcast.scaling(perfcast.fit(file, method="law")).attrs["growing"] == [
        f"The phase that grows most is {said}: {GROWS}"
    ]
    assert perfcast.fit(file, region=said, method="law").runs.iloc[-1, 1] > 0


@pytest.mark.parametrize("other", ["time_min", "time_std", "cpu_time", "ideal_time", "queue_time", "memory_gb"])
def test_other_results_are_no_phases_unless_the_user_says_so(other):
    runs = pd.DataFrame({"ranks": RANKS, "time": WORK + HALO, other: HALO * 1.0123})
    assert "phase" not in perfcast.describe(runs, "time").roles.values()
    assert perfcast.describe(runs, "time", roles={other: "phase"}).roles[other] == "phase"


def test_phases_that_keep_their_shares_are_not_named():
    runs = pd.DataFrame({"ranks": RANKS, "time": WORK, "solve_time": 0.7 * WORK, "io_time": 0.3 * WORK})
    assert "growing" not in perfcast.scaling(perfcast.fit(runs, method="law")).attrs


def test_phases_change_no_prediction_and_survive_a_file(tmp_path, cli):
    runs = read(folder_of(gromacs, tmp_path / "logs"))
    assert [name for name in runs if " in " in name] == ["time in Force", r"time in NB X\/F buffer ops."]
    model, bare = perfcast.fit(runs), perfcast.fit(runs[["ranks", "threads", "time"]])
    assert model.predict({"ranks": [3, 12]}).tolist() == bare.predict({"ranks": [3, 12]}).tolist()
    model.save(tmp_path / "model.perfcast")
    (tmp_path / "runs.csv").write_text(cli("show", tmp_path / "logs", "--format", "csv").out)
    for file in ("model.perfcast", "runs.csv"):
        assert GROWS in perfcast.scaling(tmp_path / file).attrs["growing"][0]
    assert "time in" not in cli("show", tmp_path / "logs").out
    assert "phases" in perfcast.figures(model)


@pytest.mark.parametrize("is_table", [False, True])
def test_a_model_for_each_phase_can_be_ranked_checked_and_updated(tmp_path, is_table):
    def runs(slowdown):
        if is_table:
            times = {"time": WORK + slowdown * HALO, "pair_time": WORK, "comm_time": slowdown * HALO}
            return pd.DataFrame({"ranks": RANKS} | times)
        return read(folder_of(lammps, tmp_path / str(slowdown), slowdown))

    perfcast.fit(runs(1), by="region", method="law").save(tmp_path / "model.perfcast")
    group = perfcast.load(tmp_path / "model.perfcast")
    ranking = perfcast.predict(group, {"ranks": 12})
    assert dict(zip(ranking["region"], ranking["grows"], strict=True)) == {"pair": False, "comm": True}
    assert ranking["predicted"].tolist() == pytest.approx([160 / 12, 7.5], rel=0.05)
    assert set(perfcast.check(group, runs(3)[:2])["region"]) == {"comm"}
    assert len(group.update(runs(1.01)[:1])["comm"].runs) == 6
    one = perfcast.fit(runs(1), region="comm", method="law", where="time < 100")
    assert one.update(runs(1.01).query("ranks < 3")).runs["time"].tolist()[-1] == pytest.approx(1.2625)


def test_the_report_has_the_phases(tmp_path, cli):
    page = tmp_path / "report.html"
    assert (
        cli("report", folder_of(lammps, tmp_path / "logs"), "--by", "region", "--method", "law", "-o", page).code == 0
    )
    assert all(text in page.read_text() for text in ("Where the time goes", "Scaling by region", GROWS))


def test_logs_with_other_timers_join(tmp_path):
    first = read(folder_of(vasp, tmp_path / "a"))
    other = read(folder_of(lambda *run: vasp(*run).replace("EDDAV", "RMM").replace("1.0000", "2.0"), tmp_path / "b"))
    assert read([first, other])["time in RMM"].count() == 5


def test_phases_are_parts_of_the_time_and_not_of_another_target(tmp_path):
    with pytest.raises(PerfcastError, match="parts of time"):
        perfcast.fit(folder_of(gromacs, tmp_path), "cpu_time", by="region")


@pytest.mark.parametrize(
    ("file", "region", "time"),
    [
        ("gromacs/archer-hybrid.log", "Wait + Recv. PME F", 50.824),
        ("gromacs/2019-nvt.log", "PME mesh/PME gather", 42.82),
        ("gromacs/2023-fep.log", "Rest", 0.207),
        ("cp2k/h2o-256-md.out", "mp_waitall_1", 60.82),
        ("vasp/archer2-cdte.OUTCAR", "FORHF", 654.1455),
        ("espresso/akrr.out", "electrons/c_bands/cegterg/cdiaghg", 73.57),
    ],
)
def test_real_timers(shared, file, region, time):
    assert read(shared / "logs" / file)[f"time in {region}"][0] == time


def test_on_archer_waiting_for_pme_grows(shared):
    runs = read(shared / "studies/archer")
    assert runs.filter(like="time in").sum(axis=1).tolist() == pytest.approx(runs["time"].tolist(), rel=0.005)
    assert perfcast.scaling(runs, {"threads": 1}).attrs["growing"] == [
        "The phase that grows most is Wait + Recv. PME F: from 0.3% of the time at nodes=1 to 53% at nodes=128."
    ]
