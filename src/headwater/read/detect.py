"""Tells a file's format from its content, and hands it to that format's reader."""

import re
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import polars as pl

from headwater.model import limits
from headwater.model.errors import UnreadableError
from headwater.model.rules import Format
from headwater.read import archive, gdal
from headwater.read.lines import Note, Reader, Reading
from headwater.read.markup import Markup

_BOM_AND_SPACE = b"\xef\xbb\xbf\xff\xfe \t\r\n"
_HEAD_BYTES = 64 * 1024
_MIME_TYPES = {
    "zip": "application/zip",
    "gzip": "application/gzip",
    "csv": "text/csv",
    "workbook": "application/vnd.ms-excel",
    "json": "application/json",
    "jsonl": "application/x-ndjson",
    "esrijson": "application/json",
    "gml": "application/gml+xml",
    "kml": "application/vnd.google-earth.kml+xml",
    "gpkg": "application/geopackage+sqlite3",
    "shapefile": "application/vnd.shp",
    "mapinfo": "application/x-mapinfo",
    "parquet": "application/vnd.apache.parquet",
}
_READERS = {
    "csv": ("delimited", "read"),
    "workbook": ("workbook", "read"),
    "json": ("json", "read"),
    "jsonl": ("json", "read_lines"),
    "parquet": ("parquet", "read"),
}
_MAGIC = {
    b"\x1f\x8b": "gzip",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1\x15": "parquet",
    b"SQLite format 3\x00": "gpkg",
    b"\x00\x00\x27\x0a": "shapefile",
}
_NOT_DATA = {
    b"%PDF": "a PDF document",
    b"{\\rtf": "an RTF document",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"GIF8": "a GIF image",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!\x1a": "a RAR archive",
}
_JSON = re.compile(r'\x1e?(\{\s*["}]|\[\s*[\[{\]])')
_JSON_LINES = re.compile(rb"\x1e?\{[^\r\n]*\}[ \t]*[\r\n]\s*\x1e?\{")
_ESRI = re.compile(
    r'"(geometryType"\s*:\s*"esri|type"\s*:\s*"esriFieldType|features"\s*:\s*\[\s*\{\s*"attributes")'
)
_FIRST_PAGE = re.compile(rb'"exceededTransferLimit"\s*:\s*true')
_REMARK = re.compile(r"(```|//|#)[^\r\n]*\s+")
_MAPINFO = re.compile(r"!table\s|version\s+\d+\s+charset\s", re.I)
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")


def open_file(path: Path, reading: Reading) -> Generator[pl.Series, None, None]:
    """The file's lines, in batches. `reading` is complete once the last has been taken."""
    with unpacked(path, reading) as (form, plain):
        yield from reader_of(form)(plain, reading)


@contextmanager
def unpacked(path: Path, reading: Reading) -> Iterator[tuple[Format, Path]]:
    """The file's format, and the file itself or what its archive holds, for the length of reading it."""
    if not path.is_file():
        raise UnreadableError("the file is missing")
    limits.check_file_size(path.stat().st_size)
    with ExitStack() as cleanup:
        for depth in range(limits.ARCHIVE_DEPTH + 1):
            form = _packed_format(path) or reading.convert.format or _text_format(path)
            if depth:
                reading.member_mime_type = _MIME_TYPES[form]
            else:
                reading.mime_type = _MIME_TYPES[form]
            if form not in ("zip", "gzip"):
                reading.named = form not in ("csv", "workbook")
                with _watched(form, path, reading):
                    yield cast(Format, form), path
                return
            folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="headwater-")))
            path = (archive.unzip if form == "zip" else archive.gunzip)(path, folder, reading)
    raise UnreadableError(f"its archives are nested more than {limits.ARCHIVE_DEPTH} deep")


@contextmanager
def _watched(form: str, path: Path, reading: Reading) -> Iterator[None]:
    try:
        yield
    except (UnreadableError, OSError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        # Publishers find more ways to go wrong than a reader can name, and one file must not stop a build.
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise UnreadableError(f"it looks like {form}, but is not laid out as that is ({cause})") from error
    if form in ("json", "esrijson"):
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
            file.seek(max(0, path.stat().st_size - _HEAD_BYTES))
            if _FIRST_PAGE.search(head + file.read()):
                reading.notes.append(Note("incomplete layer", "exceededTransferLimit"))


def reader_of(form: Format) -> Reader:
    if form not in _READERS:
        return partial(gdal.read, form)
    module, function = _READERS[form]
    return cast(Reader, getattr(import_module(f"headwater.read.{module}"), function))


def _head(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _packed_format(path: Path) -> str | None:
    head = _head(path, 32)
    if head.startswith(archive.ZIP_MAGIC):
        if (kind := archive.kind_of_zip(path)) == "document":
            raise UnreadableError("it is a word-processor or slide document, not a table of data")
        return kind
    for magic, what in _NOT_DATA.items():
        if head.lstrip().startswith(magic):
            raise UnreadableError(f"it is {what}, not a table of data")
    return next((form for magic, form in _MAGIC.items() if head.startswith(magic)), None)


def _text_format(path: Path) -> Format:
    # Only ASCII marks matter here, and this leaves them the same in every encoding.
    head = _head(path, _HEAD_BYTES).replace(b"\x00", b"").lstrip(_BOM_AND_SPACE)
    text = head.decode(errors="replace")
    if not text:
        raise UnreadableError("it is empty")
    if (markup := Markup(text)).root:
        return _xml_format(markup, text)
    if _JSON.match(text):
        return "jsonl" if _has_json_lines(path) else "esrijson" if _ESRI.search(text) else "json"
    if (remark := _REMARK.match(text)) and _JSON.match(text, remark.end()):
        raise UnreadableError(f"it is JSON with a line above it that is not ({remark[0].strip()[:60]})")
    if _MAPINFO.match(text):
        return "mapinfo"
    utf16 = _head(path, 2) in (b"\xff\xfe", b"\xfe\xff")
    if not utf16 and len(_CONTROL.findall(text[:2000])) > 20:
        raise UnreadableError("it is a binary file of no known format")
    return "csv"


def _has_json_lines(path: Path) -> bool:
    """Whether the first line is a whole object, and another follows."""
    with path.open("rb") as file:
        start = file.readline(limits.RECORD_BYTES) + file.read(1000)
    return bool(_JSON_LINES.match(start.replace(b"\x00", b"").lstrip(_BOM_AND_SPACE)))


def _xml_format(markup: Markup, text: str) -> Format:
    if what := markup.in_place_of_data():
        raise UnreadableError(f"it is {what}")
    if markup.name == "kml":
        return "kml"
    if "opengis.net/gml" in text:
        return "gml"
    raise UnreadableError(f"it is XML (<{markup.name}>), but neither GML nor KML")
