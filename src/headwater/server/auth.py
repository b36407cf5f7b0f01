"""Who is calling, and whether a browser's request was meant by its user."""

import base64
import hmac
import re
from collections import deque
from collections.abc import Sequence

from starlette.concurrency import run_in_threadpool
from starlette.types import Message, Receive

from headwater.access.caller import PUBLIC, Caller
from headwater.access.credentials import PREFIXES, Credentials
from headwater.access.errors import ForbiddenError, SignInError
from headwater.server.subject import Subject
from headwater.server.visit import Visit

_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")
_CSRF_FIELD = re.compile(rb'(?:(?:^|&)csrf=|; name="csrf"\r\n(?:[^\r\n]{1,200}\r\n){0,3}\r\n)([0-9a-f]{64})')
# A form's token comes before its files, so an upload is never held in memory to find it.
_CSRF_WITHIN = 64 * 1024
_STALE = "This form is out of date, or came from another site. Go back, reload the page and try again."


async def identify(visit: Visit, subjects: Sequence[Subject]) -> Caller:
    """A wrong Authorization header is refused. A session that has ended is the public."""
    credentials = Credentials(visit.store.catalogue)
    if not (header := visit.request.headers.get("authorization")):
        if not visit.secret.startswith(PREFIXES["session"]):
            return PUBLIC
        user = await run_in_threadpool(credentials.holder, "session", visit.secret)
        return user.caller if user else PUBLIC
    scheme, _, value = header.partition(" ")
    if scheme.lower() == "basic":
        name, password = _basic(value)
        return await run_in_threadpool(
            visit.server.sign_ins.check, name, password, visit.address, or_token=True
        )
    if scheme.lower() == "bearer" and (
        user := await run_in_threadpool(credentials.holder, "token", value.strip())
    ):
        return user.caller
    for subject in subjects:
        if subject.authenticate and (caller := await subject.authenticate(visit.server, visit.request)):
            return caller
    raise SignInError("The token is wrong, has expired or has been revoked.")


def _basic(value: str) -> tuple[str, str]:
    try:
        name, _, password = base64.b64decode(value).decode().partition(":")
    except ValueError:
        raise SignInError("The Authorization header cannot be read.") from None
    return name, password


async def check_csrf(visit: Visit, receive: Receive) -> Receive:
    """Returns a `receive` that gives the whole body, with whatever had to be read of it here."""
    request = visit.request
    if request.method in ("GET", "HEAD"):
        return receive
    if visit.caller == PUBLIC and not (visit.route and visit.route.is_page):
        return receive
    if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise ForbiddenError(_STALE)
    if request.headers.get("authorization"):
        return receive
    given = request.headers.get("x-csrf-token", "").encode()
    if not given and request.headers.get("content-type", "").startswith(_FORMS):
        given, receive = await _form_token(receive)
    if not (visit.secret and hmac.compare_digest(given, visit.csrf.encode())):
        raise ForbiddenError(_STALE)
    return receive


async def _form_token(receive: Receive) -> tuple[bytes, Receive]:
    read: deque[Message] = deque()
    start = b""
    while not (found := _CSRF_FIELD.search(start)) and len(start) < _CSRF_WITHIN:
        if read and not read[-1].get("more_body"):
            break
        read.append(await receive())
        start += read[-1].get("body", b"")[:_CSRF_WITHIN]

    async def again() -> Message:
        return read.popleft() if read else await receive()

    return found[1] if found else b"", again
