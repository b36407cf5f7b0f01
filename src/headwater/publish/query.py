"""Runs a user's SQL over the published tables, and lets it reach nothing else."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Timer

import duckdb
import polars as pl
from pyarrow import dataset as arrow

from headwater.model.dataset import sql_name
from headwater.model.errors import HeadwaterError, UsageError
from headwater.publish.rows import frames
from headwater.publish.sql import FACT_ID, DatasetSql, connection, facts, literal, quoted
from headwater.store.catalogue import Publication
from headwater.store.store import Store

_LISTS_TABLES = re.compile(r"\b(show|information_schema|duckdb_\w+|sqlite_master|pg_\w+)\b")


class _Registered(DatasetSql):
    """Hands tables over as Arrow datasets, so that DuckDB needs no access to files."""

    def __init__(self, store: Store, publication: Publication, db: duckdb.DuckDBPyConnection) -> None:
        super().__init__(store, publication)
        self._db = db

    def stored(self, table: str) -> str:
        name = f"@{self.name}/{table}"
        self._db.register(name, arrow.dataset(self.paths(table), format="parquet"))
        return quoted(name)


def _fact(dataset: DatasetSql) -> str:
    return f"""
        SELECT fact, entity, field, value, reference_entity, priority,
            TRY_CAST(entry_date AS DATE) AS entry_date
        FROM ({facts(dataset.statements(dataset.stored("entry")))})"""


def _fact_resource(dataset: DatasetSql) -> str:
    return f"""
        SELECT {FACT_ID} AS fact, entity, field, resource, line_number, entry_number, priority,
            TRY_CAST(entry_date AS DATE) AS entry_date
        FROM ({dataset.statements(dataset.stored("entry"))})"""


def _dated(select: Callable[[DatasetSql], str], *columns: str) -> Callable[[DatasetSql], str]:
    """With the columns that the SQLite export has, and never fills."""
    return lambda dataset: (
        f"SELECT *, {', '.join(f'NULL::DATE AS {name}' for name in columns)} FROM ({select(dataset)})"
    )


def _stored(table: str) -> Callable[[DatasetSql], str]:
    return lambda dataset: f"SELECT * FROM {dataset.stored(table)}"


# The tables that span the workspace.
_SPANNING = {
    "fact": _dated(_fact, "start_date", "end_date"),
    "issue": _dated(_stored("issue"), "entry_date", "start_date", "end_date"),
    "resource": _stored("resource"),
    "headwater.fact_resource": _fact_resource,
    "headwater.column_field": _stored("column_field"),
    "headwater.old_entity": _stored("old_entity"),
    "headwater.rule": _stored("rule"),
}


def run(store: Store, sql: str, seconds: float | None = None) -> Iterator[pl.DataFrame]:
    """The rows of one SELECT, in batches. There is always a first, for the sake of its columns."""
    with connection() as db:
        publications = store.catalogue.publications()
        try:
            statements = db.extract_statements(sql)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise UsageError("A query is one SELECT statement; the tables cannot be changed with SQL.")
            _define(db, [_Registered(store, p, db) for p in publications.values()], sql.lower())
            db.execute("SET enable_external_access = false; SET lock_configuration = true")
            with _time_limit(db, seconds):
                yield from frames(db.sql(sql))
        except duckdb.CatalogException as error:
            names = [*map(sql_name, publications), *_SPANNING]
            known = f"The tables are {', '.join(names)}." if publications else "Run `headwater build` first."
            raise UsageError(
                f"{str(error).splitlines()[0]} {known}" if "Table with" in str(error) else str(error)
            ) from None
        except (duckdb.Error, OSError) as error:
            if "interrupt" in str(error).lower():
                raise HeadwaterError(
                    f"The query was stopped after {seconds:g} s." if seconds else "The query was stopped."
                ) from None
            raise UsageError(str(error)) from None


def _define(db: duckdb.DuckDBPyConnection, datasets: list[_Registered], sql: str) -> None:
    """Only the views that the query may name, since each costs a look at its tables."""
    words = set(re.findall(r"\w+", sql))
    everything = _LISTS_TABLES.search(sql)
    db.execute("CREATE SCHEMA headwater")
    for dataset in datasets:
        if everything or sql_name(dataset.name).lower() in words:
            entities = dataset.entities(typed=True, hyphens=False, box=True)
            db.execute(f"CREATE VIEW {quoted(sql_name(dataset.name))} AS {entities}")
    for name, select in _SPANNING.items():
        if datasets and (everything or name.rpartition(".")[2] in words):
            parts = (
                f"SELECT {literal(dataset.name)} AS dataset, * FROM ({select(dataset)})"
                for dataset in datasets
            )
            db.execute(f"CREATE VIEW {name} AS {' UNION ALL '.join(parts)}")


@contextmanager
def _time_limit(db: duckdb.DuckDBPyConnection, seconds: float | None) -> Iterator[None]:
    timer = Timer(seconds or 0, db.interrupt)
    if seconds:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
