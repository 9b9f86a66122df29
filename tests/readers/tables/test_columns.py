import pytest

from perfcast import PerfcastError


@pytest.fixture
def read_column(read_content):
    def read_it(header, texts, **options):
        rows = "".join(f'{number},"{text}"\n' for number, text in enumerate(texts))
        return read_content(f"n,{header}\n{rows}", **options)

    return read_it


@pytest.mark.parametrize(
    ("header", "texts", "values", "unit", "note"),
    [
        ("x [ms]", ["9", "2 s"], [0.009, 2], "s", "from ms to seconds"),
        ("x", ["1:02:03", "1-02:03:04", "250 ms"], [3723, 93784, 0.25], "s", "to seconds"),
        ("x", ["1:30", "45"], [90, 45], "s", "clock='hh:mm'"),
        ("x", ["4M", "16k", "1e6", "1,000,000"], [4e6, 16e3, 1e6, 1e6], None, "k is 1000"),
        ("x", ["2GiB", "512B"], [2**31, 512], "B", "Ki is 1024"),
        ("x [MB]", ["2GB", "5"], [2000, 5], "MB", "sizes"),
        ("x", ["1,500", "20"], [1500, 20], None, "decimal=','"),
        ("x", ["1.5 GB/s", "2 GB/s"], [1.5, 2], "GB/s", ""),
        ("x", ["1", "", "FAILED", "nan", "N/A", "error", "OOM", "-", "TIMEOUT"], [1] + [None] * 8, None, "'FAILED'"),
        ("x [s]", ["1", "None", "2"], [1, None, 2], "s", "'None'"),
        ("x", ["9007199254740993", "1"], [9007199254740993, 1], None, ""),
    ],
)
def test_quantities(header, texts, values, unit, note, read_column, cells):
    runs = read_column(header, texts)
    assert cells(runs)["x"] == values
    assert runs.attrs["units"].get("x") == unit
    assert note in " ".join(runs.attrs["notes"])


def test_whole_numbers_are_integers_unless_one_is_missing(read_column):
    kinds = [read_column("x", texts)["x"].dtype for texts in (["1.0", "2k"], ["1", ""], ["1", "2.5"], ["FAILED"])]
    assert kinds == ["int64", "float64", "float64", "float64"]


def test_the_clock_option(read_column):
    assert list(read_column("time", ["1:30"], clock="hh:mm")["time"]) == [5400]


def test_a_time_out_keeps_its_bound(read_column, cells):
    runs = read_column("time [min]", ["1", ">60", "TIMEOUT", "timeout after 2h"])
    assert cells(runs)["time"] == [60, None, None, None]
    assert cells(runs)["time_at_least"] == [None, 3600, None, 7200]
    assert runs.attrs["units"] == {"time": "s", "time_at_least": "s"}


@pytest.mark.parametrize(
    "labels",
    ["auto 16 32", "none 16 32", "none NA off", "121.pop2 104.milc", "1 2 2x2", "v1.2 1 2", "1d 2d 3d", "ok FAILED"],
)
def test_labels_stay_text(labels, read_column):
    assert list(read_column("x", labels.split())["x"]) == labels.split()


def test_labels_that_are_spelt_nearly_alike_are_noted(read_column):
    assert "'cg' and 'CG' in x apart" in read_column("x", ["cg", "amg", "CG"]).attrs["notes"][0]


def test_versions_stay_text(read_column):
    assert list(read_column("mpi version", ["4.1", "4.10"])["mpi_version"]) == ["4.1", "4.10"]


@pytest.mark.parametrize(("header", "slip"), [("x", "1.2.3"), ("x", "12O"), ("time", "slow"), ("x [s]", "3 GB")])
def test_a_slip_is_an_error(header, slip, read_column):
    with pytest.raises(PerfcastError, match=rf"runs\.csv, line 4: '{slip}' in column '{header.split()[0]}'"):
        read_column(header, ["1", "2", slip, "4"])


def test_the_output_of_show_reads_back(read_content, cells):
    runs = read_content("flags,time [s],time_at_least [s]\n'-O2,0.1,\n'=x,,60\n'-,3,\n'tis,4,\n")
    assert cells(runs) == {
        "flags": ["-O2", "=x", "-", "'tis"],
        "time": [0.1, None, 3, 4],
        "time_at_least": [None, 60, None, None],
    }
