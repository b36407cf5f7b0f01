"""Copying a catalogue from one database to another, of either kind."""

import re
from itertools import chain
from pathlib import Path

from headwater.store.catalogue import Catalogue
from headwater.store.schema import MIGRATIONS
from headwater.store.sqlite import Sqlite

# Each after those that it refers to.
_TABLES = {
    made[1]: statement
    for statements in MIGRATIONS
    for statement in statements
    if (made := re.match(r"CREATE TABLE (\w+)", statement))
}


def in_file(path: Path) -> Catalogue:
    return Catalogue(Sqlite(path))


def is_empty(catalogue: Catalogue) -> bool:
    with catalogue.reading() as db:
        return not any(db.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone() for table in _TABLES)


def copy(source: Catalogue, target: Catalogue) -> None:
    """As it stood at one moment, in one transaction, into an empty catalogue."""
    with target.writing() as new, source.reading() as old:
        for table, statement in _TABLES.items():
            rows = iter(old.execute(f"SELECT * FROM {table}"))
            if first := next(rows, None):
                insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(first))})"
                new.executemany(insert, chain([first], rows))
                if target.path is None and "id INTEGER PRIMARY KEY" in statement:
                    new.execute(
                        f"SELECT setval(pg_get_serial_sequence(?, 'id'), max(id)) FROM {table}", [table]
                    )
