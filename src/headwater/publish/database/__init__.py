"""PostgreSQL, MySQL and SQLite as targets and origins."""

from collections.abc import Iterator, Mapping
from typing import Protocol

import polars as pl

from headwater.model.table import Columns
from headwater.publish.target import Target
from headwater.workspace.connections import Connection


class Database(Target, Protocol):
    def query(self, sql: str, values: Mapping[str, object]) -> Iterator[tuple[pl.DataFrame, Columns]]: ...


def open_database(connection: Connection) -> Database:
    raise NotImplementedError
