"""The files of a workspace that can change, which of them a backup takes, and how they are held still."""

import os
import shutil
import sqlite3
import stat
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from headwater.model.errors import ConfigError, HeadwaterError
from headwater.model.limits import MIB
from headwater.store.folder import LocalFolder
from headwater.store.store import Store
from headwater.upkeep.archive import Writer, is_backup
from headwater.workspace import connections
from headwater.workspace.folder import SETTINGS_FILE, WorkspaceFolder

# What Headwater reads and edits. A link among these is followed, and any other is kept as a link.
OWN = (
    SETTINGS_FILE, "organisation.csv", "specification", "datasets", "collection", "pipeline", "flows",
    "fragments", "shapes", "bulk", "profiles", ".headwater",
)  # fmt: skip
# Half-written files, other tools' stores, and where secrets are usually kept.
_LEFT_OUT = (".git", ".env", ".envrc", "__pycache__", "node_modules", "ftp-key.pem")
_LEFT_OUT_STARTS = (".draft-", ".fetch-", ".sending-", ".env.")
_MARKS_OF_CACHES = ("pyvenv.cfg", "CACHEDIR.TAG")
_SQLITE_FILES = ("", "-wal", "-shm", "-journal")
_BUSY_SECONDS = 600


def places_of(store: Store) -> set[Path]:
    """The store's own, which may be anywhere in the workspace."""
    folders = (store.tables, store.resources, store.cache, store.scratch)
    files = [f"{store.catalogue.path}{end}" for end in _SQLITE_FILES if store.catalogue.path]
    own = {folder.path for folder in folders if isinstance(folder, LocalFolder)}
    return {*own, *map(Path, files), store.home / "locks", store.logs}


def walk(path: Path, skipped: Collection[Path], *, follow: bool = False) -> Iterator[Path]:
    """`path` and all that is under it. A folder comes before what it holds."""
    if path in skipped or path.name in _LEFT_OUT or path.name.startswith(_LEFT_OUT_STARTS):
        return
    if path.is_symlink() and follow and (real := Path(os.path.realpath(path))).is_dir():
        # A link that leads back up would never end.
        if real in skipped or any(parent.resolve().is_relative_to(real) for parent in path.parents):
            return
    elif path.is_symlink() or not path.is_dir():
        yield path
        return
    with suppress(FileNotFoundError):
        inside = sorted(path.iterdir())
        if not any(own.name in _MARKS_OF_CACHES for own in inside):
            yield path
            for own in inside:
                yield from walk(own, skipped, follow=follow)


def add(archive: Writer, name: str, path: Path, *, follow: bool = False) -> None:
    """Unless it is there already, has gone, is an earlier backup, or is such as a socket."""
    if name in archive.entries:
        return
    with suppress(FileNotFoundError):
        if path.is_symlink() and not (follow and path.exists()):
            archive.add_bare(name, str(path.readlink()))
        elif path.is_dir():
            archive.add_bare(name)
        elif path.is_file():
            with path.open("rb") as source:
                status = os.fstat(source.fileno())
                if not is_backup(source.peek(100)):
                    with archive.adding(name, stat.S_IMODE(status.st_mode), status.st_mtime_ns) as file:
                        shutil.copyfileobj(source, file, MIB)


class Outputs:
    """The files and SQLite databases in the workspace that flows write to.

    Each has its own marks of how far a flow has come, so it must be of the same moment as the catalogue.
    """

    def __init__(self, workspace: WorkspaceFolder, paths: Collection[Path]) -> None:
        self._root = workspace.root
        self._marks = sorted(
            p for p in paths if p.match(".?*.headwater") and p.is_dir() and not p.is_symlink()
        )
        self._databases = sorted(_databases_of(workspace).intersection(paths))
        self._files = [own.with_name(own.name[1:].removesuffix(".headwater")) for own in self._marks]

    @property
    def paths(self) -> set[Path]:
        databases = (Path(f"{path}{end}") for path in self._databases for end in _SQLITE_FILES)
        return {*self._marks, *self._files, *databases}

    def hold(self, locks: ExitStack) -> None:
        for marks in self._marks:
            locks.enter_context(FileLock(marks / "lock"))
        for path in self._databases:
            try:
                locks.enter_context(closing(sqlite3.connect(path, _BUSY_SECONDS))).execute("BEGIN IMMEDIATE")
            except sqlite3.Error as error:
                raise HeadwaterError(f"{path} cannot be copied: {error}.") from None

    def add_to(self, archive: Writer, scratch: Path) -> None:
        for path in (*self._files, *(own for marks in self._marks for own in walk(marks, ()))):
            add(archive, member_of(self._root, path), path)
        for path in self._databases:
            with TemporaryDirectory(dir=scratch) as folder:
                copy = Path(folder, "copy")
                with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(copy)) as target:
                    source.backup(target)
                shutil.copymode(path, copy)
                add(archive, member_of(self._root, path), copy)


def member_of(root: Path, path: Path) -> str:
    return f"workspace/{path.relative_to(root).as_posix()}"


def _databases_of(workspace: WorkspaceFolder) -> set[Path]:
    found = set()
    named = (
        name.removeprefix("HEADWATER_CONNECTION_") for name in os.environ if "HEADWATER_CONNECTION_" in name
    )
    for name in (*workspace.settings.connections, *named):
        with suppress(ConfigError):
            if (connection := connections.connection(workspace, name)).dialect == "sqlite":
                found.add(Path(connection.database))
    return found
