from contextlib import closing

import pytest

from tests.faults.shop import Shop
from tests.support.redis_proxy import RedisProxy


@pytest.fixture
def shop(tmp_path):
    with Shop(tmp_path) as shop:
        yield shop


@pytest.fixture
def proxy(shop):
    with closing(RedisProxy(shop.redis.port)) as proxy:
        yield proxy
