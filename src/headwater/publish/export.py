"""Writes a built dataset, or a flow's table, to a file or a database, whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import duckdb

from headwater.files import replacing
from headwater.model.dataset import sql_name
from headwater.model.errors import HeadwaterError, UsageError, suggest
from headwater.publish.formats import FORMATS, format_of
from headwater.publish.sql import DatasetSql, connection
from headwater.store.catalogue import Publication
from headwater.store.store import Store
from headwater.workspace.connections import Connection


class ExportedTable(NamedTuple):
    connection: str
    table: str
    rows: int


def export(store: Store, name: str, path: Path, form: str | None) -> None:
    module = format_of(path, form, FORMATS, "--format")
    publication = _published(store, name)
    with _reading(store, publication) as db, replacing(path, f".{FORMATS[module][0]}") as draft:
        if module == "sqlite" and publication.kind == "dataset":
            import_module("headwater.publish.sqlite").write(db, DatasetSql(store, publication, db), draft)
            return
        # Only now, since loading Polars and Arrow takes as long as a small dataset's SQLite file.
        from headwater.publish.flat import replace_table, rows_of

        if module == "sqlite":
            file = Connection(path.name, "sqlite", str(draft.resolve()))
            replace_table(file, *rows_of(db, store, publication, None))
        else:
            import_module(f"headwater.publish.{module}").write(
                draft, *rows_of(db, store, publication, module)
            )


def export_table(store: Store, name: str, to: Connection, table: str | None) -> ExportedTable:
    from headwater.publish.flat import replace_table, rows_of

    publication = _published(store, name)
    with _reading(store, publication) as db:
        layout, batches = rows_of(db, store, publication, None)
        layout = layout._replace(name=table or layout.name)
        return ExportedTable(to.name, layout.name, replace_table(to, layout, batches))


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
