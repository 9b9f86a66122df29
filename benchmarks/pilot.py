"""Predict real dynamics from trials of a twentieth of the run, beside the measured time of that run.

python benchmarks/pilot.py [--scale 1] [--ranks 1] [--trials 3] [lammps] [gromacs] [espresso]

Each code's job script runs once to its end. `perfcast.pilot` then tries it several times, each for a twentieth of that
time. The inputs are unedited: LAMMPS's log has no clock, and GROMACS writes its own only at the start and the end.
At a scale of 1 a run takes two or three minutes on one core. The machine should be idle.
"""

import argparse
import os
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd

import perfcast

SHARE = 1 / 20

LAMMPS = """units lj
lattice fcc 0.8442
region box block 0 10 0 10 0 10
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
fix 1 all nvt temp 1.0 1.0 0.5
thermo 100
run 1000
dump 1 all atom 5000 melt.dump
run {steps}
write_data melt.data
"""
TOPOLOGY = '#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n[ system ]\nwater\n[ molecules ]\n'
GROMACS = """nsteps = {steps}
dt = 0.002
nstlog = 500000
nstxout-compressed = 5000
coulombtype = PME
tcoupl = v-rescale
tc-grps = System
tau-t = 0.1
ref-t = 300
gen-vel = yes
gen-seed = 1
"""
ESPRESSO = """&control
calculation='md', nstep={steps}, dt=20, pseudo_dir='/usr/share/espresso/pseudo'
/
&system
ibrav=1, celldm(1)=10.26, nat=8, ntyp=1, ecutwfc=10, nosym=.true.
/
&electrons
/
&ions
ion_temperature='initial', tempw=600
/
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS crystal
Si 0.01 0 0
Si 0.5 0.5 0
Si 0.5 0 0.5
Si 0 0.5 0.5
Si 0.25 0.25 0.25
Si 0.75 0.75 0.25
Si 0.75 0.25 0.75
Si 0.25 0.75 0.75
K_POINTS crystal
1
0.25 0.25 0.25 1
"""
# The input's name and text, its steps, what prepares the folder, and the job's commands.
CODES = {
    "lammps": ("in.melt", LAMMPS, 80_000, "", "mpirun -np {ranks} lmp -in in.melt"),
    "gromacs": (
        "md.mdp",
        GROMACS,
        36_000,
        "gmx solvate -cs spc216 -box 3.72412 -o water.gro -p water.top",
        "gmx grompp -f md.mdp -c water.gro -p water.top -o md.tpr -maxwarn 3\n"
        "gmx mdrun -deffnm md -ntmpi {ranks} -ntomp 1",
    ),
    "espresso": ("md.in", ESPRESSO, 1500, "", "mpirun -np {ranks} pw.x -in md.in > md.out"),
}


def compare(code: str, folder: Path, scale: float, ranks: int, trials: int) -> list[dict[str, object]]:
    name, text, steps, preparation, commands = CODES[code]
    for place in (folder / "whole", folder / "job"):
        place.mkdir()
        (place / name).write_text(text.format(steps=round(scale * steps)))
        (place / "water.top").write_text(TOPOLOGY)
        (place / "job.sh").write_text(f"#!/bin/bash\nset -e\n{commands.format(ranks=ranks)}\n")
        subprocess.run(preparation, shell=True, cwd=place, check=True, capture_output=True)
    start = time.perf_counter()
    subprocess.run(["bash", "job.sh"], cwd=folder / "whole", check=True, capture_output=True)
    measured, rows = time.perf_counter() - start, []
    for trial in range(trials):
        found = perfcast.pilot(
            folder / "job/job.sh", {"ranks": ranks}, seconds=SHARE * measured, folder=folder / f"pilot-{trial}"
        )
        [row] = found.rows[["steps", "predicted", "low", "high"]].to_dict("records")
        row |= {"limit": found.recommended["time_limit"], "measured": measured}
        rows.append(
            {"code": code, **row, "error %": 100 * (row["predicted"] / measured - 1), "load": os.getloadavg()[0]}
        )
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("codes", nargs="*", default=list(CODES))
    parser.add_argument("--scale", type=float, default=1.0, help="of the steps")
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--trials", type=int, default=3)
    given = parser.parse_args()
    warnings.simplefilter("ignore", perfcast.PerfcastWarning)
    os.environ["OMP_NUM_THREADS"] = "1"
    results = []
    for code in given.codes:
        with tempfile.TemporaryDirectory() as scratch:
            results += compare(code, Path(scratch), given.scale, given.ranks, given.trials)
    print(pd.DataFrame(results).round(1).to_string(index=False))
