import pytest

from tests.scheduler.rig import Rig
from tests.support.fleet import RedisServer


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    server = RedisServer(tmp_path_factory.mktemp("redis"), "--appendfsync", "no")
    yield server
    server.close()


@pytest.fixture
def rig(redis_server, tmp_path):
    """A test whose runs have all ended must leave no key behind once they expire."""
    redis_server.client.flushall()
    rig = Rig(redis_server, tmp_path)
    yield rig
    counts = rig.operations.counts()
    if not (counts["running"] or counts["waiting"] or counts["paused"] or rig.redis.exists("tf:schedules")):
        assert rig.stray_keys() == set()
    rig.store.connection.close()
