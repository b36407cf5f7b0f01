"""Edits of a collection's rules and declarations, which no build sees until they are published."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote, unquote

import msgspec

from headwater.files import replacing
from headwater.model.errors import UsageError
from headwater.model.settings import fingerprint
from headwater.store.folder import folder_at
from headwater.store.store import EDITS, Store
from headwater.workspace.folder import WorkspaceFolder

_LOCK = "_drafts"


class ConflictError(UsageError):
    """Someone else has changed what was being edited."""


class Edited(msgspec.Struct):
    file: str
    # The workspace's file as it was, and as it is to be.
    before: bytes
    after: bytes
    authors: list[str]
    saved_at: str
    # Whether the workspace's file has since been changed in a way that publishing would undo.
    overtaken: bool = False


def version_of(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


class Draft:
    """One for each collection, which its editors share. Files go by their paths in the workspace."""

    def __init__(self, folder: WorkspaceFolder, store: Store, collection: str) -> None:
        self.folder, self._store, self.collection = folder, store, collection
        self._home = folder_at(folder.root / ".headwater" / "drafts" / collection)

    @property
    def files(self) -> list[str]:
        return [unquote(name) for name in sorted(self._home.names()) if not name.startswith(".")]

    def edit_of(self, file: str) -> Edited | None:
        if (kept := self._home.read(quote(file, safe=""))) is None:
            return None
        edited, now = msgspec.msgpack.decode(kept, type=Edited), self._live(file)
        # Commands only add rows to these tables, and such rows can follow the draft's own.
        grown = file.endswith(".csv") and edited.before.endswith(b"\n") and edited.after.endswith(b"\n")
        if grown and now.startswith(edited.before):
            edited.before, edited.after = now, edited.after + now[len(edited.before) :]
        edited.overtaken = now != edited.before
        return edited

    def edits(self) -> list[Edited]:
        return [edited for file in self.files if (edited := self.edit_of(file))]

    @property
    def version(self) -> str:
        return fingerprint([(own.file, version_of(own.after)) for own in self.edits()])

    def read(self, file: str) -> bytes:
        return edited.after if (edited := self.edit_of(file)) else self._live(file)

    def change(self, file: str, author: str, change: Callable[[bytes], bytes]) -> None:
        """`change` makes the new content from the present one, or raises. Editors take turns at it."""
        with self._store.locked(_LOCK):
            live = self._live(file)
            edited = self.edit_of(file) or Edited(file, live, live, [], "")
            edited.after, edited.saved_at = (
                change(edited.after),
                datetime.now(UTC).isoformat(timespec="seconds"),
            )
            edited.authors = sorted({*edited.authors, author})
            if edited.after == edited.before:
                self._home.delete([quote(file, safe="")])
            else:
                self._home.write(quote(file, safe=""), msgspec.msgpack.encode(edited))

    def discard(self, version: str, file: str = "") -> None:
        with self._store.locked(_LOCK):
            self._check(version)
            self._home.delete(quote(own, safe="") for own in self.files if file in ("", own))

    def publish(self, version: str) -> None:
        """Puts the draft's files in the workspace, if it is still the `version` that was reviewed."""
        with self._store.locked(EDITS), self._store.locked(_LOCK), ExitStack() as landing:
            self._check(version)
            edits = self.edits()
            for edited in edits:
                if edited.overtaken:
                    raise ConflictError(
                        f"{edited.file} has been changed outside this draft. Nothing was published."
                    )
            for edited in edits:
                landing.enter_context(replacing(self.folder.root / edited.file)).write_bytes(edited.after)
            landing.close()
            self._home.delete(quote(edited.file, safe="") for edited in edits)

    def _check(self, version: str) -> None:
        if version != self.version:
            raise ConflictError("The draft has changed since you saw it. Look at it again.")

    def _live(self, file: str) -> bytes:
        return path.read_bytes() if (path := self.folder.root / file).is_file() else b""

    @contextmanager
    def applied(self, more: Mapping[str, bytes] | None = None) -> Iterator[WorkspaceFolder]:
        """The workspace as it would be, to be read only: these files, and links to all else."""
        files = {edited.file: edited.after for edited in self.edits()} | dict(more or {})
        with TemporaryDirectory(prefix="headwater-") as scratch:
            _overlay(self.folder.root, Path(scratch), files)
            yield WorkspaceFolder(Path(scratch), self.folder.today)


def _overlay(root: Path, scratch: Path, files: Mapping[str, bytes]) -> None:
    for file, content in files.items():
        (scratch / file).parent.mkdir(parents=True, exist_ok=True)
        (scratch / file).write_bytes(content)
    for folder in {Path(), *(parent for file in files for parent in Path(file).parents)}:
        for path in (root / folder).glob("*"):
            if not (link := scratch / folder / path.name).exists():
                link.symlink_to(path)
