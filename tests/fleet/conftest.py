import pytest

from tests.support.fleet import Fleet

MARKER = "marker-9f3a/7c+1e"


@pytest.fixture(scope="module")
def docker_fleet(tmp_path_factory):
    """A scheduler and two workers on Docker, whose environment holds a secret."""
    with Fleet(tmp_path_factory.mktemp("fleet"), "docker", PAY_TOKEN=MARKER) as fleet:
        fleet.workers, fleet.secret = fleet.up(2), MARKER
        yield fleet
