"""Reading any supported file, with no workspace."""

import re
import warnings
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path

import polars as pl

from headwater.model.errors import UnreadableError, UsageError
from headwater.model.issues import describe
from headwater.read.detect import open_file
from headwater.read.lines import Note, Reading
from headwater.workspace.checks import conversion


def is_url(where: str | PathLike[str]) -> bool:
    return bool(re.match(r"\s*(\w\w+://|file:)", str(where)))


def local_file(file: str | PathLike[str]) -> Path:
    if is_url(file):
        raise UsageError("That is a URL. Download it and give the file's path, or use `headwater check`.")
    if not Path(file).is_file():
        raise UsageError(f"There is no file {file}.")
    return Path(file)


def read_lines(
    file: str | PathLike[str], noticed: Callable[[Note], None], **convert: str | int | None
) -> Iterator[pl.Series]:
    """Batches of lines, each line a list of cells. `convert` takes the columns of convert.csv."""
    path = local_file(file)
    reading = Reading(conversion({name: str(value) for name, value in convert.items() if value}))
    try:
        yield from open_file(path, reading)
    except UnreadableError as error:
        raise UnreadableError(f"{path.name} cannot be read: {error}") from None
    for note in reading.notes:
        noticed(note)


def _warn(note: Note) -> None:
    if describe(note.issue_type).severity != "notice":
        warnings.warn(f"line {note.line}: {note.issue_type} {note.value}".strip(), stacklevel=4)


def read_file(file: str | PathLike[str], **convert: str | int | None) -> pl.DataFrame:
    """Any supported file as text, values as found, with its first line for column names.

    `format`, `encoding`, `separator`, `sheet`, `layer` and `member` override what is detected.
    """
    if not (batches := [lines for lines in read_lines(file, _warn, **convert) if len(lines)]):
        return pl.DataFrame()
    lines = pl.concat(batches)
    frame = as_columns(lines[(lines.head(100).list.join("") != "").arg_max() :])
    names: list[str] = []
    for position, name in enumerate(frame.row(0), 1):
        names.append(name if name and name not in names else f"{name or 'column'}_{position}")
    return frame[1:].rename(dict(zip(frame.columns, names, strict=True)))


def as_columns(lines: pl.Series, width: int = 1) -> pl.DataFrame:
    """Short lines are padded with blanks, to the longest or to `width`."""
    width = max(width, lines.list.len().cast(pl.Int64).to_numpy().max(initial=0))
    cells = (pl.first().list.get(at, null_on_oob=True).fill_null("").alias(str(at)) for at in range(width))
    return lines.to_frame().select(cells)
