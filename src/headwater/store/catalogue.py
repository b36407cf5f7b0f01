"""The catalogue: which version of each table is published. Publishing is one transaction here."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from headwater.model.errors import HeadwaterError

# The store's format version is the number of these that have run. Released ones never change.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE publication (
            name TEXT PRIMARY KEY,
            fingerprint TEXT NOT NULL,
            published_at TEXT NOT NULL,
            details TEXT NOT NULL
        )""",
        """CREATE TABLE table_version (
            publication TEXT NOT NULL REFERENCES publication (name),
            name TEXT NOT NULL,
            version BIGINT NOT NULL,
            PRIMARY KEY (publication, name)
        )""",
    ),
)
_BUSY_SECONDS = 60


class Publication(NamedTuple):
    name: str
    # Of everything that the result depends on.
    fingerprint: str
    published_at: str
    # JSON that belongs to the publisher, such as a build's summary or a flow's progress.
    details: str
    versions: dict[str, int]


class Catalogue:
    def __init__(self, path: Path) -> None:
        self._path = path

    def publications(self) -> dict[str, Publication]:
        if not self._path.exists():
            return {}
        with self._transaction("DEFERRED") as db:
            rows = db.execute(
                "SELECT name, fingerprint, published_at, details FROM publication ORDER BY name"
            )
            found = {row[0]: Publication._make((*row, {})) for row in rows}
            for publication, name, version in db.execute(
                "SELECT publication, name, version FROM table_version"
            ):
                found[publication].versions[name] = version
        return found

    def publish(self, publication: Publication) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._transaction("IMMEDIATE") as db:
            db.execute("DELETE FROM table_version WHERE publication = ?", [publication.name])
            db.execute("DELETE FROM publication WHERE name = ?", [publication.name])
            db.execute("INSERT INTO publication VALUES (?, ?, ?, ?)", publication[:4])
            versions = [(publication.name, *version) for version in publication.versions.items()]
            db.executemany("INSERT INTO table_version VALUES (?, ?, ?)", versions)

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=_BUSY_SECONDS, isolation_level=None)) as db:
                if _format(db) != len(MIGRATIONS):
                    _migrate(db)
                db.execute(f"BEGIN {kind}")
                yield db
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
