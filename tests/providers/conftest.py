import pytest

from tests.providers.supplying import Supplier


@pytest.fixture
def supplier(site):
    return Supplier(site)
