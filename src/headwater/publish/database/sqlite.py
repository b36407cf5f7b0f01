"""A SQLite file, through ADBC, which binds whole columns."""

import re
from collections.abc import Generator, Sequence
from contextlib import closing
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar

import adbc_driver_sqlite
import polars as pl
import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcStatement, Error

from headwater.model.table import FLOAT, INTEGER, MOST_DIGITS, TEXT, WGS84_SRID, Base, Columns, ColumnType
from headwater.publish.database import session as s
from headwater.publish.database.session import Batch, Column, Session, Table, listed
from headwater.publish.sql import literal, quoted
from headwater.read.lines import as_text
from headwater.workspace.connections import Connection

# A declared type is any words at all. The first of these that is among them counts.
_BASES: dict[str, Base] = {
    "JSON": "json",
    "GEOMETRY TEXT": "geometry",
    r"(DECIMAL|NUMERIC).*\(": "decimal",
    "BOOL": "flag",
    "DATETIME|TIMESTAMP": "timestamp",
    "DATE": "date",
    "TIME": "time",
    r"(?<!PO)INT": "integer",
    "REAL|FLOA|DOUB": "float",
}
# SQLite's numbers are floats, which hold this many digits.
_EXACT_DIGITS = 15


class SQLite(Session):
    errors = (Error,)
    parallel = False
    # TEXT and BLOB among the words stop SQLite from turning what looks like a number into a float.
    types: ClassVar = {
        "text": "TEXT",
        "integer": "INTEGER",
        "float": "REAL",
        "decimal": "DECIMAL BLOB({precision},{scale})",
        "flag": "BOOLEAN",
        "date": "DATE",
        "time": "TIME",
        "timestamp": "TIMESTAMP",
        "json": "JSON TEXT",
        "geometry": "GEOMETRY TEXT({srid})",
    }
    delete_sql = """
        DELETE FROM {table} WHERE ({key}) IN (SELECT * FROM {s}) AND ({exact}) IN (SELECT * FROM {s})"""
    exact_sql = "{} COLLATE BINARY"

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        path = Path(connection.database)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._database = adbc_driver_sqlite.connect(path.as_uri())
        try:
            self._driver = AdbcConnection(self._database)
        except Error:
            self._database.close()
            raise
        self.execute(f"PRAGMA busy_timeout = {s.LOCK_SECONDS * 1000}")

    @classmethod
    def explain(cls, error: Exception, connection: Connection) -> tuple[str, str | None]:
        problem = re.sub(r"^\w+: (\[\w+\] )?|\n[Qq]uery:.*", "", str(error), flags=re.DOTALL)
        if "is locked" in problem:
            return problem, None
        if re.search("constraint|mismatch|cannot store", problem):
            return problem, s.VALUE
        return problem, f"Check {connection.database}." if re.search(
            "open|not a data|readonly", problem
        ) else ""

    def close(self) -> None:
        self._driver.close()
        self._database.close()

    def execute(self, sql: str) -> list[tuple[Any, ...]]:
        return [row for frame in self._frames(sql) for row in frame.rows()]

    def _frames(self, sql: str, values: Sequence[object] = ()) -> Generator[pl.DataFrame]:
        with AdbcStatement(self._driver) as statement:
            statement.set_options(**{"adbc.sqlite.query.batch_rows": str(s.QUERY_ROWS)})
            statement.set_sql_query(sql)
            if values:
                statement.bind_stream(pa.table({str(n): [_bindable(v)] for n, v in enumerate(values)}))
            with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as reader:
                try:
                    yield from (pl.DataFrame(batch) for batch in reader if batch.num_rows)
                except (OSError, pa.ArrowException) as error:
                    raise Error(str(error), status_code=1) from error

    def begin(self, locks: Sequence[str] = ()) -> None:
        self.execute("BEGIN IMMEDIATE" if locks else "BEGIN")

    def names(self) -> list[str]:
        return [
            name for (name,) in self.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
        ]

    def describe(self, name: str) -> Table:
        rows = self.execute(f"SELECT name, type FROM pragma_table_info({literal(name)})")
        made = self.execute(f"SELECT sql FROM sqlite_master WHERE name = {literal(name)}")
        return Table(name, [_column(*row) for row in rows], any(s.OURS in sql for (sql,) in made))

    def load(self, table: Table, frame: pl.DataFrame, columns: Columns) -> None:
        cells, places = [], []
        for number, (column, values) in enumerate(zip(table.columns, frame, strict=True), 1):
            place = f"?{number}"
            if values.dtype.is_decimal() and column.kind.base == "decimal":
                digits = f"length(ltrim(replace({place}, '.', ''), '-0'))"
                place = f"CASE WHEN {digits} <= {_EXACT_DIGITS} THEN {place} + 0 ELSE {place} END"
            if values.dtype == pl.Datetime:
                # With a space, as SQLite's own functions write it.
                values = as_text(values).str.replace("T", " ")
            elif values.dtype.is_decimal() or values.dtype.is_temporal():
                values = as_text(values)
            cells.append(values.alias(str(number)))
            places.append(place)
        into = f"{quoted(table.name)} ({listed(table.types)})"
        with AdbcStatement(self._driver) as statement:
            statement.set_sql_query(f"INSERT OR ABORT INTO {into} VALUES ({', '.join(places)})")
            statement.bind_stream(pl.DataFrame(cells).to_arrow(compat_level=pl.CompatLevel.oldest()))
            statement.execute_update()

    def is_missing_table(self, error: Exception) -> bool:
        return "no such table" in str(error)

    def spell(self, kind: ColumnType, key: Sequence[ColumnType] = ()) -> str:
        own = super().spell(kind)
        return own.replace(" BLOB", "") if kind.precision <= _EXACT_DIGITS else own

    def create(self, name: str, definition: str) -> None:
        self.execute(f"CREATE TABLE {quoted(name)} (/* {s.OURS} */ {definition})")

    def widen(self, table: Table, column: Column) -> None:
        """A column declared as an integer holds floats as it is."""

    def replace_view(self, name: str, select: str) -> None:
        self.execute(f"DROP VIEW IF EXISTS {quoted(name)}")
        self.execute(f"CREATE VIEW {quoted(name)} AS {select}")

    def select(self, pieces: Sequence[str], values: Sequence[object]) -> Generator[Batch]:
        # Only a view tells the declared types of a query's columns.
        self.execute(f"CREATE TEMPORARY VIEW headwater_query AS {' NULL '.join(pieces)}")
        self.execute("PRAGMA query_only = ON")
        columns = self.describe("headwater_query").columns
        aliases = [f"c{number}" for number in range(len(columns))]
        # Any cell may be of any type, which ADBC cannot follow. Quoted, each shows its own and loses nothing.
        cells = ", ".join(f"quote({alias}) AS {alias}" for alias in aliases)
        named = f"WITH headwater_rows ({', '.join(aliases)}) AS ({'?'.join(pieces)})"
        frames = self._frames(f"{named} SELECT {cells} FROM headwater_rows", values)
        frame: pl.DataFrame | None = next(frames, pl.DataFrame(schema=dict.fromkeys(aliases, pl.String)))
        with closing(frames):
            while frame is not None:
                yield [_selected(*pair) for pair in zip(columns, frame, strict=True)]
                frame = next(frames, None)


def _bindable(value: object) -> object:
    return (
        str(value)
        if isinstance(value, date | time)
        else float(value)
        if isinstance(value, Decimal)
        else value
    )


def _column(name: str, declared: str) -> Column:
    base: Base = next((base for words, base in _BASES.items() if re.search(words, declared.upper())), "text")
    sizes = [int(size) for size in re.findall(r"\d+", declared)]
    if base == "decimal":
        return Column(name, ColumnType(base, *sizes) if 0 < sizes[0] <= MOST_DIGITS else TEXT, declared)
    return Column(name, ColumnType(base, srid=[*sizes, WGS84_SRID][0] if base == "geometry" else 0), declared)


def _selected(column: Column, cells: pl.Series) -> tuple[pl.Series, ColumnType | None]:
    cells = cells.replace("NULL", None).alias(column.name)
    text = cells.str.replace(r"(?s)^X?'(.*)'$", "$1").str.replace_all("''", "'", literal=True)
    numbers = cells.null_count() < len(cells) and not cells.str.ends_with("'").any()
    if column.kind.base == "decimal" and numbers and text.str.contains("e").any():
        return text, FLOAT
    if column.kind.base == "decimal" and text.str.contains(rf"\.\d{{{column.kind.scale},}}[1-9]").any():
        return text, None
    if numbers and column.kind in (TEXT, INTEGER):
        return text, INTEGER if cells.str.contains(r"^-?\d+$").all() else FLOAT
    return text, column.kind
