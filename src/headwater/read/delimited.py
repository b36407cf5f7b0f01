"""Text separated by commas, semicolons, tabs or bars, however ragged."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv

from headwater.model import limits
from headwater.model.errors import UnreadableError
from headwater.read import lines
from headwater.read.lines import Note, Reading
from headwater.read.text import Dialect, dialect_of, encoding_of, telling_sample

# Parsed after each block: if it does not come back as a record, the block ends inside quotes.
_END = "\x1e"


def open_text(path: Path, reading: Reading, declared: str | None = None) -> TextIO:
    encoding = reading.convert.encoding or declared or encoding_of(telling_sample(path), reading.encodings)
    return path.open(encoding=encoding, errors="replace", newline="")


def read(path: Path, reading: Reading) -> Iterator[pl.Series]:
    with open_text(path, reading) as file:
        text = _next_block(file).removeprefix("\ufeff")
        dialect = dialect_of(text, reading.convert.separator)
        reading.separator = dialect.separator
        if dialect.hint:
            text = "\n" + text[dialect.hint :]
        count = 0
        while text:
            batch, closed = _whole_records(text, file, dialect)
            count += len(batch)
            if not closed:
                reading.notes.append(Note("unclosed quote", "", count))
            yield batch
            text = _next_block(file)


def _next_block(file: TextIO) -> str:
    return file.read(lines.BATCH_BYTES) + _next_line(file)


def _next_line(file: TextIO) -> str:
    line = file.readline(limits.RECORD_BYTES)
    if len(line) == limits.RECORD_BYTES:
        raise _too_long()
    return line


def _too_long() -> UnreadableError:
    limit = limits.RECORD_BYTES // limits.MIB
    return UnreadableError(f"a record is longer than {limit} MiB; is a quotation mark left open?")


def _whole_records(text: str, file: TextIO, dialect: Dialect) -> tuple[pl.Series, bool]:
    """Parses a block, reading on while it ends inside quotes. False if they never close."""
    end = _END + dialect.separator * (dialect.width - 1)
    added = 0
    while True:
        batch = _parse(text + ("" if text[-1] in "\r\n" else "\n") + end, dialect)
        if batch.item(-1).item(0) == _END:
            return batch.slice(0, len(batch) - 1), True
        more: list[str] = []
        while line := _next_line(file):
            more.append(line)
            if (added := added + len(line)) > limits.RECORD_BYTES:
                raise _too_long()
            if line.count('"') % 2:
                break
        if not more:
            return _parse(text, dialect), False
        text += "".join(more)


def _parse(text: str, dialect: Dialect) -> pl.Series:
    """Arrow parses one width at a time, so records of other widths go round again."""
    separator = dialect.separator
    if dialect.spaced:
        text = re.sub(rf'("[^"]*")|({re.escape(separator)}) +(?=")', r"\1\2", text)
    misfits: defaultdict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: csv.InvalidRow) -> str:
        misfits[row.actual_columns][row.number - 1] = row.text
        return "skip"

    def parse(text: str, width: int) -> pl.Series:
        lines.check_width(width)
        data = (text if text.endswith(("\r", "\n")) else text + "\n").encode()
        names = [str(index) for index in range(width)]
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
        chunks = [chunk for column in table.columns for chunk in column.chunks]
        return lines.from_stacked(pa.concat_arrays(chunks or [pa.array([], pa.string())]), width)

    batch = parse(text, dialect.width)
    if not misfits:
        return batch
    numbers = [number for rows in misfits.values() for number in rows]
    others = [parse("\n".join(rows.values()), width) for width, rows in list(misfits.items())]
    fitting = np.delete(np.arange(len(batch) + len(numbers)), numbers)
    return pl.concat([batch, *others]).gather(np.argsort(np.concatenate([fitting, numbers])))
