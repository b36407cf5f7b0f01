"""The pages that let people in: set-up, sign-in, and links for choosing a password."""

import hmac
from typing import Annotated

from fastapi import APIRouter, Form, Query, Response

from headwater.access.accounts import Accounts, User
from headwater.access.credentials import Credentials
from headwater.access.errors import FieldError, ForbiddenError, SignInError
from headwater.access.hashing import digest
from headwater.server.accounts.forms import Text, confirmed, shown
from headwater.server.refusals import status_of
from headwater.server.subject import allow
from headwater.server.visit import Visit, Visiting

router = APIRouter()


def start_session(visit: Visit, name: str) -> None:
    """With a new secret, so that one planted before signing in is worth nothing."""
    credentials = Credentials(visit.store.catalogue)
    credentials.end(visit.secret)
    visit.cookies["session"] = credentials.start_session(name)


@router.get("/sign-in")
@allow("public")
def sign_in_page(visit: Visiting, then: Annotated[str, Query(alias="next")] = "/") -> Response:
    return visit.page("accounts/sign_in.html", next=then)


@router.post("/sign-in")
@allow("public")
def sign_in(
    visit: Visiting, name: Text = "", password: Text = "", then: Annotated[str, Form(alias="next")] = "/"
) -> Response:
    try:
        caller = visit.server.sign_ins.check(name, password, visit.address)
    except SignInError as error:
        response = visit.page("accounts/sign_in.html", status_of(error), next=then, **shown(error, name=name))
        response.headers.update(error.headers)
        return response
    start_session(visit, caller.name)
    return visit.redirect(then)


@router.post("/sign-out")
@allow("public")
def sign_out(visit: Visiting) -> Response:
    Credentials(visit.store.catalogue).end(visit.secret)
    visit.cookies["session"] = ""
    return visit.redirect("/sign-in", "You have signed out.")


@router.get("/setup")
@allow("public")
def setup_page(visit: Visiting, token: str = "") -> Response:
    _check_setup(visit, token)
    return visit.page("accounts/setup.html", token=token)


@router.post("/setup")
@allow("public")
def set_up(
    visit: Visiting, token: Text = "", name: Text = "", password: Text = "", again: Text = ""
) -> Response:
    try:
        with visit.store.catalogue.writing():
            _check_setup(visit, token)
            admin = Accounts(visit.store.catalogue).add(name, "admin", confirmed(password, again))
    except FieldError as error:
        return visit.page("accounts/setup.html", 400, token=token, **shown(error, name=name))
    start_session(visit, admin.name)
    return visit.redirect("/", "You are the admin of this server.")


def _check_setup(visit: Visit, token: str) -> None:
    if Accounts(visit.store.catalogue).has_admin():
        raise ForbiddenError("This server has its admin, so the link no longer works. Sign in instead.")
    if not hmac.compare_digest(digest(token), digest(visit.server.setup_secret)):
        raise ForbiddenError(
            "This link is not the right one. Use the one that the server printed when it last started."
        )


@router.get("/password")
@allow("public")
def password_page(visit: Visiting, token: str = "") -> Response:
    return visit.page("accounts/password.html", token=token, user=_invited(visit, token))


@router.post("/password")
@allow("public")
def choose_password(visit: Visiting, token: Text = "", password: Text = "", again: Text = "") -> Response:
    try:
        with visit.store.catalogue.writing():
            user = _invited(visit, token)
            Accounts(visit.store.catalogue).set_password(user.name, confirmed(password, again))
    except FieldError as error:
        return visit.page("accounts/password.html", 400, token=token, user=user, **shown(error))
    start_session(visit, user.name)
    return visit.redirect("/", "Your password is set, and you are signed in.")


def _invited(visit: Visit, token: str) -> User:
    if user := Credentials(visit.store.catalogue).holder("link", token):
        return user
    raise ForbiddenError("This link has been used, or has expired. Ask an admin for a new one.")
