import uuid

import pytest

from tests.support.sandboxes import ISOLATING_NAMES, SANDBOX_NAMES, opened_sandbox, remove_containers


def _leaving_nothing(name):
    installation = f"test-{uuid.uuid4().hex}"
    with opened_sandbox(name, installation=installation, pool_size=4) as sandbox:
        yield sandbox
    assert remove_containers(name, installation) == 0


@pytest.fixture(scope="module", params=SANDBOX_NAMES)
def sandbox(request):
    yield from _leaving_nothing(request.param)


@pytest.fixture(scope="module", params=ISOLATING_NAMES)
def isolated(request):
    yield from _leaving_nothing(request.param)


@pytest.fixture(scope="module")
def bare():
    """For what a harness does, which is the same in every sandbox."""
    yield from _leaving_nothing("none")
