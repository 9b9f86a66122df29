import pytest

from perfcast import read


@pytest.fixture
def read_content(tmp_path):
    """Read text or bytes as the file runs.csv."""

    def read_it(content, **options):
        path = tmp_path / "runs.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(path, **options)

    return read_it


@pytest.fixture
def cells():
    """A table as lists by column, with None for a missing cell."""
    return lambda runs: runs.astype(object).where(runs.notna(), None).to_dict("list")
