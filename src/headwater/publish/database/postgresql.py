"""PostgreSQL, through psycopg and COPY."""

import re
from collections.abc import Generator, Mapping, Sequence
from typing import Any, ClassVar

import polars as pl
import psycopg

from headwater.model.errors import HeadwaterError
from headwater.model.settings import fingerprint
from headwater.model.table import FLOAT, JSON, MOST_DIGITS, TEXT, WGS84_SRID, Base, Columns, ColumnType
from headwater.publish.database import session as s
from headwater.publish.database.cells import tab_separated
from headwater.publish.database.session import Batch, Column, Session, Table, listed
from headwater.publish.sql import literal, quoted
from headwater.publish.target import Changes
from headwater.store.postgresql import address_of
from headwater.workspace.connections import Connection

_BASES: dict[str, Base] = {
    **dict.fromkeys(("int2", "int4", "int8"), "integer"),
    **dict.fromkeys(("float4", "float8"), "float"),
    **dict.fromkeys(("timestamp", "timestamptz"), "timestamp"),
    **dict.fromkeys(("json", "jsonb"), "json"),
    "bool": "flag",
    "date": "date",
    "time": "time",
}
_NAME_BYTES = 63
# Set for each transaction, which also suits a pooler.
_SETTINGS = """
    SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 3;
    SET LOCAL standard_conforming_strings = on;"""
# Lost connections, shutdowns, deadlocks and waits for a lock.
_PASSING = re.compile(r"08...|57P0[1235]|25P03|40001|40P01|53300|55P03")


class PostgreSQL(Session):
    errors = (psycopg.Error,)
    key_afterwards = True
    types: ClassVar = {
        "text": "text",
        "integer": "bigint",
        "float": "double precision",
        "decimal": "numeric({precision},{scale})",
        "flag": "boolean",
        "date": "date",
        "time": "time",
        "timestamp": "timestamp",
        "json": "jsonb",
        "geometry": "geometry(Geometry,{srid})",
    }
    insert_sql = "INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE {rows}"
    delete_sql = "DELETE FROM {table} USING {s} WHERE {same}"
    exact_sql = ""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._driver = psycopg.connect(address_of(connection), autocommit=True, prepare_threshold=None)
        self._settings = _SETTINGS
        if connection.schema:
            path = f"{literal(quoted(connection.schema) + ', ')} || current_setting('search_path')"
            self._settings += f"SELECT set_config('search_path', {path}, true);"

    @classmethod
    def explain(cls, error: Exception, connection: Connection) -> tuple[str, str | None]:
        assert isinstance(error, psycopg.Error)
        if not error.sqlstate:
            return str(error).removeprefix("connection failed: "), _login_remedy(error, connection)
        parts = (error.diag.message_primary, error.diag.message_detail, error.diag.context)
        problem = "; ".join(part.rstrip(".") for part in parts if part)
        if _PASSING.fullmatch(error.sqlstate):
            return problem, None
        remedies = {"22": s.VALUE, "23": s.VALUE, "42501": s.RIGHTS}
        return problem, remedies.get(error.sqlstate) or remedies.get(error.sqlstate[:2], "")

    def close(self) -> None:
        self._driver.close()

    def execute(self, sql: str) -> list[tuple[Any, ...]]:
        cursor = self._driver.execute(sql.encode())
        return cursor.fetchall() if cursor.description else []

    def begin(self, locks: Sequence[str] = ()) -> None:
        numbers = sorted({int(fingerprint(self.connection.schema, name.lower())[:15], 16) for name in locks})
        self.execute(f"""
            BEGIN ISOLATION LEVEL READ COMMITTED; {self._settings}
            SET LOCAL lock_timeout = '{s.LOCK_SECONDS}s';
            SET LOCAL idle_in_transaction_session_timeout = '{s.IDLE_SECONDS}s';
            {"".join(f"SELECT pg_advisory_xact_lock({number});" for number in numbers)}""")

    def names(self) -> list[str]:
        schema = self.connection.schema
        schemas = f"ARRAY[{literal(schema)}]" if schema else "current_schemas(false)"
        rows = self.execute(f"""
            SELECT relname FROM pg_class WHERE relkind IN ('r', 'p', 'f', 'v', 'm')
            AND relnamespace IN (SELECT oid FROM pg_namespace WHERE nspname = ANY ({schemas}))""")
        return [name for (name,) in rows]

    def describe(self, name: str) -> Table:
        table = f"{literal(quoted(name))}::regclass"
        rows = self.execute(f"""
            SELECT attname, coalesce((SELECT typname FROM pg_type WHERE oid = t.typbasetype), typname),
                greatest(atttypmod, typtypmod), (SELECT obj_description({table}, 'pg_class'))
            FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
            WHERE attrelid = {table} AND attnum > 0 AND NOT attisdropped ORDER BY attnum""")
        return Table(name, [_column(*row[:3]) for row in rows], any(row[3] == s.OURS for row in rows))

    def load(self, table: Table, frame: pl.DataFrame, columns: Columns) -> None:
        shapes = [
            (f"SRID={kind.srid};" + frame[name]).alias(name)
            for column, (name, kind) in zip(table.columns, columns.items(), strict=True)
            if kind.base == column.kind.base == "geometry"
        ]
        statement = f"COPY {quoted(table.name)} ({listed(table.types)}) FROM STDIN"
        with self._driver.cursor().copy(statement.encode()) as copy:
            copy.write(tab_separated(frame.with_columns(shapes)))

    def is_missing_table(self, error: Exception) -> bool:
        return isinstance(error, psycopg.errors.UndefinedTable)

    def lacks_setup(self, changes: Sequence[Changes]) -> bool:
        return self._lacks_schema() or self._lacks_postgis(changes)

    def set_up(self, changes: Sequence[Changes]) -> None:
        if self._lacks_postgis(changes):
            try:
                # It goes where the database would put it, not among one flow's tables.
                self.execute(f"SET LOCAL search_path TO DEFAULT; CREATE EXTENSION postgis; {self._settings}")
            except psycopg.Error as error:
                if self.explain(error, self.connection)[1] is None:
                    raise
                raise HeadwaterError(
                    f"Geometry needs PostGIS, which the database '{self.connection.name}' lacks "
                    f"({error.diag.message_primary}). Install it on the server and have a superuser run "
                    "CREATE EXTENSION postgis there, or convert the column to text."
                ) from error
        if self._lacks_schema():
            self.execute(f"CREATE SCHEMA {quoted(self.connection.schema)}")

    def _lacks_schema(self) -> bool:
        schema = self.connection.schema
        return bool(schema) and not self.execute(
            f"SELECT 1 FROM pg_namespace WHERE nspname = {literal(schema)}"
        )

    def _lacks_postgis(self, changes: Sequence[Changes]) -> bool:
        kinds = (kind for change in changes for kind in change.columns.values())
        return any(kind.base == "geometry" for kind in kinds) and not self._postgis_schema()

    def _postgis_schema(self) -> str:
        rows = self.execute(
            "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'postgis'"
        )
        return rows[0][0] if rows else ""

    def spell(self, kind: ColumnType, key: Sequence[ColumnType] = ()) -> str:
        own = super().spell(kind)
        return f"{self._postgis_schema()}.{own}" if kind.base == "geometry" else own

    def definition(self, columns: Columns, key: Sequence[str], *, keyed: bool = True) -> str:
        _check_names(*columns)
        return super().definition(columns, key, keyed=keyed)

    def create(self, name: str, definition: str) -> None:
        _check_names(name)
        table = quoted(name)
        self.execute(f"CREATE TABLE {table} ({definition}); COMMENT ON TABLE {table} IS {literal(s.OURS)}")

    def add_column(self, table: Table, name: str, kind: ColumnType) -> None:
        _check_names(name)
        super().add_column(table, name, kind)

    def widen(self, table: Table, column: Column) -> None:
        self.execute(f"ALTER TABLE {quoted(table.name)} ALTER {quoted(column.name)} TYPE {self.spell(FLOAT)}")

    def remake(self, table: Table, changes: Changes) -> None:
        """In place, since grants and views belong to the table and not to its name."""
        self.execute(f"DELETE FROM {quoted(table.name)}")
        for name, kind in table.types.items():
            if (wanted := changes.columns.get(name)) != kind:
                column = quoted(name)
                change = (
                    f"ALTER {column} TYPE {self.spell(wanted)} USING NULL" if wanted else f"DROP {column}"
                )
                self.execute(f"ALTER TABLE {quoted(table.name)} {change}")
        for name, kind in changes.columns.items():
            if name not in table.types:
                self.add_column(table, name, kind)

    def rename(self, names: Mapping[str, str]) -> None:
        _check_names(*names.values())
        super().rename(names)
        for old, new in names.items():
            index, wanted = f"{old}_pkey", quoted(f"{new}_pkey")
            if self.execute(f"SELECT 1 WHERE to_regclass({literal(wanted)}) IS NULL"):
                self.execute(f"ALTER INDEX IF EXISTS {index} RENAME TO {wanted}")

    def analyse(self, name: str) -> None:
        self.execute(f"ANALYZE {name}")

    def replace_view(self, name: str, select: str) -> None:
        """One that only gains columns keeps its grants, and the views on it."""
        try:
            with self._driver.transaction():
                super().replace_view(name, select)
        except psycopg.errors.InvalidTableDefinition:
            self.execute(f"DROP VIEW {quoted(name)}")
            super().replace_view(name, select)

    def select(self, pieces: Sequence[str], values: Sequence[object]) -> Generator[Batch]:
        sql = pieces[0] + "".join(f"${number}{piece}" for number, piece in enumerate(pieces[1:], 1))
        self.execute(f"BEGIN READ ONLY; {self._settings}")
        with psycopg.RawServerCursor(self._driver, "shape") as cursor:
            result = cursor.execute(sql.encode(), values).pgresult
            assert result
            found = [(c.name, c.type_code, result.fmod(n)) for n, c in enumerate(cursor.description or ())]
        natives = dict(
            self.execute(
                f"SELECT oid, typname FROM pg_type WHERE oid IN ({', '.join(str(f[1]) for f in found)})"
            )
        )
        columns = [_column(name, natives[oid], modifier) for name, oid, modifier in found]
        # The names of arrays' types start so.
        texts = (f"to_json(c{n})" if c.native[0] == "_" else f"c{n}" for n, c in enumerate(columns))
        aliases = ", ".join(f"c{n}" for n in range(len(columns)))
        wrapped = f"SELECT {', '.join(f'{text}::text' for text in texts)} FROM ({sql}) query ({aliases})"
        with psycopg.RawServerCursor(self._driver, "rows") as cursor:
            cursor.execute(wrapped.encode(), values)
            for cells in s.batches(cursor.fetchmany, len(columns)):
                yield [_selected(*pair) for pair in zip(columns, cells, strict=True)]


def _selected(column: Column, cells: Sequence[str | None]) -> tuple[pl.Series, ColumnType | None]:
    text = pl.Series(column.name, cells, pl.String)
    if column.kind.base == "geometry":
        from headwater.publish.database.geometry import from_postgis

        return from_postgis(text, column.kind.srid)
    if column.native == "numeric" and column.kind == TEXT:
        return text, None
    if column.native == "bytea":
        text = text.str.strip_prefix("\\x")
    return text, JSON if column.native[0] == "_" else column.kind


def _column(name: str, native: str, modifier: int) -> Column:
    """Text holds every value of the types that have no twin here, a numeric of any size among them."""
    if native in ("geometry", "geography"):
        srid = modifier >> 8 & 0xFFFFF if modifier >= 0 else 0
        return Column(name, ColumnType("geometry", srid=srid or WGS84_SRID), native)
    if native == "numeric" and modifier >= 0:
        precision, scale = divmod(modifier - 4, 1 << 16)
        kind = ColumnType("decimal", precision, scale) if scale <= precision <= MOST_DIGITS else TEXT
        return Column(name, kind, native, scale)
    if native in ("varchar", "bpchar") and modifier >= 0:
        return Column(name, TEXT, native, length=modifier - 4)
    if bits := {"int2": 15, "int4": 31}.get(native):
        return Column(name, ColumnType("integer"), native, range=(-(2**bits), 2**bits - 1))
    base = _BASES.get(native, "text")
    return Column(name, ColumnType(base), native, modifier if "time" in base and modifier >= 0 else None)


def _check_names(*names: str) -> None:
    for name in names:
        if len(name.encode()) > _NAME_BYTES:
            raise HeadwaterError(
                f"PostgreSQL would cut the name '{name}' at {_NAME_BYTES} bytes. Shorten it."
            )


def _login_remedy(error: psycopg.Error, connection: Connection) -> str | None:
    """libpq gives no code for a failure to connect."""
    text = str(error)
    options = "Check the options in the connection's URL."
    if not isinstance(error, psycopg.OperationalError | psycopg.InterfaceError):
        return options
    if re.search(r"certificate|does not support SSL|invalid \w+ value", text):
        return options
    if "no password supplied" in text:
        return 'Add password-env = "VARIABLE" to the connection, and set that in the environment.'
    if "FATAL" not in text or re.search(r"database system is|too many|slots|terminating", text):
        return None
    # A server may say that it is starting in any language.
    if psycopg.pq.PGconn.ping(address_of(connection).encode()) != psycopg.pq.Ping.OK:
        return None
    return s.NO_DATABASE if re.search(r'database ".*" does not exist', text) else s.LOGIN
