"""One request, as a route sees it: who is calling, the workspace, and the ways to answer."""

import base64
import hmac
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import quote, unquote, urlencode, urlsplit

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from headwater.access.caller import PUBLIC, Caller
from headwater.access.hashing import digest, new_secret
from headwater.server.state import Server
from headwater.workspace.folder import WorkspaceFolder

if TYPE_CHECKING:
    from headwater.server.routes import Route

Tone = Literal["good", "info", "warn", "bad"]
_LONGEST_FLASH = 1000


class Visit:
    def __init__(self, server: Server, request: Request, route: "Route | None") -> None:
        self.server, self.request, self.route = server, request, route
        self.workspace, self.store = server.workspace, server.store
        self.caller: Caller = PUBLIC
        # Values for the response to set. An empty one deletes its cookie.
        self.cookies: dict[str, str] = {}

    @cached_property
    def folder(self) -> WorkspaceFolder:
        return self.server.folder()

    @property
    def address(self) -> str:
        return self.request.client.host if self.request.client else ""

    @property
    def url(self) -> str:
        """The server's address as this caller knows it, with no slash at the end."""
        return self.server.settings.url or str(self.request.base_url).rstrip("/")

    @cached_property
    def nonce(self) -> str:
        """Lets a script on this page add a style element."""
        return new_secret()

    @property
    def secret(self) -> str:
        """The browser's cookie: a session, or before signing in only something to tie its forms to."""
        return self.cookie("session")

    @property
    def csrf(self) -> str:
        if not self.secret:
            self.cookies["session"] = new_secret()
        return hmac.new(self.secret.encode(), b"csrf", "sha256").hexdigest()

    def cookie(self, name: str) -> str:
        return self.cookies.get(name, self.request.cookies.get(self.cookie_name(name), ""))

    @property
    def is_secure(self) -> bool:
        return self.url.startswith("https:")

    def cookie_name(self, name: str) -> str:
        # Browsers send a host's cookies to all of its ports, where other workspaces may be served.
        return f"{'__Host-' if self.is_secure else ''}headwater-{name}-{digest(str(self.workspace.path))[:8]}"

    def page(self, template: str, /, status: int = 200, **values: Any) -> HTMLResponse:
        """Renders a template. Its form fields show `values=` and `errors=`, both by field name."""
        return HTMLResponse(self.request.app.state.pages.render(self, template, values), status)

    def redirect(self, path: str, message: str = "", tone: Tone = "good") -> Response:
        """Sends the browser to a page of this server, which shows `message` once. Put no secret in it."""
        if message:
            text = message.encode(errors="replace")[:_LONGEST_FLASH]
            self.cookies["flash"] = f"{tone}.{base64.urlsafe_b64encode(text).decode().rstrip('=')}"
        is_ours = path.startswith("/") and not unquote(path).startswith(("//", "/\\")) and path.isprintable()
        return RedirectResponse(path if is_ours else "/", 303)

    def take_flash(self) -> tuple[str, str] | None:
        tone, _, text = self.cookie("flash").partition(".")
        if not text:
            return None
        self.cookies["flash"] = ""
        try:
            return tone, base64.urlsafe_b64decode(text + "==").decode(errors="ignore")
        except ValueError:
            return None

    @property
    def referrer(self) -> str | None:
        """The page of this server that the browser came from."""
        origin, path = self.url + "/", self.request.headers.get("referer", "")
        return urlsplit(self.url).path + path[len(origin) - 1 :] if path.startswith(origin) else None

    def link(self, **changes: object) -> str:
        """This page's address with some of its query changed. None removes a parameter."""
        kept = [
            (name, value) for name, value in self.request.query_params.multi_items() if name not in changes
        ]
        query = urlencode([*kept, *((name, value) for name, value in changes.items() if value is not None)])
        return quote(self.request.scope["path"]) + (query and f"?{query}")


async def _visit(request: Request) -> Visit:
    return request.scope["visit"]  # type: ignore[no-any-return]


Visiting = Annotated[Visit, Depends(_visit)]
