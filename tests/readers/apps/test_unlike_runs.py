"""Runs whose known settings agree, and whose times do not. The logs are synthetic, but for those of `shared`."""

from pathlib import Path

import numpy as np
import pytest

import perfcast
from perfcast import PerfcastWarning, read
from perfcast.readers.apps import unlike_runs

CASES = Path(__file__).parent / "cases"
KNOWN = ["ranks", "threads", "atoms"]


def log(ranks, time, head="", tail=""):
    return (
        f"     Program PWSCF v.7.3 starts on 10Jan2026\n     Number of MPI processes: {ranks}\n"
        f"     number of atoms/cell = 64\n{head}\n     iteration #  1\n     up to now is 1.5 secs\n"
        f"{tail}\n     PWSCF        : {time:.3f}s CPU {time:.3f}s WALL\n   JOB DONE.\n"
    )


def added(runs):
    """The settings that the description does not know."""
    roles = runs.attrs["roles"]
    return [name for name in runs if roles[name] in ("parameter", "category") and name not in [*KNOWN, "program"]]


def two_ways(fast, slow, *, after=False):
    return "".join(
        log(ranks, factor * 800 / ranks, *(("", line) if after else (line,)))
        for ranks in (4, 8, 16)
        for factor, line in [(1, fast), (2.5, slow)]
    )


@pytest.mark.parametrize(
    ("case", "name", "point", "times"),
    [
        ("vasp-hybrid-as-repeat", "lhfcalc", {"ranks": 32}, {"F": 112, "T": 2752}),
        ("gromacs-gpu-offload", "pme", {"threads": 8}, {"gpu": 50, "cpu": 142.5}),
        ("gromacs-multidir", "gpu_tasks", {}, {2: 50, 4: 87, 8: 152}),
    ],
)
def test_cases(case, name, point, times):
    predicted = perfcast.predict(CASES / case, point | {name: list(times)})["predicted"]
    assert predicted.tolist() == pytest.approx(list(times.values()), rel=0.03)


@pytest.mark.parametrize(
    ("fast", "slow", "name", "values"),
    [
        ("Exchange-correlation= SLA PW PBX PBC", "Exchange-correlation= HSE", "exchange_correlation", ["SLA", "HSE"]),
        ("NELM = 60; ISPIN = 1 spin", "NELM = 60; ISPIN = 2 spin", "ispin", ["1", "2"]),
        ("precision: fp32", "precision: fp64", "precision", ["fp32", "fp64"]),
        ("tolerance = 1.0E-06", "tolerance = 1.0E-12", "tolerance", ["1.0E-06", "1.0E-12"]),
        ("app -in a.in --solver cg", "app -in b.in --solver direct", "solver", ["cg", "direct"]),
        ("app -i a.in", "app -i b.in --check", "check", ["no", "yes"]),
        ("kspace_style pppm 1e-4", "kspace_style ewald 1e-4", "kspace_style", ["pppm", "ewald"]),
        ("The update is done on the GPU", "The update is done on the CPU", "update_done", ["GPU", "CPU"]),
        ("The grid has in all 2 ghost layers", "The grid has in all 4 ghost layers", "ghost_layers", ["2", "4"]),
        ("", "Noncollinear calculation with spin-orbit", "noncollinear_calculation_spin_orbit", ["no", "yes"]),
        ("host: a1\nseed = 1\nmethod = A", "host: b2\nseed = 2\nmethod = B", "method", ["A", "B"]),
        ("NELECT = 1356.0000", "NELECT = 2713.0000", "nelect", ["1356.0000", "2713.0000"]),
        ("Long-range forces are on gpu now", "Long-range forces are on cpu now", "long_range_forces", ["gpu", "cpu"]),
        ("ranks = 1", "ranks = 2", "ranks_parameter", ["1", "2"]),
    ],
)
def test_the_line_that_separates_groups_becomes_a_parameter(read_content, fast, slow, name, values):
    runs = read_content(two_ways(fast, slow))
    assert added(runs) == [name]
    assert runs[name].tolist() == values * 3
    assert f"So {name} is a parameter" in runs.attrs["notes"][-1]


@pytest.mark.parametrize(
    ("fast", "slow"),
    [
        ("executed on Linux date 2025.03.04  09:00:00", "executed on Linux date 2025.03.05  09:00:00"),
        ("Started Tue Mar 4 2025", "Started Wed Mar 5 2025"),
        ("Stamp: 4 March 2025", "Stamp: 5 March 2025"),
        ("Host : alpha", "Host : beta"),
        ("Running on alpha", "Running on beta"),
        ("rank 0 is nid001 of the job", "rank 0 is nid002 of the job"),
        ("Running on alpha with 4 cores", "Running on beta with 4 cores"),
        ("Node: C12", "Node: C13"),
        ("nid001", "nid002"),
        ("ld-seed = 1", "ld-seed = 2"),
        ("velocity all create 300 87287", "velocity all create 300 4928459"),
        ("Process ID: 100", "Process ID: 200"),
        ("Working dir: plain", "Working dir: hybrid"),
        ("Case : /scratch/plain", "Case : /scratch/hybrid"),
        ("Reading input from plain.in", "Reading input from hybrid.in"),
        ("total energy = -15.6 Ry", "total energy = -15.9 Ry"),
        ("E0 = -15.624825", "E0 = -15.654140"),
        ("set-up 0.3 s", "set-up 0.9 s"),
        ("FEWALD: cpu time 0.02", "FEWALD: cpu time 0.05"),
        ("2300 MiB available", "1800 MiB available"),
    ],
)
def test_what_differs_between_true_repeats_is_never_the_cause(read_content, fast, slow):
    assert added(read_content(two_ways(fast, slow))) == ["group"]


def test_what_is_printed_after_the_work_began_is_a_result(read_content):
    assert added(read_content(two_ways("magnetisation = 2", "magnetisation = 4", after=True))) == ["group"]


def test_two_causes_are_both_found_and_a_setting_without_effect_is_not(read_content):
    text = "".join(
        log(8, 100 * a * b + c, f"verbosity = {c}\nspin = {a}\nfock = {b}")
        for a in (1, 2)
        for b in (1, 3)
        for c in (0, 1)
    )
    assert sorted(added(read_content(text))) == ["fock", "spin"]


def test_a_cause_may_have_values_that_act_alike(read_content):
    ways = {"cg": 1, "bicg": 1.02, "direct": 3}
    text = "".join(log(n, f * 800 / n, f"solver = {way}") for n in (2, 4, 8) for way, f in ways.items())
    assert added(read_content(text)) == ["solver"]


def test_a_lone_run_is_told_apart_only_by_a_line_on_which_the_others_agree(read_content):
    def runs(*values):
        return read_content("".join(log(8, t, f"mode = {v}") for t, v in zip((100, 101, 400), values, strict=True)))

    assert (added(runs(1, 1, 2)), added(runs(1, 2, 3))) == (["mode"], [])


@pytest.mark.parametrize(("noise", "outlier"), [(0.02, 1), (0.1, 1), (0.02, 5), (0.1, 2)])
@pytest.mark.parametrize("repeats", [2, 3, 8])
def test_true_repeats_stay_repeats(read_content, noise, outlier, repeats):
    rng = np.random.default_rng(repeats)
    for _ in range(3):
        factors = rng.lognormal(0, noise, (4, repeats))
        factors[1, 0] *= outlier if repeats > 2 else min(outlier, 2)
        text = "".join(
            log(ranks, factor * 800 / ranks, f"host c{rng.integers(2)}\ntag = {place}\nT = {rng.random():.6f}")
            for ranks, own in zip((2, 4, 8, 16), factors, strict=True)
            for place, factor in enumerate(own)
        )
        assert added(read_content(text)) == []


def test_groups_without_a_cause_are_not_averaged(read_content):
    runs = read_content(two_ways("", ""))
    with pytest.warns(PerfcastWarning, match=r"not repeats \(200 s in .*, 500 s in "):
        model = perfcast.fit(runs)
    predicted = perfcast.predict(model, {"ranks": 8, "group": [1, 2]})["predicted"]
    assert predicted.tolist() == pytest.approx([100, 250], rel=0.03)


@pytest.mark.parametrize(("odd", "group"), [(4, "1"), (0.25, "2")])
def test_the_other_configurations_join_the_group_on_their_curve(read_content, odd, group):
    text = "".join(log(ranks, 800 / ranks) for ranks in (2, 4, 8, 16)) + log(8, odd * 100)
    assert read_content(text)["group"][:4].tolist() == [group] * 4


def test_a_counter_in_the_path_hides_no_groups_and_a_setting_there_explains_them(tmp_path):
    for place, time in enumerate([100, 101, 300, 302]):
        (tmp_path / f"{place // 2}-{place}.out").write_text(log(8, time, f"spin = {place // 2}"))
    assert added(read(tmp_path / "0-*")) == []
    assert "spin" in read(tmp_path, path_pattern="*-{repeat}.out")
    assert "spin" not in read(tmp_path, path_pattern="{kind}-*.out")


def test_past_the_limit_the_lines_are_not_searched(read_content, monkeypatch):
    monkeypatch.setattr(unlike_runs, "MOST_LINES", 10)
    assert added(read_content(two_ways("spin = 1", "spin = 2"))) == ["group"]


def test_lammps_commands_that_changed_between_runs(read_content):
    run = "run 100\nStep Temp\nLoop time of {} on 1 procs for 100 steps with 500 atoms\nNeighbor list builds = {}\n"
    text = "LAMMPS (2 Aug 2023)\nnewton on\n{}{}newton off\n{}{}".format(*(run.format(t, t) for t in (50, 51, 90, 91)))
    assert read_content(text)["newton"].tolist() == ["on", "on", "off", "off"]


def test_a_real_hybrid_run_among_plain_ones(shared, tmp_path):
    hybrid = (shared / "logs/vasp/archer2-cdte.OUTCAR").read_text()
    (tmp_path / "OUTCAR1").write_text(hybrid)
    plain = hybrid.replace("LHFCALC =     T", "LHFCALC =     F").replace("2552.795", "268.125")
    (tmp_path / "OUTCAR2").write_text(plain.replace("0.0237", "0.02").replace(" date 20", " date 19"))
    assert read(tmp_path)["lhfcalc"].tolist() == ["T", "F"]


@pytest.mark.parametrize("folder", ["archer", "cirrus", "csd3-gpu", "isambard"])
def test_real_repeats_stay_repeats(shared, folder):
    assert not [note for note in read(shared / "studies" / folder).attrs["notes"] if "the same settings" in note]


@pytest.fixture(scope="module")
def plain_model(tmp_path_factory):
    (file := tmp_path_factory.mktemp("plain") / "pw.out").write_text("".join(log(n, 800 / n) for n in (4, 8, 16)))
    return perfcast.fit(file)


@pytest.mark.parametrize(
    "factors",
    [[(4, 25), (8, 25), (16, 25)], [(8, 4)], [(4, 0.5), (16, 0.5), (32, 0.5)], [(8, 1), (8, 2), (4, 1), (4, 2)]],
    ids=["hybrid", "one run", "offloaded", "of both kinds"],
)
def test_an_update_pools_no_unlike_runs(plain_model, read_content, factors):
    runs = read_content("".join(log(n, factor * 800 / n, f"fock = {factor}") for n, factor in factors))
    with pytest.raises(perfcast.PerfcastError, match=r"no repeats of the earlier ones: time is \S+ s at ranks=\d+, wh"):
        plain_model.update(runs)


def test_an_update_takes_an_outlier_and_a_surprise_at_a_new_point(plain_model, read_content):
    runs = read_content(log(4, 201) + log(8, 99) + log(16, 500) + log(32, 400))
    assert len(plain_model.update(runs).runs) == 7
