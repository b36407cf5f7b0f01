"""The demo in a browser."""

import os
import sys
import webbrowser
from collections.abc import Callable
from threading import Thread

from headwater.access.accounts import Accounts
from headwater.api.demo import live
from headwater.api.workspace import Workspace
from headwater.server.serve import serve
from headwater.server.state import Server


def serve_demo(workspace: Workspace, say: Callable[[str], None], port: int | None) -> None:
    def open_browser(server: Server) -> None:
        url = server.url if Accounts(server.store.catalogue).has_admin() else server.setup_url
        # With no screen, it would start a text browser over the log.
        if sys.stderr.isatty() and (
            sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}
        ):
            Thread(target=webbrowser.open, args=[url], daemon=True).start()

    with live(workspace):
        serve(workspace, say, open_browser, **({} if port is None else {"port": port, "ftp_port": 0}))
