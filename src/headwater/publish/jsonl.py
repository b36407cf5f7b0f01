"""JSON lines: an object for each row, with geometry as WKT. It has no room for the terms of use."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import msgspec
import polars as pl

from headwater.model.errors import HeadwaterError
from headwater.model.table import Columns
from headwater.publish.formats import Layout
from headwater.publish.text import json_objects
from headwater.read.lines import BATCH_BYTES


def write(
    path: Path, layout: Layout, frames: Iterable[pl.DataFrame], kept: Iterable[pl.DataFrame] = ()
) -> None:
    with path.open("wb") as file:
        for lines in chain(kept, (encode(frame, layout) for frame in frames)):
            file.write(_joined(lines))


def append(file: BinaryIO, layout: Layout, frame: pl.DataFrame) -> None:
    file.write(_joined(encode(frame, layout)))


def _joined(lines: pl.DataFrame) -> bytes:
    text: str = (lines["line"] + "\n").str.join().item()
    return text.encode()


def encode(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    return json_objects(frame, layout.named("json")).to_frame("line")


def columns(path: Path, known: Columns) -> Columns:
    return known


def records(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    with path.open(encoding="utf-8-sig", newline="\n") as file:
        while lines := file.readlines(BATCH_BYTES):
            yield pl.Series("line", lines).str.strip_chars().to_frame().filter(pl.col("line") != "")


def keys(records: pl.DataFrame, layout: Layout, within: str = "") -> pl.DataFrame:
    """From the object that is the member `within`, if one is named. Polars would read numbers as floats."""
    try:
        rows = msgspec.json.Decoder(dict, float_hook=Decimal).decode_lines(_joined(records))
    except msgspec.DecodeError as error:
        raise HeadwaterError(f"A line of {layout.name} is not a JSON object: {error}. Mend it.") from error
    rows = [row.get(within) or {} for row in rows] if within else rows
    cells = {name: [_spelt(row.get(name)) for row in rows] for name in layout.key}
    return pl.DataFrame(cells, dict.fromkeys(cells, pl.String))


def _spelt(value: object) -> str | None:
    """The same for 1 and for 1.0."""
    if isinstance(value, Decimal):
        return re.sub(r"\.0*$|(\.\d*[1-9])0+$", r"\1", f"{value:f}")
    return None if value is None else str(value)
