"""Try damaged input on a parser: python benchmarks/fuzz.py TARGET --seconds 300

A fault is an exception other than PerfcastError, a warning other than perfcast's own, a hang, or running out of memory.
One input is saved for each kind, with its traceback. `--seed N --seconds 0` tries input N alone. The inputs are
mutations of the tests' files, and of those under PERFCAST_SHARED if that is set. Seconds are CPU seconds. Linux only.
"""

import argparse
import gzip
import io
import itertools
import json
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

import perfcast
from perfcast.pilots import rewriting
from perfcast.pilots.copying import FolderCopy
from perfcast.pilots.job import PilotJob
from perfcast.pilots.launches import why_several
from perfcast.pilots.places import Original
from perfcast.pilots.safety import made_safe
from perfcast.readers.apps.lammps_input import steps_asked
from perfcast.readers.input_file import InputFile
from perfcast.readers.progress import watched_timeline
from perfcast.readers.schedulers.directives.meaning import Meaning
from perfcast.readers.schedulers.script import read_script
from perfcast.support.schedulers import Scheduler
from perfcast.sweeps.keys import MetricKeys
from perfcast.sweeps.launchers.base import OUTPUT
from perfcast.sweeps.results import measure

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests/helpers"))
from mutation import SWEEP, TABLES, damaged, retyped, with_damaged_lines, with_wrong_bytes  # noqa: E402

SAMPLES, DESCRIPTIONS = ROOT / "tests/readers/samples", ROOT / "src/perfcast/readers/apps/descriptions"
LARGEST_SEED = 100_000  # bytes; larger files would leave time for few inputs
HANG_SECONDS, SPARE_MEMORY = 10, 2 << 30

PLANS = [
    "name,ranks,size,solver,count\npilot,4,1k,cg,10\nmain,64,4000,gmres,2\n",
    "size,solver,count,deadline,efficiency\n2000,cg,3,1m,\n4000,gmres,1,,0.7\n",
]
JOB_TABLES = [
    "job_id,user,account,job_name,nodes,cpus,time_limit,submit,end,time,state\n"
    "1,ann,a,md_1,2,64,02:00:00,2026-01-05T10:00:00,2026-01-05T11:00:00,3500,COMPLETED\n"
    "2,bo,b,cfd,4,128,1-00:00:00,2026-01-05T12:00:00,2026-01-06T12:00:10,86400,TIMEOUT\n",
    "user,cpus,gpus,time_limit,submit,time\nann,8,0,3600,0,1200\nann,16,1,7200,5000,700\n",
]
SCRIPTS = [
    "#!/bin/sh\n#SBATCH -J 'md 1' -A a -p cpu,gpu -t 1-02:00:00\n#SBATCH --nodes=2-4 --ntasks-per-node 8 -c4\nsrun a\n",
    "#!/bin/bash\n#SBATCH -N 1 -n 2k --gres=gpu:a100:4 # note\n#SBATCH hetjob\n#SBATCH -G 2 --time=90\n",
    "#PBS -N md -q work@server -l select=2:ncpus=8:mpiprocs=4+1:ngpus=2,walltime=36:00:00\n#PBS -l nodes=2:ppn=4\n",
    "#SBATCH -HN2 --tres-per-task=cpu=4,gres/gpu:2080ti=1 -L a:2 --mem=4G --signal=B:USR1@90\n#BSUB -W 20\n",
    ":\n #PBS -l nodes=1:ppn=half:gpus=1:k80,\\\nmem=4gb,walltime=7:00:00:00 -W depend=afterok:1 -J 1-4\n",
    "#BSUB -J \"md[1-4]\" -n 8,16 -W 1:30/h -wt 5 -q 'a b' -gpu num=2/task:gmodel=V100\n"
    "# BSUB -R 'span[ptile=4] rusage[mem=4GB,tmp=1] affinity[core(2)] select[x]' -M 4000\nrun\n",
    "#!/bin/sh\n# flux: -N2 -n8 -c4 -g1 -t 1.5h --signal=@3m\n# flux: --conf='''\n# flux: a = 1\n# flux: '''\n",
]
RESOURCES = [
    "JobID|JobName|State|End|Elapsed|Timelimit|NNodes|NTasks|MaxRSS|ReqTRES|AllocTRES|Constraints\n"
    + "".join(
        f"{day}|md_{day}|{state}|2026-01-0{day}T10:00:00|01:00:00|02:00:00|2|||cpu=8,gres/gpu=2,gres/nvme=2G,node=2|"
        f"cpu=64,gres/gpu:a100=8,mem=16G,node=2|x\n{day}.0|a|{state}||00:59:00||2|8|1G||cpu=8,mem=16G,node=2|\n"
        for day, state in enumerate(["OUT_OF_MEMORY", "TIMEOUT", *["COMPLETED"] * 4], start=1)
    ),
    "".join(
        f"01/0{day}/2026 10:00:00;E;{day}.s;jobname=md_{day} end={day}00000 Exit_status=0 Resource_List.nodect=2 "
        "Resource_List.select=1:ncpus=8:ngpus=1:gpu_type=a100+1:ngpus=1:model=x Resource_List.mem=8gb "
        "Resource_List.walltime=02:00:00 resources_used.mem=2gb resources_used.walltime=01:00:00\n"
        for day in range(1, 5)
    ),
]
JOB_HEADS = [
    "",
    "#!/bin/bash -l\n#SBATCH -N2 --ntasks-per-node=4 -c 2 -a 1-9 # a\n#SBATCH --gres=gpu --mem-per-cpu 1G -t 9\n",
    "#PBS -l select=2:ncpus=8:mpiprocs=4:ngpus=2,\\\nwalltime=1:00:00 -W depend=a:1\n",
    '#BSUB -J "a[1-4]" -n 8 -R "span[ptile=4] rusage[mem=1GB]" -gpu -\n',
    "# flux: -N 2 -n8\n# flux: -g1 -t 1h\n",
]
JOB_BODIES = [
    'cd $SLURM_SUBMIT_DIR\nNP=8; export OMP_NUM_THREADS=${T:-4}\nsrun -n "$NP" --mpi pmix lmp -in in >~/log 2>&1\n',
    "N=`wc -l < $PBS_NODEFILE`\nif [ -f a.cpt ]; then\n mpiexec -n $((N * 4)) --ppn 4 gmx_mpi mdrun -cpi\nelse\n"
    " gmx mdrun -ntmpi 8 -ntomp 2 | tee $HOME/latest/out\nfi\ncp -r * /results/ && sbatch $0\n",
    "trap 'qsub a' TERM\nmd() { mpirun -np 8 --map-by ppr:4:node pw.x; }\ncat >in <<-END\n it's $HOME/latest\n\tEND\n"
    'case $1 in\n a|b) md;;\n *) R=(srun -n8); "${R[@]}" a <(ls);;\nesac\nfor f in a b; do cd "$(dirname $f)"; done\n',
]
LAMMPS_INPUTS = [
    "variable n index 5\nvariable m equal 2*v_n+1e3\nunits metal\ntimestep 0.002\nrun ${m} # a\nrun &\n $(v_n/dt:%d)\n",
    'read_restart a\nif "$n > 1" then "variable k equal 2"\nrun 900 upto\nminimize 0 0 9 9\ninclude in\n',
]
OUTPUTS = ["size 100\ntook 1.5 s\nrate: 2.5e3\n", "took 1 min 50 s\ntook 250 [ms]\nrate: 1,200\n", "took 1:02:03\n"]
METRICS = {
    "time": MetricKeys(pattern=r"took (\S+)", take="mean"),
    "whole_time": MetricKeys(pattern=r"took (.*)", unit="ms", take="sum"),
    "rate": MetricKeys(pattern=r"rate: (\S+)", unit="MB/s"),
    "steps": MetricKeys(reader="auto", take="max"),
}
HARNESSES = ["hyperfine", "google-benchmark", "gbench", "reframe", "jube", "kernel-tuner", "t4", "gptune"]
APPS = [*sorted(file.stem for file in DESCRIPTIONS.iterdir()), "lammps", "mini", "rajaperf"]


def files(*patterns):
    """The path and content of each file that matches in the repository, or in the shared folder."""
    roots = [ROOT, *map(Path, filter(None, [os.environ.get("PERFCAST_SHARED")]))]
    paths = sorted({path for root in roots for pattern in patterns for path in root.glob(pattern) if path.is_file()})
    return [
        (path, path.read_bytes())
        for path in paths
        if 0 < path.stat().st_size <= LARGEST_SEED and path.name != "expected.txt"
    ]


def samples(*formats, ending=""):
    folders = ["tests/readers/samples", "formats", "logs", "faults"]
    return files(*(f"{folder}/{format}*/**/*{ending}" for folder in folders for format in formats))


def texts(name, contents):
    return [(Path(name), text.encode()) for text in contents]


def beginnings(pattern):
    """The first lines of large, compressed histories."""
    paths = sorted(Path(os.environ.get("PERFCAST_SHARED", ROOT)).glob(f"histories/{pattern}.gz"))
    return [(Path(path.stem), b"".join(gzip.decompress(path.read_bytes()).splitlines(True)[:120])) for path in paths]


def mutated(content, rng):
    """In a ZIP file one member is damaged, since its checksum would otherwise stop every input."""
    if content.startswith(b"PK\3\4") and rng.random() < 0.95:
        with zipfile.ZipFile(io.BytesIO(content)) as whole, zipfile.ZipFile(copy := io.BytesIO(), "w") as archive:
            names = whole.namelist()
            chosen = rng.choice(rng.choice([names, [name for name in names if name.endswith(".json")] or names]))
            for name in names:
                archive.writestr(name, mutated(whole.read(name), rng) if name == chosen else whole.read(name))
        return copy.getvalue()
    if content.lstrip().startswith((b"{", b"[")) and rng.random() < 0.7:
        with suppress(ValueError, IndexError):
            return json.dumps(retyped(json.loads(content), rng)).encode()
    if content and rng.random() < (0.8 if b"\0" in content else 0.2):
        return with_wrong_bytes(content, rng)
    if rng.random() < 0.05:
        return content[: rng.randint(0, len(content))]
    text = rng.choice([damaged, damaged, with_damaged_lines])(content.decode(errors="surrogateescape"), rng)
    return text.encode(errors="surrogateescape")


def use_table(path, seed, rng):
    str(perfcast.describe(path))


def use_tool_file(path, seed, rng):
    """Alone or beside the whole file. Naming the format shows the reader what it would not recognise."""
    named = seed.relative_to(SAMPLES).parts[0] if seed.is_relative_to(SAMPLES) and rng.random() < 0.5 else None
    runs = perfcast.read([path, seed][: rng.choice([1, 1, 2])], input_format=named)
    if rng.random() < 0.3:
        str(perfcast.describe(runs))


def use_profile(path, seed, rng):
    options = rng.choice([{}, {}, {"exclusive": True}, {"reduce": "mean"}, {"reduce": "sum", "exclusive": True}])
    str(perfcast.describe(perfcast.read([path, seed][: rng.randint(1, 2)], **options)))


def use_description(path, seed, rng):
    log = rng.choice(sorted((SAMPLES / seed.stem).iterdir()))
    rng.choice([perfcast.read, perfcast.eta])(log, input_format=str(path))


def use_progress(path, seed, rng):
    content = path.read_bytes()
    path.write_bytes(content[: rng.randint(len(content) // 3, len(content))])
    perfcast.eta(path, rng.choice([None, 10**6]), limit=rng.choice([None, "1h"]))


@cache
def scaling_model():
    runs = [(ranks, size, solver) for ranks in (1, 2, 4, 8, 16) for size in (1000, 4000) for solver in ("cg", "gmres")]
    rows = [f"{ranks},{size},{solver},{len(solver) * (1 + size / ranks / 100)}\n" for ranks, size, solver in runs]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "runs.csv")).write_text("ranks,size,solver,time (s)\n" + "".join(rows))
        return perfcast.fit(path)


def use_plan(path, seed, rng):
    perfcast.budget(scaling_model(), path, **rng.choice([{}, {"deadline": "1m"}, {"time_limit": "10s"}])).to_dict()


def use_jobs(path, seed, rng):
    if rng.random() < 0.5:
        perfcast.fit_history(path).limit(path)
    else:
        str(perfcast.describe(path))


def use_script(path, seed, rng):
    script = read_script(path, rng.choice([None, None, None, *Scheduler]))
    for directive in script.directives:
        assert all(0 <= start <= end <= len(script.text) for start, end in (directive.span, directive.value_span))


def use_resources(path, seed, rng):
    job = {"job_name": "md_5", "nodes": rng.choice([1, 2]), "time_limit": "2h"}
    perfcast.walltime(None, job, history=path, memory=rng.random() < 0.5)


def use_model(path, seed, rng):
    model = perfcast.load(path)
    str(model)
    if isinstance(model, perfcast.History):
        model.limit({"user": ["ann", "new"], "job_name": "md_7", "nodes": [2, 1], "time_limit": 36000})
    else:
        sized = {"production": {"size": 4, "steps": 900}, "confounded": {"batch": 6}}.get(seed.stem, {})
        model.predict_table({"ranks": [3, 64], "solver": "cg"} | sized)


def use_output(path, seed, rng):
    measure(METRICS, path.rename(path.with_name(OUTPUT)).parent, {}, rng.choice([1, 2]))


def use_job(path, seed, rng):
    """All that a pilot does with a script, but run it."""
    machine = perfcast.Machine(**rng.choice([{}, {"cores_per_node": 8, "max_nodes": 4}]))
    job = PilotJob.of(path, {"HOME": str(path.parents[1])}, machine)
    copy = FolderCopy(Original(path.parent, path.parent / "pilot"), set(), set())
    why_several(job.own.shell, job.own.runs)
    made_safe(job.own.shell, job.environment, copy, path.parent / "pilot/runs/00001")
    values, _ = job.values(rng.choice([{}, {}, {"ranks": [3, 16]}, {"threads": [2]}, {"gpus": [2]}, {"nodes": [1]}]))
    variant = job.at({name: rng.choice(counts) for name, counts in values.items()})
    if variant.script:
        rewriting.directives_without(variant.script, rng.sample(list(Meaning), 9))
        rewriting.with_memory(rewriting.with_time(variant.script, 90_000), variant.sizes, 5e9)


def use_watched(path, seed, rng):
    content = path.read_bytes()
    sizes = sorted(rng.choices(range(len(content) + 1), k=rng.randint(2, 40)))
    sizes[rng.randrange(len(sizes))] = rng.randint(0, len(content))
    watched_timeline(InputFile(path.name, content), list(enumerate(sizes)))


# Each target's seeds, and what is done with a mutation of one.
TARGETS = {
    "tables": (
        lambda: files("tests/cli/tables/*", "tables/*__*", "faults/small/*.csv") + texts("runs.txt", TABLES),
        use_table,
    ),
    "logs": (lambda: samples(*APPS), use_tool_file),
    "descriptions": (lambda: files("src/perfcast/readers/apps/descriptions/*"), use_description),
    "progress": (
        lambda: (
            samples(*APPS)
            + files("src/perfcast/data/*.log")
            + texts("steps.csv", ["step,elapsed\n1,2\n5,9\n9,17\n"] * 9)
        ),
        use_progress,
    ),
    "plans": (lambda: texts("plan.csv", PLANS), use_plan),
    "sacct": (
        lambda: samples("sacct", ending="[!n]") + files("tests/history/listings/*") + beginnings("*.sacct"),
        use_jobs,
    ),
    "sacct-json": (lambda: samples("sacct", ending=".json"), use_jobs),
    "pbs": (lambda: samples("pbs"), use_jobs),
    "swf": (lambda: samples("swf") + beginnings("*.swf"), use_jobs),
    "job-tables": (lambda: texts("jobs.csv", JOB_TABLES) + beginnings("*.csv"), use_jobs),
    "scripts": (lambda: texts("job.sh", SCRIPTS), use_script),
    "resources": (lambda: texts("jobs.txt", RESOURCES), use_resources),
    "pilot-scripts": (lambda: texts("job.sh", map("".join, itertools.product(JOB_HEADS, JOB_BODIES))), use_job),
    "lammps-inputs": (
        lambda: texts("in", LAMMPS_INPUTS),
        lambda path, seed, rng: steps_asked(path, path.parent, ["-var", "n", "7"], rng.choice([None, 400])),
    ),
    "watched-logs": (lambda: samples(*APPS) + files("src/perfcast/data/*.log"), use_watched),
    "models": (lambda: files("tests/storage/stored/*/*.perfcast"), use_model),
    "histories": (lambda: files("tests/storage/stored/*/history.perfcast"), use_model),
    "harnesses": (lambda: samples(*HARNESSES), use_tool_file),
    "profiles": (lambda: samples("caliper", "cube"), use_profile),
    "extrap": (lambda: samples("extrap", "talpas"), use_tool_file),
    "sweeps": (
        lambda: texts("sweep.toml", [SWEEP]) + files("tests/sweeps/*/*.toml", "faults/small/*.toml"),
        lambda path, seed, rng: perfcast.Sweep(path).preview(),
    ),
    "sweep-output": (lambda: texts("out.txt", OUTPUTS) + files("tests/readers/samples/lammps/*"), use_output),
}


class Hang(BaseException):
    """Not an Exception, which the code around a library's parser would turn into a refusal."""


def interrupt(*_):
    raise Hang(f"still running after {HANG_SECONDS} CPU seconds")


def attempt(use, path, seed, rng):
    """How it ended ("used", "refused" or a kind of fault), and a fault's traceback."""
    faults = []

    def record(problem, frames):
        own = [frame for frame in frames if "/perfcast/" in frame.filename][-1:] or frames[-1:]
        kind = f"{type(problem).__name__}-{Path(own[0].filename).stem}-{own[0].lineno}"
        faults.append((kind, "".join(traceback.format_list(frames)) + f"{problem!r:.300}"))

    with warnings.catch_warnings():
        warnings.simplefilter("always")
        for harmless in (perfcast.PerfcastWarning, SyntaxWarning, ResourceWarning):
            warnings.simplefilter("ignore", harmless)
        warnings.filterwarnings("ignore", "Possible (nested )?set")  # Python's remark on a user's pattern
        warnings.showwarning = lambda warning, *_: record(warning, traceback.extract_stack()[:-2])
        ending = "refused"
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        try:
            with suppress(perfcast.PerfcastError):
                use(path, seed, rng)
                ending = "used"
        except (Exception, Hang) as error:
            record(error, traceback.extract_tb(error.__traceback__))
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    return faults[0] if faults else (ending, None)


def fuzz(target, seconds, first, out):
    """The number of inputs that ended each way. If the process dies, OUT/latest holds the input."""
    find_seeds, use = TARGETS[target]
    seeds, endings, deadline = find_seeds(), Counter(), time.process_time() + seconds
    for number in itertools.count(first):
        rng = random.Random(number)
        seed, content = rng.choice(seeds)
        shutil.rmtree(out / "latest", ignore_errors=True)
        path = out / "latest" / seed.parent.name / seed.name  # some formats have parameters in the folder's name
        path.parent.mkdir(parents=True)
        path.write_bytes(mutated(content, rng))
        ending, fault = attempt(use, path, seed, rng)
        endings[ending] += 1
        if fault and endings[ending] == 1:
            saved = shutil.copytree(out / "latest", out / ending, dirs_exist_ok=True)
            (saved / "traceback.txt").write_text(f"--seed {number}, from {seed}\n{fault}\n")
            print(f"{saved} (--seed {number}): {fault.splitlines()[-1]}", flush=True)
        if time.process_time() >= deadline:
            break
    return endings


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0, help="the number of the first input")
    parser.add_argument("--out", type=Path, help="for the faults; by default a new temporary folder")
    given = parser.parse_args()
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + SPARE_MEMORY,) * 2)
    signal.signal(signal.SIGPROF, interrupt)
    out = given.out or Path(tempfile.mkdtemp(prefix=f"fuzz-{given.target}-"))
    endings = fuzz(given.target, given.seconds, given.seed, out)
    print(f"{given.target}: {endings.total():,} inputs;", ", ".join(f"{n:,} {kind}" for kind, n in endings.items()))
    return bool(set(endings) - {"used", "refused"})


if __name__ == "__main__":
    sys.exit(main())
