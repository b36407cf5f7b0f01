"""The formats that a series or a file may be said to have."""

from typing import NamedTuple

from headwater.model.errors import UsageError, suggest


class Format(NamedTuple):
    label: str
    extensions: tuple[str, ...]
    # What `read.detect` may find such a file to be. Empty if it holds no table, or only may.
    found_as: tuple[str, ...] = ()


_CSV, _WORKBOOK, _ZIP = "text/csv", "application/vnd.ms-excel", "application/zip"
_JSON, _LINES = "application/json", "application/x-ndjson"
_GML, _KML = "application/gml+xml", "application/vnd.google-earth.kml+xml"
_PACKAGE, _SHAPES = "application/geopackage+sqlite3", "application/vnd.shp"
_PARQUET, _MAPINFO = "application/vnd.apache.parquet", "application/x-mapinfo"

FORMATS = {
    _CSV: Format("CSV", ("csv",), (_CSV,)),
    "text/tab-separated-values": Format("Tab-separated text", ("tsv",), (_CSV,)),
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": Format(
        "Excel workbook", ("xlsx", "xlsm"), (_WORKBOOK,)
    ),
    _WORKBOOK: Format("Excel 97 workbook", ("xls",), (_WORKBOOK,)),
    "application/vnd.oasis.opendocument.spreadsheet": Format("OpenDocument sheet", ("ods",), (_WORKBOOK,)),
    _JSON: Format("JSON", ("json",), (_JSON, _LINES)),
    _LINES: Format("JSON lines", ("jsonl", "ndjson"), (_JSON, _LINES)),
    "application/geo+json": Format("GeoJSON", ("geojson",), (_JSON, _LINES)),
    _PACKAGE: Format("GeoPackage", ("gpkg",), (_PACKAGE,)),
    _SHAPES: Format("Zipped shapefile", ("shp",), (_SHAPES,)),
    _MAPINFO: Format("Zipped MapInfo table", ("tab", "mif"), (_MAPINFO,)),
    _GML: Format("GML", ("gml",), (_GML,)),
    _KML: Format("KML", ("kml",), (_KML,)),
    "application/vnd.google-earth.kmz": Format("KMZ", ("kmz",), (_KML,)),
    _PARQUET: Format("Parquet", ("parquet",), (_PARQUET,)),
    _ZIP: Format("Zip archive", ("zip",)),
    "application/gzip": Format("Gzip archive", ("gz",)),
    "application/xml": Format("XML", ("xml",)),
    "text/plain": Format("Plain text", ("txt",)),
    "application/pdf": Format("PDF", ("pdf",)),
    "image/jpeg": Format("JPEG image", ("jpg", "jpeg")),
    "image/png": Format("PNG image", ("png",)),
    "image/tiff": Format("TIFF image", ("tif", "tiff")),
    "application/octet-stream": Format("Other", ("bin",)),
}
_SPELLINGS = {"text/xml": "application/xml"} | {
    spelling.lower(): mime_type
    for mime_type, known in FORMATS.items()
    for spelling in (mime_type, known.label, *known.extensions)
}


def mime_type_of(given: str) -> str:
    """From itself, its label or its extension. Blank stays blank."""
    if not (spelling := given.partition(";")[0].strip().lstrip(".").lower()):
        return ""
    if spelling not in _SPELLINGS:
        remedy = suggest(spelling, FORMATS, "Give a MIME type such as text/csv, or an extension such as csv.")
        raise UsageError(f"The format '{given[:80]}' is not in the list. {remedy}")
    return _SPELLINGS[spelling]


def label_of(mime_type: str) -> str:
    return FORMATS[mime_type].label if mime_type in FORMATS else mime_type


def found(declared: str, detected: str) -> str:
    """Detection cannot tell near kin apart, so the sender is believed where the two agree."""
    return declared if detected in FORMATS[declared].found_as else detected
