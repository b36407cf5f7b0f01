"""A folder addressed by URL. Tasks reach storage only through this, so it can be anywhere."""

import os
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, NamedTuple
from urllib.parse import unquote, urlsplit

from headwater.files import replacing
from headwater.store.checksums import seal

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa
    from pyarrow.dataset import Dataset

# Small enough that a reader who wants a range of entities decodes little else.
_ROW_GROUP = 16_384


class Listed(NamedTuple):
    size: int
    modified: float


@dataclass(frozen=True)
class Folder(ABC):
    """A file is there whole or not at all. One that is wanted and absent raises FileNotFoundError."""

    url: str
    _COMPRESSION: ClassVar[dict[str, Any]] = {"compression": "lz4"}

    @abstractmethod
    def __truediv__(self, name: str) -> "Folder": ...

    @property
    @abstractmethod
    def path(self) -> Path:
        """Only a `LocalFolder` has one."""

    @property
    def options(self) -> dict[str, str] | None:
        """For the libraries that reach it by its URL."""
        return None

    @abstractmethod
    def names(self) -> set[str]:
        """Of its files and folders."""

    @abstractmethod
    def files(self) -> dict[str, Listed]: ...

    @abstractmethod
    def size(self, name: str) -> int: ...

    @abstractmethod
    def stamp(self, name: str) -> object:
        """Changes if the file does. None if there is none."""

    @abstractmethod
    def read(self, name: str) -> bytes | None: ...

    @abstractmethod
    def opened(self, name: str) -> AbstractContextManager[Path]:
        """The file on this machine, to be read only."""

    @abstractmethod
    def stream(self, name: str) -> BinaryIO:
        """Can seek, and fetches little more than is read."""

    @abstractmethod
    def draft(self, name: str, *, durable: bool = True) -> AbstractContextManager[Path]:
        """A file to write, which takes this name if the block ends well.

        One that is not `durable` may be seen half written, and needs a `sync` if it is to be kept.
        """

    def write(self, name: str, data: bytes) -> None:
        with self.draft(name) as draft:
            draft.write_bytes(data)

    def put(self, name: str, path: Path) -> None:
        """Copies in a file of this machine's."""
        with self.draft(name) as draft:
            shutil.copyfile(path, draft)

    def write_frame(self, name: str, frame: "pl.DataFrame", *, searched: bool = True) -> None:
        """A file that will only be read whole needs no statistics to be `searched` by."""
        with self.draft(name) as draft:
            frame.write_parquet(
                draft,
                **self._COMPRESSION,
                statistics=searched,
                row_group_size=_ROW_GROUP if searched else None,
            )
            seal(draft)

    def scan(self, names: Sequence[str], **more: Any) -> "pl.LazyFrame":
        """`more` is for `polars.scan_parquet`."""
        import polars as pl

        return pl.scan_parquet(
            self.places(names),
            glob=False,
            hive_partitioning=False,
            storage_options=self.options,
            credential_provider=None,
            **more,
        )

    @abstractmethod
    def places(self, names: Iterable[str]) -> list[str]:
        """The files' paths, or else their URLs."""

    @abstractmethod
    def dataset(self, names: Sequence[str], schema: "pa.Schema | None" = None) -> "Dataset":
        """Parquet files as Arrow reads them, which DuckDB can be handed."""

    @abstractmethod
    def move(self, name: str, to: "Folder", new_name: str) -> None:
        """To a folder of the same disk or bucket."""

    @abstractmethod
    def sync(self, name: str) -> None:
        """Makes sure that a file would outlast a power cut."""

    @abstractmethod
    def touch(self, names: Iterable[str]) -> None: ...

    @abstractmethod
    def older_than(self, seconds: float) -> set[str]:
        """The names of the files that have not been written or touched for that long."""

    @abstractmethod
    def delete(self, names: Iterable[str]) -> None: ...

    @abstractmethod
    def clear(self) -> None:
        """Deletes it, with all that is in it."""


def folder_at(place: str | Path) -> Folder:
    """A full path, a file: URL or an s3: URL."""
    if isinstance(place, str) and place.startswith("s3://"):
        from headwater.store.bucket import Bucket

        return Bucket(place.rstrip("/"))
    return LocalFolder(place if isinstance(place, str) else place.as_uri())


@lru_cache(1000)
def _path_of(url: str) -> Path:
    path = unquote(urlsplit(url).path)
    return Path(path.lstrip("/") if os.name == "nt" else path)


class LocalFolder(Folder):
    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> "LocalFolder":
        return LocalFolder((self.path / name).as_uri())

    @property
    def path(self) -> Path:
        return _path_of(self.url)

    def names(self) -> set[str]:
        return {path.name for path in self.path.iterdir()} if self.path.is_dir() else set()

    def files(self) -> dict[str, Listed]:
        found = {}
        with suppress(FileNotFoundError), os.scandir(self.path) as entries:
            for entry in (entry for entry in entries if entry.is_file()):
                with suppress(FileNotFoundError):
                    found[entry.name] = Listed(entry.stat().st_size, entry.stat().st_mtime)
        return found

    def size(self, name: str) -> int:
        return (self.path / name).stat().st_size

    def stamp(self, name: str) -> object:
        try:
            status = (self.path / name).stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except FileNotFoundError:
            return None

    def opened(self, name: str) -> AbstractContextManager[Path]:
        self.size(name)
        return nullcontext(self.path / name)

    def stream(self, name: str) -> BinaryIO:
        return (self.path / name).open("rb")

    @contextmanager
    def draft(self, name: str, *, durable: bool = True) -> Iterator[Path]:
        self.path.mkdir(parents=True, exist_ok=True)
        with replacing(self.path / name) if durable else nullcontext(self.path / name) as draft:
            yield draft

    def places(self, names: Iterable[str]) -> list[str]:
        return [str(self.path / name) for name in names]

    def dataset(self, names: Sequence[str], schema: "pa.Schema | None" = None) -> "Dataset":
        from pyarrow.dataset import dataset

        return dataset(self.places(names), schema, "parquet")

    def move(self, name: str, to: Folder, new_name: str) -> None:
        to.path.mkdir(parents=True, exist_ok=True)
        (self.path / name).replace(to.path / new_name)

    def sync(self, name: str) -> None:
        with (self.path / name).open("rb+") as file:
            os.fsync(file.fileno())

    def touch(self, names: Iterable[str]) -> None:
        for name in names:
            with suppress(FileNotFoundError):
                os.utime(self.path / name)

    def older_than(self, seconds: float) -> set[str]:
        limit = time.time() - seconds
        return {name for name, file in self.files().items() if file.modified <= limit}

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    def clear(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
