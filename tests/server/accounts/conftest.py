import pytest

from headwater.server import accounts, reading


@pytest.fixture
def served(serve):
    """Without the other subjects, whose services take time to start."""
    return serve(subjects=[reading.subject, accounts.subject])
