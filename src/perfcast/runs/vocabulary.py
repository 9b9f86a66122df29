"""What the words of the field suggest about a column. Names are hints: values can overrule them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from perfcast.runs.quantities import seconds_per
from perfcast.runs.roles import Role


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


DURATION = word_set(
    "time times runtime walltime wallclock wall elapsed duration latency seconds secs sec ms msec msecs us usec usecs "
    "ns nsec minutes hours wtime etime rtime cputime exectime totaltime looptime makespan tts timing timings lat rtt "
    "milliseconds microseconds nanoseconds millis micros nanos realtime took"
)
WHOLE_RUN = word_set("total tot wall walltime wallclock elapsed runtime real realtime overall totaltime solution")
NOT_WHOLE_RUN = word_set(
    "cpu cputime user utime sys core node queue wait comm communication communicate mpi io setup init compile build "
    "prepare memcpy alloc malloc htod dtoh"
)
NOT_THE_RUN = word_set(
    "queue queued queueing queuing wait waiting waited pending idle simulated physical sys system stime warmup timeout"
) | {"timelimit"}
CHARGED = word_set("core cpu node gpu pe proc processor rank")  # before "hours"
TYPICAL = word_set("mean avg average median ave med")
EXTREME = word_set("min max minimum maximum best worst fastest slowest lower upper low high lo hi percentile")
OBSERVED = word_set("actual measured observed achieved benchmark parallel")
REFERENCE = word_set(
    "ideal perfect linear theoretical theory expected predicted prediction estimated estimate model roofline amdahl "
    "baseline base serial sequential seq reference ref"
)
RELATIVE = word_set("speedup efficiency eff relative normalized normalised slowdown ratio percent pct percentage")
RATE = word_set(
    "rate throughput bandwidth bw fom speed speedup performance perf iops fps qps tps rps efficiency score sypd sdpd "
    "bandwith tput thrpt thput goodput algbw busbw gbs mbs ips sps nps"
)
RESPONSE = OBSERVED | word_set("y value result response objective measure measurement")
COST = word_set("cycles cycle cycl cy ticks clocks cost")
PRODUCED = word_set(
    "output out compressed comp encoded packed binary final result written found visited returned errors failures "
    "retries aborts comparisons swaps allocs allocations halo ghost wchar"
)
RESIDENT = word_set("rss maxrss hwm vmhwm")  # the system counts these for one process
MEMORY = RESIDENT | word_set("memory mem ram vram maxmem maxmemory")
OTHER_MEASUREMENT = MEMORY | word_set(
    "energy joules power watts instructions misses miss hit hits faults residual error err utilization utilisation "
    "util usage occupancy imbalance overhead ipc accuracy acc auc loss rmse mse checksum temperature "
    "recall perplexity psnr mae vmem vms"
)
DISPERSION = word_set("std stddev stdev sd sem stderr se variance var cv ci iqr mad deviation spread jitter")
# With one of these, a word such as "time" or "rate" names an input: time_steps, learning_rate, power_cap.
SETTING = word_set(
    "limit cap step steps request requested req budget learning sampling order size model tolerance threshold deadline"
)
INPUT_FILE = word_set("file filename path dir directory folder")
DATE = word_set("date datetime timestamp started submitted submit finished")
REVISION = word_set("commit hash sha revision rev")
BOOKKEEPING = word_set(
    "id pid uuid jobid jobname runid host hostname nodelist user username account comment comments note notes log seed"
).union(INPUT_FILE, DATE, REVISION, ["unnamed"])
BOOKKEEPING_ALONE = word_set("run rep repeat repetition replicate trial attempt job index idx row no nr")
MACHINE = word_set("machine cluster system host hostname platform arch cpu gpu device site")
NUMBERING = word_set("no nr num number index idx")
FILLERS = NUMBERING | {"n", "nb", "of", "count", "total", "used", "parameter", "param", "slurm"}
MOMENT = word_set("start end begin stop finish")  # start_time is a date, not a duration
COUNTER = word_set(
    "run runs rep reps repeat repeats repetition repetitions replica replicate trial trials attempt iter iteration "
    "sample pass try epoch round rounds loops"
)
STARTUP = word_set("setup initialization initialisation startup")
PHASES = STARTUP | word_set(
    "assembly assemble solve solver compute computation comp calc comm "
    "comms communication io input output halo exchange wait sync barrier idle other misc rest pre post preprocess "
    "postprocess preprocessing finalize cleanup compile build parse alloc transfer htod dtoh kernel "
    "factor factorization pair neigh force forces checkpoint queue"
)
INNER_PART = word_set("loop kernel solve solver step iter iteration compute cg timestep")
TUNED = word_set(  # with these, a size or a count of threads is a choice
    "block blocks blocksize tile chunk batch buffer group warp vector cache page stripe window queue pool step team "
    "unroll max min"
)
CHOICE = word_set(
    "algorithm algo alg method mode solver variant type kind scheme strategy policy preconditioner impl "
    "implementation backend"
)
KNOB = word_set(
    "depth level degree factor stride interval period frequency freq parameter clients concurrency connections"
).union(TUNED, CHOICE, SETTING)
SIZE = word_set(
    "size sizes n atoms natoms cells ncells elements nelem elems particles nparticles points npoints bytes dofs dof "
    "ndofs unknowns rows nrows cols columns length len nx ny nz grid mesh zones bodies nbodies vertices edges nnz "
    "neurons records items problemsize gridsize datasize filesize msgsize resolution"
)
STEPS = word_set(
    "steps nsteps nstep timesteps maxsteps numsteps iterations iters its niter niters maxiter epochs generations "
    "ncycles"
)

# The columns in which readers say what a run was made on.
CPU_MODEL, GPU_MODEL = PROCESSOR_MODELS = ("cpu_model", "gpu_model")
NODE_SOCKETS, NODE_CORES, NODE_GPUS, ALLOCATED = NODE_FIGURES = (
    "node_sockets",
    "node_cores",
    "node_gpus",
    "allocated_per_node",  # bytes of memory
)
# A parameter with one of these words in its name says what is computed, and not how.
WORKLOADS = word_set("benchmark app application kernel case problem input workload")
HARDWARE = PROCESSOR_MODELS + NODE_FIGURES

_COUNTS = {  # the first that matches applies
    Role.THREADS: "thread|thrd|thr|nth|omp|openmp",
    Role.NODES: "node|host|machine|instance",
    Role.GPUS: "gpu|gcd|device|tpu",
    Role.CORES: "core|cpu|vcpu",
    Role.RANKS: "rank|proc|process|processor|task|pe|worker|executor|locale|mpi|mpirank|mpiproc|mpitask|np|p|jobsize",
}
_COUNT_WORDS = {role: re.compile(rf"(?:n|num|nb|nr)?(?:{stems})(e?s)?") for role, stems in _COUNTS.items()}
_LIBRARIES = {"mpi", "omp", "openmp"}
_GRID = re.compile(r"(n?p|n?procs?|ranks|mpi)_?[xyz]|n?p_?(row|col)s?|[xyz]_?(procs|ranks)|n_?[xyz]_(cpu|proc)s?")
_GLUED = re.compile(  # tmin, ttotal, bwavg
    r"(?:^|(?<=_))(t(?:ime)?(?=(?:min|max|tot|total|wall|cpu|comp|comm|calc|exec|run|solve|setup|init|seq|par)(?:_|$))"
    r"|[a-z]{1,4}(?=(?:avg|mean|std)(?:_|$)))"
)
_RUN_ON = re.compile(
    r"(?<![a-z])(avg|average|mean|median|total|min|max|std(?:dev)?|peak|num)?([a-z]{3,}?)??(time|latency|duration|"
    r"elapsed|size|count|threads|throughput|memory)(?:in)?((?:milli|micro|nano)?sec(?:ond)?s?|[mun]?s|[kmg]b)?(?![a-z])"
)
_RATE_WORD = re.compile(r"[kmgtpe]?(?:flops|flups|lups|teps|i?bps)|[kmgtp](?:flop|ups|ops|lup|cups|pps)")
_PER_TIME = re.compile(r"\bper (wall|real)? ?(clock)? ?(s|sec|second|ms|us|min|minute|h|hr|hour|day)\b")
_PER_CHARGE = re.compile(rf"\bper ({'|'.join(CHARGED)}|thread)( s| h| ?sec| ?second| ?hr| ?hour)\b")
_SIMULATED = word_set("sim simulation simulated model forecast")
_BYTES = re.compile(r"([kmgt])(i?)b(?:ytes?)?")
_COUNTED = re.compile(rf"{_BYTES.pattern}|[kmgt]?(?:ops?|flops?|lups?|bits?|bytes|cells)|img|it|req|tok|msg")
_UNITS_OF_TIME = {1e-9: "ns", 1e-6: "us", 1e-3: "ms", 1.0: "s", 60.0: "min", 3600.0: "h", 86400.0: "day"}
_WHOLE_WORDS = DURATION | SIZE | {"jobsize", "account", "datetime", "stime", "utime", "counts", "nthreads"}
_THINGS = word_set(
    "tokens images samples requests frames events updates queries messages msgs transactions operations packets "
    "files lines words jobs sequences reads writes evals"
).union(SIZE, STEPS)


def words(name: str) -> list[str]:
    """`TotalTime_ms` -> total, time, ms."""
    return re.findall(r"[a-z]+", unglued(name))


@lru_cache(maxsize=1024)
def unglued(name: str) -> str:
    """In lower case, with a break between its words. Readers give `AvgTimeMs` as `avgtimems`."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[a-z]{2})(?=[A-Z]{2})", "_", re.sub("[µμ]", "u", name)).lower()
    # h2d is a copy, not hours.
    name = re.sub(r"(?<![a-z])([hd])2([hd])(?![a-z])", r"\1to\2", re.sub(r"speed[\W_]up", "speedup", name))
    name = _RUN_ON.sub(lambda m: m[0] if m[0] in _WHOLE_WORDS else "_".join(filter(None, m.groups())), name)
    return _GLUED.sub(lambda match: match[1] if match[1] in ("geo", "z") else f"{match[1]}_", name)


def mentions(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def around_per(name: str) -> tuple[list[str], list[str]]:
    """The words before "per" or "/", and those after it."""
    parts = words(name.replace("/", " per "))
    place = parts.index("per") if "per" in parts else len(parts)
    return parts[:place], parts[place + 1 :]


def unit_in(name: str, siblings: Iterable[str] = ()) -> str | None:
    """The unit that a name such as `time_sec`, `mean_ms`, `write_MB_s` or `ns_day` states."""
    if rate := _rate_unit(name):
        return rate
    head, tail = around_per(name)
    tail = tail[:1] if _is_pace(name) else tail  # its last word is no unit of the column
    if is_rate(name) or is_charge(name) or _is_setting(name):
        return None
    for word in reversed(head + tail[1:]):
        seconds, is_last = seconds_per(word), word == (head + tail)[-1]
        if word == "min":  # a minimum, unless it closes the only name of its kind
            statistics = any(mentions(other, TYPICAL | EXTREME - {"min"}) for other in siblings if other != name)
            seconds = seconds if is_last and mentions(name, DURATION) and not statistics else None
        elif word not in DURATION and not (tail or (is_last and len(head) > 1)):
            seconds = None  # alone, `s` and `h` are variables
        elif word in ("h", "day", "days") and not mentions(name, DURATION):
            seconds = None
        if seconds and (word != "min" or not any(map(seconds_per, head[:-1]))):
            return _UNITS_OF_TIME[seconds]
    return None


def _is_pace(name: str) -> bool:
    """The wall time for a simulated span, such as `seconds/day`, `hour/ns` or `wall_min_per_sim_hour`; not `ns/day`."""
    head, tail = around_per(name)
    is_span = tail and (seconds_per(tail[-1]) or tail[-1] == "year") and _SIMULATED.issuperset(tail[:-1])
    if not is_span or not _SIMULATED.isdisjoint(head):
        return False
    is_wall = any(word in WHOLE_RUN & DURATION | {"time"} for word in head)
    in_wall_units = any(seconds_per(word) in (1, 60, 3600) for word in head)
    return is_wall or (in_wall_units and (tail[-1] in ("ns", "day", "year") or not _SIMULATED.isdisjoint(tail)))


def _rate_unit(name: str) -> str | None:
    parts = [] if _is_pace(name) else words(name.replace("/", " per "))
    for place, word in enumerate(parts[1:], start=1):
        per = _UNITS_OF_TIME.get(seconds_per(word) or 0)
        stated = parts[place - 1] == "per" and place > 1
        thing = parts[place - 1 - stated]
        counted = (thing in _THINGS and thing.endswith("s")) or _COUNTED.fullmatch(thing)
        timed = not DURATION.isdisjoint(parts[: place - 1]) or "per" in parts[:place]
        if seconds_per(thing) and per == "ns":  # hours for each simulated nanosecond
            return None
        if per and (stated or (per == "s" and counted and not timed) or (per == "day" and seconds_per(thing))):
            size = _BYTES.fullmatch(thing)
            return f"{size[1].upper() + size[2] + 'B' if size else thing}/{per}"
    return None


def _is_in_time(name: str, unit: str | None) -> bool:
    """`ms`, `ns/op` and `s/day` are units of time, but not `ns/day`."""
    above, _, below = (unit or "").partition("/")
    is_pace = _is_pace(unit or "") and _SIMULATED.isdisjoint(around_per(name)[0])
    return bool(seconds_per(above)) and (not seconds_per(below) or is_pace)


@lru_cache(maxsize=1024)
def is_rate(name: str, unit: str | None = None) -> bool:
    if _is_in_time(name, unit) or (_is_pace(name) and not unit):
        return False
    spelt = " ".join(words(f"{name} {unit or ''}".replace("/", " per ")))
    is_count = (DURATION | COST | {"t"}).isdisjoint(around_per(name)[0])  # time_per_rank_s is a time
    stated = _PER_TIME.search(spelt) or (is_count and _PER_CHARGE.search(spelt)) or _rate_unit(name)
    named = mentions(name, RATE) or any(map(_RATE_WORD.fullmatch, spelt.split()))
    return bool(stated) or (named and not mentions(name, SETTING | DURATION | {"miss", "error", "loss"}))


@lru_cache(maxsize=1024)
def is_duration(name: str, unit: str | None = None) -> bool:
    if is_rate(name, unit) or is_bookkeeping(name) or _is_setting(name):
        return False
    short = name in ("t", "real") or unglued(name).startswith("t_") or name.lower().endswith("_s")
    glued = any(word.endswith("time") for word in words(name))
    return _is_in_time(name, unit) or mentions(name, DURATION) or short or glued or unit_in(name) is not None


def is_charge(name: str) -> bool:
    """Such as `core_hours`."""
    return any(first in CHARGED and seconds_per(second) == 3600 for first, second in pairwise(words(name)))


@lru_cache(maxsize=1024)
def is_measurement(name: str, unit: str | None = None) -> bool:
    other = mentions(name, OTHER_MEASUREMENT | COST | DISPERSION) and not _is_setting(name)
    return other or is_duration(name, unit) or is_rate(name, unit)


def is_input(name: str, unit: str | None = None) -> bool:
    return (counts_processes(name) or mentions(name, SIZE | STEPS | SETTING)) and not is_measurement(name, unit)


def counts_processes(name: str) -> bool:
    """By the name alone. `gpu` or `host` may as well head text, so those take whole numbers to show it."""
    return process_role(name) is not None and not MACHINE.union(["node", "task", "instance"]).issuperset(words(name))


def counted_by(word: str) -> Role | None:
    return next((role for role, pattern in _COUNT_WORDS.items() if pattern.fullmatch(word)), None)


@lru_cache(maxsize=1024)
def process_role(name: str) -> Role | None:
    """What a name counts, if it counts processes: `ranks_per_node` does, and `cells_per_rank` does not."""
    head, tail = around_per(name)
    if _GRID.fullmatch(name.lower()):
        return Role.GRID
    if {"ppn", "tpn"} & set(head):
        return Role.RANKS_PER_NODE
    if head[-2:] in (["world", "size"], ["comm", "size"]):
        return Role.RANKS
    if not (nouns := [word for word in head if counted_by(word)]) or is_measurement(name):
        return None
    noun = ([word for word in nouns if word not in _LIBRARIES][-1:] or nouns)[0]
    # `io_threads` counts threads, but `thread_stack` and `node_size` do not.
    is_plural = noun.endswith("s") or noun.startswith("n") != noun.startswith("node")
    if not (is_plural or set(head) <= FILLERS.union(nouns, ["size"] * (noun in _LIBRARIES))):
        return None
    role, per = counted_by(noun), counted_by(tail[-1]) if tail else None
    if (TUNED - {"max"}).intersection(head + tail):
        return Role.SETTING
    if per is Role.NODES and role is not Role.THREADS:
        return Role.GPUS_PER_NODE if role is Role.GPUS else Role.RANKS_PER_NODE
    is_threads = per in (Role.NODES, Role.RANKS) and role in (Role.THREADS, Role.CORES)
    return Role.THREADS if is_threads else Role.SETTING if tail else role


def is_memory_used(name: str) -> bool:
    """As `peak_mem` is, where a plain `mem` may be what was asked for."""
    return mentions(name, RESIDENT) or (mentions(name, MEMORY) and mentions(name, word_set("peak used usage")))


def is_bookkeeping(name: str) -> bool:
    """The last word says what a name is: log_file is a file, but file_size is a size."""
    first, *rest = parts = words(name) or [""]
    is_moment = mentions(name, MOMENT) and (not rest or mentions(name, DURATION)) and "to" not in parts
    is_number = first in BOOKKEEPING_ALONE and set(rest) <= NUMBERING | {"name"}
    return name in NODE_FIGURES or is_moment or is_number or (parts[-1] in BOOKKEEPING and not around_per(name)[1])


def _is_setting(name: str) -> bool:
    """In `time_per_step`, what follows "per" does not count."""
    head = around_per(name)[0]
    return not SETTING.isdisjoint(head) and head[-1] not in DURATION | {"s"} and not _rate_unit(name)
