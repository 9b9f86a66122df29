"""Measure LAMMPS on in.lj and print the table that perfcast ships as its example.

python measure.py > lammps.csv
"""

import itertools
import random
import re
import subprocess
from pathlib import Path

CELLS = [6, 8, 10, 13, 16, 20]
CUTOFFS = [2.0, 2.5, 3.2]
STEPS = [50, 100, 200]
RANKS = [1, 2]
REPEATS = 3
LOOP_TIME = re.compile(r"Loop time of (\S+) on (\d+) procs for \d+ steps with (\d+) atoms")


def measure(cells: int, cutoff: float, steps: int, ranks: int) -> tuple[int, float, int, int, float]:
    command = ["mpirun", "-n", str(ranks), "lmp", "-log", "none", "-in", str(Path(__file__).with_name("in.lj"))]
    for name, value in {"cells": cells, "cutoff": cutoff, "steps": steps}.items():
        command += ["-var", name, str(value)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, ranks_used, atoms = LOOP_TIME.findall(output)[0]
    return int(atoms), cutoff, steps, int(ranks_used), float(seconds)


if __name__ == "__main__":
    plan = list(itertools.product(CELLS, CUTOFFS, STEPS, RANKS)) * REPEATS
    random.Random(0).shuffle(plan)  # so that drift of the machine is not read as a trend
    rows = sorted(measure(*configuration) for configuration in plan)
    print("atoms,cutoff,steps,ranks,time [s]")
    for row in rows:
        print(*row, sep=",")
