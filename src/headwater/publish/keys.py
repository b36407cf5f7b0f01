"""Finds rows by key among Parquet files, however many. DuckDB works on disk past its share of memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import NamedTuple

import duckdb
import polars as pl

from headwater.model.columns import ARRIVAL, LINE
from headwater.model.errors import HeadwaterError
from headwater.publish.rows import frames
from headwater.publish.sql import connection, parquet_files, quoted
from headwater.store.folder import Folder, LocalFolder
from headwater.threads import CORES, in_threads

_MEGABYTES, _MOST_MEGABYTES = 200, 12_800
# Named so that no field can be.
_FILE, _ROW = '"@file"', '"@row"'

# A file's position among those given, and the numbers of some of its rows.
Found = Iterator[tuple[int, pl.Series]]


class Files(NamedTuple):
    folder: Folder
    names: Sequence[str]

    @contextmanager
    def near(self, columns: Sequence[str]) -> Iterator[list[str]]:
        """Paths for DuckDB, which reads only from a disk. From S3, only these columns are fetched."""
        if isinstance(self.folder, LocalFolder):
            yield self.folder.places(self.names)
            return
        # A file from before a column was added may have none of them.
        wanted = pl.selectors.by_name("@", *dict.fromkeys(columns), require_all=False)

        def fetch(name: str) -> str:
            rows = self.folder.scan([name]).with_row_index("@").select(wanted).collect()
            rows.write_parquet(path := Path(scratch, name), compression="lz4")
            return str(path)

        with TemporaryDirectory(prefix="headwater-") as scratch:
            yield in_threads(fetch, self.names, most=4 * CORES)


class Keys:
    def __init__(self) -> None:
        self._stack, self._lock = ExitStack(), Lock()
        self._db: duckdb.DuckDBPyConnection | None = None

    def close(self) -> None:
        self._stack.close()

    def outdone(self, given: Files, key: Sequence[str], order: Mapping[str, bool]) -> Found:
        """The rows whose key a later row has: later in `order`, and then in arrival and line.

        `order` says of each column whether it is text, in which numbers go by their size.
        """
        terms = [
            f"TRY_CAST({quoted(name)} AS DOUBLE) DESC, " * is_text + quoted(name)
            for name, is_text in order.items()
        ]
        keys, latest = (
            _listed(key),
            ", ".join(f"{term} DESC" for term in (*terms, quoted(ARRIVAL), quoted(LINE))),
        )
        with given.near([*key, *order, ARRIVAL, LINE]) as files:
            # Few keys repeat, and hashes find which in a fraction of the memory.
            yield from self._found(f"""
                SELECT {_FILE}, {_ROW} FROM {_numbered(files)}
                WHERE hash({keys}) IN (
                    SELECT hash({keys}) AS "@hash" FROM {parquet_files(files)} GROUP BY 1 HAVING count(*) > 1)
                QUALIFY row_number() OVER (
                    PARTITION BY {keys} ORDER BY {latest}, {_FILE} DESC, {_ROW} DESC) > 1""")

    def among(self, given: Files, key: Sequence[str], new: Files, more: pl.DataFrame | None) -> Found:
        """The rows whose key is in the `new` files, or in `more`."""
        with given.near(key) as files, new.near(key) as others:
            sources = [parquet_files(others)] * bool(others) + ["more"] * (more is not None)
            keys = _listed(key)
            wanted = " UNION ALL ".join(f"SELECT {keys} FROM {source}" for source in sources)
            yield from self._found(
                f"SELECT {_FILE}, {_ROW} FROM {_numbered(files)} SEMI JOIN ({wanted}) USING ({keys})", more
            )

    def only_in(
        self, given: Files, key: Sequence[str], column: str, values: Sequence[str], but: Files
    ) -> pl.DataFrame:
        """The keys that have one of these values in `column` in all their rows, `but` for those there."""
        keys, chosen = _listed(key), pl.DataFrame({"value": values}, {"value": pl.String})
        with given.near([*key, column]) as files, but.near(key) as others, self._cursor(chosen) as db:
            held = f"SELECT {keys} FROM {parquet_files(files)} WHERE {quoted(column)}"
            # One join at a time, since two at once may not fit in its memory.
            new = f"ANTI JOIN (SELECT {keys} FROM {parquet_files(others)}) USING ({keys})" if others else ""
            lost = pl.concat(frames(_stored(db, f"FROM ({held} IN (FROM more)) {new}"))).unique()
            db.register("lost", lost.to_arrow())
            elsewhere = _stored(db, f"FROM ({held} NOT IN (FROM more)) SEMI JOIN lost USING ({keys})")
            return lost.join(pl.concat(frames(elsewhere)), on=key, how="anti")

    def _found(self, sql: str, more: pl.DataFrame | None = None) -> Found:
        with self._cursor(more) as db:
            # Apart, since a join and a sort at once may not fit in its memory.
            batches = frames(_stored(db, sql).order(_FILE))
            parts = (part for batch in batches for part in batch.partition_by("@file"))
            for file, own in groupby(parts, lambda part: int(part["@file"][0])):
                yield file, pl.concat(own)["@row"]

    @contextmanager
    def _cursor(self, more: pl.DataFrame | None) -> Iterator[duckdb.DuckDBPyConnection]:
        """One query at a time has all of the memory."""
        with self._lock:
            self._db = self._db or self._stack.enter_context(connection(f"{_MEGABYTES}MB"))
            with closing(self._db.cursor()) as db:
                db.execute("SET enable_progress_bar = false; SET preserve_insertion_order = false")
                if more is not None:
                    db.register("more", more.to_arrow())
                yield db


def _stored(db: duckdb.DuckDBPyConnection, sql: str) -> duckdb.DuckDBPyRelation:
    """In a table that lasts as long as the cursor. Even on disk, more keys and threads need more memory."""
    megabytes = _MEGABYTES
    while True:
        try:
            db.execute(f"SET memory_limit = '{megabytes}MB'; CREATE OR REPLACE TEMP TABLE found AS {sql}")
            return db.sql("FROM found")
        except duckdb.OutOfMemoryException as error:
            if (megabytes := 2 * megabytes) > _MOST_MEGABYTES:
                raise HeadwaterError(f"There is no room to compare so many keys. {error}") from None


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names))


def _numbered(files: Sequence[str]) -> str:
    source = parquet_files(files, alike=False)
    return f"(SELECT file_index AS {_FILE}, file_row_number AS {_ROW}, * FROM {source})"


def without_rows(rows: pl.Series, frame: pl.DataFrame) -> pl.DataFrame:
    return frame.filter(pl.repeat(True, frame.height, eager=True).scatter(rows, False))
