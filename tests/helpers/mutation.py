"""Ways to damage input, and two inputs to damage, for the tests and for benchmarks/fuzz.py."""

import copy
import re

WORDS = [
    *["0", "-1", "1e999", "1e-999", "nan", "inf", "null", "true", "[]", "{}", "[[1]]", "1:2:3", "1,5", "5%"],
    *["3ms", "2GiB", ">9", "²", "٣", "µ", "é", "{x}", "{n}", "n", "**", "x2", "~x"],
    *"\"',;:|#=(){}[]\\/*.-\t\n\0 ",
    "",
    "9" * 400,
    "9" * 5000,
]
VALUES = [None, True, -1, 0, 1.5, 10**12, 10**400, float("nan"), "", "x", [], [[]], [None], [10**9, 10**9], {}]
TABLES = [
    "ranks,size,solver,time (s)\n1,1k,cg,9.5\n2,2k,cg,5\n4,1k,gmres,>3\n8,2k,gmres,1:30\n",
    "# ranks  time\n1   9,5 s\n2   500 ms\n4   failed\n",
    "| n | time |\n|---|---|\n| 1 | 2.5 |\n| 2 | 1.5 |\n",
    '[{"n": 1, "p": {"a": [2, 2]}, "time": [1.5, 1.6]}, {"n": 2, "p": {"a": [1, 4]}, "time": [2.5]}]',
]
SWEEP = """command = ["echo", "{n}", "{m}", "{kind}"]
repeats = 2
timeout = "{n}m"
constraints = ["n * 2 <= 64"]
[parameters]
n = { from = 1, to = 8, factor = 2 }
kind = ["a", "b"]
[derived]
m = "n * 10"
[environment]
THREADS = "{n}"
[templates]
"in.txt" = "sweep.toml"
[metrics]
time = { pattern = 'took (\\S+)', unit = "ms" }
[design]
kind = "grid"
"""


def damaged(text, rng):
    pieces = re.findall(r"[\w.]+|\W", text)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(pieces) + 1)
        pieces[at : at + rng.choice([0, 1, 1, 1, 1, 1, 8, 200])] = [rng.choice(rng.choice([WORDS, pieces or WORDS]))]
    return "".join(pieces)


def retyped(document, rng):
    """A copy of a JSON value, with one entry replaced."""
    parent = document = copy.deepcopy(document)
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.92):
            parent[key] = rng.choice(VALUES)
            return document
        parent = parent[key]


def with_damaged_lines(text, rng):
    """Some lines are lost, or give way to another line or a damaged one."""
    lines = text.splitlines(keepends=True) or [""]
    at = rng.randrange(len(lines))
    lines[at : at + rng.choice([1, 1, 3, 99])] = rng.choice([[], [rng.choice(lines)], [damaged(lines[at], rng)]])
    return "".join(lines)


def with_wrong_bytes(content, rng):
    mutated = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        mutated[rng.randrange(len(mutated))] = rng.choice(b'\0\xff\n\t ,;|"#+:.-=e09[]{}')
    return bytes(mutated)
