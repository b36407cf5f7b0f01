"""Runs a user's SQL over the published tables, and lets it reach nothing else."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Timer

import duckdb
import polars as pl

from headwater.model.errors import HeadwaterError, UsageError
from headwater.publish.rows import frames
from headwater.publish.sql import connection
from headwater.publish.views import Views
from headwater.store.store import Store


def is_one_select(sql: str) -> bool:
    return [statement.type for statement in duckdb.extract_statements(sql)] == [duckdb.StatementType.SELECT]


def run(
    store: Store, sql: str, seconds: float | None = None, values: Mapping[str, object] | None = None
) -> Iterator[pl.DataFrame]:
    """The rows of one SELECT, in batches. There is always a first, for the sake of its columns."""
    with connection() as db:
        views = Views(store, db)
        db.execute("SET enable_external_access = false; SET lock_configuration = true")
        try:
            if not is_one_select(sql):
                raise UsageError("A query is one SELECT statement; the tables cannot be changed with SQL.")
            views.define(sql)
            with _time_limit(db, seconds):
                yield from frames(db.sql(sql, params=values or None))
        except duckdb.CatalogException as error:
            names = ", ".join(views.names)
            known = f"The tables are {names}." if names else "Run `headwater build` or a flow first."
            raise UsageError(
                f"{str(error).splitlines()[0]} {known}" if "Table with" in str(error) else str(error)
            ) from None
        except (duckdb.Error, OSError) as error:
            if "interrupt" in str(error).lower():
                raise HeadwaterError(
                    f"The query was stopped after {seconds:g} s." if seconds else "The query was stopped."
                ) from None
            raise UsageError(str(error)) from None


@contextmanager
def _time_limit(db: duckdb.DuckDBPyConnection, seconds: float | None) -> Iterator[None]:
    timer = Timer(seconds or 0, db.interrupt)
    if seconds:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
