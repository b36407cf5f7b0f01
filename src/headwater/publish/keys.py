"""Finds rows by key among Parquet files, however many. DuckDB works on disk past its share of memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import groupby
from pathlib import Path
from threading import Lock

import duckdb
import polars as pl

from headwater.model.columns import ARRIVAL, LINE
from headwater.publish.rows import frames
from headwater.publish.sql import connection, parquet_files, quoted

_MEMORY_LIMIT = "200MB"
# Named so that no field can be.
_FILE, _ROW = '"@file"', '"@row"'

# A file's position among those given, and the numbers of some of its rows.
Found = Iterator[tuple[int, pl.Series]]


class Keys:
    def __init__(self) -> None:
        self._stack, self._lock = ExitStack(), Lock()
        self._db: duckdb.DuckDBPyConnection | None = None

    def close(self) -> None:
        self._stack.close()

    def outdone(self, files: Sequence[Path], key: Sequence[str], order: Mapping[str, bool]) -> Found:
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
        # Few keys repeat, and hashes find which in a fraction of the memory.
        return self._found(f"""
            SELECT {_FILE}, {_ROW} FROM {_numbered(files)}
            WHERE hash({keys}) IN (
                SELECT hash({keys}) AS "@hash" FROM {parquet_files(files)} GROUP BY 1 HAVING count(*) > 1)
            QUALIFY row_number() OVER (
                PARTITION BY {keys} ORDER BY {latest}, {_FILE} DESC, {_ROW} DESC) > 1""")

    def among(
        self, files: Sequence[Path], key: Sequence[str], others: Sequence[Path], more: pl.DataFrame | None
    ) -> Found:
        """The rows whose key is in the other files, or in `more`."""
        sources = [parquet_files(others)] * bool(others) + ["more"] * (more is not None)
        wanted = " UNION ALL ".join(f"SELECT {_listed(key)} FROM {source}" for source in sources)
        sql = f"SELECT {_FILE}, {_ROW} FROM {_numbered(files)} SEMI JOIN ({wanted}) USING ({_listed(key)})"
        return self._found(sql, more)

    def only_in(
        self,
        files: Sequence[Path],
        key: Sequence[str],
        column: str,
        values: Sequence[str],
        others: Sequence[Path],
    ) -> pl.DataFrame:
        """The keys that have one of these values in `column` in all their rows, and are not in `others`."""
        keys = _listed(key)
        held = f"SELECT {keys} FROM {parquet_files(files)} WHERE {quoted(column)}"
        chosen, sql = pl.DataFrame({"value": values}, {"value": pl.String}), f"{held} IN (FROM more)"
        # One join at a time, since two at once may not fit in its memory.
        with self._cursor(chosen) as db:
            new = f"ANTI JOIN (SELECT {keys} FROM {parquet_files(others)}) USING ({keys})" if others else ""
            db.register(
                "lost", (lost := pl.concat(frames(db.sql(f"FROM ({sql}) {new}"))).unique()).to_arrow()
            )
            elsewhere = db.sql(f"FROM ({held} NOT IN (FROM more)) SEMI JOIN lost USING ({keys})")
            return lost.join(pl.concat(frames(elsewhere)), on=key, how="anti")

    def _found(self, sql: str, more: pl.DataFrame | None = None) -> Found:
        with self._cursor(more) as db:
            batches = frames(db.sql(f"SELECT * FROM ({sql}) ORDER BY 1"))
            parts = (part for batch in batches for part in batch.partition_by("@file"))
            for file, own in groupby(parts, lambda part: int(part["@file"][0])):
                yield file, pl.concat(own)["@row"]

    @contextmanager
    def _cursor(self, more: pl.DataFrame | None) -> Iterator[duckdb.DuckDBPyConnection]:
        """One query at a time has all of the memory."""
        with self._lock:
            self._db = self._db or self._stack.enter_context(connection(_MEMORY_LIMIT))
            with closing(self._db.cursor()) as db:
                db.execute("SET enable_progress_bar = false; SET preserve_insertion_order = false")
                if more is not None:
                    db.register("more", more.to_arrow())
                yield db


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(quoted, names))


def _numbered(files: Sequence[Path]) -> str:
    source = parquet_files(files, alike=False)
    return f"(SELECT file_index AS {_FILE}, file_row_number AS {_ROW}, * FROM {source})"


def without_rows(frame: pl.DataFrame, rows: pl.Series) -> pl.DataFrame:
    return frame.filter(pl.repeat(True, frame.height, eager=True).scatter(rows, False))
