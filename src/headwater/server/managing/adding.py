"""Adding an endpoint: an address or a file, then a preview to change, and then its acceptance."""

import json
import re
import shutil
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Response, UploadFile
from pydantic import BaseModel, Field

from headwater.access.errors import FieldError
from headwater.api.add import Terms, check_request
from headwater.api.managing import adding
from headwater.api.managing.adding import Offer, Pending
from headwater.collect import registry
from headwater.model.errors import UsageError
from headwater.model.limits import GIB, MIB
from headwater.model.masking import masked
from headwater.server.managing.manager import Manager, Managing, Posted
from headwater.server.managing.progress import Json, described
from headwater.server.managing.sketch import sketch
from headwater.server.managing.tasks import Task
from headwater.server.subject import allow
from headwater.server.wording import segment

api = APIRouter(prefix="/api/additions", tags=["managing"])
pages = APIRouter(prefix="/endpoints/new")

LARGEST_BODY = GIB + MIB
_WEB = re.compile(r"https?://[^\s/]\S*", re.IGNORECASE)
_PLUGINS = [name for name in registry.OWN if name != "container"]
_PREVIEW = "/endpoints/new/{}"


class Asked(BaseModel):
    dataset: str = ""
    organisation: str = Field("", description="A CURIE from organisation.csv.")
    url: str = Field("", description="An http or https address, unless a file is sent.")
    file: UploadFile | None = None
    licence: str = ""
    attribution: str = ""
    documentation_url: str = ""
    start_date: str = ""
    plugin: str = ""
    parameters: str = Field("", description="A JSON object, which only an admin may give.")


class Revision(BaseModel):
    columns: dict[str, str] = Field(
        description="A field for each column that is to change; blank leaves it out."
    )


class Acceptance(BaseModel):
    assign: bool = Field(default=True, description="Whether to number its entities now.")


def staged(manager: Manager, url: str, file: UploadFile | None) -> tuple[Path, str]:
    """Where the file is, or is to be fetched to, and its name if it was sent."""
    name = re.split(r"[/\\]", (file and file.filename) or "")[-1][:200]
    if bool(url) == bool(name):
        raise FieldError("url", "Give an address, or choose a file" + ", but not both" * bool(url) + ".")
    if url and not _WEB.fullmatch(url):
        raise FieldError("url", "Give an address that starts with https:// or http://, with no spaces in it.")
    path = manager.tasks.stage()
    if file and name:
        with path.open("wb") as kept:
            shutil.copyfileobj(file.file, kept)
    return path, name


def _parameters(manager: Manager, text: str) -> dict[str, Any]:
    if text.strip() and manager.visit.caller.role != "admin":
        raise FieldError("parameters", "Only an admin may give parameters.")
    try:
        parameters = json.loads(text.strip() or "{}")
    except (ValueError, RecursionError):
        parameters = None
    if not isinstance(parameters, dict):
        raise FieldError("parameters", 'Write the parameters as a JSON object, such as {"timeout": 300}.')
    return parameters


def _propose(manager: Manager, asked: Asked) -> Task:
    url, folder = asked.url.strip(), manager.visit.folder
    terms = Terms(
        *map(str.strip, (asked.licence, asked.attribution, asked.documentation_url, asked.start_date))
    )
    if asked.dataset not in folder.dataset_names:
        raise FieldError("dataset", "Choose the dataset that the file is for.")
    if asked.organisation not in manager.overview.names:
        raise FieldError("organisation", "Choose the organisation that publishes it.")
    if asked.plugin not in _PLUGINS:
        raise FieldError("plugin", f"Use one of: {', '.join(filter(None, _PLUGINS))}.")
    if terms.documentation_url and not _WEB.fullmatch(terms.documentation_url):
        raise FieldError("documentation_url", "Give an address that starts with https:// or http://.")
    check_request(folder, url, terms)
    parameters = _parameters(manager, asked.parameters)
    path, name = staged(manager, url, asked.file)
    offer = Offer(asked.dataset, asked.organisation, terms, path, url, name, asked.plugin, parameters)
    typed = asked.model_dump(exclude={"file", "parameters"})
    back = "/endpoints/new?" + urlencode({name: text for name, text in typed.items() if text})
    return manager.tasks.start(
        manager.task("Reading the file", back, adding.propose, offer, then=_PREVIEW, staged=path)
    )


def _pending(manager: Manager, name: str) -> Pending:
    if not isinstance(pending := manager.find(name).result, Pending):
        raise UsageError("That task has no preview of an endpoint.")
    if not pending.offer.path.exists():
        raise UsageError("That preview has been accepted already.")
    return pending


def _revise(manager: Manager, name: str, chosen: dict[str, str]) -> Task:
    pending = _pending(manager, name)
    columns = {own.column: own.field for own in pending.proposal.columns}
    for column in chosen.keys() - columns.keys():
        raise UsageError(f"The file has no column '{column}'.")
    for column, field in chosen.items():
        at = f"column-{list(columns).index(column)}"
        if field and field not in pending.proposal.fields:
            raise FieldError(at, f"The dataset has no field '{field}'.")
        twins = [other for other, own in (columns | chosen).items() if own == field]
        if field not in ("", columns[column]) and twins[1:]:
            raise FieldError(
                at, f"Only one column can give {field}, and {' and '.join(twins)} do. Leave one out."
            )
    back, path = _PREVIEW.format(name), pending.offer.path
    return manager.tasks.start(
        manager.task("Updating the preview", back, adding.revise, pending, chosen, then=_PREVIEW, staged=path)
    )


def _accept(manager: Manager, name: str, assign: bool) -> Task:
    offer, _, proposal = pending = _pending(manager, name)
    if proposal.problem:
        raise UsageError(proposal.problem)
    then = f"/{'datasets' if assign else 'review'}/{segment(offer.dataset)}"
    back = _PREVIEW.format(name)
    return manager.tasks.start(
        manager.task(
            "Adding the endpoint", back, adding.accept, pending, assign, then=then, staged=offer.path
        )
    )


@api.post("", status_code=202, summary="Start a task that previews an address or a file, and writes nothing")
@allow("analyst", body=LARGEST_BODY)
def propose(manager: Managing, asked: Annotated[Asked, Form(media_type="multipart/form-data")]) -> Json:
    return described(_propose(manager, asked))


@api.post(
    "/{task}/revise", status_code=202, summary="Start another preview, with other fields for some columns"
)
@allow("analyst")
def revise(manager: Managing, task: str, asked: Revision) -> Json:
    return described(_revise(manager, task, asked.columns))


@api.post(
    "/{task}/accept", status_code=202, summary="Start a task that adds what a preview shows, and builds"
)
@allow("analyst")
def accept(manager: Managing, task: str, asked: Acceptance | None = None) -> Json:
    return described(_accept(manager, task, asked.assign if asked else True))


def _form(manager: Manager, status: int = 200, **more: Any) -> Response:
    folder = manager.visit.folder
    return manager.page(
        "add",
        status,
        datasets=list(dict.fromkeys([*manager.datasets, *folder.dataset_names])),
        organisations=sorted(manager.overview.names.items(), key=lambda pair: pair[1].lower()),
        licences=list(folder.specification.wording("licence")),
        plugins=_PLUGINS,
        **more,
    )


@pages.get("")
@allow("analyst")
def new_endpoint(manager: Managing) -> Response:
    return _form(manager, values=dict(manager.visit.request.query_params))


@pages.post("")
@allow("analyst", body=LARGEST_BODY)
def start(manager: Managing, asked: Annotated[Asked, Form()]) -> Response:
    try:
        return manager.follow(_propose(manager, asked))
    except UsageError as error:
        values = asked.model_dump(exclude={"file"}) | {"url": masked(asked.url)}
        return _form(manager, 400, values=values, errors={getattr(error, "field", ""): str(error)})


def _preview(manager: Manager, name: str, status: int = 200, **more: Any) -> Response:
    proposal = _pending(manager, name).proposal
    drawn = sketch([(label, shape, 0) for label, shape in proposal.shapes])
    return manager.page("preview", status, proposal=proposal, drawn=drawn, **more)


@pages.get("/{task}")
@allow("analyst")
def preview(manager: Managing, task: str) -> Response:
    if (found := manager.find(task)).status == "done" and found.staged and not found.staged.exists():
        return manager.visit.redirect("/endpoints")
    return manager.unfinished(found) or _preview(manager, task)


@pages.post("/{task}")
@allow("analyst")
def decide(manager: Managing, task: str, form: Posted) -> Response:
    columns = _pending(manager, task).proposal.columns
    chosen = {own.column: form.get(f"column-{at}", own.field) for at, own in enumerate(columns)}
    # Other mappings may give other entities, which must be seen before they are accepted.
    if "accept" in form and all(chosen[own.column] == own.field for own in columns):
        return manager.follow(_accept(manager, task, form.get("entities") != "later"))
    try:
        revising = _revise(manager, task, chosen)
    except FieldError as error:
        return _preview(manager, task, 400, values=form, errors={error.field: str(error)})
    revising.then += "?updated=1"
    return manager.follow(revising)
