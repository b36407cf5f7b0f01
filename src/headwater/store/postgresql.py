"""The catalogue in PostgreSQL, in a schema of its own."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path
from threading import Event, get_ident
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo

from headwater.model.errors import CatalogueError, UsageError
from headwater.store.engine import NUMBERED, Engine, Result, Session, copy_rows
from headwater.store.folder import Folder, folder_at
from headwater.store.schema import MIGRATIONS
from headwater.store.sqlite import MOVED, Sqlite
from headwater.workspace.connections import Connection

_SCHEMA = "headwater_catalogue"
# Each end notices within about a minute that the other's machine has gone.
_KEEPALIVES = {"keepalives_idle": "30", "keepalives_interval": "10", "keepalives_count": "3"}
_DEFAULTS = {"connect_timeout": "10", "application_name": "headwater"}
_SETTINGS = "".join(f", set_config('tcp_{name}', '{value}', false)" for name, value in _KEEPALIVES.items())
_LOOK_SECONDS = 0.05
_IS_HELD = """
    SELECT 1 FROM pg_locks JOIN pg_database AS d ON d.oid = database AND datname = current_database()
    WHERE (locktype, classid, objid, objsubid) = ('advisory', hashtext(?)::oid, hashtext(?)::oid, 2)"""
_PLACEHOLDER = re.compile(r"'[^']*'|\?")

# It warns of what it could not tidy on a lost connection, whose own error is raised anyway.
logging.getLogger("psycopg").setLevel(logging.ERROR)


def address_of(connection: Connection) -> str:
    c = connection
    given = {"host": c.host, "port": c.port, "user": c.user, "password": c.password, "dbname": c.database}
    named: dict[str, Any] = _DEFAULTS | _KEEPALIVES | c.options | {k: v for k, v in given.items() if v}
    return make_conninfo(**named | {"client_encoding": "UTF8"})


@lru_cache(1000)
def _numbered(sql: str) -> bytes:
    numbers = count(1)
    return _PLACEHOLDER.sub(lambda match: f"${next(numbers)}" if match[0] == "?" else match[0], sql).encode()


class _Session:
    def __init__(self, driver: psycopg.Connection[Any]) -> None:
        self._driver = driver

    def execute(self, sql: str, values: Sequence[Any] = (), /) -> Result:
        return self._driver.execute(_numbered(sql), _plain(values) or None)

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        self._driver.cursor().executemany(_numbered(sql), map(_plain, rows))

    def close(self) -> None:
        self._driver.close()


def _plain(values: Sequence[Any]) -> list[Any]:
    return [int(value) if isinstance(value, bool) else value for value in values]


@dataclass(eq=False)
class _Hold:
    """An advisory lock ends with its connection. The token in `holder` shows whether anyone took it since."""

    name: str
    token: str
    thread: int
    db: Session


class PostgreSql(Engine):
    """When it is first used, it takes over what the embedded catalogue at `earlier` holds."""

    error = psycopg.Error

    def __init__(self, connection: Connection, earlier: Path, tables: Folder) -> None:
        super().__init__()
        self._tables = tables
        self.name, self._address, self._earlier = connection.identity, address_of(connection), earlier
        self._schema = '"' + (connection.schema or _SCHEMA).replace('"', '""') + '"'
        self._holds: list[_Hold] = []

    def connect(self, *, writing: bool) -> Session:
        db = _Session(psycopg.connect(self._address, autocommit=True, cursor_factory=psycopg.RawCursor))
        db.execute(f"SELECT set_config('search_path', ?, false){_SETTINGS}", [self._schema])
        try:
            self._check_tables(db)
        except BaseException:
            db.close()
            raise
        return db

    def _check_tables(self, db: Session) -> None:
        """Its versions mean nothing for another workspace's tables, whose rows a writer would then lose."""
        if not self.format_of(db):
            return
        described = folder_at(db.execute("SELECT url FROM tables_folder").fetchone()[0])
        if described != self._tables and described.names():
            raise UsageError(
                f"The catalogue {self.name} describes the tables in {described}, not in {self._tables}. "
                "Give each workspace its own, as with ?schema=NAME. If the tables were copied here, rename "
                "the old folder."
            )

    def begin(self, db: Session, *, writing: bool) -> None:
        if writing:
            db.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
            db.execute("SELECT pg_advisory_xact_lock(hashtext(?))", [self._schema])
        else:
            db.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    @contextmanager
    def holding(self, name: str, waiting: Callable[[], None], stop: Event | None) -> Iterator[None]:
        with self._explained():
            hold = _Hold(name, os.urandom(8).hex(), get_ident(), self._begun(False))
        try:
            with self._explained():
                hold.db.execute("COMMIT")
                if not self._take(hold):
                    waiting()
                    while not self._take(hold):
                        if (stop or Event()).wait(_LOOK_SECONDS):
                            raise InterruptedError
            with self.transaction(writing=True) as db:
                upsert = "ON CONFLICT (name) DO UPDATE SET token = excluded.token"
                db.execute(f"INSERT INTO holder VALUES (?, ?) {upsert}", [name, hold.token])
                db.execute("UPDATE tables_folder SET url = ?", [self._tables.url])
            self._holds.append(hold)
            yield
        finally:
            with suppress(ValueError):
                self._holds.remove(hold)
            try:
                hold.db.execute("SELECT pg_advisory_unlock_all()")
            except self.error:
                hold.db.close()
            else:
                self._put_back(hold.db)

    def is_held(self, name: str) -> bool:
        with self.transaction(writing=False) as db:
            return bool(db.execute(_IS_HELD, [self._schema, name]).fetchone())

    def check_holds(self, db: Session) -> None:
        for hold in [own for own in self._holds.copy() if own.thread == get_ident()]:
            if db.execute("SELECT token FROM holder WHERE name = ?", [hold.name]).fetchone() != (hold.token,):
                raise CatalogueError(
                    f"The connection to the catalogue {self.name} was lost, and another run took over "
                    f"'{hold.name}' meanwhile. Run this again."
                )
            try:
                hold.db.execute("SELECT 1")
            except self.error:
                hold.db.close()
                hold.db = self.connect(writing=True)
                self._take(hold)

    def _take(self, hold: _Hold) -> bool:
        sql = "SELECT pg_try_advisory_lock(hashtext(?), hashtext(?))"
        return bool(hold.db.execute(sql, [self._schema, hold.name]).fetchone()[0])

    def format_of(self, db: Session) -> int:
        # Unlike a look-up by name, this sees a table that another session has only just made.
        made = "SELECT 1 FROM pg_tables WHERE tablename = 'store_format' AND schemaname = (parse_ident(?))[1]"
        if db.execute(made, [self._schema]).fetchone() is None:
            return 0
        return int(db.execute("SELECT max(version) FROM store_format").fetchone()[0])

    def upgrade(self, db: Session, statements: Sequence[str], found: int) -> None:
        if not found:
            if db.execute("SELECT current_schema()").fetchone()[0] is None:
                db.execute(f"CREATE SCHEMA {self._schema}")
            db.execute("CREATE TABLE store_format (version BIGINT NOT NULL)")
            db.execute("CREATE TABLE holder (name TEXT PRIMARY KEY, token TEXT NOT NULL)")
            db.execute("CREATE TABLE tables_folder (url TEXT NOT NULL)")
            db.execute("INSERT INTO tables_folder VALUES (?)", [self._tables.url])
        for statement in statements:
            db.execute(statement.replace(NUMBERED, "id BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY"))
        db.execute("INSERT INTO store_format VALUES (?)", [len(MIGRATIONS)])
        if not found and self._earlier.exists():
            with Sqlite(self._earlier).transaction(writing=False) as old:
                copy_rows(old, db, to_postgresql=True)
        if not found:
            with suppress(OSError):
                self._earlier.parent.mkdir(exist_ok=True)
                self._earlier.with_suffix(MOVED).write_text(self.name)
