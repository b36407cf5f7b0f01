"""Somewhere that takes a flow's rows: a database, a file, or the workspace's own tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import polars as pl

from headwater.model.errors import HeadwaterError
from headwater.model.table import Columns
from headwater.store.folder import Folder
from headwater.store.rows import read_file

# How far a flow has come in one table: for each thing that it reads, what it last wrote from that.
Marks = Mapping[str, str]


class UnavailableError(HeadwaterError):
    """The target cannot be reached just now. Trying again is safe, once its marks have been read anew."""


class Capacity(NamedTuple):
    """What a database's columns hold, beyond their types."""

    # The most characters, and the least and greatest integer, of the columns that have a limit.
    lengths: Mapping[str, int] = {}
    ranges: Mapping[str, tuple[int, int]] = {}
    takes_nul: bool = True
    # What its index takes, shared among the key's text columns.
    key_bytes: int | None = None
    takes_heights: bool = True


@dataclass(frozen=True)
class Changes:
    """What one commit does to one table: clear it, or delete some keys, and then add rows."""

    table: str
    # Those of the rows. The table is made if it is missing, gains any that it lacks, and has an integer
    # column widened where a float is given. Its other columns are left to their defaults.
    columns: Columns
    # Parquet files that have these columns, and perhaps others, which are not written.
    folder: Folder
    files: Sequence[str]
    rows: int
    # A row takes the place of any that has its key. Keys are never null, and no two rows share one.
    key: tuple[str, ...] = ()
    # Keys to delete, none of which is among the rows.
    deletes: pl.DataFrame | None = None
    clear: bool = False
    # Set along with the rows. Those of other names stay as they are.
    marks: Marks = field(default_factory=dict)
    # The most rows to send at once, if there is to be a limit, and over how many connections.
    batch_size: int | None = None
    writers: int = 1

    def frames(self, files: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
        """The rows of these files, or of all, in order and in batches."""
        for file in self.files if files is None else files:
            frame = read_file(self.folder, file, list(self.columns))
            yield from frame.iter_slices(self.batch_size or frame.height or 1)


class Target(Protocol):
    def columns(self, table: str) -> Columns | None:
        """Those that the table has now, or None if there is no such table."""

    def marks(self, flow: str, table: str) -> Marks:
        """None are left of a table that has been dropped."""

    def commit(self, flow: str, changes: Sequence[Changes], views: Mapping[str, str]) -> None:
        """All of the changes and their marks, or none, whenever the process is killed.

        `views` are SELECT statements by name, made anew if they differ, once their tables exist.
        """

    def close(self) -> None: ...
