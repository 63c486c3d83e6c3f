import pytest

from tests.support.api import Api
from tests.support.fleet import Fleet

GATE = """
schema:
  input: {type: object, properties: {n: {type: integer}}}
tasks:
  - {id: ask, type: approval, prompt: Go on}
outputs: "{{ input }}"
"""


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """With no worker. `gate` waits for an approval, and then gives its input back."""
    with Fleet(tmp_path_factory.mktemp("fleet"), TOOLFLEET_MAX_VALUE_BYTES="1m", HOOK_SECRET="s3cret") as fleet:
        fleet.deploy(GATE, "gate")
        yield fleet


@pytest.fixture(scope="module")
def api(fleet):
    return Api(fleet)


@pytest.fixture
def admin(api):
    with api.client() as client:
        yield client


@pytest.fixture
def run(fleet):
    return fleet.start({"n": 1}, "gate")
