from pathlib import Path

import pytest


@pytest.fixture
def samples():
    return Path(__file__).parents[1] / "samples"


@pytest.fixture
def formats(shared):
    return shared / "formats"
