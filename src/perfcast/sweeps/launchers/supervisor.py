"""A script that runs one command at a time for the driver, and ends it if the driver dies.

It imports little, because the system counts the memory of a process's parent at its start towards its peak.
It answers each request, a JSON line on standard input, with a line: empty, or why it could not write.
"""

import json
import os
import select
import signal
import sys
import time

SECONDS_TO_END = 2  # between SIGTERM and SIGKILL, for mpirun to end its ranks
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def main() -> None:
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    resumptions: list[int] = []  # as when a batch system suspends the job that the sweep runs in
    signal.signal(signal.SIGCONT, lambda number, _: resumptions.append(number))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    os.set_inheritable(int(sys.argv[1]), False)  # the folder's lock
    while (line := sys.stdin.readline()).endswith("\n"):
        request, problem = json.loads(line), ""
        os.environ["PATH"] = request["environment"].get("PATH", os.defpath)
        try:
            for folder in request["folders"]:
                os.chdir(folder)
                resumptions.clear()
                outcome = execute(
                    request["arguments"], request["environment"], request["timeout"], request["logs"], woken
                )
            with open(request["outcome"], "w") as file:  # noqa: PTH123 (pathlib is a large import)
                json.dump({"suspended": True} if resumptions else outcome, file)
        except OSError as error:
            problem = str(error.errno)
        os.write(1, f"{problem}\n".encode())


def execute(
    arguments: list[str], environment: dict[str, str], timeout: float | None, logs: list[str], woken: int
) -> dict[str, object]:
    with open(os.devnull) as nothing, open(logs[0], "w") as output, open(logs[1], "w") as errors:  # noqa: PTH123
        streams = [(os.POSIX_SPAWN_DUP2, file.fileno(), place) for place, file in enumerate((nothing, output, errors))]
        environment = environment | {"PWD": os.getcwd()}  # noqa: PTH109
        usual = (signal.SIGPIPE, signal.SIGXFSZ)  # Python ignores them, and a child would too
        start = time.perf_counter()
        try:
            pid = os.posix_spawnp(
                arguments[0], arguments, environment, file_actions=streams, setsid=True, setsigdef=usual
            )
        except OSError as error:
            return {"problem": f"cannot start {arguments[0]}: {error.strerror}"}
    try:
        while not (ended := os.wait4(pid, os.WNOHANG))[0]:
            left = None if timeout is None else start + timeout - time.perf_counter()
            if left is not None and left <= 0:
                return {"seconds": timeout, "timed_out": True}
            ready = select.select([woken, sys.stdin.fileno()], [], [], left)[0]
            if woken in ready:
                os.read(woken, 4096)
            elif ready:  # the driver has gone
                sys.exit()
        seconds, (_, status, usage) = time.perf_counter() - start, ended
        return {
            "exit_code": os.waitstatus_to_exitcode(status),
            "seconds": seconds,
            "max_rss": usage.ru_maxrss * RSS_UNIT,
        }
    finally:
        end(pid)


def end(leader: int) -> None:
    """Whatever is left of a run would disturb the next."""
    if not send(-leader, signal.SIGTERM):
        return
    deadline = time.monotonic() + SECONDS_TO_END
    while not is_reaped(leader) and time.monotonic() < deadline:
        time.sleep(0.01)
    send(-leader, signal.SIGKILL)
    # mpirun gives each rank a process group of its own, but they stay in the session.
    for name in os.listdir("/proc") if os.path.isdir("/proc") else []:  # noqa: PTH208, PTH112
        try:
            if name.isdecimal() and os.getsid(int(name)) == leader:
                send(int(name), signal.SIGKILL)
        except OSError:
            continue


def is_reaped(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG)[0] == pid
    except ChildProcessError:
        return True


def send(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


if __name__ == "__main__":
    main()
