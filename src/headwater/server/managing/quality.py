"""Each organisation's quality report, and adding an organisation."""

import csv
import io
import re
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Response
from fastapi.responses import HTMLResponse
from markupsafe import Markup
from msgspec import to_builtins
from pydantic import BaseModel, Field

from headwater.access.errors import FieldError, NotFoundError
from headwater.api.managing.quality import Report, report
from headwater.server.assets import STATIC
from headwater.server.managing.manager import Manager, Managing, PageNumber, page_of
from headwater.server.managing.progress import Json
from headwater.server.subject import allow
from headwater.server.wording import segment
from headwater.store.store import EDITS
from headwater.workspace.organisations import CURIE, list_organisation

api = APIRouter(prefix="/api", tags=["managing"])
pages = APIRouter()

_SIZE = 50
# Lines of each fault.
_ON_PAGE, _IN_FILE, _IN_LIST = 5, 500, 100_000


class NewOrganisation(BaseModel):
    name: str = ""
    organisation: str = Field("", description="A CURIE, such as council:ABC. By default, made from the name.")


def _report(manager: Manager, curie: str, most: int) -> Report:
    caller, known = manager.visit.caller, manager.known
    endpoints, names, current = known.overview
    is_known = curie in names or curie in current or any(curie in own.organisations for own in endpoints)
    if not (is_known if caller.is_staff else curie == caller.organisation):
        raise NotFoundError(f"There is no report for '{curie}'.")
    return known.get(("report", curie, most), lambda context: report(context, known.overview, curie, most))


def _add(manager: Manager, asked: NewOrganisation) -> str:
    name = " ".join(asked.name.split())
    words = "-".join(re.findall(r"\w+", name.lower()))
    curie = asked.organisation.strip() or f"organisation:{words}"
    if not words or len(name) > 200 or not name.isprintable():
        raise FieldError("name", "Give the organisation's name, in up to 200 characters.")
    if not CURIE.fullmatch(curie) or len(curie) > 220 or ".." in curie:
        raise FieldError("organisation", "Write its identifier with no spaces, such as council:ABC.")
    with manager.visit.store.locked(EDITS):
        folder = manager.visit.server.folder()
        for twin in (own for own in folder.organisations if own.curie.lower() == curie.lower()):
            raise FieldError("organisation", f"{twin.curie} is listed already, as {twin.name or 'itself'}.")
        list_organisation(folder, curie, name)
    return curie


def _as_csv(found: Report) -> str:
    def inert(text: str) -> str:
        """A spreadsheet would run a publisher's cell as a formula."""
        return f"'{text}" if re.match(r"[=+@\t\r]|-(?![\d. ]*$)", text) else text

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["dataset", "file", "url", "line", "column", "value", "severity", "what to fix"])
    for file in found.files:
        named = file.dataset, file.resource, " ".join(file.urls)
        writer.writerows(
            [*named, own.line, inert(fault.column), inert(own.value), fault.severity, fault.message]
            for fault in file.faults
            for own in fault.examples
        )
    return text.getvalue()


@api.get("/quality", summary="Each organisation's errors and warnings, in its current files")
@allow("analyst")
def list_standings(manager: Managing) -> list[Json]:
    return list(to_builtins(manager.known.standings))


@api.get("/quality/{organisation:path}", summary="An organisation's quality report")
@allow("analyst", "provider")
def show_report(manager: Managing, organisation: str) -> Json:
    return dict(to_builtins(_report(manager, organisation, _IN_FILE)))


@api.post("/organisations", status_code=201, summary="Add an organisation")
@allow("analyst")
def add_organisation(manager: Managing, asked: NewOrganisation) -> Json:
    return {"organisation": _add(manager, asked)}


@pages.get("/quality")
@allow("analyst", "provider")
def standings_page(manager: Managing, q: str = "", page: PageNumber = 1) -> Response:
    if not (caller := manager.visit.caller).is_staff:
        return manager.visit.redirect(f"/quality/{segment(caller.organisation)}")
    standings = manager.known.standings
    found = [own for own in standings if q.lower() in f"{own.name} {own.organisation}".lower()]
    paging = page, _SIZE, len(found)
    return manager.page("standings", standings=standings, shown=page_of(found, page, _SIZE), paging=paging)


@pages.get("/quality/{organisation:path}")
@allow("analyst", "provider")
def report_page(
    manager: Managing, organisation: str, download: Literal["html", "csv"] | None = None
) -> Response:
    found = _report(manager, organisation, {None: _ON_PAGE, "html": _IN_FILE, "csv": _IN_LIST}[download])
    if download is None:
        return manager.page("report", report=found)
    name = re.sub(r"[^A-Za-z0-9]+", "-", f"quality {organisation} {found.day}")
    headers = {"Content-Disposition": f'attachment; filename="{name}.{download}"'}
    if download == "csv":
        return Response(_as_csv(found).encode("utf-8-sig"), media_type="text/csv", headers=headers)
    style = Markup("".join((STATIC / own).read_text("utf-8") for own in ("headwater.css", "managing.css")))
    return HTMLResponse(manager.page("report_file", report=found, style=style).body, headers=headers)


@pages.get("/organisations/new")
@allow("analyst")
def new_organisation(manager: Managing) -> Response:
    return manager.page("organisation")


@pages.post("/organisations/new")
@allow("analyst")
def add(manager: Managing, asked: Annotated[NewOrganisation, Form()]) -> Response:
    try:
        curie = _add(manager, asked)
    except FieldError as error:
        return manager.page("organisation", 400, values=asked.model_dump(), errors={error.field: str(error)})
    query = urlencode({**manager.visit.request.query_params, "organisation": curie})
    return manager.visit.redirect(f"/endpoints/new?{query}", f"{asked.name.strip()} is added, as {curie}.")
