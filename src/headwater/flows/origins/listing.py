"""The files in a folder, and the members of those that are zips."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from headwater.flows.stage import SettingError
from headwater.read import archive

# What programs name a file that they have not finished with.
_UNFINISHED = (".part", ".partial", ".tmp", ".crdownload", ".filepart", "~")


def files_in(root: Path, given: str, setting: str, *, subfolders: bool) -> dict[str, Path]:
    """By their names within the folder, in order. `given` may also be one file."""
    place = root / Path(given).expanduser()
    if place.is_file():
        return {place.name: place}
    if not place.is_dir():
        raise SettingError(setting, f"there is no file or folder {place}", "Check the path.")
    return {path.relative_to(place).as_posix(): path for path in sorted(_walk(place, subfolders))}


def _walk(folder: Path, subfolders: bool) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith((".", "~$", "__MACOSX")) or entry.name.lower().endswith(_UNFINISHED):
                continue
            if entry.is_file():
                yield Path(entry.path)
            elif subfolders and entry.is_dir(follow_symlinks=False):
                yield from _walk(Path(entry.path), subfolders)


def fits(name: str, patterns: tuple[str, ...]) -> bool:
    base = PurePosixPath(name).name.lower()
    return any(fnmatchcase(base, own) or fnmatchcase(name.lower(), own) for own in map(str.lower, patterns))


def members_of(path: Path) -> dict[str, int]:
    """The size of each thing to read. A file that is not a zip is its own one member, with no name."""
    if not archive.is_zip(path):
        return {"": path.stat().st_size}
    with archive.Zip(path) as packed:
        return packed.members()
