"""What the editor asks of the server. Each route of `router` serves both flows and fragments."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Form, HTTPException, Query, UploadFile
from pydantic import BaseModel, Field

from headwater.flows.editing.changes import Record
from headwater.flows.editing.comparing import Line, compared, merged
from headwater.flows.editing.drawing import Drawing, drawn
from headwater.flows.editing.edits import Edit, edited
from headwater.flows.editing.palette import StageType, palette
from headwater.flows.editing.previews import Asking, Preview, Previews
from headwater.flows.editing.rejects import Rejects, rejects_of
from headwater.flows.editing.versions import ConflictError, Saved, Version, tidied
from headwater.flows.streamsets.export import EXPORT_BYTES
from headwater.server.flows.opening import BODY_BYTES, Named, deleted, draft_of, file_of, imported
from headwater.server.subject import allow
from headwater.server.visit import Visiting

flows = APIRouter(prefix="/api", tags=["flows"])
router = APIRouter(tags=["flows"])

Page = Annotated[int, Query(ge=1, le=10_000_000)]
_MOST_EDITS = 500


class Save(BaseModel):
    text: str = Field(description="The YAML.")
    revision: str | None = Field(
        None, description="That of the text that was edited. With none, it must be new."
    )


class Diverged(BaseModel):
    text: str
    base: str = Field(description="The text that it was edited from.")


class Comparison(BaseModel):
    saved: Saved
    lines: list[Line]
    merged: str | None = Field(description="With the changes of both, unless they touch.")


class Unsaved(BaseModel):
    text: str | None = Field(None, description="The YAML, if not that which is saved.")
    parameters: dict[str, str] = {}


class Editing(Unsaved):
    within: str = Field("", description="A fragment that the flow defines in its own file.")
    edits: list[Annotated[Edit, Field(discriminator="do")]] = Field([], max_length=_MOST_EDITS)


class Host(BaseModel):
    name: str
    text: str | None = None


class Trying(Unsaved):
    host: Host | None = Field(
        None, description="For a fragment, a flow that uses it, whose parameters are given."
    )
    stage: str = Field("", description="To see rows before and after it. In a fragment, as in streets/types.")
    record: Record | None = Field(None, description="To follow it.")
    asking: Asking = Field(
        "new", description="Which origins to ask: none, those with no recent sample, or all."
    )


@flows.get("/stages", summary="The types of stage, with their settings")
@allow("analyst")
def stage_types() -> list[StageType]:
    return palette()


@flows.post("/flows/import", status_code=201, summary="Make a flow of a StreamSets export")
@allow("analyst", body=EXPORT_BYTES)
def import_streamsets(
    visit: Visiting, export: UploadFile, name: Annotated[str, Form()] = ""
) -> dict[str, Any]:
    return dict(msgspec.to_builtins(imported(visit, export, name)))


@flows.get("/flows/{name}/rejected", summary="A flow's rejected rows, with their reasons")
@allow("analyst")
def rejected(visit: Visiting, file: Named, page: Page = 1, q: str = "") -> Rejects:
    file.read()
    return rejects_of(visit.store, file.name, page, q)


@router.get("/{name}", summary="Its YAML")
@allow("analyst")
def read(file: Named) -> Saved:
    return file.read()


@router.put("/{name}", summary="Save its YAML, unless someone else has meanwhile (412)")
@allow("analyst", body=BODY_BYTES)
def save(visit: Visiting, file: Named, given: Save) -> Saved:
    try:
        return file.save(given.text, given.revision, visit.caller.name)
    except ConflictError as error:
        raise HTTPException(412, str(error)) from None


@router.delete("/{name}", status_code=204, summary="Delete its file")
@allow("analyst")
def delete(visit: Visiting, file: Named) -> None:
    deleted(visit, file)


@router.get("/{name}/versions", summary="Its versions, the newest first")
@allow("analyst")
def versions(file: Named) -> list[Version]:
    return file.versions()


@router.get("/{name}/versions/{number}", summary="One version's YAML")
@allow("analyst")
def version(file: Named, number: int) -> dict[str, str]:
    return {"text": file.text_of(number)}


@router.post("/{name}/compare", summary="The lines by which a text differs from what is saved")
@allow("analyst", body=BODY_BYTES)
def compare(file: Named, given: Diverged) -> Comparison:
    saved, text = file.read(), tidied(given.text)
    both = merged(tidied(given.base), saved.text, text)
    return Comparison(saved=saved, lines=compared(saved.text, text), merged=both)


@router.post("/{name}/edit", summary="Make edits to a text, and draw it with its mistakes. Nothing is saved.")
@allow("analyst", body=BODY_BYTES)
def edit(visit: Visiting, file: Named, given: Editing) -> Drawing:
    return drawn(edited(draft_of(visit, file, given.text, given.within, given.parameters), given.edits))


@router.post("/{name}/preview", summary="Pass a sample through it. Nothing is written.")
@allow("analyst", body=BODY_BYTES)
def preview(visit: Visiting, file: Named, given: Trying) -> Preview:
    draft, host = draft_of(visit, file, given.text, parameters=given.parameters), None
    if file.kind == "fragments":
        if given.host is None:
            raise HTTPException(400, "A fragment is tried within a flow that uses it. Name one as its host.")
        host = draft_of(
            visit, file_of(visit, "flows", given.host.name), given.host.text, "", given.parameters
        )
    return visit.server.service(Previews).preview(
        draft, visit.caller.name, host=host, asking=given.asking, stage=given.stage, record=given.record
    )
