"""One provider's FTP folder: what is in it, and the names that Headwater gives things there."""

import csv
import io
import os
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from headwater.files import replacing
from headwater.flows.origins.listing import files_in

ASIDE, RECEIPT, REASON, HALF_SENT = "set-aside", "receipt.csv", ".reason.txt", ".half-sent.part"
# What a file is called while it comes.
SENDING = ".sending-"
# Of a name, so that there is room to add to it.
LONGEST_BYTES = 220
# A file is left this long, for its sender to check or rename it, or to turn out to have been cut off.
SETTLING_SECONDS = 1.0
# A file that no manifest lists is set aside once nothing has come for this long.
PATIENCE_SECONDS = 30.0


class Entry(NamedTuple):
    """A whole file, under the name that it was sent as."""

    name: str
    path: Path
    # Tells one sending from another.
    stamp: str
    sent_at: float
    is_aside: bool

    def is_there(self) -> bool:
        return (now := _entry(self.name, self.path, self.is_aside)) is not None and now.stamp == self.stamp

    def remove(self) -> None:
        if self.is_there():
            self.path.unlink(missing_ok=True)
        if self.is_aside:
            _reason_of(self.path).unlink(missing_ok=True)


class Line(NamedTuple):
    """Of a receipt."""

    file: str
    status: str
    detail: str
    series: str = ""
    id: int | None = None
    bytes: int | None = None
    rows: int | None = None
    sha256: str = ""


class DropFolder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def entries(self) -> dict[str, Entry]:
        """A file that was set aside still counts, unless another has been sent in its place."""
        found: dict[str, Entry] = {}
        for name, path in files_in(self.root, ".", "", subfolders=True).items():
            is_aside = name.startswith(f"{ASIDE}/")
            name = unicodedata.normalize("NFC", name.removeprefix(f"{ASIDE}/"))
            ours = name.endswith(REASON) if is_aside else path.name == RECEIPT
            if not (ours or (is_aside and name in found)) and (entry := _entry(name, path, is_aside)):
                found[name] = entry
        return found

    def unfinished(self) -> list[str]:
        """The files that are passed over because of their names, half-sent ones among them."""
        whole = set(files_in(self.root, ".", "", subfolders=True).values())
        paths = (Path(folder, name) for folder, _, names in os.walk(self.root) for name in names)
        left = (
            path for path in paths if path not in whole and not path.name.startswith((SENDING, ".draft-"))
        )
        return sorted(path.relative_to(self.root).as_posix() for path in left)

    def set_aside(self, entry: Entry, reason: str) -> None:
        place = self.root / ASIDE / entry.name
        if not entry.is_aside and entry.is_there():
            self.supersede(entry)
            place.parent.mkdir(parents=True, exist_ok=True)
            entry.path.rename(place)
        if place.exists():
            _write(_reason_of(place), f"{reason}\n".encode())

    def reason_for(self, entry: Entry) -> str:
        with suppress(FileNotFoundError):
            return _reason_of(entry.path).read_text(encoding="utf-8", errors="replace").strip()
        return ""

    def supersede(self, entry: Entry) -> None:
        """Renames what was set aside under this file's name, so that no manifest takes it for the new one."""
        if entry.is_aside or not (old := self.root / ASIDE / entry.name).is_file():
            return
        names = (old.with_name(f"{old.name}.old-{number}") for number in range(1, 10**9))
        old.rename(kept := next(name for name in names if not name.exists()))
        _reason_of(old).unlink(missing_ok=True)
        _write(_reason_of(kept), b"A later file of this name has taken its place.\n")

    def write_receipts(self, lines: Iterable[Line], as_of: float) -> None:
        """One in each folder, about the files of that folder. Each is dated `as_of`."""
        by_folder: dict[Path, list[Line]] = {path.parent: [] for path in self.root.rglob(RECEIPT)}
        for line in sorted(lines, key=lambda line: line.file):
            name = PurePosixPath(line.file)
            inside = not name.is_absolute() and ".." not in name.parts and line.file.isprintable()
            if inside and os.path.isdir(folder := self.root / name.parent):  # noqa: PTH112 - never raises
                by_folder.setdefault(folder, []).append(line._replace(file=name.name))
            else:
                by_folder.setdefault(self.root, []).append(line)
        for folder, own in by_folder.items():
            if own:
                _write(folder / RECEIPT, as_csv([Line._fields, *own]), (as_of, as_of))
            elif not folder.is_relative_to(self.root / ASIDE):
                (folder / RECEIPT).unlink(missing_ok=True)


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """For a spreadsheet, which must not take a sender's text for a formula."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [
            f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@")) else cell
            for cell in row
        ]
        for row in rows
    )
    return text.getvalue().encode(errors="replace")


def _entry(name: str, path: Path, is_aside: bool) -> Entry | None:
    try:
        found = path.lstat()
    except FileNotFoundError:
        return None
    stamp = f"{found.st_size} {found.st_mtime_ns}"
    return None if path.is_symlink() else Entry(name, path, stamp, found.st_mtime, is_aside)


def _reason_of(path: Path) -> Path:
    return path.with_name(path.name + REASON)


def _write(path: Path, data: bytes, times: tuple[float, float] | None = None) -> None:
    if not path.is_file() or path.read_bytes() != data:
        with replacing(path) as draft:
            draft.write_bytes(data)
            os.utime(draft, times)
    elif times:
        os.utime(path, times)
