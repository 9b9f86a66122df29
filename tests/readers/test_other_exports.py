"""Output that no reader takes is named, with the export that works."""

import pytest

from perfcast import PerfcastError, read

CONSOLE = """Benchmark                Time             CPU   Iterations
----------------------------------------------------------
BM_Sort/8            64000 ns         1459 ns            3
BM_Sort/16          256000 ns          471 ns            3
"""
COMPLEXITY = "BM_Sort_BigO  14560000.00 (1)      618.94 (1)\nBM_Sort_RMS            161 %            61 %\n"
REFUSED = {
    "Google Benchmark's console output.*--benchmark_format=json": CONSOLE + COMPLEXITY,
    "hyperfine's console output.*--export-json": "Benchmark 1: a\n  Time (mean \u00b1 \u03c3):   3.6 ms\n",
    "AsciiDoc.*--export-json": '[cols="<,>"]\n|===\n| Command \n| Mean [ms] \n\n| `a` \n| 3.6 \n|===\n',
    "ReFrame's console output.*perflogs": "[ReFrame Setup]\n  version: 4.10.4\n",
    "`jube run`.*jube result": "a,b\n1,4\n\n>>>> Benchmark information and further useful commands:\n",
    "JUBE's XML.*jube result": '<?xml version="1.0" encoding="UTF-8"?>\n<jube version="2.5.1">\n</jube>\n',
    "scorep-score.*profile.cubex": "\nEstimated aggregate size of event trace:   40GB\n",
    "OTF2 trace.*profile.cubex": b"\x03BOTF2\x00\x03\x02\x03\x00",
    "Cube 3.*cube3to4": '<?xml version="1.0" encoding="UTF-8"?>\n\n<cube version="3.0">\n</cube>\n',
    "Extra-P 3.*--save-experiment": b"\x11\0\0\0EXTRAP_EXPERIMENT\x03\0\0\x001.0",
    "what Extra-P prints.*its input": "Callpath: main\n\tMetric: time\n\t\tModel: 1.5 + 2 * p\n",
    "LaTeX.*CSV": "\\begin{tabular}{rr}\nCores & Time (s) \\\\\n\\hline\n1 & 9.5 \\\\\n2 & 5.1 \\\\\n\\end{tabular}\n",
    "SQLite.*sqlite3": b"SQLite format 3\0\x10\0\x01\x01",
}


@pytest.mark.parametrize("message", REFUSED)
def test_it_is_named_as_a_file_and_in_a_folder(message, tmp_path):
    content = REFUSED[message]
    (tmp_path / "output").write_bytes(content if isinstance(content, bytes) else content.encode())
    for data in (tmp_path / "output", tmp_path):
        with pytest.raises(PerfcastError, match=f"output: this is .*{message}"):
            read(data)


@pytest.mark.parametrize(
    ("content", "column", "value", "export"),
    [
        (CONSOLE, "time", 64e-6, "--benchmark_format=json"),
        ("| Command | Mean [s] | Min [s] | Max [s] |\n|---|---|---|---|\n| `a` | 2 | 1 | 3 |\n", "mean", 2, "-json"),
        ('[\n{"function":"main","count":1,"time.inclusive.duration":33}\n]\n', "count", 1, "CALI_CONFIG=spot"),
    ],
)
def test_what_makes_a_table_is_read_with_a_note(content, column, value, export, read_content):
    runs = read_content(content)
    assert runs[column][0] == pytest.approx(value)
    assert export in runs.attrs["notes"][-1]


def test_a_pattern_still_reads_it(read_content):
    assert read_content(CONSOLE + COMPLEXITY, regex=r"/(?P<n>\d+) +(?P<time>\d+ ns)")["n"].tolist() == [8, 16]
