"""Runs strangers' SQL in processes that are kept warm, and killed when they pass a limit.

    pool = QueryPool(workspace.path)
    frame = pool.query("SELECT * FROM bikes", Scope(frozenset({"bikes"})))
    pool.close()

A query that is wrong or not allowed is a UsageError. The calls block, and may come from many threads.
"""

import io
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from threading import BoundedSemaphore, Lock
from typing import NamedTuple

import polars as pl
import psutil

from headwater.model.errors import HeadwaterError, UsageError
from headwater.model.limits import GIB, MIB
from headwater.publish.scope import Scope

QUERY_CHARACTERS = 100_000
# How long a process has to start, and to stop a query by itself before it is killed.
_START_SECONDS, GRACE_SECONDS = 60, 1
_LOOK_SECONDS = 0.02
_WAIT_SECONDS = 10


class QueryLimitError(HeadwaterError):
    """A query took too long or too much memory, or its result is too large."""


class BusyError(HeadwaterError):
    """Every process is taken. Trying again may help."""


class SqlLimits(NamedTuple):
    seconds: float = 30
    memory_bytes: int = GIB
    rows: int = 100_000
    result_bytes: int = 128 * MIB
    # Whether a result with more rows is cut short. Otherwise it is refused.
    cut: bool = False


class Question(NamedTuple):
    sql: str
    scope: Scope
    limits: SqlLimits
    values: Mapping[str, object] | None


# The first byte of a reply, for each kind of failure. The rest is its message.
FAILURES: dict[bytes, type[HeadwaterError]] = {b"U": UsageError, b"L": QueryLimitError, b"E": HeadwaterError}
ROWS = b"R"
_USUAL = SqlLimits()


def out_of_time(limits: SqlLimits) -> QueryLimitError:
    return QueryLimitError(f"The query was stopped after {limits.seconds:g} s.")


def out_of_memory(limits: SqlLimits) -> QueryLimitError:
    most = limits.memory_bytes / MIB
    return QueryLimitError(f"The query was stopped: it passed the memory limit of {most:,.0f} MiB.")


class _Worker:
    def __init__(self, root: Path) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "headwater.publish.pool_worker", root, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
        self._line, self._watched = Connection(ours.detach()), psutil.Process(self._process.pid)
        self._idle_bytes = 0

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def grown_by(self) -> int:
        with suppress(psutil.Error):
            return int(self._watched.memory_info().rss) - self._idle_bytes
        return 0

    def ask(self, question: Question) -> bytes:
        try:
            if not self._idle_bytes:
                if not self._line.poll(_START_SECONDS):
                    raise BusyError("The server is too busy to start a query. Try again shortly.")
                self._line.recv_bytes()
                self._idle_bytes = self.grown_by()
            self._line.send(question)
            deadline = time.monotonic() + question.limits.seconds + GRACE_SECONDS
            while not self._line.poll(_LOOK_SECONDS):
                if time.monotonic() > deadline:
                    raise out_of_time(question.limits)
                if self.grown_by() > question.limits.memory_bytes:
                    raise out_of_memory(question.limits)
            return self._line.recv_bytes()
        except (EOFError, OSError):
            raise QueryLimitError("The query was stopped: its process ended.") from None

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()


class QueryPool:
    """At most `size` queries run at once. Processes start when they are first needed."""

    def __init__(self, root: Path, size: int = 2) -> None:
        self._root, self._turns, self._lock = root, BoundedSemaphore(size), Lock()
        self._idle: list[_Worker] = []
        self._all: set[_Worker] = set()

    def query(
        self, sql: str, scope: Scope, limits: SqlLimits = _USUAL, values: Mapping[str, object] | None = None
    ) -> pl.DataFrame:
        """The result of one SELECT over what `scope` shows. `values` are bound to `$name`."""
        if len(sql) > QUERY_CHARACTERS:
            raise UsageError(f"A query may be at most {QUERY_CHARACTERS:,} characters long.")
        if "\0" in sql or sql.encode(errors="replace").decode() != sql:
            raise UsageError("The query holds something that is not text.")
        with self._worker(limits) as worker:
            reply = worker.ask(Question(sql, scope, limits, values))
        if failure := FAILURES.get(reply[:1]):
            raise failure(reply[1:].decode())
        return pl.read_ipc_stream(io.BytesIO(reply[1:]))

    def warm(self) -> None:
        """Starts a process, so that the first query need not wait for one."""
        with self._lock:
            if not self._all:
                self._idle.append(self._started())

    def close(self) -> None:
        """Also ends the queries that are running."""
        with self._lock:
            workers, self._all, self._idle = self._all, set(), []
        for worker in workers:
            worker.kill()

    def _started(self) -> _Worker:
        self._all.add(worker := _Worker(self._root))
        return worker

    @contextmanager
    def _worker(self, limits: SqlLimits) -> Iterator[_Worker]:
        if not self._turns.acquire(timeout=_WAIT_SECONDS):
            raise BusyError("Too many queries are running. Try again shortly.")
        try:
            with self._lock:
                self._all = {worker for worker in self._all if worker.alive}
                self._idle = [worker for worker in self._idle if worker in self._all]
                worker = self._idle.pop() if self._idle else self._started()
            fit = False
            try:
                yield worker
                # Memory that it has not given back would count against the next query.
                fit = worker.grown_by() < limits.memory_bytes // 4
            finally:
                if fit:
                    with self._lock:
                        self._idle.append(worker)
                else:
                    worker.kill()
        finally:
            self._turns.release()
