import sys

import pytest

from tests.collect.conftest import publishers, web  # noqa: F401
from tests.faults.disks import Disk

pytest.register_assert_rewrite("tests.faults.works", "tests.faults.trials", "tests.faults.victims")


@pytest.fixture(scope="session")
def _nursery(tmp_path_factory):
    from tests.faults.victims import Nursery

    if sys.platform != "linux":
        pytest.skip("forking after the libraries have loaded is safe only on Linux")
    nursery = Nursery(tmp_path_factory.mktemp("nursery"))
    with nursery.process:
        yield nursery


@pytest.fixture
def nursery(_nursery, tmp_path, monkeypatch):
    # What a killed command leaves in the system's temporary folder goes with the test.
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    yield _nursery
    _nursery.clear()


@pytest.fixture
def disk(nursery, tmp_path, monkeypatch):
    with Disk(tmp_path / "disk") as disk:
        monkeypatch.setenv("TMPDIR", str(disk.path))
        yield disk
