"""A script that runs one trial in its job: it notes how the files grow and the peak memory, and stops it in time.

It needs only Python's own library, since the compute node may lack the rest. It works in the trial's folder.
"""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

REQUEST, RECORD, ELSEWHERE, FAILURES = "request.json", "trial.json", "elsewhere", "failures.txt"
MARK = "PERFCAST_TRIAL"  # in the environment of every process of the trial, also of those that a daemon starts
MOST_FILES, LARGEST_LOG = 20, 64 << 20  # that are kept, of those that changed most often; bytes of one that is read
MOST_COMMANDS = 50
LOOKS, SEARCHES = 1000, 60  # in a trial: at the files that are known to grow; for new files, and for processes
SHORTEST_PAUSE, LONGEST_PAUSE, LONGEST_SEARCH_PAUSE = 0.01, 0.25, 1.0  # seconds
IDLE_SHARE = 20  # times as long as a search for files took, to spare the file system
SECONDS_TO_STOP = 5
SHELLS = ("sh", "bash", "dash", "ksh", "zsh")
# Lines are timed as they appear, so a program must not hold them back.
UNBUFFERED = {"PYTHONUNBUFFERED": "1", "GFORTRAN_UNBUFFERED_PRECONNECTED": "y"}


class Files:
    """For each file that changed: the seconds at which that was seen, and its size then."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.start = folder, time.monotonic()
        self.states = {path: state for path in _walk(folder) if (state := _state(path))}
        self.before = {path: size for path, (size, _) in self.states.items()}
        self.growth: dict[Path, list[tuple[float, int]]] = {}
        self.busiest: list[Path] = []

    def look(self, paths: list[Path]) -> None:
        for path in paths:
            if (state := _state(path)) and state != self.states.get(path):
                self.states[path] = state
                seen = self.growth.setdefault(path, [(0.0, self.before.get(path, 0))])
                seen.append((round(time.monotonic() - self.start, 4), state[0]))

    def search(self, working: set[Path]) -> None:
        """`working` are the processes' folders, since a job may move to a scratch folder of its own."""
        outside = [folder for folder in working if not folder.is_relative_to(self.folder)]
        self.look([*_walk(self.folder), *(path for folder in outside for path in _walk(folder, is_deep=False))])
        ranked = sorted(self.growth, key=lambda path: (len(self.growth[path]), self.growth[path][-1]), reverse=True)
        self.busiest = ranked[:MOST_FILES]

    def record(self) -> dict[str, list[tuple[float, int]]]:
        """By name in the folder. A file outside it is fetched, since it may go when the job ends."""
        found = {}
        for place, path in enumerate(self.busiest):
            if path.is_relative_to(self.folder):
                found[str(path.relative_to(self.folder))] = self.growth[path]
            elif self.states[path][0] <= LARGEST_LOG and len(self.growth[path]) > 2:
                with suppress(OSError):
                    (self.folder / ELSEWHERE).mkdir(exist_ok=True)
                    shutil.copyfile(path, self.folder / (name := f"{ELSEWHERE}/{place}-{path.name}"))
                    found[name] = self.growth[path]
        return found


class Processes:
    """Those of the trial on this node."""

    def __init__(self, folder: Path, leader: int) -> None:
        self.mark, self.leader = os.fsencode(f"{MARK}={folder}\0"), leader
        self.start, self.count = time.monotonic(), 0
        self.memory = [(0.0, 0)]  # the seconds at which the peak rose, and its bytes then
        self.working: set[Path] = set()
        self.commands: dict[str, dict[str, Any]] = {}

    def living(self) -> list[Path]:
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if process.stat().st_uid == os.getuid() and (environment := (process / "environ").read_bytes()):
                    is_own = self.mark in environment or os.getpgid(int(process.name)) == self.leader
                    found += [process] if is_own else []
        return found

    def search(self) -> None:
        """The sum of each one's own peak, so that a peak between two searches counts too."""
        peaks, self.working = [], set()
        for process in self.living():
            with suppress(OSError, IndexError, ValueError):
                peaks.append(1024 * int((process / "status").read_bytes().split(b"VmHWM:")[1].split()[0]))
                self.working.add(folder := (process / "cwd").readlink())
                line = os.fsdecode((process / "cmdline").read_bytes())
                command = {"arguments": line.split("\0")[:-1], "folder": str(folder)}
                command["input"] = str((process / "fd/0").readlink())
                self.commands[json.dumps(command)] = self.commands.pop(json.dumps(command), command)
        self.commands = dict(list(self.commands.items())[-MOST_COMMANDS:])
        self.count = max(self.count, len(peaks))
        if sum(peaks) > self.memory[-1][1]:
            self.memory.append((round(time.monotonic() - self.start, 4), sum(peaks)))

    def stop(self) -> None:
        """The shells die at once, so that nothing after the run happens. A launcher gets time to end its ranks."""
        for process in (living := self.living()):
            with suppress(OSError):
                if (process / "exe").readlink().name in SHELLS:
                    os.kill(int(process.name), signal.SIGKILL)
        _send(living, signal.SIGTERM)
        deadline = time.monotonic() + SECONDS_TO_STOP
        while (living := self.living()) and time.monotonic() < deadline:
            time.sleep(0.05)
        _send(living, signal.SIGKILL)


def main() -> int:
    folder = Path.cwd()
    request = json.loads((folder / REQUEST).read_bytes())
    environment = os.environ | UNBUFFERED | request["environment"] | {MARK: str(folder), "PWD": request["folder"]}
    environment["PATH"] = os.pathsep.join([*request["path"], environment.get("PATH", os.defpath)])
    if request.get("needs_tmpdir"):  # the usual one may be unset, or shared with the production run
        environment["TMPDIR"] = tempfile.mkdtemp(prefix="perfcast-")
    line_buffering = ["stdbuf", "-oL"] if shutil.which("stdbuf") else []
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    files, seconds = Files(folder), request["seconds"]
    files.start = for_files = for_processes = time.monotonic()
    child = subprocess.Popen(
        line_buffering + request["arguments"], cwd=request["folder"], env=environment, process_group=0
    )
    processes, pause = Processes(folder, child.pid), min(max(seconds / LOOKS, SHORTEST_PAUSE), LONGEST_PAUSE)
    try:
        while child.poll() is None and (now := time.monotonic()) < files.start + seconds:
            usual = min(seconds / SEARCHES, LONGEST_SEARCH_PAUSE, now - files.start + pause)
            if now >= for_processes:
                processes.search()
                for_processes = now + usual
            if (now := time.monotonic()) >= for_files:
                files.search(processes.working)
                for_files = now + max(usual, min(IDLE_SHARE * (time.monotonic() - now), seconds / IDLE_SHARE))
            files.look(files.busiest)
            time.sleep(pause)
        code, elapsed = child.poll(), time.monotonic() - files.start
        processes.search()
        files.search(processes.working)
        record = {"seconds": elapsed, "is_stopped": code is None, "files": files.record()}
    finally:
        processes.stop()
        if request.get("needs_tmpdir"):
            shutil.rmtree(environment["TMPDIR"], ignore_errors=True)
    largest = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss  # also of one that no search has met
    record |= {"memory": max(processes.memory[-1][1], largest), "peaks": processes.memory}
    record |= {"processes": processes.count, "commands": list(processes.commands.values())}
    (folder / RECORD).write_text(json.dumps(record))
    return 128 - code if code and code < 0 else code or 0


def _walk(folder: Path, is_deep: bool = True) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name) for name in names)
        if not is_deep:
            return


def _state(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.lstat()
        return status.st_size, status.st_mtime_ns
    return None


def _send(processes: list[Path], number: int) -> None:
    for process in processes:
        with suppress(OSError):
            os.kill(int(process.name), number)


if __name__ == "__main__":
    sys.exit(main())
