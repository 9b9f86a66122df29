"""Text from the data never drives a terminal or a spreadsheet."""

import csv
import io
import json

import pandas as pd
import pytest

import perfcast

LEVELS = ["=1+1", "@[red]x\x1b]0;title\x07", "a\r=2\x9b"]
NAME = "+kind\x1b[2J"
COMMANDS = [
    "show runs.json",
    "fit runs.json --method knn",
    "fit runs.json --by NAME --method law --jobs 1",
    "predict m.perfcast nodes=2 --points points.json",
    "predict g.perfcast nodes=64",
    "best m.perfcast",
    "suggest m.perfcast nodes=3,6",
    "split =a\x07.perfcast @b.perfcast --nodes 8",
    "check m.perfcast slow.json",
    "run sweep.toml --dry-run",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    runs = pd.MultiIndex.from_product([[1, 2, 4, 8], LEVELS], names=["nodes", NAME]).to_frame(index=False)
    runs["time"] = (20 + runs.index % 3) / runs["nodes"]
    runs.to_json(folder / "runs.json", orient="records")
    runs[[NAME]].to_json(folder / "points.json", orient="records")
    runs.assign(time=9 * runs["time"]).to_json(folder / "slow.json", orient="records")
    runs = perfcast.read(folder / "runs.json")
    perfcast.fit(runs).save(folder / "m.perfcast")
    perfcast.fit(runs, by=runs.columns[1], method="law", jobs=1).save(folder / "g.perfcast")
    for name in ("=a\x07", "@b"):
        perfcast.fit(runs[["nodes", "time"]], method="law").save(folder / f"{name}.perfcast")
    (folder / "sweep.toml").write_text(f'command = ["echo", "{{kind}}"]\n[parameters]\nkind = {json.dumps(LEVELS)}\n')
    return folder


@pytest.mark.parametrize("format", ["table", "csv"])
@pytest.mark.parametrize("command", COMMANDS)
def test_text_stays_text(command, format, folder, cli, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    name = perfcast.read("runs.json").columns[1]
    result = cli(*(name if word == "NAME" else word for word in command.split(" ")), "--format", format)
    assert result.code == command.startswith("check"), result.err
    assert result.out and (result.out + result.err).replace("\n", "").isprintable()
    if format == "csv":
        cells = [cell for row in csv.reader(io.StringIO(result.out)) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]


def test_a_csv_file_keeps_its_text_and_its_rows(folder, cli):
    rows = list(csv.reader(io.StringIO(cli("show", folder / "runs.json", "--format", "csv").out, newline=None)))
    assert [row[1] for row in rows[1:4]] == ["'=1+1", f"'{LEVELS[1]}", "a\n=2\x9b"]
