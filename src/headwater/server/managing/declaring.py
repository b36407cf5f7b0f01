"""Declaring a dataset, from a form that a file's columns can fill in."""

from typing import Annotated, Any, get_args
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Response, UploadFile
from pydantic import BaseModel

from headwater.access.errors import FieldError
from headwater.api.managing.declaring import MOST_FIELDS, Declared, Outline, as_yaml, outline
from headwater.api.managing.editing import MistakesError, declare
from headwater.model.dataset import Datatype
from headwater.model.masking import masked
from headwater.server.managing.adding import LARGEST_BODY, staged
from headwater.server.managing.manager import Manager, Managing, Posted
from headwater.server.managing.progress import Json
from headwater.server.subject import allow

api = APIRouter(prefix="/api/declarations", tags=["managing"])
pages = APIRouter(prefix="/rules/new")

_SPARE = 3


class NewDataset(BaseModel):
    name: str
    yaml: str


@api.post("", status_code=201, summary="Declare a new dataset")
@allow("analyst")
def add_dataset(manager: Managing, asked: NewDataset) -> Json:
    declare(manager.visit.folder, manager.visit.store, asked.name, asked.yaml)
    return {"file": f"datasets/{asked.name}.yaml"}


def _form(manager: Manager, given: Outline, status: int = 200, spare: int = _SPARE, **more: Any) -> Response:
    fields = [*given.fields, *[Declared("")] * spare][:MOST_FIELDS]
    return manager.page("declare", status, outline=given, fields=fields, types=get_args(Datatype), **more)


def _blank() -> Outline:
    return Outline("", [Declared("reference"), Declared("name")], "reference")


@pages.get("")
@allow("analyst")
def new_dataset(manager: Managing, task: str = "") -> Response:
    proposed = manager.find(task).result if task else None
    return _form(manager, proposed, spare=1) if isinstance(proposed, Outline) else _form(manager, _blank())


@pages.post("/propose")
@allow("analyst", body=LARGEST_BODY)
def propose(manager: Managing, url: Annotated[str, Form()] = "", file: UploadFile | None = None) -> Response:
    try:
        path, name = staged(manager, url := url.strip(), file)
    except FieldError as error:
        return _form(manager, _blank(), 400, values={"url": masked(url)}, errors={error.field: str(error)})
    stem = (name or url.partition("?")[0].rstrip("/").rpartition("/")[2]).partition(".")[0]
    then = "/rules/new?task={}&" + urlencode({"url": url if masked(url) == url else ""})
    task = manager.task("Reading the file", "/rules/new", outline, path, stem, url, then=then, staged=path)
    return manager.follow(manager.tasks.start(task))


def _outline_of(form: dict[str, str]) -> Outline:
    def cell(name: str) -> str:
        return form.get(name, "").strip()

    fields = [
        Declared(name, cell(f"type-{n}"), f"required-{n}" in form, cell(f"column-{n}"), cell(f"example-{n}"))
        for n in range(MOST_FIELDS)
        if (name := cell(f"field-{n}"))
    ]
    key = cell(f"field-{cell('reference')}")
    return Outline(cell("name"), fields, key, cell("description"), cell("crs"), cell("date_order"))


@pages.post("")
@allow("analyst")
def add(manager: Managing, form: Posted) -> Response:
    given, visit = _outline_of(form), manager.visit
    if "more" in form:
        return _form(manager, given, spare=2 * _SPARE)
    try:
        if not given.reference:
            raise FieldError("", "Choose the field that identifies a row, as the reference.")
        if len({own.name for own in given.fields}) < len(given.fields):
            raise FieldError("", "Two fields have one name. Rename one of them.")
        if given.lacks_crs:
            raise FieldError("crs", "The coordinates are not degrees. Name their system, such as EPSG:27700.")
        declare(visit.folder, visit.store, given.name, as_yaml(given))
    except FieldError as error:
        return _form(manager, given, 400, errors={error.field: str(error)})
    except MistakesError as error:
        problem, remedy = error.mistakes[0].problem, error.mistakes[0].remedy
        return _form(manager, given, 400, errors={"": f"{problem[0].upper()}{problem[1:]}. {remedy}"})
    query = urlencode({"dataset": given.name, "url": visit.request.query_params.get("url", "")})
    return visit.redirect(f"/endpoints/new?{query}", f"{given.name} is declared. Now add its first endpoint.")
