"""A folder in S3-compatible storage. Each machine finds its address and keys in its own environment."""

import io
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar

from obstore import Bytes
from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from headwater.model.errors import HeadwaterError
from headwater.model.limits import MIB
from headwater.store.folder import Folder, Listed

if TYPE_CHECKING:
    import pyarrow as pa
    from pyarrow.dataset import Dataset
    from pyarrow.fs import FileSystem

# S3 takes 10,000 parts.
_PART_BYTES = 64 * MIB
_BUFFER_BYTES = 4 * MIB
# An object's time cannot be set, so `touch` lists names in a new object of this folder.
_TOUCHED = "_touched"


def _settings() -> tuple[str, ...]:
    """What the environment says. The keys are here so that a client is made anew when they change."""
    names = ("ENDPOINT_URL", "REGION", "DEFAULT_REGION", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY")
    endpoint, region, default, *keys = (os.environ.get(f"AWS_{name}", "") for name in names)
    return endpoint, region or default or "us-east-1", *keys


@lru_cache
def _client(bucket: str, endpoint: str, region: str, *_: str) -> S3Store:
    plain = endpoint.startswith("http://")
    # The default time limit is on a whole download, which may be many gigabytes.
    return S3Store(
        bucket, region=region, client_options={"allow_http": plain, "timeout": "6h", "read_timeout": "60s"}
    )


@lru_cache
def _arrow_client(endpoint: str, region: str, *_: str) -> "FileSystem":
    from pyarrow.fs import S3FileSystem

    return S3FileSystem(endpoint_override=endpoint or None, region=region)


class _Ranges(io.RawIOBase):
    """obstore's own reader is not a Python file, which zipfile and others need."""

    def __init__(self, fetch: Callable[[int, int], Bytes], size: int) -> None:
        self._fetch, self._size, self._at = fetch, size, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(0, (0, self._at, self._size)[whence] + offset)
        return self._at

    def readinto(self, buffer: Any) -> int:
        if count := max(0, min(len(buffer), self._size - self._at)):
            buffer[:count] = self._fetch(self._at, self._at + count)
            self._at += count
        return count

    def readall(self) -> bytes:
        return self.read(max(0, self._size - self._at))


class Bucket(Folder):
    # Half the size of LZ4's files, for a little more time in reading them.
    _COMPRESSION: ClassVar[dict[str, Any]] = {"compression": "zstd", "compression_level": 1}

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> "Bucket":
        return Bucket(f"{self.url}/{name}".rstrip("/"))

    @property
    def path(self) -> Path:
        raise HeadwaterError(f"{self.url} is not on this machine's disk, and this needs a folder that is.")

    @property
    def options(self) -> dict[str, str]:
        endpoint, region, *_ = _settings()
        return {"aws_region": region, "aws_allow_http": str(endpoint.startswith("http://")).lower()}

    def _key(self, name: str = "") -> str:
        return "/".join([*self.url.split("/")[3:], name]).rstrip("/")

    @contextmanager
    def _reached(self) -> Iterator[S3Store]:
        try:
            yield _client(self.url.split("/")[2], *_settings())
        except (PermissionDeniedError, UnauthenticatedError):
            remedy = "Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            raise HeadwaterError(f"Access to {self.url} was refused. {remedy}") from None
        except BaseError as error:
            cause = str(error).partition("\n\nDebug source")[0]
            remedy = "Check AWS_ENDPOINT_URL and the keys, and that the bucket exists."
            raise HeadwaterError(f"{self.url} cannot be reached. {remedy}\n{cause}") from None

    def _list(self) -> tuple[dict[str, Listed], set[str]]:
        with self._reached() as client:
            found = client.list_with_delimiter(self._key())
        files = {
            file["path"].rpartition("/")[2]: Listed(file["size"], file["last_modified"].timestamp())
            for file in found["objects"]
            if file["path"] != self._key()
        }
        return files, {prefix.rpartition("/")[2] for prefix in found["common_prefixes"]} - {_TOUCHED}

    def names(self) -> set[str]:
        files, folders = self._list()
        return folders.union(files)

    def files(self) -> dict[str, Listed]:
        return self._list()[0]

    def size(self, name: str) -> int:
        with self._reached() as client:
            return client.head(self._key(name))["size"]

    def stamp(self, name: str) -> object:
        try:
            with self._reached() as client:
                found = client.head(self._key(name))
        except FileNotFoundError:
            return None
        return found["e_tag"], found["last_modified"]

    def read(self, name: str) -> bytes | None:
        try:
            with self._reached() as client:
                return client.get(self._key(name)).bytes().to_bytes()
        except FileNotFoundError:
            return None

    @contextmanager
    def opened(self, name: str) -> Iterator[Path]:
        with TemporaryDirectory(prefix="headwater-") as scratch:
            with self._reached() as client, (path := Path(scratch, name)).open("wb") as file:
                file.writelines(client.get(self._key(name)).stream())
            yield path

    def stream(self, name: str) -> BinaryIO:
        return io.BufferedReader(_Ranges(partial(self._range, name), self.size(name)), _BUFFER_BYTES)

    def _range(self, name: str, start: int, end: int) -> Bytes:
        with self._reached() as client:
            return client.get_range(self._key(name), start=start, end=end)

    @contextmanager
    def draft(self, name: str, *, durable: bool = True) -> Iterator[Path]:
        with TemporaryDirectory(prefix="headwater-") as scratch:
            yield (path := Path(scratch, "draft"))
            self.put(name, path)

    def put(self, name: str, path: Path) -> None:
        with self._reached() as client:
            client.put(self._key(name), path, chunk_size=_PART_BYTES, max_concurrency=2)

    def places(self, names: Iterable[str]) -> list[str]:
        return [f"{self.url}/{name}" for name in names]

    def dataset(self, names: Sequence[str], schema: "pa.Schema | None" = None) -> "Dataset":
        from pyarrow.dataset import FileSystemDataset, ParquetFileFormat

        form, client = ParquetFileFormat(), _arrow_client(*_settings())
        files = [form.make_fragment(place.removeprefix("s3://"), client) for place in self.places(names)]
        return FileSystemDataset(files, schema or files[0].physical_schema, form, client)

    def move(self, name: str, to: Folder, new_name: str) -> None:
        assert isinstance(to, Bucket)
        with self._reached() as client:
            client.rename(self._key(name), to._key(new_name))

    def sync(self, name: str) -> None:
        """An object is safe once it has been accepted."""

    def touch(self, names: Iterable[str]) -> None:
        if listed := "\n".join(names):
            (self / _TOUCHED).write(os.urandom(8).hex(), listed.encode())

    def older_than(self, seconds: float) -> set[str]:
        limit, lists = time.time() - seconds, self / _TOUCHED
        old, spent = (
            {n for n, file in own.files().items() if file.modified <= limit} for own in (self, lists)
        )
        lists.delete(spent)
        for name in lists.names() if old else ():
            old.difference_update((lists.read(name) or b"").decode().splitlines())
        return old

    def delete(self, names: Iterable[str]) -> None:
        if keys := [self._key(name) for name in names]:
            with self._reached() as client:
                client.delete(keys)

    def clear(self) -> None:
        with self._reached() as client:
            for page in client.list(self._key(), chunk_size=1000):
                client.delete([file["path"] for file in page])
