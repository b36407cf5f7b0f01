"""Splitting a stream into documents."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, NamedTuple

import msgspec

from headwater.model.limits import MIB

LINE_BYTES = 32 * MIB
_CHUNK_BYTES = MIB
_CHUNK_LINES = 2000


class Line(NamedTuple):
    number: int
    # Without its line ending. None if it is longer than LINE_BYTES.
    text: bytes | None


def read_lines(stream: IO[bytes]) -> Iterator[Line]:
    """The lines that are not blank, numbered from 1. Too long a line is never held whole."""
    number = 0
    while text := stream.readline(LINE_BYTES + len(b"\r\n")):
        number += 1
        body = text.removesuffix(b"\n").removesuffix(b"\r")
        if len(body) > LINE_BYTES:
            while text and not text.endswith(b"\n"):
                text = stream.readline(MIB)
            yield Line(number, None)
        elif (body := body.removeprefix(codecs.BOM_UTF8)) and not body.isspace():
            yield Line(number, body)


def read_documents(stream: IO[bytes]) -> Iterator[Line]:
    """As `read_lines`, but a file that is one JSON value over many lines is one document."""
    lines = read_lines(stream)
    first = next(lines, None)
    if first is None:
        return
    seen = [first]
    if first.text and first.text.lstrip()[:1] in b"{[" and not _is_json(first.text):
        size = len(first.text)
        for line in lines:
            seen.append(line)
            # A line costs memory even when it is short.
            size += max(len(line.text), 16) if line.text else LINE_BYTES
            if size > LINE_BYTES:
                break
        else:
            whole = b"\n".join(line.text or b"" for line in seen)
            # One with a mistake in it is told from a stream by its lone opening bracket and its indents.
            laid_out = len(first.text.strip()) == 1 and len(seen) > 1 and (seen[1].text or b"")[:1].isspace()
            if laid_out or _is_json(whole):
                seen = [Line(first.number, whole)]
    yield from chain(seen, lines)


def _is_json(text: bytes) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def chunks(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """Enough lines at a time to be worth sending to another process."""
    chunk, size = [], 0
    for line in lines:
        chunk.append(line)
        size += len(line.text or b"")
        if size >= _CHUNK_BYTES or len(chunk) == _CHUNK_LINES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
