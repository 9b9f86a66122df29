"""Slurm's commands. No other module runs one."""

import os
import shutil
import subprocess
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

SECONDS_FOR_AN_ANSWER = 120
SECONDS_AT_A_PROMPT = 30  # where someone is waiting
_JOB_FIELDS = "JobID,Account,Partition,State,Submit,End,Elapsed,Timelimit,NNodes,ReqCPUS,AllocTRES,JobName"
_PERSONAL_SETTINGS = ("SQUEUE_", "SCANCEL_", "SINFO_", "SLURM_TIME_FORMAT")


class SlurmError(Exception):
    """A command failed or did not answer. That says nothing about the jobs, which may well be running."""


def has_sbatch() -> bool:
    return shutil.which("sbatch") is not None


def refusal(script: str, flags: Sequence[str] = (), environment: Mapping[str, str] | None = None) -> str | None:
    """Why Slurm would not run such a job now. Nothing is submitted."""
    arguments = ["sbatch", *flags, "--test-only"]
    trial = subprocess.run(arguments, input=script, capture_output=True, text=True, env=environment)
    return " ".join(trial.stderr.split()) if trial.returncode else None


def submit(script: Path, flags: Sequence[str], environment: Mapping[str, str], inherited: Sequence[int]) -> None:
    """sbatch outlives this process, holds the `inherited` descriptors, and saves the job's id beside the script."""
    with script.with_suffix(".id").open("wb") as identifier:
        answer = subprocess.run(
            ["sbatch", *flags, "--parsable", script.name],
            stdout=identifier,
            stderr=subprocess.PIPE,
            text=True,
            cwd=script.parent,
            env={name: value for name, value in environment.items() if name != "SBATCH_WAIT"},
            pass_fds=inherited,
            start_new_session=True,
        )
    if answer.returncode:
        raise SlurmError(answer.stderr.strip())


def job_id(script: Path) -> str | None:
    """Of a script that `submit` was given."""
    file = script.with_suffix(".id")
    identifier = file.read_text().strip().partition(";")[0] if file.exists() else ""
    return identifier if identifier.isdecimal() else None


def squeue(names: Collection[str], fields: Sequence[str], *flags: str) -> list[list[str]]:
    """A row for each job that has one of these names."""
    return _rows(len(fields), "squeue", *flags, f"--format={'|'.join(fields)}", f"--name={','.join(names)}")


def sacct(ids: Collection[str], fields: Sequence[str]) -> list[list[str]]:
    """A row for each of these jobs, and for each of their steps."""
    flags = ["--parsable2", "--noconvert", f"--format={','.join(fields)}", f"--jobs={','.join(ids)}"]
    return _rows(len(fields), "sacct", *flags)


def own_jobs(days: int) -> str:
    """This user's latest jobs, as `sacct -P` lists them."""
    flags = ["--parsable2", "--noconvert", "--allocations", f"--uid={os.getuid()}", f"--starttime=now-{days}days"]
    return ask("sacct", *flags, f"--format={_JOB_FIELDS}", seconds=SECONDS_AT_A_PROMPT)


def time_maxima() -> dict[str, str]:
    """By partition. The default one's name ends in *."""
    lines = ask("sinfo", "--noheader", "--all", "--format=%P|%l", seconds=SECONDS_AT_A_PROMPT).splitlines()
    return {name: maximum for name, _, maximum in (line.strip().partition("|") for line in lines)}


def scancel(name: str) -> None:
    ask("scancel", f"--name={name}")


def ask(*arguments: str, seconds: float | None = None) -> str:
    seconds = seconds or SECONDS_FOR_AN_ANSWER
    # A filter in the user's profile, such as SQUEUE_PARTITION, would make running jobs look gone.
    env = {name: value for name, value in os.environ.items() if not name.startswith(_PERSONAL_SETTINGS)}
    try:
        answer = subprocess.run(arguments, capture_output=True, text=True, errors="replace", timeout=seconds, env=env)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"{arguments[0]}: {getattr(error, 'strerror', f'no answer in {seconds:g} s')}") from error
    if answer.returncode:
        raise SlurmError(answer.stderr.strip() or f"{arguments[0]}: exit code {answer.returncode}")
    return answer.stdout


def _rows(width: int, command: str, *flags: str) -> list[list[str]]:
    rows = (line.split("|", width - 1) for line in ask(command, "--noheader", *flags).splitlines())
    return [row for row in rows if len(row) == width]
