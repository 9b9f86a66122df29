"""A synthetic stand-in for the 3,200-point sweep of Bogale et al., whose measurements are not public.

    python benchmarks/synthetic_smt.py > synthetic_smt.csv

The busiest core sets the pace, so the time jumps wherever the ranks pass a multiple of the cores.
"""

import sys

import numpy as np
import pandas as pd

CORES = 40
THROUGHPUT = np.array([1.0, 1.45, 1.7, 1.85])  # of a core with one to four ranks on it
CACHE_SIZE = 8e6  # the problem size that overflows the cache
NOISE = 0.02


def smt_surface() -> pd.DataFrame:
    counts, sizes = np.arange(2, len(THROUGHPUT) * CORES + 1, 2), np.arange(1, 41) * 1_000_000
    ranks, size = (along.ravel() for along in np.meshgrid(counts, sizes, indexing="ij"))
    sharing = -(-ranks // CORES)
    compute = 4e-7 * size / ranks * sharing / THROUGHPUT[sharing - 1]
    memory = 6e-9 * size / (1 + (CACHE_SIZE / size) ** 4)
    noise = np.random.RandomState(0).normal(0, NOISE, len(size))  # its stream is the same in every NumPy
    time = [float(f"{value:.6g}") for value in (0.01 + compute + memory) * np.exp(noise)]
    return pd.DataFrame({"ranks": ranks, "size": size, "time": time})


if __name__ == "__main__":
    smt_surface().to_csv(sys.stdout, index=False)
