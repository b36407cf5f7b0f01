"""The lists of flows and fragments, and the ways to make one."""

from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile

from headwater.access.errors import FieldError
from headwater.flows import library
from headwater.flows.editing.drawing import Draft, fragment_uses
from headwater.flows.editing.edits import Set, edited
from headwater.flows.editing.patching import parsed
from headwater.flows.editing.versions import Kind, last_saves, saved_by, tidied
from headwater.flows.streamsets.export import EXPORT_BYTES
from headwater.model.errors import UsageError
from headwater.server.flows.opening import file_of, imported, kind_of
from headwater.server.subject import allow
from headwater.server.visit import Visit, Visiting
from headwater.server.wording import segment

router = APIRouter()
Text = Annotated[str, Form()]


@router.get("/flows")
@allow("analyst")
def flows(visit: Visiting, q: str = "", mine: bool = False) -> Response:
    everything, own = visit.workspace.flows(), saved_by(visit.store, "flows", visit.caller.name)
    fitting = [flow for flow in everything if q.strip().lower() in f"{flow.name} {flow.description}".lower()]
    made = [flow for flow in everything if not flow.built_in or flow.last_run]
    return visit.page(
        "flows/flows.html",
        flows=[flow for flow in fitting if flow in made and (flow.name in own or not mine)],
        built_in=[flow for flow in fitting if flow not in made],
        totals=(len(made), sum(flow.name in own for flow in made)),
        saves=last_saves(visit.store, "flows"),
        mine=mine,
    )


@router.get("/fragments")
@allow("analyst")
def fragments(visit: Visiting) -> Response:
    paths = library.paths_of(visit.workspace.path, "fragments")
    return visit.page(
        "flows/fragments.html",
        fragments=[
            (name, _description(visit, name), library.is_built_in(path)) for name, path in paths.items()
        ],
        uses=fragment_uses(visit.folder),
        saves=last_saves(visit.store, "fragments"),
    )


@router.get("/new/flow")
@router.get("/new/fragment")
@allow("analyst")
def new(visit: Visiting, like: str = "") -> Response:
    assert visit.route
    return _new(visit, "flows" if visit.route.path.endswith("flow") else "fragments", values={"like": like})


@router.post("/flows")
@router.post("/fragments")
@allow("analyst")
def create(visit: Visiting, name: Text = "", description: Text = "", like: Text = "") -> Response:
    kind = kind_of(visit)
    file, about = file_of(visit, kind, name.strip()), tidied(description).strip()
    text = file_of(visit, kind, like).read().text if like else "stages:\n"
    if about:
        text = edited(Draft(visit.folder, file, text), [Set("set", "", "description", about)]).text
    try:
        file.save(text, None, visit.caller.name, f"Copied from {like}" if like else "Created")
    except FieldError as error:
        values = {"name": name, "description": description, "like": like}
        return _new(visit, kind, 400, values=values, errors={error.field: str(error)})
    return visit.redirect(f"/{kind}/{segment(file.name)}")


@router.get("/new/import")
@allow("analyst")
def import_page(visit: Visiting) -> Response:
    return visit.page("flows/import.html")


@router.post("/new/import")
@allow("analyst", body=EXPORT_BYTES)
def import_streamsets(visit: Visiting, export: UploadFile | None = None, name: Text = "") -> Response:
    try:
        return visit.page("flows/imported.html", 201, result=imported(visit, export, name))
    except FieldError as error:
        return visit.page("flows/import.html", 400, values={"name": name}, errors={error.field: str(error)})


def _new(visit: Visit, kind: Kind, status: int = 200, **shown: dict[str, str]) -> Response:
    others = list(library.paths_of(visit.workspace.path, kind))
    return visit.page("flows/new.html", status, kind=kind, others=others, **shown)


def _description(visit: Visit, name: str) -> str:
    file = file_of(visit, "fragments", name)
    try:
        return str(parsed(file.read().text, file.shown).get("description") or "")
    except UsageError as error:
        return str(error)
