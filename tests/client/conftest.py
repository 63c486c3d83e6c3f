import pytest

from tests.support.api import Api
from tests.support.fleet import Fleet
from toolfleet import Client

FLOWS = {
    "echo": """
        schema: {input: {type: object, properties: {n: {type: integer}}}}
        tasks: [{type: aggregate, outputs: "{{ input }}"}]
        """,
    "gate": """
        tasks: [{id: ask, type: approval, prompt: Go on}]
        outputs: "{{ input }}"
        """,
    # Any signal can be sent to a run whose wait computes its name.
    "mail": "tasks: [{type: wait, wait_for: \"{{ 'go' }}\"}]",
}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """With no worker, which these workflows do not need."""
    with Fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        for name, text in FLOWS.items():
            fleet.deploy(text, name)
        yield fleet


@pytest.fixture(scope="module")
def api(fleet):
    return Api(fleet)


@pytest.fixture(params=["redis", "http"])
def way(request, fleet):
    """The arguments of a client."""
    if request.param == "redis":
        return {"settings": fleet.settings}
    api = request.getfixturevalue("api")
    return {"url": api.url, "token": api.token, "settings": fleet.settings}


@pytest.fixture
def client(way):
    with Client(**way) as client:
        yield client
