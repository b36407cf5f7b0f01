"""A typed table that a flow or a harvest writes, published in the catalogue with the kind "table".

    table = RowTable(store, "places")
    with store.locked(table.name):
        publication = table.commit([table.write(frame, columns)], stored)
        store.catalogue.publish(publication, ...)
        table.tidy()

SQL shows a table by its name, unless that starts with `_`. Those named by `issues_of` show in `issue`.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from datetime import UTC, datetime
from itertools import count
from typing import NamedTuple

import msgspec
import polars as pl

from headwater.model.columns import BOX
from headwater.model.errors import UsageError
from headwater.model.table import FLOAT, TEXT, Columns, ColumnType, StoredTable
from headwater.store.catalogue import Publication
from headwater.store.checksums import seal
from headwater.store.folder import Folder
from headwater.store.store import Store
from headwater.threads import CORES, in_threads, in_turn
from headwater.values.types import dtype_of

ISSUES, REJECTED = "_issue.", "_rejected."
_ROWS = "rows"
_DELTA_TYPES = {
    "integer": "long", "float": "double", "flag": "boolean", "date": "date", "timestamp": "timestamp_ntz",
}  # fmt: skip
# Small files are merged once there are this many, up to this size.
_CROWD, _MERGED_BYTES = 16, 4 * 2**20
_EDITS_AHEAD = 64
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


def write_file(frame: pl.DataFrame, folder: Folder, name: str, group_rows: int | None = None) -> None:
    with folder.draft(name, durable=False) as draft:
        frame.write_parquet(draft, compression="zstd", compression_level=1, row_group_size=group_rows)
        seal(draft)


def read_file(folder: Folder, name: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
    rows = folder.scan([name])
    return (rows if columns is None else rows.select(map(pl.selectors.by_name, columns))).collect()


class Edit(NamedTuple):
    """A task that writes a file's rows, changed, under a new name. So it can be run twice."""

    folder: Folder
    name: str
    new_name: str
    change: Callable[[pl.DataFrame], pl.DataFrame]
    group_rows: int | None = None

    def make(self) -> tuple[str, str, int]:
        """Both names, and how many rows are left. With none, there is no new file."""
        if (frame := self.change(read_file(self.folder, self.name))).height:
            write_file(frame, self.folder, self.new_name, self.group_rows)
        return self.name, self.new_name, frame.height


def edited(executor: Executor, edits: Iterable[Edit]) -> Iterator[tuple[str, str, int]]:
    return in_turn(executor, Edit.make, edits, _EDITS_AHEAD)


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

    def schema(self) -> pl.Schema:
        """As the files hold it. Those from before a column was added lack that."""
        columns = held_as(self.stored.types if self.stored else {})
        return pl.Schema({name: dtype_of(kind) for name, kind in columns.items()})

    def scan(self, names: Sequence[str] | None = None) -> pl.LazyFrame:
        if not (names := self.files() if names is None else names):
            return pl.LazyFrame(schema=self.schema())
        return self.folder.scan(names, schema=self.schema(), missing_columns="insert")

    def write(self, frame: pl.DataFrame, columns: Columns, *, like: str = "") -> str:
        """A new file, not yet part of the table. It sorts last, or beside the file that it is `like`."""
        write_file(as_held(frame.select(list(columns)), columns), self.folder, name := self._new_name(like))
        return name

    def changed(
        self,
        names: Sequence[str],
        changes: Iterable[tuple[int, Callable[[pl.DataFrame], pl.DataFrame]]],
        executor: Executor,
    ) -> list[str]:
        """These files, with new ones in place of those whose positions have a change."""
        edits = (Edit(self.folder, names[at], self._new_name(names[at]), change) for at, change in changes)
        made = {old: new if rows else "" for old, new, rows in edited(executor, edits)}
        return list(filter(None, map(made.get, names, names)))

    def adopt(self, folder: Folder, names: Sequence[str]) -> list[str]:
        """Moves in files of rows `as_held`."""
        new = [self._new_name("") for _ in names]
        in_threads(lambda old, own: folder.move(old, self.folder, own), names, new, most=2 * CORES)
        return new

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
        if not names[start:]:
            return [*names]
        write_file(self.scan(names[start:]).collect(), self.folder, name := self._new_name(names[start]))
        return [*names[:start], name]

    def commit(self, names: Sequence[str], stored: StoredTable) -> Publication:
        """Makes these files the whole table, which nobody sees until the result is published."""
        if self.stored is None and not self.name.startswith("_"):
            self._store.check_name(self.name, "table")
        versions = {}
        if not stored.view:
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
        """Once published."""
        if self._version:
            self._store.table(self.name, _ROWS).vacuum(self._version, seldom=seldom)

    def _new_name(self, like: str) -> str:
        number = next(self._numbers)
        order = (
            like[:_ORDER_CHARACTERS] or f"{0 if self._version is None else self._version + 1:010}-{number:06}"
        )
        return f"{order}-{number}-{self._mark}.parquet"
