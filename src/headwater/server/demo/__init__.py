"""The demo in a browser: a link that signs in, and a tour. No other server has these pages."""

import hmac
import os
import sys
import webbrowser
from collections.abc import Callable
from threading import Thread

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from headwater.access.errors import ForbiddenError, NotFoundError
from headwater.access.hashing import digest
from headwater.api.demo import live
from headwater.api.demo.furniture import ADMIN
from headwater.api.demo.trees import MENDED
from headwater.api.workspace import Workspace
from headwater.server.accounts.signing_in import start_session
from headwater.server.app import SUBJECTS
from headwater.server.serve import serve
from headwater.server.state import Server
from headwater.server.subject import Link, Subject, allow
from headwater.server.visit import Visiting

router = APIRouter(prefix="/tour")
subject = Subject(
    pages=[router], links=[Link("Tour", "/tour", "Explore", "play", "Things to try with the demo's data.")]
)


def serve_demo(workspace: Workspace, say: Callable[[str], None], port: int | None) -> None:
    def open_browser(server: Server) -> None:
        # The secret is new at each start. With an admin already there, it opens nothing else.
        url = f"{server.url}/tour/enter?token={server.setup_secret}"
        say(f"\nOpen this link to sign in and take the tour:\n  {url}\n")
        # With no screen, it would start a text browser over the log.
        if sys.stderr.isatty() and (
            sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
        ):
            Thread(target=webbrowser.open, args=[url], daemon=True).start()

    ports = {} if port is None else {"port": port, "ftp_port": 0}
    with live(workspace):
        serve(workspace, say, open_browser, subjects=(subject, *SUBJECTS), host="127.0.0.1", **ports)


@router.get("")
@allow("public")
def tour(visit: Visiting) -> Response:
    return visit.page("demo/tour.html", admin=ADMIN)


@router.get("/enter")
@allow("public")
def enter(visit: Visiting, token: str = "") -> Response:
    if not hmac.compare_digest(digest(token), digest(visit.server.setup_secret)):
        raise ForbiddenError("This link is not the right one. Use the one that the demo last printed.")
    start_session(visit, ADMIN)
    return visit.redirect("/tour")


@router.get("/mended.csv")
@allow("analyst")
def mended(visit: Visiting) -> Response:
    if not (path := visit.workspace.path / "incoming" / MENDED).is_file():
        raise NotFoundError(f"incoming/{MENDED} has been removed from the workspace.")
    return FileResponse(path, filename=path.name)
