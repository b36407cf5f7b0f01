"""Rows as JSON, GeoJSON and JSON-LD."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import msgspec
import polars as pl
import shapely
from fastapi import HTTPException, Request, Response

from headwater.model.table import WGS84_SRID
from headwater.publish.formats import Layout
from headwater.publish.shapes import shapes_of
from headwater.read.lines import as_text
from headwater.server.reading.readable import POSITION, Readable

Record = dict[str, Any]
JSON, GEOJSON, JSONLD, HTML = "application/json", "application/geo+json", "application/ld+json", "text/html"
MEDIA = {"json": JSON, "geojson": GEOJSON, "jsonld": JSONLD, "html": HTML}

# Decimals keep every digit.
_ENCODER = msgspec.json.Encoder(decimal_format="number")
_CONTEXT = {
    "schema": "https://schema.org/",
    "gsp": "http://www.opengis.net/ont/geosparql#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}
_XSD = {
    "integer": "xsd:integer", "decimal": "xsd:decimal", "date": "xsd:date", "time": "xsd:time",
    "timestamp": "xsd:dateTime", "geometry": "gsp:wktLiteral",
}  # fmt: skip
_IN_SCHEMA = {"name": "schema:name", "description": "schema:description", "reference": "schema:identifier"}


def respond(body: object, media_type: str = JSON, status: int = 200, **headers: str) -> Response:
    return Response(_ENCODER.encode(body), status, {"Vary": "Accept", **headers}, media_type)


def preferred(request: Request, offered: Mapping[str, str]) -> str:
    """The name of the offered media type that the Accept header likes best. The first is the default."""
    wishes = {}
    for wish in (request.headers.get("accept") or "*/*").lower().split(","):
        media, *parameters = (part.strip() for part in wish.split(";"))
        weight = next((part[2:] for part in parameters if part.startswith("q=")), "1")
        wishes[media] = float(weight) if weight.isascii() and weight.replace(".", "", 1).isdecimal() else 1

    def liking(name: str) -> tuple[float, int]:
        ranges = (offered[name], offered[name].partition("/")[0] + "/*", "*/*")
        return next(((wishes[r], -vagueness) for vagueness, r in enumerate(ranges) if r in wishes), (0, 0))

    if not liking(best := max(offered, key=liking))[0]:
        raise HTTPException(406, f"This comes as {', '.join(dict.fromkeys(offered.values()))}.")
    return best


def records(rows: pl.DataFrame, layout: Layout) -> list[Record]:
    """Geometry is WKT. Dates are text, since Python's end at the years 1 and 9999."""
    dates = [as_text(rows[name]) for name in layout.columns if rows.schema[name] in (pl.Date, pl.Datetime)]
    found = pl.DataFrame(
        {name: rows[name] for name in layout.columns} | {d.name: d for d in dates}
    ).to_dicts()
    for name in (name for name in layout.named("json") if rows.schema[name] == pl.String):
        for record in (record for record in found if record[name]):
            record[name] = msgspec.Raw(record[name])
    return found


def features(rows: pl.DataFrame, layout: Layout, key: str | None) -> list[Record]:
    shapes = shapely.to_geojson(shapely.orient_polygons(shapes_of(rows, layout, WGS84_SRID)))
    others = {name: kind for name, kind in layout.columns.items() if name not in layout.shapes[:1]}
    properties = records(rows, layout._replace(columns=others)) if others else [{}] * rows.height
    ids = rows[key] if key else rows[POSITION] + 1
    return [
        {"type": "Feature", "id": id_, "geometry": shape and msgspec.Raw(shape), "properties": own}
        for id_, shape, own in zip(ids, shapes, properties, strict=True)
    ]


def linked(row: pl.DataFrame, dataset: Readable, url: str) -> Record:
    """One entity, with its context inline, so that reading it needs no other document."""
    home = f"{url}/datasets/{quote(dataset.name)}"
    values = {name: value for name, value in records(row, dataset.layout)[0].items() if value is not None}
    context: Record = dict(_CONTEXT)
    document: Record = {"@context": context, "@id": f"{url}/entity/{values['entity']}"}
    shape = next((values[name] for name in dataset.shapes if name in values), None)
    document |= {"@type": "schema:Place" if shape else "schema:Thing", "schema:isPartOf": {"@id": home}}
    for name, value in values.items():
        base, iri = dataset.columns[name].base, _IN_SCHEMA.get(name, f"{home}#{quote(name, safe='')}")
        # A name that could be taken for a prefix or an address is written in full.
        term = iri if name in _CONTEXT or {*name} & {*":/@"} else name
        context[term] = (
            {"@id": iri, "@type": "@json" if base == "json" else _XSD[base]}
            if base in (*_XSD, "json")
            else iri
        )
        # JSON-LD would read a decimal, or a long integer, as a float.
        is_exact = base == "decimal" or (base == "integer" and abs(value) >= 2**53)
        document[term] = format(value, "f" if base == "decimal" else "d") if is_exact else value
    if shape:
        document["gsp:hasGeometry"] = {"gsp:asWKT": {"@value": shape, "@type": "gsp:wktLiteral"}}
    return document
