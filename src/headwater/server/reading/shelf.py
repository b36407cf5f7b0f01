"""What the server keeps for its readers, and what each of them may see."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property, partial
from threading import BoundedSemaphore
from typing import Annotated

import polars as pl
from fastapi import Depends, HTTPException

from headwater.access.errors import NotFoundError
from headwater.access.public import marked
from headwater.model.dataset import sql_name
from headwater.model.errors import suggest
from headwater.model.settings import fingerprint
from headwater.publish.pool import QueryPool
from headwater.publish.scope import EVERYTHING, Scope, opened
from headwater.server.reading.memo import Memo
from headwater.server.reading.readable import Readable, ReadableDataset, ReadableTable, ReadableView
from headwater.server.state import Server
from headwater.server.visit import Visit, Visiting
from headwater.store.catalogue import Publication
from headwater.store.inbox import OntologyTable
from headwater.threads import CORES

_QUEUE_SECONDS, _WAIT_SECONDS = 30, 10


class Lane:
    """The public has one of these and those who have signed in another, so neither can hold up the other."""

    def __init__(self, server: Server) -> None:
        size = max(2, CORES // 2)
        self.pool, self._turns = QueryPool(server.workspace.path, size), BoundedSemaphore(size)
        # The rest wait here, where they hold no thread that other requests need.
        self.queue = asyncio.Semaphore(2 * size)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """For other long work: SPARQL, exports and reading originals."""
        if not self._turns.acquire(timeout=_WAIT_SECONDS):
            raise busy()
        try:
            yield
        finally:
            self._turns.release()


def busy() -> HTTPException:
    return HTTPException(
        503, "The server is busy with other queries. Try again shortly.", {"Retry-After": "5"}
    )


class Shelf:
    def __init__(self, server: Server) -> None:
        self.public, self.signed_in = Lane(server), Lane(server)
        self.readables, self.small, self.tiles = Memo(256), Memo(4096), Memo(512)
        self.downloads = server.store.scratch.path / ".downloads"


@contextmanager
def shelf(server: Server) -> Iterator[Shelf]:
    kept = Shelf(server)
    # Another Headwater may have written them otherwise.
    shutil.rmtree(kept.downloads, ignore_errors=True)
    with closing(kept.public.pool), closing(kept.signed_in.pool):
        yield kept


class Reader:
    """One request's view of the workspace. Use it on a thread."""

    def __init__(self, visit: Visit) -> None:
        self.visit, self.store, self.shelf = visit, visit.store, visit.server.service(Shelf)
        self.lane = self.shelf.signed_in if visit.caller.name else self.shelf.public

    @cached_property
    def publications(self) -> dict[str, Publication]:
        return self.store.catalogue.publications(None)

    @cached_property
    def public(self) -> frozenset[str]:
        marks = marked(self.store.catalogue)
        return frozenset(name for name, own in self.publications.items() if marks.has(own.kind, name))

    @cached_property
    def scope(self) -> Scope:
        if self.visit.caller.is_staff:
            return EVERYTHING
        return Scope(frozenset(n for n in self.public if not n.startswith("_")), *self._own_files())

    @property
    def query_scope(self) -> Scope:
        """Saves a query's process from looking in every table for a provider's rows."""
        if not self.scope.resources:
            return self.scope
        return self.scope._replace(shown=frozenset(readable.name for readable in self.all()))

    @cached_property
    def _own_version(self) -> str:
        return fingerprint(sorted(self.scope.resources), self.scope.uploads)

    @property
    def sees_graph(self) -> bool:
        return self.visit.caller.is_staff or marked(self.store.catalogue).graph

    @property
    def version(self) -> str:
        """Changes when anything is published."""
        return fingerprint(list(self.publications.values()))

    def all(self) -> list[Readable]:
        return list(filter(None, map(self._readable, self.publications.values())))

    def datasets(self) -> list[ReadableDataset]:
        found = (self._readable(own) for own in self.publications.values() if own.kind == "dataset")
        return [readable for readable in found if isinstance(readable, ReadableDataset)]

    def find(self, name: str) -> Readable:
        """By its own name, or the one that it has in SQL. One that is hidden is like one that never was."""
        named = self.publications.get(name) or {sql_name(n): p for n, p in self.publications.items()}.get(
            name
        )
        if named and (readable := self._readable(named)):
            return readable
        more = (
            "Look for it in the list of datasets."
            if self.visit.caller.name
            else "It may be there once you sign in."
        )
        remedy = suggest(name, [readable.name for readable in self.all()], more)
        raise NotFoundError(f"There is no dataset or table '{name}'. {remedy}")

    def _readable(self, publication: Publication) -> Readable | None:
        name = publication.name
        if publication.kind == "graph" or name.startswith("_"):
            return None
        # All who see the whole of it share one copy of its rows.
        whole = self.scope.whole(name)
        scope = (
            Scope(frozenset([name]), documents=False) if whole else self.scope._replace(tables=frozenset())
        )
        if not (whole or scope.resources):
            return None
        # The time of publishing tells a table from an earlier one of its name.
        version = fingerprint(publication, whole or self._own_version)
        key = name, None if whole else self.visit.caller.organisation
        if not (whole or self.shelf.small.get(key, partial(scope.shows, self.store, publication), version)):
            return None
        if publication.kind == "dataset":
            return self.shelf.readables.get(
                key, partial(ReadableDataset, self.store, publication, scope, version), version
            )
        table = opened(self.store, publication)
        make: Callable[[], Readable]
        if table.stored and table.stored.view:
            version = self.version
            make = partial(ReadableView, self.store, publication, scope, version, self.lane.pool)
        else:
            if isinstance(table, OntologyTable):
                version = fingerprint(version, [insert.stem for insert in table.waiting])
            make = partial(ReadableTable, self.store, publication, scope, version, table)
        return self.shelf.readables.get(key, make, version)

    def _own_files(self) -> tuple[frozenset[str], tuple[str, ...]]:
        """What a provider has sent to a dataset or a flow, and what was collected from it alone."""
        caller = self.visit.caller
        if caller.role != "provider" or not caller.organisation:
            return frozenset(), ()
        uploaded = """
            SELECT f.resource, s.id, EXISTS (SELECT 1 FROM arrival WHERE resource = f.resource)
            FROM series_file AS f JOIN series AS s ON s.id = f.series JOIN provider AS p ON p.id = s.provider
            WHERE p.organisation = ? AND f.outcome IN ('accepted', 'processed', 'failed')"""
        with self.store.catalogue.reading() as db:
            uploads = db.execute(uploaded, [caller.organisation]).fetchall()
        own = {resource for resource, *_ in uploads}
        for dataset in (p for p in self.publications.values() if p.kind == "dataset"):
            by_publisher = self.shelf.small.get(
                dataset.name, partial(self._files_of, dataset), fingerprint(dataset)
            )
            own.update(by_publisher.get(caller.organisation, ()))
        return frozenset(own), tuple(
            sorted({f"{series}/" for _, series, went_to_flow in uploads if went_to_flow})
        )

    def _files_of(self, dataset: Publication) -> dict[str, list[str]]:
        resources = self.store.scan(dataset, "resource").group_by("organisations").agg(pl.col("resource"))
        return dict(resources.collect().iter_rows())


async def _reader(visit: Visiting) -> Reader:
    return Reader(visit)


Reading = Annotated[Reader, Depends(_reader)]


async def _queued(reader: Reading) -> AsyncIterator[Reader]:
    try:
        await asyncio.wait_for(reader.lane.queue.acquire(), _QUEUE_SECONDS)
    except TimeoutError:
        raise busy() from None
    try:
        yield reader
    finally:
        reader.lane.queue.release()


# For a route that may take long.
Queued = Annotated[Reader, Depends(_queued, scope="function")]
