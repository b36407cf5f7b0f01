"""From a request to the file that it is about, under the caller's policy."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import Depends, UploadFile

from headwater.access.errors import FieldError
from headwater.access.policy import policy_for
from headwater.flows.editing.drawing import Draft, drawn, fragment_uses
from headwater.flows.editing.edits import Move, edited
from headwater.flows.editing.versions import FlowFile, Kind, tidied
from headwater.flows.streamsets import Imported
from headwater.flows.streamsets.context import slug
from headwater.model import limits
from headwater.model.errors import HeadwaterError, UsageError
from headwater.server.running.api import scheduler
from headwater.server.visit import Visit, Visiting

# A flow and its host, as JSON.
BODY_BYTES = 3 * limits.SETTINGS_BYTES


def kind_of(visit: Visit) -> Kind:
    assert visit.route
    return "fragments" if visit.route.path.removeprefix("/api").startswith("/fragments") else "flows"


def file_of(visit: Visit, kind: Kind, name: str) -> FlowFile:
    return FlowFile(visit.workspace.path, visit.store, kind, name)


async def _named(visit: Visiting, name: str) -> FlowFile:
    return file_of(visit, kind_of(visit), name)


Named = Annotated[FlowFile, Depends(_named)]


def draft_of(
    visit: Visit,
    file: FlowFile,
    text: str | None,
    within: str = "",
    parameters: Mapping[str, str] | None = None,
) -> Draft:
    """With no text, of the file as it is saved."""
    saved = file.read()
    visit.folder.policy = policy_for(visit.store, visit.caller.role)
    given = {name: tidied(value) for name, value in (parameters or {}).items()}
    return Draft(visit.folder, file, saved.text if text is None else tidied(text), tidied(within), given)


def deleted(visit: Visit, file: FlowFile) -> None:
    """Nothing that is running or in use goes."""
    file.read()
    if file.kind == "flows" and (job := scheduler(visit).job(file.name)) and job.due is not None:
        raise UsageError(f"Stop {file.name} before it is deleted.")
    users = (
        {use.name for use in fragment_uses(visit.folder).get(file.name, ())}
        if file.kind == "fragments"
        else ()
    )
    if users and not file.is_also_built_in:
        raise UsageError(f"The fragment {file.name} is used by {', '.join(sorted(users))}.")
    file.delete()


def imported(visit: Visit, export: UploadFile | None, name: str) -> Imported:
    if export is None or not export.filename:
        raise FieldError("export", "Choose the file that StreamSets exported.")
    given = PurePosixPath(export.filename.replace("\\", "/"))
    stem = slug(given.stem, "imported")[:60]
    for kind in ("flows", "fragments"):
        file_of(visit, kind, name := name.strip() or stem).check_new()
    with TemporaryDirectory(prefix="headwater-") as folder:
        path = Path(folder, stem + (".zip" if given.suffix.lower() == ".zip" else ".json"))
        with path.open("wb") as copy:
            copyfileobj(export.file, copy)
        try:
            result = visit.workspace.import_streamsets(path, name=name)
        except HeadwaterError as error:
            raise FieldError("export", str(error).replace(f"{folder}/", "")) from None
    made = file_of(visit, "flows" if result.command else "fragments", name)
    made.adopt(visit.caller.name, "Imported from StreamSets")
    _untangle(visit, made)
    return result


def _untangle(visit: Visit, file: FlowFile) -> None:
    """Where one of the pipeline's stages became several, its layout has no room for them."""
    drawing = drawn(draft := draft_of(visit, file, None))
    across = {box.name: box.position[0] for box in drawing.stages if box.position}
    if any(across.get(link.source, -1) == across.get(link.target) for link in drawing.links):
        text = edited(draft, [Move("move", {})]).text
        file.save(text, file.read().revision, visit.caller.name, "Tidied up")
