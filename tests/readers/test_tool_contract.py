"""What the reader of every tool's format promises. A new format adds files to samples/NAME/."""

import gzip
import random
import shutil
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from mutation import with_wrong_bytes

from perfcast import PerfcastError, read
from perfcast.api.frames import from_frame
from perfcast.readers.formats import TOOLS
from perfcast.runs.target import choose_target

SAMPLES = Path(__file__).parent / "samples"
FILES = [file for file in sorted(SAMPLES.glob("*/**/*")) if file.is_file()]


@pytest.fixture(params=FILES, ids=lambda file: str(file.relative_to(SAMPLES)))
def sample(request, tmp_path):
    """A copy beside its companions, and its format."""
    relative = request.param.relative_to(SAMPLES)
    shutil.copytree(SAMPLES / relative.parts[0], tmp_path / relative.parts[0])
    return tmp_path / relative, relative.parts[0]


def measurements(runs, target):
    return set(runs[target].dropna()) if target in runs else set()


def test_every_format_has_a_sample():
    assert {file.relative_to(SAMPLES).parts[0] for file in FILES} == set(TOOLS)


def test_is_recognised_by_content_and_left_unchanged(sample):
    path, format = sample
    content, runs = path.read_bytes(), read(path)
    assert runs.attrs["format"] == format
    assert measurements(runs, choose_target(from_frame(runs)).name)
    assert path.read_bytes() == content
    nameless = path.with_name("nameless")
    nameless.write_bytes(gzip.compress(content))
    assert read(nameless).attrs["format"] == format


def test_is_found_in_a_folder(sample):
    path, format = sample
    for other in path.parent.iterdir():
        shutil.rmtree(other) if other.is_dir() else other == path or other.unlink()
    (path.parent / "job.sh").write_text("#!/bin/sh\nsrun ./app\n")
    pd.testing.assert_frame_equal(read(path.parent), read(path))
    assert read(path.parent).attrs["format"] == format


def test_a_cut_off_record_is_no_measurement(sample):
    path, format = sample
    content, whole = path.read_bytes(), read(path)
    target = choose_target(from_frame(whole)).name
    lengths = {*range(1, len(content), len(content) // 12 + 1), *range(max(len(content) - 16, 1), len(content))}
    for length in lengths:
        path.write_bytes(content[:length])
        with suppress(PerfcastError):
            assert measurements(read(path, input_format=format), target) <= measurements(whole, target), length


def test_a_mutated_file_gives_a_table_or_a_clear_error(sample):
    path, _ = sample
    rng, content = random.Random(0), path.read_bytes()
    for _ in range(20):
        path.write_bytes(with_wrong_bytes(content, rng))
        with suppress(PerfcastError):
            assert len(read(path)) > 0


@pytest.mark.parametrize("format", TOOLS)
def test_another_format_is_refused(format, read_content):
    with pytest.raises(PerfcastError, match=r"runs\.csv"):
        read_content("Dear all,\nthe machine is down today.\n", input_format=format)
