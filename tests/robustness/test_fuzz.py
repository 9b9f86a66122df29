"""Damaged input is used or refused with a PerfcastError. PERFCAST_FUZZ_SECONDS=30 searches on for that long."""

import bz2
import itertools
import json
import lzma
import os
import random
import time
import traceback
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from mutation import SWEEP, TABLES, damaged, retyped, with_damaged_lines

import perfcast
from perfcast.runs.expressions import Expression
from perfcast.runs.grid import parse_numbers
from perfcast.support.files import MODEL_MANIFEST
from perfcast.sweeps.launchers.description import description_files, load_description

pytestmark = pytest.mark.filterwarnings(
    "ignore::perfcast.PerfcastWarning", "ignore::SyntaxWarning", "ignore:Possible nested set"
)

SAMPLES = Path(__file__).parents[1] / "readers" / "samples"


def fuzz(attempt, rounds):
    """Fails with a seed for each place that raised something else, or if nothing was ever used or ever refused."""
    deadline = time.monotonic() + float(os.environ.get("PERFCAST_FUZZ_SECONDS", 0))
    faults, endings = {}, set()
    for seed in itertools.takewhile(lambda seed: seed < rounds or time.monotonic() < deadline, itertools.count()):
        try:
            attempt(random.Random(seed))
            endings.add("used")
        except perfcast.PerfcastError:
            endings.add("refused")
        except Exception as error:
            frame = [frame for frame in traceback.extract_tb(error.__traceback__) if "perfcast/" in frame.filename][-1:]
            faults.setdefault(str(frame), f"seed {seed}: {error!r:.100} {frame}")
    assert not faults, "\n".join(faults.values())
    assert endings == {"used", "refused"}


def test_tables_and_logs(tmp_path):
    files = sorted(file for file in SAMPLES.rglob("*") if file.is_file())
    texts = [(file.name, file.read_text("latin-1")) for file in files] + [("runs.txt", text) for text in TABLES] * 4

    def attempt(rng):
        name, text = rng.choice(texts)
        (tmp_path / name).write_bytes(damaged(text, rng).encode("latin-1" if "\0" in text else "utf-8", "replace"))
        perfcast.read(tmp_path / name)

    fuzz(attempt, 100)


def test_damaged_files_beside_whole_ones(tmp_path):
    """Lines are lost or repeated, and the format is named, so that the reader sees what it would not recognise."""
    files = sorted(file for file in SAMPLES.rglob("*") if file.is_file())

    def attempt(rng):
        whole = rng.choice(files)
        text = with_damaged_lines(whole.read_text("latin-1"), rng)
        (tmp_path / whole.name).write_bytes(text.encode("latin-1", "replace"))
        options = rng.choice([{}, {}, {}, {"exclusive": True}, {"reduce": "mean"}])
        data = [tmp_path / whole.name, whole][: rng.randint(1, 2)]
        perfcast.read(data, input_format=whole.relative_to(SAMPLES).parts[0], **options)

    fuzz(attempt, 100)


def test_the_timers_and_stated_lines_of_logs(tmp_path):
    """Beside a whole run that took far longer, so that their lines are compared."""
    timers = " init_run : 1.0s CPU 2.0s WALL\n Called by init_*:\n wfcinit : 1.0s CPU 1.5s WALL\n General routines\n"
    stated = "     nspin = 2; xc: PBE0 on node7\n pw.x -in a.in -nk 4 --fast\n     number of atoms"
    whole = (SAMPLES / "espresso/md.out").read_text().replace("     number of atoms", stated)
    whole = whole.replace("     PWSCF  ", f"{timers}     PWSCF  ")
    (tmp_path / "slow.out").write_text(whole.replace("1h 5m WALL", "9h 5m WALL"))

    def attempt(rng):
        lines = rng.choice([damaged, with_damaged_lines])(whole, rng).splitlines(keepends=True)
        text = rng.choice(["", "", " 0: "]).join(["", *lines]).encode(errors="replace")
        packed = rng.choice([bytes, bytes, bz2.compress, lzma.compress])(text)
        (tmp_path / "fast.out").write_bytes(packed[: rng.choice([None, None, None, -9])])
        perfcast.describe(perfcast.read(tmp_path / "*.out", input_format="espresso"), region=rng.choice([None, "*"]))

    fuzz(attempt, 30)


def test_json_of_the_wrong_shape(tmp_path):
    files = sorted(file for file in SAMPLES.glob("*/*.[jJ][sS][oO][nN]") if file.stem != "interrupted")
    documents = {file: json.loads(file.read_text()) for file in files}
    with zipfile.ZipFile(experiment := SAMPLES / "extrap-experiment" / "means.extra-p") as archive:
        documents[experiment] = json.loads(archive.read("experiment.json"))

    def attempt(rng):
        whole = rng.choice(list(documents))
        text, path = json.dumps(retyped(documents[whole], rng)), tmp_path / whole.name
        if whole == experiment:
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("experiment.json", text)
        else:
            path.write_text(text.replace('"x"', rng.choice(['"x"', r'"\ud800"', "1e999"])))
        perfcast.read([path, whole][: rng.randint(1, 2)], input_format=whole.parent.name)

    fuzz(attempt, 200)


def test_listings_of_jobs(tmp_path):
    files = [file for name in ("qstat", "bjobs", "flux") for file in sorted((SAMPLES / name).iterdir())]

    def attempt(rng):
        whole = rng.choice(files)
        text = whole.read_text()
        if whole.suffix == ".json" and rng.random() < 0.7:
            text = json.dumps(retyped(json.loads(text), rng))
        else:
            text = rng.choice([damaged, with_damaged_lines])(text, rng)
        (tmp_path / "jobs").write_text(text)
        options = {"input_format": rng.choice([None, whole.parent.name]), "jobs": rng.random() < 0.5}
        perfcast.read(tmp_path / "jobs", **options)

    fuzz(attempt, 60)


def test_descriptions_of_schedulers(tmp_path):
    """And damaged lists of jobs, with the whole description: a damaged pattern may take any time."""
    lists = {"pbs": "qstat/jobs.txt", "lsf": "bjobs/delimited.txt", "flux": "flux/default.txt"}
    files = {description_files()[name]: (SAMPLES / file).read_text() for name, file in lists.items()}
    shipped = {path: load_description(path) for path in files}
    request = {"nodes": "2", "tasks": "8", "cpus_per_task": "4", "time": "90", "account": "a", "partition": "q"}

    def attempt(rng):
        path, damage = rng.choice(list(files)), rng.choice([damaged, with_damaged_lines])
        list(shipped[path].jobs_in(damage(files[path] + "7|perfcast-1|EXIT|TERM_OWNER\n" * 5, rng)))
        (tmp_path / "site.toml").write_text(damage(path.read_text(), rng))
        description = load_description(tmp_path / "site.toml")
        description.flags(dict(rng.sample(sorted(request.items()), rng.randint(0, len(request)))))

    fuzz(attempt, 60)


def test_patterns(tmp_path):
    log = tmp_path / "p4_n100" / "out.txt"
    log.parent.mkdir()
    log.write_text("size 100\ntook 1.5 s\ntook 1.7 s\n")

    def attempt(rng):
        patterns = {"regex": r"took (?P<time>\S+) (s|ms){1,2}", "path_pattern": "p{ranks}_n{size}/*.txt"}
        chosen = rng.choice(list(patterns))
        perfcast.read(log, **patterns | {chosen: damaged(patterns[chosen], rng)})

    fuzz(attempt, 100)


def test_expressions_and_ranges():
    table = pd.DataFrame({"n": [1, 2], "kind": ["a", "b"]})
    values = {name: column.to_numpy() for name, column in table.items()}
    expressions = ["n <= 2 and kind in ('a', 'b')", "max(n, 2) ** -log2(n) if not `n` % 2 else 'a'", "1 < n = 2"]

    def attempt(rng):
        if rng.random() < 0.5:
            Expression(damaged(rng.choice(expressions), rng))(values)
        else:
            parse_numbers("n", damaged("1,2:64:x2,1k:4k:1k,0.5:2", rng), rng.choice([None, "s", "B"]))

    fuzz(attempt, 500)


def test_sweep_files(tmp_path):
    def attempt(rng):
        (tmp_path / "sweep.toml").write_text(damaged(SWEEP, rng))
        perfcast.Sweep(tmp_path / "sweep.toml").preview()

    fuzz(attempt, 150)


def test_journals(tmp_path, cli):
    header, *lines = (SAMPLES / "sweep" / "journal.jsonl").read_text().splitlines()

    def attempt(rng):
        events = lines.copy()
        at = rng.randrange(len(events) - 1)
        events[at] = json.dumps(retyped(json.loads(events[at]), rng))
        (tmp_path / "journal.jsonl").write_text("\n".join([header, *events[: rng.choice([1, 99, 99])], ""]))
        cli("run", tmp_path, "--status")
        perfcast.read(tmp_path)

    fuzz(attempt, 30)


def test_model_files(tmp_path, scaling_model):
    scaling_model.save(tmp_path / "whole.perfcast")
    with zipfile.ZipFile(tmp_path / "whole.perfcast") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members[MODEL_MANIFEST])

    def attempt(rng):
        with zipfile.ZipFile(tmp_path / "damaged.perfcast", "w") as archive:
            for name, content in (members | {MODEL_MANIFEST: json.dumps(retyped(manifest, rng))}).items():
                archive.writestr(name, content)
        model = perfcast.load(tmp_path / "damaged.perfcast")
        model.predict_table({"ranks": [4, 64], "size": 2000, "solver": "cg"})
        str(model)

    fuzz(attempt, 60)


def test_a_caliper_node_that_is_its_own_parent_is_refused(tmp_path):
    (tmp_path / "run.cali").write_text("__rec=node,id=20,attr=8,data=x,parent=20\n__rec=globals,ref=20\n")
    with pytest.raises(perfcast.PerfcastError, match="line 1"):
        perfcast.read(tmp_path / "run.cali")


def test_a_path_field_with_an_odd_name_is_refused():
    with pytest.raises(perfcast.PerfcastError, match="path pattern"):
        perfcast.read("runs", path_pattern="p{ranks²}")
