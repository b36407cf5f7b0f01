"""Deletes what nothing needs any more.

What a writer may be using is taken only under that writer's lock. What a reader may be using is taken once it
has been left alone for long enough, or at once if no process had the workspace open when this began.
"""

import json
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from threading import Event
from typing import Literal

from headwater.access.public import marked
from headwater.flows.commit import LAST_UNIT
from headwater.flows.ledger import rejected_table, resources_with_rejects
from headwater.flows.origins.asking import PENDING
from headwater.harvest.sources import owner_of
from headwater.model.errors import HeadwaterError
from headwater.store.catalogue import Publication
from headwater.store.damage import data_files
from headwater.store.folder import Folder, LocalFolder, folder_at
from headwater.store.graph import Graph
from headwater.store.originals import Originals
from headwater.store.rows import issues_of
from headwater.store.runs import lock_of
from headwater.store.store import Store
from headwater.store.table import GRACE_SECONDS
from headwater.upkeep.inventory import PACKED
from headwater.upkeep.verify import catalogue_problem
from headwater.workspace.folder import WorkspaceFolder

Sort = Literal["replaced", "left over", "graph", "removed", "expired"]

# For what no lock guards. The pages keep a result for a day.
_ABANDONED_SECONDS = 2 * 24 * 3600
_GRAPH = "_graph"


@dataclass(frozen=True)
class Reclaimed:
    """Of one folder."""

    kind: Sort
    folder: str
    files: int
    bytes: int


class Collector:
    """`deserted_at` is a time at which nobody had the workspace open, if there is one."""

    def __init__(
        self, workspace: WorkspaceFolder, store: Store, deserted_at: float | None, *, dry_run: bool
    ) -> None:
        self._workspace, self._store, self._dry_run = workspace, store, dry_run
        is_here = all(
            isinstance(own, LocalFolder) and own.path.is_relative_to(workspace.root)
            for own in (store.tables, store.cache, store.resources)
        )
        self._deserted_at = deserted_at if is_here and store.catalogue.path else None
        self._found: list[Reclaimed] = []

    def run(self, keep_days: Mapping[tuple[str, str], float]) -> list[Reclaimed]:
        """`keep_days` are those of each flow's origins that poll."""
        if problem := catalogue_problem(self._store):
            raise HeadwaterError(f"The catalogue {problem.file} is {problem.fault}. {problem.remedy}")
        for name in sorted(_folders_in(self._store.tables) - {_GRAPH, "_spool", "_outbox"}):
            is_harvests = name.startswith(("headwater.", issues_of(owner_of(""))))
            with self._alone(_GRAPH if is_harvests else name) as alone:
                if alone:
                    self._table(name)
        self._spools()
        self._generations()
        for cache in {self._store.cache, self._store.scratch}:
            self._cache(cache)
        self._drafts()
        self._expired(keep_days)
        return self._found

    def _table(self, name: str) -> None:
        home, publication = self._store.tables / name, self._store.catalogue.publication(name)
        if publication is None:
            if self._is_orphan(home):
                self._take_folder("left over", home, GRACE_SECONDS)
        elif self._is_removed(publication):
            if not self._dry_run:
                self._store.catalogue.withdraw(name)
                # Unless the workspace is deserted, they are left for next time, as they may have a reader.
                for table in publication.versions:
                    (home / table).touch((home / table).files())
            if self._deserted_at:
                self._take_folder("removed", home)
            else:
                self._found.append(Reclaimed("removed", str(home), 0, 0))
        else:
            for table, version in publication.versions.items():
                if (listed := data_files(home / table, version)) is not None:
                    self._take("replaced", home / table, self._old(home / table, GRACE_SECONDS) - set(listed))

    def _is_removed(self, publication: Publication) -> bool:
        """A dataset that is no longer declared. One that is public is in use."""
        name = publication.name
        is_gone = publication.kind == "dataset" and name not in self._workspace.dataset_names
        return is_gone and name not in marked(self._store.catalogue).datasets

    def _is_orphan(self, home: Folder) -> bool:
        """Rows that are older than this catalogue's first arrival belong to another, perhaps a lost one."""
        if not (rows := (home / "rows").files()):
            parts = _folders_in(home)
            return not home.files() and bool(parts & {"issue", "rows"})
        with self._store.catalogue.reading() as db:
            first = db.execute("SELECT min(arrived_at) FROM arrival").fetchone()[0]
        oldest = min(file.modified for file in rows.values())
        return bool(first) and oldest >= datetime.fromisoformat(first).timestamp() - 1

    def _spools(self) -> None:
        for flow in _folders_in(spools := self._store.tables / "_spool"):
            with self._alone(lock_of(flow)) as alone:
                if alone:
                    self._take_folder("left over", spools / flow)

    def _generations(self) -> None:
        graph = Graph(self._store)
        with self._alone(_GRAPH) as alone:
            for name in graph.unused() if alone else ():
                self._take_folder("graph", folder_at(graph.home / name))

    def _cache(self, cache: Folder) -> None:
        self._take("left over", cache, self._old(cache, _ABANDONED_SECONDS, ".draft-"))
        for name in sorted(_folders_in(cache)):
            home = cache / name
            if name == "_harvest":
                for source in _folders_in(home):
                    with self._alone(f"_{owner_of(source)}") as alone:
                        if alone:
                            self._take_folder("left over", home / source)
            elif name.startswith("_export-") or (name == ".downloads" and self._deserted_at):
                self._take_folder("left over", home, _ABANDONED_SECONDS)
            elif name in ("collect", "_uploads", "_managing", "_origins"):
                for scratch in _folders_in(home):
                    self._take_folder("left over", home / scratch, _ABANDONED_SECONDS)
            elif not name.startswith(("_", ".")):
                self._dataset_cache(home, name)

    def _dataset_cache(self, home: Folder, name: str) -> None:
        with self._alone(name) as alone:
            if alone and name in self._workspace.dataset_names:
                self._take("left over", home, self._old(home, _ABANDONED_SECONDS, ".draft-"))
            elif alone and "manifest.msgpack" in home.names():
                self._take_folder("removed", home)

    def _drafts(self) -> None:
        root = self._workspace.root
        patterns = ("collection/*/", "collection/*/resource/", "pipeline/*/")
        folders = [self._store.resources, *(folder_at(path) for own in patterns for path in root.glob(own))]
        for folder in folders:
            self._take("left over", folder, self._old(folder, _ABANDONED_SECONDS, ".draft-"))
        # An upload that waits there may be a link, with the age of the file that it was sent as.
        with self._alone("_uploads") as alone:
            if alone:
                arriving = self._store.resources / ".arriving"
                self._take("left over", arriving, self._old(arriving, _ABANDONED_SECONDS))

    def _expired(self, keep_days: Mapping[tuple[str, str], float]) -> None:
        originals = Originals(self._store)
        for (flow, origin), days in keep_days.items():
            # A flow that is running sees to its own.
            with self._alone(lock_of(flow)) as alone:
                before = datetime.now(UTC) - timedelta(days)
                if alone and (due := originals.due(flow, origin, before, self._needed_again())):
                    self._note("expired", self._store.resources, [name + PACKED for name in due])
                    if not self._dry_run:
                        originals.expire(due)

    def _needed_again(self) -> set[str]:
        """The originals that a replay, or the run after a killed one, would read."""
        store, ids = self._store, []
        with store.catalogue.reading() as db:
            marks = "SELECT flow, name, value FROM mark WHERE subject LIKE '@state %' AND name IN (?, ?)"
            states = db.execute(marks, [PENDING, LAST_UNIT]).fetchall()
        for flow, name, value in states:
            if name == PENDING and value:
                ids += json.loads(value)["arrivals"]
            elif rejected_table(store, flow).files():
                ids += map(int, value.split())
        return {arrival.resource for arrival in Originals(store).arrivals(ids)} | resources_with_rejects(
            store
        )

    @contextmanager
    def _alone(self, lock: str) -> Iterator[bool]:
        """Whether the lock could be had without waiting."""
        (impatient := Event()).set()
        with ExitStack() as stack:
            try:
                stack.enter_context(self._store.locked(lock, stop=impatient))
            except InterruptedError:
                yield False
            else:
                yield True

    def _old(self, folder: Folder, seconds: float, start: str = "") -> set[str]:
        age = time.time() - self._deserted_at if self._deserted_at else seconds
        return {name for name in folder.older_than(age) if name.startswith(start)}

    def _note(self, kind: Sort, folder: Folder, names: Collection[str]) -> None:
        files = folder.files()
        sizes = [files[name].size for name in names if name in files]
        self._found.append(Reclaimed(kind, str(folder), len(sizes), sum(sizes)))

    def _take(self, kind: Sort, folder: Folder, names: Collection[str]) -> None:
        if names:
            self._note(kind, folder, names)
            if not self._dry_run:
                folder.delete(names)

    def _take_folder(self, kind: Sort, home: Folder, seconds: float | None = None) -> None:
        """With `seconds`, only if everything in it has been left alone for that long."""
        folders = {folder: folder.files() for folder in _tree(home)}
        if seconds and not any(folders.values()) and not self._deserted_at:
            return
        if seconds and any(files.keys() - self._old(folder, seconds) for folder, files in folders.items()):
            return
        if sizes := [
            _freed(own, name, file.size) for own, files in folders.items() for name, file in files.items()
        ]:
            self._found.append(Reclaimed(kind, str(home), len(sizes), sum(sizes)))
        if not self._dry_run:
            home.clear()


def _folders_in(folder: Folder) -> set[str]:
    names = folder.names() - folder.files().keys()
    # What a link leads to is not Headwater's to delete.
    return {
        name for name in names if not (isinstance(folder, LocalFolder) and (folder.path / name).is_symlink())
    }


def _tree(folder: Folder) -> Iterator[Folder]:
    yield folder
    for name in _folders_in(folder):
        yield from _tree(folder / name)


def _freed(folder: Folder, name: str, size: int) -> int:
    """A graph's generations share most of their files."""
    return 0 if isinstance(folder, LocalFolder) and (folder.path / name).stat().st_nlink > 1 else size
