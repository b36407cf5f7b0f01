"""The admin's pages for what is public, and for connections."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from headwater.access.errors import FieldError
from headwater.model.errors import HeadwaterError
from headwater.server.accounts.forms import Text, shown
from headwater.server.subject import allow
from headwater.server.visit import Visiting
from headwater.store.catalogue import Kind

router = APIRouter()


@router.get("/public")
@allow("admin")
def public_page(visit: Visiting) -> Response:
    return visit.page("accounts/public.html", things=visit.workspace.shareable())


@router.post("/public")
@allow("admin")
def set_public(
    visit: Visiting, kind: Annotated[Kind, Form()], name: Text, public: Annotated[bool, Form()]
) -> Response:
    visit.workspace.set_public(name, public, kind=kind)
    title = "The graph" if kind == "graph" else name
    return visit.redirect("/public", f"{title} is now {'public' if public else 'private'}.")


@router.get("/connections")
@allow("admin")
def connections(visit: Visiting) -> Response:
    return visit.page("accounts/connections.html", connections=visit.workspace.connections())


@router.get("/connections/new")
@allow("admin")
def new_connection(visit: Visiting) -> Response:
    return visit.page("accounts/new_connection.html")


@router.post("/connections")
@allow("admin")
def add_connection(
    visit: Visiting,
    name: Text = "",
    url: Text = "",
    url_env: Text = "",
    password_env: Text = "",
    database_schema: Text = "",
) -> Response:
    given = {
        "name": name,
        "url": url,
        "url_env": url_env,
        "password_env": password_env,
        "schema": database_schema,
    }
    given = {field: value.strip() for field, value in given.items()}
    try:
        visit.workspace.add_connection(**given)
    except FieldError as error:
        return visit.page(
            "accounts/new_connection.html", 400, **shown(error, **given, database_schema=database_schema)
        )
    return visit.redirect("/connections", f"{name} is now in headwater.toml.")


@router.post("/connections/{name}/test")
@allow("admin")
def test_connection(visit: Visiting, name: str) -> Response:
    try:
        visit.workspace.test_connection(name)
    except HeadwaterError as error:
        return visit.redirect("/connections", str(error), "bad")
    return visit.redirect("/connections", f"{name} works: the server reached it and listed its tables.")


@router.post("/connections/{name}/remove")
@allow("admin")
def remove_connection(visit: Visiting, name: str) -> Response:
    visit.workspace.remove_connection(name)
    return visit.redirect("/connections", f"{name} is removed. Its database is untouched.")
