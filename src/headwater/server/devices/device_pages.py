"""The pages for devices and their tokens."""

from typing import Annotated

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel

from headwater.access.errors import FieldError
from headwater.ontologies.broker import BASE
from headwater.ontologies.devices import Devices, NewToken
from headwater.server.subject import allow
from headwater.server.visit import Visit, Visiting
from headwater.store.inbox import ontology_names

router = APIRouter(prefix="/devices")


class _Device(BaseModel):
    name: str = ""
    description: str = ""
    read: list[str] = []
    write: list[str] = []


@router.get("")
@allow("analyst")
def devices(visit: Visiting) -> Response:
    return visit.page("devices/devices.html", devices=visit.workspace.devices())


@router.get("/new")
@allow("analyst")
def new(visit: Visiting, ontology: str = "") -> Response:
    return _form(visit, _Device(write=[ontology]), {})


@router.post("/new")
@allow("analyst")
def add(visit: Visiting, form: Annotated[_Device, Form()]) -> Response:
    try:
        token = visit.workspace.add_device(**form.model_dump() | {"name": form.name.strip()})
    except FieldError as error:
        return _form(visit, form, {error.field: str(error)})
    return _page(visit, token.device, token)


@router.get("/{name}")
@allow("analyst")
def device(visit: Visiting, name: str) -> Response:
    return _page(visit, name)


@router.post("/{name}")
@allow("analyst")
def change(visit: Visiting, name: str, form: Annotated[_Device, Form()]) -> Response:
    visit.workspace.change_device(name, **form.model_dump(exclude={"name"}))
    return visit.redirect(f"/devices/{name}", "The changes are saved.")


@router.post("/{name}/tokens")
@allow("analyst")
def add_token(visit: Visiting, name: str, label: Annotated[str, Form(max_length=200)] = "") -> Response:
    return _page(visit, name, visit.workspace.add_device_token(name, label))


@router.post("/{name}/tokens/{token_id}/revoke")
@allow("analyst")
def revoke_token(visit: Visiting, name: str, token_id: str) -> Response:
    visit.workspace.revoke_device_token(name, token_id)
    return visit.redirect(f"/devices/{name}", "The token is revoked, and its sessions have ended.")


@router.post("/{name}/delete")
@allow("analyst")
def remove(visit: Visiting, name: str) -> Response:
    visit.workspace.remove_device(name)
    return visit.redirect("/devices", f"The device {name} is deleted.")


def _form(visit: Visit, form: _Device, errors: dict[str, str]) -> Response:
    status, names = 400 if errors else 200, ontology_names(visit.store)
    return visit.page("devices/new_device.html", status, device=form, ontologies=names, errors=errors)


def _page(visit: Visit, name: str, token: NewToken | None = None) -> Response:
    """A new token is shown in the reply to its form, so that no address or cookie ever holds it."""
    own, names = Devices(visit.store).get(name), ontology_names(visit.store)
    response = visit.page(
        "devices/device.html", device=own, ontologies=names, token=token, broker=visit.url + BASE
    )
    response.headers["Cache-Control"] = "no-store"
    return response
