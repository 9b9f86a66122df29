"""The manual and the examples stay true."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import perfcast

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
    assert (folder / "report.html").stat().st_size > 0
    return done.stdout


def numbers_in(text):
    return [float(cell) for cell in text.split() if re.fullmatch(r"[\d.]+", cell) and cell != "."]


def test_the_readme_prints_what_it_shows(tmp_path):
    shown = numbers_in(blocks("README.md", "text"))
    printed = numbers_in(run_commands("README.md", tmp_path))[-len(shown) :]
    assert printed == pytest.approx(shown, rel=0.03)
    subprocess.run([sys.executable, "-c", blocks("README.md", "python")], check=True, capture_output=True)


def test_the_tutorial_gives_a_good_budget_and_a_good_prediction_for_the_new_machine(tmp_path):
    printed = run_commands("docs/tutorial.md", tmp_path)
    core_seconds = 20 * 16 * (20 + 4000 / 16 + 24) + 500 * 64 * (20 + 16000 / 64 + 36)
    assert float(re.search(r"Total: (\S+) core-hours", printed)[1]) == pytest.approx(core_seconds / 3600, rel=0.3)
    assert numbers_in(printed.splitlines()[-1])[2] == pytest.approx(20 + 8000 / 64 / 2 + 36, rel=0.3)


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
