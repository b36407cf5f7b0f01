"""Bytes on their way to becoming a resource: hashed as they come, and written only once."""

import errno
import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from headwater.model.errors import UsageError
from headwater.model.limits import GIB, MIB
from headwater.providers.desk import Desk
from headwater.store.folder import LocalFolder, folder_at
from headwater.workspace.collection import hash_of_file

LARGEST_FILE = 64 * GIB
# Left free, so that an upload cannot stop the catalogue from being written.
_SPARE_BYTES = 256 * MIB
_ABANDONED_SECONDS = 24 * 3600


class TooLargeError(UsageError):
    """A file is past the limit, or there is no room for it."""


class Staged(NamedTuple):
    path: Path
    hash: str
    size: int

    def keep(self, desk: Desk) -> None:
        """Moves it among the originals, which copying would take as long as the upload."""
        if not self.path.exists():
            # It has been moved already, and may still have a name in an FTP folder, whose time must stand.
            return
        if (kept := desk.store.resources).stamp(self.hash):
            # So that it is not taken for an old one that nothing uses.
            kept.touch([self.hash])
        elif isinstance(kept, LocalFolder):
            (arriving := folder_at(self.path.parent)).sync(self.path.name)
            arriving.move(self.path.name, kept, self.hash)
        else:
            kept.put(self.hash, self.path)


class Spool:
    def __init__(self, path: Path, file: BinaryIO, most: int, room: int) -> None:
        self._room = room
        self._path, self._file, self._most = path, file, most
        self._digest, self._size = hashlib.sha256(), 0

    def write(self, data: bytes | bytearray | memoryview) -> None:
        self._size += len(data)
        check_size(self._size, self._most, self._room)
        self._digest.update(data)
        self._file.write(data)

    def finish(self) -> Staged:
        self._file.close()
        return Staged(self._path, self._digest.hexdigest(), self._size)


def room_for(desk: Desk) -> int:
    """The size of the largest file that the disk can take now."""
    return max(0, shutil.disk_usage(_home(desk)).free - _SPARE_BYTES)


def check_size(size: int, most: int, room: int) -> None:
    if size > most:
        raise TooLargeError(f"The file is larger than {most // MIB:,} MiB, the most that can be taken.")
    if size > room:
        raise OSError(errno.ENOSPC, f"An upload must leave {_SPARE_BYTES // MIB} MiB free")


@contextmanager
def spooling(desk: Desk, most: int = LARGEST_FILE) -> Iterator[Spool]:
    """Whatever has not been kept by the end of the block is deleted."""
    with _scratch(desk) as path, path.open("wb") as file:
        yield Spool(path, file, most, room_for(desk))


@contextmanager
def copied(desk: Desk, source: Path, most: int = LARGEST_FILE) -> Iterator[Staged]:
    with source.open("rb") as file, spooling(desk, most) as spool:
        while block := file.read(MIB):
            spool.write(block)
        yield spool.finish()


@contextmanager
def linked(desk: Desk, source: Path) -> Iterator[Staged]:
    """For a file that may be replaced, but is never written to again."""
    with _scratch(desk) as path:
        try:
            os.link(source, path)
        except OSError:
            shutil.copyfile(source, path)
        yield Staged(path, hash_of_file(path), path.stat().st_size)


def clear_abandoned(desk: Desk) -> None:
    """What a killed server was in the middle of receiving."""
    for path in _home(desk).iterdir():
        with suppress(FileNotFoundError):
            if path.stat().st_ctime < time.time() - _ABANDONED_SECONDS:
                path.unlink()


def _home(desk: Desk) -> Path:
    (home := desk.landing / ".arriving").mkdir(parents=True, exist_ok=True)
    return home


@contextmanager
def _scratch(desk: Desk) -> Iterator[Path]:
    path = _home(desk) / os.urandom(12).hex()
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
