"""Starts each job when it is due, and ends those that have been stopped."""

import logging
import math
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryFile
from threading import Event, Thread

import msgspec
from msgspec.structs import replace
from prometheus_client import Counter, Gauge

from headwater.access.caller import Caller
from headwater.access.policy import policy_for
from headwater.api import jobs, worker
from headwater.collect.process import tied
from headwater.model.errors import HeadwaterError
from headwater.server.state import Server
from headwater.store.jobs import Job, JobKind, Jobs
from headwater.workspace.folder import WorkspaceFolder

MOST_FLOWS = 32
_IDLE_SECONDS, _BUSY_SECONDS = 1, 0.1
# For a flow that is told to stop to finish its commit.
GRACE_SECONDS = 20
# A job that was killed or hindered starts again after a pause, which doubles up to this.
_LONGEST_PAUSE_SECONDS = 60
_MESSAGE_BYTES = 4000
_log = logging.getLogger("headwater.server")


class _UnderWay:
    def __init__(self, job: Job, root: Path) -> None:
        self.job, self.started, self._deadline = job, time.time(), math.inf
        with ExitStack() as stack:
            self.output = stack.enter_context(TemporaryFile())
            # -P keeps the current folder off the path.
            command = [sys.executable, "-P", "-m", worker.__name__, str(root)]
            self.process = stack.enter_context(
                tied(command, warned=True, stdin=PIPE, stdout=self.output, bufsize=0)
            )
            assert self.process.stdin
            self._orders = self.process.stdin
            self._orders.write(msgspec.json.encode(job) + b"\n")
            self.close = stack.pop_all().close

    def end(self) -> None:
        self._orders.close()
        self._deadline = min(self._deadline, time.monotonic() + GRACE_SECONDS)

    def has_ended(self) -> bool:
        """One that takes no notice of `end` is killed."""
        if time.monotonic() > self._deadline:
            self.process.kill()
        return self.process.poll() is not None


class Scheduler:
    def __init__(self, server: Server) -> None:
        self._server, self._jobs = server, Jobs(server.store.catalogue)
        self._under_way: dict[tuple[str, str], _UnderWay] = {}
        self._pauses: dict[tuple[str, str], float] = {}
        self._wake, self._ending = Event(), False
        self._ended = Counter(
            "headwater_jobs", "Jobs that have ended.", ["kind", "status"], registry=server.metrics
        )
        running = Gauge("headwater_jobs_running", "Jobs under way.", registry=server.metrics)
        running.set_function(self._under_way.__len__)

    def start(
        self,
        caller: Caller,
        flow: str,
        parameters: Mapping[str, str] | None = None,
        *,
        once: bool = False,
        every: str | None = None,
    ) -> Job:
        """It goes on after a restart, until it ends or is stopped. One that is running starts afresh."""
        folder, store = self._folder(caller), self._server.store
        return self._woken(
            jobs.ask(
                folder, store, "flow", flow, parameters=parameters, once=once, every=every, by=caller.name
            )
        )

    def replay(self, caller: Caller, flow: str, *, anyway: bool = False) -> Job:
        folder, how = self._folder(caller), "anyway" if anyway else "replay"
        return self._woken(jobs.ask(folder, self._server.store, "flow", flow, replay=how, by=caller.name))

    def ask(self, caller: Caller, kind: JobKind, name: str = "", *, every: str | None = None) -> Job:
        return self._woken(
            jobs.ask(self._folder(caller), self._server.store, kind, name, every=every, by=caller.name)
        )

    def stop(self, name: str, kind: JobKind = "flow") -> Job:
        return self._woken(jobs.stop(self._server.store, kind, name))

    def job(self, name: str, kind: JobKind = "flow") -> Job | None:
        return self._jobs.all().get((kind, name))

    def jobs(self) -> list[Job]:
        return list(self._jobs.all().values())

    @contextmanager
    def running(self) -> Iterator["Scheduler"]:
        thread = Thread(target=self._loop, name="scheduler")
        with self._server.store.catalogue.kept_open():
            thread.start()
            try:
                yield self
            finally:
                self._ending = True
                self._wake.set()
                thread.join()

    def _folder(self, caller: Caller) -> WorkspaceFolder:
        folder = self._server.folder()
        folder.policy = policy_for(self._server.store, caller.role)
        return folder

    def _woken(self, job: Job) -> Job:
        self._wake.set()
        return job

    def _loop(self) -> None:
        trouble = ""
        while not self._ending:
            try:
                self._turn()
                trouble = ""
            except (HeadwaterError, OSError) as error:
                if str(error) != trouble:
                    _log.error("The scheduler will try again: %s", trouble := str(error))
                time.sleep(_IDLE_SECONDS)
            self._wake.wait(_BUSY_SECONDS if self._under_way else _IDLE_SECONDS)
            self._wake.clear()
        # They stay due, so the next server takes them up.
        for own in self._under_way.values():
            own.end()
        for own in self._under_way.values():
            while not own.has_ended():
                time.sleep(_BUSY_SECONDS / 10)
            own.close()

    def _turn(self) -> None:
        for key, own in list(self._under_way.items()):
            if own.has_ended():
                self._finish(own)
                del self._under_way[key]
        wanted = self._jobs.all()
        for key, own in self._under_way.items():
            if key not in wanted or wanted[key].ticket != own.job.ticket:
                own.end()
        for job in sorted(wanted.values(), key=lambda job: job.due or 0):
            if job.due is not None and job.due <= time.time() and self._has_room_for(job):
                self._begin(job)

    def _has_room_for(self, job: Job) -> bool:
        """Collections and builds take every core, so they take turns."""
        alike = [kind for kind, _ in self._under_way if (kind == "flow") == (job.kind == "flow")]
        return job.key not in self._under_way and len(alike) < (MOST_FLOWS if job.kind == "flow" else 1)

    def _begin(self, job: Job) -> None:
        self._jobs.update(job, lambda now: replace(now, status="running", message=""))
        self._under_way[job.key] = _UnderWay(job, self._server.workspace.path)

    def _finish(self, own: _UnderWay) -> None:
        own.output.seek(0)
        code, said = own.process.returncode, own.output.read(_MESSAGE_BYTES).decode(errors="replace")
        status = "done" if code == 0 else "stopped" if code == worker.UNFINISHED else "failed"
        said = said or ("Its process was killed." if code < 0 else "The server's log says why.")
        again = code < 0 or code == worker.HINDERED
        last = self._pauses.get(own.job.key, 0) if time.time() < own.started + _LONGEST_PAUSE_SECONDS else 0
        pause = min(2 * last or 1, _LONGEST_PAUSE_SECONDS) if again else 0

        def ended(job: Job) -> Job:
            due = job.every and max(own.started + job.every, time.time())
            due = time.time() + pause if again else due
            return replace(
                job,
                status=status,
                message=said + " It will start again." * again,
                due=due,
                replay=job.replay if again else "",
                ended_at=time.time(),
            )

        self._jobs.update(own.job, ended)
        own.close()
        self._pauses[own.job.key] = pause
        self._ended.labels(own.job.kind, status).inc()
        if status == "failed":
            _log.warning("%s %s failed: %s", own.job.kind, own.job.name, said)
