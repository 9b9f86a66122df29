"""Predict a LAMMPS run of 20,000 steps and 4 times the atoms from runs of at most 200 steps, then make that run.

python benchmarks/long_run.py [PROGRAM]
"""

import itertools
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd

import perfcast

INPUT = """units lj
lattice fcc 0.8442
region box block 0 {0} 0 {1} 0 {2}
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
neigh_modify delay 0 every 20 check no
fix 1 all nve
run {3}
"""
SHORT_RUNS = list(itertools.product([(5, 5, 5), (6, 6, 6), (7, 7, 7), (8, 8, 8)], [50, 100, 200], range(3)))
LONG_RUN = (16, 16, 8), 20_000


def measure(program: str, cells: tuple[int, int, int], steps: int) -> dict[str, float]:
    """The whole process's wall time, start-up included."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.lj").write_text(INPUT.format(*cells, steps))
        start = time.perf_counter()
        subprocess.run([program, "-in", "in.lj", "-screen", "none"], cwd=folder, check=True)
        return {"atoms": 4 * cells[0] * cells[1] * cells[2], "steps": steps, "time": time.perf_counter() - start}


if __name__ == "__main__":
    warnings.simplefilter("ignore", perfcast.PerfcastWarning)
    program = sys.argv[1] if len(sys.argv) > 1 else "lmp"
    model = perfcast.fit(pd.DataFrame(measure(program, cells, steps) for cells, steps, _ in SHORT_RUNS), unit="s")
    run = pd.DataFrame([measure(program, *LONG_RUN)])
    print(model, model.predict_table(run).assign(measured=run["time"]).round(1).to_string(index=False), sep="\n\n")
