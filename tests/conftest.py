import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's measurements, which is not part of the project."""
    folder = Path(os.environ.get("PERFCAST_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("needs the public measurements; set PERFCAST_SHARED to their folder")
    return folder
