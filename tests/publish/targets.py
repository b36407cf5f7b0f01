"""Changes to commit, and a way to look at what each kind of target then holds."""

import sqlite3
from contextlib import closing
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from tempfile import mkdtemp

import polars as pl
import pytest

from headwater.model.table import ColumnType
from headwater.publish.database import open_database
from headwater.publish.target import Changes
from headwater.store.folder import folder_at
from headwater.values.types import dtype_of
from headwater.workspace.connections import connection
from headwater.workspace.folder import WorkspaceFolder

EVERY_TYPE = (
    "id:integer note:text ratio:float price:decimal(10,2) huge:decimal(38,4) open:flag day:date at:time "
    "seen:timestamp extra:json shape:geometry(27700)"
)
FULL_ROW = (
    2**63 - 1,
    "Tŷ 🌳",
    0.1 + 0.2,
    Decimal("-12.50"),
    Decimal("1234567890123456789012345678901234.5678"),
    True,
    date(1850, 2, 1),
    time(9, 30, 0, 250),
    datetime.fromisoformat("2020-02-01T13:45:10.000123"),
    '{"a": [1, null, "\\\\ \\""]}',
    "POINT (530000.123456789 180000.5)",
)
TRICKY = ["", "NULL", "\\N", "\\", "\\.", "a\\", "a\tb", "a\nb", "a\r\nb", "'", '"', "%s", ":a"]
TRICKY += ["a", "A", "a ", "á", "🌳", "007"]


def columns_of(spec):
    return {name: ColumnType.parse(kind) for name, kind in (word.rsplit(":", 1) for word in spec.split())}


def changes(folder, table, spec, rows, *, parts=1, deletes=None, **settings):
    columns = columns_of(spec)
    schema = {name: dtype_of(kind) for name, kind in columns.items()}
    frame = pl.DataFrame(rows, schema, orient="row").with_columns(pl.lit(1).alias("@line"))
    spool, files = Path(mkdtemp(dir=folder)), []
    for number, part in enumerate(frame.iter_slices(-(-len(rows) // parts)) if rows else ()):
        files.append(spool / f"{number}.parquet")
        part.write_parquet(files[-1])
    if deletes is not None:
        deletes = pl.DataFrame(deletes, {name: schema[name] for name in settings["key"]}, orient="row")
    return Changes(
        table,
        columns,
        folder_at(spool),
        [file.name for file in files],
        len(rows),
        deletes=deletes,
        **settings,
    )


def opened(folder, url):
    """The database at `url`, as a workspace's connection reaches it."""
    (folder / "headwater.toml").write_text("")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEADWATER_CONNECTION_TEST", url)
        return open_database(connection(WorkspaceFolder(folder, date(2025, 1, 1)), "test"))


class SQLiteFile:
    """Stands where a server's database would."""

    def __init__(self, path):
        self.path, self.url = path, f"sqlite:///{path}"

    def sql(self, *statements):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as db:
            return [db.execute(statement).fetchall() for statement in statements][-1]


def tables_of(database):
    listing = {
        "sqlite": "SELECT name FROM sqlite_master WHERE type = 'table'",
        "mysql": "SHOW TABLES",
        "postgresql": "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
    }
    return {name for (name,) in database.sql(listing[database.url.partition(":")[0]])}
