"""The pages that let people in: set-up, sign-in, and links for choosing a password."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from headwater.access.credentials import Credentials
from headwater.access.errors import SignInError
from headwater.server.refusals import status_of
from headwater.server.subject import allow
from headwater.server.visit import Visiting

router = APIRouter()
Text = Annotated[str, Form()]


@router.get("/sign-in")
@allow("public")
def sign_in_page(visit: Visiting, next: str = "/") -> Response:  # noqa: A002
    return visit.page("accounts/sign_in.html", next=next)


@router.post("/sign-in")
@allow("public")
def sign_in(visit: Visiting, name: Text = "", password: Text = "", next: Text = "/") -> Response:  # noqa: A002
    try:
        caller = visit.server.sign_ins.check(name, password, visit.address)
    except SignInError as error:
        shown = {"values": {"name": name}, "errors": {"": str(error)}}
        return visit.page("accounts/sign_in.html", status_of(error), next=next, **shown)
    visit.cookies["session"] = Credentials(visit.store.catalogue).start_session(caller.name)
    return visit.redirect(next)
