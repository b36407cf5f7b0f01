"""A pytest plugin that starts real PostgreSQL and MariaDB servers on loopback, once for each process.

database = postgresql.database()      # new and empty
database.url                          # with its password
database.sql("select 1") == [(1,)]
with postgresql.stopped(): ...        # or stop() and start()
"""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

USER, PASSWORD = "loader", "open-sesame"
MEMORY = Path("/dev/shm")


class ServerDatabase(NamedTuple):
    server: "Server"
    name: str

    @property
    def url(self):
        return f"{self.server.scheme}://{USER}:{PASSWORD}@127.0.0.1:{self.server.port}/{self.name}"

    def connect(self):
        """The driver's own connection, which commits each statement."""
        return self.server.connect(self.name)

    def sql(self, *statements):
        """The rows of the last statement."""
        with closing(self.connect()) as connection:
            cursor = connection.cursor()
            for statement in statements:
                cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []


class Server:
    """`options` are for the server's command line. A durable one waits for the disk, as a real one does."""

    scheme = home = ""
    # The signals for a quick, clean stop and for a crash.
    stopping = crashing = None

    def __init__(self, *options, durable=False):
        self.options, self.durable = options, durable
        self._numbers = itertools.count(1)
        self._process = None

    def __enter__(self):
        # Each PostgreSQL database is hundreds of files, which a disk is slow to make and to delete.
        roomy = MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 4 * 2**30
        home = MEMORY if roomy and not self.durable else None
        self.folder = Path(tempfile.mkdtemp(prefix=f"headwater-{self.scheme}-", dir=home))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        # Neither server likes to run as root.
        self._as = {"user": "nobody"} if os.getuid() == 0 else {}
        if self._as:
            shutil.chown(self.folder, "nobody")
        subprocess.run(self._installer(), check=True, capture_output=True, cwd=self.folder, **self._as)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        shutil.rmtree(self.folder, ignore_errors=True)

    def database(self):
        name = f"test_{next(self._numbers)}"
        ServerDatabase(self, self.home).sql(f"CREATE DATABASE {name}")
        return ServerDatabase(self, name)

    def start(self):
        with (self.folder / "log").open("ab") as log:
            command = [*self._command(), *self.options]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder, **self._as)
        deadline = time.monotonic() + 60
        while not self._answers():
            assert self._process.poll() is None, (self.folder / "log").read_text()
            assert time.monotonic() < deadline, (self.folder / "log").read_text()
            time.sleep(0.03)

    def stop(self, *, crash=False):
        self._process.send_signal(self.crashing if crash else self.stopping)
        self._process.wait()

    @contextmanager
    def stopped(self, *, crash=False):
        self.stop(crash=crash)
        try:
            yield
        finally:
            self.start()

    def _answers(self):
        import psycopg
        import pymysql

        try:
            self.connect(self.home).close()
        except (psycopg.OperationalError, pymysql.OperationalError):
            return False
        return True


class PostgreSQL(Server):
    scheme, home = "postgresql", "postgres"
    stopping, crashing = signal.SIGINT, signal.SIGQUIT

    @staticmethod
    def program(name="postgres"):
        debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
        return shutil.which(name) or (str(debian[-1]) if debian else None)

    def connect(self, name):
        import psycopg

        return psycopg.connect(ServerDatabase(self, name).url, autocommit=True)

    def _installer(self):
        (self.folder / "password").write_text(PASSWORD)
        options = f"-D data -U {USER} --pwfile password -A scram-sha-256 -E UTF8 --locale C --no-sync"
        return [self.program("initdb"), *options.split()]

    def _command(self):
        options = f"-D data -h 127.0.0.1 -p {self.port} -c unix_socket_directories="
        return [self.program(), *options.split(), *([] if self.durable else ["-F"])]


class MariaDB(Server):
    scheme, home = "mysql", "mysql"
    stopping, crashing = signal.SIGTERM, signal.SIGKILL

    @staticmethod
    def program(name="mariadbd"):
        return shutil.which(name) or shutil.which(name, path="/usr/sbin")

    def connect(self, name):
        import pymysql

        place = {"host": "127.0.0.1", "port": self.port, "database": name, "ssl_disabled": True}
        return pymysql.connect(user=USER, password=PASSWORD, autocommit=True, local_infile=True, **place)

    def _common(self):
        quick = [] if self.durable else ["--innodb-log-file-size=16M", "--debug-no-sync"]
        return ["--no-defaults", f"--datadir={self.folder}/data", f"--tmpdir={self.folder}", *quick]

    def _installer(self):
        grant = f"GRANT ALL ON *.* TO {USER}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION;\n"
        (self.folder / "init.sql").write_text(grant)
        return [self.program("mariadb-install-db"), *self._common(), "--skip-test-db", "--skip-name-resolve"]

    def _command(self):
        places = f"--bind-address=127.0.0.1 --port={self.port} --socket={self.folder}/socket"
        init = f"--init-file={self.folder}/init.sql"
        return [self.program(), *self._common(), *places.split(), "--skip-name-resolve", init]


def _running(kind):
    if not kind.program():
        pytest.skip(f"the {kind.__name__} server is not installed")
    with kind() as server:
        yield server


@pytest.fixture(scope="session")
def postgresql():
    yield from _running(PostgreSQL)


@pytest.fixture(scope="session")
def mariadb():
    yield from _running(MariaDB)


@pytest.fixture(params=["postgresql", "mariadb"])
def server(request):
    """Each of the two in turn."""
    return request.getfixturevalue(request.param)
