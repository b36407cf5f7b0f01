"""Esri JSON features as GeoJSON."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any, BinaryIO

import msgspec
from msgspec import Raw

from headwater.collect.page_json import JsonPage, members, value
from headwater.collect.plugin import CollectError

WGS84 = 4326
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_BEYOND_ASCII = re.compile(r"[^\x00-\x7e]+")

Ring = list[list[float]]


class _Feature(msgspec.Struct):
    geometry: dict[str, Any] | None = None
    attributes: dict[str, Raw] | None = None


_feature = msgspec.json.Decoder(_Feature).decode


def write_geojson(pages: Sequence[JsonPage], fields: list[dict[str, Any]], file: BinaryIO) -> None:
    """Spaced and escaped as digital-land does it, so that a layer without dates can keep its hash."""
    pages = [page for page in pages if page.size]
    first = members(pages[0].reply) if pages else {}
    fields = [*fields, *(value(first, "fields") or ())]
    dates = {field["name"] for field in fields if field.get("type") == "esriFieldTypeDate"}
    file.write(b'{"type":"FeatureCollection",%s"features":[' % _crs(value(first, "spatialReference") or {}))
    for number, page in enumerate(pages):
        try:
            text = b",\n".join(_convert(feature, dates) for feature in page.features())
            if not text.isascii():
                text = _BEYOND_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text.decode()).encode()
        except (ValueError, TypeError, LookupError) as error:
            raise CollectError(f"a feature is not laid out as Esri JSON ({error})") from None
        file.write(b",\n" if number else b"\n")
        file.write(text)
    file.write(b"]}")


def _crs(reference: dict[str, Any]) -> bytes:
    """Names the CRS of a server that did not project as asked."""
    code = reference.get("latestWkid") or reference.get("wkid")
    name = f"EPSG:{code}" if code else reference.get("wkt")
    if code == WGS84 or not name:
        return b""
    return b'"crs":%s,' % msgspec.json.encode({"type": "name", "properties": {"name": name}})


def _convert(raw: Raw, dates: set[str]) -> bytes:
    feature = _feature(raw)
    attributes = feature.attributes or {}
    for name in dates & attributes.keys():
        # Digits alone cannot tell milliseconds near 1970 from seconds. Nulls and text stay as they are.
        with suppress(ValueError, OverflowError):
            moment = _EPOCH + timedelta(milliseconds=float(bytes(attributes[name])))
            text = moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")
            attributes[name] = Raw(f'"{text.removesuffix("+00:00")}Z"')
    geojson = {"type": "Feature", "geometry": geometry(feature.geometry or {}), "properties": attributes}
    return msgspec.json.format(msgspec.json.encode(geojson), indent=0)


def geometry(shape: dict[str, Any]) -> dict[str, Any] | None:
    if "curveRings" in shape or "curvePaths" in shape:
        raise CollectError("the service sent curves, though it was asked for line segments")
    if shape.get("x") not in (None, "NaN"):
        return {"type": "Point", "coordinates": [shape["x"], shape["y"]]}
    if rings := shape.get("rings"):
        kind, parts = "Polygon", _polygons([_closed(ring) for ring in rings if ring])
    elif paths := shape.get("paths"):
        kind, parts = "LineString", paths
    else:
        kind, parts = "Point", shape.get("points") or []
    if len(parts) > 1:
        return {"type": f"Multi{kind}", "coordinates": parts}
    return {"type": kind, "coordinates": parts[0]} if parts else None


def _closed(ring: Ring) -> Ring:
    return ring if ring[0] == ring[-1] else [*ring, ring[0]]


def _clockwise_area(ring: Ring) -> float:
    return sum((b[0] - a[0]) * (b[1] + a[1] - 2 * ring[0][1]) for a, b in pairwise(ring)) / 2


def _polygons(rings: list[Ring]) -> list[list[Ring]]:
    """Clockwise rings are shells. Any other is a hole in the smallest shell around it, or else a shell."""
    areas = [_clockwise_area(ring) for ring in rings] if len(rings) > 1 else []
    if all(area > 0 for area in areas):
        return [[ring] for ring in rings]
    import shapely

    polygons = {index: [ring] for index, ring in enumerate(rings) if areas[index] > 0}
    shells = sorted(polygons, key=areas.__getitem__)
    tree = shapely.STRtree([shapely.Polygon([point[:2] for point in rings[index]]) for index in shells])
    for index, ring in enumerate(rings):
        if areas[index] > 0:
            continue
        points = [point[:2] for point in ring]
        for near in sorted(tree.query(shapely.multipoints(points))):
            # Rounding can put a corner that touches the shell just outside it.
            inside = shapely.intersects_xy(tree.geometries[near], points).mean() > 0.5
            if inside and areas[shells[near]] >= -areas[index]:
                polygons[shells[near]].append(ring)
                break
        else:
            polygons[index] = [ring]
    return [polygons[index] for index in sorted(polygons)]
