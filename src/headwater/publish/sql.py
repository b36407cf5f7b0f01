"""A built dataset's stored tables as SQL: its typed entities, its facts and its issues."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import duckdb
import msgspec

from headwater.model import columns as c
from headwater.model.built import Built, BuiltField, Credit
from headwater.model.dataset import BLANK_IS_A_VALUE, FRACTIONAL, sql_name
from headwater.model.settings import fingerprint
from headwater.store.catalogue import Publication
from headwater.store.folder import Folder, LocalFolder
from headwater.store.store import Store

_TYPES = {"integer": "BIGINT", "flag": "BOOLEAN", "date": "DATE", "time": "TIME", "timestamp": "TIMESTAMP"}
# DuckDB's decimals are far quicker up to the first of these precisions, and end at the second.
_PRECISIONS = (18, 38)
# Past this, DuckDB sorts and groups on disk.
_MEMORY_LIMIT = "1200MB"

FACT_ID = "sha256(concat(entity, ':', field, ':', value))"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def parquet_files(paths: Iterable[object], *, alike: bool = True) -> str:
    # DuckDB takes these characters for wildcards, except between brackets.
    exact = (literal(re.sub(r"[*?[]", r"[\g<0>]", str(path))) for path in paths)
    return f"read_parquet([{', '.join(exact)}], hive_partitioning = false, union_by_name = {not alike})"


def parquet_in(db: duckdb.DuckDBPyConnection, folder: Folder, names: Sequence[str]) -> str:
    """Something to select from. DuckDB's core reads only local files, so it gets others through Arrow."""
    if isinstance(folder, LocalFolder):
        return parquet_files(folder.places(names))
    # Unlike a table that is registered, a view can be read by the connection's cursors too.
    db.from_arrow(folder.dataset(names)).create_view(name := f"@{fingerprint(folder.url, names)}")
    return quoted(name)


@contextmanager
def connection(memory_limit: str = _MEMORY_LIMIT) -> Iterator[duckdb.DuckDBPyConnection]:
    with TemporaryDirectory(prefix="headwater-") as spill:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": spill,
            "memory_limit": memory_limit,
        }
        with duckdb.connect(config=settings) as db:
            db.execute("SET enable_progress_bar = false")
            yield db


class DatasetSql:
    """Writes SELECT statements over one publication."""

    def __init__(self, store: Store, publication: Publication, db: duckdb.DuckDBPyConnection) -> None:
        self.name = publication.name
        self.built = msgspec.json.decode(publication.details, type=Built)
        self._store, self._publication, self._db = store, publication, db

    def files(self, table: str) -> tuple[Folder, list[str]]:
        return self._store.folder(self.name, table), self._store.files(self._publication, table)

    def stored(self, table: str) -> str:
        """Something to select from. Only for Headwater's own SQL, since it reads files."""
        return parquet_in(self._db, *self.files(table))

    def entities(self, *, typed: bool, hyphens: bool = True, box: bool = False) -> str:
        """One row an entity, in entity order."""
        columns = {"entity": quoted(c.ENTITY)}
        for field in self.built.fields:
            kind = sql_type(field) if typed else "VARCHAR"
            columns[field.name] = f"CAST({quoted(field.name)} AS {kind})"
        extras = [c.ORGANISATION_ENTITY, c.QUALITY, *(c.BOX if box and self.built.shapes else ())]
        taken = {sql_name(name).lower() for name in columns}
        columns |= {extra[1:]: quoted(extra) for extra in extras if sql_name(extra[1:]) not in taken}
        listed = (
            f"{value} AS {quoted(name if hyphens else sql_name(name))}" for name, value in columns.items()
        )
        return f"SELECT {', '.join(listed)} FROM {self.stored('entity')}"

    def credits(self) -> str:
        names = Credit.__struct_fields__
        rows = [msgspec.structs.astuple(credit) for credit in self.built.credits]
        values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows or [("",) * len(names)])
        return f"SELECT * FROM (VALUES {values}) credit ({', '.join(names)}) LIMIT {len(rows)}"

    def terms(self) -> dict[str, str]:
        """The sources' licences and attributions, each once, for a format with room for a few lines."""
        found = {
            term: [getattr(credit, term) for credit in self.built.credits]
            for term in ("licence", "attribution")
        }
        return {term: "\n".join(filter(None, dict.fromkeys(texts))) for term, texts in found.items()}

    def statements(self, entries: str) -> str:
        """One row for each value that each entry gives."""
        shared = f"""
            {quoted(c.ENTITY)} AS entity, {quoted(c.RESOURCE)} AS resource, {quoted(c.LINE)} AS line_number,
            {quoted(c.ENTRY)} AS entry_number, {quoted(c.PRIORITY)} AS priority,
            coalesce("entry-date", '') AS entry_date"""

        fields = self.built.fields
        referents = (quoted(c.referent(field.name)) if field.refers else "NULL" for field in fields)
        # One scan, since the time to plan a SELECT for each field grows with the square of their number.
        return f"""
            SELECT * FROM (
                SELECT {shared}, unnest([{", ".join(literal(field.name) for field in fields)}]) AS field,
                    unnest([{", ".join(quoted(field.name) for field in fields)}]) AS value,
                    unnest([{", ".join(f"CAST({own} AS BIGINT)" for own in referents)}]) AS reference_entity
                FROM {entries}
            ) WHERE value <> '' OR (value = '' AND field = {literal(BLANK_IS_A_VALUE)})"""


def facts(statements: str) -> str:
    """One row for each different statement, with the date and priority of its best entry."""
    return f"""
        SELECT {FACT_ID} AS fact, entity, field, value, reference_entity, priority, best[2:] AS entry_date
        FROM (
            SELECT entity, field, value, max(reference_entity) AS reference_entity, max(priority) AS priority,
                max(concat(priority, entry_date)) AS best
            FROM ({statements}) GROUP BY entity, field, value
        )"""


def sql_type(field: BuiltField) -> str:
    if field.datatype not in FRACTIONAL:
        return _TYPES.get(field.datatype, "VARCHAR")
    whole, fraction = field.digits
    fitting = [precision for precision in _PRECISIONS if whole + fraction <= precision]
    return f"DECIMAL({fitting[0]}, {fraction})" if fitting else "DOUBLE"
