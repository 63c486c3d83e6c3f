import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="session")
def copy_example(tmp_path_factory):
    """Runs write beside a project, so each gets a copy, without what a developer's own runs have left."""

    def copy(name):
        left_by_runs = shutil.ignore_patterns(".toolfleet", ".env", "reports", "*.db")
        return shutil.copytree(EXAMPLES / name, tmp_path_factory.mktemp("example") / name, ignore=left_by_runs)

    return copy
