"""Writes a built dataset to a file, whole or not at all."""

from importlib import import_module
from pathlib import Path

import duckdb

from headwater.files import replacing
from headwater.model.errors import HeadwaterError, UsageError, suggest
from headwater.publish.sql import DatasetSql, connection
from headwater.store.store import Store

# Each format's module, and its usual extension first.
_FORMATS = {
    "sqlite": ("sqlite3", "sqlite", "db"),
    "csv": ("csv",),
    "parquet": ("parquet", "geoparquet"),
    "geojson": ("geojson", "json"),
    "geopackage": ("gpkg", "geopackage"),
    "xlsx": ("xlsx",),
}


def export(store: Store, name: str, path: Path, form: str | None) -> None:
    wanted = (form or path.suffix).lower().lstrip(".")
    module = next((module for module, names in _FORMATS.items() if wanted in names), None)
    if module is None:
        problem = (
            f"There is no format '{wanted}'." if wanted else f"{path} has no extension, so give --format."
        )
        raise UsageError(f"{problem} {suggest(wanted, [names[0] for names in _FORMATS.values()])}")
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give the name of a file.")
    dataset = DatasetSql.published(store, name)
    try:
        with connection() as db, replacing(path, f".{_FORMATS[module][0]}") as draft:
            import_module(f"headwater.publish.{module}").write(db, dataset, draft)
    except duckdb.Error as error:
        remedy = f"If its tables are damaged, delete {store.folder(name, '').path} and build it again."
        raise HeadwaterError(f"{name} could not be exported: {error}\n{remedy}") from error
