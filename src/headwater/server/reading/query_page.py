"""The query tool. It is a plain form, which the island `query` improves on."""

import time
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Response

from headwater.access.errors import ForbiddenError, SignInError
from headwater.model.errors import HeadwaterError
from headwater.server.reading import queries
from headwater.server.reading.about import DOWNLOADS
from headwater.server.reading.cells import grid
from headwater.server.reading.queries import Language
from headwater.server.reading.readable import select_all
from headwater.server.reading.shelf import Queued, Reader
from headwater.server.subject import allow

_SHOWN_ROWS, _SHOWN_CELLS, _MAPPED_ROWS = 500, 10_000, 10_000
_SPARQL_EXAMPLES = {
    "What kinds of thing are there?": (
        "SELECT ?type (COUNT(*) AS ?things)\nWHERE { ?thing a ?type }\nGROUP BY ?type\nORDER BY DESC(?things)"
    ),
    "Places with their shapes": (
        "SELECT ?place ?name ?shape\n"
        "WHERE { ?place schema:name ?name; gsp:hasGeometry/gsp:asWKT ?shape }\nLIMIT 500"
    ),
}

router = APIRouter(prefix="/query")


def _asked(sql: str, sparql: str | None) -> tuple[Language, str]:
    return ("sql", sql) if sparql is None else ("sparql", sparql)


@router.get("")
@allow("public")
def query_page(reader: Queued, sql: str = "", sparql: str | None = None) -> Response:
    language, query = _asked(sql, sparql)
    result, problem = None, ""
    if query.strip():
        try:
            with queries.written():
                result = _result(reader, language, query)
        except (SignInError, ForbiddenError):
            raise
        except HeadwaterError as error:
            problem = str(error)
    elif language == "sql":
        reader.lane.pool.warm()
    return reader.visit.page(
        "reading/query.html",
        400 if problem else 200,
        language=language,
        query=query,
        result=result,
        problem=problem,
        limits=queries.limits_of(reader),
        sees_graph=reader.sees_graph,
        examples=_SPARQL_EXAMPLES if language == "sparql" else _sql_examples(reader),
    )


def _sql_examples(reader: Reader) -> dict[str, str]:
    readables = sorted(
        reader.all(), key=lambda own: (own.kind == "view" or not own.count, own.kind != "dataset")
    )
    examples = {f"The first rows of {own.name}": f"{select_all(own.name)} LIMIT 100" for own in readables[:2]}
    if reader.datasets():
        examples["The commonest issues"] = (
            "SELECT issue_type, count(*) AS issues\nFROM issue\nGROUP BY ALL\nORDER BY issues DESC\nLIMIT 15"
        )
    return examples


def _result(reader: Reader, language: Language, query: str) -> dict[str, Any]:
    started = time.perf_counter()
    rows = queries.ask(reader, language, query, _SHOWN_ROWS + 1)
    seconds = time.perf_counter() - started
    shown = rows.head(min(_SHOWN_ROWS, max(_SHOWN_CELLS // rows.width, 1)))
    layout, asked = queries.layout_of(shown), urlencode([(language, query)])
    forms = ["csv", "xlsx", "jsonl", "parquet", *(["geojson", "gpkg"] if layout.shapes else [])]
    return {
        "grid": grid(shown, layout),
        "more": rows.height > shown.height,
        "seconds": seconds,
        "downloads": {DOWNLOADS[form][0]: f"/query/result.{form}?{asked}" for form in forms},
        "map": f"/query/result.geojson?{asked}&first={_MAPPED_ROWS}" if layout.shapes else None,
        "mapped": _MAPPED_ROWS,
    }


@router.get("/result.{extension}")
@allow("public")
def result_download(
    reader: Queued,
    extension: str,
    sql: str = "",
    sparql: str | None = None,
    first: Annotated[int | None, Query(ge=1, le=_MAPPED_ROWS)] = None,
) -> Response:
    form = queries.checked_format(reader, extension)
    return queries.as_format(queries.ask(reader, *_asked(sql, sparql), first), form)
