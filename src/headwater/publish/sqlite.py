"""digital-land's SQLite file, with one more table, `credit`, for the terms of use."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import adbc_driver_sqlite
import duckdb
from adbc_driver_manager import AdbcConnection, AdbcStatement, Error

from headwater.model import columns as c
from headwater.model.built import Credit
from headwater.model.dataset import sql_name
from headwater.model.errors import HeadwaterError
from headwater.publish.sql import FACT_ID, DatasetSql, facts, literal, quoted


class _Table(NamedTuple):
    columns: str
    indexed: str = ""


_ENTITY = "entity INTEGER REFERENCES entity (entity)"
# A column with no type is text, and one that is not loaded is empty text, as digital-land leaves it.
_TABLES = {
    "entity": _Table(
        "dataset, end_date, entity INTEGER PRIMARY KEY, entry_date, geojson JSON, geometry, json JSON, "
        "name, organisation_entity, point, prefix, quality, reference, start_date, typology"
    ),
    "fact": _Table(
        f"end_date, {_ENTITY}, fact TEXT PRIMARY KEY, field, entry_date, priority INTEGER, "
        "reference_entity, start_date, value",
        "entity",
    ),
    "fact_resource": _Table(
        "end_date, fact TEXT REFERENCES fact (fact), entry_date, entry_number INTEGER, priority INTEGER, "
        "resource, start_date",
        "fact resource",
    ),
    "issue": _Table(
        f"end_date, {_ENTITY}, entry_date, entry_number INTEGER, field, issue_type, line_number INTEGER, "
        "dataset, resource, start_date, value, message",
        "resource dataset field",
    ),
    "column_field": _Table(
        "end_date, entry_date, field, dataset, start_date, resource, column", "dataset resource column field"
    ),
    "dataset_resource": _Table(
        "end_date, entry_date, dataset, entity_count INTEGER, entry_count INTEGER, line_count INTEGER, "
        "mime_type, internal_path, internal_mime_type, resource, start_date",
        "resource",
    ),
    "old_entity": _Table(
        f"end_date, {_ENTITY}, entry_date, notes, old_entity TEXT PRIMARY KEY, start_date, status",
        "entity status",
    ),
    "credit": _Table(", ".join(Credit.__struct_fields__)),
}
_ENTITY_FIELDS = ("end-date", "entry-date", "geometry", "name", "point", "prefix", "reference", "start-date")
# A draft needs no journal. Rows are only appended, so a large cache would only be slow to fill.
_PRAGMAS = ("page_size = 32768", "journal_mode = OFF", "synchronous = OFF", "cache_size = -8000")


def write(db: duckdb.DuckDBPyConnection, dataset: DatasetSql, path: Path) -> None:
    try:
        _write(db, dataset, path)
    except Error as error:
        raise HeadwaterError(f"The SQLite file could not be written: {error}") from error


def _write(db: duckdb.DuckDBPyConnection, dataset: DatasetSql, path: Path) -> None:
    """SQLite writes on one core, so DuckDB gets the next tables ready on the others."""
    with (
        adbc_driver_sqlite.connect(str(path)) as database,
        AdbcConnection(database) as sqlite,
        ThreadPoolExecutor(1) as ahead,
    ):
        streams = {
            name: ahead.submit(_started, db.cursor(), select) for name, select in _selects(dataset).items()
        }
        for pragma in _PRAGMAS:
            _execute(sqlite, f"PRAGMA {pragma}")
        for name, stream in streams.items():
            columns, indexed = _TABLES[name]
            typed = (
                column if " " in column else f"{column} TEXT DEFAULT ''" for column in columns.split(", ")
            )
            _execute(sqlite, f"CREATE TABLE {name} ({', '.join(typed)})")
            with AdbcStatement(sqlite) as statement:
                statement.set_options(
                    **{"adbc.ingest.target_table": name, "adbc.ingest.mode": "adbc.ingest.mode.append"}
                )
                statement.bind_stream(stream.result()[1])
                statement.execute_update()
            for column in indexed.split():
                _execute(sqlite, f"CREATE INDEX {name}_on_{column}_index ON {name} ({column})")


def _started(cursor: duckdb.DuckDBPyConnection, select: str) -> tuple[object, object]:
    """The query's Arrow stream, and the cursor that it needs kept open."""
    return cursor, cursor.sql(select).__arrow_c_stream__()


def _execute(sqlite: AdbcConnection, sql: str) -> None:
    with AdbcStatement(sqlite) as statement:
        statement.set_sql_query(sql)
        statement.execute_update()


def _selects(dataset: DatasetSql) -> dict[str, str]:
    name, statements = f"{literal(dataset.name)} AS dataset", dataset.statements(dataset.stored("entry"))
    return {
        "entity": _entities(dataset),
        "issue": f"""
            SELECT entity, entry_number, concat(field) AS field, issue_type, line_number, {name}, resource,
                concat(value) AS value, message
            FROM {dataset.stored("issue")}
            ORDER BY resource, line_number, field, issue_type, value, entity""",
        "fact_resource": f"""
            SELECT {FACT_ID} AS fact, entry_date, entry_number, priority, resource FROM ({statements})""",
        # In the order of its primary key, whose index then only grows at the end.
        "fact": f"""
            SELECT * REPLACE (concat(reference_entity) AS reference_entity)
            FROM ({facts(statements)}) ORDER BY fact""",
        "column_field": f"""
            SELECT field, {name}, resource, "column"
            FROM {dataset.stored("column_field")} WHERE field IS NOT NULL""",
        "dataset_resource": f"""
            SELECT {name}, entity_count, entry_count, line_count, mime_type, internal_path,
                internal_mime_type, resource
            FROM {dataset.stored("resource")} WHERE status <> 'retired'""",
        "old_entity": f"SELECT * EXCLUDE (line) FROM {dataset.stored('old_entity')}",
        "credit": dataset.credits(),
    }


def _entities(dataset: DatasetSql) -> str:
    fields = [field.name for field in dataset.built.fields]
    own = (f"concat({quoted(field)}) AS {sql_name(field)}" for field in _ENTITY_FIELDS if field in fields)
    others = sorted(set(fields) - {*_ENTITY_FIELDS, "organisation"})
    members = ["NULL", *(f"{literal(quoted(field) + ':')} || to_json({quoted(field)})" for field in others)]
    return f"""
        SELECT {literal(dataset.name)} AS dataset, {quoted(c.ENTITY)} AS entity, {", ".join(own)},
            '' AS geojson, '{{' || nullif(concat_ws(',', {", ".join(members)}), '') || '}}' AS json,
            {quoted(c.ORGANISATION_ENTITY)} AS organisation_entity, {quoted(c.QUALITY)} AS quality,
            {literal(dataset.built.typology)} AS typology
        FROM {dataset.stored("entity")}"""
