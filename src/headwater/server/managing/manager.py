"""One request of a data manager: what the workspace holds, and the work that may be started."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cached_property
from threading import Event, Thread
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query, Request, Response

from headwater.access.errors import NotFoundError
from headwater.access.policy import policy_for
from headwater.api.context import Context, local_executor
from headwater.api.managing import quality
from headwater.api.managing.errand import Errand
from headwater.api.managing.overview import Listed, Overview, datasets_by_collection, overview, version_of
from headwater.api.workspace import Workspace
from headwater.model.errors import HeadwaterError, suggest
from headwater.model.progress import silent
from headwater.server.managing.tasks import Task, Tasks
from headwater.server.reading.memo import Memo
from headwater.server.running.scheduler import Scheduler
from headwater.server.state import Server
from headwater.server.visit import Visit, Visiting
from headwater.store.jobs import Job

T = TypeVar("T")


class Known:
    """What is dear to work out, kept until a table or a publication changes."""

    def __init__(self, server: Server) -> None:
        self._server, self._memo = server, Memo(48)
        self._is_wanted = False

    @staticmethod
    def of(visit: Visit) -> "Known":
        known = visit.server.service(Known)
        known._is_wanted = True
        return known

    @contextmanager
    def context(self) -> Iterator[Context]:
        with local_executor() as executor:
            yield Context(
                self._server.folder(), self._server.store, executor, silent, lambda: datetime.now(UTC)
            )

    def get(self, key: Hashable, make: Callable[[Context], T], *patterns: str) -> T:
        def made() -> T:
            with self.context() as context:
                return make(context)

        return self._memo.get(key, made, version_of(self._server.folder(), self._server.store, *patterns))

    @property
    def overview(self) -> Overview:
        return self.get("overview", overview)

    @property
    def standings(self) -> list[quality.Standing]:
        return self.get("standings", lambda context: quality.standings(context, self.overview))

    @contextmanager
    def warmed(self) -> Iterator["Known"]:
        """Works the overview out at the start, and after each build, so that no page waits for that.

        A server on which no page has needed it, such as one that only takes uploads, is spared the memory.
        """
        stop = Event()

        def warm() -> None:
            seen, rest = None, 0.0
            while not stop.wait(rest):
                if seen and not self._is_wanted:
                    continue
                began = time.monotonic()
                # A page will meet the same mistake, and show it.
                with suppress(HeadwaterError, OSError):
                    if (now := version_of(self._server.folder(), self._server.store)) != seen:
                        seen = now
                        self.standings  # noqa: B018
                # However often there are builds, this takes a tenth of the time at most.
                rest = max(1, 9 * (time.monotonic() - began))

        thread = Thread(target=warm, name="overview")
        thread.start()
        try:
            yield self
        finally:
            stop.set()
            thread.join()


class Manager:
    def __init__(self, visit: Visiting) -> None:
        self.visit = visit
        self.tasks, self.known = visit.server.service(Tasks), Known.of(visit)
        self.scheduler = visit.server.service(Scheduler)

    @property
    def workspace(self) -> Workspace:
        """With no more reach than the caller has."""
        return Workspace(
            self.visit.workspace.path, policy=policy_for(self.visit.store, self.visit.caller.role)
        )

    @cached_property
    def overview(self) -> Overview:
        return self.known.overview

    @cached_property
    def collections(self) -> dict[str, list[str]]:
        """Each with its datasets."""
        return self.known.get("collections", lambda context: datasets_by_collection(context.folder))

    @property
    def datasets(self) -> list[str]:
        return sorted(name for names in self.collections.values() for name in names)

    def datasets_of(self, collection: str) -> list[str]:
        if collection not in self.collections:
            raise NotFoundError(
                f"There is no collection '{collection}'. {suggest(collection, self.collections, ' ')}".strip()
            )
        return self.collections[collection]

    def check_dataset(self, name: str) -> None:
        if name not in self.datasets:
            raise NotFoundError(f"There is no dataset '{name}'. {suggest(name, self.datasets, ' ')}".strip())

    def endpoint(self, collection: str, name: str) -> Listed:
        for found in (e for e in self.overview.endpoints if (e.collection, e.endpoint) == (collection, name)):
            return found
        raise NotFoundError(f"The collection '{collection}' has no such endpoint.")

    def task(self, title: str, back: str, function: Callable[..., Any], *arguments: Any, **more: Any) -> Task:
        """Not yet started. It runs under the caller's policy."""
        visit = self.visit
        errand = Errand(visit.workspace.path, policy_for(visit.store, visit.caller.role), function, arguments)
        return Task(title, errand, visit.caller.name, back, **more)

    def find(self, name: str) -> Task:
        """A file that was fetched with one person's rights is not another's to see or add."""
        task, caller = self.tasks.find(name), self.visit.caller
        if task.staged and task.by != caller.name and caller.role != "admin":
            raise NotFoundError("This work is someone else's.")
        return task

    def follow(self, task: Task) -> Response:
        return self.visit.redirect(f"/tasks/{task.id}")

    def unfinished(self, task: Task) -> Response | None:
        """The page of its progress or its failure, unless it is done."""
        return None if task.status == "done" else self.page("task", task=task)

    def jobs(self) -> list[Job]:
        """The scheduler's collections and builds that are under way, or that failed."""
        own = (job for job in self.scheduler.jobs() if job.kind != "flow")
        return [job for job in own if job.status in ("due", "running", "failed")]

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        return self.visit.page(f"managing/{template}.html", status, manager=self, **values)


async def _posted(request: Request) -> dict[str, str]:
    async with request.form(max_files=0, max_fields=25_000) as form:
        return {name: value for name, value in form.items() if isinstance(value, str)}


Managing = Annotated[Manager, Depends()]
Posted = Annotated[dict[str, str], Depends(_posted)]
PageNumber = Annotated[int, Query(ge=1, le=10**9)]


def page_of(items: Sequence[T], page: int, size: int) -> Sequence[T]:
    return items[(page - 1) * size : page * size]
