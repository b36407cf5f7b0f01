"""Long work, off the request, with its progress and then its result kept for whoever asks."""

import logging
import os
import pickle
import shutil
import subprocess
import sys
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryDirectory
from threading import Event, RLock, Semaphore, Thread
from typing import Any, Literal

from fastapi import HTTPException

from headwater.access.errors import NotFoundError
from headwater.api.managing import errand
from headwater.api.managing.errand import Errand
from headwater.collect.process import tied
from headwater.server.state import Server

_AT_ONCE, _MOST_WAITING, _MOST_KEPT, _KEPT_SECONDS = 3, 20, 100, 86_400
_CUT_SHORT = (
    f"It was cut short. It may have run out of memory, or past {errand.LONGEST_SECONDS // 60} minutes."
)
_log = logging.getLogger("headwater.server")


@dataclass
class Task:
    title: str
    errand: Errand
    by: str
    # The pages to go to if it fails, and once it is done.
    back: str
    then: str = ""
    # A file that is deleted with the last task that has it.
    staged: Path | None = None
    # Work that runs no rule and reads no publisher's file needs no process of its own.
    apart: bool = True
    id: str = field(default_factory=lambda: token_hex(8))
    status: Literal["waiting", "running", "done", "failed"] = "waiting"
    progress: tuple[str, int, int] = ("Starting", 0, 0)
    result: Any = None
    message: str = ""
    started: float = field(default_factory=time.time)
    ended: Event = field(default_factory=Event)
    process: "subprocess.Popen[bytes] | None" = None

    def hear(self, kind: str, content: Any) -> None:
        if self.ended.is_set():
            return
        if kind == "progress":
            self.progress = content
            return
        if kind == "done":
            self.result, self.status = content, "done"
        else:
            self.message, self.status = content, "failed"
        self.ended.set()

    def stop(self) -> None:
        self.hear("failed", "It was stopped.")
        if self.process:
            self.process.kill()


@dataclass
class _Standing:
    task: Task
    version: Hashable
    subject: Hashable
    is_seen: bool = False


class Tasks:
    def __init__(self, server: Server) -> None:
        self._home = server.store.scratch / "_managing"
        self._tasks: dict[str, Task] = {}
        self._standing: dict[Hashable, _Standing] = {}
        self._lock, self._turns = RLock(), Semaphore(_AT_ONCE)

    @contextmanager
    def running(self) -> Iterator["Tasks"]:
        try:
            yield self
        finally:
            for task in list(self._tasks.values()):
                task.stop()
                self._forget(task)

    def stage(self) -> Path:
        """A place for a file that several tasks will work on."""
        self._home.path.mkdir(parents=True, exist_ok=True)
        # A server that was killed leaves its own.
        for name in self._home.older_than(2 * _KEPT_SECONDS):
            shutil.rmtree(self._home.path / name, ignore_errors=True)
        (folder := self._home.path / token_hex(8)).mkdir()
        return folder / "file"

    def start(self, task: Task) -> Task:
        with self._lock:
            ended = [own for own in self._tasks.values() if own.ended.is_set()]
            is_busy = len(self._tasks) - len(ended) >= _MOST_WAITING
            self._tasks[task.id] = task
            if is_busy:
                self._forget(task)
                raise HTTPException(429, "Much work is waiting already. Try again when some has ended.")
            for newer, old in enumerate(reversed(ended)):
                if newer >= _MOST_KEPT or old.started < time.time() - _KEPT_SECONDS:
                    self._forget(old)
        Thread(target=self._run, args=[task], name=task.title, daemon=True).start()
        return task

    def current(self, key: Hashable, task: Task, version: Hashable, subject: Hashable = None) -> Task:
        """The task that stands under `key`, or else `task`, which is started.

        One of another `version` is replaced only once it has been seen, or a busy workspace would never show
        any. One of another `subject` is of no more use.
        """
        with self._lock:
            if old := self._standing.get(key):
                is_spent = old.is_seen and (old.version != version or old.task.status == "failed")
                if old.subject == subject and not is_spent and old.task.id in self._tasks:
                    old.is_seen = old.task.ended.is_set()
                    return old.task
                old.task.stop()
                self._forget(old.task)
            self._standing[key] = _Standing(self.start(task), version, subject)
        return task

    def standing(self, key: Hashable) -> Task | None:
        """Whoever asks for its result is taken to have seen it."""
        if old := self._standing.get(key):
            old.is_seen = old.task.ended.is_set()
        return old.task if old else None

    def find(self, name: str) -> Task:
        if task := self._tasks.get(name):
            return task
        raise NotFoundError("This work is no longer kept: it lasts a day, or until the server restarts.")

    def _forget(self, task: Task) -> None:
        self._tasks.pop(task.id, None)
        if task.staged and all(other.staged != task.staged for other in self._tasks.values()):
            shutil.rmtree(task.staged.parent, ignore_errors=True)

    def _run(self, task: Task) -> None:
        try:
            with self._turns:
                if not task.ended.is_set():
                    task.status = "running"
                    _run_apart(task) if task.apart else task.errand.run(task.hear)
        except Exception:  # noqa: BLE001 - whoever waits must be told
            _log.exception("%s failed", task.title)
        task.hear("failed", "The server met a fault of its own. Its log has the details.")


def _run_apart(task: Task) -> None:
    # -P keeps the current folder off the path.
    command = [sys.executable, "-P", "-m", errand.__name__]
    with (
        # A process that is killed cannot clear up after itself.
        TemporaryDirectory(prefix="headwater-", ignore_cleanup_errors=True) as scratch,
        tied(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": scratch}
        ) as process,
    ):
        task.process = process
        assert process.stdin
        assert process.stdout
        with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
            with process.stdin:
                pickle.dump(task.errand, process.stdin)
            while not task.ended.is_set():
                task.hear(*pickle.load(process.stdout))
        if task.ended.is_set():
            process.kill()
        process.wait()
    if process.returncode < 0:
        task.hear("failed", _CUT_SHORT)
