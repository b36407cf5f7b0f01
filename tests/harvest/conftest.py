import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from tests.harvest.engines import RUN_OPTIONS, Podman
from tests.harvest.streams import Harvesting


@pytest.fixture
def graph(site):
    return Harvesting(site)


@pytest.fixture(scope="session")
def _podman():
    if not (shutil.which("podman") and shutil.which("runc")):
        pytest.skip("podman and runc are not installed")
    # Podman refuses a long path for its sockets.
    folder = Path(tempfile.mkdtemp(prefix="podman-", dir="/tmp"))
    yield (engine := Podman(folder))
    engine("rm", "--all", "--force", "--time", "0")
    engine("rmi", "--all", "--force")
    # For a user who is not root, Podman leaves a process to hold its namespace open.
    for pid_file in folder.rglob("pause.pid"):
        os.kill(int(pid_file.read_text()), signal.SIGTERM)
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def podman(_podman, monkeypatch):
    monkeypatch.setenv("HEADWATER_CONTAINER_ENGINE", _podman.setting)
    monkeypatch.setenv("HEADWATER_CONTAINER_OPTIONS", RUN_OPTIONS)
    return _podman
