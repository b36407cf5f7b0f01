"""Ontologies and devices in the JSON API."""

from typing import Annotated, Any

from fastapi import APIRouter, Body
from msgspec import to_builtins
from pydantic import BaseModel, ConfigDict, Field

from headwater.model.limits import MIB
from headwater.ontologies import schemas
from headwater.ontologies.checking import SCHEMA_BYTES
from headwater.ontologies.devices import Devices
from headwater.server.subject import allow
from headwater.server.visit import Visiting

router = APIRouter(prefix="/api", tags=["ontologies and devices"])

_Description = Annotated[str, Field(max_length=2000)]
_Schema = Annotated[dict[str, Any] | None, Field(alias="schema", description="A JSON Schema.")]


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid")


class OntologyField(_Model):
    name: str
    type: str = Field("string", description=f"One of {', '.join(schemas.FIELD_TYPES)}.")
    required: bool = False
    description: str = ""


class OntologyChange(_Model):
    json_schema: _Schema = None
    description: _Description | None = None


class NewOntology(_Model):
    """With fields, or else with a schema."""

    name: str
    description: _Description = ""
    fields: list[OntologyField] = []
    root_node: str | bool | None = Field(None, description="True names it after the ontology.")
    json_schema: _Schema = None


class Ontology(NewOntology):
    documents: int
    created_at: str
    last_insert_at: str | None


class DeviceChange(_Model):
    """Each list that is given takes the place of the one that it had."""

    description: _Description | None = None
    read: list[str] | None = None
    write: list[str] | None = None


class NewDevice(_Model):
    name: str
    description: _Description = ""
    read: list[str] = Field([], description="The ontologies that it may query.")
    write: list[str] = Field([], description="The ontologies that it may insert into.")


class DeviceToken(_Model):
    id: str
    label: str
    created_at: str
    joined_at: str | None
    revoked_at: str | None


class Device(NewDevice):
    created_at: str
    tokens: list[DeviceToken]


class NewDeviceToken(_Model):
    id: str
    device: str
    token: str = Field(description="This is the only time that it is shown.")


@router.get("/ontologies", summary="List the ontologies", response_model=list[Ontology])
@allow("analyst")
def ontologies(visit: Visiting) -> Any:
    return to_builtins(visit.workspace.ontologies())


@router.post("/ontologies", summary="Make an ontology", status_code=201, response_model=Ontology)
@allow("analyst", body=SCHEMA_BYTES + MIB)
def add_ontology(visit: Visiting, new: NewOntology) -> Any:
    fields = [schemas.Field(**field.model_dump()) for field in new.fields]
    return to_builtins(
        visit.workspace.add_ontology(
            new.name, fields, root_node=new.root_node, schema=new.json_schema, description=new.description
        )
    )


@router.get("/ontologies/{name}", summary="An ontology and its schema", response_model=Ontology)
@allow("analyst")
def ontology(visit: Visiting, name: str) -> Any:
    return to_builtins(visit.workspace.ontology(name))


@router.patch("/ontologies/{name}", summary="Change a schema or a description", response_model=Ontology)
@allow("analyst", body=SCHEMA_BYTES + MIB)
def change_ontology(visit: Visiting, name: str, change: OntologyChange) -> Any:
    """Every document so far must be valid under a new schema."""
    return to_builtins(
        visit.workspace.change_ontology(name, schema=change.json_schema, description=change.description)
    )


@router.delete("/ontologies/{name}", summary="Delete an ontology and its documents", status_code=204)
@allow("analyst")
def remove_ontology(visit: Visiting, name: str) -> None:
    visit.workspace.remove_ontology(name)


@router.get("/ontologies/{name}/instance", summary="Generate an example of a document")
@allow("analyst")
def instance(visit: Visiting, name: str) -> dict[str, Any]:
    return dict(visit.workspace.generate_instance(name))


@router.get("/devices", summary="List the devices", response_model=list[Device])
@allow("analyst")
def devices(visit: Visiting) -> Any:
    return to_builtins(visit.workspace.devices())


@router.post(
    "/devices", summary="Make a device and its first token", status_code=201, response_model=NewDeviceToken
)
@allow("analyst")
def add_device(visit: Visiting, new: NewDevice) -> Any:
    return to_builtins(visit.workspace.add_device(**new.model_dump()))


@router.get("/devices/{name}", summary="A device, its rights and its tokens", response_model=Device)
@allow("analyst")
def device(visit: Visiting, name: str) -> Any:
    return to_builtins(Devices(visit.store).get(name))


@router.patch("/devices/{name}", summary="Change a device's rights", response_model=Device)
@allow("analyst")
def change_device(visit: Visiting, name: str, change: DeviceChange) -> Any:
    return to_builtins(visit.workspace.change_device(name, **change.model_dump()))


@router.delete("/devices/{name}", summary="Delete a device and its tokens", status_code=204)
@allow("analyst")
def remove_device(visit: Visiting, name: str) -> None:
    visit.workspace.remove_device(name)


@router.post(
    "/devices/{name}/tokens", summary="Make a device's token", status_code=201, response_model=NewDeviceToken
)
@allow("analyst")
def add_token(
    visit: Visiting, name: str, label: Annotated[str, Body(embed=True, max_length=200)] = ""
) -> Any:
    return to_builtins(visit.workspace.add_device_token(name, label))


@router.delete(
    "/devices/{name}/tokens/{token_id}", summary="Revoke a token, ending its sessions", status_code=204
)
@allow("analyst")
def revoke_token(visit: Visiting, name: str, token_id: str) -> None:
    visit.workspace.revoke_device_token(name, token_id)
