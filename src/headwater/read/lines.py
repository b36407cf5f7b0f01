"""What every reader gives: batches of lines, each line a list of text cells."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
import pyarrow as pa

from headwater.model import limits
from headwater.model.errors import UnreadableError
from headwater.model.profile import Profile
from headwater.model.rules import Convert

LINES = pl.List(pl.String)
# A batch stays below these, so that memory does not grow with the file.
BATCH_BYTES = 16 * limits.MIB
BATCH_ROWS = 100_000


class Note(NamedTuple):
    """An issue that a reader noticed."""

    issue_type: str
    value: str
    line: int | None = None


@dataclass
class Reading:
    """One file being read: what the reader is told, and what it finds out on the way."""

    convert: Convert = field(default_factory=Convert)
    encodings: Sequence[str] = Profile().encodings
    # How many fields a line names, to tell a workbook's data from its cover sheet.
    names_fields: Callable[[Sequence[str]], int] | None = None

    mime_type: str = ""
    member: str = ""
    member_mime_type: str = ""
    separator: str = ""
    # Whether the format itself names the columns, so that the first line is surely the header.
    named: bool = False
    crs: str | None = None
    # Whether bytes that are not UTF-8 have been replaced.
    undecodable: bool = False
    # The number of the first line. JSON lines have no header, so theirs is line 0.
    first_line: int = 1
    notes: list[Note] = field(default_factory=list)

    def note_unread(self, kind: str, chosen: str, names: Iterable[str]) -> None:
        if others := [name for name in names if name != chosen]:
            shown = ", ".join(others[:10]) + (", …" if len(others) > 10 else "")
            self.notes.append(Note("part not read", f"read the {kind} {chosen}, not {shown}"))


Reader = Callable[[Path, Reading], Iterator[pl.Series]]


def choose(kind: str, wanted: str, names: Sequence[str]) -> str:
    """The sheet, layer or member that convert.csv names."""
    for name in sorted(names, key=lambda name: name != wanted):
        if wanted.lower() in (name.lower(), name.lower().rpartition("/")[2]):
            return name
    raise UnreadableError(f"it has no {kind} '{wanted}', only {', '.join(names[:20])}")


def check_width(width: int) -> None:
    if width > limits.COLUMNS:
        raise UnreadableError(f"it has {width:,} columns, and the limit is {limits.COLUMNS:,}")


def from_stacked(cells: pl.Series | pa.Array, width: int) -> pl.Series:
    """Lines from the cells of `width` columns, laid one column after another."""
    check_width(width)
    if not len(cells):
        return pl.Series(dtype=LINES)
    # In Arrow, whose calls cost a fraction of Polars' on a small file.
    stacked = cells.to_arrow() if isinstance(cells, pl.Series) else cells
    across = stacked.take(np.arange(len(cells)).reshape(width, -1).T.ravel())
    return pl.Series(pa.LargeListArray.from_arrays(np.arange(0, len(cells) + 1, width), across))


def from_columns(columns: Sequence[pl.Series]) -> pl.Series:
    return from_stacked(pl.concat([as_text(column) for column in columns]), len(columns))


def with_header(names: Sequence[str], batches: Iterable[pl.Series]) -> Iterator[pl.Series]:
    """Puts the column names before the first batch. A repeated name gets the suffix 2, then 3."""
    taken: dict[str, int] = {}
    header = []
    for name in names:
        count = taken[name.lower()] = taken.get(name.lower(), 0) + 1
        header.append(name if count == 1 else f"{name}{count}")
    top = pl.Series([header], dtype=LINES)
    batches = iter(batches)
    yield pl.concat([top, next(batches, top.clear())])
    yield from batches


def as_text(column: pl.Series) -> pl.Series:
    """A typed column as the text that its publisher would have written."""
    dtype = column.dtype
    if dtype == pl.String:
        return column
    if dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(dtype, pl.Decimal) and dtype.scale:
        return column.cast(pl.String).str.strip_chars_end("0").str.strip_suffix(".")
    if isinstance(dtype, pl.Datetime):
        return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
    if dtype in (pl.Time, pl.Duration):
        return column.dt.to_string("iso")
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    if dtype.is_nested():
        encoded = [None if v is None else msgspec.json.encode(v).decode() for v in column.to_list()]
        return pl.Series(encoded, dtype=pl.String)
    return column.cast(pl.String)
