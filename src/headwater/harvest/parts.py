"""A source's documents, in Parquet parts that are each small enough to load at once."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from headwater.model.limits import MIB
from headwater.store.graph import Part

# Oxigraph's loader and its compactions need about twenty times this.
PART_BYTES = 8 * MIB
# Of a line's bytes and the rules that it was checked against.
DIGEST = "digest"
SIZE = pl.col("triples").str.len_bytes().cast(pl.Int64).sum()
SUBJECT = pl.col("triple").str.splitn(" ", 2).struct[0]


def read(folder: Path, parts: Iterable[Part], *columns: str) -> Iterator[pl.DataFrame]:
    """A part has the columns `digest`, `id`, `triples` (N-Triples) and `places`."""
    for part in parts:
        yield pl.read_parquet(folder / part.file, columns=list(columns) or None, glob=False)


def write(folder: Path, documents: Iterable[pl.DataFrame]) -> Iterator[Part]:
    for frame in gathered(documents, SIZE):
        part = Part(f"{os.urandom(8).hex()}.parquet", frame.select(SIZE).item())
        frame.write_parquet(folder / part.file, compression="zstd", compression_level=1, statistics=False)
        yield part


def gathered(frames: Iterable[pl.DataFrame], size: pl.Expr) -> Iterator[pl.DataFrame]:
    """Small frames joined, up to about the size of a part."""
    waiting: list[pl.DataFrame] = []
    total = 0
    for frame in (frame for frame in frames if frame.height):
        more = frame.select(size).item()
        if waiting and total + more > PART_BYTES:
            yield pl.concat(waiting, rechunk=True)
            waiting, total = [], 0
        waiting.append(frame)
        total += more
    if waiting:
        yield pl.concat(waiting, rechunk=True)


def triples_of(documents: pl.DataFrame, *beside: str) -> pl.DataFrame:
    """One row for each `triple`, with no line ending."""
    lines = documents.select(*beside, triple=pl.col("triples").str.split("\n")).explode("triple")
    return lines.filter(pl.col("triple") != "")


def among(digests: pl.Series) -> pl.Expr:
    return pl.col(DIGEST).is_in(digests.implode())


def only(frame: pl.DataFrame, condition: pl.Expr) -> pl.DataFrame:
    """A filter whose rows may be kept for long: a few left by Polars' own hold on to the text of all."""
    rows = frame.filter(condition)
    return pl.DataFrame.deserialize(rows.serialize()) if 2 * rows.height < frame.height else rows


def as_text(pieces: pl.Series, between: bytes = b"") -> bytes:
    return between.join(pieces.cast(pl.Binary).to_list())
