"""The resources that flows and harvests take in, named by SHA-256, and each arrival of one."""

import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple

from headwater.model.errors import HeadwaterError, UnreadableError
from headwater.model.limits import MIB
from headwater.store.folder import Folder, LocalFolder
from headwater.store.store import Store
from headwater.workspace.collection import hash_of_file

_PACKED = ".zst"


class Arrival(NamedTuple):
    """One coming of a resource, or of one member of a zip."""

    id: int
    # The flow or harvest, and which of its origins.
    owner: str
    origin: str
    resource: str
    # The name that it came under, or its address without secrets.
    file: str
    member: str
    arrived_at: str

    @property
    def name(self) -> str:
        return f"{self.file}/{self.member}" if self.member else self.file


class Resources:
    """What a task needs to read originals."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        # Copies on this machine, each with the version that it had, if it might change.
        self._at_hand: dict[str, tuple[Path, object]] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return Resources, (self._folder,)

    def name_of(self, resource: str) -> str | None:
        """That of its file in the store, which may be compressed."""
        return next((resource + end for end in ("", _PACKED) if self._folder.stamp(resource + end)), None)

    def lend(self, resource: str, path: Path, version: object = None) -> None:
        self._at_hand[resource] = path, version

    def take_back(self) -> None:
        self._at_hand = {}

    @contextmanager
    def opened(self, resource: str) -> Iterator[Path]:
        """A file with the bytes as received, to be read only."""
        if lent := self._lent(resource):
            path, version = lent
            yield path
            if version:
                _check_unchanged(path, version)
            return
        with self._folder.opened(name := self._required(resource)) as path:
            if name == resource:
                yield path
                return
            import pyarrow as pa

            with TemporaryDirectory(prefix="headwater-") as folder:
                plain = Path(folder, resource)
                with pa.CompressedInputStream(str(path), "zstd") as packed, plain.open("wb") as file:
                    shutil.copyfileobj(packed, file, MIB)
                yield plain

    @contextmanager
    def stream(self, resource: str) -> Iterator[IO[bytes]]:
        """As `opened`, for one who wants only part of it."""
        if not self._lent(resource) and self._required(resource) == resource:
            with self._folder.stream(resource) as file:
                yield file
        else:
            with self.opened(resource) as path, path.open("rb") as file:
                yield file

    def _lent(self, resource: str) -> tuple[Path, object] | None:
        lent = self._at_hand.get(resource)
        return lent if lent and (not lent[1] or lent[1] == version_of(lent[0])) else None

    def _required(self, resource: str) -> str:
        if name := self.name_of(resource):
            return name
        raise HeadwaterError(f"The original {resource} is no longer in {self._folder}.")


class Originals(Resources):
    def __init__(self, store: Store) -> None:
        super().__init__(store.resources)
        self._catalogue = store.catalogue

    def keep(self, path: Path, *, compress: bool = False) -> str:
        """Stores a copy unless there is one, and returns its name. Only a compressed one expires."""
        before = version_of(path)
        resource = hash_of_file(path)
        kept = self.name_of(resource)
        # `due` goes by its time, which in S3 only writing it can change for good.
        if kept == resource or (kept and compress and isinstance(self._folder, LocalFolder)):
            self._folder.touch([kept])
            return resource
        with self._folder.draft(resource + _PACKED * compress) as draft:
            if compress:
                import pyarrow as pa

                with path.open("rb") as source, pa.CompressedOutputStream(str(draft), "zstd") as packed:
                    shutil.copyfileobj(source, packed, MIB)
            else:
                shutil.copyfile(path, draft)
            _check_unchanged(path, before)
        return resource

    def record(
        self, owner: str, origin: str, files: Iterable[tuple[str, str, str]], *, again: bool = True
    ) -> list[Arrival]:
        """Arrivals of these (resource, file, member). Unless `again`, one that is known is not a new one."""
        now, found = datetime.now(UTC).isoformat(timespec="milliseconds"), []
        known = "SELECT * FROM arrival WHERE (owner, origin, resource, file, member) = (?, ?, ?, ?, ?)"
        new = f"INSERT INTO arrival ({', '.join(Arrival._fields[1:])}) VALUES (?, ?, ?, ?, ?, ?) RETURNING *"
        with self._catalogue.writing() as db:
            for file in files:
                rows = [] if again else db.execute(known, [owner, origin, *file]).fetchall()
                found.append(Arrival(*(rows or db.execute(new, [owner, origin, *file, now]).fetchall())[-1]))
        return found

    def arrivals(self, ids: Iterable[int] | None = None) -> list[Arrival]:
        with self._catalogue.reading() as db:
            if ids is None:
                return list(map(Arrival._make, db.execute("SELECT * FROM arrival ORDER BY id")))
            return [
                Arrival(*db.execute("SELECT * FROM arrival WHERE id = ?", [id_]).fetchone()) for id_ in ids
            ]

    def due(self, owner: str, origin: str, before: datetime, spared: Collection[str]) -> list[str]:
        """This origin's compressed resources that have not come, to anyone, since `before`."""
        old = self._folder.older_than((datetime.now(UTC) - before).total_seconds())
        resources = {name.removesuffix(_PACKED) for name in old if name.endswith(_PACKED)}.difference(spared)
        latest = "SELECT owner, origin FROM arrival WHERE resource = ? ORDER BY id DESC LIMIT 1"
        with self._catalogue.reading() as db:
            return [own for own in resources if db.execute(latest, [own]).fetchone() == (owner, origin)]

    def expire(self, resources: Collection[str]) -> None:
        """Deletes compressed resources, once it is on record that they were not lost."""
        record = "INSERT INTO expired SELECT id FROM arrival WHERE resource = ? ON CONFLICT DO NOTHING"
        if resources:
            with self._catalogue.writing() as db:
                db.executemany(record, [[resource] for resource in resources])
            self._folder.delete(resource + _PACKED for resource in resources)


def version_of(path: Path) -> tuple[int, int] | None:
    """Changes if the file does."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns


def _check_unchanged(path: Path, version: object) -> None:
    if version_of(path) != version:
        raise UnreadableError(f"{path.name} changed while it was read; try again once it is whole")
