"""Copies a workspace as it stood at one moment, while its server and its runs go on.

The moment is that of one reading of the catalogue. The files that it names never change, so they are copied
afterwards. The few that do change are held still meanwhile, by the locks that their writers take.
"""

import io
import json
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, cast

from headwater.files import replacing
from headwater.model.errors import ConfigError, HeadwaterError, UsageError
from headwater.model.limits import MIB
from headwater.model.progress import Progress
from headwater.model.settings import fingerprint
from headwater.providers.desk import Desk
from headwater.store.catalogue import Catalogue
from headwater.store.folder import LocalFolder
from headwater.store.graph import Graph
from headwater.store.store import EDITS
from headwater.store.table import GRACE_SECONDS
from headwater.threads import in_turn
from headwater.upkeep import catalogues, loose
from headwater.upkeep.archive import CATALOGUE, Report, Writer
from headwater.upkeep.inventory import Inventory, Item, Problem
from headwater.upkeep.verify import catalogue_problem, unreadable_problem
from headwater.workspace.folder import WorkspaceFolder

_ATTEMPTS = 5
# Most of the time for a small file in S3 goes in waiting for it.
_FETCHED_AHEAD = 16
# In the order in which others take them: the workspace's tables, drafts of those, and flows' files.
_LOCKS = (EDITS, "_drafts", "_editing")
_OUTBOXES = "SELECT flow, subject, value FROM mark WHERE name = '@outbox' AND value != ''"


class _OvertakenError(Exception):
    """Something that the moment needs has been deleted on purpose, or was made just as it was taken."""


def backup(desk: Desk, to: Path, progress: Progress) -> Report:
    if os.path.lexists(to):
        raise UsageError(f"{to} is there already. Name a new file, such as backup-{desk.folder.today}.zip.")
    if problem := catalogue_problem(desk.store):
        raise HeadwaterError(f"The catalogue {problem.file} is {problem.fault}. {problem.remedy}")
    for _ in range(_ATTEMPTS):
        with suppress(_OvertakenError), replacing(to) as draft, ExitStack() as stack:
            # It holds the hashes of passwords, and whatever data is not public.
            file = stack.enter_context(os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb"))
            archive = stack.enter_context(closing(Writer(file)))
            scratch = Path(stack.enter_context(TemporaryDirectory(prefix=".draft-", dir=to.parent)))
            return _Backup(desk.afresh(), archive, scratch, progress).run()
    raise HeadwaterError("Tables were dropped or replaced faster than they could be copied. Try again.")


class _Backup:
    def __init__(self, desk: Desk, archive: Writer, scratch: Path, progress: Progress) -> None:
        self._workspace, self._store, self._drop = desk.folder, desk.store, desk.drop()
        self._archive, self._scratch, self._progress = archive, scratch, progress
        self._copy = catalogues.in_file(scratch / CATALOGUE)
        self._skipped = {*loose.places_of(desk.store), self._drop}

    def run(self) -> Report:
        root, store = self._workspace.root, self._store
        # A file leaves its FTP folder once the catalogue has it, so that must be copied first.
        self._add_folder("drop", self._drop)
        with Graph(store).reading(lost_is_empty=True):
            made_at, inventory = self._take_moment()
            self._add_outboxes()
            faulty = self._add_items(inventory.items)
        faulty += [(item, unreadable_problem(item)) for item in inventory.unreadable]
        problems = self._lasting(faulty) if faulty else []
        # An output that is not in the backup by now is of a later moment.
        self._skipped |= self._outputs().paths
        # A flow's input may be newer than the catalogue knows, and is then read on, but must not be older.
        for path in self._other_files():
            loose.add(self._archive, loose.member_of(root, path), path)
        for path in self._own_files(resources=True):
            loose.add(self._archive, loose.member_of(root, path), path, follow=True)
        self._add_folder("logs", store.logs)
        loose.add(self._archive, CATALOGUE, self._scratch / CATALOGUE)
        return self._archive.finish(made_at, problems)

    def _take_moment(self) -> tuple[str, Inventory]:
        root, store = self._workspace.root, self._store
        with ExitStack() as locks:
            for name in _LOCKS:
                locks.enter_context(store.locked(name, lambda: self._progress("Waiting for an edit", 0, 1)))
            with ExitStack() as flows:
                (outputs := self._outputs()).hold(flows)
                made_at = datetime.now(UTC).isoformat(timespec="seconds")
                catalogues.copy(store.catalogue, self._copy)
                if self._outputs().paths != outputs.paths:
                    raise _OvertakenError
                outputs.add_to(self._archive, self._scratch)
            for path in self._own_files(resources=False):
                loose.add(self._archive, loose.member_of(root, path), path, follow=True)
            return made_at, self._inventory(self._copy)

    def _inventory(self, catalogue: Catalogue) -> Inventory:
        workspace = WorkspaceFolder(self._workspace.root, self._workspace.today)
        try:
            return Inventory(workspace, self._store, catalogue)
        except ConfigError:
            # A mistake in a collection's tables is no reason to have no backup. Its files go unchecked.
            return Inventory(None, self._store, catalogue)

    def _outputs(self) -> loose.Outputs:
        return loose.Outputs(self._workspace, self._other_files())

    def _other_files(self) -> list[Path]:
        tops = (path for path in sorted(self._workspace.root.iterdir()) if path.name not in loose.OWN)
        return [path for top in tops for path in loose.walk(top, self._skipped)]

    def _own_files(self, *, resources: bool) -> list[Path]:
        """Collected files never change and may be large, so they are not copied under the locks."""
        root = self._workspace.root
        collected = set(root.glob("collection/*/resource"))
        if resources:
            return [path for top in sorted(collected) for path in loose.walk(top, self._skipped, follow=True)]
        tops = [root / name for name in loose.OWN if name != ".headwater"]
        tops += [root / ".headwater" / name for name in ("drafts", "logs")]
        return [path for top in tops for path in loose.walk(top, self._skipped | collected, follow=True)]

    def _add_folder(self, part: str, folder: Path) -> None:
        for path in loose.walk(folder, ()):
            if path != folder and not path.is_symlink():
                loose.add(self._archive, f"{part}/{path.relative_to(folder).as_posix()}", path)

    def _add_outboxes(self) -> None:
        """Rows on their way to another server. If the mark has moved on, they may be another unit's."""
        with self._copy.reading() as db:
            waiting = db.execute(_OUTBOXES).fetchall()
        for flow, subject, mark in waiting:
            folder = self._store.folder("_outbox", name := fingerprint(flow, subject))
            for file in folder.files():
                with self._archive.adding(f"tables/_outbox/{name}/{file}") as member:
                    member.write(folder.read(file) or b"")
            with self._store.catalogue.reading() as db:
                now = {(*own[:2], _outbox_name(own[2])) for own in db.execute(_OUTBOXES)}
            if (flow, subject, _outbox_name(mark)) not in now:
                for path in [
                    path for path in self._archive.entries if path.startswith(f"tables/_outbox/{name}/")
                ]:
                    del self._archive.entries[path]

    def _add_items(self, items: Sequence[Item]) -> list[tuple[Item, Problem]]:
        faulty, touched = [], time.monotonic()
        # A collection's resource may be both here and in S3.
        first = {item.member: item for item in reversed(items)}
        items = [item for item in items if first[item.member] is item]
        for done, (item, fetched) in enumerate(_fetching(items)):
            self._progress("Copying files", done, len(items))
            if time.monotonic() - touched > GRACE_SECONDS / 4:
                # Writers delete a replaced file once it has been left alone for that long.
                left = (own for own in items[done:] if own.owner.kind in ("dataset", "table"))
                for folder, own in groupby(left, lambda one: one.folder):
                    folder.touch(one.name for one in own)
                touched = time.monotonic()
            try:
                if not self._add_item(item, fetched):
                    faulty.append((item, item.problem("damaged")))
            except FileNotFoundError:
                faulty.append((item, item.problem("missing")))
        return faulty

    def _add_item(self, item: Item, fetched: IO[bytes] | None) -> bool:
        """Whether it is whole. An original keeps its time, which builds and expiry go by."""
        is_timed = item.owner.kind == "original" and isinstance(item.folder, LocalFolder)
        modified_ns = (item.folder.path / item.name).stat().st_mtime_ns if is_timed else None
        with (
            fetched or item.folder.stream(item.name) as source,
            self._archive.adding(item.member, modified_ns=modified_ns) as member,
        ):
            is_whole = item.is_whole(cast(IO[bytes], _Tee(source, member)))
            shutil.copyfileobj(source, member, MIB)
        return is_whole

    def _lasting(self, faulty: Sequence[tuple[Item, Problem]]) -> list[Problem]:
        """Those that the workspace still has. An original that has expired meanwhile has in the copy too."""
        now = self._inventory(self._store.catalogue)
        wanted = {item.member for item in (*now.items, *now.unreadable)}
        for item in (item for item, _ in faulty if item.member not in wanted):
            if item.prefix != "resources":
                raise _OvertakenError
            with self._copy.writing() as db:
                expired = "INSERT OR IGNORE INTO expired SELECT id FROM arrival WHERE resource = ?"
                db.execute(expired, [item.name.partition(".")[0]])
        return [problem for item, problem in faulty if item.member in wanted]


def _fetching(items: Sequence[Item]) -> Iterator[tuple[Item, IO[bytes] | None]]:
    """Each, and if it is in S3 a stream that has its start already."""

    def fetch(item: Item) -> IO[bytes] | None:
        with suppress(FileNotFoundError):
            cast(io.BufferedReader, stream := item.folder.stream(item.name)).peek()
            return stream
        return None

    with ThreadPoolExecutor(_FETCHED_AHEAD) as threads:
        far = (item for item in items if not isinstance(item.folder, LocalFolder))
        streams = in_turn(threads, fetch, far, _FETCHED_AHEAD)
        for item in items:
            yield item, None if isinstance(item.folder, LocalFolder) else next(streams)


def _outbox_name(mark: str) -> str:
    return str(json.loads(mark)["name"])


class _Tee(io.RawIOBase):
    """Copies whatever is read, so that a file is checked and copied in one reading."""

    def __init__(self, source: IO[bytes], copy: IO[bytes]) -> None:
        self._source, self._copy = source, copy

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        self._copy.write(data := self._source.read(size))
        return data
