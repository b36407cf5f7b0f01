"""GeoJSON geometries as WKT. Only brackets and commas change, so no coordinate is rounded."""

from collections.abc import Sequence
from typing import Any

import msgspec
import polars as pl
from msgspec import Raw

# Stands for the geometry among a feature's properties, none of which can be named so.
GEOMETRY = "\x00geometry"

_JOINS = {"],[": ",", "]],[[": "),(", "]]],[[[": ")),((", ",": " "}
_TEMPLATES = {
    "Point": ("POINT (", ")"),
    "MultiPoint": ("MULTIPOINT (", ")"),
    "LineString": ("LINESTRING (", ")"),
    "MultiLineString": ("MULTILINESTRING ((", "))"),
    "Polygon": ("MULTIPOLYGON (((", ")))"),
    "MultiPolygon": ("MULTIPOLYGON (((", ")))"),
}


class _Geometry(msgspec.Struct):
    type: str
    coordinates: Raw = Raw(b"[]")
    geometries: list[Raw] = []


_geometry = msgspec.json.Decoder(_Geometry | None).decode


def crs_of(crs: Any) -> str | None:
    """The CRS named in the manner of GeoJSON's 2008 edition. A link to one is not followed."""
    properties = crs.get("properties") if isinstance(crs, dict) else None
    if not isinstance(properties, dict):
        return "EPSG:4326"
    return f"EPSG:{properties['code']}" if "code" in properties else str(properties.get("name", ""))


def to_wkt(cells: Sequence[Raw | bytes]) -> pl.Series:
    parts = pl.DataFrame([_parts(cell) for cell in cells], ["open", "numbers", "close"], orient="row")
    numbers = pl.col("numbers").str.strip_chars("[]")
    numbers = numbers.str.replace_many(list(_JOINS), list(_JOINS.values()), leftmost=True)
    return parts.select(pl.concat_str("open", numbers, "close")).to_series()


def _parts(cell: Raw | bytes) -> tuple[str, str, str]:
    """What is not a geometry stays as written, to become an issue with its line."""
    try:
        geometry = _geometry(cell)
    except msgspec.ValidationError:
        return bytes(cell).decode(), "", ""
    if geometry is None:
        return "", "", ""
    if geometry.geometries:
        return f"GEOMETRYCOLLECTION ({','.join(filter(None, to_wkt(geometry.geometries)))})", "", ""
    numbers = bytes(geometry.coordinates).translate(None, b' \t\r\n"').decode()
    if numbers.strip("[]") in ("", "null"):
        return "", "", ""
    if geometry.type not in _TEMPLATES:
        return bytes(cell).decode(), "", ""
    opening, closing = _TEMPLATES[geometry.type]
    return opening, numbers, closing
