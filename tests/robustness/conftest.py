import os
import subprocess
import sys

import pytest

MEMORY, SECONDS = 3 << 30, 60


@pytest.fixture
def capped(tmp_path):
    """Start the command line in `tmp_path` under caps on memory and CPU time, after the Python lines in `setup`."""

    def start(*arguments, setup="", **streams):
        script = f"""
import os, resource, signal, sys
from perfcast.cli import main
resource.setrlimit(resource.RLIMIT_AS, ({MEMORY}, {MEMORY}))
resource.setrlimit(resource.RLIMIT_CPU, ({SECONDS}, {SECONDS}))
{setup}
main()
"""
        return subprocess.run(
            [sys.executable, "-c", script, *arguments],
            cwd=tmp_path,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONUNBUFFERED": ""},
            text=True,
            timeout=4 * SECONDS,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
        )

    return start


IN_TURN = """
for arguments in {commands}:
    try:
        main(arguments)
    except SystemExit as stop:
        print(f"exit {{stop.code}}", file=sys.stderr)
"""


@pytest.fixture
def refusals(capped):
    """The stderr of each command that exits with 2. They share a process, which takes longer to start than they do."""

    def run(commands, setup):
        return capped("--version", setup=setup + IN_TURN.format(commands=commands)).stderr.split("exit 2\n")[:-1]

    return run
