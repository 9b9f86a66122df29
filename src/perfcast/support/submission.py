"""Running a scheduler's commands, and submitting a script so that later processes can tell what became of it."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SECONDS_FOR_AN_ANSWER = 120
SECONDS_AT_A_PROMPT = 30  # where someone is waiting
SECONDS_FOR_A_LATE_JOB = 120  # a busy scheduler may still accept a job after the submit command has given up on it
LARGEST_LISTING = 256 << 20  # bytes; qstat -f prints 5 to 25 KB for a job, and parsed JSON takes eight times its size


class NoAnswer(Exception):
    """That says nothing about the jobs, which may well be running."""


def attempt(
    arguments: Sequence[str], environment: Mapping[str, str], seconds: float = SECONDS_FOR_AN_ANSWER, given: str = ""
) -> subprocess.CompletedProcess[str]:
    """A command that is missing or does not answer fails like any other. After a failure, `stderr` says something."""
    try:
        done = _run(arguments, environment, seconds, given)
    except (OSError, subprocess.TimeoutExpired) as error:
        problem = getattr(error, "strerror", f"no answer in {seconds:g} s")
        return subprocess.CompletedProcess(arguments, 1, "", f"{arguments[0]}: {problem}")
    if done.returncode and not done.stderr.strip():
        done.stderr = f"{arguments[0]}: exit code {done.returncode}"
    return done


def _run(
    arguments: Sequence[str], environment: Mapping[str, str], seconds: float, given: str
) -> subprocess.CompletedProcess[str]:
    """A script's commands end with it, or each question to a silent server would leave one behind."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        arguments, stdin=pipe, stdout=pipe, stderr=pipe, errors="replace", env=environment, start_new_session=True
    ) as process:
        try:
            output, errors = process.communicate(given, seconds)
        except BaseException:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)


def answer_of(
    script: str, ids: Sequence[str], environment: Mapping[str, str], harmless: re.Pattern[str] | None, seconds: float
) -> str:
    """What a shell script prints. The ids are its arguments, so the shell never reads them as code.

    A pipeline hides the exit code of its first command, so a complaint without any output is a failure too.
    """
    done = attempt(["/bin/sh", "-c", script, "sh", *ids], environment, seconds)
    serious = [line for line in done.stderr.splitlines() if line.strip() and not (harmless and harmless.search(line))]
    if serious and (done.returncode or not done.stdout.strip()):
        raise NoAnswer(" ".join(dict.fromkeys(serious))[:500].removeprefix("/bin/sh: "))
    if len(done.stdout) > LARGEST_LISTING:
        raise NoAnswer(f"its answer is larger than {LARGEST_LISTING >> 20} MiB")
    return done.stdout


@dataclass(frozen=True)
class SubmittedScript:
    """It is submitted under its own name, by which the job can be found even if the scheduler never answered."""

    script: Path
    accepted: re.Pattern[str]  # in the answer of the submit command; its first group is the job's id

    @property
    def name(self) -> str:
        return self.script.stem

    def send(
        self,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        inherited: Sequence[int],
        is_silence: Callable[[str], object],
    ) -> str | None:
        """The command's complaint, if it failed. `is_silence` tells from that whether the job may yet arrive.

        The command runs in the script's folder, with the script as its input. It outlives this process, holds the
        `inherited` descriptors, and saves its own answer.
        """
        with self.script.open("rb") as script, self._answer_file.open("wb") as answer:
            done = subprocess.run(
                arguments,
                stdin=script,
                stdout=answer,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
                cwd=self.script.parent,
                env=environment,
                pass_fds=inherited,
                start_new_session=True,
            )
        if not done.returncode or self.job_id:
            return None
        complaint = " ".join(done.stderr.split() or self._answer_file.read_text(errors="replace").split())
        if not complaint or is_silence(complaint):
            self._answer_file.touch()  # starts the wait for a late job
        else:
            self._answer_file.unlink()
        return complaint or f"{arguments[0]} gave no answer"

    @property
    def answer(self) -> re.Match[str] | None:
        """A site's wrapper may print more round it."""
        return self.accepted.search(self._answer_file.read_text(errors="replace") if self._answer_file.exists() else "")

    @property
    def job_id(self) -> str | None:
        return answer[1] if (answer := self.answer) else None

    @property
    def may_yet_arrive(self) -> bool:
        """There was no answer, and so recently that the job may still turn up in the queue."""
        if self.job_id or not self._answer_file.exists():
            return False
        return time.time() - self._answer_file.stat().st_mtime < SECONDS_FOR_A_LATE_JOB

    @property
    def _answer_file(self) -> Path:
        return self.script.with_suffix(".id")
