"""Text separated by commas, semicolons, tabs or bars, however ragged."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from headwater.model import limits
from headwater.model.errors import UnreadableError
from headwater.read import lines
from headwater.read.lines import Note, Reading
from headwater.read.text import Dialect, dialect_of
from headwater.read.utf8 import Blocks

# Parsed after each block: if it does not come back as a record, the block ends inside quotes.
_END = b"\x1e"
_SAMPLE_BYTES = 64 * 1024
_MOST_KINDS = 64


class Records(NamedTuple):
    """Records of one width, and their numbers. An empty cell is null."""

    numbers: NDArray[np.int64]
    cells: pa.Table


def read(path: Path, reading: Reading) -> Iterator[pl.Series]:
    for groups in records(path, reading):
        batch = pl.concat([_as_lines(group.cells) for group in groups])
        numbers = np.concatenate([group.numbers for group in groups])
        yield batch if len(groups) == 1 else batch.gather(np.argsort(numbers))


def records(path: Path, reading: Reading, size: int | None = None) -> Iterator[list[Records]]:
    """Each block of about `size` bytes, as its records of each width."""
    source = Blocks(path, reading, size or lines.BATCH_BYTES)
    data = next(source, b"")
    dialect = dialect_at(data, reading)
    reading.separator = dialect.separator
    if dialect.hint:
        data = b"\n" + data[dialect.hint :]
    count = 0
    while data:
        groups, closed = _whole_records(data, source, dialect)
        first, count = count + 1, count + sum(len(group.numbers) for group in groups)
        if not closed:
            reading.notes.append(Note("unclosed quote", "", count))
        yield [Records(numbers + first, cells) for numbers, cells in groups]
        data = next(source, b"")


def in_order(groups: Sequence[Records]) -> pl.DataFrame:
    """One block's records as they came, in columns that are named by their positions."""
    if len(groups) == 1:
        return pl.DataFrame(groups[0].cells)
    numbered = [pl.DataFrame(cells).with_columns(number=numbers) for numbers, cells in groups]
    return pl.concat(numbered, how="diagonal").sort("number").drop("number")


def dialect_at(start: bytes, reading: Reading) -> Dialect:
    sample = start[: max(_SAMPLE_BYTES, start.find(b"\n", _SAMPLE_BYTES) + 1)].decode(errors="ignore")
    return dialect_of(sample, reading.convert.separator)


def count_records(data: bytes, dialect: Dialect) -> int:
    """In whole lines of any encoding that keeps ASCII's bytes to itself. 0 if they end inside quotes."""
    text = np.frombuffer(data, np.uint8)
    quotes, returns, ends = (np.flatnonzero(text == ord(mark)) for mark in '"\r\n')
    may_open = np.isin(np.arange(256), list(f'"\n{dialect.separator}'.encode()))
    # Where no quote is a stray one, each either opens or closes. Index -1 is the last line's end.
    if dialect.spaced or not may_open[text[quotes[::2] - 1]].all() or (text[returns + 1] != ord("\n")).any():
        groups = _closed(_tidied(data.decode("latin-1").encode(), dialect), dialect.width, dialect)
        return sum(len(group.numbers) for group in groups)
    return 0 if len(quotes) % 2 else len(ends) - int((quotes.searchsorted(ends) % 2).sum())


def _as_lines(cells: pa.Table) -> pl.Series:
    chunks = [chunk for column in cells.columns for chunk in column.chunks]
    return lines.from_stacked(pa.concat_arrays(chunks).fill_null(""), cells.num_columns)


def _whole_records(data: bytes, source: Blocks, dialect: Dialect) -> tuple[list[Records], bool]:
    """Parses a block, reading on while it ends inside quotes. False if they never close."""
    if groups := _by_kind(_tidied(data, dialect), dialect):
        return groups, True
    first = len(data)
    while not (groups := _closed(_tidied(data, dialect), dialect.width, dialect)):
        more, added = [], len(data) - first
        for line in source.lines():
            more.append(line)
            if (added := added + len(line)) > limits.RECORD_BYTES:
                limit = limits.RECORD_BYTES // limits.MIB
                raise UnreadableError(f"a record is longer than {limit} MiB; is a quotation mark left open?")
            if line.count(b'"') % 2:
                break
        if not more:
            return _parse(_tidied(data, dialect), dialect.width, dialect), False
        data += b"".join(more)
    return groups, True


def _tidied(data: bytes, dialect: Dialect) -> bytes:
    if dialect.spaced:
        data = re.sub(rf'("[^"]*")|({re.escape(dialect.separator)}) +(?=")'.encode(), rb"\1\2", data)
    return data if data.endswith((b"\r", b"\n")) else data + b"\n"


def _by_kind(data: bytes, dialect: Dialect) -> list[Records]:
    """Where a line's first characters say what kind of record it is, each kind is parsed at its own width.

    That gives what `_parse` would, without a call to Python for every line. Empty if it does not apply.
    """
    if not dialect.ragged:
        return []
    text = np.frombuffer(data, np.uint8)
    offsets = np.concatenate([[0], np.flatnonzero(text == ord("\n")) + 1])
    if offsets[-1] != len(text):
        return []
    kinds = np.zeros(len(offsets) - 1, np.uint32)
    for place in range(min(max(data.find(dialect.separator.encode()), 1), kinds.itemsize)):
        kinds = kinds << 8 | text.take(offsets[:-1] + place, mode="clip")
    order = np.argsort(kinds.astype(np.uint16) if kinds.max() < 2**16 else kinds, kind="stable")
    starts = np.flatnonzero(np.diff(kinds[order])) + 1
    if len(starts) >= _MOST_KINDS:
        return []
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    all_lines = pa.LargeBinaryArray.from_buffers(pa.large_binary(), len(kinds), buffers)
    found: list[Records] = []
    for rows in np.split(order, starts):
        own = all_lines.take(rows)
        width = _usual_width(own[:: len(own) // 3 + 1], dialect)
        groups = _closed(own.buffers()[2], width, dialect)
        # Or else some record is more than one line, or less.
        if sum(len(group.numbers) for group in groups) != len(rows):
            return []
        found += [Records(rows[numbers], cells) for numbers, cells in groups]
    return found


def _usual_width(sample: pa.Array, dialect: Dialect) -> int:
    unquoted = (b"".join(line.split(b'"')[::2]) for line in sample.to_pylist())
    widths = sorted(line.count(dialect.separator.encode()) + 1 for line in unquoted)
    return widths[len(widths) // 2]


def _closed(data: bytes | pa.Buffer, width: int, dialect: Dialect) -> list[Records]:
    """Empty if the data ends inside quotes."""
    end = _END + dialect.separator.encode() * (width - 1) + b"\n"
    usual, *others = _parse(b"".join([data, end]), width, dialect)
    count = len(usual.numbers)
    is_last = count and usual.numbers[-1] == count + sum(len(other.numbers) for other in others) - 1
    if not is_last or usual.cells.column(0)[-1].as_py() != _END.decode():
        return []
    return [Records(usual.numbers[:-1], usual.cells.slice(0, count - 1))] * (count > 1) + others


def _parse(data: bytes, width: int, dialect: Dialect) -> list[Records]:
    """Arrow parses one width at a time, so records of other widths go round again."""
    misfits: defaultdict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: csv.InvalidRow) -> str:
        misfits[row.actual_columns][row.number - 1] = row.text
        return "skip"

    def parse(data: bytes, width: int) -> pa.Table:
        lines.check_width(width)
        names = [str(index) for index in range(width)]
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=dialect.separator,
                # Quoted line breaks are read anyway: this only helps to cut data into several blocks.
                newlines_in_values=False,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    fitting = parse(data, width)
    numbers = [number for rows in misfits.values() for number in rows]
    others = [
        Records(np.array(list(rows)), parse("\n".join([*rows.values(), ""]).encode(), own))
        for own, rows in list(misfits.items())
    ]
    return [Records(np.delete(np.arange(len(fitting) + len(numbers)), numbers), fitting), *others]
