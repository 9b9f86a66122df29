import subprocess

import pytest

from perfcast import PerfcastError, PerfcastWarning, Sweep
from perfcast.sweeps.launchers import slurm
from perfcast.sweeps.launchers.base import SUSPENDED, Interrupted, RunOutcome
from perfcast.sweeps.launchers.job_script import ending, record_in, state_seen_by_job

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")


def states(project):
    return Sweep(folder=project.output).status().set_index("state")["runs"].to_dict()


def test_arrays_a_cap_and_detaching_without_accounting(project, fast_slurm, wrap, tmp_path):
    wrap("sacct", "exit 1")
    wrap("squeue", f'[ -n "$SLURM_JOB_ID" ] || echo >>{tmp_path}/polls')
    text = """repeats = 3\n[parameters]\nn = [1, 2]\n[metrics]\ntime = 'took (.*)'\n[slurm]
    nodes = 1\ntasks = "{n}"\ntime = "{n}01s"\naccount = "root"\npartition = "debug"\nmax_queued = 4
    setup = ["export FROM=setup"]"""
    job = 'echo "took $SLURM_NTASKS"; echo $FROM $SLURM_JOB_ACCOUNT $(scontrol show job $SLURM_JOB_ID) >job'
    assert project.write(text, job).run(detach=True).empty
    assert len(list(project.output.glob("jobs/*.id"))) == 2
    assert states(project)["not started"] == 2
    assert (tmp_path / "polls").read_text() == "\n"
    runs = project.run()
    assert sorted(runs["time"]) == [1, 1, 1, 2, 2, 2] and len(project.starts()) == 6
    for n, folder in zip(runs["n"], runs["folder"], strict=True):
        job = (project.output / folder / "job").read_text()
        assert job.startswith("setup root") and f"TimeLimit=00:0{2 * n}:00" in job


def test_silence_and_forgotten_jobs_cause_no_second_submission(project, fast_slurm, wrap):
    project.write("[parameters]\nn = [0, 3]\n[slurm]", "exit $1").run(detach=True)
    project.until(lambda: states(project) == {"ended, not yet recorded": 2})
    wrap("squeue", "echo 'Socket timed out' >&2; exit 1")
    with pytest.warns(PerfcastWarning, match="Socket timed out"):
        assert project.run(detach=True).empty
    wrap("squeue", "exit")
    wrap("sacct", "exit 1")
    assert sorted(project.run()["status"]) == ["failed: exit code 3", "ok"]
    assert len(project.events("started")) == 2


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_driver_that_dies_within_sbatch(project, fast_slurm, wrap, moment, monkeypatch):
    monkeypatch.setattr("perfcast.support.submission.SECONDS_FOR_A_LATE_JOB", 1)
    then = "exit" if moment == "before" else "sleep 0.5"
    wrap("sbatch", f'case "$*" in *--parsable*) mkdir once && kill -9 $PPID && {then};; esac')
    assert project.write("[parameters]\nn = [1, 2]\n[slurm]").start().wait() == -9
    assert len(project.run()) == len(project.starts()) == 2
    assert len(project.events("interrupted")) == (2 if moment == "before" else 0)


def test_an_impossible_job_shows_its_reason_and_can_be_corrected(project, fast_slurm):
    text = "[parameters]\nn = [1, 2]\n[slurm]\npartition = 'short'\ntime = '{}'"
    project.write(text.format("2h")).run(detach=True)
    project.until(lambda: states(project) == {"pending (PartitionTimeLimit)": 2})
    with pytest.warns(PerfcastWarning, match=r"A job is pending \(PartitionTimeLimit\)"):
        project.run(detach=True)
    Sweep(folder=project.output).cancel()
    assert list(project.write(text.format("1m") + "\nsetup = 'true'").run()["status"]) == ["ok", "ok"]


def test_a_failed_set_up_line_is_the_cause(project, fast_slurm):
    runs = project.write("[parameters]\nn = 1\n[slurm]\nsetup = ['no-such-command', 'true']").run()
    assert "set-up line" in runs["status"][0] and not project.starts()
    assert "no-such-command" in (project.output / runs["folder"][0] / "job.txt").read_text()


def test_an_unknown_partition_is_reported_first(project, slurm):
    with pytest.raises(PerfcastError, match="invalid partition"):
        project.write("[parameters]\nn = ['debug', 'absent']\n[slurm]\npartition = '{n}'").run()
    assert not project.output.exists()


def test_polling_backs_off(tmp_path, monkeypatch):
    naps = []
    monkeypatch.setattr("time.sleep", naps.append)
    launcher, pauses = slurm.SlurmLauncher(tmp_path, {}, print), []
    for changed in [True, *[False] * 20, True]:
        launcher.wait(changed)
        pauses.append(sum(naps) - sum(pauses))
    assert pauses[:-1] == sorted(pauses[:-1]) and pauses[-2:] == [60, 1]


@pytest.mark.parametrize(
    ("state", "end", "code", "job_seconds", "expected"),
    [
        ("TIMEOUT", "terminated", 143, 70, RunOutcome(seconds=50, timed_out=True)),
        ("TIMEOUT", "exited", 0, 70, RunOutcome(seconds=50, timed_out=True)),  # the program caught SIGTERM
        (None, "terminated", 143, 70, RunOutcome(seconds=50, timed_out=True)),
        (None, "exited", 0, 70, RunOutcome(seconds=50, timed_out=True)),
        ("COMPLETED", "exited", 0, 58, RunOutcome(0, 50)),
        ("NODE_FAIL", "exited", 1, 20, Interrupted("Slurm says NODE_FAIL")),
        ("NODE_FAIL", "setup", 1, 20, Interrupted("Slurm says NODE_FAIL")),
        (None, "terminated", 143, 20, Interrupted("its job is gone")),
        ("CANCELLED", "terminated", 143, 70, Interrupted("Slurm says CANCELLED")),
        ("CANCELLED", "exited", 0, 20, Interrupted("Slurm says CANCELLED")),
        ("OUT_OF_MEMORY", "exited", 137, 20, RunOutcome(137, 50, problem="out of memory")),
    ],
)
def test_how_a_job_ended(state, end, code, job_seconds, expected):
    written = {"end": end, "exit_code": code, "microseconds": 50e6, "job_seconds": job_seconds, "kibibytes": 0}
    assert ending("Slurm", state, written | {"timeout": 0, "limit": 60}) == expected


@pytest.mark.parametrize(
    ("told", "resumed_at", "expected"),
    [
        ("RUNNING None", -1, RunOutcome(0, 50)),
        ("COMPLETING TimeLimit", 50, RunOutcome(seconds=50, timed_out=True)),  # SIGCONT announces the end
        ("COMPLETING None", 50, Interrupted("Slurm says CANCELLED")),
        ("", 50, Interrupted("its job is gone")),
        ("RUNNING None", 50, SUSPENDED),
        ("COMPLETING TimeLimit", 20, SUSPENDED),
    ],
)
def test_exit_code_0_in_a_forgotten_job_whose_limit_the_site_chose(tmp_path, told, resumed_at, expected):
    (tmp_path / ".state").write_text(told)
    written = {"end": "exited", "exit_code": 0, "microseconds": 50e6, "job_seconds": 50, "kibibytes": 0, "timeout": 0}
    assert ending("Slurm", state_seen_by_job(tmp_path), written | {"limit": 0, "resumed_at": resumed_at}) == expected


def test_a_programs_own_outcome_file_is_no_record(tmp_path):
    (tmp_path / "outcome.json").write_text('{"energy": 1}')
    assert ending("Slurm", "NODE_FAIL", record_in(tmp_path)) == Interrupted("Slurm says NODE_FAIL")


def test_suspended_and_cancelled_runs_leave_no_row_once_forgotten(project, fast_slurm, wrap):
    app = 'trap "exit 0" TERM; touch ../../$1; until [ -e ../../go ]; do sleep 0.05; done'
    project.write("launcher = ['srun']\n[parameters]\nn = ['suspended', 'cancelled', 'fine']\n[slurm]", app)
    project.run(detach=True)
    project.until(lambda: all((project.output / name).exists() for name in ("suspended", "cancelled")))
    array = next(project.output.glob("jobs/*.id")).read_text().strip()
    task = {run["parameters"]["n"]: f"{array}_{run['index']}" for run in project.events("started")}
    for command, name in [
        ("scontrol suspend", "suspended"),
        ("scancel", "cancelled"),
        ("scontrol resume", "suspended"),
    ]:
        subprocess.run([*command.split(), task[name]], check=True)
    project.until(lambda: any("CANCELLED" in str(state_seen_by_job(run)) for run in project.output.glob("runs/*")))
    project.until(lambda: states(project).get("running") == 2)
    (project.output / "go").touch()
    project.until(lambda: set(states(project)) == {"interrupted", "ended, not yet recorded"})
    wrap("squeue", "exit")
    wrap("sacct", "exit 1")
    assert list(project.run(detach=True)["n"]) == ["fine"]
    assert {run["reason"] for run in project.events("interrupted")} == {SUSPENDED.reason, "Slurm says CANCELLED"}


@pytest.mark.parametrize("asked_by", ["option", "variable"])
def test_jobs_on_another_cluster_are_followed_there(project, fast_slurm, other_cluster, monkeypatch, asked_by):
    options = ["-M", "far"] if asked_by == "option" else []
    with monkeypatch.context() as patch:
        if asked_by == "variable":
            patch.setenv("SBATCH_CLUSTERS", "far")
        project.write(f"[parameters]\nn = [1, 2]\n[slurm]\noptions = {options}", "exec sleep 600").run(detach=True)
    project.until(lambda: len(project.starts()) == 2)
    next(project.output.glob("jobs/*.id")).write_text("")  # as if sbatch had not answered
    project.run(detach=True)
    assert states(project) == {"running": 2} and len(project.events("started")) == 2
    Sweep(folder=project.output).cancel()
    project.until(lambda: states(project) == {"interrupted": 2})


def test_the_tasks_get_their_own_settings_and_not_the_drivers(project, fast_slurm, monkeypatch):
    outer = {"SLURM_JOB_ID": "1", "SLURM_NTASKS": "64", "SLURM_MEM_PER_CPU": "99999", "SLURM_ARRAY_JOB_ID": "1"}
    for name, value in (outer | {"SRUN_CPUS_PER_TASK": "64", "SLURM_CPU_BIND": "mask_cpu:0x8000"}).items():
        monkeypatch.setenv(name, value)
    text = """launcher = ["srun"]\n[parameters]\nn = [2, 3]\n[environment]\nTHREADS = "{n}"
    [metrics]\nthreads = 'threads (\\d+)'\ncpus = 'cpus (\\d+)'\n[slurm]\ncpus_per_task = "{n}"
    options = ["--export=PATH,SLURM_CONF"]"""
    runs = project.write(text, "echo threads $THREADS cpus $SRUN_CPUS_PER_TASK").run()
    assert list(runs["n"]) == list(runs["threads"]) == list(runs["cpus"]) and len(project.starts()) == 2


@pytest.mark.parametrize("largest", [0, 2])
def test_arrays_that_are_disabled_or_small(project, fast_slurm, wrap, largest):
    too_large = f"*--array=0-[{largest}-9]*"
    wrap("sbatch", f'case "$*" in {too_large}) echo "failed: Invalid job array specification" >&2; exit 1;; esac')
    assert list(project.write("[parameters]\nn = { from = 1, to = 5 }\n[slurm]").run()["status"]) == ["ok"] * 5
    assert len(project.starts()) == len(project.events("started")) == 5
    assert len(list(project.output.glob("jobs/*.id"))) == (3 if largest else 5)


@pytest.mark.parametrize("foreseen", [True, False])
def test_a_submit_limit_is_waited_for(project, fast_slurm, wrap, foreseen):
    """One job at a time. --test-only may miss the limit, as when another command takes the room."""
    full = f'[ -n "$(squeue -h -o %Z | grep -F {project.folder.parent})" ]'
    refuse = "{ echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1; }"
    exempt = "" if foreseen else "*--test-only*) ;;"
    wrap("sbatch", f'case "$*" in {exempt} *--array*) {refuse};; *) ! {full} || {refuse};; esac')
    with pytest.warns(PerfcastWarning, match="takes no more jobs for now"):
        runs = project.write("[parameters]\nn = [1, 2]\n[slurm]").run()
    assert list(runs["status"]) == ["ok"] * 2
    assert len(project.starts()) == len(list(project.output.glob("runs/*"))) == 2
    assert bool(project.events("interrupted")) != foreseen


@pytest.mark.parametrize("job", ["taken", "lost", "too late"])
def test_a_time_out_within_sbatch_runs_nothing_twice(project, fast_slurm, wrap, monkeypatch, job):
    monkeypatch.setattr("perfcast.support.submission.SECONDS_FOR_A_LATE_JOB", 0.5)
    first = '$REAL "$@" >/dev/null' if job == "taken" else 'echo "$@" >arguments'
    silence = "echo 'Batch job submission failed: Socket timed out on send/recv operation' >&2; exit 1"
    wrap("sbatch", f'case "$*" in *--parsable*) if mkdir once; then {first}; {silence}; fi;; esac')
    with pytest.warns(PerfcastWarning, match="Socket timed out"):
        assert list(project.write("[parameters]\nn = [1, 2]\n[slurm]").run()["status"]) == ["ok"] * 2
    if job == "too late":
        jobs = project.output / "jobs"
        subprocess.run(["sbatch", *(jobs / "arguments").read_text().split()], cwd=jobs, check=True)
        project.until(lambda: sum("File exists" in log.read_text() for log in jobs.glob("*.out")) == 2)
    assert len(project.starts()) == 2
    assert len(project.events("started")) == (2 if job == "taken" else 4)


def test_a_job_that_a_federation_moved_is_not_submitted_again(project, fast_slurm, wrap):
    project.write("[parameters]\nn = 1\n[slurm]\noptions = ['--hold']").run(detach=True)
    wrap("squeue", f"echo '{project.events('started')[0]['batch']}|N/A|REVOKED|None'; exit")
    project.run(detach=True)
    assert states(project) == {"on another cluster of the federation": 1} and len(project.events("started")) == 1
    Sweep(folder=project.output).cancel()
