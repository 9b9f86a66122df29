"""The batch launcher: on real Slurm through a description, and on stand-ins for PBS, LSF and Flux."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

from perfcast import Machine, PerfcastError, PerfcastWarning, Sweep
from perfcast.sweeps.launchers.base import Interrupted, RunOutcome
from perfcast.sweeps.launchers.description import description_files, load_description
from perfcast.sweeps.launchers.job_script import ending

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")

TWO = "[parameters]\nn = [1, 2]\n"
STAND_INS = ["pbs", "lsf", "flux"]
DESCRIBED = [*STAND_INS, "plain_slurm"]
SUBMIT = {"pbs": "qsub", "lsf": "bsub", "flux": "flux", "plain_slurm": "sbatch"}
LIST = {"pbs": "qselect", "lsf": "bjobs", "flux": "flux", "plain_slurm": "squeue"}
PLAIN_SLURM = (Path(__file__).parent / "schedulers/plain_slurm.toml").read_text()


def on(*names):
    return pytest.mark.parametrize("place", names, indirect=True)


def name_of(place):
    return place.partition("]")[0].strip("\n[")


def states(project):
    return Sweep(folder=project.output).status().set_index("state")["runs"].to_dict()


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
        ("pbs", "tasks = 16\naccount = 'a b'\npartition = 'q'", "-l select=16:ncpus=1:mpiprocs=1 -A 'a b' -q q"),
        ("pbs", "nodes = 4\noptions = ['-l', 'filesystems=home']", "-l select=4 -l place=scatter -l filesystems=home"),
        ("lsf", "nodes = 2\ntasks = 16\ncpus_per_task = 4\ntime = '90m'", "-n 64 -R span[ptile=32] -W 01:30"),
        ("lsf", "cpus_per_task = 4\naccount = '$(x)'", "-n 4 -R span[block=4] -P '$(x)'"),
        ("lsf", "nodes = 3\npartition = 'q'", "-n 3 -R span[ptile=1] -q q"),
        ("flux", "nodes = 3\ntasks = 16\ntime = '61s'", "--nodes=3 --nslots=16 --cores-per-slot=1 --time-limit=2m"),
        ("flux", "nodes = 3\naccount = 'b'\npartition = 'q'", "--nodes=3 --setattr=system.bank=b --queue=q"),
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


@on(*DESCRIBED)
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_driver_that_is_killed_while_it_submits(project, place, wrap, moment, monkeypatch):
    """After: the scheduler takes the job, and its id is never written down."""
    monkeypatch.setattr("perfcast.support.submission.SECONDS_FOR_A_LATE_JOB", 1)
    taken = '$REAL "$@" >/dev/null;' * (moment == "after")
    wrap(*at_submission(place, f"if mkdir once; then {taken} kill -9 $PPID; exit; fi"))
    assert project.write(TWO + place, "sleep 2").start().wait() == -9
    assert list(project.run()["status"]) == ["ok"] * 2 and len(project.starts()) == 2
    assert len((project.output / "jobs/calls").read_text()) == (2 if moment == "after" else 3)


@on(*DESCRIBED)
@pytest.mark.parametrize("job", ["taken", "too late"])
def test_a_submission_without_an_answer_runs_nothing_twice(project, place, wrap, monkeypatch, job):
    monkeypatch.setattr("perfcast.support.submission.SECONDS_FOR_A_LATE_JOB", 0.5)
    first = '$REAL "$@" >/dev/null' if job == "taken" else 'cat >script; printf "%q " $REAL "$@" >late'
    wrap(*at_submission(place, f"if mkdir once; then {first}; echo 'request timed out' >&2; exit 1; fi"))
    with pytest.warns(PerfcastWarning, match="does not answer: request timed out"):
        assert list(project.write(TWO + place).run()["status"]) == ["ok"] * 2
    if job == "too late":
        subprocess.run("bash late <script", shell=True, cwd=project.output / "jobs", check=True)
        project.until(lambda: any("File exists" in log.read_text() for log in project.output.glob("jobs/*.out")))
    assert len(project.starts()) == 2
    assert len(project.events("started")) == (2 if job == "taken" else 3)


@on(*DESCRIBED)
@pytest.mark.parametrize("trouble", ["echo 'server is away' >&2; exit 1", "exit 0", "garbled"])
def test_jobs_are_left_alone_while_the_list_is_of_no_use(project, place, wrap, trouble):
    project.write(TWO + place, "until [ -e ../../go ]; do sleep 0.1; done").run(detach=True)
    command = "qstat" if name_of(place) == "pbs" else LIST[name_of(place)]
    wrap(command, '$REAL "$@" | sed "s/^/* /"; exit' if trouble == "garbled" else trouble)
    assert project.run(detach=True).empty and "running" not in states(project)
    wrap(command, "")
    (project.output / "go").touch()
    assert list(project.run()["status"]) == ["ok"] * 2 and len(project.events("started")) == 2


@on(*DESCRIBED)
def test_a_refusal_is_reported_and_can_be_corrected(project, place):
    with pytest.raises(PerfcastError, match=r"refuses a job: .*(queue|partition).* Correct \["):
        project.write(f"{TWO}{place}partition = 'absent'").run()
    assert list(project.write(f"{TWO}{place}partition = 'debug'").run()["status"]) == ["ok"] * 2
    assert len(project.starts()) == 2


@on(*DESCRIBED)
def test_a_full_queue_is_waited_for(project, place, wrap):
    complaint = {
        "pbs": "qsub: would exceed queue generic's per-user limit of jobs in 'Q' state",
        "lsf": "User <ann>: Pending job threshold reached. Job not submitted.",
        "flux": "flux-batch: ERROR: user has max active jobs",
        "plain_slurm": "sbatch: error: QOSMaxSubmitJobPerUserLimit",
    }[name_of(place)]
    wrap(*at_submission(place, f'if [ "$(wc -l <calls)" = 2 ]; then echo {shlex.quote(complaint)} >&2; exit 1; fi'))
    with pytest.warns(PerfcastWarning, match="takes no more jobs for now"):
        assert list(project.write(TWO + place).run()["status"]) == ["ok"] * 2
    assert len(project.starts()) == len(list(project.output.glob("runs/*"))) == 2


@on(*STAND_INS)
def test_the_limit_is_a_time_out_even_if_the_program_returns_0(project, place, queue):
    (queue / "minute").write_text("3")
    app = "trap 'exit 0' TERM USR2 ALRM; while :; do sleep 0.1; done"
    runs = project.write(f"[parameters]\nn = 1\n{place}time = '1m'", app).run()
    assert list(runs["status"]) == ["timeout"] and runs["time_at_least"][0] > 0


@on(*STAND_INS)
def test_a_scheduler_that_forgets_jobs_at_once(project, place, queue):
    (queue / "forgetful").touch()
    assert sorted(project.write("[parameters]\nn = [0, 3]" + place, "exit $1").run()["status"]) == [
        "failed: exit code 3",
        "ok",
    ]
    assert len(project.events("started")) == 2


@on(*STAND_INS)
def test_a_job_that_was_given_up_runs_nothing(project, place, queue, wrap, monkeypatch):
    monkeypatch.setattr("perfcast.sweeps.launchers.jobs.SECONDS_FOR_A_FILE", 0)
    (queue / "held").touch()
    project.write("[parameters]\nn = 1" + place).run(detach=True)
    assert set(states(project)) <= {"held", "pending"}
    wrap("qstat" if name_of(place) == "pbs" else LIST[name_of(place)], '[ "$1" = batch ] || exit 0')
    project.run(detach=True)
    (queue / "held").unlink()
    project.until(lambda: [bool(json.loads(job.read_text())["end"]) for job in queue.glob("*.json")] == [True] * 2)
    assert len(project.starts()) == 1


@on(*DESCRIBED, "slurm")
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
    given = [json.loads(job.read_text())["given"] for job in queue.glob("*.json")]
    asked = sorted(one[key][-1][-1] for one in given for key in ("l", "n", "nslots") if key in one)
    assert (asked or here) == ["1", "2"]
    assert "max_rss" not in runs or name_of(place) == "slurm"  # from accounting
    assert not list(project.folder.rglob("x"))


@on("pbs")
def test_the_memory_of_a_launcher_is_not_taken_for_the_programs(project, place):
    assert "max_rss" not in project.write("launcher = ['env']\n" + TWO + place).run()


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


@pytest.mark.parametrize("scheduler", ["slurm", *STAND_INS])
def test_a_machine_may_name_its_scheduler(scheduler):
    assert Machine(scheduler=scheduler).scheduler == scheduler
