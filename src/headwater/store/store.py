"""A workspace's store: its catalogue, its tables and its cache."""

from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from threading import Event
from typing import TYPE_CHECKING, NamedTuple

from headwater.model.dataset import RESERVED, sql_name
from headwater.model.errors import ConfigError, UsageError
from headwater.store.catalogue import Catalogue, Kind, Publication
from headwater.store.folder import Folder
from headwater.workspace.folder import WorkspaceFolder

if TYPE_CHECKING:
    import polars as pl

    from headwater.store.table import Columns, Table


# The lock for editing the workspace's own tables. No dataset can have this name.
EDITS = "_edits"


class Contents(NamedTuple):
    """The Parquet files, already in a table's folder, that are to be the whole table."""

    files: Collection[str]
    columns: "Columns"


class Store:
    def __init__(self, workspace: WorkspaceFolder) -> None:
        self._catalogue_path = _located(workspace, "catalogue", "sqlite:///").path
        self.catalogue = Catalogue(self._catalogue_path)
        self._tables = _located(workspace, "tables", "file://")
        self.resources = _located(workspace, "resources", "file://")
        self.logs = self._catalogue_path.parent / "logs"
        self.cache = _located(workspace, "cache", "file://")

    def folder(self, publication: str, table: str) -> Folder:
        return self._tables / publication / table

    def table(self, publication: str, table: str) -> "Table":
        from headwater.store.table import Table

        return Table(self.folder(publication, table))

    def files(self, publication: Publication, table: str) -> list[str]:
        """Of the recorded version, which is the only one that a reader may open."""
        return self.table(publication.name, table).files(publication.versions[table])

    def scan(self, publication: Publication, table: str) -> "pl.LazyFrame":
        return self.folder(publication.name, table).scan(self.files(publication, table))

    def check_name(self, name: str, kind: Kind) -> None:
        """Datasets and tables share one set of names in SQL."""
        others = (
            p.name for p in self.catalogue.publications(None).values() if (p.name, p.kind) != (name, kind)
        )
        for twin in (
            other for other in (*RESERVED, *others) if sql_name(other).lower() == sql_name(name).lower()
        ):
            raise UsageError(f"In SQL the {kind} '{name}' would clash with '{twin}'. Use another name.")

    def holds(self, publication: Publication) -> bool:
        return all(len(self.folder(publication.name, table).names()) > 1 for table in publication.versions)

    @contextmanager
    def locked(
        self, name: str, waiting: Callable[[], None] = lambda: None, stop: Event | None = None
    ) -> Iterator[None]:
        """One writer at a time. The system lets go of the lock if its holder is killed.

        Raises InterruptedError if `stop` is set while it waits.
        """
        from filelock import FileLock, Timeout

        home = self._catalogue_path.parent
        (home / "locks").mkdir(parents=True, exist_ok=True)
        if home.name == ".headwater" and not (home / ".gitignore").exists():
            (home / ".gitignore").write_text("*\n")
        lock = FileLock(home / "locks" / f"{name}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            waiting()
            try:
                lock.acquire(cancel_check=stop.is_set if stop else None)
            except Timeout:
                raise InterruptedError from None
        try:
            yield
        finally:
            lock.release()

    def is_locked(self, name: str) -> bool:
        (impatient := Event()).set()
        try:
            with self.locked(name, stop=impatient):
                return False
        except InterruptedError:
            return True

    def publish(self, name: str, fingerprint: str, details: str, tables: Mapping[str, Contents]) -> None:
        """Commits each table, then records them all at once. The caller holds the lock `name`."""
        with ThreadPoolExecutor() as threads:
            commits = {
                t: threads.submit(self.table(name, t).replace, *contents) for t, contents in tables.items()
            }
            versions = {table: commit.result() for table, commit in commits.items()}
            now = datetime.now(UTC).isoformat(timespec="seconds")
            self.catalogue.publish(Publication(name, "dataset", fingerprint, now, details, versions))
            # The log's folder is the one name that is not a file of the table.
            littered = [t for t in tables if len(self.folder(name, t).names()) > len(tables[t].files) + 1]
            list(threads.map(lambda table: self.table(name, table).vacuum(versions[table]), littered))


def _located(workspace: WorkspaceFolder, setting: str, scheme: str) -> Folder:
    given: str = getattr(workspace.settings, setting)
    if "://" in given and not given.startswith(scheme):
        problem = f"{given.partition('://')[0]}:// is not supported"
        raise ConfigError(workspace.settings_file.place(setting), problem, f"Give a path, or a {scheme} URL.")
    if given.startswith("file://"):
        return Folder(given)
    return Folder((workspace.root / given.removeprefix(scheme)).resolve().as_uri())
