#!/bin/bash
# Writes the logs of example:logs and example:running into the current folder.
set -eu
sed 's/^run .*/thermo        50\nthermo_style  custom step temp pe cpu\nthermo_modify flush yes\n&/; s/${cutoff}/2.5/' \
    "$(dirname "$0")/in.lj" >in.timed
mkdir -p logs
for cells in 6 9 12; do for ranks in 1 2; do for steps in 200 800; do
    mpirun -np $ranks lmp -in in.timed -var cells $cells -var steps $steps -screen none \
        -log logs/lj-$cells-$ranks-$steps.log
done; done; done
timeout 5 lmp -in in.timed -var cells 12 -var steps 20000 -screen none -log running.log || true
