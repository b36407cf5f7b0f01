"""Has waiting files processed in the background, as many at a time as have come.

The work is a process of its own: a huge file cannot take the server's memory, nor bring it down.
"""

import logging
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from headwater.collect.process import tied
from headwater.model.errors import HeadwaterError
from headwater.providers.drop_folder import PATIENCE_SECONDS, SETTLING_SECONDS
from headwater.providers.files import has_pending
from headwater.server.state import Server
from headwater.server.uploads.rights import desk_of

_TICK_SECONDS = 0.05
# The command line can leave files waiting too.
_LOOK_SECONDS = 5
# While files keep coming by FTP, and after the work has failed.
_BUSY_SECONDS, _REST_SECONDS = 10, 30
_LAST_WORDS_SECONDS = 5
_log = logging.getLogger("headwater.uploads")


class Worker:
    def __init__(self, server: Server) -> None:
        self._server, self._wanted, self.stopping = server, Event(), Event()
        self._started_at = self._look_at = time.monotonic()
        # When each FTP folder last changed. An earlier server may have left any of them unswept.
        self._changed_at: dict[str, float] = {}
        self._begun_at, drop = time.time(), desk_of(server).drop()
        self._stirred_at = self._started_at if any(drop.glob("*/*")) else None

    def wake(self) -> None:
        self._wanted.set()

    def stir(self, home: str) -> None:
        """Something has changed in this provider's FTP folder."""
        self._changed_at[home], self._stirred_at = time.time(), time.monotonic()

    def is_outdated(self, home: str, receipt: Path) -> bool:
        """Whether it is from before the folder last came to rest. If so, another sweep is due."""
        return receipt.stat().st_mtime < self._changed_at.get(home, self._begun_at) + SETTLING_SECONDS

    def run(self) -> None:
        rest = 1
        while not self.stopping.wait(_TICK_SECONDS):
            try:
                if self._is_due(time.monotonic()):
                    self._work()
                    rest = 1
            except (HeadwaterError, OSError) as error:
                _log.error("Uploads could not be processed: %s", error)
                self.stopping.wait(rest)
                rest = min(2 * rest, _REST_SECONDS)
                self.wake()

    def _is_due(self, now: float) -> bool:
        if self._wanted.is_set():
            return True
        if self._stirred_at is not None:
            settled, given_up = (
                self._stirred_at + s + 2 * _TICK_SECONDS for s in (SETTLING_SECONDS, PATIENCE_SECONDS)
            )
            if self._started_at < settled:
                return now > settled or now > self._started_at + _BUSY_SECONDS
            if self._started_at < given_up < now:
                return True
        if now < self._look_at:
            return False
        self._look_at = now + _LOOK_SECONDS
        return has_pending(desk_of(self._server))

    def _work(self) -> None:
        self._wanted.clear()
        self._started_at = time.monotonic()
        root = str(self._server.workspace.path)
        command = [sys.executable, "-P", "-m", "headwater", "-C", root, "provider", "process"]
        with tied(command, warned=True, stdin=subprocess.DEVNULL) as process:
            while process.poll() is None and not self.stopping.wait(_TICK_SECONDS):
                pass
            try:
                process.wait(_LAST_WORDS_SECONDS)
            except subprocess.TimeoutExpired:
                # What it had not finished is taken up at the next start.
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_LAST_WORDS_SECONDS)
                return
        if process.returncode > 0:
            raise HeadwaterError(f"`headwater provider process` ended with {process.returncode}.")
        if process.returncode < 0:
            self.wake()


@contextmanager
def working(server: Server) -> Iterator[Worker]:
    worker = Worker(server)
    (thread := Thread(target=worker.run, name="uploads")).start()
    try:
        yield worker
    finally:
        worker.stopping.set()
        thread.join()
