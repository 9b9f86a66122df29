"""Predict the peak memory of a LAMMPS run from runs of at most an eighth of the atoms, then make that run.

python benchmarks/large_run.py [PROGRAM]

GNU time measures the peak, and perfcast reads its reports.
"""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd
from long_run import INPUT

import perfcast

SMALL_RUNS = [(cells, steps) for cells in (12, 16, 20, 25) for steps in (20, 40)]
LARGE_RUN = 50, 100


def measure(program: str, cells: int, steps: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.lj").write_text(INPUT.format(cells, cells, cells, steps))
        command = ["/usr/bin/time", "-v", "-o", "time.txt", program, "-in", "in.lj", "-screen", "none"]
        subprocess.run(command, cwd=folder, check=True)
        kibibytes = perfcast.read(Path(folder, "time.txt"))["memory"].item()
        return {"atoms": 4 * cells**3, "steps": steps, "max_rss": kibibytes / 1024}


if __name__ == "__main__":
    warnings.simplefilter("ignore", perfcast.PerfcastWarning)
    program = sys.argv[1] if len(sys.argv) > 1 else "lmp"
    model = perfcast.fit(pd.DataFrame(measure(program, *run) for run in SMALL_RUNS), "max_rss", unit="MiB")
    run = pd.DataFrame([measure(program, *LARGE_RUN)])
    table = model.predict_table(run).assign(measured=run["max_rss"])
    print(model.runs.round(1).to_string(index=False), model, table.round(1).to_string(index=False), sep="\n\n")
