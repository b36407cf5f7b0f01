"""The files that a catalogue vouches for, how to tell that each is whole, and what mends it if not."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Literal, NamedTuple

import msgspec

from headwater.store import checksums
from headwater.store.catalogue import Catalogue, Publication
from headwater.store.checksums import blocks_of
from headwater.store.damage import LOG, data_files, log_files
from headwater.store.folder import Folder, folder_at
from headwater.store.graph import Graph, State
from headwater.store.store import Store, bucket_of
from headwater.workspace.folder import WorkspaceFolder

Kind = Literal["original", "dataset", "table", "graph", "catalogue"]

PACKED = ".zst"
_SHA256 = re.compile(r"[0-9a-f]{64}")
_MEND = "`headwater verify --mend-from BACKUP`"
_WANTED = """
    SELECT resource, min(owner) FROM (
        SELECT resource, owner FROM arrival WHERE id NOT IN (SELECT arrival FROM expired)
        UNION ALL SELECT resource, 'upload:' || series FROM series_file
    ) AS wanted GROUP BY resource ORDER BY resource"""


@dataclass(frozen=True)
class Problem:
    kind: Kind
    # The dataset or table, or the collection, flow, harvest or series that an original came to.
    name: str
    file: str
    fault: Literal["missing", "damaged"]
    remedy: str


class Owner(NamedTuple):
    kind: Kind
    name: str
    remedy: str


class Item(NamedTuple):
    """A file that never changes."""

    owner: Owner
    folder: Folder
    # Of the folder, in a backup.
    prefix: str
    name: str
    is_whole: Callable[[IO[bytes]], bool]

    @property
    def member(self) -> str:
        return f"{self.prefix}/{self.name}"

    def problem(self, fault: Literal["missing", "damaged"]) -> Problem:
        kind, name, remedy = self.owner
        return Problem(kind, name, f"{self.folder}/{self.name}", fault, remedy)


class Inventory:
    """What `catalogue`, perhaps a copy of the store's own, lists. What may soonest be replaced is first."""

    def __init__(self, workspace: WorkspaceFolder | None, store: Store, catalogue: Catalogue) -> None:
        self._store = store
        # The logs and lists that cannot be read, so that the files that they name are not among the items.
        self.unreadable: list[Item] = []
        with catalogue.reading() as db:
            self.publications = catalogue.publications(None)
            wanted = dict(db.execute(_WANTED).fetchall())
            self._ontologies = {name for (name,) in db.execute("SELECT name FROM ontology")}
        tables = [item for publication in self.publications.values() for item in self._of(publication)]
        tables.sort(key=lambda item: (not item.prefix.endswith(LOG), item.owner.kind != "graph"))
        self.items = [*tables, *self._originals(wanted), *(_collected(workspace) if workspace else ())]

    def _of(self, publication: Publication) -> Iterator[Item]:
        if publication.kind == "graph":
            yield from self._graph(publication)
        owner = Owner(publication.kind, publication.name, self._remedy(publication))
        for table, version in publication.versions.items():
            folder, prefix = self._store.folder(publication.name, table), f"tables/{publication.name}/{table}"
            for name in log_files(folder, version):
                yield Item(owner, folder / LOG, f"{prefix}/{LOG}", name, _anything)
            if (names := data_files(folder, version)) is None:
                self.unreadable.append(Item(owner, folder, prefix, LOG, _anything))
            yield from (Item(owner, folder, prefix, name, _is_sealed) for name in names or ())

    def _remedy(self, publication: Publication) -> str:
        name = publication.name
        if publication.kind == "dataset":
            return f"Run `headwater build {name}`."
        if name in self._ontologies or name.startswith(("_", "headwater.")):
            return f"Run {_MEND}, or `headwater restore` an earlier state."
        return f"Run {_MEND}. If its flow can read everything again, `headwater drop {name}` and run that."

    def _graph(self, publication: Publication) -> Iterator[Item]:
        generation = msgspec.json.decode(publication.details, type=State).generation
        home, prefix = folder_at(Graph(self._store).home / generation), f"graph/{generation}"
        owner = Owner("graph", "graph", f"Run {_MEND}, or delete {home} and harvest each source again.")
        listing = Item(owner, home, prefix, checksums.LIST, _anything)
        if not (listed := checksums.read_list(home.read(checksums.LIST) or b"")):
            self.unreadable.append(listing)
            return
        yield listing
        for path, crc in listed.items():
            part, _, name = path.rpartition("/")
            yield Item(owner, home / part, f"{prefix}/{part}".rstrip("/"), name, partial(_has_crc, crc))

    def _originals(self, wanted: dict[str, str]) -> Iterator[Item]:
        folder = self._store.resources
        present, remedy = folder.files(), f"Run {_MEND}, or put another copy of the file in its place."
        for resource, owner in wanted.items():
            name = resource + PACKED * (resource not in present and resource + PACKED in present)
            yield original(Owner("original", owner, remedy), folder, "resources", name)


def _collected(workspace: WorkspaceFolder) -> Iterator[Item]:
    for collection in workspace.collections():
        home = f"collection/{collection.name}/resource"
        remedy = (
            f"Run {_MEND}, or put another copy of the file in its place. "
            "If there is none, `headwater retire resource` takes it out of its datasets."
        )
        owner, folder = Owner("original", collection.name, remedy), folder_at(workspace.root / home)
        bucket = bucket_of(workspace, collection.name)
        here, there = folder.names(), bucket.files() if bucket else {}
        for name in sorted({Path(own.path).name for own in collection.resources if not own.retired}):
            # With the store in S3, either copy will do, and a build reads the one that is there.
            if name in here or name not in there:
                yield original(owner, folder, f"workspace/{home}", name)
            if bucket and name in there:
                yield original(owner, bucket, f"workspace/{home}", name)


def original(owner: Owner, folder: Folder, prefix: str, name: str) -> Item:
    # A collection may hold a file that was put there by hand, under any name.
    is_hash = _SHA256.fullmatch(name.removesuffix(PACKED))
    return Item(owner, folder, prefix, name, partial(_is_named_by_hash, name) if is_hash else _anything)


def _anything(_: IO[bytes]) -> bool:
    return True


def _is_sealed(file: IO[bytes]) -> bool:
    return checksums.is_sealed(blocks_of(file))


def _has_crc(crc: int, file: IO[bytes]) -> bool:
    return checksums.crc_of(blocks_of(file)) == crc


def _is_named_by_hash(name: str, file: IO[bytes]) -> bool:
    digest = hashlib.sha256()
    if name.endswith(PACKED):
        import pyarrow as pa

        file = pa.CompressedInputStream(pa.PythonFile(file, "r"), "zstd")
    try:
        for block in blocks_of(file):
            digest.update(block)
    except OSError:
        return False
    return digest.hexdigest() == name.removesuffix(PACKED)
