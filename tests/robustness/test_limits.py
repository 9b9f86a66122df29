"""Past each limit of docs/limits.md there is a refusal, under caps on memory and time."""

import gzip
import io
import json
import os
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

from perfcast.storage.file import FORMAT
from perfcast.support.files import MODEL_MANIFEST


def table(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [header, *rows]).encode()


def model_with_a_huge_array():
    archive, array = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(array, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(MODEL_MANIFEST, json.dumps({"format": FORMAT, "version": 1, "model": {"array": 0}}))
        file.writestr("arrays/0.npy", array.getvalue())
    return archive.getvalue()


def parquet_of_many_rows():
    pytest.importorskip("pyarrow")
    return pd.DataFrame({"time": np.zeros(5_000_001, np.int8)}).to_parquet()


SWEEP = b'command = ["echo", "{n}"]\n%s\n[parameters]\nn = { from = 1, to = %d, step = 1 }\n'
CASES = {
    "unpacked": ("show", lambda: gzip.compress(bytes(1 << 20)) * 8000, "unpacks to more than 64 MiB"),
    "rows": ("show", lambda: b"n,time\n" + b"1,2\n" * 5_000_001, "rows; the limit is 5,000,000"),
    "parquet rows": ("show", parquet_of_many_rows, "rows; the limit is 5,000,000"),
    "columns": ("show", lambda: table([f"c{n}" for n in range(10_001)], [range(10_001)] * 2), "10,001 columns"),
    "cells": ("show", lambda: json.dumps([{f"c{n}": 1} for n in range(8000)]).encode(), "64,000,000 cells"),
    "line": ("show", lambda: b"1," * 10**7, "the limit is 1,000,000"),
    "nesting": ("show", lambda: b'{"a":' * 100_000, "nested too deeply"),
    "labels": ("fit", lambda: table(["kind", "time"], [(f"k{n // 2}", n + 1) for n in range(1002)]), "limit is 500"),
    "expression": (f"fit --where {'n+' * 1001}n", lambda: b"n,time\n1,2\n", "the limit is 2000"),
    "grid": ("suggest a=1:2000 b=1:2000", lambda: b"a,b,time\n1,1,2\n2,2,3\n", "the limit is 2,000,000"),
    "array": ("predict n=1", model_with_a_huge_array, "damaged"),
    "sweep nesting": ("run --dry-run", lambda: b"a = " + b"[" * 100_000, "not valid TOML"),
    "sweep file": ("run --dry-run", lambda: b"#" * (17 << 20), "larger than 16 MiB"),
    "template": ("run --dry-run", lambda: SWEEP % (b"templates = { a = '/dev/zero' }", 2), "larger than 256 MiB"),
    "sweep repeats": ("run --dry-run", lambda: SWEEP % (b"repeats = 1_000_000_000", 2), "repeats"),
    "sweep warm-ups": ("run -o out", lambda: SWEEP % (b"warmups = 1_000_000_000", 2), "warmups"),
    "sweep runs": ("run -o out", lambda: SWEEP % (b"repeats = 10_000", 100_000), "runs; the limit is 100,000"),
    "sampled runs": (
        "run --dry-run",
        lambda: SWEEP % (b"repeats = 101\ndesign = { kind = 'random', points = 1000 }", 2000),
        "101,000 runs",
    ),
    "adaptive runs": (
        "run --dry-run",
        lambda: SWEEP % (b"repeats = 101\ndesign = { kind = 'adaptive', batch = 1000, budget = 1 }", 2000),
        "101,000 runs",
    ),
}


# Filling a whole GiB is slow.
LOWER_LIMITS = """
from perfcast.readers import input_file
input_file.UNPACKED_LIMIT = input_file.LARGEST_FILE = 64 << 20
"""


def test_each_limit_refuses_in_one_line(refusals, tmp_path):
    commands, messages = [["show", "/dev/zero"]], ["larger than 64 MiB"]
    for name, (command, content, message) in CASES.items():
        (tmp_path / name).write_bytes(content())
        verb, *flags = command.split()
        commands.append([verb, name, *flags])
        messages.append(message)
    answers = refusals(commands, LOWER_LIMITS)
    for answer, message in zip(answers, messages, strict=True):
        assert re.fullmatch(f"error: .*{message}.*\n", answer)


def test_under_a_tight_memory_limit(capped, tmp_path):
    (tmp_path / "runs.csv.gz").write_bytes(gzip.compress(b"n,time\n1,2\n2,3\n"))
    (tmp_path / "core").touch()
    os.truncate(tmp_path / "core", 8 << 30)  # sparse
    setup = """import contextlib, perfcast
print(perfcast.read("example:lammps").empty)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (100 << 20),) * 2)
print(len(perfcast.read("runs.csv.gz")))
with contextlib.suppress(SystemExit):
    main(["show", "core"])"""
    result = capped("show", "/dev/zero", setup=setup)
    assert result.stdout == "False\n2\n"
    assert re.fullmatch("error: core is larger than 1024 MiB.*\nerror: out of memory.*\n", result.stderr)
