"""What a subject hands to the app, and how each of its routes says who may call it."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from fastapi import APIRouter, Request, Response

from headwater.access.caller import Caller, Role
from headwater.model.limits import MIB

if TYPE_CHECKING:
    from headwater.server.state import Server
    from headwater.server.visit import Visit

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
Section = Literal["Explore", "Process", "Manage", "Uploads", "Devices", "Admin"]
Service = Callable[["Server"], AbstractContextManager[Any] | AbstractAsyncContextManager[Any]]


class Access(NamedTuple):
    roles: tuple[Role, ...]
    body: int
    refuse: Callable[[int, str], Response] | None

    def admits(self, caller: Caller) -> bool:
        if "public" in self.roles or caller.role in self.roles:
            return True
        return caller.role == "admin" and self.roles != ("device",)


def allow(
    *roles: Role, body: int = MIB, refuse: Callable[[int, str], Response] | None = None
) -> Callable[[Endpoint], Endpoint]:
    """Opens a route to these roles. "public" is anyone, and admins may call all but devices' own routes.

    `body` is the most bytes that a request may send. `refuse` makes the route's error responses from a
    status and a message, for a protocol that has its own form of them.
    """

    def declare(endpoint: Endpoint) -> Endpoint:
        endpoint.access = Access(roles, body, refuse)  # type: ignore[attr-defined]
        return endpoint

    return declare


def giving(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`, where it answers in other forms than JSON."""
    return {200: {"content": {media_type: {} for media_type in media_types}}}


class Link(NamedTuple):
    """An entry of the navigation, shown to those who may open its page."""

    label: str
    path: str
    section: Section
    # The name of one in templates/icons.html.
    icon: str = "dot"
    # One sentence, for the home page.
    about: str = ""
    # To show it to fewer than may open it.
    roles: tuple[Role, ...] = ()


class Figure(NamedTuple):
    """A number on the home page."""

    label: str
    value: int | str
    path: str
    # "good", "warn" or "bad".
    tone: str = ""


@dataclass(frozen=True)
class Subject:
    # These answer in JSON, and /openapi.json describes them.
    api: Sequence[APIRouter] = ()
    # These answer in HTML, errors included.
    pages: Sequence[APIRouter] = ()
    links: Sequence[Link] = ()
    # Entered in order before the first request, and left in reverse after the last.
    services: Sequence[Service] = ()
    # Asked about an Authorization header that is not a user's. It runs on the event loop.
    authenticate: Callable[["Server", Request], Awaitable[Caller | None]] | None = None
    # For this caller's home page. It runs on a thread.
    figures: Callable[["Visit"], Sequence[Figure]] | None = None
