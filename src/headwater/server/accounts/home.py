"""The home page, which differs by role, and the page that describes the API."""

from collections import defaultdict
from typing import Any, NamedTuple

import msgspec
from fastapi import APIRouter, Response

from headwater.access.accounts import Accounts
from headwater.access.public import marked
from headwater.model.built import Built
from headwater.server.about import described
from headwater.server.subject import allow
from headwater.server.visit import Visit, Visiting
from headwater.store.catalogue import Publication

router = APIRouter()
_LATEST = 6


class _Published(NamedTuple):
    name: str
    entities: int
    published_at: str
    is_public: bool


@router.get("/")
@allow("public")
def home(visit: Visiting) -> Response:
    catalogue, pages = visit.store.catalogue, visit.request.app.state.pages
    public = marked(catalogue)
    seen = [
        found
        for found in catalogue.publications(None).values()
        if visit.caller.is_staff or public.has(found.kind, found.name)
    ]
    datasets = sorted(
        (found for found in seen if found.kind == "dataset"), key=lambda d: d.published_at, reverse=True
    )
    return visit.page(
        "accounts/home.html",
        is_empty=not seen,
        latest=[
            _Published(found.name, _entities(found), found.published_at, found.name in public.datasets)
            for found in datasets[:_LATEST]
        ],
        figures=[
            figure for subject in pages.subjects if subject.figures for figure in subject.figures(visit)
        ],
        has_admin=Accounts(catalogue).has_admin(),
        organisation=_organisation(visit),
    )


def _entities(dataset: Publication) -> int:
    return msgspec.json.decode(dataset.details, type=Built).summary.entities


def _organisation(visit: Visit) -> str:
    if not (curie := visit.caller.organisation):
        return ""
    return next((found.name for found in visit.folder.organisations if found.curie == curie), "") or curie


@router.get("/reference")
@allow("public")
def reference(visit: Visiting) -> Response:
    groups: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for path, operations in described(visit.request.app)["paths"].items():
        for method, operation in operations.items():
            if visit.caller.is_staff or {"public", visit.caller.role} & set(operation["x-roles"]):
                groups[operation.get("tags", ["Other"])[0]].append(
                    {**operation, "method": method, "path": path}
                )
    return visit.page("accounts/reference.html", groups=groups)
