"""What `perfcast.run` adds to each local run, beside a bare loop of the same commands."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from perfcast import run

RUNS, ROUNDS = 300, 5
TARGET = 0.020  # seconds a run
SWEEP = f"""command = ["echo", "took {{n}}"]
[parameters]
n = {{ from = 1, to = {RUNS} }}
[metrics]
time = 'took (\\S+)'
"""


def seconds_a_run() -> tuple[float, float]:
    """Bare, then through the runner, with its checks, its journal and the reading of the result."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sweep.toml").write_text(SWEEP)
        start = time.perf_counter()
        for n in range(RUNS):
            subprocess.run(["echo", f"took {n}"], stdout=subprocess.DEVNULL, check=True)
        middle = time.perf_counter()
        runs = run(Path(folder, "sweep.toml"), Path(folder, "out"))
        end = time.perf_counter()
    if runs["time"].count() != RUNS:
        raise SystemExit("Some runs failed.")
    return (middle - start) / RUNS, (end - middle) / RUNS


if __name__ == "__main__":
    bare, swept = map(statistics.median, zip(*(seconds_a_run() for _ in range(ROUNDS)), strict=True))
    print(f"bare {1000 * bare:.1f} ms, runner {1000 * swept:.1f} ms ({swept / bare:.1f}x)")
    print(f"added {1000 * (swept - bare):.1f} ms a run; the target is under {1000 * TARGET:.0f}")
    raise SystemExit(swept - bare >= TARGET)
