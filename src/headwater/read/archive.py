"""Takes the file that holds the data out of a zip or gzip."""

import gzip
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from headwater.model import limits
from headwater.model.errors import UnreadableError
from headwater.read import lines
from headwater.read.gdal import COMPANIONS
from headwater.read.lines import Reading

_PREFERENCE = (
    {".shp"},
    {".gpkg", ".tab", ".mif", ".gml", ".kml", ".kmz", ".geojson"},
    {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".jsonl", ".ndjson"},
    {".json"},
    {".zip", ".gz"},
)
_NOTES = re.compile(r"read.?me|licen[cs]e|metadata|\.(pdf|docx?|html?|md)$", re.IGNORECASE)
_PLAINLY_NOTES = re.compile(
    r"(read.?me|licen[cs]e)(\.txt)?|.*\.(pdf|docx?|html?|md|xsd|gfs|shp\.xml)", re.IGNORECASE
)
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
_WITHIN = "//"
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


def kind_of_zip(path: Path) -> str:
    """`workbook`, `document` or `zip`: office files are zips too."""
    with _undamaged(), zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        size = sum(member.file_size for member in archive.infolist())
        office = archive.open("mimetype").read(100) if "mimetype" in names else b""
    if b"spreadsheet" in office or any(name.lower().startswith("xl/workbook.") for name in names):
        check_unpacked(size, path.stat().st_size, limits.WORKBOOK_BYTES)
        return "workbook"
    return "document" if office or "word/document.xml" in names or "ppt/presentation.xml" in names else "zip"


def unzip(path: Path, folder: Path, reading: Reading) -> Path:
    with Zip(path) as archive:
        name = _choose(archive.files(), reading)
        reading.member = f"{reading.member}/{name}".lstrip("/")
        return archive.extract(name, folder)


class Zip(AbstractContextManager["Zip"]):
    """Opened once for however many members. One in a zip within it is named as in `inner.zip//a.csv`."""

    def __init__(self, file: Path | IO[bytes], depth: int = 1) -> None:
        if depth > limits.ARCHIVE_DEPTH:
            raise UnreadableError(f"its archives are nested more than {limits.ARCHIVE_DEPTH} deep")
        with _undamaged():
            self._zip, self._depth = zipfile.ZipFile(file), depth
        self._folded = {str(PurePosixPath(name)).lower(): name for name in self.files()}

    def __exit__(self, *_: object) -> None:
        self._zip.close()

    def files(self) -> list[str]:
        return [name for name in self._zip.namelist() if _is_file(name)]

    def members(self) -> dict[str, int]:
        """The size of each that holds data of its own: not notes, and not a shapefile's companions."""
        names = self.files()
        companions = {other for name in names for other in self._with_companions(name)[1:]}
        found: dict[str, int] = {}
        for name in sorted(name for name in names if name not in companions):
            if name.lower().endswith(".zip"):
                with self._inner(name) as inner:
                    found |= {name + _WITHIN + own: size for own, size in inner.members().items()}
            elif not is_note(name):
                found[name] = self._zip.getinfo(name).file_size
        return found

    def extract(self, member: str, folder: Path) -> Path:
        outer, _, within = member.partition(_WITHIN)
        if within:
            with self._inner(outer) as inner:
                return inner.extract(within, folder)
        with _undamaged():
            for name in self._with_companions(member):
                with self._zip.open(self._checked(name)) as packed, _target(folder, name).open("wb") as file:
                    shutil.copyfileobj(packed, file, limits.MIB)
        return _target(folder, member)

    def head(self, member: str, size: int) -> bytes:
        outer, _, within = member.partition(_WITHIN)
        if within:
            with self._inner(outer) as inner:
                return inner.head(within, size)
        with _undamaged(), self._zip.open(member) as packed:
            return packed.read(size)

    def checksum(self, member: str) -> int:
        """Its CRC-32."""
        outer, _, within = member.partition(_WITHIN)
        if within:
            with self._inner(outer) as inner:
                return inner.checksum(within)
        return self._zip.getinfo(member).CRC

    def _with_companions(self, name: str) -> list[str]:
        path = PurePosixPath(name)
        wanted = (str(path.with_suffix(end)).lower() for end in COMPANIONS.get(path.suffix.lower(), ()))
        return [name, *filter(None, map(self._folded.get, wanted))]

    @contextmanager
    def _inner(self, name: str) -> Iterator["Zip"]:
        with (
            _undamaged(),
            self._zip.open(self._checked(name)) as packed,
            Zip(packed, self._depth + 1) as inner,
        ):
            yield inner

    def _checked(self, name: str) -> zipfile.ZipInfo:
        """No more is read of a member than it says that it has."""
        member = self._zip.getinfo(name)
        check_unpacked(member.file_size, member.compress_size, limits.UNPACKED_BYTES)
        return member


def is_zip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in ZIP_MAGIC and kind_of_zip(path) == "zip"


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """A file's bytes, unpacked if its name says that it is gzipped."""
    with _undamaged(), gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        yield file


def is_note(name: str) -> bool:
    """By its whole name, since a file that is passed over for this is not missed."""
    return bool(_PLAINLY_NOTES.fullmatch(PurePosixPath(name).name))


def gunzip(path: Path, folder: Path, reading: Reading) -> Path:
    size, target = path.stat().st_size, folder / "data"
    with _undamaged(), gzip.open(path) as packed, target.open("wb") as file:
        while block := packed.read(limits.MIB):
            file.write(block)
            check_unpacked(file.tell(), size, limits.UNPACKED_BYTES)
    return target


def _target(folder: Path, member: str) -> Path:
    """Never the member's own name, which could lead out of the folder."""
    suffix = PurePosixPath(member).suffix.lower()
    return folder / ("data" + suffix if suffix[1:].isalnum() else "data")


def _is_file(name: str) -> bool:
    return not (name.endswith("/") or "__MACOSX" in name or PurePosixPath(name).name.startswith("."))


def _choose(names: list[str], reading: Reading) -> str:
    if not names:
        raise UnreadableError("it is an empty zip")
    if reading.convert.member and not reading.member:
        return lines.choose("member", reading.convert.member, names)
    kinds = ([name for name in names if PurePosixPath(name).suffix.lower() in kind] for kind in _PREFERENCE)
    best = next(filter(None, kinds), sorted(names, key=lambda name: bool(_NOTES.search(name))))
    reading.note_unread("member", best[0], best)
    return best[0]


def check_unpacked(size: int, packed: int, limit: int) -> None:
    if size > limit:
        raise UnreadableError(f"it unpacks to more than the limit of {limit / limits.GIB:g} GiB")
    if size > max(limits.SWOLLEN_BYTES, limits.SWOLLEN_TIMES * packed):
        raise UnreadableError(
            f"it unpacks to more than {limits.SWOLLEN_BYTES / limits.GIB:g} GiB and "
            f"{limits.SWOLLEN_TIMES} times its size, which is the limit"
        )


@contextmanager
def _undamaged() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise UnreadableError(f"it is a damaged, cut-off or locked archive ({error})") from None
