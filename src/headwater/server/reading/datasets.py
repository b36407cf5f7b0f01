"""The API for datasets and tables: what there is, searching, downloads and tiles."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel

from headwater.access.errors import FieldError, NotFoundError
from headwater.model.errors import suggest
from headwater.server.reading import about, records, tiles
from headwater.server.reading.downloads import download
from headwater.server.reading.records import GEOJSON, JSON, MEDIA, preferred, respond
from headwater.server.reading.search import Search
from headwater.server.reading.shelf import Queued, Reader, Reading
from headwater.server.subject import allow, giving

MOST_ROWS = 10_000
Limit = Annotated[int, Query(ge=0, le=MOST_ROWS)]
Offset = Annotated[int, Query(ge=0, lt=2**53)]
_TILE = "application/vnd.mapbox-vector-tile"
_PAGING = ("limit", "offset", "format")
_SEARCH = {
    "q": "Words that must each be in some field, in any case.",
    "bbox": "west,south,east,north in degrees.",
    "intersects": "A shape as WKT, in degrees.",
    "resource": "The SHA-256 of a file, for the rows that came from it.",
    "sort": "A field, with - before it for descending order.",
}
SEARCHED = {
    "parameters": [
        {"name": name, "in": "query", "description": text, "schema": {"type": "string"}}
        for name, text in _SEARCH.items()
    ]
}

router = APIRouter(prefix="/api", tags=["Reading"])


class Page(BaseModel):
    # How many rows match.
    count: int
    next: str | None
    rows: list[dict[str, Any]]


def search_of(reader: Reader, *besides: str) -> Search:
    return Search.of(reader.visit.request.query_params.multi_items(), besides)


@router.get("/datasets", summary="The datasets and tables that the caller may see")
@allow("public")
def list_datasets(reader: Reading) -> list[about.Summary]:
    return [about.summary(reader, readable) for readable in reader.all()]


@router.get("/datasets/{name}", summary="A dataset's fields, sources and downloads")
@allow("public")
def describe_dataset(reader: Reading, name: str) -> about.Description:
    return about.described(reader, reader.find(name))


@router.get(
    "/datasets/{name}/rows",
    summary="Search a dataset or a table",
    response_model=Page,
    responses=giving(GEOJSON),
    openapi_extra=SEARCHED,
)
@allow("public")
def search_rows(
    reader: Reading,
    name: str,
    limit: Limit = 100,
    offset: Offset = 0,
    format: Literal["json", "geojson"] | None = None,
) -> Response:
    """Any other parameter is a field, alone or with `__gt`, `__gte`, `__lt`, `__lte` or `__contains`."""
    readable, form = (
        reader.find(name),
        format or preferred(reader.visit.request, {"json": JSON, "geojson": GEOJSON}),
    )
    rows, count = search_of(reader, *_PAGING).page(readable, offset, limit)
    found = (
        records.features(rows, readable.layout, readable.key)
        if form == "geojson"
        else records.records(rows, readable.layout)
    )
    return _page(reader, form, found, count, offset)


@router.get(
    "/entities",
    summary="Search the entities of every dataset",
    response_model=Page,
    responses=giving(GEOJSON),
    openapi_extra=SEARCHED,
)
@allow("public")
def search_entities(
    reader: Reading,
    dataset: Annotated[list[str] | None, Query()] = None,
    limit: Limit = 100,
    offset: Offset = 0,
    format: Literal["json", "geojson"] | None = None,
) -> Response:
    """As a search of one dataset, over each in turn that has the fields asked about."""
    search, named = search_of(reader, "dataset", *_PAGING), {reader.find(name).name for name in dataset or ()}
    form = format or preferred(reader.visit.request, {"json": JSON, "geojson": GEOJSON})
    chosen = [own for own in reader.datasets() if not named or own.name in named]
    # Where none suits, the first says why.
    suited = [own for own in chosen if search.suits(own)] or chosen[:1]
    if search.sort and len(suited) > 1:
        raise FieldError("sort", "Only one dataset at a time can be sorted. Name it with `dataset`.")
    found: list[records.Record] = []
    count = 0
    for own in suited:
        rows, total = search.page(own, max(offset - count, 0), limit - len(found))
        count += total
        if form == "geojson":
            shown = records.features(rows, own.layout, own.key)
            found += [each | {"properties": {"dataset": own.name} | each["properties"]} for each in shown]
        else:
            found += [{"dataset": own.name} | each for each in records.records(rows, own.layout)]
    return _page(reader, form, found, count, offset)


def _page(reader: Reader, form: str, found: list[records.Record], count: int, offset: int) -> Response:
    end = offset + len(found)
    head = {
        "count": count,
        "next": reader.visit.url + reader.visit.link(offset=end) if found and end < count else None,
    }
    body = (
        {"type": "FeatureCollection", **head, "features": found}
        if form == "geojson"
        else head | {"rows": found}
    )
    return respond(body, MEDIA[form])


@router.get(
    "/datasets/{name}/download.{extension}",
    summary="A whole dataset or table as a file",
    response_class=Response,
    responses=giving(*(media_type for _, media_type in about.DOWNLOADS.values())),
)
@allow("public")
def download_dataset(reader: Queued, name: str, extension: str) -> Response:
    """`extension` is csv, geojson, gpkg, parquet, jsonl, xlsx or sqlite3."""
    readable = reader.find(name)
    if extension not in (offered := about.downloads(readable)):
        raise NotFoundError(f"{readable.name} does not come as '{extension}'. {suggest(extension, offered)}")
    return download(reader, readable, extension)


@router.get(
    "/datasets/{name}/tiles/{z}/{x}/{y}.mvt",
    summary="A vector tile",
    response_class=Response,
    responses=giving(_TILE),
    openapi_extra=SEARCHED,
)
@allow("public")
def vector_tile(
    reader: Reading, name: str, z: Annotated[int, Path(ge=0, le=tiles.MOST_ZOOM)], x: int, y: int
) -> Response:
    """Its layer `rows` has an `id` for each feature. Those too small to draw are points, with a `count`."""
    readable, search = reader.find(name), search_of(reader, "sort")
    if not (0 <= x < 2**z and 0 <= y < 2**z):
        raise NotFoundError(f"At zoom {z}, x and y are from 0 to {2**z - 1}.")
    headers = {"ETag": f'"{readable.version}"', "Cache-Control": "private, no-cache"}
    if headers["ETag"] in reader.visit.request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    key = readable.name, readable.version, search, z, x, y
    tile = reader.shelf.tiles.get(
        key, lambda: tiles.tile(readable.spatial, search.positions(readable), z, x, y)
    )
    return Response(tile, 200, headers, _TILE)
