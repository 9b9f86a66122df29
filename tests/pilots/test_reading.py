"""From a watcher's record to the whole run. Logs and their times of arrival are synthetic."""

import json
from itertools import accumulate

import pytest

from perfcast import PerfcastError
from perfcast.pilots.measuring import TrialReading
from perfcast.readers.apps.lammps_input import steps_asked
from perfcast.readers.options import ReadOptions
from perfcast.sweeps.launchers.base import RunOutcome

LAMMPS = "LAMMPS (2 Aug 2023)\n  1 by 1 by 2 MPI processor grid\nCreated 4000 atoms\n"
SETUP = "Per MPI rank memory allocation (min/avg/max) = 3 | 3 | 3 Mbytes\nStep Temp\n"
GROMACS = ":-) GROMACS - gmx mdrun, 2024.2 (-:\n   nsteps = 100000\nUsing 2 MPI processes\n"
STARTED = "Started mdrun on rank 0 Thu Jan  1 10:00:00 2026\n"


def thermo(first, last, start, every=100):
    """A hundred steps a second."""
    return [(start + (step - first) / 100, f"{step} 1.5\n") for step in range(first, last + 1, every)]


def loop(seconds, steps):
    return seconds, f"Loop time of {steps / 100} on 2 procs for {steps} steps with 4000 atoms\n"


def energies(first, last, start):
    return [
        (start + (step - first) / 100, f"   Step   Time\n   {step}   0.1\n\n") for step in range(first, last + 1, 1000)
    ]


@pytest.fixture
def trial(tmp_path):
    def result(pieces, script="run 100000", *, old="", stopped=True, seconds=60, steps=None, errors="", **options):
        sizes = accumulate(len(text.encode()) for _, text in [(0, old), *pieces])
        growth = dict(zip([0, *(moment for moment, _ in pieces)], sizes, strict=True))
        (tmp_path / "log").write_bytes((old + "".join(text for _, text in pieces) + "99999999 9\n" * stopped).encode())
        (tmp_path / "in").write_text(script)
        (tmp_path / "stderr.txt").write_text(errors)
        request = {"seconds": seconds, "folder": str(tmp_path), "settings": {}, "is_command": False, "is_one_run": True}
        record = {"seconds": seconds, "is_stopped": stopped, "files": {"log": list(growth.items())}, "memory": 5}
        arguments = options.pop("command", "lmp -in in").split()
        record |= {"processes": 3, "commands": [{"arguments": arguments, "folder": str(tmp_path), "input": "pipe:[1]"}]}
        record["files"] |= options.pop("files", {})
        record["peaks"] = options.pop("peaks", [(0, 0)])
        (tmp_path / "request.json").write_text(json.dumps(request | {"sees_ranks": True, "ranks_per_node": 2}))
        (tmp_path / "trial.json").write_text(json.dumps(record))
        event = TrialReading(ReadOptions(**options), steps).result(tmp_path, RunOutcome(0, seconds))
        result.event = event
        return event["metrics"].get("time") or f"{event['status']}. {event['trial']['remedy']}"

    return result


def test_start_up_counts_once_and_balancing_is_left_out(trial):
    balancing = [(10 + 2 * step, f"{100 * step} 1.5\n") for step in range(5)]
    assert trial([(1, LAMMPS), (9, SETUP), *balancing, *thermo(500, 4400, 20)]) == pytest.approx(20 + 995)
    assert trial.event["startup_share"] == pytest.approx(15 / 1015, rel=1e-3)


def test_a_buffered_log_is_timed_by_the_last_line_of_each_piece(trial):
    text = LAMMPS + SETUP + "".join(f"{step:6} 1.5\n" for step in range(0, 5500, 5))
    head = len(LAMMPS + SETUP)
    pieces = [(5 + (end - head) / 11 * 0.05, text[end - 2048 : end]) for end in range(2048, len(text), 2048)]
    assert trial(pieces) == pytest.approx(1005, rel=0.005)


def test_the_logs_own_clock_is_used_where_it_has_one(trial):
    rows = [f"{step} {step / 100}\n" for step in range(0, 5001, 100)]
    pieces = [(30, LAMMPS + SETUP.replace("Temp", "CPU") + "".join(rows[:26])), (55, "".join(rows[26:]))]
    assert trial(pieces) == pytest.approx(1005)


def test_lammps_runs_that_are_still_to_come_count(trial):
    first = [(1, LAMMPS + SETUP), *thermo(0, 1000, 2), loop(12.5, 1000), (13, SETUP)]
    script = "run 1000\nreset_timestep 0\nrun 20000\nrun 500000 upto"
    assert trial([*first, *thermo(0, 4500, 14)], script) == pytest.approx(4 + 5010)
    assert "in, line 2, leaves them open" in trial([*first, *thermo(0, 4500, 14)], "run 1000\njump SELF")
    assert trial([*first, *thermo(0, 4500, 14)], "jump SELF", steps=10000) == pytest.approx(104)


def test_without_its_input_only_a_first_run_of_lammps_as_a_library_counts(trial):
    pieces = [(1, LAMMPS + "run 10000\n" + SETUP), *thermo(0, 5000, 5)]
    assert trial(pieces, command="python3 md.py") == pytest.approx(105)
    assert "the one run command in its log" in trial.event["trial"]["cautions"][0]
    assert "its input was not found" in trial(pieces, command="lmp")
    assert "its input was not found" in trial(
        [(0.5, LAMMPS + SETUP), loop(0.7, 10), (1, "run 10000\n" + SETUP), *pieces[1:]], command="md"
    )


def test_memory_that_keeps_rising_is_followed_to_the_end(trial):
    pieces = [(1, LAMMPS + SETUP), *thermo(0, 5500, 5)]
    for peaks, growth in [([(second, 1000 * second) for second in range(61)], 945_000), ([(0, 0), (50, 10**9)], 0)]:
        trial(pieces, peaks=peaks)
        assert trial.event["trial"]["memory_growth"] == pytest.approx(growth)


def test_a_file_that_is_rewritten_with_all_the_steps_slows_the_later_ones(trial):
    lines, options = (
        [(n, f"step {n} of 1060\n") for n in range(1, 61)],
        {"regex": r"step (?P<step>\d+) of (?P<steps>\d+)"},
    )
    for per_step, extra in [(0, 0), (7000, 500), (14000, 1000)]:  # 500 steps' bytes more on average, 1,000 times
        sizes = [(0, 0), *((n, 0 if n % 7 == 0 else 50000 + per_step * n) for n in range(1, 61))]
        assert trial(lines, files={"pwscf.save/data-file-schema.xml": sizes}, **options) == pytest.approx(1060 + extra)
        low, high = (trial.event["metrics"]["time"] * factor for factor in trial.event["interval"])
        assert low < 1060 + extra / 2 <= 1060 + 2 * extra < high


def test_a_minimisation_does_not_stand_for_the_dynamics_after_it(trial):
    pieces = [(1, LAMMPS + "minimize 0 0 9000 9000\n" + SETUP), *thermo(0, 5000, 9)]
    assert "still minimising" in trial(pieces, "minimize 0 0 9000 9000\nrun 1000000")
    assert trial(pieces, "minimize 0 0 9000 9000") == pytest.approx(99)


def test_gromacs_is_timed_by_its_energies_or_by_what_v_prints(trial):
    assert trial([(1, GROMACS + STARTED), *energies(0, 5000, 5)]) == pytest.approx(1005)
    banner = ":-) GROMACS - gmx mdrun, 2024.2 (-:\nstarting mdrun 'caf\u00e9'\n100000 steps,  200.0 ps.\n"
    lines = [(5 + step / 100, f"\rimb F  2% step {step}, will finish soon") for step in range(100, 5500, 100)]
    assert trial([(1, banner), *lines]) == pytest.approx(1005)


def test_a_restart_counts_only_its_own_steps(trial):
    old = GROMACS + STARTED + "".join(text for _, text in energies(0, 60000, 0))
    restart = "Reading checkpoint file md.cpt\n  step:  60000\nRestarting from checkpoint, appending\n\n"
    pieces = [(1, restart + GROMACS.replace("   nsteps = 100000\n", "") + STARTED), *energies(61000, 65000, 15)]
    assert trial(pieces, old=old) == pytest.approx(405)


def test_labels_of_ranks_do_not_shift_the_times(trial):
    pieces = [(1, LAMMPS + SETUP), *thermo(0, 5500, 5)]
    labelled = [(moment, "".join(f"  0: {line}" for line in text.splitlines(True))) for moment, text in pieces]
    assert trial(labelled) == pytest.approx(1005)


def test_a_log_that_came_all_at_once_is_an_earlier_runs(trial):
    old = LAMMPS + SETUP.replace("Temp", "CPU") + "".join(f"{step} {step / 100}\n" for step in range(0, 5001, 100))
    assert "no progress shown" in trial([(59, old)])


def test_too_little_progress_says_how_long_a_trial_needs(trial):
    assert "2 times in 60 s. A trial needs seconds='6m'" in trial([(1, LAMMPS + SETUP), *thermo(0, 4000, 5, 4000)])
    assert "seconds='8m'" in trial([(1, LAMMPS + SETUP), *thermo(0, 0, 5)])
    assert "stalled. log shows no step after 15 s" in trial([(1, LAMMPS + SETUP), *thermo(0, 1000, 5)])
    ended = [(1, LAMMPS + SETUP), *thermo(0, 1000, 5), loop(16, 1000), (17, "Total wall time: 0:00:17\n")]
    assert "The run had ended, and the script had not" in trial(ended)


def test_a_trial_that_ends_by_itself_is_a_whole_run_unless_it_failed(trial):
    begun = [(1, LAMMPS + SETUP), *thermo(0, 1000, 5)]
    ended = [*begun, loop(16, 1000), (17, "Total wall time: 0:00:17\n")]
    assert trial(ended, stopped=False, seconds=18, errors="module: command not found") == 18
    assert trial(ended, stopped=False, seconds=18, steps=11000) == pytest.approx(118)
    assert "did not finish. stderr.txt says: ERROR: Lost atoms" in trial(
        begun, stopped=False, errors="ERROR: Lost atoms"
    )
    assert "lmp: command not found" in trial([(1, "done\n")], stopped=False, errors="job.sh: lmp: command not found")


def test_other_logs(trial):
    lines = [(5 + step, f"\x1b[1mit {step}\x1b[0m after {step}.0 s\r\n") for step in range(1, 55)]
    assert trial(lines, regex=r"it (?P<step>\d+)", steps=1000) == pytest.approx(1005)
    assert trial(lines, regex=r"it (?P<step>\d+) after (?P<elapsed>\S+)", steps=1000) == pytest.approx(1005)
    assert "Give them with steps=" in trial(lines, regex=r"it (?P<step>\d+)")
    assert "Show a line of its progress with regex=" in trial(lines)
    for factor, expected in [(1, pytest.approx(1005)), (0.001, "failed: no progress")]:
        table = [(1, "step,time\n"), *((5 + step, f"{step},{step * factor}\n") for step in range(1, 55))]
        assert (found := trial(table, steps=1000)) == expected or found.startswith(expected)


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("run 100 # run 5\nrun &\n 200", 300),
        ("variable n index 5\nvariable m equal 2*v_n\nrun ${m}\nrun $n", 21),
        ("variable k equal 1e3\nvariable k equal $k*2\nrun $k", 2000),
        ("units metal\nvariable ps equal 10\ntimestep 0.002\nrun $(v_ps/dt)", 5000),
        ("read_restart old\nrun 1000 upto\nrun 1500 upto", 1100),
        ("minimize 0 0 50 50\ninclude more\ninclude more\nminimize 0 0 9 9", 29),
        ('if "$n > 1" then "read_data a"\nrun 5\nrun_style verlet', 5),
        ("variable i loop 9\nlabel a\nrun 5\nnext i\njump SELF a", "line 5"),
        ('if "$n > 1" then "run 5"', "line 1"),
        ('variable m equal 5\nif "1" then "variable m equal 9"\nrun $m', "line 3"),
        ("variable a equal v_a+v_a\nrun ${a}", "line 2"),
        ("include in", "too often"),
    ],
)
def test_the_steps_of_a_lammps_input(tmp_path, text, steps):
    (tmp_path / "in").write_text(text)
    (tmp_path / "more").write_text("run 10")
    try:
        assert steps_asked(tmp_path / "in", tmp_path, ["lmp", "-var", "n", "7"], 400) == steps
    except PerfcastError as error:
        assert steps in str(error)
