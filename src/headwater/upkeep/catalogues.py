"""Copying a catalogue from one database to another, of either kind."""

from pathlib import Path

from headwater.store.catalogue import Catalogue
from headwater.store.engine import TABLES, copy_rows
from headwater.store.sqlite import Sqlite


def in_file(path: Path) -> Catalogue:
    return Catalogue(Sqlite(path))


def is_empty(catalogue: Catalogue) -> bool:
    with catalogue.reading() as db:
        return not any(db.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone() for table in TABLES)


def copy(source: Catalogue, target: Catalogue) -> None:
    """As it stood at one moment, in one transaction, into an empty catalogue."""
    with target.writing() as new, source.reading() as old:
        copy_rows(old, new, to_postgresql=target.path is None)
