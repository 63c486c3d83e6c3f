"""The pytest plugin. Every pytest run loads it, so all else is imported only once the fixture is used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from toolfleet.testing.runner import WorkflowRunner


@pytest.fixture(scope="session")
def run_workflow(pytestconfig: pytest.Config) -> Iterator["WorkflowRunner"]:
    """Run a Toolfleet workflow with mocks: `run_workflow("my_project", {"order": "A1"}, scenario="happy")`."""
    from toolfleet.testing.runner import open_runner

    with open_runner(pytestconfig.rootpath) as runner:
        yield runner
