import pytest
from support.harness import StationHarness
from support.redis_server import RedisServer


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture
def harness(tmp_path, postgres_url):
    with StationHarness(tmp_path, postgres_url) as harness:
        yield harness
