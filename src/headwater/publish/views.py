"""What SQL can name: the built datasets, the tables of flows and harvests, and the workspace's own tables."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import duckdb
import polars as pl
from pyarrow import dataset as arrow

from headwater.model.columns import ARRIVAL, BOX, LINE, OWN, PROVENANCE
from headwater.model.dataset import sql_name
from headwater.model.errors import HeadwaterError
from headwater.publish.scope import EVERYTHING, Scope
from headwater.publish.sql import FACT_ID, DatasetSql, connection, facts, literal, quoted
from headwater.store.catalogue import Publication
from headwater.store.inbox import SOURCE, TRACE, OntologyTable, ontology_names
from headwater.store.originals import Arrival, Originals
from headwater.store.rows import ISSUES, REJECTED, RowTable
from headwater.store.runs import Counts, Runs, settled
from headwater.store.store import Store

_LISTS_TABLES = re.compile(r"\b(show|information_schema|duckdb_\w+|sqlite_master|pg_\w+)\b")


def seal(db: duckdb.DuckDBPyConnection, memory_bytes: int | None = None) -> None:
    """From now on it reaches no file or host. With `memory_bytes`, it does not spill to the disk either."""
    if memory_bytes:
        db.execute(f"SET memory_limit = '{memory_bytes}B'; SET temp_directory = ''")
    db.execute("SET enable_external_access = false; SET lock_configuration = true")


class Registered(DatasetSql):
    """Hands tables over as Arrow datasets, so that DuckDB needs no access to files."""

    def __init__(
        self, store: Store, publication: Publication, db: duckdb.DuckDBPyConnection, scope: Scope
    ) -> None:
        super().__init__(store, publication, db)
        self._scope = scope

    def stored(self, table: str) -> str:
        name = f"@{self.name}/{table}"
        if self._scope.unlimited or (self._scope.whole(self.name) and table in ("entity", "entry")):
            folder, files = self.files(table)
            rows = folder.dataset(files)
        else:
            rows = self._scope.stored(self._store, self._publication, table).collect().to_arrow()
        self._db.register(name, rows)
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


def _stored(table: str) -> Callable[[DatasetSql], str]:
    return lambda dataset: f"SELECT * FROM {dataset.stored(table)}"


# The tables that span the datasets.
_SPANNING = {
    "fact": _fact,
    "issue": _stored("issue"),
    "resource": _stored("resource"),
    "headwater.fact_resource": _fact_resource,
    "headwater.column_field": _stored("column_field"),
    "headwater.old_entity": _stored("old_entity"),
    "headwater.rule": _stored("rule"),
}
_FOR_STAFF = ("headwater.column_field", "headwater.rule")
# Columns that the SQLite export has, and never fills.
_UNFILLED = {"fact": ("start_date", "end_date"), "issue": ("entry_date", "start_date", "end_date")}
_FILE = "concat_ws('/', a.file, nullif(a.member, ''))"


def _no_rows(texts: str, numbers: str) -> str:
    """Gives a union its columns when it has nothing else."""
    columns = [f"NULL::VARCHAR AS {quoted(name)}" for name in texts.split()]
    columns += [f"NULL::BIGINT AS {quoted(name)}" for name in numbers.split()]
    return f"(SELECT {', '.join(columns)} LIMIT 0)"


_NO_ISSUES = _no_rows(
    "dataset resource field issue_type severity value message rule", "line_number entry_number entity"
)
_NO_REJECTS = _no_rows("flow stage reason row", f"{ARRIVAL} {LINE}")


class Views:
    """DuckDB is handed no row that is outside the `scope`, so no query can reach one."""

    def __init__(self, store: Store, db: duckdb.DuckDBPyConnection, scope: Scope = EVERYTHING) -> None:
        self._store, self._db, self._scope = store, db, scope
        published = [p for p in store.catalogue.publications(None).values() if scope.shows(store, p)]
        self._datasets = [Registered(store, p, db, scope) for p in published if p.kind == "dataset"]
        self._tables = {p.name: RowTable(store, p.name, p) for p in published if p.kind == "table"}
        self._ontologies = self._tables.keys() & ontology_names(store)
        self._selects = dict(self._all())
        for name in (name for name in self._ontologies if scope.documents and scope.whole(name)):
            self._selects[f"headwater.trace_{sql_name(name)}"] = partial(self._documents, self._tables[name])
        self._defined: set[str] = set()
        self._words: set[str] = set()
        db.execute("CREATE SCHEMA headwater")

    @property
    def names(self) -> list[str]:
        """Empty if nothing has been published."""
        shown = [name for name in self._selects if not name.startswith("headwater.trace_")]
        return shown if self._datasets or self._tables else []

    def define(self, sql: str) -> None:
        """Only the views that `sql` may name, since each costs a look at its tables."""
        words, everything = set(re.findall(r"\w+", sql.lower())), _LISTS_TABLES.search(sql.lower())
        self._words |= words
        for name, select in self._selects.items():
            is_named = name.rpartition(".")[2].lower() in words
            if name not in self._defined and (everything or is_named):
                self._defined.add(name)
                # A view whose table has gone must not stop the others from being listed.
                with suppress(*(() if is_named else (duckdb.Error, HeadwaterError))):
                    self._db.execute(f"CREATE VIEW {'.'.join(map(quoted, name.split('.')))} AS {select()}")

    def _all(self) -> Iterator[tuple[str, Callable[[], str]]]:
        for dataset in self._datasets:
            yield sql_name(dataset.name), partial(dataset.entities, typed=True, hyphens=False, box=True)
        for name, table in self._tables.items():
            if table.stored and not name.startswith("_"):
                yield sql_name(name), partial(self._view if table.stored.view else self._fields, table)
                if ARRIVAL in table.stored.columns and self._scope.unlimited:
                    yield f"headwater.trace_{sql_name(name)}", partial(self._traced, table)
        for name in _SPANNING if self._datasets else ("issue", "resource"):
            if self._scope.unlimited or (self._datasets and name not in _FOR_STAFF):
                yield name, partial(self._spanning, name)
        if not self._scope.unlimited:
            return
        yield "headwater.rejected", self._rejected
        yield "headwater.arrival", lambda: f"SELECT * FROM {self._arrivals()}"
        yield "headwater.run", self._runs

    def _rows(self, table: RowTable) -> str:
        # An ontology's version is read anew, in one transaction with its inbox.
        ontology = OntologyTable.find(self._store, table.name) if table.name in self._ontologies else None
        table = ontology or table
        schema = table.schema().to_frame().to_arrow().schema
        rows = table.folder.dataset(table.files(), schema)
        if ontology and ontology.waiting:
            rows = arrow.dataset([rows, arrow.dataset(ontology.inbox().to_arrow())])
        self._db.register(f"@{table.name}", rows)
        return quoted(f"@{table.name}")

    def _documents(self, table: RowTable) -> str:
        shown = (name for name in TRACE if self._scope.unlimited or name not in SOURCE)
        return f"SELECT {self._listed(table)}, {', '.join(shown)} FROM {self._rows(table)} AS t"

    def _listed(self, table: RowTable) -> str:
        assert table.stored
        columns = {
            name: f"CAST(t.{quoted(name)} AS TIME)" if kind.base == "time" else f"t.{quoted(name)}"
            for name, kind in table.stored.types.items()
            if name not in (*OWN, *PROVENANCE)
        }
        taken = set(map(str.lower, columns))
        box = {sql_name(name[1:]): quoted(name) for name in BOX if name in table.schema()}
        columns |= {name: value for name, value in box.items() if name not in taken}
        return ", ".join(f"{value} AS {quoted(name)}" for name, value in columns.items())

    def _fields(self, table: RowTable) -> str:
        rows = self._rows(table) if self._scope.whole(table.name) else self._own_rows(table)
        return f"SELECT {self._listed(table)} FROM {rows} AS t"

    def _own_rows(self, table: RowTable) -> str:
        own = self._scope.rows(self._store, OntologyTable.find(self._store, table.name) or table)
        self._db.register(f"@{table.name}", own.collect().to_arrow())
        return quoted(f"@{table.name}")

    def _traced(self, table: RowTable) -> str:
        return f"""
            SELECT {self._listed(table)}, a.resource AS _resource, {_FILE} AS _file,
                t.{quoted(LINE)} AS _line, a.arrived_at AS _arrived
            FROM {self._rows(table)} AS t JOIN {self._arrivals()} AS a ON a.id = t.{quoted(ARRIVAL)}"""

    def _view(self, table: RowTable) -> str:
        assert table.stored
        if self._scope.unlimited:
            self.define(table.stored.view)
            return table.stored.view
        # Its rows may be seen, but perhaps not the tables behind it, nor their names.
        try:
            with connection() as apart:
                views = Views(self._store, apart)
                seal(apart)
                views.define(table.stored.view)
                rows, is_named = apart.sql(table.stored.view), sql_name(table.name).lower() in self._words
                self._db.register(f"@{table.name}", (rows if is_named else rows.limit(0)).to_arrow_table())
        except (duckdb.Error, OSError) as error:
            raise HeadwaterError(f"The view {table.name} cannot be read.") from error
        return f"SELECT * FROM {quoted(f'@{table.name}')}"

    def _owned(self, prefix: str, owner: str, listed: Callable[[RowTable], str]) -> list[str]:
        return [
            f"SELECT {literal(name.removeprefix(prefix))} AS {owner}, {listed(table)} "
            f"FROM {self._rows(table)} AS t"
            for name, table in self._tables.items()
            if name.startswith(prefix)
        ]

    def _spanning(self, name: str) -> str:
        parts = [
            f"SELECT {literal(d.name)} AS dataset, * FROM ({_SPANNING[name](d)})" for d in self._datasets
        ]
        if name == "issue":
            parts += [*self._owned(ISSUES, "dataset", self._listed), _NO_ISSUES]
        elif name == "resource" and self._scope.unlimited:
            parts.append(f"""
                SELECT owner AS dataset, resource, min(file) AS file,
                    min(arrived_at)::DATE::VARCHAR AS start_date
                FROM {self._arrivals()} GROUP BY ALL""")
        unfilled = "".join(f", NULL::DATE AS {column}" for column in _UNFILLED.get(name, ()))
        return f"SELECT *{unfilled} FROM ({' UNION ALL BY NAME '.join(parts)})"

    def _rejected(self) -> str:
        rows = " UNION ALL BY NAME ".join([*self._owned(REJECTED, "flow", lambda _: "*"), _NO_REJECTS])
        return f"""
            SELECT flow, stage, reason, a.resource, {_FILE} AS file, {quoted(LINE)} AS line, "row",
                a.arrived_at
            FROM ({rows}) JOIN {self._arrivals()} AS a ON a.id = {quoted(ARRIVAL)}"""

    def _arrivals(self) -> str:
        schema = {name: pl.Int64 if name == "id" else pl.String for name in Arrival._fields}
        frame = pl.DataFrame(Originals(self._store).arrivals(), schema, orient="row")
        return self._frame("arrival", frame, "arrived_at")

    def _runs(self) -> str:
        about = {"id": int, "flow": str, "status": str, "started_at": str, "seconds": float, "error": str}
        counts = dict.fromkeys((name for name in Counts.__struct_fields__ if name != "rows_out"), int)
        rows = [
            [*(getattr(run, name) for name in about), *(getattr(run.total, name) for name in counts)]
            for run in (settled(own, self._store) for own in Runs(self._store.catalogue).all())
        ]
        frame = pl.DataFrame(rows, about | counts, orient="row")
        return f"SELECT * FROM {self._frame('run', frame, 'started_at')}"

    def _frame(self, name: str, frame: pl.DataFrame, time: str) -> str:
        in_utc = pl.col(time).str.head(-len("+00:00")).str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us")
        self._db.register(f"@@{name}", frame.with_columns(in_utc).to_arrow())
        return quoted(f"@@{name}")
