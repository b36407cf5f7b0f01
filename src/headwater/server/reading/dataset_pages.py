"""The list of datasets and tables, and each one's rows, map and description."""

from typing import Annotated, Any
from urllib.parse import quote, urlencode

import polars as pl
from fastapi import APIRouter, Query, Response

from headwater.access.errors import FieldError
from headwater.model.dataset import sql_name
from headwater.publish.pool import QueryLimitError
from headwater.server.reading import about
from headwater.server.reading.cells import grid
from headwater.server.reading.datasets import search_of
from headwater.server.reading.readable import Readable, select_all
from headwater.server.reading.search import OWN, Search
from headwater.server.reading.shelf import Reader, Reading
from headwater.server.subject import allow

_PAGE_ROWS = 50
_TESTS = {
    "eq": "is",
    "contains": "contains",
    "gte": "is at least",
    "lte": "is at most",
    "gt": "is over",
    "lt": "is under",
}
_FIRST = ("entity", "name", "reference", "organisation")
_UNSHOWN = ("prefix", "organisation-entity")
# The fields of the form that adds a filter.
_NEW = ("_field", "_test", "_value")

router = APIRouter(prefix="/datasets")


@router.get("")
@allow("public")
def datasets_page(reader: Reading, q: str = "") -> Response:
    everything = [about.summary(reader, readable) for readable in reader.all()]
    words = sql_name(q).lower().split()
    found = [
        own
        for own in everything
        if all(word in sql_name(f"{own.name} {own.title} {own.description}").lower() for word in words)
    ]
    return reader.visit.page("reading/datasets.html", found=found, total=len(everything), q=q)


@router.get("/{name}")
@allow("public")
def table_page(reader: Reading, name: str, page: Annotated[int, Query(ge=1, lt=2**40)] = 1) -> Response:
    readable, visit = reader.find(name), reader.visit
    if "_field" in visit.request.query_params:
        return _with_filter(reader)
    search = search_of(reader, "page")
    values: dict[str, Any] = _common(reader, readable, search) | {
        "page": page,
        "size": _PAGE_ROWS,
        "tests": _TESTS,
    }
    try:
        rows, count = search.page(readable, (page - 1) * _PAGE_ROWS, _PAGE_ROWS)
    except FieldError as error:
        return visit.page("reading/table.html", 400, **values, problem=str(error), fields=_ordered(readable))
    except QueryLimitError as error:
        return visit.page("reading/table.html", **values, problem=str(error), fields=[])
    names = _ordered(readable)
    shown = grid(rows, readable.layout._replace(columns={name: readable.columns[name] for name in names}))
    return visit.page("reading/table.html", **values, problem="", fields=names, grid=shown, count=count)


def _ordered(readable: Readable) -> list[str]:
    """What tells one entity from another comes first, and what is empty throughout comes last."""
    names, rows = list(readable.columns), readable.rows
    if readable.kind == "dataset" and isinstance(rows, pl.DataFrame):
        names = [name for name in dict.fromkeys([*_FIRST, *names]) if name in names and name not in _UNSHOWN]
        names.sort(key=lambda name: (rows[name].null_count() == rows.height, name in readable.shapes))
    return names


def _with_filter(reader: Reader) -> Response:
    """A form can only send fixed names, so its answer is moved to where a search spells it."""
    given = reader.visit.request.query_params
    field, test, value = (given.get(name, "") for name in _NEW)
    kept = [(name, text) for name, text in given.multi_items() if text and name not in (*_NEW, "page")]
    name = field if test == "eq" and field not in (*OWN, *_NEW, "page") else f"{field}__{test}"
    query = urlencode([*kept, (name, value)] if value else kept)
    return reader.visit.redirect(quote(reader.visit.request.scope["path"]) + (query and f"?{query}"))


@router.get("/{name}/map")
@allow("public")
def map_page(reader: Reading, name: str) -> Response:
    readable, search = reader.find(name), search_of(reader, "page", "sort")
    values = _common(reader, readable, search)
    found = search.positions(readable)
    placed, props = 0, {}
    if readable.shapes:
        placed = readable.spatial.placed(found)
        props = {
            "label": f"Map of {values['about'].title}",
            "tiles": f"/api/datasets/{quote(readable.name)}/tiles/{{z}}/{{x}}/{{y}}.mvt{values['searched']}",
            "bounds": readable.spatial.extent(found),
            "features": f"/ogc/collections/{quote(readable.name)}/items/",
            "dataset": readable.name if readable.kind == "dataset" else None,
        }
    count = readable.count if found is None else len(found)
    return reader.visit.page("reading/map.html", **values, props=props, placed=placed, count=count)


@router.get("/{name}/about")
@allow("public")
def about_page(reader: Reading, name: str) -> Response:
    readable = reader.find(name)
    try:
        fields = {name: kind.base for name, kind in readable.columns.items()}
    except QueryLimitError:
        fields = {}
    return reader.visit.page(
        "reading/about.html",
        **_common(reader, readable, Search()),
        fields=fields,
        sources=about.sources(readable),
        downloads={about.DOWNLOADS[end][0]: path for end, path in about.downloads(readable).items()},
    )


def _common(reader: Reader, readable: Readable, search: Search) -> dict[str, Any]:
    """With each part of the search, in words, and the address of this page without it."""
    given = [(n, text) for n, text in reader.visit.request.query_params.multi_items() if text and n != "page"]
    filters = [
        (_in_words(name, text), "?" + urlencode([other for other in given if other != (name, text)]))
        for name, text in given
        if name != "sort" and any(search)
    ]
    return {
        "about": about.summary(reader, readable),
        "home": f"/datasets/{quote(readable.name)}",
        "search": search,
        "given": given,
        "searched": f"?{urlencode(given)}" if any(search) else "",
        "filters": filters,
        "query": "/query?" + urlencode({"sql": f"{select_all(readable.name)} LIMIT 100"}),
    }


def _in_words(name: str, text: str) -> str:
    if name in OWN:
        own = {"q": f"“{text}”", "resource": f"From the file {text[:8]}"}
        return own.get(name, "Within an area")
    [(field, test, _)] = Search.of([(name, text)]).conditions
    return f"{field} {_TESTS[test]} {text}"
