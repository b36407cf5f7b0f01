"""A typed table that a flow or a harvest writes, published in the catalogue with the kind "table".

    table = RowTable(store, "places")
    with store.locked(table.name):
        publication = table.commit([table.write(frame, columns)], stored)
        store.catalogue.publish(publication, ...)
        table.tidy()

SQL shows a table by its name, unless that starts with `_`. Those named by `issues_of` show in `issue`.
"""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import msgspec
import polars as pl

from headwater.model.columns import BOX
from headwater.model.errors import UsageError
from headwater.model.table import FLOAT, TEXT, Columns, ColumnType, StoredTable
from headwater.store.catalogue import Publication
from headwater.store.store import Store
from headwater.store.table import CHECKPOINT_EVERY
from headwater.values.types import dtype_of

ISSUES, REJECTED = "_issue.", "_rejected."
_ROWS = "rows"
_DELTA_TYPES = {
    "integer": "long", "float": "double", "flag": "boolean", "date": "date", "timestamp": "timestamp_ntz",
}  # fmt: skip
# Small files are merged once there are this many, up to this size.
_CROWD, _MERGED_BYTES = 16, 4 * 2**20
_ORDER_CHARACTERS = len("0000000000-000000")


def issues_of(owner: str) -> str:
    """The name for a table with the columns of `datasets.tables.ISSUE`. `owner` shows as its dataset."""
    return ISSUES + owner


def held_as(columns: Columns) -> dict[str, ColumnType]:
    """Delta has no time of day, so that is text. Geometry comes with its bounding box."""
    box = dict.fromkeys(BOX, FLOAT) if any(kind.base == "geometry" for kind in columns.values()) else {}
    return {name: TEXT if kind.base == "time" else kind for name, kind in columns.items()} | box


def as_held(frame: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """From a frame typed as `values.types` has it."""
    if shape := next((name for name, kind in columns.items() if kind.base == "geometry"), None):
        from headwater.values.geometry import bounds

        frame = frame.hstack(pl.DataFrame(bounds(frame[shape]), list(BOX), orient="row", nan_to_null=True))
    times = [name for name, kind in columns.items() if kind.base == "time"]
    return frame.with_columns(frame[name].dt.to_string("iso") for name in times) if times else frame


def write_file(frame: pl.DataFrame, path: Path, group_rows: int | None = None) -> None:
    frame.write_parquet(path, compression="zstd", compression_level=1, row_group_size=group_rows)


class RowTable:
    """As it stands at `publication`, by default the latest. A writer holds the lock of its name."""

    def __init__(self, store: Store, name: str, publication: Publication | None = None) -> None:
        self.name, self.folder, self._store = name, store.folder(name, _ROWS), store
        self._numbers, self._mark = count(), os.urandom(6).hex()
        publication = publication or store.catalogue.publication(name)
        if publication and publication.kind != "table":
            raise UsageError(f"'{name}' is a {publication.kind}, so it cannot be a table. Use another name.")
        self.stored = publication and msgspec.json.decode(publication.details, type=StoredTable)
        self._version = publication.versions.get(_ROWS) if publication else None

    def files(self) -> list[str]:
        """Oldest first."""
        return [] if self._version is None else self._store.table(self.name, _ROWS).files(self._version)

    def paths(self) -> list[Path]:
        return [self.folder.path / name for name in self.files()]

    def schema(self) -> pl.Schema:
        """As the files hold it. Those from before a column was added lack that."""
        columns = held_as(self.stored.types if self.stored else {})
        return pl.Schema({name: dtype_of(kind) for name, kind in columns.items()})

    def scan(self, names: Sequence[str] | None = None) -> pl.LazyFrame:
        paths = [self.folder.path / name for name in (self.files() if names is None else names)]
        if not paths:
            return pl.LazyFrame(schema=self.schema())
        return pl.scan_parquet(
            paths, schema=self.schema(), missing_columns="insert", glob=False, hive_partitioning=False
        )

    def write(self, frame: pl.DataFrame, columns: Columns, *, like: str = "") -> str:
        """A new file, not yet part of the table. It sorts last, or beside the file that it is `like`."""
        name = self._new_name(like)
        write_file(as_held(frame.select(list(columns)), columns), self.folder.path / name)
        return name

    def rewrite(self, rows: pl.LazyFrame, like: str) -> str:
        """As `write`, for rows from `scan`."""
        name = self._new_name(like)
        rows.sink_parquet(self.folder.path / name, compression="zstd", compression_level=1)
        return name

    def adopt(self, path: Path) -> str:
        """Moves in a file of rows `as_held`."""
        name = self._new_name("")
        path.replace(self.folder.path / name)
        return name

    def merged(self, names: Sequence[str]) -> list[str]:
        """With the last files made one, if they are many and small, and that doubles the largest."""
        start, total, largest = len(names), 0, 0
        for index in reversed(range(len(names))):
            size = self.folder.size(names[index])
            total, largest = total + size, max(largest, size)
            if total > _MERGED_BYTES:
                break
            if len(names) - index >= _CROWD and 2 * largest <= total:
                start = index
        return (
            [*names[:start], self.rewrite(self.scan(names[start:]), names[start])]
            if names[start:]
            else [*names]
        )

    def commit(self, names: Sequence[str], stored: StoredTable) -> Publication:
        """Makes these files the whole table, which nobody sees until the result is published."""
        if self.stored is None and not self.name.startswith("_"):
            self._store.check_name(self.name, "table")
        versions = {}
        if not stored.view:
            self.folder.path.mkdir(parents=True, exist_ok=True)
            for name in (name for name in names if name.endswith(f"-{self._mark}.parquet")):
                self.folder.sync(name)
            columns = {
                name: str(kind) if kind.base == "decimal" else _DELTA_TYPES.get(kind.base, "string")
                for name, kind in held_as(stored.types).items()
            }
            self._version = versions[_ROWS] = self._store.table(self.name, _ROWS).replace(names, columns)
        self.stored, now = stored, datetime.now(UTC).isoformat(timespec="seconds")
        return Publication(self.name, "table", "", now, msgspec.json.encode(stored).decode(), versions)

    def tidy(self, *, seldom: bool = False) -> None:
        """Once published. A table that is written every few seconds needs it `seldom`."""
        if self._version and not (seldom and self._version % CHECKPOINT_EVERY):
            self._store.table(self.name, _ROWS).vacuum(self._version)

    def _new_name(self, like: str) -> str:
        self.folder.path.mkdir(parents=True, exist_ok=True)
        number = next(self._numbers)
        order = (
            like[:_ORDER_CHARACTERS] or f"{0 if self._version is None else self._version + 1:010}-{number:06}"
        )
        return f"{order}-{number}-{self._mark}.parquet"
