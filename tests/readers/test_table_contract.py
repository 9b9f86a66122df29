"""What every reader promises. A new format adds its sample to SAMPLES."""

import gzip
import io
import random
from contextlib import suppress

import pandas as pd
import pytest
from mutation import with_wrong_bytes

from perfcast import PerfcastError, read
from perfcast.readers.formats import TABLES

RUNS = pd.DataFrame({"solver": ["cg", "none", "amg"], "ranks": [1, 2, 4], "time": [8.25, None, 0.1]})


def workbook():
    file = io.BytesIO()
    RUNS.to_excel(file, index=False)
    return file.getvalue()


SAMPLES = {
    "csv": lambda: RUNS.to_csv(index=False).encode(),
    "json": lambda: RUNS.to_json(orient="records", lines=True).encode(),
    "xlsx": workbook,
    "parquet": RUNS.to_parquet,
}


@pytest.fixture(params=TABLES)
def name(request):
    return request.param


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_is_recognised_by_content_and_left_unchanged(name, pack, tmp_path):
    path, content = tmp_path / "runs", pack(SAMPLES[name]())
    path.write_bytes(content)
    runs = read(path)
    pd.testing.assert_frame_equal(runs, RUNS)
    assert runs.attrs == {"sources": [str(path)], "format": name, "units": {}, "notes": []}
    assert path.read_bytes() == content


def test_a_cut_file_gives_a_table_or_a_clear_error(name, read_content):
    content = SAMPLES[name]()
    for length in range(0, len(content), len(content) // 60 + 1):
        with suppress(PerfcastError):
            assert 0 < len(read_content(content[:length])) <= len(RUNS)


def test_a_mutated_file_gives_a_table_or_a_clear_error(name, read_content):
    rng, content = random.Random(0), SAMPLES[name]()
    for _ in range(150):
        with suppress(PerfcastError):
            assert len(read_content(with_wrong_bytes(content, rng))) > 0


def test_another_format_is_refused(name, read_content):
    with pytest.raises(PerfcastError, match=r"runs\.csv"):
        read_content(SAMPLES["parquet" if name != "parquet" else "csv"](), input_format=name)
