"""The home page, which differs by role, and the page that describes the API."""

from collections import defaultdict
from typing import Any

from fastapi import APIRouter, Response

from headwater.access.accounts import Accounts
from headwater.server.about import described
from headwater.server.reading import about
from headwater.server.reading.shelf import Reading
from headwater.server.subject import allow
from headwater.server.visit import Visit, Visiting

router = APIRouter()
_LATEST = 6


@router.get("/")
@allow("public")
def home(reader: Reading) -> Response:
    visit = reader.visit
    datasets = [about.summary(reader, own) for own in reader.datasets()]
    subjects = visit.request.app.state.pages.subjects
    return visit.page(
        "accounts/home.html",
        is_empty=not (datasets or reader.all()),
        latest=sorted(datasets, key=lambda own: own.published_at, reverse=True)[:_LATEST],
        figures=[figure for subject in subjects if subject.figures for figure in subject.figures(visit)],
        has_admin=Accounts(visit.store.catalogue).has_admin(),
        organisation=_organisation(visit),
    )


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
