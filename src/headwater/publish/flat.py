"""A dataset's entities, or a flow's table, as the one table that most exports hold."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl

from headwater.model.columns import OWN, PROVENANCE
from headwater.model.dataset import sql_name
from headwater.model.table import GEOMETRY, JSON
from headwater.publish.formats import Layout
from headwater.publish.rows import frames
from headwater.publish.sql import DatasetSql, quoted
from headwater.publish.target import Changes
from headwater.publish.views import Views, seal
from headwater.store.catalogue import Publication
from headwater.store.folder import folder_at
from headwater.store.rows import RowTable
from headwater.store.store import Store
from headwater.values.types import type_of
from headwater.workspace.connections import Connection

_WRITERS = 2


def rows_of(
    db: duckdb.DuckDBPyConnection, store: Store, publication: Publication, module: str | None
) -> tuple[Layout, Iterator[pl.DataFrame]]:
    """As the format of that `module` takes them, or with None as a database does."""
    if publication.kind == "dataset":
        select, layout = _entities(DatasetSql(store, publication, db), module)
    else:
        select, layout = _table(db, store, publication, module)
    batches = frames(db.sql(select))
    first = next(batches)
    columns = {name: layout.columns.get(name) or type_of(dtype) for name, dtype in first.schema.items()}
    return layout._replace(columns=columns), chain([first], batches)


def _entities(dataset: DatasetSql, module: str | None) -> tuple[str, Layout]:
    """The layout has only the columns whose types their frames do not tell."""
    built, named = dataset.built, str if module else sql_name
    shapes = [named(name) for name in built.shapes]
    # A map shows a feature's properties as flat values, so there JSON stays text.
    nested = [named(field.name) for field in built.fields if field.datatype == "json" and module != "geojson"]
    kinds = {field.datatype for field in built.fields if field.name in built.shapes}
    kind = {"point": "Point", "multipolygon": "MultiPolygon"}.get(kinds.pop()) if len(kinds) == 1 else None
    return dataset.entities(typed=module != "csv", hyphens=bool(module)), Layout(
        named(dataset.name),
        dict.fromkeys(shapes, GEOMETRY) | dict.fromkeys(nested, JSON),
        key=("entity",),
        rows=built.summary.entities,
        shapes=shapes,
        shape_type=kind or "Unknown",
        credits=built.credits,
        terms=dataset.terms(),
    )


def _table(
    db: duckdb.DuckDBPyConnection, store: Store, publication: Publication, module: str | None
) -> tuple[str, Layout]:
    stored, name = RowTable(store, publication.name, publication).stored, sql_name(publication.name)
    assert stored
    columns = {column: kind for column, kind in stored.types.items() if column not in (*OWN, *PROVENANCE)}
    # The harvests' table is in the schema `headwater`.
    table = ".".join(map(quoted, name.split(".")))
    select = f"SELECT {', '.join(map(quoted, columns)) or '*'} FROM {table}"
    views = Views(store, db)
    # A view is a user's SQL.
    seal(db)
    views.define(table)
    # Only a workbook needs to know beforehand.
    [(rows,)] = db.sql(f"SELECT count(*) FROM {table}").fetchall() if module == "xlsx" else [(0,)]
    layout = Layout(
        name.rpartition(".")[2], columns, stored.key if columns.keys() >= {*stored.key} else (), rows
    )
    return select, layout._replace(shapes=layout.named("geometry"))


def replace_table(to: Connection, layout: Layout, batches: Iterator[pl.DataFrame]) -> int:
    """Returns the number of rows."""
    from headwater.publish.database import open_database

    with TemporaryDirectory(prefix="headwater-") as spool, closing(open_database(to)) as database:
        # A wrong password should not have to wait for the rows.
        database.columns(layout.name)
        folder, files, rows = folder_at(Path(spool)), [], 0
        for number, frame in enumerate(batches):
            files.append(f"{number}.parquet")
            frame.write_parquet(Path(spool, files[-1]), compression="lz4")
            rows += frame.height
        database.replace(
            Changes(
                layout.name, layout.columns, folder, files, rows, layout.key, clear=True, writers=_WRITERS
            )
        )
    return rows
