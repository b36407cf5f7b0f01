"""The page on which people look after their own password and tokens."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Response

from headwater.access.errors import FieldError, SignInError, TooManyAttemptsError
from headwater.server.accounts.forms import Text, confirmed, shown
from headwater.server.accounts.signing_in import start_session
from headwater.server.subject import allow
from headwater.server.visit import Visit, Visiting

router = APIRouter(prefix="/account")


def _page(visit: Visit, status: int = 200, **values: Any) -> Response:
    return visit.page(
        "accounts/account.html", status, tokens=visit.workspace.tokens(visit.caller.name), **values
    )


@router.get("")
@allow("analyst", "provider")
def account(visit: Visiting) -> Response:
    return _page(visit)


@router.post("/password")
@allow("analyst", "provider")
def change_password(visit: Visiting, current: Text = "", password: Text = "", again: Text = "") -> Response:
    try:
        replace_own_password(visit, current, confirmed(password, again))
    except FieldError as error:
        return _page(visit, 400, **shown(error))
    start_session(visit, visit.caller.name)
    return visit.redirect("/account", "Your password is changed, and your other sessions have ended.")


def replace_own_password(visit: Visit, current: str, password: str) -> None:
    try:
        visit.server.sign_ins.check(visit.caller.name, current, visit.address)
    except TooManyAttemptsError:
        raise
    except SignInError:
        raise FieldError("current", "That is not your current password.") from None
    visit.workspace.set_password(visit.caller.name, password)


@router.post("/tokens")
@allow("analyst", "provider")
def add_token(visit: Visiting, label: Text = "", days: Annotated[int | None, Form()] = None) -> Response:
    try:
        new = visit.workspace.add_token(visit.caller.name, label, days)
    except FieldError as error:
        return _page(visit, 400, **shown(error, label=label))
    return _page(visit, new_token=new.token)


@router.post("/tokens/{token_id}/revoke")
@allow("analyst", "provider")
def revoke_token(visit: Visiting, token_id: str) -> Response:
    visit.workspace.revoke_token(visit.caller.name, token_id)
    return visit.redirect("/account", "The token is revoked.")
