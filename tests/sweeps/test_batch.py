"""The batch launcher: on real Slurm through a description, and on stand-ins for PBS, LSF and Flux."""

import json
import os
import select
import shlex
import subprocess
from pathlib import Path

import pytest

from perfcast import Machine, PerfcastError, PerfcastWarning, Sweep
from perfcast.support.schedulers import Scheduler
from perfcast.support.submission import NoAnswer, answer_of
from perfcast.sweeps.launchers import launchers
from perfcast.sweeps.launchers.base import Interrupted, JobRequest, RunOutcome
from perfcast.sweeps.launchers.description import description_files, load_description
from perfcast.sweeps.launchers.job_script import JobWrapper, ending

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

ONE, TWO = "[parameters]\nn = 1\n", "[parameters]\nn = [1, 2]\n"
UNTIL_GO = "until [ -e ../../go ]; do sleep 0.05; done"
STAND_INS = ["pbs", "lsf", "flux"]
DESCRIBED = [*STAND_INS, "plain_slurm"]
SUBMIT = {"pbs": "qsub", "lsf": "bsub", "flux": "flux", "plain_slurm": "sbatch"}
PLAIN_SLURM = (Path(__file__).parent / "schedulers/plain_slurm.toml").read_text()


def on(*names):
    return pytest.mark.parametrize("place", names, indirect=True)


def name_of(place):
    return place.partition("]")[0].strip("\n[")


def states(project):
    return Sweep(folder=project.output).status().set_index("state")["runs"].to_dict()


def submissions(project):
    return len((project.output / "jobs/calls").read_text())


def jobs_in(queue):
    return [json.loads(job.read_text()) for job in queue.glob("*.json")]


def at_submission(place, lines):
    """For `wrap`: the lines run in the folder of jobs, where nothing else is called."""
    return SUBMIT[name_of(place)], f'if [ "${{PWD##*/}}" = jobs ]; then echo >>calls; {lines}; fi'


@pytest.mark.parametrize(
    ("table", "keys", "flags"),
    [
        (
            "pbs",
            "nodes = 2\ntasks = 16\ncpus_per_task = 4\ntime = '49h39m'",
            "-l select=2:ncpus=32:mpiprocs=8:ompthreads=4 -l place=scatter -l walltime=49:39:00",
        ),
        (
            "pbs",
            "tasks = 16\naccount = 'a b'\npartition = 'q'",
            "-l select=16:ncpus=1:mpiprocs=1 -l place=free -A 'a b' -q q",
        ),
        ("pbs", "nodes = 4\noptions = ['-l', 'filesystems=home']", "-l select=4 -l place=scatter -l filesystems=home"),
        ("lsf", "nodes = 2\ntasks = 16\ncpus_per_task = 4\ntime = '90m'", "-n 64 -R span[ptile=32] -W 01:30"),
        ("lsf", "cpus_per_task = 4\naccount = '$(x)'", "-n 4 -R span[block=4] -P '$(x)'"),
        ("lsf", "nodes = 3\npartition = 'q'", "-n 3 -R span[ptile=1] -q q"),
        ("flux", "nodes = 3\ntasks = 16\ntime = '61s'", "--nodes=3 --nslots=16 --cores-per-slot=1 --time-limit=2m"),
        ("flux", "nodes = 3\naccount = 'b'\npartition = 'q'", "--nodes=3 --bank=b --queue=q"),
    ],
)
def test_a_request_is_in_the_schedulers_words(project, table, keys, flags):
    preview = Sweep(project.write(f"[parameters]\nn = 1\n[{table}]\n{keys}").file).preview()
    assert shlex.split(preview[SUBMIT[table]][0]) == shlex.split(flags)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("[pbs]\nnodes = 3\ntasks = 16", "PBS cannot be asked for nodes = 3. Make tasks a multiple"),
        ("[lsf]\nnodes = 3\ntasks = 2", "LSF cannot be asked for nodes = 3"),
        ("[flux]\ntime = 90", "time needs a unit"),
        ("[pbs]\ndirectives = 'job.sh'", "directives must name a template"),
        ("[templates]\na = 'app'\n[pbs]\ndirectives = 'a'", "a has no directives"),
        ("[pbs]\n[lsf]", "Keep one of them"),
        ("[pbs]", r"there is no qsub here.*remove \[pbs\]"),
    ],
)
def test_what_cannot_be_asked_is_refused_first(project, table, message, monkeypatch):
    monkeypatch.setenv("PATH", str(project.folder))
    with pytest.raises(PerfcastError, match=message):
        project.write(TWO + table).run()
    assert not project.output.exists()


@pytest.mark.parametrize(("place", "moment"), [("lsf", "before"), ("plain_slurm", "after")], indirect=["place"])
def test_a_driver_that_is_killed_while_it_submits(project, place, wrap, moment, monkeypatch):
    """After: the scheduler takes the job, and its id is never written down."""
    monkeypatch.setattr("perfcast.support.submission.SECONDS_FOR_A_LATE_JOB", 0)
    taken = '$REAL "$@" >/dev/null;' * (moment == "after")
    wrap(*at_submission(place, f"if mkdir once; then {taken} kill -9 $PPID; exit; fi"))
    assert project.write(TWO + place, UNTIL_GO).start().wait() == -9
    project.run(detach=True)
    (project.output / "go").touch()
    assert list(project.run()["status"]) == ["ok"] * 2 and len(project.starts()) == 2
    assert submissions(project) == (2 if moment == "after" else 3)


@on(*DESCRIBED)
def test_a_job_whose_answer_is_lost_is_found_and_cancelled_by_name(project, place, wrap, monkeypatch):
    monkeypatch.setattr("perfcast.support.submission.SECONDS_FOR_A_LATE_JOB", 0)
    wrap(*at_submission(place, '$REAL "$@" >/dev/null; exit'))
    with pytest.warns(PerfcastWarning, match="gave no job's id"):
        project.write(ONE + place, UNTIL_GO).run(detach=True)
    project.until(project.starts)
    assert project.run(detach=True).empty and states(project) == {"running": 1} and submissions(project) == 1
    Sweep(folder=project.output).cancel()
    project.until(lambda: states(project) == {"interrupted": 1})


@on("flux")
def test_a_job_that_arrives_too_late_runs_nothing(project, place, wrap, monkeypatch):
    monkeypatch.setattr("perfcast.support.submission.SECONDS_FOR_A_LATE_JOB", 0.3)
    keep = 'cat >script; printf "%q " $REAL "$@" >late'
    wrap(*at_submission(place, f"if mkdir once; then {keep}; echo 'request timed out' >&2; exit 1; fi"))
    with pytest.warns(PerfcastWarning, match="does not answer: request timed out"):
        project.write(TWO + place).run(detach=True)
    assert submissions(project) == 1  # the second would have waited as long
    assert list(project.run()["status"]) == ["ok"] * 2
    subprocess.run("bash late <script", shell=True, cwd=project.output / "jobs", check=True)
    project.until(lambda: any("File exists" in log.read_text() for log in project.output.glob("jobs/*.out")))
    assert len(project.starts()) == 2 and len(project.events("started")) == 3


@on("lsf")
def test_a_twin_that_bsub_made_is_not_taken_for_the_job(project, place, wrap, queue, monkeypatch):
    monkeypatch.setattr("perfcast.sweeps.launchers.jobs.SECONDS_FOR_A_FILE", 0)
    begun = "until [ -e ../../log ]; do sleep 0.02; done"
    wrap(*at_submission(place, f'cat >script; $REAL "$@" <script >/dev/null; {begun}; exec <script'))
    project.write(ONE + place, UNTIL_GO).run(detach=True)
    project.until(lambda: any(job["end"] for job in jobs_in(queue)))
    assert states(project) == {"running": 1}
    (project.output / "go").touch()
    assert list(project.run()["status"]) == ["ok"] and len(project.starts()) == 1


@on("plain_slurm")
def test_jobs_are_left_alone_while_the_list_is_of_no_use(project, place, wrap, monkeypatch):
    monkeypatch.setattr("perfcast.sweeps.launchers.jobs.SECONDS_FOR_A_FILE", 0)
    project.write(TWO + place, UNTIL_GO).run(detach=True)
    for trouble, limits, warning in [
        ("echo 'server is away' >&2; exit 1", {}, "server is away"),
        ("echo 'server is away' >&2; exit 0", {}, "server is away"),  # as from a pipeline
        ("exit 3", {}, "exit code 3"),
        ('$REAL "$@" | sed "s/^/* /"; exit', {}, "in a way that the description"),
        ("", {"perfcast.support.submission.LARGEST_LISTING": 10}, "answer is larger"),
        ("sleep 600", {"perfcast.sweeps.launchers.batch.SECONDS_FOR_AN_ANSWER": 0.2}, "no answer in 0.2 s"),
    ]:
        wrap("squeue", trouble)
        with monkeypatch.context() as patch, pytest.warns(PerfcastWarning, match=warning):
            [patch.setattr(*limit) for limit in limits.items()]
            project.run(detach=True)
    wrap("squeue", "")
    (project.output / "go").touch()
    assert list(project.run()["status"]) == ["ok"] * 2 and len(project.events("started")) == 2


def test_a_slow_script_ends_with_its_commands(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(NoAnswer, match="no answer"):
        answer_of('sleep 600 3>"$1" | cat', [str(fifo)], os.environ, None, 0.2)
    os.set_blocking(reader, True)
    assert select.select([reader], [], [], 60)[0] and os.read(reader, 1) == b""  # its writer is gone
    os.close(reader)


@on("plain_slurm")
def test_a_refusal_is_reported_and_can_be_corrected(project, place):
    with pytest.raises(PerfcastError, match=r"refuses a job: .*partition.* Correct \["):
        project.write(f"{ONE}{place}partition = 'absent'").run()
    assert list(project.write(f"{ONE}{place}partition = 'debug'").run()["status"]) == ["ok"]
    assert len(project.starts()) == 1


@on("lsf")
def test_a_full_queue_is_waited_for(project, place, queue):
    (queue / "full").touch()
    with pytest.warns(PerfcastWarning, match="takes no more jobs for now"):
        project.write(ONE + place).run(detach=True)
    (queue / "full").unlink()
    assert list(project.run()["status"]) == ["ok"]
    assert len(project.starts()) == len(list(project.output.glob("runs/*"))) == 1


@pytest.mark.parametrize(
    ("scheduler", "complaint", "meaning"),
    [
        ("pbs", "qsub: would exceed queue generic's per-user limit of jobs in 'Q' state", "full"),
        ("pbs", "qsub: Maximum number of jobs in 'Q' state for user ann already in complex", "full"),
        ("pbs", "qsub: cannot connect to server head (errno=111)", "silence"),
        ("pbs", "qsub: Job violates queue and/or server resource limits", None),
        ("lsf", "LSF is down. Please wait ...", "silence"),
        ("lsf", "RUNLIMIT: Cannot exceed queue's hard limit(s). Job not submitted.", None),
        ("flux", "flux-batch: ERROR: user has max active jobs", "full"),
        ("flux", "flux-batch: ERROR: Invalid queue 'absent' specified", None),
    ],
)
def test_what_a_complaint_means(scheduler, complaint, meaning):
    description = load_description(description_files()[scheduler])
    assert next((key for key in ("silence", "full") if getattr(description, key).search(complaint)), None) == meaning


@on(*STAND_INS)
def test_the_limit_is_a_time_out_even_if_the_program_returns_0(project, place):
    app = 'trap "exit 0" TERM USR2 ALRM; touch "$STAND_IN/expired"; while :; do sleep 0.1; done'
    runs = project.write(f"{ONE}{place}time = '1m'", app).run()
    assert list(runs["status"]) == ["timeout"] and runs["time_at_least"][0] > 0


@on("pbs")
def test_a_scheduler_that_forgets_jobs_at_once(project, place, queue):
    (queue / "forgetful").touch()
    assert sorted(project.write("[parameters]\nn = [0, 3]" + place, "exit $1").run()["status"]) == [
        "failed: exit code 3",
        "ok",
    ]
    assert len(project.events("started")) == 2


@on("lsf")
def test_a_job_that_was_given_up_runs_nothing(project, place, queue, wrap, monkeypatch):
    monkeypatch.setattr("perfcast.sweeps.launchers.jobs.SECONDS_FOR_A_FILE", 0)
    (queue / "held").touch()
    project.write(ONE + place).run(detach=True)
    assert states(project) == {"held": 1}
    wrap("bjobs", "exit 0")
    project.run(detach=True)
    (queue / "held").unlink()
    project.until(lambda: [bool(job["end"]) for job in jobs_in(queue)] == [True] * 2)
    assert len(project.starts()) == 1


@on("lsf")
def test_a_running_job_that_the_list_lacks_is_not_run_again(project, place, wrap, monkeypatch):
    monkeypatch.setattr("perfcast.sweeps.launchers.job_script.SECONDS_BETWEEN_BEATS", 0.05)
    project.write(ONE + place, UNTIL_GO).run(detach=True)
    project.until(project.starts)
    wrap("bjobs", "exit 0")
    project.run(detach=True)
    for mark in (".missed", claim := ".claim"):  # as if that had been long ago
        os.utime(project.output / "runs/00001" / mark, (0, 0))
    project.until(lambda: (project.output / "runs/00001" / claim).stat().st_mtime)
    project.run(detach=True)
    (project.output / "go").touch()
    assert list(project.run()["status"]) == ["ok"] and len(project.events("started")) == 1


@on(*STAND_INS, "slurm")
def test_a_job_takes_the_directives_of_the_users_own_script(project, place, queue):
    directive, variable = {
        "pbs": ("#PBS -l select={n}", "PBS_O_WORKDIR"),
        "lsf": ("#BSUB -n {n}", "LS_SUBCWD"),
        "flux": ("#flux: -n {n}", "PWD"),
    }.get(name_of(place), ("#SBATCH -n {n}", "SLURM_SUBMIT_DIR"))
    script = f'#!/bin/sh\n# $(touch x) "\n\n{directive}\ncd "${variable}"\necho $SLURM_NTASKS >here\n{directive}9\n'
    (project.folder / "job.sh").write_text(script)
    text = f"{TWO}[templates]\n'job.sh' = 'job.sh'\n[{name_of(place)}]\ndirectives = 'job.sh'"
    runs = project.write(text, command='["sh", "job.sh"]').run().sort_values("n")
    here = [(project.output / folder / "here").read_text().strip() for folder in runs["folder"]]
    given = [job["given"] for job in jobs_in(queue)]
    asked = sorted(one[key][-1][-1] for one in given for key in ("l", "n", "nslots") if key in one)
    assert (asked or here) == ["1", "2"]
    assert "max_rss" not in runs or name_of(place) == "slurm"  # from accounting
    assert not list(project.folder.rglob("x"))


@pytest.mark.parametrize("value", ["a -q other", "a\n#PBS -l select=999", "-I", "1:ngpus=8", "a'b", "a#b", "$HOME", ""])
def test_a_value_cannot_add_to_a_directive(project, value):
    (project.folder / "job.sh").write_text("#PBS -l select={n}\n")
    text = f"[parameters]\nn = [{json.dumps(value)}]\n[templates]\nj = 'job.sh'\n[pbs]\ndirectives = 'j'"
    with pytest.raises(PerfcastError, match="would not read as one word of j"):
        Sweep(project.write(text).file).preview()


def test_a_folders_name_is_no_directive(tmp_path):
    (folder := tmp_path / "a'\n#BSUB -n 999\n").mkdir()
    (folder / "run.sh").write_text("touch ran")
    script = JobWrapper().batch_script([folder], JobRequest())
    subprocess.run(["bash", "-c", script], check=True)
    assert (folder / "ran").exists() and "\n#BSUB" not in script


@on("pbs")
def test_the_memory_of_a_launcher_is_not_taken_for_the_programs(project, place):
    assert "max_rss" not in project.write("launcher = ['env']\n" + ONE + place).run()


@pytest.mark.parametrize(
    ("state", "end", "job_seconds", "expected"),
    [
        ("FAILED", "terminated", 70, RunOutcome(seconds=50, timed_out=True)),
        ("FAILED", "terminated", 20, Interrupted("PBS says FAILED")),
        ("FAILED", "exited", 58, RunOutcome(-15, 50)),
    ],
)
def test_a_scheduler_that_does_not_say_why_it_ended_a_job(state, end, job_seconds, expected):
    written = {"end": end, "exit_code": 143, "microseconds": 50e6, "job_seconds": job_seconds, "kibibytes": 0}
    assert ending("PBS", state, written | {"timeout": 0, "limit": 60}) == expected


@pytest.mark.parametrize(
    ("scheduler", "text", "state"),
    [
        ("pbs", "F\n    substate = 93\n    Exit_status = -27\n", "out_of_memory"),
        ("pbs", "F\n    substate = 93\n    Exit_status = -20\n", "node_fail"),
        ("pbs", "F\n    substate = 93\n    Exit_status = -28\n", "failed"),
        ("pbs", "F\n    substate = 91\n", "cancelled"),
        ("pbs", "M\n    substate = 153\n", "moved"),
        ("pbs", "M\n    substate = 92\n", "completed"),
        ("lsf", "EXIT|TERM_MEMLIMIT: job killed after reaching LSF memory usage limit", "out_of_memory"),
        ("lsf", "EXIT|TERM_PREEMPT: job killed after preemption", "preempted"),
        ("lsf", "SSUSP|-", "suspended"),
        ("flux", "NEW", None),
    ],
)
def test_states_that_the_stand_ins_never_give(scheduler, text, state):
    assert load_description(description_files()[scheduler]).state_in(text) == state


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("site", " --job-name={name} --output={name}.out", "", "submit: give the job its {name}"),
        ("site", "={nodes}", "={node}", "request.nodes: Unknown placeholder 'node'"),
        ("site", "?P<state>", "", "job: add the group"),
        ("site", r"'^(\d+)$'", r"'\d+'", "accepted: put brackets"),
        ("site", "pending =", "waiting =", "states.waiting"),
        ("site", "--parsable", "'", "No closing quotation"),
        ("site", '"SLURM_SUBMIT_DIR"', '"A; b"', "folder_variable"),
        ("site", 'account = "--account={account}"', "", "cannot be asked for account = a"),
        ("site", "# Slurm", "#" * 70_000, "larger than 64 KiB"),
        ("command", "", "", "the name is taken"),
        ("slurm", "", "", "the name is taken"),
    ],
    ids=lambda text: text[:20],
)
def test_a_sites_description_is_checked(project, tmp_path, monkeypatch, file, old, new, message):
    (tmp_path / f"{file}.toml").write_text(PLAIN_SLURM.replace(old, new))
    monkeypatch.setenv("PERFCAST_SCHEDULERS", str(tmp_path))
    with pytest.raises(PerfcastError, match=message):
        Sweep(project.write(TWO + "[site]\naccount = 'a'").file).preview()


def test_a_sites_description_replaces_a_shipped_one(project, tmp_path, monkeypatch):
    (tmp_path / "pbs.toml").write_text(PLAIN_SLURM)
    monkeypatch.setenv("PERFCAST_SCHEDULERS", str(tmp_path / "pbs.toml"))
    assert set(Sweep(project.write(TWO + "[pbs]\nnodes = 2").file).preview()["sbatch"]) == {"--nodes=2"}


@on("plain_slurm")
def test_jobs_are_not_taken_for_lost_with_their_description(project, place, monkeypatch):
    project.write(TWO + place).run(detach=True)
    monkeypatch.delenv("PERFCAST_SCHEDULERS")
    for action in (lambda: states(project), project.write(TWO).run):
        with pytest.raises(PerfcastError, match=r"ran through \[plain_slurm\], which is not described"):
            action()


@pytest.mark.parametrize("scheduler", sorted({*Scheduler, *description_files()}))
def test_a_machine_names_the_same_schedulers(scheduler):
    assert scheduler in launchers() and Scheduler(scheduler)
    assert Machine(scheduler=scheduler).scheduler == scheduler
