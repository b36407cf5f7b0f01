"""What every request passes before the app sees its path or its body."""

import asyncio
import logging
import re
import time
from collections.abc import Sequence
from urllib.parse import quote, urlsplit

from fastapi import HTTPException, Request
from prometheus_client import Counter, Histogram
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from headwater.access.caller import PUBLIC
from headwater.access.errors import ForbiddenError, SignInError
from headwater.model.errors import is_full_disk
from headwater.server.auth import check_csrf, identify
from headwater.server.headers import add_headers
from headwater.server.rate import Rate
from headwater.server.refusals import EXPECTED, refusal
from headwater.server.routes import Route, Routes
from headwater.server.state import Server
from headwater.server.subject import Subject
from headwater.server.visit import Visit

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_HOST = re.compile(r"(?:[\w.-]*|\[[0-9a-fA-F:.]+\])(?::[0-9]{0,5})?", re.ASCII)
# A host given by number needs no look-up, so it cannot be made to point elsewhere.
_ADDRESS = re.compile(r"[0-9.]*|\[.+\]")
BODY_PAUSE_SECONDS = 120.0
_log = logging.getLogger("headwater.server")
_requests = logging.getLogger("headwater.requests")


class Gate:
    def __init__(self, app: ASGIApp, server: Server, routes: Routes, subjects: Sequence[Subject]) -> None:
        self._app, self._server, self._routes, self._subjects = app, server, routes, subjects
        self._rate = Rate(server.settings.requests_a_minute)
        labels, registry = ("method", "route", "status"), server.metrics
        self._count = Counter("headwater_http_requests", "Requests answered.", labels, registry=registry)
        self._seconds = Histogram(
            "headwater_http_request_seconds", "Time taken.", ["route"], registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        route = self._routes.find(scope["method"], scope["path"])
        visit = scope["visit"] = Visit(self._server, Request(scope), route)
        started, status = time.perf_counter(), 0

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                add_headers(visit, MutableHeaders(scope=message))
            await send(message)

        try:
            await self._app(scope, await self._admit(visit, receive), sending)
        except ClientDisconnect:
            status = status or 499
        except Exception as error:
            if status:
                raise
            if not (isinstance(error, EXPECTED) or is_full_disk(error)):
                _log.exception("%s %s failed", scope["method"], quote(scope["path"]))
            await refusal(visit, error)(scope, receive, sending)
        finally:
            self._record(visit, status, time.perf_counter() - started)

    async def _admit(self, visit: Visit, receive: Receive) -> Receive:
        self._check_host(visit.request.headers.get("host", ""))
        visit.caller = await identify(visit, self._subjects)
        if visit.caller == PUBLIC:
            self._rate.count(visit.address)
        route = self._permitted(visit)
        if "\0" in visit.request.scope["path"] or b"%00" in visit.request.scope["query_string"]:
            raise HTTPException(400, "An address cannot hold a null character.")
        return await check_csrf(visit, _limited(visit.request, receive, route.access.body))

    def _check_host(self, header: str) -> None:
        """Another site can point its own name at this machine, to reach it through a visitor's browser."""
        settings = self._server.settings
        if not _HOST.fullmatch(header):
            raise HTTPException(400, "The Host header cannot be read.")
        if not (self._server.on_loopback or settings.url):
            return
        host = re.sub(r":[0-9]*$", "", header.lower())
        if not (
            _ADDRESS.fullmatch(host) or host in ("localhost", settings.host, urlsplit(settings.url).hostname)
        ):
            raise HTTPException(421, "This server does not go by that name. Its admin can set it with --url.")

    def _permitted(self, visit: Visit) -> Route:
        caller, route = visit.caller, visit.route
        if route and route.access.admits(caller):
            return route
        if caller == PUBLIC:
            raise SignInError("Sign in, or send a token in the header Authorization: Bearer.")
        if route:
            raise ForbiddenError(f"This is not open to the role {caller.role}. An admin can tell you more.")
        if others := self._routes.at(visit.request.scope["path"]):
            methods = sorted({method for other in others for method in other.methods})
            raise HTTPException(405, headers={"Allow": ", ".join(methods)})
        raise HTTPException(404)

    def _record(self, visit: Visit, status: int, seconds: float) -> None:
        method = visit.request.method if visit.request.method in _METHODS else "OTHER"
        route = visit.route.path if visit.route else "unknown"
        self._count.labels(method, route, status).inc()
        self._seconds.labels(route).observe(seconds)
        if not self._server.settings.log_requests:
            return
        # Never the query, which carries devices' tokens and one-time links.
        path, who = quote(visit.request.scope["path"][:300]), quote(visit.caller.name, "@+") or "-"
        _requests.info(
            "%s %s %s %s %d %.0f ms", quote(visit.address, ":"), who, method, path, status, seconds * 1000
        )


def _limited(request: Request, receive: Receive, most: int) -> Receive:
    def check(size: int) -> None:
        if size > most:
            raise HTTPException(
                413, f"The request is larger than the {most:,} bytes that this address takes."
            )

    check(int(request.headers.get("content-length", 0)))
    received, more = 0, True

    async def counting() -> Message:
        nonlocal received, more
        try:
            # After the body, this waits only to hear that the caller has gone.
            async with asyncio.timeout(BODY_PAUSE_SECONDS if more else None):
                message = await receive()
        except TimeoutError:
            raise HTTPException(408, "The rest of the request never came.", {"Connection": "close"}) from None
        received, more = received + len(message.get("body", b"")), message.get("more_body", False)
        check(received)
        return message

    return counting
