"""A database as a flow's target, an export's destination and a query's source."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

import polars as pl

from headwater.model.errors import HeadwaterError
from headwater.model.table import Columns
from headwater.publish.database import progress, query, staging
from headwater.publish.database.commit import Commit
from headwater.publish.database.session import Batch, Column, Session, failure, spelling
from headwater.publish.sql import quoted
from headwater.publish.target import Capacity, Changes, Marks, UnavailableError
from headwater.workspace.connections import Connection


class Database:
    """It connects when first used, and again after any failure. One thread uses it at a time."""

    def __init__(self, connection: Connection, dialect: type[Session]) -> None:
        self.connection, self._dialect = connection, dialect
        self._session: Session | None = None
        self._theirs: set[str] = set()
        self._seen: dict[str, Sequence[Column]] = {}

    def columns(self, table: str) -> Columns | None:
        if self._absent():
            return None
        with self._transaction() as session:
            found = session.table(table)
        # In PostgreSQL, a table of the user's own may have been made to take heights.
        is_theirs = found and not found.ours and self.connection.dialect == "postgresql"
        self._theirs = self._theirs | {table} if is_theirs else self._theirs - {table}
        self._seen[table] = found.columns if found else ()
        return found.types if found else None

    def ends(self, table: str, column: str) -> tuple[int | str | None, ...]:
        """The least and the greatest value."""
        with self._transaction() as session:
            name = found.name if (found := session.table(table)) else table
            [row] = session.execute(
                f"SELECT min({quoted(column)}), max({quoted(column)}) FROM {quoted(name)}"
            )
        return tuple(row)

    def capacity(self, table: str) -> Capacity:
        """As `columns` last found it."""
        columns = self._seen.get(table, ())
        lengths = {column.name: column.length for column in columns if column.length is not None}
        ranges = {column.name: column.range for column in columns if column.range}
        dialect = self.connection.dialect
        key_bytes = {"postgresql": 2600, "mysql": None if columns else 760}.get(dialect)
        return Capacity(
            lengths, ranges, dialect != "postgresql", key_bytes, dialect == "sqlite" or table in self._theirs
        )

    def marks(self, flow: str, table: str) -> Marks:
        if self._absent():
            return {}
        # The lock waits out a commit whose sender is gone, but which the server is still carrying out.
        with self._transaction([table]) as session:
            names = staging.recover(session, [table])
            return progress.read(session, flow, table) if progress.kept(names, table) else {}

    def commit(self, flow: str, changes: Sequence[Changes], views: Mapping[str, str]) -> None:
        self._commit(flow, changes, views, reshape=False)

    def replace(self, changes: Changes) -> None:
        """As a commit that clears the table, but one that Headwater made takes just these columns."""
        self._commit("", [changes], {}, reshape=True)

    def query(
        self, sql: str, values: Mapping[str, object], *, sample: bool = False
    ) -> Iterator[tuple[pl.DataFrame, Columns]]:
        """The rows of one SELECT, with `values` bound to its `:name`s, in batches of the same types.

        There is always a first batch, and a `sample` has no other.
        """
        pieces, bound = query.split(sql, values, self.connection.dialect)
        if self._absent():
            remedy = f"Mend the URL of the connection '{self.connection.name}'."
            raise HeadwaterError(f"There is no file {self.connection.database}. {remedy}")
        yield from query.typed(self._selected(pieces, bound, 1 if sample else None))

    def _selected(self, pieces: Sequence[str], bound: Sequence[object], most: int | None) -> Iterator[Batch]:
        """On a connection of its own, which is gone before the rows are worked on."""
        with (
            self._explained(),
            closing(self._dialect(self.connection)) as session,
            closing(session.select(pieces, bound)) as batches,
        ):
            yield from islice(batches, most)

    def close(self) -> None:
        session, self._session = self._session, None
        if session:
            with suppress(*session.errors):
                session.close()

    def _absent(self) -> bool:
        """To open a SQLite file would make it."""
        return self.connection.dialect == "sqlite" and not Path(self.connection.database).exists()

    def _commit(self, flow: str, changes: Sequence[Changes], views: Mapping[str, str], reshape: bool) -> None:
        tables = [change.table for change in changes]
        locks = [*tables, *views]
        marked = bool(views) or any(change.marks for change in changes)
        try:
            with self._transaction(locks) as session:
                names = staging.recover(session, tables)
                if (marked and not spelling(progress.TABLE, names)) or session.lacks_setup(changes):
                    _set_up(session, changes, marked)
                    session.begin(locks)
                    names = staging.recover(session, tables)
                Commit(session, flow, changes, views, names, reshape).run()
        except UnavailableError:
            raise
        except (HeadwaterError, KeyboardInterrupt):
            # No second try may come to clear up after this one.
            with suppress(HeadwaterError), self._transaction(tables) as session:
                staging.recover(session, tables)
            raise

    @contextmanager
    def _transaction(self, locks: Sequence[str] = ()) -> Iterator[Session]:
        with self._explained():
            try:
                session = self._begun(locks)
                yield session
                session.end()
            except BaseException:
                self.close()
                raise

    def _begun(self, locks: Sequence[str]) -> Session:
        if self._session:
            # Servers drop idle connections, which is no reason to keep a flow waiting.
            with suppress(*self._dialect.errors):
                self._session.begin(locks)
                return self._session
            self.close()
        self._session = self._dialect(self.connection)
        self._session.begin(locks)
        return self._session

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._dialect.errors as error:
            raise failure(self._dialect, self.connection, error) from error


def _set_up(session: Session, changes: Sequence[Changes], marked: bool) -> None:
    """In a transaction of its own, since other writers and other flows need what it makes."""
    session.end()
    session.begin([progress.TABLE])
    session.set_up(changes)
    if marked and not spelling(progress.TABLE, session.names()):
        progress.create(session)
    session.end()


def open_database(connection: Connection) -> Database:
    """Loads only that database's driver."""
    if connection.dialect == "postgresql":
        from headwater.publish.database.postgresql import PostgreSQL

        return Database(connection, PostgreSQL)
    if connection.dialect == "mysql":
        from headwater.publish.database.mysql import MySQL

        return Database(connection, MySQL)
    from headwater.publish.database.sqlite import SQLite

    return Database(connection, SQLite)
