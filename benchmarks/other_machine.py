"""Predict GROMACS on each of three machines from the other two, with no run there and with one, beside the truth.

    python benchmarks/other_machine.py FOLDER

FOLDER has the logs of A. Turner (hpc-uk/archer-benchmarks, 1,400,000 atoms) in archer, cirrus and isambard.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import perfcast

# Isambard's logs do not name their processor.
MACHINES = {"archer": "2x Xeon E5-2697 v2", "cirrus": "2x Xeon E5-2695 v4", "isambard": "2x ThunderX2"}
STEPS = 10_000


def compare(runs: dict[str, pd.DataFrame], name: str) -> pd.DataFrame:
    """On full nodes, with one thread for each rank."""
    own, machine = runs[name], perfcast.Machine.load(MACHINES[name])
    own = own[(own["threads"] == 1) & (own["ranks"] == own["nodes"] * machine.cores_per_node)].sort_values("nodes")
    truth = (own["time"] * STEPS / own["steps"]).groupby(own["nodes"]).median()
    others = {other: table for other, table in runs.items() if other != name}
    columns = {"measured": truth}
    for case, known in {"no run": others, "one run": others | {name: own[:1]}}.items():
        table = pd.concat(known, names=["machine"]).reset_index("machine").reset_index(drop=True)
        model = perfcast.fit(table, "time", unit="s", machines={label: MACHINES[label] for label in known})
        values = {"nodes": truth.index.tolist(), "threads": 1, "steps": STEPS}
        rows = perfcast.scaling(model, values, on=machine).set_index("nodes").loc[truth.index]
        columns |= {f"{case}: {end}": rows[end] for end in ("predicted", "low", "high")}
    return pd.DataFrame(columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore", perfcast.PerfcastWarning)
    runs = {name: perfcast.read(folder / name)[["nodes", "ranks", "threads", "steps", "time"]] for name in MACHINES}
    table = pd.concat({name: compare(runs, name) for name in MACHINES}, names=["machine"])
    print(f"Seconds for {STEPS:,} steps", table.round(1).to_string(), sep="\n")
    for case, rows in {"no run": table, "one run": table[table.groupby("machine").cumcount() > 0]}.items():
        errors = np.abs(np.log(rows[f"{case}: predicted"] / rows["measured"])).groupby("machine").mean()
        inside = rows["measured"].between(rows[f"{case}: low"], rows[f"{case}: high"])
        print(f"{case}: mean log error {errors.round(2).to_dict()}; {inside.sum()} of {len(rows)} inside the interval")


if __name__ == "__main__":
    main()
