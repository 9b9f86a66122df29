"""What the words of the field suggest about a column. Names are hints: values can overrule them."""

import re

from perfcast.runs.quantities import seconds_per


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DURATION = _words(
    "time times runtime walltime wallclock wall elapsed duration latency seconds secs sec ms msec us usec ns "
    "minutes hours wtime etime rtime cputime exectime totaltime looptime makespan tts"
)
WHOLE_RUN = _words("total wall walltime wallclock elapsed runtime real overall totaltime solution")
NOT_WHOLE_RUN = _words(
    "cpu cputime user sys core node queue wait comm communication communicate mpi io setup init compile prepare"
)
TYPICAL = _words("mean avg average median")
RATE = _words(
    "rate throughput bandwidth bw fom flops gflops tflops mflops gflop tflop mlups glups gups speed speedup "
    "performance perf iops fps qps gbps mbps efficiency score"
)
OTHER_MEASUREMENT = _words(
    "memory mem rss maxrss hwm energy joules power watts cycles instructions misses cost residual error "
    "utilization utilisation imbalance overhead ipc"
)
DISPERSION = _words("std stddev stdev sd sem variance var cv ci iqr mad")
# With one of these, a word such as "time" or "rate" names an input: time_steps, learning_rate, power_cap.
SETTING = _words("limit cap step steps request requested req budget learning sampling order size model tolerance")
BOOKKEEPING = _words(
    "id pid uuid jobid jobname runid seed date datetime timestamp started submitted submit finished host "
    "hostname nodelist user username account comment comments note notes path file filename dir directory folder log "
    "commit hash sha unnamed"
)
BOOKKEEPING_ALONE = _words("run rep repeat repetition replicate trial attempt job index idx row")
NUMBERING = _words("no nr num number index idx")
MOMENT = _words("start end begin stop finish")  # start_time is a date, not a duration
COUNTER = _words("run runs rep reps repeat repeats repetition repetitions replica trial iter iteration sample pass try")
INNER_PART = _words("loop kernel solve solver step iter iteration compute cg timestep")
TUNED = _words("block tile chunk batch buffer group warp vector thread")  # with these, a size is a choice
CHOICE = _words("algorithm algo alg method mode solver variant type kind scheme strategy policy preconditioner")
PROCESSES = _words(
    "ranks rank nranks procs nprocs nproc processes processors np p tasks ntasks cores ncores cpus ncpus pes "
    "nodes nnodes gpus ngpus workers threads nthreads jobsize ppn"
)
SIZE = _words(
    "size n atoms natoms cells ncells elements nelem particles points bytes dofs unknowns rows length "
    "nx ny nz grid mesh"
)


def words(name: str) -> list[str]:
    """`TotalTime_ms` -> total, time, ms."""
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", name).lower())


def mentions(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def is_rate(name: str, unit: str | None = None) -> bool:
    if unit and seconds_per(unit):
        return False
    per_time = re.search(r"(/|\bper )(s|sec|second|min|h|hour|day)\b", f"{' '.join(words(name))} {name} {unit}")
    return bool(per_time) or (mentions(name, RATE) and not mentions(name, SETTING | DURATION))


def is_duration(name: str, unit: str | None = None) -> bool:
    if is_rate(name, unit) or is_bookkeeping(name) or _is_setting(name):
        return False
    if unit and seconds_per(unit):
        return True
    return mentions(name, DURATION) or name == "t" or name.lower().startswith("t_") or name.lower().endswith("_s")


def is_measurement(name: str, unit: str | None = None) -> bool:
    other = mentions(name, OTHER_MEASUREMENT | DISPERSION) and not _is_setting(name)
    return other or is_duration(name, unit) or is_rate(name, unit)


def is_input(name: str, unit: str | None = None) -> bool:
    return mentions(name, PROCESSES | SIZE | SETTING) and not is_measurement(name, unit)


def counts_processes(name: str) -> bool:
    """`ranks_per_node` does; `cells_per_rank` does not."""
    parts = words(name.replace("/", " per "))
    return not PROCESSES.isdisjoint(parts[: parts.index("per")] if "per" in parts else parts)


def is_bookkeeping(name: str) -> bool:
    parts = words(name)
    if mentions(name, MOMENT) and (len(parts) == 1 or mentions(name, DURATION)):
        return True
    if parts and parts[0] in BOOKKEEPING_ALONE and set(parts[1:]) <= NUMBERING | {"name"}:
        return True
    # The last word says what a name is: log_file is a file, but file_size is a size.
    return bool(parts) and parts[-1] in BOOKKEEPING


def _is_setting(name: str) -> bool:
    """In `time_per_step`, what follows "per" does not count."""
    parts = words(name.replace("/", " per "))
    head = parts[: parts.index("per")] if "per" in parts else parts
    return not SETTING.isdisjoint(head) and head[-1] not in DURATION
