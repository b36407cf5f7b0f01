"""Makes a workspace from a backup, in an empty folder and an empty store."""

import os
import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import tomlkit

from headwater.files import replacing
from headwater.model.errors import ConfigError, HeadwaterError, UsageError
from headwater.model.limits import MIB
from headwater.model.progress import Progress
from headwater.providers.desk import Desk
from headwater.store.collected import send_resources
from headwater.store.folder import Folder, folder_at
from headwater.store.graph import Graph
from headwater.store.store import EDITS, Store
from headwater.upkeep import catalogues
from headwater.upkeep.archive import CATALOGUE, Entry, Reader, Report, unquoted
from headwater.workspace.folder import SETTINGS_FILE, WorkspaceFolder

# Inside the target. Its contents move up once they are whole, so half a workspace is never taken for one.
_STAGE = ".restoring"
# Most of the time goes in waiting for the disk or S3.
_WRITERS = 8
_STORE_SETTINGS = ("catalogue", "tables", "resources", "cache")


def restore(backup: Path, to: Path, places: Mapping[str, str], progress: Progress) -> Report:
    """`places` are settings that say where the store is to be."""
    if os.path.lexists(to) and (not to.is_dir() or {path.name for path in to.iterdir()} - {_STAGE}):
        raise UsageError(f"{to} is not an empty folder, and a restore overwrites nothing. Name a new one.")
    with closing(Reader(backup)) as reader, ExitStack() as undo:
        if not to.exists():
            to.mkdir(parents=True)
            undo.callback(to.rmdir)
        stage = to.resolve() / _STAGE
        shutil.rmtree(stage, ignore_errors=True)
        stage.mkdir()
        undo.callback(shutil.rmtree, stage, ignore_errors=True)
        _Restore(reader, stage, progress).run(places, undo)
        undo.pop_all()
    # The settings go last, so that no command can open the workspace with its store elsewhere.
    for path in sorted(
        stage.iterdir(), key=lambda path: path.name in (SETTINGS_FILE, "specification", "datasets")
    ):
        path.rename(to / path.name)
    stage.rmdir()
    return Report(
        sum(bool(own.member) for own in reader.entries.values()), reader.size, reader.index.problems
    )


class _Restore:
    def __init__(self, reader: Reader, stage: Path, progress: Progress) -> None:
        self._reader, self._stage, self._progress = reader, stage, progress

    def run(self, places: Mapping[str, str], undo: ExitStack) -> None:
        stage, entries = self._stage, dict(self._reader.entries)
        settings = f"workspace/{SETTINGS_FILE}"
        if entries.pop(settings, Entry("")).member:
            self._write(folder_at(stage), SETTINGS_FILE, settings)
        _point_at(stage, places)
        desk = _desk_at(stage)
        store = desk.store
        self._check_room(store, places)
        here = {"workspace": stage, "graph": Graph(store).home, "logs": store.logs, "drop": desk.drop()}
        homes = {part: folder_at(path) for part, path in here.items()}
        for part, folder in {"tables": store.tables, "resources": store.resources}.items():
            if folder.names():
                raise UsageError(f"{folder} is not empty, and a restore overwrites nothing. Name another.")
            homes[part] = folder
            undo.callback(folder.clear)
        entries.pop(CATALOGUE, None)
        with ThreadPoolExecutor(_WRITERS) as threads:
            for done, _ in enumerate(threads.map(partial(self._make, homes), entries), 1):
                self._progress("Restoring files", done, len(entries))
        for collection in desk.folder.collections():
            # A mistake in its tables stops builds too, and the first that runs sends them.
            with suppress(ConfigError):
                send_resources(desk.folder, collection.name, self._progress)
        self._restore_catalogue(store)
        # Last, and never in place of a folder, so that nothing is written by way of one.
        for path, entry in entries.items():
            link = stage / path.removeprefix("workspace/")
            if entry.link and path.startswith("workspace/") and not os.path.lexists(link):
                link.symlink_to(unquoted(entry.link))

    def _check_room(self, store: Store, places: Mapping[str, str]) -> None:
        if not catalogues.is_empty(store.catalogue):
            raise UsageError(
                "The catalogue that --catalogue or HEADWATER_CATALOGUE names is in use, and a restore "
                "overwrites nothing. Name an empty one, or none."
            )
        free = shutil.disk_usage(self._stage).free
        if self._reader.size > free and not places.keys() & {"tables", "resources"}:
            needed = self._reader.size // MIB
            raise HeadwaterError(
                f"The backup needs {needed:,} MiB, and the disk has {free // MIB:,} MiB free."
            )

    def _make(self, homes: Mapping[str, Folder], path: str) -> None:
        entry, (part, _, inner) = self._reader.entries[path], path.partition("/")
        parent, _, name = inner.rpartition("/")
        if entry.member:
            self._write(homes[part] / parent, name, path)
        else:
            (homes[part] / (parent if entry.link else inner)).path.mkdir(parents=True, exist_ok=True)

    def _write(self, folder: Folder, name: str, path: str) -> None:
        entry = self._reader.entries[path]
        with folder.draft(name) as draft:
            self._reader.extract(path, draft)
            if entry.mode is not None:
                draft.chmod(entry.mode & 0o777 | 0o600)
            if entry.modified_ns is not None:
                os.utime(draft, ns=(entry.modified_ns, entry.modified_ns))

    def _restore_catalogue(self, store: Store) -> None:
        """Row by row, so an older format is brought up to date and nothing else in the file comes along."""
        file = self._stage / ".draft-catalogue"
        self._reader.extract(CATALOGUE, file)
        with store.locked(EDITS):
            catalogues.copy(catalogues.in_file(file), store.catalogue)
        file.unlink()


def _desk_at(root: Path) -> Desk:
    workspace = WorkspaceFolder(root, datetime.now(UTC).date())
    return Desk(workspace, Store(workspace), lambda: datetime.now(UTC))


def _point_at(stage: Path, places: Mapping[str, str]) -> None:
    """A store that was outside the old workspace is still that one's, so the new one has its own inside."""
    path = stage / SETTINGS_FILE
    text = path.read_bytes().decode("utf-8-sig", "surrogateescape") if path.exists() else ""
    document = tomlkit.parse(text)
    for setting in _STORE_SETTINGS:
        old = str(document.get(setting, "")).removeprefix("sqlite:///")
        if setting in places:
            document[setting] = _as_setting(places[setting], stage.parent)
        elif "://" in old or old.startswith("/") or ".." in Path(old).parts:
            del document[setting]
    if document.as_string() != text or not path.exists():
        with replacing(path) as draft:
            draft.write_bytes(document.as_string().encode(errors="surrogateescape"))


def _as_setting(place: str, root: Path) -> str:
    if "://" in place:
        return place
    path = Path(place).resolve()
    return str(path.relative_to(root) if path.is_relative_to(root) else path)
