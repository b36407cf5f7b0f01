"""The catalogue: which version of each table is published. Publishing is one transaction here."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Literal, NamedTuple

from headwater.model.errors import HeadwaterError
from headwater.store.schema import MIGRATIONS

_BUSY_SECONDS = 60
_UNDER_WAY: ContextVar[tuple["Catalogue", sqlite3.Connection] | None] = ContextVar("under_way", default=None)


# A table is one that a flow or a harvest writes.
Kind = Literal["dataset", "table", "graph"]


class Publication(NamedTuple):
    name: str
    kind: Kind
    # Of everything that the result depends on.
    fingerprint: str
    published_at: str
    # JSON that belongs to the publisher, such as a build's summary or a table's columns.
    details: str
    versions: dict[str, int]


class Catalogue:
    def __init__(self, path: Path) -> None:
        self._path = path

    def publications(self, kind: Kind | None = "dataset") -> dict[str, Publication]:
        """Those of one kind, or of all, as they stood at one moment."""
        return self._publications("kind = coalesce(?, kind)", kind)

    def publication(self, name: str) -> Publication | None:
        return self._publications("p.name = ?", name).get(name)

    def _publications(self, condition: str, value: str | None) -> dict[str, Publication]:
        found: dict[str, Publication] = {}
        joined = "publication AS p LEFT JOIN table_version AS v ON v.publication = p.name"
        with self.reading() as db:
            sql = f"SELECT p.*, v.name, version FROM {joined} WHERE {condition} ORDER BY p.name"
            for *row, table, version in db.execute(sql, [value]):
                publication = found.setdefault(row[0], Publication._make((*row, {})))
                if table is not None:
                    publication.versions[table] = version
        return found

    def publish(self, *publications: Publication) -> None:
        with self.writing() as db:
            for publication in publications:
                self.withdraw(publication.name)
                db.execute("INSERT INTO publication VALUES (?, ?, ?, ?, ?)", publication[:5])
                versions = [(publication.name, *version) for version in publication.versions.items()]
                db.executemany("INSERT INTO table_version VALUES (?, ?, ?)", versions)

    def withdraw(self, name: str) -> None:
        with self.writing() as db:
            db.execute("DELETE FROM table_version WHERE publication = ?", [name])
            db.execute("DELETE FROM publication WHERE name = ?", [name])

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        """Leaves no file behind where there was none."""
        return self._transaction("DEFERRED", self._path if self._path.exists() else ":memory:")

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        """One transaction, which whatever this thread does with the catalogue meanwhile joins."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        return self._transaction("IMMEDIATE", self._path)

    @contextmanager
    def _transaction(self, kind: str, path: Path | str) -> Iterator[sqlite3.Connection]:
        if (under_way := _UNDER_WAY.get()) and under_way[0] is self:
            yield under_way[1]
            return
        try:
            with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)) as db:
                if _format(db) != len(MIGRATIONS):
                    _migrate(db)
                db.execute(f"BEGIN {kind}")
                token = _UNDER_WAY.set((self, db))
                try:
                    yield db
                finally:
                    _UNDER_WAY.reset(token)
                db.execute("COMMIT")
        except sqlite3.Error as error:
            raise HeadwaterError(f"The catalogue {self._path} cannot be used: {error}.") from error


def _format(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _migrate(db: sqlite3.Connection) -> None:
    db.execute("BEGIN IMMEDIATE")
    if (found := _format(db)) > len(MIGRATIONS):
        known = len(MIGRATIONS)
        raise HeadwaterError(
            f"The store has format {found}, and this Headwater knows up to {known}. Upgrade Headwater."
        )
    for statements in MIGRATIONS[found:]:
        for statement in statements:
            db.execute(statement)
    db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    db.execute("COMMIT")
