"""The admin's pages for users."""

from typing import Any

from fastapi import APIRouter, Response

from headwater.access.accounts import Accounts
from headwater.access.credentials import Credentials
from headwater.access.errors import FieldError
from headwater.server.accounts.forms import Text, shown
from headwater.server.subject import allow
from headwater.server.visit import Visit, Visiting
from headwater.server.wording import segment

router = APIRouter()


def password_link(visit: Visit, name: str) -> str:
    return f"{visit.url}/password?token={Credentials(visit.store.catalogue).add_link(name)}"


def _page(visit: Visit, template: str, status: int = 200, **values: Any) -> Response:
    organisations = {found.curie: found.name or found.curie for found in visit.folder.organisations}
    return visit.page(f"accounts/{template}.html", status, organisations=organisations, **values)


def _user_page(visit: Visit, name: str, status: int = 200, **values: Any) -> Response:
    user = Accounts(visit.store.catalogue).get(name)
    return _page(visit, "user", status, user=user, tokens=visit.workspace.tokens(name), **values)


@router.get("/users")
@allow("admin")
def users(visit: Visiting) -> Response:
    return _page(visit, "users", users=visit.workspace.users())


# No user's name starts with a hyphen.
@router.get("/users/-/new")
@allow("admin")
def new_user(visit: Visiting, organisation: str = "") -> Response:
    values = {"role": "provider", "organisation": organisation} if organisation else {}
    return _page(visit, "new_user", values=values)


@router.post("/users")
@allow("admin")
def add_user(
    visit: Visiting, name: Text = "", role: Text = "", organisation: Text = "", password: Text = ""
) -> Response:
    try:
        user = visit.workspace.add_user(
            name, role, password or None, organisation if role == "provider" else None
        )
    except FieldError as error:
        return _page(visit, "new_user", 400, **shown(error, name=name, role=role, organisation=organisation))
    if password:
        return visit.redirect("/users", f"{user.name} can now sign in.")
    return _user_page(visit, user.name, link=password_link(visit, user.name))


@router.get("/users/{name}")
@allow("admin")
def user_page(visit: Visiting, name: str) -> Response:
    return _user_page(visit, name)


@router.post("/users/{name}")
@allow("admin")
def change_role(visit: Visiting, name: str, role: Text = "", organisation: Text = "") -> Response:
    try:
        user = visit.workspace.set_role(name, role, organisation if role == "provider" else None)
    except FieldError as error:
        return _user_page(visit, name, 400, **shown(error, role=role, organisation=organisation))
    path = "/" if user.name == visit.caller.name else f"/users/{segment(user.name)}"
    return visit.redirect(path, f"{user.name} now has the role {user.role}.")


@router.post("/users/{name}/link")
@allow("admin")
def add_link(visit: Visiting, name: str) -> Response:
    return _user_page(visit, name, link=password_link(visit, name))


@router.post("/users/{name}/tokens/{token_id}/revoke")
@allow("admin")
def revoke_token(visit: Visiting, name: str, token_id: str) -> Response:
    visit.workspace.revoke_token(name, token_id)
    return visit.redirect(f"/users/{segment(name)}", "The token is revoked.")


@router.post("/users/{name}/remove")
@allow("admin")
def remove_user(visit: Visiting, name: str) -> Response:
    visit.workspace.remove_user(name)
    return visit.redirect("/" if name == visit.caller.name else "/users", f"{name} is removed.")
