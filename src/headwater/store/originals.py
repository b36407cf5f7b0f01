"""The resources that flows and harvests take in, named by SHA-256, and each arrival of one."""

import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from headwater.files import replacing
from headwater.model.errors import HeadwaterError
from headwater.model.limits import MIB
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


class Originals:
    def __init__(self, store: Store) -> None:
        self._folder, self._catalogue = store.resources.path, store.catalogue

    def keep(self, path: Path, *, compress: bool = False) -> str:
        """Stores a copy unless there is one, and returns its name. Only a compressed one expires."""
        before = _version_of(path)
        resource = hash_of_file(path)
        if (kept := self.path(resource)) and (compress or kept.suffix != _PACKED):
            # `forget` goes by this time.
            kept.touch()
            return resource
        with replacing(self._folder / (resource + _PACKED * compress)) as draft:
            if compress:
                import pyarrow as pa

                with path.open("rb") as source, pa.CompressedOutputStream(str(draft), "zstd") as packed:
                    shutil.copyfileobj(source, packed, MIB)
            else:
                shutil.copyfile(path, draft)
            if _version_of(path) != before:
                raise HeadwaterError(f"{path.name} changed while it was read. Try again once it is whole.")
        return resource

    def path(self, resource: str) -> Path | None:
        """Where it is kept, perhaps compressed."""
        return next((p for end in ("", _PACKED) if (p := self._folder / (resource + end)).exists()), None)

    @contextmanager
    def opened(self, resource: str) -> Iterator[Path]:
        """A file with the bytes as received, to be read only."""
        if (path := self.path(resource)) is None:
            raise HeadwaterError(f"The original {resource} is no longer in {self._folder}.")
        if path.suffix != _PACKED:
            yield path
            return
        import pyarrow as pa

        with TemporaryDirectory(prefix="headwater-") as folder:
            plain = Path(folder, resource)
            with pa.CompressedInputStream(str(path), "zstd") as packed, plain.open("wb") as file:
                shutil.copyfileobj(packed, file, MIB)
            yield plain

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

    def forget(self, owner: str, origin: str, before: datetime, spared: Collection[str]) -> None:
        """Deletes this origin's compressed resources that have not come, to anyone, since `before`."""
        expired = {
            path.stem
            for path in self._folder.glob(f"*{_PACKED}")
            if path.stat().st_mtime < before.timestamp() and path.stem not in spared
        }
        latest = "SELECT owner, origin FROM arrival WHERE resource = ? ORDER BY id DESC LIMIT 1"
        with self._catalogue.reading() as db:
            ours = [
                name for name in expired if db.execute(latest, [name]).fetchone() in (None, (owner, origin))
            ]
        for resource in ours:
            (self._folder / (resource + _PACKED)).unlink(missing_ok=True)


def _version_of(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
