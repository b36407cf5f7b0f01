"""Deletes what nothing needs any more.

What a writer may be using is taken only under that writer's lock. What a reader may be using is taken once it
has been left alone for long enough, or at once if no process had the workspace open when this began.

The catalogue may be stale, or another workspace's. So its silence is never enough: the files themselves must
show that no catalogue has published them, or that they have been replaced.
"""

import json
import re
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
from headwater.store import checksums
from headwater.store.catalogue import Publication
from headwater.store.damage import LOG, data_files, log_versions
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

Sort = Literal["replaced", "left over", "graph", "undeclared", "expired"]

# For what no lock guards. The pages keep a result for a day.
_ABANDONED_SECONDS = 2 * 24 * 3600
_GRAPH = "_graph"
# How a table's files and their drafts are named. Any other is somebody's own.
_OURS = re.compile(r"(\d+-)*[0-9a-f]{12,}\.parquet|\.draft-.*")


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
        self,
        workspace: WorkspaceFolder,
        store: Store,
        deserted_at: float | None,
        *,
        dry_run: bool,
        undeclared: bool,
    ) -> None:
        self._workspace, self._store, self._dry_run, self._undeclared = workspace, store, dry_run, undeclared
        self._is_here = all(
            isinstance(own, LocalFolder) and own.path.is_relative_to(workspace.root)
            for own in (store.tables, store.cache, store.resources)
        )
        self._deserted_at = deserted_at if self._is_here and store.catalogue.path else None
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
            if _was_never_committed(home):
                self._take_folder("left over", home, GRACE_SECONDS)
        elif self._is_unwanted(name) and publication.kind == "dataset":
            self._withdraw(publication)
        else:
            for table, version in publication.versions.items():
                self._replaced(home / table, version)

    def _replaced(self, table: Folder, version: int) -> None:
        old = set(filter(_OURS.fullmatch, self._old(table, GRACE_SECONDS)))
        # A later version is a killed run's, which the next run undoes, or else another catalogue's.
        is_latest = old and version == max(log_versions(table).values(), default=None)
        if is_latest and (listed := data_files(table, version)) is not None:
            self._take("replaced", table, old.difference(listed))

    def _is_unwanted(self, dataset: str) -> bool:
        """It may be declared on another branch, so it goes only on request. One that is public is in use."""
        is_gone = self._undeclared and dataset not in self._workspace.dataset_names
        return is_gone and dataset not in marked(self._store.catalogue).datasets

    def _withdraw(self, dataset: Publication) -> None:
        home = self._store.tables / dataset.name
        if not self._dry_run:
            self._store.catalogue.withdraw(dataset.name)
        if self._deserted_at:
            self._take_folder("undeclared", home)
            return
        # The rows may have a reader. With no log, they go as left over once that has had its time.
        for table in (home / name for name in dataset.versions):
            if not self._dry_run:
                table.touch(table.files())
            self._take_folder("undeclared", table / LOG)

    def _spools(self) -> None:
        # Elsewhere, a flow of the same name may be running under another workspace's lock.
        wait = None if self._is_here else _ABANDONED_SECONDS
        for flow in _folders_in(spools := self._store.tables / "_spool"):
            with self._alone(lock_of(flow)) as alone:
                if alone:
                    self._take_folder("left over", spools / flow, wait)

    def _generations(self) -> None:
        """Those that were never finished, or were finished before the published one."""
        graph = Graph(self._store)
        with self._alone(_GRAPH) as alone:
            published = _finished_at(folder_at(graph.generation(graph.state()).path))
            for home in (folder_at(graph.home / name) for name in (graph.unused() if alone else ())):
                if _finished_at(home) <= published:
                    self._take_folder("graph", home, None if self._is_here else GRACE_SECONDS)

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
            elif alone and self._is_unwanted(name) and "manifest.msgpack" in home.names():
                self._take_folder("undeclared", home)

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


def _was_never_committed(home: Folder) -> bool:
    tables = [home / name for name in _folders_in(home)]
    names = {name for table in tables for name in table.names()} - {LOG}
    is_ours = bool(names) and not home.files() and all(map(_OURS.fullmatch, names))
    return is_ours and not any(map(log_versions, tables))


def _finished_at(generation: Folder) -> float:
    listing = generation.files().get(checksums.LIST)
    return listing.modified if listing else 0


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
