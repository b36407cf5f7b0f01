"""How a stored file shows that it is as it was written. This is part of the store's format.

A Parquet file carries its own CRC-32 in a seal between its data and its footer, where readers do not look.
So the task that writes it seals it, and nobody has to read it again to commit it.
"""

import os
import zlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import IO

import msgspec

from headwater.model.limits import MIB

# In a folder whose files are not all Parquet: the CRC-32 of each, by its path.
LIST = "checksums.json"
_MARK = b"headwater crc32:"
_SEAL_BYTES = len(_MARK) + 4
# The footer's length, and `PAR1`.
_END_BYTES = 8


def blocks_of(file: IO[bytes]) -> Iterable[bytes]:
    return iter(partial(file.read, MIB), b"")


def crc_of(blocks: Iterable[bytes], crc: int = 0) -> int:
    for block in blocks:
        crc = zlib.crc32(block, crc)
    return crc


def seal(file: Path | IO[bytes]) -> None:
    """For a Parquet file that has just been written. An open one must be readable too."""
    if isinstance(file, Path):
        with file.open("rb+") as opened:
            return seal(opened)
    file.seek(0)
    crc = crc_of(blocks_of(file))
    file.seek(-_END_BYTES, os.SEEK_END)
    start = file.seek(-_END_BYTES - int.from_bytes(file.read(4), "little"), os.SEEK_END)
    footer = file.read()
    file.seek(start)
    file.write(_MARK + crc.to_bytes(4, "little") + footer)
    file.seek(0)
    return None


def is_sealed(blocks: Iterable[bytes]) -> bool:
    """Whether these are the bytes of a Parquet file as `seal` left it."""
    crc, held = 0, bytearray()
    for block in blocks:
        held += block
        # No footer is this long, so what comes before can go.
        if len(held) > 64 * MIB:
            crc = zlib.crc32(held[: -32 * MIB], crc)
            del held[: -32 * MIB]
    footer = len(held) - _END_BYTES - int.from_bytes(held[-_END_BYTES:-4], "little")
    if (start := footer - _SEAL_BYTES) < 0:
        return False
    view = memoryview(held)
    crc = zlib.crc32(view[footer:], zlib.crc32(view[:start], crc))
    return held[start:footer] == _MARK + crc.to_bytes(4, "little")


def write_list(folder: Path, earlier: Path) -> None:
    """A file that is shared with the folder `earlier` keeps its checksum, so damage is not passed as good."""
    known = read_list((earlier / LIST).read_bytes()) if (earlier / LIST).is_file() else {}
    found = {}
    # RocksDB's diaries, which a reader may add to, hold no data.
    for path in (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith("LOG")):
        name = path.relative_to(folder).as_posix()
        if name in known and (earlier / name).exists() and path.samefile(earlier / name):
            found[name] = known[name]
        else:
            with path.open("rb") as file:
                found[name] = crc_of(blocks_of(file))
    (folder / LIST).write_bytes(msgspec.json.encode(found, order="sorted"))


def read_list(data: bytes) -> dict[str, int]:
    """Empty if it is damaged."""
    try:
        return msgspec.json.decode(data, type=dict[str, int])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return {}
