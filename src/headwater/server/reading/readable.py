"""One version of a dataset or a table, as far as one caller may see it: typed rows, each at a position."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from tempfile import NamedTemporaryFile
from typing import Literal

import numpy as np
import polars as pl
import pyarrow as pa

from headwater.datasets.build import details_of
from headwater.model import columns as c
from headwater.model.built import BuiltField, Credit
from headwater.model.dataset import FRACTIONAL, GEOMETRIC, sql_name
from headwater.model.table import GEOMETRY, INTEGER, TEXT, Columns, ColumnType
from headwater.publish.formats import Layout
from headwater.publish.pool import QueryPool
from headwater.publish.rows import frames
from headwater.publish.scope import Scope, came_from
from headwater.publish.sql import connection, quoted
from headwater.server.reading.memo import Memo
from headwater.server.reading.spatial import Positions, Spatial
from headwater.store.catalogue import Publication
from headwater.store.inbox import OntologyTable
from headwater.store.rows import RowTable
from headwater.store.store import Store
from headwater.values.types import type_of

POSITION = "@position"
Kind = Literal["dataset", "table", "ontology", "view"]
_TYPED = ("integer", "flag", "date", "time", "timestamp", "json")


class Readable(ABC):
    kind: Kind
    credits: tuple[Credit, ...] = ()
    # The columns of geometry. A row's shape is the first of them that it has.
    shapes: tuple[str, ...] = ()
    # The column that identifies a row. Without one, a row goes by its position, from 1.
    key: str | None = None

    def __init__(self, store: Store, publication: Publication, scope: Scope, version: str) -> None:
        self.store, self.publication, self.scope, self.version = store, publication, scope, version
        self.name, self.whole = publication.name, scope.whole(publication.name)
        # What is made once, what recent searches found, and each scope's view of the stored tables.
        self.made, self.found, self.scans = Memo(64), Memo(8), Memo(64)

    @property
    @abstractmethod
    def columns(self) -> Columns:
        """Those that people see."""

    @abstractmethod
    def _load(self) -> pl.DataFrame | pl.LazyFrame:
        """The rows, with the box of each shape."""

    def came_from(self, resource: str) -> pl.Expr:
        return pl.lit(False)

    @property
    def rows(self) -> pl.DataFrame | pl.LazyFrame:
        return self.made.get("rows", self._load)

    @cached_property
    def count(self) -> int:
        return int(self.rows.lazy().select(pl.len()).collect().item())

    @property
    def layout(self) -> Layout:
        return Layout(self.name, self.columns, shapes=self.shapes, credits=self.credits)

    @property
    def spatial(self) -> Spatial:
        return self.made.get("spatial", lambda: Spatial(self.rows, self.count, self.layout, self.key))

    def take(self, positions: Positions) -> pl.DataFrame:
        """These rows in this order, with their `POSITION`."""
        wanted = pl.Series(POSITION, positions, pl.UInt32)
        if isinstance(rows := self.rows, pl.DataFrame):
            return (rows.slice(positions[0], 1) if len(wanted) == 1 else rows[wanted]).hstack([wanted])
        first, last = (int(positions.min()), int(positions.max())) if len(wanted) else (0, -1)
        span = rows.slice(first, last - first + 1).with_row_index(POSITION, first)
        found = span.filter(pl.col(POSITION).is_in(wanted.implode())).collect()
        return wanted.to_frame().join(found, on=POSITION, maintain_order="left")

    def having(self, column: str, value: pl.Series) -> pl.DataFrame:
        """The rows with this one value, by an index that is made when first needed."""

        def index() -> tuple[Positions, np.ndarray]:
            hashes = self.rows.lazy().select(pl.col(column).hash()).collect().to_series().to_numpy()
            order = np.argsort(hashes)
            return order, hashes[order]

        order, hashes = self.made.get(("index", column), index)
        wanted = value.hash().to_numpy()[0]
        rows = self.take(np.sort(order[hashes.searchsorted(wanted) : hashes.searchsorted(wanted, "right")]))
        return rows if (same := rows[column] == value).all() else rows.filter(same)


class ReadableDataset(Readable):
    kind, key = "dataset", "entity"

    def __init__(self, store: Store, publication: Publication, scope: Scope, version: str) -> None:
        super().__init__(store, publication, scope, version)
        self.built = details_of(publication)
        self.shapes = self.built.shapes
        if self.whole:
            self.count, self.credits = self.built.summary.entities, self.built.credits

    @cached_property
    def columns(self) -> Columns:
        columns = {"entity": INTEGER} | {field.name: _type_of(field) for field in self.built.fields}
        taken = {sql_name(name).lower() for name in columns}
        extras = {c.ORGANISATION_ENTITY[1:]: INTEGER, c.QUALITY[1:]: TEXT}
        return columns | {name: kind for name, kind in extras.items() if sql_name(name) not in taken}

    def stored(self, table: str) -> pl.LazyFrame:
        return self.scans.get(
            (self.scope, table), lambda: self.scope.stored(self.store, self.publication, table)
        )

    def came_from(self, resource: str) -> pl.Expr:
        entities = self.stored("entry").filter(pl.col(c.RESOURCE) == resource).select(c.ENTITY).collect()
        return pl.col("entity").is_in(entities.to_series().implode())

    def _load(self) -> pl.DataFrame:
        """Parquet is slow to give one row, so this is an unpacked copy, in a mapped file with no name."""
        self.store.scratch.path.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=self.store.scratch.path, prefix=".draft-") as file:
            tables = (frame.to_arrow(compat_level=pl.CompatLevel.newest()) for frame in self._typed())
            first = next(tables)
            with pa.ipc.new_file(file.name, first.schema) as writer:
                writer.write_table(first)
                for table in tables:
                    writer.write_table(table)
            rows = pl.from_arrow(pa.ipc.open_file(pa.memory_map(file.name)).read_all(), rechunk=False)
        assert isinstance(rows, pl.DataFrame)
        return rows

    def _typed(self) -> Iterator[pl.DataFrame]:
        from headwater.publish.views import Registered

        with connection() as db:
            select = Registered(self.store, self.publication, db, self.scope).entities(typed=True)
            box = "".join(f"{quoted(name)}, " for name in c.BOX if self.shapes)
            yield from frames(db.sql(select.replace("SELECT ", f"SELECT {box}", 1)))


class ReadableTable(Readable):
    def __init__(
        self, store: Store, publication: Publication, scope: Scope, version: str, table: RowTable
    ) -> None:
        super().__init__(store, publication, scope, version)
        assert table.stored
        self._table, self._types = table, table.stored.types
        self.kind = "ontology" if isinstance(table, OntologyTable) else "table"
        self.shapes = tuple(name for name, kind in self.columns.items() if kind.base == "geometry")[:1]
        if len(key := table.stored.key) == 1 and self.columns.get(key[0]) in (INTEGER, TEXT):
            self.key = key[0]

    @cached_property
    def columns(self) -> Columns:
        return {name: kind for name, kind in self._types.items() if name not in (*c.OWN, *c.PROVENANCE)}

    def came_from(self, resource: str) -> pl.Expr:
        return came_from(self.store, self._table, [resource])

    def _load(self) -> pl.LazyFrame:
        return self.scope.rows(self.store, self._table)


class ReadableView(Readable):
    """Its SQL is a user's, so it runs where any other query does, under the same limits."""

    kind = "view"

    def __init__(
        self, store: Store, publication: Publication, scope: Scope, version: str, pool: QueryPool
    ) -> None:
        super().__init__(store, publication, scope, version)
        self._pool = pool

    @property
    def columns(self) -> Columns:
        return {name: type_of(dtype) for name, dtype in self.rows.collect_schema().items()}

    def _load(self) -> pl.DataFrame:
        return self._pool.query(select_all(self.name), self.scope)


def select_all(name: str) -> str:
    return f"SELECT * FROM {'.'.join(map(quoted, sql_name(name).split('.')))}"


def _type_of(field: BuiltField) -> ColumnType:
    if field.datatype in GEOMETRIC:
        return GEOMETRY
    if field.datatype in FRACTIONAL:
        return ColumnType("decimal", sum(field.digits), field.digits[1])
    return ColumnType.parse(field.datatype) if field.datatype in _TYPED else TEXT
