"""CSV in UTF-8. It has no room for the terms of use."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl
import pyarrow as pa

from headwater.model.errors import HeadwaterError
from headwater.model.table import TEXT, Columns
from headwater.publish.formats import Layout
from headwater.read.lines import BATCH_BYTES, as_text

# A spreadsheet would run these. A negative number, a phone number and a bullet are left as they are.
_FORMULA = r"^(=|[+@-].*([A-Za-z]\(|\|.*!))"


def write(
    path: Path, layout: Layout, frames: Iterable[pl.DataFrame], kept: Iterable[pl.DataFrame] = ()
) -> None:
    with path.open("wb") as file:
        for cells in chain(kept, (encode(frame, layout) for frame in frames)):
            cells.write_csv(file, include_header=not file.tell())


def append(file: BinaryIO, layout: Layout, frame: pl.DataFrame) -> None:
    file.write(encode(frame, layout).write_csv(include_header=False).encode())


def encode(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    text = pl.col(pl.String)
    defused = pl.when(text.str.contains(_FORMULA)).then("'" + text).otherwise(text).name.keep()
    return pl.DataFrame([as_text(column).alias(column.name) for column in frame.with_columns(defused)])


def columns(path: Path, known: Columns) -> Columns:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return {name: known.get(name, TEXT) for name in next(csv.reader(file), [])}


def records(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    from pyarrow import csv as arrow

    # A row of one empty cell is an empty line.
    parse = arrow.ParseOptions(newlines_in_values=True, ignore_empty_lines=len(columns(path, {})) > 1)
    convert = arrow.ConvertOptions(
        column_types=dict.fromkeys(layout.columns, pa.string()),
        include_columns=list(layout.columns),
        include_missing_columns=True,
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    try:
        with arrow.open_csv(path, arrow.ReadOptions(block_size=BATCH_BYTES), parse, convert) as batches:
            yield from map(pl.DataFrame, batches)
    except pa.ArrowInvalid as error:
        raise HeadwaterError(f"{path} cannot be changed: {error}. Mend it, or move it away.") from error


def keys(records: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    return records[list(layout.key)]
