"""Which role a setting has."""

import pandas as pd

from perfcast.runs import vocabulary
from perfcast.runs.roles import ColumnRole, Role
from perfcast.runs.selection import is_numeric


def setting_roles(settings: pd.DataFrame, target: pd.Series | None = None) -> dict[str, ColumnRole]:
    """Of columns that the user chose. `target` is missing where nothing has run yet."""
    return {str(name): ColumnRole(_role(str(name), column), "by its name") for name, column in settings.items()}


def _role(name: str, column: pd.Series) -> Role:
    words = set(vocabulary.words(name))
    if not is_numeric(column) or not (column.dropna() > 0).all():
        return "setting"
    if name.lower() in ("px", "py", "pz", "npx", "npy", "npz"):
        return "grid"
    if vocabulary.counts_processes(name) and "block" not in words:
        if "ppn" in words or {"per", "node"} <= words:
            return "ranks_per_node"
        if "per" in words or words & {"threads", "nthreads"}:
            return "threads"
        if words & {"nodes", "nnodes"}:
            return "nodes"
        return (
            "cores"
            if words & {"cores", "ncores", "cpus", "ncpus"}
            else "gpus"
            if words & {"gpus", "ngpus"}
            else "ranks"
        )
    if words & {"steps", "nsteps", "iterations", "timesteps", "epochs"}:
        return "steps"
    if words & vocabulary.SIZE and not words & vocabulary.TUNED:
        return "local_size" if words & {"per", "local"} else "edge" if words & {"nx", "ny", "nz"} else "size"
    return "setting"
