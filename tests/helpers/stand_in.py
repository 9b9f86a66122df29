"""Stand-ins for PBS Pro, LSF and Flux, written from their manuals. The first argument names the command.

Jobs run at once, on this machine. STAND_IN names the folder that holds them. A file there called `forgetful` makes
ended jobs vanish, `held` holds new ones, `expired` ends those that have a limit, and `full` fills LSF's queue.
"""

import argparse
import fnmatch
import getpass
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

COMMANDS = ["qsub", "qselect", "qstat", "qdel", "bsub", "bjobs", "bkill", "flux"]
QUEUES = (None, "debug")
BASE_58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"


def home():
    return Path(os.environ["STAND_IN"])


def fail(message, code=1):
    print(message, file=sys.stderr)
    sys.exit(code)


def parse(arguments, *options, rest=None):
    """An option that ends in = takes a value, and may be repeated. Any other option is refused."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for option in options:
        parser.add_argument(*option.rstrip("=").split(), action="append" if option.endswith("=") else "store_true")
    if rest:
        parser.add_argument(rest, nargs="*")
    return parser.parse_args(arguments)


def last(values):
    return values[-1] if values else None


def with_directives(prefix, arguments):
    """The script, and its options before those of the command line."""
    script, found = sys.stdin.buffer.read(), []
    for line in script.decode(errors="replace").split("\n"):
        if line.strip() and not line.startswith("#"):
            break
        found += shlex.split(line.removeprefix(prefix)) if line.startswith(prefix) else []
    return script, found + arguments


def save(job):
    (draft := home() / f"{job['id']}.draft").write_text(json.dumps(job))
    draft.replace(home() / f"{job['id']}.json")


def jobs():
    found = [json.loads(file.read_text()) for file in sorted(home().glob("*.json"))]
    return {job["id"]: job for job in found if not (job["end"] and (home() / "forgetful").exists())}


def submit(script, given, *, name, output, minutes, environment, folder, signals):
    """`signals` are what the job is sent at its limit, and when it is cancelled."""
    number = time.time_ns() // 1000 % 10**9
    job = {"id": number, "name": name, "given": vars(given), "end": None, "code": None}
    job["held"] = (home() / "held").exists()
    (path := home() / f"{number}.sh").write_bytes(script)
    save(job)
    if os.fork():
        return number
    os.setsid()
    os.closerange(0, 256)
    for _ in range(3):
        os.open(os.devnull, os.O_RDWR)
    cancelled = home() / f"{number}.cancel"
    while job["held"] and not cancelled.exists():
        time.sleep(0.02)
        job["held"] = (home() / "held").exists()
    if cancelled.exists():
        save(job | {"end": "cancelled"})
        os._exit(0)
    save(job)
    deadline = time.monotonic() + 60 * (minutes or 10)
    with Path(output).open("wb") as log:
        run = subprocess.Popen(["bash", path], stdout=log, stderr=log, env=environment, cwd=folder, process_group=0)
    end = "exited"
    while run.poll() is None and end == "exited":
        time.sleep(0.02)
        is_over = time.monotonic() > deadline or (minutes and (home() / "expired").exists())
        end = "cancelled" if cancelled.exists() else "timeout" if is_over else end
    if end != "exited":
        send_to_job(signals[end == "cancelled"])
        with suppress(subprocess.TimeoutExpired):
            run.wait(10)
    send_to_job(signal.SIGKILL)
    save(job | {"end": end, "code": run.wait()})
    os._exit(0)


def send_to_job(number):
    for pid in (int(path.name) for path in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):
            if pid != os.getpid() and os.getsid(pid) == os.getpid():
                os.kill(pid, number)


def cancel(ids, ended, unknown):
    known, problems = jobs(), []
    for text in ids:
        job = known.get(int(text.partition(".")[0]))
        if job and not job["end"]:
            (home() / f"{job['id']}.cancel").touch()
        else:
            problems.append((ended if job else unknown).format(text))
    if problems:
        fail("\n".join(problems))


def qsub(arguments):
    script, arguments = with_directives("#PBS", arguments)
    given = parse(arguments, "-f", "-V", "-v=", "-r=", "-S=", "-N=", "-j=", "-o=", "-l=", "-A=", "-q=")
    if last(given.q) not in QUEUES:
        fail("qsub: Unknown queue", 170)
    resources = dict(item.split("=", 1) for items in given.l or [] for item in items.split(","))
    if not re.fullmatch(r"\d+(:[a-z]+=\w+)*", resources.get("select", "1")):
        fail("qsub: Illegal attribute or resource value Resource_List.select", 166)
    seconds = sum(int(part) * 60**n for n, part in enumerate(reversed(resources.get("walltime", "0").split(":"))))
    environment = dict(os.environ if given.V else {"PATH": os.defpath}, PBS_O_WORKDIR=str(Path.cwd()))
    common = {"name": last(given.N), "output": last(given.o), "minutes": seconds / 60, "environment": environment}
    print(f"{submit(script, given, **common, folder=home(), signals=[signal.SIGTERM] * 2)}.server")


def check_history(given):
    if given.x and (home() / "forgetful").exists():
        fail("PBS is not configured to maintain job history", 2)


def qselect(arguments):
    check_history(given := parse(arguments, "-x", "-u=", "-N="))
    for job in jobs().values():
        if (given.x or not job["end"]) and last(given.N) in (None, job["name"]):
            print(f"{job['id']}.server")


def qstat(arguments):
    check_history(given := parse(arguments, "-x", "-f", rest="ids"))
    known, problems = jobs(), []
    for text in given.ids:
        if not (job := known.get(int(text.partition(".")[0]))):
            problems.append(f"qstat: Unknown Job Id {text}")
        elif job["end"] and not given.x:
            problems.append(f"qstat: {text} Job has finished, use -x or -H to obtain historical job information")
        else:
            status = -29 if job["end"] == "timeout" else job["code"]
            attributes = {
                "Job_Name": job["name"],
                "Job_Owner": f"{getpass.getuser()}@login",
                "job_state": "F" if job["end"] else "H" if job["held"] else "R",
                "substate": {None: 42, "cancelled": 91}.get(job["end"], 93 if status else 92),
                "Variable_List": "PBS_O_HOME=/home/ann,\n\tBASH_FUNC_module%%=() {  eval x\n}",
            } | ({} if status is None else {"Exit_status": status})
            print(f"Job Id: {text}", *(f"    {name} = {value}" for name, value in attributes.items()), "", sep="\n")
    if problems:
        fail("\n".join(problems), 153)


def qdel(arguments):
    cancel(arguments, "qdel: Job has finished {}", "qdel: Unknown Job Id {}")


def bsub(arguments):
    script, arguments = with_directives("#BSUB", arguments)
    given = parse(arguments, "-rn", "-J=", "-o=", "-n=", "-R=", "-W=", "-P=", "-q=")
    if last(given.q) not in QUEUES:
        fail(f"{last(given.q)}: No such queue. Job not submitted.", 255)
    while (home() / "full").exists():
        if "LSB_NTRIES" in os.environ:
            fail("User <ann>: Pending job threshold reached. Job not submitted.", 255)
        time.sleep(1)
    if not (limit := re.fullmatch(r"(?:(\d+):)?(\d+)", last(given.W) or "0")):
        fail("Bad RUNLIMIT specification. Job not submitted.", 255)
    common = {"name": last(given.J), "output": last(given.o), "minutes": 60 * int(limit[1] or 0) + int(limit[2])}
    environment, signals = dict(os.environ, LS_SUBCWD=str(Path.cwd())), [signal.SIGUSR2, signal.SIGINT]
    number = submit(script, given, **common, environment=environment, folder=None, signals=signals)
    print(f"Job <{number}> is submitted to default queue <normal>.")


def bjobs(arguments):
    given = parse(arguments, "-a", "-noheader", "-J=", "-o=")
    fields, delimiter = re.fullmatch(r"(.*) delimiter='(.)'", last(given.o)).groups()
    reasons = {
        "timeout": "TERM_RUNLIMIT: job killed after reaching LSF run time limit",
        "cancelled": "TERM_OWNER: job killed by owner",
    }
    if not (found := [job for job in jobs().values() if fnmatch.fnmatch(job["name"], last(given.J))]):
        fail(f"Job <{last(given.J)}> is not found", 255)
    for job in found:
        state = "DONE" if (job["end"], job["code"]) == ("exited", 0) else "EXIT"
        row = {"jobid": job["id"], "job_name": job["name"], "exit_reason": reasons.get(job["end"], "-")}
        row["stat"] = state if job["end"] else "PSUSP" if job["held"] else "RUN"
        if given.a or not job["end"]:
            print(*(row[field] for field in fields.split()), sep=delimiter)


def bkill(arguments):
    cancel(arguments, "Job <{}>: Job has already finished", "Job <{}>: No matching job found")


def flux(arguments):
    {"batch": flux_batch, "jobs": flux_jobs, "cancel": flux_cancel}[arguments[0]](arguments[1:])


def flux_batch(arguments):
    script, arguments = with_directives("#flux:", arguments)
    sizes = ["--nodes -N=", "--nslots -n=", "--cores-per-slot -c="]
    given = parse(arguments, *sizes, "--job-name=", "--output=", "--time-limit -t=", "--bank -B=", "--queue -q=")
    if not (given.nodes or given.nslots):
        fail("flux-batch: ERROR: Number of slots to allocate must be specified")
    if last(given.queue) not in QUEUES:
        fail(f"flux-batch: ERROR: Invalid queue '{last(given.queue)}' specified")
    amount, unit = re.fullmatch(r"([\d.]+)([smhd]?)", last(given.time_limit) or "0").groups()
    minutes = float(amount) * {"s": 1 / 60, "h": 60, "d": 1440}.get(unit, 1)
    common = {"name": last(given.job_name), "output": last(given.output), "minutes": minutes, "folder": None}
    number = submit(script, given, **common, environment=os.environ, signals=[signal.SIGALRM, signal.SIGHUP])
    print("ƒ" + "".join(BASE_58[number // 58**place % 58] for place in reversed(range(6))))


def flux_jobs(arguments):
    given = parse(arguments, "-a", "-n", "--count=", "--format=")
    for job in jobs().values():
        ended = {"timeout": "TIMEOUT", "cancelled": "CANCELED"}.get(
            job["end"], "FAILED" if job["code"] else "COMPLETED"
        )
        status = ended if job["end"] else "SCHED" if job["held"] else "RUN"
        if given.a or not job["end"]:
            print(last(given.format).format(id=argparse.Namespace(dec=job["id"]), name=job["name"], status=status))


def flux_cancel(arguments):
    cancel(arguments, "flux-cancel: ERROR: {}: job is inactive", "flux-cancel: ERROR: {}: unknown job id")


def install(folder):
    """Put the commands in a folder for the PATH."""
    for command in COMMANDS:
        (folder / command).write_text(
            f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", __file__, command])} "$@"\n'
        )
        (folder / command).chmod(0o755)


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2:])
