"""The catalogue: which version of each table is published. Publishing is one transaction here."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from threading import Event
from typing import Literal, NamedTuple

from headwater.store.engine import Engine, Session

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
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @property
    def path(self) -> Path | None:
        """Of the embedded one."""
        return self._engine.path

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

    def reading(self) -> AbstractContextManager[Session]:
        """Everything as it stood at one moment."""
        return self._engine.transaction(writing=False)

    def writing(self) -> AbstractContextManager[Session]:
        """One transaction, which whatever this thread does with the catalogue meanwhile joins."""
        return self._engine.transaction(writing=True)

    def holding(
        self, name: str, waiting: Callable[[], None] = lambda: None, stop: Event | None = None
    ) -> AbstractContextManager[None]:
        """One machine at a time. Raises InterruptedError if `stop` is set while it waits.

        If another takes the name while the connection is lost, this thread can write no more.
        """
        return self._engine.holding(name, waiting, stop)

    def is_held(self, name: str) -> bool:
        return self._engine.is_held(name)

    def kept_open(self) -> AbstractContextManager[None]:
        """Makes transactions cheap, for a server or a flow that goes on polling."""
        return self._engine.kept_open()
