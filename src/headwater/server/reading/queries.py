"""SQL, and SPARQL by its W3C protocol."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

import msgspec
import polars as pl
import shapely
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel

from headwater.access.errors import FieldError, ForbiddenError, SignInError
from headwater.flows.rows import field_names
from headwater.harvest import results
from headwater.harvest.sparql import QueryLimits, answered
from headwater.harvest.sparql_worker import PREFIXES
from headwater.model.errors import UsageError, suggest
from headwater.model.limits import GIB, MIB
from headwater.model.table import GEOMETRY
from headwater.publish.formats import Layout
from headwater.publish.pool import BusyError, SqlLimits
from headwater.publish.text import json_objects
from headwater.server.reading.about import DOWNLOADS
from headwater.server.reading.downloads import flattened, result_file, sent_once
from headwater.server.reading.records import JSON, preferred, respond
from headwater.server.reading.shelf import Queued, Reader, busy
from headwater.server.subject import allow, giving
from headwater.values.geometry import parse
from headwater.values.types import type_of

Language = Literal["sql", "sparql"]
_PUBLIC = SqlLimits(seconds=10, memory_bytes=512 * MIB, rows=100_000, result_bytes=64 * MIB)
_STAFF = SqlLimits(seconds=60, memory_bytes=2 * GIB, rows=1_000_000, result_bytes=512 * MIB)
_FORMATS = {"json": JSON} | {name: media for name, (_, media) in DOWNLOADS.items() if name != "sqlite3"}
_SOLUTIONS = {
    "json": "application/sparql-results+json",
    "xml": "application/sparql-results+xml",
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "plain": JSON,
}
_GRAPHS = {
    "ttl": "text/turtle",
    "nt": "application/n-triples",
    "xml": "application/rdf+xml",
    "jsonld": "application/ld+json",
}
_WKT = r"(?i)^(MULTI)?(POINT|LINESTRING|POLYGON)|^GEOMETRYCOLLECTION"
# GeoSPARQL's default, so a shape means the same without it.
_CRS84 = r"^<http://www\.opengis\.net/def/crs/OGC/1\.3/CRS84>\s+"
_COLUMNS = """
    SELECT concat(nullif(table_schema, 'main') || '.', table_name), column_name, data_type
    FROM information_schema.columns
    WHERE table_catalog <> 'temp' AND NOT (table_schema = 'headwater' AND starts_with(table_name, 'trace_'))
    ORDER BY table_schema DESC, table_name, ordinal_position"""

router = APIRouter(tags=["Reading"])


class Question(BaseModel):
    sql: str
    format: str = "json"


class Result(BaseModel):
    # Each one's type, by its name.
    columns: dict[str, str]
    rows: list[dict[str, Any]]


class Schema(BaseModel):
    # Each table's columns and their types.
    tables: dict[str, dict[str, str]]
    # Those that a SPARQL query need not declare.
    prefixes: dict[str, str]


def limits_of(reader: Reader) -> SqlLimits:
    return _STAFF if reader.visit.caller.is_staff else _PUBLIC


def ask(reader: Reader, language: Language, query: str, first: int | None = None) -> pl.DataFrame:
    """The whole result, or its `first` rows."""
    limits = limits_of(reader)
    if language == "sparql":
        with reader.lane.turn(), answered(reader.store, query, _sparql_limits(reader)) as answer:
            rows = pl.concat(results.frames(answer)).slice(0, first)
        return rows.with_columns(pl.selectors.string().str.replace(_CRS84, ""))
    try:
        return reader.lane.pool.query(
            query, reader.query_scope, limits._replace(rows=first, cut=True) if first else limits
        )
    except BusyError:
        raise busy() from None


def layout_of(rows: pl.DataFrame, *, shaped: bool = True) -> Layout:
    """SQL has geometry as text, so a column whose values are all WKT in degrees is taken for it."""
    columns = {name: type_of(dtype) for name, dtype in rows.schema.items()}
    for column in (column for column in rows if shaped and column.dtype == pl.String):
        given = column.drop_nulls()
        if len(given) and given.str.contains(_WKT).all():
            box = shapely.bounds(parse(given))
            if (abs(box) <= (180, 90, 180, 90)).all():
                columns[column.name] = GEOMETRY
    layout = Layout("result", columns, rows=rows.height)
    return layout._replace(shapes=sorted(layout.named("geometry"), key=lambda name: name == "point"))


@contextmanager
def written() -> Iterator[None]:
    """DuckDB has values that no format can hold."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, ArithmeticError, TypeError, ValueError):
        raise UsageError(
            "The result has a value that cannot be written, such as an infinite date. Cast it to VARCHAR."
        ) from None


def as_format(rows: pl.DataFrame, form: str) -> Response:
    if form == "gpkg":
        # It takes no two names that differ only in case.
        rows = rows.rename(dict(zip(rows.columns, field_names(rows.columns), strict=True)))
    with written():
        layout = layout_of(rows, shaped=form in ("geojson", "gpkg", "parquet"))
        if form != "json":
            return result_file(rows, layout, form)
        objects = json_objects(flattened(rows), layout.named("json")).str.join(",").item()
    columns = {name: kind.base for name, kind in layout.columns.items()}
    return respond({"columns": columns, "rows": msgspec.Raw(f"[{objects}]")})


def checked_format(reader: Reader, given: str | None) -> str:
    if given and given not in _FORMATS:
        raise FieldError("format", f"There is no format '{given}'. {suggest(given, _FORMATS)}")
    return given or preferred(reader.visit.request, _FORMATS)


async def _parameters(request: Request) -> list[tuple[str, str]]:
    """Those of the address, and of a form or a JSON object. A body that is itself a query is `query`."""
    given = request.query_params.multi_items()
    if request.method != "POST" or not await request.body():
        return given
    media = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    try:
        text = (await request.body()).decode()
        if media == "application/x-www-form-urlencoded":
            return given + parse_qsl(text, errors="strict", max_num_fields=100)
        if media == JSON:
            return [*given, *msgspec.json.decode(text, type=dict[str, str]).items()]
    except (ValueError, msgspec.DecodeError) as error:
        raise UsageError(f"The request's body cannot be read: {error}.") from None
    if media == "application/sparql-update":
        return [("update", text)]
    if media not in ("application/sparql-query", "application/sql", "text/plain"):
        raise HTTPException(415, "Send a form, a JSON object, application/sql or application/sparql-query.")
    return [*given, ("query", text)]


Parameters = Annotated[list[tuple[str, str]], Depends(_parameters)]


def _one_query(parameters: list[tuple[str, str]], *names: str) -> str:
    if len(queries := [value for name, value in parameters if name in names]) != 1:
        raise FieldError(names[0], f"Give one query, as `{names[0]}`.")
    return queries[0]


def _described(*names: str) -> dict[str, Any]:
    return {"parameters": [{"name": name, "in": "query", "schema": {"type": "string"}} for name in names]}


def _taking(media_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"content": {media_type: {"schema": schema}}}}


@router.get(
    "/api/sql",
    summary="Run one SELECT",
    response_model=Result,
    responses=giving(*_FORMATS.values()),
    openapi_extra=_described("sql", "format"),
)
@router.post(
    "/api/sql",
    summary="Run one SELECT",
    response_model=Result,
    responses=giving(*_FORMATS.values()),
    openapi_extra=_taking(JSON, Question.model_json_schema()),
)
@allow("public")
def sql(parameters: Parameters, reader: Queued) -> Response:
    """Over what the caller may see. `format` is json, csv, jsonl, geojson, gpkg, parquet or xlsx."""
    form = checked_format(reader, dict(parameters).get("format"))
    return as_format(ask(reader, "sql", _one_query(parameters, "sql", "query")), form)


@router.get("/api/sql/schema", summary="The tables and columns that a query can name")
@allow("public")
def schema(reader: Queued) -> Schema:
    def read() -> Schema:
        tables: dict[str, dict[str, str]] = {}
        for table, column, kind in ask(reader, "sql", _COLUMNS).iter_rows():
            tables.setdefault(table, {})[column] = kind
        return Schema(tables=tables, prefixes=PREFIXES)

    return reader.shelf.small.get(("schema", reader.scope), read, reader.version)


@router.get(
    "/sparql",
    summary="Query the graph",
    response_class=Response,
    responses=giving(*_SOLUTIONS.values(), *_GRAPHS.values()),
    openapi_extra=_described("query", "format"),
)
@router.post(
    "/sparql",
    summary="Query the graph",
    response_class=Response,
    responses=giving(*_SOLUTIONS.values(), *_GRAPHS.values()),
    openapi_extra=_taking("application/sparql-query", {"type": "string"}),
)
@allow("public")
def sparql(parameters: Parameters, reader: Queued) -> Response:
    """The SPARQL 1.1 Protocol, for queries only. The Accept header or `format` chooses the result's form."""
    limits, given = _sparql_limits(reader), dict(parameters)
    if "update" in given:
        raise UsageError("Only a harvest changes the graph.")
    if given.get("default-graph-uri") or given.get("named-graph-uri"):
        raise UsageError("There is only the default graph, which holds every source.")
    with reader.lane.turn(), answered(reader.store, _one_query(parameters, "query"), limits) as answer:
        offered = _GRAPHS if answer.kind == "graph" else _SOLUTIONS
        form = given.get("format") or preferred(reader.visit.request, offered)
        if form not in offered:
            raise FieldError("format", f"This result does not come as '{form}'. {suggest(form, offered)}")

        def write(path: Path) -> None:
            with path.open("wb") as file:
                answer.write(_SOLUTIONS["json"] if form == "plain" else offered[form], file)

        return sent_once(write, f"result.{form}", offered[form], "inline")


def _sparql_limits(reader: Reader) -> QueryLimits:
    """Refuses those who may not see the graph."""
    if not reader.sees_graph:
        refusal = ForbiddenError if reader.visit.caller.name else SignInError
        raise refusal("The graph is not public. An analyst or an admin can query it.")
    limits = limits_of(reader)
    return QueryLimits(limits.seconds, limits.memory_bytes, limits.rows)
