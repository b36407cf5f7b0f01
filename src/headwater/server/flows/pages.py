"""The editor's page, and a file's versions. Each route serves both flows and fragments."""

import json
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response

from headwater.flows import library
from headwater.flows.editing.comparing import compared
from headwater.flows.editing.drawing import drawn, fragment_uses
from headwater.flows.editing.palette import palette
from headwater.flows.editing.versions import ConflictError, FlowFile, tidied
from headwater.model.errors import ConfigError
from headwater.model.masking import MASK
from headwater.ontologies.devices import Devices
from headwater.server.flows.opening import BODY_BYTES, Named, deleted, draft_of
from headwater.server.running.api import latest_run, scheduler
from headwater.server.subject import allow
from headwater.server.visit import Visit, Visiting
from headwater.server.wording import segment
from headwater.store.inbox import ontology_names

router = APIRouter()
Text = Annotated[str, Form()]


def path_of(file: FlowFile) -> str:
    return f"/{file.kind}/{segment(file.name)}"


def last_parameters(visit: Visit, flow: str) -> dict[str, str]:
    """Those of its last run, but for secrets."""
    run = latest_run(visit, flow)
    return {name: value for name, value in run.parameters.items() if MASK not in value} if run else {}


@router.get("/{name}")
@allow("analyst")
def editor(visit: Visiting, file: Named, flow: str = "") -> Response:
    saved = file.read()
    uses = fragment_uses(visit.folder).get(file.name, []) if file.kind == "fragments" else []
    host = flow or next((use.name for use in uses if use.kind == "flows" and not use.within), "")
    parameters = last_parameters(visit, file.name if file.kind == "flows" else host)
    props = {
        "kind": file.kind,
        "name": file.name,
        "saved": asdict(saved),
        "drawing": asdict(drawn(draft_of(visit, file, saved.text, parameters=parameters))),
        "palette": list(map(asdict, palette())),
        "choices": _choices(visit),
        "parameters": parameters,
        "uses": list(map(asdict, uses)),
        "has_run": file.kind == "flows"
        and bool(latest_run(visit, file.name) or scheduler(visit).job(file.name)),
    }
    return visit.page("flows/editor.html", file=file, saved=saved, props=json.dumps(props))


@router.get("/{name}/yaml")
@allow("analyst")
def yaml_page(visit: Visiting, file: Named) -> Response:
    saved = file.read()
    return _yaml(visit, file, saved.text, saved.revision)


@router.post("/{name}/yaml")
@allow("analyst", body=BODY_BYTES)
def save(visit: Visiting, file: Named, text: Text = "", revision: Text = "") -> Response:
    try:
        file.save(text, revision, visit.caller.name)
    except ConfigError as error:
        return _yaml(visit, file, text, revision, 400, errors={"text": str(error)})
    except ConflictError as error:
        theirs = file.read()
        errors = {"": f"{error} Saving again will replace theirs, as shown below."}
        return _yaml(
            visit, file, text, theirs.revision, 409, errors=errors, lines=compared(theirs.text, tidied(text))
        )
    return visit.redirect(f"{path_of(file)}/yaml", "Saved.")


@router.get("/{name}/versions")
@allow("analyst")
def versions(visit: Visiting, file: Named, old: int | None = None, new: int | None = None) -> Response:
    listed = file.versions()
    new = new or listed[0].number
    old = new - 1 if old is None else old
    lines = compared(file.text_of(old) if old else "", file.text_of(new))
    return visit.page(
        "flows/versions.html", file=file, saved=file.read(), versions=listed, old=old, new=new, lines=lines
    )


@router.post("/{name}/restore")
@allow("analyst")
def restore(visit: Visiting, file: Named, number: Annotated[int, Form()], revision: Text = "") -> Response:
    file.save(file.text_of(number), revision, visit.caller.name, f"Restored version {number}")
    return visit.redirect(f"{path_of(file)}/versions", f"Version {number} is restored.")


@router.post("/{name}/delete")
@allow("analyst")
def delete(visit: Visiting, file: Named) -> Response:
    deleted(visit, file)
    done = "is as it was built in again" if file.is_also_built_in else "is deleted"
    return visit.redirect(f"/{file.kind}", f"The {file.noun} {file.name} {done}.")


def _yaml(visit: Visit, file: FlowFile, text: str, revision: str, status: int = 200, **more: Any) -> Response:
    mistakes = [] if more else drawn(draft_of(visit, file, text)).mistakes
    shown = {"file": file, "text": text, "revision": revision, "mistakes": mistakes, "lines": []}
    return visit.page("flows/yaml.html", status, **shown | more)


def _choices(visit: Visit) -> dict[str, list[str]]:
    """What the workspace has, by the name of the setting that takes one."""
    published = [name for name in visit.store.catalogue.publications(None) if not name.startswith("_")]
    return {
        "connection": sorted(visit.folder.settings.connections),
        "dataset": sorted(published),
        "ontology": sorted(ontology_names(visit.store)),
        "device": [device.name for device in Devices(visit.store).all()],
        "use": list(library.paths_of(visit.workspace.path, "fragments")),
    }
