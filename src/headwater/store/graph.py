"""The graph on disk. Oxigraph allows no reader beside its writer, so each change makes a new generation.

A generation is a folder that never changes once the catalogue names it. It holds an Oxigraph store, with
every source in the default graph, and the Parquet parts that say which document gave which triples.
`Source`, `Part`, `Holding` and `State` are part of the store's format.
"""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from headwater.model.errors import HeadwaterError, UsageError, suggest
from headwater.store.catalogue import Publication
from headwater.store.folder import LocalFolder
from headwater.store.store import Store

_NAME = "_graph"


class Source(msgspec.Struct, frozen=True, kw_only=True):
    """The last good harvest of one source."""

    name: str
    harvested_at: str
    # An image and its digest, or else a command's program. Its arguments may hold secrets, and are not kept.
    image: str = ""
    digest: str = ""
    program: str = ""
    resource: str
    log: str
    # Each line that is not blank is a document or is invalid.
    documents: int = 0
    invalid: int = 0
    places: int = 0
    # Documents, against the harvest before.
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    removed: int = 0
    first_issues: tuple[str, ...] = ()


class Part(NamedTuple):
    file: str
    # Of its triples as text, in bytes.
    size: int


class Holding(msgspec.Struct, frozen=True):
    source: Source
    # The fingerprint of what its documents were checked against.
    rules: str
    parts: tuple[Part, ...]
    # Its files in the table of places.
    place_files: tuple[str, ...]


class State(msgspec.Struct, frozen=True):
    generation: str = ""
    holdings: dict[str, Holding] = {}
    # The size of the triples that have been removed since the Oxigraph store was new.
    removed_size: int = 0

    def holding(self, name: str) -> Holding:
        if name not in self.holdings:
            remedy = suggest(name, self.holdings) if self.holdings else "`headwater harvest` takes one in."
            raise UsageError(f"The graph has no source '{name}'. {remedy}")
        return self.holdings[name]


class Generation(NamedTuple):
    path: Path

    @property
    def triples(self) -> Path:
        return self.path / "oxigraph"

    @property
    def parts(self) -> Path:
        return self.path / "parts"

    def take_triples_of(self, other: "Generation") -> None:
        """RocksDB's tables never change, so they are shared. `backup()` of a reader would omit its log."""
        self.triples.mkdir()
        for path in other.triples.iterdir():
            if not path.name.startswith("LOG"):
                (link if path.suffix == ".sst" else shutil.copyfile)(path, self.triples / path.name)

    def sync(self) -> None:
        for path in (*self.path.rglob("*"), self.path, self.path.parent):
            with _opened(path) as descriptor:
                os.fsync(descriptor)


class Graph:
    def __init__(self, store: Store) -> None:
        # Oxigraph needs a disk.
        tables = store.tables.path if isinstance(store.tables, LocalFolder) else store.home / "tables"
        self._store, self.home = store, tables / _NAME / "generations"

    def state(self) -> State:
        publication = self._store.catalogue.publication(_NAME)
        return msgspec.json.decode(publication.details, type=State) if publication else State()

    def generation(self, state: State) -> Generation:
        return Generation(self.home / state.generation)

    @contextmanager
    def reading(self, *, lost_is_empty: bool = False) -> Iterator[State]:
        """The published state, whose generation stays on the disk until the block ends."""
        state = self.state()
        with ExitStack() as leases:
            while state.generation:
                with suppress(FileNotFoundError):
                    fcntl.flock(leases.enter_context(_opened(self.generation(state).path)), fcntl.LOCK_SH)
                # A writer may have replaced and deleted it before the lock was had.
                leased, state = state.generation, self.state()
                if state.generation != leased:
                    continue
                if self.generation(state).path.is_dir():
                    break
                if not lost_is_empty:
                    raise HeadwaterError(f"The graph is gone from {self.home}. Harvest its sources again.")
                state = State()
            yield state

    @contextmanager
    def changing(self, waiting: Callable[[], None]) -> Iterator[State]:
        """One writer at a time, who may make a draft and publish it. What is left over is then deleted."""
        with self._store.locked(_NAME, waiting):
            self._tidy()
            try:
                with self.reading(lost_is_empty=True) as state:
                    yield state
            finally:
                self._tidy()

    def draft(self) -> Generation:
        draft = Generation(self.home / os.urandom(8).hex())
        draft.parts.mkdir(parents=True)
        return draft

    def publication(self, state: State) -> Publication:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        return Publication(_NAME, "graph", state.generation, now, msgspec.json.encode(state).decode(), {})

    def unused(self) -> list[str]:
        """The generations and drafts that are neither published nor being read. For a writer to ask."""
        published, found = self.state().generation, []
        for path in (path for path in self.home.glob("*/") if path.name != published):
            with _opened(path) as descriptor, suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                found.append(path.name)
        return found

    def _tidy(self) -> None:
        # A reader who leases one now will see that it is no longer published.
        for name in self.unused():
            shutil.rmtree(self.home / name, ignore_errors=True)


def link(source: Path, target: Path) -> None:
    """Shares a file that will never change, or copies it where the disk cannot."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
