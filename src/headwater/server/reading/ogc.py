"""OGC API Features, part 1, for whatever has geometry."""

from typing import Annotated, Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import polars as pl
from fastapi import APIRouter, Query, Response

from headwater.access.errors import FieldError, NotFoundError
from headwater.publish.formats import Layout
from headwater.server.reading import about, records, spatial
from headwater.server.reading.datasets import MOST_ROWS, SEARCHED, Offset, search_of
from headwater.server.reading.readable import Readable
from headwater.server.reading.records import GEOJSON, HTML, JSON, Record, respond
from headwater.server.reading.search import whole_number
from headwater.server.reading.shelf import Reader, Reading
from headwater.server.subject import allow, giving

_CRS84 = "http://www.opengis.net/def/crs/OGC/1.3/CRS84"
_CONFORMS = [f"http://www.opengis.net/spec/ogcapi-features-1/1.0/conf/{name}" for name in ("core", "geojson")]
_SCHEMA = "application/xml"
_XSD = "http://www.w3.org/2001/XMLSchema"
_TYPES = {
    "integer": "long",
    "float": "double",
    "decimal": "double",
    "flag": "boolean",
    "date": "date",
    "timestamp": "dateTime",
}

router = APIRouter(prefix="/ogc", tags=["OGC API Features"])


def _link(reader: Reader, rel: str, path: str, media_type: str = JSON) -> Record:
    return {"rel": rel, "href": reader.visit.url + path, "type": media_type}


def _home(readable: Readable) -> str:
    return f"/ogc/collections/{quote(readable.name)}"


def _find(reader: Reader, name: str) -> Readable:
    if not (readable := reader.find(name)).shapes:
        raise NotFoundError(f"{readable.name} has no geometry, so it is not a collection of features.")
    return readable


@router.get("", summary="The landing page")
@router.get("/", include_in_schema=False)
@allow("public")
def landing(reader: Reading) -> dict[str, Any]:
    links = [
        _link(reader, "self", "/ogc"),
        _link(reader, "service-desc", "/openapi.json", "application/vnd.oai.openapi+json;version=3.1"),
        _link(reader, "conformance", "/ogc/conformance"),
        _link(reader, "data", "/ogc/collections"),
    ]
    return {"title": reader.visit.server.settings.title, "links": links}


@router.get("/conformance", summary="The parts of the standard that are met")
@allow("public")
def conformance() -> dict[str, list[str]]:
    return {"conformsTo": _CONFORMS}


@router.get("/collections", summary="The datasets and tables that have geometry")
@allow("public")
def collections(reader: Reading) -> dict[str, Any]:
    found = [_collection(reader, readable) for readable in reader.all() if readable.shapes]
    return {"links": [_link(reader, "self", "/ogc/collections")], "collections": found}


@router.get("/collections/{name}", summary="One collection")
@allow("public")
def collection(reader: Reading, name: str) -> dict[str, Any]:
    return _collection(reader, _find(reader, name))


def _collection(reader: Reader, readable: Readable) -> Record:
    summary, sources, home = about.summary(reader, readable), about.sources(readable), _home(readable)
    licences = {source.licence_url: source.licence for source in sources if source.licence_url}
    extent = (
        readable.made.get("extent", readable.spatial.extent) if readable.count <= spatial.MOST_ROWS else None
    )
    described = {
        "id": readable.name,
        "title": summary.title,
        "description": summary.description,
        "attribution": " ".join(dict.fromkeys(filter(None, (source.attribution for source in sources)))),
        "itemType": "feature",
        "crs": [_CRS84],
        "extent": extent and {"spatial": {"bbox": [extent], "crs": _CRS84}},
        "links": [
            _link(reader, "self", home),
            _link(reader, "items", f"{home}/items", GEOJSON),
            # Relations have no case, but older versions of GDAL know only this spelling.
            _link(reader, "describedBy", f"{home}/schema", _SCHEMA),
            _link(reader, "alternate", f"/datasets/{quote(readable.name)}", HTML),
            *({"rel": "license", "href": url, "type": HTML, "title": text} for url, text in licences.items()),
        ],
    }
    return {name: value for name, value in described.items() if value}


@router.get(
    "/collections/{name}/schema",
    summary="The XML Schema of a collection's fields",
    response_class=Response,
    responses=giving(_SCHEMA),
)
@allow("public")
def feature_schema(reader: Reading, name: str) -> Response:
    """For GDAL, which would guess types from the first page, or cut a JSON Schema's integers to 32 bits."""
    readable = _find(reader, name)
    schema = Element("xs:schema", {"xmlns:xs": _XSD, "xmlns:gml": "http://www.opengis.net/gml/3.2"})
    SubElement(
        schema, "xs:element", name="feature", type="featureType", substitutionGroup="gml:AbstractFeature"
    )
    content = SubElement(SubElement(schema, "xs:complexType", name="featureType"), "xs:complexContent")
    fields = SubElement(SubElement(content, "xs:extension", base="gml:AbstractFeatureType"), "xs:sequence")
    # GDAL makes a field `id` of its own from features' ids that are text.
    has_own_id = readable.key and readable.columns[readable.key].base == "text"
    for column, kind in _layout(readable).columns.items():
        if column != readable.shapes[0] and not (column == "id" and has_own_id):
            SubElement(
                fields, "xs:element", name=column, type=f"xs:{_TYPES.get(kind.base, 'string')}", minOccurs="0"
            )
    return Response(tostring(schema), media_type=_SCHEMA)


def _layout(readable: Readable) -> Layout:
    """GDAL would list a first field named `id` twice."""
    columns = dict(sorted(readable.columns.items(), key=lambda column: column[0] == "id"))
    return readable.layout._replace(columns=columns)


@router.get(
    "/collections/{name}/items",
    summary="A collection's features",
    response_class=Response,
    responses=giving(GEOJSON),
    openapi_extra=SEARCHED,
)
@allow("public")
def items(
    reader: Reading, name: str, limit: Annotated[int, Query(ge=1)] = 10, offset: Offset = 0
) -> Response:
    """Features have no time, so every `datetime` matches. Any other parameter is a field."""
    readable, visit = _find(reader, name), reader.visit
    for parameter in ("crs", "bbox-crs"):
        if visit.request.query_params.get(parameter, _CRS84) != _CRS84:
            raise FieldError(parameter, f"The only CRS is {_CRS84}.")
    search = search_of(reader, "limit", "offset", "f", "datetime", "crs", "bbox-crs")
    rows, count = search.page(readable, offset, min(limit, MOST_ROWS))
    links = [_link(reader, "self", visit.link(), GEOJSON), _link(reader, "collection", _home(readable))]
    if offset + rows.height < count:
        links.append(_link(reader, "next", visit.link(offset=offset + rows.height), GEOJSON))
    head = {
        "type": "FeatureCollection",
        "numberMatched": count,
        "numberReturned": rows.height,
        "links": links,
    }
    return respond(head | {"features": records.features(rows, _layout(readable), readable.key)}, GEOJSON)


@router.get(
    "/collections/{name}/items/{wanted:path}",
    summary="One feature",
    response_class=Response,
    responses=giving(GEOJSON),
)
@allow("public")
def item(reader: Reading, name: str, wanted: str) -> Response:
    """By its entity or its table's key, or else by its position."""
    readable = _find(reader, name)
    if not (rows := _identified(readable, wanted)).height:
        raise NotFoundError(f"{readable.name} has no feature '{wanted}'.")
    links = [
        _link(reader, "self", reader.visit.link(), GEOJSON),
        _link(reader, "collection", _home(readable)),
    ]
    return respond(records.features(rows, _layout(readable), readable.key)[0] | {"links": links}, GEOJSON)


def _identified(readable: Readable, wanted: str) -> pl.DataFrame:
    number = whole_number(wanted)
    if readable.key and readable.columns[readable.key].base == "text":
        return readable.having(readable.key, pl.Series([wanted]))
    if number is None or not (readable.key or 0 < number <= readable.count):
        return pl.DataFrame()
    return (
        readable.having(readable.key, pl.Series([number]))
        if readable.key
        else readable.take(np.array([number - 1]))
    )
