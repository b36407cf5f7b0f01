"""Cuts a large CSV, JSON-lines or Parquet file between records, so that tasks can each read a span of it."""

import codecs
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO, NamedTuple

from headwater.model import limits
from headwater.model.rules import Format
from headwater.read import delimited, utf8
from headwater.read.lines import Reading

_BLOCK_BYTES = 256 * 1024
# From S3, each read is a request.
_COPIED_BYTES = 32 * limits.MIB
# Well past where a header is looked for.
_HEAD_LINES = 64
_MOST_TRIES = 100


class Cut(NamedTuple):
    offset: int
    # How many lines come before it, as readers count them.
    lines: int


class Span(NamedTuple):
    """It is read after the file's head, so that its separator and header are found to be the file's."""

    head: Cut
    start: Cut
    end: int
    is_last: bool
    # None for Parquet, whose offsets count row groups.
    encoding: str | None

    @property
    def size(self) -> int:
        return self.end - self.start.offset

    def copy(self, source: IO[bytes], path: Path) -> None:
        if self.encoding is None:
            _copy_groups(source, range(self.start.offset, self.end), path)
            return
        with path.open("wb") as file:
            for start, end in ((0, self.head.offset), (self.start.offset, self.end)):
                source.seek(start)
                for at in range(start, end, _COPIED_BYTES):
                    file.write(source.read(min(_COPIED_BYTES, end - at)))


def spans(path: Path, form: Format, reading: Reading, size: int) -> list[Span]:
    """Each of about `size` bytes. There are none if the file cannot be cut."""
    if form == "parquet":
        return _spans_of_groups(path, size)
    if form not in ("csv", "jsonl") or not _keeps_ascii(encoding := utf8.encoding_for(path, reading)):
        return []
    whole, start, head = path.stat().st_size, Cut(0, 0), None
    starts = [start]
    with path.open("rb") as file:
        count: Callable[[bytes], int] = _count_lines
        if form == "csv":
            dialect = delimited.dialect_at(next(utf8.Blocks(path, reading, _BLOCK_BYTES), b""), reading)
            if not dialect.separator.isascii():
                return []
            count = partial(delimited.count_records, dialect=dialect)
        for cut in _cuts(file, count):
            head = head or (cut if cut.lines >= _HEAD_LINES else None)
            if 2 * (whole - cut.offset) < size:
                break
            if head and cut.offset - starts[-1].offset >= max(size, head.offset):
                starts.append(cut)
    if not (head and starts[1:]):
        return []
    return [
        Span(head if own.offset else start, own, end.offset, end.offset == whole, encoding)
        for own, end in pairwise([*starts, Cut(whole, 0)])
    ]


def _spans_of_groups(path: Path, size: int) -> list[Span]:
    from pyarrow import parquet

    about = parquet.read_metadata(path)
    count, step = about.num_row_groups, max(1, about.num_row_groups * size // path.stat().st_size)
    # GeoParquet's lines are counted from a header.
    if count <= step or b"geo" in (about.metadata or {}):
        return []
    before = [0, *accumulate(about.row_group(number).num_rows for number in range(count))]
    return [
        Span(Cut(0, 0), Cut(at, before[at]), min(at + step, count), at + step >= count, None)
        for at in range(0, count, step)
    ]


def _copy_groups(source: IO[bytes], groups: range, path: Path) -> None:
    from pyarrow import parquet

    whole = parquet.ParquetFile(source)
    plainly = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with parquet.ParquetWriter(path, whole.schema_arrow, **plainly) as writer:
        for batch in whole.iter_batches(row_groups=groups, use_threads=False):
            writer.write_batch(batch)


def _keeps_ascii(encoding: str) -> bool:
    """Whether a byte that looks like a quote, a separator or a line's end always is one."""
    text = bytes(range(256)).decode(encoding, "replace")
    is_plain = len(text) == 256 and text[:128].encode() == bytes(range(128))
    return is_plain and not codecs.lookup(encoding).name.startswith("iso2022")


def _count_lines(data: bytes) -> int:
    return len(data.splitlines())


def _cuts(file: IO[bytes], count: Callable[[bytes], int]) -> Iterator[Cut]:
    """Stops where it is unsure, and so leaves the rest to one reader, who will say what is wrong there."""
    lines, lines_left = 0, iter(partial(file.readline, limits.RECORD_BYTES), b"")
    file.seek(len(codecs.BOM_UTF8) * (file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8))
    while data := file.read(_BLOCK_BYTES) + next(lines_left, b""):
        for _ in range(_MOST_TRIES):
            if not data.endswith(b"\n") or len(data) > limits.RECORD_BYTES:
                return
            if found := count(data):
                break
            data += _to_next_quote(lines_left)
        else:
            return
        yield Cut(file.tell(), lines := lines + found)


def _to_next_quote(lines: Iterator[bytes]) -> bytes:
    taken = bytearray()
    for line in lines:
        taken += line
        if line.count(b'"') % 2 or len(taken) > limits.RECORD_BYTES:
            break
    return bytes(taken)
