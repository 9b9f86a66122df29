"""Logs, descriptions and plans: past each limit there is a refusal, under caps on memory and time."""

import re
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "readers/samples"
LOGS = ["gromacs", "vasp", "espresso", "cp2k", "castep", "namd", "amber", "openfoam", "wrf", "hpl", "osu", "gnu-time"]

OSU = "# OSU MPI Latency Test\n# Size  Latency (us)\n"
LOOP = "Loop time of 1.5 on 2 procs for 10 steps with 4 atoms\n"
DESCRIPTION = 'contains = "took"\n[values]\ntime = { role = "result", find = "took (.+)" }\n'
FILES = {
    "rows.log": OSU + "1 2.50\n" * 100_001,
    "banners.log": OSU * 100_001,
    "loops.log": LOOP * 100_001,
    "steps.log": "Starting time loop\n" + "ExecutionTime = 1 s  ClockTime = 1 s\n" * 1001,
    "steps.csv": "step,elapsed\n" + "1,2\n" * 5_000_001,
    "long.toml": DESCRIPTION + "#" * (64 << 10),
    "values.toml": DESCRIPTION + "".join(f"v{n} = {{ default = 1 }}\n" for n in range(100)),
    "runs.csv": "nodes,time [s]\n1,100\n2,52\n4,28\n8,16\n",
    "plan.csv": "nodes,count\n" + "2,1\n" * 10_001,
    "open.csv": "name,count\n" + "a,1\n" * 201,
}
CASES = {
    "show rows.log": "too many runs; the limit is 100,000",
    "show banners.log": "too many runs; the limit is 100,000",
    "show loops.log": "too many runs; the limit is 100,000",
    "eta steps.log": "too many steps; the limit is 1,000",
    "eta steps.log --regex Time.=.(?P<elapsed>1)": "matches too often; the limit is 1,000",
    "eta steps.csv": "rows; the limit is 5,000,000",
    "show steps.log --input-format long.toml": "larger than 64 KiB",
    "show steps.log --input-format values.toml": "at most 100",
    "budget runs.csv plan.csv": "1 to 10,000 rows",
    "budget runs.csv open.csv --deadline 1h": "More than 200 rows",
    "scaling runs.csv nodes=1:20001": "the limit is 20,000",
}
# Millions of lines would be slow.
LOWER_LIMITS = """
from perfcast.readers import logs
from perfcast.readers.apps import timeline
logs.MOST_MATCHES = timeline.MOST_TIMED_STEPS = 1000
"""


def test_each_limit_refuses_in_one_line(refusals, tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
    answers = refusals([command.split() for command in CASES], LOWER_LIMITS)
    for answer, message in zip(answers, CASES.values(), strict=True):
        assert re.fullmatch(f"error: .*{message}.*", answer.splitlines()[-1])


def test_no_shipped_pattern_backtracks_over_long_runs_of_one_character(capped, tmp_path):
    junk = "".join(unit * 300_000 + "\n" for unit in ("\n", " ", "1", "1.5 ", " \n"))
    for format in LOGS:
        text = next((SAMPLES / format).iterdir()).read_text()
        middle = text.index("\n", len(text) // 2) + 1
        (tmp_path / format).write_text(text[:middle] + junk + text[middle:])
    setup = f"import perfcast\nfor name in {LOGS}:\n    print(perfcast.read(name).attrs['format'])"
    assert capped("--version", setup=setup).stdout.split()[: len(LOGS)] == LOGS
