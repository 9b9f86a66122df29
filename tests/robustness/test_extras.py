import sys

import pytest

from perfcast import PerfcastError
from perfcast.support.errors import optional_import


@pytest.mark.parametrize(
    ("mark", "command"),
    [
        ("pyvenv.cfg", r"pip install 'openpyxl>=[\d.]+'\.$"),
        ("pipx_metadata.json", r"pipx install .*\[excel\]"),
        ("uv-receipt.toml", r"uv tool install .*\[excel\]"),
    ],
)
def test_a_missing_extra_names_the_tool_that_installed_perfcast(tmp_path, monkeypatch, mark, command):
    (tmp_path / mark).touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    with pytest.raises(PerfcastError, match=f"Run {command}"):
        optional_import("no_such_module", "excel", "A workbook")


def test_an_extra_whose_library_does_not_load(tmp_path, monkeypatch):
    (tmp_path / "broken_extra.py").write_text("raise OSError('libcudnn.so.9: cannot open shared object file')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(PerfcastError, match="does not load: libcudnn"):
        optional_import("broken_extra", "torch", "dnn")
