"""The manual and the examples stay true."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import perfcast
from perfcast.runs.quantities import parse_duration

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("*/README.md")])


def blocks(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL))


def run_commands(page, folder):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", blocks(page, "sh")], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_readme_prints_what_it_shows(tmp_path):
    assert run_commands("README.md", tmp_path).strip() == blocks("README.md", "text").strip()
    subprocess.run([sys.executable, "-c", blocks("README.md", "python")], check=True, capture_output=True)


def test_the_readme_gives_the_real_budget_of_its_proposal(shared, cli):
    total = blocks("README.md", "console").splitlines()[-1]
    assert total in cli("budget", shared / "studies/archer", "ns=500", "--format", "latex").err


def test_the_tutorial_gives_a_good_budget_and_a_good_prediction_for_the_new_machine(tmp_path):
    printed = run_commands("docs/tutorial.md", tmp_path)
    assert (tmp_path / "report.html").stat().st_size > 0
    core_seconds = 20 * 16 * (20 + 4000 / 16 + 24) + 500 * 64 * (20 + 16000 / 64 + 36)
    total = re.search(r"Total: (\S+) core-hours", printed)[1].replace(",", "")
    assert float(total) == pytest.approx(core_seconds / 3600, rel=0.3)
    time = re.split(r"\s{2,}", printed.splitlines()[-1].strip())[2]
    assert parse_duration(time) == pytest.approx(20 + 8000 / 64 / 2 + 36, rel=0.3)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs/python.md").read_text()
    assert [name for name in perfcast.__all__ if not getattr(perfcast, name) or f"`{name}" not in page] == [
        "__version__"
    ]


@pytest.mark.parametrize("file", sorted(ROOT.glob("examples/*/sweep.toml")), ids=lambda file: file.parent.name)
def test_an_example_sweep_loads(file):
    assert len(perfcast.Sweep(file).candidates()) > 10


def test_the_shipped_kernel_runs_show_the_cliffs_of_two_cores():
    model = perfcast.fit(ROOT / "examples/kernels/measurements.csv", where="kernel=trapezoid")
    assert [cliff.below for cliff in model.cliffs] == [2, 4, 6]


def test_benchmarks_import_only_what_exists():
    trees = [ast.parse(path.read_text()) for path in (ROOT / "benchmarks").rglob("*.py")]
    imports = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    own = [node for node in imports if (node.module or "").startswith("perfcast")]
    assert own
    for node in own:
        __import__(node.module, fromlist=[alias.name for alias in node.names])
        assert all(hasattr(sys.modules[node.module], alias.name) for alias in node.names), ast.unparse(node)
