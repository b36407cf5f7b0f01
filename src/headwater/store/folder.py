"""A folder addressed by URL. Tasks reach storage only through this, so it can be anywhere."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote, urlsplit

from headwater.files import replacing

if TYPE_CHECKING:
    import polars as pl

# Small enough that a reader who wants a range of entities decodes little else.
_ROW_GROUP = 16_384


@lru_cache(1000)
def _path_of(url: str) -> Path:
    path = unquote(urlsplit(url).path)
    return Path(path.lstrip("/") if os.name == "nt" else path)


class Folder(NamedTuple):
    url: str

    @property
    def path(self) -> Path:
        return _path_of(self.url)

    def __truediv__(self, name: str) -> "Folder":
        return Folder((self.path / name).as_uri())

    def names(self) -> set[str]:
        return {path.name for path in self.path.iterdir()} if self.path.is_dir() else set()

    def size(self, name: str) -> int:
        return (self.path / name).stat().st_size

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, name: str, data: bytes) -> None:
        with replacing(self.path / name) as draft:
            draft.write_bytes(data)

    def write_frame(self, name: str, frame: "pl.DataFrame", *, searched: bool = True) -> None:
        """A file that will only be read whole needs no statistics to be `searched` by."""
        with replacing(self.path / name) as draft:
            frame.write_parquet(
                draft, compression="lz4", statistics=searched, row_group_size=_ROW_GROUP if searched else None
            )

    def scan(self, names: Sequence[str]) -> "pl.LazyFrame":
        import polars as pl

        return pl.scan_parquet([self.path / name for name in names], glob=False, hive_partitioning=False)

    def stamp(self, name: str) -> tuple[int, int] | None:
        """Changes if the file does. None if there is none."""
        try:
            status = (self.path / name).stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns

    def sync(self, name: str) -> None:
        """Makes sure that a file that a library wrote is on the disk."""
        with (self.path / name).open("rb+") as file:
            os.fsync(file.fileno())

    def touch(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(FileNotFoundError):
                os.utime(self.path / name)

    def older_than(self, seconds: float) -> set[str]:
        """The names of the files that have not been written or touched for that long."""
        limit = time.time() - seconds
        with os.scandir(self.path) as entries:
            return {entry.name for entry in entries if entry.stat().st_mtime <= limit}

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)
