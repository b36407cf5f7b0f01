"""A workspace's store: its catalogue, its tables and its cache."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import product
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakValueDictionary

from headwater.model.dataset import RESERVED, sql_name
from headwater.model.errors import ConfigError, UsageError
from headwater.store.catalogue import Catalogue, Kind, Publication
from headwater.store.engine import Engine
from headwater.store.folder import Folder, LocalFolder, folder_at
from headwater.store.presence import attend
from headwater.store.sqlite import MOVED, Sqlite
from headwater.workspace.folder import ConnectionSettings, WorkspaceFolder, WorkspaceSettings

if TYPE_CHECKING:
    import polars as pl

    from headwater.store.table import Columns, Table


# The lock for editing the workspace's own tables. No dataset can have this name.
EDITS = "_edits"
# Takes the place of the setting, and may hold a password.
_CATALOGUE_VARIABLE = "HEADWATER_CATALOGUE"
_S3_URL = r"s3://[\w.-]+(/[\w.=-]+)*/?"
# Every store of one workspace shares its connections.
_ENGINES: WeakValueDictionary[object, Engine] = WeakValueDictionary()


class Contents(NamedTuple):
    """The Parquet files, already in a table's folder, that are to be the whole table."""

    files: Collection[str]
    columns: "Columns"


class Store:
    def __init__(self, workspace: WorkspaceFolder) -> None:
        engine, self.home = _catalogue_of(workspace)
        self.catalogue = Catalogue(engine)
        attend(workspace.root, self)
        self.tables, self.resources, self.cache = _apart(workspace, "tables", "resources", "cache")
        self.logs = self.home / "logs"
        # What must be on this machine's disk, wherever the rest is. It can be deleted like the cache.
        self.scratch = self.cache if isinstance(self.cache, LocalFolder) else folder_at(self.home / "cache")

    def folder(self, publication: str, table: str) -> Folder:
        return self.tables / publication / table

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
        """One writer at a time, on any machine. The lock is let go if its holder is killed.

        Raises InterruptedError if `stop` is set while it waits.
        """
        with self._locked_here(name, waiting, stop), self.catalogue.holding(name, waiting, stop):
            yield

    def is_locked(self, name: str) -> bool:
        (impatient := Event()).set()
        try:
            with self._locked_here(name, lambda: None, impatient):
                return self.catalogue.is_held(name)
        except InterruptedError:
            return True

    @contextmanager
    def _locked_here(self, name: str, waiting: Callable[[], None], stop: Event | None) -> Iterator[None]:
        from filelock import FileLock, Timeout

        if not (self.home / "locks").is_dir():
            # This makes the catalogue, so that tables without one can only mean that it has been lost.
            with self.catalogue.writing():
                (self.home / "locks").mkdir(parents=True, exist_ok=True)
        if self.home.name == ".headwater" and not (self.home / ".gitignore").exists():
            (self.home / ".gitignore").write_text("*\n")
        lock = FileLock(self.home / "locks" / f"{name}.lock")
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


def _catalogue_of(workspace: WorkspaceFolder) -> tuple[Engine, Path]:
    """Its engine, and the folder for locks and logs."""
    given = os.environ.get(_CATALOGUE_VARIABLE) or workspace.settings.catalogue
    if not given.startswith("postgres") or "://" not in given:
        path = _located(workspace, "catalogue", given, "sqlite:///", "postgresql://").path
        if (note := path.with_suffix(MOVED)).is_file():
            raise UsageError(
                f"This workspace's catalogue has moved to {note.read_text()}. Name that in "
                f"{_CATALOGUE_VARIABLE} or headwater.toml. To give up all that it holds, delete {note}."
            )
        return _ENGINES.get(path) or _ENGINES.setdefault(path, Sqlite(path)), path.parent
    from headwater.store.postgresql import PostgreSql
    from headwater.workspace import connections

    own = (
        ConnectionSettings(url=given)
        if given == workspace.settings.catalogue
        else ConnectionSettings(url_env=_CATALOGUE_VARIABLE)
    )
    connection = connections.of_settings(
        workspace, "catalogue", own, workspace.settings_file.place("catalogue")
    )
    embedded = workspace.root / WorkspaceSettings().catalogue
    tables = _folder(workspace, "tables")
    key = (embedded, tables, connection.identity, connection.user, connection.password)
    engine = _ENGINES.get(key) or _ENGINES.setdefault(key, PostgreSql(connection, embedded, tables))
    return engine, embedded.parent


def bucket_of(workspace: WorkspaceFolder, collection: str) -> Folder | None:
    """Where a build keeps the collection's resources for workers to read, if the store is in S3."""
    resources = _folder(workspace, "resources")
    return None if isinstance(resources, LocalFolder) else resources / "collection" / collection


def _apart(workspace: WorkspaceFolder, *settings: str) -> list[Folder]:
    """Each is tidied in its own way, which would delete what belongs to another, or to the user."""
    folders = {setting: _folder(workspace, setting) for setting in settings}
    others = {"the workspace": folder_at(workspace.root)} | folders
    for (name, folder), (other, inner) in product(folders.items(), others.items()):
        if name != other and f"{inner.url}/".startswith(f"{folder.url.rstrip('/')}/"):
            place, problem = workspace.settings_file.place(name), f"the folder for {name} also holds {other}"
            raise ConfigError(place, problem, "Give it a folder of its own.")
    return list(folders.values())


def _folder(workspace: WorkspaceFolder, setting: str) -> Folder:
    return _located(workspace, setting, getattr(workspace.settings, setting), "file://", "s3://")


def _located(workspace: WorkspaceFolder, setting: str, given: str, *schemes: str) -> Folder:
    place = workspace.settings_file.place(setting)
    if "://" in given and not given.startswith(schemes):
        problem = f"{given.partition('://')[0]}:// is not supported"
        raise ConfigError(place, problem, f"Give a path, or a URL that starts with {' or '.join(schemes)}")
    if given.startswith("s3://") and not re.fullmatch(_S3_URL, given):
        remedy = "Write s3://bucket/folder in plain letters, with any keys in the environment."
        raise ConfigError(place, "this is not the URL of a folder in a bucket", remedy)
    if given.startswith(("file://", "s3://")):
        return folder_at(given)
    return folder_at((workspace.root / given.removeprefix(schemes[0])).resolve())
