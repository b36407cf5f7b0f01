"""Rows set down in Parquet files until their unit is committed."""

import os
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl

from headwater.flows.rows import Rows, common_type, has_large, widened
from headwater.model.columns import ARRIVAL, LINE
from headwater.model.table import INTEGER, TEXT, Columns, ColumnType
from headwater.publish.keys import without_rows
from headwater.store.rows import as_held, held_as, write_file


class _File(NamedTuple):
    # Where its first row was read, so that files keep their order whichever thread wrote them.
    first: tuple[int, int]
    path: Path
    types: dict[str, ColumnType | None]
    rows: int


class Spool:
    """Threads may share it. Files that are `held` are ready to be moved into a workspace table."""

    def __init__(
        self, folder: Path, *, held: bool = True, traced: bool = True, group_rows: int | None = None
    ) -> None:
        self._folder, self._held, self._group_rows = folder, held, group_rows
        self._own = {ARRIVAL: INTEGER, LINE: INTEGER} if traced else {}
        self._files: list[_File] = []
        self._shapes: list[dict[str, ColumnType | None]] = []

    def __len__(self) -> int:
        return sum(file.rows for file in self._files)

    @property
    def paths(self) -> list[Path]:
        return [file.path for file in self._files]

    def add(self, rows: Rows) -> None:
        """A batch with no rows tells of columns, should no other come."""
        types = {name: rows.type(name) for name in rows.fields} | self._own
        if not len(rows):
            self._shapes += [types] * bool(rows.fields)
            return
        frame, path = rows.frame[list(types)], self._folder / f"{os.urandom(8).hex()}.parquet"
        known = {name: kind for name, kind in types.items() if kind}
        write_file(as_held(frame, known) if self._held else frame, path, self._group_rows)
        self._files.append(_File((rows.frame[ARRIVAL][0], rows.frame[LINE][0] or 0), path, types, len(rows)))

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
            has_large(pl.read_parquet(file.path, columns=[own], glob=False).to_series())
            for file in self._files
            for own in file.types
            if own.lower() == name.lower()
        )

    def conform(self, columns: Columns) -> None:
        """Rewrites any file that has other columns than these."""
        self._files.sort(key=lambda file: file.first)
        for file in (file for file in self._files if file.types != columns):
            frame = pl.read_parquet(file.path, glob=False)
            given = {column.name.lower(): column for column in frame}
            none = pl.Series(dtype=pl.Null).clear(frame.height)
            frame = pl.DataFrame(
                widened(given.get(name.lower(), none), kind).alias(name)
                for name, kind in (held_as(columns) if self._held else columns).items()
            )
            write_file(frame, file.path, self._group_rows)

    def drop(self, number: int, rows: pl.Series) -> None:
        """Takes these rows out of the file at this position among `paths`."""
        file = self._files[number]
        write_file(without_rows(pl.read_parquet(file.path, glob=False), rows), file.path, self._group_rows)
        self._files[number] = file._replace(rows=file.rows - len(rows))

    def keep(self, lines: pl.DataFrame) -> int:
        """Takes out the rows of other arrivals and lines, and says how many."""
        before = len(self)
        for number, path in enumerate(self.paths):
            places = pl.read_parquet(path, columns=[ARRIVAL, LINE], glob=False).with_row_index()
            self.drop(number, places.join(lines, on=[ARRIVAL, LINE], how="anti")["index"])
        return before - len(self)

    def settled(self) -> dict[str, ColumnType]:
        """Conforms the files to one set of columns, and returns those."""
        columns = {name: kind or TEXT for name, kind in self.types().items()}
        self.conform(columns)
        return columns
