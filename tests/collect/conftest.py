import pytest

from tests.collect.publishers import Collecting, Publisher


@pytest.fixture
def publishers():
    started = []

    def start(*arguments, **options):
        started.append(Publisher(*arguments, **options))
        return started[-1]

    yield start
    for server in started:
        server.shutdown()
        server.server_close()


@pytest.fixture
def web(publishers):
    return publishers()


@pytest.fixture
def places(site):
    return Collecting(site)
