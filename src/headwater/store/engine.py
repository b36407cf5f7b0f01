"""Connections to the catalogue's database, shared by the whole process."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from itertools import chain
from pathlib import Path
from threading import Event, Lock
from typing import Any, Protocol

from headwater.model.errors import CatalogueError, HeadwaterError
from headwater.store.schema import MIGRATIONS

NUMBERED = "id INTEGER PRIMARY KEY"
# How each is made, after those that it refers to.
TABLES = {
    made[1]: statement
    for statement in chain.from_iterable(MIGRATIONS)
    if (made := re.match(r"CREATE TABLE (\w+)", statement))
}
_MOST_IDLE = 8


class Result(Protocol):
    @property
    def rowcount(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Session(Protocol):
    """Takes SQL with a `?` for each value."""

    def execute(self, sql: str, values: Sequence[Any] = (), /) -> Result: ...
    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> object: ...
    def close(self) -> None: ...


def copy_rows(old: Session, new: Session, *, to_postgresql: bool) -> None:
    """Into an empty catalogue."""
    for table, statement in TABLES.items():
        rows = iter(old.execute(f"SELECT * FROM {table}"))
        if first := next(rows, None):
            new.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * len(first))})", chain([first], rows)
            )
            if to_postgresql and NUMBERED in statement:
                new.execute(f"SELECT setval(pg_get_serial_sequence(?, 'id'), max(id)) FROM {table}", [table])


class Engine:
    """What the kinds of database have in common. One that writes excludes all other writers."""

    name: str
    error: type[Exception]
    path: Path | None = None

    def __init__(self) -> None:
        self._idle: list[Session] = []
        self._holders, self._process = 0, os.getpid()
        # The database would make a second writer sleep and try again, where this wakes it at once.
        self._writer = Lock()
        self._under_way: ContextVar[tuple[Session, bool] | None] = ContextVar("under_way", default=None)

    def connect(self, *, writing: bool) -> Session:
        raise NotImplementedError

    def begin(self, db: Session, *, writing: bool) -> None:
        raise NotImplementedError

    def format_of(self, db: Session) -> int:
        raise NotImplementedError

    def upgrade(self, db: Session, statements: Sequence[str], found: int) -> None:
        """Runs them, and records the newest format."""
        raise NotImplementedError

    def holding(
        self, name: str, waiting: Callable[[], None], stop: Event | None
    ) -> AbstractContextManager[None]:
        """Keeps other machines from this name, if the database is one that they can reach."""
        return nullcontext()

    def is_held(self, name: str) -> bool:
        return False

    def check_holds(self, db: Session) -> None:
        """Stops a writer that has lost a name to another."""

    def transaction(self, *, writing: bool) -> AbstractContextManager[Session]:
        return self._transaction(writing)

    @contextmanager
    def _transaction(self, writing: bool) -> Iterator[Session]:
        if (under_way := self._under_way.get()) and (under_way[1] or not writing):
            yield under_way[0]
            return
        with self._explained(), self._writer if writing else nullcontext():
            db = self._begun(writing)
            token = self._under_way.set((db, writing))
            try:
                if writing:
                    self.check_holds(db)
                yield db
                db.execute("COMMIT")
            except BaseException:
                db.close()
                raise
            finally:
                self._under_way.reset(token)
            self._put_back(db)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self.error as error:
            said = " ".join(str(error).split()).rstrip(".")
            raise CatalogueError(f"The catalogue {self.name} cannot be used: {said}.") from error

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Connections are used again, for a process that is to make many transactions."""
        self._holders += 1
        try:
            yield
        finally:
            self._holders -= 1
            while self._idle and not self._holders:
                self._idle.pop().close()

    def _put_back(self, db: Session) -> None:
        if self._holders and len(self._idle) < _MOST_IDLE and self._process == os.getpid():
            self._idle.append(db)
        else:
            db.close()

    def _begun(self, writing: bool) -> Session:
        while self._process == os.getpid():
            try:
                db = self._idle.pop()
            except IndexError:
                break
            try:
                self.begin(db, writing=writing)
            except self.error:
                # The server may have restarted since.
                db.close()
            else:
                return db
        db = self.connect(writing=writing)
        try:
            if self.format_of(db) != len(MIGRATIONS):
                self._migrate(db)
            self.begin(db, writing=writing)
        except BaseException:
            db.close()
            raise
        return db

    def _migrate(self, db: Session) -> None:
        self.begin(db, writing=True)
        if (found := self.format_of(db)) > (known := len(MIGRATIONS)):
            raise HeadwaterError(
                f"The store has format {found}, and this Headwater knows up to {known}. Upgrade Headwater."
            )
        if found < known:
            self.upgrade(
                db, [statement for statements in MIGRATIONS[found:] for statement in statements], found
            )
        db.execute("COMMIT")
