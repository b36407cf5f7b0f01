"""Finding the damaged files of a table, and clearing the way for a build to make them again."""

from headwater.model.errors import HeadwaterError
from headwater.store.catalogue import Publication
from headwater.store.checksums import blocks_of, is_sealed
from headwater.store.folder import Folder
from headwater.store.store import Store
from headwater.store.table import Table

LOG = "_delta_log"


def log_versions(table: Folder) -> dict[str, int]:
    """Of each commit and checkpoint."""
    return {name: int(name[:20]) for name in (table / LOG).files() if name[:20].isdecimal()}


def log_files(table: Folder, version: int) -> list[str]:
    """The part of the Delta log that a reader of this version needs."""
    versions = log_versions(table)
    first = max(
        (own for name, own in versions.items() if ".checkpoint." in name and own <= version), default=0
    )
    return sorted(name for name, own in versions.items() if first <= own <= version)


def data_files(table: Folder, version: int) -> list[str] | None:
    """None if the log is damaged."""
    try:
        files = Table(table).listed(version)
    except (KeyboardInterrupt, SystemExit, HeadwaterError):
        raise
    except BaseException:  # noqa: BLE001 - a damaged checkpoint can make Rust panic
        return None
    return None if files is None else sorted(files)


def discard_damaged(store: Store, dataset: Publication) -> None:
    """The caller holds the dataset's lock."""
    for table, version in dataset.versions.items():
        folder = store.folder(dataset.name, table)
        present, listed = folder.files(), data_files(folder, version)
        # A file that the log names and the folder lacks may be a name that was damaged.
        if listed is None or not present.keys() >= set(listed):
            (folder / LOG).clear()
        folder.delete([name for name in present if not _is_whole(folder, name)])


def _is_whole(folder: Folder, name: str) -> bool:
    with folder.stream(name) as file:
        return is_sealed(blocks_of(file))
