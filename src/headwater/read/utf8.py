"""A text file in any encoding, as blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from headwater.model import limits
from headwater.model.errors import UnreadableError
from headwater.read.lines import Reading
from headwater.read.text import encoding_of, telling_sample

_LINE = re.compile(rb"[^\r\n]*(\r\n?|\n)|.+", re.DOTALL)


def open_text(path: Path, reading: Reading, declared: str | None = None) -> TextIO:
    return path.open(encoding=encoding_for(path, reading, declared), errors="replace", newline="")


def encoding_for(path: Path, reading: Reading, declared: str | None = None) -> str:
    return reading.convert.encoding or declared or encoding_of(telling_sample(path), reading.encodings)


class Blocks(Iterator[bytes]):
    """Each is of about `size` bytes, or else of one long line."""

    def __init__(self, path: Path, reading: Reading, size: int) -> None:
        self._blocks = _blocks(_pieces(path, encoding_for(path, reading), size), reading)
        self._held, self._taken = b"", 0

    def __next__(self) -> bytes:
        rest, self._held = self._held[self._taken :], b""
        return rest or next(self._blocks)

    def lines(self) -> Iterator[bytes]:
        """Line by line for a while. The next block starts where this is left."""
        while block := next(self, b""):
            self._held = block
            for line in _LINE.finditer(block):
                self._taken = line.end()
                yield line[0]


def _blocks(pieces: Iterator[tuple[bytes, bool]], reading: Reading) -> Iterator[bytes]:
    rest = b""
    for number, (piece, is_last) in enumerate(pieces):
        data = rest + (piece if number else piece.removeprefix(codecs.BOM_UTF8))
        # A last carriage return may be half of a line's end.
        end = data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1
        if len(rest := data[end:]) > limits.RECORD_BYTES:
            raise UnreadableError(f"a record is longer than {limits.RECORD_BYTES // limits.MIB} MiB")
        # A small file is one block even if its last line has no end, or it would be taken for a large one.
        if block := data if is_last else data[:end]:
            yield _mended(block, reading)


def whole(path: Path, reading: Reading) -> bytes:
    data, encoding = path.read_bytes(), encoding_for(path, reading)
    data = data if _is_utf8(encoding) else data.decode(encoding, "replace").encode()
    return _mended(data.removeprefix(codecs.BOM_UTF8), reading)


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf-8")


def _pieces(path: Path, encoding: str, size: int) -> Iterator[tuple[bytes, bool]]:
    """Each with whether it is the last."""
    decoder = None if _is_utf8(encoding) else codecs.getincrementaldecoder(encoding)("replace")
    with path.open("rb") as file:
        for piece in iter(partial(file.read, max(size, len(codecs.BOM_UTF8))), b""):
            is_last = not file.peek(1)
            yield (decoder.decode(piece, is_last).encode() if decoder else piece), is_last


def _mended(data: bytes, reading: Reading) -> bytes:
    """Arrow can tell that there is nothing to mend ten times as fast as Python can decode."""
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    try:
        pa.LargeStringArray.from_buffers(1, offsets, pa.py_buffer(data)).validate(full=True)
    except pa.ArrowInvalid:
        reading.undecodable = True
        return data.decode(errors="replace").encode()
    return data
