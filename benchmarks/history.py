"""How the time and memory of a job history grow: python benchmarks/history.py TRACE.swf.gz

Times are CPU seconds. The memory is the peak of the whole process.
"""

import gzip
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import perfcast

QUESTIONS, ENDED_BETWEEN = 200, 5


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def main(trace):
    content = trace.read_bytes()
    lines = (gzip.decompress(content) if trace.suffix == ".gz" else content).splitlines(keepends=True)
    perfcast.fit_history({"time": [1], "end": [1]})  # imports are no part of the times
    with tempfile.TemporaryDirectory() as folder:
        for share in (8, 4, 2, 1):
            (part := Path(folder) / "part.swf").write_bytes(b"".join(lines[: len(lines) // share]))
            jobs, reading = timed(lambda path: perfcast.read(path, jobs=True), part)
            _, fitting = timed(perfcast.fit_history, jobs)
            print(f"{len(jobs):>9,} jobs: read in {reading:.2f} s, fitted in {fitting:.2f} s")
    jobs = jobs.sort_values("end")
    known = len(jobs) - QUESTIONS * ENDED_BETWEEN
    history, seconds = perfcast.fit_history(jobs[:known]), []
    for start in range(known, len(jobs), ENDED_BETWEEN):
        history, updating = timed(history.update, jobs[start : start + ENDED_BETWEEN])
        job = jobs[start : start + 1].drop(columns=["submit", "end", "time", "state"])
        seconds.append([updating, timed(history.predict, job)[1], timed(history.limit, job)[1]])
    for name, own in zip([f"update of {ENDED_BETWEEN} jobs", "predict", "limit"], np.transpose(seconds), strict=True):
        print(f"{name}: median {1000 * np.median(own):.1f} ms, 99th percentile {1000 * np.quantile(own, 0.99):.1f} ms")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
