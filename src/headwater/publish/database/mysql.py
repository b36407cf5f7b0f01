"""MySQL and MariaDB, through LOAD DATA, or long INSERTs where the server forbids that."""

import re
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import polars as pl
import pymysql

from headwater.model.errors import HeadwaterError
from headwater.model.settings import fingerprint
from headwater.model.table import FLOAT, TEXT, Columns, ColumnType
from headwater.publish.database import mysql_wire as wire
from headwater.publish.database import session as s
from headwater.publish.database.cells import tab_separated
from headwater.publish.database.mysql_types import column_of, selected
from headwater.publish.database.session import Batch, Column, Session, Table, listed
from headwater.publish.sql import literal, quoted
from headwater.read.lines import as_text
from headwater.workspace.connections import Connection

_MODE = (
    "ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ENGINE_SUBSTITUTION"
)
_KEY_BYTES = 3072
_STATEMENT_BYTES = 1 << 20
# Lost connections, shutdowns, deadlocks and waits for a lock.
_PASSING = {0, 1040, 1053, *range(1158, 1162), 1203, 1205, 1213, 1317, 1927, 2002, 2003, 2006, 2013, 4031}
_REMEDIES = {
    **dict.fromkeys((1045, 1130, 1698), s.LOGIN),
    **dict.fromkeys((1142, 1143, 1227), s.RIGHTS),
    **dict.fromkeys(
        (1048, 1062, 1263, 1264, 1265, 1292, 1364, 1366, 1406, 1451, 1452, 3140, 3819, 4025), s.VALUE
    ),
    1044: f"{s.NO_DATABASE} If it is there, grant the user rights on it.",
    1049: s.NO_DATABASE,
}
# Remarks on the statement, not on the data.
_HARMLESS = ("1287", "1592", "1681")
_NO_LOCAL_FILES = (1148, 3948, 4166)


class MySQL(Session):
    # PyMySQL raises RuntimeError for a request for a file, and for a login that needs another library.
    errors = (pymysql.Error, RuntimeError)
    ddl_commits = True
    types: ClassVar = {
        "text": "longtext",
        "integer": "bigint",
        "float": "double",
        "decimal": "decimal({precision},{scale})",
        "flag": "boolean",
        "date": "date",
        "time": "time(6)",
        "timestamp": "datetime(6)",
        "json": "json",
        # The two servers have no way in common to give a column an SRID.
        "geometry": "geometry /*!80003 SRID {srid} */ COMMENT 'EPSG:{srid}'",
    }
    update_sql = "UPDATE {s} STRAIGHT_JOIN {keyed} ON {same} SET {assignments}"
    assignment_sql = "{table}.{column} = {s}.{column}"
    delete_sql = "DELETE {table} FROM {s} STRAIGHT_JOIN {keyed} ON {same}"
    drop_temporary_sql = "DROP TEMPORARY TABLE {s}"
    exact_sql = "CAST({} AS BINARY)"
    upsert_sql = "ON DUPLICATE KEY UPDATE value = VALUES(value)"

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._driver = wire.connect(connection)
        self._mariadb = "MariaDB" in self._driver.get_server_info()
        # These tell letter case and trailing spaces apart.
        self._collation = "utf8mb4_nopad_bin" if self._mariadb else "utf8mb4_0900_bin"
        self.execute(f"""
            SET sql_mode = '{_MODE}', time_zone = '+00:00', collation_connection = {self._collation},
                sql_notes = 1, sql_safe_updates = 0, wait_timeout = {s.IDLE_SECONDS},
                lock_wait_timeout = {s.LOCK_SECONDS}""")
        self._locks: list[str] = []
        self._local_files = True

    @classmethod
    def explain(cls, error: Exception, connection: Connection) -> tuple[str, str | None]:
        code, problem = error.args if len(error.args) == 2 else (None, str(error))
        if re.search("CERTIFICATE|SSL is required", problem):
            return problem, "Check the options in the connection's URL."
        if code in _PASSING or "Packet sequence" in problem:
            return problem or "the connection was lost", None
        return problem, _REMEDIES.get(code or 0, "")

    def close(self) -> None:
        with suppress(pymysql.Error):
            self._driver.close()

    def execute(self, sql: str) -> list[tuple[Any, ...]]:
        with self._driver.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def begin(self, locks: Sequence[str] = ()) -> None:
        """PyMySQL turns autocommit off, so the next statement starts the transaction."""
        self._locks = sorted(
            {f"'headwater {fingerprint(self.connection.database, n.lower())}'" for n in locks}
        )
        taken = ", ".join(["1", *(f"GET_LOCK({lock}, {s.LOCK_SECONDS})" for lock in self._locks)])
        if set(self.execute(f"SELECT {taken}")[0]) != {"1"}:
            raise pymysql.OperationalError(1205, f"another run is writing to {', '.join(locks)}")

    def end(self) -> None:
        super().end()
        if self._locks:
            self.execute(f"DO {', '.join(f'RELEASE_LOCK({lock})' for lock in self._locks)}")

    def names(self) -> list[str]:
        return [_text(name) for (name,) in self.execute("SHOW TABLES")]

    def describe(self, name: str) -> Table:
        made = self.execute(f"SHOW CREATE TABLE {quoted(name)}")[0][1]
        if (
            engine := re.search(r"^\) ENGINE=(MyISAM|Aria|MEMORY|CSV|ARCHIVE)", made, re.MULTILINE)
        ) is not None:
            raise HeadwaterError(
                f"The table {name} is kept by {engine[1]}, which cannot undo a load that fails. "
                f"Run ALTER TABLE {name} ENGINE=InnoDB."
            )
        columns = []
        for field, native, *_ in self.execute(f"SHOW COLUMNS FROM {quoted(name)}"):
            line = re.search(rf"^ *{re.escape(quoted(field))} .*", made, re.MULTILINE)
            columns.append(column_of(field, _text(native), line[0] if line else ""))
        return Table(name, columns, f"COMMENT='{s.OURS}'" in made)

    def load(self, table: Table, frame: pl.DataFrame, columns: Columns) -> None:
        for column, (name, kind) in zip(table.columns, columns.items(), strict=True):
            if column.kind.base == "geometry":
                from headwater.publish.database.geometry import for_mysql

                frame = frame.with_columns(for_mysql(frame[name], kind.srid or column.kind.srid))
        if self._local_files:
            try:
                self._load_data(table, frame)
            except pymysql.Error as error:
                if error.args[0] not in _NO_LOCAL_FILES:
                    raise
                self._local_files = False
        if not self._local_files:
            self._insert(table, frame)

    def _load_data(self, table: Table, frame: pl.DataFrame) -> None:
        fields, assignments = [], []
        for number, column in enumerate(table.columns):
            fields.append(f"@c{number}" if _reading(column) else quoted(column.name))
            if _reading(column):
                assignments.append(f"{quoted(column.name)} = {_reading(column).format(fields[-1])}")
        statement = f"""
            LOAD DATA LOCAL INFILE 'rows' INTO TABLE {quoted(table.name)} CHARACTER SET utf8mb4
            FIELDS TERMINATED BY '\t' ESCAPED BY '\\' LINES TERMINATED BY '\n' ({", ".join(fields)})
            {"SET " * bool(assignments)}{", ".join(assignments)}"""
        rows, warnings = wire.load_data(self._driver, statement, tab_separated(frame))
        self._heed(warnings)
        if rows != frame.height:
            raise pymysql.DataError(1265, f"it took {rows:,} of {frame.height:,} rows")

    def _insert(self, table: Table, frame: pl.DataFrame) -> None:
        values: list[pl.Series] = []
        for column, cells in zip(table.columns, frame, strict=True):
            plain = cells.cast(pl.Int8) if cells.dtype == pl.Boolean else cells
            text = as_text(plain) if plain.dtype == pl.Time else plain.cast(pl.String)
            before, _, after = (_reading(column) or "{}").partition("{}")
            value = f"{before}'" + text.str.replace_all("'", "''", literal=True) + f"'{after}"
            values.append(value.fill_null("NULL").alias(str(len(values))))
        rows = pl.DataFrame(values).select(row="(" + pl.concat_str(pl.all(), separator=",") + ")")
        parts = rows.group_by(
            part=pl.col("row").str.len_bytes().cast(pl.Int64).cum_sum() // _STATEMENT_BYTES,
            maintain_order=True,
        )
        for part in parts.agg(pl.col("row").str.join(","))["row"]:
            with self._driver.cursor() as cursor:
                cursor.execute(f"INSERT INTO {quoted(table.name)} ({listed(table.types)}) VALUES {part}")
                self._heed(cursor.warning_count)

    def _heed(self, warnings: int) -> None:
        """LOAD DATA LOCAL cuts, changes or skips what does not fit, and only warns."""
        shown = self.execute("SHOW WARNINGS") if warnings else []
        grave = [message for _, code, message in shown if code not in _HARMLESS]
        if grave or len(shown) < warnings:
            raise pymysql.DataError(1265, grave[0] if grave else "it gave warnings that it does not show")

    def is_missing_table(self, error: Exception) -> bool:
        return 1146 in error.args

    def spell(self, kind: ColumnType, key: Sequence[ColumnType] = ()) -> str:
        if kind != TEXT:
            return super().spell(kind)
        # Text in a key shares what the other columns leave of the limit, at four bytes a character.
        texts = key.count(TEXT)
        own = (
            f"varchar({(_KEY_BYTES - 20 * (len(key) - texts)) // 4 // texts})" if key else self.types["text"]
        )
        return f"{own} CHARACTER SET utf8mb4 COLLATE {self._collation}"

    def create(self, name: str, definition: str) -> None:
        options = f"ENGINE=InnoDB ROW_FORMAT=DYNAMIC CHARACTER SET utf8mb4 COLLATE {self._collation}"
        self.execute(f"CREATE TABLE {quoted(name)} ({definition}) {options} COMMENT={literal(s.OURS)}")

    def widen(self, table: Table, column: Column) -> None:
        """MODIFY forgets whatever it is not told again."""
        made = self.execute(f"SHOW CREATE TABLE {quoted(table.name)}")[0][1]
        start = f"{quoted(column.name)} {column.native}"
        rest = next(
            line.strip().removeprefix(start) for line in made.split("\n") if line.strip().startswith(start)
        )
        column_sql = f"{quoted(column.name)} {self.spell(FLOAT)}{rest.removesuffix(',')}"
        self.execute(f"ALTER TABLE {quoted(table.name)} MODIFY {column_sql}")

    def index(self, table: Table, key: Sequence[str]) -> None:
        """Without one, MariaDB would compare every row with every other."""
        columns, name = table.taking(key).columns, quoted(table.name)
        if key and not self._indexes(table, key):
            long = r"\w*(text|blob)|varchar\(\d{3}"
            parts = (quoted(c.name) + "(100)" * bool(re.match(long, c.native)) for c in columns)
            self.execute(f"ALTER TABLE {name} ADD INDEX ({', '.join(parts)})")

    def keyed(self, table: Table, key: Sequence[str]) -> str:
        """Left to itself, the server may take a table that has just been filled for an empty one."""
        return f"{quoted(table.name)} FORCE INDEX ({listed(self._indexes(table, key))})"

    def _indexes(self, table: Table, key: Sequence[str]) -> list[str]:
        names, parts = table.taking(key).types, self.execute(f"SHOW INDEX FROM {quoted(table.name)}")
        return [index for _, _, index, place, column, *_ in parts if place == "1" and column in names]

    def rename(self, names: Mapping[str, str]) -> None:
        if names:
            self.execute(f"RENAME TABLE {', '.join(f'{quoted(a)} TO {quoted(b)}' for a, b in names.items())}")

    def swappable(self, table: Table) -> bool:
        """Grants and views go by name, but triggers and foreign keys would leave with the old table.

        Columns that the server fills, such as by counting, would not go on as they were.
        """
        name = literal(table.name)
        # Triggers are hidden from a user who may not make them.
        sees = any(re.search("ALL PRIVILEGES|TRIGGER", grant) for (grant,) in self.execute("SHOW GRANTS"))
        return (
            table.ours
            and sees
            and not self.execute(f"""
            SELECT 1 FROM information_schema.triggers
            WHERE event_object_schema = DATABASE() AND event_object_table = {name}
            UNION ALL SELECT 1 FROM information_schema.referential_constraints
            WHERE constraint_schema = DATABASE() AND table_name = {name}
                OR unique_constraint_schema = DATABASE() AND referenced_table_name = {name}
            UNION ALL SELECT 1 FROM information_schema.columns
            WHERE table_schema = DATABASE() AND table_name = {name} AND extra <> ''""")
        )

    def select(self, pieces: Sequence[str], values: Sequence[object]) -> Generator[Batch]:
        self.execute("SET SESSION TRANSACTION READ ONLY")
        # A user's SQL means what it would in any other client.
        self.execute("SET sql_mode = DEFAULT, net_write_timeout = 3600")
        self.execute("SET NAMES utf8mb4")
        cursor = self._driver.cursor(pymysql.cursors.SSCursor)
        # PyMySQL would paste values into the text, so the server is asked to bind them.
        cursor.execute("PREPARE query FROM %s", ["?".join(pieces)])
        for number, value in enumerate(values):
            cursor.execute(f"SET @v{number} = %s", [value])
        variables = ", ".join(f"@v{number}" for number in range(len(values)))
        cursor.execute(f"EXECUTE query {'USING ' * bool(values)}{variables}")
        fields = cursor.description or ()
        with cursor:
            for cells in s.batches(cursor.fetchmany, len(fields)):
                yield [selected(*pair) for pair in zip(fields, cells, strict=True)]


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode()


def _reading(column: Column) -> str:
    """The function that turns text into the column's value, if one is needed."""
    if column.kind.base == "geometry":
        return "UNHEX({})"
    return "CAST({} AS UNSIGNED)" if column.native.startswith("bit") else ""
