"""The pages for ontologies."""

from typing import Annotated, Any, Literal

import msgspec
import polars as pl
from fastapi import APIRouter, Form, Response
from pydantic import BaseModel

from headwater.access.errors import FieldError
from headwater.access.public import marked
from headwater.model.dataset import sql_name
from headwater.model.errors import UsageError
from headwater.ontologies.checking import SCHEMA_BYTES
from headwater.ontologies.registry import Ontologies
from headwater.ontologies.schemas import FIELD_TYPES, Field
from headwater.read.lines import as_text
from headwater.server.subject import allow
from headwater.server.visit import Visit, Visiting
from headwater.store.inbox import ARRIVED, DEVICE

router = APIRouter(prefix="/ontologies")

# A form may take three bytes for each of a schema's.
_FORM_BYTES = 4 * SCHEMA_BYTES
_BLANK_FIELDS, _MOST_ROWS, _SHOWN_ROWS, _SHOWN_COLUMNS = 5, 200, 10, 12


class _NewOntology(BaseModel):
    name: str = ""
    description: str = ""
    source: Literal["fields", "schema"] = "fields"
    text: str = ""
    field: list[str] = []
    type: list[str] = []
    # The numbers of the fields.
    required: list[int] = []
    root_node: bool = False
    more: bool = False

    def rows(self) -> list[Field]:
        pairs = enumerate(zip(self.field, self.type, strict=False), 1)
        return [Field(name.strip(), kind, number in self.required) for number, (name, kind) in pairs]


@router.get("")
@allow("analyst")
def ontologies(visit: Visiting) -> Response:
    public = marked(visit.store.catalogue).tables
    return visit.page("devices/ontologies.html", ontologies=visit.workspace.ontologies(), public=public)


@router.get("/new")
@allow("analyst")
def new(visit: Visiting, source: Literal["fields", "schema"] = "fields") -> Response:
    return _form(visit, _NewOntology(source=source, more=True), {})


@router.post("/new")
@allow("analyst", body=_FORM_BYTES)
def add(visit: Visiting, form: Annotated[_NewOntology, Form()]) -> Response:
    if form.more:
        return _form(visit, form, {})
    name, fields = form.name.strip(), [row for row in form.rows() if row.name]
    try:
        if form.source == "schema":
            visit.workspace.add_ontology(name, schema=form.text, description=form.description)
        else:
            visit.workspace.add_ontology(name, fields, root_node=form.root_node, description=form.description)
    except FieldError as error:
        return _form(visit, form, {"text" if error.field == "schema" else error.field: str(error)})
    return visit.redirect(f"/ontologies/{name}", f"The ontology {name} is ready for documents.")


@router.get("/{name}")
@allow("analyst")
def ontology(visit: Visiting, name: str, instance: bool = False) -> Response:
    own, generated, problem = visit.workspace.ontology(name), "", ""
    if instance:
        try:
            generated = _indented(visit.workspace.generate_instance(name))
        except UsageError as error:
            problem = str(error)
    table = Ontologies(visit.store).table(name)
    latest, columns = table.latest(_SHOWN_ROWS), list(table.layout.columns)[:_SHOWN_COLUMNS]
    cells = pl.DataFrame([as_text(latest[column]).alias(column) for column in columns]).rows()
    return visit.page(
        "devices/ontology.html",
        ontology=own,
        table=sql_name(name),
        public=name in marked(visit.store.catalogue).tables,
        devices=[device for device in visit.workspace.devices() if name in (*device.read, *device.write)],
        columns=columns,
        latest=list(zip(latest[ARRIVED], latest[DEVICE], cells, strict=True)),
        instance=generated,
        problem=problem,
    )


@router.get("/{name}/schema")
@allow("analyst")
def schema(visit: Visiting, name: str) -> Response:
    own = visit.workspace.ontology(name)
    values = {"text": _indented(own.schema), "description": own.description}
    return visit.page("devices/schema.html", ontology=own, values=values)


@router.post("/{name}/schema")
@allow("analyst", body=_FORM_BYTES)
def change(
    visit: Visiting, name: str, text: Annotated[str, Form()] = "", description: Annotated[str, Form()] = ""
) -> Response:
    own = visit.workspace.ontology(name)
    is_same = text.replace("\r\n", "\n").strip() == _indented(own.schema)
    try:
        visit.workspace.change_ontology(name, schema=None if is_same else text, description=description)
    except FieldError as error:
        values = {"text": text, "description": description}
        return visit.page(
            "devices/schema.html", 400, ontology=own, values=values, errors={"text": str(error)}
        )
    return visit.redirect(f"/ontologies/{name}", "The changes are saved.")


@router.post("/{name}/delete")
@allow("analyst")
def remove(visit: Visiting, name: str) -> Response:
    visit.workspace.remove_ontology(name)
    return visit.redirect("/ontologies", f"The ontology {name} is deleted.")


def _form(visit: Visit, form: _NewOntology, errors: dict[str, str]) -> Response:
    rows = [*form.rows(), *[Field("")] * (_BLANK_FIELDS * form.more)][:_MOST_ROWS]
    values = form.model_dump(include={"name", "description", "text"})
    status = 400 if errors else 200
    return visit.page(
        "devices/new_ontology.html",
        status,
        form=form,
        rows=rows,
        types=FIELD_TYPES,
        values=values,
        errors=errors,
    )


def _indented(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode()
