"""One file as a flow's target.

Its marks are in a hidden folder beside it. Before the file is touched, the state that it is to reach is
written there as pending, so that whoever comes after a kill can tell whether it did, or undo an append.
"""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import msgspec
import polars as pl
from filelock import FileLock

from headwater.files import replacing
from headwater.model.errors import HeadwaterError, UsageError
from headwater.model.table import FLOAT, INTEGER, Columns, ColumnType
from headwater.publish.formats import Changeable, Layout, format_of
from headwater.publish.target import Changes, Marks
from headwater.values.types import dtype_of

CHANGEABLE = ("parquet", "csv", "geojson", "jsonl")


class _State(msgspec.Struct):
    columns: dict[str, str] = {}
    # By flow.
    marks: dict[str, dict[str, str]] = {}
    pending: "_State | None" = None
    # Of a pending append: the file's size before it. Otherwise the draft is to take the file's place.
    size: int | None = None


class FileTarget:
    """It holds one table, so the table's name is not looked at. A file has no views."""

    def __init__(self, path: Path, module: str) -> None:
        self.path, self._module = path.resolve(), module
        self._format = cast(Changeable, import_module(f"headwater.publish.{module}"))
        self._folder = self.path.with_name(f".{self.path.name}.headwater")
        self._state_path, self._draft = self._folder / "state.json", self._folder / "draft"

    def columns(self, table: str) -> Columns | None:
        return self._columns(self._state()) or None

    def marks(self, flow: str, table: str) -> Marks:
        return self._state().marks.get(flow, {})

    def commit(self, flow: str, changes: Sequence[Changes], views: Mapping[str, str]) -> None:
        if len(changes) > 1:
            raise UsageError(f"{self.path} holds one table, so only one destination can write to it.")
        for change in changes:
            with self._locked() as state:
                self._commit(flow, change, state)

    def close(self) -> None:
        """Nothing is held open."""

    def _commit(self, flow: str, change: Changes, state: _State) -> None:
        had = self._columns(state)
        columns = _extended(had, change.columns)
        if not columns:
            return
        layout = Layout(self.path.stem, columns, change.key)
        layout = layout._replace(shapes=layout.named("geometry"))
        marks = state.marks | {flow: state.marks.get(flow, {}) | dict(change.marks)}
        after = _State({name: str(kind) for name, kind in columns.items()}, marks)
        deleting = change.deletes is not None and change.deletes.height > 0
        # Lines of JSON can differ in their members, but a header must name every column.
        fits = self._module == "jsonl" or (self._module == "csv" and columns.keys() == had.keys())
        if not self._exists() or change.clear or deleting or (change.key and change.rows):
            self._rewrite(layout, change, state, after)
        elif fits:
            self._append(layout, change, state, after)
        elif change.rows or columns != had:
            self._rewrite(layout, change, state, after)
        self._save(after)

    def _append(self, layout: Layout, change: Changes, state: _State, after: _State) -> None:
        self._save(msgspec.structs.replace(state, pending=after, size=self.path.stat().st_size))
        with self.path.open("ab+") as file:
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                file.write(b"\n")
            for frame in change.frames():
                cast(Any, self._format).append(file, layout, _conformed(frame, layout.columns))
                # Whole lines at a time, for the sake of readers.
                file.flush()
            os.fsync(file.fileno())

    def _rewrite(self, layout: Layout, change: Changes, state: _State, after: _State) -> None:
        frames = (_conformed(frame, layout.columns) for frame in _at_least_one(change))
        self._format.write(self._draft, layout, frames, self._kept(layout, change))
        with self._draft.open("rb+") as file:
            os.fsync(file.fileno())
        if self.path.exists():
            shutil.copymode(self.path, self._draft)
        self._save(msgspec.structs.replace(state, pending=after))
        self._draft.replace(self.path)

    def _kept(self, layout: Layout, change: Changes) -> Iterator[pl.DataFrame]:
        if change.clear or not self._exists():
            return
        if not change.key:
            yield from self._format.records(self.path, layout)
            return
        # The keys to drop go through the format too, and so are spelt as the file spells them.
        bare = Layout(layout.name, {name: layout.columns[name] for name in change.key}, change.key)
        given = [frame[list(change.key)] for frame in _at_least_one(change)]
        given += [] if change.deletes is None or change.deletes.is_empty() else [change.deletes]
        records = pl.concat(self._format.encode(_conformed(keys, bare.columns), bare) for keys in given)
        dropped = _as_one(self._format.keys(records, bare)).implode()
        for old in self._format.records(self.path, layout):
            yield old.filter(~_as_one(self._format.keys(old, layout)).is_in(dropped))

    def _exists(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0

    def _columns(self, state: _State) -> Columns:
        known = {name: ColumnType.parse(text) for name, text in state.columns.items()}
        return self._format.columns(self.path, known) if self._exists() else known

    def _state(self) -> _State:
        if not self._folder.exists():
            return _State()
        with self._locked() as state:
            return state

    @contextmanager
    def _locked(self) -> Iterator[_State]:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder / "lock"):
                try:
                    yield self._recovered()
                except BaseException:
                    self._recovered()
                    raise
        except (OSError, UnicodeDecodeError) as error:
            raise HeadwaterError(f"{self.path} could not be written: {error}") from error

    def _recovered(self) -> _State:
        """Finishes or undoes what a killed commit left."""
        saved = self._state_path.read_bytes() if self._state_path.exists() else b"{}"
        state = msgspec.json.decode(saved, type=_State)
        if state.pending:
            if state.size is not None and self.path.exists():
                os.truncate(self.path, min(state.size, self.path.stat().st_size))
            done = state.size is None and not self._draft.exists()
            state = state.pending if done else _State(state.columns, state.marks)
            self._save(state)
        for draft in self._folder.glob("*draft*"):
            draft.unlink()
        return state if self.path.exists() else _State()

    def _save(self, state: _State) -> None:
        with replacing(self._state_path) as draft:
            draft.write_bytes(msgspec.json.encode(state))


def _extended(had: Columns, given: Columns) -> Columns:
    """With the columns that it lacks, and those of integers widened where floats are given."""
    return {**had} | {
        n: kind for n, kind in given.items() if n not in had or (had[n], kind) == (INTEGER, FLOAT)
    }


def _at_least_one(change: Changes) -> Iterator[pl.DataFrame]:
    yield from change.frames()
    if not change.rows:
        yield pl.DataFrame(schema={name: dtype_of(kind) for name, kind in change.columns.items()})


def _conformed(frame: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """With just these columns, in their order."""
    blank = pl.Series().clear(frame.height)
    return pl.DataFrame(
        {name: frame.get_column(name, default=blank).cast(dtype_of(kind)) for name, kind in columns.items()}
    )


def _as_one(keys: pl.DataFrame) -> pl.Series:
    return keys.to_struct().struct.json_encode()


def open_file_target(path: Path, format: str | None = None) -> FileTarget:
    """`format` is parquet, csv, geojson or jsonl; by default, as `path` ends."""
    return FileTarget(path, format_of(path, format, CHANGEABLE, "its format"))
