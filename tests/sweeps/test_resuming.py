import os
import re
import resource
import shutil
import signal
from pathlib import Path

import pytest

from perfcast import PerfcastError, PerfcastWarning, read

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

TIMED = "[metrics]\ntime = 'took (\\S+)'\n[parameters]\n"
SECOND_HANGS = '[ "${PWD##*/}" != 00002 ] || exec sleep 600; echo "took $1"'


def test_runs_go_one_at_a_time_in_a_seeded_order(project):
    text = "repeats = 2\n[parameters]\nn = { from = 1, to = 8 }"
    orders = []
    for place, seed in enumerate([0, 0, 1]):
        project.output = project.folder / f"out{place}"
        runs = project.write(f"seed = {seed}\n{text}", "mkdir ../busy && sleep 0.01 && rmdir ../busy").run()
        assert set(runs["status"]) == {"ok"} and list(runs["repeat"]) == [1] * 8 + [2] * 8
        orders.append([int(n) for (n,) in project.starts()[-16:]])
    assert orders[0] == orders[1] != orders[2]
    assert sorted(orders[0][:8]) != orders[0][:8] != orders[0][8:]


def test_jobs_run_together_when_asked(project):
    project.write(
        "timeout = 60\n" + TIMED + "n = [1, 2]",
        "touch ../$1; until [ -e ../1 -a -e ../2 ]; do sleep 0.01; done; echo took 1",
    )
    assert list(project.run(jobs=2)["status"]) == ["ok", "ok"]


def test_new_values_run_alone(project):
    project.write(TIMED + "n = [1, 2]").run()
    assert sorted(project.write(TIMED + "n = [0.5, 1.0, 2]").run()["time"]) == [0.5, 1, 2]
    assert project.starts()[2:] == [["0.5"]]


@pytest.mark.parametrize(
    ("extra", "command", "change"),
    [("", '["./app", "{n}", "-v"]', "command was"), ("\n[environment]\nA = 1", '["./app", "{n}"]', "environment was")],
)
def test_a_changed_command_is_refused(project, extra, command, change):
    project.write(TIMED + "n = [1, 2]").run()
    with pytest.raises(PerfcastError, match=change):
        project.write(TIMED + "n = [1, 2, 3]" + extra, command=command).run()
    assert len(project.starts()) == 2


def test_a_changed_template_is_refused_and_a_rebuilt_program_pointed_out(project):
    text = TIMED + "n = 1\n[templates]\nin = 'deck'"
    (project.folder / "deck").write_text("a")
    project.write(text).run()
    with pytest.warns(PerfcastWarning, match="app changed since"):
        project.write(text, "echo took 5").run()
    (project.folder / "deck").write_text("b")
    with pytest.raises(PerfcastError, match="templates was"):
        project.run()


def test_a_path_in_an_unknown_users_home_is_a_missing_file(project):
    with pytest.raises(PerfcastError, match=r"cannot read .*~no-such-user/deck"):
        project.write(TIMED + "n = 1\n[templates]\nin = '~no-such-user/deck'").run()


def test_a_sweep_without_a_success_may_be_corrected(project, cli):
    project.write(TIMED + "m = [1, 2]", command='["false", "{m}"]')
    assert cli("run", project.file, "-o", project.output).code == 1
    assert list(project.write(TIMED + "n = [3]").run()["time"]) == [3]


def test_a_corrected_pattern_costs_no_run(project):
    assert project.write(TIMED.replace("took", "tok") + "n = [1, 2]").run()["time"].isna().all()
    assert sorted(project.write(TIMED + "n = [1, 2]").run()["time"]) == [1, 2]
    assert len(project.starts()) == 2


def test_ctrl_c_leaves_no_row_and_a_second_driver_is_refused(project, monkeypatch):
    project.write(TIMED + "n = [1, 2, 3]", SECOND_HANGS)
    driver = project.start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    project.until(lambda: len(project.starts()) == 2)
    with monkeypatch.context() as patch, pytest.raises(PerfcastError, match=f"process {driver.pid} "):
        patch.setattr("perfcast.sweeps.folder.SECONDS_FOR_THE_LOCK", 0.1)
        project.run()
    os.killpg(driver.pid, signal.SIGINT)
    assert "same command resumes" in driver.communicate()[1] and driver.returncode == 130
    assert len(read(project.output)) == 1
    assert sorted(project.run()["time"]) == [1, 2, 3]
    assert len(project.starts()) == 4


def test_a_full_disk_loses_nothing(project, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python would cache a cut-off module
    project.write(TIMED + "n = { from = 1, to = 9 }")
    driver = project.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)))
    assert "Finished runs are safe" in driver.communicate()[1] and driver.returncode == 2
    assert sorted(project.run()["time"]) == [*range(1, 10)]
    assert len(project.starts()) == 9


@pytest.mark.parametrize("cut", [1, 2, 100])
def test_a_torn_last_line_loses_nothing(project, cut):
    project.write(TIMED + "n = [1, 2]").run()
    os.truncate(project.output / "journal.jsonl", project.journal_size() - cut)
    before = (project.output / "journal.jsonl").read_bytes()
    assert sorted(project.run()["time"]) == [1, 2]
    assert len(project.starts()) == 2
    assert (project.output / "journal.jsonl").read_bytes().startswith(before)


@pytest.mark.parametrize(
    ("content", "message"), [("mine\n", "not the journal"), ('{"perfcast_sweep": 2}\n', "Upgrade")]
)
def test_a_foreign_journal_is_left_alone(project, content, message):
    project.output.mkdir()
    (project.output / "journal.jsonl").write_text(content)
    with pytest.raises(PerfcastError, match=message):
        project.write(TIMED + "n = 1").run()
    assert (project.output / "journal.jsonl").read_text() == content


def test_the_program_does_not_inherit_the_command_lines_thread_limit(project):
    project.write(TIMED + "n = 1", 'echo "took ${OMP_NUM_THREADS:-7}$MKL_NUM_THREADS"')
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    project.start(env=environment | {"MKL_NUM_THREADS": "3"}).communicate()
    assert list(read(project.output)["time"]) == [73]


@pytest.mark.parametrize("place", ["local", "slurm"], indirect=True)
def test_a_journal_of_format_1_resumes(project, place):
    stored = Path(__file__).parent / "format_1" / ("slurm" if place else "local")
    project.output.mkdir()
    shutil.copy(stored.with_suffix(".jsonl"), project.output / "journal.jsonl")
    project.file.write_text(stored.with_suffix(".toml").read_text().replace("[1, 2]", "[1, 2, 3]"))
    assert sorted(project.run()["time"]) == [10, 20, 30]
    assert [folder.name for folder in project.output.glob("runs/*")] == ["00003"]


def test_a_local_run_that_was_suspended_leaves_no_row(project):
    project.write(TIMED + "n = [1, 2]", '[ "${PWD##*/}" != 00002 ] || kill -CONT $PPID; echo "took $1"')
    with pytest.warns(PerfcastWarning, match="suspended"):
        assert len(project.run()) == 1
    assert sorted(project.run()["time"]) == [1, 2]


def test_a_local_sweep_within_a_job_keeps_the_allocation_and_exports_its_variables(project):
    project.write(TIMED + "n = 1", '[ $SLURM_EXPORT_ENV = ALL ] && echo "took $SLURM_JOB_ID"')
    assert list(project.run(environment=os.environ | {"SLURM_JOB_ID": "7", "SLURM_EXPORT_ENV": "NONE"})["time"]) == [7]


def test_times_that_the_first_release_misread_are_corrected_where_the_output_remains(project):
    project.write(TIMED + "n = [1, 2]", 'echo "took $1 min 50 s"').run()
    journal = project.output / "journal.jsonl"
    released = re.sub(r'(?<="time": )(110|170)', lambda time: str(int(time[0]) - 50), journal.read_text())
    journal.write_text(released.replace('+2"', '"'))
    (project.output / read(project.output).set_index("n")["folder"][2] / "stdout.txt").unlink()
    with pytest.warns(PerfcastWarning, match="now corrected"):
        assert sorted(project.run()["time"]) == [110, 120]
    assert len(project.starts()) == 2
