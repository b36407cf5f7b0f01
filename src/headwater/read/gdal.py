"""GML, KML, Esri JSON, GeoPackage, shapefile and MapInfo, through GDAL.

GDAL runs in a process of its own, with only these formats' drivers, on a copy of the file in an
empty folder. So a file can neither crash a build nor lead GDAL to another file or the network.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import pyarrow as pa

from headwater.model import limits
from headwater.model.errors import UnreadableError
from headwater.model.rules import Format
from headwater.read import features, gdal_pool, lines
from headwater.read.lines import Note, Reading
from headwater.read.text import encoding_of
from headwater.read.utf8 import open_text

COMPANIONS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id", ".dbf"),
    ".mif": (".mid",),
}
_SUFFIXES = {"gml": ".gml", "kml": ".kml", "esrijson": ".json", "gpkg": ".gpkg", "shapefile": ".shp"}
_OTHER_TABLES = re.compile(rb"(?im)^\s*(open\s+table|create\s+view|file\s+\")|isseamless")
# Servers say UTF-8 or Latin-1 whatever they send, so only another encoding is taken at its word.
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["'](?!utf|iso-8859-1["'])([\w-]+)""", re.IGNORECASE)
_UNSTATED_CODE_PAGES = (b"\x00", b"\x57")


def read(form: Format, path: Path, reading: Reading) -> Iterator[pl.Series]:
    with TemporaryDirectory(prefix="headwater-") as folder:
        copy = _copy_alone(form, path, Path(folder), reading)
        result = Path(folder, "result")
        reply = gdal_pool.ask({
            "format": form,
            "path": str(copy),
            "result": str(result),
            "layer": reading.convert.layer,
            "encoding": _dbf_encoding(copy, reading) if form == "shapefile" else None,
        })  # fmt: skip
        if "error" in reply:
            raise UnreadableError(reply["error"].replace(str(copy), "the file"))
        reading.crs = reply["crs"]
        reading.notes += [Note("unreadable feature", said) for said in reply["skipped"]]
        if reply["unread"]:
            reading.note_unread("layer", reply["layer"], reply["unread"])
        if not result.exists():
            return
        with pa.OSFile(str(result)) as file, pa.ipc.open_stream(file) as stream:
            for batch in features.to_lines(stream.schema, stream, reply["geometry"]):
                yield _single_spaced(batch) if form == "kml" else batch


def _single_spaced(batch: pl.Series) -> pl.Series:
    return batch.list.eval(pl.element().str.replace_all(r"\s{2,}|[^\S ]", " "))


def _copy_alone(form: Format, path: Path, folder: Path, reading: Reading) -> Path:
    suffix = _SUFFIXES.get(form)
    if form in ("gml", "kml", "esrijson"):
        return _copy_as_utf8(path, folder / f"data{suffix}", reading)
    if suffix is None:
        with path.open("rb") as file:
            head = file.read(lines.BATCH_BYTES)
        suffix = ".tab" if head.lstrip().lower().startswith(b"!table") else ".mif"
        if suffix == ".tab" and _OTHER_TABLES.search(head):
            raise UnreadableError("it is a MapInfo view of other files, not a table")
    copy = Path(shutil.copyfile(path, folder / f"data{suffix}"))
    if companions := COMPANIONS.get(suffix):
        found = [
            other
            for other in path.parent.iterdir()
            if other.stem.lower() == path.stem.lower() and other.suffix.lower() in companions
        ]
        if not found:
            raise UnreadableError(
                f"it is a {suffix} file without its {', '.join(companions)}; zip them together"
            )
        for other in found:
            shutil.copyfile(other, copy.with_suffix(other.suffix.lower()))
    return copy


def _copy_as_utf8(path: Path, copy: Path, reading: Reading) -> Path:
    """Some of GDAL's drivers read nothing else."""
    with path.open("rb") as file:
        declared = _XML_ENCODING.match(file.read(200))
    with (
        open_text(path, reading, declared and declared[1].decode()) as text,
        copy.open("w", encoding="utf-8", newline="") as file,
    ):
        block = re.sub(r"^[\ufeff\s]*(<\?xml.*?\?>\s*)?", "", text.read(1000)) + text.read(limits.MIB)
        while block:
            if copy.suffix == ".json" and ('"curveRings"' in block or '"curvePaths"' in block):
                raise UnreadableError("it has Esri curves; ask its server for returnTrueCurves=false")
            file.write(block)
            block = text.read(limits.MIB)
    return copy


def _dbf_encoding(shapefile: Path, reading: Reading) -> str | None:
    """None where the shapefile states its encoding itself."""
    table = shapefile.with_suffix(".dbf")
    if reading.convert.encoding or shapefile.with_suffix(".cpg").exists() or not table.exists():
        return reading.convert.encoding
    with table.open("rb") as file:
        head = file.read(lines.BATCH_BYTES)
    records = head[int.from_bytes(head[8:10], "little") :].replace(b"\x00", b" ")
    return encoding_of(records, reading.encodings) if head[29:30] in _UNSTATED_CODE_PAGES else None
