"""Inserts: those that come together share one write to the disk, and are moved into their table later."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import NamedTuple

from headwater.access.errors import NotFoundError
from headwater.model.errors import HeadwaterError, UsageError, may_pass
from headwater.model.limits import MIB
from headwater.ontologies.checking import Checker, InvalidError
from headwater.ontologies.registry import Ontologies, now
from headwater.store.engine import Session
from headwater.store.inbox import Insert, ids_of, new_stem, post, traces_of
from headwater.store.store import Store

BODY_BYTES = 16 * MIB
MOST_DOCUMENTS = 100_000
KEYS_KEPT = timedelta(days=30)
# Every query parses what waits, and every compaction is a version of the table.
_CROWD, _LONGEST_WAIT, _LOOK_SECONDS = 25_000, timedelta(seconds=5), 0.25
_log = logging.getLogger(__name__)


class ChangedError(HeadwaterError):
    """The schema changed after the documents were checked. Nothing was stored, so they can be sent again."""


class Posting(NamedTuple):
    insert: Insert
    # Of the schema that it was checked against.
    revision: str
    # The sender's name for it, if it may come twice, and a digest of it as it came.
    key: str = ""
    digest: str = ""


def checked(checker: Checker, ontology: str, device: str, body: bytes) -> Insert:
    """One bad document refuses them all."""
    documents, size, faults = checker.check(body)
    if size > MOST_DOCUMENTS:
        raise InvalidError(f"An insert has at most {MOST_DOCUMENTS:,} documents.")
    for number, reason in faults:
        raise InvalidError(f"document {number + 1}: {reason}" if size > 1 else reason)
    return Insert(ontology, new_stem(), device, now(), size, documents.decode())


def keyed(insert: Insert, revision: str, key: str, body: bytes) -> Posting:
    return Posting(insert, revision, key, sha256(body).hexdigest() if key else "")


def insert_now(store: Store, name: str, body: bytes) -> list[str]:
    """Straight into the table, where there may be no server to empty the inbox. Returns the ids."""
    ontologies = Ontologies(store)
    ontologies.require(name)
    with store.locked(name):
        insert = checked(ontologies.checker(name)[0], name, "", body)
        ontologies.table(name).absorb([traces_of([insert])])
    return ids_of(insert.stem, insert.size)


class Inbox:
    def __init__(self, store: Store) -> None:
        self._store, self._stop = store, Event()
        self._queue: SimpleQueue[tuple[Posting, Future[str]] | None] = SimpleQueue()

    def submit(self, posting: Posting) -> Future[str]:
        """Gives the stem of the documents' ids once they are on the disk."""
        self._queue.put((posting, future := Future[str]()))
        return future

    @contextmanager
    def running(self) -> Iterator[None]:
        self._stop.clear()
        threads = [Thread(target=work, daemon=True) for work in (self._write, self._keep_compact)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._queue.put(None)
            self._stop.set()
            for thread in threads:
                thread.join()

    def compact(self, *, everything: bool = False) -> None:
        """Moves what has waited long enough into its table, unless that is being written."""
        with self._store.catalogue.reading() as db:
            waiting = db.execute(
                "SELECT ontology, sum(size), min(arrived_at) FROM inbox GROUP BY 1"
            ).fetchall()
        (impatient := Event()).set()
        for name, size, since in waiting:
            if (
                everything
                or size >= _CROWD
                or datetime.now(UTC) - datetime.fromisoformat(since) > _LONGEST_WAIT
            ):
                try:
                    with suppress(InterruptedError, NotFoundError), self._store.locked(name, stop=impatient):
                        Ontologies(self._store).table(name).absorb(also=self._forget_keys)
                except Exception as error:  # noqa: BLE001
                    said = "The inbox of %s could not be compacted, and its documents are safe: %s"
                    _log.error(said, name, error, exc_info=not may_pass(error))
                    self._stop.wait(_LONGEST_WAIT.seconds)

    def _keep_compact(self) -> None:
        stopped = False
        while not stopped:
            stopped = self._stop.wait(_LOOK_SECONDS)
            # The catalogue is away, and each insert says so.
            with suppress(HeadwaterError):
                self.compact(everything=stopped)

    def _forget_keys(self) -> None:
        with self._store.catalogue.writing() as db:
            db.execute(
                "DELETE FROM insert_key WHERE arrived_at < ?", [(datetime.now(UTC) - KEYS_KEPT).isoformat()]
            )

    def _write(self) -> None:
        taken: list[tuple[Posting, Future[str]] | None] = []
        while None not in taken:
            taken = [self._queue.get()]
            with suppress(Empty):
                while True:
                    taken.append(self._queue.get_nowait())
            group = [own for own in taken if own and own[1].set_running_or_notify_cancel()]
            try:
                outcomes = self._committed([posting for posting, _ in group])
            except Exception as error:  # noqa: BLE001
                outcomes = [error] * len(group)
            for (_, future), outcome in zip(group, outcomes, strict=True):
                future.set_result(outcome) if isinstance(outcome, str) else future.set_exception(outcome)

    def _committed(self, group: Sequence[Posting]) -> list[str | Exception]:
        with self._store.catalogue.writing() as db:
            revisions = dict(db.execute("SELECT name, revision FROM ontology").fetchall())
            outcomes = [
                _stem(db, own) if revisions.get(own.insert.ontology) == own.revision else ChangedError()
                for own in group
            ]
            new = (own.insert for own, stem in zip(group, outcomes, strict=True) if stem == own.insert.stem)
            post(self._store, new)
        return outcomes


def _stem(db: Session, posting: Posting) -> str | Exception:
    """Its own, unless it has come before."""
    insert, _, key, digest = posting
    if not key:
        return insert.stem
    upsert = "ON CONFLICT (device, ontology, name) DO UPDATE SET arrived_at = excluded.arrived_at"
    [(first, stem)] = db.execute(
        f"INSERT INTO insert_key VALUES (?, ?, ?, ?, ?, ?) {upsert} RETURNING digest, stem",
        [insert.device, insert.ontology, key, digest, insert.stem, insert.arrived_at],
    ).fetchall()
    return (
        str(stem) if first == digest else UsageError("This Idempotency-Key came with other documents before.")
    )
