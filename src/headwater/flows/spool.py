"""Rows set down in Parquet files until their unit is committed."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import polars as pl

from headwater.flows.rows import Rows, common_type, has_large, widened
from headwater.model.columns import ARRIVAL, LINE
from headwater.model.table import INTEGER, TEXT, Columns, ColumnType
from headwater.publish.keys import Files
from headwater.store.folder import Folder
from headwater.store.rows import Edit, as_held, edited, held_as, read_file, write_file


class _File(NamedTuple):
    # Where its first row was read, so that files keep their order whichever task wrote them.
    first: tuple[int, int]
    name: str
    types: dict[str, ColumnType | None]
    rows: int


class Spool:
    """Each task fills its own, under new names, so a task that runs twice leaves only files nobody knows of.

    Files that are `held` are ready to be moved into a workspace table.
    """

    def __init__(
        self, folder: Folder, *, held: bool = True, traced: bool = True, group_rows: int | None = None
    ) -> None:
        self.folder, self._held, self._group_rows = folder, held, group_rows
        self._own = {ARRIVAL: INTEGER, LINE: INTEGER} if traced else {}
        self._files: list[_File] = []
        self._shapes: list[dict[str, ColumnType | None]] = []

    def __len__(self) -> int:
        return sum(file.rows for file in self._files)

    @property
    def names(self) -> list[str]:
        return [file.name for file in self._files]

    @property
    def files(self) -> Files:
        return Files(self.folder, self.names)

    def extend(self, other: "Spool") -> None:
        self._files += other._files
        self._shapes += other._shapes

    def add(self, rows: Rows) -> None:
        """A batch with no rows tells of columns, should no other come."""
        types = {name: rows.type(name) for name in rows.fields} | self._own
        if not len(rows):
            self._shapes += [types] * bool(rows.fields)
            return
        frame, file = rows.frame[list(types)], _new_name()
        known = {name: kind for name, kind in types.items() if kind}
        write_file(as_held(frame, known) if self._held else frame, self.folder, file, self._group_rows)
        self._files.append(_File((rows.frame[ARRIVAL][0], rows.frame[LINE][0] or 0), file, types, len(rows)))

    def types(self) -> dict[str, ColumnType | None]:
        """Those that hold every batch. Names that differ only in case are one column."""
        self._files.sort(key=lambda file: file.first)
        kinds: dict[str, tuple[str, set[ColumnType | None]]] = {}
        for shape in [file.types for file in self._files] or self._shapes:
            for name, kind in shape.items():
                kinds.setdefault(name.lower(), (name, set()))[1].add(kind)
        return {name: common_type(found, partial(self._has_large, name)) for name, found in kinds.values()}

    def _has_large(self, name: str) -> bool:
        return any(
            has_large(read_file(self.folder, file.name, [own]).to_series())
            for file in self._files
            for own in file.types
            if own.lower() == name.lower()
        )

    def conform(self, columns: Columns, executor: Executor) -> None:
        """Rewrites any file that has other columns than these."""
        self._files.sort(key=lambda file: file.first)
        change = partial(_conformed, held_as(columns) if self._held else columns)
        self.change(((at, change) for at, file in enumerate(self._files) if file.types != columns), executor)

    def change(
        self, changes: Iterable[tuple[int, Callable[[pl.DataFrame], pl.DataFrame]]], executor: Executor
    ) -> int:
        """Changes the files at these positions among `names`, and says how many rows that took out."""
        before, files = len(self), {file.name: file for file in self._files}
        edits = (
            Edit(self.folder, self._files[at].name, _new_name(), how, self._group_rows) for at, how in changes
        )
        for old, new, rows in edited(executor, edits):
            files[old] = files[old]._replace(name=new, rows=rows)
        # Only now, since whoever gave the changes may have been reading them.
        self.folder.delete(old for old, file in files.items() if file.name != old)
        self._files = [file for file in files.values() if file.rows]
        return before - len(self)

    def keep(self, lines: pl.DataFrame, executor: Executor) -> int:
        """Takes out the rows of other arrivals and lines, and says how many."""
        return self.change(((at, partial(_among, lines)) for at in range(len(self._files))), executor)

    def settled(self, executor: Executor) -> dict[str, ColumnType]:
        """Conforms the files to one set of columns, and returns those."""
        columns = {name: kind or TEXT for name, kind in self.types().items()}
        self.conform(columns, executor)
        return columns


def _new_name() -> str:
    return f"{os.urandom(8).hex()}.parquet"


def _conformed(columns: Columns, frame: pl.DataFrame) -> pl.DataFrame:
    given, none = {own.name.lower(): own for own in frame}, pl.Series(dtype=pl.Null).clear(frame.height)
    return pl.DataFrame(widened(given.get(n.lower(), none), kind).alias(n) for n, kind in columns.items())


def _among(lines: pl.DataFrame, frame: pl.DataFrame) -> pl.DataFrame:
    return frame.join(lines, on=[ARRIVAL, LINE], how="semi", maintain_order="left")
