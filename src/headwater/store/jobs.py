"""What the server is to run, and when. This is part of the store's format."""

from collections.abc import Callable
from typing import Literal

import msgspec

from headwater.store.catalogue import Catalogue

JobKind = Literal["collect", "build", "flow"]


class Job(msgspec.Struct):
    kind: JobKind
    # Blank for every collection, or every dataset.
    name: str = ""
    # Seconds from one start to the next, if it repeats.
    every: float | None = None
    # When it is next to start, in seconds since 1970. It stays until the job ends, so a restart resumes it.
    due: float | None = None
    parameters: dict[str, str] = {}
    once: bool = False
    # "replay" or "anyway", for a flow whose rejected rows are to be run.
    replay: str = ""
    # Who asked for it, and whether that was an admin.
    by: str = ""
    admin: bool = False
    # Of the flow as the admin saw it. Once that has changed, it runs as an analyst's would.
    approved: str = ""
    # Changes with each request, so that the end of an earlier one is not taken for this one's.
    ticket: str = ""
    status: Literal["due", "running", "done", "failed", "stopped"] = "due"
    message: str = ""
    ended_at: float | None = None

    @property
    def key(self) -> tuple[str, str]:
        return self.kind, self.name


class Jobs:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def all(self) -> dict[tuple[str, str], Job]:
        with self._catalogue.reading() as db:
            rows = db.execute("SELECT details FROM job ORDER BY kind, name").fetchall()
        return {job.key: job for job in (msgspec.json.decode(text, type=Job) for (text,) in rows)}

    def save(self, job: Job) -> Job:
        upsert = "ON CONFLICT (kind, name) DO UPDATE SET details = excluded.details"
        with self._catalogue.writing() as db:
            db.execute(
                f"INSERT INTO job VALUES (?, ?, ?) {upsert}", [*job.key, msgspec.json.encode(job).decode()]
            )
        return job

    def update(self, job: Job, change: Callable[[Job], Job]) -> None:
        """Unless it has been asked for anew, or stopped, since `job` was read."""
        with self._catalogue.writing():
            if (now := self.all().get(job.key)) and now.ticket == job.ticket:
                self.save(change(now))
