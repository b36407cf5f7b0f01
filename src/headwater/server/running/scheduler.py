"""Starts each job when it is due, and ends those that have been stopped."""

import logging
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile
from threading import Event, Thread
from typing import IO, NamedTuple

import msgspec
from msgspec.structs import replace
from prometheus_client import Counter, Gauge

from headwater.access.caller import Caller
from headwater.access.policy import policy_for
from headwater.api import jobs, worker
from headwater.model.errors import HeadwaterError
from headwater.server.state import Server
from headwater.store.jobs import Job, JobKind, Jobs
from headwater.workspace.folder import WorkspaceFolder

MOST_FLOWS = 32
_IDLE_SECONDS, _BUSY_SECONDS = 1, 0.1
# After a job's process has been killed, as for want of memory.
_RETRY_SECONDS = 30
_MESSAGE_BYTES = 4000
_log = logging.getLogger("headwater.server")


class _UnderWay(NamedTuple):
    job: Job
    process: "subprocess.Popen[bytes]"
    output: IO[bytes]
    started: float

    def end(self) -> None:
        with suppress(OSError):
            assert self.process.stdin
            self.process.stdin.close()


class Scheduler:
    def __init__(self, server: Server) -> None:
        self._server, self._jobs = server, Jobs(server.store.catalogue)
        self._under_way: dict[tuple[str, str], _UnderWay] = {}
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
        while not self._ending:
            try:
                self._turn()
            except (HeadwaterError, OSError) as error:
                _log.error("The scheduler will try again: %s", error)
            self._wake.wait(_BUSY_SECONDS if self._under_way else _IDLE_SECONDS)
            self._wake.clear()
        # They stay due, so the next server takes them up.
        for own in self._under_way.values():
            own.end()
        for own in self._under_way.values():
            own.process.wait()
            own.output.close()

    def _turn(self) -> None:
        for key, own in list(self._under_way.items()):
            if own.process.poll() is not None:
                self._finish(own)
                del self._under_way[key]
        wanted = self._jobs.all()
        for key, own in self._under_way.items():
            if wanted[key].ticket != own.job.ticket:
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
        # -P keeps the current folder off the path, and a session of its own keeps Ctrl-C for the server.
        command = [sys.executable, "-P", "-m", worker.__name__, str(self._server.workspace.path)]
        output = TemporaryFile()  # noqa: SIM115
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, bufsize=0, start_new_session=True
        )
        self._under_way[job.key] = _UnderWay(job, process, output, time.time())
        assert process.stdin
        process.stdin.write(msgspec.json.encode(job) + b"\n")

    def _finish(self, own: _UnderWay) -> None:
        own.end()
        own.output.seek(0)
        code, said = own.process.returncode, own.output.read(_MESSAGE_BYTES).decode(errors="replace")
        status = "done" if code == 0 else "stopped" if code == worker.UNFINISHED else "failed"
        said = said or (
            "Its process was killed, and it will start again." if code < 0 else "The server's log says why."
        )

        def ended(job: Job) -> Job:
            due = job.every and max(own.started + job.every, time.time())
            due = time.time() + _RETRY_SECONDS if code < 0 else due
            return replace(
                job,
                status=status,
                message=said,
                due=due,
                replay="" if code >= 0 else job.replay,
                ended_at=time.time(),
            )

        self._jobs.update(own.job, ended)
        own.output.close()
        self._ended.labels(own.job.kind, status).inc()
        if status == "failed":
            _log.warning("%s %s failed: %s", own.job.kind, own.job.name, said)
