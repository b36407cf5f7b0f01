"""Runs a user's SQL over the published tables, and lets it reach nothing else."""

import re
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from threading import Timer

import duckdb
import polars as pl

from headwater.model.errors import HeadwaterError, UsageError
from headwater.publish import guard
from headwater.publish.rows import frames
from headwater.publish.scope import EVERYTHING, Scope
from headwater.publish.sql import connection
from headwater.publish.views import Views, seal
from headwater.store.store import Store

# How DuckDB, Delta and Python begin when a table's files cannot be had, which is no mistake in the query.
_STORE_FAULT = re.compile(r"Invalid Input Error: reading the stream .* IOError|.*Generic S3 error|\[Errno ")


class StoppedError(HeadwaterError):
    """The query ran out of time, or was interrupted."""


class OutOfMemoryError(HeadwaterError):
    pass


def is_one_select(sql: str) -> bool:
    return [statement.type for statement in duckdb.extract_statements(sql)] == [duckdb.StatementType.SELECT]


def run(
    store: Store,
    sql: str,
    seconds: float | None = None,
    values: Mapping[str, object] | None = None,
    scope: Scope | None = None,
    memory_bytes: int | None = None,
) -> Generator[pl.DataFrame, None, None]:
    """The rows of one SELECT, in batches. There is always a first, for the sake of its columns.

    With a `scope`, the query is a stranger's: see `pool.py`. With `memory_bytes`, it may not use the disk.
    """
    with connection() as db:
        views = Views(store, db, scope or EVERYTHING)
        seal(db, memory_bytes)
        try:
            if not is_one_select(sql):
                raise UsageError("A query is one SELECT statement; the tables cannot be changed with SQL.")
            if scope:
                guard.check(db, sql, views.names)
            views.define(sql)
            with _time_limit(db, seconds):
                yield from frames(db.sql(sql, params=values or None))
        except duckdb.CatalogException as error:
            names = ", ".join(views.names)
            none = "There are no tables to read." if scope else "Run `headwater build` or a flow first."
            known = f"The tables are {names}." if names else none
            raise UsageError(
                f"{str(error).splitlines()[0]} {known}" if "Table with" in str(error) else str(error)
            ) from None
        except (duckdb.Error, OSError) as error:
            raise _explained(error, seconds, private=bool(scope) and ".parquet" not in sql) from None


def _explained(error: Exception, seconds: float | None, *, private: bool) -> HeadwaterError:
    """If `private`, a fault that names one of the store's files is not the user's to read."""
    said = str(error)
    if isinstance(error, duckdb.InterruptException) or "interrupt" in said.partition("\n")[0].lower()[:60]:
        return StoppedError(
            f"The query was stopped after {seconds:g} s." if seconds else "The query was stopped."
        )
    if "Out of Memory Error" in said[:60]:
        return OutOfMemoryError(said)
    if _STORE_FAULT.match(said) or (private and ".parquet" in said):
        return HeadwaterError(said)
    return UsageError(said)


@contextmanager
def _time_limit(db: duckdb.DuckDBPyConnection, seconds: float | None) -> Iterator[None]:
    timer = Timer(seconds or 0, db.interrupt)
    if seconds:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
