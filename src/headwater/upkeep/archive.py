"""A backup: one zip file, uncompressed, whose last member lists the others. This is a stored format.

headwater-backup     the format's number, first in the file
catalogue.sqlite3    the catalogue, whichever database held it
workspace/           the user's files and collections, and drafts
tables/ resources/   the store's
graph/               its published generation
logs/ drop/          runs' logs, and providers' FTP folders
index.json           an `Index`
"""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import msgspec

from headwater.model.errors import HeadwaterError, UsageError
from headwater.model.limits import MIB
from headwater.upkeep.inventory import Problem

FORMAT = 1
CATALOGUE = "catalogue.sqlite3"
_MARK, _INDEX = "headwater-backup", "index.json"
# Where a zip has the name of its first member.
_NAME_AT = 30
_PARTS = ("workspace", "tables", "resources", "graph", "logs", "drop")


@dataclass(frozen=True)
class Report:
    """What was read, and what is wrong with it."""

    files: int
    bytes: int
    problems: list[Problem]


class Entry(msgspec.Struct, omit_defaults=True):
    # Any bytes can name a file, and a member's name is UTF-8, so this is percent-encoded.
    path: str
    # None for a folder or a link.
    member: str | None = None
    link: str = ""
    mode: int | None = None
    modified_ns: int | None = None


class Index(msgspec.Struct):
    made_at: str
    entries: list[Entry]
    # What was already damaged or missing.
    problems: list[Problem]


def is_backup(start: bytes) -> bool:
    return start.startswith(b"PK") and start[_NAME_AT:].startswith(_MARK.encode())


class Writer:
    def __init__(self, file: IO[bytes]) -> None:
        self._zip = zipfile.ZipFile(file, "w")
        self._zip.writestr(_MARK, f"{FORMAT}\n")
        self.entries: dict[str, Entry] = {}

    @contextmanager
    def adding(
        self, path: str, mode: int | None = None, modified_ns: int | None = None
    ) -> Iterator[IO[bytes]]:
        member = quoted(path)
        with self._zip.open(member, "w", force_zip64=True) as file:
            yield file
        self.entries[path] = Entry(member, member, mode=mode, modified_ns=modified_ns)

    def add_bare(self, path: str, link: str = "") -> None:
        """A folder, or a link."""
        self.entries[path] = Entry(quoted(path), link=quoted(link))

    def finish(self, made_at: str, problems: list[Problem]) -> Report:
        files = self._zip.infolist()[1:]
        self._zip.writestr(_INDEX, msgspec.json.encode(Index(made_at, [*self.entries.values()], problems)))
        return Report(len(files), sum(file.file_size for file in files), problems)

    def close(self) -> None:
        self._zip.close()


class Reader:
    """Zip's CRC-32 checks each member as it is read."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise UsageError(f"There is no backup {path}. Name a file that `headwater backup` wrote.")
        self._path = path
        with path.open("rb") as file:
            if not is_backup(file.read(100)):
                raise UsageError(f"{path} is not a backup. Name a file that `headwater backup` wrote.")
        with self._checked():
            self._zip = zipfile.ZipFile(path)
            try:
                self._read_index()
            except BaseException:
                self.close()
                raise

    def _read_index(self) -> None:
        # No member can then be larger than the file itself.
        if any(member.compress_type != zipfile.ZIP_STORED for member in self._zip.infolist()):
            raise ValueError("it has been packed again")
        if (found := int(self._zip.read(_MARK))) > FORMAT:
            raise HeadwaterError(
                f"The backup has format {found}, and this Headwater knows up to {FORMAT}. Upgrade Headwater."
            )
        self.index = msgspec.json.decode(self._zip.read(_INDEX), type=Index)
        self.entries = {unquoted(entry.path): entry for entry in self.index.entries}
        for path in self.entries.keys() - {CATALOGUE}:
            part, *steps = path.split("/")
            if part not in _PARTS or not steps or {"", ".", ".."} & set(steps) or "\0" in path:
                raise ValueError(f"{path!r} is no path within a workspace")
        self.size = sum(self._zip.getinfo(e.member).file_size for e in self.entries.values() if e.member)

    def extract(self, path: str, to: Path) -> None:
        with (
            self._checked(),
            self._zip.open(self.entries[path].member or "") as source,
            to.open("wb") as file,
        ):
            shutil.copyfileobj(source, file, MIB)

    def close(self) -> None:
        self._zip.close()

    @contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, RuntimeError) as error:
            cause = "its end is missing" if "not a zip" in str(error) else str(error).strip('"')
            raise HeadwaterError(f"The backup {self._path} is damaged ({cause}). Use another.") from None


def quoted(path: str) -> str:
    return "".join(
        f"%{ord(own) & 0xFF:02X}" if own in "%\\" or "\udc80" <= own <= "\udcff" else own for own in path
    )


def unquoted(text: str) -> str:
    return unquote(text, errors="surrogateescape")
