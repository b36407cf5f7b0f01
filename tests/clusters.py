"""A pytest plugin that starts SeaweedFS and Dask on loopback, once for each process.

bucket                                # a new s3:// URL, with the keys for it in this process's environment
in_bucket(site, bucket, catalogue)    # sets the workspace's store; `catalogue` is a ServerDatabase, or None
cluster.address                       # a scheduler with two one-thread workers that cannot see `tmp_path`
with cluster.losing_a_worker(after=3): ...    # kills one that is busy, once the cluster has done three tasks
"""

import itertools
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.servers import PASSWORD

KEY, SECRET = "headwater", "open-sesame"


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in held]


def until(condition, log, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, log.read_text()[-5000:]
        time.sleep(0.02)
    return found


class Processes:
    def __init__(self, home=None):
        self.folder = Path(tempfile.mkdtemp(prefix="headwater-cluster-", dir=home))
        self.log = self.folder / "log"
        self._started = []

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def spawn(self, command, **environment):
        with self.log.open("ab") as log:
            options = {"stdout": log, "stderr": log, "cwd": self.folder, "env": os.environ | environment}
            self._started.append(subprocess.Popen(list(map(str, command)), **options))
        return self._started[-1]


class SeaweedFS(Processes):
    """An S3 server with one bucket."""

    _said = ""

    @staticmethod
    def program():
        beside = Path(__file__).parents[1] / ".ci/programs/bin"
        return shutil.which("weed") or shutil.which("weed", path=beside)

    def start(self):
        ports = iter(free_ports(8))
        ports = {
            f"{part}.port{kind}": next(ports)
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        user = {"name": KEY, "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        settings = ports | {
            "dir": self.folder, "ip": "127.0.0.1", "ip.bind": "127.0.0.1", "master.peers": "none",
            "master.telemetry": "false", "master.volumeSizeLimitMB": 4096, "volume.max": 32,
            "volume.minFreeSpace": 0, "filer.localSocket": "filer.sock", "s3": "true",
            "s3.config": "s3.json", "s3.port.iceberg": 0, "s3.iam": "false", "s3.localSocket": "s3.sock",
        }  # fmt: skip
        self.process = self.spawn([self.program(), "server", *(f"-{k}={v}" for k, v in settings.items())])
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self._numbers = itertools.count(1)
        until(lambda: self._listens(ports["s3.port"]), self.log)
        self._said = self.log.read_text()
        self._make_bucket()

    def __exit__(self, *_):
        super().__exit__()
        for left in re.findall(r"Unix socket (\S+-grpc-\d+\.sock)", self._said):
            Path(left).unlink(missing_ok=True)

    def folder_url(self):
        return f"s3://headwater/{next(self._numbers)}"

    @staticmethod
    def _listens(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def _make_bucket(self):
        # Arrow's client asks about the machine that it is on, unless told not to.
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        from pyarrow.fs import S3FileSystem

        place = {"endpoint_override": self.environment["AWS_ENDPOINT_URL"], "region": "us-east-1"}
        S3FileSystem(access_key=KEY, secret_key=SECRET, allow_bucket_creation=True, **place).create_dir(
            "headwater"
        )


class Dask(Processes):
    """`hidden` is a folder that workers find empty, where the system lets us arrange that."""

    def __init__(self, environment, hidden=None, workers=2, cores=None):
        super().__init__()
        self._environment, self._hidden, self._count, self._cores = environment, hidden, workers, cores
        self._names, self.workers = itertools.count(), {}

    def start(self):
        from distributed import Client

        port, dashboard = free_ports(2)
        self.address = f"tcp://127.0.0.1:{port}"
        where = ["--host", "127.0.0.1", "--port", port, "--dashboard-address", f"127.0.0.1:{dashboard}"]
        self.scheduler = self.spawn(
            [sys.executable, "-m", "distributed.cli.dask_scheduler", "--no-dashboard", *where]
        )
        for _ in range(self._count):
            self.add_worker()
        self.client = Client(self.address, timeout=120, set_as_default=False)
        self.client.wait_for_workers(self._count, timeout=120)

    def __exit__(self, *_):
        if hasattr(self, "client"):
            self.client.close()
        super().__exit__()

    def add_worker(self):
        number = next(self._names)
        (own := self.folder / str(number)).mkdir()
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, "--name", f"w{number}"]
        command += ["--nthreads", 1, "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
        command += ["--dashboard-address", "127.0.0.1:0", "--local-directory", own]
        if self._cores:
            command = ["taskset", "-c", self._cores[number], *command]
        if self._hidden and can_hide():
            hide = 'mount -t tmpfs none "$0" && exec "$@"'
            command = [*_UNSHARE, "sh", "-c", hide, self._hidden, *command]
        self.workers[f"w{number}"] = self.spawn(command, TMPDIR=str(own), **self._environment)

    def _done_and_busy(self):
        def look(dask_scheduler):
            busy = [worker.name for worker in dask_scheduler.workers.values() if worker.processing]
            return sum(p.state_counts["memory"] for p in dask_scheduler.task_prefixes.values()), busy

        return self.client.run_on_scheduler(look)

    @contextmanager
    def losing_a_worker(self, after):
        before, ended, killed = self._done_and_busy()[0], threading.Event(), []

        def kill():
            while not (killed or ended.wait(0.005)):
                done, busy = self._done_and_busy()
                if done >= before + after and busy:
                    killed.append(self.workers.pop(busy[0]))
                    killed[0].kill()

        (killer := threading.Thread(target=kill)).start()
        try:
            yield
        finally:
            ended.set()
            killer.join()
            if killed:
                self.add_worker()
                self.client.wait_for_workers(self._count, timeout=120)
        assert killed, "the work ended before a worker could be killed"


_UNSHARE = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else [])]


def can_hide():
    return shutil.which("unshare") and not subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode


def in_bucket(site, bucket, catalogue=None):
    settings = [f'{part} = "{bucket}/{part}"' for part in ("tables", "resources", "cache")]
    if catalogue:
        settings.append(f'catalogue = "{catalogue.url.replace(PASSWORD, "${CATALOGUE_PASSWORD}")}"')
    site.write("headwater.toml", "\n".join([*settings, (site.root / "headwater.toml").read_text()]))


@pytest.fixture(scope="session")
def seaweedfs():
    if not SeaweedFS.program():
        pytest.skip("SeaweedFS is not installed")
    with SeaweedFS() as server:
        yield server


@pytest.fixture
def bucket(seaweedfs, monkeypatch):
    for name, value in seaweedfs.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("CATALOGUE_PASSWORD", PASSWORD)
    return seaweedfs.folder_url()


@pytest.fixture(scope="session")
def cluster(seaweedfs, tmp_path_factory):
    with Dask(seaweedfs.environment, tmp_path_factory.getbasetemp()) as running:
        yield running
