"""Slurm's commands. No other module runs one, though a sweep's job asks for its own state."""

import json
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import zip_longest
from pathlib import Path

from perfcast.support.submission import SECONDS_AT_A_PROMPT, SECONDS_FOR_AN_ANSWER, SubmittedScript, attempt

JOBS_IN_A_QUESTION = 1000  # Linux limits an argument to 128 KiB
# Not REVOKED: squeue lists a federation's job so while it runs on another cluster.
ENDED = frozenset(
    ["BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"]
)
MPI_DAEMON = re.compile(r"orted|prted|(?:hydra_)?(?:pmi|bstrap)_proxy")  # mpirun's steps have a task per node
USUAL_WAITS = ("None", "Priority", "Resources")  # any other reason may keep a job pending for ever
_JOB_FIELDS = "JobID,Account,Cluster,Partition,State,Submit,End,Elapsed,Timelimit,NNodes,ReqCPUS,ReqTRES,AllocTRES"
_JOB_FIELDS += ",NTasks,MaxRSS,Constraints,JobName"
_NODE_FIELDS = "%N|%n|%P|%l|%s|%X|%Y|%m|%G|%f"
_NODE = re.compile(r"^(.*)\|(.*)\|(.+?)(\*?)\|(.*)\|(.*)\|(\d+)\|(\d+)\|(\d+)\|(.*)\|(.*)$", re.MULTILINE | re.ASCII)
_ACCEPTED = re.compile(r"^(\d+)(?:;(\S+))?\s*$", re.MULTILINE | re.ASCII)  # the job's id and cluster
_PERSONAL_SETTINGS = ("SQUEUE_", "SCANCEL_", "SINFO_", "SLURM_TIME_FORMAT")
# What Slurm sets in a job. Much of it is input to srun, so another job would take it for its own.
_OF_AN_ALLOCATION = re.compile(
    r"SLURM_(?!CONF|JWT$|CLUSTERS$|MPI_TYPE$)|SLURMD_|SRUN_|SBATCH_MEM_BIND|PMI_|PMIX_(?!MCA_)"
    r"|(CUDA|ROCR)_VISIBLE_DEVICES$|GPU_DEVICE_ORDINAL$|ZE_AFFINITY_MASK$"
)
_SILENCE = re.compile(
    r"timed out|no answer|unable to contact|zero bytes|standby|temporar|connection|can't be reached", re.IGNORECASE
)


class SlurmError(Exception):
    """A command failed or did not answer. That says nothing about the jobs, which may well be running."""

    @property
    def is_silence(self) -> bool:
        """The controller gave no answer, and may or may not have done what was asked."""
        return bool(_SILENCE.search(str(self))) and "known by database" not in str(self)

    @property
    def is_submit_limit(self) -> bool:
        """By the reason, such as QOSMaxSubmitJobPerUserLimit: the sentence after it is the same for every limit."""
        return bool(re.search(r"SubmitJob\w*Limit", str(self)))

    @property
    def is_array_limit(self) -> bool:
        return "job array" in str(self).lower()

    @property
    def may_pass(self) -> bool:
        """Whether waiting may help."""
        return self.is_silence or self.is_submit_limit


@dataclass(frozen=True)
class Submission(SubmittedScript):
    accepted: re.Pattern[str] = _ACCEPTED

    def submit(self, flags: Sequence[str], environment: Mapping[str, str], inherited: Sequence[int] = ()) -> None:
        route = {"clusters": _clusters_in(flags, environment), "from": _local_cluster()}
        self._route_file.write_text(json.dumps(route))
        arguments = ["sbatch", *flags, f"--job-name={self.name}", "--parsable", self.script.name]
        complaint = self.send(arguments, _for_sbatch(environment), inherited, lambda text: SlurmError(text).is_silence)
        if complaint:
            raise SlurmError(complaint)

    @property
    def clusters(self) -> str | None:
        """Where the job is, or may be. None for the local cluster, which answers even without accounting."""
        if (answer := self.answer) and answer[2]:
            return answer[2]
        try:
            route = dict(json.loads(self._route_file.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None
        # Clusters that share a file system let a sweep be resumed on another one's login node.
        clusters = route.get("clusters") or (route.get("from") != _local_cluster() and route.get("from"))
        return str(clusters) if clusters else None

    def cancel(self) -> None:
        _ask_of(self.clusters, "scancel", f"--name={self.name}")

    @property
    def _route_file(self) -> Path:
        return self.script.with_suffix(".cluster")


@dataclass(frozen=True)
class SlurmNode:
    """A node as a member of one partition."""

    names: tuple[str, str]  # Slurm's, and the host's own
    partition: str
    is_default: bool
    time_limit: str
    job_size: str  # in nodes, such as 1-infinite
    sockets: int
    cores: int  # of all sockets
    megabytes: int  # MiB
    resources: str  # such as gpu:a100:4(S:0-1)
    features: tuple[str, ...]


def has_sinfo() -> bool:
    return shutil.which("sinfo") is not None


def has_sbatch() -> bool:
    return shutil.which("sbatch") is not None


def refusal(flags: Sequence[str], environment: Mapping[str, str], script: str = "#!/bin/sh\n") -> SlurmError | None:
    """Why Slurm would not take such a job now. Nothing is submitted."""
    try:
        _output(["sbatch", *flags, "--test-only"], _for_sbatch(environment), SECONDS_FOR_AN_ANSWER, script)
    except SlurmError as error:
        return error
    return None


def squeue(submissions: Collection[Submission], fields: Sequence[str], *flags: str) -> list[list[str]]:
    """A row for each job that has one of these names, in hidden partitions too."""
    rows = []
    for clusters, group in _by_cluster(submissions):
        names = f"--name={','.join(submission.name for submission in group)}"
        rows += _rows(clusters, len(fields), "squeue", "--all", *flags, f"--format={'|'.join(fields)}", names)
    return rows


def sacct(submissions: Collection[Submission], fields: Sequence[str]) -> list[list[str]]:
    """A row for each job and step: the submission's name, what follows its id (such as `_3.0`), then the fields."""
    rows = []
    for clusters, group in _by_cluster([submission for submission in submissions if submission.job_id]):
        names = {str(submission.job_id): submission.name for submission in group}
        flags = ["--parsable2", "--noconvert", f"--format=JobID,{','.join(fields)}", f"--jobs={','.join(names)}"]
        for identifier, *values in _rows(clusters, 1 + len(fields), "sacct", *flags):
            rest = identifier.lstrip("0123456789")
            if name := names.get(identifier.removesuffix(rest)):
                rows.append([name, rest, *values])
    return rows


def own_jobs(days: int, clusters: str | None, with_steps: bool = False) -> str:
    """This user's latest jobs, as `sacct -P` lists them. Only steps have a figure of memory."""
    flags = ["--parsable2", "--noconvert", f"--uid={os.getuid()}", f"--starttime=now-{days}days"]
    flags += [] if with_steps else ["--allocations"]
    return _ask_at_a_prompt(clusters, "sacct", *flags, f"--format={_JOB_FIELDS}")


def time_maxima(clusters: str | None) -> dict[str, str]:
    """By partition. The default one's name ends in *."""
    lines = _ask_at_a_prompt(clusters, "sinfo", "--noheader", "--all", "--format=%P|%l").splitlines()
    return {name: maximum for name, _, maximum in (line.strip().partition("|") for line in lines)}


def nodes() -> list[SlurmNode]:
    """Those of hidden partitions too. Without --exact, sinfo would merge unlike nodes and print their minimum."""
    listed = _ask_at_a_prompt(None, "sinfo", "--noheader", "--all", "--exact", "--Node", f"--format={_NODE_FIELDS}")
    return [_node(*fields) for fields in _NODE.findall(listed)]


def _node(name: str, host: str, partition: str, star: str, limit: str, size: str, *hardware: str) -> SlurmNode:
    sockets, cores, megabytes, resources, features = hardware
    return SlurmNode(
        names=(name, host.partition(".")[0]),
        partition=partition,
        is_default=bool(star),
        time_limit=limit,
        job_size=size,
        sockets=int(sockets),
        cores=int(sockets) * int(cores),
        megabytes=int(megabytes),
        resources=resources,
        features=tuple(features.split(",")),
    )


def qos_maxima(names: str) -> list[tuple[str, bool]]:
    """For each of these: its longest time, if it has one, and whether it is free of the partition's."""
    question = ["--noheader", "--parsable2", "show", "qos", f"name={names}", "format=MaxWall,Flags"]
    rows = (line.partition("|") for line in _ask_at_a_prompt(None, "sacctmgr", *question).split())
    return [(maximum, "PartitionTimeLimit" in flags) for maximum, _, flags in rows]


def _ask_at_a_prompt(clusters: str | None, *arguments: str) -> str:
    flags = [f"--clusters={clusters}"] if clusters else []
    return ask(*arguments, *flags, seconds=SECONDS_AT_A_PROMPT)


def ask(*arguments: str, seconds: float | None = None, without: tuple[str, ...] = ()) -> str:
    # A filter in the user's profile, such as SQUEUE_PARTITION, would make running jobs look gone.
    hidden = _PERSONAL_SETTINGS + without
    environment = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    return _output(arguments, environment, seconds or SECONDS_FOR_AN_ANSWER)


def _output(arguments: Sequence[str], env: Mapping[str, str], seconds: float, given: str = "") -> str:
    if (answer := attempt(arguments, env, seconds, given)).returncode:
        raise SlurmError(" ".join(answer.stderr.split()))
    return answer.stdout


def _ask_of(clusters: str | None, command: str, *flags: str) -> str:
    if clusters:
        flags = (f"--clusters={clusters}", *flags)
    return ask(command, *flags, without=("SLURM_CLUSTERS",))


def _rows(clusters: str | None, width: int, command: str, *flags: str) -> list[list[str]]:
    rows = (line.split("|", width - 1) for line in _ask_of(clusters, command, "--noheader", *flags).splitlines())
    return [row for row in rows if len(row) == width]


def _by_cluster(submissions: Collection[Submission]) -> Iterator[tuple[str | None, list[Submission]]]:
    groups = defaultdict(list)
    for submission in submissions:
        groups[submission.clusters].append(submission)
    for clusters, group in groups.items():
        for first in range(0, len(group), JOBS_IN_A_QUESTION):
            yield clusters, group[first : first + JOBS_IN_A_QUESTION]


def _clusters_in(flags: Sequence[str], environment: Mapping[str, str]) -> str | None:
    """Those among which sbatch will choose."""
    clusters = ",".join(dict.fromkeys(filter(None, map(environment.get, ["SBATCH_CLUSTERS", "SLURM_CLUSTERS"]))))
    for flag, following in zip_longest(flags, flags[1:]):
        if match := re.fullmatch(r"(?:-M|--clusters?(?:=|$))(.*)", flag):
            clusters = match[1] or following or ""
    return clusters or None


@cache
def _local_cluster() -> str:
    """Empty where scontrol is withheld. Silence is raised, since it must not be remembered."""
    try:
        match = re.search(r"^ClusterName\s*= (\S+)", _ask_of(None, "scontrol", "show", "config"), re.MULTILINE)
    except SlurmError as error:
        if error.is_silence:
            raise
        return ""
    return match[1] if match else ""


def _for_sbatch(environment: Mapping[str, str]) -> dict[str, str]:
    in_a_job = "SLURM_JOB_ID" in environment
    return {
        name: value
        for name, value in environment.items()
        if name not in ("SBATCH_WAIT", "SBATCH_ARRAY_INX") and not (in_a_job and _OF_AN_ALLOCATION.match(name))
    }
