"""Time what can use a GPU, beside one core of the same machine, on synthetic runs.

Usage: python benchmarks/gpu.py. Times are wall seconds after a warm-up, and include the copies to and from the GPU.
"""

import sys
import timeit
import warnings
from functools import partial

import numpy as np
import torch
from synthetic_smt import smt_surface
from threadpoolctl import threadpool_limits

import perfcast
from perfcast.estimators import DeepNetworkRegressor
from perfcast.methods.common.devices import describe_device
from perfcast.methods.polynomial.folds import FOLDS
from perfcast.methods.polynomial.normal_equations import solve_with_numpy, solve_with_torch
from perfcast.methods.polynomial.regressor import MOST_TERMS


def compare(name, on_cpu, on_gpu, rounds):
    on_gpu()
    cpu, gpu = (min(timeit.repeat(work, number=1, repeat=rounds)) for work in (on_cpu, on_gpu))
    print(f"{name}: CPU {cpu:.3g} s, GPU {gpu:.3g} s, CPU over GPU {cpu / gpu:.2g}", flush=True)


def on_both(name, work, rounds):
    compare(name, partial(work, "cpu"), partial(work, "cuda"), rounds)


def main():
    if not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU.")
    print(f"{describe_device('cuda')} beside {describe_device('cpu')}, PyTorch {torch.__version__}")
    rng = np.random.default_rng(0)
    for terms in (10, 105, 300, MOST_TERMS):
        design = rng.normal(size=(FOLDS, 2 * terms, terms))
        system = design.mT @ design, rng.normal(size=(FOLDS, terms))
        on_gpu = partial(solve_with_torch, *system, "cuda")
        compare(f"LU of {FOLDS} folds, {terms} terms", partial(solve_with_numpy, *system), on_gpu, 9)

    runs = smt_surface()
    wider = runs.assign(order=rng.uniform(1, 4, len(runs))).eval("time = time * order ** 1.5")
    x, y = np.log(runs[["ranks", "size"]].to_numpy()), np.log(runs["time"].to_numpy())
    on_both("surrogate, 2 parameters", lambda device: perfcast.surrogate(runs, device=device), 3)
    on_both("surrogate, 3 parameters", lambda device: perfcast.surrogate(wider, device=device), 2)
    on_both("dnn", lambda device: DeepNetworkRegressor(device=device).fit(x, y), 1)


if __name__ == "__main__":
    warnings.simplefilter("ignore", perfcast.PerfcastWarning)
    with threadpool_limits(1):
        main()
