"""Reads every original and table, and puts back from a backup what is damaged or missing."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from headwater.model.errors import CatalogueError
from headwater.model.progress import Progress
from headwater.store.damage import LOG
from headwater.store.store import Store
from headwater.threads import CORES
from headwater.upkeep.archive import Reader, Report
from headwater.upkeep.inventory import PACKED, Inventory, Item, Problem, original
from headwater.workspace.folder import WorkspaceFolder

_RESTORE = "Make the workspace again with `headwater restore BACKUP FOLDER`."


class _NoBetterError(Exception):
    """The backup's copy is damaged too, or is another file."""


def verify(workspace: WorkspaceFolder, store: Store, progress: Progress, backup: Path | None) -> Report:
    if problem := catalogue_problem(store):
        return Report(0, 0, [problem])
    if backup:
        with closing(Reader(backup)) as reader:
            # A mended log may name further files that need it.
            for _ in range(2):
                if not any([_mend(item, reader) for item, _ in _inspect(workspace, store, progress)[1]]):  # noqa: C419
                    break
    sizes, faulty = _inspect(workspace, store, progress)
    for dataset in {item.owner.name for item, _ in faulty if item.owner.kind == "dataset"}:
        # The next build then looks at its files, which it cannot afford to do every time.
        with suppress(CatalogueError), store.catalogue.writing() as db:
            db.execute("UPDATE publication SET fingerprint = '' WHERE name = ?", [dataset])
    return Report(len(sizes), sum(sizes), [problem for _, problem in faulty])


def catalogue_problem(store: Store) -> Problem | None:
    """A database server looks after its own files."""
    if (path := store.catalogue.path) is None:
        return None
    if not (path.exists() and path.stat().st_size):
        tables = (store.tables / name for name in store.tables.names())
        is_used = any((own / part / LOG).names() for own in tables for part in ("entity", "rows"))
        remedy = f"{_RESTORE} If it has only datasets, `headwater build` is enough."
        return Problem("catalogue", "catalogue", str(path), "missing", remedy) if is_used else None
    try:
        with store.catalogue.reading() as db:
            is_sound = db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            for publication in store.catalogue.publications(None).values():
                msgspec.json.decode(publication.details)
    except CatalogueError as error:
        if "locked" in str(error):
            raise
        is_sound = False
    except ValueError:
        is_sound = False
    return None if is_sound else Problem("catalogue", "catalogue", str(path), "damaged", _RESTORE)


def _inspect(
    workspace: WorkspaceFolder, store: Store, progress: Progress
) -> tuple[list[int], list[tuple[Item, Problem]]]:
    inventory = Inventory(workspace, store, store.catalogue)
    sizes, faulty = [], []
    for item, (size, problem) in zip(inventory.items, _read_all(inventory.items, progress), strict=True):
        sizes.append(size)
        faulty += [(item, problem)] if problem else []
    if faulty or inventory.unreadable:
        # What has been replaced, dropped or has expired meanwhile is no loss.
        now = Inventory(WorkspaceFolder(workspace.root, workspace.today), store, store.catalogue)
        wanted, unreadable = ({item.member for item in own} for own in (now.items, inventory.unreadable))
        faulty = [(item, problem) for item, problem in faulty if item.member in wanted]
        faulty += [(item, unreadable_problem(item)) for item in now.unreadable if item.member in unreadable]
    return sizes, faulty


def unreadable_problem(item: Item) -> Problem:
    return item.problem("damaged" if item.name in item.folder.names() else "missing")


def _read_all(items: Sequence[Item], progress: Progress) -> Iterator[tuple[int, Problem | None]]:
    threads = ThreadPoolExecutor(2 * CORES)
    try:
        for done, result in enumerate(threads.map(_read, items), 1):
            progress("Checking files", done, len(items))
            yield result
    finally:
        threads.shutdown(cancel_futures=True)


def _read(item: Item) -> tuple[int, Problem | None]:
    try:
        size = item.folder.size(item.name)
        with item.folder.stream(item.name) as file:
            return size, None if item.is_whole(file) else item.problem("damaged")
    except FileNotFoundError:
        return 0, item.problem("missing")
    except PermissionError:
        raise
    except OSError:
        return 0, item.problem("damaged")


def _mend(item: Item, backup: Reader) -> bool:
    if item.name == LOG:
        # It may name a checkpoint that is not there, and readers can do without it.
        (log := item.folder / LOG).delete(["_last_checkpoint"])
        names = [path.rpartition("/")[2] for path in backup.entries if path.startswith(f"{item.member}/")]
        copies = [item._replace(folder=log, prefix=item.member, name=name) for name in names]
        return all(_put_back(copy, backup) for copy in copies)
    if _put_back(item, backup):
        return True
    # Nothing says whether a missing original was one of those that are kept compressed.
    is_lost = item.prefix == "resources" and not item.folder.stamp(item.name)
    return is_lost and _put_back(original(item.owner, item.folder, item.prefix, item.name + PACKED), backup)


def _put_back(item: Item, backup: Reader) -> bool:
    if item.member not in backup.entries:
        return False
    with suppress(_NoBetterError), item.folder.draft(item.name) as draft:
        backup.extract(item.member, draft)
        with draft.open("rb") as file:
            if not item.is_whole(file):
                raise _NoBetterError
        return True
    return False
