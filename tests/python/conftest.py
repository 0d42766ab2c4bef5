import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def shared():
    folder = Path(os.environ.get("TENON_TEST_DATA", ROOT.parent / "shared"))
    if not folder.is_dir():
        pytest.skip(f"there is no test data at {folder}")
    return folder
