"""Writes a built dataset, or a flow's table, to a file or a database, whole or not at all."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import duckdb
import polars as pl

from headwater.files import replacing
from headwater.model.columns import OWN, PROVENANCE
from headwater.model.dataset import sql_name
from headwater.model.errors import HeadwaterError, UsageError, suggest
from headwater.model.table import GEOMETRY, JSON
from headwater.publish.formats import FORMATS, Layout, format_of
from headwater.publish.rows import frames
from headwater.publish.sql import DatasetSql, connection, quoted
from headwater.publish.target import Changes
from headwater.publish.views import Views, seal
from headwater.store.catalogue import Publication
from headwater.store.folder import folder_at
from headwater.store.rows import RowTable
from headwater.store.store import Store
from headwater.values.types import type_of
from headwater.workspace.connections import Connection

_WRITERS = 2


class ExportedTable(NamedTuple):
    connection: str
    table: str
    rows: int


def export(store: Store, name: str, path: Path, form: str | None) -> None:
    module = format_of(path, form, FORMATS, "--format")
    publication = _published(store, name)
    with _reading(store, publication) as db, replacing(path, f".{FORMATS[module][0]}") as draft:
        if module != "sqlite":
            import_module(f"headwater.publish.{module}").write(draft, *_rows(db, store, publication, module))
        elif publication.kind == "dataset":
            import_module("headwater.publish.sqlite").write(db, DatasetSql(store, publication, db), draft)
        else:
            _replace(
                Connection(path.name, "sqlite", str(draft.resolve())), *_rows(db, store, publication, None)
            )


def export_table(store: Store, name: str, to: Connection, table: str | None) -> ExportedTable:
    publication = _published(store, name)
    with _reading(store, publication) as db:
        layout, batches = _rows(db, store, publication, None)
        return _replace(to, layout._replace(name=table or layout.name), batches)


def _published(store: Store, name: str) -> Publication:
    found = {
        own: publication
        for own, publication in store.catalogue.publications(None).items()
        if publication.kind == "dataset" or (publication.kind == "table" and not own.startswith("_"))
    }
    if publication := found.get(name) or {sql_name(own): p for own, p in found.items()}.get(sql_name(name)):
        return publication
    remedy = suggest(name, found, f"Run `headwater build {name}`, or the flow that writes it, first.")
    raise UsageError(f"No dataset '{name}' has been built. {remedy}")


@contextmanager
def _reading(store: Store, publication: Publication) -> Iterator[duckdb.DuckDBPyConnection]:
    try:
        with connection() as db:
            yield db
    except duckdb.Error as error:
        folder = store.folder(publication.name, "")
        remedy = f"\nIf its tables are damaged, delete {folder} and build it again."
        rebuilt = publication.kind == "dataset"
        raise HeadwaterError(
            f"{publication.name} could not be exported: {error}{remedy * rebuilt}"
        ) from error


def _rows(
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


def _replace(to: Connection, layout: Layout, batches: Iterator[pl.DataFrame]) -> ExportedTable:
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
    return ExportedTable(to.name, layout.name, rows)
