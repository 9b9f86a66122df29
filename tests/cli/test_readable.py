"""Answers as people read them: on a terminal, in a document and in a notebook."""

import io
import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import perfcast
from perfcast.runs.quantities import parse_duration
from perfcast.support.text import digits_within, format_duration, format_factor

pytestmark = pytest.mark.filterwarnings("ignore::perfcast.PerfcastWarning")


def seconds_in(text):
    """What is printed can be typed into an option such as --deadline."""
    return parse_duration(text.replace(",", ""))


@pytest.fixture(scope="module")
def dynamics(tmp_path_factory):
    """Synthetic: 10,000 steps of 2 fs take 40 + 1600 / nodes seconds. So 500 ns take 40.5 days on 16 nodes."""
    runs = pd.DataFrame({"nodes": [1, 2, 4, 8, 16, 32] * 2, "atoms": 1_400_000, "steps": 10_000})
    seconds = (40 + 1600 / runs["nodes"]) * ([1.005] * 6 + [0.995] * 6)
    path = tmp_path_factory.mktemp("dynamics") / "runs.csv"
    runs.assign(**{"time [s]": seconds, "ns_per_day": 0.02 * 86400 / seconds}).to_csv(path, index=False)
    perfcast.fit(path).save(path.with_suffix(".perfcast"))
    return path.with_suffix(".perfcast")


@pytest.mark.parametrize(
    ("seconds", "digits", "text"),
    [
        (4332353, 3, "50 d 3 h"),
        (4332353, 2, "50 d"),
        (36033225, 2, "420 d"),
        (7980, 2, "2 h 15 min"),
        (252, 3, "4 min 12 s"),
        (3590, 2, "1 h"),
        (86390, 3, "1 d"),
        (59.97, 3, "1 min"),
        (12.34, 3, "12.3 s"),
        (0.00034, 3, "340 µs"),
        (0, 3, "0 s"),
    ],
)
def test_a_duration_has_the_unit_that_suits_its_size(seconds, digits, text):
    assert format_duration(seconds, digits) == text


@settings(derandomize=True, deadline=None)
@given(st.floats(1e-3, 1e9), st.sampled_from([2, 3, 4]))
def test_a_duration_is_only_rounded(seconds, digits):
    assert seconds_in(format_duration(seconds, digits)) == pytest.approx(seconds, rel=0.051 if digits == 2 else 0.021)


def test_a_wider_interval_supports_fewer_digits():
    assert [digits_within(100, 100 - reach, 100 + reach) for reach in (40, 5, 0.5)] == [2, 3, 4]
    assert [format_factor(factor) for factor in (2048, 4, 1.04)] == ["2,000 times", "4 times", "1.04 times"]


def test_the_answer_comes_first_and_a_few_lines_follow(dynamics):
    command = [sys.executable, "-m", "perfcast", "predict", dynamics.with_suffix(".csv"), "nodes=128", "ns=500"]
    heading, answer, *rest = subprocess.check_output(command, stderr=subprocess.STDOUT, text=True).splitlines()
    assert heading.split() == ["nodes", "ns", "time", "90%", "interval", "ns/day"]
    _, _, time, _, rate = re.split(r"\s{2,}", answer.strip())
    assert seconds_in(time) == pytest.approx(52.5 * 25_000, rel=0.2) and time.endswith(" d")
    assert float(rate) * seconds_in(time) / 86400 == pytest.approx(500, rel=0.06)
    assert len(rest) <= 4 and all(any(name in line for line in rest) for name in ("nodes=128", "steps=250M"))


def test_the_summary_is_for_verbose_and_never_precedes_an_error(cli, dynamics):
    data = dynamics.with_suffix(".csv")
    assert "Noise floor" not in cli("predict", data, "nodes=4").err
    assert "Noise floor" in cli("predict", dynamics, "nodes=4", "--verbose").err
    failed = cli("predict", data, "nodse=4")
    assert failed.code == 2 and failed.err.startswith("error:")


@pytest.mark.parametrize("command", ["predict", "scaling", "best", "budget"])
def test_csv_and_json_keep_plain_numbers_and_every_command_has_the_rate(cli, dynamics, command):
    rows = pd.read_csv(io.StringIO(cli(command, dynamics, "nodes=16", "ns=500", "--format", "csv").out))
    row = rows[rows["nodes"] == 16].iloc[0]
    assert row["predicted"] == pytest.approx(140 * 25_000, rel=0.02)
    assert row["ns_per_day"] == pytest.approx(500 * 86400 / row["predicted"])
    assert json.loads(cli(command, dynamics, "nodes=16", "ns=500", "--format", "json").out)
    assert re.search(r" 4[01] d", cli(command, dynamics, "nodes=16", "ns=500").out)


@pytest.mark.parametrize(
    ("values", "column", "rate"),
    [
        ({"ns": 500, "dt": "4fs"}, "ns_per_day", 0.04 * 86400 / 100),
        ({"years": 2, "dt": "30min"}, "years_per_day", 10_000 / 17520 * 86400 / 100),
        ({"samples": 1e9, "samples_per_step": 256}, "samples_per_s", 10_000 * 256 / 100),
    ],
)
def test_runs_without_a_rate_get_that_of_the_work_asked_for(values, column, rate):
    runs = pd.DataFrame({"nodes": [1, 2, 4, 8], "steps": 10_000, "seconds": [400, 200, 100, 50]})
    assert perfcast.predict(runs, {"nodes": 4, **values})[column].iloc[0] == pytest.approx(rate, rel=0.02)


def test_a_setting_that_is_named_like_a_result_is_shown_as_it_is(cli, tmp_path):
    runs = pd.DataFrame({"efficiency": [0.25, 0.5, 1, 2], "seconds": [400, 200, 100, 50]})
    perfcast.fit(runs, params="efficiency").save(tmp_path / "model.perfcast")
    assert cli("predict", tmp_path / "model.perfcast", "efficiency=0.5").out.splitlines()[1].split()[0] == "0.5"


def test_scaling_draws_bars_in_proportion_and_marks_the_predicted_ones(cli, dynamics):
    lines = cli("scaling", dynamics, "nodes=128").out.splitlines()
    assert lines[0].startswith("Strong scaling with atoms=1.4M") and "up to nodes=16" in lines[0]
    bars = {int(line.split()[0]): line for line in lines if re.match(r" *\d+ +[█░]", line)}
    start = next(line for line in lines if line.startswith("nodes  speed-up")).index("efficiency")
    assert bars[32][start:].count("█") / bars[1][start:].count("█") == pytest.approx(1640 / 90 / 32, abs=0.03)
    assert [nodes for nodes, line in bars.items() if "░" in line] == [128]


def test_the_help_groups_the_commands_by_job(cli):
    groups = dict(re.findall(r"^(\w.*):\n((?:  .*\n)+)", cli("--help").out, re.MULTILINE))
    assert re.findall(r"^  (\w+)", groups["Repeat the studies of two papers"], re.MULTILINE) == ["compare", "surrogate"]
    assert {"scaling", "budget"} <= set(groups["Write a proposal"].split())
    assert all(text.rstrip().endswith(".") and "..." not in text for text in groups.values())


def test_a_markdown_table_says_all_that_its_reader_needs(cli, dynamics):
    caption, _, heading, _, *rows = cli(
        "scaling", dynamics, "nodes=64", "ns=500", "--format", "markdown"
    ).out.splitlines()
    assert (
        caption.startswith("Table: Strong scaling of a run of 500 ns with 1,400,000 atoms.")
        and "10,000 steps" in caption
    )
    assert heading == "| Nodes | Time | 90% interval | ns/day | Speed-up | Efficiency | Node-hours | Basis |"
    assert [row.split(" | ")[-1] for row in rows] == ["measured speed |"] * 6 + ["predicted |"]


def test_a_budget_needs_no_file_and_is_no_less_than_its_times_add_up_to(cli, dynamics):
    chosen = perfcast.budget(dynamics, values="ns=500 count=3")
    (row,) = chosen.rows.to_dict("records")
    assert row["nodes"] == 16 and 1 <= chosen.total / (3 * 16 * row["predicted"] / 3600) + 1e-9 < 1.1
    assert perfcast.budget(dynamics, {"nodes": 16, "ns": [500], "count": 3}).total == pytest.approx(chosen.total)
    assert perfcast.budget(dynamics, {"ns": 500, "count": 3}).total == pytest.approx(chosen.total)
    assert cli("budget", dynamics, "ns=500", "count=3").out.strip() == repr(chosen)
    assert perfcast.budget(dynamics, values="ns=500 deadline=110d").rows["nodes"].tolist() == [8]
    data = dynamics.with_suffix(".csv")
    assert "name one file or folder" in cli("budget", data, data, "ns=500").err


def test_the_latex_compiles_with_no_package_and_stays_on_the_page(cli, dynamics, tmp_path, missing):
    if not shutil.which("pdflatex"):
        missing("needs pdflatex")
    names = [r"a_b \input{x} 5% #1 $2 &", '[*] <i> ^~| "q"', "αβ-tubulin Δ µ × é"]
    plan = tmp_path / "plan.csv"
    pd.DataFrame({"name": names * 14, "nodes": 16, "ns": 500, "count": 2}).to_csv(plan, index=False)
    tables = [
        cli("scaling", dynamics, "nodes=64", "ns=500", "--format", "latex").out,
        cli("budget", dynamics, plan, "--time-limit", "24h", "--format", "latex").out,
    ]
    document = "\n".join([r"\documentclass{article}\begin{document}", *tables, r"\end{document}"])
    (tmp_path / "proposal.tex").write_text(document)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "proposal.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    assert "Overfull" not in done.stdout and "too large" not in done.stdout
    assert document.count(r"\caption") == 3 and document.count(r"\textbf{Total}") == 1


def test_values_may_be_keywords(scaling_model):
    point = {"ranks": [2, 8], "size": 2000, "solver": "cg"}
    assert scaling_model.predict(**point).tolist() == scaling_model.predict(point).tolist()
    assert (
        scaling_model.predict({"ranks": [2, 8]}, size=2000, solver="cg").tolist()
        == scaling_model.predict(point).tolist()
    )
    assert scaling_model.predict_table(level=0.5, **point).equals(scaling_model.predict_table(point, 0.5))
    assert scaling_model.predict_interval(**point)[1].tolist() == scaling_model.predict_interval(point)[1].tolist()
    with pytest.raises(perfcast.PerfcastError, match="ranks"):
        scaling_model.predict(point, ranks=4)


def test_results_and_figures_display_in_a_real_kernel(dynamics):
    from jupyter_client import KernelManager

    manager = KernelManager(transport="ipc", ip=str(dynamics.with_name("kernel")))
    manager.start_kernel()
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(120)

        def shown(code):
            data = {}
            reply = client.execute_interactive(
                code, output_hook=lambda own: data.update(own["content"].get("data", {}))
            )
            assert reply["content"]["status"] == "ok", reply["content"]
            return data

        assert "Noise floor" in shown(f"import perfcast; model = perfcast.load({str(dynamics)!r}); model")["text/html"]
        budget = shown("perfcast.budget(model, {'name': '<b>$x$', 'nodes': 16, 'ns': 500})")["text/html"]
        assert "node-hours" in budget and "&lt;b&gt;" in budget and "<b>" not in budget
        assert "Time limit" in shown("perfcast.walltime(model, {'nodes': 16})")["text/html"]
        assert shown("[*perfcast.figures(model).values()][0]")["image/png"].startswith("iVBOR")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
