"""Synthetic tables of the kinds that people write, each with what its columns mean.

A kind draws its names, its optional columns and its noise from the seed. `a|b` is a choice of names.
"""

import numpy as np
import pandas as pd

KINDS = {}
SEEDS = 3  # of each kind in the property test


def kind(build):
    KINDS[build.__name__] = build
    return build


def doubling(first, count):
    return [first * 2**step for step in range(count)]


class Table:
    def __init__(self, seed):
        self.rng, self.columns = np.random.default_rng(seed), {}
        self.meaning = {"layout": "long", "targets": [], "higher_is_better": [], "settings": [], "measured": []}
        self.digits, self.spread = self.rng.choice([3, 4, 6, 12]), self.rng.choice([0.01, 0.03, 0.06])

    def chance(self, share=0.5):
        return self.rng.random() < share

    def noise(self, spread=None):
        return self.rng.lognormal(0, spread or self.spread, self.rows)

    def counts(self, first=1):
        """Of processes, as people pick them."""
        picks = [doubling(1, self.rng.integers(4, 8)), range(1, 9), [1, 2, 4, 6, 8, 12, 16, 24], [1, 2, 4, 7, 14, 28]]
        return [first * count for count in picks[self.rng.choice(4, p=[0.55, 0.15, 0.2, 0.1])]]

    def sweep(self, levels, repeats=1):
        """Every combination. Gives each setting's values, or for text the place of its label; then the repeat's."""
        places = np.indices([*map(len, levels.values()), repeats]).reshape(len(levels) + 1, -1)
        self.rows, self.repeat, found = places.shape[1], places[-1], []
        for (names, values), own in zip(levels.items(), places, strict=False):
            column = self.add(names, np.array(values)[own], "settings")
            found.append(own if column.dtype.kind in "Ub" else column)
        return found[0] if len(found) == 1 else found

    def add(self, names, values, *meanings):
        name = str(self.rng.choice([name for name in names.split("|") if name not in self.columns]))
        values = np.broadcast_to(values, self.rows)
        is_fraction = values.dtype.kind == "f" and (values % 1 > 0).any()
        self.columns[name] = [float(f"{value:.{self.digits}g}") for value in values] if is_fraction else values
        for meaning in meanings:
            self.meaning[meaning].append(name)
        return values

    def time(self, names, values):
        return self.add(names, values * self.noise(), "targets")

    def rate(self, names, values):
        return self.add(names, values, "targets", "higher_is_better")

    def result(self, names, values, share=0.7):
        """Or a label: whatever must be neither the target nor a parameter."""
        if self.chance(share):
            self.add(names, values, "measured")

    def follows(self, names, values, share=0.8):
        """It may be a parameter, but no question needs it."""
        if self.chance(share):
            self.add(names, values)

    def variants(self, headers, values, rate=False):
        """A column for each of the `headers`, which are set off by commas."""
        self.meaning["layout"] = "wide"
        for place, name in enumerate(str(self.rng.choice(headers.split("|"))).split(",")):
            self.add(name, values(place) * self.noise(), "targets", *["higher_is_better"] * rate)

    def amdahl(self, processes):
        share = self.rng.uniform(0.005, 0.08)
        return self.rng.uniform(5, 900) * (share + (1 - share) / processes)

    def each(self, places, spread=0.8):
        """A factor for each label."""
        return self.rng.lognormal(0, spread, places.max() + 1)[places]

    def first(self, values, along):
        """Of each series, which starts where `along` is smallest."""
        return pd.Series(values).where(along == along.min()).ffill().to_numpy()


def table_of(name, seed):
    table = Table([seed, *name.encode()])
    KINDS[name](table)
    return pd.DataFrame(table.columns), table.meaning


def tables(seeds=SEEDS):
    """Each with its kind and seed. The shuffled studies differ most, so there are more of them."""
    for name in KINDS:
        for seed in range(seeds * (20 if name == "shuffled" else 1)):
            yield f"{name} {seed}", *table_of(name, seed)


THREADS = "threads|num_threads|nthreads|Threads|cores|np|procs|ranks|workers|n_jobs|P|OMP_NUM_THREADS"
SIZE = "n|N|size|Size|problem_size|elements|matrix_size|num_particles|input_size|length"
TIME = "time|Time (s)|elapsed|runtime|seconds|time_ms|wall_time|exec_time|duration_s|avg_time|t"


@kind
def strong_scaling(t):
    p = t.sweep({THREADS: t.counts()})
    time = t.time(TIME, t.amdahl(p))
    t.result("speedup|Speedup|speed_up|S|gain|scaling|accel", time[0] / time)
    t.result("efficiency|E|eff|par_eff|Efficiency (%)", time[0] / time / p * t.rng.choice([1, 100]))
    t.result("ideal|ideal_time|linear|perfect", time[0] / p, 0.3)
    t.result("cost|core_seconds|cpu_hours", time * p, 0.2)
    t.result("karp_flatt|serial_fraction", (time / time[0] - 1 / p) / np.maximum(1 - 1 / p, 0.5), 0.2)


@kind
def scaling_by_size(t):
    n, p = t.sweep({SIZE: doubling(500, 3), THREADS: t.counts()})
    serial = (n / 500) ** 2 * 3.7 * t.each(n // 500, 0.03)
    t.result("serial_time|t_seq|T1|seq_ms|baseline", serial, 0.6)
    time = t.time("parallel_time|t_par|Tp|par_ms|time|omp_time", serial * (0.03 + 0.97 / p))
    t.result("speedup|Speed-up|S", serial / time, 1)
    t.result("efficiency|E", serial / time / p)


@kind
def another_language(t):
    p = t.sweep({"hilos|procesos|Kerne|fils|wątki|потоки|线程数|nucleos": t.counts()})
    time = t.time("tiempo|Laufzeit|temps|czas|время|耗时|tempo medio", t.amdahl(p))
    t.result("aceleracion|Beschleunigung|ускорение|加速比", time[0] / time)
    t.result("eficiencia|Effizienz|效率", time[0] / time / p)


@kind
def rate_in_another_language(t):
    p = t.sweep({"hilos|Kerne|потоки|threads": t.counts()})
    t.rate("rendimiento|Durchsatz|débit|吞吐量", 9e3 / t.amdahl(p) * t.noise(0.01))


@kind
def weak_scaling(t):
    p = t.sweep({"nodes|ranks|gpus|procs": doubling(1, 7)})
    t.follows("cells|global_size|atoms|dofs|N", p * 262144, 1)
    t.follows("cores|total_cores|tasks", p * 48, 0.4)
    time = t.time(TIME, 40 * (1 + 0.04 * np.log2(p)))
    t.result("efficiency|weak_eff", time[0] / time)
    if t.chance():
        t.rate("cells_per_sec|throughput|MLUPS", p * 262144 / time)


@kind
def hybrid_layouts(t):
    nodes, threads = t.sweep({"nodes|Nodes": doubling(1, 4), "omp|threads|OMP": doubling(1, 4)})
    t.follows("mpi|ranks|MPI", nodes * 64 // threads, 1)
    t.follows("cores|total_cores", nodes * 64)
    t.result("jobid|job_id|slurm_id", 4410000 + np.cumsum(t.rng.integers(1, 90, t.rows)), 0.5)
    time = t.time("walltime|total|elapsed", t.amdahl(nodes) * (1 + 0.03 * threads))
    t.result("node_hours|SU|CU", time * nodes / 3600)
    t.result("energy_kJ|Energy (J)|power", time * nodes * 0.41 * t.noise())


@kind
def phases(t):
    p = t.sweep({THREADS: t.counts(4)})
    parts = [t.amdahl(p) * t.noise(), 0.02 * np.sqrt(p) * t.noise(0.2), t.amdahl(p) / 4 * t.noise()]
    total = sum(parts) * t.rng.choice([1, 1.06])
    names = ["compute|t_comp|solve_time|hydro|force", "comm|t_comm|halo_time|mpi_time", "io|setup|assembly|fft|neigh"]
    columns = [*zip(names, parts, strict=True)]
    for name, part in columns[: (place := t.rng.choice([0, 3]))]:
        t.result(name, part, 1)
    t.add("total|total_time|t_total|wall|Total (s)|all", total, "targets")
    for name, part in columns[place:]:
        t.result(name, part, 1)
    t.result("comm_pct|comm_fraction|%MPI", 100 * parts[1] / total, 0.4)


@kind
def gpu_launch(t):
    n, block = t.sweep({SIZE: [10**4, 10**5, 10**6, 10**7], "block|block_size|threads_per_block|tpb": doubling(32, 5)})
    t.follows("grid|grid_size|blocks|num_blocks", -(-n // block), 1)
    time = t.time("time_ms|kernel_ms|gpu_time|ms", (0.01 + n / 2e6) * (1 + 30 / block))
    t.rate("GB/s|bandwidth|gflops|bw_gbs", n / time / 1e5)
    t.result("occupancy|occ", np.minimum(block / 256, 1), 0.4)
    t.result("correct|verified|check", "PASS", 0.4)
    t.result("max_err|max_abs_diff", 1e-7 * t.noise(1), 0.4)


@kind
def matrix_product(t):
    impl, n = t.sweep({"impl|kernel|variant|method": ["naive", "tiled", "simd", "blas"], "M|m": doubling(128, 5)})
    t.follows("N|n", n, 1)
    t.follows("K|k", n, 1)
    t.follows("flops|flop_count|ops", 2 * n**3, 0.3)
    t.result("reps|iters|iterations|trials", np.clip(2**29 // n**3, 3, 100), 0.5)
    time = t.time("time_ms|avg_ms|seconds|median_us", n**3.0 / 1e7 * t.each(impl))
    t.rate("gflops|GFLOP/s|TFLOPS|perf", 2 * n**3 / time / 1e6)
    t.result("pct_peak|percent_of_peak|vs_blas", n**3 / time / 1e6, 0.5)


@kind
def models_and_compilers(t):
    model, n = t.sweep({"model|backend|framework": ["cuda", "omp", "kokkos", "sycl", "acc"], SIZE: doubling(1000, 4)})
    t.follows("compiler|toolchain", np.array(["nvcc", "gcc", "nvcc", "icpx", "nvc"])[model], 1)
    t.follows("device|target", np.array(["gpu", "cpu", "gpu", "gpu", "gpu"])[model], 0.5)
    t.time(TIME, n / 300 * t.each(model))


@kind
def harness(t):
    name, n = t.sweep(
        {"benchmark|name|function": ["sort", "scan", "hash", "copy"], "param|arg|size": [8, 64, 512, 4096]}
    )
    mean = 9.0 * n * t.each(name) * t.noise()
    t.result("samples|iterations|rounds|n_runs|count", np.maximum(5e8 / mean * t.noise(0.2), 5).astype(int), 1)
    t.add("mean|mean_ns|avg|real_time", mean, "targets")
    t.add("median|median_ns|p50", mean * 0.98 * t.noise(0.01), "targets")
    t.result("stddev|sd|std_dev|error|iqr", mean / 30 * t.noise(0.7))
    t.result("min|min_ns|fastest", mean * 0.9 * t.noise(0.02))
    t.result("max|max_ns|p99", mean * 1.5 * t.noise(0.1))
    t.result("allocs|allocations|outliers", t.rng.integers(0, 9, t.rows), 0.5)


@kind
def repeated_runs(t):
    algorithm, p = t.sweep({"algorithm|program|mode": ["static", "dynamic"], THREADS: t.counts()}, t.rng.choice([3, 5]))
    t.result("run|trial|rep|iteration|i|sample|repetition|run_id|attempt|k", t.repeat + t.rng.integers(2), 1)
    t.result("timestamp|date|time_stamp", 1.7e9 + np.arange(t.rows) * 61, 0.3)
    t.result("seed|random_state", t.rng.integers(1, 99999, t.rows), 0.3)
    t.time(TIME, t.amdahl(p) * t.each(algorithm))
    t.result("checksum|result|answer|sum", 7340032 + t.rng.integers(0, 2) * t.rng.integers(9999, size=t.rows), 0.4)


@kind
def solver(t):
    method, level = t.sweep({"solver|precond|pc": ["jacobi", "ilu", "amg"], "level|refinement|ref": [3, 4, 5, 6, 7]})
    t.follows("dofs|unknowns|n_dofs", (2**level + 1) ** 2, 1)
    t.follows("h|dx", 0.5**level, 0.5)
    its = (np.where(method < 2, 2.0**level * 2.7 / (1 + 2 * method), 9 + level / 2) * t.noise()).astype(int)
    t.result("iterations|iters|n_iter|cg_its", its, 1)
    t.result("residual|l2_error|err", 4.0**-level * t.noise(0.2))
    t.result("order|rate|eoc", 2 * t.noise(0.03), 0.3)
    t.time("time|solve_time|wall_time|cpu_time", its * 4.0**level / 1e6)


@kind
def sparse_matrices(t):
    names = ["cant", "pwtk", "rma10", "webbase", "scircuit", "mac_econ", "pdb1"]
    matrix, form = t.sweep({"matrix|graph|dataset|file": names, "format|kernel|algo": ["csr", "ell", "coo"]})
    rows = (1e5 * t.each(matrix)).astype(int)
    nonzeros = (rows * 20 * t.each(matrix)).astype(int)
    t.follows("rows|vertices|nodes|m", rows, 1)
    t.follows("nnz|edges|nonzeros", nonzeros, 1)
    t.follows("density|avg_degree|nnz_per_row", nonzeros / rows, 0.4)
    time = t.time("time_ms|time|avg_time", nonzeros / 1e6 * t.each(form, 0.4) * t.noise(0.2))
    t.rate("gflops|MTEPS|GB/s", nonzeros / time / 5e5)


@kind
def messages(t):
    size = t.sweep({"bytes|size|msg_size|Size (B)|message": doubling(4, 18)})
    t.follows("count|elements", size // 4, 0.4)
    t.result("repetitions|iters|loops", np.minimum(1000, 2**23 * 5 // size), 0.6)
    time = t.time("latency_us|t_avg[usec]|time (us)|latency|usec", 1.4 + size / 9e3)
    t.rate("MB/s|bandwidth|algbw|Mbytes/sec", size / time)
    t.result("#wrong|errors", 0, 0.3)


@kind
def bandwidth_alone(t):
    size = t.sweep({"bytes|size|block|x": doubling(64, 16)})
    t.rate("bw|MB/s|Bandwidth (GB/s)|y|gbps", size / (1.4 + size / 9e3) * t.noise())


@kind
def timed_load(t):
    store, clients = t.sweep(
        {"system|db|lock|queue": ["mutex", "rcu", "spin"], "clients|threads|concurrency|connections": t.counts()}
    )
    rate = 4e6 / t.amdahl(clients) * t.each(store) * t.noise()
    seconds = 30 * (t.noise(0.002) if t.chance() else 1)
    t.result("duration|time|elapsed_s|seconds", seconds, 1)
    t.result("total_ops|requests|ops|completed_ops", (rate * seconds).astype(int))
    t.rate("throughput|ops_per_sec|qps|req/s|Mops", rate)
    if t.chance():
        latency = t.time("avg_latency_ms|p50_ms|latency_mean", clients / rate * 1e3)
        t.result("p99_ms|latency_p99|max_latency_ms", latency * 4 * t.noise(0.3), 1)
    t.result("errors|failures|aborts|retries", t.rng.poisson(clients / 4), 0.5)


@kind
def inference(t):
    model, batch = t.sweep({"model|network": ["resnet50", "vit_b", "bert"], "batch|batch_size|bs": doubling(1, 6)})
    t.follows("params|params_m|n_params", np.array([25.6, 86.6, 109.5])[model], 0.5)
    t.follows("precision|dtype", "fp16", 0.5)
    time = t.time("latency_ms|ms_per_batch|step_time|mean_ms", (3 + 0.7 * batch) * t.each(model))
    t.rate("throughput|images_per_sec|samples/s|fps|tok/s", batch / time * 1e3)
    t.result("peak_mem_mb|vram|gpu_mem_gb|memory", ((900 + 61 * batch) * t.each(model, 0.3)).astype(int))
    t.result("gpu_util|utilization", np.minimum(30 + 3 * batch * t.noise(0.2), 99).astype(int), 0.4)


@kind
def training(t):
    gpus, batch = t.sweep({"gpus|world_size|num_gpus": doubling(1, 4), "micro_batch|batch_per_gpu": [16, 32, 64]})
    t.follows("global_batch|total_batch_size", gpus * batch)
    t.follows("lr|learning_rate", gpus * batch / 2560, 0.4)
    t.follows("epochs", 10, 0.5)
    t.time("train_time|epoch_time|total_time_s|time", t.amdahl(gpus) * (1 + 9 / batch))
    t.result("accuracy|val_acc|top1|f1|score", 0.91 * t.noise(0.01))
    t.result("loss|final_loss|perplexity", 0.3 * t.noise(0.1))


@kind
def compression(t):
    codec, level = t.sweep({"codec|compressor": ["zstd", "gzip", "xz"], "level|clevel|quality": [1, 3, 5, 7, 9]})
    packed = (4e7 * t.each(codec, 0.2) / level**0.15).astype(int)
    t.follows("original_size|input_bytes", 211938580, 0.5)
    t.result("compressed_size|csize|out_bytes|size", packed, 1)
    t.result("ratio|compression_ratio|cr", 211938580 / packed)
    t.time("time|seconds|compress_time|enc_ms", level**1.3 * t.each(codec))


@kind
def sorting(t):
    algorithm, order, n = t.sweep(
        {
            "algorithm|sort": ["quick", "merge", "heap"],
            "input|distribution": ["random", "sorted"],
            SIZE: doubling(999, 4),
        }
    )
    work = n * np.log2(n) * t.each(algorithm, 0.4) * t.each(order, 0.4)
    t.result("comparisons|compares|steps", (work * t.noise()).astype(int))
    t.result("swaps|moves|visited", (work / 3 * t.noise(0.3)).astype(int))
    t.add("time_ns|nanoseconds|time|cycles|micros", (work * 9 * t.noise()).astype(int), "targets")


@kind
def resource_use(t):
    tool, n = t.sweep(
        {"tool|program|aligner": ["bwa", "minimap", "bowtie"], "reads|samples|records": doubling(1000, 4)}
    )
    wall = t.time("wall|real|elapsed|s|wall_clock", n / 90 * t.each(tool))
    t.result("user|user_time|cpu_time|utime", wall * 3.4 * t.noise(0.1))
    t.result("sys|system|sys_time", wall / 20 * t.noise(0.4))
    t.result("max_rss|maxrss_kb|peak_memory|max_vms", (n * 41 * t.each(tool) * t.noise()).astype(int), 1)
    t.result("cpu_percent|mean_load|%cpu", (340 * t.noise(0.1)).astype(int))
    t.result("io_in|page_faults|ctx_switches", (n * t.noise(1)).astype(int))


@kind
def counters(t):
    tile, n = t.sweep({"tile|block|unroll|B": doubling(4, 4), SIZE: doubling(256, 4)})
    time = t.time("time|seconds|runtime", n**3.0 / 1e8 * (1 + 8 / tile))
    t.result("cycles|cpu_cycles", (time * 2.9e9 * t.noise(0.01)).astype(int))
    t.result("instructions|PAPI_TOT_INS", (n**3.0 * 7 * (1 + 1 / tile) * t.noise(0.001)).astype(int))
    t.result("cache_misses|L2_DCM|llc", (n**3.0 / tile * t.noise(0.2)).astype(int))
    t.result("ipc|cpi", 2.4 / (1 + 8 / tile) * t.noise())


@kind
def tuning_sample(t):
    t.rows, time = 60, 1.0
    for names, levels in {"bx|block_x": doubling(8, 5), "by|block_y": [1, 2, 4], "unroll|u": [0, 1, 2, 3]}.items():
        time = time * t.each(places := t.rng.integers(len(levels), size=t.rows), 0.4)
        t.add(names, np.array(levels)[places], "settings")
    t.add("use_shared|prefetch|vec", t.rng.integers(2, size=t.rows), "settings")
    time = t.time("time|objective|runtime|y", time)
    t.result("compile_time|build_time|overhead", 2 * t.noise(0.4), 0.5)
    t.result("registers|regs", (40 * t.noise(0.3)).astype(int), 0.3)


@kind
def sampled_inputs(t):
    t.rows = 50
    a, b = (t.add(names, t.rng.uniform(1, 9, t.rows), "settings") for names in ("alpha|x1|theta", "beta|x2|cutoff"))
    m = t.add("m|particles|x3", t.rng.integers(200, 9000, t.rows), "settings")
    t.time("time|y|runtime|cost", m * a / b**0.5)


@kind
def odd_meshes(t):
    mesh, p = t.sweep({"elements|cells|triangles|vertices|atoms": [1538, 6177, 24911, 98306], THREADS: [1, 4, 16]})
    t.result("memory_mb|mem", mesh / 37 * t.noise(), 0.5)
    t.time(TIME, mesh / 999 * t.amdahl(p))


@kind
def one_row_each(t):
    name = t.sweep({"library|implementation|language|name": ["numpy", "numba", "jax", "torch", "cython", "rust"]})
    t.follows("version", np.array(["1.26.4", "0.59.1", "0.4.25", "2.2.1", "3.0.9", "1.77.0"]), 0.4)
    time = t.time(TIME, 3 * t.each(name, 1.5))
    t.result("relative|speedup|vs_best|factor", time / time.min())
    t.result("rank|place", time.argsort().argsort() + 1, 0.3)
    t.result("loc|lines|binary_kb", t.rng.integers(20, 400, t.rows), 0.4)


@kind
def simulation_steps(t):
    p, steps = t.sweep({"ranks|procs": doubling(2, 5), "steps|nsteps|timesteps": [100, 200, 400]})
    t.result("time|Time|t|sim_time", steps * 0.0021 * t.noise(0.05), 1)
    t.time("elapsed|ElapsedTime|wall|cpu_s|cost", steps * t.amdahl(p) / 100)
    t.result("energy|mass|residual", 1.83 * t.noise(0.001), 0.5)


@kind
def molecular_dynamics(t):
    system, nodes = t.sweep({"system|case|benchmark": ["apoa1", "stmv"], "nodes|gpus": t.counts()})
    t.follows("atoms|natoms", np.array([92224, 1066628])[system])
    rate = t.rate("ns/day|ns_per_day|performance|timesteps/s", 900 / t.amdahl(nodes) / (1 + 9 * system) * t.noise())
    if t.chance():
        t.add("hours/ns|days/ns|s/step", 24 / rate, "targets")
    t.result("imbalance|load_imb", nodes * t.noise(0.4), 0.4)


@kind
def misleading_names(t):
    p = t.sweep({"ranks|threads": doubling(1, 6)})
    if t.chance():
        t.time("tps|speed|performance|rate|throughput|score", t.amdahl(p))
    else:
        t.rate("time|timing|cells/cpu_second|updates/core-sec", 700 / (0.03 + 0.97 / p) * t.noise(0.01))


@kind
def disk(t):
    pattern, block, depth = t.sweep(
        {"rw|op|pattern": ["read", "write"], "bs|block_size|xfer": doubling(4096, 3), "iodepth|qd|jobs": [1, 4, 16]}
    )
    iops = t.rate("iops|IOPS", 9e3 * depth**0.7 * (4096 / block) ** 0.4 * t.each(pattern) * t.noise())
    t.rate("bw_MBps|MiB/s|bandwidth", iops * block / 1e6)
    t.add("lat_us|clat_mean|latency", depth / iops * 1e6, "targets")
    t.result("runtime|runtime_s", 60, 0.5)
    t.result("io_bytes|total_bytes", (iops * block * 60).astype(int), 0.5)


@kind
def requested_resources(t):
    memory, cpus = t.sweep({"memory|mem_gb|memory_mb|heap": doubling(128, 4), "cpus|vcpus|executors": [1, 2, 4]}, 2)
    t.result("host|node|hostname", np.char.add("cn", t.rng.integers(100, 140, t.rows).astype(str)), 0.5)
    t.time("duration|duration_ms|runtime", t.amdahl(cpus) * (1 + 300 / memory))
    t.result("memory_used|max_memory_used", (90 * t.noise(0.05)).astype(int))
    t.result("cost_usd|price|billed", cpus * memory * t.noise() / 1e5, 0.4)


@kind
def accuracy_for_time(t):
    index, effort = t.sweep({"index|method": ["hnsw", "ivf"], "ef|nprobe|tolerance|k": [10, 20, 40, 80, 160]})
    t.result("recall|recall@10|precision", 1 - 2 / effort * t.each(index, 0.3) * t.noise(), 1)
    t.rate("qps|QPS|queries_per_second", 9e4 / effort**0.8 * t.each(index) * t.noise())
    t.result("build_time|index_time_s", 71.3 * t.each(index), 0.6)
    t.result("index_size|index_mb", (1234 * t.each(index)).astype(int), 0.5)


@kind
def wide_by_count(t):
    n = t.sweep({SIZE: doubling(1000, 5)})
    headers = "1,2,4,8|1 thread,2 threads,4 threads|t1,t2,t4,t8|np=1,np=2,np=4|time_1,time_2,time_4|1T,2T,4T,8T"
    t.variants(headers, lambda place: n / 70 * (0.05 + 0.5**place))


@kind
def wide_by_name(t):
    n = t.sweep({SIZE: doubling(100, 6)})
    headers = (
        "numpy,numba,cython|Bubble,Insertion,Merge,Quick|cpu_ms,gpu_ms|naive_time,tiled_time,blas_time|ours,theirs,vendor"
        "|Serial (s),OpenMP (s),MPI (s)|dense,sparse|std::map,absl,robin|time_fftw,time_pocket"
    )
    t.variants(headers, lambda place: (n / 90) ** t.rng.uniform(1, 2) * t.rng.lognormal(0, 1))


@kind
def wide_with_speedup(t):
    n = t.sweep({SIZE: doubling(256, 6)})
    headers = "cpu_ms,gpu_ms|torch_ms,triton_ms|scalar_time,simd_time|python (s),rust (s)"
    t.variants(headers, lambda place: 0.1 * place + (n / 99) ** 2 / (1 + 20 * place))
    first, second = (np.array(t.columns[name]) for name in t.meaning["targets"])
    t.result("speedup|ratio", first / second, 1)


@kind
def wide_rates(t):
    p = t.sweep({THREADS: t.counts()})
    headers = "Copy,Scale,Add,Triad|skylake_gflops,rome_gflops|tbb (Mops/s),folly (Mops/s)|Summit,Frontier,Aurora"
    t.variants(headers, lambda place: 5e3 / t.amdahl(p), rate=True)


@kind
def wide_by_case(t):
    case = t.sweep({"benchmark|query|test": ["fib", "nbody", "mandel", "regex", "json", "sieve", "tree"]})
    base = t.each(case, 1.5)
    t.variants("gcc,clang,icx|O0,O2,O3|duckdb,polars,spark|before,after|v1.2,v1.3", lambda _: base * t.noise(0.3))


@kind
def stream(t):
    function, n = t.sweep(
        {"function|kernel": ["Copy", "Mul", "Add", "Triad"], "n_elements|arraysize": doubling(2**20, 4)}
    )
    t.follows("num_times|ntimes", 100)
    t.follows("sizeof", 8)
    best = n / 9e9 * t.each(function, 0.2) * t.noise()
    t.rate("max_mbytes_per_sec|best_rate_MBs|MBytes/sec", 24e-6 * n / best)
    t.add("min_runtime|min_time", best, "targets")
    t.result("max_runtime|max_time", best * 1.2 * t.noise(0.1), 1)
    t.time("avg_runtime|avg_time", best * 1.05)


@kind
def language_model(t):
    quant, prompt = t.sweep(
        {"quant|model_type": ["Q4_0", "Q8_0", "F16"], "n_prompt|prompt_len|seq_len": doubling(128, 4)}
    )
    t.result("build_commit|git_hash", "3f2a9c1", 0.5)
    t.follows("model_size|size_bytes", np.array([3825065984, 7160799232, 13477814272])[quant])
    t.follows("n_gen|output_len|max_new_tokens", 128)
    time = t.time("avg_ns|e2e_latency|total_time_s", prompt * 0.0011 * t.each(quant, 0.3) + 2)
    t.result("ttft_ms|prefill_time|first_token_s", time * 0.2 * t.noise(0.1), 0.5)
    t.rate("tokens_per_second|tok_s|tps", (prompt + 128) / time)
    t.result("generated_tokens|output_tokens|tokens", t.rng.integers(101, 129, t.rows), 0.5)


@kind
def monte_carlo(t):
    n, p = t.sweep({"samples|points|darts|iterations|trials": [10**5, 10**6, 10**7, 10**8], THREADS: [1, 2, 4, 8]})
    error = t.rng.normal(0, n**-0.5)
    t.digits = 8
    t.result("pi|estimate|value|integral", np.pi + error, 1)
    t.result("error|abs_err|diff", np.abs(error))
    t.time(TIME, n / 1e7 * t.amdahl(p))


@kind
def serial_beside_parallel(t):
    t.rows, p = 14, np.array([1, 2, 4, 8, 2, 4, 8] * 2)
    mode = t.add("mode|version|program|code", np.array((["seq"] + ["omp"] * 3 + ["mpi"] * 3) * 2), "settings")
    t.add(THREADS, p, "settings")
    n = t.add(SIZE, np.repeat([1000, 3000], 7), "settings")
    time = t.time(TIME, n / 99 * (0.05 + 0.95 / p) * np.where(mode == "mpi", 1.2, 1))
    t.result("speedup|S", np.repeat(time[::7], 7) / time)


@kind
def graph_search(t):
    scale, p = t.sweep({"scale|log_n|depth": [16, 18, 20, 22], THREADS: [1, 2, 4, 8]}, 2)
    t.follows("vertices|num_nodes|V", 2**scale)
    t.follows("edges|num_edges|E", (2**scale * 15.7).astype(int) + scale)
    t.result("levels|diameter|rounds|supersteps", scale // 3 + t.rng.integers(0, 3, t.rows))
    t.result("visited|reached|components", (2**scale * 0.6 * t.noise()).astype(int))
    time = t.time("bfs_time|time|kernel_s", 2.0**scale / 1e6 * t.amdahl(p))
    t.rate("teps|GTEPS", 2**scale * 16 / time)


@kind
def optimiser(t):
    instance, solver = t.sweep(
        {"instance|problem": ["a280", "berlin52", "ch150", "pr439"], "solver|heuristic": ["sa", "ga"]}, 3
    )
    t.result("seed|run", t.repeat, 0.8)
    t.result("status", "optimal", 0.4)
    t.result("objective|best_cost|tour_length", (7e3 * t.each(instance) * t.noise()).astype(int), 1)
    t.result("gap|gap_pct", t.noise(1))
    t.result("nodes|evaluations|expanded", (900 * t.each(instance) * t.noise(0.7)).astype(int))
    t.time("time|runtime|cpu_time|solve_s", 9 * t.each(instance) * t.each(solver) * t.noise(0.3))


@kind
def copies_and_kernel(t):
    n = t.sweep({SIZE: doubling(2**12, 8)})
    parts = [(0.01 + n * share / 1e6) * t.noise() for share in (1, 0.4, 0.8)]
    for names, part in zip(["h2d_ms|copy_in", "kernel_ms|compute_ms", "d2h_ms|copy_out"], parts, strict=True):
        t.result(names, part, 1)
    t.add("total_ms|gpu_total_ms|end_to_end_ms", sum(parts), "targets")
    t.result("cpu_ms|reference_ms", n / 2e4 * t.noise(), 0.5)


@kind
def climate_model(t):
    nodes = t.sweep({"nodes|Nodes": [2, 4, 6, 9, 12, 18, 27]})
    t.follows("pes|cores|ntasks", nodes * 128, 1)
    t.follows("cols_per_task|points_per_core", 777602 / (nodes * 128))
    time = t.time("run_time|tot_time|seconds", t.amdahl(nodes))
    t.rate("SYPD|sypd|throughput", 1183 / time)
    t.result("init_time|init", 40 + nodes * t.noise(0.2))
    t.result("CHSY|pe_hours|cost", time * nodes * 2.6)


@kind
def tall(t):
    p = t.sweep({THREADS: t.counts()})
    t.follows("metric|measure", "wall_time")
    t.time("value|val|result", t.amdahl(p))
    t.follows("unit|units", "s")


@kind
def whole_milliseconds(t):
    language, n = t.sweep({"lang|runtime|engine": ["go", "java", "node"], "n|rows|count|items": doubling(1000, 5)}, 2)
    t.add("ms|millis|took|elapsed|dt", np.ceil(n / 700 * t.each(language, 0.4) * t.noise(0.1)), "targets")
    t.result("gc|collections|gen0", t.rng.poisson(n / 4000), 0.6)
    t.result("heap_mb|alloc_bytes|allocated", (n * 0.013 * t.each(language) * t.noise()).astype(int), 0.6)


@kind
def frequencies(t):
    ghz, p = t.sweep({"freq|frequency_ghz|clock|power_cap": [1.2, 1.6, 2.0, 2.4], THREADS: [4, 8, 16]})
    time = t.time(TIME, t.amdahl(p) / ghz)
    watts = 40 + p * ghz**2 * t.noise()
    t.result("power_w|avg_power|watts", watts)
    t.result("energy_j|pkg_energy|joules", watts * time, 1)
    t.result("edp|temp_c", watts * time**2, 0.5)


@kind
def halos(t):
    p = t.sweep({"ranks|procs": doubling(2, 6)})
    t.follows("px", 2 ** (np.log2(p) // 2), 1)
    t.follows("py", p / 2 ** (np.log2(p) // 2), 1)
    t.result("halo_cells|ghost_points|bytes_sent", (28173 * p**0.45).astype(int), 1)
    t.result("cut|messages", (911 * p**0.5 * t.noise()).astype(int))
    t.time(TIME, 300 / p + 1)


@kind
def by_machine(t):
    machine, p = t.sweep({"host|hostname|machine": ["ada", "bede", "cray"], THREADS: t.counts()}, t.rng.choice([1, 2]))
    t.follows("cpu|arch", np.array(["rome", "power9", "rome"])[machine], 0.5)
    t.result("date|when", np.array(["2024-03-01", "2024-03-04", "2024-04-11"])[machine], 0.5)
    t.time(TIME, t.amdahl(p) * 1.6**machine)


@kind
def in_two_series(t):
    p = t.sweep({THREADS: doubling(1, 8)})
    t.result("sweep|series|queue|label", np.where(p < 16, "debug", "normal"), 1)
    t.time(TIME, 500 / p**0.9)


@kind
def wide_with_deviations(t):
    n = t.sweep({SIZE: doubling(64, 6)})
    headers = "ours_mean,theirs_mean|time_std,time_fast|avg_a_ms,avg_b_ms|std_ns,simd_ns,gpu_ns"
    t.variants(headers, lambda place: n**1.3 / (1 + 2 * place))
    if "ours_mean" in t.columns:
        t.result("ours_sd", n / 40 * t.noise(0.6), 1)
        t.result("theirs_sd", n / 90 * t.noise(0.6), 1)


@kind
def wide_by_size(t):
    p = t.sweep({THREADS: t.counts()})
    share = t.amdahl(p)
    t.variants("small,medium,large|N=100,N=200,N=400|64x64,128x128|1k,10k,100k|class A,class B", lambda k: share * 4**k)


@kind
def repeats_across(t):
    p = t.sweep({THREADS: t.counts()})
    time = t.amdahl(p)
    for name in str(t.rng.choice(["run1,run2,run3", "Trial 1,Trial 2", "t1,t2,t3,t4"])).split(","):
        t.result(name, time * t.noise(), 1)
    t.meaning["targets"].append("time")
    if t.chance():
        t.add("average|mean|Avg", np.mean([t.columns[name] for name in t.meaning["measured"]], axis=0), "targets")


@kind
def stages_alone(t):
    n = t.sweep({SIZE: doubling(1000, 6)})
    t.time("train_time|fit_s|index_s", n**1.2 / 99)
    t.result("predict_time|test_s|load_ms", n / 9000 * t.noise(), 1)
    t.result("accuracy|auc", 0.9 * t.noise(0.02))


@kind
def fixed_batches(t):
    batch = t.sweep({"batch|BatchSize|chunk": doubling(8, 7)})
    time = 50 * (0.004 + batch / 1700) * t.noise()
    t.rate("throughput|images_per_sec|rows/s", 50 * batch / time)
    t.result("elapsed|seconds|wall_s", time, 1)
    t.result("images|processed|total", 50 * batch, 1)


@kind
def run_on_names(t):
    n, p = t.sweep({"matrixsize|inputsize": [300, 700, 1100], "threadcount|numthreads": [1, 2, 4]})
    t.time("avgtimems|averageruntimeinmilliseconds|meanlatencyus", n * t.amdahl(p))
    t.result("stddevtimems|maxtimems", n * t.amdahl(p) / 50 * t.noise(0.5), 0.5)
    t.result("peakmemorymb|error", n * t.noise(), 1)


@kind
def time_of_day(t):
    n = t.sweep({SIZE: doubling(100, 6)})
    t.result("time|Time", 51000.0 + np.cumsum(t.rng.integers(20, 900, t.rows)), 1)
    t.time("duration|latency_ms|solve_s", n / 31)


@kind
def wide_with_a_winner(t):
    n = t.sweep({"tamanho|case": ["1k x 1k", "2k x 2k", "3k x 3k", "4k x 4k", "5k x 5k"]})
    t.variants("cpu_s,gpu_s|numpy (ms),cupy (ms)", lambda place: 0.05 * place + (n + 1) ** 3 / (99 + 900 * place))
    t.result("winner|vencedor|best", np.where(n < 1, "CPU", "GPU"), 1)


@kind
def numbered_stages(t):
    p = t.sweep({THREADS: t.counts()})
    time = t.amdahl(p)
    names = str(t.rng.choice(["time1,time2,time3", "stage1_s,stage2_s,stage3_s"])).split(",")
    for place, name in enumerate(names):
        t.time(name, time / 4**place)


def two_times(t, names, others, factor):
    n = t.sweep({SIZE: doubling(100, 6)})
    t.result(others, factor * n / 70 * t.noise(0.1), 1)
    t.time(names, n / 70)


@kind
def beside_a_part(t):
    two_times(t, "time|seconds|exec_time", "solve_time|sort_seconds", 0.6)


@kind
def beside_an_inner_time(t):
    two_times(t, "elapsed|wall_time|runtime", "time|seconds", 0.6)


@kind
def beside_a_cpu_time(t):
    two_times(t, "stencil_time|solver_time|duration", "cpu_time|user_time|setup_time", 3)


@kind
def beside_an_estimate(t):
    two_times(t, "stencil_time|solver_time|duration", "predicted_time|expected_s", 3)


@kind
def footprint_first(t):
    n, p = t.sweep({SIZE: doubling(1024, 4), THREADS: [1, 2, 4]})
    t.result("memory_mb|mem_gb|rss", n // 256, 1)
    t.result("interval_s|poll_time", 2.003 * t.noise(0.002), 1)
    t.time("cycles|ticks", 9e5 * n / p**0.3)


@kind
def gain_in_another_language(t):
    n = t.sweep({"tamaño|Größe|taille": doubling(100, 7)})
    time = n**1.5 / 99 * t.noise()
    t.result("relación|Faktor|rapport", time / time[0] if t.chance() else time[0] / time, 1)
    t.add("duración|Dauer|durée", time, "targets")
    t.result("pasos|Schritte|étapes", (n * 7.7 * t.noise(0.2)).astype(int), 0.5)


@kind
def counts_in_another_language(t):
    n = t.sweep({SIZE: doubling(100, 6)})
    t.result("comparaciones|Vergleiche", (n / 7 * t.noise(0.1)).astype(int), 1)
    t.time("tiempo|Zeit", n / 17.3)


@kind
def multigrid(t):
    cells, p = t.sweep({"cells|dofs": [1000, 8000, 64000], "ranks|np": [1, 4, 16]})
    t.result("iterations|iters", 14 + np.log2(p) // 2 + np.log10(cells) // 1 - 3, 1)
    t.time(TIME, cells / p**0.2)


@kind
def wide_reads_and_writes(t):
    p = t.sweep({THREADS: t.counts()})
    t.variants("read_MBps,write_MBps|send (GB/s),recv (GB/s)", lambda place: 9e3 / t.amdahl(p), rate=True)


NEUTRAL = "alpha|bravo|foo|bar|baz|qux|zeta|omega|col_a|col_b|val|aux|extra|kappa|sigma|thing|other|tau|rho"


@kind
def shuffled(t):
    """A scaling study in any order of rows and columns, under telling, misleading and neutral names."""

    def named(names, neutral=0.4):
        return NEUTRAL if t.chance(neutral) else names

    levels = {named("ranks|np|threads|nodes|procs", 0.2): doubling(1, t.rng.integers(5, 8))}
    levels[named("size|n|cells|atoms", 0.2) + "|unused"] = doubling(1000, t.rng.choice([1, 3, 4]))
    levels["solver|impl|compiler"] = ["cg", "gmres"][: 1 + t.chance(0.3)]
    p, work, choice = t.sweep(levels, repeats := t.rng.choice([1, 1, 3]))
    t.meaning["settings"] = [name for name in t.meaning["settings"] if len(set(t.columns[name])) > 1]
    t.digits, t.spread, serial = 5, 0.02, t.rng.uniform(0.01, 1) * work * (1 + 0.7 * choice)
    parts = [serial / p * t.noise(), serial * t.rng.uniform(0.005, 0.05) * t.noise()]
    time = sum(parts := [*parts, serial * 0.002 * np.log2(2 * p) * t.noise(0.3)])
    first = pd.Series(time).groupby([work, choice]).transform("first").to_numpy()
    extras = {
        "speedup|gain|scaling|time_ratio": first / time,
        "efficiency|pe|time_eff": first / time / p,
        "core_hours|cost|charged_time": time * p / 3600,
        "ideal|ideal_time|line_time": first / p,
        "serial_time|t1|old_time": serial * t.noise(),
        "min|time_min|p10": time * t.rng.uniform(0.9, 0.99, t.rows),
        "std|time_sd|pm": time * 0.02 * t.noise(0.5),
        "label|case|name": [f"case {row}" for row in range(t.rows)],
        "series|set|batch_name": np.where(p < 8, "first", "second"),
    }
    for names, values in extras.items():
        t.result(named(names), values, 0.25)
    if t.chance(0.25):
        t.rate(named("throughput|mcells_s|n_updated"), work / time)
    for part in parts * t.chance(0.4):
        t.result(named("compute|halo|t_io|solve_time|mesh|particles|step|update_time"), part, 1)
    t.result("rep|trial|epoch|iteration", t.repeat + 1, 0.5 * (repeats > 1))
    t.add(named("time|elapsed|total|runtime_s|wall|seconds|mean", 0.25), time, "targets")
    rows = t.rng.permutation(t.rows)
    t.columns = {name: np.array(t.columns[name])[rows] for name in t.rng.permutation(list(t.columns)).tolist()}
