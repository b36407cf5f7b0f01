"""Errors as responses: JSON for programs, and pages for people."""

import logging
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from headwater.access.errors import (
    FieldError,
    ForbiddenError,
    NotFoundError,
    SignInError,
    TooManyAttemptsError,
)
from headwater.model.errors import CatalogueError, ConfigError, HeadwaterError, UsageError, is_full_disk
from headwater.server.visit import Visit

EXPECTED = (HeadwaterError, HTTPException, RequestValidationError)
_STATUSES = {
    TooManyAttemptsError: 429,
    SignInError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConfigError: 409,
    UsageError: 400,
    HeadwaterError: 422,
}
_TITLES = {
    403: "You cannot do that",
    404: "Page not found",
    409: "Something needs mending",
    413: "That is too large",
    429: "Wait a little",
    500: "Something went wrong",
}
_log = logging.getLogger("headwater.server")


async def handle(request: Request, error: Exception) -> Response:
    return refusal(request.scope["visit"], error)


def status_of(error: Exception) -> int:
    if isinstance(error, HTTPException):
        return error.status_code
    if isinstance(error, RequestValidationError):
        return 422
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def refusal(visit: Visit, error: Exception) -> Response:
    if is_full_disk(error):
        _log.error("The disk is full: %s", error)
        error = HTTPException(507, "The server's disk is full. Try again later.")
    elif isinstance(error, CatalogueError):
        # It is no fault of the caller's, and the message says where the catalogue is.
        _log.error("%s", error)
        error = HTTPException(503, "The catalogue cannot be reached. Try again in a moment.")
    status, body = status_of(error), _explained(visit, error)
    message = str(body["detail"])
    if visit.route and visit.route.access.refuse:
        response = visit.route.access.refuse(status, message)
    elif _wants_page(visit, status):
        response = _page(visit, status, message)
    else:
        response = JSONResponse(body, status)
    if isinstance(error, HTTPException | SignInError):
        response.headers.update(error.headers or {})
    return response


def _explained(visit: Visit, error: Exception) -> dict[str, Any]:
    if isinstance(error, HTTPException):
        return {"detail": error.detail}
    if isinstance(error, RequestValidationError):
        # Without the values, which may be passwords.
        fields = {_printable(".".join(map(str, e["loc"][1:] or e["loc"]))): e["msg"] for e in error.errors()}
        return {"detail": " ".join(f"{name}: {text}." for name, text in fields.items()), "fields": fields}
    if not isinstance(error, HeadwaterError):
        return {"detail": "The server met a fault of its own. Its log has the details."}
    if isinstance(error, ConfigError) and not visit.caller.is_staff:
        _log.error("%s", error)
        return {"detail": "A setting of this server is wrong. Its log tells the admin which."}
    message = _printable(str(error))
    if not visit.caller.is_staff:
        message = message.replace(f"{visit.workspace.path}/", "")
    return {"detail": message} | ({"fields": {error.field: message}} if isinstance(error, FieldError) else {})


def _printable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _wants_page(visit: Visit, status: int) -> bool:
    # A 401 must not show whether the path exists.
    if visit.route and visit.route.is_page and status != 401:
        return True
    is_api = visit.request.scope["path"].startswith("/api/")
    return not is_api and "text/html" in visit.request.headers.get("accept", "")


def _page(visit: Visit, status: int, message: str) -> Response:
    is_get = visit.request.method in ("GET", "HEAD")
    if status == 401:
        return visit.page(
            "accounts/sign_in.html", 401, next=visit.link() if is_get else visit.referrer or "/"
        )
    if not is_get and status in (400, 409, 422) and visit.referrer:
        return visit.redirect(visit.referrer, message, "bad")
    if message == HTTPStatus.NOT_FOUND.phrase:
        message = "There is nothing at this address. Check its spelling, or start from the home page."
    title = _TITLES.get(status, "That could not be done")
    return visit.page("error.html", status, heading=title, message=message, code=status)
