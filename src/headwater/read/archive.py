"""Takes the file that holds the data out of a zip or gzip."""

import gzip
import re
import zipfile
import zlib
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
_DAMAGE = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


def kind_of_zip(path: Path) -> str:
    """`workbook`, `document` or `zip`: office files are zips too."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            size = sum(member.file_size for member in archive.infolist())
            office = archive.open("mimetype").read(100) if "mimetype" in names else b""
    except _DAMAGE as error:
        raise _damaged(error) from None
    if b"spreadsheet" in office or any(name.lower().startswith("xl/workbook.") for name in names):
        _check_size(size, limits.WORKBOOK_BYTES)
        return "workbook"
    return "document" if office or "word/document.xml" in names or "ppt/presentation.xml" in names else "zip"


def unzip(path: Path, folder: Path, reading: Reading) -> Path:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if _is_file(name)]
            chosen = PurePosixPath(name := _choose(names, reading))
            reading.member = f"{reading.member}/{name}".lstrip("/")
            suffixes = (chosen.suffix.lower(), *COMPANIONS.get(chosen.suffix.lower(), ()))
            wanted = {str(chosen.with_suffix(suffix)).lower() for suffix in suffixes}
            for member in names:
                if str(PurePosixPath(member)).lower() in wanted:
                    _check_size(archive.getinfo(member).file_size, limits.UNPACKED_BYTES)
                    with archive.open(member) as packed:
                        _unpack(packed, _target(folder, member))
    except _DAMAGE as error:
        raise _damaged(error) from None
    return _target(folder, name)


def gunzip(path: Path, folder: Path, reading: Reading) -> Path:
    try:
        with gzip.open(path) as packed:
            return _unpack(packed, folder / "data")
    except _DAMAGE as error:
        raise _damaged(error) from None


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


def _unpack(packed: IO[bytes] | gzip.GzipFile, target: Path) -> Path:
    with target.open("wb") as file:
        while block := packed.read(limits.MIB):
            file.write(block)
            _check_size(file.tell(), limits.UNPACKED_BYTES)
    return target


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise UnreadableError(f"it unpacks to more than the limit of {limit / limits.GIB:g} GiB")


def _damaged(error: Exception) -> UnreadableError:
    return UnreadableError(f"it is a damaged, cut-off or locked archive ({error})")
